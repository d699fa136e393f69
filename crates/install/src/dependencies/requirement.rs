//! What a skill or a plugin declares that it needs, and the versions that tags stand for.

use nodejs_semver::{Range, Version};
use serde_json::Value;
use skillhold_model::{Error, Result, SkillFile, SkillName, err};

use crate::Source;
use crate::fetch::Tags;

/// The key under a skill's `metadata`.
const KEY: &str = "requires-skills";
pub(super) const ANY: &str = "*";

#[derive(Debug, Clone)]
pub(crate) struct Requirement {
    pub name: SkillName,
    /// `None` for the source of whatever needs it.
    pub source: Option<Source>,
    /// The marketplace that has it, if a plugin says.
    pub marketplace: Option<String>,
    /// As npm writes them.
    pub range: String,
}

impl Requirement {
    /// Each is `NAME` or `SOURCE@NAME`, and then perhaps a range. They are a list, or one text with commas.
    pub(crate) fn of_skill(skill: &SkillFile) -> Result<Vec<Self>> {
        let texts = skill.root.get("metadata").and_then(|all| all.get(KEY)).map(|node| match node.is_map() {
            true => {
                node.entries().map(|(name, range)| format!("{name} {}", range.text().unwrap_or_default())).collect()
            }
            false => Vec::from_iter(node.texts().into_iter().map(str::to_owned)),
        });
        let all = texts.iter().flatten().flat_map(|text| text.split([',', '\n'])).map(str::trim);
        let explained = |error: Error| {
            err!(Dependency, "its `metadata.{KEY}` cannot be read: {}", error.message)
                .hint("its author should write `NAME` or `SOURCE@NAME`, then any range, and a comma before the next; `--no-deps` ignores it")
        };
        all.filter(|text| !text.is_empty()).map(|text| Self::parse(text).map_err(explained)).collect()
    }

    fn parse(text: &str) -> Result<Self> {
        let (what, range) = text.split_once(char::is_whitespace).unwrap_or((text, ANY));
        let (source, name) = what.rsplit_once('@').map_or((None, what), |(source, name)| (Some(source), name));
        let source = source.map(str::parse).transpose()?;
        Ok(Self { name: name.parse()?, source, marketplace: None, range: checked(range)? })
    }

    /// Each is a name, or an object with a `name`, and perhaps a `version` and a `marketplace`.
    pub(crate) fn of_plugin(dependencies: Option<&Value>) -> Result<Vec<Self>> {
        let read = |entry: &Value| {
            let field = |key| entry.get(key).and_then(Value::as_str);
            let name = entry.as_str().or(field("name"));
            let name = name.ok_or_else(|| err!(Dependency, "one of its `dependencies` has no name"))?;
            let (name, marketplace) =
                name.split_once('@').map_or((name, field("marketplace")), |(name, of)| (name, Some(of)));
            let range = checked(field("version").unwrap_or(ANY))?;
            Ok(Self {
                name: SkillName::from_words(name)?,
                source: None,
                marketplace: marketplace.map(Into::into),
                range,
            })
        };
        dependencies.and_then(Value::as_array).into_iter().flatten().map(read).collect()
    }
}

fn checked(range: &str) -> Result<String> {
    let range = range.trim();
    let refusal = || err!(Dependency, "`{range}` is no range of versions").hint("write one as `^2` or `>=1.4 <3`");
    crate::source::is_range(range).then(|| range.to_owned()).ok_or_else(refusal)
}

pub(crate) fn fits(range: &str, version: &Version) -> bool {
    Range::parse(range).is_ok_and(|range| range.satisfies(version))
}

/// The version of `name` that `tag` stands for: `NAME--v1.2.0`, `v1.2.0` or `1.2.0`.
pub(super) fn tagged_version(name: &SkillName, tag: &str) -> Option<Version> {
    tag_version(tag.strip_prefix(&format!("{name}--v")).unwrap_or(tag))
}

fn tag_version(tag: &str) -> Option<Version> {
    let version = tag.strip_prefix('v').unwrap_or(tag);
    version.starts_with(|c: char| c.is_ascii_digit()).then(|| Version::parse(version).ok())?
}

/// The versions of a whole repository among `tags`, oldest first.
pub(crate) fn releases(tags: &Tags) -> Vec<(Version, &str)> {
    sorted_versions(tags.keys(), tag_version)
}

fn sorted_versions<'t>(
    tags: impl Iterator<Item = &'t String>,
    version: impl Fn(&str) -> Option<Version>,
) -> Vec<(Version, &'t str)> {
    let mut versions = Vec::from_iter(tags.filter_map(|tag| Some((version(tag)?, tag.as_str()))));
    versions.sort();
    versions
}

/// The versions of `name` among `tags`, oldest first. If any tag names it, no other counts.
pub(super) fn versions<'t>(name: &SkillName, tags: &'t Tags) -> Vec<(Version, &'t str)> {
    let own = format!("{name}--v");
    let has_own = tags.keys().any(|tag| tag.starts_with(&own));
    sorted_versions(tags.keys().filter(|tag| !has_own || tag.starts_with(&own)), |tag| tagged_version(name, tag))
}

/// A version as authors write it in a skill, often with no patch number.
pub(super) fn own_version(text: &str) -> Option<Version> {
    ["", ".0", ".0.0"].into_iter().find_map(|rest| Version::parse(format!("{text}{rest}")).ok())
}
