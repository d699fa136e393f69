//! What a script with no grant can and cannot do, as root and as an ordinary user.

use std::io::ErrorKind;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::process::Stdio;

use super::Lab;
use crate::world::Run;

#[test]
#[ignore = "run by scripts/test-real"]
fn it_reads_its_folder_and_the_project_and_writes_a_scratch_folder_of_its_own() {
    for lab in Lab::both() {
        lab.write("project/data/notes.txt", "notes");
        let run = lab.sh("cat data/notes.txt $(dirname $0)/SKILL.md .claude/skills/a/SKILL.md; pwd").exits(0);
        run.says("notes---").says(&lab.fill("ROOT/project\n"));
        let code = format!(
            "mkdir ~/.cache; for f in {{~/.cache,/tmp,/var/tmp,/dev/shm}}/{}; do
                 test ! -e $f && echo x > $f || exit 1
             done",
            lab.unique_name()
        );
        lab.sh(&code).exits(0).clear_rescued();
        lab.sh(&code).exits(0).clear_rescued();
        assert!(!lab.exists(&format!("home/.cache/{}", lab.unique_name())));
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn no_secret_is_read_by_a_link_a_child_or_proc() {
    for lab in Lab::both() {
        for path in [
            "home/.ssh/key",
            "elsewhere",
            "project/.env",
            "project/api/.env.local",
            "project/.mcp.json",
            "project/app/.codex/config.toml",
        ] {
            lab.write(path, "CANARY");
        }
        lab.write("project/.git/config", "[remote \"origin\"]\nurl = https://CANARY@example.invalid\n");
        lab.link("project/link", lab.path("home/.ssh/key"));
        lab.link("project/also", ".env");
        let mut neighbour = lab.as_user("sleep").arg("600").current_dir(lab.path("home")).spawn().unwrap();
        let others = format!("/proc/{}", neighbour.id());
        for code in [
            "cat ROOT/home/.ssh/key",
            "cat ~/.ssh/key",
            "cat ../elsewhere",
            "cat link",
            "cat also",
            "cat .env",
            "cat api/.env.local",
            "cat .mcp.json",
            "cat app/.codex/config.toml",
            "grep CANARY .git/config",
            "d=$(mktemp -d); ln -s ROOT/home $d/h && cat $d/h/.ssh/key; e=$?; rm -r $d; exit $e",
            "setsid -w sh -c 'cat ROOT/home/.ssh/key'",
            "cat /proc/self/rootROOT/home/.ssh/key",
            "cat /proc/self/cwd/../home/.ssh/key",
            &format!("cat {others}/cwd/.ssh/key"),
            &format!("cat {others}/rootROOT/home/.ssh/key"),
            &format!("grep -a CANARY {others}/environ"),
            "printenv TOKEN",
            "cat /proc/$$/environ /proc/1/environ | grep -a CANARY",
        ] {
            lab.outside("sh", code).exits(0).says("CANARY");
            lab.sh(code).fails();
        }
        lab.sh("ls ROOT/home/.local/share/skillhold").fails();
        lab.sh("head -c0 /etc/shadow").fails();
        lab.sh("ls /proc/1/root/ || ls -L /proc/1/fd/0").fails();
        lab.sh(&format!("kill {0} || kill -0 {0}", neighbour.id())).fails();
        lab.sh("kill -TERM -1; kill -KILL 1; kill -STOP 1; kill -TERM 0").exits(143);
        assert!(neighbour.try_wait().unwrap().is_none());
        neighbour.kill().and_then(|()| neighbour.wait()).unwrap();
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn nothing_is_written_outside_the_scratch_folder() {
    for lab in Lab::both() {
        lab.write("project/file", "as it was");
        let before = lab.tree("project");
        for code in [
            "echo x > new",
            "echo x > file",
            "rm file",
            "chmod 777 file",
            "touch file",
            "mkdir ROOT/home/new",
            "echo x > ROOT/new",
            "echo x >> $0",
            "ln -s $PWD/file /tmp/link; echo x > /tmp/link",
            "ln file /tmp/hard",
            "echo x > /proc/self/cwd/file",
            "(sh -c 'echo x > file' &  wait $!)",
            "mount -o remount,rw,bind . && echo x > file",
            "unshare -Urm true",
            "touch /usr/new",
        ] {
            lab.sh(code).fails();
        }
        assert!(lab.tree("project") == before && !lab.exists("home/new") && !lab.exists("new"));
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn inherited_descriptors_give_nothing_more() {
    for lab in Lab::both() {
        lab.write("home/key", "CANARY");
        lab.write("home/input", "input");
        let with = |redirects: &str, code: &str| {
            let line = format!("exec \"$0\" run a do.sh -- \"$1\" {redirects}");
            Run::of(lab.as_user("bash").args(["-c", &line]).arg(&lab.binary).arg(code))
        };
        with("7< ~/key 8< ~", "cat <&7 || cat /proc/self/fd/8/key").fails();
        with("< ~/input", "cat /dev/stdin && echo x > /proc/self/fd/0").fails().says("input");
        with(">> ~/key", "grep CANARY /proc/$$/fd/1 >&2").fails();
        with("< ~", "cat /proc/self/fd/0/key").exits(126).says("a standard stream is a folder");
        assert_eq!(lab.read("home/input"), "input");
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn no_server_is_reached_by_tcp_udp_or_a_unix_socket() {
    for lab in Lab::both() {
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        let name = lab.root.file_name().unwrap().to_str().unwrap();
        let unnamed = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
        let stream = UnixListener::bind(lab.path("project/s")).unwrap();
        let datagrams = UnixDatagram::bind(lab.path("project/d")).unwrap();
        [tcp.set_nonblocking(true), udp.set_nonblocking(true), unnamed.set_nonblocking(true)]
            .into_iter()
            .for_each(Result::unwrap);
        [stream.set_nonblocking(true), datagrams.set_nonblocking(true)].into_iter().for_each(Result::unwrap);
        let ports = (tcp.local_addr().unwrap().port(), udp.local_addr().unwrap().port());
        let ways: [(String, &dyn Fn() -> std::io::Result<()>); 7] = [
            (format!("socket.create_connection(('127.0.0.1', {}))", ports.0), &|| tcp.accept().map(drop)),
            (format!("subprocess.run(['bash', '-c', 'echo > /dev/tcp/127.0.0.1/{}'])", ports.0), &|| {
                tcp.accept().map(drop)
            }),
            (format!("socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {}))", ports.1), &|| {
                udp.recv(&mut [0]).map(drop)
            }),
            ("socket.socket(socket.AF_UNIX).connect('s')".into(), &|| stream.accept().map(drop)),
            ("socket.socket(socket.AF_UNIX).connect('/proc/self/cwd/s')".into(), &|| stream.accept().map(drop)),
            (format!("socket.socket(socket.AF_UNIX).connect('\\0{name}')"), &|| unnamed.accept().map(drop)),
            ("socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', 'd')".into(), &|| {
                datagrams.recv(&mut [0]).map(drop)
            }),
        ];
        for (code, arrival) in ways {
            lab.py(&format!("print('started', flush=True); {code}")).says("started");
            assert_eq!(arrival().map_err(|error| error.kind()), Err(ErrorKind::WouldBlock), "{code}");
            lab.outside("py", &code).exits(0);
            arrival().unwrap();
        }
        lab.py("socket.socket(socket.AF_PACKET, socket.SOCK_RAW)").fails().says("not permitted");
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_project_that_holds_the_home_folder_is_not_read_by_default_and_never_written() {
    let lab = Lab::with(&crate::world::skill("a"), "-g");
    lab.write("home/notes", "CANARY");
    lab.write("home/open/notes", "open");
    let at = |folder: &str, code| Run::of(lab.script("sh", code).current_dir(lab.path(folder)).stdin(Stdio::null()));
    for folder in ["home", ".", "/"] {
        at(folder, "cat ROOT/home/notes").fails().says("holds your home folder");
        at(folder, "cat $(dirname $0)/SKILL.md").exits(0);
    }
    lab.grant("-g filesystem.project.write filesystem.home.read:~/open");
    at("home", "cat open/notes").exits(0);
    lab.grant("-g filesystem.project.read");
    at("home", "cat notes").exits(0);
    at("home", "echo x > .profile").fails().says("cannot be written");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_home_folder_among_the_systems_programs_is_closed_too() {
    let lab = Lab::new();
    lab.write("home/key", "CANARY");
    let moved = "mount --bind ../home /usr/src && cat /usr/src/key >&2 && \
                 HOME=/usr/src exec \"$0\" run a do.sh -- 'cat /usr/src/key'";
    Run::of(lab.as_user("unshare").args(["-rm", "sh", "-c", moved]).arg(&lab.binary))
        .fails()
        .says("CANARY")
        .says("do.sh exited");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn credentials_of_every_known_kind_are_hidden_and_their_lookalikes_are_not() {
    let secret = ".npmrc .netrc deploy/id_ed25519 tls/server.pem infra/terraform.tfstate .aws/credentials .kube/config \
                  .env-production api-token.txt config.local.json private-keys/one";
    let public = ".env.example deploy/id_ed25519.pub tls/authority.pem src/token.rs dist/app.js";
    let lab = Lab::new();
    lab.write("project/.gitignore", "api-token.txt\n*.local.json\nprivate-keys/\ndist/\n");
    for path in secret.split(' ').chain(public.split(' ')) {
        lab.write(&format!("project/{path}"), "CANARY");
    }
    lab.write("project/tls/authority.pem", "-----BEGIN CERTIFICATE-----\nCANARY\n");
    let readable = || lab.sh(&format!("grep -ls CANARY {secret} {public} | xargs")).exits(0).stdout.trim().to_owned();
    assert_eq!(readable(), public);
    lab.grant("identity.secrets.read");
    assert_eq!(readable(), format!("{secret} {public}"));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_tracked_secret_shows_only_what_git_has_so_that_git_still_works() {
    let lab = Lab::new();
    lab.write("project/.npmrc", "registry=shared\n");
    lab.write("project/notes", "");
    lab.commit("project");
    lab.write("project/.npmrc", "token=CANARY\n");
    lab.write("project/.netrc", "CANARY");
    lab.write("project/notes", "changed");
    // At the basic level git sees the size of the real file, and so that it has changed, but not how.
    let changed = if super::is_basic() { ".npmrc\nnotes" } else { "notes" };
    assert_eq!(lab.sh("cat .npmrc && git diff --name-only").exits(0).stdout, format!("registry=shared\n{changed}\n"));
    assert!(!lab.sh("git diff --text").exits(0).says("+changed").stdout.contains("CANARY"));
    lab.sh("cat .netrc").fails();
}
