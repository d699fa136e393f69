//! One question as a web page on loopback, at an address that cannot be guessed.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use axum::handler::HandlerWithoutStateExt;
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::Html;
use skillhold_app::context::ConsentQuestion;
use skillhold_model::envelope::Uuid;
use tokio::sync::{mpsc, oneshot};

const TIMEOUT: Duration = Duration::from_secs(600);
const POLICY: &str = "default-src 'none'; frame-ancestors 'none'";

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
    let permissions = question.permissions.iter();
    let items = permissions.map(|(id, meaning)| format!("<li><code>{}</code>: {}</li>", escaped(id), escaped(meaning)));
    let buttons =
        question.answers().map(|(name, _)| format!("<button formaction=\"?{name}\">{}</button> ", super::label(name)));
    let items = String::from_iter(items);
    let buttons = String::from_iter(buttons);
    format!("<p>{}:</p><ul>{items}</ul><form method=\"post\">{buttons}</form>", escaped(&question.heading()))
}

impl ConsentPage {
    pub(super) fn open(question: &ConsentQuestion) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let path = format!("/{}", Uuid::new_v4());
        let url = format!("http://{}{path}", listener.local_addr()?);
        let form = form(question);
        let (post, mut posts) = mpsc::unbounded_channel();
        let respond = move |method: Method, uri: Uri| async move {
            let (status, body) = match (method, uri.query()) {
                (Method::GET, None) if uri.path() == path => (StatusCode::OK, form.as_str()),
                (Method::POST, name)
                    if uri.path() == path && name.is_none_or(|name| post.send(name.to_owned()).is_ok()) =>
                {
                    (StatusCode::OK, "<p>Done. You can close this page.</p>")
                }
                _ => (StatusCode::NOT_FOUND, "<p>There is no such question.</p>"),
            };
            let page = format!("<!doctype html><meta charset=\"utf-8\"><title>Skillhold</title>{body}");
            (status, [(header::CONTENT_SECURITY_POLICY, POLICY), (header::CONNECTION, "close")], Html(page))
        };
        let (mut answer, answered) = oneshot::channel();
        let settled = async move {
            tokio::select! {
                Some(name) = posts.recv() => drop(answer.send(name)),
                () = answer.closed() => {}
                () = tokio::time::sleep(TIMEOUT) => {}
            }
        };
        let server = axum::serve(tokio::net::TcpListener::from_std(listener)?, respond.into_make_service());
        tokio::spawn(server.with_graceful_shutdown(settled).into_future());
        Ok(Self { url, answered })
    }

    /// The name of the answer, unless none comes in time.
    pub(super) async fn answer(self) -> Option<String> {
        self.answered.await.ok()
    }
}
