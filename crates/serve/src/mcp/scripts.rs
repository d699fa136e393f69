//! `run_skill_script`. Each run has a thread of its own, so that the router answers meanwhile.

use std::fmt::Write;

use rmcp::model::{CallToolRequestParams, CallToolResponse, ErrorData};
use serde_json::Value;
use skillhold_app::context::{Context, Settings, Unattended};
use skillhold_app::runner::{self, RunOptions, RunReport};
use skillhold_model::envelope::Envelope;
use skillhold_model::text::some_of;
use skillhold_model::{OrLog, Result};
use skillhold_sandbox::Streams;
use tokio::sync::oneshot;

use super::arguments::Arguments;
use super::consent::{ConsentOutcome, Waiting};
use super::results::result;
use crate::mcp::McpContext;

pub(crate) const TOOL: &str = "run_skill_script";
/// Of longer output, a model gets half this from the start and half from the end.
const MOST_SHOWN_BYTES: usize = 30_000;

#[derive(Debug)]
pub(crate) struct Scripts {
    pub settings: Settings,
    pub waiting: Waiting,
}

/// A call that is cancelled, or outlived by nobody, ends its script.
struct StopOnDrop(Streams);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}

fn wanted(arguments: &Arguments) -> Result<RunOptions> {
    let word = |value: &Value| match value {
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => value.as_str().map(str::to_owned),
    };
    let words = |key| {
        arguments.get(key, "a list of strings", |list| list.as_array()?.iter().map(word).collect::<Option<Vec<_>>>())
    };
    Ok(RunOptions {
        name: arguments.required("name")?.into(),
        script: arguments.required("script")?.into(),
        arguments: words("args")?.into_iter().flatten().map(Into::into).collect(),
        asks: words("permissions")?.unwrap_or_default(),
        correlation_id: arguments.correlation_id()?,
        ..RunOptions::default()
    })
}

impl Scripts {
    pub(crate) async fn call(
        &self,
        call: CallToolRequestParams,
        context: &McpContext,
        client: &str,
    ) -> Result<CallToolResponse, ErrorData> {
        let answer = |envelope: Result<Envelope<RunReport>>| {
            let has_failed =
                envelope.as_ref().is_ok_and(|envelope| envelope.data().is_ok_and(|ran| ran.exit_code != 0));
            let mut result = result(envelope, prose, client)?;
            result.is_error = result.is_error.map(|is_error| is_error || has_failed);
            Ok(result.into())
        };
        let mut run = match wanted(&Arguments(call.arguments.clone().unwrap_or_default())) {
            Ok(run) => RunOptions { agent: Some(client.to_owned()), ..run },
            Err(error) => return answer(Err(error)),
        };
        // What keeps the question from being known keeps the script from starting too, and is told then.
        let asked = run.clone();
        if let Ok(Some(question)) = self.apart(move |cx| runner::question_before(cx, &asked)).await? {
            match self.waiting.ask(question, &call, context).await? {
                ConsentOutcome::Settled(reply) => run.answer = reply,
                ConsentOutcome::Deferred(question) => return Ok(question.into()),
            }
        }
        let streams = Streams::unattended();
        let _stop = StopOnDrop(streams.clone());
        answer(Ok(self.apart(move |cx| runner::run(cx, &run, &streams)).await?))
    }

    /// Does `work` on a new thread, with the policy as it is now.
    async fn apart<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Context<'_>) -> T + Send + 'static,
    ) -> Result<T, ErrorData> {
        let (done, answered) = oneshot::channel();
        let settings = self.settings.clone();
        std::thread::Builder::new().spawn(move || done.send(work(&Context::new(settings, &Unattended))).ok()).or_log();
        answered.await.map_err(|_| ErrorData::internal_error("the script's thread has stopped", None))
    }
}

fn prose(text: &mut String, _: &Envelope<RunReport>, ran: &RunReport) -> std::fmt::Result {
    writeln!(text, "{}.", ran.ending())?;
    for (name, output) in
        [("Output", &ran.stdout), ("Errors", &ran.stderr)].into_iter().filter(|(_, output)| !output.is_empty())
    {
        let (head, rest) = output.split_at(output.floor_char_boundary(MOST_SHOWN_BYTES / 2));
        let (middle, tail) = rest.split_at(rest.ceil_char_boundary(rest.len().saturating_sub(MOST_SHOWN_BYTES / 2)));
        let gap = if middle.is_empty() { String::new() } else { format!("\n[{} bytes left out]\n", middle.len()) };
        writeln!(text, "{name}:\n{head}{gap}{tail}")?;
    }
    ran.effects().iter().chain(&ran.notes).try_for_each(|note| writeln!(text, "Note: {note}."))?;
    if !ran.unwritten.is_empty() {
        writeln!(text, "Not written: {}.", some_of(&ran.unwritten, 20))?;
    }
    for ruling in &ran.withheld {
        writeln!(text, "Withheld: {} ({}).", ruling.permission, ruling.reasons.join("; "))?;
    }
    // A person who was not asked before the run can be asked before the next.
    let askable = ran.withheld.iter().filter(|one| one.grant.is_some() && !one.asked);
    let askable = Vec::from_iter(askable.map(|one| &one.permission));
    if !askable.is_empty() {
        let permissions = Value::from_iter(askable.into_iter().cloned());
        writeln!(text, "Call again with `permissions`: {permissions}, and the user is asked where the policy allows.")?;
    }
    ran.grant_command().iter().try_for_each(|command| writeln!(text, "The user, and not you, can run: {command}"))
}
