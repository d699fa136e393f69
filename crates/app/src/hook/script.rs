//! Finds the script that a command runs, among the words of its interpreter.

use std::path::{Path, PathBuf};

use skillhold_install::Scope;
use skillhold_model::shell::program;
use skillhold_sandbox::Toolchain;

use super::line::{Command, Word, resolve_word};

/// The first is `.`, as [`program`] names it.
const INTERPRETERS: [&str; 15] =
    ["", "bash", "bun", "dash", "deno", "node", "perl", "php", "python", "ruby", "sh", "source", "tsx", "uv", "zsh"];
/// After one of these, a script is only parsed.
const CHECKS: [&str; 5] = ["-n", "--check", "py_compile", "compileall", "check"];

pub(super) struct ScriptCall<'a> {
    pub command: &'a Command,
    pub path: PathBuf,
    /// The words that start it: an interpreter, its options, and the script unless that is the input.
    pub head: &'a [Word],
    pub arguments: &'a [Word],
    /// Where it starts.
    pub folder: PathBuf,
    pub form: Form,
}

/// How the interpreter is given the script.
pub(super) enum Form {
    File,
    /// `python -m`, which found it under this folder.
    Module(PathBuf),
    Input,
}

impl<'a> ScriptCall<'a> {
    pub(super) fn of(scope: &Scope, command: &'a Command) -> Option<Self> {
        let words = &command.words;
        let first = &words.first()?.value;
        let folder = uv_directory(words)
            .map_or_else(|| command.folder.to_path_buf(), |named| resolve_word(scope, &command.folder, named));
        let script =
            |base: &Path, word: &str| Some(resolve_word(scope, base, word)).filter(|path| Toolchain::is_script(path));
        let module = |name: &str| {
            let searched = command.variables.iter().filter(|(name, _)| name == "PYTHONPATH");
            let roots = searched.flat_map(|(_, list)| list.split(':')).map(|root| resolve_word(scope, &folder, root));
            let stem = name.replace('.', "/");
            [folder.clone()].into_iter().chain(roots).find_map(|root| {
                let path =
                    script(&root, &format!("{stem}/__main__.py")).or_else(|| script(&root, &format!("{stem}.py")))?;
                Some((path, Form::Module(root)))
            })
        };
        let as_argument = |(at, [before, word]): (usize, &[Word; 2])| {
            let found = match before.value.as_str() {
                "-m" => module(&word.value),
                _ => script(&folder, &word.value).map(|path| (path, Form::File)),
            };
            Some((at + 2, found?))
        };
        let as_input = || {
            let path = script(&command.folder, &command.input.as_ref()?.value)?;
            let options = Vec::from_iter(words.iter().skip(1).take_while(|word| word.value.starts_with('-')));
            let length = options.iter().position(|word| word.value == "--").map_or(options.len(), |at| at + 1) + 1;
            // Unless as in `bash -s ARG < SCRIPT`, another word is the program, and the input only its data.
            let is_program =
                length == words.len() || options.iter().any(|word| matches!(word.value.as_str(), "-" | "-s"));
            is_program.then_some((length, (path, Form::Input)))
        };
        let (length, (path, form)) = if INTERPRETERS.contains(&program(first)) {
            words.array_windows().enumerate().find_map(as_argument).or_else(as_input)?
        } else {
            (1, (script(&folder, Some(first).filter(|first| first.contains('/'))?)?, Form::File))
        };
        let (head, arguments) = words.split_at_checked(length)?;
        let is_check = head.iter().any(|word| CHECKS.contains(&word.value.as_str()));
        (!is_check).then_some(Self { command, path, head, arguments, folder, form })
    }

    /// Whether the agent's own shell would run it.
    pub(super) fn is_sourced(&self) -> bool {
        self.head.first().is_some_and(|first| matches!(first.value.as_str(), "." | "source"))
    }

    /// The options that its interpreter is given, and that may change what it does.
    pub(super) fn options(&self) -> impl Iterator<Item = &str> {
        const PLAIN: [&str; 7] = ["-", "--", "-u", "-B", "-s", "-q", "--quiet"];
        let is_module = matches!(self.form, Form::Module(_));
        let options = self.head.iter().map(|word| word.value.split('=').next().unwrap_or_default());
        options.filter(move |word| {
            word.starts_with('-') && !PLAIN.contains(word) && *word != "--directory" && !(is_module && *word == "-m")
        })
    }
}

/// The folder that `uv` is told to change to. After a word that could be the script, the option is the script's own.
fn uv_directory(words: &[Word]) -> Option<&str> {
    words.first().filter(|first| program(&first.value) == "uv")?;
    let mut own = words.array_windows().take_while(|[word, _]| !word.value.ends_with(".py"));
    own.find_map(|[word, next]| match word.value.strip_prefix("--directory")? {
        "" => Some(next.value.as_str()),
        joined => joined.strip_prefix('='),
    })
}
