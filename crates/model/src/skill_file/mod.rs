//! Reads a `SKILL.md` leniently, and rewrites its frontmatter so that every host loads it.
//!
//! A file that needs no repair is never rewritten. A repair leaves the body as it is.

mod asks;
mod edit;
mod fence;
mod repairer;
#[cfg(test)]
mod tests;

use std::fmt;

use self::fence::Line;
use crate::text::{self, Encoding};
use crate::yaml::YamlNode;
use crate::{Error, Result, SkillName, did_you_mean, err, limits};

pub const SKILL_MD: &str = "SKILL.md";
pub const SIGNATURE_FILE: &str = "SKILL.sig";

/// The keys of [`SkillFile::cues`], at the top of the frontmatter or under `metadata`.
const CUE_KEYS: [&str; 7] =
    ["intents", "keywords", "tags", crate::capability::TAGS_KEY, "triggers", "when_to_use", "whenToUse"];

/// Recorded beside the digest of a repaired copy. Raise it when a repair's output changes, or the bundle compiler's.
pub const REPAIR_VERSION: u32 = 1;

/// One way in which the installed `SKILL.md` differs from the source's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Repair {
    FileName(String),
    ByteOrderMark,
    Encoding(&'static str),
    LineEnds,
    Preamble,
    Delimiters,
    Spacing,
    Key(String),
    Quoted(String),
    Repeated(String),
    Name,
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FileName(name) => write!(f, "renamed {name} to {SKILL_MD}"),
            Self::ByteOrderMark => f.write_str("removed the byte-order mark"),
            Self::Encoding(name) => write!(f, "converted from {name} to UTF-8"),
            Self::LineEnds => f.write_str("converted CR line ends to LF"),
            Self::Preamble => f.write_str("moved the frontmatter to the first line"),
            Self::Delimiters => f.write_str("wrote the frontmatter delimiters as `---`"),
            Self::Spacing => f.write_str("fixed the white space in the frontmatter"),
            Self::Key(key) => write!(f, "fixed the spelling of `{key}:`"),
            Self::Quoted(key) => write!(f, "quoted the value of `{key}` as text"),
            Self::Repeated(key) => write!(f, "commented out a repeated `{key}`"),
            Self::Name => f.write_str("set `name` to the name of the installed folder"),
        }
    }
}

/// The parts of a skill that a host reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SkillPart {
    Name,
    Description,
    Body,
}

#[derive(Debug)]
pub struct SkillFile {
    /// The name as the author wrote it, if they did.
    pub name: Option<String>,
    pub description: String,
    pub version: Option<String>,
    pub body: String,
    /// What else its author wrote to have it found: its intents, keywords and tags.
    pub cues: Vec<String>,
    /// The permissions that it asks for, each as `ID` or `ID:SCOPE`. Nothing has checked them.
    pub permissions: Vec<String>,
    /// The keys at the top of the frontmatter.
    pub keys: Vec<String>,
    /// Whether it has `disable-model-invocation`, so that only a person may call it.
    pub is_manual: bool,
    pub repairs: Vec<Repair>,
    /// The line of the source file at which the body starts.
    pub body_line: usize,
    /// The frontmatter as it reads after any repair. [`SkillFile::line_of`] places its nodes.
    pub root: YamlNode,
    frontmatter: Vec<Line>,
    line_end: &'static str,
}

impl SkillFile {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        limits::SKILL_MD_BYTES.check(bytes.len(), "the file")?;
        let (mut text, encoding) = text::decode(bytes)?;
        let mut repairs = Vec::new();
        match encoding {
            Encoding::Utf8 => {}
            Encoding::Utf8WithBom => repairs.push(Repair::ByteOrderMark),
            Encoding::Utf16Le | Encoding::Utf16Be => repairs.push(Repair::Encoding("UTF-16")),
        }
        if text.trim_end().contains('\r') && !text.trim_end().contains('\n') {
            text = text.replace('\r', "\n").into();
            repairs.push(Repair::LineEnds);
        }
        let (lines, body) = fence::split(&text, &mut repairs)?;
        let (frontmatter, root) = repairer::repair(lines, &mut repairs)?;
        if !repairs.is_empty() {
            fence::require_stable(&frontmatter)?;
        }

        let field = |node: &YamlNode, key| node.get(key).and_then(YamlNode::text).map(str::trim).map(str::to_owned);
        let description = field(&root, "description").filter(|text| !text.is_empty());
        let description = description.ok_or_else(|| no_description(&root, &frontmatter))?;
        let version = root.get("metadata").and_then(|metadata| field(metadata, "version"));
        let places = [Some(&root), root.get("metadata")].into_iter().flatten();
        let cues = places.flat_map(|place| CUE_KEYS.iter().filter_map(|key| place.get(key)));
        let crlf = text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
        Ok(Self {
            name: field(&root, "name").filter(|name| !name.is_empty()),
            description,
            version: version.or_else(|| field(&root, "version")).filter(|text| !text.is_empty()),
            body: body.to_owned(),
            cues: cues.flat_map(YamlNode::texts).map(str::to_owned).collect(),
            permissions: root.get("metadata").and_then(|all| all.get("permissions")).map(asks::of).unwrap_or_default(),
            keys: root.keys().map(str::to_owned).collect(),
            is_manual: field(&root, "disable-model-invocation").is_some_and(|flag| flag.eq_ignore_ascii_case("true")),
            repairs,
            body_line: text::line_at(&text, text.len() - body.len()),
            root,
            frontmatter,
            line_end: if crlf { "\r\n" } else { "\n" },
        })
    }

    /// Makes the frontmatter carry `name`, which is what hosts know a skill by.
    /// A name that differs only by letter case is left: every host takes it.
    pub fn set_name(&mut self, name: &SkillName) -> Result<()> {
        if self.name.as_ref().is_some_and(|own| own.to_lowercase() == name.as_str()) {
            return Ok(());
        }
        self.spell_name(name)
    }

    /// The same, letter for letter.
    pub fn spell_name(&mut self, name: &SkillName) -> Result<()> {
        (self.frontmatter, self.root) = edit::with_name(&self.frontmatter, &self.root, name)?;
        self.name = Some(name.to_string());
        self.repairs.push(Repair::Name);
        Ok(())
    }

    /// Every key of the frontmatter.
    pub fn frontmatter_as_json(&self) -> serde_json::Value {
        self.root.to_json()
    }

    /// The text under `key` in `metadata`.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.root.get("metadata")?.get(key)?.text()
    }

    /// The line of the source file that a node of [`SkillFile::root`] stands on.
    pub fn line_of(&self, node: &YamlNode) -> usize {
        self.frontmatter.get(node.line.saturating_sub(1)).map_or(1, |line| line.number)
    }

    /// Whether a `# ` ends the description, which its author may not have meant as a comment.
    pub fn description_has_comment(&self) -> bool {
        let mut values = self.frontmatter.iter().filter_map(|line| line.text.strip_prefix("description:"));
        let rest = values.find_map(|value| value.trim_start().strip_prefix(&self.description));
        rest.is_some_and(|rest| rest.starts_with(" # ")) && !self.description.ends_with(['.', '!', '?', '。'])
    }

    /// The file to install in place of the source's, or `None` when that needs no repair.
    pub fn repaired(&self) -> Option<String> {
        (!self.repairs.is_empty()).then(|| self.text())
    }

    /// The file as it is now.
    pub fn text(&self) -> String {
        self.with_frontmatter(&self.frontmatter)
    }

    /// The file for a service that is stricter than any host: named exactly `name`, and with no
    /// keys but `keys` if those are given.
    pub fn for_upload(&self, name: &SkillName, keys: Option<&[&str]>) -> Result<String> {
        let mut lines = self.frontmatter.clone();
        let mut root = self.root.clone();
        if self.name.as_deref() != Some(name.as_str()) {
            (lines, root) = edit::with_name(&lines, &root, name)?;
        }
        if let Some(keys) = keys.filter(|keys| self.keys.iter().any(|key| !keys.contains(&key.as_str()))) {
            lines = edit::with_only(&lines, &root, keys)?;
        }
        Ok(self.with_frontmatter(&lines))
    }

    fn with_frontmatter(&self, lines: &[Line]) -> String {
        let lines = lines.iter().map(|line| line.text.as_str());
        ["---"].into_iter().chain(lines).chain(["---", &self.body]).collect::<Vec<_>>().join(self.line_end)
    }
}

fn no_description(root: &YamlNode, frontmatter: &[Line]) -> Error {
    let is_slip = |key: &&str| *key != "description" && did_you_mean(key, ["description"]).is_some();
    let hint = match root.keys().find(is_slip) {
        Some(key) => format!("is `{key}` meant to be it?"),
        None => "add a line such as `description: What it does, and when to use it.`".to_owned(),
    };
    err!(BadSkill, "the frontmatter has no `description`, so hosts drop it")
        .at_line(frontmatter.first().map_or(1, |line| line.number))
        .hint(hint)
}

fn note(repairs: &mut Vec<Repair>, repair: Repair) {
    // Frontmatter can hold thousands of errors; a plan has no use for them all.
    const MOST_LISTED: usize = 32;
    if repairs.len() < MOST_LISTED && !repairs.contains(&repair) {
        repairs.push(repair);
    }
}
