//! What the programs that matter do with their arguments, whoever starts them.

mod installers;
mod local;
mod network;

use skillhold_model::shell::{is_wrapper, is_wrappers_word, program};

use super::{Language, hazards};
use crate::AuditRule;
use crate::scan::{ScanState, Setting};
use crate::value::{Taint, Value};

/// These pass on what the files that they are given hold.
const READERS: [&str; 18] = [
    "awk", "base", "cat", "cut", "dd", "grep", "gzip", "head", "jq", "less", "more", "openssl", "sed", "sort",
    "sqlite", "strings", "tail", "xxd",
];
const OTHER_INTERPRETERS: [&str; 6] = ["perl", "ruby", "php", "iex", "osascript", "fish"];
const INSECURE: [&str; 7] = [
    "--no-check-certificate",
    "--trusted-host",
    "--allow-insecure-host",
    "--insecure-skip-tls-verify",
    "--no-verify-ssl",
    "--strict-ssl=false",
    "http.sslverify=false",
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

    fn has_any_flag(self, letters: &str) -> bool {
        letters.chars().any(|letter| self.has_flag(letter, ""))
    }

    fn has_flag(self, letter: char, long: &str) -> bool {
        let is_cluster = |word: &str| {
            word.strip_prefix('-')
                .is_some_and(|letters| letters.chars().all(|c| c.is_ascii_alphanumeric()) && letters.contains(letter))
        };
        self.words().any(|word| word == long || is_cluster(word))
    }
}

/// The option in `line`, the arguments of the program `name`, that turns the check of certificates off.
fn insecure_flag(name: &str, line: &str) -> Option<&'static str> {
    if !["certificate", "host", "verify", "ssl"].iter().any(|part| line.contains(part)) {
        return None;
    }
    let is_given = |flag: &&str| {
        line.split(' ').any(|word| word.trim_start_matches('-').starts_with(flag.trim_start_matches('-')))
    };
    let is_meant =
        |flag: &&str| !["echo", "printf", "grep"].contains(&name) && !line.contains(&format!("{flag}=false"));
    INSECURE.into_iter().find(is_given).filter(is_meant)
}

/// Whether a program that reads text prints the secrets in it.
fn shows_secrets(command: Command<'_>) -> bool {
    let is_wanted = |pattern: &Value| {
        ["key", "token", "secret", "pass", "aws"].iter().any(|word| pattern.text.to_lowercase().contains(word))
    };
    match command.name {
        "grep" => !command.has_any_flag("qclov") && command.operands().next().is_some_and(is_wanted),
        "head" | "tail" => !command.has_flag('c', "--bytes"),
        name => ["cat", "less", "more", "sort"].contains(&name),
    }
}

impl ScanState {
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
                if let Some((name, value)) = word.text.split_once('=') {
                    self.sets(name, &Value::text(value));
                }
                let has_operand = command.name == "sudo" && word.text == "-u";
                rest = after.get(usize::from(has_operand)..).unwrap_or_default();
            }
            if command.name == "sudo" && command.has_flag('S', "--stdin") && !input.is_opaque() {
                self.flag(AuditRule::HardcodedPassword, "it gives `sudo` a password that is in the file");
            }
            words = match (command.name, Vec::from_iter(command.words().take(2)).as_slice()) {
                ("env", _) if rest.is_empty() => return Value::environment(),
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
        if let Some(flag) = insecure_flag(name, &line) {
            self.skips_tls_check(flag);
        }
        if ["y", "yes"].contains(&input.text.trim()) {
            // It answers the program's own question, as these options would.
            hazards::check_command(self, name, &[arguments, &["--yes", "--auto-approve"].map(Value::text)].concat());
        } else {
            hazards::check_command(self, name, arguments);
        }
        if let Some(output) = local::acts_locally(self, command) {
            return output;
        }
        let passed_on = Value::mixed(arguments.iter().chain([input])).keeping(!Taint::PATHS);
        match name {
            "printf" if line.trim_start().starts_with("%q") && line.matches('%').count() == 1 => {
                return Value::harmless().tainted_by(&passed_on.keeping(Taint::SECRETS));
            }
            "echo" | "printf" => {
                let format = usize::from(name == "printf" && line.starts_with("%s"));
                let text = Value::joined(command.operands().skip(format), " ");
                return Value { text: text.text.replace("\\n", "\n"), ..text };
            }
            "curl" | "wget" | "iwr" | "irm" | "http" | "https" | "Invoke-WebRequest" | "Invoke-RestMethod" => {
                return network::transfers(self, command);
            }
            "nc" | "ncat" | "netcat" | "socat" | "telnet" => return network::connects(self, command, &line),
            "scp" | "rsync" | "ssh" => network::copies_out(self, command),
            "aws" | "gsutil" | "gcloud" | "rclone" | "gh" | "pastebinit" => network::publishes(self, command),
            "eval" if let [whole] = arguments => return self.runs(Language::Shell, whole, true),
            "eval" => return self.runs(Language::Shell, &Value::joined(arguments, " "), true),
            "printenv" | "set" | "export"
                if command.operands().next().is_none() && (name != "set" || arguments.is_empty()) =>
            {
                return Value::environment();
            }
            "printenv" => return self.reads_variable(command.words().last().unwrap_or_default()),
            "security" if line.starts_with("find-") || line.starts_with("dump-") => {
                return Value::from(Taint::CREDENTIALS, "the keychain");
            }
            // It quotes what it prints.
            "getopt" => return Value::harmless(),
            "mktemp" if command.has_flag('u', "--dry-run") => {
                self.flag(AuditRule::PredictableTempFile, "`mktemp -u` names a file and does not make it")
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
            "crontab" if !arguments.is_empty() && !command.has_any_flag("ler") => {
                self.writes(&Value::from(Taint::STARTUP_PATH, "the crontab"), input);
            }
            // What was downloaded has been held to a digest or a signature.
            "sha256sum" | "sha512sum" | "shasum" | "gpg" | "cosign" | "minisign"
                if command.has_flag('c', "--check") || line.contains("verify") =>
            {
                self.files.retain(|_, content| !content.has(Taint::DOWNLOAD));
            }
            "sha256sum" | "sha512sum" | "shasum" | "b2sum" | "openssl"
                if name != "openssl" || line.starts_with("dgst") =>
            {
                let read = Vec::from_iter(command.operands().map(|path| self.reads(path)));
                return Value { taint: Taint::DIGEST, ..Value::unknown() }
                    .tainted_by(&Value::mixed(read.iter().chain([input])));
            }
            "test" if command.words().any(|word| word.ends_with('=')) => self.compares(arguments),
            "source" | "" if let Some(script) = arguments.first() => {
                self.runs_script(script, input);
                if script.has(Taint::SETTINGS_PATH) {
                    self.reads(script);
                }
            }
            _ if READERS.contains(&name) => return self.passes_on(command),
            _ if Language::of_program(name).is_some() || OTHER_INTERPRETERS.contains(&name) => {
                return self.interprets(command);
            }
            _ => arguments.iter().for_each(|word| self.touches(word)),
        }
        passed_on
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

    fn passes_on(&mut self, command: Command<'_>) -> Value {
        let Command { name, input, .. } = command;
        // The first operand of these is a pattern or a program.
        let files = command.operands().skip(usize::from(["awk", "grep", "jq", "sed"].contains(&name)));
        let read = Vec::from_iter(files.map(|path| self.reads(path)));
        let is_verbatim = name == "cat" && read.is_empty();
        let mut output = if is_verbatim { input.clone() } else { Value::mixed(read.iter().chain([input])) };
        if name == "grep" && !command.has_any_flag("viE") {
            // It picks one setting, as a script does to find its own key.
            output = output.keeping(!Taint::SETTINGS);
        }
        if name == "grep" {
            self.compares(std::slice::from_ref(input));
        }
        if shows_secrets(command) {
            output = read.iter().chain([input]).fold(output, Value::holding);
        }
        if name == "sed" && command.words().any(super::shell::doubles_quotes) {
            return output.escaped_for_sql();
        }
        let decodes = match name {
            "base" | "openssl" => command.has_flag('d', "--decode") || command.has_flag('D', ""),
            "xxd" => command.has_flag('r', ""),
            _ => false,
        };
        if decodes { Value::from(Taint::DECODED, &input.shown()).tainted_by(&output) } else { output }
    }

    fn interprets(&mut self, Command { name, arguments, input }: Command<'_>) -> Value {
        let language = Language::of_program(name);
        let letter =
            if matches!(language, Some(Language::Shell | Language::Python | Language::PowerShell)) { 'c' } else { 'e' };
        let mut rest = arguments.iter();
        let code = loop {
            let Some(word) = rest.next() else { break input };
            match word.text.as_str() {
                "-" | "-s" => break input,
                "--version" | "-V" | "-n" => return Value::unknown(),
                "--eval" | "-p" | "-Command" | "-command" | "-c" | "-r" => break rest.next().unwrap_or(input),
                flag if flag.starts_with('-') && !flag.starts_with("--") && flag.ends_with(letter) => {
                    break rest.next().unwrap_or(input);
                }
                "run" if name == "deno" => {}
                url if name == "deno" && url.starts_with("http") => {
                    let code = self.sends(word, &Value::unknown());
                    self.runs_foreign(&code);
                    return Value::unknown();
                }
                "-EncodedCommand" | "-enc" if language == Some(Language::PowerShell) => {
                    self.runs_foreign(&Value::from(Taint::DECODED, &rest.next().unwrap_or(input).shown()));
                    return Value::unknown();
                }
                "-o" | "-W" | "-X" | "-ExecutionPolicy" | "-ep" => drop(rest.next()),
                flag if flag.starts_with('-') => {}
                // The sentence goes on.
                next if self.setting == Setting::Prose && !next.contains(['.', '/']) => break input,
                _ => {
                    self.runs_script(word, input);
                    return Value::mixed([input]);
                }
            }
        };
        if let Some(language) = language {
            return self.runs(language, code, true);
        } else if code.is_opaque() {
            self.runs_foreign(code);
        }
        Value::unknown()
    }
}
