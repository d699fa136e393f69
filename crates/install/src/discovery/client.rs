//! The requests to one registry, which share one deadline.

use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde_json::Value;
use skillhold_model::{Code, Error, Result, err, json, limits, public_url};
use ureq::http::Response;

use super::RegistrySearch;
use super::cache::AnswerCache;
use crate::Source;
use crate::http_client::http_agent;
use crate::network::{PRIVATE_URLS_VARIABLE, TIMEOUT_VARIABLE};
use crate::retry::{FailedAttempt, Retry, retry_after};
use crate::source::authorize;

/// A person waits for the slowest registry.
const USUAL_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY: Retry<'_> = Retry { longest_wait: Duration::from_secs(3), ..Retry::after(&[300]) };

pub(super) struct Client<'a> {
    pub search: &'a RegistrySearch<'a>,
    cache: &'a AnswerCache,
    private_urls: Vec<&'a str>,
    timeout: Duration,
    start: Instant,
}

impl<'a> Client<'a> {
    /// Fails while the registry has asked to be left alone.
    pub(super) fn new(
        search: &'a RegistrySearch<'a>,
        source: Option<&'a Source>,
        cache: &'a AnswerCache,
    ) -> Result<Self> {
        if let Some(wait) = cache.pause_left() {
            return Err(too_many_requests(Some(wait)));
        }
        let network = search.fetcher.network;
        let typed = source.and_then(|source| source.private_url.expose());
        let private_urls = typed.into_iter().chain(network.private_urls()).collect();
        Ok(Self { search, cache, private_urls, timeout: network.timeout_or(USUAL_TIMEOUT)?, start: Instant::now() })
    }

    pub(super) fn get<T: DeserializeOwned>(&self, url: &str, query: &[(&str, &str)]) -> Result<T> {
        self.call(url, |url, timeout| {
            let request = http_agent().get(url).query_pairs(query.iter().copied()).header("accept", "application/json");
            request.config().timeout_global(timeout).build().call()
        })
    }

    pub(super) fn post<T: DeserializeOwned>(&self, url: &str, body: &Value) -> Result<T> {
        self.call(url, |url, timeout| {
            let request = http_agent().post(url).content_type("application/json").header("accept", "application/json");
            request.config().timeout_global(timeout).build().send(body.to_string())
        })
    }

    /// The code is `NotFound` where the server has no JSON at `url`, and `NoToken` where it does not let us in.
    fn call<T: DeserializeOwned>(
        &self,
        url: &str,
        send: impl Fn(&str, Option<Duration>) -> Result<Response<ureq::Body>, ureq::Error>,
    ) -> Result<T> {
        tracing::debug!(url = public_url::of_download(url), "asking a registry");
        let url = authorize(url, self.private_urls.iter().copied());
        let mut asked_wait = None;
        let bytes = RETRY.run(|| {
            let time_left = self.timeout.saturating_sub(self.start.elapsed());
            let mut response = send(&url, Some(time_left)).map_err(|cause| self.failure(&cause))?;
            asked_wait = retry_after(&response);
            refusal(&response).map_or(Ok(()), Err)?;
            let body = response.body_mut().with_config().limit(limits::INDEX_BYTES.max).read_to_vec();
            Ok(body.map_err(|cause| self.failure(&cause))?)
        });
        let bytes = bytes.inspect_err(|_| asked_wait.into_iter().for_each(|wait| self.cache.pause_for(wait)))?;
        // Many sites answer every path with their front page.
        if bytes.trim_ascii_start().starts_with(b"<") {
            return Err(err!(NotFound, "it answered with a web page"));
        }
        json::parse(&bytes, Code::Api).map_err(|error| malformed(&error.message))
    }

    fn failure(&self, cause: &ureq::Error) -> Error {
        match cause {
            ureq::Error::Timeout(_) => err!(Timeout, "it did not answer within {} s", self.timeout.as_secs())
                .hint(format!("{TIMEOUT_VARIABLE} sets the seconds to wait")),
            ureq::Error::BodyExceedsLimit(_) => limits::INDEX_BYTES.refusal("its reply"),
            _ => err!(Network, "it could not be reached: {}", public_url::redact(&cause.to_string()))
                .hint("check the connection and any proxy variables"),
        }
    }
}

fn refusal(response: &Response<ureq::Body>) -> Option<FailedAttempt> {
    let status = response.status();
    let wait = retry_after(response);
    let answered = |code| Error::new(code, format!("it answered {status}"));
    Some(match status.as_u16() {
        200 => return None,
        // With no time named, asking again at once would only add to the load.
        429 => FailedAttempt { is_transient: wait.is_some(), wait, ..too_many_requests(wait).into() },
        401 | 403 => answered(Code::NoToken)
            .hint(format!("if it needs a token, put https://token:TOKEN@HOST/ in {PRIVATE_URLS_VARIABLE}"))
            .into(),
        400..=499 | 501 => answered(Code::NotFound).into(),
        _ => FailedAttempt { is_transient: true, wait, ..answered(Code::Api).into() },
    })
}

fn too_many_requests(wait: Option<Duration>) -> Error {
    let when = wait.map_or("later".into(), |wait| format!("in {} s", wait.as_secs_f32().ceil()));
    err!(Api, "it has had too many requests").hint(format!("try again {when}"))
}

pub(super) fn malformed(why: &str) -> Error {
    err!(Api, "its reply cannot be read: {}", skillhold_model::text::clipped(why, 200))
}

/// Each of `rows` that has the shape `T`. Where none has, the reply is of another kind, and not an empty one.
pub(super) fn readable<T: DeserializeOwned>(rows: Vec<Value>) -> Result<Vec<Option<T>>> {
    let rows = Vec::from_iter(rows.into_iter().map(serde_json::from_value));
    match rows.first() {
        Some(Err(cause)) if rows.iter().all(Result::is_err) => Err(malformed(&cause.to_string())),
        _ => Ok(rows.into_iter().map(Result::ok).collect()),
    }
}
