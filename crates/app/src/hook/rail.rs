//! The guide rail: keeps a well-meaning agent from going around the permissions. It is no wall, since
//! a shell line can hide anything from a parser.

use std::path::{Path, PathBuf};

use skillhold_install::{Host, State, locate, real_path};
use skillhold_model::{Error, Result, SKILL_MD, SkillName};
use skillhold_permit::PermissionKind;
use skillhold_sandbox::Toolchain;
use skillhold_store::InstallRecord;

use super::call::Call;
use super::reserved;
use super::shell::{self, program};
use crate::App;
use crate::installed::{Installed, Lookup};
use crate::routed_copy::copy_folder;

const INTERPRETERS: [&str; 15] =
    ["", "bash", "bun", "dash", "deno", "node", "perl", "php", "python", "ruby", "sh", "source", "tsx", "uv", "zsh"];
/// Programs that may look at a skill which must not be used, since they put none of it before the model.
const HARMLESS: [&str; 6] = ["git", "ls", "rm", "skillhold", "stat", "test"];

fn sentence(error: &Error) -> String {
    format!("Skillhold: {error}. Go on without it, and tell the user.")
}

/// A skill that the user names, as `/NAME` or in Codex `$NAME`, is loaded with no tool call.
pub(super) fn called(host: Host, prompt: &str) -> impl Iterator<Item = &str> {
    let words = || prompt.split_whitespace();
    let slashed = words().take(1).filter_map(|word| word.strip_prefix('/')).filter(|name| !name.contains('/'));
    slashed.chain(words().filter_map(|word| word.strip_prefix('$')).filter(move |_| host.id() == "codex").take(8))
}

impl App<'_> {
    pub(super) fn objection_to_call(&self, call: &Call) -> Result<Option<String>> {
        let cwd = &self.settings.cwd;
        match call {
            Call::Skill(name) => self.objection_to_skill(name),
            Call::Read(path) => self.objection_to_reading(&self.place(cwd, path)),
            Call::Write(paths) => {
                let is_policy = |path: PathBuf| self.gate().files.iter().any(|file| path.starts_with(real_path(file)));
                Ok(paths.iter().any(|path| is_policy(self.place(cwd, path))).then(|| reserved::USERS_OWN.to_owned()))
            }
            Call::Shell { line, folder } => self.objection_to_line(line, self.start_folder(folder.as_deref())),
        }
    }

    fn start_folder(&self, named: Option<&str>) -> PathBuf {
        named.map_or_else(|| self.settings.cwd.clone(), |folder| self.place(&self.settings.cwd, folder))
    }

    pub(super) fn objection_to_prompt(&self, host: Host, prompt: &str) -> Result<Option<String>> {
        called(host, prompt).map(|name| self.objection_to_skill(name)).find_map(Result::transpose).transpose()
    }

    /// The skill that a tool call puts before the model: by a host's own tool, or by reading its `SKILL.md`.
    pub(super) fn activated(&self, call: &Call) -> Option<String> {
        let (words, folder) = match call {
            Call::Skill(name) => return Some(name.clone()).filter(|name| !name.contains(':')),
            Call::Read(path) => (vec![path.clone()], None),
            Call::Shell { line, folder } if line.contains(SKILL_MD) => {
                (shell::commands(line).concat(), folder.as_deref())
            }
            Call::Shell { .. } | Call::Write(_) => return None,
        };
        let folder = self.start_folder(folder);
        let mut pages = words.iter().filter(|word| word.ends_with(SKILL_MD));
        pages.find_map(|page| Some(self.owner(&self.place(&folder, page)).ok()??.1.to_string()))
    }

    fn objection_to_skill(&self, name: &str) -> Result<Option<String>> {
        // `PLUGIN:NAME` is a plugin's, and none of ours.
        let Some(name) = SkillName::from_words(name).ok().filter(|_| !name.contains(':')) else { return Ok(None) };
        Ok(self.objection(&self.seek(&self.settled_ledger()?, &name)?))
    }

    fn objection(&self, lookup: &Lookup) -> Option<String> {
        match lookup {
            Lookup::Disabled(error) => Some(sentence(error)),
            Lookup::Installed(skill) => {
                self.gate().admit_use(&skill.scope, &skill.name, &skill.held).err().as_ref().map(sentence)
            }
            // A clone can have its files, though no plan here would install them.
            Lookup::Unsynced(_, scope, name) if self.gate().minds_installs() => {
                let ledger = self.settled_ledger().ok()?;
                let checkout = self.identity_of(scope, &ledger).ok()?.checkout;
                let locked = State::read(scope, &ledger, &checkout).ok()?.lock.remove(name)?;
                let claimed =
                    InstallRecord { source: locked.request.source.to_string(), ..InstallRecord::of(locked.pin.digest) };
                self.gate().admit_use(scope, name, &claimed).err().as_ref().map(sentence)
            }
            Lookup::Unsynced(..) | Lookup::Unknown => None,
        }
    }

    fn objection_to_reading(&self, path: &Path) -> Result<Option<String>> {
        Ok(self.owner(path)?.and_then(|(lookup, ..)| self.objection(&lookup)))
    }

    fn objection_to_line(&self, line: &str, mut cwd: PathBuf) -> Result<Option<String>> {
        for words in shell::commands(line) {
            let Some((first, rest)) = words.split_first() else { continue };
            if let Some(objection) = reserved::objection(first, rest) {
                return Ok(Some(objection.to_owned()));
            }
            if matches!(first.as_str(), "cd" | "pushd") {
                cwd = self.place(&cwd, rest.last().map_or("~", String::as_str));
                continue;
            }
            let is_path =
                |word: &&String| !HARMLESS.contains(&program(first)) && word.contains(['/', '.']) && word.len() < 4096;
            for word in words.iter().filter(is_path) {
                if let Some(objection) = self.objection_to_reading(&self.place(&cwd, word))? {
                    return Ok(Some(objection));
                }
            }
            if let Some(steer) = self.steering(&words, &cwd)? {
                return Ok(Some(steer));
            }
        }
        Ok(None)
    }

    /// What to run in place of `words`, if they run a managed skill's script.
    fn steering(&self, words: &[String], cwd: &Path) -> Result<Option<String>> {
        let Some(first) = words.first() else { return Ok(None) };
        let is_check =
            |word: &String| matches!(word.as_str(), "-n" | "--check" | "py_compile" | "compileall" | "check");
        let is_interpreted = INTERPRETERS.contains(&program(first));
        let file = |(at, word): (usize, &String)| {
            let is_module = at > 0 && words.get(at - 1).is_some_and(|option| option == "-m");
            let path =
                self.place(cwd, &if is_module { format!("{}.py", word.replace('.', "/")) } else { word.clone() });
            Toolchain::is_script(&path).then_some((at, path))
        };
        let mut candidates = words
            .iter()
            .enumerate()
            .filter(|(at, word)| if is_interpreted { *at > 0 } else { *at == 0 && word.contains('/') });
        let Some((at, path)) = candidates.find_map(file).filter(|(at, _)| !words.iter().take(*at).any(is_check)) else {
            return Ok(None);
        };
        let Some((lookup, name, script)) = self.owner(&path)? else { return Ok(None) };
        if matches!(lookup, Lookup::Installed(_)) && self.may_run_unconfined(&name) {
            return Ok(None);
        }
        let script = script.to_string_lossy();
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
    fn may_run_unconfined(&self, name: &SkillName) -> bool {
        let allowed = self.settled_ledger().and_then(|ledger| {
            let subject = self.inspected(&ledger, name.as_str())?.subject;
            let mut grants = self.grants(&ledger, subject.digest)?;
            grants.all.retain(|grant| !grant.once);
            let gate = self.gate();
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
    fn owner(&self, path: &Path) -> Result<Option<(Lookup, SkillName, PathBuf)>> {
        let Some(folder) = path.ancestors().skip(1).find(|folder| folder.join(SKILL_MD).is_file()) else {
            return Ok(None);
        };
        let Some(name) = folder.file_name().and_then(|name| name.to_str()?.parse::<SkillName>().ok()) else {
            return Ok(None);
        };
        let lookup = self.seek(&self.settled_ledger()?, &name)?;
        // The folder that a skill was added from is its author's, and no business of ours.
        let is_cached = |installed: &Installed| {
            folder.starts_with(real_path(&copy_folder(&self.settings.folders.cache, installed.held.stored_copy())))
        };
        let is_placed = self
            .scopes()
            .any(|scope| Host::all().any(|host| scope.folders(host).iter().any(|own| folder.parent() == Some(own))));
        let is_ours = match &lookup {
            Lookup::Installed(installed) if is_cached(installed) => true,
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

    fn place(&self, cwd: &Path, word: &str) -> PathBuf {
        let project = self.scope.project.to_string_lossy();
        let known = [("HOME", "~"), ("PWD", "."), ("CLAUDE_PROJECT_DIR", &project)];
        let expand = |(name, value): &(&str, &str)| {
            let rest = word.strip_prefix(&format!("${name}")).or_else(|| word.strip_prefix(&format!("${{{name}}}")))?;
            Some(format!("{value}{rest}"))
        };
        locate(cwd, &self.scope.machine.home, known.iter().find_map(expand).as_deref().unwrap_or(word))
    }
}
