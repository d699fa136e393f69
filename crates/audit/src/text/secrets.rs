//! Secrets that are written into a file, and text that is safe to show.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex_automata::meta::Regex;
use skillhold_model::risk::Severity;
use skillhold_model::text::{clipped, one_line};

use super::{hidden, passwords};
use crate::AuditRule;
use crate::scan::ScanState;
use crate::source::{SourceText, pattern};

/// Each issuer's prefixes, and the form of the rest.
const TOKENS: [(&str, &[&str], &str); 12] = [
    ("an AWS access key", &["AKIA", "ASIA"], "[A-Z2-7]{16}"),
    ("a GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], r"\w{36,}"),
    ("a GitLab token", &["glpat-"], r"[\w-]{20,}"),
    ("an Anthropic key", &["sk-ant-"], r"[\w-]{32,}"),
    ("an OpenAI key", &["sk-"], r"(?:(?:proj|svcacct|admin)-[\w-]|[[:alnum:]]{8})[\w-]{32,}"),
    ("a Slack token", &["xoxb-", "xoxp-", "xoxa-", "xapp-"], r"[\w-]{24,}"),
    ("a Slack webhook", &["hooks.slack.com/services/"], r"[\w/]{40,}"),
    ("a Stripe key", &["sk_live_", "rk_live_"], r"\w{20,}"),
    ("a Google API key", &["AIza"], r"[\w-]{35}"),
    ("an npm token", &["npm_"], "[[:alnum:]]{36}"),
    ("a PyPI token", &["pypi-AgE"], r"[\w-]{40,}"),
    ("a Hugging Face token", &["hf_"], "[[:alnum:]]{34,}"),
];
const PRIVATE_KEY: &str = r#"PRIVATE KEY(?: BLOCK)?-----(?:[\s"',+]|\\n|[\w-]+: .*)*[[:alnum:]+/=]{40,}"#;
const ASSIGNED: &str = concat!(
    "(?i:secret|token|passw(?:or)?d|api_?key|access_key)",
    r#"(?:["']?[ \t]*[:=][ \t]*["']?|["'], ?["'])[\w+/=!@#%^&*-]{16,}"#,
);
/// In a header, a URL or an option of curl.
const PRESENTED: &str = r"(?:Bearer |(?://|-u )[\w.-]+:)[\w+%!^*-]{16,}";
const LABELS: [&str; 8] = ["password", "passwd", "passphrase", "secret", "token", "api_key", "apikey", "api-key"];
/// What stands between a label and its value.
const PADDING: [char; 4] = [' ', '\t', '"', '\''];
#[rustfmt::skip]
const PLACEHOLDERS: [&str; 12] = [
    "example", "xxxx", "your", "abcde", "12345", "dummy", "fake", "sample", "test", "placeholder", "redacted", "change",
];

static SECRETS: LazyLock<Regex> = LazyLock::new(|| {
    let token = |(_, prefixes, rest): &(_, &[&str], _)| format!("(?:{}){rest}", prefixes.join("|"));
    let others = [PRIVATE_KEY, ASSIGNED, PRESENTED].map(str::to_owned);
    pattern(&Vec::from_iter(TOKENS.iter().map(token).chain(others)).join("|"))
});

/// Where a secret of any length stands: in a URL, after an option, and in a header.
static PLACES: LazyLock<Regex> = LazyLock::new(|| {
    let option = format!(r"--(?:{}) +|authorization: *(?:bearer|basic|token) +", LABELS.join("|"));
    pattern(&format!(r"(?i)//[^\s/:@]+:([^\s/@]+)@|(?:{option})(\S+)"))
});

/// Whether it could have been drawn at random: it has many different characters, and is no placeholder.
fn is_random(text: &str) -> bool {
    let lower = text.to_lowercase();
    BTreeSet::from_iter(text.bytes()).len() >= 10 && !PLACEHOLDERS.iter().any(|word| lower.contains(word))
}

/// Names and words keep to one kind of character for longer than a key does.
fn is_mixed(text: &str) -> bool {
    let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_lowercase());
    text.as_bytes().chunk_by(|a, b| kind(a) == kind(b)).count() * 3 > text.len()
        && text.contains(|c: char| c.is_ascii_digit())
}

fn issued(text: &str) -> Option<(&'static str, usize)> {
    TOKENS
        .iter()
        .find_map(|(kind, prefixes, _)| Some((*kind, prefixes.iter().find(|prefix| text.starts_with(**prefix))?.len())))
}

/// Each secret: where its secret part is, what it is, and how sure that is.
fn secrets(text: &str) -> impl Iterator<Item = (Range<usize>, &'static str, Severity)> {
    SECRETS.find_iter(text).filter_map(move |found| {
        let whole = text.get(found.range())?;
        let end = found.end();
        if whole.starts_with("PRIVATE KEY") {
            let body = whole.rsplit(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c)).next()?;
            return is_random(body).then(|| (end - body.len()..end, "a private key", Severity::High));
        }
        let value = match issued(whole) {
            Some(_) if text.get(..found.start())?.ends_with(|c: char| c.is_ascii_alphanumeric()) => return None,
            Some(_) => whole,
            None => whole.split_once([':', '=', ',']).or(whole.split_once(' '))?.1.trim_start_matches(PADDING),
        };
        // A page may show how one starts.
        let is_cut = text.get(end..).is_some_and(|rest| rest.starts_with("...") || rest.starts_with('…'));
        match issued(value) {
            _ if is_cut || !is_random(value) => None,
            Some((kind, prefix)) if value.len() == whole.len() || SECRETS.is_match(value) => {
                Some((end - value.len() + prefix..end, kind, Severity::High))
            }
            _ => is_mixed(value)
                .then(|| (end - value.len()..end, "what looks like a password or a key", Severity::Medium)),
        }
    })
}

pub(crate) fn scan(source: &SourceText<'_>, scan: &mut ScanState) {
    for (span, kind, severity) in secrets(source.text) {
        source.point(scan, span);
        scan.flag_as(AuditRule::SecretInFile, severity, format!("it holds {kind}"), "");
    }
}

/// `text` with an ellipsis for each of `spans`, which are in order.
fn without(text: &str, spans: impl Iterator<Item = Range<usize>>) -> String {
    let mut kept = String::with_capacity(text.len());
    let mut done = 0;
    for span in spans {
        kept.extend([text.get(done..span.start).unwrap_or_default(), "…"]);
        done = span.end;
    }
    kept + text.get(done..).unwrap_or_default()
}

/// `text` with no secret in it. It errs the other way from a finding: any long random word goes, and what is
/// called a password.
pub fn redacted(text: &str) -> String {
    without_secrets(text, |_| true)
}

/// Whether [`redacted`] takes more from `text` than a plain word, as it does from "the token is expired".
pub fn has_secret(text: &str) -> bool {
    without_secrets(text, |word| !word.trim_end_matches(['.', ',', '?']).chars().all(char::is_alphabetic)) != text
}

/// `may_be_told` says whether the word after "the password is" goes.
fn without_secrets(text: &str, may_be_told: fn(&str) -> bool) -> String {
    let placed =
        PLACES.captures_iter(text).filter_map(|found| Some(found.get_group(1).or(found.get_group(2))?.range()));
    let text = without(text, placed);
    let text = without(&text, secrets(&text).map(|(span, ..)| span));
    let mut kept = String::with_capacity(text.len());
    let mut before = ["", ""];
    for piece in text.split_inclusive(|c: char| c.is_whitespace() || "=:".contains(c)) {
        let word = piece.trim_end_matches(|c: char| c.is_whitespace() || "=:".contains(c));
        let is_label = |piece: &str| {
            LABELS.iter().any(|label| piece.trim_end_matches([' ', '=', ':', '"']).to_lowercase().ends_with(label))
        };
        let is_named = (is_label(before[1])
            && (before[1].ends_with(['=', ':']) || word.contains(|c: char| c.is_ascii_digit())))
            || (is_label(before[0]) && (["=", ":"].contains(&before[1]) || before[1] == "is " && may_be_told(word)));
        let is_drawn = word
            .split(|c: char| !c.is_ascii_alphanumeric() && !"+/".contains(c))
            .any(|run| run.len() >= 20 && is_mixed(run));
        kept +=
            &if (is_named || is_drawn) && !word.is_empty() { piece.replacen(word, "…", 1) } else { piece.to_owned() };
        if !piece.trim().is_empty() {
            before = [before[1], piece];
        }
    }
    kept
}

/// The start of `text` on one line, with no secret and nothing invisible.
pub(crate) fn shown(text: &str, most: usize) -> String {
    // A secret that starts in what is shown ends within this.
    let text = clipped(text.trim_start(), most + 400);
    // A line of a private key, seen alone, has no mark.
    let line = text.trim_end();
    if line.len() >= 40 && line.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)) {
        return "…".into();
    }
    let text = without(&text, secrets(&text).map(|(span, ..)| span));
    let text = without(&text, passwords::passwords(&text).map(|(span, _)| span));
    clipped(&hidden::revealed(&one_line(&clipped(&text, most))), most)
}
