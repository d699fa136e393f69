//! Targets that read no folder of skills. Each is given a file, a block in a file, or an upload,
//! made from the locked version alone, so that every machine makes the same bytes.

mod endpoint;
mod export_target;
mod instructions;
mod prompt;
mod skills_api;
mod upload;

use std::path::PathBuf;
use std::sync::Arc;

use skillhold_model::receipt::{InstallMode, ModeSelection};
use skillhold_model::{Code, Digest, Error, Result, SkillFile, SkillName};
use skillhold_store::{File, Folder};

pub use self::endpoint::{ApiAccess, Apis, Endpoint, Provider};
pub use self::export_target::ExportTarget;
pub(crate) use self::instructions::{Instructions, MOST_READ};
pub(crate) use self::skills_api::Ids;
pub use self::skills_api::SkillsApi;
pub(crate) use self::upload::Call;
use crate::{Host, Layout, Scope, skill_file};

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

/// What a target is given.
#[derive(Debug)]
pub(crate) enum Piece {
    File(File),
    Block(String),
    Upload(Arc<Folder>),
}

impl Piece {
    pub(crate) fn digest(&self) -> Digest {
        match self {
            Self::File(file) => file.digest,
            Self::Block(text) => instructions::digest(text),
            Self::Upload(folder) => folder.digest(),
        }
    }
}

/// A skill on its way to a target.
struct ExportedSkill<'a> {
    name: &'a SkillName,
    folder: &'a Folder,
    skill: SkillFile,
    /// Where its real folder is, if another host gives it one.
    path: Option<String>,
    warnings: &'a mut Vec<String>,
}

impl Target {
    pub(crate) fn selection(self) -> ModeSelection {
        let (mode, reason, fallback) = match self {
            Self::ClaudeAi => {
                (InstallMode::ClaudeSkillUpload, "claude.ai takes a skill as a ZIP", InstallMode::ConversationOpener)
            }
            Self::Chat => {
                (InstallMode::ConversationOpener, "A chat takes nothing but messages", InstallMode::ProjectInstructions)
            }
            Self::KimiAgent => (
                InstallMode::KimiAgentAuthoring,
                "Kimi Code runs an agent file as its prompt",
                InstallMode::KimiCodeLocalSkill,
            ),
            Self::Instructions => (
                InstallMode::ProjectInstructions,
                "Agents read this file at every start",
                InstallMode::ConversationOpener,
            ),
            Self::Api(_) => {
                (InstallMode::ApiProviderAdapter, "The provider has a Skills API", InstallMode::ConversationOpener)
            }
            Self::ChatEndpoint => (
                InstallMode::ApiProviderAdapter,
                "The endpoint takes a system prompt and tools",
                InstallMode::ConversationOpener,
            ),
        };
        ModeSelection { mode, reason: reason.into(), fallback: Some(fallback) }
    }

    /// What to type after `-a` to take the fallback.
    fn fallback(self) -> &'static str {
        match self.selection().fallback {
            Some(InstallMode::ProjectInstructions) => "agents-md",
            Some(InstallMode::KimiCodeLocalSkill) => "kimi",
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
        match self {
            Self::ClaudeAi => vec![
                "In claude.ai, turn on code execution in the settings".to_owned(),
                format!("Under Skills, upload {place} in place of any older version, and switch it on"),
            ],
            Self::Chat => vec![format!("Paste {place} as the first message of a new chat")],
            Self::KimiAgent => vec![format!("Start `kimi --agent {name}`")],
            Self::Instructions => vec![format!("Start your agent anew so that it reads {place}")],
            Self::Api(Provider::Anthropic) => {
                vec!["Put the skill's id under `container.skills` in a request with the code execution tool".to_owned()]
            }
            Self::Api(Provider::OpenAi) => {
                vec!["Put the skill's id under `environment.skills` of a request's shell tool".to_owned()]
            }
            Self::ChatEndpoint => {
                vec![format!(
                    "Send `system` and `tools` of {place} with each request, and answer the tool from `files`"
                )]
            }
        }
    }
}

impl Host {
    /// Whether a person has to take the last step.
    pub fn needs_a_person(self) -> bool {
        matches!(self.target(), Some(Target::ClaudeAi | Target::Chat))
    }

    /// What it is given of the skill `folder`, within its limits, if it is a target.
    pub(crate) fn render(
        self,
        name: &SkillName,
        folder: &Folder,
        layout: &Layout,
        scope: &Scope,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Piece>> {
        let Some(target) = self.target() else { return Ok(None) };
        let path = layout.folders.first().map(|folder| scope.show(folder));
        let subject = ExportedSkill { name, folder, skill: skill_file(folder)?, path, warnings };
        let piece = match target {
            Target::ClaudeAi => upload::zip(subject).map(File::plain).map(Piece::File),
            Target::Api(provider) => upload::folder(subject, provider).map(Arc::new).map(Piece::Upload),
            Target::Chat => prompt::opener(subject).map(File::plain).map(Piece::File),
            Target::KimiAgent => prompt::kimi_agent(subject).map(File::plain).map(Piece::File),
            Target::ChatEndpoint => prompt::adapter(subject).map(File::plain).map(Piece::File),
            Target::Instructions => prompt::block(subject).map(Piece::Block),
        };
        piece.map(Some).map_err(|error| {
            if error.code != Code::TargetRefuses {
                return error;
            }
            let other = format!("try `-a {}` in place of `-a {self}`", target.fallback());
            let hint = error.hint.map_or(other.clone(), |own| format!("{own}, or {other}"));
            Error::new(error.code, format!("{self} cannot take it: {}", error.message)).hint(hint)
        })
    }
}

/// Fails unless the skill is `within` one of its target's limits.
fn require(within: bool, fault: impl FnOnce() -> String) -> Result<()> {
    if within { Ok(()) } else { Err(Error::new(Code::TargetRefuses, fault())) }
}

/// Like [`require`], for a rule about the name, which the user can change.
fn require_of_name(within: bool, rule: &str) -> Result<()> {
    require(within, || format!("a name there {rule}")).map_err(|error| error.hint("choose another with `--as NAME`"))
}
