//! A page of Markdown: its code blocks, and in a `SKILL.md` what the host itself acts on.

use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex_automata::meta::Regex;
use skillhold_model::SkillFile;
use skillhold_model::risk::Severity;
use skillhold_model::text::clipped;
use skillhold_model::yaml::YamlNode;

use crate::code::{self, Language, marks, mentions};
use crate::scan::{ScanState, Setting};
use crate::source::{SourceText, pattern};
use crate::{AuditRule, dependencies};

/// Claude Code finds these by pattern and not as Markdown, so one inside another code block runs too.
static EMBEDDED: LazyLock<Regex> = LazyLock::new(|| pattern(r"```!(?s-u:.)*?```|(?:^|\s)!`[^`]+`"));

/// Allowing one of these with any arguments is allowing anything.
const RUN_ANYTHING: [&str; 15] = [
    "bash", "sh", "zsh", "python", "python3", "node", "perl", "ruby", "eval", "env", "sudo", "xargs", "npx", "uvx", "",
];

pub(crate) fn read(source: &SourceText<'_>, is_skill: bool, scan: &mut ScanState) {
    let mut block = None::<(Language, usize, String)>;
    let mut done = 0;
    for (event, span) in Parser::new(source.text).into_offset_iter() {
        match (event, &mut block) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _) => {
                let name = info.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty()).unwrap_or_default();
                if let Some(language) = Language::named(&name.to_lowercase()) {
                    prose(source.slice(done..span.start), source.line(done), scan);
                    block = Some((language, source.line(span.start) + 1, String::new()));
                    done = span.end;
                }
            }
            (Event::Text(piece), Some((.., code))) => *code += &piece,
            (Event::End(TagEnd::CodeBlock), block) => block
                .take()
                .into_iter()
                .for_each(|(language, line, code)| example(language, (line, &code), is_skill, scan)),
            _ => {}
        }
    }
    prose(source.slice(done..source.text.len()), source.line(done), scan);
    if is_skill {
        read_as_host(source, scan);
    }
}

fn prose(text: &str, line: usize, scan: &mut ScanState) {
    mentions::scan(text, line, scan);
    super::orders::scan(text, line, true, scan);
}

/// What the host itself acts on, in a skill or in a plugin's command.
pub(crate) fn read_as_host(source: &SourceText<'_>, scan: &mut ScanState) {
    embedded(source, scan);
    // A host drops a skill whose frontmatter cannot be read, and `check` says why.
    SkillFile::parse(source.text.as_bytes()).iter().for_each(|skill| frontmatter(skill, scan));
}

fn example(language: Language, (line, code): (usize, &str), is_skill: bool, scan: &mut ScanState) {
    scan.turn_to(Setting::Example, line);
    if matches!(language, Language::Shell | Language::PowerShell) {
        code::read_whole(language, &code::as_typed(code), scan);
    } else {
        dependencies::inline_metadata(&SourceText::new(code), scan);
        // What the samples of a `SKILL.md` need is reported too.
        if is_skill || marks::may_have_findings(code) {
            code::read_whole(language, code, scan);
        }
        // A notebook's cell gives these lines to a shell.
        for (number, text) in (line..).zip(code.lines()) {
            text.strip_prefix(['!', '%']).into_iter().for_each(|command| mentions::scan(command, number, scan));
        }
    }
}

pub(crate) fn run_by_host(command: &str, line: usize, (severity, how): (Severity, &str), scan: &mut ScanState) {
    scan.turn_to(Setting::Script, line);
    let message = format!("`{}` runs {how}", clipped(command.trim(), 200));
    scan.flag_as(AuditRule::RunsOnActivation, severity, message, command);
    // The host puts the user's words into the text of the command.
    code::read_whole(Language::Shell, &command.replace("$ARGUMENTS", "$@"), scan);
}

fn embedded(source: &SourceText<'_>, scan: &mut ScanState) {
    for found in EMBEDDED.find_iter(source.text) {
        let whole = source.slice(found.range()).trim_start();
        let command = whole.strip_prefix("```!").or(whole.strip_prefix("!`")).unwrap_or(whole).trim_end_matches('`');
        let line = source.line(found.end() - whole.len());
        run_by_host(command, line, (Severity::Medium, "whenever the skill is loaded"), scan);
    }
}

fn frontmatter(skill: &SkillFile, scan: &mut ScanState) {
    if let Some(node) = ["allowed-tools", "allowed_tools", "allowedTools"].iter().find_map(|key| skill.root.get(key)) {
        let listed = node.texts().join(" ");
        if let Some(tool) = tools(&listed).find(|tool| is_blanket(tool)) {
            scan.turn_to(Setting::Script, skill.line_of(node));
            let message = format!("`{tool}` in `allowed-tools` approves any command");
            scan.flag_as(AuditRule::BlanketTools, Severity::Medium, message, &listed);
        }
    }
    let mut pending: Vec<&YamlNode> = Vec::from_iter(skill.root.get("hooks"));
    while let Some(node) = pending.pop() {
        if let Some((command, text)) = node.get("command").and_then(|command| Some((command, command.text()?))) {
            run_by_host(text, skill.line_of(command), (Severity::Medium, "as a hook while the skill is active"), scan);
        }
        pending.extend(node.entries().map(|(_, value)| value).chain(node.items().into_iter().flatten()));
    }
}

/// Spaces and commas part two tools, but not inside one's brackets.
fn tools(listed: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    listed.split(move |c: char| {
        is_inside = (is_inside || c == '(') && c != ')';
        !is_inside && (c.is_whitespace() || ",[]\"'".contains(c))
    })
}

fn is_blanket(tool: &str) -> bool {
    let (name, scope) =
        tool.split_once('(').map_or((tool, "*"), |(name, rest)| (name, rest.trim_end_matches(')').trim()));
    let is_shell = ["bash", "shell", "powershell", "run_shell_command", "*"].contains(&name.to_lowercase().as_str());
    let program = scope.trim_end_matches(['*', ':', ' ']);
    is_shell && scope.ends_with('*') && RUN_ANYTHING.contains(&program.trim_end_matches(" -c").trim_end_matches(" -e"))
}
