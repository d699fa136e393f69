//! One published skill, as a registry tells of it.

use serde::{Deserialize, Serialize};
use skillhold_model::SkillName;
use skillhold_model::text::{clipped, one_line};

use crate::network::{is_loopback, web_url};
use crate::{Location, Source};

/// The most that the specification lets a description have.
const MOST_DESCRIPTION_CHARS: usize = 1024;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RegistryEntry {
    pub name: SkillName,
    /// Empty if the registry gives none.
    pub description: String,
    /// What else the registry has to find it by.
    pub keywords: String,
    pub source: Source,
    /// Whether it is chosen by its name in the source, which may have others too.
    pub is_named: bool,
    pub is_plugin: bool,
    pub installs: Option<u64>,
    /// Its web page in the registry.
    pub page: Option<String>,
    /// Its `SKILL.md`, if that has been read from the source itself.
    pub text: Option<String>,
}

/// A registry's text, on one line and of a length that can be shown.
pub(super) fn summary(text: &str) -> String {
    clipped(&one_line(text), MOST_DESCRIPTION_CHARS)
}

impl RegistryEntry {
    pub(super) fn new(name: SkillName, source: Source, is_named: bool) -> Self {
        Self {
            name,
            description: String::new(),
            keywords: String::new(),
            source,
            is_named,
            is_plugin: false,
            installs: None,
            page: None,
            text: None,
        }
    }

    /// The skill that the registry at `registry` says is at `url`.
    ///
    /// It is fetched unseen for its audit. So `url` must be https, or else on the registry's own server, and only a
    /// registry on this machine may name another server here.
    pub(super) fn at_url(registry: &str, url: &str, name: SkillName) -> Option<Self> {
        let (registry, parsed) = (web_url(registry)?, web_url(url)?);
        let is_trusted = match is_loopback(&parsed) {
            true => is_loopback(&registry),
            false => parsed.scheme() == "https" || parsed.origin() == registry.origin(),
        };
        let (source, named) = Source::parse(url).ok().filter(|_| is_trusted)?;
        let source = Source { private_url: Default::default(), ..source };
        match named {
            Some(named) => Some(Self::new(SkillName::from_words(&named).ok()?, source, true)),
            None => Some(Self::new(name, source, false)),
        }
    }

    /// What `add` takes to install this and nothing else.
    pub fn spelled(&self) -> String {
        let Self { source, name, .. } = self;
        if !self.is_named {
            return source.to_string();
        }
        let short = format!("{source}@{name}");
        // After a site's host, an `@` would look like the end of a user's name.
        let is_clear = !matches!(source.location, Location::Web(_))
            && Source::parse(&short) == Ok((source.clone(), Some(name.to_string())));
        if is_clear { short } else { format!("{source}#@{name}") }
    }
}
