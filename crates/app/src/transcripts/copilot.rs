//! Copilot CLI's events. Those of a subagent are among them, with its id.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Mention;
use super::session::{Session, parsed, text_of};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record<'a> {
    r#type: &'a str,
    timestamp: Timestamp,
    agent_id: Option<String>,
    #[serde(borrow)]
    data: Data<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    context: Option<Place>,
    cwd: Option<String>,
    path: Option<String>,
    tool_name: Option<String>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Place {
    cwd: Option<String>,
}

pub(super) fn parse(line: &str, session: &mut Session<'_>) -> Option<()> {
    let Record { r#type, timestamp: at, agent_id, data } = parsed(line)?;
    session.is_delegated = agent_id.is_some();
    match r#type {
        "session.start" => session.enter(data.context?.cwd.as_deref()),
        "session.context_changed" => session.enter(data.cwd.as_deref()),
        "user.message" => session.prompt(at, &text_of(data.content)),
        "skill.invoked" => session.load(at, Mention::Path(data.path?.into())),
        "tool.execution_start" => session.call(at, &data.tool_name?, data.arguments),
        _ => {}
    }
    Some(())
}
