//! Scripts whose Python packages uv installs: those with inline metadata, and those that call uv themselves.
//!
//! uv runs inside the sandbox, since installing a package can run its code. It gets a cache that lasts.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use skillhold_model::{Digest, OrLog, RelPath};
use skillhold_os::environment::Variables;
use skillhold_permit::{Permission, PermissionKind, PermissionScope};
use skillhold_sandbox::{Toolchain, View};
use skillhold_store::disk;

use super::guesses::audit_alone;
use super::network::connection;
use crate::context::Context;
use crate::inventory::{Inspected, copies_in};
use crate::permits::Claims;

const PYPI: [&str; 2] = ["pypi.org", "files.pythonhosted.org"];
/// The variables that name another index, the stronger first.
const INDEX_VARIABLES: [&str; 2] = ["UV_DEFAULT_INDEX", "UV_INDEX_URL"];

#[derive(Debug)]
pub(super) struct Uv {
    program: PathBuf,
    /// Whether the script would otherwise be started by a plain Python.
    takes_over: bool,
    /// One for each project and version of the skill, so that no script can plant code for another.
    cache: PathBuf,
    /// Exists once the script has worked with what the cache has.
    ready: PathBuf,
    pythons: PathBuf,
    /// What it takes to reach the package index.
    index: Vec<Permission>,
    /// The variable that names the index, if it has no password.
    variable: Option<(OsString, OsString)>,
}

fn has_inline_dependencies(skill: &Inspected, script: &RelPath, text: &str) -> bool {
    text.contains("# /// script") && audit_alone(skill, script).iter().any(|found| !found.dependencies.is_empty())
}

impl Uv {
    /// `None` unless the script `text` needs uv, and uv is here.
    pub(super) fn for_script(cx: &Context<'_>, skill: &Inspected, script: &RelPath, text: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(text);
        let is_python =
            script.as_str().ends_with(".py") || text.lines().next().is_some_and(|line| line.contains("python"));
        let mut code =
            text.lines().enumerate().filter(|(at, line)| *at == 0 || !is_python && !line.trim_start().starts_with('#'));
        let calls_uv = code.any(|(_, line)| line.contains("uv run") || line.contains("uvx "));
        let takes_over = is_python && !calls_uv && has_inline_dependencies(skill, script, &text);
        let environment = &cx.settings.environment;
        let program =
            (calls_uv || takes_over).then(|| skillhold_os::programs::find_program(&environment.0, "uv"))??;

        let own = format!("{} {}", cx.scope.project.display(), skill.subject.digest.unwrap_or(skill.held.digest));
        let folder = copies_in(&cx.settings.folders.cache).join(format!("uv-{}", Digest::of(own).short()));
        let data =
            environment.text("XDG_DATA_HOME").map_or_else(|| cx.scope.machine.home.join(".local/share"), PathBuf::from);
        let named =
            INDEX_VARIABLES.into_iter().find_map(|name| Some((name, url::Url::parse(environment.text(name)?).ok()?)));
        let (index, variable) = match named {
            None => (PYPI.map(|host| connection(host, None)).into(), None),
            Some((name, url)) => {
                let has_secret = !url.username().is_empty() || url.password().is_some() || url.query().is_some();
                let secret = has_secret
                    .then(|| Permission::new(PermissionKind::EnvRead, PermissionScope::Variable(name.into())));
                let index = url.host_str().map(|host| connection(host, url.port())).into_iter().chain(secret).collect();
                (index, (!has_secret).then(|| (name.into(), url.as_str().into())))
            }
        };
        Some(Self {
            program,
            takes_over,
            cache: folder.join("cache"),
            ready: folder.join(Digest::of(script.as_str()).short()),
            pythons: environment.text("UV_PYTHON_INSTALL_DIR").map_or_else(|| data.join("uv/python"), PathBuf::from),
            index,
            variable,
        })
    }

    /// What to ask for before the run.
    pub(super) fn asks(&self) -> Vec<Permission> {
        if self.ready.exists() { Vec::new() } else { self.index.clone() }
    }

    /// With no way to the packages, a plain Python may still have them.
    pub(super) fn is_usable(&self, claims: &Claims) -> bool {
        !self.takes_over || self.ready.exists() || self.is_online(claims)
    }

    fn is_online(&self, claims: &Claims) -> bool {
        self.index.iter().all(|needed| claims.allowed(needed.capability).any(|given| given.covers(needed)))
    }

    pub(super) fn command(&self, script: &Path) -> Option<Vec<OsString>> {
        let words =
            [self.program.as_os_str(), "run".as_ref(), "--quiet".as_ref(), "--script".as_ref(), script.as_os_str()];
        self.takes_over.then(|| words.map(OsStr::to_owned).into())
    }

    pub(super) fn equip(&self, claims: &Claims, toolchain: &Toolchain<'_>, view: &mut View, variables: &mut Variables) {
        disk::create_cache_dirs(&self.cache).or_log();
        toolchain.open(&self.program, view);
        view.read(&self.program.with_file_name("uvx"));
        view.read(&self.pythons);
        view.write(&self.cache);
        let offline = (self.ready.exists() && !self.is_online(claims)).then(|| ("UV_OFFLINE", "1".into()));
        let ours = [
            ("UV_CACHE_DIR", self.cache.clone().into_os_string()),
            ("UV_PYTHON_INSTALL_DIR", self.pythons.clone().into_os_string()),
            ("UV_PYTHON_DOWNLOADS", "never".into()),
        ];
        variables.extend(
            ours.into_iter().chain(offline).map(|(name, value)| (name.into(), value)).chain(self.variable.clone()),
        );
    }

    pub(super) fn note_success(&self, claims: &Claims) {
        if self.is_online(claims) {
            fs_err::write(&self.ready, "").or_log();
        }
    }
}
