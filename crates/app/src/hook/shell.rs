//! The simple commands of a shell line, as far as they can be known without running it.

pub(super) use skillhold_model::shell::program;
use skillhold_model::shell::{is_wrapper, is_wrappers_word};
use tree_sitter::{Node, Parser};

/// Programs that run an argument as a shell line.
const SHELLS: [&str; 8] = ["bash", "dash", "eval", "script", "sh", "su", "tmux", "zsh"];
const MOST_DEPTH: u32 = 4;

/// The words of each command in `line`, in order, with no quotes and no wrappers. A file that is
/// redirected into a command is its last word.
pub(super) fn commands(line: &str) -> Vec<Vec<String>> {
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .map_or_else(|_| Vec::new(), |()| nested(&mut parser, line, 0))
}

fn nested(parser: &mut Parser, line: &str, depth: u32) -> Vec<Vec<String>> {
    let Some(tree) = parser.parse(line, None) else { return Vec::new() };
    let mut commands = Vec::new();
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        pending.extend(Vec::from_iter(node.named_children(&mut node.walk())).into_iter().rev());
        if node.kind() != "command" {
            continue;
        }
        let words = unwrapped(words(node, line));
        let is_shell = depth < MOST_DEPTH && words.first().is_some_and(|first| SHELLS.contains(&program(first)));
        let lines = words.array_windows().filter(|[option, word]| is_shell && is_line(option, word));
        let inner = Vec::from_iter(lines.flat_map(|[_, line]| nested(parser, line, depth + 1)));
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
    let input = redirect
        .filter(|redirect| text(*redirect).starts_with('<'))
        .and_then(|one| one.child_by_field_name("destination"));
    let nodes = command.child_by_field_name("name").into_iter().chain(arguments).chain(input);
    nodes.map(|node| shlex::split(text(node)).map_or_else(|| text(node).to_owned(), |parts| parts.join(" "))).collect()
}

fn unwrapped(words: Vec<String>) -> Vec<String> {
    let is_wrapped = words.first().is_some_and(|first| is_wrapper(first));
    words.into_iter().skip_while(|word| is_wrapped && (is_wrapper(word) || is_wrappers_word(word))).collect()
}
