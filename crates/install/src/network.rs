//! The HTTP client, and what a URL must be before a secret is sent to it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ureq::tls::{RootCerts, TlsConfig};
use url::{Host, Url};

const PATIENCE: Option<Duration> = Some(Duration::from_secs(30));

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
            .timeout_connect(PATIENCE)
            .timeout_per_read(PATIENCE);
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
