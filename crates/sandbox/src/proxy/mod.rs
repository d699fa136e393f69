//! The filtering proxy: `CONNECT` and plain HTTP, to the hosts that a [`ConnectPolicy`] admits.
//!
//! It parses one request head and then copies bytes, on plain threads, so a run starts no async runtime.

mod upstream;

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use skillhold_model::OrLog;
use url::{Host, Position, Url};

pub use self::upstream::Upstream;
use crate::Address;

const HEAD_BYTES: u64 = 64 << 10;
const MOST_CONNECTIONS: usize = 256;
const TIMEOUT: Duration = Duration::from_secs(30);

/// Says where a program may connect.
pub trait ConnectPolicy: Send + Sync {
    /// Asked for each connection.
    fn admits(&self, address: &Address) -> bool;
    /// Whether `address` is closed even where a name that it admits leads there.
    fn forbids(&self, address: &Address) -> bool;
    /// Addresses that it expects to admit.
    fn expected(&self) -> BTreeSet<Address>;
    fn opens_every_port(&self, host: &str) -> bool;
    fn upstream(&self) -> Option<&Upstream>;
}

/// The variables that send a program to the proxy at `address`, for all hosts but the list `direct`.
pub(crate) fn variables(address: SocketAddr, direct: &str) -> Vec<(&'static str, std::ffi::OsString)> {
    let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];
    let others = [("NO_PROXY", direct), ("no_proxy", direct), ("NODE_USE_ENV_PROXY", "1")];
    let proxies = proxies.map(|name| (name, format!("http://{address}").into()));
    proxies.into_iter().chain(others.map(|(name, value)| (name, value.into()))).collect()
}

/// When it drops, every connection ends.
pub(crate) struct Proxy {
    policy: Arc<dyn ConnectPolicy>,
    open: Arc<Open>,
}

type Open = Mutex<Vec<Weak<TcpStream>>>;

impl Drop for Proxy {
    fn drop(&mut self) {
        let open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        open.iter().filter_map(Weak::upgrade).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }
}

impl Proxy {
    pub(crate) fn new(policy: Arc<dyn ConnectPolicy>) -> Self {
        Self { policy, open: Arc::default() }
    }

    /// Joins `client` to the address of its `listener`, or with none to the one that it asks for.
    pub(crate) fn serve(&self, client: TcpStream, listener: Option<Address>) {
        let Some(client) = track(&self.open, client) else { return };
        let policy = Arc::clone(&self.policy);
        let open = Arc::downgrade(&self.open);
        std::thread::Builder::new().spawn(move || carry(&client, listener, &*policy, &open)).or_log();
    }
}

fn track(open: &Open, stream: TcpStream) -> Option<Arc<TcpStream>> {
    let mut open = open.lock().ok()?;
    let stream = Arc::new(stream);
    open.retain(|stream| stream.strong_count() > 0);
    stream.set_nodelay(true).ok();
    (open.len() < 2 * MOST_CONNECTIONS).then(|| open.push(Arc::downgrade(&stream)))?;
    Some(stream)
}

/// What a client wants.
struct ProxyRequest {
    address: Address,
    /// A plain request: its method, its URL, and the rest of its head. `None` is a tunnel.
    request: Option<(String, Url, Vec<u8>)>,
}

fn carry(
    mut client: &TcpStream,
    listener: Option<Address>,
    policy: &dyn ConnectPolicy,
    open: &Weak<Open>,
) -> io::Result<()> {
    let mut incoming = BufReader::new(client);
    let speaks_http = listener.is_none();
    let asked =
        listener.map_or_else(|| read_request(&mut incoming), |address| Ok(ProxyRequest { address, request: None }));
    let (server, is_tunnel) = match asked.and_then(|asked| Ok((reach(&asked, policy)?, asked.request.is_none()))) {
        Ok(reached) => reached,
        Err(cause) if speaks_http => {
            let status = match cause.kind() {
                io::ErrorKind::PermissionDenied => "403 Forbidden by Skillhold",
                io::ErrorKind::InvalidData => "400 Bad Request",
                _ => "502 Bad Gateway",
            };
            let body = format!("{cause}\n");
            write!(client, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())?;
            // Closing with a body unread would reset the connection, and lose the answer.
            return client.shutdown(Shutdown::Write).and_then(|()| io::copy(&mut incoming, &mut io::sink()).map(drop));
        }
        Err(cause) => return Err(cause),
    };
    let server = open.upgrade().and_then(|open| track(&open, server)).ok_or(io::ErrorKind::ConnectionAborted)?;
    if speaks_http && is_tunnel {
        client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
    }
    let pump = |from: &mut dyn Read, mut to: &TcpStream| {
        to.shutdown(if io::copy(from, &mut to).is_ok() { Shutdown::Write } else { Shutdown::Both })
    };
    std::thread::scope(|threads| {
        std::thread::Builder::new().spawn_scoped(threads, || pump(&mut &*server, client))?;
        pump(&mut incoming, &server)
    })
}

fn read_head(reader: impl BufRead) -> io::Result<Vec<u8>> {
    let mut reader = reader.take(HEAD_BYTES);
    let mut head = Vec::new();
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") && reader.read_until(b'\n', &mut head)? > 0 {}
    Ok(head)
}

fn read_request(reader: impl BufRead) -> io::Result<ProxyRequest> {
    let bad = || io::Error::new(io::ErrorKind::InvalidData, "this proxy takes CONNECT, and requests for http:// URLs");
    let head = read_head(reader)?;
    let mut headers = [httparse::EMPTY_HEADER; 128];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&head).ok().filter(httparse::Status::is_complete).ok_or_else(bad)?;
    let (method, target) = request.method.zip(request.path).ok_or_else(bad)?;
    let url = Url::parse(&if method == "CONNECT" { format!("http://{target}") } else { target.to_owned() });
    let url = url.ok().filter(|url| url.scheme() == "http").ok_or_else(bad)?;
    let address = address_of(&url).ok_or_else(bad)?;
    // One request a connection, and for the host that was judged.
    let mut rest =
        format!("Host: {}\r\nConnection: close\r\n", &url[Position::BeforeHost..Position::AfterPort]).into_bytes();
    let ours = ["host", "connection", "proxy-connection", "proxy-authorization", "keep-alive"];
    for header in request.headers.iter().filter(|header| !ours.contains(&header.name.to_lowercase().as_str())) {
        rest.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
    }
    Ok(ProxyRequest { address, request: (method != "CONNECT").then(|| (method.to_owned(), url, rest)) })
}

fn address_of(url: &Url) -> Option<Address> {
    let host = match url.host()? {
        Host::Domain(name) => name.trim_end_matches('.').to_owned(),
        Host::Ipv4(ip) => ip.to_string(),
        Host::Ipv6(ip) => ip.to_canonical().to_string(),
    };
    Some(Address { host, port: url.port_or_known_default()? })
}

/// A connection that has been sent the head of any plain request.
fn reach(ProxyRequest { address, request }: &ProxyRequest, policy: &dyn ConnectPolicy) -> io::Result<TcpStream> {
    let denied =
        |what| io::Error::new(io::ErrorKind::PermissionDenied, format!("network.connect is not granted for {what}"));
    if !policy.admits(address) {
        return Err(denied(address.to_string()));
    }
    let upstream = policy.upstream().filter(|upstream| upstream.carries(address));
    let next = upstream.map_or(address, |upstream| &upstream.address);
    let mut found: Vec<SocketAddr> = (next.host.as_str(), next.port).to_socket_addrs()?.collect();
    // Whoever owns a name chooses its addresses, and could choose this machine's or its network's.
    let is_meant = |ip: IpAddr| {
        let numeric = Address { host: ip.to_string(), port: address.port };
        let is_plain = is_public(ip) || address.ip().is_some() || (address.host == "localhost" && ip.is_loopback());
        (is_plain && !policy.forbids(&numeric)) || policy.admits(&numeric)
    };
    found.retain(|one| upstream.is_some() || is_meant(one.ip().to_canonical()));
    let mut server = Err(denied(format!("the address of {}", address.host)));
    for one in found {
        server = server.or_else(|_| TcpStream::connect_timeout(&one, TIMEOUT));
    }
    let mut server = server?;
    let login = upstream.map_or("", |upstream| &upstream.authorization);
    if let Some((method, url, rest)) = request {
        let start = if upstream.is_some() { Position::BeforeScheme } else { Position::BeforePath };
        let line = format!("{method} {} HTTP/1.1\r\n{login}", &url[start..Position::AfterQuery]);
        server.write_all(&[line.as_bytes(), rest, b"\r\n"].concat())?;
    } else if upstream.is_some() {
        server.write_all(format!("CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n{login}\r\n").as_bytes())?;
        // A byte at a time, since what follows the head is the tunnel's.
        if read_head(BufReader::with_capacity(1, &server))?.get(9) != Some(&b'2') {
            return Err(io::Error::other(format!("the machine's own proxy refuses {address}")));
        }
    }
    Ok(server)
}

fn is_public(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => {
            let is_reserved = matches!(ip.octets(), [0 | 224.., ..] | [100, 64..128, ..]);
            !(is_reserved || ip.is_loopback() || ip.is_private() || ip.is_link_local())
        }
        IpAddr::V6(ip) => ip.segments()[0] & 0xE000 == 0x2000,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_host_is_judged_as_the_one_that_is_reached() {
        for (target, judged) in [
            ("CONNECT API.Example.COM.:443", "api.example.com:443"),
            ("CONNECT 0x7f.1:22", "127.0.0.1:22"),
            ("CONNECT [::ffff:127.0.0.1]:80", "127.0.0.1:80"),
            ("GET http://granted.example@other.example/", "other.example:80"),
        ] {
            let asked = read_request(format!("{target} HTTP/1.1\r\nHost: granted.example\r\n\r\n").as_bytes()).unwrap();
            assert_eq!(asked.address.to_string(), judged);
            let names_granted = asked.request.map(|(.., rest)| String::from_utf8(rest).unwrap().contains("granted"));
            assert_eq!(names_granted, target.starts_with("GET").then_some(false), "{target}");
        }
    }

    #[test]
    fn only_the_internets_addresses_are_public() {
        let public = |text: &str| is_public(text.parse().unwrap());
        assert!(public("203.0.113.9") && public("2001:db8::1"));
        assert!(
            !["0.0.0.0", "127.9.9.9", "10.0.0.1", "169.254.0.1", "100.64.0.1", "::1", "fd00::1", "fe80::1"]
                .into_iter()
                .any(public)
        );
    }
}
