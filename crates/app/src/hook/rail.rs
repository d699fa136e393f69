//! The guide rail: keeps a well-meaning agent from going around the permissions. It is no wall, since
//! a shell line can hide anything from a parser.

use std::path::{Path, PathBuf};

use crate::inventory::as_installed;
use skillhold_audit::shell_commands;
use skillhold_install::{Host, LockSummary, PLUGIN_MANIFEST, Scope, locate, read_lock, real_path};
use skillhold_model::shell::program;
use skillhold_model::{Error, Result, SKILL_MD, SkillName};
use skillhold_permit::PermissionKind;
use skillhold_sandbox::{Sandbox, SandboxLevel, Toolchain};

use super::call::Call;
use super::reserved;
use crate::context::Context;
use crate::inventory::{Installed, Lookup, claimed_record, copy_folder, find_installed, inspect_installed};
use crate::permits::read_grants;

const INTERPRETERS: [&str; 15] =
    ["", "bash", "bun", "dash", "deno", "node", "perl", "php", "python", "ruby", "sh", "source", "tsx", "uv", "zsh"];
/// Programs that may look at a skill which must not be used, since they put none of it before the model.
pub(crate) const HARMLESS: [&str; 6] = ["git", "ls", "rm", "skillhold", "stat", "test"];

fn sentence(error: &Error) -> String {
    format!("Skillhold: {error}. Go on without it, and tell the user.")
}

/// A skill that the user names, as `/NAME` or in Codex `$NAME`, is loaded with no tool call.
pub(crate) fn called(host: Host, prompt: &str) -> impl Iterator<Item = &str> {
    let words = || prompt.split_whitespace();
    let slashed = words().take(1).filter_map(|word| word.strip_prefix('/')).filter(|name| !name.contains('/'));
    slashed.chain(words().filter_map(|word| word.strip_prefix('$')).filter(move |_| host.id() == "codex").take(8))
}

pub(super) fn objection_to_call(cx: &Context<'_>, call: &Call) -> Result<Option<String>> {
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
        Call::Shell { line, folder } => objection_to_line(cx, line, start_folder(cx, folder.as_deref())),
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
    pages.find_map(|page| Some(owning_skill(cx, &resolve_word(&cx.scope, &folder, page)).ok()??.1.to_string()))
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
    Ok(owning_skill(cx, path)?.and_then(|(lookup, ..)| objection_to_use(cx, &lookup)))
}

fn objection_to_line(cx: &Context<'_>, line: &str, mut cwd: PathBuf) -> Result<Option<String>> {
    for words in shell_commands(line) {
        let Some((first, rest)) = words.split_first() else { continue };
        if let Some(objection) = reserved::objection(first, rest) {
            return Ok(Some(objection.to_owned()));
        }
        if matches!(first.as_str(), "cd" | "pushd") {
            cwd = resolve_word(&cx.scope, &cwd, rest.last().map_or("~", String::as_str));
            continue;
        }
        let is_path = |word: &&String| {
            !HARMLESS.contains(&program(first)) && word.contains(['/', '\\', '.']) && word.len() < 4096
        };
        for word in words.iter().filter(is_path) {
            if let Some(objection) = objection_to_reading(cx, &resolve_word(&cx.scope, &cwd, word))? {
                return Ok(Some(objection));
            }
        }
        if let Some(steer) = steering(cx, &words, &cwd)? {
            return Ok(Some(steer));
        }
    }
    Ok(None)
}

/// What to run in place of `words`, if they run a managed skill's script.
fn steering(cx: &Context<'_>, words: &[String], cwd: &Path) -> Result<Option<String>> {
    let Some(first) = words.first() else { return Ok(None) };
    let is_check = |word: &String| matches!(word.as_str(), "-n" | "--check" | "py_compile" | "compileall" | "check");
    let is_interpreted = INTERPRETERS.contains(&program(first));
    let file = |(at, word): (usize, &String)| {
        let is_module = at > 0 && words.get(at - 1).is_some_and(|option| option == "-m");
        let path = resolve_word(
            &cx.scope,
            cwd,
            &if is_module { format!("{}.py", word.replace('.', "/")) } else { word.clone() },
        );
        Toolchain::is_script(&path).then_some((at, path))
    };
    let mut candidates = words
        .iter()
        .enumerate()
        .filter(|(at, word)| if is_interpreted { *at > 0 } else { *at == 0 && word.contains('/') });
    let Some((at, path)) = candidates.find_map(file).filter(|(at, _)| !words.iter().take(*at).any(is_check)) else {
        return Ok(None);
    };
    let Some((lookup, name, script)) = owning_skill(cx, &path)? else { return Ok(None) };
    if matches!(lookup, Lookup::Installed(_)) && may_run_unconfined(cx, &name) {
        return Ok(None);
    }
    // With no sandbox here, `run` would only refuse. The host's own prompt decides, unless the policy forbids that.
    if matches!(Sandbox::level(&cx.settings.binary), SandboxLevel::None { .. }) {
        let Lookup::Installed(skill) = &lookup else { return Ok(None) };
        return Ok(cx
            .gate()
            .rule_against_unconfined(&as_installed(&skill.scope, &name, &skill.held))
            .as_ref()
            .map(sentence));
    }
    let script = skillhold_model::slashed(script);
    let arguments = words.iter().skip(at + 1).map(String::as_str);
    let command = ["skillhold", "run", name.as_str(), &script]
        .into_iter()
        .chain((at + 1 < words.len()).then_some("--"))
        .chain(arguments);
    Ok(Some(format!(
        "Skillhold runs the scripts of the skill {name} in a sandbox. From a folder of the project, \
         run `{}` instead, or call its run_skill_script tool.",
        shlex::try_join(command).unwrap_or_default()
    )))
}

/// A grant for one run is not for this, since nothing here would spend it.
fn may_run_unconfined(cx: &Context<'_>, name: &SkillName) -> bool {
    let allowed = cx.settled_ledger().and_then(|ledger| {
        let subject = inspect_installed(cx, &ledger, name.as_str())?.subject;
        let mut grants = read_grants(cx, &ledger, subject.digest)?;
        grants.all.retain(|grant| !grant.once);
        let gate = cx.gate();
        let capability = PermissionKind::NoSandbox;
        let decision = gate.decide_with(&capability.into(), &subject, &grants);
        match gate.refusal_of_unconfined(&subject, &decision) {
            Some(_) => Ok(false),
            None => gate.log_one(capability, &subject, &decision).map(|()| true),
        }
    });
    allowed.unwrap_or(false)
}

/// The managed skill that has the file `path`, and the way from its folder to that.
fn owning_skill(cx: &Context<'_>, path: &Path) -> Result<Option<(Lookup, SkillName, PathBuf)>> {
    let is_plugin = |folder: &&Path| {
        folder.parent().is_some_and(|all| all.ends_with("skills")) && folder.join(PLUGIN_MANIFEST).is_file()
    };
    let folders = || path.ancestors().skip(1);
    let Some(folder) = folders().find(is_plugin).or_else(|| folders().find(|folder| folder.join(SKILL_MD).is_file()))
    else {
        return Ok(None);
    };
    let Some(name) = folder.file_name().and_then(|name| name.to_str()?.parse::<SkillName>().ok()) else {
        return Ok(None);
    };
    let lookup = find_installed(cx, &cx.settled_ledger()?, &name)?;
    // The folder that a skill was added from is its author's, unless hosts read it in place.
    let is_cached = |installed: &Installed| {
        folder.starts_with(real_path(&copy_folder(&cx.settings.folders.cache, installed.held.stored_copy())))
    };
    let is_read_in_place = |Installed { scope, held, .. }: &Installed| {
        held.in_place.as_ref().is_some_and(|own| scope.recorded(own) == folder)
    };
    let is_placed = cx
        .scopes()
        .any(|scope| Host::all().any(|host| scope.read_folders(host).any(|own| folder.parent() == Some(own))));
    let is_ours = match &lookup {
        Lookup::Installed(installed) if is_cached(installed) || is_read_in_place(installed) => true,
        Lookup::Installed(installed)
            if installed.held.origin.as_ref().is_some_and(|origin| Path::new(&origin.to_string()) == folder) =>
        {
            false
        }
        Lookup::Unknown => false,
        _ => is_placed,
    };
    Ok(path.strip_prefix(folder).ok().filter(|_| is_ours).map(|inner| (lookup, name, inner.to_owned())))
}

fn resolve_word(scope: &Scope, cwd: &Path, word: &str) -> PathBuf {
    let project = scope.project.to_string_lossy();
    let known = [("HOME", "~"), ("PWD", "."), ("CLAUDE_PROJECT_DIR", &project)];
    let expand = |(name, value): &(&str, &str)| {
        let rest = word.strip_prefix(&format!("${name}")).or_else(|| word.strip_prefix(&format!("${{{name}}}")))?;
        Some(format!("{value}{rest}"))
    };
    locate(cwd, &scope.machine.home, known.iter().find_map(expand).as_deref().unwrap_or(word))
}
