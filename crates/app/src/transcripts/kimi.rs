//! Kimi Code's log of each agent.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Mention;
use super::session::{Session, parsed, text_of};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record<'a> {
    r#type: &'a str,
    time: i64,
    agent_id: Option<&'a str>,
    environment_disclosure: Option<Place>,
    origin: Option<Origin>,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
    event: Option<LoopEvent<'a>>,
}

#[derive(Deserialize)]
struct Place {
    cwd: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Origin {
    skill_path: Option<String>,
}

#[derive(Deserialize)]
struct LoopEvent<'a> {
    name: Option<String>,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
}

pub(super) fn parse(line: &str, session: &mut Session<'_>) -> Option<()> {
    let record: Record<'_> = parsed(line)?;
    let at = Timestamp::from_millisecond(record.time).ok()?;
    let activated = record.origin.and_then(|origin| origin.skill_path);
    session.is_delegated = record.agent_id.is_some_and(|id| id != "main");
    session.enter(record.environment_disclosure.and_then(|place| place.cwd).as_deref());
    if record.r#type == "turn.prompt" {
        // Where the user has typed a skill's name, the input is that skill's text.
        session.prompt(at, &text_of(record.input.filter(|_| activated.is_none())));
    }
    if let Some(LoopEvent { name: Some(tool), args }) = record.event {
        session.call(at, &tool, args);
    }
    activated.into_iter().for_each(|path| session.load(at, Mention::Path(path.into())));
    Some(())
}
