//! The HTTP client.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ureq::tls::{RootCerts, TlsConfig};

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
