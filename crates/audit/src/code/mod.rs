//! Code, read as an interpreter would read it and never run.
//!
//! Each language's reader works out what it can of every [`TrackedValue`], and reports what the code does with them as
//! the same few [`sinks`]. So a rule is written once, and holds through `bash -c` inside Python inside a page.

mod calls;
mod effects;
mod expression;
mod places;
mod programs;
mod script;
mod shell;
mod sinks;
mod value;

use std::cell::RefCell;
use std::ops::ControlFlow;

use skillhold_model::limits;
use skillhold_model::risk::Severity;
use skillhold_model::shell::program;
use tree_sitter::{Node, ParseOptions, Parser, Tree};

pub(crate) use self::value::TrackedValue;
use crate::AuditRule;
use crate::scan::{LineRange, ScanState, Setting};
use crate::text::commands;

/// Of expressions, calls and strings together. It keeps the readers within a thread's stack.
const MOST_DEPTH: usize = 128;
const MOST_NESTING: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CodeLanguage {
    Shell,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
}

impl CodeLanguage {
    /// By a file's extension, or a code block's label.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "sh" | "bash" | "zsh" | "ksh" | "shell" | "command" | "bats" => Self::Shell,
            "py" | "pyw" | "python" | "python3" => Self::Python,
            "js" | "mjs" | "cjs" | "jsx" | "javascript" => Self::JavaScript,
            "ts" | "mts" | "cts" | "typescript" => Self::TypeScript,
            "tsx" => Self::Tsx,
            _ => return None,
        })
    }

    pub(crate) fn of_program(word: &str) -> Option<Self> {
        Some(match program(word) {
            "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" => Self::Shell,
            "python" | "pypy" | "uv" => Self::Python,
            "node" | "nodejs" => Self::JavaScript,
            "deno" | "bun" | "tsx" | "ts-node" => Self::TypeScript,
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
        }
    }

    /// `None` if it takes far more steps than code of its size does. Steps, unlike time, are the same on each run.
    fn parse(self, text: &str) -> Option<Tree> {
        thread_local!(static PARSER: RefCell<Parser> = RefCell::default());
        let mut allowance = 100 + text.len() / 10;
        let mut meter = |_: &_| {
            allowance.checked_sub(1).map_or(ControlFlow::Break(()), |left| {
                allowance = left;
                ControlFlow::Continue(())
            })
        };
        let mut read = |at, _| text.as_bytes().get(at..).unwrap_or_default();
        PARSER.with_borrow_mut(|parser| {
            parser.set_language(&self.grammar()).ok()?;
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

/// What reading some code has shown.
pub(crate) struct CodeReading {
    /// What a shell would print.
    output: TrackedValue,
    /// The first line that does not parse.
    fault: Option<usize>,
}

pub(crate) fn read(language: CodeLanguage, text: &str, scan: &mut ScanState) -> CodeReading {
    let tree = limits::PARSED_BYTES.check(text.len(), "it").map_err(|error| error.message);
    let tree = tree.and_then(|()| language.parse(text).ok_or_else(|| "it is too tangled to parse".to_owned()));
    let Ok(tree) = tree.map_err(|why| scan.flag(AuditRule::NotInspected, why)) else {
        return CodeReading { output: TrackedValue::unknown(), fault: Some(1) };
    };
    let root = tree.root_node();
    let output = match language {
        CodeLanguage::Shell => shell::read(root, text, scan),
        _ => script::read(language, root, text, scan),
    };
    let faulty = std::iter::successors(Some(root).filter(Node::has_error), |node| {
        children(*node).into_iter().find(Node::has_error)
    });
    CodeReading { output, fault: faulty.last().map(|node| lines(node).0) }
}

/// Reads a script or a code block. A parser that has stumbled may have passed over commands, so those are looked for by
/// line.
pub(crate) fn read_whole(language: CodeLanguage, text: &str, scan: &mut ScanState) {
    let Some(line) = read(language, text, scan).fault else { return };
    if scan.setting == Setting::Script {
        scan.look_at((line, line));
        let message = "this line does not parse, so the code around it was read only in part";
        scan.flag_as(AuditRule::NotInspected, Severity::Low, message, "");
    }
    if language == CodeLanguage::Shell || text.len() as u64 > limits::PARSED_BYTES.max {
        commands::scan(text, scan.offset + 1, scan);
    }
}

/// Reads code that a string holds.
pub(crate) fn read_string(language: CodeLanguage, text: &str, scan: &mut ScanState) -> TrackedValue {
    if scan.nesting >= MOST_NESTING {
        too_deep(scan);
        return TrackedValue::unknown();
    }
    scan.nesting += 1;
    let CodeReading { output, .. } = read(language, &value::as_code(text), scan);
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
            let end = after
                .get(..after.floor_char_boundary(60))
                .and_then(|near| near.split_once('>'))
                .filter(|(inside, _)| is_word(inside));
            typed.extend([before, if end.is_some() { "_" } else { "<" }]);
            rest = after.get(end.map_or(0, |(inside, _)| inside.len() + 1)..).unwrap_or_default();
        }
        typed += rest;
    }
    typed
}
