//! Values and functions that a script takes from the skill's other files.

use std::collections::HashMap;
use std::mem::{swap, take};
use std::sync::Arc;

use tree_sitter::Tree;

use super::expression::{EXPORTS, Function};
use super::script::{Script, by_name, lower};
use super::{Language, MOST_DEPTH, effects};
use crate::links::{Library, stem};
use crate::scan::ScanState;
use crate::value::Value;

#[derive(Default)]
pub(super) struct Module {
    globals: HashMap<String, Value>,
    functions: HashMap<String, Arc<Function>>,
}

/// The parts of `pkg.util.fetch` or of `./lib/util.js.fetch`, from the last.
fn parts(name: &str) -> impl Iterator<Item = &str> {
    let last = name.rsplit('/').next().unwrap_or(name);
    last.rsplit('.').filter(|part| !["", "js", "mjs", "cjs", "ts"].contains(part))
}

impl ScanState {
    pub(super) fn imports_module(&mut self, language: Language, name: &str) {
        // In JavaScript any other name is a package's.
        if language == Language::Python || name.starts_with('.') {
            self.imports.extend(parts(name).map(str::to_owned));
        }
    }

    /// Returns the name that the file at `path` has among the libraries.
    pub(super) fn imports_file<'p>(&mut self, path: &'p Value) -> Option<&'p str> {
        let name = stem(super::sinks::file_name(path)?);
        self.imports.insert(name.to_owned());
        Some(name)
    }

    /// The libraries that are in `language`, each with its name, its text and its tree.
    pub(super) fn take_libraries(&mut self, language: Language) -> Vec<(String, Arc<str>, Tree)> {
        let own = self.libraries.extract_if(.., |_, library| library.language == language);
        own.filter_map(|(name, Library { text, .. })| Some((name, Arc::clone(&text), language.parse_in_time(&text)?)))
            .collect()
    }
}

impl Script<'_> {
    pub(super) fn is_library(&self, name: &str) -> bool {
        self.member_of_library(name).is_some()
    }

    /// The library and the member that `name` stands for. A file of the skill cannot hide `os.system` by its name.
    fn member_of_library<'n>(&self, name: &'n str) -> Option<(&'n str, &'n str)> {
        if self.modules.is_empty() && self.scan.libraries.is_empty() {
            return None;
        }
        let mut parts = parts(name);
        let (member, module) = parts.next().zip(parts.next())?;
        let is_known = self.modules.contains_key(module) || self.scan.libraries.contains_key(module);
        (is_known && effects::effect(self.language, name).is_none()).then_some((module, member))
    }

    /// What a name stands for that this file has not given a value.
    pub(super) fn named(&mut self, name: &str) -> Value {
        let exported = self
            .member_of_library(name)
            .and_then(|(module, member)| self.inside(module, |script| script.globals.get(member).cloned()));
        exported.unwrap_or_else(|| effects::named(self.language, name))
    }

    pub(super) fn call_imported(&mut self, name: &str, arguments: &[Value], options: &[Value]) -> Option<Value> {
        let (module, member) = self.member_of_library(name)?;
        self.inside(module, |script| {
            let function = script.functions.get(member).or_else(|| script.functions.get(&format!("{EXPORTS}{member}")));
            let function = function.filter(|function| script.has_room_for(function)).cloned()?;
            Some(script.follow(&function, arguments, options))
        })
    }

    /// Runs `visit` with the names of the module `name` in place of this file's.
    fn inside<T>(&mut self, name: &str, visit: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut module = self.modules.remove(name).unwrap_or_default();
        let frames = take(&mut self.frames);
        self.exchange(&mut module);
        self.load(name);
        let result = visit(self);
        self.exchange(&mut module);
        self.frames = frames;
        self.modules.insert(name.to_owned(), module);
        result
    }

    fn exchange(&mut self, module: &mut Module) {
        swap(&mut self.globals, &mut module.globals);
        swap(&mut self.functions, &mut module.functions);
    }

    /// Runs the library `name` among the present names, the first time that it is asked for.
    pub(super) fn load(&mut self, name: &str) -> Option<()> {
        let Library { language, text, program } = self.scan.libraries.remove(name)?;
        // One that was kept may be nested deeper than the stack has room for here.
        let program = program.filter(|_| self.scan.depth < MOST_DEPTH / 2).or_else(|| {
            let text = if language == Language::PowerShell { super::powershell::parsable(&text).into() } else { text };
            Some(Arc::new(lower(language, language.parse_in_time(&text)?.root_node(), &text, self.scan.depth)))
        })?;
        let loading = self.scan.start_loading();
        self.functions.extend(by_name(&program.functions));
        self.borrowed.extend(program.functions.iter().cloned());
        self.allowance += 3 * program.bytes;
        self.evaluate(&program.top);
        self.scan.finish_loading(loading);
        Some(())
    }
}
