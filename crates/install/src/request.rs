//! What a project wants of one skill.

use std::{fmt, str::FromStr};

use skillhold_model::{Error, RelPath, SkillName};

use crate::plugin::Dialect;
use crate::{Groups, Host, Hosts, Source};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SkillRequest {
    pub source: Source,
    /// Which of the source's skills it is.
    pub skill: Selector,
    pub hosts: Hosts,
    /// Folders to use in place of the usual ones, for the hosts that read them.
    pub folders: Vec<String>,
    /// A real folder for each host, in place of links.
    pub copy: bool,
    /// Served on demand by the router, and in no host's folder.
    pub routed: bool,
    /// Whether it is on for this developer.
    pub enabled: bool,
    /// Whether the manifest and the lock say otherwise.
    pub is_personal: bool,
    /// If it is in any, it is on only for those who opt into one.
    pub groups: Groups,
    /// Whether what it needs is installed with it.
    pub deps: bool,
    /// Whether it is to be live, even if its folder is not the project's.
    pub live: bool,
    /// It is in the lock because something needs it, and is not in the manifest.
    pub is_dependency: bool,
}

impl SkillRequest {
    /// An enabled skill in its hosts' folders, with what it needs.
    pub fn new(source: Source, skill: Selector, hosts: Hosts) -> Self {
        Self {
            source,
            skill,
            hosts,
            copy: false,
            routed: false,
            enabled: true,
            is_personal: false,
            groups: Groups::new(),
            folders: Vec::new(),
            deps: true,
            live: false,
            is_dependency: false,
        }
    }

    pub fn is_enabled_for_team(&self) -> bool {
        self.enabled != self.is_personal
    }

    pub fn set_enabled(&mut self, for_team: bool, here: bool) {
        self.enabled = here;
        self.is_personal = for_team != here;
    }

    /// As the manifest and the lock have it.
    pub(crate) fn for_team(&self) -> Self {
        Self { enabled: self.is_enabled_for_team(), is_personal: false, ..self.clone() }
    }

    pub fn plugin(&self) -> Option<&SkillName> {
        if let Selector::Plugin(name) = &self.skill { Some(name) } else { None }
    }

    /// The hosts whose folders are to have it. A host that cannot read a plugin's folder gets links into the shared one.
    pub(crate) fn readers(&self) -> Hosts {
        let mut readers: Hosts = self.hosts.iter().copied().filter(|host| host.target().is_none()).collect();
        if self.plugin().is_some() {
            let all = readers.len();
            readers.retain(|host| Dialect::of(*host).is_some_and(|dialect| !dialect.needs_links()));
            readers.extend(if readers.len() < all { Host::universal() } else { Hosts::new() });
        }
        readers
    }

    /// Whether the router is the only way to it.
    pub fn is_behind_router(&self) -> bool {
        self.routed && self.enabled
    }

    /// Whether its hosts find it in their own folders.
    pub(crate) fn is_in_folders(&self) -> bool {
        self.enabled && !self.routed
    }

    /// Whether both ask for the same content, wherever they put it.
    pub fn same_content(&self, other: &Self) -> bool {
        self.source == other.source && self.skill == other.skill && self.live == other.live
    }

    /// The selector, unless it goes without saying for a skill installed as `name`.
    pub(crate) fn selector_for(&self, name: &SkillName) -> Option<&Selector> {
        Some(&self.skill).filter(|skill| skill.name() != Some(name) && self.plugin().is_none())
    }
}

/// A skill in a source: by its name, or by its path when it has a `/`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Selector {
    Name(SkillName),
    Path(RelPath),
    /// No skill, but a whole plugin.
    Plugin(SkillName),
}

impl Selector {
    pub fn name(&self) -> Option<&SkillName> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.contains('/') || text == "." {
            RelPath::new(text.trim_end_matches("/SKILL.md")).map(Self::Path)
        } else {
            SkillName::from_words(text).map(Self::Name)
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) | Self::Plugin(name) => name.fmt(f),
            Self::Path(path) if path.parts().count() == 1 => write!(f, "./{path}"),
            Self::Path(path) => path.fmt(f),
        }
    }
}

skillhold_model::serde_as_string!(Selector);
