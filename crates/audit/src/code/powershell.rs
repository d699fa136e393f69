//! PowerShell, lowered to the same small language as Python and JavaScript.
//!
//! Names are put in lower case, and a variable keeps its `$`. A path's backslashes become slashes.

use std::sync::Arc;

use tree_sitter::Node;

use super::expression::Expression::{self, *};
use super::expression::{Function, Lowering, NOTHING, assign, method, then};
use super::{children, lines};
use crate::value::SAFE_HOLE;

const SCOPES: [&str; 4] = ["global:", "local:", "script:", "using:"];
/// A parameter of one of these types cannot hold code.
const NUMBERS: [&str; 5] = ["[int", "[long", "[switch", "[bool", "[validateset"];

/// `script` as the grammar wants it: with its last statement ended, and with quotes around a word like `$folder\*`.
pub(super) fn parsable(script: &str) -> String {
    let mut quotes = 0;
    let quoted = |piece: &str| {
        let word = piece.trim_end();
        let is_path = word.starts_with('$') && word.contains('\\') && !word.contains(['"', '\'', '(', ')', ',', ';']);
        quotes += word.matches(['"', '\'']).count();
        let piece =
            if is_path && quotes % 2 == 0 { piece.replacen(word, &format!("\"{word}\""), 1) } else { piece.to_owned() };
        quotes = if piece.ends_with('\n') { 0 } else { quotes };
        piece
    };
    // PowerShell takes what a word processor makes of spaces and dashes.
    let script = script.replace('\u{a0}', " ").replace(['–', '—'], "-");
    script.split_inclusive([' ', '\n']).map(quoted).chain(["\n;".into()]).collect()
}

fn literal(text: &str) -> Expression {
    Text(text.replace("`n", "\n").replace("`\n", "").replace('`', "").replace('\\', "/"))
}

fn variable(text: &str, node: Node<'_>) -> Expression {
    let name = text.trim_matches(['$', '@', '{', '}']).to_lowercase();
    let name = SCOPES.iter().fold(name.as_str(), |name, scope| name.strip_prefix(scope).unwrap_or(name));
    match name.strip_prefix("env:") {
        Some(name) => Call(
            Import("environment.getenvironmentvariable".into()).into(),
            vec![Text(name.to_uppercase())],
            lines(node),
        ),
        None => Name(format!("${name}")),
    }
}

/// The grammar wraps each operand in a node for every level of precedence.
fn innermost(mut node: Node<'_>) -> Node<'_> {
    while node.child_count() == 1
        && let Some(only) = node.named_child(0).filter(|only| only.byte_range() == node.byte_range())
        && node.kind() != "command"
    {
        node = only;
    }
    node
}

fn child<'t>(node: Node<'t>, kind: &str) -> Option<Node<'t>> {
    children(node).into_iter().find(|child| child.kind() == kind)
}

fn printed(value: Expression, node: Node<'_>) -> Expression {
    Command(vec![Text("write-output".into())], value.into(), lines(node))
}

impl Lowering<'_> {
    pub(super) fn powershell(&mut self, node: Node<'_>) -> Expression {
        if node.kind() == "program" {
            return self.program(node);
        }
        let node = innermost(node);
        let text = self.source(node);
        let parts = Vec::from_iter(children(node).into_iter().filter(|part| part.kind() != "comment"));
        match (node.kind(), parts.as_slice()) {
            ("comment", _) => NOTHING,
            ("variable" | "braced_variable", _) => variable(text, node),
            ("verbatim_string_characters" | "verbatim_here_string_characters", _) => {
                Text(text.trim_matches('@').trim_matches('\'').replace('\\', "/"))
            }
            ("expandable_string_literal", _) => self.interpolated(node, 1),
            ("expandable_here_string_literal", _) => self.interpolated(node, 2),
            ("path_command_name", _) => self.interpolated(node, 0),
            ("simple_name", _) => Text(text.to_lowercase()),
            ("type_literal", _) => Import(text.trim_matches(['[', ']']).to_lowercase()),
            ("command", _) => self.command(node, NOTHING),
            ("pipeline_chain", [first, rest @ ..]) => {
                let first = self.lower(*first);
                let commands = rest.iter().filter(|part| part.kind() == "command").take(self.room);
                Vec::from_iter(commands).into_iter().fold(first, |input, command| self.command(*command, input))
            }
            ("assignment_expression", [target, sign, value]) => {
                let value = self.lower(*value);
                let target = match self.lower(*target) {
                    Call(_, mut name, _) => {
                        Member(Name("process.env".into()).into(), name.pop().unwrap_or(NOTHING).into())
                    }
                    other => other,
                };
                let value = if self.source(*sign) == "+=" { Join(vec![target.clone(), value]) } else { value };
                then(vec![assign(target, value, node)], NOTHING)
            }
            ("cast_expression", [kind, value]) if self.is_number(*kind) => {
                then(vec![self.lower(*value)], Text(SAFE_HOLE.into()))
            }
            ("cast_expression", [_, value]) => self.lower(*value),
            ("member_access" | "element_access", [outer, key]) => {
                Member(self.lower(*outer).into(), self.lower(*key).into())
            }
            ("invokation_expression", [outer, name, list]) => {
                let callee = Member(self.lower(*outer).into(), self.lower(*name).into());
                self.invocation(callee, *list, node)
            }
            ("additive_expression" | "additive_argument_expression", _) => Join(self.each(node)),
            ("format_expression" | "format_argument_expression", [format, _, values]) => {
                method(self.lower(*format), "format", self.lower(*values), node)
            }
            ("comparison_expression" | "comparison_argument_expression", [left, sign, right]) => {
                let sides = vec![self.lower(*left), self.lower(*right)];
                let sign = self.source(*sign).to_lowercase();
                if sign.ends_with("eq") || sign.ends_with("ne") { Compare(sides) } else { Mixed(sides) }
            }
            ("array_literal_expression" | "hash_literal_body", _) => List(self.each(node)),
            ("hash_entry", [key, value, ..]) => {
                Pair(self.source(*key).to_lowercase(), self.lower(*value).into(), lines(node))
            }
            ("hash_literal_expression", [body]) => List(self.each(*body)),
            ("foreach_statement", [.., target, list, body]) => {
                Loop([target, list, body].map(|part| self.lower(*part)).into(), text.len())
            }
            ("flow_control_statement", [value]) if text.to_lowercase().starts_with("return") => {
                Return(self.lower(*value).into())
            }
            ("function_statement", [name, ..]) => self.define(node, *name),
            ("statement_list", _) => Steps(self.each(node)),
            (_, []) => literal(text),
            _ => self.mixed(node),
        }
    }

    fn invocation(&mut self, callee: Expression, list: Node<'_>, node: Node<'_>) -> Expression {
        let given = child(list, "argument_expression_list").map(|list| self.each(list));
        Call(callee.into(), given.unwrap_or_default(), lines(node))
    }

    fn is_number(&self, node: Node<'_>) -> bool {
        NUMBERS.iter().any(|kind| self.source(node).to_lowercase().contains(kind))
    }

    /// A script's parameters are its input, and what a statement at its top gives is printed.
    fn program(&mut self, node: Node<'_>) -> Expression {
        let mut steps = Vec::new();
        for part in children(node) {
            if part.kind() == "statement_list" {
                steps.extend(children(part).into_iter().map(|statement| printed(self.lower(statement), statement)));
            } else if part.kind() == "param_block" {
                steps.extend(self.parameters(part).into_iter().map(|(name, parameter)| self.input(name, parameter)));
            } else {
                steps.push(self.lower(part));
            }
        }
        Steps(steps)
    }

    fn input(&mut self, name: Expression, parameter: Node<'_>) -> Expression {
        let value = match child(parameter, "script_parameter_default") {
            _ if self.is_number(parameter) => Text(SAFE_HOLE.into()),
            Some(default) => Either(vec![Name("$args".into()), self.lower(default)]),
            None if self.source(parameter).to_lowercase().contains("mandatory") => Name("$args".into()),
            // Until it is assigned, the variable stands for one that may be empty.
            None => Command(vec![Text(super::cmdlets::OPTIONAL.into())], name.clone().into(), lines(parameter)),
        };
        assign(name, value, parameter)
    }

    fn parameters<'t>(&mut self, holder: Node<'t>) -> Vec<(Expression, Node<'t>)> {
        let all = child(holder, "parameter_list").map(children).unwrap_or_default();
        all.into_iter().filter_map(|one| Some((self.lower(child(one, "variable")?), one))).collect()
    }

    fn define(&mut self, node: Node<'_>, name: Node<'_>) -> Expression {
        let block = child(node, "script_block");
        let holder = child(node, "function_parameter_declaration").or_else(|| child(block?, "param_block"));
        let parameters = holder.map(|holder| self.parameters(holder)).unwrap_or_default();
        let function = Function {
            name: Some(self.source(name).to_lowercase()),
            parameters: parameters.into_iter().map(|(name, _)| name).collect(),
            body: block.and_then(|block| child(block, "script_block_body")).map_or(NOTHING, |body| self.lower(body)),
            bytes: node.byte_range().len(),
        };
        self.functions.push(Arc::new(function));
        NOTHING
    }

    /// Text and variables side by side, inside `quote` bytes at each end.
    fn interpolated(&mut self, node: Node<'_>, quote: usize) -> Expression {
        let text = self.text;
        let mut parts = Vec::new();
        let mut done = node.end_byte() - self.source(node).trim_start().len() + quote;
        for part in children(node) {
            parts.extend([literal(text.get(done..part.start_byte()).unwrap_or_default()), self.lower(part)]);
            done = part.end_byte();
        }
        parts.push(literal(text.get(done..node.end_byte().saturating_sub(quote)).unwrap_or_default()));
        Join(parts)
    }

    fn command(&mut self, node: Node<'_>, input: Expression) -> Expression {
        let operator = child(node, "command_invokation_operator").filter(|operator| self.source(*operator) == ".");
        let mut words = Vec::from_iter(operator.map(|_| vec![Text(".".into())]));
        words.extend(node.child_by_field_name("command_name").map(|name| vec![self.lower(name)]));
        let mut target = None;
        let mut end = 0;
        for part in node.child_by_field_name("command_elements").map(children).unwrap_or_default() {
            let text = self.source(part);
            match (part.kind(), words.last_mut()) {
                ("command_argument_sep", _) if text != ":" => continue,
                ("redirection", _) => {
                    let file = child(part, "redirected_file_name").filter(|_| !text.trim_start().starts_with('2'));
                    target = file.and_then(|file| children(file).pop()).map(|file| self.lower(file)).or(target);
                }
                // The grammar takes `(…).Method(…)` among arguments for three of them.
                ("argument_list", Some(word)) => {
                    let callee = word.pop().unwrap_or(NOTHING);
                    word.push(self.invocation(callee, part, node));
                }
                ("generic_token", Some(word))
                    if part.start_byte() == end
                        && let Some(name) = text.strip_prefix('.') =>
                {
                    let outer = word.pop().unwrap_or(NOTHING);
                    word.push(Member(outer.into(), Text(name.to_lowercase()).into()));
                }
                // `-Confirm:$false` is one word.
                (_, Some(word)) if part.start_byte() == end && !text.starts_with([' ', '(']) => {
                    word.push(self.lower(part))
                }
                _ => words.push(vec![self.lower(part)]),
            }
            end = part.end_byte();
        }
        let word =
            |mut parts: Vec<Expression>| if parts.len() == 1 { parts.pop().unwrap_or(NOTHING) } else { Join(parts) };
        let command = Command(words.into_iter().map(word).collect(), input.into(), lines(node));
        match target {
            Some(file) => Command(vec![Text("out-file".into()), file], command.into(), lines(node)),
            None => command,
        }
    }
}
