//! The part of a URL that may be stored and shown.
//!
//! A secret can go by any name in a query, so a parameter is public only if it is known to be.

use serde::{Deserialize, Deserializer};

/// The parameters that say which file is meant, or in what form.
#[rustfmt::skip]
const PUBLIC_NAMES: [&str; 25] = [
    "api-version", "archive", "artifact", "at", "branch", "commit", "download", "export", "file", "filename", "format",
    "id", "job", "name", "package", "path", "ref", "ref_type", "rev", "revision", "sha", "skill", "tag", "v", "version",
];
/// A value up to this long, such as `1` or `false`, is a switch, unless its name has one of [`SECRET_WORDS`].
const MOST_SWITCH_BYTES: usize = 5;
const SECRET_WORDS: [&str; 9] = ["auth", "code", "cred", "key", "pass", "pw", "secret", "sig", "token"];
/// Forges take a token in place of a user's name, and each is at least this long.
const LEAST_TOKEN_BYTES: usize = 20;

/// `url` with nothing that may be a secret. It keeps a user's name, which git needs to choose an account.
pub fn of_repository(url: &str) -> String {
    let is_web = url.contains("http://") || url.contains("https://");
    let is_name = |user: &str| !is_web || user.len() < LEAST_TOKEN_BYTES || user.contains("%40");
    public(url, |user| !user.contains(':') && is_name(user))
}

/// `url` with nothing that may be a secret. A download has a user only to authenticate.
pub fn of_download(url: &str) -> String {
    public(url, |_| false)
}

/// `text` with each URL in it made public.
pub fn redact(text: &str) -> String {
    let is_break = |c: char| c.is_whitespace() || matches!(c, '`' | '"');
    let redact_piece = |piece: &str| {
        let (word, end) = piece.split_at(piece.trim_end_matches(is_break).len());
        of_repository(word) + end
    };
    text.split_inclusive(is_break).map(redact_piece).collect()
}

/// Reads a stored source, which may date from when its URL was stored whole.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    String::deserialize(deserializer).map(|source| redact(&source))
}

fn public(url: &str, keeps_user: impl Fn(&str) -> bool) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let (rest, fragment) = rest.split_at(rest.find('#').unwrap_or(rest.len()));
    let (rest, query) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let authority = match authority.rsplit_once('@') {
        Some((user, host)) if !keeps_user(user) => host,
        _ => authority,
    };
    format!("{scheme}://{authority}{path}{}{fragment}", public_query(query))
}

/// `query` starts with its `?`, and so does the result unless that is empty.
fn public_query(query: &str) -> String {
    let parameters = query.trim_start_matches('?').split('&');
    if parameters.clone().all(|parameter| has_public_name(parameter) || is_switch(parameter)) {
        return query.to_owned();
    }
    // Beside a signature, the short values are its terms, and change with it.
    let kept = Vec::from_iter(parameters.filter(|parameter| has_public_name(parameter)));
    if kept.is_empty() { String::new() } else { format!("?{}", kept.join("&")) }
}

fn has_public_name(parameter: &str) -> bool {
    let name = parameter.split(['=', '/']).next().unwrap_or_default();
    PUBLIC_NAMES.iter().any(|known| known.eq_ignore_ascii_case(name))
}

fn is_switch(parameter: &str) -> bool {
    // In a source, `//` starts the folder inside it.
    let parameter = parameter.split("//").next().unwrap_or_default();
    let (name, value) = parameter.split_once('=').unwrap_or((parameter, parameter));
    let name = name.to_ascii_lowercase();
    let is_short = value.len() <= MOST_SWITCH_BYTES && name.len() < LEAST_TOKEN_BYTES;
    is_short && !SECRET_WORDS.iter().any(|word| name.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_may_be_a_secret_is_dropped_whatever_it_is_called() {
        for (url, public) in [
            ("https://h.test/k.zip?token=1", "https://h.test/k.zip"),
            ("https://h.test/k.zip?t=0123456789&ref=release-2", "https://h.test/k.zip?ref=release-2"),
            ("https://h.test/k.zip?sp=r&se=2030-01-01&sig=abc", "https://h.test/k.zip"),
            ("https://h.test/k.zip?0123456789abcdef", "https://h.test/k.zip"),
            ("https://h.test/k.zip?MDEyMzQ1Njc4OWFiY2RlZg==", "https://h.test/k.zip"),
            ("https://me:word@h.test/k.git#v1", "https://h.test/k.git#v1"),
            ("git+https://0123456789abcdef0123@h.test/k", "git+https://h.test/k"),
        ] {
            assert_eq!(redact(&format!("see `{url}` there")), format!("see `{public}` there"));
        }
        assert_eq!(of_download("https://short@h.test/k.zip"), "https://h.test/k.zip");
    }

    #[test]
    fn what_names_the_file_or_the_account_stays() {
        for text in [
            "https://h.test/k.zip?dl=1&raw//skills/pdf",
            "https://h.test/get?id=0123456789abcdef0123&export=download",
            "https://acme@dev.azure.test/acme/_git/k#v1",
            "ssh://APKA0123456789ABCDEFGH@h.test/k",
            "./why?key=value",
        ] {
            assert_eq!(redact(text), text);
        }
    }
}
