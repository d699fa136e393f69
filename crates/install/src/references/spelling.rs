//! How a path must be written at its place in a page, a script or a hook.

use std::ops::Range;

use skillhold_model::{RelPath, SKILL_MD};

use super::INNER_SKILL_MD;
use super::mentions::TextKind;

pub(super) struct Page<'t> {
    /// In the source tree.
    pub path: &'t RelPath,
    pub text: &'t str,
    pub kind: TextKind,
    /// From the folder that holds all skills.
    pub folder: RelPath,
    /// The folder of the skill that it is in, from the same.
    pub skill: RelPath,
    /// Where the frontmatter of the skill's own page ends.
    pub body: usize,
}

/// The edit for a path such as `/[name]/SKILL.md` at `at`, which stands for the page of any nested skill.
pub(super) fn any_inner_page(text: &str, at: usize) -> Option<(Range<usize>, String)> {
    let (name, rest) = text.get(at..)?.strip_prefix('/')?.split_once('/')?;
    let start = at + name.len() + 2;
    (rest.starts_with(SKILL_MD) && !name.contains(char::is_whitespace))
        .then(|| (start..start + SKILL_MD.len(), INNER_SKILL_MD.into()))
}

/// `path` from a shell script, wherever that is run or sourced from.
pub(super) fn from_script(page: &Page<'_>, before: &str, path: &RelPath) -> String {
    let quote = if is_quoted(before) { "" } else { "\"" };
    format!("{quote}$(dirname \"${{BASH_SOURCE:-$0}}\"){quote}/{}", between(&page.folder, path, false))
}

pub(super) fn keep_dot(written: &str, folder: &str, path: &RelPath) -> String {
    format!("{}{folder}/{path}", if written.starts_with("./") { "./" } else { "" })
}

pub(super) fn is_quoted(before: &str) -> bool {
    before.rsplit('\n').next().unwrap_or_default().matches('"').count() % 2 == 1
}

/// Whether a shell takes what follows `before` for text: in single quotes, or in a here-document.
pub(super) fn is_literal(before: &str) -> bool {
    let mut end = None;
    for line in before.lines() {
        let word = line.split_once("<<").and_then(|(_, rest)| rest.trim_start_matches('-').split_whitespace().next());
        let opened =
            word.map(|word| word.trim_matches(['\'', '"', '\\'])).filter(|word| word.starts_with(char::is_alphabetic));
        end = if end.is_some() { end.filter(|end| *end != line.trim()) } else { opened };
    }
    end.is_some()
        || (!is_quoted(before) && before.rsplit('\n').next().unwrap_or_default().matches('\'').count() % 2 == 1)
}

/// A hook in the frontmatter runs wherever the agent is by then, so its path starts at Claude Code's variable.
pub(super) fn project_for_hook(page: &Page<'_>, before: &str) -> &'static str {
    let line = before.rsplit('\n').next().unwrap_or_default();
    let Some((_, value)) = line.split_once("command:").filter(|_| before.len() < page.body) else { return "" };
    match value.trim_start().strip_prefix('"') {
        Some(command) if !is_quoted(command) => "\\\"$CLAUDE_PROJECT_DIR\\\"/",
        None if !is_quoted(value) && !value.trim().is_empty() => "\"$CLAUDE_PROJECT_DIR\"/",
        _ => "$CLAUDE_PROJECT_DIR/",
    }
}

/// The way from `folder` to `path`. That of a module must start with a dot.
pub(super) fn between(folder: &RelPath, path: &RelPath, is_module: bool) -> String {
    let shared = folder.parts().zip(path.parts()).take_while(|(a, b)| a == b).count();
    let way = Vec::from_iter(folder.parts().skip(shared).map(|_| "..").chain(path.parts().skip(shared))).join("/");
    match way {
        _ if way.is_empty() => ".".to_owned(),
        _ if is_module && !way.starts_with("..") => format!("./{way}"),
        _ => way,
    }
}
