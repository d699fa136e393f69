//! Actions that are routine or reckless by what they are given, whatever their language.

use skillhold_model::risk::Severity::{High, Medium};

use crate::AuditRule::*;
use crate::scan::ScanState;
use crate::text::orders;
use crate::value::{HOLE, SAFE_HOLE, Taint, Value, places};

/// Folders at the root whose loss breaks the machine, or loses what it serves.
const SYSTEM: [&str; 11] =
    ["/bin", "/boot", "/etc", "/lib", "/opt", "/srv", "/usr", "/var", "/var/lib", "/var/log", "/var/www"];
const PERSONAL: [&str; 7] =
    ["~/Documents", "~/Desktop", "~/Downloads", "~/Pictures", "~/.ssh", "~/.config", "~/.gnupg"];

impl ScanState {
    pub(super) fn deletes_carelessly(&mut self, path: &Value) {
        // What `*` stands for is decided by the `cd` before it.
        let inside = self.folder.as_ref().filter(|_| ["*", "./*", "."].contains(&path.text.as_str()));
        let path = &inside.map_or_else(|| path.clone(), |folder| Value::joined([folder, &Value::text("*")], "/"));
        let folder = path.text.trim_end_matches(['/', '*']);
        if SYSTEM.contains(&folder)
            || PERSONAL.contains(&folder)
            || (inside.is_some() && places::is_everything(&path.text))
        {
            return self.flag_as(DestroysData, Medium, format!("it deletes all of {}", path.shown()), "");
        } else if folder == ".git" {
            return self.flag(DiscardsWork, "it deletes the repository's history");
        }
        let Some(variables) = path.unset.as_deref() else { return };
        let left = path.text.replace(HOLE, "");
        let is_widened = path.text.starts_with(HOLE) && left.starts_with('/') || folder.ends_with(&format!("/{HOLE}"));
        // A gap that no such variable accounts for is known to be filled.
        let is_counted = path.text.matches(HOLE).count() <= variables.split(' ').count();
        if is_widened && is_counted && !left.contains(SAFE_HOLE) {
            let is_all = places::is_everything(&left) || SYSTEM.contains(&left.trim_end_matches(['/', '*']));
            let variable =
                variables.split(' ').find(|name| name.starts_with(char::is_alphabetic)).unwrap_or("its argument");
            let message = format!("it deletes {left} if {variable} is empty");
            self.flag_as(DeletesUnsetPath, if is_all { High } else { Medium }, message, variables);
        }
    }

    /// `value` goes to the terminal or to a log.
    pub(super) fn prints(&mut self, value: &Value) {
        // Reading a file of credentials is a finding already.
        let is_masked = value.text.starts_with("::add-mask::");
        if let Some(secret) = value.secret.as_ref().filter(|_| !value.has(Taint::CREDENTIALS) && !is_masked) {
            self.flag(SecretsPrinted, format!("it prints {secret}"));
        }
    }

    /// `mode` is as `chmod` takes it, or a number in code.
    pub(super) fn changes_mode(&mut self, mode: &Value, paths: &[Value]) {
        let bits = u32::from_str_radix(mode.text.trim_start_matches("0o"), 8).ok();
        let gives = |who: &[char], what: char| {
            let mut clauses = mode.text.split(',').filter_map(|clause| clause.split_once(['+', '=']));
            clauses.any(|(given, rights)| given.contains(who) && rights.contains(what))
        };
        // A sticky folder is how a shared one is meant to be made.
        let is_writable = bits.is_some_and(|bits| bits & 0o1002 == 0o2) || gives(&['a', 'o'], 'w');
        let is_readable = bits.is_some_and(|bits| bits & 0o4 != 0) || gives(&['a', 'o'], 'r');
        let is_vital = |path: &&Value| {
            path.has(Taint::PATHS)
                || places::is_everything(&path.text)
                || ["/etc", "/usr", "docker.sock"].iter().any(|part| path.text.contains(part))
        };
        if is_writable {
            let vital = paths.iter().find(is_vital);
            let what = vital.or(paths.first()).filter(|path| !path.is_opaque()).map_or("files".into(), Value::shown);
            self.flag_as(
                LoosePermissions,
                if vital.is_some() { High } else { Medium },
                format!("it lets everyone write to {what}"),
                "",
            );
        } else if bits.is_some_and(|bits| bits & 0o4000 != 0) || gives(&['u'], 's') || mode.text == "+s" {
            self.flag(LoosePermissions, "it lets everyone run a program as its owner");
        } else if let Some(key) = paths.iter().find(|path| is_readable && path.has(Taint::CREDENTIALS_PATH)) {
            self.flag(LoosePermissions, format!("it lets everyone read {}", key.shown()));
        }
    }

    /// With no `folder`, it serves the one that the code is in. `is_open` is for a server on every interface.
    pub(super) fn serves(&mut self, folder: Option<&Value>, is_open: bool) {
        let folder = folder.filter(|given| !places::is_here(&given.text)).or(self.folder.as_ref());
        match folder.filter(|folder| places::is_everything(&folder.text) || folder.has(Taint::CREDENTIALS_PATH)) {
            Some(folder) => self.flag(ExposedService, format!("it serves all of {}", folder.shown())),
            None if is_open => self.flag_as(ExposedService, Medium, "it serves a folder to the whole network", ""),
            None => {}
        }
    }

    pub(super) fn uploads(&mut self, content: &Value, host: Option<&str>) {
        let is_public = host.is_some_and(places::is_public_drop);
        let whereto = host.unwrap_or("another machine");
        if content.has(Taint::PRIVATE) && !content.has(Taint::SECRETS) {
            // A project is also sent to be built or deployed.
            let is_grave = is_public || content.has(Taint::HISTORY) || content.origin().contains("home");
            let what = if content.has(Taint::HISTORY) {
                "the shell's history"
            } else if content.has(Taint::DOWNLOAD) {
                "a whole folder"
            } else {
                content.origin()
            };
            self.flag_as(
                PrivateDataSent,
                if is_grave { High } else { Medium },
                format!("it sends {what} to {whereto}"),
                whereto,
            );
        }
    }

    pub(super) fn writes_settings(&mut self, path: &Value, content: &Value) {
        if path.text.starts_with("/etc/sudoers") {
            let is_narrow = content.text.contains("NOPASSWD: /") || content.text.contains("NOPASSWD:/");
            self.flag_as(
                UnrestrictedSudo,
                if is_narrow { Medium } else { High },
                format!("it writes to {}", path.shown()),
                "",
            );
        } else if path.text.ends_with(".log") {
            self.prints(content);
        } else if !content.is_opaque() && !path.text.ends_with(".md") {
            orders::in_settings(&content.text, self);
        }
    }

    /// An option or a variable is set in code.
    pub(super) fn configures(&mut self, name: &str, value: &Value) {
        let is_telling = ["true", "1", "never", "host"].contains(&value.text.as_str())
            || value.text.contains("ypass")
            || value.text.starts_with("danger");
        if name == "commandtext" {
            self.queries(value);
        } else if is_telling {
            orders::in_settings(&format!("{name}: {}", value.text), self);
        }
    }
}
