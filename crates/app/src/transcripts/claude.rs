//! Claude Code's records. A subagent has a file of its own.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::session::{Session, elements, parsed, tagged, text_of};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record<'a> {
    r#type: &'a str,
    timestamp: Option<Timestamp>,
    cwd: Option<String>,
    #[serde(default)]
    is_sidechain: bool,
    #[serde(default)]
    is_meta: bool,
    #[serde(default)]
    is_compact_summary: bool,
    #[serde(borrow)]
    message: Option<Message<'a>>,
    attachment: Option<Message<'a>>,
}

#[derive(Deserialize)]
struct Message<'a> {
    r#type: Option<&'a str>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct ToolUse<'a> {
    name: String,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
}

pub(super) fn parse(line: &str, session: &mut Session<'_>) -> Option<()> {
    let record: Record<'_> = parsed(line)?;
    if let Some(Message { r#type: Some("skill_listing"), content }) = record.attachment {
        session.listing = text_of(content);
    }
    if !matches!(record.r#type, "user" | "assistant") || record.is_compact_summary {
        return Some(());
    }
    let (at, content) = (record.timestamp?, record.message?.content);
    session.enter(record.cwd.as_deref());
    session.is_delegated = record.is_sidechain;
    if record.r#type == "assistant" {
        elements(content).for_each(|ToolUse { name, input }| session.call(at, &name, input));
        return Some(());
    }
    let text = text_of(content);
    match tagged(&text, "command-name").filter(|_| text.starts_with('<')) {
        _ if record.is_meta => session.insertion(at, &text),
        Some(command) => session.prompt(at, command),
        None => session.prompt(at, &text),
    }
    Some(())
}
