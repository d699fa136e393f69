//! The guide rail: keeps a well-meaning agent from going around the permissions. It is no wall, since
//! a shell line can hide anything from a parser.

use std::path::{Path, PathBuf};

use skillhold_audit::shell_commands;
use skillhold_install::connection::Guard;
use skillhold_install::{Host, LockSummary, Scope, read_lock, real_path};
use skillhold_model::shell::program;
use skillhold_model::{Error, Result, SKILL_MD, SkillName};

use super::call::Call;
use super::line::{LONGEST_PATH, Line, resolve_word};
use super::owner::owning_skill;
use super::{reserved, steering};
use crate::context::Context;
use crate::inventory::{Lookup, claimed_record, find_installed};

/// Programs that may look at a skill which must not be used, since they put none of it before the model.
pub(crate) const HARMLESS: [&str; 6] = ["git", "ls", "rm", "skillhold", "stat", "test"];

pub(super) fn sentence(error: &Error) -> String {
    format!("Skillhold: {error}. Go on without it, and tell the user.")
}

/// A skill that the user names, as `/NAME` or in Codex `$NAME`, is loaded with no tool call.
pub(crate) fn called(host: Host, prompt: &str) -> impl Iterator<Item = &str> {
    let words = || prompt.split_whitespace();
    let slashed = words().take(1).filter_map(|word| word.strip_prefix('/')).filter(|name| !name.contains('/'));
    slashed.chain(words().filter_map(|word| word.strip_prefix('$')).filter(move |_| host.id() == "codex").take(8))
}

pub(super) fn objection_to_call(cx: &Context<'_>, guard: Guard, call: &Call) -> Result<Option<String>> {
    let cwd = &cx.settings.cwd;
    match call {
        Call::Skill(name) => objection_to_skill(cx, name),
        Call::Read(path) => objection_to_reading(cx, &resolve_word(&cx.scope, cwd, path)),
        Call::Write(paths) => {
            let is_policy = |path: PathBuf| cx.gate().files.iter().any(|file| path.starts_with(real_path(file)));
            Ok(paths
                .iter()
                .any(|path| is_policy(resolve_word(&cx.scope, cwd, path)))
                .then(|| reserved::USERS_OWN.to_owned()))
        }
        Call::Shell { line, folder } => {
            objection_to_line(cx, guard, &Line::parse(&cx.scope, line, &start_folder(cx, folder.as_deref()))?)
        }
    }
}

fn start_folder(cx: &Context<'_>, named: Option<&str>) -> PathBuf {
    named.map_or_else(|| cx.settings.cwd.clone(), |folder| resolve_word(&cx.scope, &cx.settings.cwd, folder))
}

pub(super) fn objection_to_prompt(cx: &Context<'_>, host: Host, prompt: &str) -> Result<Option<String>> {
    called(host, prompt).map(|name| objection_to_skill(cx, name)).find_map(Result::transpose).transpose()
}

/// The skill that a tool call puts before the model: by a host's own tool, or by reading its `SKILL.md`.
pub(super) fn activated(cx: &Context<'_>, call: &Call) -> Option<String> {
    let (words, folder) = match call {
        Call::Skill(name) => return Some(name.clone()).filter(|name| !name.contains(':')),
        Call::Read(path) => (vec![path.clone()], None),
        Call::Shell { line, folder } if line.contains(SKILL_MD) => (shell_commands(line).concat(), folder.as_deref()),
        Call::Shell { .. } | Call::Write(_) => return None,
    };
    let folder = start_folder(cx, folder);
    let mut pages = words.iter().filter(|word| word.ends_with(SKILL_MD));
    pages.find_map(|page| Some(owning_skill(cx, &resolve_word(&cx.scope, &folder, page)).ok()??.name.to_string()))
}

fn objection_to_skill(cx: &Context<'_>, name: &str) -> Result<Option<String>> {
    let (name, is_of_plugin) = name.split_once(':').map_or((name, false), |(plugin, _)| (plugin, true));
    let Ok(name) = SkillName::from_words(name) else { return Ok(None) };
    // `PLUGIN:NAME` is ours only if that plugin is.
    let is_plugin = |scope: Scope| {
        LockSummary::of(&scope, &name).is_ok_and(|locked| locked.is_some_and(|one| one.plugin.is_some()))
    };
    if is_of_plugin && !cx.scopes().any(is_plugin) {
        return Ok(None);
    }
    Ok(objection_to_use(cx, &find_installed(cx, &cx.settled_ledger()?, &name)?))
}

fn objection_to_use(cx: &Context<'_>, lookup: &Lookup) -> Option<String> {
    match lookup {
        Lookup::Disabled(error) => Some(sentence(error)),
        Lookup::Installed(skill) => {
            cx.gate().admit_use(&skill.scope, &skill.name, &skill.held).err().as_ref().map(sentence)
        }
        // A clone can have its files, though no plan here would install them.
        Lookup::Unsynced(_, scope, name) if cx.gate().minds_installs() => {
            let claimed = claimed_record(scope, &read_lock(scope).ok()?.remove(name)?);
            cx.gate().admit_use(scope, name, &claimed).err().as_ref().map(sentence)
        }
        Lookup::Unsynced(..) | Lookup::Unknown => None,
    }
}

fn objection_to_reading(cx: &Context<'_>, path: &Path) -> Result<Option<String>> {
    Ok(owning_skill(cx, path)?.and_then(|file| objection_to_use(cx, &file.lookup)))
}

fn objection_to_line(cx: &Context<'_>, guard: Guard, line: &Line) -> Result<Option<String>> {
    for command in &line.commands {
        let written = Vec::from_iter(command.words.iter().map(|word| word.written.clone()));
        let Some((first, rest)) = written.split_first() else { continue };
        if let Some(objection) = reserved::objection(first, rest) {
            return Ok(Some(objection.to_owned()));
        }
        if HARMLESS.contains(&program(first)) {
            continue;
        }
        let words = command.words.iter().chain(&command.input);
        for word in words.filter(|word| word.value.contains(['/', '\\', '.']) && word.value.len() < LONGEST_PATH) {
            if let Some(objection) = objection_to_reading(cx, &resolve_word(&cx.scope, &command.folder, &word.value))? {
                return Ok(Some(objection));
            }
        }
    }
    steering::objection(cx, guard, line)
}
