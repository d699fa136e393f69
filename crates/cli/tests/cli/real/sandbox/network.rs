//! `network.connect`, through the proxy and through a host's own door.

use super::Lab;
use crate::server::{Asked, Server};
use crate::world::{Run, strings};

/// A server that answers with a secret, the host that it was asked as, and the body. Also its port.
fn echo() -> (Server, String) {
    let server = Server::start(|Asked { headers, body, .. }| {
        (200, "text/plain", [b"CANARY ", headers["host"].as_bytes(), b" ", body].concat())
    });
    let port = server.url.rsplit(':').next().unwrap().to_owned();
    (server, port)
}

fn fetching(url: &str) -> String {
    format!("print(urllib.request.urlopen('{url}', b'sent').read())")
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_granted_host_is_reached_and_no_other() {
    for lab in Lab::both() {
        let (server, port) = echo();
        let (other, _) = echo();
        let ways = [
            format!("curl -sf {}", server.url),
            format!("curl -sf --noproxy '' {}", server.url),
            format!("curl -sf --noproxy '' --proxytunnel {}", server.url),
        ];
        ways.iter().for_each(|code| drop(lab.sh(code).fails()));
        lab.sh(&ways[1]).says(&format!("skillhold permit grant a network.connect:127.0.0.1:{port}"));
        assert!(server.asked.lock().unwrap().is_empty());

        lab.grant(&format!("network.connect:127.0.0.1:{port}"));
        ways.iter().for_each(|code| drop(lab.sh(code).exits(0).says("CANARY")));
        lab.py(&fetching(&server.url)).exits(0).says(" sent");
        for url in [other.url.clone(), format!("-H 'Host: 127.0.0.1:{port}' {}", other.url)] {
            lab.sh(&format!("curl -sf {url} || curl -sf --noproxy '' {url} || curl -sfp --noproxy '' {url}")).fails();
        }
        lab.sh(&format!("curl -sf --noproxy '' http://localhost:{port}")).fails();
        assert!(other.asked.lock().unwrap().is_empty());
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_rule_opens_every_port_of_a_host_but_those_that_it_denies_and_each_is_logged() {
    let lab = Lab::new();
    let (server, port) = echo();
    let (other, closed) = echo();
    let redirect = Server::redirecting(&other.url);
    lab.set_rules(&[
        "network.connect allow scope=127.0.0.1",
        &format!("network.connect deny scope=127.0.0.1:{closed}"),
    ]);
    lab.py(&format!("{0}\n{0}", fetching(&server.url))).exits(0).says("CANARY");
    assert_eq!(strings(&lab.logged("-p network").into(), "/scope"), [format!("127.0.0.1:{port}")]);
    lab.sh(&format!("curl -sL {}; true", redirect.url)).exits(0).says("line 5 says deny");
    lab.py(&format!("socket.create_connection(('127.0.0.1', {port}))")).fails();
    lab.set_rules(&["network.connect allow scope=localhost", "network.connect deny scope=127.0.0.1"]);
    lab.sh(&format!("curl -sf http://localhost:{closed}")).fails().says("line 5 says deny");
    assert!(other.asked.lock().unwrap().is_empty());
}

/// The user's own proxy is a stand-in, which is how a name is reached with no network.
#[test]
#[ignore = "run by scripts/test-real"]
fn a_named_host_is_reached_through_the_users_own_proxy_which_the_script_never_sees() {
    let lab = Lab::new();
    let proxy = Server::start(|asked| {
        (200, "text/plain", format!("{} for {}", asked.path, asked.headers["proxy-authorization"]).into())
    });
    let behind =
        |code: &str| Run::of(lab.script("sh", code).env("https_proxy", proxy.url.replace("//", "//me:CANARY@")));
    lab.grant("network.connect:*.example.invalid");
    behind("curl -sf http://api.example.invalid/path")
        .exits(0)
        .says("http://api.example.invalid/path for Basic bWU6Q0FOQVJZ");
    behind("env; curl -sf http://example.invalid/").fails();
    assert_eq!(proxy.asked.lock().unwrap().len(), 1);
}

/// The names are in an `/etc/hosts` of the test's own.
#[test]
#[ignore = "run by scripts/test-real"]
fn a_name_reaches_a_private_address_only_if_that_is_granted_too() {
    let lab = Lab::new();
    let (server, port) = echo();
    lab.write("hosts", "127.0.0.1 api.example.invalid\n");
    let node = crate::real::folder("SKILLHOLD_TEST_TOOLS").join("bin");
    let with_name = |script: &str, code: &str| {
        let mut command = lab.as_user("unshare");
        command.args(["-rm", "sh", "-c", "mount --bind ../hosts /etc/hosts && exec \"$@\"", "sh"]).arg(&lab.binary);
        Run::of(
            command
                .args(["run", "a", script, "--", code])
                .env("PATH", format!("/usr/sbin:{}:/usr/bin:/bin", node.display())),
        )
    };
    let url = format!("http://api.example.invalid:{port}/");
    let ways = [
        ("do.sh", format!("curl -sf {url}")),
        ("do.sh", format!("curl -sf --noproxy '*' {url}")),
        (
            "do.js",
            format!("fetch('{url}').then(answer => answer.ok ? answer.text() : process.exit(1)).then(console.log)"),
        ),
    ];
    lab.grant(&format!("network.connect:api.example.invalid:{port}"));
    ways.iter()
        .for_each(|(script, code)| drop(with_name(script, code).fails().says("withheld network.connect:127.0.0.1")));
    assert!(server.asked.lock().unwrap().is_empty());
    lab.grant(&format!("network.connect:127.0.0.1:{port}"));
    ways.iter().for_each(|(script, code)| drop(with_name(script, code).exits(0).says("CANARY api.example.invalid")));
}
