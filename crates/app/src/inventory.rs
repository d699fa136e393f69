//! `list` and `hosts`.

use rayon::prelude::*;
use serde::Serialize;
use skillhold_install::{Commit, Host, Hosts, Locked, Source, read_skill_file};
use skillhold_model::{Digest, Result, SKILL_MD, SkillFile, SkillName};

use crate::App;

#[derive(Debug, Serialize)]
pub struct Listed {
    pub name: SkillName,
    /// Empty for a skill that is locked, and neither installed nor in the store.
    pub description: String,
    pub digest: Digest,
    pub source: Source,
    pub commit: Option<Commit>,
    pub hosts: Hosts,
    pub enabled: bool,
    /// The real folder, unless the skill is disabled or not installed yet.
    pub path: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct HostInfo {
    pub id: Host,
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub detected: bool,
    pub project_folder: &'static str,
    pub user_folders: Vec<String>,
    /// How many enabled skills of this scope it is given.
    pub skills: usize,
}

impl App<'_> {
    /// The locked skills: all, or those of any of `hosts`.
    pub fn list(&self, hosts: &Hosts) -> Result<Vec<Listed>> {
        let (scope, store) = (&self.scope, &self.store);
        let listed = |(name, Locked { request, pin }): (SkillName, Locked)| {
            let folder = scope.layout(&name, &request).folders.into_iter().next();
            let bytes = folder.as_ref().and_then(|folder| fs_err::read(folder.join(SKILL_MD)).ok());
            let stored = || Some(read_skill_file(&*store.get(pin.digest).ok()??).ok()?.2);
            let skill = bytes.as_ref().and_then(|bytes| SkillFile::parse(bytes).ok()).or_else(stored);
            Listed {
                name,
                description: skill.map(|skill| skill.description).unwrap_or_default(),
                digest: pin.digest,
                source: request.source,
                commit: pin.commit,
                hosts: request.hosts,
                enabled: request.enabled,
                path: folder.filter(|_| bytes.is_some()).map(|folder| folder.display().to_string()),
            }
        };
        let wanted = |(_, locked): &(_, Locked)| hosts.is_empty() || !hosts.is_disjoint(&locked.request.hosts);
        self.look(|state| Ok(state.lock.into_par_iter().filter(wanted).map(listed).collect()))
    }

    pub fn hosts(&self) -> Result<Vec<HostInfo>> {
        let (lock, scope) = (self.open_to_read()?.state.lock, &self.scope);
        let enabled = || lock.values().map(|locked| &locked.request).filter(|request| request.enabled);
        let info = |host: Host| HostInfo {
            id: host,
            name: host.name(),
            aliases: host.aliases(),
            detected: host.detect(&scope.machine, &scope.project).is_some(),
            project_folder: host.project_folder(),
            user_folders: host.user_folders(&scope.machine).iter().map(|path| scope.show_at_home(path)).collect(),
            skills: enabled().filter(|request| request.hosts.contains(&host)).count(),
        };
        Ok(Host::all().map(info).collect())
    }
}
