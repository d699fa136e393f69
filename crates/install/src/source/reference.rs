//! What may follow the `#` of a source: a branch, a tag, a commit, or a range of versions.

use nodejs_semver::Range;
use skillhold_model::{Result, err};

use super::Source;

/// How npm marks a range in a git URL.
const NPM_PREFIX: &str = "semver:";
const OPERATORS: [char; 5] = ['^', '~', '<', '>', '='];

pub(super) fn check_reference(reference: &str) -> Result<()> {
    if is_name(reference) || as_range(reference).is_some() {
        return Ok(());
    }
    if reference.starts_with(OPERATORS) || reference.starts_with(NPM_PREFIX) {
        return Err(err!(BadSource, "`{reference}` is no range of versions").hint("write one as `^2` or `>=1.4 <3`"));
    }
    Err(err!(BadSource, "`{reference}` is not the name of a branch, tag or commit"))
}

/// A name goes into a refspec, where these characters would change its meaning.
fn is_name(reference: &str) -> bool {
    let odd = |c: char| c.is_whitespace() || c.is_control() || ":*?[\\^~".contains(c);
    !(reference.starts_with(['-', '+']) || reference.contains(odd) || reference.contains(".."))
}

fn as_range(reference: &str) -> Option<&str> {
    Some(reference.strip_prefix(NPM_PREFIX).unwrap_or(reference)).filter(|range| is_range(range))
}

/// npm's parser passes over words that it does not know, which would make a range of `main~1`, and `<4` of `>=3, <4`.
pub(crate) fn is_range(range: &str) -> bool {
    let is_number = |part: &str| matches!(part, "x" | "X" | "*") || part.parse::<u64>().is_ok();
    let is_version = |word: &str| {
        let (numbers, label) = word.split_once(['-', '+']).unwrap_or((word, ""));
        let numbers = Vec::from_iter(numbers.strip_prefix('v').unwrap_or(numbers).split('.'));
        numbers.len() <= 3
            && numbers.iter().copied().all(is_number)
            && (label.is_empty() || numbers.len() == 3)
            && label.chars().all(|c| c.is_ascii_alphanumeric() || ".-+".contains(c))
    };
    let words = range.split([' ', '|']).map(|word| word.trim_start_matches(OPERATORS));
    let mut versions = words.filter(|word| !matches!(*word, "" | "-")).peekable();
    !range.starts_with('-') && versions.peek().is_some() && versions.all(is_version) && Range::parse(range).is_ok()
}

/// `skill` is what follows the `@` of a repository, where npm has its ranges.
pub(super) fn check_skill(skill: &str, repository: &str) -> Result<()> {
    if skill.starts_with(OPERATORS) && is_range(skill) {
        let error = err!(BadSource, "`@` is followed by a skill's name, and `{skill}` is a range of versions");
        return Err(error.hint(format!("write `{}#{skill}`", skillhold_model::public_url::redact(repository))));
    }
    Ok(())
}

impl Source {
    /// Its ref, if that reads as a range of versions. One such as `2.x` may be a branch too, which then comes first.
    pub(crate) fn version_range(&self) -> Option<&str> {
        as_range(self.reference.as_deref()?)
    }

    /// As it must be typed in a shell, to which the signs of a range mean something.
    pub fn quoted(&self) -> String {
        if self.is_ranged() { format!("'{self}'") } else { self.to_string() }
    }

    /// Whether its ref can only be a range.
    pub(crate) fn is_ranged(&self) -> bool {
        let cannot_be_name = |reference: &str| !is_name(reference) || reference.starts_with(OPERATORS);
        self.version_range().is_some() && self.reference.as_deref().is_some_and(cannot_be_name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_told_from_names_and_from_mistakes() {
        let read = |reference: &str| {
            let source: Source = format!("acme/kit#{reference}").parse().ok()?;
            Some((source.version_range().is_some(), source.is_ranged()))
        };
        for range in ["^2", "~1.4", ">=1.4 <3", ">= 1", "1 || 2", "1.2 - 2", "*", "=1.0.0", "^2.0.0-rc.1", "semver:2"] {
            assert_eq!(read(range), Some((true, true)), "{range}");
        }
        for either in ["2", "2.x", "v2", "1.2.0"] {
            assert_eq!(read(either), Some((true, false)), "{either}");
        }
        for name in ["main", "release/2", "2-stable", "1.2.3.4"] {
            assert_eq!(read(name), Some((false, false)), "{name}");
        }
        for mistake in ["main~1", "v1^2", "^", "^two", "^2 main", "- 2", "semver:", "refs/*"] {
            assert_eq!(read(mistake), None, "{mistake}");
        }
    }
}
