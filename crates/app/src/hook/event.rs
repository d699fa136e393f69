//! What a host hands its hook.

use std::io::{self, Read};
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;
use skillhold_model::{Code, Error, OrLog, Result, json, limits};

/// So much past the limit is read and thrown away. A host whose write is cut off takes the hook for broken, and goes
/// ahead whatever it has answered.
const MOST_DRAINED_BYTES: u64 = 1 << 30;

#[derive(Debug, Deserialize)]
pub struct HookEvent {
    #[serde(default)]
    prompt: Value,
    #[serde(alias = "toolName")]
    pub(super) tool_name: Option<String>,
    #[serde(default, alias = "toolArgs")]
    pub(super) tool_input: Value,
    #[serde(default, alias = "sessionId")]
    session_id: Value,
    /// Where the user works.
    pub cwd: Option<PathBuf>,
}

/// An event that is too large, or is not what hosts send.
#[derive(Debug)]
pub struct UnreadableEvent {
    pub(super) cause: Error,
    /// A prompt is no danger, and the user could not go on if it were stopped.
    pub(super) may_be_tool_call: bool,
}

impl HookEvent {
    pub fn read(mut input: impl Read) -> Result<Self, UnreadableEvent> {
        let mut bytes = Vec::new();
        let read = input.by_ref().take(limits::EVENT_BYTES.max + 1).read_to_end(&mut bytes).map_err(Error::from);
        let whole = read.and_then(|length| limits::EVENT_BYTES.check(length, "the input"));
        if whole.is_err() {
            io::copy(&mut input.take(MOST_DRAINED_BYTES), &mut io::sink()).or_log();
        }
        let is_cut = whole.is_err();
        whole.and_then(|()| json::parse(&bytes, Code::Usage)).map_err(|cause| {
            // Inside a string, the quotes would be escaped.
            let text = String::from_utf8_lossy(&bytes);
            let has_key = |key: &str| text.contains(&format!("\"{key}\""));
            let names_a_tool = ["tool_name", "toolName", "tool_input", "toolArgs"].into_iter().any(has_key);
            UnreadableEvent { cause, may_be_tool_call: names_a_tool || (is_cut && !has_key("prompt")) }
        })
    }

    pub(super) fn session(&self) -> Option<&str> {
        self.session_id.as_str()
    }

    /// Kimi Code gives a prompt in parts.
    pub(super) fn prompt(&self) -> String {
        let parts = self.prompt.as_array().into_iter().flatten().filter_map(|part| part.get("text"));
        Vec::from_iter(parts.chain([&self.prompt]).filter_map(Value::as_str)).join("\n")
    }
}
