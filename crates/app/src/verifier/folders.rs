//! Tries skills in a host that reads them from a folder.

use std::collections::HashSet;

use skillhold_install::Host;
use skillhold_model::SKILL_MD;
use skillhold_model::receipt::{CheckResult, HostChecks, LiveChecks};
use skillhold_probe::{Advertised, Delivered, HostStart, LoadProblem, LoadResult, ProbeMachine};

use super::advice::Advisor;
use super::pairs::Pair;
use super::plugins::{probe_plugin, remarks_on};
use super::probes::inspect_host;
use super::remark::{Remark, RemarkCode};
use crate::context::Context;

pub(super) fn probe_folders(
    cx: &Context<'_>,
    around: &ProbeMachine,
    host: Host,
    pairs: &mut [&mut Pair],
) -> Option<HostStart> {
    let advisor = Advisor { scope: &cx.scope, host };
    let copies: HashSet<_> = pairs.iter().flat_map(|pair| pair.skill_folders()).collect();
    let inspection = inspect_host(cx, around, host, |_, skill| copies.contains(&skill.real));
    let mut more_starts = 0;
    for pair in pairs {
        if let Some(mut plugin) = pair.plugin.take() {
            match &inspection {
                Ok(inspection) => more_starts += probe_plugin(&advisor, around, inspection, &mut plugin, pair),
                Err(remark) => {
                    pair.give_up(remark.clone());
                    pair.remarks.extend(remarks_on(&advisor, &plugin));
                }
            }
            pair.plugin = Some(plugin);
            continue;
        }
        let inspection = match &inspection {
            Ok(inspection) => inspection,
            Err(remark) => {
                // That it is not there needs no host to tell.
                let has_it = |folder: &std::path::PathBuf| folder.join(pair.name.as_str()).join(SKILL_MD).exists();
                let is_missing = pair.is_wanted && !cx.scope.read_folders(host).any(has_it);
                pair.give_up(if is_missing { advisor.missing(true) } else { remark.clone() });
                continue;
            }
        };
        let load_result = inspection.load_result_of(&pair.copies, true);
        let remark = |miss: &LoadProblem| match miss {
            LoadProblem::Unread => advisor.missing(pair.is_wanted),
            _ => advisor.remark(miss, inspection, &pair.copies),
        };
        pair.remarks = load_result.misses.iter().map(remark).collect();
        pair.findings = findings(host.name(), &inspection.started, &load_result, &pair.remarks);
        pair.load_result = Some(load_result);
    }
    inspection
        .ok()
        .map(|inspection| HostStart { starts: inspection.started.starts + more_starts, ..inspection.started })
}

pub(super) fn how_started(name: &str, started: &HostStart) -> String {
    let network = if started.isolated { "loopback as its only network" } else { "the network not closed to it" };
    let model = started.model.as_ref().map(|model| format!(" as for the model {model},")).unwrap_or_default();
    format!("{name} {} was started afresh,{model} in a scratch home and with {network}", started.version)
}

/// The checks that a start of the host called `name` settles.
pub(super) fn findings(name: &str, started: &HostStart, load_result: &LoadResult, remarks: &[Remark]) -> HostChecks {
    let how = how_started(name, started);
    let cause =
        || remarks.first().map_or_else(|| "The host did not hand it over".to_owned(), |remark| remark.cause.clone());
    let is_misplaced = remarks
        .iter()
        .any(|remark| remark.is_failure() && [RemarkCode::Missing, RemarkCode::Disabled].contains(&remark.code));
    let configuration = match load_result.discovered {
        _ if is_misplaced => CheckResult::Failed(cause()),
        false => CheckResult::NotRun(cause()),
        true => CheckResult::Passed(format!(
            "{name} reads that place, and no setting that was passed on disables the skill"
        )),
    };
    let told = match load_result.advertised {
        None => "",
        Some(Advertised::Whole) => " its whole description and then",
        Some(Advertised::Cut) => " the start of its description and then",
        Some(Advertised::Altered) => " another description and then",
        Some(Advertised::NameOnly) => " its name alone and then",
        Some(Advertised::Absent) => " no word of it, and when it was called by name,",
    };
    let body = match load_result.delivered {
        Some(Delivered::Whole) => Some("the whole body"),
        Some(Delivered::Cut) => Some("the start of the body"),
        Some(Delivered::Altered) => Some("an altered body"),
        Some(Delivered::Absent) | None => None,
    };
    let loaded = match body {
        _ if remarks.iter().any(Remark::is_failure) => CheckResult::Failed(cause()),
        Some(body) => CheckResult::Passed(format!("{name} sent the recorder{told} {body} of our copy")),
        None => CheckResult::NotRun(cause()),
    };
    let trials = LiveChecks::not_run("Only the user's own model can show this");
    HostChecks { started: Some(how), listed: load_result.listed, configuration, loaded, trials }
}
