//! CPE names, and whether one meets a match criterion.

use std::cmp::Ordering;

use percent_encoding::percent_decode_str;
use skillhold_model::{Result, err};

use crate::records::Criteria;

const ANY: &str = "*";
const VERSION: usize = 3;

#[derive(Debug, Clone, derive_more::Display)]
#[display("{text}")]
pub struct Cpe {
    text: String,
    /// Part, vendor, product, version and the seven others, in lower case and with no escapes.
    attributes: [String; 11],
}

impl Cpe {
    /// Reads a 2.3 name or a 2.2 URI. What is left out at its end is anything.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let lower = text.to_lowercase();
        let mut parts = vec![String::new()];
        if let Some(rest) = lower.strip_prefix("cpe:2.3:") {
            let mut rest = rest.chars();
            while let Some(c) = rest.next() {
                match (c, parts.last_mut()) {
                    ('\\', Some(part)) => part.extend(rest.next()),
                    (':', _) | (_, None) => parts.push(String::new()),
                    (_, Some(part)) => part.push(c),
                }
            }
        } else if let Some(rest) = lower.strip_prefix("cpe:/") {
            parts = rest.split(':').map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned()).collect();
        }
        let is_whole = parts.len() <= 11;
        let attributes = std::array::from_fn(|at| {
            parts.get(at).filter(|part| !part.is_empty()).map_or(ANY, String::as_str).to_owned()
        });
        let cpe = Self { text: text.to_owned(), attributes };
        if !is_whole || !["a", "o", "h", ANY].contains(&cpe.attribute(0)) || cpe.product() == ANY {
            let error = err!(Usage, "`{text}` is no CPE name of a product");
            return Err(error.hint("write it as in cpe:2.3:a:apache:log4j:2.14.1"));
        }
        Ok(cpe)
    }

    pub(crate) fn attribute(&self, at: usize) -> &str {
        self.attributes.get(at).map_or(ANY, String::as_str)
    }

    pub(crate) fn product(&self) -> &str {
        self.attribute(2)
    }

    pub(crate) fn has_version(&self) -> bool {
        self.attribute(VERSION) != ANY
    }

    /// Its version, with its update where that is a pre-release. NVD writes `2.0-rc1` as `2.0:rc1`.
    fn release(&self) -> String {
        let version = self.attribute(VERSION);
        let update = self.attribute(VERSION + 1);
        let joined = format!("{version}-{update}");
        if self.has_version() && compare(&joined, version).is_lt() { joined } else { version.to_owned() }
    }

    /// Whether something that this names is among what `criteria` names.
    pub(crate) fn meets(&self, criteria: &Criteria) -> bool {
        let Ok(pattern) = Self::parse(&criteria.criteria) else { return false };
        let version = self.attribute(VERSION);
        let release = self.release();
        let is_same_release = release != version || pattern.release() != pattern.attribute(VERSION);
        let is_same_release = is_same_release && compare(&release, &pattern.release()).is_eq();
        let agree = |(at, (own, other)): (usize, (&String, &String))| {
            (own == other || own == ANY || other == ANY)
                || (at == VERSION && own != "-" && compare(own, other).is_eq())
                || (is_same_release && [VERSION, VERSION + 1].contains(&at))
        };
        let within = |version: &str, bound: &Option<String>, is_right: fn(Ordering) -> bool| {
            bound.as_ref().is_none_or(|bound| version == ANY || (version != "-" && is_right(compare(version, bound))))
        };
        self.attributes.iter().zip(&pattern.attributes).enumerate().all(agree)
            && within(version, &criteria.version_start_including, Ordering::is_ge)
            && within(version, &criteria.version_start_excluding, Ordering::is_gt)
            && within(version, &criteria.version_end_including, Ordering::is_le)
            && within(&release, &criteria.version_end_excluding, Ordering::is_lt)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Piece {
    Early(usize),
    End,
    Letters(String),
    /// With how many digits it has, so that no length overflows.
    Number(usize, String),
}

/// CPE gives versions no order. This is the usual one: numbers by value, `2.0rc1` before `2.0`, and `1.0.1f`
/// after `1.0.1`.
pub(crate) fn compare(a: &str, b: &str) -> Ordering {
    const EARLY: [&str; 8] = ["dev", "snapshot", "alpha", "beta", "milestone", "pre", "preview", "rc"];
    let pieces = |text: &str| {
        let text = Vec::from_iter(text.trim_start_matches('v').to_lowercase().chars());
        let runs =
            text.chunk_by(|a, b| (a.is_ascii_digit(), a.is_alphabetic()) == (b.is_ascii_digit(), b.is_alphabetic()));
        let mut pieces = Vec::new();
        let zero = Piece::Number(0, String::new());
        let runs = Vec::from_iter(runs.map(String::from_iter));
        let is_numbered = |at: usize| runs.get(at + 1).is_some_and(|next| next.starts_with(char::is_numeric));
        let words = runs.iter().cloned().enumerate().filter(|(_, run)| run.starts_with(char::is_alphanumeric));
        for run in words.map(Some).chain([None]) {
            let piece = match run {
                None => Piece::End,
                Some((at, run)) if run.starts_with(char::is_alphabetic) => {
                    let is_short =
                        |word: &str| is_numbered(at) && ["a", "b", "m"].contains(&&*run) && word.starts_with(&run);
                    let early = EARLY.iter().position(|word| *word == run || is_short(word));
                    early.map_or(Piece::Letters(run), Piece::Early)
                }
                Some((_, run)) => {
                    Piece::Number(run.trim_start_matches('0').len(), run.trim_start_matches('0').to_owned())
                }
            };
            // 2.4.0 is 2.4.
            while !matches!(piece, Piece::Number(..)) && pieces.last() == Some(&zero) {
                pieces.pop();
            }
            pieces.push(piece);
        }
        pieces
    };
    pieces(a).cmp(&pieces(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_ordered_as_vendors_mean_them() {
        let rising = [
            "0.9.8",
            "0.9.8z",
            "0.9.8za",
            "1.0.1",
            "1.0.1b",
            "2.0b1",
            "2.0-beta9",
            "2.0.0.M1",
            "2.0.0rc1",
            "2.0",
            "2.0.1",
            "2.9",
            "2.10",
        ];
        assert!(rising.windows(2).all(|pair| compare(pair[0], pair[1]).is_lt()));
        assert!(compare("2.4", "2.04.0").is_eq());
    }

    #[test]
    fn a_pre_release_is_the_same_in_either_spelling() {
        let meets = |name: &str, rest: &str| {
            let criteria = format!(r#"{{"matchCriteriaId": "", "criteria": "cpe:2.3:a:a:b:{rest}}}"#);
            Cpe::parse(&format!("cpe:2.3:a:a:b:{name}")).unwrap().meets(&serde_json::from_str(&criteria).unwrap())
        };
        for rest in [r#"2.0:rc1""#, r#"*", "versionEndExcluding": "2.0""#] {
            assert!(meets("2.0-rc1", rest) && meets("2.0:rc1", rest) && !meets("2.0:sp1", rest), "{rest}");
        }
    }

    #[test]
    fn a_name_meets_a_criterion_within_its_bounds() {
        let criteria = r#"{"matchCriteriaId": "", "criteria": "cpe:2.3:a:acme:c\\+\\+\\:x:*:*:*:*:*:node.js:*:*",
                           "versionStartExcluding": "2.4", "versionEndIncluding": "2.10"}"#;
        let meets = |name: &&str| Cpe::parse(name).unwrap().meets(&serde_json::from_str(criteria).unwrap());
        let own = |rest| format!(r"cpe:2.3:a:Acme:c\+\+\:x:{rest}");
        assert!(
            [&*own("2.9"), &own("2.10.0"), &own("*"), &own("2.5:*:*:*:*:node.js"), "cpe:/a::c%2b%2b%3ax:2.5"]
                .iter()
                .all(meets)
        );
        assert!(
            ![&*own("2.4.0"), &own("2.11"), &own("-"), &own("2.5:*:*:*:*:ruby"), r"cpe:2.3:a:other:c\+\+\:x:2.5"]
                .iter()
                .any(meets)
        );
    }
}
