//! Tries skills in the targets that read no folder, where there is a host here that reads them.

use std::path::{Path, PathBuf};

use skillhold_install::{ExportLocation, Host, Scope, ScopeKind, Target, real_path};
use skillhold_model::{Result, err};
use skillhold_probe::{
    Agent, Delivered, HostStart, LoadProblem, LoadResult, ProbeMachine, RecordedRequest, SkillRoot, record_request,
};

use super::advice::Advisor;
use super::agents::startable_hosts;
use super::folders::findings;
use super::pairs::Pair;
use super::remark::{Remark, RemarkCode, RemarkSeverity};
use crate::context::Context;

/// Each instruction file, its folder in the home, and the hosts that read it in a project. The
/// first of them reads it at home.
const READERS: [(&str, &str, &[Agent]); 3] = [
    ("AGENTS.md", ".codex", &[Agent::Codex, Agent::OpenCode, Agent::Kimi, Agent::Copilot]),
    ("CLAUDE.md", ".claude", &[Agent::Claude]),
    ("GEMINI.md", ".gemini", &[Agent::Gemini]),
];

pub(super) fn probe_target(
    cx: &Context<'_>,
    around: &ProbeMachine,
    host: Host,
    target: Target,
    pairs: &mut [&mut Pair],
) -> Option<HostStart> {
    let advisor = Advisor { scope: &cx.scope, host };
    let mut instructions = None;
    let mut started = None::<HostStart>;
    for pair in pairs {
        let Some(export_target) = pair.export_target.as_ref().filter(|export_target| export_target.now.is_some())
        else {
            let is_left_to_others = pair.is_wanted && matches!(target, Target::Api(_));
            pair.give_up(if is_left_to_others { advisor.not_uploaded() } else { advisor.missing(pair.is_wanted) });
            continue;
        };
        let own;
        let (heard, passage) = match (target, &export_target.place) {
            (Target::Instructions, ExportLocation::Block(file)) => {
                let block = export_target.block.as_deref().unwrap_or_default();
                let inner = block.split_once('\n').and_then(|(_, rest)| rest.rsplit_once('\n')).unwrap_or_default().0;
                (&*instructions.get_or_insert_with(|| record_instructions(cx, around, host, file)), inner.to_owned())
            }
            (Target::KimiAgent, ExportLocation::File(file)) => {
                let root =
                    instruction_root(&cx.scope, ".kimi-code/agents", ".kimi-code/agents", &format!("{}.md", pair.name));
                cx.ui.working("Starting Kimi Code");
                own = record_request(around, Agent::Kimi, &[root], &["--agent", pair.name.as_str()], started.as_ref());
                let text = fs_err::read_to_string(file).unwrap_or_default().replace("\r\n", "\n");
                (&own, text.split_once("${base_prompt}").map_or(&*text, |(_, own)| own).trim().to_owned())
            }
            _ => {
                pair.give_up(advisor.out_of_reach(target, &pair.name, pair.is_confirmed() == Some(true)));
                continue;
            }
        };
        match heard {
            Err(error) => pair.give_up(advisor.no_answer(error)),
            Ok(heard) => {
                judge(pair, heard, &passage, &advisor);
                started = Some(heard.started.clone());
            }
        }
    }
    started
}

fn instruction_root(scope: &Scope, in_project: &str, at_home: &str, file: &str) -> SkillRoot {
    match scope.kind {
        ScopeKind::Project => SkillRoot::Project(PathBuf::from(in_project).join(file)),
        ScopeKind::User => SkillRoot::Home(PathBuf::from(at_home).join(file)),
    }
}

/// Starts the first host here that reads the instruction file of `target`.
fn record_instructions(cx: &Context<'_>, around: &ProbeMachine, target: Host, file: &Path) -> Result<RecordedRequest> {
    let named = cx.scope.export_targets(target).into_iter().find(|named| real_path(named) == file).unwrap_or_default();
    let reader = READERS.iter().find(|(name, ..)| named.ends_with(name)).and_then(|(name, at_home, agents)| {
        let mut agents = agents.iter().take(if cx.scope.kind == ScopeKind::User { 1 } else { agents.len() });
        // Where there is an override, Codex reads that in place of AGENTS.md.
        let roots = [name, "AGENTS.override.md"].map(|file| instruction_root(&cx.scope, "", at_home, file));
        Some((roots, *agents.find(|agent| around.find(**agent).is_some())?))
    });
    let (roots, agent) =
        reader.ok_or_else(|| err!(NotFound, "no host that reads {} is on the PATH", cx.scope.show(&named)))?;
    cx.ui.working(&format!("Starting `{}`", agent.program()));
    record_request(around, agent, &roots, &[], None)
}

/// Grades `pair` on how much of `passage` its reader sent.
fn judge(pair: &mut Pair, heard: &RecordedRequest, passage: &str, advisor: &Advisor<'_>) {
    let reader = startable_hosts().find(|(_, agent)| *agent == heard.agent).map_or(advisor.host, |(host, _)| host);
    let sent = heard.find(passage);
    pair.remarks.extend(match sent {
        None => Some(
            Remark::new(
                RemarkSeverity::Failure,
                RemarkCode::Dropped,
                format!("{} does not send it to the model", reader.name()),
            )
            .fix("see that the file is not too long for the host, and that no AGENTS.override.md takes its place"),
        ),
        Some(sent) => (sent.grade != Delivered::Whole)
            .then(|| Advisor { host: reader, ..*advisor }.text(&LoadProblem::Body(sent))),
    });
    let delivered = Some(sent.map_or(Delivered::Absent, |sent| sent.grade));
    let load_result =
        LoadResult { discovered: sent.is_some(), delivered, ours: sent.map(|_| true), ..LoadResult::default() };
    pair.findings = findings(reader.name(), &heard.started, &load_result, &pair.remarks);
    pair.load_result = Some(load_result);
}
