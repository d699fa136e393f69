//! Code, read as an interpreter would read it and never run.
//!
//! Each language's reader works out what it can of every [`Value`], and reports what the code does with them as
//! the same few [`sinks`]. So a rule is written once, and holds through `bash -c` inside Python inside a page.

mod archives;
mod calls;
mod careless;
mod cmdlets;
mod effects;
mod expression;
mod hazards;
pub(crate) mod makefile;
pub(crate) mod marks;
pub(crate) mod mentions;
mod modules;
mod powershell;
mod programs;
mod script;
mod shell;
pub(crate) mod shell_words;
mod sinks;
mod sql;

use std::cell::RefCell;
use std::ops::ControlFlow;

use skillhold_model::risk::Severity;
use skillhold_model::shell::program;
use skillhold_model::{OrLog, limits};
use tree_sitter::{Node, ParseOptions, Parser, Tree};

pub(crate) use self::script::Program;
use crate::AuditRule;
use crate::scan::{LineRange, ScanState, Setting};
use crate::value::{self, Value};

/// Of expressions, calls and strings together. It keeps the readers within a thread's stack.
const MOST_DEPTH: usize = 128;
const MOST_NESTING: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    Shell,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    PowerShell,
}

impl Language {
    /// By a file's extension, or a code block's label.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "sh" | "bash" | "zsh" | "ksh" | "shell" | "command" | "bats" => Self::Shell,
            "py" | "pyw" | "python" | "python3" => Self::Python,
            "js" | "mjs" | "cjs" | "jsx" | "javascript" => Self::JavaScript,
            "ts" | "mts" | "cts" | "typescript" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "ps1" | "psm1" | "powershell" | "pwsh" => Self::PowerShell,
            _ => return None,
        })
    }

    pub(crate) fn of_program(word: &str) -> Option<Self> {
        Some(match program(word) {
            "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" => Self::Shell,
            "python" | "pypy" | "uv" => Self::Python,
            "node" | "nodejs" => Self::JavaScript,
            "deno" | "bun" | "tsx" | "ts-node" => Self::TypeScript,
            "pwsh" | "powershell" | "pwsh.exe" | "powershell.exe" => Self::PowerShell,
            _ => return None,
        })
    }

    fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Shell => tree_sitter_bash::LANGUAGE.into(),
            Self::Python => tree_sitter_python::LANGUAGE.into(),
            Self::JavaScript => tree_sitter_javascript::LANGUAGE.into(),
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX.into(),
            Self::PowerShell => tree_sitter_powershell::LANGUAGE.into(),
        }
    }

    fn parse_in_time(self, text: &str) -> Option<Tree> {
        // PowerShell's grammar goes through a dozen rules for each operand.
        let bytes_a_step = if self == Self::PowerShell { 2 } else { 10 };
        self.parse(text, 100 + text.len() / bytes_a_step)
    }

    /// `None` if it takes more than `steps`. Steps, unlike time, are the same on each run.
    fn parse(self, text: &str, mut steps: usize) -> Option<Tree> {
        thread_local!(static PARSER: RefCell<Parser> = RefCell::default());
        let mut meter = |_: &_| {
            let Some(left) = steps.checked_sub(1) else { return ControlFlow::Break(()) };
            steps = left;
            ControlFlow::Continue(())
        };
        let mut read = |at, _| text.as_bytes().get(at..).unwrap_or_default();
        PARSER.with_borrow_mut(|parser| {
            parser.set_language(&self.grammar()).or_log()?;
            parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut meter)))
        })
    }
}

fn lines(node: Node<'_>) -> LineRange {
    (node.start_position().row + 1, node.end_position().row + 1)
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    match node.named_child_count() {
        0 => Vec::new(),
        1 => Vec::from_iter(node.named_child(0)),
        _ => Vec::from_iter(node.named_children(&mut node.walk())),
    }
}

fn too_deep(scan: &mut ScanState) {
    scan.flag(AuditRule::NotInspected, "the code is nested too deeply to follow");
}

/// Returns what a shell would print, and the first line that does not parse.
fn read(language: Language, text: &str, scan: &mut ScanState) -> (Value, Option<usize>) {
    let tree = limits::PARSED_BYTES.check(text.len(), "it").map_err(|error| error.message);
    let adapted = (language == Language::PowerShell).then(|| powershell::parsable(text));
    let text = adapted.as_deref().unwrap_or(text);
    let tree = tree.and_then(|()| language.parse_in_time(text).ok_or_else(|| "it is too tangled to parse".to_owned()));
    let Ok(tree) = tree.map_err(|why| scan.flag(AuditRule::NotInspected, why)) else {
        return (Value::unknown(), Some(1));
    };
    let root = tree.root_node();
    let output = match language {
        Language::Shell => shell::read(root, text, scan),
        _ => script::read(language, root, text, scan),
    };
    let faulty = std::iter::successors(Some(root).filter(Node::has_error), |node| {
        children(*node).into_iter().find(Node::has_error)
    });
    (output, faulty.last().map(|node| lines(node).0))
}

/// Reads a script or a code block. A syntax error may hide commands from the parser, so then lines are searched too.
pub(crate) fn read_whole(language: Language, text: &str, scan: &mut ScanState) {
    let (_, Some(line)) = read(language, text, scan) else { return };
    if scan.setting == Setting::Script {
        scan.look_at((line, line));
        scan.skipped(Severity::Low, "this line does not parse, so the code around it was read only in part");
    }
    if matches!(language, Language::Shell | Language::PowerShell) || text.len() as u64 > limits::PARSED_BYTES.max {
        mentions::scan(text, scan.offset + 1, scan);
    }
}

/// Reads a script file, with no need to parse it if an earlier reading has.
pub(crate) fn read_script(language: Language, text: &str, scan: &mut ScanState) {
    match scan.program.clone() {
        Some(program) => script::run(language, &program, scan),
        None => read_whole(language, text, scan),
    }
}

/// Reads code that a string holds.
pub(crate) fn read_string(language: Language, text: &str, scan: &mut ScanState) -> Value {
    if scan.nesting >= MOST_NESTING {
        too_deep(scan);
        return Value::unknown();
    }
    scan.nesting += 1;
    let (output, _) = read(language, &value::as_code(text), scan);
    scan.nesting -= 1;
    output
}

/// An example as a person would type it: with no prompts, and with a plain word for each `<placeholder>`.
pub(crate) fn as_typed(example: &str) -> String {
    let mut typed = String::with_capacity(example.len());
    for line in example.split_inclusive('\n') {
        let mut rest = line.strip_prefix("$ ").unwrap_or(line);
        while let Some((before, after)) = rest.split_once('<') {
            let is_word = |inside: &str| {
                !inside.ends_with(' ')
                    && inside.starts_with(char::is_alphabetic)
                    && inside.chars().all(|c| c.is_alphanumeric() || "-_ ./".contains(c))
            };
            let near = after.get(..after.floor_char_boundary(60)).unwrap_or_default();
            let end = near.split_once('>').filter(|(inside, _)| is_word(inside));
            typed.extend([before, if end.is_some() { "_" } else { "<" }]);
            rest = after.get(end.map_or(0, |(inside, _)| inside.len() + 1)..).unwrap_or_default();
        }
        typed += rest;
    }
    typed
}
