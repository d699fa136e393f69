//! The `skill` of a rule: a name, or a pattern of names.

use serde::Serialize;
use skillhold_model::{Result, SkillName, err};
use wildmatch::WildMatch;

const WILDCARDS: [char; 2] = ['*', '?'];
/// Parts of a list, a regular expression or a qualified name. Read as one name, such a text would match nothing.
const OTHER_SYNTAX: [&str; 11] = [",", "|", "[", "{", "^", "$", "\\", "@", "-.*", "_.*", ".+"];

/// `*` stands for any text, and `?` for one character.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SkillPattern(String);

impl SkillPattern {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let refusal = || {
            err!(BadPolicy, "`{text}` is neither a skill's name nor a pattern")
                .hint("write one name as `skillhold list` shows it, with `*` for any text, as in `acme-*`")
        };
        let is_qualified = text.contains(':') && !text.contains(": ");
        if is_qualified || text.starts_with(".*") || OTHER_SYNTAX.iter().any(|syntax| text.contains(syntax)) {
            return Err(refusal());
        }
        if !text.contains(WILDCARDS) {
            return SkillName::from_words(text).map(|name| Self(name.to_string()));
        }
        // With a letter in the place of each wildcard, a pattern is a name.
        let pattern = text.to_lowercase();
        pattern.replace(WILDCARDS, "x").parse::<SkillName>().map_err(|_| refusal())?;
        Ok(Self(pattern))
    }

    pub(crate) fn matches(&self, name: &SkillName) -> bool {
        WildMatch::new(&self.0).matches(name.as_str())
    }
}

skillhold_model::string_newtype!(SkillPattern);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_by_its_wildcards() {
        let names = ["acme", "acme-pdf", "acme-v2", "not-acme-pdf"].map(|name| name.parse().unwrap());
        for (text, matched) in [
            ("acme-*", [false, true, true, false]),
            ("*-PDF", [false, true, false, true]),
            ("acme-v?", [false, false, true, false]),
            ("*", [true; 4]),
            ("Acme PDF", [false, true, false, false]),
        ] {
            let pattern = SkillPattern::parse(text).unwrap();
            assert_eq!(names.each_ref().map(|name| pattern.matches(name)), matched, "{text}");
        }
    }

    #[test]
    fn other_syntax_is_refused_and_not_read_as_a_name() {
        for text in ["pdf, docx", "pdf|docx", "acme-.*", "^acme", "acme/*", "kit:pdf", "a/b@pdf", "{a,b}", "acme *"] {
            assert_eq!(SkillPattern::parse(text).unwrap_err().code, skillhold_model::Code::BadPolicy, "{text}");
        }
    }
}
