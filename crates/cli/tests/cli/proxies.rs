//! The proxy variables, against stand-ins for proxies. `real::transports` holds curl to the same table.

use std::net::TcpListener;
use std::process::Command;

use crate::server::Server;
use crate::stand_ins::proxy::Proxy;
use crate::world::{Run, World, skill};

/// Where a request goes, the variables with `A` and `B` for two proxies, and the connections that those get.
#[rustfmt::skip]
const CASES: [(&str, &str, &str); 27] = [
    ("https", "https_proxy=http://A;ALL_PROXY=socks5://B", "A http"),
    ("https", "HTTPS_PROXY=http://A;all_proxy=socks5://B", "A http"),
    ("https", "https_proxy=A;HTTPS_PROXY=B", "A http"),
    ("https", "https_proxy=;HTTPS_PROXY=B", "B http"),
    ("https", "http_proxy=A", ""),
    ("https", "http_proxy=A;ALL_PROXY=socks5h://B", "B socks5 name"),
    ("http", "https_proxy=A", ""),
    ("http", "http_proxy=A;all_proxy=B", "A http"),
    ("http", "HTTP_PROXY=A", ""),
    ("http", "all_proxy=A;ALL_PROXY=B", "A http"),
    ("http", "http_proxy=http://me:p%40ss@A/", "A http me:p@ss"),
    ("http", "ALL_PROXY=socks4://A", "A socks4 address"),
    ("http", "ALL_PROXY=socks4a://A", "A socks4 name"),
    ("http", "ALL_PROXY=socks5://A", "A socks5 address"),
    ("http", "ALL_PROXY=socks5h://A", "A socks5 name"),
    ("http", "http_proxy=socks5h://me:p%40ss@A", "A socks5 name me:p@ss"),
    ("http", "all_proxy=A;NO_PROXY=*", ""),
    ("http", "all_proxy=A;NO_PROXY=corp.test, LOCALHOST", ""),
    ("http", "all_proxy=A;no_proxy=.localhost", ""),
    ("http", "all_proxy=A;no_proxy=host,127.0.0.1", "A http"),
    ("http", "all_proxy=A;no_proxy=corp.test;NO_PROXY=localhost", "A http"),
    ("address", "all_proxy=A;no_proxy=127.0.0.0/8", ""),
    ("address", "all_proxy=A;no_proxy=127.1.0.0/16,localhost", "A http"),
    ("to https", "http_proxy=A;https_proxy=socks5h://B", "A http, B socks5 name"),
    ("to https", "https_proxy=B", "B http"),
    ("to address", "all_proxy=socks5h://A;no_proxy=127.0.0.1", "A socks5 name"),
    ("to address", "all_proxy=A;no_proxy=localhost", "A http"),
];

fn lone_skill() -> Server {
    Server::start(|_| (200, "text/markdown", skill("a").into()))
}

/// Checks each case with the command that `fetch` makes for a URL.
pub(crate) fn check_each_case(fetch: impl Fn(&str) -> Command) {
    let named = |url: &str| format!("{}/SKILL.md", url.replace("127.0.0.1", "localhost"));
    let address = format!("{}/SKILL.md", lone_skill().url);
    // It has no certificate, and hangs up. By then the proxy has been chosen.
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let https = named(&format!("https://{}", mute.local_addr().unwrap()));
    std::thread::spawn(move || mute.incoming().for_each(drop));
    let proxies = [("A", Proxy::start()), ("B", Proxy::start())];
    for (target, variables, expected) in CASES {
        let mut command = fetch(&match target {
            "https" => https.clone(),
            "http" => named(&lone_skill().url),
            "address" => address.clone(),
            "to https" => named(&Server::redirecting(&https).url),
            _ => named(&Server::redirecting(&address).url),
        });
        for (name, value) in variables.split(';').filter_map(|pair| pair.split_once('=')) {
            let is_list = name.eq_ignore_ascii_case("no_proxy");
            let placed =
                proxies.iter().fold(value.to_owned(), |value, (name, proxy)| value.replace(name, &proxy.address));
            command.env(name, if is_list { value } else { &placed });
        }
        let run = Run::of(&mut command);
        assert_eq!(run.code == Some(0), !target.ends_with("https"), "{target} with {variables}: {run:?}");
        let used = proxies
            .iter()
            .flat_map(|(name, proxy)| proxy.take_log().into_iter().map(move |line| format!("{name} {line}")));
        assert_eq!(Vec::from_iter(used).join(", "), expected, "{target} with {variables}");
    }
}

#[test]
fn each_request_and_each_redirect_has_the_proxy_of_its_own_url() {
    let world = World::new();
    check_each_case(|url| world.command(&format!("add {url} --list")));
}

#[test]
fn a_proxy_that_cannot_be_used_is_named_and_not_gone_around() {
    let world = World::new();
    let server = lone_skill();
    let proxy = Proxy::start();
    for (scheme, cause) in
        [("ftp", "ALL_PROXY is no URL of"), ("socks5", "authentication failed, with the proxy that ALL_PROXY")]
    {
        let mut add = world.command(&format!("add {}/SKILL.md --list", server.url));
        let run = Run::of(add.env("ALL_PROXY", format!("{scheme}://me:wrong@{}", proxy.address))).exits(5).says(cause);
        assert!(!run.stderr.contains("wrong"), "{run:?}");
    }
    assert!(server.asked.lock().unwrap().is_empty());
}

#[test]
fn a_redirect_keeps_a_body_only_where_http_says_so_and_a_loop_ends() {
    let echo = Server::start(|asked| {
        let login = asked.headers.contains_key("authorization");
        (200, "text/plain", format!("{} {} {login}", asked.method, String::from_utf8_lossy(&asked.body)).into())
    });
    for (status, expected) in [(308, "POST words false"), (303, "GET  false")] {
        let first = Server::with_header(format!("location: {}", echo.url), move |_| (status, "text/plain", Vec::new()));
        let request = skillhold_install::http_agent().post(&first.url).header("authorization", "Bearer x");
        assert_eq!(request.send("words").unwrap().body_mut().read_to_string().unwrap(), expected);
    }
    let circle = Server::redirecting("/SKILL.md");
    World::new().run(&format!("add {}/SKILL.md --list", circle.url)).exits(5).says("too many redirects");
    assert_eq!(circle.asked.lock().unwrap().len(), 11);
}
