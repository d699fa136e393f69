//! Bounded downloads.

use std::io::{self, Read};
use std::time::Duration;

use skillhold_model::limits::Limit;
use skillhold_model::{Code, Error, Result};
use skillhold_store::{Blob, Spool};
use ureq::http::Response;

use crate::Progress;
use crate::network::agent;

/// The waits before a busy server is asked again.
const RETRIES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
const PATIENT_RETRIES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(6)];
/// A server that asks for more than this is not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Downloads `url` into `spool`. Where the server has no such thing, the code is `NotFound`.
pub(super) fn get(url: &str, limit: Limit, spool: &mut Spool, progress: &dyn Progress) -> Result<Blob> {
    Ok(spool.append(download(url, limit, progress)?)?)
}

/// The body at `url`, as it arrives.
pub fn download<'a>(url: &'a str, limit: Limit, progress: &'a dyn Progress) -> Result<impl Read + 'a> {
    progress.working(&format!("Downloading {url}"));
    let mut retries = RETRIES.iter();
    loop {
        let response = request(url).call().map_err(|cause| failure(url, &cause))?;
        match (response.status().as_u16(), retries.next()) {
            (429 | 502..=504, Some(wait)) => std::thread::sleep(*wait),
            _ => return body(response, url, limit, progress),
        }
    }
}

/// A large file that is fetched again and again, from a publisher who has rules about that.
#[derive(Debug, Clone, Copy)]
pub struct Subscription<'a> {
    pub url: &'a str,
    pub limit: Limit,
    /// What the server said of the version that we have.
    pub etag: Option<&'a str>,
    pub last_modified: Option<&'a str>,
    /// The least time between two requests, for a publisher who answers 403 to more.
    pub pause: Option<Duration>,
}

#[derive(Debug)]
pub struct Delivery {
    pub blob: Blob,
    pub etag: Option<String>,
    pub last_modified: Option<String>,
}

impl Subscription<'_> {
    /// `None` if it has not changed. A busy server and a broken connection are each tried again, a few times.
    pub fn renew(self, spool: &mut Spool, progress: &dyn Progress) -> Result<Option<Delivery>> {
        let mut waits = PATIENT_RETRIES.into_iter();
        loop {
            progress.working(&format!("Downloading {}", self.url));
            let conditions = [("if-none-match", self.etag), ("if-modified-since", self.last_modified)];
            let asked = conditions.into_iter().filter_map(|(name, value)| Some((name, value?)));
            let response = asked.fold(request(self.url), |request, (name, value)| request.header(name, value)).call();
            let said = |name| Some(response.as_ref().ok()?.headers().get(name)?.to_str().ok()?.to_owned());
            let (etag, last_modified, told) = (said("etag"), said("last-modified"), said("retry-after"));
            let status = response.as_ref().map_or(200, |response| response.status().as_u16());
            if status == 304 {
                return Ok(None);
            }
            let opened = response
                .map_err(|cause| failure(self.url, &cause))
                .and_then(|response| body(response, self.url, self.limit, progress));
            let error = match opened.and_then(|body| Ok(spool.append(body)?)) {
                Ok(blob) => return Ok(Some(Delivery { blob, etag, last_modified })),
                Err(error) => error,
            };
            let may_pass = error.code == Code::Network
                && (matches!(status, 200 | 429 | 500..) || (status == 403 && self.pause.is_some()));
            let told = told.and_then(|seconds| seconds.trim().parse().ok()).map(Duration::from_secs);
            match waits.next().map(|wait| told.unwrap_or(wait).max(self.pause.unwrap_or_default())) {
                Some(wait) if may_pass && wait <= LONGEST_WAIT => {
                    progress.waiting_for(&format!("{} s, since {error}", wait.as_secs()));
                    std::thread::sleep(wait);
                }
                _ => return Err(error),
            }
        }
    }
}

fn request(url: &str) -> ureq::RequestBuilder<ureq::typestate::WithoutBody> {
    agent().get(url).config().https_only(url.starts_with("https:")).build()
}

fn body<'a>(
    response: Response<ureq::Body>,
    url: &'a str,
    limit: Limit,
    progress: &'a dyn Progress,
) -> Result<impl Read + 'a> {
    match response.status().as_u16() {
        200 => {}
        404 | 410 => return Err(Error::new(Code::NotFound, format!("{url} was not found ({})", response.status()))),
        _ => return Err(failure(url, &format!("the server answered {}", response.status()))),
    }
    let size = response.body().content_length();
    limit.check(size.unwrap_or(0), url)?;
    Ok(Download { body: response.into_body().into_reader(), url, limit, progress, size, received: 0 })
}

fn failure(url: &str, cause: &dyn std::fmt::Display) -> Error {
    Error::new(Code::Network, format!("{url} could not be downloaded: {cause}"))
        .hint("check the URL, the connection and any proxy variables")
}

struct Download<'a, R> {
    body: R,
    url: &'a str,
    limit: Limit,
    progress: &'a dyn Progress,
    size: Option<u64>,
    received: usize,
}

impl<R: Read> Read for Download<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.body.read(buffer).map_err(|cause| io::Error::other(failure(self.url, &cause)))?;
        let before = self.received >> 20;
        self.received += read;
        self.limit.check(self.received, self.url).map_err(io::Error::other)?;
        if self.received >> 20 > before {
            let of = self.size.map(|size| format!(" of {}", size.div_ceil(1 << 20))).unwrap_or_default();
            self.progress.working(&format!("Downloading {}{of} MiB from {}", self.received >> 20, self.url));
        }
        Ok(read)
    }
}
