//! Bounded downloads.

use std::io::{self, Read};
use std::time::Duration;

use skillhold_model::limits::Limit;
use skillhold_model::{Code, Error, Result};
use skillhold_store::{Blob, Spool};

use crate::Progress;
use crate::network::agent;

/// The waits before a busy server is asked again.
const RETRIES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];

/// Downloads `url` into `spool`. Where the server has no such thing, the code is `NotFound`.
pub(super) fn get(url: &str, limit: Limit, spool: &mut Spool, progress: &dyn Progress) -> Result<Blob> {
    Ok(spool.append(download(url, limit, progress)?)?)
}

/// The body at `url`, as it arrives.
pub fn download<'a>(url: &'a str, limit: Limit, progress: &'a dyn Progress) -> Result<impl Read + 'a> {
    progress.working(&format!("Downloading {url}"));
    let mut retries = RETRIES.iter();
    let response = loop {
        let request = agent().get(url).config().https_only(url.starts_with("https:")).build();
        let response = request.call().map_err(|cause| failure(url, &cause))?;
        match (response.status().as_u16(), retries.next()) {
            (200, _) => break response,
            (429 | 502..=504, Some(wait)) => std::thread::sleep(*wait),
            (404 | 410, _) => {
                let message = format!("{url} was not found ({})", response.status());
                return Err(Error::new(Code::NotFound, message));
            }
            _ => return Err(failure(url, &format!("the server answered {}", response.status()))),
        }
    };
    let size = response.body().content_length();
    limit.check(size.unwrap_or(0), url)?;
    let body = response.into_body().into_reader();
    Ok(Download { body, url, limit, progress, size, received: 0 })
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
