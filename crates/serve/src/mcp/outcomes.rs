//! `report_outcome`.

use std::fmt::Write;

use skillhold_app::learner::{Feedback, FeedbackReport};
use skillhold_evolve::Actor;
use skillhold_model::envelope::Envelope;
use skillhold_model::{Result, err};

use super::arguments::Arguments;
use crate::services::Services;

pub(crate) const TOOL: &str = "report_outcome";
pub(crate) const OUTCOMES: [&str; 4] = ["success", "failure", "wrong_skill", "no_skill"];

pub(crate) async fn report(
    services: &Services,
    actor: Actor,
    arguments: &Arguments,
) -> Result<Envelope<FeedbackReport>> {
    let outcome = serde_json::from_value(arguments.required("outcome")?.into())
        .map_err(|_| err!(Usage, "`outcome` must be one of {}", OUTCOMES.join(", ")))?;
    let missing = || err!(Usage, "the argument `correlation_id` is missing").hint("find_skill and load_skill give one");
    let correlation_id = Some(arguments.correlation_id()?.ok_or_else(missing)?);
    // The command's flag is `--skill`, and models guess that here too.
    let [name, skill, note] =
        ["name", "skill", "note"].map(|key| arguments.text(key).map(|text| text.map(str::to_owned)));
    let feedback = Feedback { outcome, correlation_id, request: None, skill: name?.or(skill?), note: note? };
    Ok(services.report(actor, feedback).await)
}

pub(crate) fn reported(text: &mut String, _: &Envelope<FeedbackReport>, reported: &FeedbackReport) -> std::fmt::Result {
    writeln!(text, "Recorded as {}.", reported.feedback.id)
}
