//! Where a skill comes from, spelt one way, so that a rule about a source holds however it is written.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

const NPM_HOST: &str = "npmjs.com";

/// A real path on this machine, or `host/owner/repository/folder` in lower case.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin(String);

impl Origin {
    /// Reads any spelling of a source, or the start of one. `locate` gives the real place of a path.
    pub fn new(text: &str, locate: impl Fn(&str) -> PathBuf) -> Self {
        let text = text.trim().trim_end_matches("/*");
        let page = in_registry(text);
        let text = page.as_deref().or(text.strip_prefix("git+")).unwrap_or(text);
        let bare = text.split(['#', '?']).next().unwrap_or(text);
        match bare.split_once("://") {
            Some(("file", rest)) => Self::local(&locate(&decoded(rest.trim_start_matches("localhost")))),
            None if text.starts_with(['/', '.', '~']) || Path::new(text).is_absolute() => Self::local(&locate(text)),
            Some((_, rest)) => Self::remote(rest.split_once('/').unwrap_or((rest, "")), page.is_none()),
            None => {
                let (start, rest) = bare.split_once('/').unwrap_or((bare, ""));
                let scp = bare.split_once(':').filter(|_| {
                    start.rsplit_once(':').is_some_and(|(_, end)| end.parse::<u16>().is_err() || start.contains('@'))
                });
                let parts = match scp {
                    Some(("github", path)) => ("github.com", path),
                    Some(("gitlab", path)) => ("gitlab.com", path),
                    Some(parts) => parts,
                    None if start.contains(['.', ':']) || start == "localhost" => (start, rest),
                    None => ("github.com", bare),
                };
                Self::remote(parts, true)
            }
        }
    }

    pub fn local(real: &Path) -> Self {
        Self(crate::slashed(real.components().collect::<PathBuf>()))
    }

    /// With `is_page`, it may be the address of a web page about the source.
    fn remote((authority, path): (&str, &str), is_page: bool) -> Self {
        let host = authority.rsplit('@').next().unwrap_or(authority);
        let host = [":22", ":80", ":443", "."].iter().fold(host, |host, end| host.strip_suffix(end).unwrap_or(host));
        let path = decoded(path.split("/.well-known/").next().unwrap_or(path));
        let mut parts = Vec::new();
        for part in path.split('/').filter(|part| !matches!(*part, "" | "." | "-")) {
            match part {
                ".." => _ = parts.pop(),
                _ => parts.push(part.strip_suffix(".git").unwrap_or(part)),
            }
        }
        // A forge's page of a folder.
        if let ([_, _, "tree" | "blob", _, ..], "github.com" | "gitlab.com") = (parts.as_slice(), host) {
            parts.drain(2..4);
        }
        match (host, parts.as_slice()) {
            ("clawhub.ai", [_, "skills", _, ..]) if is_page => _ = parts.remove(1),
            ("registry.npmjs.org", _) => return Self::remote((NPM_HOST, &format!("package/{path}")), false),
            _ => {}
        }
        Self(format!("{}/{}", host.trim_start_matches("www."), parts.join("/")).trim_end_matches('/').to_lowercase())
    }

    /// The folder `inner` of this source.
    pub fn join(&self, inner: &str) -> Self {
        let inner = if Path::new(&self.0).has_root() { inner.to_owned() } else { inner.to_lowercase() };
        Self::local(&Path::new(&self.0).join(inner))
    }

    /// Whether `other` is this source, or lies inside it.
    pub fn covers(&self, other: &Self) -> bool {
        Path::new(&other.0).starts_with(&self.0)
    }

    /// The same, but where this names no port, at any port of its host.
    pub fn covers_at_any_port(&self, other: &Self) -> bool {
        let (authority, path) = other.0.split_once('/').unwrap_or((&other.0, ""));
        let host = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
        self.covers(other) || host.is_some_and(|(host, _)| self.covers(&Self(format!("{host}/{path}"))))
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// A URL for a source that starts with `npm` or `clawhub`, with no version in it.
fn in_registry(text: &str) -> Option<String> {
    let (server, path) = match text.split_at_checked(text.find([':', '+'])? + 1)? {
        ("npm:", path) => (format!("https://{NPM_HOST}/package"), path),
        ("clawhub:", path) => ("https://clawhub.ai".to_owned(), path.trim_start_matches('@')),
        ("npm+" | "clawhub+", url) => url.split_once("://").map(|(scheme, rest)| (format!("{scheme}:/"), rest))?,
        _ => return None,
    };
    let (package, folder) = path.split_once("//").unwrap_or((path, ""));
    // An `@` that starts a part is a scope's.
    let parts = package
        .split('/')
        .map(|part| part.split_once('@').filter(|(name, _)| !name.is_empty()).map_or(part, |(name, _)| name));
    Some(format!("{server}/{}/{folder}", Vec::from_iter(parts).join("/")))
}

crate::string_newtype!(Origin);

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(text: &str) -> Origin {
        Origin::new(text, |path| Path::new("/base").join(path))
    }

    #[test]
    fn every_spelling_of_a_repository_is_one_origin() {
        for text in [
            "acme/skills",
            "Acme/Skills#v2",
            "github:acme/skills",
            "github.com/acme/skills/",
            "github.com/acme/skills/*",
            "https://www.github.com/acme/skills.git",
            "https://github.com/acme/skills/tree/main",
            "https://github.com/other/x/%2e%2e/../acme/skills",
            "git@github.com:acme/skills.git",
            "git+ssh://git@github.com:22/acme/skills",
        ] {
            assert_eq!(origin(text).to_string(), "github.com/acme/skills", "{text}");
        }
        assert_eq!(origin("file:///srv/my%20kit"), origin("/srv/my kit/"));
        assert_eq!(origin("git.example:8443/kit").to_string(), "git.example:8443/kit");
    }

    #[test]
    fn every_spelling_of_a_package_is_one_origin() {
        for (expected, spellings) in [
            (
                "npmjs.com/package/@acme/kit",
                [
                    "npm:@acme/kit@^1",
                    "https://www.npmjs.com/package/@acme/kit",
                    "npm+https://registry.npmjs.org/@acme/kit",
                ],
            ),
            (
                "clawhub.ai/acme/pdf",
                [
                    "clawhub:@Acme/pdf@1.0.0",
                    "https://clawhub.ai/acme/skills/pdf",
                    "clawhub+https://clawhub.ai/acme/pdf",
                ],
            ),
            (
                "hub.test:8/acme",
                ["clawhub+http://hub.test:8/acme", "clawhub+http://hub.test:8/acme/*", "hub.test:8/acme"],
            ),
        ] {
            assert_eq!(spellings.map(|text| origin(text).to_string()), [expected; 3]);
        }
        assert!(origin("npm:").covers(&origin("npm:kit")) && !origin("npm:kit").covers(&origin("npm:kit-x")));
        assert_eq!(origin("npm:kit@2//skills/pdf"), origin("npm:kit").join("skills/pdf"));
        assert!(!origin("clawhub:acme/pdf").covers(&origin("clawhub:acme/skills//pdf")));
    }

    #[test]
    fn an_origin_covers_what_is_inside_it_and_no_look_alike() {
        let covers = |text| origin("github.com/acme").covers(&origin(text));
        assert!(covers("acme/skills/pdf"));
        let others = ["acme-labs/skills", "https://github.com@other.example/acme", "https://github.com.example/acme"];
        assert!(!others.into_iter().any(covers));
    }
}
