//! Bounded downloads.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, BufRead, Cursor, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use skillhold_model::limits::Limit;
use skillhold_model::{Code, Error, Result, err, public_url};
use skillhold_store::{Blob, Spool};
use ureq::http::Response;

use super::pace::{Pace, read_in_background, stalled};
use crate::network::{DEFAULT_TIMEOUT, PRIVATE_URLS_VARIABLE};
use crate::retry::{FailedAttempt, Retry, retry_after};
use crate::source::authorize;
use crate::{Progress, http_agent};

/// Rate limits are usually counted by the minute.
const QUICK: Retry<'_> = Retry { longest_wait: Duration::from_secs(60), ..Retry::after(&[250, 1000]) };
const PATIENT: Retry<'_> = Retry { waits: &[1000, 2000, 6000], ..QUICK };

/// The body at `url`, as it arrives.
pub fn download<'a>(url: &str, limit: Limit, progress: &'a dyn Progress) -> Result<impl Read + use<'a>> {
    Client::public(progress).open(url, &[], limit, &|refusal| refusal.error)
}

pub(super) struct Client<'a> {
    /// How long a server may make no progress.
    pub timeout: Duration,
    pub private_urls: Vec<&'a str>,
    pub progress: &'a dyn Progress,
}

/// An answer other than the file, from a server that is not just busy.
pub(super) struct Refusal<'a> {
    pub status: u16,
    /// What can be said of it for any server.
    pub error: Error,
    pub body: &'a mut dyn Read,
}

impl Refusal<'_> {
    /// Its error, with what to do if the file is private. Some servers deny that such a file exists.
    pub(super) fn of_file(self) -> Error {
        let hint = format!("check the URL; if it needs a secret, put it whole in {PRIVATE_URLS_VARIABLE}");
        let hint = if self.status == 401 { format!("{hint}, as in https://token:TOKEN@HOST") } else { hint };
        if matches!(self.status, 401 | 403 | 404) { self.error.hint(hint) } else { self.error }
    }
}

impl<'a> Client<'a> {
    fn public(progress: &'a dyn Progress) -> Self {
        Self { timeout: DEFAULT_TIMEOUT, private_urls: Vec::new(), progress }
    }

    /// Downloads `url` into `spool`. Where the server has no such thing, the code is `NotFound`.
    pub(super) fn get(&self, url: &str, limit: Limit, spool: &mut Spool) -> Result<Blob> {
        self.ask(url, &[], limit, spool, &|refusal| refusal.of_file())
    }

    /// The same with `headers`, where `explain` makes the error for a refusal.
    pub(super) fn ask(
        &self,
        url: &str,
        headers: &[(&str, &str)],
        limit: Limit,
        spool: &mut Spool,
        explain: &dyn Fn(Refusal<'_>) -> Error,
    ) -> Result<Blob> {
        Ok(spool.append(self.open(url, headers, limit, explain)?)?)
    }

    /// Retries while the server is busy.
    fn open(
        &self,
        url: &str,
        headers: &[(&str, &str)],
        limit: Limit,
        explain: &dyn Fn(Refusal<'_>) -> Error,
    ) -> Result<Download<'a>> {
        Retry { progress: Some(self.progress), ..QUICK }.run(|| {
            let response = self.call(url, headers)?;
            let Err(error) = check_status(&response, url) else { return Ok(self.body(response, url, limit)?) };
            let status = response.status().as_u16();
            if !matches!(status, 429 | 502..=504) {
                let body = &mut self.stream(response, url, limit)?;
                return Err(explain(Refusal { status, error, body }).into());
            }
            let wait = retry_after(&response);
            let when = wait.filter(|wait| wait.as_secs() > 0).map(|wait| format!("in {} s", wait.as_secs()));
            let error = error.hint(format!("the server is busy; try again {}", when.as_deref().unwrap_or("later")));
            Err(FailedAttempt { is_transient: true, wait, ..error.into() })
        })
    }

    fn call(&self, url: &str, headers: &[(&str, &str)]) -> Result<Response<ureq::Body>> {
        let shown = public_url::of_download(url);
        let url = authorize(url, self.private_urls.iter().copied());
        tracing::debug!(url = shown, "downloading");
        self.progress.working(&format!("Downloading {shown}"));
        let timeout = Some(self.timeout);
        let config = http_agent().get(&url).config();
        let config = config.timeout_resolve(timeout).timeout_connect(timeout).timeout_send_request(timeout);
        let request = config.timeout_recv_response(timeout).timeout_per_read(timeout).build();
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        request.call().map_err(|cause| match cause {
            ureq::Error::Timeout(_) => stalled(&not_downloaded(&shown), self.timeout),
            _ => failure(&shown, &cause),
        })
    }

    fn body(&self, response: Response<ureq::Body>, url: &str, limit: Limit) -> Result<Download<'a>> {
        check_status(&response, url)?;
        limit.check(response.body().content_length().unwrap_or(0), &public_url::of_download(url))?;
        self.stream(response, url, limit)
    }

    fn stream(&self, response: Response<ureq::Body>, url: &str, limit: Limit) -> Result<Download<'a>> {
        let shown = public_url::of_download(url);
        let size = response.body().content_length();
        let chunks = read_in_background(response.into_body().into_reader())?;
        let pace = Pace::new(self.timeout);
        let progress = self.progress;
        Ok(Download { progress, shown, limit, size, chunks, chunk: Cursor::default(), pace, received: 0 })
    }
}

/// A large file that is fetched again and again, from a publisher who has rules about that.
#[derive(Debug, Clone, Copy)]
pub struct ConditionalDownload<'a> {
    pub url: &'a str,
    pub limit: Limit,
    /// What the server said of the version that we have.
    pub etag: Option<&'a str>,
    pub last_modified: Option<&'a str>,
    /// The least time between two requests, for a publisher who answers 403 to more.
    pub pause: Option<Duration>,
    /// Shared by a run of downloads: whether the last got no answer at all. If the next gets none either, the machine
    /// is probably offline, and it is not tried again.
    pub is_cut_off: &'a Cell<bool>,
}

#[derive(Debug)]
pub struct Downloaded {
    pub blob: Blob,
    pub etag: Option<String>,
    pub last_modified: Option<String>,
}

impl ConditionalDownload<'_> {
    /// `None` if it has not changed. A busy server and a broken connection are each tried again, a few times.
    pub fn renew(self, spool: &mut Spool, progress: &dyn Progress) -> Result<Option<Downloaded>> {
        let client = Client::public(progress);
        let conditions = [("if-none-match", self.etag), ("if-modified-since", self.last_modified)];
        let headers = Vec::from_iter(conditions.into_iter().filter_map(|(name, value)| Some((name, value?))));
        let retry = Retry { shortest_wait: self.pause.unwrap_or_default(), progress: Some(progress), ..PATIENT };
        let was_cut_off = self.is_cut_off.get();
        retry.run(|| {
            let response = client.call(self.url, &headers);
            self.is_cut_off.set(response.is_err());
            let said = |name| Some(response.as_ref().ok()?.headers().get(name)?.to_str().ok()?.to_owned());
            let etag = said("etag");
            let last_modified = said("last-modified");
            let wait = response.as_ref().ok().and_then(retry_after);
            let status = response.as_ref().map_or(200, |response| response.status().as_u16());
            if status == 304 {
                return Ok(None);
            }
            let opened = response.and_then(|response| client.body(response, self.url, self.limit));
            let blob = opened.and_then(|body| Ok(spool.append(body)?)).map_err(|error| {
                let is_transient = matches!(error.code, Code::Network | Code::Timeout)
                    && !(was_cut_off && self.is_cut_off.get())
                    && (matches!(status, 200 | 429 | 500..) || (status == 403 && self.pause.is_some()));
                FailedAttempt { is_transient, wait, ..error.into() }
            })?;
            Ok(Some(Downloaded { blob, etag, last_modified }))
        })
    }
}

fn check_status(response: &Response<ureq::Body>, url: &str) -> Result<()> {
    let shown = public_url::of_download(url);
    let status = response.status();
    match status.as_u16() {
        200 => Ok(()),
        404 | 410 => Err(err!(NotFound, "{shown} was not found ({status})")),
        _ => Err(failure(&shown, &format!("the server answered {status}"))),
    }
}

fn not_downloaded(shown: &str) -> String {
    format!("{shown} could not be downloaded")
}

fn failure(shown: &str, cause: &dyn Display) -> Error {
    // The client quotes a URL that it was sent on to and cannot follow.
    let cause = public_url::redact(&cause.to_string());
    err!(Network, "{}: {cause}", not_downloaded(shown)).hint("check the URL, the connection and any proxy variables")
}

struct Download<'a> {
    progress: &'a dyn Progress,
    /// The URL as messages give it.
    shown: String,
    limit: Limit,
    size: Option<u64>,
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: Cursor<Vec<u8>>,
    pace: Pace,
    received: u64,
}

impl Download<'_> {
    /// It is empty at the end of the body.
    fn next_chunk(&mut self) -> Result<Vec<u8>> {
        let stall = || stalled(&not_downloaded(&self.shown), self.pace.timeout);
        let chunk = match self.chunks.recv_timeout(self.pace.time_left()) {
            Ok(Ok(chunk)) => chunk,
            Ok(Err(cause)) if !self.pace.time_left().is_zero() => return Err(failure(&self.shown, &cause)),
            Ok(Err(_)) | Err(RecvTimeoutError::Timeout) => return Err(stall()),
            Err(RecvTimeoutError::Disconnected) => return Ok(Vec::new()),
        };
        let mebibytes_before = self.received >> 20;
        self.received += chunk.len() as u64;
        self.limit.check(self.received, &self.shown)?;
        self.pace.record(self.received);
        if self.received >> 20 > mebibytes_before {
            let of = self.size.map(|size| format!(" of {}", size.div_ceil(1 << 20))).unwrap_or_default();
            self.progress.working(&format!("Downloading {}{of} MiB from {}", self.received >> 20, self.shown));
        }
        Ok(chunk)
    }
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.fill_buf()?.is_empty() {
            self.chunk = Cursor::new(self.next_chunk().map_err(io::Error::other)?);
        }
        self.chunk.read(buffer)
    }
}
