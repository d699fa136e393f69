//! A scope is a project or the user's home: where its manifest lives and where its skills go.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::Serialize;
use skillhold_model::capability::BUNDLE_FILE;
use skillhold_model::{Code, Error, Origin, Result, SKILL_MD, SkillName, err};

use crate::hosts::{SHARED, SHARED_HOME, limits};
use crate::text_file::TextFile;
use crate::{ExportLocation, Host, Hosts, Location, Machine, Pin, SkillRequest, Source, Target};
use skillhold_model::slashed;
use skillhold_os::links;

pub const MANIFEST: &str = "skillhold.toml";
pub const LOCK: &str = "skillhold.lock";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ScopeKind {
    Project,
    User,
}

#[derive(Debug, Clone)]
pub struct Scope {
    pub kind: ScopeKind,
    pub machine: Machine,
    /// The project that the command runs in, whichever scope it works on.
    pub project: PathBuf,
    /// The folder of the manifest and the lock.
    base: PathBuf,
    /// Each host's folders with their links followed, so that two names for one folder are one.
    /// That takes hundreds of system calls, which a search or a run has no need of.
    folders: OnceLock<BTreeMap<Host, Vec<PathBuf>>>,
    read_by_hosts: OnceLock<BTreeMap<&'static str, PathBuf>>,
    /// Whether links work in each of `folders`. Every skill's layout asks.
    has_links: OnceLock<BTreeMap<PathBuf, OnceLock<bool>>>,
}

/// Where one skill goes.
#[derive(Debug, Default)]
pub struct Layout {
    /// The real folders. Links lead to the first.
    pub folders: Vec<PathBuf>,
    /// Each link and its relative target.
    pub links: Vec<(PathBuf, String)>,
    /// Those of `folders` that would be links on another system, each with that target.
    pub(crate) unlinked: Vec<(PathBuf, String)>,
    /// The live skill's own folder, if the links lead there. It is its author's, and no plan writes it.
    pub source: Option<PathBuf>,
}

impl Layout {
    /// The real folder that links lead to.
    pub fn main(&self) -> Option<&PathBuf> {
        self.folders.first().or(self.source.as_ref())
    }

    /// The real folders that hosts read.
    pub fn copies(&self) -> Vec<PathBuf> {
        self.folders.iter().chain(&self.source).cloned().collect()
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.folders.iter().chain(self.links.iter().map(|(path, _)| path))
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.paths().any(|own| own == path)
    }
}

impl Scope {
    /// The project around `cwd`, or with `user_config` the user scope whose manifest is there.
    pub fn new(cwd: &Path, user_config: Option<&Path>, mut machine: Machine) -> Self {
        machine.home = real_path(&machine.home);
        let cwd = real_path(cwd);
        let repository = repository_top(&cwd);
        // A manifest above a repository's top is another project's.
        let mut within = cwd.ancestors().take_while(|folder| repository.is_none_or(|top| folder.starts_with(top)));
        let project = within.find(|folder| folder.join(MANIFEST).exists()).or(repository).unwrap_or(&cwd).to_owned();
        let kind = if user_config.is_some() { ScopeKind::User } else { ScopeKind::Project };
        let base = user_config.map_or_else(|| project.clone(), real_path);
        Self {
            kind,
            machine,
            project,
            base,
            folders: OnceLock::new(),
            read_by_hosts: OnceLock::new(),
            has_links: OnceLock::new(),
        }
    }

    pub fn root(&self) -> &Path {
        match self.kind {
            ScopeKind::Project => &self.project,
            ScopeKind::User => &self.machine.home,
        }
    }

    /// The real path of the manifest or the lock, which people link into their dotfiles.
    pub fn file(&self, name: &str) -> PathBuf {
        real_path(&self.base.join(name))
    }

    pub(crate) fn read_file(&self, name: &str, code: Code) -> Result<TextFile> {
        let path = self.file(name);
        TextFile::read(&path, self.show(&path), code)
    }

    /// The folders that `host` reads in this scope, by the names that it knows them by.
    fn named_folders(&self, host: Host) -> Vec<PathBuf> {
        match self.kind {
            _ if host.target().is_some() => Vec::new(),
            ScopeKind::Project => vec![self.project.join(host.project_folder())],
            ScopeKind::User => host.user_folders(&self.machine),
        }
    }

    /// The folders of `hosts` as a text can name them: from the project's top, or from `~`. The real one is first.
    pub(crate) fn written_folders(&self, hosts: &[Host]) -> Vec<String> {
        let mut folders =
            Vec::from_iter(hosts.iter().flat_map(|host| self.named_folders(*host)).map(|one| self.show(&one)));
        folders.sort_by_key(|folder| folder != SHARED && folder != SHARED_HOME);
        folders
    }

    pub fn folders(&self, host: Host) -> &[PathBuf] {
        let real = |host| (host, self.named_folders(host).iter().map(|path| real_path(path)).collect());
        self.folders.get_or_init(|| Host::all().map(real).collect()).get(&host).map_or(&[], Vec::as_slice)
    }

    /// Those, and the others that it reads in this scope.
    pub fn read_folders(&self, host: Host) -> impl Iterator<Item = &PathBuf> {
        let own = host.templates(&self.machine).filter(|template| self.has_template(template));
        self.folders(host).iter().chain(own.filter_map(|template| self.host_folder(template)))
    }

    fn has_template(&self, template: &str) -> bool {
        template.starts_with(['~', '$']) == (self.kind == ScopeKind::User)
    }

    /// Every folder that some host reads in this scope, with no link followed.
    pub fn named_read_folders(&self) -> BTreeSet<PathBuf> {
        let templates = limits::templates().filter(|template| self.has_template(template));
        let others = templates.filter_map(|template| self.machine.expand(template, &self.project));
        Host::all().flat_map(|host| self.named_folders(host)).chain(others).collect()
    }

    /// Those of the `chosen` folders that `host` reads, or else its usual ones.
    pub fn folders_for(&self, host: Host, chosen: &[String]) -> Vec<&PathBuf> {
        let is_chosen = |folder: &&PathBuf| chosen.iter().any(|one| one.trim_end_matches('/') == self.show(folder));
        let own =
            if chosen.is_empty() { Vec::new() } else { Vec::from_iter(self.read_folders(host).filter(is_chosen)) };
        if own.is_empty() { self.folders(host).iter().collect() } else { own }
    }

    /// Whether links can be made in `folder`, which is a host's.
    fn has_links(&self, folder: &Path) -> bool {
        let unasked =
            || Host::all().flat_map(|host| self.read_folders(host)).map(|one| (one.clone(), OnceLock::new())).collect();
        let answer = self.has_links.get_or_init(unasked).get(folder);
        answer.is_some_and(|answer| *answer.get_or_init(|| links::work_in(folder)))
    }

    /// The files or the folder that a target may be given here, by name. Those that exist are first.
    pub fn export_targets(&self, host: Host) -> Vec<PathBuf> {
        let mut paths = host.export_targets(&self.machine, (self.kind == ScopeKind::Project).then_some(&self.project));
        paths.sort_by_key(|path| !path.exists());
        paths
    }

    /// Where a target may have the skill `name`. A new one goes to the first.
    pub fn places(&self, host: Host, name: &str) -> Vec<ExportLocation> {
        let real = self.export_targets(host).into_iter().map(|path| real_path(&path));
        match host.target() {
            None => Vec::new(),
            Some(Target::Api(_)) => vec![ExportLocation::Api(host)],
            Some(Target::Instructions) => real.map(ExportLocation::Block).collect(),
            Some(target) => real.map(|folder| ExportLocation::File(folder.join(target.file_name(name)))).collect(),
        }
    }

    /// Where `host` finds the skill `name`, as people read it.
    pub fn show_place(&self, host: Host, name: &str) -> Option<String> {
        match self.places(host, name).first() {
            None => Some(self.show(&self.folders(host).first()?.join(name))),
            Some(ExportLocation::File(path) | ExportLocation::Block(path)) => Some(self.show(path)),
            Some(ExportLocation::Api(_)) => Some(format!("the {}", host.name())),
        }
    }

    fn host_folder(&self, template: &str) -> Option<&PathBuf> {
        let real = |template| Some((template, real_path(&self.machine.expand(template, &self.project)?)));
        self.read_by_hosts.get_or_init(|| limits::templates().filter_map(real).collect()).get(template)
    }

    /// Whether `host` comes upon a skill that is laid out so, whichever hosts it was installed for.
    pub fn is_read_by(&self, host: Host, layout: &Layout) -> bool {
        let seen = host.templates(&self.machine).filter_map(|one| self.host_folder(one));
        seen.chain(self.folders(host)).any(|folder| layout.paths().any(|path| path.parent() == Some(folder)))
    }

    /// A warning for each other skill of this name that `host` will prefer to ours, or confuse with it.
    /// `leaving` tells the paths that the same plan removes.
    pub(crate) fn shadows(
        &self,
        host: Host,
        name: &SkillName,
        layout: &Layout,
        leaving: impl Fn(&PathBuf) -> bool,
    ) -> Vec<String> {
        let Some(limits) = host.limits() else { return Vec::new() };
        let mut warnings = Vec::new();
        for folder in host.templates(&self.machine).filter_map(|template| self.host_folder(template)) {
            let path = folder.join(name.as_str());
            if layout.holds(&path) && limits.clash.is_none() {
                break;
            }
            if layout.holds(&path) || leaving(&path) || !path.join(SKILL_MD).is_file() {
                continue;
            }
            let real = real_path(&path);
            if !layout.holds(&real) && layout.source != Some(real) {
                let outcome = limits.clash.unwrap_or("loads that one, which shadows this one");
                warnings.push(format!("{} also finds {} and {outcome}", host.name(), self.show(&path)));
            }
        }
        warnings
    }

    pub(crate) fn shared_folder(&self) -> Option<&PathBuf> {
        self.host_folder(if self.kind == ScopeKind::User { SHARED_HOME } else { SHARED })
    }

    pub fn detected_hosts(&self) -> Hosts {
        let detected = |host: &Host| host.detect(&self.machine, &self.project).is_some();
        Host::all().filter(|host| !self.folders(*host).is_empty()).filter(detected).collect()
    }

    pub fn layout(&self, name: &SkillName, request: &SkillRequest, pin: &Pin) -> Layout {
        let layout = self.usual_layout(name, request);
        let source = self.linked_folder(request, pin).filter(|_| !layout.folders.is_empty());
        source.and_then(|source| self.links_to(source, &layout)).unwrap_or(layout)
    }

    /// The layout of whatever is not read in place.
    pub(crate) fn usual_layout(&self, name: &SkillName, request: &SkillRequest) -> Layout {
        let hosts = request.readers().into_iter().filter(|_| request.is_in_folders());
        self.layout_in(name, hosts.flat_map(|host| self.folders_for(host, &request.folders)), request.copy)
    }

    /// A link to `source` at each path of `usual`, if all can be made.
    fn links_to(&self, source: PathBuf, usual: &Layout) -> Option<Layout> {
        let link = |path: &PathBuf| {
            let target = pathdiff::diff_paths(&source, path.parent()?)?;
            self.can_link(path, &target).then(|| (path.clone(), slashed(target)))
        };
        let links = usual.paths().map(link).collect::<Option<_>>()?;
        Some(Layout { links, source: Some(source), ..Layout::default() })
    }

    /// Where we cannot make links, git may have made this one.
    fn can_link(&self, path: &Path, target: &Path) -> bool {
        path.parent().is_some_and(|parent| self.has_links(parent))
            || path.read_link().is_ok_and(|there| there == target)
    }

    /// One real folder, the shared one if a host reads it, and a link or a copy for each other.
    pub(crate) fn layout_for<'h>(&self, name: &SkillName, hosts: impl Iterator<Item = &'h Host>, copy: bool) -> Layout {
        self.layout_in(name, hosts.flat_map(|host| self.folders(*host)), copy)
    }

    fn layout_in<'f>(&self, name: &SkillName, folders: impl Iterator<Item = &'f PathBuf>, copy: bool) -> Layout {
        let mut parents: Vec<&PathBuf> = Vec::new();
        for parent in folders {
            if !parents.contains(&parent) {
                parents.push(parent);
            }
        }
        parents.sort_by_key(|parent| Some(*parent) != self.shared_folder());
        let mut layout = Layout::default();
        for parent in parents {
            let path = parent.join(name.as_str());
            let first = layout.folders.first().filter(|_| !copy);
            let target = first.and_then(|first| pathdiff::diff_paths(first, parent));
            match target {
                Some(target) if self.can_link(&path, &target) => layout.links.push((path, slashed(target))),
                target => {
                    layout.unlinked.extend(target.map(|target| (path.clone(), slashed(target))));
                    layout.folders.push(path);
                }
            }
        }
        layout
    }

    /// Checks that `hosts` have a place in this scope. Returns a warning for each place that a
    /// link of the user's own takes out of the project; a link that came with a clone is refused.
    pub(crate) fn check_places(&self, hosts: &Hosts) -> Result<Vec<String>> {
        if let Some(host) = hosts.iter().find(|host| host.target().is_none() && self.folders(**host).is_empty()) {
            let message = format!("{} reads no user-wide folder of skills", host.name());
            return Err(Error::new(Code::Usage, message).hint("install it in a project, without `-g`"));
        }
        let names = hosts.iter().flat_map(|host| host.project_folder().split_terminator('|')).chain([MANIFEST, LOCK]);
        let mut warnings = Vec::new();
        names.into_iter().try_for_each(|name| self.check_path(&self.project.join(name), &mut warnings))?;
        Ok(warnings)
    }

    /// Does the same for the folders that `request` has chosen, each of which one of its hosts must read.
    pub(crate) fn check_chosen_folders(&self, request: &SkillRequest) -> Result<()> {
        for chosen in request.folders.iter().map(|one| one.trim_end_matches('/')) {
            if !Host::all().any(|host| self.read_folders(host).any(|folder| self.show(folder) == chosen)) {
                return Err(
                    err!(BadManifest, "no host reads the folder `{chosen}` here").hint("take it out of `folders`")
                );
            }
            self.check_path(&self.root().join(chosen), &mut Vec::new())?;
        }
        Ok(())
    }

    /// Does the same for one path that a plan will write.
    pub fn check_path(&self, path: &Path, warnings: &mut Vec<String>) -> Result<()> {
        let Some(name) = path.strip_prefix(&self.project).ok().filter(|_| self.kind == ScopeKind::Project) else {
            return Ok(());
        };
        let real = real_path(path);
        let is_safe = real.strip_prefix(&self.project).is_ok_and(|inner| !inner.starts_with(".git"));
        let message = format!("{} leads out of the project's files, to {}", name.display(), real.display());
        if is_safe || warnings.contains(&message) {
            return Ok(());
        }
        crate::git::refuse_tracked_links(&self.project, path, &message)?;
        warnings.push(message);
        Ok(())
    }

    /// The real path of a local source as the manifest writes it.
    pub fn locate(&self, path: &str) -> PathBuf {
        locate(&self.base, &self.machine.home, path)
    }

    /// The top of `source`, as rules name it.
    pub fn origin(&self, source: &Source) -> Origin {
        match &source.location {
            Location::Local(path) => Origin::local(&self.locate(path)),
            Location::Git(url) | Location::Web(url) => Origin::new(url, |path| self.locate(path)),
            Location::Registry(package) => Origin::new(&package.unversioned(), |path| self.locate(path)),
        }
    }

    /// `source`, typed in `cwd`, as the manifest writes it. A project's local sources are
    /// relative, so that its clones agree.
    pub fn anchor(&self, source: Source, cwd: &Path) -> Result<Source> {
        let typed = match &source.location {
            Location::Local(typed) => typed,
            Location::Git(_) | Location::Web(_) | Location::Registry(_) => return Ok(source),
        };
        let mut path = holder_of(locate(cwd, &self.machine.home, typed));
        if let Some(inner) = path.strip_prefix(&self.machine.home).ok().filter(|_| typed.starts_with("~/")) {
            path = Path::new("~").join(inner);
        } else if self.kind == ScopeKind::Project {
            path = pathdiff::diff_paths(&path, &self.base).unwrap_or(path);
        }
        let is_at_home = path.starts_with("~") && typed.starts_with("~/");
        let text = match path.to_str().map(slashed).as_deref() {
            Some("") => ".".to_owned(),
            Some(text) if path.is_absolute() || path.starts_with("..") || is_at_home => text.to_owned(),
            Some(text) => format!("./{text}"),
            None => return Err(err!(BadSource, "the path `{}` is not UTF-8", path.display())),
        };
        Ok(Source { location: Location::Local(text), ..source })
    }

    /// `path` as the ledger records it.
    pub fn shorten(&self, path: &Path) -> PathBuf {
        let inner = path.strip_prefix(self.root()).unwrap_or(path);
        inner.to_str().map_or_else(|| inner.to_owned(), |text| slashed(text).into())
    }

    /// The real place of a path from the ledger. A folder on the way may have become a link since.
    pub fn recorded(&self, path: &Path) -> PathBuf {
        let path = self.root().join(path);
        let mut known = self.folders.get().into_iter().flat_map(BTreeMap::values).flatten();
        match path.parent().zip(path.file_name()) {
            Some((parent, name)) if !known.any(|real| real.as_os_str() == parent) => real_path(parent).join(name),
            _ => path,
        }
    }

    /// `path` as people read it.
    pub fn show(&self, path: &Path) -> String {
        let in_project = path.strip_prefix(&self.project).ok().filter(|_| self.kind == ScopeKind::Project);
        in_project.map_or_else(|| self.show_at_home(path), slashed)
    }

    /// `path` as people read it, whatever the project.
    pub fn show_at_home(&self, path: &Path) -> String {
        let inner = path.strip_prefix(&self.machine.home);
        inner.map_or_else(|_| slashed(path), |inner| format!("~/{}", slashed(inner)))
    }

    /// A command line for a hint, in this scope.
    pub fn command(&self, words: &str) -> String {
        format!("`skillhold {words}{}`", if self.kind == ScopeKind::User { " -g" } else { "" })
    }
}

/// The top of the git worktree that `folder` is in.
pub fn repository_top(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|ancestor| ancestor.join(".git").exists())
}

/// Naming a skill's `SKILL.md`, or a bundle's list, means the folder with the files beside it.
pub fn holder_of(mut path: PathBuf) -> PathBuf {
    if path.is_file() && path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(SKILL_MD) || name == BUNDLE_FILE)
    {
        path.pop();
    }
    path
}

/// The real path of `path`, which may start with `~`, as seen from `base`.
pub fn locate(base: &Path, home: &Path, path: &str) -> PathBuf {
    real_path(&as_written(base, home, path))
}

/// The same, with no link followed.
pub fn as_written(base: &Path, home: &Path, path: &str) -> PathBuf {
    Path::new(path).strip_prefix("~").map_or_else(|_| base.join(path), |rest| home.join(rest))
}

/// `path` with every link followed, also where it or a link's target does not exist yet.
pub fn real_path(path: &Path) -> PathBuf {
    skillhold_store::trace(path).0
}
