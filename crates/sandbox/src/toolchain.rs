//! Which interpreter runs a script, and which files outside the system's it needs.
//!
//! A script and its project are strangers' work. Neither can have a path opened by naming it: only
//! the user's own variables lead to one, or a virtual environment to a Python.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use skillhold_model::{Code, Error, Result, err};
use skillhold_store::trace;

use crate::View;
use crate::view::is_system;
use skillhold_os::environment::Variables;
use skillhold_os::programs::{find_in, listed_in};

/// A shell script calls these as a matter of course, so they are there for every script.
const USUAL: [&str; 4] = ["python3", "python", "node", "bash"];
const ON_DEMAND: [&str; 9] = ["python", "sh", "zsh", "ruby", "perl", "php", "deno", "bun", "uv"];
const BY_EXTENSION: [(&str, &str); 11] = [
    ("py", "python3"),
    ("js", "node"),
    ("mjs", "node"),
    ("cjs", "node"),
    ("ts", "node"),
    ("mts", "node"),
    ("sh", "bash"),
    ("bash", "bash"),
    ("zsh", "zsh"),
    ("rb", "ruby"),
    ("pl", "perl"),
];
/// What makes up an installation. Beside these may lie its owner's settings and keys.
const INSTALLED: [&str; 10] =
    ["bin", "lib", "lib64", "libexec", "share", "include", "ssl", "pyvenv.cfg", "Cellar", "opt"];
/// Variables that hold no secret.
#[rustfmt::skip]
const PLAIN: [&str; 14] = [
    "COLORTERM", "COLUMNS", "LANG", "LANGUAGE", "LINES", "LOGNAME", "NO_COLOR", "PYENV_VERSION", "PYTHONIOENCODING",
    "PYTHONUNBUFFERED", "PYTHONUTF8", "TERM", "TZ", "USER",
];
/// Variables that list libraries or certificates.
const SEARCHED: [&str; 7] = [
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "NODE_PATH",
    "PYTHONPATH",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

#[derive(Debug)]
pub struct Toolchain<'a> {
    pub environment: &'a Variables,
    pub home: &'a Path,
    pub project: &'a Path,
    /// The virtual environment to use, as if it had been activated.
    pub venv: Option<PathBuf>,
}

/// Why there are no words that start a script.
#[derive(Debug)]
pub struct Unrunnable {
    pub error: Error,
    /// The interpreter that it names, if the trouble is that this machine has none.
    pub lacks: Option<String>,
}

impl Toolchain<'_> {
    /// Whether every script gets the variable `name`.
    pub fn passes(name: &str) -> bool {
        name == "PATH" || name.starts_with("LC_") || PLAIN.contains(&name) || SEARCHED.contains(&name)
    }

    /// Whether the file at `path` is named as a script, or marked as a program.
    pub fn is_script(path: &Path) -> bool {
        path.is_file() && (path.extension().is_none() || by_extension(path).is_some() || is_program(path))
    }

    /// The variables that every script gets.
    pub fn variables(&self) -> Variables {
        let passed = self.environment.iter().filter(|(name, _)| name.to_str().is_some_and(Self::passes));
        let mut variables: Variables = passed.map(|(name, value)| (name.clone(), value.clone())).collect();
        variables.insert("PATH".into(), std::env::join_paths(self.search_path()).unwrap_or_default());
        // A skill's folder cannot be written, and each try would be reported.
        variables.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
        // Nor can git's own files. And its settings for the whole machine are not shown.
        variables.extend([("GIT_OPTIONAL_LOCKS".into(), "0".into()), ("GIT_CONFIG_NOSYSTEM".into(), "1".into())]);
        variables.extend(self.venv.clone().map(|venv| ("VIRTUAL_ENV".into(), venv.into())));
        variables
    }

    /// The words that start `script`, whose first bytes are `head`.
    pub fn command(&self, script: &Path, head: &[u8]) -> Result<Vec<OsString>, Unrunnable> {
        if head.starts_with(b"\x7fELF") {
            return Ok(vec![script.into()]);
        }
        let head = String::from_utf8_lossy(head);
        let line = head.trim_start_matches('\u{feff}').lines().next().and_then(|line| line.strip_prefix("#!"));
        let mut words: Vec<&str> = line.unwrap_or_default().split_whitespace().collect();
        if words.first().is_some_and(|first| first.ends_with("/env")) {
            words = words.into_iter().skip(1).skip_while(|word| word.starts_with('-')).collect();
        }
        let name = script.file_name().unwrap_or_default().display();
        let Some(wanted) = words.first().copied().or(by_extension(script)) else {
            let message = format!("`{name}` is no script: it has no `#!` line and no known extension");
            let error = Error::new(Code::Usage, message).hint("`skillhold show NAME FILE` prints a file of a skill");
            return Err(Unrunnable { error, lacks: None });
        };
        let program = self.interpreter(wanted).ok_or_else(|| {
            let error = err!(NotFound, "`{name}` needs `{wanted}`, which is not on the PATH");
            Unrunnable { error: error.hint("install it"), lacks: Some(wanted.to_owned()) }
        })?;
        Ok([program.into()].into_iter().chain(words.iter().skip(1).map(Into::into)).chain([script.into()]).collect())
    }

    /// An author's `/usr/local/bin/python` is whichever Python is here.
    fn interpreter(&self, wanted: &str) -> Option<PathBuf> {
        let name = wanted.rsplit('/').next()?;
        let is_python = matches!(name, "python" | "python3");
        let is_there = is_system(Path::new(wanted)) && is_program(Path::new(wanted));
        let as_written = (is_there && !(is_python && self.venv.is_some())).then(|| wanted.into());
        let sibling = || self.find(if name == "python" { "python3" } else { "python" }).filter(|_| is_python);
        as_written.or_else(|| self.find(name)).or_else(sibling)
    }

    /// Opens what `program` and the usual interpreters need.
    pub fn open(&self, program: &Path, view: &mut View) {
        let name = program.file_name().and_then(OsStr::to_str).unwrap_or_default();
        let is_known = ON_DEMAND.contains(&name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit()));
        let programs = USUAL.iter().filter_map(|name| self.find(name)).chain(is_known.then(|| program.to_owned()));
        let mut paths: Vec<PathBuf> = programs.flat_map(|program| self.installation(&program)).collect();
        paths.extend(SEARCHED.iter().flat_map(|name| listed_in(self.environment, name)));
        let of_user = fs_err::read_dir(self.home.join(".local/lib")).into_iter().flatten().flatten();
        paths.extend(of_user.map(|entry| entry.path()).filter(|path| is_named_python(path)));
        paths.sort();
        paths.dedup();
        let is_narrow = |path: &PathBuf| {
            let (real, _) = trace(path);
            !self.home.starts_with(&real) && !self.project.starts_with(&real)
        };
        paths.into_iter().filter(|path| path.exists() && is_narrow(path)).for_each(|path| view.read(&path));
    }

    fn installation(&self, program: &Path) -> Vec<PathBuf> {
        let (real, links) = trace(program);
        let is_in_project = program.starts_with(self.project) && !self.home.starts_with(self.project);
        if is_system(&real) && is_system(program) || is_in_project && !is_named_python(&real) {
            return Vec::new();
        }
        let mut paths = vec![program.to_owned()];
        // Of a project's links, only the last is sure to end at a Python.
        let hops = links.into_iter().map(|(link, _)| link).chain([program.to_owned()]).filter(|_| !is_in_project);
        for file in hops.chain([real]).filter(|file| !is_system(file)) {
            let Some((folder, prefix)) = file.parent().and_then(|folder| Some((folder, folder.parent()?))) else {
                continue;
            };
            if self.home.starts_with(prefix) || prefix == self.home.join(".local") {
                continue;
            }
            match folder.file_name().and_then(OsStr::to_str) {
                // pyenv, asdf and the like choose among the versions beside their shims.
                Some("shims") => paths.extend([prefix.to_owned(), self.home.join(".tool-versions")]),
                Some("bin") => paths.extend(INSTALLED.map(|part| prefix.join(part))),
                _ => {}
            }
        }
        // Homebrew's programs link to the libraries of its other packages.
        let cellar = paths.iter().flat_map(|path| path.ancestors()).find(|folder| folder.ends_with("Cellar"));
        let brewed = cellar.and_then(Path::parent).map(|prefix| INSTALLED.map(|part| prefix.join(part)));
        paths.into_iter().chain(brewed.into_iter().flatten()).collect()
    }

    fn search_path(&self) -> Vec<PathBuf> {
        let venv = self.venv.iter().map(|venv| venv.join("bin"));
        let mut folders = Vec::from_iter(venv.chain(listed_in(self.environment, "PATH")));
        let missing = ["/usr/bin", "/bin"].map(PathBuf::from).into_iter().filter(|usual| !folders.contains(usual));
        folders.extend(missing.collect::<Vec<_>>());
        folders
    }

    fn find(&self, name: &str) -> Option<PathBuf> {
        find_in(self.search_path(), name)
    }
}

fn by_extension(script: &Path) -> Option<&'static str> {
    let extension = script.extension()?;
    BY_EXTENSION.iter().find(|(own, _)| extension.eq_ignore_ascii_case(own)).map(|(_, name)| *name)
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() && skillhold_os::modes::of(&found) & 0o111 != 0)
}

fn is_named_python(path: &Path) -> bool {
    path.file_name().and_then(OsStr::to_str).is_some_and(|name| name.starts_with("python") || name.starts_with("pypy"))
}
