//! The agent's own line, with `skillhold run` in place of each interpreter and script. Its `cd`s, pipes, redirections
//! and variables stay as they were typed, so the shell gives them the same meaning.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use skillhold_install::{Scope, ScopeKind, may_be_cloned, real_path};
use skillhold_model::shell::program;
use skillhold_model::slashed;
use skillhold_model::text::some_of;
use skillhold_os::programs::find_program;
use skillhold_sandbox::Toolchain;

use super::line::{Edit, LONGEST_PATH, Line, Word, resolve_word};
use super::owner::SkillFile;
use super::script::{Form, ScriptCall};
use crate::context::Context;
use crate::inventory::Lookup;

const PROGRAM: &str = "skillhold";
/// These would take our name for a package to download.
const PACKAGE_RUNNERS: [&str; 3] = ["bunx", "npx", "uvx"];
/// Of a longer line, such as one that writes a file, only the changes are shown.
const LONGEST_SHOWN: usize = 4000;
const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

pub(super) struct Suggestion<'a> {
    cx: &'a Context<'a>,
    line: &'a Line,
    skills: BTreeSet<String>,
    edits: Vec<Edit>,
    /// How the result differs from what was typed.
    notes: Vec<String>,
}

fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

fn quoted_path(path: &Path) -> String {
    quoted(&slashed(path))
}

/// Splits `--option=VALUE` after the `=`. Any other word is all value.
fn split_option(word: &str) -> (&str, &str) {
    word.split_at(word.find('=').filter(|_| word.starts_with('-')).map_or(0, |at| at + 1))
}

/// Whether `word` is a path from `folder`. A bare name of no file could be anything, such as a subcommand.
fn is_relative_path(folder: &Path, word: &str) -> bool {
    if word.is_empty() || word.len() >= LONGEST_PATH || word.starts_with(['/', '~', '$', '`', '-']) {
        return false;
    }
    match word.split_once('/') {
        Some((top, _)) => folder.join(top).is_dir(),
        None => folder.join(word).is_file() || matches!(word, "." | ".."),
    }
}

impl<'a> Suggestion<'a> {
    pub(super) fn new(cx: &'a Context<'a>, line: &'a Line) -> Self {
        Self { cx, line, skills: BTreeSet::new(), edits: Vec::new(), notes: Vec::new() }
    }

    pub(super) fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// `is_restricted` is whether a rule denies the skill something, which another project's policy may not.
    pub(super) fn replace(&mut self, call: &ScriptCall<'_>, script: &SkillFile, is_restricted: bool) {
        let command = call.command;
        let runner = command.wrappers.iter().find(|word| PACKAGE_RUNNERS.contains(&program(&word.written)));
        let (Some(first), Some(last)) = (runner.or(call.head.first()), call.head.last()) else { return };
        let folder =
            if self.can_stay(call, script, is_restricted) { call.folder.clone() } else { self.move_to_project(call) };

        let mut words = self.environment(call);
        words.push(self.program());
        if *folder != *command.folder {
            words.extend(["-C".into(), quoted_path(&folder)]);
        }
        words.extend(script.hidden_in.as_ref().map(|_| "-g".into()));
        words.extend(["run".into(), script.name.to_string(), quoted_path(&script.inner)]);
        if self.may_get_arguments(call, last) {
            words.push("--".into());
        }
        self.edits.push(command.edit(first.span.start..last.span.end, words.join(" ")));
        if let (Form::Input, Some(input)) = (&call.form, &command.input) {
            self.edits.push(command.edit(input.span.clone(), String::new()));
        }
        self.skills.insert(script.name.to_string());
        self.note_differences(call);
    }

    fn program(&self) -> String {
        let settings = &self.cx.settings;
        find_program(&settings.environment.0, PROGRAM).map_or_else(|| quoted_path(&settings.binary), |_| PROGRAM.into())
    }

    /// Arguments can also come after a redirection, or from `xargs`.
    fn may_get_arguments(&self, call: &ScriptCall<'_>, last: &Word) -> bool {
        let rest = self.line.typed(call.command, last.span.end..).trim_start_matches(' ');
        let goes_on = !rest.is_empty() && !rest.starts_with([';', '&', '|', ')', '\n']);
        !call.arguments.is_empty()
            || (goes_on && !matches!(call.form, Form::Input))
            || call.command.wrappers.iter().any(|word| program(&word.written) == "xargs")
    }

    /// Whether `run` would find the skill and the script's files from the folder that the script starts in. That
    /// folder decides which project `run` works in.
    fn can_stay(&self, call: &ScriptCall<'_>, script: &SkillFile, is_restricted: bool) -> bool {
        let scope = &self.cx.scope;
        let there = Scope::new(&call.folder, None, scope.machine.clone()).project;
        let is_known = call.folder.is_dir() || !call.folder.to_string_lossy().contains(['$', '`']);
        if there == scope.project && is_known {
            return true;
        }
        let is_users = matches!(&script.lookup, Lookup::Installed(skill) if skill.scope.kind == ScopeKind::User);
        let is_left_behind = |word: &Word| {
            let path = resolve_word(scope, &call.folder, split_option(&word.value).1);
            path.starts_with(&scope.project) && !path.starts_with(&there)
        };
        is_users
            && !is_restricted
            && !call.folder.starts_with(&script.folder)
            && !call.arguments.iter().any(is_left_behind)
    }

    /// Makes the arguments independent of the folder, and returns the agent's own.
    fn move_to_project(&mut self, call: &ScriptCall<'_>) -> PathBuf {
        let folder = real_path(&self.cx.settings.cwd);
        if folder == call.folder {
            return folder;
        }
        for word in call.arguments {
            if let Some(new) = self.made_absolute(call, word) {
                self.edits.push(call.command.edit(word.span.clone(), new));
            }
        }
        self.note(format!("The script starts in {}, so check any relative path that is left.", folder.display()));
        folder
    }

    fn made_absolute(&self, call: &ScriptCall<'_>, word: &Word) -> Option<String> {
        let (option, value) = split_option(&word.value);
        let typed = self.line.typed(call.command, word.span.clone());
        // The shell expands a wildcard in its own folder, so what it finds there is a relative path.
        let is_pattern = option.is_empty() && typed.contains(['*', '?']) && !typed.contains(['\'', '"', '\\', ':']);
        let matches_here = is_pattern && !value.contains('/') && !value.starts_with(['$', '-']);
        if !matches_here && !is_relative_path(&call.folder, value) {
            return None;
        }
        if value.contains(WILDCARDS) || value.contains(['$', '`']) {
            return Some(format!("{option}{}/{}", quoted_path(&call.folder), typed.strip_prefix(option)?));
        }
        let ending = if value.ends_with('/') { "/" } else { "" };
        Some(format!("{option}{}{ending}", quoted_path(&resolve_word(&self.cx.scope, &call.folder, value))))
    }

    /// The words that give `run` the Python packages which the command would have had.
    fn environment(&self, call: &ScriptCall<'_>) -> Vec<String> {
        let mut words = Vec::new();
        let interpreter = call.head.first().map(|word| word.value.as_str()).filter(|word| program(word) == "python");
        let venv = interpreter.and_then(|path| Some(path.rsplit_once("/bin/")?.0));
        let venv = venv.map(|folder| resolve_word(&self.cx.scope, &call.command.folder, folder));
        // Its code would run with the skill's grants, so it must not have come with a clone.
        if let Some(venv) = venv.filter(|folder| folder.join("pyvenv.cfg").is_file() && !may_be_cloned(folder)) {
            words.push(format!("VIRTUAL_ENV={}", quoted_path(&venv)));
        }
        // `run` ignores a relative entry, and itself adds the skill's folder only for a package with `__init__.py`.
        let given = call.command.variables.iter().filter(|(name, _)| name == "PYTHONPATH");
        let given = given.flat_map(|(_, list)| list.split(':')).filter(|entry| !entry.contains(['$', '`']));
        let mut roots = Vec::from_iter(given.map(|entry| resolve_word(&self.cx.scope, &call.folder, entry)));
        if let Form::Module(root) = &call.form
            && !roots.contains(root)
            && !call.path.with_file_name("__init__.py").is_file()
        {
            roots.insert(0, root.clone());
        }
        if !roots.is_empty() {
            words.push(format!("PYTHONPATH={}", Vec::from_iter(roots.iter().map(|root| quoted_path(root))).join(":")));
        }
        if !words.is_empty() {
            words.insert(0, "env".into());
        }
        words
    }

    fn note_differences(&mut self, call: &ScriptCall<'_>) {
        let options = Vec::from_iter(call.options().map(|option| format!("`{option}`")));
        if !options.is_empty() {
            let options = some_of(options, 4);
            self.note(format!("Its `#!` line or extension picks the interpreter, which does not get {options}."));
        }
        let withheld = call.command.variables.iter().filter(|(name, _)| !Toolchain::passes(name));
        let withheld = Vec::from_iter(withheld.map(|(name, _)| format!("identity.env.read:{name}")));
        if !withheld.is_empty() {
            self.note(format!("To see the variables that you set, it needs {}.", some_of(withheld, 4)));
        }
        if call.is_sourced() {
            self.note("What it defines does not reach your shell.".into());
        }
    }

    pub(super) fn message(self) -> String {
        let noun = if self.skills.len() == 1 { "skill" } else { "skills" };
        let skills = some_of(&self.skills, 4);
        let notes = String::from_iter(self.notes.iter().map(|note| format!(" {note}")));
        let start = format!(
            "Skillhold runs the scripts of the {noun} {skills} in a sandbox, so nothing in this command was run.{notes} \
             Call its run_skill_script tool, or"
        );
        let mut line = self.line.edited(&self.edits);
        if line.len() > LONGEST_SHOWN {
            let change = |edit: &Edit| format!("\n- `{}` becomes `{}`", self.line.replaced_by(edit), edit.new);
            return format!(
                "{start} repeat the command with these changes:{}",
                String::from_iter(self.edits.iter().map(change))
            );
        }
        // Then it works whether or not the agent gives its tool the same folder again.
        if self.line.start != real_path(&self.cx.settings.cwd) {
            line = format!("cd {} && {line}", quoted_path(&self.line.start));
        }
        format!("{start} run this instead:\n\n{line}")
    }
}
