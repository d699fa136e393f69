//! Tries a plugin in a host. Its skills are loaded as any others are. Its hooks and servers are never run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use skillhold_install::{Host, PartKind};
use skillhold_model::receipt::{CheckResult, HostChecks, LiveChecks};
use skillhold_model::text::{count, some_of};
use skillhold_probe::{
    Agent, Delivered, HostInspection, ListedHook, LoadProblem, LoadResult, PluginListing, PluginQuery, ProbeMachine,
    list_plugin,
};

use super::advice::Advisor;
use super::folders::how_started;
use super::pairs::Pair;
use super::parts::{PartResult, PartStatus, PluginParts};
use super::probes::skill_roots;
use super::remark::{Remark, RemarkCode, RemarkSeverity};

const MOST_NAMED: usize = 6;

impl PartResult {
    /// Whether the host is given it, and the disk has it.
    fn is_in_place(&self) -> bool {
        !matches!(self.status, PartStatus::Withheld | PartStatus::Missing)
    }

    fn label(&self) -> String {
        format!("{} {}", self.kind.noun(), self.name)
    }
}

/// Asks the host of `inspection` about each part of `plugin`. Returns how many more starts that took.
pub(super) fn probe_plugin(
    advisor: &Advisor<'_>,
    around: &ProbeMachine,
    inspection: &HostInspection,
    plugin: &mut PluginParts,
    pair: &mut Pair,
) -> usize {
    let listing = listing_of(advisor, around, inspection.agent, plugin);
    pair.remarks.extend(listing.as_ref().err().cloned());
    let is_answered = listing.is_ok();
    let listing = listing.unwrap_or_default();
    let mut skills = Vec::new();
    let mut misses: BTreeMap<Remark, Vec<String>> = BTreeMap::new();
    for part in plugin.parts.iter_mut().filter(|part| part.is_in_place()) {
        if let Some(folder) = part.folder.clone() {
            let (load_result, remarks) = load(advisor, inspection, part, folder);
            skills.push(load_result);
            remarks.into_iter().for_each(|remark| misses.entry(remark).or_default().push(part.label()));
            continue;
        }
        match is_listed(part, inspection, &listing) {
            Some(true) => part.status = PartStatus::Listed,
            Some(false) => {
                part.status = PartStatus::Missing;
                part.detail = format!("{} does not list it", advisor.host.name());
            }
            None => {}
        }
    }
    pair.remarks.extend(remarks_on(advisor, plugin));
    for (remark, labels) in misses {
        pair.remarks.push(Remark { cause: format!("{} ({})", remark.cause, some_of(labels, MOST_NAMED)), ..remark });
    }
    pair.findings = findings(advisor.host, inspection, plugin, &pair.remarks, is_answered);
    pair.load_result = Some(LoadResult {
        discovered: pair.findings.listed,
        advertised: skills.iter().filter_map(|skill| skill.advertised).max(),
        delivered: skills.iter().filter_map(|skill| skill.delivered).max(),
        ours: skills.iter().filter_map(|skill| skill.ours).min(),
        ..LoadResult::default()
    });
    listing.starts
}

fn listing_of(
    advisor: &Advisor<'_>,
    around: &ProbeMachine,
    agent: Agent,
    plugin: &PluginParts,
) -> Result<PluginListing, Remark> {
    let of_kind = |kind| plugin.parts.iter().filter(move |part| part.kind == kind && part.is_in_place());
    let servers = Vec::from_iter(of_kind(PartKind::McpServer).filter_map(|part| part.called.as_deref()));
    if servers.is_empty() && of_kind(PartKind::Hook).next().is_none() {
        return Ok(PluginListing::default());
    }
    let query = PluginQuery { namespace: plugin.namespace.as_str(), servers };
    let roots = skill_roots(advisor.scope, advisor.host);
    list_plugin(around, agent, &roots, &query).map_err(|error| advisor.no_answer(&error))
}

/// Grades a part that the host takes as the skill in `folder`.
fn load(
    advisor: &Advisor<'_>,
    inspection: &HostInspection,
    part: &mut PartResult,
    folder: PathBuf,
) -> (LoadResult, Vec<Remark>) {
    let copies = [folder];
    let load_result = inspection.load_result_of(&copies, true);
    let remarks = Vec::from_iter(load_result.misses.iter().map(|miss| match miss {
        LoadProblem::Unread => advisor.missing(true),
        _ => advisor.remark(miss, inspection, &copies),
    }));
    if let Some(failure) = remarks.iter().find(|remark| remark.is_failure()) {
        part.status = PartStatus::Missing;
        part.detail.clone_from(&failure.cause);
        part.fix.clone_from(&failure.fix);
        return (load_result, Vec::new());
    }
    if load_result.delivered.is_some_and(|grade| grade != Delivered::Absent) {
        part.status = PartStatus::Loaded;
    } else if load_result.discovered {
        part.status = PartStatus::Listed;
    }
    part.called = Some(load_result.name.clone());
    (load_result, remarks)
}

/// `None` if the host lists no parts of that kind.
fn is_listed(part: &PartResult, inspection: &HostInspection, listing: &PluginListing) -> Option<bool> {
    let called = part.called.as_deref()?;
    let is_this = |hook: &ListedHook| {
        let runs_it = hook.command.as_ref().zip(part.runs.as_ref()).is_none_or(|(line, own)| line.ends_with(own));
        hook.event.eq_ignore_ascii_case(called) && runs_it
    };
    match part.kind {
        PartKind::Command if inspection.agent == Agent::Claude => Some(inspection.lists(called)),
        PartKind::Agent => inspection.lists_agent(called),
        PartKind::Hook => Some(listing.hooks.as_ref()?.iter().any(is_this)),
        PartKind::McpServer => Some(listing.servers.as_ref()?.contains(called)),
        _ => None,
    }
}

/// One remark for each reason why parts are not proven.
pub(super) fn remarks_on(advisor: &Advisor<'_>, plugin: &PluginParts) -> Vec<Remark> {
    let mut groups: Vec<(&PartResult, Vec<String>)> = Vec::new();
    for part in &plugin.parts {
        match groups.iter_mut().find(|(first, _)| (first.status, &first.detail) == (part.status, &part.detail)) {
            Some((_, labels)) => labels.push(part.label()),
            None => groups.push((part, vec![part.label()])),
        }
    }
    let host = advisor.host.name();
    let command = |words| advisor.scope.command(words);
    let remark = |(first, labels): (&PartResult, Vec<String>)| {
        let parts = some_of(labels, MOST_NAMED);
        let detail = &first.detail;
        match first.status {
            PartStatus::Missing => {
                let cause = format!("{host} lacks {parts}: {detail}");
                let usual =
                    || format!("{} puts back what is gone; see also that the host has it on", command("restore NAME"));
                let fix = first.fix.clone().unwrap_or_else(usual);
                Some(Remark::new(RemarkSeverity::Failure, RemarkCode::PartMissing, cause).fix(fix))
            }
            PartStatus::Edited => {
                let cause = format!("{host} was not seen to have {parts}, and {detail} has been edited");
                let fix = format!("{} brings back what was installed", command("restore NAME"));
                Some(Remark::new(RemarkSeverity::Warning, RemarkCode::PartEdited, cause).fix(fix))
            }
            PartStatus::Withheld => {
                let cause = format!("{host} is not given {parts}: {detail}");
                Some(Remark::new(RemarkSeverity::Note, RemarkCode::PartWithheld, cause))
            }
            PartStatus::Loaded | PartStatus::Listed | PartStatus::Intact => None,
        }
    };
    groups.into_iter().filter_map(remark).collect()
}

fn findings(
    host: Host,
    inspection: &HostInspection,
    plugin: &PluginParts,
    remarks: &[Remark],
    is_answered: bool,
) -> HostChecks {
    let with = |status| plugin.parts.iter().filter(|part| part.status == status).count();
    let [loaded, listed, intact] = [PartStatus::Loaded, PartStatus::Listed, PartStatus::Intact].map(with);
    let name = host.name();
    let check = match remarks.iter().find(|remark| remark.is_failure()) {
        Some(failure) => CheckResult::Failed(failure.cause.clone()),
        None if !is_answered || with(PartStatus::Edited) > 0 => CheckResult::NotRun("Not every part is proven".into()),
        None if loaded + listed == 0 => CheckResult::NotRun(format!("{name} lists no such parts")),
        None => CheckResult::Passed(format!(
            "{name} loaded {} of the plugin and listed {listed}, and the entries of {intact} more are intact",
            count(loaded, "part")
        )),
    };
    HostChecks {
        started: Some(how_started(name, &inspection.started)),
        listed: loaded + listed > 0,
        configuration: check.clone(),
        loaded: check,
        trials: LiveChecks::not_run("A plugin has no live checks"),
    }
}
