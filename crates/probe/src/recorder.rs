//! The HTTP server that a host takes for its model. Headers are never looked at beyond the body's
//! length, and a request is dropped once it has been answered.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde_json::Value;
use skillhold_sandbox::channel::is_readable;

use crate::wire::{Turn, Wire};

const MOST_HEAD: u64 = 64 << 10;
const MOST_BODY: u64 = 256 << 20;
const GLANCE: Duration = Duration::from_millis(10);
/// For a caller that is not the host. The host's connections end with the host.
const TIMEOUT: Duration = Duration::from_secs(30);

/// Answers each model request with what `model` says, for as long as `host` runs.
pub(crate) fn record<T>(
    listener: &TcpListener,
    wire: Wire,
    model: impl FnMut(&Value) -> Turn + Send,
    host: impl FnOnce() -> T,
) -> T {
    let model = Mutex::new(model);
    let is_over = AtomicBool::new(false);
    let answer = |path: &str, body: &[u8]| {
        let request: Value = serde_json::from_slice(body).ok().filter(|_| wire.serves(path))?;
        Some(wire.stream(&model.lock().unwrap_or_else(PoisonError::into_inner)(&request)))
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                if let Ok(true) = is_readable(listener, GLANCE)
                    && let Ok((stream, _)) = listener.accept()
                {
                    // A connection that breaks is the host's to report.
                    scope.spawn(move || exchange(&stream, answer).ok());
                }
            }
        });
        let outcome = host();
        is_over.store(true, Ordering::Relaxed);
        outcome
    })
}

fn exchange(mut stream: &TcpStream, answer: impl Fn(&str, &[u8]) -> Option<String>) -> io::Result<()> {
    stream.set_read_timeout(Some(TIMEOUT))?;
    let (path, body) = read_request(&mut BufReader::new(stream))?;
    let (status, events) = answer(&path, &body).map_or(("404 Not Found", String::new()), |events| ("200 OK", events));
    let head = format!("content-type: text/event-stream\r\ncontent-length: {}\r\nconnection: close", events.len());
    stream.write_all(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{events}").as_bytes())
}

fn read_request(reader: &mut impl BufRead) -> io::Result<(String, Vec<u8>)> {
    let mut head = Vec::new();
    let mut lines = reader.take(MOST_HEAD);
    while !head.ends_with(b"\r\n\r\n") && lines.read_until(b'\n', &mut head)? > 0 {}
    let mut headers = [httparse::EMPTY_HEADER; 128];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&head).map_err(io::Error::other)?;
    let header = |name: &str| {
        let found = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?;
        str::from_utf8(found.value).ok().map(str::trim)
    };
    let mut body = Vec::new();
    let mut reader = reader.take(MOST_BODY);
    if header("transfer-encoding").is_some() {
        let mut line = Vec::new();
        while reader.read_until(b'\n', &mut line)? > 0 {
            let Ok(httparse::Status::Complete((_, size))) = httparse::parse_chunk_size(&line) else { break };
            reader.by_ref().take(size).read_to_end(&mut body)?;
            reader.read_until(b'\n', &mut line)?;
            line.clear();
            if size == 0 {
                break;
            }
        }
    } else {
        reader
            .take(header("content-length").and_then(|length| length.parse().ok()).unwrap_or(0))
            .read_to_end(&mut body)?;
    }
    Ok((request.path.unwrap_or_default().to_owned(), body))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_read_by_its_length_or_in_chunks() {
        for rest in
            ["Content-Length: 5\r\n\r\nab\ncd", "Transfer-Encoding: chunked\r\n\r\n3\r\nab\n\r\n2\r\ncd\r\n0\r\n\r\n"]
        {
            let request = format!("POST /v1/x HTTP/1.1\r\n{rest}next");
            assert_eq!(read_request(&mut request.as_bytes()).unwrap(), ("/v1/x".into(), b"ab\ncd".to_vec()));
        }
    }
}
