//! Python, JavaScript and TypeScript as one small language, with no more in it than values need to be followed.

use std::cell::RefCell;
use std::num::NonZeroU16;
use std::sync::Arc;

use tree_sitter::Node;
use unicode_normalization::UnicodeNormalization;

use super::{Language, children, lines};
use crate::scan::LineRange;
use crate::value::SAFE_HOLE;

#[derive(Debug, Clone)]
pub(super) enum Expression {
    /// A literal. `True` is `true`.
    Text(String),
    Name(String),
    /// `a.b` and `a["b"]`.
    Member(Box<Self>, Box<Self>),
    /// Its parts side by side: `+`, and a string with holes.
    Join(Vec<Self>),
    List(Vec<Self>),
    /// A keyword argument, or an entry of an object.
    Pair(String, Box<Self>, LineRange),
    /// One of these, as in `a or b`.
    Either(Vec<Self>),
    /// Each in turn, with the value of the last.
    Steps(Vec<Self>),
    /// Something worked out from these.
    Mixed(Vec<Self>),
    /// A test of these against each other.
    Compare(Vec<Self>),
    /// A variable, the list that it goes through, the body, and the size of all that.
    Loop(Box<[Self; 3]>, usize),
    /// `*a` and `...a`, in a list or among parameters.
    Spread(Box<Self>),
    /// In PowerShell: the words of a command, and what is piped into it.
    Command(Vec<Self>, Box<Self>, LineRange),
    Call(Box<Self>, Vec<Self>, LineRange),
    Assign(Box<Self>, Box<Self>, LineRange),
    Function(Arc<Function>),
    Return(Box<Self>),
    /// A module, or something in one, by its whole name.
    Import(String),
}

#[derive(Debug)]
pub(super) struct Function {
    pub name: Option<String>,
    pub parameters: Vec<Expression>,
    pub body: Expression,
    pub bytes: usize,
}

use Expression::*;

/// Starts the name of a function that a CommonJS module exports, which hides no name within the module.
pub(super) const EXPORTS: &str = "exports.";
pub(super) const NOTHING: Expression = Steps(Vec::new());

pub(super) struct Lowering<'a> {
    pub language: Language,
    pub text: &'a str,
    /// How many more levels it may go down.
    pub room: usize,
    /// Where it had to stop.
    pub cut: Option<LineRange>,
    /// Those that have names, wherever they are.
    pub functions: Vec<Arc<Function>>,
    /// The ids of the grammar's fields that have been asked for. Tree-sitter searches all their names each time.
    pub fields: RefCell<Vec<(&'static str, Option<NonZeroU16>)>>,
}

/// `text` with its backslash escapes resolved, since `"\x65val"` is `"eval"`.
pub(super) fn unescaped(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        let coded = |digits| Some((char::from_u32(u32::from_str_radix(after.get(1..=digits)?, 16).ok()?)?, digits + 1));
        let (c, length) = match after.chars().next() {
            Some('n') => Some(('\n', 1)),
            Some('t') => Some(('\t', 1)),
            Some('x') => coded(2),
            Some('u') => coded(4),
            other => other.filter(|c| !c.is_alphanumeric()).map(|c| (c, c.len_utf8())),
        }
        .unwrap_or(('\\', 0));
        plain.extend(before.chars().chain([c]));
        rest = after.get(length..).unwrap_or_default();
    }
    plain + rest
}

pub(super) fn assign(target: Expression, value: Expression, node: Node<'_>) -> Expression {
    Assign(target.into(), value.into(), (lines(node).0, lines(node).0))
}

/// Each of `steps`, with the value of `last`.
pub(super) fn then(mut steps: Vec<Expression>, last: Expression) -> Expression {
    steps.push(last);
    Steps(steps)
}

/// An operator, as a method of its left side.
pub(super) fn method(receiver: Expression, name: &str, argument: Expression, node: Node<'_>) -> Expression {
    Call(Member(receiver.into(), Text(name.into()).into()).into(), vec![argument], lines(node))
}

impl<'a> Lowering<'a> {
    pub(super) fn source(&self, node: Node<'_>) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn child<'t>(&self, node: Node<'t>, field: &'static str) -> Option<Node<'t>> {
        let mut fields = self.fields.borrow_mut();
        let id = fields.iter().find(|(name, _)| *name == field).map(|(_, id)| *id).unwrap_or_else(|| {
            let id = node.language().field_id_for_name(field);
            fields.push((field, id));
            id
        });
        node.child_by_field_id(id?.get())
    }

    /// Python reads `ｅｖａｌ` as `eval`.
    fn name(&self, node: Node<'_>) -> String {
        let text = self.source(node);
        if text.is_ascii() { unescaped(text) } else { text.nfkc().collect() }
    }

    fn field(&mut self, node: Node<'_>, name: &'static str) -> Expression {
        self.child(node, name).map_or(NOTHING, |child| self.lower(child))
    }

    fn member(&mut self, node: Node<'_>, outer: &'static str, key: &'static str) -> Expression {
        Member(self.field(node, outer).into(), self.field(node, key).into())
    }

    pub(super) fn each(&mut self, node: Node<'_>) -> Vec<Expression> {
        let parts = children(node).into_iter().filter(|child| !child.is_extra() || child.kind() != "comment");
        parts.map(|child| self.lower(child)).collect()
    }

    pub(super) fn lower(&mut self, node: Node<'_>) -> Expression {
        let Some(room) = self.room.checked_sub(1) else {
            self.cut.get_or_insert(lines(node));
            return NOTHING;
        };
        self.room = room;
        let lowered = if self.language == Language::PowerShell {
            self.powershell(node)
        } else {
            let kind = node.kind();
            self.value(node, kind).or_else(|| self.statement(node, kind)).unwrap_or_else(|| self.mixed(node))
        };
        self.room += 1;
        lowered
    }

    pub(super) fn mixed(&mut self, node: Node<'_>) -> Expression {
        match self.each(node) {
            mut all if all.len() == 1 => all.pop().unwrap_or(NOTHING),
            all => Mixed(all),
        }
    }

    fn value(&mut self, node: Node<'_>, kind: &str) -> Option<Expression> {
        Some(match kind {
            "identifier" | "this" => Name(self.name(node)),
            "string_content" | "string_fragment" | "escape_sequence" => Text(unescaped(self.source(node))),
            "integer" | "float" | "number" | "true" | "false" => Text(self.source(node).to_lowercase()),
            "property_identifier" | "private_property_identifier" => Text(self.name(node)),
            "string_start" | "string_end" | "none" | "null" | "undefined" => Text(String::new()),
            "string" | "template_string" | "concatenated_string" => Join(self.each(node)),
            "interpolation" => self.field(node, "expression"),
            "attribute" => {
                let name = Text(self.name(self.child(node, "attribute")?));
                Member(self.field(node, "object").into(), name.into())
            }
            "member_expression" => self.member(node, "object", "property"),
            "subscript" => self.member(node, "value", "subscript"),
            "subscript_expression" => self.member(node, "object", "index"),
            "call" | "call_expression" | "new_expression" => {
                let callee = self.child(node, "function").or(self.child(node, "constructor"))?;
                let callee = if callee.kind() == "import" { Name("require".into()) } else { self.lower(callee) };
                let arguments = match self.child(node, "arguments") {
                    Some(list) if list.kind().starts_with("argument") => self.each(list),
                    other => Vec::from_iter(other.map(|only| self.lower(only))),
                };
                Call(callee.into(), arguments, lines(node))
            }
            "binary_operator" | "binary_expression" | "boolean_operator" => self.operation(node)?,
            "comparison_operator" => then(vec![Compare(self.each(node))], Text(SAFE_HOLE.into())),
            "list_splat" | "list_splat_pattern" | "spread_element" | "rest_pattern" => Spread(self.mixed(node).into()),
            "not_operator" | "unary_expression" => then(self.each(node), Text(SAFE_HOLE.into())),
            "conditional_expression" | "ternary_expression" => {
                let mut parts = self.each(node);
                let condition = (parts.len() == 3).then(|| parts.remove(usize::from(kind == "conditional_expression")));
                Steps(condition.into_iter().chain([Either(parts)]).collect())
            }
            "list" | "tuple" | "set" | "array" | "dictionary" | "object" | "expression_list" | "pattern_list"
            | "tuple_pattern" | "list_pattern" | "array_pattern" | "object_pattern" => List(self.each(node)),
            "keyword_argument" | "pair" | "pair_pattern" => {
                let key = self.child(node, "name").or(self.child(node, "key"))?;
                Pair(self.name(key).trim_matches(['"', '\'']).to_owned(), self.field(node, "value").into(), lines(node))
            }
            "shorthand_property_identifier" | "shorthand_property_identifier_pattern" => {
                Pair(self.name(node), Name(self.name(node)).into(), lines(node))
            }
            "list_comprehension" | "set_comprehension" | "dictionary_comprehension" | "generator_expression" => {
                let mut parts = self.each(node);
                parts.rotate_left(1);
                List(vec![Steps(parts)])
            }
            "as_expression" | "satisfies_expression" => self.lower(node.named_child(0)?),
            "type" | "type_annotation" | "type_arguments" | "regex" => NOTHING,
            "interface_declaration" | "type_alias_declaration" => NOTHING,
            _ => return None,
        })
    }

    fn operation(&mut self, node: Node<'_>) -> Option<Expression> {
        let operator = |node: Node<'_>| Some(self.child(node, "operator")?.kind().to_owned());
        // A long sum leans left, and is taken with no recursion.
        let own = operator(node)?;
        let mut left = node;
        let mut rights = Vec::new();
        while left.kind() == node.kind() && operator(left).as_ref() == Some(&own) {
            rights.push(self.child(left, "right")?);
            left = self.child(left, "left")?;
        }
        let mut parts = Vec::from_iter([left].into_iter().chain(rights.into_iter().rev()).map(|part| self.lower(part)));
        Some(match own.as_str() {
            "+" => Join(parts),
            "|" if ["S_IRWXO", "S_IWOTH"].iter().any(|bit| self.source(node).contains(bit)) => {
                then(parts, Text("o+w".into()))
            }
            "or" | "||" | "??" | "and" | "&&" => Either(parts),
            "/" => Join(parts.into_iter().flat_map(|part| [Text("/".into()), part]).skip(1).collect()),
            "%" if parts.len() == 2 => {
                let values = parts.pop()?;
                method(parts.pop()?, "format", values, node)
            }
            "==" | "===" | "!=" | "!==" => then(vec![Compare(parts)], Text("0".into())),
            _ => then(parts, Text("0".into())),
        })
    }

    fn statement(&mut self, node: Node<'_>, kind: &str) -> Option<Expression> {
        Some(match kind {
            "assignment" | "assignment_expression" | "assignment_pattern" => {
                let (target, mut value) = (self.field(node, "left"), self.field(node, "right"));
                let left = self.child(node, "left").map_or("", |left| self.source(left));
                match (left.trim_start_matches("module."), &mut value) {
                    ("exports", List(entries)) => entries.retain_mut(|entry| match entry {
                        Pair(name, value, _) => !self.name_function(&format!("{EXPORTS}{name}"), value),
                        _ => true,
                    }),
                    (name, value) if name.starts_with(EXPORTS) && matches!(value, Function(_)) => {
                        self.name_function(name, value);
                        return Some(NOTHING);
                    }
                    _ => {}
                }
                assign(target, value, node)
            }
            "augmented_assignment" | "augmented_assignment_expression" => {
                let target = self.field(node, "left");
                assign(target.clone(), Join(vec![target, self.field(node, "right")]), node)
            }
            "variable_declarator" | "named_expression" | "default_parameter" | "typed_default_parameter" => {
                let target = self.field(node, "name");
                let mut value = self.field(node, "value");
                if let Name(name) = &target
                    && self.name_function(name, &mut value)
                {
                    return Some(NOTHING);
                }
                assign(target, value, node)
            }
            "as_pattern" => assign(self.field(node, "alias"), self.lower(node.named_child(0)?), node),
            "for_statement" | "for_in_statement" | "for_in_clause" if self.child(node, "left").is_some() => {
                let parts = ["left", "right", "body"].map(|name| self.field(node, name));
                Steps(vec![Loop(parts.into(), node.byte_range().len()), self.field(node, "alternative")])
            }
            "required_parameter" | "optional_parameter" => self.field(node, "pattern"),
            "typed_parameter" => self.lower(node.named_child(0)?),
            "return_statement" | "yield" => Return(Either(self.each(node)).into()),
            // A long chain of `else if` leans right, and is taken with no recursion.
            "if_statement" => {
                let mut steps = Vec::new();
                let mut pending = vec![node];
                while let Some(part) = pending.pop() {
                    match part.kind() {
                        "if_statement" | "else_clause" => pending.extend(children(part).into_iter().rev()),
                        _ => steps.push(self.lower(part)),
                    }
                }
                Steps(steps)
            }
            "block" | "statement_block" | "module" | "program" => then(self.each(node), NOTHING),
            "function_definition" | "function_declaration" | "generator_function_declaration" | "method_definition" => {
                let function = self.function(node, Some(self.name(self.child(node, "name")?)));
                self.functions.push(function);
                NOTHING
            }
            "lambda" | "arrow_function" | "function_expression" | "generator_function" => {
                Function(self.function(node, None))
            }
            "import_statement" | "import_from_statement" => Steps(self.imports(node)),
            _ => return None,
        })
    }

    /// Whether `value` is a function. If so, it is from now on the one called `name`.
    fn name_function(&mut self, name: &str, value: &mut Expression) -> bool {
        let Function(function) = value else { return false };
        Arc::get_mut(function).into_iter().for_each(|function| function.name = Some(name.to_owned()));
        self.functions.push(Arc::clone(function));
        true
    }

    fn function(&mut self, node: Node<'_>, name: Option<String>) -> Arc<Function> {
        let parameters = match self.child(node, "parameters") {
            Some(list) => self.each(list),
            None => vec![self.field(node, "parameter")],
        };
        Arc::new(Function { name, parameters, body: self.field(node, "body"), bytes: node.byte_range().len() })
    }

    fn imports(&mut self, node: Node<'_>) -> Vec<Expression> {
        let from = self.child(node, "module_name").or(self.child(node, "source"));
        let module = from.map(|module| self.name(module).trim_matches(['"', '\'']).to_owned());
        let mut bound = Vec::new();
        let mut pending = children(node);
        while let Some(part) = pending.pop() {
            let own = self.child(part, "name").unwrap_or(part);
            let name = self.name(own);
            let alias = self.name(self.child(part, "alias").unwrap_or(own));
            let path = match (part.kind(), &module) {
                _ if Some(part) == from => continue,
                ("aliased_import", None) => name,
                ("identifier" | "wildcard_import", Some(module)) => module.clone(),
                ("dotted_name" | "aliased_import" | "import_specifier", Some(module)) => format!("{module}.{name}"),
                // `import os.path` leaves the name `os` to mean what it says.
                ("dotted_name", None) => {
                    bound.push(Import(name));
                    continue;
                }
                _ => {
                    pending.extend(children(part));
                    continue;
                }
            };
            bound.push(assign(Name(alias), Import(path), node));
        }
        bound
    }
}
