//! The ids of the catalogues, which tell by their form what they name.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::Catalogue;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum IdKind {
    Advisory,
    Cve,
    Weakness,
    Pattern,
    Technique,
    Tactic,
    Mitigation,
    Detection,
    Defence,
}

impl IdKind {
    pub(crate) fn catalogue(self) -> Catalogue {
        match self {
            Self::Advisory => Catalogue::Osv,
            Self::Cve => Catalogue::Nvd,
            Self::Weakness => Catalogue::Cwe,
            Self::Pattern => Catalogue::Capec,
            Self::Technique | Self::Tactic | Self::Mitigation | Self::Detection => Catalogue::Attack,
            Self::Defence => Catalogue::D3fend,
        }
    }
}

/// Ordered by number, so that `CWE-78` comes before `CWE-400`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, derive_more::Display)]
#[serde(try_from = "String")]
#[display("{text}")]
pub struct GraphId {
    kind: IdKind,
    text: String,
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn kind_of(text: &str) -> Option<IdKind> {
    let digits = |text: &str, count| text.len() == count && is_number(text);
    let Some((prefix, rest)) = text.split_once('-') else {
        let (prefix, rest) = text.split_at(text.find(|c: char| c.is_ascii_digit())?);
        return match (prefix, rest.split_once('.')) {
            ("T", Some((own, sub))) => (digits(own, 4) && digits(sub, 3)).then_some(IdKind::Technique),
            _ if !digits(rest, 4) => None,
            ("T", _) => Some(IdKind::Technique),
            ("TA", _) => Some(IdKind::Tactic),
            ("M", _) => Some(IdKind::Mitigation),
            ("DET", _) => Some(IdKind::Detection),
            _ => None,
        };
    };
    let is_word = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    match prefix {
        "CVE" => rest.split_once('-').filter(|(year, own)| digits(year, 4) && is_number(own)).map(|_| IdKind::Cve),
        "CWE" => is_number(rest).then_some(IdKind::Weakness),
        "CAPEC" => is_number(rest).then_some(IdKind::Pattern),
        "D3" => is_word(rest).then_some(IdKind::Defence),
        _ => {
            let is_database = is_word(prefix) && !prefix.bytes().any(|byte| byte.is_ascii_lowercase());
            let is_entry = rest.split(['-', ':', '_', '.']).all(is_word) && text.len() <= 128;
            (is_database && is_entry && prefix != "NVD").then_some(IdKind::Advisory)
        }
    }
}

impl GraphId {
    /// `None` unless `text` is an id as its publisher spells it.
    pub fn new(text: &str) -> Option<Self> {
        Some(Self { kind: kind_of(text)?, text: text.to_owned() })
    }

    pub(crate) fn of(kind: IdKind, text: &str) -> Option<Self> {
        Self::new(text.trim()).filter(|id| id.kind == kind)
    }

    /// An id as people type and paste it: in any case, with a word processor's dashes or a URL's `T1195/001`.
    pub(crate) fn typed(text: &str) -> Option<Self> {
        let text = text.trim().replace(['\u{2010}', '\u{2011}', '\u{2013}', '\u{2014}', '\u{2212}', ' '], "-");
        let upper = text.to_uppercase().replace('/', ".");
        match upper.split_once('-') {
            Some(("GHSA", rest)) => Self::new(&format!("GHSA-{}", rest.to_lowercase())),
            Some((prefix @ ("CWE" | "CAPEC"), rest)) => Self::new(&format!("{prefix}-{}", rest.parse::<u32>().ok()?)),
            _ => Self::new(&upper)
                .filter(|id| id.kind != IdKind::Advisory || upper.contains(|c: char| c.is_ascii_digit())),
        }
    }

    pub fn kind(&self) -> IdKind {
        self.kind
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The technique that a sub-technique's number says it belongs to.
    pub(crate) fn parent_technique(&self) -> Option<Self> {
        Self::of(IdKind::Technique, self.text.split_once('.')?.0)
    }
}

impl Ord for GraphId {
    fn cmp(&self, other: &Self) -> Ordering {
        fn parts(id: &GraphId) -> impl Iterator<Item = (usize, &str)> {
            let is_numbered = !matches!(id.kind, IdKind::Advisory | IdKind::Defence);
            id.text.split(['-', '.']).map(move |part| (if is_numbered { part.len() } else { 0 }, part))
        }
        self.kind.cmp(&other.kind).then_with(|| parts(self).cmp(parts(other))).then_with(|| self.text.cmp(&other.text))
    }
}

impl PartialOrd for GraphId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl TryFrom<String> for GraphId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Ok(Self { kind: kind_of(&text).ok_or_else(|| format!("`{text}` is no id"))?, text })
    }
}

impl Serialize for GraphId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_read_as_people_type_them_and_sort_by_number() {
        let typed = ["t1195/001", "cwe 400", "CWE\u{2011}078", "T1195", "ghsa-J8R2-6x86-q33q", " cve-2021-44228\n"];
        let mut ids = typed.map(|text| GraphId::typed(text).unwrap());
        ids.sort();
        let sorted = ["GHSA-j8r2-6x86-q33q", "CVE-2021-44228", "CWE-78", "CWE-400", "T1195", "T1195.001"];
        assert_eq!(ids.map(|id| id.text), sorted);
        for text in ["CVE-21-1", "CWE-", "CWE-x", "T119", "T1195.1", "NVD-CWE-noinfo", "left-pad", "", "-"] {
            assert_eq!(GraphId::typed(text), None, "{text}");
        }
    }
}
