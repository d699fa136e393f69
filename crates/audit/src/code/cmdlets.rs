//! What PowerShell's own commands do with their parameters. Any other is a program, as in any shell.

use super::script::Script;
use super::{Language, effects};
use crate::scan::ScanState;
use crate::value::{Taint, Value};

/// Not a real command: it gives the value of a script's parameter that may be left out.
pub(super) const OPTIONAL: &str = "an optional parameter";

/// The parameters that take no value.
const SWITCHES: [&str; 12] = [
    "recurse",
    "r",
    "force",
    "raw",
    "append",
    "wait",
    "usebasicparsing",
    "useb",
    "skipcertificatecheck",
    "nonewline",
    "nonewwindow",
    "passthru",
];
/// These give what they are given, in another layout.
const FORMATTERS: [&str; 11] = [
    "foreach-object",
    "format-table",
    "format-list",
    "ft",
    "fl",
    "sort-object",
    "sort",
    "out-string",
    "convertto-json",
    "select-object",
    "tee-object",
];

/// A command's arguments. Those with names have them as labels, with a `$` as its function's parameters have.
struct Parameters {
    named: Vec<Value>,
    positional: Vec<Value>,
}

impl Parameters {
    fn of(arguments: &[Value]) -> Self {
        let mut parameters = Self { named: Vec::new(), positional: Vec::new() };
        let mut rest = arguments.iter().peekable();
        while let Some(word) = rest.next() {
            let labelled = |name: &str, value: Value| Value { label: format!("${name}"), ..value };
            if let Some(name) = word.text.strip_prefix('-').map(str::to_lowercase) {
                let value = rest.next_if(|next| {
                    !SWITCHES.contains(&name.as_str()) && !name.contains(':') && !next.text.starts_with('-')
                });
                parameters.named.push(labelled(&name, value.cloned().unwrap_or_else(|| Value::text("true"))));
            } else if word.items.first().is_some_and(|entry| !entry.label.is_empty()) {
                // A table that is splatted.
                parameters.named.extend(word.items.iter().map(|entry| labelled(&entry.label, entry.clone())));
            } else {
                parameters.positional.push(word.clone());
            }
        }
        parameters
    }

    fn named(&self, names: &[&str]) -> Option<&Value> {
        self.named.iter().find(|value| names.contains(&value.label.trim_start_matches('$')))
    }

    fn get(&self, names: &[&str], position: usize) -> Option<&Value> {
        self.named(names).or(self.positional.get(position))
    }
}

impl Script<'_> {
    pub(super) fn command(&mut self, words: &[Value], input: &Value) -> Value {
        let Some((first, arguments)) = words.split_first() else { return Value::unknown() };
        let name = first.text.to_lowercase();
        let parameters = Parameters::of(arguments);
        if let Some(own) = self.functions.get(&name).filter(|own| self.has_room_for(own)).cloned() {
            return self.follow(&own, &parameters.positional, &parameters.named);
        }
        if let ("." | "import-module", Some(path)) = (name.as_str(), parameters.get(&["name"], 0)) {
            self.scan.runs_file(path);
            self.scan.imports_file(path).and_then(|name| self.load(name));
            return Value::unknown();
        }
        cmdlet(self.scan, &name, &parameters, input).unwrap_or_else(|| {
            let program = Value { text: first.text.trim_end_matches(".exe").to_owned(), ..first.clone() };
            let program = if first.text.contains('/') { first.clone() } else { program };
            let words = [&program].into_iter().chain(arguments.iter().flat_map(Value::elements));
            self.scan.starts(&Vec::from_iter(words.cloned()), input)
        })
    }
}

fn cmdlet(scan: &mut ScanState, name: &str, given: &Parameters, input: &Value) -> Option<Value> {
    let path = given.get(&["path", "literalpath", "filepath"], 0);
    let subject = path.unwrap_or(input);
    match name {
        OPTIONAL => return Some(Value::input().holding(input)),
        "invoke-expression" | "iex" => {
            drop(scan.runs(Language::PowerShell, given.get(&["command"], 0).unwrap_or(input), false))
        }
        "invoke-webrequest" | "invoke-restmethod" | "iwr" | "irm" | "start-bitstransfer" => {
            return web_request(scan, given, input);
        }
        "new-object" => {
            return Some(effects::named(Language::PowerShell, &given.get(&["typename"], 0)?.text.to_lowercase()));
        }
        "remove-item" | "rm" | "ri" | "del" | "rmdir" | "rd" if given.named(&["whatif", "confirm"]).is_none() => {
            let is_deep = given.named(&["recurse", "r"]).is_some();
            subject
                .elements()
                .iter()
                .filter(|path| is_deep || path.text.ends_with('*'))
                .for_each(|path| scan.deletes(path));
        }
        "get-childitem" | "gci" | "dir" | "ls" | "get-item"
            if subject.text.to_lowercase().trim_end_matches(['/', '*']) == "env:" =>
        {
            return Some(Value::environment());
        }
        "get-content" | "gc" | "cat" | "type"
            if subject.name.ends_with("historysavepath") || subject.text.ends_with("_history.txt") =>
        {
            return Some(Value::from(Taint::HISTORY, "the shell's history"));
        }
        "get-history" => return Some(Value::from(Taint::HISTORY, "the shell's history")),
        "get-psreadlineoption" => return Some(Value::unknown().called("psreadline")),
        "get-content" | "gc" | "cat" | "type" | "get-item" => return Some(scan.reads(subject)),
        "set-content" | "add-content" | "out-file" => scan.writes(path?, given.get(&["value"], 1).unwrap_or(input)),
        "copy-item" | "move-item" => {
            let content = scan.reads(subject);
            scan.writes(given.named(&["destination"]).or(given.positional.last())?, &content);
        }
        "write-host" | "write-output" | "echo" | "write-verbose" | "write-debug" | "write-warning" | "out-host" => {
            given.positional.iter().chain([input]).for_each(|value| scan.prints(value));
            return Some(Value::mixed(given.positional.iter().chain([input])));
        }
        "read-host" => return Some(Value::input()),
        "join-path" => {
            return Some(Value::joined([subject, given.named(&["childpath"]).or(given.positional.last())?], "/"));
        }
        "resolve-path" => return Some(subject.clone()),
        "get-location" => return Some(Value::text(".")),
        "set-location" | "push-location" => scan.folder = path.cloned(),
        "new-temporaryfile" => return Some(scan.temporary()),
        "get-filehash" => {
            return Some(Value { taint: Taint::DIGEST, ..Value::unknown() }.tainted_by(&scan.reads(subject)));
        }
        "expand-archive" => {
            let archive = scan.reads(subject);
            scan.unpacks(&archive, given.get(&["destinationpath"], 1));
        }
        "compress-archive" => {
            let content = Value::mixed(&Vec::from_iter(subject.elements().iter().map(|path| scan.packs(path))));
            scan.stores(given.get(&["destinationpath"], 1)?, &content);
        }
        "start-process" | "saps" | "invoke-item" => {
            scan.runs_file(subject);
            let arguments = given.get(&["argumentlist"], 1).map_or(&[][..], Value::elements);
            scan.starts(
                &Vec::from_iter([subject.clone()].into_iter().chain(arguments.iter().flat_map(Value::words))),
                input,
            );
        }
        "invoke-sqlcmd" | "invoke-sqlitequery" | "invoke-dbaquery" => scan.queries(given.get(&["query"], 0)?),
        "register-scheduledtask" => {
            scan.writes(&Value::from(Taint::STARTUP_PATH, "the scheduled tasks"), &Value::unknown())
        }
        _ if FORMATTERS.contains(&name) => {
            return Some(Value::mixed([subject, input]).holding(subject).holding(input));
        }
        _ => return None,
    }
    Some(Value::unknown())
}

fn web_request(scan: &mut ScanState, given: &Parameters, input: &Value) -> Option<Value> {
    let url = given.get(&["uri", "source"], 0)?;
    // With no scheme, it takes HTTP.
    let url = Value { host: url.host.clone().or_else(|| Value::url_of(&url.text).host), ..url.clone() };
    if url.host.is_none() && !url.is_open() {
        return None;
    }
    if given.named(&["skipcertificatecheck"]).is_some() && !url.is_local() {
        scan.skips_tls_check("-SkipCertificateCheck");
    }
    let file = given.named(&["infile"]).map(|path| scan.reads(path));
    let body = Value::mixed(given.named(&["body", "form"]).into_iter().chain(&file).chain([input]));
    let answer = scan.requests(&url, &body, &Value::mixed(given.named(&["headers"])));
    let Some(path) = given.named(&["outfile", "destination"]) else { return Some(answer) };
    scan.writes(path, &answer);
    Some(Value::unknown())
}
