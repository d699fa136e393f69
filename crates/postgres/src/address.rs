//! A `postgres://` URL: where the database is, and how it must prove that.

use std::net::IpAddr;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use skillhold_model::text::decode;
use skillhold_model::{Error, Result, err};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

const USUAL_PORT: u16 = 5432;

/// Its `Debug` leaves the password out.
#[derive(Debug)]
pub(super) struct DatabaseAddress {
    pub config: Config,
    /// The file of the authorities to trust in place of the system's.
    authorities: Option<String>,
}

/// No error quotes the URL, which may hold a password.
fn refusal(why: impl std::fmt::Display) -> Error {
    err!(Usage, "the database's URL cannot be used: {why}")
        .hint("write it as postgres://USER:PASSWORD@HOST:PORT/NAME, with %40 for an @ in the password")
}

/// An error of the driver with its causes, which say more than it does.
pub(super) fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}

/// `None` for the folder of a Unix socket, a kind of host that Windows lacks.
fn tcp_name(host: &Host) -> Option<&str> {
    #[allow(irrefutable_let_patterns, reason = "on Windows every host is one of TCP")]
    if let Host::Tcp(name) = host { Some(name) } else { None }
}

fn is_local(host: &Host) -> bool {
    tcp_name(host).is_none_or(|name| name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()))
}

impl DatabaseAddress {
    /// Unlike libpq, this checks the certificate whenever it uses TLS, and uses it unasked beyond this machine.
    pub(super) fn parse(url: &str, password: Option<&str>) -> Result<Self> {
        let url = url.trim();
        if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
            return Err(refusal("it does not start with postgres://"));
        }
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let mut mode = None;
        let mut authorities = None;
        let mut others = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", path)) => authorities = Some(percent_decode_str(path).decode_utf8_lossy().into()),
                _ => others.push(pair),
            }
        }
        let mut config: Config =
            format!("{base}?{}", others.join("&")).parse().map_err(|cause| refusal(causes(&cause)))?;
        if config.get_hosts().is_empty() {
            return Err(refusal("it names no host"));
        }
        let is_near = config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        config.ssl_mode(match mode {
            Some("disable") => SslMode::Disable,
            None if is_near && authorities.is_none() => SslMode::Disable,
            Some("allow" | "prefer") => SslMode::Prefer,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => return Err(refusal("its `sslmode` is none of disable, prefer, require and verify-full")),
        });
        if let Some(password) = password.filter(|_| config.get_password().is_none()) {
            config.password(password);
        }
        Ok(Self { config, authorities: authorities.filter(|path| path != "system") })
    }

    /// What to call it in an error.
    pub(super) fn shown(&self) -> String {
        let host = self.config.get_hosts().first().map(|host| tcp_name(host).unwrap_or("a local socket"));
        let port = self.config.get_ports().first().unwrap_or(&USUAL_PORT);
        let name = self.config.get_dbname();
        format!("{}:{port}/{}", host.unwrap_or_default(), name.unwrap_or_default())
    }

    pub(super) fn tls(&self) -> Result<MakeRustlsConnect> {
        let failure = |cause| err!(Database, "TLS cannot be set up: {cause}");
        #[expect(deprecated, reason = "only for lacking post-quantum ciphers; the other takes minutes to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().map_err(failure)?;
        let builder = match &self.authorities {
            _ if self.config.get_ssl_mode() == SslMode::Disable => {
                builder.with_root_certificates(RootCertStore::empty())
            }
            Some(path) => builder.with_root_certificates(authorities(path)?),
            None => builder.with_platform_verifier().map_err(failure)?,
        };
        Ok(MakeRustlsConnect::new(builder.with_no_client_auth()))
    }
}

fn authorities(path: &str) -> Result<RootCertStore> {
    let unread = |why: String| err!(Usage, "`sslrootcert` cannot be used: {why}").in_file(path);
    let bytes = fs_err::read(path).map_err(|cause| unread(cause.to_string()))?;
    // An editor may have saved it with a byte order mark, or as UTF-16.
    let text = decode(&bytes).map(|(text, _)| text).unwrap_or_default();
    let certificates = CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>();
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(certificates.map_err(|cause| unread(cause.to_string()))?);
    if store.is_empty() { Err(unread("it has no certificate in PEM".into())) } else { Ok(store) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_left_out_only_on_this_machine_or_on_request() {
        for (url, mode) in [
            ("postgres://localhost/db", SslMode::Disable),
            ("postgresql://u@[::1]:5/db", SslMode::Disable),
            ("postgres:///db?host=/run/postgresql", SslMode::Disable),
            ("postgres://db.example/db?sslmode=disable", SslMode::Disable),
            ("postgres://db.example/db", SslMode::Require),
            ("postgres://localhost,db.example/db", SslMode::Require),
            ("postgres://localhost/db?hostaddr=192.0.2.1", SslMode::Require),
            ("postgres://localhost/db?sslrootcert=ca.pem", SslMode::Require),
            ("postgres://localhost/db?connect_timeout=3&sslmode=verify-full", SslMode::Require),
        ] {
            assert_eq!(DatabaseAddress::parse(url, None).unwrap().config.get_ssl_mode(), mode, "{url}");
        }
    }

    #[test]
    fn a_password_is_never_shown() {
        for url in ["mysql://u:hunter2@h/db", "postgres://u:hunter2@h:x/db", "postgres://u:hunter2@h/db?sslmode=x"] {
            assert!(!format!("{:?}", DatabaseAddress::parse(url, None).unwrap_err()).contains("hunter2"), "{url}");
        }
        let address = DatabaseAddress::parse("postgres://u@h/db", Some("hunter2")).unwrap();
        assert_eq!(address.config.get_password(), Some(&b"hunter2"[..]));
        assert!(!format!("{address:?} {}", address.shown()).contains("hunter2"));
    }
}
