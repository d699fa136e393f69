//! `network.listen`: servers that are reached from the machine's loopback, and runs that outlive their call.

use std::io::Read;
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use super::{Lab, is_basic};
use crate::serve::Session;
use crate::world::{Run, eventually, strings};

/// Prints the port of a server that it leaves running, which logs each client and tells it what `.env` has.
const SERVER: &str = "server = socket.create_server(('0.0.0.0', 0)); print(server.getsockname()[1], flush=True)
if os.fork() == 0:
    if not os.path.isfile('/dev/stderr'): os.dup2(os.open('/dev/null', os.O_WRONLY), 1); os.dup2(1, 2)
    while True:
        client = server.accept()[0]; print('a client', file=sys.stderr, flush=True)
        client.send(open('.env', 'rb').read() if os.path.isfile('.env') else b'no secret'); client.close()";

fn fetch(port: &str) -> std::io::Result<String> {
    let mut text = String::new();
    TcpStream::connect(format!("127.0.0.1:{}", port.trim()))?.read_to_string(&mut text).map(|_| text)
}

fn listed(lab: &Lab) -> Vec<String> {
    strings(&Run::of(&mut lab.skillhold("run --list --json")).exits(0).json()["runs"], "/script")
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_server_that_nobody_can_reach_is_no_success() {
    let lab = Lab::new();
    lab.py(SERVER).fails().says("wanted to serve on port").says("skillhold permit grant a network.listen");
    assert!(listed(&lab).is_empty());
    let waiting = Run::of(lab.skillhold("run a do.py --timeout 6 --").arg("socket.create_server(('', 0)).accept()"));
    waiting.fails().says(if is_basic() { "withheld network.listen" } else { "nothing outside can reach without" });
    lab.sh("sleep 60 &").exits(0).says("left running was ended: sleep").says("withheld network.listen");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn with_the_permission_it_stays_confined_until_it_is_stopped() {
    for lab in Lab::both() {
        lab.write("project/.env", "CANARY");
        lab.grant("network.listen");
        let port = lab.py(SERVER).exits(0).says("left running: python3 on port").stdout;
        assert_eq!(fetch(&port).unwrap(), "no secret");
        assert_eq!(listed(&lab), ["do.py"]);
        lab.sh("true").exits(0).says("`skillhold run --stop a` ends it");
        Run::of(&mut lab.skillhold("run --stop a")).exits(0).says("Stopped 1 run");
        assert!(fetch(&port).is_err() && listed(&lab).is_empty());
        Run::of(&mut lab.skillhold("run --stop a")).says("has nothing running");
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn it_outlives_an_agents_server_and_ends_with_its_grant_or_by_itself() {
    let lab = Lab::new();
    lab.grant("network.listen");
    let mut session = Session::initialized(&lab);
    let mut result = session.call("run_skill_script", json!({ "name": "a", "script": "do.py", "args": [SERVER] }));
    let port = result["structuredContent"]["data"]["background"]["ports"][0].take().to_string();
    drop(session);
    assert_eq!([fetch(&port).unwrap(), fetch(&port).unwrap()], ["no secret"; 2]);
    Run::of(&mut lab.skillhold("permit revoke a")).exits(0).says("was stopped");
    assert!(fetch(&port).is_err());

    lab.grant("network.listen");
    lab.sh("sleep 1 > /dev/null 2>&1 &").exits(0).says("left running: sleep");
    eventually(|| listed(&lab).is_empty());
}

#[test]
#[ignore = "run by scripts/test-real"]
fn it_reaches_its_own_server_and_none_of_the_users() {
    let lab = Lab::new();
    let theirs = TcpListener::bind("127.0.0.1:0").unwrap();
    theirs.set_nonblocking(true).unwrap();
    let port = theirs.local_addr().unwrap().port();
    lab.grant("network.listen");
    let probing = "probe = socket.socket(); probe.bind(('127.0.0.1', 0)); address = probe.getsockname(); probe.close()
server = socket.socket(); server.bind(address); server.listen(); server.listen(9)
client = socket.create_connection(('localhost', address[1])); client.send(b'word'); client.close()
print(server.accept()[0].makefile().read())";
    assert_eq!(lab.py(probing).exits(0).stdout, "word\n");
    for code in [
        format!("socket.create_connection(('127.0.0.1', {port}))"),
        format!("own = socket.create_server(('127.0.0.2', {port})); socket.create_connection(('127.0.0.1', {port}))"),
        format!("socket.socket().sendto(b'x', socket.MSG_FASTOPEN, ('127.0.0.1', {port}))"),
    ] {
        lab.py(&code).fails();
        assert!(theirs.accept().is_err(), "{code}");
    }
}

/// The other machine is a network namespace at the far end of a veth pair.
#[test]
#[ignore = "run by scripts/test-real"]
fn a_server_on_every_address_is_not_reached_from_another_machine() {
    let lab = Lab::new();
    lab.grant("network.listen");
    lab.write("server.py", SERVER);
    let steps = r#"set -e; ip link set lo up; unshare -n sleep 60 > /dev/null 2>&1 & other=$!
        while [ "$(readlink /proc/$other/ns/net)" = "$(readlink /proc/$$/ns/net)" ]; do sleep 0.05; done
        ip link add near type veth peer name far netns $other; ip addr add 192.0.2.1/24 dev near; ip link set near up
        there="nsenter -t $other -n"; $there ip addr add 192.0.2.2/24 dev far; $there ip link set far up
        ask() { $1 bash -c "cat < /dev/tcp/$2/$3" 2> /dev/null || echo -n refused; echo; }
        port=$("$0" run a do.py -- "$(cat ../server.py)" 2> /dev/null)
        ask "" 127.0.0.1 $port; ask "$there" 192.0.2.1 $port; "$0" run --stop > /dev/null
        python3 -c "import socket; s = socket.create_server(('', $port)); s.accept()[0].send(b'unconfined')" & sleep 1
        ask "$there" 192.0.2.1 $port; kill $other"#;
    let mut command = lab.as_user("unshare");
    command.args(["-rn", "bash", "-c", steps]).arg(&lab.binary).env("PATH", "/usr/sbin:/usr/bin:/bin");
    assert_eq!(Run::of(&mut command).exits(0).stdout, "no secret\nrefused\nunconfined\n");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_children_of_a_program_that_it_has_stopped_are_not_meant_to_stay() {
    let lab = Lab::new();
    if is_basic() {
        lab.grant("network.listen");
    }
    let code = "launcher = subprocess.Popen('python3 -um http.server -b 127.0.0.1 0; true', shell=True, stdout=subprocess.PIPE)
launcher.stdout.readline(); launcher.terminate(); launcher.wait()";
    assert_eq!(lab.py(code).exits(0).stderr, "");
    assert!(listed(&lab).is_empty());
}
