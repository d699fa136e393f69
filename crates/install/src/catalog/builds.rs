//! A skill that its publisher builds once for each host, into `.claude/skills`, `.agents/skills` and the like.

use std::collections::BTreeMap;

use skillhold_model::RelPath;

use super::{Candidate, Catalog};
use crate::hosts::SHARED;
use crate::{Host, Hosts};

/// The folder of skills that `skill` lies in, if that is a host's at the source's `top`.
pub(super) fn host_folder(skill: &RelPath, top: &RelPath) -> Option<RelPath> {
    let folder = skill.relative_to(top)?.parent()?;
    let is_hosts = matches!(Vec::from_iter(folder.parts()).as_slice(), [host, "skills"] if host.starts_with('.'));
    is_hosts.then_some(folder)
}

/// Of builds for other hosts, the one for the shared folder suits most, and then Claude Code's.
pub(super) fn generality(skill: &RelPath, top: &RelPath) -> usize {
    let folder = host_folder(skill, top).unwrap_or_default();
    [SHARED, ".claude/skills"].iter().position(|one| *one == folder.as_str()).unwrap_or(usize::MAX)
}

impl Catalog {
    /// The build of `skill` for each of `hosts` that reads a folder. Hosts that share a folder share a build.
    pub(super) fn builds_for<'c>(&'c self, skill: &'c Candidate, hosts: &Hosts) -> BTreeMap<Host, &'c Candidate> {
        let Some(builds) = self.builds.get(&skill.name) else { return BTreeMap::new() };
        let at = |folder: &str| {
            let path =
                builds.iter().find(|path| host_folder(path, &self.top).is_some_and(|own| own.as_str() == folder));
            self.candidates.get(path?)
        };
        let own = |host: Host| host.own_folders().iter().find_map(|folder| at(folder));
        let readers = Vec::from_iter(hosts.iter().copied().filter(|host| host.target().is_none()));
        let build = |host: Host| {
            let mut sharers = readers.iter().filter(|other| other.project_folder() == host.project_folder());
            let alone = (sharers.clone().count() == 1).then(|| own(host)).flatten();
            alone
                .or_else(|| at(host.project_folder()))
                .or_else(|| sharers.find_map(|other| own(*other)))
                .unwrap_or(skill)
        };
        readers.iter().map(|host| (*host, build(*host))).collect()
    }
}
