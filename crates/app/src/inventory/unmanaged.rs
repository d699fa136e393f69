//! What hosts have that the scope does not manage.

use std::collections::BTreeMap;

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

pub fn unmanaged(cx: &Context<'_>) -> Result<Vec<UnmanagedSkill>> {
    let scope = &cx.scope;
    let ledger = cx.settled_ledger()?;
    let mut managed = std::collections::BTreeSet::from_iter(skillhold_install::LockSummary::all_in(scope)?.into_keys());
    managed.extend(ledger.records(&cx.identity(&ledger)?.checkout)?.into_keys());
    let skills = Unmanaged::find(scope, |name| managed.contains(name))
        .skills
        .into_iter()
        .map(|(name, paths)| (name, false, paths));
    let plugins = HostPlugin::all_in(scope).into_iter().filter(|(name, _)| !managed.contains(name));
    let plugins = plugins.map(|(name, installs)| (name, true, installs.into_iter().map(|one| one.settings).collect()));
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
