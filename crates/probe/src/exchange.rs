//! What a model did with one prompt.

use std::time::Duration;

use skillhold_model::text::without_secrets;
use skillhold_model::{Code, Error, Result, err};

use crate::scratch_env::RunningProgram;
use crate::stage::ProbeEnv;

/// A model that has called tools this often is stopped, which bounds what a prompt can cost.
const MOST_CALLS: usize = 6;
/// For a host that has said its last word to save what it must, such as a renewed sign-in.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub struct Exchange {
    /// In lower case.
    loaded: Vec<String>,
    reply: String,
    calls: usize,
    failure: Option<String>,
}

impl Exchange {
    /// The most requests that one prompt leads to, apart from a host's retries and errands.
    pub const MOST_REQUESTS: usize = MOST_CALLS + 1;

    /// Notes a call of a tool, and any skills that it names.
    pub(crate) fn called<'a>(&mut self, skills: impl IntoIterator<Item = &'a str>) {
        self.calls += 1;
        self.read(skills);
    }

    /// Notes that the model has got `skills`, in a call that is counted already.
    pub(crate) fn read<'a>(&mut self, skills: impl IntoIterator<Item = &'a str>) {
        // What a model says on its way to a skill is not its reply.
        self.reply.clear();
        self.loaded.extend(skills.into_iter().map(|name| name.trim_start_matches('/').to_lowercase()));
    }

    pub(crate) fn reply(&self) -> &str {
        self.reply.trim()
    }

    pub(crate) fn has_loaded(&self, name: &str) -> bool {
        self.loaded.contains(&name.to_lowercase())
    }

    pub(crate) fn said(&mut self, text: Option<&str>, separator: &str) {
        if let Some(text) = text.filter(|text| !text.is_empty()) {
            self.reply.extend([if self.reply.is_empty() { "" } else { separator }, text]);
        }
    }

    pub(crate) fn failed(&mut self, cause: Option<&str>) {
        self.failure = Some(cause.unwrap_or("it gave no reason").to_owned());
    }

    pub(crate) fn is_cut_off(&self) -> bool {
        self.calls >= MOST_CALLS
    }

    pub(crate) fn is_silent(&self) -> bool {
        self.calls == 0 && self.reply().is_empty()
    }

    pub(crate) fn is_over(&self) -> bool {
        self.failure.is_some() || self.is_cut_off()
    }

    /// Ends the host. Silence or an error is no answer, so it can pass no check.
    pub(crate) fn settle(self, stage: &ProbeEnv<'_>, talk: RunningProgram<'_>) -> Result<Self> {
        let is_cut_short = self.is_cut_off();
        let ended = stage.in_time(talk.end(if is_cut_short { Duration::ZERO } else { GRACE }))?;
        let error = match &self.failure {
            Some(cause) => err!(Host, "the host failed: {:.300}", stage.unstaged(cause.trim())),
            None if self.is_silent() || ended.code.is_some_and(|code| code != 0) => {
                stage.unexpected("gave no answer", &ended)
            }
            None => return Ok(self),
        };
        let hint = "see that the host answers a prompt by itself, with the sign-in and the model of your user settings";
        Err(Error::new(Code::Host, without_secrets(&error.message, stage.machine.secrets())).hint(hint))
    }
}
