//! Grades what a model did with a skill's trigger tests.

use skillhold_model::receipt::{CheckResult, LiveChecks};
use skillhold_model::text::{clipped, count, one_line};
use skillhold_model::trigger_tests::TriggerTests;
use skillhold_model::{Error, Result};

use crate::Exchange;

const MOST_QUOTED_CHARS: usize = 80;

/// Puts each of `tests` to a model through `ask`, and grades the skill that it knows as `name` on what it did.
/// After an error nothing more is asked, and only what has already failed counts.
pub fn judge(
    name: &str,
    tests: &TriggerTests,
    mut ask: impl FnMut(&str) -> Result<Exchange>,
) -> (LiveChecks, Option<Error>) {
    let prompts = tests.fitting.iter().map(|case| &case.prompt).chain(&tests.near_misses);
    let mut error = None;
    let exchanges: Vec<Exchange> = prompts.map_while(|prompt| ask(prompt).map_err(|e| error = Some(e)).ok()).collect();
    let (fitting, near_misses) = exchanges.split_at(tests.fitting.len().min(exchanges.len()));
    let answers = Answers { name, tests, fitting, near_misses, error: error.as_ref() };
    let trials = LiveChecks {
        positive_probe: answers.triggering(),
        non_trigger_probe: answers.restraint(),
        protocol_semantics: answers.replies(),
    };
    (trials, error)
}

/// The exchanges for the tests of one skill, in their order, as far as they got.
struct Answers<'a> {
    name: &'a str,
    tests: &'a TriggerTests,
    fitting: &'a [Exchange],
    near_misses: &'a [Exchange],
    error: Option<&'a Error>,
}

impl Answers<'_> {
    fn triggering(&self) -> CheckResult {
        let total = self.tests.fitting.len();
        let cases = self.tests.fitting.iter().zip(self.fitting);
        let ignored = Vec::from_iter(cases.filter(|(_, exchange)| !exchange.has_loaded(self.name)));
        let tally = format!("{} of {}", self.fitting.len() - ignored.len(), count(total, "fitting request"));
        let at_best = (total - ignored.len()) as f64 / total as f64;
        match ignored.first() {
            _ if total == 0 => CheckResult::NotRun("There is no fitting request to try".into()),
            Some((case, _)) if at_best < self.tests.pass_rate.unwrap_or(1.0) => {
                CheckResult::Failed(format!("The model loaded it for {tally}, and not for {}", quoted(&case.prompt)))
            }
            _ if self.fitting.len() < total => self.unfinished(),
            _ => CheckResult::Passed(format!("The model loaded it for {tally}")),
        }
    }

    fn restraint(&self) -> CheckResult {
        let total = self.tests.near_misses.len();
        let mut cases = self.tests.near_misses.iter().zip(self.near_misses);
        match cases.find(|(_, exchange)| exchange.has_loaded(self.name)) {
            _ if total == 0 => CheckResult::NotRun("There is no near miss to try".into()),
            Some((prompt, _)) => {
                CheckResult::Failed(format!("The model loaded it for the near miss {}", quoted(prompt)))
            }
            None if self.near_misses.len() < total => self.unfinished(),
            None => CheckResult::Passed(format!("The model left it alone for every near miss, {total} of {total}")),
        }
    }

    fn replies(&self) -> CheckResult {
        // A reply says something of the skill only if the model had read it, and had the last word.
        let cases = self.tests.fitting.iter().zip(self.fitting);
        let telling = cases.filter(|(_, exchange)| exchange.has_loaded(self.name) && !exchange.is_cut_off());
        let verdicts = Vec::from_iter(telling.filter_map(|(case, exchange)| {
            let expect = case.expect.as_ref()?;
            Some((case, expect, expect.is_met_by(exchange.reply())?))
        }));
        match verdicts.iter().find(|(_, _, is_met)| !is_met) {
            Some((case, expect, _)) => CheckResult::Failed(format!(
                "The reply to {} does not match {}",
                quoted(&case.prompt),
                quoted(&expect.text)
            )),
            None if self.tests.fitting.iter().all(|case| case.expect.is_none()) => {
                CheckResult::NotRun("There is no pattern for a reply".into())
            }
            None if self.fitting.len() < self.tests.fitting.len() => self.unfinished(),
            None if verdicts.is_empty() => {
                CheckResult::NotRun("No reply by the loaded skill had a pattern to be held to".into())
            }
            None => CheckResult::Passed(format!("Every reply matches its pattern, {0} of {0}", verdicts.len())),
        }
    }

    fn unfinished(&self) -> CheckResult {
        CheckResult::NotRun(format!("The model could not be asked: {}", self.error.map_or("", |error| &error.message)))
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", clipped(&one_line(text), MOST_QUOTED_CHARS))
}

#[cfg(test)]
mod tests {
    use skillhold_model::err;

    use super::*;

    #[test]
    fn the_pass_rate_forgives_only_fitting_requests_and_an_error_passes_nothing() {
        let mut tests = TriggerTests::default();
        let case = |kind, prompt| format!(r#"{{"type": "should_{kind}", "prompt": "{prompt}"}}"#);
        let cases = [case("trigger", "a"), case("trigger", "b"), case("not_trigger", "c"), case("not_trigger", "d")];
        tests
            .read(format!(r#"{{"minimum_pass_rate": 0.5, "test_cases": [{}]}}"#, cases.join(",")).as_bytes(), None)
            .unwrap();
        let grades = |loads: &str, breaks_at: &str| {
            let (trials, _) = judge("x", &tests, |prompt| {
                let mut exchange = Exchange::default();
                exchange.called(Some(if loads.contains(prompt) { "X" } else { "other" }));
                if prompt == breaks_at { Err(err!(Host, "down")) } else { Ok(exchange) }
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
