//! `hook`: answers a host before a prompt, and before a tool call.

mod rail;
mod shell;

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;
use skillhold_install::{Host, connection};
use skillhold_model::{Code, Error, Result, json};

use crate::App;

/// What a host hands its hook.
#[derive(Debug, Deserialize)]
pub struct HookEvent {
    #[serde(default)]
    prompt: Value,
    #[serde(alias = "toolName")]
    tool_name: Option<String>,
    #[serde(default, alias = "toolArgs")]
    tool_input: Value,
    /// Where the user works.
    pub cwd: Option<PathBuf>,
}

impl HookEvent {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        json::parse(bytes, Code::Usage)
    }

    /// Kimi Code gives a prompt in parts.
    fn prompt(&self) -> String {
        let parts = self.prompt.as_array().into_iter().flatten().filter_map(|part| part.get("text"));
        Vec::from_iter(parts.chain([&self.prompt]).filter_map(Value::as_str)).join("\n")
    }
}

impl App<'_> {
    /// What to print for `host`, if anything.
    pub fn hook(&self, host: Host, event: &HookEvent) -> Result<Option<String>> {
        let (reply, veto) = connection::reply(host)
            .zip(connection::veto(host))
            .ok_or_else(|| Error::new(Code::Usage, format!("{} has no hooks", host.name())))?;
        if let Some(tool) = &event.tool_name {
            // Some versions of Copilot CLI give the arguments as JSON in a string.
            let parsed: Option<Value> = event.tool_input.as_str().and_then(|text| serde_json::from_str(text).ok());
            return Ok(self
                .objection_to_call(tool, parsed.as_ref().unwrap_or(&event.tool_input))?
                .map(|why| veto.with(&why)));
        }
        let prompt = event.prompt();
        if let Some(refusal) = self.objection_to_prompt(host, &prompt)?.and_then(|why| reply.refusal(&why)) {
            return Ok(Some(refusal));
        }
        Ok(self.suggestion(&prompt)?.map(|text| reply.with(&text)))
    }
}
