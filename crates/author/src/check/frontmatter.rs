//! The specification's rules for the frontmatter.

use skillhold_model::text::some_of;
use skillhold_model::yaml::{YamlNode, YamlStyle, YamlValue};
use skillhold_model::{Repair, SkillFile, SkillName, did_you_mean};
use unicode_normalization::UnicodeNormalization;

use super::{HostRules, KeySupport};
use crate::finding::FileLine;
use crate::spec::{MOST_DESCRIPTION_CHARS, name_fault};
use crate::{CheckFinding, CheckRule};

const MOST_COMPATIBILITY_CHARS: usize = 500;
const SPECIFIED: [&str; 6] = ["name", "description", "license", "compatibility", "metadata", "allowed-tools"];

/// The folder's name, where the skill has none or only spells that one differently. Any other would be a rename.
pub(super) fn fitting_name(skill: &SkillFile, folder: &str) -> Option<SkillName> {
    let name = folder.parse::<SkillName>().ok().filter(|_| name_fault(folder).is_none())?;
    let means_it = |own: &String| own != folder && SkillName::from_words(&own.replace('_', "-")).as_ref() == Ok(&name);
    skill.name.as_ref().is_none_or(means_it).then_some(name)
}

pub(super) fn check(file: &str, skill: &SkillFile, folder: &str, hosts: &dyn HostRules) -> Vec<CheckFinding> {
    let place = |key: &str| FileLine(file, skill.root.get(key).map_or(1, |node| skill.line_of(node)));
    let mut findings = Vec::from_iter(skill.repairs.iter().map(|repair| repaired(repair, skill, file)));
    findings.extend(named(skill, folder, place("name")));

    let length = skill.description.chars().count();
    if length > MOST_DESCRIPTION_CHARS {
        let message = format!("the description has {length} characters, and the limit is 1,024");
        let hint = "say only what it does and when to use it";
        findings.push(CheckRule::Description.at(place("description"), message, hint));
    }
    if skill.description_has_comment() {
        let message = "the description ends at a `#`, which starts a comment";
        let hint = "put it in quotes";
        findings.push(CheckRule::Description.at(place("description"), message, hint).warning());
    }
    for (key, node) in skill.root.entries() {
        findings.extend(if SPECIFIED.contains(&key) {
            formed(key, node, place(key))
        } else {
            unspecified(key, hosts.support(key), place(key))
        });
    }
    findings.extend(beyond_strict_yaml(&skill.root).map(|node| {
        let message = "skills-ref refuses brackets, braces and aliases in frontmatter, though hosts read them";
        let hint = "write one item a line, or text in quotes";
        CheckRule::StrictYaml.at(FileLine(file, skill.line_of(node)), message, hint)
    }));
    findings
}

fn repaired(repair: &Repair, skill: &SkillFile, file: &str) -> CheckFinding {
    let (message, hint) = match repair {
        Repair::ByteOrderMark => {
            ("the file starts with a byte-order mark, which Codex refuses".into(), "save it as UTF-8 without one")
        }
        Repair::Encoding(name) => (format!("the file is in {name}"), "save it as UTF-8"),
        Repair::LineEnds => ("its lines end in a bare CR".into(), "save it with LF line ends"),
        Repair::Preamble => (
            "something stands before the frontmatter, so most hosts drop the skill".into(),
            "start the file with `---`",
        ),
        Repair::Delimiters => {
            ("the frontmatter's delimiters are not exactly `---`".into(), "write three hyphens and nothing else")
        }
        Repair::Key(key) => {
            (format!("hosts do not know `{key}:` as it is written"), "write it in lower case, with a colon and a space")
        }
        Repair::Quoted(key) => {
            let why = keyed(&skill.root, key).and_then(YamlNode::text).map_or("", trap);
            let hint = "put all of it in double quotes, with `\\` before each `\"` inside";
            (format!("not every host reads the value of `{key}` as text{why}"), hint)
        }
        Repair::Repeated(key) => (format!("`{key}` is given twice"), "keep one"),
        Repair::Spacing | Repair::FileName(_) | Repair::Name => (
            "the frontmatter has white space that YAML misreads".into(),
            "indent with plain spaces, and only what is nested",
        ),
    };
    let node = match repair {
        Repair::Key(key) | Repair::Quoted(key) | Repair::Repeated(key) => keyed(&skill.root, key),
        _ => None,
    };
    CheckRule::Frontmatter.at(FileLine(file, node.map_or(1, |node| skill.line_of(node))), message, hint).fixable()
}

/// What YAML makes of `text` with no quotes around it.
fn trap(text: &str) -> &'static str {
    let traps = [
        (": ", ", since `: ` starts a map"),
        (" #", ", since `#` starts a comment"),
        ("\"", ", since a `\"` ends it early"),
    ];
    traps.into_iter().find_map(|(mark, why)| text.contains(mark).then_some(why)).unwrap_or_default()
}

/// The shallowest value under `key`.
fn keyed<'a>(map: &'a YamlNode, key: &str) -> Option<&'a YamlNode> {
    map.get(key).or_else(|| map.entries().filter(|(_, node)| !node.is_alias).find_map(|(_, node)| keyed(node, key)))
}

fn named(skill: &SkillFile, folder: &str, place: FileLine<'_>) -> Option<CheckFinding> {
    let fitting = fitting_name(skill, folder);
    let fix = |otherwise: &str| fitting.as_ref().map_or(otherwise.to_owned(), |name| format!("write `name: {name}`"));
    let finding = match skill.name.as_deref().map(|name| (name, name_fault(name))) {
        None => {
            CheckRule::Name.at(place, "the frontmatter has no `name`, so some hosts drop the skill", fix("add one"))
        }
        Some((name, Some(why))) => CheckRule::Name.at(
            place,
            format!("the name `{name}` {why}"),
            fix("write it like `pdf-forms`, and name the folder so too"),
        ),
        Some((name, None)) if name.nfkc().eq(folder.nfkc()) => return None,
        Some((name, None)) => {
            let hint = format!("rename the folder to `{name}`, or the skill to what the folder is called");
            CheckRule::NameFolder.at(place, format!("the skill is named `{name}`, and its folder `{folder}`"), hint)
        }
    };
    Some(CheckFinding { fixable: fitting.is_some(), ..finding })
}

fn unspecified(key: &str, support: KeySupport, place: FileLine<'_>) -> Option<CheckFinding> {
    match support {
        KeySupport::Unknown => {
            let hint = did_you_mean(key, SPECIFIED).unwrap_or_else(|| "move it under `metadata`".into());
            Some(CheckRule::UnknownKey.at(place, format!("the specification has no key `{key}`"), hint))
        }
        KeySupport::Elsewhere(hosts) => {
            let message =
                format!("`{key}` is a key of {}, and the specification refuses it", some_of(hosts, usize::MAX));
            let hint = "take it out, or pass `-a HOST` if the skill is for such a host";
            Some(CheckRule::HostKey.at(place, message, hint))
        }
        KeySupport::Defined { lacking } if lacking.is_empty() => None,
        KeySupport::Defined { lacking } => {
            let message = format!("`{key}` is not known to have an effect in {}", some_of(lacking, usize::MAX));
            Some(CheckRule::HostKey.at(place, message, "see that the skill works without it there").warning())
        }
    }
}

/// Where skills-ref and the hosts let a form pass, it is only a warning.
fn formed(key: &str, node: &YamlNode, place: FileLine<'_>) -> Option<CheckFinding> {
    let finding = |message: &str, hint| Some(CheckRule::Field.at(place, message, hint));
    let mild = |message: &str, hint| Some(finding(message, hint)?.warning());
    match (key, node.text()) {
        ("compatibility", None) => finding("`compatibility` must be text", "write it as one sentence"),
        ("compatibility", Some(text)) if text.chars().count() > MOST_COMPATIBILITY_CHARS => {
            finding("`compatibility` has more than 500 characters", "move the detail to the body")
        }
        ("compatibility", Some("")) => mild("`compatibility` is empty", "take it out"),
        ("license", None) => mild("`license` should be text", "name the licence, or its file"),
        ("allowed-tools", None) => {
            mild("`allowed-tools` should be one text", "part the tools by spaces, as in `Read Bash(git:*)`")
        }
        ("metadata", _) if !node.is_map() => {
            mild("`metadata` should be a map", "write indented `key: value` lines below it")
        }
        ("metadata", _) => {
            let (inner, _) = node.entries().find(|(_, value)| value.text().is_none() || value.typed().is_some())?;
            mild(&format!("`{inner}` in `metadata` is not text"), "put each value in quotes, with no list or map")
        }
        _ => None,
    }
}

fn beyond_strict_yaml(node: &YamlNode) -> Option<&YamlNode> {
    if node.is_alias || matches!(*node.value, YamlValue::List(_, YamlStyle::Flow) | YamlValue::Map(_, YamlStyle::Flow))
    {
        return Some(node);
    }
    node.entries().map(|(_, node)| node).chain(node.items().unwrap_or_default()).find_map(beyond_strict_yaml)
}
