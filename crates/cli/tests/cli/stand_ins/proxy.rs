//! A stand-in for a proxy, which speaks HTTP's CONNECT, SOCKS4, SOCKS4a and SOCKS5. Whatever host it is asked for, it
//! connects to this machine.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use base64::Engine;

pub(crate) struct Proxy {
    /// Its host and port.
    pub address: String,
    log: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap().to_string(), log: Arc::default() };
        let log = Arc::clone(&proxy.log);
        std::thread::spawn(move || {
            for (client, log) in listener.incoming().flatten().zip(std::iter::repeat(log)) {
                std::thread::spawn(move || serve(&client, &log));
            }
        });
        proxy
    }

    /// For each connection since the last call: the protocol, whether it named a host or an address, and any login.
    pub(crate) fn take_log(&self) -> Vec<String> {
        std::mem::take(&mut self.log.lock().unwrap())
    }
}

/// What a client has asked for, and the reply that grants it.
struct Handshake {
    line: String,
    port: u16,
    reply: &'static [u8],
}

fn serve(mut client: &TcpStream, log: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    let Handshake { line, port, reply } = match reader.fill_buf()?.first() {
        Some(4) => socks4(&mut reader),
        Some(5) => socks5(&mut reader, client),
        _ => Ok(connect(&mut reader)),
    }?;
    log.lock().unwrap().push(line.trim().to_owned());
    let server = TcpStream::connect(("127.0.0.1", port))?;
    client.write_all(reply)?;
    std::thread::scope(|threads| {
        threads.spawn(|| (io::copy(&mut reader, &mut &server), server.shutdown(Shutdown::Write)));
        _ = io::copy(&mut &server, &mut client);
        client.shutdown(Shutdown::Both)
    })
}

fn bytes<const N: usize>(reader: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes).map(|()| bytes)
}

/// Text that comes after its length.
fn counted(reader: &mut impl Read) -> io::Result<String> {
    let [length] = bytes(reader)?;
    io::read_to_string(reader.take(length.into()))
}

fn socks4(reader: &mut impl BufRead) -> io::Result<Handshake> {
    let [_, _, high, low, first, ..] = bytes::<8>(reader)?;
    reader.skip_until(0)?;
    let has_name = first == 0 && reader.skip_until(0)? > 1;
    let line = format!("socks4 {}", if has_name { "name" } else { "address" });
    Ok(Handshake { line, port: u16::from_be_bytes([high, low]), reply: &[0, 90, 0, 0, 0, 0, 0, 0] })
}

fn socks5(reader: &mut impl Read, mut client: &TcpStream) -> io::Result<Handshake> {
    bytes::<1>(reader)?;
    let has_login = counted(reader)?.contains('\u{2}');
    client.write_all(&[5, if has_login { 2 } else { 0 }])?;
    let mut login = String::new();
    if has_login {
        bytes::<1>(reader)?;
        login = format!("{}:{}", counted(reader)?, counted(reader)?);
        client.write_all(&[1, login.ends_with("wrong").into()])?;
    }
    let target = match bytes::<4>(reader)? {
        [.., 3] => counted(reader).map(|_| "name"),
        [.., 4] => bytes::<16>(reader).map(|_| "address"),
        _ => bytes::<4>(reader).map(|_| "address"),
    }?;
    let port = u16::from_be_bytes(bytes(reader)?);
    Ok(Handshake { line: format!("socks5 {target} {login}"), port, reply: &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0] })
}

fn connect(reader: &mut impl BufRead) -> Handshake {
    let head: Vec<String> = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let port = head[0].split([' ', ':']).nth(2).unwrap().parse().unwrap();
    let login = head.iter().find_map(|line| line.strip_prefix("Proxy-Authorization: Basic ")).unwrap_or_default();
    let login = String::from_utf8(base64::engine::general_purpose::STANDARD.decode(login).unwrap()).unwrap();
    Handshake { line: format!("http {login}"), port, reply: b"HTTP/1.1 200 OK\r\n\r\n" }
}
