//! Which proxy a URL is reached through, by the variables that curl reads and in its order.

use std::net::IpAddr;

use url::{Host, Url};

/// A variable that names a proxy.
pub(crate) struct ProxyVariable {
    pub name: &'static str,
    pub value: String,
}

/// The variable that decides for `url`, or `None` for a direct connection. An empty one counts as not set.
pub(crate) fn for_url(url: &Url, variable: impl Fn(&str) -> Option<String>) -> Option<ProxyVariable> {
    let first = |names: &[&'static str]| {
        let set = |name| Some(ProxyVariable { name, value: variable(name).filter(|value| !value.is_empty())? });
        names.iter().copied().find_map(set)
    };
    let host = url.host()?;
    if first(&["no_proxy", "NO_PROXY"]).is_some_and(|list| is_listed(&host, &list.value)) {
        return None;
    }
    match url.scheme() {
        "https" => first(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
        // A web server sets `HTTP_PROXY` for its programs from a request's header, so curl never reads that.
        _ => first(&["http_proxy", "all_proxy", "ALL_PROXY"]),
    }
}

fn is_listed(host: &Host<&str>, list: &str) -> bool {
    let mut entries = list.split([',', ' ', '\t']).filter(|entry| !entry.is_empty());
    entries.any(|entry| match host {
        _ if entry == "*" => true,
        Host::Domain(name) => is_under(name, entry),
        Host::Ipv4(address) => is_within((*address).into(), entry),
        Host::Ipv6(address) => is_within((*address).into(), entry),
    })
}

/// Whether `name` is `domain` or a name below it. People also write `.domain` and `*.domain`.
fn is_under(name: &str, domain: &str) -> bool {
    let domain = domain.trim_start_matches("*.").trim_matches('.').to_ascii_lowercase();
    name.trim_end_matches('.').strip_suffix(&domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// Whether `address` is `network`, or in it if that has a prefix length, as `10.0.0.0/8` has.
fn is_within(address: IpAddr, network: &str) -> bool {
    let (network, length) = network.split_once('/').map_or((network, None), |(start, length)| (start, Some(length)));
    let (shared_bits, width) = match (address, network.trim_matches(['[', ']']).parse()) {
        (IpAddr::V4(address), Ok(IpAddr::V4(network))) => ((address.to_bits() ^ network.to_bits()).leading_zeros(), 32),
        (IpAddr::V6(address), Ok(IpAddr::V6(network))) => {
            ((address.to_bits() ^ network.to_bits()).leading_zeros(), 128)
        }
        _ => return false,
    };
    length.map_or(Ok(width), str::parse).is_ok_and(|length| length <= shared_bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_names_domains_addresses_and_networks() {
        for (url, list, is_direct) in [
            ("https://a.corp.test", "corp.test", true),
            ("https://corp.test.", "other.test, .CORP.test.", true),
            ("https://a.corp.test", "*.corp.test", true),
            ("https://notcorp.test", "corp.test", false),
            ("https://corp.test", "a.corp.test,.,,", false),
            ("https://10.1.2.3", "10.0.0.0/8", true),
            ("https://11.1.2.3", "10.0.0.0/8", false),
            ("https://10.1.2.3", "2.3,10.1.2.3/33,10.1.2.3/x", false),
            ("https://[fd00::1]:8", "fd00::/8", true),
            ("https://[::1]", "::1", true),
            ("https://[::1]", "0.0.0.1", false),
        ] {
            let variable = |name: &str| Some(if name == "no_proxy" { list } else { "proxy.test" }.to_owned());
            assert_eq!(for_url(&Url::parse(url).unwrap(), variable).is_none(), is_direct, "{url} with {list}");
        }
    }
}
