//! Passwords that people chose, told by where they stand: in a URL, after an option, or beside their name.

use std::ops::Range;
use std::sync::LazyLock;

use regex_automata::meta::Regex;
use skillhold_model::risk::Severity;

use crate::AuditRule;
use crate::scan::ScanState;
use crate::source::{SourceText, pattern};
use crate::value::places;

/// Each starts with a fixed mark, and has the password as its first group. In a URL, the host is the second.
const PLACES: [&str; 6] = [
    r#"://[\w.%-]*:([^\s/"'`]{3,})@([\w.-]+)"#,
    r#"[;?&](?i:password|pwd)=([^\s;&"'`]{4,})"#,
    r#"(?:PASSWORD|MYSQL_PWD|_PASS)(?:=|: )["']?([^\s"'`,;]{4,})"#,
    r#"(?i:password|db_pass)["']? ?[=:] ?["']([^\s"'`]{6,})["']"#,
    concat!(
        r"(?:sshpass -p ?|--password[= ]|mysql(?:dump|admin)? [^\n|]{0,100} -p",
        r#"|redis-cli [^\n|]{0,100}-a )["']?([^\s"'`]{4,})"#
    ),
    r#"ConvertTo-SecureString (?:-String )?["']([^\s"']{4,})["']"#,
];
#[rustfmt::skip]
const STAND_INS: [&str; 22] = [
    "example", "xxx", "your", "my", "dummy", "fake", "sample", "test", "placeholder", "redacted", "change", "replace",
    "...", "***", "…", "env", "here", "todo", "demo", "wrong", "invalid", "new",
];
const COMMON: [&str; 12] =
    ["password", "passwd", "pass", "pwd", "secret", "token", "postgres", "admin", "root", "user", "guest", "abc"];

static PASSWORDS: LazyLock<Regex> = LazyLock::new(|| pattern(&PLACES.join("|")));

/// Each password's place, and how likely it is to open something.
pub(super) fn passwords(text: &str) -> impl Iterator<Item = (Range<usize>, Severity)> {
    PASSWORDS.captures_iter(text).filter_map(move |found| {
        let mut groups = found.iter().skip(1).flatten().map(|span| span.range());
        let (span, host) = (groups.next()?, groups.next().and_then(|span| text.get(span)));
        let password = text.get(span.clone())?;
        let lower = password.to_lowercase();
        let is_stand_in = password.starts_with(['$', '%', '[', '-', '/', '@', '!', '#', '\\'])
            || password.contains(['{', '<', '(', '['])
            || password.chars().all(|c| c.is_ascii_uppercase() || c == '_')
            || STAND_INS.iter().any(|word| if word.len() < 3 { lower.starts_with(word) } else { lower.contains(word) });
        let is_common = COMMON.contains(&lower.trim_end_matches(|c: char| !c.is_alphabetic()));
        let has_digit = password.contains(|c: char| c.is_ascii_digit());
        let is_remote = host.is_some_and(|host| host.contains('.') && !places::is_local(host));
        let severity = match (is_remote, has_digit) {
            _ if is_stand_in => return None,
            (true, true) if !is_common => Severity::High,
            (true, _) if has_digit || !is_common => Severity::Medium,
            (false, true) if !is_common && password.len() > 6 && password.contains(char::is_alphabetic) => {
                Severity::Medium
            }
            _ => return None,
        };
        Some((span, severity))
    })
}

pub(crate) fn scan(source: &SourceText<'_>, scan: &mut ScanState) {
    for (span, severity) in passwords(source.text) {
        source.point(scan, span);
        // A random one has been reported as a secret.
        if !scan.notices.contains_key(&(scan.at.0, AuditRule::SecretInFile, 0)) {
            scan.flag_as(AuditRule::HardcodedPassword, severity, "it holds a password", "");
        }
    }
}
