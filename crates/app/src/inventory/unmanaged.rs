//! What hosts have that the scope does not manage.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use skillhold_install::{HostPlugin, Scope, State, Unmanaged};
use skillhold_model::{Result, SkillName};

use crate::context::Context;

#[derive(Debug, Serialize)]
pub struct UnmanagedSkill {
    pub name: SkillName,
    /// Whether a host's own command has installed it as a plugin.
    pub plugin: bool,
    /// Its folders and links, or the settings that switch it on.
    pub paths: Vec<String>,
}

/// `managed` are names that are known to be managed. If hosts have no others, the lock is not read again.
pub fn unmanaged<'n>(cx: &Context<'_>, managed: impl Iterator<Item = &'n SkillName>) -> Result<Vec<UnmanagedSkill>> {
    let scope = &cx.scope;
    let managed = BTreeSet::from_iter(managed);
    if Unmanaged::find(scope, |name| managed.contains(name)).skills.is_empty() && HostPlugin::all_in(scope).is_empty() {
        return Ok(Vec::new());
    }
    let ledger = cx.settled_ledger()?;
    let (found, plugins) = unmanaged_in(scope, &State::read(scope, &ledger, &cx.identity(&ledger)?.checkout)?);
    let skills = found.skills.into_iter().map(|(name, paths)| (name, false, paths));
    let plugins = plugins
        .into_iter()
        .map(|(name, installs)| (name, true, installs.into_iter().map(|one| one.settings).collect()));
    let shown = |(name, plugin, paths): (_, _, Vec<std::path::PathBuf>)| UnmanagedSkill {
        name,
        plugin,
        paths: paths.iter().map(|path| scope.show(path)).collect(),
    };
    Ok(skills.chain(plugins).map(shown).collect())
}

pub(crate) fn unmanaged_in(scope: &Scope, state: &State) -> (Unmanaged, BTreeMap<SkillName, Vec<HostPlugin>>) {
    let names = state.names();
    let mut plugins = HostPlugin::all_in(scope);
    plugins.retain(|name, _| !names.contains(name));
    (Unmanaged::find(scope, |name| names.contains(name)), plugins)
}
