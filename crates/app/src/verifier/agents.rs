//! The hosts that a probe can start.

use skillhold_install::Host;
use skillhold_probe::Agent;

const AGENTS: [(&str, Agent); 6] = [
    ("claude-code", Agent::Claude),
    ("codex", Agent::Codex),
    ("gemini-cli", Agent::Gemini),
    ("github-copilot", Agent::Copilot),
    ("kimi-code-cli", Agent::Kimi),
    ("opencode", Agent::OpenCode),
];

/// How `host` is started, if it is one of those that can be.
pub(crate) fn agent_of(host: Host) -> Option<Agent> {
    AGENTS.iter().find(|(id, _)| *id == host.id()).map(|(_, agent)| *agent)
}

pub(crate) fn startable_hosts() -> impl Iterator<Item = (Host, Agent)> {
    Host::all().filter_map(|host| Some((host, agent_of(host)?)))
}
