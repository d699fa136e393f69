//! The ways in which people write a source, and the one way in which we store it.

mod default_host;
mod private_url;
mod reference;
mod registry;

use std::fmt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use skillhold_model::{Error, RelPath, Result, err, public_url};
use url::Url;

use crate::network::PRIVATE_URLS_VARIABLE;

pub(crate) use self::private_url::{PrivateUrl, authorize};
pub(crate) use self::reference::is_range;
use self::reference::{check_reference, check_skill};
pub(crate) use self::registry::CLAWHUB;
pub use self::registry::{PackageRegistry, RegistryPackage};

const GITHUB: &str = "https://github.com/";
const FORGES: [&str; 4] = ["github.com", "gitlab.com", "bitbucket.org", "codeberg.org"];
const DOWNLOADS: [&str; 11] =
    [".zip", ".skill", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.bz2", ".tbz2", ".tar.zst", "/skill.md"];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Location {
    /// A folder, an archive or a repository: absolute, or relative to the manifest.
    Local(String),
    Git(String),
    /// A download, a site or a repository. Which one is found out by asking it.
    Web(String),
    Registry(Box<RegistryPackage>),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    pub location: Location,
    /// Only this folder of the source is searched.
    pub subpath: RelPath,
    /// A branch, tag or commit.
    pub reference: Option<String>,
    pub private_url: PrivateUrl,
}

impl Source {
    pub fn at(location: Location) -> Self {
        Self { location, subpath: RelPath::default(), reference: None, private_url: PrivateUrl::default() }
    }

    /// Reads a source as a manifest holds it, with the skill that `@skill` names, if any.
    pub fn parse(text: &str) -> Result<(Self, Option<String>)> {
        Self::checked(text).map_err(|error| Error { message: public_url::redact(&error.message), ..error })
    }

    fn checked(text: &str) -> Result<(Self, Option<String>)> {
        let (source, skill) = Self::spelled(text)?;
        // A teammate has only the stored form, which must not name another place.
        let stored = source.to_string();
        if stored != text && !Self::spelled(&stored).is_ok_and(|(again, skill)| again == source && skill.is_none()) {
            let error = err!(BadSource, "`{text}` has a part that reads in more than one way");
            return Err(error.hint("give only the repository or the archive, and choose in it with `-s PATH`"));
        }
        Ok((source, skill))
    }

    fn spelled(text: &str) -> Result<(Self, Option<String>)> {
        let text = text.trim();
        if text.is_empty() || text.starts_with('-') || text.contains(char::is_control) {
            return Err(not_a_source(text));
        }
        let (rest, fragment) = match text.rsplit_once('#') {
            Some((rest, fragment)) if !fragment.starts_with('/') => (rest, fragment),
            _ => (text, ""),
        };
        let (reference, mut skill) = split_skill(fragment);
        let mut source = if is_path(rest) {
            let path = if rest.contains('/') { skillhold_model::slashed(rest) } else { rest.replace('\\', "/") };
            // On Windows, a path on a server starts with two slashes.
            let start = if Path::new(&path).components().any(|part| matches!(part, std::path::Component::Prefix(_))) {
                2
            } else {
                0
            };
            let at = path.match_indices("//").map(|(at, _)| at).find(|at| *at >= start);
            let (path, subpath) = path.split_at(at.unwrap_or(path.len()));
            let subpath = subpath.strip_prefix("//").unwrap_or(subpath);
            let path = if path == "/" { path } else { path.trim_end_matches('/') };
            Self { subpath: RelPath::new(subpath)?, ..Self::at(Location::Local(path.into())) }
        } else if let Some(parsed) = registry::parse(rest) {
            let (source, named) = parsed?;
            if !reference.is_empty() {
                let error = err!(BadSource, "only a git repository has a `#ref`");
                return Err(error.hint(format!("write `{}`", source.at_version(Some(reference)))));
            }
            skill = skill.or(named);
            source
        } else {
            let (rest, named) = if is_download(rest) { (rest, None) } else { split_skill(rest) };
            named.as_deref().map_or(Ok(()), |skill| check_skill(skill, rest))?;
            let (source, in_url) = remote(rest)?;
            skill = skill.or(named).or(in_url);
            source
        };
        if !reference.is_empty() {
            source.reference = Some(reference.to_owned());
        }
        source.reference.as_deref().map_or(Ok(()), check_reference)?;
        source.private_url = match &mut source.location {
            Location::Local(_) | Location::Registry(_) => PrivateUrl::default(),
            Location::Git(url) => PrivateUrl::take(url, &public_url::of_repository(url)),
            Location::Web(url) => PrivateUrl::take(url, &public_url::of_download(url)),
        };
        Ok((source, skill))
    }

    /// Reads a source as typed in the folder `cwd`, where whatever exists on disk is local.
    pub fn parse_typed(text: &str, cwd: &Path) -> Result<(Self, Option<String>)> {
        let exists = |path: &str| !path.is_empty() && cwd.join(path).exists();
        let (path, skill) = split_skill(text);
        if exists(text) {
            Ok((Self::at(Location::Local(text.into())), None))
        } else if exists(path) {
            Ok((Self::at(Location::Local(path.into())), skill))
        } else if text.split(['#']).next().is_some_and(|path| !is_path(path) && exists(path)) {
            Self::parse(&format!("./{text}"))
        } else {
            Self::parse(text)
        }
    }

    /// Names the folder `path` of this source the same way at every ref, and however much of the
    /// way to it was written as the source.
    pub fn address_of(&self, path: &RelPath) -> PathBuf {
        let place = match &self.location {
            Location::Local(folder) => folder,
            Location::Registry(package) => &package.unversioned(),
            Location::Git(url) | Location::Web(url) => {
                url.split("/.well-known/").next().unwrap_or(url).trim_end_matches(".git")
            }
        };
        Path::new(place).join(path)
    }

    /// What stands before a skill's name in `OWNER/REPO@NAME`, if it is on GitHub.
    pub(crate) fn skill_prefix(&self) -> Option<String> {
        let Location::Git(url) = &self.location else { return None };
        Some(format!("{}@", url.strip_prefix(GITHUB)?.trim_end_matches(".git")))
    }

    /// Whether it is on this machine.
    pub(crate) fn is_near(&self) -> bool {
        match &self.location {
            Location::Local(_) => true,
            Location::Registry(_) => false,
            Location::Git(url) | Location::Web(url) => url.starts_with("file:"),
        }
    }

    /// Where the secret that is not stored can go instead.
    pub fn advice_on_secret(&self) -> String {
        match self.location {
            Location::Git(_) => "let a git credential helper supply it".to_owned(),
            _ => format!("put the whole URL in the variable {PRIVATE_URLS_VARIABLE}"),
        }
    }

    /// What to call a skill at the root of this source when it has no name of its own.
    pub(crate) fn title(&self) -> &str {
        let text = match &self.location {
            Location::Local(text) | Location::Git(text) | Location::Web(text) => text,
            Location::Registry(package) => return package.owner_and_name().1,
        };
        let text = text.split('?').next().unwrap_or(text);
        let mut parts = text.rsplit(['/', ':']).filter(|part| !part.eq_ignore_ascii_case("skill.md"));
        let last = parts.find(|part| !part.is_empty()).unwrap_or_default();
        DOWNLOADS.iter().chain(&[".git"]).find_map(|end| last.strip_suffix(end)).unwrap_or(last)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (place, separator) = match &self.location {
            Location::Git(url) if url.starts_with(GITHUB) => {
                (url.trim_start_matches(GITHUB).trim_end_matches(".git").to_owned(), "/")
            }
            Location::Git(url) if url.starts_with("http") && !is_repository(url) => (format!("git+{url}"), "//"),
            Location::Local(text) | Location::Git(text) | Location::Web(text) => (text.clone(), "//"),
            Location::Registry(package) => (package.to_string(), "//"),
        };
        f.write_str(&place)?;
        if !self.subpath.is_root() {
            write!(f, "{separator}{}", self.subpath)?;
        }
        match &self.reference {
            Some(reference) => write!(f, "#{reference}"),
            // An empty ref says that the `#` before it belongs to the path.
            None if place.contains('#') || self.subpath.as_str().contains('#') => f.write_str("#"),
            None => Ok(()),
        }
    }
}

impl std::str::FromStr for Source {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self::parse(text)?.0)
    }
}

fn not_a_source(text: &str) -> Error {
    let text = text.split('?').next().unwrap_or(text);
    err!(BadSource, "`{text}` is not a source").hint(
        "give a folder (`./skills`), an archive, `owner/repo`, `npm:NAME`, `clawhub:OWNER/SLUG`, or a git or web URL",
    )
}

fn is_path(text: &str) -> bool {
    matches!(text, "." | ".." | "~")
        || ["/", "./", "../", "~/", ".\\", "..\\", "~\\", r"\\"].iter().any(|start| text.starts_with(start))
        || matches!(text.as_bytes(), [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic())
}

/// Whether a URL or file name is that of an archive or a lone `SKILL.md`.
pub(crate) fn is_download(text: &str) -> bool {
    let path = text.split('?').next().unwrap_or(text).to_ascii_lowercase();
    DOWNLOADS.iter().any(|end| path.ends_with(end) || path.contains(&format!("{end}//")))
}

fn is_repository(url: &str) -> bool {
    let host = url.split('/').nth(2).unwrap_or_default();
    url.ends_with(".git") || url.contains("/_git/") || FORGES.contains(&host)
}

/// Splits `@skill` off the end. The `@` of `git@host:repo` and of `/@scope` is not that.
fn split_skill(text: &str) -> (&str, Option<String>) {
    match text.rsplit_once('@') {
        Some((rest, skill)) if !rest.ends_with('/') && !skill.contains(['/', ':']) => {
            (rest, Some(skill.to_owned()).filter(|skill| !skill.is_empty()))
        }
        _ => (text, None),
    }
}

fn remote(text: &str) -> Result<(Source, Option<String>)> {
    if let Some((prefix @ ("github" | "gitlab"), path)) = text.split_once(':') {
        return from_url(&format!("https://{prefix}.com/{path}"), true);
    }
    if text.contains("://") {
        return from_url(text.trim_start_matches("git+"), text.starts_with("git+"));
    }
    let (first, rest) = text.split_once(['/', ':']).ok_or_else(|| not_a_source(text))?;
    if matches!(first, "http" | "https") && rest.starts_with('/') {
        return Err(not_a_source(text).hint(format!("a URL starts with `{first}://`")));
    }
    let is_word = |c: char| c.is_ascii_alphanumeric() || "-_.@".contains(c);
    if first.is_empty() || !first.chars().all(is_word) || first.contains("@-") {
        Err(not_a_source(text))
    } else if text.starts_with(&format!("{first}:")) {
        // git's short form of an ssh URL. `x::y` would name a helper program, `C:\` a drive.
        if rest.is_empty() || rest.starts_with([':', '\\', '-']) || first.len() == 1 {
            return Err(not_a_source(text));
        }
        Ok((repository(text, first.len() + 2)?, None))
    } else if first.contains('.') && !first.starts_with('.') {
        from_url(&format!("https://{text}"), false)
    } else if first.contains(['.', '@']) || is_download(text.trim_end_matches("/SKILL.md")) {
        Err(not_a_source(text))
    } else {
        from_url(&format!("{GITHUB}{text}"), true)
    }
}

/// A git URL, with the subpath that follows `//` or `.git/` at or after byte `from`.
fn repository(url: &str, from: usize) -> Result<Source> {
    let tail = url.get(from..).unwrap_or_default();
    let end = tail.find("//").or_else(|| tail.find(".git/").map(|at| at + ".git".len()));
    let (url, subpath) = end.and_then(|end| url.split_at_checked(from + end)).unwrap_or((url, ""));
    let subpath = RelPath::new(subpath.trim_start_matches('/'))?;
    Ok(Source { subpath, ..Source::at(Location::Git(url.trim_end_matches('/').into())) })
}

fn from_url(text: &str, is_git: bool) -> Result<(Source, Option<String>)> {
    // Parsing a URL resolves `..`, which would quietly name another place.
    RelPath::new(text)?;
    let url = Url::parse(text).map_err(|_| not_a_source(text))?;
    let token = ["ghp_", "gho_", "ghs_", "github_pat_", "glpat-"];
    if url.password().is_some() || token.iter().any(|start| url.username().starts_with(start)) {
        let hint = format!(
            "leave it out; git takes it from a credential helper, and a download from the whole URL in \
             {PRIVATE_URLS_VARIABLE}"
        );
        return Err(err!(BadSource, "the URL holds a password or token").hint(hint));
    }
    let after_scheme = url.scheme().len() + "://".len();
    match url.scheme() {
        _ if url.host_str().is_some_and(|host| host.starts_with('-')) => Err(not_a_source(text)),
        "file" if is_download(text) => Source::spelled(&decoded(url.path())),
        "file" | "ssh" | "git" => Ok((repository(text, after_scheme)?, None)),
        "http" | "https" => from_web(&url, is_git),
        _ => Err(not_a_source(text)),
    }
}

fn from_web(url: &Url, is_git: bool) -> Result<(Source, Option<String>)> {
    let path = decoded(url.path());
    let parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
    let text = url.as_str();
    let origin = &url[..url::Position::BeforePath];
    let on_github = matches!(url.host_str(), Some("github.com" | "www.github.com"));
    let view = |repository: String, reference: Option<&str>, inner: &[&str]| {
        // A link to a skill's SKILL.md means the skill.
        let inner = match inner {
            [folder @ .., file] if file.eq_ignore_ascii_case("skill.md") => folder,
            _ => inner,
        };
        let source = Source {
            subpath: RelPath::new(&inner.join("/"))?,
            reference: reference.map(str::to_owned),
            ..Source::at(Location::Git(repository))
        };
        Ok((source, None))
    };
    let named = |names: &[&str]| {
        let origin = if on_github { GITHUB.trim_end_matches('/') } else { origin };
        format!("{origin}/{}.git", names.join("/").trim_end_matches(".git"))
    };
    let gitlab_view = parts.iter().position(|part| *part == "-").map(|at| parts.split_at(at));

    match (parts.as_slice(), gitlab_view) {
        (_, Some((project, [_, "tree" | "blob", reference, inner @ ..]))) => {
            view(named(project), Some(reference), inner)
        }
        ([owner, name, "tree" | "blob", reference, inner @ ..], _)
        | ([owner, name, "src", "branch" | "tag" | "commit", reference, inner @ ..], _) => {
            view(named(&[owner, name]), Some(reference), inner)
        }
        _ if path.contains("/.well-known/") && !is_download(text) => Ok(site(text)),
        _ if is_download(text) && !is_git => {
            let tail = text.get(origin.len()..).unwrap_or_default();
            let (tail, subpath) = tail.split_once("//").unwrap_or((tail, ""));
            let (subpath, query) = split_query(subpath);
            let location = Location::Web(format!("{origin}{tail}{query}"));
            Ok((Source { subpath: RelPath::new(&decoded(subpath))?, ..Source::at(location) }, None))
        }
        ([owner, name, inner @ ..], _) if on_github => view(named(&[owner, name]), None, inner),
        _ if on_github => Err(not_a_source(text)),
        _ if path.contains("/_git/") && url.query().is_some() => {
            let query = |key| url.query_pairs().find(|(name, _)| name == key).map(|(_, value)| value);
            let inner = query("path").unwrap_or_default();
            let version = query("version");
            let inner: Vec<&str> = inner.split('/').filter(|part| !part.is_empty()).collect();
            // Azure writes a branch as `GBname`, a tag as `GTname` and a commit as `GCid`.
            let reference = version.as_deref().and_then(|version| version.get(2..));
            view(url[..url::Position::AfterPath].to_owned(), reference, &inner)
        }
        _ if is_git || is_repository(text) || path.contains(".git/") || path.contains("//") => {
            Ok((repository(text, origin.len())?, None))
        }
        _ => Ok((Source::at(Location::Web(text.trim_end_matches('/').into())), None)),
    }
}

/// A site's index folder, and the skill that the URL goes on to name.
fn site(url: &str) -> (Source, Option<String>) {
    let (url, query) = split_query(url);
    let (site, rest) = url.split_once("/.well-known/").unwrap_or((url, ""));
    let mut parts = rest.split('/');
    let folder = format!("{site}/.well-known/{}{query}", parts.next().unwrap_or_default());
    let skill = parts.next().filter(|name| !matches!(*name, "" | "index.json")).map(decoded);
    (Source::at(Location::Web(folder)), skill)
}

/// The query keeps its `?`.
fn split_query(text: &str) -> (&str, &str) {
    text.split_at(text.find('?').unwrap_or(text.len()))
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

skillhold_model::serde_as_string!(Source);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_has_one_stored_form_that_reads_back() {
        #[rustfmt::skip]
        let spellings = [
            ("acme/kit", "acme/kit", None),
            ("acme/kit@pdf", "acme/kit", Some("pdf")),
            ("acme/kit/skills/pdf#v1.2", "acme/kit/skills/pdf#v1.2", None),
            ("acme/kit#feature/x@pdf", "acme/kit#feature/x", Some("pdf")),
            ("acme/kit@pdf#v1", "acme/kit#v1", Some("pdf")),
            ("acme/kit/packages/@scope", "acme/kit/packages/@scope", None),
            ("acme/kit/skills/pdf/SKILL.md", "acme/kit/skills/pdf", None),
            ("github:acme/kit", "acme/kit", None),
            ("github.com/acme/kit", "acme/kit", None),
            ("https://github.com/acme/kit.git", "acme/kit", None),
            ("https://www.github.com/acme/kit/", "acme/kit", None),
            ("https://github.com/acme/kit/tree/main/my%20skills", "acme/kit/my skills#main", None),
            ("https://github.com/acme/kit/blob/v1/pdf/SKILL.md", "acme/kit/pdf#v1", None),
            ("https://github.com/acme/kit/archive/v1.zip", "https://github.com/acme/kit/archive/v1.zip", None),
            ("gitlab:acme/team/kit", "https://gitlab.com/acme/team/kit", None),
            ("https://git.test/a/b/kit/-/tree/dev/pdf", "https://git.test/a/b/kit.git//pdf#dev", None),
            ("https://git.test/a/kit/src/branch/dev/pdf", "https://git.test/a/kit.git//pdf#dev", None),
            ("https://git.test/kit.git/pdf@x", "https://git.test/kit.git//pdf", Some("x")),
            ("git+https://git.test/kit", "git+https://git.test/kit", None),
            ("https://az.test/o/_git/kit?path=/pdf&version=GBdev", "https://az.test/o/_git/kit//pdf#dev", None),
            ("git@git.test:acme/kit.git", "git@git.test:acme/kit.git", None),
            ("git@git.test:kit.git//pdf#v1", "git@git.test:kit.git//pdf#v1", None),
            ("ssh://git@git.test:2222/kit.git@pdf", "ssh://git@git.test:2222/kit.git", Some("pdf")),
            ("file:///srv/kit#v1", "file:///srv/kit#v1", None),
            ("file:///srv/kit//skills", "file:///srv/kit//skills", None),
            ("file:///srv/my%20kit.zip", "/srv/my kit.zip", None),
            ("https://cdn.test/kit@1.0.tgz?x=1", "https://cdn.test/kit@1.0.tgz?x=1", None),
            ("https://cdn.test/kit.zip//pdf", "https://cdn.test/kit.zip//pdf", None),
            ("https://cdn.test/kit.zip?token=1//pdf", "https://cdn.test/kit.zip//pdf", None),
            ("https://cdn.test/kit.zip//pdf?token=1", "https://cdn.test/kit.zip//pdf", None),
            ("https://token@cdn.test/kit.zip", "https://cdn.test/kit.zip", None),
            ("https://0123456789abcdef0123@git.test/kit.git", "https://git.test/kit.git", None),
            ("https://me@git.test/kit.git", "https://me@git.test/kit.git", None),
            ("https://site.test/?token=1", "https://site.test", None),
            ("https://site.test/.well-known/skills/pdf?token=1", "https://site.test/.well-known/skills", Some("pdf")),
            ("https://site.test/", "https://site.test", None),
            ("https://site.test/.well-known/agent-skills/index.json",
                "https://site.test/.well-known/agent-skills", None),
            ("https://site.test/.well-known/skills/pdf/", "https://site.test/.well-known/skills", Some("pdf")),
            ("npm:kit", "npm:kit", None),
            ("npm:@acme/kit@^1.2", "npm:@acme/kit@^1.2", None),
            ("npm:kit@>=1 <3 || 5.x//skills/@x@pdf", "npm:kit@>=1 <3 || 5.x//skills/@x", Some("pdf")),
            ("npm:kit@next@pdf", "npm:kit@next", Some("pdf")),
            ("npm:kit#@pdf", "npm:kit", Some("pdf")),
            ("npm+https://r.test/a/b/@acme/kit@2//pdf", "npm+https://r.test/a/b/@acme/kit@2//pdf", None),
            ("https://www.npmjs.com/package/@acme/kit/v/1.0.0", "npm:@acme/kit@1.0.0", None),
            ("clawhub:pdf", "clawhub:pdf", None),
            ("clawhub:@Acme/PDF@1.2.0", "clawhub:acme/pdf@1.2.0", None),
            ("https://clawhub.ai/acme/skills/pdf?tab=files", "clawhub:acme/pdf", None),
            ("clawhub+https://clawhub.ai/acme/pdf", "clawhub:acme/pdf", None),
            ("clawhub+http://127.0.0.1:8000/acme/skills/pdf@^1", "clawhub+http://127.0.0.1:8000/acme/pdf@^1", None),
            ("./skills/", "./skills", None),
            ("..\\shared\\skills", "../shared/skills", None),
            ("./C#/skills", "./C#/skills#", None),
            ("../kit//pdf#v1", "../kit//pdf#v1", None),
        ];
        for (typed, stored, skill) in spellings {
            let (source, named) = Source::parse(typed).unwrap_or_else(|e| panic!("{typed}: {e}"));
            assert_eq!((source.to_string().as_str(), named.as_deref()), (stored, skill), "{typed}");
            assert_eq!(Source::parse(stored).unwrap(), (source, None), "{typed}");
        }
    }

    #[test]
    fn nothing_becomes_an_option_a_helper_or_a_stored_secret() {
        for typed in [
            "",
            "skills",
            "--upload-pack=x",
            "ext::sh",
            "ftp://files.test/kit",
            "ssh://-oProxyCommand=x/kit",
            "acme/kit#--force",
            "acme/kit#a:b",
            "acme/kit/../../other/kit",
            "npm:",
            "npm:acme/kit",
            "npm:../kit",
            "npm:kit@file:../kit",
            "npm:kit#v1",
            "npm:kit?token=secret",
            "npm+https://me:secret@r.test/kit",
            "clawhub:a/b/c",
            "clawhub+ftp://hub.test/acme/pdf",
            "kit.zip?token=secret",
            "https://cdn.test/../kit.zip?token=secret",
            "ftp://me:secret@files.test/kit",
            "https://me:secret@git.test/kit.git",
            "https://ghp_secret@github.com/acme/kit",
        ] {
            let error = Source::parse(typed).unwrap_err();
            assert!(!error.message.contains("secret"), "{error}");
        }
    }
}
