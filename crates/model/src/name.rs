//! The name that a skill is installed under.

use std::str::FromStr;

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use crate::{Code, Error, err};

/// File systems allow 255 bytes in a name.
const MAX_BYTES: usize = 255;

/// A name that is safe as a folder name. It is lower-case and in NFC, so two different names
/// are two folders on file systems that ignore case and normalisation too.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SkillName(String);

impl SkillName {
    /// The name for what an author or a user wrote: `PDF Tools` gives `pdf-tools`.
    pub fn from_words(words: &str) -> Result<Self, Error> {
        let refuse = |code, why| Err(Error::new(code, format!("the name `{words}` {why}")));
        if words.starts_with(['/', '\\']) || words.split(['/', '\\']).any(|part| part == "..") {
            return refuse(Code::UnsafePath, "is a path that climbs out of the skills folder");
        }
        let folded = if words.is_ascii() { words.to_ascii_lowercase() } else { words.to_lowercase().nfc().collect() };
        let kept = |c: char| c.is_alphanumeric() || is_combining_mark(c) || "-_.".contains(c);
        let runs: Vec<&str> = folded.split(|c| !kept(c)).filter(|run| !run.is_empty()).collect();
        match runs.join("-").trim_matches(['-', '.']) {
            "" => refuse(Code::BadSkill, "has no letter or digit"),
            name if name.len() > MAX_BYTES => refuse(Code::BadSkill, "is too long for a folder"),
            name => Ok(Self(name.to_owned())),
        }
    }

    /// Where the router has the skill.
    pub fn uri(&self) -> String {
        format!("skill://{self}")
    }
}

impl FromStr for SkillName {
    type Err = Error;

    /// Takes only a name that is already in its final form.
    fn from_str(text: &str) -> Result<Self, Error> {
        let name = Self::from_words(text)?;
        if name.0 == text {
            return Ok(name);
        }
        Err(err!(Usage, "`{text}` is not a skill name; `{name}` would be"))
    }
}

crate::serde_as_string!(SkillName);
crate::string_newtype!(SkillName);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_letters_of_every_script() {
        for (words, name) in [
            ("PDF Tools", "pdf-tools"),
            ("天气", "天气"),
            ("हिन्दी", "हिन्दी"),
            ("Cafe\u{301}", "caf\u{e9}"),
            ("ci/cd: helper", "ci-cd-helper"),
            ("“quoted”", "quoted"),
            (".hidden", "hidden"),
            ("--rf", "rf"),
            ("T_Upper", "t_upper"),
        ] {
            assert_eq!(SkillName::from_words(words).unwrap().as_str(), name);
            assert_eq!(name.parse::<SkillName>().unwrap().as_str(), name);
        }
    }

    #[test]
    fn refuses_paths_and_empty_names() {
        for words in ["../../escaped", "..\\escaped", "/etc/x", "..", "a/../b"] {
            assert_eq!(SkillName::from_words(words).unwrap_err().code, Code::UnsafePath);
        }
        for words in ["", "!!!", ".", &"x".repeat(256)] {
            assert_eq!(SkillName::from_words(words).unwrap_err().code, Code::BadSkill);
        }
    }
}
