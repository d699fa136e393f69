//! A shell line as its commands, each with the folder that it runs in and its place in the text, so that one can be
//! replaced while the rest stays as it was typed. A line that is too much work is an error, never read in part.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use skillhold_install::{Scope, as_written, locate, real_path, repository_top};
use skillhold_model::shell::{is_wrapper, is_wrappers_word, program};
use skillhold_model::{Result, err};
use tree_sitter::{Node, Parser};

pub(super) const LONGEST_PATH: usize = 4096;
/// Programs that run an argument as a shell line.
const SHELLS: [&str; 8] = ["bash", "dash", "eval", "script", "sh", "su", "tmux", "zsh"];
/// Each level is parsed again, so the time grows with this as a power.
const MOST_NESTED_SHELLS: usize = 4;
/// Of `cd`s and inner shells together. A host lets a call go ahead if the hook takes too long over it.
const MOST_DETOURS: usize = 500;
/// Each subshell gets a copy of `pushd`'s stack.
const MOST_PUSHED: usize = 32;

pub(super) struct Word {
    /// Without its quotes.
    pub written: String,
    /// The same, with the variables filled in whose values are known.
    pub value: String,
    pub span: Range<usize>,
}

pub(super) struct Command {
    /// Which text of the line its spans are in.
    text: usize,
    /// Programs such as `timeout`, with their own arguments.
    pub wrappers: Vec<Word>,
    pub words: Vec<Word>,
    /// The variables that are set for this command alone.
    pub variables: Vec<(String, String)>,
    /// The file that is redirected into it. Its span includes the `<`.
    pub input: Option<Word>,
    pub folder: Rc<Path>,
}

/// The line itself, or one that it hands to another shell.
struct Text {
    text: String,
    /// The text and the word that have it.
    quoted_in: Option<(usize, Range<usize>)>,
}

pub(super) struct Line {
    /// An inner text comes after the one that has it.
    texts: Vec<Text>,
    /// In the order in which they run, but for those that only change the folder.
    pub commands: Vec<Command>,
    pub start: PathBuf,
}

pub(super) struct Edit {
    text: usize,
    span: Range<usize>,
    pub new: String,
}

impl Command {
    pub(super) fn edit(&self, span: Range<usize>, new: String) -> Edit {
        Edit { text: self.text, span, new }
    }
}

impl Line {
    pub(super) fn parse(scope: &Scope, text: &str, start: &Path) -> Result<Self> {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).map_err(|cause| err!(Usage, "{cause}"))?;
        let here = Folder { logical: start.into(), real: real_path(start).into() };
        let line = Self { texts: Vec::new(), commands: Vec::new(), start: here.real.to_path_buf() };
        let folders = Folders { previous: here.clone(), here, pushed: Vec::new() };
        let mut reader = Reader { scope, parser, line, folders, variables: BTreeMap::new(), detours: 0 };
        reader.read(text, None, 0)?;
        Ok(reader.line)
    }

    /// What `command`'s text has at `span`, as it was typed.
    pub(super) fn typed(&self, command: &Command, span: impl std::slice::SliceIndex<str, Output = str>) -> &str {
        self.texts.get(command.text).and_then(|one| one.text.get(span)).unwrap_or_default()
    }

    pub(super) fn replaced_by(&self, edit: &Edit) -> &str {
        self.texts.get(edit.text).and_then(|one| one.text.get(edit.span.clone())).unwrap_or_default()
    }

    /// The whole line after `edits`.
    pub(super) fn edited(&self, edits: &[Edit]) -> String {
        let mut by_text = BTreeMap::<usize, Vec<(Range<usize>, String)>>::new();
        for edit in edits {
            by_text.entry(edit.text).or_default().push((edit.span.clone(), edit.new.clone()));
        }
        while let Some((at, changes)) = by_text.pop_last() {
            let Some(Text { text, quoted_in }) = self.texts.get(at) else { break };
            let new = spliced(text, changes);
            let Some((outer, span)) = quoted_in.clone() else { return new };
            let word = self.texts.get(outer).and_then(|one| one.text.get(span.clone())).unwrap_or_default();
            by_text.entry(outer).or_default().push((span, quoted_like(word, &new)));
        }
        self.texts.first().map(|one| one.text.clone()).unwrap_or_default()
    }
}

/// Of changes that overlap, the first is made.
fn spliced(text: &str, mut changes: Vec<(Range<usize>, String)>) -> String {
    changes.sort_by_key(|(span, _)| span.start);
    let mut new = String::new();
    let mut done = 0;
    for (span, replacement) in changes {
        let Some(kept) = text.get(done..span.start) else { continue };
        new.extend([kept, &replacement]);
        done = span.end;
    }
    new + text.get(done..).unwrap_or_default()
}

/// `text` as a word in place of `old`. The outer shell must go on expanding what it did in double quotes.
fn quoted_like(old: &str, text: &str) -> String {
    if old.starts_with('"') && !old.contains("\\$") && !old.contains("\\`") {
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

#[derive(Clone)]
struct Folder {
    /// With no link followed, which is how `cd ..` sees it.
    logical: Rc<Path>,
    real: Rc<Path>,
}

#[derive(Clone)]
struct Folders {
    here: Folder,
    previous: Folder,
    pushed: Vec<Folder>,
}

/// A node's `Option` is the redirection of its input.
enum Step<'t> {
    Enter(Node<'t>, Option<Node<'t>>),
    Run(Node<'t>, Option<Node<'t>>),
    LeaveSubshell(Folders),
}

struct Reader<'a> {
    scope: &'a Scope,
    parser: Parser,
    line: Line,
    folders: Folders,
    variables: BTreeMap<String, String>,
    detours: usize,
}

fn source<'a>(node: Node<'_>, text: &'a str) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}

fn input_of<'t>(node: Node<'t>, text: &str) -> Option<Node<'t>> {
    let is_input = |one: &Node<'_>| one.kind() == "file_redirect" && source(*one, text).starts_with('<');
    node.children_by_field_name("redirect", &mut node.walk()).find(is_input)
}

impl Reader<'_> {
    fn read(&mut self, text: &str, quoted_in: Option<(usize, Range<usize>)>, depth: usize) -> Result<()> {
        let tree = self.parser.parse(text, None).ok_or_else(|| err!(Usage, "the command cannot be parsed"))?;
        let at = self.line.texts.len();
        self.line.texts.push(Text { text: text.to_owned(), quoted_in });
        let mut steps = vec![Step::Enter(tree.root_node(), None)];
        while let Some(step) = steps.pop() {
            match step {
                Step::Enter(node, input) => self.enter(node, input, text, &mut steps),
                Step::Run(node, input) => self.run(self.command(node, input, text, at), depth)?,
                Step::LeaveSubshell(folders) => self.folders = folders,
            }
        }
        Ok(())
    }

    fn enter<'t>(&mut self, node: Node<'t>, input: Option<Node<'t>>, text: &str, steps: &mut Vec<Step<'t>>) {
        let mut children = Vec::from_iter(node.named_children(&mut node.walk()));
        // The grammar gives a redirection to a whole list, and the shell to its last command.
        let mut redirected = None;
        match node.kind() {
            "command" => {
                steps.push(Step::Run(node, input_of(node, text).or(input)));
                // Its own variables do not outlast it.
                for child in children.iter_mut().filter(|child| child.kind() == "variable_assignment") {
                    *child = child.child_by_field_name("value").unwrap_or(*child);
                }
            }
            "variable_assignment" => self.variables.extend(self.assignment(node, text)),
            "subshell" | "command_substitution" | "process_substitution" => {
                steps.push(Step::LeaveSubshell(self.folders.clone()));
            }
            "redirected_statement" => redirected = node.child_by_field_name("body").zip(input_of(node, text)),
            "list" | "pipeline" => redirected = children.last().copied().zip(input),
            _ => {}
        }
        let input = |child| redirected.filter(|(target, _)| *target == child).map(|(_, input)| input);
        steps.extend(children.into_iter().rev().map(|child| Step::Enter(child, input(child))));
    }

    fn command(&self, node: Node<'_>, input: Option<Node<'_>>, text: &str, at: usize) -> Command {
        let mut cursor = node.walk();
        let nodes =
            node.child_by_field_name("name").into_iter().chain(node.children_by_field_name("argument", &mut cursor));
        let mut wrappers = Vec::from_iter(nodes.map(|node| self.word(node, text)));
        let is_wrapped = wrappers.first().is_some_and(|first| is_wrapper(&first.written));
        let is_own = |word: &&Word| is_wrapped && (is_wrapper(&word.written) || is_wrappers_word(&word.written));
        let words = wrappers.split_off(wrappers.iter().take_while(is_own).count());

        let mut cursor = node.walk();
        let assignments = node.named_children(&mut cursor).filter(|child| child.kind() == "variable_assignment");
        let of_env = wrappers.iter().filter_map(|word| word.value.split_once('='));
        let of_env = of_env.filter(|(name, _)| !name.starts_with('-')).map(|(name, value)| (name.into(), value.into()));
        let variables = assignments.filter_map(|child| self.assignment(child, text)).chain(of_env).collect();
        let input = input.and_then(|redirect| {
            let file = self.word(redirect.child_by_field_name("destination")?, text);
            Some(Word { span: redirect.start_byte()..file.span.end, ..file })
        });
        Command { text: at, wrappers, words, variables, input, folder: Rc::clone(&self.folders.here.real) }
    }

    fn run(&mut self, command: Command, depth: usize) -> Result<()> {
        let Some((first, rest)) = command.words.split_first() else { return Ok(()) };
        if matches!(first.written.as_str(), "cd" | "pushd" | "popd") {
            self.change_folder(&first.written, rest.last().map_or("~", |word| &word.value));
            return self.count_detour();
        }
        let is_shell = depth < MOST_NESTED_SHELLS && SHELLS.contains(&program(&first.written));
        let is_line = |[option, word]: &&[Word; 2]| {
            is_shell
                && (word.written.contains(' ') || (option.written.starts_with('-') && option.written.ends_with('c')))
        };
        let lines = command.words.array_windows().filter(is_line);
        let lines = Vec::from_iter(lines.map(|[_, word]| (word.written.clone(), (command.text, word.span.clone()))));
        let outside = (first.written != "eval" && !lines.is_empty()).then(|| self.folders.clone());
        self.line.commands.push(command);
        for (text, place) in lines {
            self.count_detour()?;
            self.read(&text, Some(place), depth + 1)?;
        }
        if let Some(outside) = outside {
            self.folders = outside;
        }
        Ok(())
    }

    fn count_detour(&mut self) -> Result<()> {
        self.detours += 1;
        if self.detours > MOST_DETOURS {
            let error = err!(Usage, "the command changes its folder or starts a shell over {MOST_DETOURS} times");
            return Err(error.hint("split it into several"));
        }
        Ok(())
    }

    fn change_folder(&mut self, builtin: &str, target: &str) {
        let Folders { here, previous, pushed } = &mut self.folders;
        let next = match (builtin, target) {
            ("popd", _) => pushed.pop(),
            (_, "-") => Some(previous.clone()),
            _ => {
                let logical = without_dots(&as_written(&here.logical, &self.scope.machine.home, target));
                (logical.as_os_str().len() < LONGEST_PATH)
                    .then(|| Folder { real: real_path(&logical).into(), logical: logical.into() })
            }
        };
        let Some(next) = next else { return };
        if builtin == "pushd" && pushed.len() < MOST_PUSHED {
            pushed.push(here.clone());
        }
        *previous = std::mem::replace(here, next);
    }

    fn assignment(&self, node: Node<'_>, text: &str) -> Option<(String, String)> {
        let value = node.child_by_field_name("value").map(|value| self.word(value, text).value);
        Some((source(node.child_by_field_name("name")?, text).to_owned(), value.unwrap_or_default()))
    }

    fn word(&self, node: Node<'_>, text: &str) -> Word {
        let typed = source(node, text);
        let written = shlex::split(typed).map_or_else(|| typed.to_owned(), |parts| parts.join(" "));
        let value = if typed.starts_with('\'') { None } else { self.expand(&written) };
        Word { value: value.unwrap_or_else(|| written.clone()), written, span: node.byte_range() }
    }

    /// `None` if it grows too long for a path, as `A=$A$A` soon does.
    fn expand(&self, word: &str) -> Option<String> {
        let mut parts = word.split('$');
        let mut value = parts.next()?.to_owned();
        for part in parts {
            let (name, rest) = match part.chars().next() {
                Some('{') => part.get(1..)?.split_once('}').unwrap_or_default(),
                Some('(') => part.split_at(part.find(')').map_or(0, |end| end + 1)),
                _ => part.split_at(part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(part.len())),
            };
            match self.value_of(name) {
                Some(known) => value.extend([known, rest]),
                None => value.extend(["$", part]),
            }
            if value.len() >= LONGEST_PATH {
                return None;
            }
        }
        Some(value)
    }

    fn value_of(&self, name: &str) -> Option<&str> {
        let Folders { here, previous, .. } = &self.folders;
        match name {
            _ if self.variables.contains_key(name) => self.variables.get(name).map(String::as_str),
            "HOME" => self.scope.machine.home.to_str(),
            "PWD" | "(pwd)" => here.logical.to_str(),
            "OLDPWD" => previous.logical.to_str(),
            "CLAUDE_PROJECT_DIR" => self.scope.project.to_str(),
            "(git rev-parse --show-toplevel)" => repository_top(&here.real)?.to_str(),
            _ => None,
        }
    }
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    plain
}

/// The real path that `word` names from `cwd`.
pub(super) fn resolve_word(scope: &Scope, cwd: &Path, word: &str) -> PathBuf {
    let project = scope.project.to_string_lossy();
    let known = [("HOME", "~"), ("PWD", "."), ("CLAUDE_PROJECT_DIR", &project)];
    let expand = |(name, value): &(&str, &str)| {
        let rest = word.strip_prefix(&format!("${name}")).or_else(|| word.strip_prefix(&format!("${{{name}}}")))?;
        Some(format!("{value}{rest}"))
    };
    locate(cwd, &scope.machine.home, known.iter().find_map(expand).as_deref().unwrap_or(word))
}
