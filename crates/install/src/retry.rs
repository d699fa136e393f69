//! Bounded retries of a request.

use std::time::Duration;

use skillhold_model::{Error, Result};
use ureq::http::Response;

use crate::Progress;

pub(crate) struct Retry<'a> {
    /// The milliseconds before each new attempt, unless the server names its own wait.
    pub waits: &'static [u64],
    pub shortest_wait: Duration,
    /// A server that asks for more is not waited for.
    pub longest_wait: Duration,
    /// Is told of each wait.
    pub progress: Option<&'a dyn Progress>,
}

pub(crate) struct FailedAttempt {
    pub error: Error,
    pub is_transient: bool,
    /// The server may have done the work all the same.
    pub may_have_worked: bool,
    pub wait: Option<Duration>,
}

impl From<Error> for FailedAttempt {
    fn from(error: Error) -> Self {
        Self { error, is_transient: false, may_have_worked: false, wait: None }
    }
}

impl Retry<'_> {
    pub(crate) const fn after(waits: &'static [u64]) -> Self {
        Self { waits, shortest_wait: Duration::ZERO, longest_wait: Duration::from_secs(30), progress: None }
    }

    pub(crate) fn run<T>(&self, attempt: impl FnMut() -> Result<T, FailedAttempt>) -> Result<T> {
        self.run_unless_done(attempt, || Ok(None))
    }

    /// After an attempt that may have worked, `is_done` gets the chance to supply the answer.
    pub(crate) fn run_unless_done<T>(
        &self,
        mut attempt: impl FnMut() -> Result<T, FailedAttempt>,
        is_done: impl Fn() -> Result<Option<T>>,
    ) -> Result<T> {
        let mut waits = self.waits.iter().copied().map(Duration::from_millis);
        loop {
            let FailedAttempt { error, is_transient, may_have_worked, wait } = match attempt() {
                Ok(answer) => return Ok(answer),
                Err(failed) => failed,
            };
            let wait = waits.next().map(|usual| wait.unwrap_or(usual).max(self.shortest_wait));
            let wait = wait.filter(|wait| is_transient && *wait <= self.longest_wait);
            if let Some(wait) = wait {
                tracing::debug!(?wait, code = ?error.code, "retrying a request");
                self.progress.inspect(|progress| progress.waiting_for(&format!("{} s, since {error}", wait.as_secs())));
                std::thread::sleep(wait);
            }
            match may_have_worked.then(&is_done) {
                Some(Ok(Some(answer))) => return Ok(answer),
                None | Some(Ok(None)) if wait.is_some() => {}
                _ => return Err(error),
            }
        }
    }
}

/// The wait that a server asks for.
pub(crate) fn retry_after<B>(response: &Response<B>) -> Option<Duration> {
    let seconds = response.headers().get("retry-after")?.to_str().ok()?.trim().parse().ok()?;
    Duration::try_from_secs_f64(seconds).ok()
}
