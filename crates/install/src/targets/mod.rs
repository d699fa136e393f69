//! Targets that read no folder of skills. Each is given a file, a block in a file, or an upload,
//! made from the locked version alone, so that every machine makes the same bytes.

mod export_target;
mod prompt;
mod skills_api;
mod upload;

use std::sync::Arc;

use skillhold_model::{Code, Digest, Error, Result, SkillFile, SkillName};
use skillhold_store::{File, Folder};

pub use self::export_target::ExportTarget;
pub(crate) use self::skills_api::Ids;
pub use self::skills_api::SkillsApi;
pub(crate) use self::upload::Call;
use crate::{Host, Layout, Scope, Target, instructions, skill_file};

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
        let path = layout.main().map(|folder| scope.show(folder));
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
