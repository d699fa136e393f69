//! What each host pays in context for the skills that it finds, whoever installed them.

use std::collections::BTreeMap;

use serde::Serialize;
use skillhold_install::{Host, ScopeKind, catalog_bytes, connection, crowding};
use skillhold_model::Result;

use super::matrix::SkillMatrix;
use crate::activity::catalog_entries;
use crate::context::Context;
use crate::inventory::Stage;

#[derive(Debug, Serialize)]
pub struct HostCost {
    id: Host,
    name: &'static str,
    /// How many skills it finds in its folders, and how many it is given through the router.
    listed: usize,
    routed: usize,
    is_connected: bool,
    /// What it lacks to reach its routed skills.
    advice: Option<String>,
    /// What it does, if it has more skills than it tells its model about.
    crowding: Option<String>,
    /// An estimate. `doctor` measures it.
    catalog_bytes: usize,
}

pub fn host_costs(cx: &Context<'_>, matrix: &SkillMatrix) -> Result<Vec<HostCost>> {
    let mut entries = BTreeMap::<Host, BTreeMap<_, _>>::new();
    for scope in cx.scopes() {
        for (name, readers, entry) in catalog_entries(&cx.in_scope(scope))? {
            for host in &readers & &matrix.hosts {
                entries.entry(host).or_default().entry(name.clone()).or_insert(entry);
            }
        }
    }
    let cost = |&id: &Host| {
        let entries = Vec::from_iter(entries.remove(&id).unwrap_or_default().into_values());
        let stages = matrix.skills.iter().filter_map(|skill| skill.hosts.get(&id));
        let routed = stages.filter(|presence| presence.stage == Stage::Routed).count();
        let is_own = cx.settings.profile.reveals_local_files;
        HostCost {
            id,
            name: id.name(),
            listed: entries.len(),
            routed,
            is_connected: is_own
                && [cx.scope.kind, ScopeKind::User].into_iter().any(|kind| connection::has_server(&cx.scope, kind, id)),
            advice: matrix.unconnected.get(&id).filter(|_| routed > 0).cloned(),
            crowding: crowding(id, entries.len()),
            catalog_bytes: catalog_bytes(id, &entries),
        }
    };
    Ok(matrix.hosts.iter().map(cost).collect())
}
