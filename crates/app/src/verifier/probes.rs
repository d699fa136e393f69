//! Hands the probe what it needs to know of hosts and of this machine.

use std::time::Duration;

use skillhold_install::{Host, Scope, ScopeKind};
use skillhold_model::Result;
use skillhold_probe::{HostInspection, HostSkill, HostSkills, ProbeMachine, SkillRoot, inspect};

use super::advice::Advisor;
use super::agents::{agent_of, startable_hosts};
use super::remark::Remark;
use crate::context::Context;

/// Runs `work` on all of `items` at once. It is for work that waits on other programs.
pub(super) fn side_by_side<T: Send, R: Send>(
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

pub(crate) fn probe_machine(cx: &Context<'_>, timeout: Duration) -> ProbeMachine {
    ProbeMachine {
        binary: cx.settings.binary.clone(),
        home: cx.scope.machine.home.clone(),
        // The user's skills are judged apart from whichever project the command was typed in.
        project: if cx.scope.kind == ScopeKind::User { &cx.settings.folders.config } else { &cx.scope.project }.clone(),
        moved: startable_hosts().map(|(host, agent)| (agent, host.moved_folders(&cx.scope.machine))).collect(),
        environment: cx.settings.environment.0.clone(),
        timeout,
    }
}

/// Starts `host` and asks it for the skills that are `wanted`, or says why that cannot be done.
pub(super) fn inspect_host(
    cx: &Context<'_>,
    around: &ProbeMachine,
    host: Host,
    wanted: impl Fn(&HostSkills, &HostSkill) -> bool,
) -> Result<HostInspection, Remark> {
    let advisor = Advisor { scope: &cx.scope, host };
    let agent = agent_of(host).ok_or_else(|| advisor.cannot_start())?;
    cx.ui.working(&format!("Starting {}", host.name()));
    inspect(around, agent, &skill_roots(&cx.scope, host), wanted).map_err(|error| advisor.no_answer(&error))
}

/// The skills in the folders that `host` reads.
pub(super) fn skills_of(scope: &Scope, around: &ProbeMachine, host: Host) -> HostSkills {
    HostSkills::read(around, agent_of(host), &skill_roots(scope, host))
}

/// The folders of skills that `host` reads.
pub(super) fn skill_roots(scope: &Scope, host: Host) -> Vec<SkillRoot> {
    let root = |(at_home, path)| if at_home { SkillRoot::Home(path) } else { SkillRoot::Project(path) };
    let mut roots: Vec<SkillRoot> = host.reads(&scope.machine).into_iter().map(root).collect();
    if roots.is_empty() {
        roots.push(SkillRoot::Project(host.project_folder().into()));
        roots.extend(host.user_folders(&scope.machine).into_iter().map(SkillRoot::Home));
    }
    roots.retain(|root| scope.kind == ScopeKind::Project || matches!(root, SkillRoot::Home(_)));
    roots
}
