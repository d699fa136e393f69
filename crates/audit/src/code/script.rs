//! Follows values through a Python, JavaScript or PowerShell file: its variables, its own functions and its callbacks.
//!
//! Every branch is taken, and a loop once for all its elements. A function is followed at each call,
//! and if nothing calls it, at the end.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tree_sitter::Node;

use super::calls::Call;
use super::effects;
use super::expression::{Expression, Function, Lowering};
use super::modules::Module;
use super::{Language, MOST_DEPTH, too_deep};
use crate::scan::{LineRange, ScanState, Setting};
use crate::value::{ENVIRONMENT, OPTIONS, Taint, Value};

/// Methods that put their argument into their receiver.
const MUTATORS: [&str; 8] = ["append", "extend", "insert", "add", "update", "push", "set", "write"];
const MOST_NAME_BYTES: usize = 80;

#[derive(Default)]
pub(super) struct Frame {
    variables: HashMap<String, Value>,
    returned: Vec<Value>,
}

pub(super) struct Script<'a> {
    pub language: Language,
    pub scan: &'a mut ScanState,
    pub globals: HashMap<String, Value>,
    pub frames: Vec<Frame>,
    has_fields: bool,
    pub functions: HashMap<String, Arc<Function>>,
    /// The files of the skill that it has imported.
    pub modules: HashMap<String, Module>,
    /// The functions of those.
    pub borrowed: Vec<Arc<Function>>,
    /// Those that are being followed, and those that have been.
    open: Vec<*const Function>,
    followed: HashSet<*const Function>,
    /// How many more bytes of functions may be followed at their calls.
    pub allowance: usize,
}

/// A file's top level, and its named functions.
#[derive(Debug)]
pub(crate) struct Program {
    pub(super) top: Expression,
    pub(super) functions: Vec<Arc<Function>>,
    pub(super) bytes: usize,
    /// Where it is nested too deeply to have been taken whole.
    cut: Option<LineRange>,
}

pub(super) fn read(language: Language, root: Node<'_>, text: &str, scan: &mut ScanState) -> Value {
    let program = lower(language, root, text, scan.depth);
    run(language, &program, scan);
    if scan.nesting == 0 && scan.setting == Setting::Script && !root.has_error() {
        scan.program = Some(Arc::new(program));
    }
    Value::unknown()
}

pub(super) fn run(language: Language, program: &Program, scan: &mut ScanState) {
    if let Some(lines) = program.cut {
        scan.look_at(lines);
        too_deep(scan);
    }
    let functions = by_name(&program.functions);
    let (globals, frames, has_fields, modules, borrowed, open, followed) = Default::default();
    let allowance = 3 * program.bytes;
    let mut script =
        Script { language, scan, globals, frames, has_fields, functions, modules, borrowed, open, followed, allowance };
    script.evaluate(&program.top);
    // A function comes in the list after those inside it, which it may call.
    for function in program.functions.iter().rev() {
        if !script.followed.contains(&Arc::as_ptr(function)) {
            script.follow(function, &[], &[]);
        }
    }
}

/// `depth` is how far the reading has recursed already.
pub(super) fn lower(language: Language, root: Node<'_>, text: &str, depth: usize) -> Program {
    let room = MOST_DEPTH.saturating_sub(depth);
    let mut lowering = Lowering { language, text, room, cut: None, functions: Vec::new(), fields: RefCell::default() };
    let top = lowering.lower(root);
    Program { top, functions: lowering.functions, bytes: text.len(), cut: lowering.cut }
}

pub(super) fn by_name(functions: &[Arc<Function>]) -> HashMap<String, Arc<Function>> {
    functions.iter().filter_map(|function| Some((function.name.clone()?, Arc::clone(function)))).collect()
}

/// The dotted name of a variable or of a field of one.
fn path(target: &Expression) -> Option<String> {
    match target {
        Expression::Name(name) => Some(name.clone()),
        Expression::Member(outer, key) if let Expression::Text(key) = &**key => Some(format!("{}.{key}", path(outer)?)),
        _ => None,
    }
}

impl Script<'_> {
    fn variable(&self, name: &str) -> Option<&Value> {
        // A callback sees the variables around it. Looking through every frame allows for that.
        self.frames.iter().rev().find_map(|frame| frame.variables.get(name)).or_else(|| self.globals.get(name))
    }

    /// What the code has put in the field that `member` names. Those are globals, and most files have none.
    fn field(&self, member: &Expression) -> Option<&Value> {
        self.has_fields.then(|| self.globals.get(&path(member)?))?
    }

    fn scope_of(&mut self, name: &str) -> &mut HashMap<String, Value> {
        let is_shared = self.language != Language::Python;
        let holder = self.frames.iter().rposition(|frame| is_shared && frame.variables.contains_key(name));
        let is_global = name.contains('.') || (is_shared && holder.is_none() && self.globals.contains_key(name));
        let at = holder.or(self.frames.len().checked_sub(1)).filter(|_| !is_global);
        at.and_then(|at| self.frames.get_mut(at)).map_or(&mut self.globals, |frame| &mut frame.variables)
    }

    fn each(&mut self, all: &[Expression]) -> Vec<Value> {
        all.iter().map(|one| self.evaluate(one)).collect()
    }

    pub(super) fn evaluate(&mut self, expression: &Expression) -> Value {
        self.scan.depth += 1;
        let value = match expression {
            Expression::Text(text) => Value::text(text),
            Expression::Name(name) => self.name(name),
            Expression::Import(name) => {
                self.scan.imports_module(self.language, name);
                self.named(name)
            }
            Expression::Member(outer, key) => match self.field(expression) {
                Some(known) => known.clone(),
                None => {
                    let outer = self.evaluate(outer);
                    let key = self.evaluate(key);
                    self.member(&outer, &key)
                }
            },
            Expression::Join(parts) => match self.each(parts) {
                parts if parts.iter().any(|part| !part.items.is_empty()) => {
                    Value::list(parts.iter().flat_map(Value::elements).cloned())
                }
                parts => Value::joined(&parts, ""),
            },
            Expression::List(items) => Value::list(self.spread(items)),
            Expression::Loop(parts, bytes) => self.repeat(parts, *bytes),
            Expression::Spread(list) => self.evaluate(list),
            Expression::Compare(sides) => {
                let sides = self.each(sides);
                self.scan.compares(&sides);
                Value::harmless()
            }
            Expression::Command(words, input, lines) => {
                let input = self.evaluate(input);
                self.scan.look_at(*lines);
                let words = self.each(words);
                self.scan.look_at(*lines);
                self.command(&words, &input)
            }
            Expression::Pair(key, value, lines) => {
                let value = self.evaluate(value);
                self.scan.look_at(*lines);
                self.scan.sets(key, &value);
                Value { label: key.clone(), ..value }
            }
            Expression::Either(all) => Value::either(&self.each(all)),
            Expression::Steps(all) => all.iter().fold(Value::unknown(), |_, step| self.evaluate(step)),
            Expression::Mixed(all) => Value::mixed(&self.each(all)),
            Expression::Call(callee, arguments, lines) => self.call(callee, arguments, *lines),
            Expression::Assign(target, value, lines) => {
                self.scan.look_at(*lines);
                let value = self.evaluate(value);
                self.assign(target, &value);
                value
            }
            Expression::Function(function) => self.follow(function, &[], &[]),
            Expression::Return(value) => {
                let value = self.evaluate(value);
                self.frames.last_mut().into_iter().for_each(|frame| frame.returned.push(value.clone()));
                value
            }
        };
        self.scan.depth -= 1;
        value
    }

    /// A loop runs once for any element, and then for each that could be a command or a query.
    fn repeat(&mut self, [variable, list, body]: &[Expression; 3], bytes: usize) -> Value {
        let list = self.evaluate(list);
        let any = self.member(&list, &Value::unknown());
        self.assign(variable, &any);
        self.evaluate(body);
        for item in list
            .items
            .iter()
            .filter(|item| item.label.is_empty() && (item.text.contains(' ') || !item.items.is_empty()))
        {
            let Some(left) = self.allowance.checked_sub(bytes) else { break };
            self.allowance = left;
            self.assign(variable, item);
            self.evaluate(body);
        }
        Value::unknown()
    }

    fn spread(&mut self, items: &[Expression]) -> Vec<Value> {
        let mut all = Vec::new();
        for item in items {
            match (item, self.evaluate(item)) {
                (Expression::Spread(_), list) if !list.items.is_empty() => all.extend_from_slice(&list.items),
                (_, value) => all.push(value),
            }
        }
        all
    }

    /// Whether `function` may be followed at one more call.
    pub(super) fn has_room_for(&self, function: &Arc<Function>) -> bool {
        self.allowance > 0 && self.scan.depth < MOST_DEPTH / 2 && !self.open.contains(&Arc::as_ptr(function))
    }

    fn name(&mut self, name: &str) -> Value {
        let is_known = |whole: &String| effects::effect(self.language, whole).is_some() || self.is_library(whole);
        let starred = || Some(format!("{}.{name}", self.variable("*")?.name)).filter(is_known);
        match self.variable(name) {
            Some(known) => known.clone(),
            None if self.functions.contains_key(name) => Value::unknown(),
            None => self.named(starred().as_deref().unwrap_or(name)),
        }
    }

    fn member(&mut self, outer: &Value, key: &Value) -> Value {
        let entry = outer.items.iter().find(|item| item.label == key.text && !key.text.is_empty());
        let element = key.text.parse().ok().and_then(|at: usize| outer.items.get(at));
        if let Some(found) = entry.or(element) {
            Value { label: String::new(), ..found.clone() }
        } else if effects::is_environment(&outer.name)
            && !key.is_opaque()
            && effects::effect(self.language, &format!("{}.{}", outer.name, key.text)).is_none()
        {
            self.scan.reads_variable(&key.text)
        } else if key.is_opaque() && outer.items.is_empty() {
            // A loop over the environment's entries, or a file's lines, sees each in turn.
            let is_each = outer.name.is_empty() || key.has(Taint::SETTINGS);
            let secret = outer.secret.clone().filter(|_| is_each && outer.has(Taint::SECRETS));
            Value { secret, ..Value::mixed([outer]) }
        } else if key.is_opaque() {
            Value::either(&outer.items).tainted_by(outer)
        } else {
            let is_named = !outer.name.is_empty() && outer.name.len() + key.text.len() < MOST_NAME_BYTES;
            let own = is_named.then(|| self.named(&format!("{}.{}", outer.name, key.text)));
            // One setting that is picked by its name is not the whole of them.
            let kept = if key.text.starts_with(char::is_uppercase) { !Taint::SETTINGS } else { Taint::all() };
            let own = own.unwrap_or_else(Value::unknown).tainted_by(&outer.clone().keeping(kept));
            let is_entry = ["1", "value"].contains(&key.text.as_str()) && outer.secret.as_deref() == Some(ENVIRONMENT);
            let own = if is_entry { own.holding(outer) } else { own };
            let own = if outer.name == OPTIONS { own.known_as(&key.text) } else { own };
            let is_temp_name = key.text == "name" && outer.text.starts_with("/tmp/");
            if is_temp_name { Value { text: outer.text.clone(), ..own } } else { own }
        }
    }

    fn assign(&mut self, target: &Expression, value: &Value) {
        match target {
            Expression::List(targets) => {
                for (at, target) in targets.iter().enumerate() {
                    let key = if let Expression::Pair(key, ..) = target { key.clone() } else { at.to_string() };
                    let part = self.member(value, &Value::text(key));
                    self.assign(target, &part);
                }
            }
            Expression::Pair(_, target, _) | Expression::Assign(target, ..) | Expression::Spread(target) => {
                self.assign(target, value)
            }
            Expression::Mixed(targets) => targets.iter().take(1).for_each(|target| self.assign(target, value)),
            Expression::Member(outer, key) => {
                let holder = self.evaluate(outer);
                let key = self.evaluate(key);
                self.scan.sets(&key.text, value);
                if key.text == "verify" && value.text == "false" || value.name == "ssl._create_unverified_context" {
                    self.scan.skips_tls_check(&key.text);
                }
                match path(target) {
                    Some(path) if matches!(&**outer, Expression::Name(name) if name == "self" || name == "this") => {
                        self.has_fields = true;
                        drop(self.globals.insert(path, value.clone()))
                    }
                    _ if effects::is_environment(&holder.name) => {}
                    _ => self.grow(outer, &holder, &[Value { label: key.text, ..value.clone() }]),
                }
            }
            Expression::Name(name) => {
                let scope = self.scope_of(name);
                let value = scope.get(name).map_or_else(|| value.clone(), |old| value.clone().replacing(old));
                scope.insert(name.clone(), value.stored_in(name));
            }
            _ => {}
        }
    }

    /// Puts `more` into the list or the object `old`, which the variable `target` holds.
    fn grow(&mut self, target: &Expression, old: &Value, more: &[Value]) {
        if let Some(name) = path(target).filter(|name| self.variable(name).is_some()) {
            let items = old.items.iter().chain(more.iter().flat_map(Value::elements));
            let mut grown = Value::list(items.cloned()).tainted_by(old);
            if !old.name.is_empty() {
                grown = Value { text: old.text.clone(), ..grown.called(&old.name) };
            }
            self.scope_of(&name).insert(name, grown);
        }
    }

    pub(super) fn follow(&mut self, function: &Arc<Function>, arguments: &[Value], options: &[Value]) -> Value {
        self.allowance = self.allowance.saturating_sub(function.bytes);
        self.followed.insert(Arc::as_ptr(function));
        let mut frame = Frame::default();
        let mut arguments = arguments.iter();
        let mut patterns = Vec::new();
        for parameter in &function.parameters {
            let (target, default) = match parameter {
                Expression::Assign(target, default, _) => (&**target, Some(default)),
                _ => (parameter, None),
            };
            if let Expression::Spread(rest) = target {
                let all = Vec::from_iter(arguments.by_ref().cloned());
                let value = if all.is_empty() { Value::unknown() } else { Value::list(all) };
                frame.variables.extend(path(rest).map(|name| (name, value)));
                continue;
            }
            let name = path(target).unwrap_or_default();
            if name == "self" || name == "cls" {
                continue;
            }
            let given = arguments.next().or_else(|| options.iter().find(|option| option.label == name)).cloned();
            let value = given.unwrap_or_else(|| Value::mixed(&default.map(|default| self.evaluate(default))));
            if name.is_empty() {
                patterns.push((target, value))
            } else {
                drop(frame.variables.insert(name.clone(), value.known_as(&name)))
            }
        }
        self.open.push(Arc::as_ptr(function));
        self.frames.push(frame);
        patterns.iter().for_each(|(target, value)| self.assign(target, value));
        let is_borrowed = usize::from(self.borrowed.iter().any(|other| Arc::ptr_eq(other, function)));
        self.scan.borrowing += is_borrowed;
        let last = self.evaluate(&function.body);
        self.scan.borrowing -= is_borrowed;
        let returned = self.frames.pop().map(|frame| frame.returned).unwrap_or_default();
        self.open.pop();
        if returned.is_empty() { last } else { Value::either(&returned) }
    }

    fn call(&mut self, callee: &Expression, given: &[Expression], lines: LineRange) -> Value {
        self.scan.look_at(lines);
        let (receiver, method, function) = match callee {
            Expression::Member(outer, key) => {
                let receiver = self.evaluate(outer);
                let key = self.evaluate(key);
                let function = self.member(&receiver, &key);
                (receiver, key.text, function)
            }
            _ => (Value::text(""), String::new(), self.evaluate(callee)),
        };
        let mut arguments = Vec::new();
        let mut options = Vec::new();
        let mut callbacks = Vec::new();
        for argument in given {
            match argument {
                Expression::Function(callback) => callbacks.push(callback),
                Expression::Pair(..) => options.push(self.evaluate(argument)),
                _ => arguments.push(self.evaluate(argument)),
            }
        }
        self.scan.look_at(lines);
        let own = path(callee).filter(|path| self.variable(path).is_none());
        let own = own
            .and_then(|path| self.functions.get(path.trim_start_matches("self.").trim_start_matches("this.")).cloned());
        let mut result = match own.filter(|own| self.has_room_for(own)) {
            Some(own) => self.follow(&own, &arguments, &options),
            None if let Some(result) = self.call_imported(&function.name, &arguments, &options) => result,
            None => Call {
                language: self.language,
                function: &function,
                receiver: &receiver,
                method: &method,
                arguments: &arguments,
                options: &options,
            }
            .make(self.scan),
        };
        if let Expression::Member(outer, _) = callee
            && MUTATORS.contains(&method.as_str())
        {
            self.grow(outer, &receiver, &arguments);
        }
        for callback in callbacks {
            let secret = receiver.secret.clone().filter(|_| method == "forEach");
            let handed = Value { secret, ..Value::mixed([&result]) };
            result = result.tainted_by(&self.follow(callback, &[handed.clone(), handed], &[]));
        }
        result
    }
}
