//! The HTTP client, and what a URL must be before a secret is sent to it.

use std::num::NonZeroU32;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use skillhold_model::{Result, err};
use ureq::tls::{RootCerts, TlsConfig};
use url::{Host, Url};

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
pub(crate) const TIMEOUT_VARIABLE: &str = "SKILLHOLD_TIMEOUT";
pub(crate) const PRIVATE_URLS_VARIABLE: &str = "SKILLHOLD_PRIVATE_URLS";

/// What the user's variables say about fetching sources.
#[derive(Clone, Copy, derive_more::Debug)]
#[debug("Network")]
pub struct Network<'a> {
    timeout: Option<&'a str>,
    private_urls: Option<&'a str>,
    pub(crate) npm_registry: Option<&'a str>,
    pub(crate) git: crate::git::GitVariables<'a>,
}

impl<'a> Network<'a> {
    pub fn new(variable: impl Fn(&str) -> Option<&'a str>) -> Self {
        let npm_registry = variable("npm_config_registry").or_else(|| variable("NPM_CONFIG_REGISTRY"));
        let git = crate::git::GitVariables::new(&variable);
        Self { git, timeout: variable(TIMEOUT_VARIABLE), private_urls: variable(PRIVATE_URLS_VARIABLE), npm_registry }
    }

    pub(crate) fn private_urls(self) -> impl Iterator<Item = &'a str> {
        self.private_urls.unwrap_or_default().split_whitespace()
    }

    /// How long a server may make no progress.
    pub(crate) fn timeout(self) -> Result<Duration> {
        let Some(text) = self.timeout else { return Ok(DEFAULT_TIMEOUT) };
        let seconds = text.trim().parse::<NonZeroU32>().map_err(|_| {
            err!(Usage, "{TIMEOUT_VARIABLE} is `{text}`, which is no number of seconds")
                .hint("set it to a whole number, such as 120")
        })?;
        Ok(Duration::from_secs(seconds.get().into()))
    }
}

/// One agent, so that requests share connections. It honours the proxy variables and
/// trusts the system's certificates.
pub(crate) fn agent() -> &'static ureq::Agent {
    static AGENT: OnceLock<ureq::Agent> = OnceLock::new();
    AGENT.get_or_init(|| {
        #[expect(
            deprecated,
            reason = "only for lacking post-quantum ciphers; the other provider takes minutes to build"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(provider));
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("skillhold/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .timeout_connect(Some(DEFAULT_TIMEOUT))
            .timeout_per_read(Some(DEFAULT_TIMEOUT));
        config.build().into()
    })
}

/// `typed`, if it is an http or https URL.
pub(crate) fn web_url(typed: &str) -> Option<Url> {
    Url::parse(typed).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Whether it has a user, a password, a query or a fragment, any of which may be a secret.
pub(crate) fn has_extras(url: &Url) -> bool {
    !url.username().is_empty() || url.password().or(url.query()).or(url.fragment()).is_some()
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}
