//! A capability and how far it reaches, as in `network.connect:api.example.com`.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skillhold_model::{Result, err};
use url::Host;

use crate::PermissionKind;
use crate::capability::ScopeType;

/// Gives the real place of a path as it was written, which may be relative or start with `~`.
pub type PathResolver<'a> = &'a dyn Fn(&str) -> PathBuf;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PermissionScope {
    /// A real path, and all under it.
    Path(PathBuf),
    /// A name or an address in lower case, `*.` and a name, or `*`. With no port, every port.
    Host(String, Option<u16>),
    /// A name, in which one `*` stands for any text.
    Variable(String),
}

/// With no scope, it reaches as far as its capability can.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Permission {
    pub capability: PermissionKind,
    pub scope: Option<PermissionScope>,
}

impl PermissionScope {
    pub(crate) fn parse(capability: PermissionKind, text: &str, places: PathResolver<'_>) -> Result<Self> {
        // It is shown in questions, where a line of its own could pass for ours.
        let text = &text.trim().replace(char::is_control, "\0");
        let bad =
            |what: &str, example: &str| err!(Usage, "`{text}` is no {what}").hint(format!("write it as in {example}"));
        match capability.row().by {
            ScopeType::Nothing | ScopeType::Source => {
                Err(err!(Usage, "{capability} takes no scope").hint("it is given or withheld as a whole"))
            }
            ScopeType::Path => {
                let path = ["/**", "/*"].iter().find_map(|end| text.strip_suffix(end)).unwrap_or(text);
                let at_home = ["$HOME", "${HOME}"].iter().find_map(|start| path.strip_prefix(start));
                let path = at_home.map_or_else(|| path.to_owned(), |rest| format!("~{rest}"));
                let is_plain = !path.is_empty() && !path.contains(['*', '$', '\\', '\0']);
                is_plain.then(|| Self::Path(places(&path))).ok_or_else(|| bad("plain path", "~/Documents/reports"))
            }
            ScopeType::Host => {
                host(text).ok_or_else(|| bad("host", "api.example.com, *.example.com or localhost:8080"))
            }
            ScopeType::Variable => {
                let name = text.trim_start_matches('$');
                let is_name = name.replacen('*', "_", 1).chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                let scope = (is_name && !name.is_empty()).then(|| Self::Variable(name.into()));
                scope.ok_or_else(|| bad("variable", "API_KEY or AWS_*"))
            }
        }
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        let fits = |pattern: &str, text: &str| match pattern.split_once('*') {
            Some((start, end)) => text.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
            None => pattern == text,
        };
        match (self, other) {
            (Self::Path(own), Self::Path(other)) => other.starts_with(own),
            (Self::Host(own, port), Self::Host(other, asked)) => fits(own, other) && (port.is_none() || port == asked),
            (Self::Variable(own), Self::Variable(other)) => fits(own, other),
            _ => false,
        }
    }
}

fn host(text: &str) -> Option<PermissionScope> {
    let text = text.split_once("://").map_or(text, |(_, rest)| rest).trim_end_matches('/');
    if let Ok(ip) = text.parse::<std::net::Ipv6Addr>() {
        return Some(PermissionScope::Host(ip.to_canonical().to_string(), None));
    }
    let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((name, "*")) => (name, None),
        Some((name, port)) => (name, Some(port.parse().ok()?)),
        None => (text, None),
    };
    let (start, name) = name.strip_prefix("*.").map_or(("", name), |rest| ("*.", rest));
    let is_name =
        |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) && !name.starts_with('.');
    let name = match Host::parse(name.trim_end_matches('.')).ok()? {
        Host::Domain(name) => Some(name).filter(|name| is_name(name) || (name == "*" && start.is_empty()))?,
        _ if !start.is_empty() => return None,
        Host::Ipv4(ip) => ip.to_string(),
        Host::Ipv6(ip) => ip.to_canonical().to_string(),
    };
    Some(PermissionScope::Host(format!("{start}{name}"), port))
}

impl Permission {
    pub fn new(capability: PermissionKind, scope: PermissionScope) -> Self {
        Self { capability, scope: Some(scope) }
    }

    /// Reads `ID` or `ID:SCOPE`.
    pub fn parse(text: &str, places: PathResolver<'_>) -> Result<Self> {
        let (id, scope) = text.split_once([':', '=']).map_or((text, None), |(id, scope)| (id, Some(scope)));
        let capability = id.parse()?;
        let scope = scope.map(|scope| PermissionScope::parse(capability, scope, places)).transpose()?;
        Ok(Self { capability, scope })
    }

    /// The same, for what a skill asks for or is granted: a script's, and no wider than it says.
    pub fn parse_for_script(text: &str, places: PathResolver<'_>) -> Result<Self> {
        let permission = Self::parse(text, places)?;
        let capability = permission.capability;
        match permission.missing_scope() {
            _ if !capability.is_grantable() => Err(err!(Usage, "{capability} is no permission of a script")
                .hint("a rule in your policy.toml decides it; `skillhold permit list` shows where that is")),
            Some(word) => Err(err!(Usage, "{capability} needs a scope").hint(format!("write {capability}:{word}"))),
            None => Ok(permission),
        }
    }

    /// What to call its scope, if its capability takes one and it has none.
    pub fn missing_scope(&self) -> Option<&'static str> {
        self.capability.placeholder().filter(|_| self.scope.is_none())
    }

    /// As one would type it, with a word such as `HOST` for a scope that it lacks.
    pub fn as_typed(&self) -> String {
        self.missing_scope().map_or_else(|| self.to_string(), |word| format!("{self}:{word}"))
    }

    pub fn covers(&self, other: &Self) -> bool {
        let reaches = |own: &PermissionScope| other.scope.as_ref().is_some_and(|other| own.covers(other));
        self.capability == other.capability && self.scope.as_ref().is_none_or(reaches)
    }

    pub fn path(&self) -> Option<&Path> {
        if let Some(PermissionScope::Path(path)) = &self.scope { Some(path) } else { None }
    }
}

impl From<PermissionKind> for Permission {
    fn from(capability: PermissionKind) -> Self {
        Self { capability, scope: None }
    }
}

impl fmt::Display for PermissionScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Host(name, Some(port)) if name.contains(':') => write!(f, "[{name}]:{port}"),
            Self::Host(name, Some(port)) => write!(f, "{name}:{port}"),
            Self::Host(name, None) | Self::Variable(name) => f.write_str(name),
        }
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.capability)?;
        self.scope.iter().try_for_each(|scope| write!(f, ":{scope}"))
    }
}
