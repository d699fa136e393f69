//! What a call in Python or JavaScript does with its arguments.

use super::effects::CallEffect::{self, *};
use super::effects::{effect, named};
use super::{Language, hazards};
use crate::scan::ScanState;
use crate::value::{HOLE, OPTIONS, Taint, Value, places};
use crate::{AuditRule, Need};

/// The names of the values that have methods which matter.
const CLIENT: &str = "a client";
const FILE: &str = "a file";
const PATH: &str = "a path";
const SENDERS: [&str; 12] =
    ["get", "post", "put", "patch", "request", "stream", "send", "sendall", "connect", "recv", "write", "end"];
/// Whether one of these is given SQL is told from the text.
const QUERIES: [&str; 19] = [
    "get",
    "each",
    "execute",
    "executemany",
    "executescript",
    "exec",
    "query",
    "raw",
    "prepare",
    "run",
    "all",
    "fetch",
    "fetchrow",
    "text",
    "sql",
    "read_sql",
    "read_sql_query",
    "$queryRawUnsafe",
    "$executeRawUnsafe",
];
/// The options of a request that authenticate it.
const PROOFS: [&str; 6] = ["headers", "auth", "cert", "key", "cookies", "context"];

#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub language: Language,
    pub function: &'a Value,
    /// What stands before the last dot, and what after it.
    pub receiver: &'a Value,
    pub method: &'a str,
    pub arguments: &'a [Value],
    /// Python's keyword arguments.
    pub options: &'a [Value],
}

impl<'a> Call<'a> {
    /// A keyword argument, or in JavaScript an entry of an object among the arguments.
    fn option(self, name: &str) -> Option<&'a Value> {
        let objects = if self.language == Language::Python { &[] } else { self.arguments };
        let entries = objects.iter().flat_map(|object| object.items.iter());
        self.options.iter().chain(entries).find(|option| option.label == name)
    }

    fn is_set(self, option: &str, to: &str) -> bool {
        self.option(option).is_some_and(|value| value.text == to)
    }

    fn argument(self, at: usize) -> Value {
        let given = self.arguments.get(at).or(self.options.first().filter(|_| at == 0));
        given.cloned().unwrap_or_else(Value::unknown)
    }

    fn all(self) -> Value {
        Value::mixed([self.function].into_iter().chain(self.arguments).chain(self.options))
    }

    /// Tells `scan` what the call does, and returns its result.
    pub(super) fn make(self, scan: &mut ScanState) -> Value {
        let name = self.function.name.as_str();
        let first = self.argument(0);
        let Some(effect) = effect(self.language, name) else { return self.of_method(&first, scan) };
        match effect {
            Shell => return scan.runs(Language::Shell, &first, false),
            Start => return self.start(&first, scan),
            Evaluate if name == "Function" => {
                drop(scan.runs(self.language, self.arguments.last().unwrap_or(&Value::text("")), false))
            }
            Evaluate => drop(scan.runs(self.language, &first, false)),
            Unpickle if first.has(Taint::DECODED) && !first.has(Taint::INPUT | Taint::DOWNLOAD) => {
                scan.runs_foreign(&first);
            }
            Unpickle => scan.deserialises(name, &first),
            LoadYaml | LoadArrays => self.load(effect, &first, scan),
            Request => return self.request(scan),
            Client => {
                self.check_verifying(scan);
                let host = Value::url_of(&first.elements().first().unwrap_or(&first).text).host.or(self.all().host);
                return Value { host, ..Value::unknown().called(CLIENT) };
            }
            Retrieve => {
                let answer = scan.sends(&first, &Value::unknown());
                scan.writes(&self.argument(1), &answer);
                return answer;
            }
            InsecureContext => scan.skips_tls_check(name),
            Open => return self.open(self.option("fileobj").unwrap_or(&first), 1, scan),
            Read if first.text == "0" => return Value::input(),
            Read => return scan.reads(&first),
            Write => {
                scan.writes(&first, &self.argument(1));
                return first.called(FILE);
            }
            Copy => {
                let content = scan.reads(&first);
                scan.writes(&self.argument(1), &content);
            }
            // An empty one of these is the current folder.
            DeleteTree if first.name == PATH => scan.deletes(&Value::joined([&Value::text("."), &first], "/")),
            DeleteTree => scan.deletes(&first),
            Decode
                if name == "Buffer.from"
                    && !["base64", "hex", "base64url"].contains(&self.argument(1).text.as_str()) => {}
            Decode => return Value::from(Taint::DECODED, &first.shown()).tainted_by(&first),
            Duplicate if first.name.starts_with(CLIENT) && self.argument(1).text == "0" => {
                scan.flag(AuditRule::RemoteShell, "it makes a socket the standard input of what it starts")
            }
            Duplicate => {}
            Environment if ["copy", "items", "values"].contains(&self.method) => {
                return self.all().holding(self.receiver);
            }
            Environment => {}
            Input => return Value::input(),
            Quote => return Value::harmless().tainted_by(&first.keeping(Taint::SECRETS)),
            Variable => {
                let value = scan.reads_variable(&first.text).tainted_by(&self.argument(1));
                let has_default = self.arguments.get(1).is_some_and(|default| !default.text.is_empty());
                return Value { unset: value.unset.filter(|_| !has_default), ..value };
            }
            LoadDotenv => scan.need(Need::ProjectSecrets),
            Path if name.ends_with("Path")
                && self.arguments.len() == 1
                && first.is_opaque()
                && first.unset.is_some() =>
            {
                return first.called(PATH);
            }
            Path if self.arguments.len() == 1 || name == "compile" => {
                return Value::text(first.text.replace("$HOME", "~"))
                    .tainted_by(&first)
                    .holding(&first)
                    .called(&first.name);
            }
            Path => return Value::joined(self.arguments, "/"),
            Fixed(text) => return Value::text(text),
            Temporary => return scan.temporary(),
            TemporaryName => {
                scan.flag(AuditRule::PredictableTempFile, "`tempfile.mktemp` names a file and does not make it")
            }
            Import => {
                scan.runs_file(&first);
                scan.imports_module(self.language, &first.text);
                return named(self.language, &first.text);
            }
            Attribute => {
                return named(self.language, &[&*first.name, &self.argument(1).text].join(".")).tainted_by(&first);
            }
            Template => return Value::mixed([&super::read_string(Language::Shell, &first.text, scan)]),
            Print => self.arguments.iter().for_each(|value| scan.prints(value)),
            Render => return self.all().holding(&first),
            Hash => return self.all().tainted_by(&Value { taint: Taint::DIGEST, ..Value::unknown() }),
            Compare => scan.compares(self.arguments),
            ChangeMode => scan.changes_mode(&self.argument(1), &[first]),
            ChangeFolder => scan.folder = Some(first),
            Walk if places::is_here(&first.text) || places::is_everything(&first.text) => return scan.packs(&first),
            Walk => {}
            Pack => {
                let content =
                    scan.packs(self.arguments.get(2).or(self.option("root_dir")).unwrap_or(&Value::text(".")));
                for end in [".zip", ".tar.gz", ".tar"] {
                    scan.stores(&Value::text(first.text.clone() + end), &content);
                }
                return content;
            }
            Unpack => {
                let archive = scan.reads(self.option("file").unwrap_or(&first));
                let named = ["extract_dir", "cwd", "dir"].into_iter().find_map(|name| self.option(name));
                scan.unpacks(&archive, named.or(self.arguments.get(1)));
            }
            Serve => scan
                .serves(self.option("directory").or(self.arguments.first().filter(|one| one.items.is_empty())), false),
        }
        self.all()
    }

    /// Methods are told by their own names, since the type of what they are called on is seldom known.
    fn of_method(self, first: &Value, scan: &mut ScanState) -> Value {
        let Self { receiver, method, .. } = self;
        self.check_carelessness(first, scan);
        match method {
            "split" if self.function.name == "shlex.split" && !first.is_opaque() => return Value::list(first.words()),
            "split" if !receiver.is_opaque() && self.arguments.iter().all(|gap| gap.text == " ") => {
                return Value::list(receiver.words());
            }
            // A buffer is followed as a file is.
            "BytesIO" if self.arguments.is_empty() => return scan.temporary(),
            "parse_args" => return self.all().called(OPTIONS),
            "with_suffix" | "with_name" => return self.all().keeping(!Taint::STARTUP_PATH),
            "replace" | "replaceAll" if self.argument(1).text == "''" => return receiver.escaped_for_sql(),
            "replace" | "replaceAll" if [r"'\''", r#"'"'"'"#].contains(&self.argument(1).text.as_str()) => {
                return Value::harmless().tainted_by(&receiver.clone().keeping(Taint::SECRETS));
            }
            "escape_string" | "real_escape_string" | "escapeLiteral" => return first.escaped_for_sql(),
            "getvalue" => return scan.reads(receiver),
            "debug" | "info" | "warn" | "warning" | "error" => {
                self.arguments.iter().for_each(|value| scan.prints(value))
            }
            "extractall" | "extractAllTo" => scan.unpacks(receiver, self.arguments.first().or(self.option("path"))),
            "chmod" => scan.changes_mode(first, std::slice::from_ref(receiver)),
            "partial" if let Some(folder) = self.option("directory") => scan.serves(Some(folder), false),
            "add" if receiver.name == FILE => {
                let content = scan.packs(first);
                scan.stores(receiver, &content);
            }
            "uploadfile" => {
                let content = scan.reads(self.arguments.last().unwrap_or(first));
                return scan.sends(first, &content);
            }
            "upload_file" => {
                let content = scan.reads(first);
                scan.uploads(&content, None);
            }
            "read" | "readlines" | "toString" if self.arguments.is_empty() => return self.all().holding(receiver),
            _ if receiver.name == CLIENT && SENDERS.contains(&method) => return self.request(scan),
            "write" | "writelines" if receiver.name == FILE => scan.stores(receiver, first),
            "read_text" | "read_bytes" | "iterdir" | "glob" | "rglob" => return scan.reads(receiver),
            // As a parser of settings does.
            "read" if first.has(Taint::PATHS) => return scan.reads(first),
            "write_text" | "write_bytes" => scan.writes(receiver, first),
            "open" if !receiver.is_opaque() || receiver.has(Taint::PATHS) => return self.open(receiver, 0, scan),
            "expanduser" | "resolve" | "absolute" | "strip" | "trim" | "as_posix" | "encode"
                if self.arguments.is_empty() =>
            {
                return receiver.clone();
            }
            "joinpath" => return Value::joined([receiver].into_iter().chain(self.arguments), "/"),
            "format" if !receiver.is_opaque() => return self.format(),
            "join" if self.language == Language::Python && !first.items.is_empty() => {
                return Value::joined(&*first.items, &receiver.text);
            }
            "join" if !receiver.items.is_empty() => return Value::joined(receiver.items.iter(), &first.text),
            "get" if first.text.starts_with(char::is_uppercase) => return self.all().keeping(!Taint::SETTINGS),
            // As in `.then(eval)`.
            "then" if effect(self.language, &first.name) == Some(Evaluate) => {
                drop(scan.runs(self.language, receiver, false))
            }
            _ => {}
        }
        let named = if receiver.name == CLIENT && method == "fileno" { CLIENT } else { "" };
        self.all().called(named)
    }

    /// The methods of libraries' clients, which change nothing about the result.
    fn check_carelessness(self, first: &Value, scan: &mut ScanState) {
        let name = self.function.name.rsplit('.').next().filter(|_| self.method.is_empty()).unwrap_or(self.method);
        hazards::check_method(scan, name, self.arguments);
        match name {
            "run" if self.is_set("debug", "true") && self.is_set("host", "0.0.0.0") => {
                scan.flag(AuditRule::ExposedService, "it serves a debugger, which runs any code, to the network");
            }
            "umask" => hazards::check_command(scan, name, self.arguments),
            // Git's libraries take the command's own words. A list's `push` names no remote.
            "push" | "reset" if name == "reset" || first.text == "origin" || self.option("force").is_some() => {
                let flags =
                    ["force", "hard"].into_iter().filter(|flag| self.is_set(flag, "true") || first.text == *flag);
                let words = flags.map(|flag| format!("--{flag}")).chain([name.to_owned()]).map(Value::text);
                hazards::check_command(
                    scan,
                    "git",
                    &Vec::from_iter(words.chain(self.arguments.iter().flat_map(Value::elements).cloned())),
                );
            }
            // In JavaScript, sql`…` passes its values as parameters.
            "sql" if self.language != Language::Python => {}
            _ if !first.is_opaque() && QUERIES.contains(&name) => scan.queries(first),
            _ => {}
        }
    }

    /// `"{} {name}".format(…)` and `"%s" % …`.
    fn format(self) -> Value {
        let given = self.arguments.iter().flat_map(Value::elements).chain(self.options);
        let mut values = given.clone();
        let mut text = String::new();
        let mut rest = self.receiver.text.as_str();
        while let Some(at) = rest.find(['{', '%']) {
            let (before, from) = rest.split_at(at);
            let end = if from.starts_with('{') { from.find('}') } else { from.find(['s', 'd', 'r', 'f']) };
            let Some((_, after)) = end.and_then(|end| from.split_at_checked(end + 1)) else { break };
            text += before;
            text += &values.next().map_or(HOLE.into(), |value| value.text.clone());
            rest = after;
        }
        given.fold(Value::text(text + rest).tainted_by(self.receiver), |all, part| all.tainted_by(part).holding(part))
    }

    fn start(self, first: &Value, scan: &mut ScanState) -> Value {
        let more =
            self.arguments.get(1).filter(|_| self.language != Language::Python).map_or(&[][..], |list| &list.items);
        let words =
            Vec::from_iter(first.elements().iter().chain(more.iter().filter(|word| word.label.is_empty())).cloned());
        if self.option("shell").is_some_and(|shell| !["false", "", "0"].contains(&shell.text.as_str())) {
            let line = if let [whole] = words.as_slice() { whole.clone() } else { Value::joined(&words, " ") };
            return scan.runs(Language::Shell, &line, false);
        }
        // A list that is not known may hold anything, and is not itself the code of a program.
        if first.is_opaque() && first.items.is_empty() {
            return Value::unknown();
        }
        Value::mixed([&scan.starts(&words, self.option("input").unwrap_or(&Value::unknown()))])
    }

    fn load(self, effect: CallEffect, data: &Value, scan: &mut ScanState) {
        let loader = self.arguments.get(1).or(self.option("Loader")).map(|loader| loader.name.as_str());
        let is_unsafe = match effect {
            LoadYaml => !loader.is_some_and(|name| name.contains("Safe") || name.contains("Base")),
            _ => self.is_set("allow_pickle", "true") || self.is_set("weights_only", "false"),
        };
        if is_unsafe {
            scan.deserialises(&self.function.name, data);
        }
    }

    fn open(self, path: &Value, mode: usize, scan: &mut ScanState) -> Value {
        let mode = self.arguments.get(mode).or(self.option("mode"));
        if !mode.is_some_and(|mode| mode.text.contains(['w', 'a', 'x', '+'])) {
            return scan.reads(path);
        }
        scan.writes(path, &Value::unknown());
        path.clone().called(FILE)
    }

    fn check_verifying(self, scan: &mut ScanState) {
        let is_local = self.argument(0).is_local();
        if let Some(option) = ["verify", "ssl"].into_iter().find(|option| self.is_set(option, "false") && !is_local) {
            scan.skips_tls_check(&format!("{option}=False"));
        }
    }

    fn request(self, scan: &mut ScanState) -> Value {
        self.check_verifying(scan);
        let mut url = None;
        let mut body = Value::unknown();
        let mut proof = Value::unknown();
        let is_verb = |value: &&Value| ["GET", "POST", "PUT", "PATCH", "DELETE"].contains(&value.text.as_str());
        let is_proof = |value: &Value| PROOFS.contains(&value.label.as_str());
        let sends_alone = ["send", "sendall", "write", "end"].contains(&self.method);
        let arguments = self.arguments.iter().filter(|one| !is_verb(one));
        for argument in self.option("url").into_iter().chain(arguments).chain(self.options) {
            if is_proof(argument) {
                proof = proof.tainted_by(argument);
            } else if url.is_none() && !sends_alone && argument.items.is_empty() {
                url = Some(argument.clone());
            } else {
                proof = argument.elements().iter().filter(|part| is_proof(part)).fold(proof, Value::tainted_by);
                body = argument.elements().iter().filter(|part| !is_proof(part)).fold(body, Value::tainted_by);
            }
        }
        let mut url = url.unwrap_or_else(Value::unknown);
        let named = self.option("hostname").or(self.option("host"));
        let named = named.or(self.arguments.first().and_then(|address| address.items.first()));
        url.host = url.host.or_else(|| self.receiver.host.clone()).or_else(|| Value::url_of(&named?.text).host);
        let answer = scan.requests(&url, &body, &proof);
        // Node's request is written to afterwards, and urllib's is opened afterwards.
        match self.function.name.as_str() {
            "http.request" | "https.request" => Value { name: CLIENT.into(), host: url.host, ..answer },
            "urllib.request.Request" => Value::text(url.text).tainted_by(&Value { host: url.host, ..Value::unknown() }),
            _ => answer,
        }
    }
}
