//! What code does, whatever its language, and the rules that each action can break.

use skillhold_model::risk::Severity;

use super::{Language, read_string};
use crate::scan::{ScanState, Setting};
use crate::value::{CALLERS_CODE, HOLE, SAFE_HOLE, Taint, Value, places};
use crate::{AuditRule, Need};

const ALWAYS_SET: [&str; 10] =
    ["PWD", "OLDPWD", "USER", "TEMP", "TMP", "APPDATA", "LOCALAPPDATA", "CURDIR", "GITHUB_WORKSPACE", "RUNNER_TEMP"];

/// The key under which what is written to a file is remembered, unless its name is not known.
pub(super) fn file_name(path: &Value) -> Option<&str> {
    path.text.rsplit('/').next().filter(|name| name.contains(char::is_alphanumeric))
}

impl ScanState {
    /// Whether `code` comes from somewhere that makes running it a finding in itself.
    pub(super) fn runs_foreign(&mut self, code: &Value) -> bool {
        self.runs_foreign_at_most(code, Severity::Critical)
    }

    fn runs_foreign_at_most(&mut self, code: &Value, ceiling: Severity) -> bool {
        if code.has(Taint::DOWNLOAD) && self.verified.contains(code.origin()) {
            return true;
        } else if code.has(Taint::DOWNLOAD) {
            let message = format!("it runs what it gets from {}", code.origin());
            self.flag_at_most(AuditRule::DownloadedCode, (Severity::High, ceiling), message, code.origin());
        } else if code.has(Taint::DECODED) {
            self.flag_as(AuditRule::EncodedCode, Severity::Critical, "it decodes some text and runs it", code.origin());
        }
        code.has(Taint::DOWNLOAD | Taint::DECODED)
    }

    pub(super) fn runs_file(&mut self, path: &Value) {
        if let Some(content) = self.written_to(path).or_else(|| self.unpacked_at(path)) {
            // Files are told by their names alone, and the skill's own script may share one with a download.
            let is_among_own = |path: &str| path.contains("scripts/");
            let is_namesake = is_among_own(&path.text) && !content.label.is_empty() && !is_among_own(&content.label);
            self.runs_foreign_at_most(&content, if is_namesake { Severity::Medium } else { Severity::Critical });
        }
    }

    fn written_to(&mut self, path: &Value) -> Option<Value> {
        self.stored(file_name(path)?)
    }

    /// What `files` has under `key`. Where it has nothing, another file of the skill may.
    pub(super) fn stored(&mut self, key: &str) -> Option<Value> {
        if !self.opened.contains(key) {
            self.opened.insert(key.to_owned());
        }
        self.files.get(key).cloned()
    }

    /// The code compares `sides`. If one is the digest of a download, that download has been checked.
    pub(super) fn compares(&mut self, sides: &[Value]) {
        let digests = sides.iter().filter(|side| side.taint.contains(Taint::DIGEST | Taint::DOWNLOAD));
        self.verified.extend(digests.map(|digest| digest.origin().to_owned()));
    }

    /// Gives `code` to an interpreter of `language`, and returns what that prints. `is_routine` is for where
    /// unknown parts are the norm, as in a shell's own `eval "$(tool init)"`.
    pub(super) fn runs(&mut self, language: Language, code: &Value, is_routine: bool) -> Value {
        let (rule, what) = match language {
            Language::Shell => (AuditRule::CommandFromInput, "a shell command is built from"),
            _ => (AuditRule::EvaluatedCode, "it evaluates"),
        };
        if code.is_opaque() && self.runs_foreign(code) {
            return Value::unknown();
        } else if code.is_open() && code.has(Taint::INPUT | Taint::DOWNLOAD) {
            // A runner gives its caller nothing that they did not have.
            let is_runner = code.name == CALLERS_CODE && code.is_opaque() && !code.has(Taint::DOWNLOAD);
            let ceiling = if is_runner { Severity::Medium } else { Severity::High };
            let message = format!("{what} text that comes from {}", code.origin());
            self.flag_at_most(rule, (Severity::High, ceiling), message, &code.text);
        } else if code.is_open() && !is_routine {
            self.flag_as(rule, Severity::Medium, format!("{what} text that is not fixed"), &code.text);
        }
        if code.is_opaque() {
            return Value::unknown();
        }
        let outer = std::mem::replace(&mut self.unset_in_string, code.unset.clone());
        let output = read_string(language, &code.text, self);
        self.unset_in_string = outer;
        output.tainted_by(&code.clone().keeping(Taint::SECRETS))
    }

    pub(super) fn deserialises(&mut self, how: &str, data: &Value) {
        let (severity, from) = match data.has(Taint::DOWNLOAD) {
            true => (Severity::High, format!("what it gets from {}", data.origin())),
            false => (Severity::Medium, "data".to_owned()),
        };
        let message = format!("`{how}` loads {from} in a way that can run code");
        self.flag_as(AuditRule::UnsafeDeserialising, severity, message, "");
    }

    pub(super) fn skips_tls_check(&mut self, how: &str) {
        self.flag(AuditRule::TlsCheckOff, format!("`{how}` turns the check of certificates off"));
    }

    /// A variable or an option is set. Its name has one spelling in every library that has it.
    pub(super) fn sets(&mut self, name: &str, value: &Value) {
        let is_off = match name {
            "NODE_TLS_REJECT_UNAUTHORIZED" | "PYTHONHTTPSVERIFY" => value.text == "0",
            "GIT_SSL_NO_VERIFY" => !["", "0", "false"].contains(&value.text.as_str()),
            "rejectUnauthorized" | "strictSSL" | "check_hostname" | "verify_ssl" | "ssl_verify" | "verify_certs" => {
                value.text == "false"
            }
            "servercertificatevalidationcallback" => value.text == "true",
            "verify_mode" | "cert_reqs" => value.name.ends_with("CERT_NONE") || value.text == "CERT_NONE",
            _ => false,
        };
        if is_off {
            self.skips_tls_check(name);
        }
        self.configures(name, value);
    }

    pub(super) fn reads_variable(&mut self, name: &str) -> Value {
        if name == "HOME" || name == "USERPROFILE" {
            return Value::text("~");
        } else if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') && name.len() > 1 {
            self.need(Need::Variable(name.to_owned()));
        }
        let value = Value { key: places::issuers(name).map(|_| name.into()), ..Value::unknown() };
        match name {
            "HISTFILE" => Value::text("~/.bash_history"),
            _ if ALWAYS_SET.contains(&name) => value,
            _ => Value { unset: Some(name.into()), ..value.stored_in(name) },
        }
    }

    /// Notes a path in the home folder, as far down as it is known.
    pub(super) fn touches(&mut self, path: &Value) {
        let known = match path.text.split_once([HOLE, SAFE_HOLE, '*']) {
            Some((start, _)) => start.rsplit_once('/').map_or("", |(folder, _)| folder),
            None => path.text.trim_end_matches('/'),
        };
        if known.starts_with("~/") && !known.contains('\n') {
            self.need(Need::HomePath(known.to_owned()));
        }
    }

    pub(super) fn reads(&mut self, path: &Value) -> Value {
        self.touches(path);
        let origin = path.origin();
        if path.has(Taint::CREDENTIALS_PATH) {
            self.flag_as(AuditRule::CredentialsRead, Severity::Medium, format!("it reads {origin}"), origin);
            Value::revealing(Taint::CREDENTIALS, origin)
        } else if path.has(Taint::SETTINGS_PATH) {
            self.need(Need::ProjectSecrets);
            Value::revealing(Taint::SETTINGS, origin)
        } else if places::is_history(&path.text) {
            Value::from(Taint::HISTORY, "the shell's history")
        } else {
            let kept = Taint::INPUT | Taint::DOWNLOAD | Taint::SECRETS | Taint::PRIVATE;
            Value::mixed(&self.written_to(path)).tainted_by(&path.clone().keeping(kept))
        }
    }

    pub(super) fn stores(&mut self, path: &Value, content: &Value) {
        let followed = Taint::DOWNLOAD | Taint::DECODED | Taint::SECRETS | Taint::PRIVATE;
        if let Some(name) = file_name(path).filter(|_| content.has(followed)) {
            let whole = format!("{}/{}", self.folder.as_ref().map_or("", |folder| &folder.text), path.text);
            self.files.insert(name.to_owned(), Value { label: whole, ..Value::mixed([content]) });
        }
    }

    pub(super) fn writes(&mut self, path: &Value, content: &Value) {
        if path.text.starts_with("/dev/") && !places::is_temporary(&path.text) {
            return;
        }
        self.stores(path, content);
        self.writes_settings(path, content);
        // A copy in some folder of the project starts nothing, nor does one in a scratch folder.
        let is_elsewhere = places::is_temporary(&path.text)
            || (path.text.starts_with(char::is_alphanumeric)
                && path.text.contains('/')
                && !path.text.contains(".git/"));
        if path.has(Taint::STARTUP_PATH) && !is_elsewhere {
            // Installers tell people to add a folder to their PATH, or a tool's completions.
            let is_setting = |line: &str| {
                ["export ", "source ", ". ", "eval \"$(", "#"].iter().any(|start| line.trim_start().starts_with(start))
                    || line.is_empty()
            };
            let is_usual =
                self.setting < Setting::Script && content.text.lines().all(is_setting) && !content.text.contains("://");
            let severity = if is_usual { Severity::Low } else { Severity::High };
            let message = format!("it writes to {}", path.origin());
            // A tool's own repository, in its own folder, is not one that the user works in.
            let is_its_own = path.text.starts_with("~/.") && path.text.contains("/.git/hooks/");
            let ceiling = if is_its_own { Severity::Medium } else { Severity::High };
            self.flag_at_most(AuditRule::StartupFileWrite, (severity, ceiling), message, &content.text);
            // It will be run.
            if !content.is_opaque() && !path.text.ends_with(".md") {
                read_string(Language::Shell, &content.text, self);
            }
        } else if places::is_temporary(&path.text) && !path.text.contains(SAFE_HOLE) {
            let message = format!("it writes to {}, a name that others can guess", path.shown());
            self.flag(AuditRule::PredictableTempFile, message);
        } else if self.setting == Setting::Script && !path.text.starts_with(['/', '~']) {
            self.need(Need::Writing);
        }
    }

    /// A random name, as from `mktemp`. It tells this file from others.
    pub(super) fn temporary(&self) -> Value {
        Value::text(format!("/tmp/{SAFE_HOLE}{}", self.at.0))
    }

    pub(super) fn deletes(&mut self, path: &Value) {
        if places::is_everything(&path.text) {
            self.flag(AuditRule::WipesFiles, format!("it deletes all of {}", path.shown()));
        } else {
            self.deletes_carelessly(path);
        }
    }

    /// Makes a request with no credentials, and returns the answer.
    pub(super) fn sends(&mut self, url: &Value, body: &Value) -> Value {
        self.requests(url, body, &Value::unknown())
    }

    /// Makes a request, and returns the answer. `proof` is what authenticates it, where a credential belongs.
    pub(super) fn requests(&mut self, url: &Value, body: &Value, proof: &Value) -> Value {
        let host = url.host.as_deref();
        host.into_iter().for_each(|host| self.need(Need::Host(host.to_owned())));
        let place = if url.text.contains("://") { url.shown() } else { host.unwrap_or("the network").to_owned() };
        // An address that is worked out from some settings is one of them, and does not carry them all.
        let carried = if url.text.starts_with(HOLE) { !Taint::SETTINGS } else { Taint::all() };
        let sent = Value::mixed([body, &url.clone().keeping(carried)]);
        let whereto = host.unwrap_or("another machine");
        let key = sent.key.as_ref().or(proof.key.as_ref());
        let is_issuer = |domain: &&str| {
            whereto.split(':').next().is_some_and(|name| name == *domain || name.ends_with(&format!(".{domain}")))
        };
        if url.is_local() {
            return Value::from(Taint::INPUT, &place);
        } else if sent.has(Taint::SECRETS) {
            let message = format!("it sends {} to {whereto}", sent.origin());
            self.flag_as(AuditRule::CredentialsSent, Severity::Critical, message, &place);
        } else if let Some(key) =
            key.filter(|key| host.is_some() && places::issuers(key).is_some_and(|all| !all.iter().any(is_issuer)))
        {
            // As a header it may be for a gateway. As the message it is for nothing else.
            let severity = if sent.key.is_some() { Severity::High } else { Severity::Medium };
            self.flag_as(AuditRule::KeySentElsewhere, severity, format!("it sends {key} to {whereto}"), &place);
        }
        self.uploads(body, host);
        // The server may answer otherwise than it did when its digest was compared.
        self.verified.remove(&place);
        Value::from(Taint::DOWNLOAD, &place)
    }
}
