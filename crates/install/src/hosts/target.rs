//! The kinds of target that read no folder of skills.

use std::path::PathBuf;

use skillhold_model::receipt::InstallMode::{
    ApiProviderAdapter, ClaudeSkillUpload, ConversationOpener, KimiAgentAuthoring, KimiCodeLocalSkill,
    ProjectInstructions,
};
use skillhold_model::receipt::ModeSelection;

use crate::{Host, Provider};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// A ZIP for a person to upload.
    ClaudeAi,
    /// An opening message for a person to paste.
    Chat,
    KimiAgent,
    /// A marked block in a file such as `AGENTS.md`.
    Instructions,
    Api(Provider),
    /// A system prompt and a tool definition for a program to send.
    ChatEndpoint,
}

/// Where a target has one skill.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ExportLocation {
    File(PathBuf),
    Block(PathBuf),
    Api(Host),
}

impl ExportLocation {
    pub(crate) fn path(&self) -> Option<&PathBuf> {
        if let Self::File(path) | Self::Block(path) = self { Some(path) } else { None }
    }
}

impl Target {
    pub(crate) fn selection(self) -> ModeSelection {
        let (mode, reason, fallback) = match self {
            Self::ClaudeAi => (ClaudeSkillUpload, "claude.ai takes a skill as a ZIP", ConversationOpener),
            Self::Chat => (ConversationOpener, "A chat takes nothing but messages", ProjectInstructions),
            Self::KimiAgent => (KimiAgentAuthoring, "Kimi Code runs an agent file as its prompt", KimiCodeLocalSkill),
            Self::Instructions => (ProjectInstructions, "Agents read this file at every start", ConversationOpener),
            Self::Api(_) => (ApiProviderAdapter, "The provider has a Skills API", ConversationOpener),
            Self::ChatEndpoint => {
                (ApiProviderAdapter, "The endpoint takes a system prompt and tools", ConversationOpener)
            }
        };
        ModeSelection { mode, reason: reason.into(), fallback: Some(fallback) }
    }

    /// What to type after `-a` to take the fallback.
    pub(crate) fn fallback(self) -> &'static str {
        match self.selection().fallback {
            Some(ProjectInstructions) => "agents-md",
            Some(KimiCodeLocalSkill) => "kimi",
            _ => "chat",
        }
    }

    pub fn file_name(self, name: &str) -> String {
        match self {
            Self::ClaudeAi => format!("{name}.zip"),
            Self::Chat => format!("{name}.chat.md"),
            Self::ChatEndpoint => format!("{name}.openai.json"),
            Self::KimiAgent | Self::Instructions | Self::Api(_) => format!("{name}.md"),
        }
    }

    /// What the user does once the skill `name` is at `place`.
    pub fn next_steps(self, name: &str, place: &str) -> Vec<String> {
        let step = match self {
            Self::ClaudeAi => format!("Under Skills, upload {place} in place of any older version, and switch it on"),
            Self::Chat => format!("Paste {place} as the first message of a new chat"),
            Self::KimiAgent => format!("Start `kimi --agent {name}`"),
            Self::Instructions => format!("Start your agent anew so that it reads {place}"),
            Self::Api(Provider::Anthropic) => {
                "Put the skill's id under `container.skills` in a request with the code execution tool".to_owned()
            }
            Self::Api(Provider::OpenAi) => {
                "Put the skill's id under `environment.skills` of a request's shell tool".to_owned()
            }
            Self::ChatEndpoint => {
                format!("Send `system` and `tools` of {place} with each request, and answer the tool from `files`")
            }
        };
        let first = (self == Self::ClaudeAi).then(|| "In claude.ai, turn on code execution in the settings".to_owned());
        first.into_iter().chain([step]).collect()
    }
}
