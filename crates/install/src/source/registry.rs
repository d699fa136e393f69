//! How a package of npm, or a skill of ClawHub, is written as a source.

use std::fmt;

use nodejs_semver::Range;
use skillhold_model::{RelPath, Result, err};

use super::{Location, Source, is_range, split_skill};
use crate::network::{has_extras, web_url};

pub(crate) const CLAWHUB: &str = "https://clawhub.ai";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub enum PackageRegistry {
    #[display("clawhub")]
    ClawHub,
    #[display("npm")]
    Npm,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct RegistryPackage {
    pub registry: PackageRegistry,
    /// The URL of the server to ask, if that is not left to the user's settings.
    pub instance: Option<String>,
    /// `NAME` or `@SCOPE/NAME` in npm. `OWNER/SLUG` in ClawHub, or `SLUG` until ClawHub has named the owner.
    pub name: String,
    /// A version, a range or a tag.
    pub wanted: Option<String>,
}

impl RegistryPackage {
    /// Checks each part, since all of them go into URLs.
    pub(crate) fn new(registry: PackageRegistry, instance: Option<&str>, name: &str, wanted: &str) -> Result<Self> {
        let name = match registry {
            PackageRegistry::ClawHub => name.trim_start_matches('@').to_ascii_lowercase(),
            PackageRegistry::Npm => name.to_owned(),
        };
        let is_valid = match (registry, name.split_once('/')) {
            (PackageRegistry::Npm, Some((scope, own))) => scope.strip_prefix('@').is_some_and(is_word) && is_word(own),
            (PackageRegistry::ClawHub, Some((owner, slug))) => is_word(owner) && is_word(slug),
            (_, None) => is_word(&name),
        };
        if !is_valid {
            let name = name.split('?').next().unwrap_or_default();
            return Err(err!(BadSource, "`{name}` is not the name of a package").hint(registry.spelling()));
        }
        let wanted = wanted.trim();
        if !wanted.is_empty() && !is_word(wanted) && !is_range(wanted) {
            let wanted = wanted.split('?').next().unwrap_or_default();
            return Err(err!(BadSource, "`{wanted}` is no version, range or tag").hint(registry.spelling()));
        }
        let instance = instance.map(instance_url).transpose()?;
        let instance = instance.filter(|url| (registry, url.as_str()) != (PackageRegistry::ClawHub, CLAWHUB));
        Ok(Self { registry, instance, name, wanted: Some(wanted.to_owned()).filter(|wanted| !wanted.is_empty()) })
    }

    /// Its owner or its scope, and the rest of its name.
    pub(crate) fn owner_and_name(&self) -> (Option<&str>, &str) {
        self.name.split_once('/').map_or((None, &self.name), |(owner, name)| (Some(owner), name))
    }

    /// How it is written, whatever its version.
    pub(crate) fn unversioned(&self) -> String {
        match &self.instance {
            Some(instance) => format!("{}+{instance}/{}", self.registry, self.name),
            None => format!("{}:{}", self.registry, self.name),
        }
    }
}

impl fmt::Display for RegistryPackage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.unversioned())?;
        self.wanted.iter().try_for_each(|wanted| write!(f, "@{wanted}"))
    }
}

impl From<RegistryPackage> for Source {
    fn from(package: RegistryPackage) -> Self {
        Self::at(Location::Registry(Box::new(package)))
    }
}

impl PackageRegistry {
    fn spelling(self) -> &'static str {
        match self {
            Self::ClawHub => "write `clawhub:OWNER/SLUG`, and `@VERSION` after it for another version than the latest",
            Self::Npm => {
                "write `npm:NAME` or `npm:@SCOPE/NAME`, and `@RANGE` after it for another version than the latest"
            }
        }
    }
}

impl Source {
    pub fn package(&self) -> Option<&RegistryPackage> {
        if let Location::Registry(package) = &self.location { Some(package) } else { None }
    }

    /// If it is a registry's, the same at `version`.
    pub(crate) fn at_version(&self, version: Option<&str>) -> Self {
        let mut source = self.clone();
        if let (Location::Registry(package), Some(version)) = (&mut source.location, version) {
            package.wanted = Some(version.to_owned());
        }
        source
    }

    /// If it is a registry's and names no version, the same with the range that fits all of `ranges`.
    pub(crate) fn within<'r>(&self, ranges: impl Iterator<Item = &'r String>) -> Self {
        let ranges = ranges.map(|range| Range::parse(range).ok());
        let common = ranges.reduce(|all, one| all?.intersect(&one?)).flatten().map(|range| range.to_string());
        self.at_version(common.as_deref().filter(|_| self.package().is_some_and(|package| package.wanted.is_none())))
    }

    /// Fails for what may be typed, but would come to mean another skill once two owners share its slug.
    pub(crate) fn require_owner(&self) -> Result<()> {
        match self
            .package()
            .filter(|package| package.registry == PackageRegistry::ClawHub && !package.name.contains('/'))
        {
            Some(package) => Err(err!(BadSource, "`{package}` does not name the skill's owner")
                .hint(format!("write `OWNER/{}`; `skillhold add {package}` finds the owner", package.name))),
            None => Ok(()),
        }
    }
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && !text.starts_with('.') && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn instance_url(text: &str) -> Result<String> {
    // It is not repeated, since it may hold a secret.
    let url = web_url(text).filter(|url| !has_extras(url)).ok_or_else(|| {
        err!(BadSource, "the registry's address must be an http or https URL with no user, password or query")
    })?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

/// Reads `PACKAGE[@VERSION][//FOLDER][@SKILL]`, or returns `None` if `text` is another kind of source.
pub(super) fn parse(text: &str) -> Option<Result<(Source, Option<String>)>> {
    if let Some(package) = from_page(text) {
        return Some(Ok((package.into(), None)));
    }
    [PackageRegistry::ClawHub, PackageRegistry::Npm].into_iter().find_map(|registry| {
        match text.strip_prefix(&registry.to_string())?.split_at_checked(1)? {
            (":", rest) => Some(read(registry, None, rest)),
            ("+", url) => {
                let (scheme, rest) = url.split_once("://")?;
                let (host, rest) = rest.split_once('/').unwrap_or((rest, ""));
                Some(read(registry, Some(&format!("{scheme}://{host}")), rest))
            }
            _ => None,
        }
    })
}

fn read(registry: PackageRegistry, origin: Option<&str>, text: &str) -> Result<(Source, Option<String>)> {
    let (text, inner) = text.split_once("//").unwrap_or((text, ""));
    let (subpath, skill) = split_skill(inner);
    // An `@` that starts a part of the path is a scope's.
    let at = text.match_indices('@').map(|(at, _)| text.split_at(at)).find(|(path, _)| !is_start(path));
    let (path, rest) = at.map_or((text, ""), |(path, rest)| (path, rest.strip_prefix('@').unwrap_or(rest)));
    let (wanted, named) = split_skill(rest);
    let path = path.trim_end_matches('/');
    let package = match origin {
        None => RegistryPackage::new(registry, None, path, wanted),
        Some(origin) => {
            let (folders, name) = split_name(registry, path);
            RegistryPackage::new(registry, Some(&format!("{origin}/{folders}")), &name, wanted)
        }
    };
    Ok((Source { subpath: RelPath::new(subpath)?, ..package?.into() }, skill.or(named)))
}

fn is_start(before: &str) -> bool {
    before.is_empty() || before.ends_with('/')
}

/// The folders of an instance's URL, and the name that follows them.
fn split_name(registry: PackageRegistry, path: &str) -> (String, String) {
    let parts = Vec::from_iter(path.split('/'));
    let own = match (registry, parts.as_slice()) {
        (PackageRegistry::ClawHub, [owner, "skills", slug]) => return (String::new(), format!("{owner}/{slug}")),
        (PackageRegistry::ClawHub, [.., _, _]) => 2,
        (PackageRegistry::Npm, [.., scope, _]) if scope.starts_with('@') => 2,
        _ => 1,
    };
    let (folders, name) = parts.split_at(parts.len() - own);
    (folders.join("/"), name.join("/"))
}

/// The package whose web page is at `text`.
fn from_page(text: &str) -> Option<RegistryPackage> {
    let text = text.strip_prefix("https://").unwrap_or(text).trim_start_matches("www.");
    let (host, path) = text.split('?').next()?.trim_end_matches('/').split_once('/')?;
    match (host, Vec::from_iter(path.split('/')).as_slice()) {
        ("clawhub.ai", [owner, "skills", slug]) => {
            let (slug, wanted) = slug.split_once('@').unwrap_or((slug, ""));
            RegistryPackage::new(PackageRegistry::ClawHub, None, &format!("{owner}/{slug}"), wanted).ok()
        }
        ("npmjs.com", ["package", name @ .., "v", version]) if !name.is_empty() => {
            RegistryPackage::new(PackageRegistry::Npm, None, &name.join("/"), version).ok()
        }
        ("npmjs.com", ["package", name @ ..]) => {
            RegistryPackage::new(PackageRegistry::Npm, None, &name.join("/"), "").ok()
        }
        _ => None,
    }
}
