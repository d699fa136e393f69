//! The words of a shell line's commands, as they are written. The hook decides by these, so unlike the audit's
//! evaluation this expands nothing, keeps the order of the text, and has no limit on size or depth that could hide one.

use skillhold_model::shell::{is_wrapper, is_wrappers_word, program};
use tree_sitter::Node;

use super::{Language, MOST_NESTING, children};

/// Programs that run an argument as a shell line.
const SHELLS: [&str; 8] = ["bash", "dash", "eval", "script", "sh", "su", "tmux", "zsh"];

/// The words of each command in `line`, in order, with no quotes and no wrappers. A file that is
/// redirected into a command is its last word.
pub fn shell_commands(line: &str) -> Vec<Vec<String>> {
    nested(line, 0)
}

fn nested(line: &str, depth: usize) -> Vec<Vec<String>> {
    let Some(tree) = Language::Shell.parse(line, usize::MAX) else { return Vec::new() };
    let mut commands = Vec::new();
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        pending.extend(children(node).into_iter().rev());
        if node.kind() != "command" {
            continue;
        }
        let words = words(node, line);
        let is_shell = depth < MOST_NESTING && words.first().is_some_and(|first| SHELLS.contains(&program(first)));
        let lines = words.array_windows().filter(|[option, word]| is_shell && is_line(option, word));
        let inner = Vec::from_iter(lines.flat_map(|[_, line]| nested(line, depth + 1)));
        commands.extend([words].into_iter().chain(inner));
    }
    commands
}

/// Whether `word`, which follows `option` among a shell's arguments, is a line for it to run.
fn is_line(option: &str, word: &str) -> bool {
    word.contains(' ') || (option.starts_with('-') && option.ends_with('c'))
}

fn words(command: Node<'_>, line: &str) -> Vec<String> {
    let text = |node: Node<'_>| line.get(node.byte_range()).unwrap_or_default();
    let arguments = Vec::from_iter(command.children_by_field_name("argument", &mut command.walk()));
    let redirect = command.parent().and_then(|parent| parent.child_by_field_name("redirect"));
    let input =
        redirect.filter(|one| text(*one).starts_with('<')).and_then(|one| one.child_by_field_name("destination"));
    let nodes = command.child_by_field_name("name").into_iter().chain(arguments).chain(input);
    let unquoted = |node| shlex::split(text(node)).map_or_else(|| text(node).to_owned(), |parts| parts.join(" "));
    let mut words = nodes.map(unquoted).peekable();
    let is_wrapped = words.peek().is_some_and(|first| is_wrapper(first));
    words.skip_while(|word| is_wrapped && (is_wrapper(word) || is_wrappers_word(word))).collect()
}
