//! Asks registries which skills they have. Every reply is untrusted: it can name a source, and nothing on this machine.

mod ard;
mod cache;
mod clawhub;
mod client;
mod entry;
mod listed;
mod skills_sh;
mod web;

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use skillhold_model::{Error, Origin, Result, err};

use self::cache::AnswerCache;
use self::client::Client;
pub use self::entry::RegistryEntry;
use crate::network::CLAWHUB_VARIABLE;
use crate::source::{CLAWHUB, is_download};
use crate::{Fetcher, Location, Scope, Source};

const SKILLS_SH: &str = "https://skills.sh";
const SKILLS_SH_VARIABLE: &str = "SKILLS_API_URL";
const SPELLINGS: &str = "give `skills.sh`, `clawhub`, a registry's URL, or a source such as `owner/repo`";

/// A place that skills are looked for in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SkillRegistry {
    SkillsSh,
    ClawHub,
    /// A URL that does not say what it is. That is found out by asking it.
    Web(Source),
    /// A repository, a marketplace, an archive or a folder, which is read whole and searched here.
    Source(Source),
}

/// What a registry had.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RegistryAnswer {
    pub entries: Vec<RegistryEntry>,
    /// Whether the registry chose them for the request, best first. Else they are all that it has.
    pub is_search: bool,
    /// How many of its rows led to no skill that can be installed.
    pub skipped: usize,
    /// Why it could not be asked again, if this is an old answer.
    #[serde(skip)]
    pub stale: Option<Error>,
    /// Whether it was not asked again.
    #[serde(skip)]
    pub is_cached: bool,
}

impl RegistryAnswer {
    /// `rows` has `None` for each that is of no use.
    fn of(rows: Vec<Option<RegistryEntry>>, is_search: bool) -> Self {
        let all = rows.len();
        let entries = Vec::from_iter(rows.into_iter().flatten());
        Self { skipped: all - entries.len(), entries, is_search, ..Self::default() }
    }
}

impl SkillRegistry {
    /// Those that are asked unless others are picked.
    pub const PUBLIC: [Self; 2] = [Self::SkillsSh, Self::ClawHub];

    /// `read` reads what is no name of a registry as a source.
    pub fn parse_typed(text: &str, read: impl FnOnce(&str) -> Result<(Source, Option<String>)>) -> Result<Self> {
        let name = text.trim().trim_start_matches("https://").trim_start_matches("www.").trim_end_matches('/');
        match name.to_lowercase().as_str() {
            "skills.sh" => return Ok(Self::SkillsSh),
            "clawhub" | "clawhub.ai" => return Ok(Self::ClawHub),
            _ => {}
        }
        // git would take it for a folder on an SSH server.
        let server = text.trim().split('/').next().and_then(|start| start.split_once(':'));
        if let Some((host, port)) = server.filter(|(host, port)| !host.contains('@') && port.parse::<u16>().is_ok()) {
            let error = err!(BadSource, "`{host}:{port}` is not a registry");
            return Err(error.hint("start it with `https://` or `http://`"));
        }
        let (source, _) = read(text).map_err(|error| match error.message.strip_suffix("is not a source") {
            Some(what) => err!(BadSource, "{what}is not a registry").hint(SPELLINGS),
            None => error,
        })?;
        Ok(match &source.location {
            Location::Web(url) if !is_download(url) && source.reference.is_none() => Self::Web(source),
            _ => Self::Source(source),
        })
    }

    /// The same with any path made absolute.
    pub fn located(self, locate: impl FnOnce(&str) -> std::path::PathBuf) -> Self {
        match self {
            Self::Source(Source { location: Location::Local(path), subpath, reference, private_url }) => {
                let location = Location::Local(skillhold_model::slashed(locate(&path)));
                Self::Source(Source { location, subpath, reference, private_url })
            }
            other => other,
        }
    }
}

impl FromStr for SkillRegistry {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse_typed(text, Source::parse)
    }
}

impl fmt::Display for SkillRegistry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SkillsSh => f.write_str("skills.sh"),
            Self::ClawHub => f.write_str("clawhub"),
            Self::Web(source) | Self::Source(source) => source.fmt(f),
        }
    }
}

impl Scope {
    /// The registries that its manifest lists.
    pub fn registries(&self) -> Result<Vec<SkillRegistry>> {
        let manifest = crate::Manifest::parse(&self.read_file(crate::MANIFEST, skillhold_model::Code::BadManifest)?)?;
        Ok(manifest.registries.into_iter().map(|registry| registry.located(|path| self.locate(path))).collect())
    }
}

/// One request, to be put to any registry.
#[derive(Debug)]
pub struct RegistrySearch<'a> {
    pub fetcher: &'a Fetcher<'a>,
    /// All that a registry is told.
    pub words: &'a str,
    /// How many rows to ask for.
    pub wanted: usize,
    /// Ask again, however recent the last answer.
    pub refresh: bool,
}

impl RegistrySearch<'_> {
    /// Where `registry` is asked.
    fn address(&self, registry: &SkillRegistry) -> String {
        let moved = |name, usual| self.fetcher.network.variable(name).unwrap_or(usual).trim_end_matches('/').to_owned();
        match registry {
            SkillRegistry::SkillsSh => moved(SKILLS_SH_VARIABLE, SKILLS_SH),
            SkillRegistry::ClawHub => moved(CLAWHUB_VARIABLE, CLAWHUB),
            SkillRegistry::Web(source) | SkillRegistry::Source(source) => source.to_string(),
        }
    }

    /// What a rule may call `registry`. One that a variable has moved goes by both places.
    pub fn origins(&self, registry: &SkillRegistry) -> Vec<Origin> {
        let origin = |url: &str| Origin::new(url, |path| Path::new(path).to_owned());
        let mut origins = match registry {
            SkillRegistry::SkillsSh => vec![origin(SKILLS_SH), origin(&self.address(registry))],
            SkillRegistry::ClawHub => vec![origin(CLAWHUB), origin(&self.address(registry))],
            SkillRegistry::Web(source) | SkillRegistry::Source(source) => vec![self.fetcher.scope.origin(source)],
        };
        origins.dedup();
        origins
    }

    pub fn ask(&self, registry: &SkillRegistry) -> Result<RegistryAnswer> {
        if let SkillRegistry::Source(source) = registry
            && source.is_near()
        {
            return listed::read(self.fetcher, source);
        }
        let address = self.address(registry);
        let cache = AnswerCache::new(self.fetcher.cache, &address, self.words, self.wanted);
        let mut cached = cache.read();
        if let Some((answer, _)) = cached.take_if(|(_, is_fresh)| self.fetcher.offline || *is_fresh && !self.refresh) {
            return Ok(RegistryAnswer { is_cached: true, ..answer });
        }
        match (self.ask_anew(registry, &address, &cache), cached) {
            (Ok(answer), _) => {
                cache.write(&answer);
                Ok(answer)
            }
            // A whole list changes slowly, so an old one is better than none.
            (Err(error), Some((old, _))) if !old.is_search => Ok(RegistryAnswer { stale: Some(error), ..old }),
            (Err(error), _) => Err(error),
        }
    }

    fn ask_anew(&self, registry: &SkillRegistry, address: &str, cache: &AnswerCache) -> Result<RegistryAnswer> {
        let client = |source| Client::new(self, source, cache);
        match registry {
            SkillRegistry::Source(source) => listed::read(self.fetcher, source),
            _ if self.fetcher.offline => {
                Err(err!(Offline, "no answer of it is in the cache").hint("run the command again without `--offline`"))
            }
            SkillRegistry::SkillsSh => skills_sh::search(&client(None)?, address),
            SkillRegistry::ClawHub => clawhub::search(&client(None)?, address, "clawhub:"),
            SkillRegistry::Web(source) => web::search(&client(Some(source))?, source),
        }
    }
}
