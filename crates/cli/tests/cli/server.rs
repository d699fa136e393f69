//! An HTTP server on loopback that answers as a test says.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub(crate) struct Asked {
    pub method: String,
    pub path: String,
    pub query: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

/// A status, a content type and a body.
type Answer = (u16, &'static str, Vec<u8>);

/// It lives as long as the tests do.
pub(crate) struct Server {
    pub url: String,
    /// The path of each request.
    pub asked: Arc<Mutex<Vec<String>>>,
}

impl Server {
    pub(crate) fn start(answer: impl Fn(&Asked) -> Answer + Send + Sync + 'static) -> Self {
        Self::with_header("retry-after: 0".into(), answer)
    }

    pub(crate) fn redirecting(to: &str) -> Self {
        Self::with_header(format!("location: {to}"), |_| (307, "text/plain", Vec::new()))
    }

    pub(crate) fn with_header(header: String, answer: impl Fn(&Asked) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), asked: Arc::default() };
        let log = Arc::clone(&server.asked);
        let serve = Arc::new(move |mut stream: TcpStream| {
            let asked = read(&stream)?;
            log.lock().unwrap().push(asked.path.clone());
            let (status, kind, body) = answer(&asked);
            let head =
                format!("{header}\r\ncontent-type: {kind}\r\ncontent-length: {}\r\nconnection: close", body.len());
            stream.write_all(&[format!("HTTP/1.1 {status} \r\n{head}\r\n\r\n").as_bytes(), &body].concat()).ok()
        });
        // A thread for each connection, since hosts open some that they leave idle.
        std::thread::spawn(move || {
            for (stream, serve) in listener.incoming().flatten().zip(std::iter::repeat(serve)) {
                std::thread::spawn(move || serve(stream));
            }
        });
        server
    }
}

fn read(stream: &TcpStream) -> Option<Asked> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let (method, target) = head.first()?.rsplit_once(' ')?.0.split_once(' ')?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    Some(Asked { method: method.into(), path: path.into(), query: query.into(), headers, body })
}
