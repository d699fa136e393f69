//! The user's own proxy, where the machine reaches the network only through one.

use std::ffi::OsStr;

use base64::Engine;
use percent_encoding::percent_decode_str;
use url::Url;

use skillhold_os::environment::Variables;

use crate::Address;

#[derive(Debug, Clone)]
pub struct Upstream {
    pub(super) address: Address,
    /// A whole header line, or nothing.
    pub(super) authorization: String,
    bypassed: Vec<String>,
}

impl Upstream {
    /// The HTTP proxy that `environment` names, by curl's variables.
    pub fn of(environment: &Variables) -> Option<Self> {
        let set = |name: &str| environment.get(OsStr::new(name))?.to_str().filter(|text| !text.is_empty());
        let variable = |name: &str| set(name).or_else(|| set(&name.to_uppercase()));
        let text = ["https_proxy", "http_proxy", "all_proxy"].into_iter().find_map(variable)?;
        let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") }).ok()?;
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let login = base64::engine::general_purpose::STANDARD.encode(Vec::from_iter(percent_decode_str(&login)));
        let bypassed = Some(variable("no_proxy").unwrap_or_default()).filter(|names| *names != "*")?.split(',');
        let authorization = (!url.username().is_empty()).then(|| format!("Proxy-Authorization: Basic {login}\r\n"));
        Some(Self {
            address: super::address_of(&url).filter(|_| url.scheme() == "http")?,
            authorization: authorization.unwrap_or_default(),
            bypassed: bypassed.map(|name| name.trim().trim_start_matches(['*', '.']).to_lowercase()).collect(),
        })
    }

    pub(super) fn carries(&self, address: &Address) -> bool {
        let host = &address.host;
        let is_under =
            |name: &String| host.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        host != "localhost" && !address.ip().is_some_and(|ip| ip.is_loopback()) && !self.bypassed.iter().any(is_under)
    }
}
