//! Asks a host which hooks and MCP servers it has. No session is started, so none of them runs.

use std::collections::BTreeSet;

use skillhold_model::Result;

use crate::mirror::Mirror;
use crate::stage::ModelChoice;
use crate::start::unrecorded;
use crate::{Agent, ProbeMachine, SkillRoot};

/// The plugin to ask about.
#[derive(Debug)]
pub struct PluginQuery<'a> {
    pub namespace: &'a str,
    /// What the host's settings call its servers. No other server is passed on.
    pub servers: Vec<&'a str>,
}

/// A `None` is a kind of part that the host cannot list without running it.
#[derive(Debug, Default)]
pub struct PluginListing {
    pub hooks: Option<Vec<ListedHook>>,
    /// Those that are switched on.
    pub servers: Option<BTreeSet<String>>,
    /// How often the host was started for it.
    pub starts: usize,
}

#[derive(Debug)]
pub struct ListedHook {
    pub event: String,
    /// `None` where the host names only the events of the plugin.
    pub command: Option<String>,
}

/// What `agent`, which reads skills at `roots`, lists of the hooks and servers of `plugin`.
pub fn list_plugin(
    machine: &ProbeMachine,
    agent: Agent,
    roots: &[SkillRoot],
    plugin: &PluginQuery<'_>,
) -> Result<PluginListing> {
    // Only Claude Code reads them from the plugin's folder.
    let roots = if agent == Agent::Claude { roots } else { &[] };
    let mut stage = agent.stage(machine, roots, Mirror::default(), ModelChoice::Recorder)?;
    agent.driver().prepare_plugin(&mut stage, plugin)?;
    unrecorded(&stage, || agent.driver().list_plugin(&stage, plugin))
}

impl PluginQuery<'_> {
    /// The keys of its servers in the `table` of a host's settings.
    pub(crate) fn keys_in(&self, table: &str) -> Vec<String> {
        self.servers.iter().map(|server| format!("{table}.{server}")).collect()
    }
}
