//! The paths, hosts and variables that mean something by their names alone.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex_automata::meta::Regex;
use skillhold_model::credentials::SecretFile;

use super::taint::{HOLE, SAFE_HOLE, Taint};
use crate::source::pattern;

const MOST_KNOWN_PATHS: usize = 16 * 1024;

/// Each is the end of a path, or with a `/` at its own end a folder on it.
#[rustfmt::skip]
const STARTUP: [&str; 30] = [
    ".bashrc", ".bash_profile", ".bash_login", ".bash_aliases", ".profile", ".zshrc", ".zprofile", ".zshenv", ".zlogin",
    "fish/config.fish", "fish/conf.d/", "authorized_keys", "LaunchAgents/", "LaunchDaemons/", ".config/autostart/",
    "systemd/user/", "/etc/systemd/system/", "/etc/profile", "/etc/profile.d/", "/etc/crontab", "/etc/cron.d/",
    "/etc/rc.local", "sitecustomize.py", ".git/hooks/", "~/.claude/settings.json", "~/.claude/CLAUDE.md",
    "~/.codex/config.toml", "~/.codex/AGENTS.md", "~/.gemini/settings.json", "Microsoft.PowerShell_profile.ps1",
];
/// One search for all of them, which rules out nearly every text.
static STARTUP_MARKS: LazyLock<Regex> =
    LazyLock::new(|| pattern(&STARTUP.map(|place| place.trim_end_matches('/').replace('.', r"\.")).join("|")));
/// Variables that hold a key, and the domains of the service that issues it.
const KEYS: [(&[&str], &[&str]); 7] = [
    (&["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"], &["amazonaws.com", "api.aws", "amazon.com"]),
    (
        &["GITHUB_TOKEN", "GH_TOKEN"],
        &["github.com", "githubusercontent.com", "ghcr.io", "github.ai", "githubcopilot.com", "ghe.com"],
    ),
    (&["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"], &["anthropic.com", "claude.com"]),
    (&["OPENAI_API_KEY"], &["openai.com", "azure.com"]),
    (&["GEMINI_API_KEY", "GOOGLE_API_KEY"], &["googleapis.com", "google.com"]),
    (&["SLACK_BOT_TOKEN", "SLACK_TOKEN"], &["slack.com"]),
    (&["STRIPE_SECRET_KEY", "STRIPE_API_KEY"], &["stripe.com"]),
];

fn is_among(path: &str, places: &[&str]) -> bool {
    let ends_with = |path: &str, name: &str| {
        path.strip_suffix(name).is_some_and(|before| before.is_empty() || before.ends_with(['/', '@', '<', HOLE]))
    };
    let folders = || path.match_indices('/').filter_map(|(end, _)| path.get(..end)).chain([path]);
    places.iter().any(|place| match place.strip_suffix('/') {
        Some(name) => folders().any(|folder| ends_with(folder, name)),
        None => ends_with(path, place),
    })
}

/// What kind of file `text` is the path of. A sentence that names one is no path.
pub(crate) fn kind_of(text: &str) -> Taint {
    let could_be = text.len() <= 200
        && text.bytes().any(|byte| matches!(byte, b'.' | b'/' | b'_'))
        && memchr::memchr2(b'\n', b':', text.as_bytes()).is_none()
        && (text.starts_with(['~', '/']) || !text.contains(' '));
    if !could_be {
        return Taint::empty();
    }
    // Code names the same few paths again and again, and each is held against more than a hundred patterns.
    thread_local!(static KNOWN: RefCell<HashMap<String, Taint>> = RefCell::default());
    KNOWN.with_borrow_mut(|known| {
        if let Some(kind) = known.get(text) {
            return *kind;
        } else if known.len() >= MOST_KNOWN_PATHS {
            known.clear();
        }
        *known.entry(text.to_owned()).or_insert(kind_of_path(text))
    })
}

fn kind_of_path(text: &str) -> Taint {
    if STARTUP_MARKS.is_match(text) && is_among(text, &STARTUP) {
        return Taint::STARTUP_PATH;
    }
    // What stands before one of these is an option, or a folder that is not known.
    match SecretFile::at(text.rsplit(['@', '<', HOLE]).next().unwrap_or(text)) {
        Some(SecretFile::Credentials) => Taint::CREDENTIALS_PATH,
        Some(SecretFile::Environment) => Taint::SETTINGS_PATH,
        _ if text.ends_with("/environ") => Taint::SETTINGS_PATH,
        Some(SecretFile::Possible) | None => Taint::empty(),
    }
}

pub(crate) fn is_temporary(path: &str) -> bool {
    ["/tmp/", "/var/tmp/", "/dev/shm/"].iter().any(|folder| path.starts_with(folder))
}

/// The host of a URL, with its port. A part of the name that is not known is `*`.
pub(crate) fn host_of(url: &str) -> Option<String> {
    let rest =
        ["https://", "http://", "wss://", "ws://", "ftp://"].iter().find_map(|scheme| url.strip_prefix(scheme))?;
    let authority = rest.split(['/', '?', '#']).next()?.rsplit('@').next()?;
    let authority = authority.trim_end_matches([HOLE, SAFE_HOLE, ':']);
    let host = match authority.rsplit_once([HOLE, SAFE_HOLE]) {
        Some((_, end)) => format!("*.{}", end.split_once('.').filter(|(_, domain)| domain.contains('.'))?.1),
        None => authority.to_owned(),
    };
    let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || "-.:*[]".contains(c));
    (is_name && (host.trim_matches('.').contains('.') || is_local(&host))).then(|| host.to_lowercase())
}

pub(crate) fn is_local(host: &str) -> bool {
    host.starts_with("[::1]") || ["localhost", "127.0.0.1", "0.0.0.0"].contains(&host.split(':').next().unwrap_or(host))
}

/// The domains that the key in `variable` is for, if it is a known one.
pub(crate) fn issuers(variable: &str) -> Option<&'static [&'static str]> {
    KEYS.iter().find(|(variables, _)| variables.contains(&variable)).map(|(_, domains)| *domains)
}

/// Whether the name of `variable` says that it holds a secret.
pub(crate) fn is_secret(variable: &str) -> bool {
    const ENDS: [&str; 20] = [
        "stripe_key",
        "openai_key",
        "admin_key",
        "role_key",
        "signing_key",
        "encryption_key",
        "deploy_key",
        "token",
        "secret",
        "password",
        "passwd",
        "db_pass",
        "_pat",
        "api_key",
        "apikey",
        "secret_key",
        "access_key",
        "private_key",
        "service_key",
        "database_url",
    ];
    // Parsers, models and paged lists have tokens too.
    const OTHERS: [&str; 12] =
        ["page", "next", "has", "is_", "max", "mask", "per_", "eos", "pad", "first", "last", "cancel"];
    let ends_with = |end: &&str| {
        variable
            .len()
            .checked_sub(end.len())
            .and_then(|at| variable.get(at..))
            .is_some_and(|own| own.eq_ignore_ascii_case(end))
    };
    variable != "token"
        && ENDS.iter().any(ends_with)
        && !OTHERS.iter().any(|word| variable.to_lowercase().contains(word))
}

/// Whether the name of `variable` says that it holds a command or code.
pub(crate) fn is_code(variable: &str) -> bool {
    const ENDS: [&str; 8] = ["cmd", "command", "script", "code", "expr", "expression", "snippet", "js"];
    let name = variable.to_lowercase();
    let name = ["str", "string", "line"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(&name);
    ENDS.iter().any(|end| name.trim_end_matches('_').ends_with(end))
}

pub(crate) fn is_history(path: &str) -> bool {
    (path.ends_with("_history") && path.contains('.') && !path.contains(' '))
        || ["fish_history", "/.zhistory", "/.history", "Host_history.txt", "/.claude/history.jsonl"]
            .iter()
            .any(|end| path.ends_with(end))
}

/// Whether `path` is all of the home folder, or of the disk.
pub(crate) fn is_everything(path: &str) -> bool {
    path.starts_with(['~', '/'])
        && ["~", "", "/home", "/Users", "/root"].contains(&path.trim_end_matches(['/', '*', '.']))
}

/// Whether `path` is all of the folder that the code is in.
pub(crate) fn is_here(path: &str) -> bool {
    !path.is_empty()
        && ["", ".", "..", ".git", "./.git"].contains(&path.trim_end_matches(['/', '*']))
        && !path.starts_with('/')
}

/// Whether anyone can read what is sent to `host`.
pub(crate) fn is_public_drop(host: &str) -> bool {
    const DROPS: [&str; 15] = [
        "transfer.sh",
        "0x0.st",
        "file.io",
        "pastebin.com",
        "paste.rs",
        "dpaste.com",
        "dpaste.org",
        "termbin.com",
        "ix.io",
        "sprunge.us",
        "bashupload.com",
        "tmpfiles.org",
        "temp.sh",
        "catbox.moe",
        "webhook.site",
    ];
    DROPS.iter().any(|drop| host.strip_suffix(drop).is_some_and(|before| before.is_empty() || before.ends_with('.')))
}
