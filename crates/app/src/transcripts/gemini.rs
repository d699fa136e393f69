//! Gemini CLI's chats. A message is written again each time that one of its calls moves on.

use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use skillhold_model::limits;
use skillhold_store::read_file;

use super::session::{Session, elements, parsed, text_of};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record<'a> {
    r#type: Option<&'a str>,
    kind: Option<&'a str>,
    timestamp: Option<Timestamp>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    tool_calls: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct ToolCall<'a> {
    name: String,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
}

/// A file beside the folder of chats names their project.
pub(super) fn project_of(chat: &Path) -> Option<String> {
    let chats = chat.ancestors().find(|folder| folder.ends_with("chats"))?;
    let bytes = read_file(&chats.with_file_name(".project_root"), limits::REQUEST_BYTES).ok()?;
    Some(String::from_utf8(bytes).ok()?.trim_end().to_owned())
}

pub(super) fn parse(line: &str, session: &mut Session<'_>) -> Option<()> {
    let record: Record<'_> = parsed(line)?;
    session.is_delegated |= record.kind == Some("subagent");
    match record.r#type {
        Some("user") => session.prompt(record.timestamp?, &text_of(record.content)),
        Some("gemini") => {
            let at = record.timestamp?;
            elements(record.tool_calls).for_each(|ToolCall { name, args }| session.call(at, &name, args));
        }
        _ => {}
    }
    Some(())
}
