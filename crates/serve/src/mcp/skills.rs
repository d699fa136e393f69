//! `find_skill` and `load_skill`.

use std::fmt::{self, Write};
use std::path::Path;

use skillhold_app::inventory::notice_of_moved_edits;
use skillhold_app::router::{CapabilityInfo, FindOptions, FindResult, LoadedSkill, Match};
use skillhold_evolve::Actor;
use skillhold_model::envelope::{Degradation, Envelope};
use skillhold_model::text::{clipped, one_line, some_of};
use skillhold_model::{Result, SKILL_MD};

use super::arguments::Arguments;
use super::results::notes;
use crate::services::{Services, USUAL_MATCHES};

pub(crate) const FIND: &str = "find_skill";
pub(crate) const LOAD: &str = "load_skill";
const NEAREST_NAMED: usize = 2;
const MOST_DESCRIBED_CHARS: usize = 500;

pub(crate) async fn find(services: &Services, actor: Actor, arguments: &Arguments) -> Result<Envelope<FindResult>> {
    let limit =
        arguments.get("limit", "a whole number from 1", |limit| limit.as_f64().filter(|limit| *limit >= 1.0))?;
    let find = FindOptions::plain(limit.map_or(USUAL_MATCHES, |limit| limit as usize), false);
    Ok(services.find(actor, arguments.required("request")?.into(), find).await)
}

pub(crate) async fn load(services: &Services, actor: Actor, arguments: &Arguments) -> Result<Envelope<LoadedSkill>> {
    let id = arguments.correlation_id()?;
    Ok(services.load(actor, arguments.required("name")?.into(), arguments.text("file")?.map(Into::into), id).await)
}

fn row(text: &mut String, skill: &Match) -> fmt::Result {
    writeln!(text, "- {}: {}", skill.name, clipped(&one_line(&skill.description), MOST_DESCRIBED_CHARS))?;
    if !skill.companions.is_empty() {
        writeln!(text, "  It goes together with {}.", some_of(&skill.companions, 10))?;
    }
    Ok(())
}

pub(crate) fn found(text: &mut String, envelope: &Envelope<FindResult>, found: &FindResult) -> fmt::Result {
    let id = envelope.correlation_id;
    if found.matches.is_empty() {
        writeln!(text, "No skill fits this request. Go on without one, unless one of the nearest plainly does.")?;
        found.nearest.iter().flatten().take(NEAREST_NAMED).try_for_each(|one| row(text, one))?;
        writeln!(text, "For load_skill and report_outcome, the correlation_id is {id}.")?;
    } else {
        let chance = envelope.confidence() * 100.0;
        writeln!(text, "Matches, best first. The chance that the first is the right one is {chance:.0}%.")?;
        found.matches.iter().try_for_each(|one| row(text, one))?;
        writeln!(text, "If one fits, call load_skill with its name and the correlation_id {id}.")?;
    }
    // Whether to download a model is no choice for an agent.
    notes(text, envelope, |lack| !matches!(lack, Degradation::ModelMissing | Degradation::ModelCannotRead))
}

pub(crate) fn loaded(text: &mut String, envelope: &Envelope<LoadedSkill>, skill: &LoadedSkill) -> fmt::Result {
    if let Some(path) = &skill.edits_moved_to {
        writeln!(text, "Tell the user that {}.", notice_of_moved_edits(&skill.name, path))?;
    }
    let Some(content) = &skill.content else {
        write!(text, "{} is not text, or is too large to show.", some_of(&skill.file, 1))?;
        return skill.path.iter().try_for_each(|path| write!(text, " It is at {}", path.display()));
    };
    notes(text, envelope, |lack| matches!(lack, Degradation::Deprecated | Degradation::MissingSuccessor))?;
    let card = skill.capability.as_ref().filter(|capability| capability.card == skill.file);
    if let Some(capability) = card {
        introduce_card(text, skill, capability)?;
    }
    let is_instructions = skill.file.as_ref().is_some_and(|file| file.as_str() == SKILL_MD);
    if is_instructions {
        introduce_skill(text, skill)?;
    }
    if !skill.companions.is_empty() {
        writeln!(text, "It goes together with {}, which load_skill gives too.", some_of(&skill.companions, 10))?;
    }
    if is_instructions || card.is_some() {
        let id = envelope.correlation_id;
        writeln!(text, "When the task is over, call report_outcome with the correlation_id {id}.\n")?;
    }
    text.write_str(content)
}

fn introduce_card(text: &mut String, skill: &LoadedSkill, capability: &CapabilityInfo) -> fmt::Result {
    if capability.skill != skill.name {
        writeln!(text, "This is the card {} of the skill {}.", skill.name, capability.skill)?;
        locate(text, skill.path.as_deref().and_then(Path::parent))?;
    }
    if !capability.also_read.is_empty() {
        writeln!(text, "If the task needs more, load_skill also gives: {}", some_of(&capability.also_read, 10))?;
    }
    Ok(())
}

fn introduce_skill(text: &mut String, skill: &LoadedSkill) -> fmt::Result {
    writeln!(text, "These are the instructions of the skill {}.", skill.name)?;
    locate(text, skill.folder.as_deref())?;
    if !skill.files.is_empty() {
        let scripts = match skill.folder {
            Some(_) => "Run any script of it with run_skill_script, and not in the shell.",
            None => "No script of it can be run from here; for that, the user installs the skill.",
        };
        writeln!(text, "{scripts}\nload_skill with `file` gives its other files: {}", some_of(&skill.files, 30))?;
    }
    Ok(())
}

fn locate(text: &mut String, folder: Option<&Path>) -> fmt::Result {
    folder.map_or(Ok(()), |folder| writeln!(text, "Its paths are relative to {}", folder.display()))
}
