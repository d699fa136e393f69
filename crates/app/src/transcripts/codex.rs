//! Codex's rollouts. It has no tool for skills: one that the model chooses is read with a shell command.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use skillhold_model::limits;

use super::Mention;
use super::session::{Session, parsed, tagged, text_of, texts};

#[derive(Deserialize)]
struct Record<'a> {
    timestamp: Timestamp,
    r#type: &'a str,
    #[serde(borrow)]
    payload: &'a RawValue,
}

/// The fields of every kind of payload, and of the item in one.
#[derive(Deserialize)]
struct Payload<'a> {
    #[serde(default)]
    r#type: &'a str,
    cwd: Option<String>,
    name: Option<String>,
    tool: Option<String>,
    #[serde(borrow)]
    source: Option<&'a RawValue>,
    item: Option<&'a RawValue>,
    #[serde(alias = "message")]
    content: Option<&'a RawValue>,
    #[serde(alias = "input", alias = "action")]
    arguments: Option<&'a RawValue>,
    command: Option<&'a RawValue>,
}

pub(super) fn parse(line: &str, session: &mut Session<'_>) -> Option<()> {
    let record: Record<'_> = parsed(line)?;
    if !matches!(record.r#type, "session_meta" | "turn_context" | "event_msg" | "response_item") {
        return Some(());
    }
    let outer: Payload<'_> = parsed(record.payload.get())?;
    let at = record.timestamp;
    let payload = outer.item.map_or(Some(outer), |item| parsed(item.get()))?;
    if record.r#type == "session_meta" {
        session.is_delegated |= payload.source.is_some_and(|source| source.get().contains("subagent"));
    }
    match payload.r#type {
        "" => session.enter(payload.cwd.as_deref()),
        "user_message" | "UserMessage" => session.prompt(at, &text_of(payload.content)),
        "message" => {
            for text in texts(payload.content) {
                if text.starts_with("<skill>") {
                    session.load(at, Mention::Path(tagged(&text, "path")?.into()));
                } else if text.starts_with("<skills_instructions>") {
                    session.listing = text;
                }
            }
        }
        "function_call" | "McpToolCall" => session.call(at, &payload.name.or(payload.tool)?, payload.arguments),
        "local_shell_call" => session.call(at, "shell", payload.arguments),
        "CommandExecution" => {
            let input = serde_json::value::to_raw_value(&Command { command: payload.command? }).ok()?;
            session.call(at, "shell", Some(&input));
        }
        "custom_tool_call" if payload.name.as_deref() == Some("exec") => {
            run_code(at, &parsed::<String>(payload.arguments?.get())?, session);
        }
        _ => {}
    }
    Some(())
}

#[derive(serde::Serialize)]
struct Command<'a> {
    command: &'a RawValue,
}

/// The model can call its tools from JavaScript, in which a shell command is a string.
fn run_code(at: Timestamp, code: &str, session: &mut Session<'_>) {
    if code.len() as u64 <= limits::REQUEST_BYTES.max && code.contains("exec_command") {
        let lines = code.split(['\'', '"', '`']).filter(|piece| piece.contains(skillhold_model::SKILL_MD));
        lines.for_each(|line| session.call_with(at, "shell", &json!({ "command": line })));
    }
}
