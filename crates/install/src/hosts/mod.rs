//! Hosts: the agents that load skills, where they look, and whether they are on this machine.
//! A target that reads no folder is chosen, locked and listed like any other host.

pub(crate) mod catalog_size;
pub(crate) mod limits;
mod table;
mod target;

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use skillhold_model::limits::MANIFEST_BYTES;
use skillhold_model::receipt::{InstallMode, ModeSelection};
use skillhold_model::{Error, did_you_mean, err};
use skillhold_store::read_file;

use self::limits::HostLimits;
use crate::Apis;

pub use self::table::VARIABLES;
pub use self::target::{ExportLocation, Target};

/// The project folder that many hosts share.
pub(crate) const SHARED: &str = ".agents/skills";
/// Its counterpart in the home folder.
pub(crate) const SHARED_HOME: &str = "~/.agents/skills";

struct HostRow {
    id: &'static str,
    name: &'static str,
    project: &'static str,
    /// Empty for a host with no user scope.
    user: &'static str,
    signs: &'static [&'static str],
    /// A dependency that the project's `package.json` must also name.
    package: Option<&'static str>,
    aliases: &'static [&'static str],
    mode: InstallMode,
    limits: Option<&'static HostLimits>,
    target: Option<Target>,
}

const fn host(
    id: &'static str,
    name: &'static str,
    project: &'static str,
    user: &'static str,
    signs: &'static [&'static str],
) -> HostRow {
    let mode = InstallMode::OpenaiStandaloneSkill;
    HostRow { id, name, project, user, signs, package: None, aliases: &[], mode, limits: None, target: None }
}

const fn target(
    id: &'static str,
    name: &'static str,
    kind: Target,
    project: &'static str,
    user: &'static str,
) -> HostRow {
    HostRow { target: Some(kind), ..host(id, name, project, user, &[]) }
}

impl HostRow {
    const fn also(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    const fn mode(self, mode: InstallMode) -> Self {
        Self { mode, ..self }
    }

    const fn limits(self, limits: &'static HostLimits) -> Self {
        Self { limits: Some(limits), ..self }
    }

    const fn needs_package(self, package: &'static str) -> Self {
        Self { package: Some(package), ..self }
    }
}

/// What the environment says about where hosts are and keep their files.
#[derive(Debug, Clone)]
pub struct Machine {
    pub home: PathBuf,
    /// Those of [`VARIABLES`] that are set.
    pub variables: BTreeMap<&'static str, PathBuf>,
    pub apis: Apis,
}

impl Machine {
    /// A machine with no variable set.
    fn plain(home: PathBuf) -> Self {
        Self { home, variables: BTreeMap::new(), apis: Apis::default() }
    }

    /// The path that a template of the table stands for, unless its variable is unset.
    pub fn expand(&self, template: &str, project: &Path) -> Option<PathBuf> {
        let (start, rest) = template.split_once('/').unwrap_or((template, ""));
        let base = match start.strip_prefix('$') {
            Some(name) => self.variables.get(name).cloned().or_else(|| {
                let (_, default) = VARIABLES.iter().find(|(known, _)| *known == name)?;
                Some(self.home.join((*default)?))
            })?,
            None if start == "~" => self.home.clone(),
            None if start == "." => project.to_owned(),
            None => return Some(project.join(template)),
        };
        Some(base.join(rest))
    }
}

#[derive(Clone, Copy, derive_more::Debug, derive_more::Display)]
#[debug("{self}")]
#[display("{}", self.id())]
pub struct Host(&'static HostRow);

pub type Hosts = BTreeSet<Host>;

impl Host {
    pub fn all() -> impl Iterator<Item = Self> {
        table::ROWS.iter().chain(table::TARGETS).map(Self)
    }

    /// Stands for every host that reads the shared folder.
    pub fn universal() -> Hosts {
        Self::all().filter(|host| host.0.signs.is_empty() && host.target().is_none()).collect()
    }

    pub fn id(self) -> &'static str {
        self.0.id
    }

    pub fn name(self) -> &'static str {
        self.0.name
    }

    pub fn aliases(self) -> &'static [&'static str] {
        self.0.aliases
    }

    /// What kind of target it is, unless it reads a folder of skills.
    pub fn target(self) -> Option<Target> {
        self.0.target
    }

    pub fn selection(self) -> ModeSelection {
        let reason = "The host reads skills from a folder".into();
        let folder = ModeSelection { mode: self.0.mode, reason, fallback: Some(InstallMode::ProjectInstructions) };
        self.target().map_or(folder, Target::selection)
    }

    /// The templates of the folders of skills that it was seen to read. Only six hosts were tried.
    pub(crate) fn templates(self, machine: &Machine) -> impl Iterator<Item = &'static str> + use<> {
        let reads_shared_home = self.private_home(machine).is_none();
        let all = self.limits().into_iter().flat_map(|limits| limits.reads).copied();
        all.filter(move |template| reads_shared_home || *template != SHARED_HOME)
    }

    /// The folder that it reads in place of the shared one at home, if a variable makes it do so.
    fn private_home(self, machine: &Machine) -> Option<PathBuf> {
        let template = self.limits()?.replaces_shared_home?;
        let folder = machine.expand(template, &machine.home)?;
        let usual = Machine::plain(machine.home.clone()).expand(template, &machine.home)?;
        (folder != usual).then_some(folder)
    }

    /// Each of those folders by its place in a project, or with `true` by its usual place in the home folder.
    pub fn reads(self, machine: &Machine) -> Vec<(bool, PathBuf)> {
        let nowhere = Machine::plain("~".into());
        let place = |path: PathBuf| path.strip_prefix("~").map_or((false, path.clone()), |inner| (true, inner.into()));
        self.templates(machine).filter_map(|template| nowhere.expand(template, Path::new(""))).map(place).collect()
    }

    /// Each folder that a variable moves for this host: its usual place in the home folder, and its real one.
    /// Another host that reads the same folder takes no notice of the variable.
    pub fn moved_folders(self, machine: &Machine) -> Vec<(PathBuf, PathBuf)> {
        let variables = self.templates(machine).filter_map(|template| template.strip_prefix('$')?.split('/').next());
        let own = BTreeSet::from_iter(variables);
        let moved =
            |(name, usual): &(&str, Option<&str>)| Some(((*usual)?.into(), machine.variables.get(name)?.clone()));
        VARIABLES.iter().filter(|(name, _)| own.contains(name)).filter_map(moved).collect()
    }

    /// The files or the folder that a target's row names, for the user or else for `project`.
    pub(crate) fn export_targets(self, machine: &Machine, project: Option<&Path>) -> Vec<PathBuf> {
        let templates = if project.is_some() { self.0.project } else { self.0.user };
        let expand = |template| machine.expand(template, project.unwrap_or(&machine.home));
        templates.split_terminator('|').filter_map(expand).collect()
    }

    pub fn project_folder(self) -> &'static str {
        self.0.project
    }

    /// The folders of a project that publishers build skills into for this host alone.
    pub(crate) fn own_folders(self) -> Vec<String> {
        let named = [self.id()].into_iter().chain(self.aliases().iter().copied()).map(|word| format!(".{word}/skills"));
        let read = self.limits().and_then(|limits| limits.reads.first()).filter(|folder| **folder != SHARED);
        named.chain(read.map(|folder| (*folder).to_owned())).collect()
    }

    /// The folders that a user-wide skill must be in. A host that reads the shared folder in a
    /// project is said to read it at home too; where its makers name another, we serve both.
    pub fn user_folders(self, machine: &Machine) -> Vec<PathBuf> {
        let expand = |template| machine.expand(template, &machine.home);
        let choices: Vec<PathBuf> = self.0.user.split_terminator('|').filter_map(expand).collect();
        let in_use = choices.iter().find(|folder| folder.parent().is_some_and(Path::exists));
        let Some(own) = self.private_home(machine).or(in_use.or(choices.first()).cloned()) else { return Vec::new() };
        let shared = expand(SHARED_HOME).filter(|shared| self.0.project == SHARED && *shared != own);
        shared.into_iter().chain([own]).collect()
    }

    /// The path that shows that this host is installed, or in use in `project`.
    pub fn detect(self, machine: &Machine, project: &Path) -> Option<PathBuf> {
        let mut signs = self.0.signs.iter().filter_map(|sign| machine.expand(sign, project));
        let has_package = |package| {
            let manifest = read_file(&project.join("package.json"), MANIFEST_BYTES).unwrap_or_default();
            String::from_utf8_lossy(&manifest).contains(&format!("\"{package}\":"))
        };
        signs.find(|sign| sign.exists()).filter(|_| self.0.package.is_none_or(has_package))
    }

    /// Whether it gives a meaning to `key` in the frontmatter, which the specification does not have.
    pub fn defines_key(self, key: &str) -> bool {
        self.limits().is_some_and(|limits| limits.own_keys.contains(&key))
    }

    pub(crate) fn limits(self) -> Option<&'static HostLimits> {
        self.0.limits
    }
}

impl FromStr for Host {
    type Err = Error;

    /// Takes an id, a short name or the display name, in any letter case.
    fn from_str(text: &str) -> Result<Self, Error> {
        let typed = text.trim().to_lowercase().replace([' ', '_'], "-");
        let words = |host: Self| [host.id()].into_iter().chain(host.aliases().iter().copied());
        let by_id = Self::all().find(|host| words(*host).any(|word| word == typed));
        let by_name = || Self::all().find(|host| host.name().eq_ignore_ascii_case(text.trim()));
        by_id.or_else(by_name).ok_or_else(|| {
            let hint = did_you_mean(&typed, Self::all().flat_map(words));
            err!(Usage, "`{text}` is not a known host")
                .hint(hint.unwrap_or_else(|| "`skillhold hosts` lists them".into()))
        })
    }
}

impl PartialEq for Host {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Host {}

impl PartialOrd for Host {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Host {
    fn cmp(&self, other: &Self) -> Ordering {
        self.id().cmp(other.id())
    }
}

skillhold_model::serde_as_string!(Host);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_names_one_host() {
        for host in Host::all() {
            for word in [host.id(), host.name()].iter().chain(host.aliases()) {
                assert_eq!(word.parse::<Host>().unwrap(), host, "{word}");
            }
        }
        assert_eq!(Host::all().collect::<Hosts>().len(), Host::all().count());
        assert_eq!(Host::universal(), Hosts::from(["universal".parse().unwrap()]));
    }

    #[test]
    fn every_variable_in_the_table_is_declared() {
        let variables = VARIABLES.iter().map(|(name, _)| (*name, PathBuf::from("/set"))).collect();
        let machine = Machine { home: "/home".into(), variables, apis: Apis::default() };
        for row in table::ROWS {
            for template in row.signs.iter().chain([&row.user]) {
                assert!(machine.expand(template, Path::new("/p")).is_some(), "{template}");
            }
        }
    }
}
