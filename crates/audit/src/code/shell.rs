//! Shell: words, variables, pipes and redirections.

use std::collections::HashMap;

use tree_sitter::Node;

use super::expression::unescaped;
use super::{Language, MOST_DEPTH, children, lines, too_deep};
use crate::AuditRule;
use crate::scan::{ScanState, Setting};
use crate::value::{CALLERS_CODE, Taint, Value};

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
    /// The text that is being read, which may be a library's, and that of the script itself.
    text: &'a str,
    own_text: &'a str,
    scan: &'a mut ScanState,
    variables: HashMap<String, Value>,
    /// Each function that is not being followed at this moment, and whether it ever was.
    functions: HashMap<&'a str, (Node<'t>, bool)>,
    /// The files of the skill that it may source, until it does.
    libraries: HashMap<&'a str, (&'a str, Node<'t>)>,
    /// The text of each function that came from one of those.
    borrowed: HashMap<&'a str, &'a str>,
    /// Whether what is printed goes to a pipe, a variable or a file.
    is_captured: bool,
    /// Whether `set -u`, `set -e` and `set -x` are in force.
    stops_on_unset: bool,
    stops_on_error: bool,
    traces: bool,
    /// The arguments of the function that is being followed. With none, those of the script.
    arguments: Option<Vec<Value>>,
    /// How many more bytes of functions may be followed at their calls.
    allowance: usize,
}

/// Whether a substitution of the shell's or of `sed`'s puts two quotes for each one.
pub(super) fn doubles_quotes(substitution: &str) -> bool {
    let plain = substitution.replace(['\\', '"'], "");
    plain.ends_with("//'/''}") || plain.contains("s/'/''/g")
}

/// Returns what it prints.
pub(super) fn read(root: Node<'_>, text: &str, scan: &mut ScanState) -> Value {
    let sourced = scan.take_libraries(Language::Shell);
    let mut shell = Shell {
        text,
        own_text: text,
        variables: HashMap::new(),
        functions: HashMap::new(),
        libraries: sourced.iter().map(|(name, text, tree)| (&**name, (&**text, tree.root_node()))).collect(),
        borrowed: HashMap::new(),
        is_captured: scan.nesting > 0,
        stops_on_unset: false,
        stops_on_error: false,
        traces: false,
        arguments: None,
        allowance: 8 * (text.len() + sourced.iter().map(|(_, text, _)| text.len()).sum::<usize>()),
        scan,
    };
    let shebang = text.lines().next().filter(|line| line.starts_with("#!")).unwrap_or_default();
    shell.set_options(shebang.split(' '));
    let output = shell.run(root, &Value::unknown());
    // There is no telling where the output of a function goes that nothing here calls.
    shell.is_captured = true;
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

    fn captured(&mut self, is_captured: bool, run: impl FnOnce(&mut Self) -> Value) -> Value {
        let outer = self.is_captured;
        self.is_captured |= is_captured;
        let output = run(self);
        self.is_captured = outer;
        output
    }

    fn set_options<'w>(&mut self, words: impl Iterator<Item = &'w str>) {
        for word in words {
            let has = |letter, long| word == long || (word.starts_with('-') && word.contains(letter));
            self.stops_on_unset |= has('u', "nounset");
            self.stops_on_error |= has('e', "errexit");
            self.traces = (self.traces || has('x', "xtrace")) && word != "+x";
        }
    }

    /// Takes the variables and the functions of the file at `path`, if the skill has it.
    fn load(&mut self, path: &Value) {
        let Some((text, root)) = self.scan.imports_file(path).and_then(|name| self.libraries.remove(name)) else {
            return;
        };
        let loading = self.scan.start_loading();
        let outer = std::mem::replace(&mut self.text, text);
        self.value(root);
        self.text = outer;
        self.scan.finish_loading(loading);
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
                parts.fold(input.clone(), |input, part| {
                    self.captured(part.end_byte() < node.end_byte(), |shell| shell.run(part, &input))
                })
            }
            "list" => self.list(node, input),
            "variable_assignment" | "for_statement" => self.assign(node, input),
            "function_definition" => {
                let named = node.child_by_field_name("name").zip(node.child_by_field_name("body"));
                // One that is defined anew is read before it is forgotten.
                let old = named.and_then(|(name, body)| self.define(self.source(name), body));
                old.map(|body| self.run(body, input));
                Value::text("")
            }
            "command_substitution" => {
                let output = self.captured(true, |shell| shell.each(node, input));
                // `$(cd …; pwd)` and `$(dirname …)` are how a script finds itself, and seldom fail.
                let may_fail = !self.stops_on_error && output.is_opaque() && !self.source(node).contains("dirname");
                // On a line by itself, it may as well be a variable of a Makefile.
                let unset = (may_fail && self.scan.setting >= Setting::Example && self.source(node) != "$(pwd)")
                    .then(|| "$(…)".into());
                Value { unset, ..output }
            }
            "process_substitution" => {
                Value::mixed([&self.captured(true, |shell| shell.each(node, input))]).called(PIPE)
            }
            "binary_expression"
                if node.child_by_field_name("operator").is_some_and(|sign| sign.kind().ends_with('=')) =>
            {
                let sides = Vec::from_iter(children(node).into_iter().map(|side| self.run(side, input)));
                self.scan.compares(&sides);
                Value::mixed(&sides)
            }
            "declaration_command"
                if ["export", "export -p", "declare -x", "declare -p"].contains(&self.source(node)) =>
            {
                self.scan.look_at(lines(node));
                self.show(Value::environment())
            }
            "comment" => Value::text(""),
            _ => self.word(node).unwrap_or_else(|| self.each(node, input)),
        };
        self.scan.depth -= 1;
        value
    }

    /// Returns the body that `name` had before, if that has not been read.
    fn define(&mut self, name: &'a str, body: Node<'t>) -> Option<Node<'t>> {
        let is_borrowed = self.scan.borrowing > 0;
        if is_borrowed && self.functions.get(name).is_some_and(|(_, is_followed)| !is_followed) {
            return None;
        }
        if is_borrowed {
            self.borrowed.insert(name, self.text)
        } else {
            self.borrowed.remove(name)
        };
        let (old, is_followed) = self.functions.insert(name, (body, is_borrowed))?;
        (!is_followed).then_some(old)
    }

    fn show(&mut self, output: Value) -> Value {
        if !self.is_captured {
            self.scan.prints(&output);
        }
        output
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
                    _ if text.ends_with("@Q}") => Value::harmless().tainted_by(&own.keeping(Taint::SECRETS)),
                    _ if text.contains("//") && doubles_quotes(text) => own.escaped_for_sql(),
                    [] if text.contains("${#") || text.ends_with("?}") => Value { secret: None, unset: None, ..own },
                    [] if text.ends_with(":-}") && own.is_opaque() => own.maybe_empty(name),
                    [] => own,
                    // A default stands where nothing else is known.
                    [default] if text.contains(":-") && own.is_opaque() && default.text.starts_with(['/', '~']) => {
                        default.clone().tainted_by(&own)
                    }
                    _ => Value {
                        secret: own.secret.clone().filter(|_| text.contains(":-")),
                        ..Value::mixed([&own].into_iter().chain(&others))
                    },
                }
            }
            "arithmetic_expansion" => Value::harmless(),
            "array" => {
                let items = Vec::from_iter(children(node).into_iter().map(|item| self.value(item)));
                let any = Value::either(&items);
                Value { items: Value::list(items).items, ..any }
            }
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
        if let Some(known) = self.variables.get(name) {
            return known.clone();
        }
        let position = name.parse::<usize>().ok();
        let value = match (name, &self.arguments) {
            ("0", _) => Value::unknown(),
            ("_", _) => Value { unset: self.scan.unset_in_string.clone(), ..Value::unknown() },
            // The id of a process can be guessed, and is no more than a number.
            ("$" | "?" | "#" | "!" | "RANDOM", _) => Value::text("0"),
            ("TMPDIR", _) => Value::text("/tmp"),
            ("@" | "*", Some(all)) if !all.is_empty() => Value::joined(all, " "),
            (_, Some(all)) if position.is_some() || name == "@" || name == "*" => {
                return position.and_then(|at| all.get(at - 1)).cloned().unwrap_or_else(Value::unknown);
            }
            _ if position.is_some() || ["@", "*", "OPTARG"].contains(&name) => {
                Value::from(Taint::INPUT, "the script's arguments").maybe_empty(name).called(CALLERS_CODE)
            }
            _ if name.starts_with("BASH") || OWN.contains(&name) => Value::unknown(),
            // A line by itself may be inside a loop that sets it.
            _ if name.contains(char::is_lowercase) && self.scan.setting < Setting::Example => Value::unknown(),
            _ if name.contains(char::is_lowercase) => Value::unknown().maybe_empty(name),
            _ => self.scan.reads_variable(name),
        };
        if self.stops_on_unset { Value { unset: None, ..value } } else { value }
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
            value = if appends {
                Value {
                    items: Value::list(old.items.iter().chain(&*value.items).cloned()).items,
                    ..Value::joined([old, &value], "")
                }
            } else {
                value.replacing(old)
            };
        }
        if node.kind() == "for_statement" {
            // A loop over nothing does not run.
            value.unset = None;
        }
        self.variables.insert(name.to_owned(), value.stored_in(name));
        node.child_by_field_name("body").map_or_else(|| Value::text(""), |body| self.run(body, input))
    }

    fn follow(&mut self, name: &'a str, arguments: Vec<Value>, input: &Value) -> Value {
        let Some((body, _)) = self.functions.remove(name) else { return Value::unknown() };
        self.allowance = self.allowance.saturating_sub(body.byte_range().len());
        let outer = self.arguments.replace(arguments);
        let borrowed = self.borrowed.get(name).copied();
        // A library's function may call back into the script.
        let text = std::mem::replace(&mut self.text, borrowed.unwrap_or(self.own_text));
        self.scan.borrowing += usize::from(borrowed.is_some());
        let output = self.run(body, input);
        self.scan.borrowing -= usize::from(borrowed.is_some());
        self.text = text;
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
                _ if self.source(child).ends_with("[@]}\"") => words.extend_from_slice(self.value(child).elements()),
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
        match (name, words.as_slice()) {
            ("set", [_, options @ ..]) => self.set_options(options.iter().map(|word| word.text.as_str())),
            ("source" | ".", [_, path, ..]) => self.load(path),
            _ if self.traces => words.iter().for_each(|word| self.scan.prints(word)),
            _ => {}
        }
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
        let output = if outputs.is_empty() && !self.functions.contains_key(name) { self.show(output) } else { output };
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
        let is_document = pending.iter().any(|part| part.kind() == "heredoc_redirect");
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
            Some(self.captured(pipes, |shell| shell.run(part, &piped.unwrap_or_else(Value::unknown)))).filter(|_| pipes)
        });
        let input = piped.unwrap_or(input);
        let is_stdout = |part: &Node<'_>| {
            let text = self.source(*part);
            part.kind() == "file_redirect" && text.starts_with(['>', '&', '1']) && !text.ends_with("&2")
        };
        let is_captured =
            !onward.is_empty() || (!outputs.is_empty() && (is_document || children(node).iter().any(is_stdout)));
        let output = self.captured(is_captured, |shell| match last {
            Some(command) if command.kind() == "command" => shell.command(command, &words, &input),
            Some(other) => shell.run(other, &input),
            None => input,
        });
        self.scan.look_at(lines(node));
        let output = self.deliver(&outputs, output);
        onward.into_iter().fold(output, |input, part| self.run(part, &input))
    }
}
