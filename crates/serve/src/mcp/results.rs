//! A tool's answer: its envelope, and the same in words for a model.

use std::fmt::Write;

use rmcp::model::{CallToolResult, ContentBlock, ErrorData};
use serde::Serialize;
use skillhold_app::advice::advice;
use skillhold_model::Result;
use skillhold_model::envelope::{Degradation, Envelope};

use crate::services::or_failed;

/// These clients hand their model both the text and the envelope, unless the two are the same.
const DOUBLING_CLIENTS: [&str; 2] = ["copilot", "kimi"];

pub(crate) fn result<T: Serialize>(
    answer: Result<Envelope<T>>,
    prose: fn(&mut String, &Envelope<T>, &T) -> std::fmt::Result,
    client: &str,
) -> Result<CallToolResult, ErrorData> {
    let wants_json = DOUBLING_CLIENTS.iter().any(|name| client.to_lowercase().contains(name));
    let envelope = or_failed(answer);
    let structured =
        serde_json::to_value(&envelope).map_err(|cause| ErrorData::internal_error(cause.to_string(), None))?;
    let mut text = String::new();
    // Writing to a string cannot fail.
    match envelope.data() {
        _ if wants_json => write!(text, "{structured}"),
        Ok(data) => prose(&mut text, &envelope, data),
        Err(error) => match &error.hint {
            Some(hint) => write!(text, "Error: {error}\nHint: {hint}"),
            None => write!(text, "Error: {error}"),
        },
    }
    .ok();
    let content = vec![ContentBlock::text(text)];
    let mut result =
        if envelope.data().is_ok() { CallToolResult::success(content) } else { CallToolResult::error(content) };
    result.structured_content = Some(structured);
    Ok(result)
}

/// Says what the answer had to do without, as far as that `matters` to a model.
pub(crate) fn notes<T>(
    text: &mut String,
    envelope: &Envelope<T>,
    matters: fn(&Degradation) -> bool,
) -> std::fmt::Result {
    let lacks = envelope.degradation().iter().filter(|lack| matters(lack));
    lacks.filter_map(advice).try_for_each(|advice| writeln!(text, "Note: {advice}."))
}
