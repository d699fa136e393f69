//! The user's settings for the network, and what a URL must be before a secret is sent to it.

use std::num::NonZeroU32;
use std::time::Duration;

use skillhold_model::{Result, err};
use skillhold_os::environment::Variables;
use url::{Host, Url};

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
pub(crate) const TIMEOUT_VARIABLE: &str = "SKILLHOLD_TIMEOUT";
pub(crate) const PRIVATE_URLS_VARIABLE: &str = "SKILLHOLD_PRIVATE_URLS";
pub(crate) const CLAWHUB_VARIABLE: &str = "CLAWHUB_REGISTRY";

/// What the user's variables say about fetching sources.
#[derive(Clone, Copy, derive_more::Debug)]
#[debug("Network")]
pub struct Network<'a> {
    timeout: Option<&'a str>,
    private_urls: Option<&'a str>,
    /// npm's settings may name any variable.
    variables: &'a Variables,
    pub(crate) git: crate::git::GitVariables<'a>,
}

impl<'a> Network<'a> {
    pub fn new(variables: &'a Variables) -> Self {
        let variable = |name: &str| text_of(variables, name);
        let git = crate::git::GitVariables::new(variable);
        Self { git, timeout: variable(TIMEOUT_VARIABLE), private_urls: variable(PRIVATE_URLS_VARIABLE), variables }
    }

    pub(crate) fn variable(self, name: &str) -> Option<&'a str> {
        text_of(self.variables, name)
    }

    /// Each that is text and not empty, with its name.
    pub(crate) fn variables(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.variables.keys().filter_map(move |name| name.to_str().zip(self.variable(name.to_str()?)))
    }

    pub(crate) fn private_urls(self) -> impl Iterator<Item = &'a str> {
        self.private_urls.unwrap_or_default().split_whitespace()
    }

    /// How long a server may make no progress.
    pub(crate) fn timeout(self) -> Result<Duration> {
        self.timeout_or(DEFAULT_TIMEOUT)
    }

    pub(crate) fn timeout_or(self, usual: Duration) -> Result<Duration> {
        let Some(text) = self.timeout else { return Ok(usual) };
        let seconds = text.trim().parse::<NonZeroU32>().map_err(|_| {
            err!(Usage, "{TIMEOUT_VARIABLE} is `{text}`, which is no number of seconds")
                .hint("set it to a whole number, such as 120")
        })?;
        Ok(Duration::from_secs(seconds.get().into()))
    }
}

fn text_of<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    variables.get(std::ffi::OsStr::new(name))?.to_str().filter(|text| !text.is_empty())
}

/// `typed`, if it is an http or https URL.
pub(crate) fn web_url(typed: &str) -> Option<Url> {
    Url::parse(typed).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Whether it has a user, a password, a query or a fragment, any of which may be a secret.
pub(crate) fn has_extras(url: &Url) -> bool {
    !url.username().is_empty() || url.password().or(url.query()).or(url.fragment()).is_some()
}

/// Whether nobody on the way can read or change what is sent.
pub(crate) fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || is_loopback(url)
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}
