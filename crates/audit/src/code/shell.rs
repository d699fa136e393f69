//! Shell: words, variables, pipes and redirections.

use std::collections::HashMap;

use tree_sitter::Node;

use super::expression::unescaped;
use super::{Language, MOST_DEPTH, children, lines, too_deep};
use crate::AuditRule;
use crate::scan::ScanState;
use crate::value::{Taint, Value};

/// The name of the value of `<(…)`, which is a file that holds what was printed.
pub(super) const PIPE: &str = "<()";
/// The name of what `sh -i` prints.
pub(super) const INTERACTIVE: &str = "sh -i";
/// Variables that the shell itself sets, beside those that start with `BASH`.
#[rustfmt::skip]
const OWN: [&str; 15] = [
    "EUID", "FUNCNAME", "HOSTNAME", "IFS", "LINENO", "OPTIND", "OSTYPE", "PIPESTATUS", "PPID", "REPLY", "SECONDS",
    "UID", "ZSH_VERSION", "CLAUDE_SKILL_DIR", "CLAUDE_PLUGIN_ROOT",
];

struct Shell<'a, 't> {
    text: &'a str,
    scan: &'a mut ScanState,
    variables: HashMap<String, Value>,
    /// Each function that is not being followed at this moment, and whether it ever was.
    functions: HashMap<&'a str, (Node<'t>, bool)>,
    /// The arguments of the function that is being followed. With none, those of the script.
    arguments: Option<Vec<Value>>,
    /// How many more bytes of functions may be followed at their calls.
    allowance: usize,
}

/// Returns what it prints.
pub(super) fn read(root: Node<'_>, text: &str, scan: &mut ScanState) -> Value {
    let (variables, functions) = Default::default();
    let mut shell = Shell { text, scan, variables, functions, arguments: None, allowance: 8 * text.len() };
    let output = shell.run(root, &Value::unknown());
    while let Some(name) = shell.first_unfollowed() {
        shell.follow(name, Vec::new(), &Value::unknown());
    }
    output
}

impl<'a, 't> Shell<'a, 't> {
    fn source(&self, node: Node<'_>) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// What a word stands for.
    fn value(&mut self, node: Node<'t>) -> Value {
        self.run(node, &Value::unknown())
    }

    fn first_unfollowed(&self) -> Option<&'a str> {
        let unfollowed = self.functions.iter().filter(|(_, (_, is_followed))| !is_followed);
        unfollowed.min_by_key(|(_, (body, _))| body.start_byte()).map(|(name, _)| *name)
    }

    /// What a statement prints, or a word stands for.
    fn run(&mut self, node: Node<'t>, input: &Value) -> Value {
        if self.scan.depth >= MOST_DEPTH {
            too_deep(self.scan);
            return Value::unknown();
        }
        self.scan.depth += 1;
        let value = match node.kind() {
            "command" => self.command(node, &[], input),
            "redirected_statement" => self.redirected(node, input),
            "pipeline" => {
                let parts = children(node).into_iter().filter(|part| !part.is_extra());
                parts.fold(input.clone(), |input, part| self.run(part, &input))
            }
            "list" => self.list(node, input),
            "variable_assignment" | "for_statement" => self.assign(node, input),
            "function_definition" => {
                let named = node.child_by_field_name("name").zip(node.child_by_field_name("body"));
                // One that is defined anew is read before it is forgotten.
                let old = named.and_then(|(name, body)| self.functions.insert(self.source(name), (body, false)));
                old.filter(|(_, is_followed)| !is_followed).map(|(body, _)| self.run(body, input));
                Value::text("")
            }
            "command_substitution" => self.each(node, input),
            "process_substitution" => Value::mixed([&self.each(node, input)]).called(PIPE),
            "comment" => Value::text(""),
            _ => self.word(node).unwrap_or_else(|| self.each(node, input)),
        };
        self.scan.depth -= 1;
        value
    }

    fn each(&mut self, node: Node<'t>, input: &Value) -> Value {
        match Vec::from_iter(children(node).into_iter().map(|child| self.run(child, input))).as_slice() {
            [only] => only.clone(),
            all => Value::mixed(all),
        }
    }

    /// A long chain of `&&` leans left, and is taken with no recursion.
    fn list(&mut self, node: Node<'t>, input: &Value) -> Value {
        let mut pending = vec![node];
        let mut output = Value::unknown();
        while let Some(node) = pending.pop() {
            match node.kind() {
                "list" => pending.extend(children(node).into_iter().rev()),
                _ => output = output.tainted_by(&self.run(node, input)),
            }
        }
        output
    }

    fn word(&mut self, node: Node<'t>) -> Option<Value> {
        let text = self.source(node);
        Some(match node.kind() {
            "word" | "number" => Value::text(text.replace('\\', "")),
            "raw_string" => Value::text(text.trim_matches('\'')),
            "ansi_c_string" => Value::text(unescaped(text.trim_start_matches('$').trim_matches('\''))),
            "string" | "concatenation" | "heredoc_body" | "command_name" => self.pieces(node),
            "simple_expansion" | "expansion" => {
                let mut parts = children(node).into_iter();
                let name = parts.next().map(|name| self.source(name)).unwrap_or_default();
                let own = self.variable(name.split('[').next().unwrap_or(name));
                let others = Vec::from_iter(parts.map(|part| self.value(part)));
                match others.as_slice() {
                    [] => own,
                    // A default stands where nothing else is known.
                    [default] if text.contains(":-") && own.is_opaque() && default.text.starts_with(['/', '~']) => {
                        default.clone().tainted_by(&own)
                    }
                    _ => Value::mixed([&own].into_iter().chain(&others)),
                }
            }
            "arithmetic_expansion" => Value::harmless(),
            "array" => Value::either(&Vec::from_iter(children(node).into_iter().map(|item| self.value(item)))),
            _ => return None,
        })
    }

    /// A word of literal text and expansions side by side.
    fn pieces(&mut self, node: Node<'t>) -> Value {
        let text = self.text;
        let quote = usize::from(node.kind() == "string");
        let literal =
            |from, to| Value::text(text.get(from..to).unwrap_or_default().replace("\\\"", "\"").replace("\\$", "$"));
        let mut parts = Vec::new();
        let mut done = node.start_byte() + quote;
        for child in children(node).into_iter().filter(|child| !child.kind().ends_with("_content")) {
            parts.extend([literal(done, child.start_byte()), self.value(child)]);
            done = child.end_byte();
        }
        parts.push(literal(done, node.end_byte() - quote));
        parts.retain(|part| !part.text.is_empty());
        if let [only] = parts.as_slice() { only.clone() } else { Value::joined(&parts, "") }
    }

    fn variable(&mut self, name: &str) -> Value {
        let position = name.parse::<usize>().ok();
        match (name, &self.arguments) {
            _ if let Some(known) = self.variables.get(name) => known.clone(),
            ("0" | "_", _) => Value::unknown(),
            // The id of a process can be guessed, and is no more than a number.
            ("$" | "?" | "#" | "!" | "RANDOM", _) => Value::text("0"),
            ("TMPDIR", _) => Value::text("/tmp"),
            ("@" | "*", Some(all)) if !all.is_empty() => Value::joined(all, " "),
            (_, Some(all)) if position.is_some() || name == "@" || name == "*" => {
                position.and_then(|at| all.get(at - 1)).cloned().unwrap_or_else(Value::unknown)
            }
            _ if position.is_some() || ["@", "*", "OPTARG"].contains(&name) => {
                Value::from(Taint::INPUT, "the script's arguments")
            }
            _ if name.contains(char::is_lowercase) || name.starts_with("BASH") || OWN.contains(&name) => {
                Value::unknown()
            }
            _ => self.scan.reads_variable(name),
        }
    }

    fn assign(&mut self, node: Node<'t>, input: &Value) -> Value {
        self.scan.look_at((lines(node).0, lines(node).0));
        let values = Vec::from_iter(node.children_by_field_name("value", &mut node.walk()));
        let values = Vec::from_iter(values.into_iter().map(|value| self.run(value, input)));
        let mut value = if values.is_empty() { Value::text("") } else { Value::either(&values) };
        let name = node.child_by_field_name("name").or(node.child_by_field_name("variable"));
        let name = name.and_then(|name| self.source(name).split('[').next()).unwrap_or_default();
        self.scan.sets(name, &value);
        if let Some(old) = self.variables.get(name) {
            let appends = self.source(node).get(name.len()..).is_some_and(|rest| rest.starts_with("+="));
            value = if appends { Value::joined([old, &value], "") } else { value.replacing(old) };
        }
        self.variables.insert(name.to_owned(), value);
        node.child_by_field_name("body").map_or_else(|| Value::text(""), |body| self.run(body, input))
    }

    fn follow(&mut self, name: &'a str, arguments: Vec<Value>, input: &Value) -> Value {
        let Some((body, _)) = self.functions.remove(name) else { return Value::unknown() };
        self.allowance = self.allowance.saturating_sub(body.byte_range().len());
        let outer = self.arguments.replace(arguments);
        let output = self.run(body, input);
        self.arguments = outer;
        self.functions.insert(name, (body, true));
        output
    }

    /// `more` are the words that stand after its redirections.
    fn command(&mut self, node: Node<'t>, more: &[Value], input: &Value) -> Value {
        let mut words = Vec::new();
        let mut input = input.clone();
        let mut outputs = Vec::new();
        self.scan.look_at(lines(node));
        for child in children(node) {
            match child.kind() {
                "variable_assignment" => drop(self.run(child, &input)),
                "file_redirect" | "herestring_redirect" => self.redirect(child, &mut input, &mut outputs, &mut words),
                // With no quotes, a variable that holds options is several words.
                "simple_expansion" | "expansion" => match self.value(child) {
                    options if options.text.starts_with('-') => words.extend(options.words()),
                    word => words.push(word),
                },
                _ => words.push(self.value(child)),
            }
        }
        words.extend_from_slice(more);
        self.scan.look_at(lines(node));
        let name = node.child_by_field_name("name").map(|name| self.source(name)).unwrap_or_default();
        let output = match words.split_first() {
            Some((_, arguments))
                if self.functions.contains_key(name) && self.allowance > 0 && self.scan.depth < MOST_DEPTH / 2 =>
            {
                self.follow(name, arguments.to_vec(), &input)
            }
            Some((_, names)) if name == "read" => {
                let piped = (!input.taint.is_empty()).then(|| Value::mixed([&input]));
                let line = piped.unwrap_or_else(|| Value::from(Taint::INPUT, "standard input"));
                self.variables.extend(names.iter().map(|name| (name.text.clone(), line.clone())));
                Value::text("")
            }
            // A variable may hold a command with its arguments.
            Some((first, arguments)) if name.starts_with('$') && first.text.contains(' ') => {
                self.scan.starts(&Vec::from_iter(first.words().chain(arguments.iter().cloned())), &input)
            }
            _ => self.scan.starts(&words, &input),
        };
        let is_shell = |word: &Value| Language::of_program(&word.text) == Some(Language::Shell);
        let is_interactive = matches!(words.as_slice(), [shell, flag, ..] if flag.text == "-i" && is_shell(shell));
        self.deliver(&outputs, if is_interactive { output.called(INTERACTIVE) } else { output })
    }

    fn redirect(&mut self, node: Node<'t>, input: &mut Value, outputs: &mut Vec<Value>, words: &mut Vec<Value>) {
        let parts = children(node).into_iter().filter(|part| part.kind() != "file_descriptor");
        let mut parts = Vec::from_iter(parts.map(|part| self.value(part))).into_iter();
        let (Some(target), text) = (parts.next(), self.source(node)) else { return };
        words.extend(parts);
        match text.trim_start_matches(|c: char| c.is_ascii_digit()) {
            _ if target.text.len() == 1 && !target.is_opaque() && text.contains('&') => {}
            here if here.starts_with("<<<") || (here.starts_with('<') && target.name == PIPE) => *input = target,
            from if from.starts_with('<') && !from.starts_with("<>") => *input = self.scan.reads(&target),
            _ => outputs.push(target),
        }
    }

    fn deliver(&mut self, outputs: &[Value], output: Value) -> Value {
        for target in outputs {
            match target.text.strip_prefix("/dev/tcp/").or(target.text.strip_prefix("/dev/udp/")) {
                Some(_) if output.name == INTERACTIVE => {
                    self.scan.flag(AuditRule::RemoteShell, format!("it joins a shell to {}", target.shown()))
                }
                Some(address) => drop(self.scan.sends(&Value::url_of(address), &output)),
                None => self.scan.writes(target, &output),
            }
        }
        // It may have been standard error that went elsewhere.
        output
    }

    fn redirected(&mut self, node: Node<'t>, input: &Value) -> Value {
        let mut input = input.clone();
        let mut outputs = Vec::new();
        let mut words = Vec::new();
        let mut onward = Vec::new();
        let body = node.child_by_field_name("body");
        let mut pending = Vec::from_iter(children(node).into_iter().filter(|child| Some(*child) != body).rev());
        self.scan.look_at(lines(node));
        let mut is_literal = false;
        while let Some(part) = pending.pop() {
            match part.kind() {
                "heredoc_redirect" => pending.extend(children(part).into_iter().rev()),
                "file_redirect" | "herestring_redirect" => self.redirect(part, &mut input, &mut outputs, &mut words),
                "heredoc_start" => is_literal = self.source(part).contains(['\'', '"', '\\']),
                "heredoc_body" => {
                    input = if is_literal { Value::text(self.source(part)) } else { self.run(part, &input) }
                }
                "heredoc_end" | "file_descriptor" => {}
                // What follows `<<EOF` on its line.
                "pipeline" | "list" | "command" | "redirected_statement" => onward.push(part),
                _ => words.push(self.run(part, &input)),
            }
        }
        // The grammar gives a redirection to the whole of a pipeline or a list. It is its last command's.
        let mut last = body;
        let mut before = Vec::new();
        while let Some(outer) = last.filter(|node| ["pipeline", "list"].contains(&node.kind())) {
            let mut parts = children(outer);
            last = parts.pop();
            before.extend(parts.into_iter().map(|part| (part, outer.kind() == "pipeline")));
        }
        let piped = before.into_iter().fold(None, |piped: Option<Value>, (part, pipes)| {
            Some(self.run(part, &piped.unwrap_or_else(Value::unknown))).filter(|_| pipes)
        });
        let input = piped.unwrap_or(input);
        let output = match last {
            Some(command) if command.kind() == "command" => self.command(command, &words, &input),
            Some(other) => self.run(other, &input),
            None => input,
        };
        self.scan.look_at(lines(node));
        let output = self.deliver(&outputs, output);
        onward.into_iter().fold(output, |input, part| self.run(part, &input))
    }
}
