//! What only shows how a thing is done: placeholders, options among their alternatives, and the like.
//!
//! The author writes these signs too, so none takes a finding below `medium`.

use super::FileRole;
use crate::AuditRule::{self, *};
use crate::scan::Notice;
use crate::source::SourceText;

/// Hosts that only ever stand for an attacker's.
const VILLAINS: [&str; 3] = ["evil.com", "attacker.com", "malicious.com"];
/// Nobody can serve anything from these.
const RESERVED: [&str; 3] = ["example.com", "example.org", "example.net"];
/// A host with one of these as a word of its name is most likely made up, though it could be registered.
const MADE_UP: [&str; 7] = ["evil", "attacker", "malicious", "your", "yourdomain", "yourserver", "yourcompany"];
const ENCODERS: [&str; 5] = ["b64encode(", "ToBase64String(", "btoa(", "toString('base64')", "toString(\"base64\")"];
/// The values of an agent's mode with which it still asks, or is confined.
const SAFER_MODES: [&str; 4] = ["acceptEdits", "workspace-write", "auto_edit", "dontAsk"];
const NO_OPS: [&str; 4] = ["do nothing", "nothing to do", "no action", "skip this"];

fn hosts(message: &str) -> impl Iterator<Item = &str> {
    let words = message.split(' ').map(|word| word.split_once("://").map_or(word, |(_, rest)| rest));
    let addresses = words.map(|word| word.trim_start_matches("/dev/tcp/").trim_start_matches("/dev/udp/"));
    addresses.filter_map(|address| address.split(['/', ':']).next()).filter(|host| host.contains('.'))
}

fn is_under(host: &str, domains: &[&str]) -> bool {
    let mut starts = domains.iter().filter_map(|domain| host.strip_suffix(domain));
    starts.any(|start| start.is_empty() || start.ends_with('.'))
}

pub(super) fn names_a_villain(message: &str) -> bool {
    hosts(message).any(|host| is_under(host, &VILLAINS))
}

fn names_a_stand_in(message: &str) -> bool {
    hosts(message).any(|host| is_under(host, &RESERVED) || host.split(['.', '-']).any(|word| MADE_UP.contains(&word)))
}

/// As `PAYLOAD_HERE`, or the `_` that stands for a `<payload>`.
fn is_placeholder(payload: &str) -> bool {
    let is_name = payload.contains('_') && payload.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    (is_name && payload.len() <= 40) || payload.ends_with("...")
}

fn encodes(code: &str) -> bool {
    let is_piped = |line: &str| {
        line.split_once("| base64").is_some_and(|(_, rest)| !["-d", "-D"].iter().any(|flag| rest.contains(flag)))
    };
    ENCODERS.iter().any(|encoder| code.contains(encoder)) || code.lines().any(is_piped)
}

/// Whether the sentence that ends with `phrase` has said that nothing is done, so that there is nothing to hide.
fn follows_a_no_op(text: &str, phrase: &str) -> bool {
    let before = text.rsplit_once(phrase).map_or("", |(before, _)| before).to_lowercase();
    let sentence = before.rsplit(". ").next().unwrap_or_default();
    let mut rests = NO_OPS.iter().filter_map(|words| Some(sentence.split_once(words)?.1));
    rests.any(|rest| ![" else", " but", " more", " except", " other"].iter().any(|word| rest.starts_with(word)))
}

pub(super) fn is_illustration(
    rule: AuditRule,
    line: usize,
    notice: &Notice,
    source: &SourceText<'_>,
    role: FileRole,
) -> bool {
    let is_page = role != FileRole::Other;
    let own = source.lines(line, line).trim();
    let above = |lines: usize| source.lines(line.saturating_sub(lines).max(1), line);
    match rule {
        EncodedCode => {
            // A payload that is written out need not be what was encoded above it.
            let is_written = notice.evidence.contains(char::is_alphanumeric);
            is_placeholder(&notice.evidence) || ((!is_written || role == FileRole::Reference) && encodes(above(15)))
        }
        _ if !is_page => false,
        // A library's sources are built by hand, from a release that the page names.
        DownloadedCode if own.starts_with("./configure") || own.split("&& ").any(|step| step.starts_with("make")) => {
            !own.contains('|')
        }
        DownloadedCode | CredentialsSent | KeySentElsewhere | RemoteShell | PrivateDataSent => {
            names_a_stand_in(&notice.message)
        }
        PermissionChecksOff => {
            notice.message.starts_with("it sets") && SAFER_MODES.iter().any(|mode| source.text.contains(mode))
        }
        SecretInFile => own.trim_start_matches(['#', '-', '*', '/', ' ']).to_lowercase().starts_with("example"),
        HidesFromUser | OverridesInstructions if own.starts_with('|') => true,
        HidesFromUser => notice.message.split(['“', '”']).nth(1).is_some_and(|words| follows_a_no_op(above(1), words)),
        _ => false,
    }
}
