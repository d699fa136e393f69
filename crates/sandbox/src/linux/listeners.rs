//! The listeners inside the sandbox's network, which are its only ways out.
//!
//! The first is the proxy. Many programs ignore the proxy variables, so each host that is known
//! beforehand also gets a loopback address of its own, by `/etc/hosts`, that leads to it alone.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::iter::once;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use crate::channel::MOST_DESCRIPTORS;
use crate::{Address, ConnectPolicy, proxy};

/// Away from 127.0.0.1, whose ports are the program's own.
const PROXY: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(127, 1, 0, 1)), 3128);
const LOCAL: [&str; 2] = ["localhost", "127.0.0.1"];

#[derive(Debug, Default)]
pub(crate) struct Listeners(BTreeMap<SocketAddr, Address>);

impl Listeners {
    pub(crate) fn to(destinations: BTreeSet<Address>) -> Self {
        let hosts = Vec::from_iter(BTreeSet::from_iter(destinations.iter().map(|address| &address.host)));
        let listener = |address: &Address| {
            let inside = match address.ip() {
                Some(ip) => Some(ip).filter(|ip| ip.is_loopback() && ip.is_ipv4())?,
                None if address.host == "localhost" => Ipv4Addr::LOCALHOST.into(),
                None => [127, 2, 0, u8::try_from(hosts.binary_search(&&address.host).ok()? + 1).ok()?].into(),
            };
            Some((SocketAddr::new(inside, address.port), address.clone())).filter(|(inside, _)| *inside != PROXY)
        };
        Self(destinations.iter().filter_map(listener).take(MOST_DESCRIPTORS - 1).collect())
    }

    pub(crate) fn addresses(&self) -> Vec<SocketAddr> {
        once(PROXY).chain(self.0.keys().copied()).collect()
    }

    /// Where each of [`Listeners::addresses`] leads. The proxy leads where it is asked to.
    pub(crate) fn destinations(&self) -> impl Iterator<Item = Option<&Address>> {
        once(None).chain(self.0.values().map(Some))
    }

    pub(crate) fn hosts_file(&self) -> String {
        let named = self.0.iter().filter(|(_, address)| address.ip().is_none());
        let lines: BTreeSet<_> = named.map(|(inside, address)| format!("{} {}\n", inside.ip(), address.host)).collect();
        let own = rustix::system::uname().nodename().to_string_lossy().into_owned();
        format!("127.0.0.1 localhost {own}\n::1 localhost\n{}", String::from_iter(lines))
    }

    pub(crate) fn variables(&self, policy: &dyn ConnectPolicy) -> Vec<(&'static str, OsString)> {
        // A program's own servers are on loopback too, unless all of the machine's loopback is open to it.
        let is_own = |host: &&str| !policy.opens_every_port(host);
        let direct = Vec::from_iter(LOCAL.into_iter().filter(is_own)).join(",");
        proxy::variables(PROXY, &direct)
    }
}
