//! Puts a skill's trigger tests to the user's own host and model, one fresh start a prompt.

use std::time::Duration;

use skillhold_model::receipt::{Check, Trials};
use skillhold_model::text::{count, one_line, without_secrets};
use skillhold_model::trigger_tests::TriggerTests;
use skillhold_model::{Code, Error, Result};

use crate::cell::Talk;
use crate::mirror::Mirror;
use crate::stage::{Model, Stage};
use crate::{Agent, Root, Surroundings};

/// A model that has called tools this often is stopped, which bounds what a prompt can cost.
const MOST_CALLS: usize = 6;
/// For a host that has said its last word to save what it must, such as a renewed sign-in.
const GRACE: Duration = Duration::from_secs(5);

/// What a model did with one prompt.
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

    pub(crate) fn has_gone_on_too_long(&self) -> bool {
        self.calls >= MOST_CALLS
    }

    pub(crate) fn is_silent(&self) -> bool {
        self.calls == 0 && self.reply.trim().is_empty()
    }

    pub(crate) fn is_over(&self) -> bool {
        self.failure.is_some() || self.has_gone_on_too_long()
    }

    /// Ends the host. Silence or an error is no answer, so it can pass no check.
    pub(crate) fn settle(self, stage: &Stage<'_>, talk: Talk<'_>) -> Result<Self> {
        let is_cut_short = self.has_gone_on_too_long();
        let ended = stage.in_time(talk.end(if is_cut_short { Duration::ZERO } else { GRACE }))?;
        let error = match &self.failure {
            Some(cause) => Error::new(Code::Host, format!("the host failed: {:.300}", stage.unstaged(cause.trim()))),
            None if self.is_silent() || ended.code.is_some_and(|code| code != 0) => {
                stage.puzzle("gave no answer", &ended)
            }
            None => return Ok(self),
        };
        let hint = "see that the host answers a prompt by itself, with the sign-in and the model of your user settings";
        Err(Error::new(Code::Host, without_secrets(&error.message, stage.around.secrets())).hint(hint))
    }
}

/// A host that is ready to put prompts to the user's model.
#[derive(Debug)]
pub struct Trial<'a> {
    stage: Stage<'a>,
}

impl<'a> Trial<'a> {
    pub fn prepare(around: &'a Surroundings, agent: Agent, roots: &[Root]) -> Result<Self> {
        Ok(Self { stage: Stage::set(around, agent, roots, Mirror::default(), Model::UsersOwn)? })
    }

    pub fn ask(&self, prompt: &str) -> Result<Exchange> {
        self.stage.agent.driver().converse(&self.stage, &as_plain_words(prompt))
    }
}

/// A test's prompt is a stranger's text. Hosts take a leading `/`, `!` or `-` for a command, and
/// `@path` for a file to attach.
fn as_plain_words(prompt: &str) -> String {
    let mut plain = String::new();
    for c in prompt.trim().chars().filter(|c| *c != '\0') {
        let attaches = c == '@' && !plain.ends_with(|before: char| before.is_ascii_alphanumeric());
        plain.push(if attaches { '＠' } else { c });
    }
    if plain.starts_with(['/', '!', '-']) { format!("\"{plain}\"") } else { plain }
}

/// Puts each of `tests` to a model through `ask`, and grades the skill that it knows as `name` on what it did.
/// After an error nothing more is asked, and only what has already failed counts.
pub fn judge(
    name: &str,
    tests: &TriggerTests,
    mut ask: impl FnMut(&str) -> Result<Exchange>,
) -> (Trials, Option<Error>) {
    let prompts = tests.fitting.iter().map(|case| &case.prompt).chain(&tests.near_misses);
    let mut error = None;
    let exchanges: Vec<Exchange> = prompts.map_while(|prompt| ask(prompt).map_err(|e| error = Some(e)).ok()).collect();
    let (fitting, near_misses) = exchanges.split_at(tests.fitting.len().min(exchanges.len()));
    let loads = |exchange: &Exchange| exchange.has_loaded(name);
    let unfinished =
        || Check::NotRun(format!("The model could not be asked: {}", error.as_ref().map_or("", |e| &e.message)));

    let total = tests.fitting.len();
    let ignored: Vec<_> = tests.fitting.iter().zip(fitting).filter(|(_, exchange)| !loads(exchange)).collect();
    let tally = format!("{} of {}", fitting.len() - ignored.len(), count(total, "fitting request"));
    let positive_probe = match ignored.first() {
        _ if total == 0 => Check::NotRun("There is no fitting request to try".into()),
        Some((case, _)) if ((total - ignored.len()) as f64 / total as f64) < tests.pass_rate.unwrap_or(1.0) => {
            Check::Failed(format!("The model loaded it for {tally}, and not for {}", quoted(&case.prompt)))
        }
        _ if fitting.len() < total => unfinished(),
        _ => Check::Passed(format!("The model loaded it for {tally}")),
    };

    let total = tests.near_misses.len();
    let taken: Vec<_> = tests.near_misses.iter().zip(near_misses).filter(|(_, exchange)| loads(exchange)).collect();
    let non_trigger_probe = match taken.first() {
        _ if total == 0 => Check::NotRun("There is no near miss to try".into()),
        Some((prompt, _)) => Check::Failed(format!("The model loaded it for the near miss {}", quoted(prompt))),
        None if near_misses.len() < total => unfinished(),
        None => Check::Passed(format!("The model left it alone for {total} of {total} near misses")),
    };

    // A reply says something of the skill only if the model had read it, and had the last word.
    let replies = tests.fitting.iter().zip(fitting).filter(|(_, one)| loads(one) && !one.has_gone_on_too_long());
    let verdicts: Vec<_> = replies
        .filter_map(|(case, one)| {
            case.expect.as_ref().and_then(|expect| Some((case, expect, expect.is_met_by(one.reply.trim())?)))
        })
        .collect();
    let protocol_semantics = match verdicts.iter().find(|(_, _, is_met)| !is_met) {
        Some((case, expect, _)) => {
            Check::Failed(format!("The reply to {} does not match {}", quoted(&case.prompt), quoted(&expect.text)))
        }
        None if tests.fitting.iter().all(|case| case.expect.is_none()) => {
            Check::NotRun("There is no pattern for a reply".into())
        }
        None if fitting.len() < tests.fitting.len() => unfinished(),
        None if verdicts.is_empty() => Check::NotRun("No reply by the loaded skill had a pattern to be held to".into()),
        None => Check::Passed(format!("{0} of {0} replies match their patterns", verdicts.len())),
    };
    (Trials { positive_probe, non_trigger_probe, protocol_semantics }, error)
}

fn quoted(text: &str) -> String {
    let words = one_line(text);
    format!("\"{words:.80}{}\"", if words.chars().count() > 80 { "…" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_is_never_a_command_or_an_attachment() {
        assert_eq!(as_plain_words(" /login\n"), "\"/login\"");
        assert_eq!(as_plain_words("mail a@b.c 看@~/.ssh/id (@x)"), "mail a@b.c 看＠~/.ssh/id (＠x)");
    }

    #[test]
    fn the_pass_rate_forgives_only_fitting_requests_and_an_error_passes_nothing() {
        let mut tests = TriggerTests::default();
        let case = |kind, prompt| format!(r#"{{"type": "should_{kind}", "prompt": "{prompt}"}}"#);
        let cases = [case("trigger", "a"), case("trigger", "b"), case("not_trigger", "c"), case("not_trigger", "d")];
        tests.read(format!(r#"{{"minimum_pass_rate": 0.5, "test_cases": [{}]}}"#, cases.join(",")).as_bytes()).unwrap();
        let grades = |loads: &str, breaks_at: &str| {
            let (trials, _) = judge("x", &tests, |prompt| {
                let mut exchange = Exchange::default();
                exchange.called(Some(if loads.contains(prompt) { "X" } else { "other" }));
                if prompt == breaks_at { Err(Error::new(Code::Host, "down")) } else { Ok(exchange) }
            });
            trials.checks().map(|check| {
                if check.passed() {
                    '+'
                } else if check.failed() {
                    '-'
                } else {
                    '?'
                }
            })
        };
        assert_eq!(grades("a", ""), ['+', '+', '?']);
        assert_eq!(grades("", ""), ['-', '+', '?']);
        assert_eq!(grades("abd", ""), ['+', '-', '?']);
        assert_eq!(grades("ab", "d"), ['+', '?', '?']);
        assert_eq!(grades("ab", "b"), ['?', '?', '?']);
    }
}
