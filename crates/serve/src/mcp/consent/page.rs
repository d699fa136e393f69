//! One question as a web page on loopback, at an address that cannot be guessed.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use skillhold_app::context::ConsentQuestion;
use skillhold_model::envelope::Uuid;
use skillhold_sandbox::channel::is_readable;
use tokio::sync::oneshot;

const TIMEOUT: Duration = Duration::from_secs(600);
const GLANCE: Duration = Duration::from_millis(200);
const HEAD_BYTES: u64 = 16 << 10;

/// It is served until it is answered or dropped.
#[derive(Debug)]
pub(super) struct ConsentPage {
    pub url: String,
    answered: oneshot::Receiver<String>,
}

fn escaped(text: &str) -> String {
    text.chars().map(|c| if "<>&\"'".contains(c) { format!("&#{};", u32::from(c)) } else { c.into() }).collect()
}

fn form(question: &ConsentQuestion) -> String {
    let items = question
        .permissions
        .iter()
        .map(|(id, meaning)| format!("<li><code>{}</code>: {}</li>", escaped(id), escaped(meaning)));
    let buttons =
        question.answers().map(|(name, _)| format!("<button formaction=\"?{name}\">{}</button> ", super::label(name)));
    let items = String::from_iter(items);
    let buttons = String::from_iter(buttons);
    format!("<p>{}:</p><ul>{items}</ul><form method=\"post\">{buttons}</form>", escaped(&question.heading()))
}

impl ConsentPage {
    pub(super) fn open(question: &ConsentQuestion) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let path = format!("/{}", Uuid::new_v4());
        let (answer, answered) = oneshot::channel();
        let url = format!("http://{}{path}", listener.local_addr()?);
        let form = form(question);
        let start = Instant::now();
        std::thread::Builder::new().spawn(move || {
            while !answer.is_closed() && start.elapsed() < TIMEOUT {
                let visitor = is_readable(&listener, GLANCE).unwrap_or(false).then(|| listener.accept().ok()).flatten();
                if let Some(Ok(Some(name))) = visitor.map(|(visitor, _)| serve(&visitor, &path, &form)) {
                    return drop(answer.send(name));
                }
            }
        })?;
        Ok(Self { url, answered })
    }

    /// The name of the answer, unless none comes in time.
    pub(super) async fn answer(self) -> Option<String> {
        self.answered.await.ok()
    }
}

/// Returns the answer, if the visitor gave one.
fn serve(mut visitor: &TcpStream, path: &str, form: &str) -> io::Result<Option<String>> {
    // Browsers open connections that they leave idle.
    visitor.set_read_timeout(Some(GLANCE))?;
    let lines = BufReader::new(visitor.take(HEAD_BYTES)).lines();
    let head = lines.take_while(|line| !line.as_ref().is_ok_and(String::is_empty)).collect::<io::Result<Vec<_>>>()?;
    let mut words = head.first().into_iter().flat_map(|line| line.split(' '));
    let (status, body, answer) = match (words.next(), words.next().and_then(|target| target.strip_prefix(path))) {
        (Some("GET"), Some("")) => ("200 OK", form, None),
        (Some("POST"), Some(query)) => ("200 OK", "<p>Done. You can close this page.</p>", query.strip_prefix('?')),
        _ => ("404 Not Found", "<p>There is no such question.</p>", None),
    };
    let page = format!("<!doctype html><meta charset=\"utf-8\"><title>Skillhold</title>{body}");
    let headers = "Content-Type: text/html\r\n\
                   Content-Security-Policy: default-src 'none'; frame-ancestors 'none'\r\n\
                   Connection: close";
    write!(visitor, "HTTP/1.1 {status}\r\n{headers}\r\nContent-Length: {}\r\n\r\n{page}", page.len())?;
    Ok(answer.map(str::to_owned))
}
