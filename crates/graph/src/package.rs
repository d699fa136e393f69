//! Packages: their URLs, the order of their versions, and which versions an advisory or a requirement takes in.

use std::fmt;

use pep440_rs::{Operator, VersionSpecifiers};
use percent_encoding::percent_decode_str;
use skillhold_model::risk::Ecosystem;
use skillhold_model::{Code, Error, Result};

use crate::records::{Affected, RangeEvent};

/// PEP 440's order, or plain SemVer's with no special rule for pre-releases.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub(crate) enum PackageVersion {
    Pypi(pep440_rs::Version),
    Npm(nodejs_semver::Version),
}

impl PackageVersion {
    fn exact(ecosystem: Ecosystem, text: &str) -> Option<Self> {
        match ecosystem {
            Ecosystem::Pypi => text.parse().ok().map(Self::Pypi),
            Ecosystem::Npm => text.parse().ok().map(Self::Npm),
        }
    }

    /// Advisories have bounds such as `1.90` and `0.7.11p3`. They stand where their numbers do.
    pub(crate) fn lenient(ecosystem: Ecosystem, text: &str) -> Option<Self> {
        Self::exact(ecosystem, text).or_else(|| {
            let numbers =
                text.trim_start_matches(['v', 'V']).split(|c: char| c != '.' && !c.is_ascii_digit()).next()?;
            let numbers = Vec::from_iter(numbers.split('.').map_while(|number| number.parse::<u64>().ok()));
            let part = |at| numbers.get(at).unwrap_or(&0);
            Self::exact(ecosystem, &format!("{}.{}.{}", numbers.first()?, part(1), part(2)))
        })
    }

    /// Its major, minor and patch numbers.
    fn numbers(&self) -> [u64; 3] {
        let text = self.to_string();
        let release = text.split(|c: char| c != '.' && !c.is_ascii_digit()).next().unwrap_or_default();
        let mut numbers = release.split('.').map(|number| number.parse().unwrap_or(0));
        [(); 3].map(|()| numbers.next().unwrap_or(0))
    }

    /// Records and ranges write 0 for "from the start".
    pub(crate) fn is_zero(&self) -> bool {
        self.numbers() == [0, 0, 0]
    }

    /// Whether it leaves no number for an earlier release.
    pub(crate) fn is_lowest_release(&self) -> bool {
        self.numbers() <= [0, 0, 1]
    }

    pub(crate) fn next_patch(&self) -> Option<Self> {
        let [major, minor, patch] = self.numbers();
        let ecosystem = if matches!(self, Self::Npm(_)) { Ecosystem::Npm } else { Ecosystem::Pypi };
        Self::exact(ecosystem, &format!("{major}.{minor}.{}", patch.checked_add(1)?))
    }

    /// Without a local label. `1.0+cpu` is a build of 1.0, and has its flaws.
    fn public(&self) -> Self {
        match self {
            Self::Pypi(version) => Self::Pypi(version.clone().without_local()),
            npm => npm.clone(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct PackageUrl {
    pub(crate) ecosystem: Ecosystem,
    pub(crate) name: String,
    /// With none, every version.
    pub(crate) version: Option<PackageVersion>,
}

impl PackageUrl {
    /// Reads a package URL, also one whose `@` before an npm scope is not escaped.
    pub(crate) fn parse(url: &str) -> Result<Self> {
        let bad = |why: String| {
            Error::new(Code::Usage, why).hint("write it as in pkg:pypi/requests@2.30.0 or pkg:npm/%40scope/name@1.2.3")
        };
        let rest =
            url.get("pkg:".len()..).unwrap_or_default().split(['?', '#']).next().unwrap_or_default().trim_matches('/');
        let (kind, rest) = rest.split_once('/').ok_or_else(|| bad(format!("`{url}` names no package")))?;
        let ecosystem = Ecosystem::named(kind)
            .ok_or_else(|| bad(format!("the graph has packages of PyPI and npm, and not of `{kind}`")))?;
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (name, version) = rest.rsplit_once('@').filter(|(name, _)| !name.is_empty()).unwrap_or((rest, ""));
        let version = Some(decoded(version)).filter(|version| !version.is_empty());
        let parse = |text: String| {
            PackageVersion::exact(ecosystem, &text).ok_or_else(|| bad(format!("`{text}` is no version on {ecosystem}")))
        };
        Ok(Self { ecosystem, name: ecosystem.normalised(&decoded(name)), version: version.map(parse).transpose()? })
    }
}

impl fmt::Display for PackageUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.ecosystem.url(&self.name, self.version.as_ref().map(ToString::to_string).as_deref()))
    }
}

/// The versions that a dependency admits.
#[derive(Debug)]
pub(crate) enum VersionRange {
    Pin(PackageVersion),
    Pypi(VersionSpecifiers),
    Npm(nodejs_semver::Range),
    Newest,
}

impl VersionRange {
    /// `None` for what is no version of the registry's, such as a path or a placeholder.
    pub(crate) fn parse(ecosystem: Ecosystem, text: &str) -> Option<Self> {
        let text = text.trim();
        if ["", "*", "x", "latest"].contains(&text) {
            return Some(Self::Newest);
        } else if ecosystem == Ecosystem::Npm {
            let pin =
                PackageVersion::exact(ecosystem, text.trim_start_matches('=')).filter(|_| !text.contains([' ', '|']));
            return pin.map(Self::Pin).or_else(|| text.parse().ok().map(Self::Npm));
        }
        let specifiers: VersionSpecifiers = text.parse().ok()?;
        let pin = specifiers.iter().find(|one| matches!(one.operator(), Operator::Equal | Operator::ExactEqual));
        Some(pin.map(|one| Self::Pin(PackageVersion::Pypi(one.version().clone()))).unwrap_or(Self::Pypi(specifiers)))
    }

    pub(crate) fn admits(&self, version: &PackageVersion) -> bool {
        match (self, version) {
            (Self::Pin(pin), _) => pin == version,
            (Self::Pypi(specifiers), PackageVersion::Pypi(version)) => specifiers.contains(version),
            (Self::Npm(range), PackageVersion::Npm(version)) => range.satisfies(version),
            _ => matches!(self, Self::Newest),
        }
    }

    /// The lowest versions that it admits, where it has a floor.
    pub(crate) fn floors(&self) -> Vec<PackageVersion> {
        let mut floors = match self {
            Self::Pin(pin) => vec![pin.clone()],
            Self::Npm(range) => Vec::from_iter(range.min_version().map(PackageVersion::Npm)),
            Self::Pypi(specifiers) => {
                let floor = |one: &pep440_rs::VersionSpecifier| {
                    let version = one.version().clone();
                    match one.operator() {
                        Operator::LessThan | Operator::LessThanEqual | Operator::NotEqual => None,
                        Operator::GreaterThan => {
                            Some(version.with_release([one.version().release(), &[0, 0, 1]].concat()))
                        }
                        _ => Some(version),
                    }
                };
                specifiers.iter().filter_map(floor).map(PackageVersion::Pypi).collect()
            }
            Self::Newest => Vec::new(),
        };
        floors.retain(|floor| self.admits(floor));
        floors
    }
}

impl RangeEvent {
    pub(crate) fn version(&self) -> &str {
        let (Self::Introduced(text) | Self::Fixed(text) | Self::LastAffected(text) | Self::Limit(text)) = self;
        text
    }

    /// `0` is below every version, pre-releases of 0 too, and `*` above.
    pub(crate) fn is_endless(&self) -> bool {
        matches!((self, self.version()), (Self::Introduced(_), "0") | (Self::Limit(_), "*"))
    }
}

impl Affected {
    fn bounds(&self, kind: fn(&RangeEvent) -> bool) -> impl Iterator<Item = PackageVersion> {
        let events = self.ranges.iter().flatten().filter(move |event| kind(event));
        events.filter_map(|event| PackageVersion::lenient(self.ecosystem, event.version()))
    }

    pub(crate) fn fixes(&self) -> impl Iterator<Item = PackageVersion> {
        self.bounds(|event| matches!(event, RangeEvent::Fixed(_)))
    }

    pub(crate) fn range_starts(&self) -> impl Iterator<Item = PackageVersion> {
        self.bounds(|event| matches!(event, RangeEvent::Introduced(_)))
    }

    /// Where its affected stretches end, with or without a fix.
    pub(crate) fn ends(&self) -> impl Iterator<Item = PackageVersion> {
        self.bounds(|event| matches!(event, RangeEvent::Fixed(_) | RangeEvent::LastAffected(_)))
    }

    /// Where its affected stretches start, and the versions that it lists.
    pub(crate) fn starts(&self) -> impl Iterator<Item = PackageVersion> {
        let listed = self.versions.iter().filter_map(|text| PackageVersion::exact(self.ecosystem, text));
        self.range_starts().chain(listed)
    }

    /// By the algorithm of OSV's schema.
    pub(crate) fn holds(&self, version: &PackageVersion) -> bool {
        let version = &version.public();
        let in_range = |events: &Vec<RangeEvent>| {
            let at = |event: &RangeEvent| {
                PackageVersion::lenient(self.ecosystem, event.version()).filter(|_| !event.is_endless())
            };
            let mut events = Vec::from_iter(events.iter().map(|event| (at(event), event)));
            // One stretch may start at the very version that fixes another.
            events.sort_by_key(|(at, event)| (at.clone(), !matches!(event, RangeEvent::Fixed(_))));
            let mut limits = events.iter().filter(|(_, event)| matches!(event, RangeEvent::Limit(_))).peekable();
            let is_within = limits.peek().is_none() || limits.any(|(at, _)| at.as_ref().is_none_or(|at| version < at));
            is_within
                && events.iter().fold(false, |is_on, (at, event)| match event {
                    RangeEvent::Introduced(_) => is_on || Some(version) >= at.as_ref(),
                    RangeEvent::Fixed(_) => is_on && Some(version) < at.as_ref(),
                    RangeEvent::LastAffected(_) => is_on && Some(version) <= at.as_ref(),
                    RangeEvent::Limit(_) => is_on,
                })
        };
        self.ranges.iter().any(in_range)
            || self.versions.iter().any(|text| PackageVersion::exact(self.ecosystem, text).as_ref() == Some(version))
    }

    /// Whether `version` is past all that is known to be affected, and held only because no fix was recorded.
    pub(crate) fn is_doubtful(&self, version: &PackageVersion) -> bool {
        let Some(known) = self.known.as_deref().and_then(|known| known.trim().strip_prefix('<')) else { return false };
        let bound = PackageVersion::lenient(self.ecosystem, known.trim_start_matches('=').trim());
        self.fixes().next().is_none()
            && bound.is_some_and(|bound| *version > bound || (*version == bound && !known.starts_with('=')))
    }

    /// Whether no version is known to be clear of it from some point on.
    pub(crate) fn is_open(&self) -> bool {
        let newest = PackageVersion::lenient(self.ecosystem, "999999999");
        newest.is_some_and(|newest| self.holds(&newest) && !self.is_doubtful(&newest))
    }
}

#[cfg(test)]
mod tests {
    use super::RangeEvent::*;
    use super::*;

    fn held(ecosystem: Ecosystem, events: &[RangeEvent], versions: &str) -> String {
        let affected = Affected {
            ecosystem,
            name: "a".into(),
            versions: vec!["9.9.9".into()],
            ranges: vec![events.to_vec()],
            known: None,
        };
        Vec::from_iter(
            versions.split(' ').filter(|text| affected.holds(&PackageVersion::exact(ecosystem, text).unwrap())),
        )
        .join(" ")
    }

    #[test]
    fn ranges_follow_the_schema_in_any_order_of_events() {
        let events = [Fixed("2.1".into()), Introduced("2".into()), LastAffected("1.2".into()), Introduced("0".into())];
        let versions = "0.dev1 1.2 1.2.0+cpu 1.2.post1 2.0rc1 2.0 2.1rc1 2.1 2.10 9.9.9 1!0.1";
        assert_eq!(held(Ecosystem::Pypi, &events, versions), "0.dev1 1.2 1.2.0+cpu 2.0 2.1rc1 9.9.9");
        let events =
            [Introduced("1.0.0".into()), Introduced("1.90".into()), Fixed("1.90".into()), Limit("3.0.0".into())];
        assert_eq!(held(Ecosystem::Npm, &events, "1.0.0-rc.1 1.9.0 1.90.0 3.0.0-0 3.0.0"), "1.9.0 1.90.0 3.0.0-0");
    }

    #[test]
    fn a_package_url_is_read_in_each_spelling() {
        for (typed, meant) in [
            ("pkg:PyPI/Flask__Caching@1!0.1", "pkg:pypi/flask-caching@1!0.1"),
            ("pkg:pypi/a@1%2Bx?file=b#c", "pkg:pypi/a@1+x"),
            ("pkg:npm/@scope/Name.js@1.2.3", "pkg:npm/%40scope/Name.js@1.2.3"),
            ("pkg://npm/%40scope/name", "pkg:npm/%40scope/name"),
            ("pkg:npm/@scope/name", "pkg:npm/%40scope/name"),
        ] {
            assert_eq!(PackageUrl::parse(typed).unwrap().to_string(), meant);
        }
        assert!(["pkg:cargo/a@1", "pkg:pypi", "pkg:pypi/a@one"].iter().all(|url| PackageUrl::parse(url).is_err()));
    }
}
