//! Servers that fall silent, drip or break off.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::sync::mpsc::channel;
use std::time::Duration;

use crate::world::{Run, World, skill};

/// Hands each connection to `serve` on a thread of its own, with its number. Returns the address.
fn listen(serve: impl Fn(usize, TcpStream) + Clone + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for (number, stream) in listener.incoming().flatten().enumerate() {
            let serve = serve.clone();
            std::thread::spawn(move || serve(number, stream));
        }
    });
    address
}

/// Answers each HTTP request with `start`, and then with `drip` until the client leaves. With no drip it hangs up.
fn http_server(start: String, drip: &'static str) -> String {
    listen(move |_, mut stream| {
        BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
        stream.write_all(start.as_bytes()).ok();
        while !drip.is_empty() && stream.write_all(drip.as_bytes()).is_ok() {
            std::thread::sleep(Duration::from_millis(20));
        }
    })
}

fn stay_silent(mut stream: TcpStream) {
    stream.read_to_end(&mut Vec::new()).ok();
}

#[track_caller]
fn assert_gives_up(source: &str) {
    let world = World::new();
    let mut add = world.command(&format!("add {source} -a codex -y"));
    Run::of(add.env("SKILLHOLD_TIMEOUT", "1")).exits(5).says("the server sent little or nothing for 1 s");
    assert!(world.tree("project").is_empty());
}

#[test]
fn a_silent_server_is_given_up_on() {
    let address = listen(|_, stream| stay_silent(stream));
    for start in ["git://", "git+http://"] {
        assert_gives_up(&format!("{start}{address}/kit.git"));
    }
    assert_gives_up(&format!("http://{address}/kit.zip"));
    assert_gives_up(&format!("http://{address}/site"));
}

#[test]
fn a_server_that_drips_is_given_up_on() {
    for start in [
        "HTTP/1.1 200 OK\r\ncontent-length: 9000000\r\n\r\n",
        "HTTP/1.1 200 OK\r\n\r\n",
        "HTTP/1.1 200 OK\r\nendless: ",
    ] {
        let address = http_server(start.to_owned(), "0");
        assert_gives_up(&format!("http://{address}/kit.zip"));
        assert_gives_up(&format!("http://{address}/kit.git"));
    }
}

#[test]
fn a_download_that_breaks_off_installs_nothing() {
    let world = World::new();
    let text = skill("a");
    for framing in [
        format!("content-length: {}\r\n\r\n{text}", text.len() + 1),
        format!("transfer-encoding: chunked\r\n\r\n{:x}\r\n{text}\r\n", text.len()),
    ] {
        let address = http_server(format!("HTTP/1.1 200 OK\r\n{framing}"), "");
        world.run(&format!("add http://{address}/SKILL.md -a codex -y")).exits(5).says("could not be downloaded");
    }
    assert!(world.tree("project").is_empty());
}

#[test]
fn a_stalled_fetch_does_not_hold_up_another_project_with_the_same_source() {
    let world = World::with_kit(&["a"]);
    world.commit("kit");
    world.write("other/README.md", "");
    let (stalled, has_stalled) = channel();
    let root = world.root.clone();
    let address = listen(move |number, stream| {
        if number == 0 {
            stalled.send(stream).unwrap();
            return;
        }
        let mut daemon = std::process::Command::new("git");
        daemon.args(["daemon", "--inetd", "--export-all", "--base-path=."]).current_dir(&root);
        daemon.stdin(OwnedFd::from(stream.try_clone().unwrap())).stdout(OwnedFd::from(stream));
        daemon.status().unwrap();
    });
    let add = format!("add git://{address}/kit -a codex -y");
    let mut first = world.command(&add);
    let mut first = first.env("SKILLHOLD_TIMEOUT", "600").stderr(Stdio::null()).spawn().unwrap();
    let connection = has_stalled.recv().unwrap();

    world.run(&format!("-C ../other {add}")).exits(0);
    assert_eq!(first.try_wait().unwrap(), None);
    drop(connection);
    assert_eq!(first.wait().unwrap().code(), Some(5));
}
