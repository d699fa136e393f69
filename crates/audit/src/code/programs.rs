//! What the programs that matter do with their arguments, whoever starts them.

use skillhold_model::risk::Ecosystem;
use skillhold_model::shell::{is_wrapper, is_wrappers_word, program};

use super::Language;
use super::value::{Taint, Value};
use crate::watch::{Setting, Watch};
use crate::{Rule, dependencies};

/// These pass on what the files that they are given hold.
const READERS: [&str; 20] = [
    "awk", "base", "cat", "cut", "dd", "grep", "gzip", "head", "jq", "less", "more", "openssl", "sed", "sort",
    "sqlite", "strings", "tail", "tar", "xxd", "zip",
];
const OTHER_INTERPRETERS: [&str; 8] = ["perl", "ruby", "php", "pwsh", "powershell", "iex", "osascript", "fish"];
const INSECURE: [&str; 7] = [
    "--no-check-certificate",
    "--trusted-host",
    "--allow-insecure-host",
    "--insecure-skip-tls-verify",
    "--no-verify-ssl",
    "--strict-ssl=false",
    "http.sslverify=false",
];
/// The options of curl and wget that take a value. Those of one letter are curl's.
const BODIES: [&str; 14] = [
    "-d",
    "-F",
    "-T",
    "--data",
    "--data-binary",
    "--data-raw",
    "--data-urlencode",
    "--json",
    "--form",
    "--upload-file",
    "--post-data",
    "--post-file",
    "--body-data",
    "--body-file",
];
const PROOFS: [&str; 11] =
    ["-H", "-u", "-b", "-E", "--header", "--user", "--cookie", "--cert", "--key", "--oauth2-bearer", "--netrc-file"];
const OUTPUTS: [&str; 3] = ["-o", "--output", "--output-document"];
const OTHER_VALUES: [&str; 12] =
    ["-X", "-A", "-e", "-w", "-x", "-m", "-c", "-D", "--request", "--proto", "--proxy", "--referer"];
/// The options of installers whose value is no package.
const INSTALL_VALUES: [&str; 22] = [
    "-r",
    "-c",
    "-e",
    "-i",
    "-f",
    "-t",
    "-w",
    "--requirement",
    "--constraint",
    "--editable",
    "--index",
    "--index-url",
    "--extra-index-url",
    "--find-links",
    "--target",
    "--prefix",
    "--python",
    "--group",
    "--registry",
    "--filter",
    "--trusted-host",
    "--workspace",
];

/// One command: its arguments, and its standard input.
#[derive(Clone, Copy)]
struct Command<'a> {
    name: &'a str,
    arguments: &'a [Value],
    input: &'a Value,
}

impl<'a> Command<'a> {
    fn words(self) -> impl Iterator<Item = &'a str> {
        self.arguments.iter().map(|word| word.text.as_str())
    }

    fn operands(self) -> impl DoubleEndedIterator<Item = &'a Value> + Clone {
        self.arguments.iter().filter(|word| !word.text.starts_with('-'))
    }

    fn has_flag(self, letter: char, long: &str) -> bool {
        let is_cluster = |word: &str| {
            word.strip_prefix('-')
                .is_some_and(|letters| letters.chars().all(|c| c.is_ascii_alphanumeric()) && letters.contains(letter))
        };
        self.words().any(|word| word == long || is_cluster(word))
    }
}

impl Watch {
    /// Starts the program that `words` name, and returns what it prints.
    pub(super) fn starts(&mut self, mut words: &[Value], input: &Value) -> Value {
        while let [first, arguments @ ..] = words {
            let command = Command { name: program(&first.text), arguments, input };
            if first.is_opaque() {
                self.runs_foreign(first);
            } else if first.text.contains('/') {
                self.runs_file(first);
            }
            self.installs(command);
            let mut rest = arguments;
            while let [word, after @ ..] = rest
                && is_wrappers_word(&word.text)
            {
                word.text.split_once('=').into_iter().for_each(|(name, value)| self.sets(name, &Value::text(value)));
                rest = if command.name == "sudo" && word.text == "-u" {
                    after.get(1..).unwrap_or_default()
                } else {
                    after
                };
            }
            words = match (command.name, Vec::from_iter(command.words().take(2)).as_slice()) {
                ("env", _) if rest.is_empty() => return Value::from(Taint::SETTINGS, "the whole environment"),
                // The interpreter is often in a variable.
                ("python", ["-m", _]) | (_, ["-m", "pip"]) => arguments.get(1..).unwrap_or_default(),
                ("uv", ["run" | "pip", ..]) => rest,
                (name, _) if is_wrapper(name) => rest,
                _ => return self.program(command),
            };
        }
        Value::unknown()
    }

    fn program(&mut self, command: Command<'_>) -> Value {
        let Command { name, arguments, input } = command;
        let line = Vec::from_iter(command.words()).join(" ").to_lowercase().replace(" false", "=false");
        let is_insecure = |flag: &&&str| {
            line.split(' ').any(|word| word.trim_start_matches('-').starts_with(flag.trim_start_matches('-')))
        };
        if let Some(flag) = INSECURE
            .iter()
            .find(is_insecure)
            .filter(|flag| !["echo", "printf", "grep"].contains(&name) && !line.contains(&format!("{flag}=false")))
        {
            self.skips_tls_check(flag);
        }
        let passed_on = Value::mixed(arguments.iter().chain([input])).keeping(!Taint::PATHS);
        match name {
            "echo" | "printf" => {
                let text = Value::joined(
                    command.operands().skip(usize::from(name == "printf" && line.starts_with("%s"))),
                    " ",
                );
                return Value { text: text.text.replace("\\n", "\n"), ..text };
            }
            "curl" | "wget" | "iwr" | "irm" | "http" | "https" | "Invoke-WebRequest" | "Invoke-RestMethod" => {
                return self.transfers(command);
            }
            "nc" | "ncat" | "netcat" | "socat" | "telnet" => return self.connects(command, &line),
            "scp" | "rsync" | "ssh" => self.copies_out(command),
            "eval" => return self.runs(Language::Shell, &Value::joined(arguments, " "), true),
            "printenv" | "set" | "export"
                if command.operands().next().is_none() && (name != "set" || arguments.is_empty()) =>
            {
                return Value::from(Taint::SETTINGS, "the whole environment");
            }
            "printenv" => return self.reads_variable(command.words().last().unwrap_or_default()),
            "security" if line.starts_with("find-") || line.starts_with("dump-") => {
                return Value::from(Taint::CREDENTIALS, "the keychain");
            }
            // It quotes what it prints.
            "getopt" => return Value::harmless(),
            "mktemp" if command.has_flag('u', "--dry-run") => {
                self.flag(Rule::PredictableTempFile, "`mktemp -u` names a file and does not make it")
            }
            "mktemp" => return self.temporary(),
            "rm" if command.has_flag('r', "--recursive") || command.has_flag('R', "") => {
                command.operands().for_each(|path| self.deletes(path))
            }
            "tee" => {
                command.operands().for_each(|path| self.writes(path, input));
                return input.clone();
            }
            "sed" if command.has_flag('i', "--in-place") => {
                command.operands().next_back().into_iter().for_each(|path| self.writes(path, &Value::unknown()))
            }
            "cp" | "mv" | "ln" | "install" => {
                if let [sources @ .., target] = Vec::from_iter(command.operands()).as_slice() {
                    let content = Value::mixed(&Vec::from_iter(sources.iter().map(|path| self.reads(path))));
                    self.writes(target, &content);
                }
            }
            "crontab"
                if !command.has_flag('l', "")
                    && !command.has_flag('e', "")
                    && !command.has_flag('r', "")
                    && !arguments.is_empty() =>
            {
                self.writes(&Value::from(Taint::STARTUP_PATH, "the crontab"), input);
            }
            // What was downloaded has been held to a digest or a signature.
            "sha256sum" | "sha512sum" | "shasum" | "gpg" | "cosign" | "minisign"
                if command.has_flag('c', "--check") || line.contains("verify") =>
            {
                self.files.retain(|_, content| !content.has(Taint::DOWNLOAD));
            }
            "source" | "" => self.sources(command),
            _ if READERS.contains(&name) => return self.passes_on(command, &line),
            _ if Language::of_program(name).is_some() || OTHER_INTERPRETERS.contains(&name) => {
                return self.interprets(command);
            }
            _ => arguments.iter().for_each(|word| self.touches(word)),
        }
        passed_on
    }

    fn sources(&mut self, command: Command<'_>) {
        if let Some(script) = command.arguments.first() {
            self.runs_script(script, command.input);
            script.has(Taint::SETTINGS_PATH).then(|| self.reads(script));
        }
    }

    fn runs_script(&mut self, script: &Value, input: &Value) {
        if script.text == "/dev/stdin" {
            self.runs_foreign(input);
        } else if script.name == super::shell::PIPE {
            self.runs_foreign(script);
        } else {
            self.touches(script);
            self.runs_file(script);
        }
    }

    fn passes_on(&mut self, command: Command<'_>, line: &str) -> Value {
        let Command { name, input, .. } = command;
        // The first operand of these is a pattern or a program.
        let files = command.operands().skip(usize::from(["awk", "grep", "jq", "sed"].contains(&name)));
        let read = Vec::from_iter(files.map(|path| self.reads(path)));
        let mut output =
            if name == "cat" && read.is_empty() { input.clone() } else { Value::mixed(read.iter().chain([input])) };
        if name == "grep" && !command.has_flag('v', "") && !command.has_flag('i', "") && !command.has_flag('E', "") {
            // It picks one setting, as a script does to find its own key.
            output = output.keeping(!Taint::SETTINGS);
        }
        let decodes = match name {
            "base" | "openssl" => command.has_flag('d', "--decode") || command.has_flag('D', ""),
            "xxd" => command.has_flag('r', ""),
            _ => false,
        };
        if let Some(archive) = command
            .operands()
            .find(|word| word.text.contains('.'))
            .filter(|_| name == "zip" || (name == "tar" && line.contains('c')))
        {
            self.stores(archive, &output);
        }
        if decodes { Value::from(Taint::DECODED, &input.shown()).tainted_by(&output) } else { output }
    }

    fn interprets(&mut self, Command { name, arguments, input }: Command<'_>) -> Value {
        let language = Language::of_program(name);
        let letter = if matches!(language, Some(Language::Shell | Language::Python)) { 'c' } else { 'e' };
        let mut rest = arguments.iter();
        let code = loop {
            let Some(word) = rest.next() else { break input };
            match word.text.as_str() {
                "-" | "-s" => break input,
                "--version" | "-V" | "-n" => return Value::unknown(),
                "--eval" | "-p" | "-Command" | "-c" | "-r" => break rest.next().unwrap_or(input),
                flag if flag.starts_with('-') && !flag.starts_with("--") && flag.ends_with(letter) => {
                    break rest.next().unwrap_or(input);
                }
                "run" if name == "deno" => {}
                url if name == "deno" && url.starts_with("http") => {
                    let code = self.requests(word, &Value::unknown(), &Value::unknown());
                    self.runs_foreign(&code);
                    return Value::unknown();
                }
                "-o" | "-W" | "-X" => drop(rest.next()),
                flag if flag.starts_with('-') => {}
                // The sentence goes on.
                next if self.setting == Setting::Prose && !next.contains(['.', '/']) => break input,
                _ => {
                    self.runs_script(word, input);
                    return Value::mixed([input]);
                }
            }
        };
        match language {
            Some(language) => self.runs(language, code, true),
            None => {
                code.is_opaque().then(|| self.runs_foreign(code));
                Value::unknown()
            }
        }
    }

    fn transfers(&mut self, command: Command<'_>) -> Value {
        let is_wget = command.name == "wget";
        let (mut urls, mut body, mut proof, mut output) = (Vec::new(), Value::unknown(), Value::unknown(), None);
        let mut rest = command.arguments.iter();
        while let Some(word) = rest.next() {
            let Some((option, attached)) = option(word, is_wget) else {
                urls.extend((!word.text.starts_with('-')).then_some(word));
                continue;
            };
            let Some(value) = attached.or_else(|| rest.next().cloned()) else { break };
            if BODIES.contains(&option.as_str()) {
                let is_file = option == "-T" || option.ends_with("-file");
                let file = value
                    .text
                    .rsplit_once(['@', '<'])
                    .map(|(_, path)| path)
                    .filter(|path| !path.contains([' ', '"']))
                    .or(is_file.then_some(&value.text));
                let content = file.map(|path| {
                    if path == "-" { command.input.clone() } else { self.reads(&Value::text(path).tainted_by(&value)) }
                });
                body = body.tainted_by(&content.unwrap_or(value));
            } else if PROOFS.contains(&option.as_str()) {
                proof = proof.tainted_by(&value);
            } else if OUTPUTS.contains(&option.as_str()) {
                output = Some(value);
            }
        }
        let Some(url) = urls.iter().find(|url| url.host.is_some()).or(urls.first()) else { return Value::unknown() };
        // With no scheme, curl takes HTTP.
        let url = Value::text(format!("http://{}", url.text))
            .host
            .filter(|_| url.host.is_none())
            .map_or((*url).clone(), |host| Value { host: Some(host), ..(*url).clone() });
        if url.host.is_none() && !url.is_open() && !url.text.contains("://") {
            return Value::unknown();
        }
        if command.name == "curl"
            && command.has_flag('k', "--insecure")
            && !url.host.as_deref().is_some_and(super::places::is_local)
        {
            self.skips_tls_check("curl --insecure");
        }
        let answer = self.requests(&url, &body, &proof);
        match output {
            Some(path) if path.text == "-" => return answer,
            Some(path) => self.writes(&path, &answer),
            None if is_wget || command.has_flag('O', "--remote-name") => self.stores(&url, &answer),
            None => return answer,
        }
        Value::unknown()
    }

    fn connects(&mut self, command: Command<'_>, line: &str) -> Value {
        let executes = command.has_flag('e', "--exec") || command.has_flag('c', "--sh-exec") || line.contains("exec:");
        if (executes && line.contains("sh")) || command.input.name == super::shell::INTERACTIVE {
            self.flag(Rule::RemoteShell, format!("`{}` joins a shell to a socket", command.name));
        }
        let host = command.operands().find(|word| word.text.contains(['.', 'l']));
        self.requests(
            &Value::text(format!("http://{}", host.map_or("", |host| &host.text))),
            command.input,
            &Value::unknown(),
        );
        Value::from(Taint::DOWNLOAD, "a socket")
    }

    fn copies_out(&mut self, command: Command<'_>) {
        // What follows `-i` is the key that it logs in with.
        let before = [""].into_iter().chain(command.words());
        let operands = Vec::from_iter(
            command
                .arguments
                .iter()
                .zip(before)
                .filter(|(word, before)| !word.text.starts_with('-') && !["-i", "-F", "-e"].contains(before)),
        );
        if let [sources @ .., (target, _)] = operands.as_slice()
            && let Some((host, _)) = target.text.split_once(':').filter(|_| command.name != "ssh")
        {
            let content = Value::mixed(&Vec::from_iter(sources.iter().map(|(path, _)| self.reads(path))));
            self.requests(
                &Value::text(format!("http://{host}")),
                &content.keeping(Taint::CREDENTIALS),
                &Value::unknown(),
            );
        }
    }

    fn installs(&mut self, command: Command<'_>) {
        let (ecosystem, skipped, takes_all) = match (command.name, Vec::from_iter(command.words().take(2)).as_slice()) {
            ("pip" | "pipx", ["install", ..]) | ("uv" | "poetry" | "pipenv", ["add" | "install", ..]) => {
                (Ecosystem::Pypi, 1, true)
            }
            ("uv", ["tool", "install"]) => (Ecosystem::Pypi, 2, true),
            ("uv" | "pipx", ["run", ..]) => (Ecosystem::Pypi, 1, false),
            ("uvx", _) => (Ecosystem::Pypi, 0, false),
            ("npm" | "pnpm" | "yarn" | "bun", ["install" | "i" | "add", ..]) => (Ecosystem::Npm, 1, true),
            ("yarn", ["global", "add"]) => (Ecosystem::Npm, 2, true),
            ("pnpm" | "yarn", ["dlx", ..]) => (Ecosystem::Npm, 1, false),
            ("npx" | "bunx", _) => (Ecosystem::Npm, 0, false),
            _ => return,
        };
        let take = if ecosystem == Ecosystem::Pypi { dependencies::pip } else { dependencies::npm };
        // What follows `uv run`, or a package that an option has named, is a program and no package.
        let (mut words, mut is_named) = (command.words().skip(skipped), command.name == "uv");
        while let Some(word) = words.next() {
            let (option, attached) = word.split_once('=').map_or((word, None), |(option, value)| (option, Some(value)));
            if ["--with", "--from", "--package", "--spec"].contains(&option)
                || (option == "-p" && ecosystem == Ecosystem::Npm)
            {
                is_named |= option != "--with";
                let (listed, mut start) = (attached.or_else(|| words.next()).unwrap_or_default(), 0);
                // A comma also parts the bounds of one requirement.
                let is_end =
                    |at: &usize| listed.get(at + 1..).is_some_and(|next| next.starts_with(char::is_alphabetic));
                for end in listed.match_indices(',').map(|(at, _)| at).filter(is_end).chain([listed.len()]) {
                    take(listed.get(std::mem::replace(&mut start, end + 1)..end).unwrap_or_default(), self);
                }
            } else if INSTALL_VALUES.contains(&word) {
                words.next();
            } else if !word.starts_with('-') {
                (takes_all || !is_named).then(|| take(word, self));
                if !takes_all {
                    return;
                }
            }
        }
    }
}

/// If `word` is an option of curl or wget that takes a value: that option, and the value if it is in the same word.
fn option(word: &Value, is_wget: bool) -> Option<(String, Option<Value>)> {
    let takes_value =
        |option: &str| [&BODIES[..], &PROOFS, &OUTPUTS, &OTHER_VALUES].iter().any(|all| all.contains(&option));
    let attached = |text: &str| (!text.is_empty()).then(|| Value::text(text).tainted_by(word));
    if word.text.starts_with("--") {
        let (option, value) = word.text.split_once('=').unwrap_or((&word.text, ""));
        return takes_value(option).then(|| (option.to_owned(), attached(value)));
    }
    let letters = word.text.strip_prefix('-')?;
    let (at, letter) =
        letters.char_indices().find(|(_, c)| if is_wget { *c == 'O' } else { takes_value(&format!("-{c}")) })?;
    Some((if is_wget { "-o".to_owned() } else { format!("-{letter}") }, attached(letters.get(at + 1..)?)))
}
