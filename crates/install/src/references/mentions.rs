//! Finds what looks like a path in a text. Whether it leads anywhere is the [`Reader`](super::reader::Reader)'s to say.

use std::ops::Range;

use memchr::memmem;
use skillhold_model::text::decode;
use skillhold_model::{RelPath, SKILL_MD, limits};
use skillhold_store::File;

/// A longer word is data, such as Base64.
const LONGEST_PATH: usize = 400;
const PLUGIN_VARIABLES: [&str; 6] = [
    "CLAUDE_PLUGIN_ROOT",
    "CODEX_PLUGIN_ROOT",
    "COPILOT_PLUGIN_ROOT",
    "CURSOR_PLUGIN_ROOT",
    "PLUGIN_ROOT",
    "extensionPath",
];
/// No agent is sent to these.
const FOR_PEOPLE: [&str; 6] = ["readme", "changelog", "contributing", "license", "release-notes", "todos"];
const TEST_FOLDERS: [&str; 5] = ["test", "tests", "__tests__", "fixtures", "evals"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum TextKind {
    Markdown,
    Shell,
    /// A language in which `~` and `$VARIABLE` mean nothing.
    Code,
}

/// The text of a file whose paths matter.
pub(super) fn text_of(path: &RelPath, file: &File) -> Option<(String, TextKind)> {
    let name = path.file_name();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let kind = match extension {
        "md" | "MD" | "mdx" => Some(TextKind::Markdown),
        "sh" | "bash" | "zsh" => Some(TextKind::Shell),
        "py" | "js" | "mjs" | "cjs" | "ts" | "mts" | "rb" | "ps1" => Some(TextKind::Code),
        "" => None,
        _ => return None,
    };
    let is_for_people = FOR_PEOPLE.iter().any(|word| stem.eq_ignore_ascii_case(word));
    let is_test = stem.ends_with(".test") || path.parts().any(|part| TEST_FOLDERS.contains(&part));
    if is_for_people || is_test || file.blob.size() > limits::PAGE_BYTES.max {
        return None;
    }
    let bytes = file.blob.read().ok()?;
    // Only a skill's page is converted to UTF-8 when it is installed.
    let text = match name.eq_ignore_ascii_case(SKILL_MD) {
        true => decode(&bytes).ok()?.0.into_owned(),
        false => String::from_utf8(bytes).ok()?,
    };
    let by_first_line = || {
        let line = text.strip_prefix("#!")?.lines().next()?;
        Some(if line.trim_end().ends_with("sh") { TextKind::Shell } else { TextKind::Code })
    };
    let kind = kind.or_else(by_first_line)?;
    Some((text, kind))
}

/// What a path starts at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    /// Nothing stands before it.
    Bare,
    /// The same, as the target of a Markdown link.
    Link,
    Home,
    Project,
    Plugin,
    Skill,
    /// A variable or a command of the author's own.
    Unknown,
}

#[derive(Debug)]
pub(super) struct Mention<'t> {
    pub start: Start,
    /// Where the start is written, or else the path.
    pub from: usize,
    /// What follows the start and its slash.
    pub path: &'t str,
    pub span: Range<usize>,
    text: &'t str,
}

impl Mention<'_> {
    /// The line that it stands on.
    pub(super) fn line(&self) -> &str {
        let start = self.text.get(..self.from).and_then(|before| before.rfind('\n')).map_or(0, |end| end + 1);
        self.text.get(start..).and_then(|rest| rest.lines().next()).unwrap_or_default()
    }
}

/// Whether `text` hands the plugin's folder on, and does not only name paths in it.
pub(super) fn has_bare_plugin_root(text: &str) -> bool {
    let mut uses = text.split("CLAUDE_PLUGIN_ROOT").skip(1);
    uses.any(|rest| !rest.trim_start_matches(['}', '"']).starts_with(['/', ':', '\\']))
}

fn is_path_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '/' | '.' | '-' | '_' | '+') || (c.is_alphanumeric() && c < '\u{2e80}')
}

/// The paths in `text`, in order.
pub(super) fn mentions(text: &str) -> Vec<Mention<'_>> {
    let mut found = Vec::new();
    let mut done = 0;
    for at in memchr::memchr2_iter(b'/', b']', text.as_bytes()) {
        if at < done {
            continue;
        }
        let at = match text.split_at(at).1.as_bytes() {
            [b'/', ..] => at,
            [b']', b'(', ..] => at + 2,
            _ => continue,
        };
        let (before, after) = text.split_at(at);
        let from = before.trim_end_matches(is_path_char).len();
        done = text.len() - after.trim_start_matches(is_path_char).len();
        found.extend((done - from <= LONGEST_PATH).then(|| mention(text, from..done)).flatten());
    }
    found
}

/// Reads the run of path characters at `run`.
fn mention(text: &str, run: Range<usize>) -> Option<Mention<'_>> {
    let before = text.get(..run.start)?;
    let word = text.get(run.clone())?;
    let (start, from, skipped) = match word.split_once('/') {
        Some((variable, _)) if before.ends_with('$') => (start_of(variable), run.start - 1, variable.len() + 1),
        Some(("", _)) => {
            let (start, from) = start_before(before)?;
            (start, from, 1)
        }
        _ if before.ends_with("](") => (Start::Link, run.start, 0),
        _ => (Start::Bare, run.start, 0),
    };
    let mut path = word.get(skipped..)?;
    if !path.ends_with("/..") {
        path = path.trim_end_matches('.');
    }
    let path = path.trim_end_matches('/');
    let at = run.start + skipped;
    (!path.is_empty()).then_some(Mention { start, from, path, span: at..at + path.len(), text })
}

/// The start with which `before` ends, and where that is written. An absolute path and a URL have none.
fn start_before(before: &str) -> Option<(Start, usize)> {
    if let Some(rest) = before.strip_suffix('~') {
        return Some((Start::Home, rest.len()));
    }
    let line = before.get(before.ceil_char_boundary(before.len().saturating_sub(80))..)?;
    let quoted = line.strip_suffix('"').and_then(|inner| inner.rsplit_once("\"$")).map(|(_, name)| (name, 3));
    let braced = || Some((line.get(line.rfind("${").filter(|_| line.ends_with('}'))? + 1..)?, 1));
    let is_variable = |(name, _): &(&str, usize)| !name.contains([' ', '\n', '/', '"']);
    match quoted.filter(is_variable).or_else(braced) {
        Some((written, marks)) => {
            let name = written.trim_matches(['{', '}']).split(":-").next()?;
            Some((start_of(name), before.len() - written.len() - marks))
        }
        None => before.ends_with([')', '}', '>']).then_some((Start::Unknown, before.len())),
    }
}

fn start_of(variable: &str) -> Start {
    match variable {
        "HOME" => Start::Home,
        "CLAUDE_PROJECT_DIR" => Start::Project,
        "CLAUDE_SKILL_DIR" => Start::Skill,
        _ if PLUGIN_VARIABLES.contains(&variable) => Start::Plugin,
        _ => Start::Unknown,
    }
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_')
}

/// Each name that follows `prefix`, as in `PLUGIN:NAME`, with the span of both.
pub(super) fn qualified_names<'t>(text: &'t str, prefix: &str) -> Vec<(Range<usize>, &'t str)> {
    let name_at = |at: usize| {
        let rest = text.get(at + prefix.len()..)?;
        let name = rest.split(|c| !is_name_char(c)).next()?;
        let stands_alone = !text.get(..at)?.ends_with(is_name_char);
        (stands_alone && !name.is_empty()).then_some((at..at + prefix.len() + name.len(), name))
    };
    memmem::find_iter(text.as_bytes(), prefix).filter_map(name_at).collect()
}

/// The words that stand alone in code marks or in bold, or follow a slash, as the names of skills do.
pub(crate) fn marked_words(text: &str) -> impl Iterator<Item = &str> {
    memchr::memchr3_iter(b'`', b'*', b'/', text.as_bytes()).filter_map(|at| {
        let (before, rest) = text.split_at(at);
        let (mark, rest) = rest.split_at(1);
        let word = rest.split(|c| !is_name_char(c)).next()?;
        let after = rest.get(word.len()..)?;
        let is_marked = match mark {
            "/" => !before.ends_with(is_path_char) && !after.starts_with('/'),
            _ => after.starts_with(mark),
        };
        (is_marked && !word.is_empty()).then_some(word)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(text: &str) -> Vec<(Start, &str, &str)> {
        mentions(text).iter().map(|one| (one.start, &text[one.from..one.span.start], one.path)).collect()
    }

    #[test]
    fn a_path_is_found_with_what_it_starts_at() {
        assert_eq!(
            read("See [a](../a.md#top) and [b](b.md)."),
            [(Start::Link, "", "../a.md"), (Start::Link, "", "b.md")]
        );
        assert_eq!(read("Read ../x/y.md."), [(Start::Bare, "", "../x/y.md")]);
        assert_eq!(read("参见../x/y.md文件"), [(Start::Bare, "", "../x/y.md")]);
        assert_eq!(read("sh \"${CLAUDE_PLUGIN_ROOT}/a.sh\""), [(Start::Plugin, "${CLAUDE_PLUGIN_ROOT}/", "a.sh")]);
        assert_eq!(read("sh \"$CLAUDE_PROJECT_DIR\"/a.sh"), [(Start::Project, "\"$CLAUDE_PROJECT_DIR\"/", "a.sh")]);
        assert_eq!(read("${CLAUDE_PLUGIN_ROOT:-.}/a"), [(Start::Plugin, "${CLAUDE_PLUGIN_ROOT:-.}/", "a")]);
        assert_eq!(read("$HOME/.a/b ~/c/"), [(Start::Home, "$HOME/", ".a/b"), (Start::Home, "~/", "c")]);
        assert_eq!(read("$(dirname \"$0\")/../lib"), [(Start::Unknown, "/", "../lib")]);
        assert_eq!(read("https://example.com/../a /etc/hosts"), []);
    }

    #[test]
    fn names_are_found_where_they_are_marked() {
        assert_eq!(Vec::from_iter(marked_words("Use `a`, **b** or /c, not d or e/f.")), ["a", "b", "c"]);
        assert_eq!(qualified_names("kit:a, toolkit:b and kit: c", "kit:"), [(0..5, "a")]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_span_holds_its_path_in_any_text(text in "([/.~$\"{}\\]()é漢a ]|\\$\\{HOME\\}|\\]\\(){0,40}") {
            for one in mentions(&text) {
                prop_assert_eq!(&text[one.span.clone()], one.path);
                prop_assert!(text.get(one.from..one.span.start).is_some());
            }
        }
    }
}
