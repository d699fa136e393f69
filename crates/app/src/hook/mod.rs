//! `hook`: answers a host before a prompt, and before a tool call.

mod call;
mod rail;
mod reserved;
mod shell;

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;
use skillhold_evolve::Deed;
use skillhold_install::{Host, connection};
use skillhold_model::envelope::Uuid;
use skillhold_model::{Code, Error, Result, SkillName, json};
use skillhold_permit::Capability;

use self::call::Call;
use crate::App;
use crate::installed::Sought;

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
            let Some(call) = Call::of(tool, &event.tool_input) else { return Ok(None) };
            let objection = self.objection_to_call(&call)?;
            self.note_activation(host, self.activated(&call), objection.is_some());
            return Ok(objection.map(|why| veto.with(&why)));
        }
        let prompt = event.prompt();
        let objection = self.objection_to_prompt(host, &prompt)?;
        self.note_activation(host, rail::called(host, &prompt).next().map(str::to_owned), objection.is_some());
        if let Some(refusal) = objection.and_then(|why| reply.refusal(&why)) {
            return Ok(Some(refusal));
        }
        Ok(self.suggestion(host.id(), &prompt)?.map(|text| reply.with(&text)))
    }

    /// Records that the host itself loads the skill `name`, if that is one of ours.
    fn note_activation(&self, host: Host, name: Option<String>, is_stopped: bool) {
        let sought = |name: SkillName| Some((self.seek(&self.settled_ledger().ok()?, &name).ok()?, name));
        let deed = match name.and_then(|name| sought(SkillName::from_words(&name).ok()?)) {
            Some((Sought::Installed(_), skill)) if is_stopped => {
                Deed::Denial { skill: Some(skill), permission: Capability::Install.to_string() }
            }
            Some((Sought::Installed(_), skill)) => Deed::Load { skill },
            _ => return,
        };
        self.note(Some(host.id()), (Uuid::new_v4(), false), deed);
    }
}
