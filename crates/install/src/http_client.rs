//! The HTTP client. It follows redirects itself, because each URL on the way may have another proxy.

use std::io::{self, Read};
use std::sync::{Arc, OnceLock};

use ureq::http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, LOCATION};
use ureq::http::request::Parts;
use ureq::http::{Method, Request, Response, StatusCode};
use ureq::middleware::MiddlewareNext;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, AsSendBody, Body, Error, Proxy, SendBody};
use url::Url;

use crate::network::{DEFAULT_TIMEOUT, is_loopback};
use crate::proxy::{self, ProxyVariable};

const MOST_REDIRECTS: usize = 10;

static VARIABLES: OnceLock<fn(&str) -> Option<String>> = OnceLock::new();

/// Gives the process's one agent the means to read the proxy variables. Until then it uses no proxy.
pub fn read_proxies_with(variable: fn(&str) -> Option<String>) {
    VARIABLES.get_or_init(|| variable);
}

/// The one agent, so that requests share connections. It trusts the system's certificates, and takes no status for an
/// error. Whatever a request's own settings say, it goes by the proxy variables, and follows up to ten redirects, but
/// none from https to http. Its time limits start again with each.
pub fn http_agent() -> &'static Agent {
    static AGENT: OnceLock<Agent> = OnceLock::new();
    AGENT.get_or_init(|| {
        #[expect(
            deprecated,
            reason = "only for lacking post-quantum ciphers; the other provider takes minutes to build"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(provider));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("skillhold/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .timeout_connect(Some(DEFAULT_TIMEOUT))
            .timeout_per_read(Some(DEFAULT_TIMEOUT))
            .middleware(follow_redirects);
        config.build().into()
    })
}

/// Marks a request whose proxy has been chosen.
#[derive(Clone)]
struct Routed;

/// Makes one request, and follows no redirect. One that `is_private` reaches this machine directly, since a proxy
/// would see its key, and has a loopback of its own.
pub(crate) fn send(mut request: Request<impl AsSendBody>, is_private: bool) -> Result<Response<Body>, Error> {
    let url = url_of(&request.uri().to_string())?;
    let variable = proxy::for_url(&url, |name| VARIABLES.get()?(name)).filter(|_| !(is_private && is_loopback(&url)));
    let proxy = variable.as_ref().map(proxy_in).transpose()?;
    request.extensions_mut().insert(Routed);
    let response = http_agent().run(http_agent().configure_request(request).proxy(proxy).max_redirects(0).build());
    response.map_err(|error| match (error, variable) {
        (Error::Io(cause), Some(ProxyVariable { name, .. })) => {
            Error::Io(io::Error::new(cause.kind(), format!("{cause}, with the proxy that {name} names")))
        }
        (error, _) => error,
    })
}

/// To go past a proxy that cannot be read would be to connect in a way that the user has ruled out.
fn proxy_in(ProxyVariable { name, value }: &ProxyVariable) -> Result<Proxy, Error> {
    // The value is not repeated, since it may hold a password.
    let why = format!("{name} is no URL of an http, https, socks4, socks4a, socks5 or socks5h proxy");
    Proxy::new(value.trim()).map_err(|_| Error::Io(io::Error::new(io::ErrorKind::InvalidInput, why)))
}

fn url_of(text: &str) -> Result<Url, Error> {
    Url::parse(text).map_err(|cause| Error::BadUri(cause.to_string()))
}

fn follow_redirects(request: Request<SendBody>, next: MiddlewareNext) -> Result<Response<Body>, Error> {
    if request.extensions().get::<Routed>().is_some() {
        return next.handle(request);
    }
    let (mut head, content) = request.into_parts();
    let has_body = matches!(head.method, Method::POST | Method::PUT | Method::PATCH);
    let mut body = Vec::new();
    content.into_reader().read_to_end(&mut body)?;
    for _ in 0..=MOST_REDIRECTS {
        let is_private = head.headers.contains_key(AUTHORIZATION);
        let response = match has_body {
            true => send(Request::from_parts(head.clone(), body.as_slice()), is_private),
            false => send(Request::from_parts(head.clone(), ()), is_private),
        }?;
        let status = response.status();
        let location = response.headers().get(LOCATION).filter(|_| matches!(status.as_u16(), 301..=303 | 307 | 308));
        let Some(location) = location else { return Ok(response) };
        redirect(&mut head, &String::from_utf8_lossy(location.as_bytes()))?;
        if has_body && !matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT) {
            head.method = Method::GET;
            head.headers.remove(CONTENT_LENGTH);
            head.headers.remove(CONTENT_TYPE);
            body.clear();
        }
    }
    Err(Error::TooManyRedirects)
}

/// Points `head` at `location`. A secret in its URL goes no further, and one in a header to no other origin.
fn redirect(head: &mut Parts, location: &str) -> Result<(), Error> {
    let from = url_of(&head.uri.to_string())?;
    let public = url_of(&format!("{}{}", from.origin().ascii_serialization(), from.path()))?;
    let to = public.join(location).map_err(|cause| Error::BadUri(format!("a redirect's {cause}")))?;
    if from.scheme() == "https" && to.scheme() != "https" {
        return Err(Error::RequireHttpsOnly(to.into()));
    }
    if to.origin() != from.origin() {
        head.headers.remove(AUTHORIZATION);
        head.headers.remove(COOKIE);
    }
    head.uri = to.as_str().parse().map_err(|_| Error::BadUri(to.to_string()))?;
    Ok(())
}
