//! The user's own proxy, where the machine reaches the network only through one.

use std::ffi::OsStr;

use base64::Engine;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::{Address, Variables};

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
        let variable = |name: &str| {
            let spellings = [name.to_owned(), name.to_uppercase()];
            spellings
                .iter()
                .find_map(|name| environment.get(OsStr::new(name))?.to_str().filter(|text| !text.is_empty()))
        };
        let text = ["https_proxy", "http_proxy", "all_proxy"].into_iter().find_map(variable)?;
        let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") }).ok()?;
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let login = base64::engine::general_purpose::STANDARD.encode(Vec::from_iter(percent_decode_str(&login)));
        let names = variable("no_proxy").unwrap_or_default().split(',');
        Some(Self {
            address: super::address_of(&url).filter(|_| url.scheme() == "http")?,
            authorization: if url.username().is_empty() {
                String::new()
            } else {
                format!("Proxy-Authorization: Basic {login}\r\n")
            },
            bypassed: names.map(|name| name.trim().trim_start_matches(['*', '.']).to_lowercase()).collect(),
        })
        .filter(|_| variable("no_proxy") != Some("*"))
    }

    pub(super) fn carries(&self, Address { host, .. }: &Address) -> bool {
        let is_under =
            |name: &String| host.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        host != "localhost"
            && !host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
            && !self.bypassed.iter().any(is_under)
    }
}
