//! Hands the probe what it needs to know of hosts and of this machine.

use std::time::Duration;

use skillhold_install::Host;
use skillhold_probe::{Agent, HostInspection, HostSkill, HostSkills, ProbeMachine, SkillRoot, inspect};

use crate::verify::Advisor;
use crate::{App, Remark};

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

/// Runs `work` on all of `items` at once. It is for work that waits on other programs.
pub(crate) fn side_by_side<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| work(item))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

impl App<'_> {
    pub(crate) fn surroundings(&self, timeout: Duration) -> ProbeMachine {
        ProbeMachine {
            binary: self.settings.binary.clone(),
            home: self.scope.machine.home.clone(),
            // The user's skills are judged apart from whichever project the command was typed in.
            project: if self.settings.user_scope { &self.settings.folders.config } else { &self.scope.project }.clone(),
            moved: startable_hosts().map(|(host, agent)| (agent, host.moved_folders(&self.scope.machine))).collect(),
            environment: self.settings.environment.0.clone(),
            timeout,
        }
    }

    /// Starts `host` and asks it for the skills that are `wanted`, or says why that cannot be done.
    pub(crate) fn inspect(
        &self,
        around: &ProbeMachine,
        host: Host,
        wanted: impl Fn(&HostSkills, &HostSkill) -> bool,
    ) -> Result<HostInspection, Remark> {
        let advisor = Advisor { scope: &self.scope, host };
        let agent = agent_of(host).ok_or_else(|| advisor.cannot_start())?;
        self.ui.working(&format!("Starting {}", host.name()));
        inspect(around, agent, &self.roots(host), wanted).map_err(|error| advisor.no_answer(&error))
    }

    /// The skills in the folders that `host` reads.
    pub(crate) fn skills_of(&self, around: &ProbeMachine, host: Host) -> HostSkills {
        HostSkills::read(around, agent_of(host), &self.roots(host))
    }

    /// The folders of skills that `host` reads.
    pub(crate) fn roots(&self, host: Host) -> Vec<SkillRoot> {
        let root = |(at_home, path)| if at_home { SkillRoot::Home(path) } else { SkillRoot::Project(path) };
        let mut roots: Vec<SkillRoot> = host.reads(&self.scope.machine).into_iter().map(root).collect();
        if roots.is_empty() {
            roots.push(SkillRoot::Project(host.project_folder().into()));
            roots.extend(host.user_folders(&self.scope.machine).into_iter().map(SkillRoot::Home));
        }
        roots.retain(|root| !self.settings.user_scope || matches!(root, SkillRoot::Home(_)));
        roots
    }
}
