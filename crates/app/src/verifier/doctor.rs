//! `doctor`: what each host here makes of all the skills that it can find, whoever installed
//! them, and what sandbox this machine offers.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Serialize;
use skillhold_install::{Host, Hosts, Lock, Scope, SkillRequest, connection};
use skillhold_model::{Error, ErrorClass, Result, err};
use skillhold_probe::{Advertised, HostInspection, HostSkill, HostStart, LoadProblem, ProbeMachine};
use skillhold_sandbox::{Sandbox, SandboxLevel};

use super::advice::Advisor;
use super::agents::agent_of;
use super::probes::{inspect_host, probe_machine, side_by_side, skills_of};
use super::remark::{Remark, RemarkCode, RemarkSeverity};
use crate::context::Context;

/// About 10,000 tokens in every request.
const HEAVY_CATALOG: usize = 40_000;

#[derive(Debug, Serialize)]
pub struct DoctorReport {
    pub hosts: Vec<HostReport>,
    /// What `run` can enforce here.
    pub sandbox: SandboxLevel,
    /// Why the policy cannot be read, if so.
    pub policy: Option<Error>,
}

#[derive(Debug, Serialize)]
pub struct HostReport {
    pub host: Host,
    /// `None` if it was not started, and then nothing below it is known but the duplicates.
    pub started: Option<HostStart>,
    /// How many names its folders have.
    pub skills: usize,
    /// How many of them reach the model, and how.
    pub advertised: BTreeMap<Advertised, usize>,
    /// The bytes of JSON that its catalog adds to each request, its own skills included.
    pub catalog_bytes: Option<usize>,
    pub request_bytes: Option<usize>,
    pub duplicates: Vec<Duplicate>,
    pub troubles: Vec<HostProblem>,
}

/// One name in several folders.
#[derive(Debug, Serialize)]
pub struct Duplicate {
    pub name: String,
    pub paths: Vec<String>,
    /// Whether all have the same `SKILL.md`.
    pub identical: bool,
    /// The one that the host takes, if it always takes one.
    pub loaded: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct HostProblem {
    #[serde(flatten)]
    pub remark: Remark,
    pub skills: BTreeSet<String>,
}

impl DoctorReport {
    pub fn trouble(&self) -> Option<ErrorClass> {
        let mut troubles = self.hosts.iter().flat_map(|host| &host.troubles);
        (self.policy.is_some() || troubles.any(|trouble| trouble.remark.is_failure())).then_some(ErrorClass::Finding)
    }
}

type Remarks = BTreeMap<Remark, BTreeSet<String>>;

/// AppArmor knows a program by its real path.
pub fn apparmor_profile(cx: &Context<'_>) -> String {
    skillhold_sandbox::apparmor_profile(&skillhold_install::real_path(&cx.settings.binary))
}

/// Looks at `hosts`, or at every host that is on the `PATH` or has left its files here.
pub fn doctor(cx: &Context<'_>, hosts: &Hosts, timeout: Duration) -> Result<DoctorReport> {
    if let Some(target) = hosts.iter().find(|host| host.target().is_some()) {
        let hint = format!("{} tries it", cx.scope.command(&format!("verify -a {target}")));
        return Err(err!(Usage, "{target} has no catalog of skills to look at").hint(hint));
    }
    let around = probe_machine(cx, timeout);
    let is_here = |host: &Host| {
        agent_of(*host).is_some_and(|agent| around.find(agent).is_some())
            || host.detect(&cx.scope.machine, &cx.scope.project).is_some()
    };
    let chosen = Host::all().filter(|host| if hosts.is_empty() { is_here(host) } else { hosts.contains(host) });
    let mut hosts = side_by_side(chosen, |host| check_up(cx, &around, host));
    let lock = cx.open_to_read().map(|workspace| workspace.state.lock).unwrap_or_default();
    for checkup in &mut hosts {
        checkup.troubles.extend(unconnected(&cx.scope, checkup.host, &lock));
    }
    Ok(DoctorReport { hosts, sandbox: Sandbox::level(&cx.settings.binary), policy: cx.gate().policy.fault.clone() })
}

/// The trouble of a host that has routed skills, and no way to the router.
fn unconnected(scope: &Scope, host: Host, lock: &Lock) -> Option<HostProblem> {
    let is_routed = |request: &SkillRequest| request.is_behind_router() && request.hosts.contains(&host);
    let routed = lock.iter().filter(|(_, locked)| is_routed(&locked.request));
    let skills = BTreeSet::from_iter(routed.map(|(name, _)| name.to_string()));
    let fix = connection::advice(scope, host).filter(|_| !skills.is_empty())?;
    let cause = "it is routed, and the host is not known to have the router";
    Some(HostProblem { remark: Remark::new(RemarkSeverity::Warning, RemarkCode::NotConnected, cause).fix(fix), skills })
}

fn check_up(cx: &Context<'_>, around: &ProbeMachine, host: Host) -> HostReport {
    let advisor = Advisor { scope: &cx.scope, host };
    // Only loading a name shows which of its folders wins.
    let inspection =
        inspect_host(cx, around, host, |host_skills, skill| host_skills.named(&skill.name).nth(1).is_some());
    let mut remarks = Remarks::new();
    let unread;
    let host_skills = match &inspection {
        Ok(inspection) => &inspection.host_skills,
        Err(remark) => {
            remarks.insert(remark.clone(), BTreeSet::new());
            unread = skills_of(&cx.scope, around, host);
            &unread
        }
    };
    let inspection = inspection.as_ref().ok();
    let names: BTreeSet<&str> = host_skills.skills.iter().map(|skill| skill.name.as_str()).collect();
    let mut advertised = BTreeMap::new();
    let mut duplicates = Vec::new();
    for name in &names {
        let namesakes: Vec<&HostSkill> = host_skills.named(name).collect();
        if let Some(inspection) = inspection {
            *advertised.entry(examine(inspection, &namesakes, &advisor, &mut remarks)).or_default() += 1;
        }
        duplicates.extend((namesakes.len() > 1).then(|| duplicate_of(&cx.scope, name, &namesakes, inspection)));
    }
    for duplicate in &duplicates {
        remarks.entry(duplicate.remark(inspection.is_some())).or_default().insert(duplicate.name.clone());
    }
    if let Some(bytes) = inspection.map(|inspection| inspection.catalog_bytes).filter(|bytes| *bytes > HEAVY_CATALOG) {
        let cause = format!("its catalog adds {} kB to every request", bytes / 1000);
        let fix =
            format!("move the skills that you rarely need behind the router with {}", cx.scope.command("route NAME"));
        remarks.insert(Remark::new(RemarkSeverity::Warning, RemarkCode::HeavyCatalog, cause).fix(fix), BTreeSet::new());
    }
    HostReport {
        host,
        started: inspection.map(|inspection| inspection.started.clone()),
        skills: names.len(),
        advertised,
        catalog_bytes: inspection.map(|inspection| inspection.catalog_bytes),
        request_bytes: inspection.map(|inspection| inspection.request_bytes),
        duplicates,
        troubles: remarks.into_iter().map(|(remark, skills)| HostProblem { remark, skills }).collect(),
    }
}

fn duplicate_of(scope: &Scope, name: &str, namesakes: &[&HostSkill], inspection: Option<&HostInspection>) -> Duplicate {
    let wins = |skill: &&&HostSkill| {
        inspection.is_some_and(|inspection| {
            inspection.load_result_of(std::slice::from_ref(&skill.real), false).ours == Some(true)
        })
    };
    Duplicate {
        name: name.to_owned(),
        paths: namesakes.iter().map(|skill| scope.show(&skill.path)).collect(),
        identical: namesakes.iter().map(|skill| skill.digest).collect::<BTreeSet<_>>().len() == 1,
        loaded: namesakes.iter().find(wins).map(|skill| scope.show(&skill.path)),
    }
}

/// How a name reaches the model, whichever of its folders the host takes.
fn examine(
    inspection: &HostInspection,
    namesakes: &[&HostSkill],
    advisor: &Advisor<'_>,
    remarks: &mut Remarks,
) -> Advertised {
    let copies: Vec<_> = namesakes.iter().map(|skill| skill.real.clone()).collect();
    let load_result = inspection.load_result_of(&copies, false);
    for miss in &load_result.misses {
        let mut remark = advisor.remark(miss, inspection, &copies);
        // Here, switching a skill off is the user's choice and no fault.
        if matches!(miss, LoadProblem::Disabled) {
            remark.severity = RemarkSeverity::Note;
        }
        remarks.entry(remark).or_default().extend(namesakes.first().map(|skill| skill.name.clone()));
    }
    load_result.advertised.unwrap_or(Advertised::Absent)
}

impl Duplicate {
    fn remark(&self, was_started: bool) -> Remark {
        let (severity, code, cause) = match (self.identical, &self.loaded) {
            (true, Some(_)) => {
                (RemarkSeverity::Note, RemarkCode::Duplicate, "it is there more than once, the same for now")
            }
            _ if !was_started => (RemarkSeverity::Warning, RemarkCode::Duplicate, "it is there more than once"),
            (true, None) => (
                RemarkSeverity::Warning,
                RemarkCode::Duplicate,
                "it is there more than once, and the host settles on no copy",
            ),
            (false, Some(_)) => {
                (RemarkSeverity::Failure, RemarkCode::Shadowed, "one skill of this name shadows another")
            }
            (false, None) => (
                RemarkSeverity::Failure,
                RemarkCode::Shadowed,
                "different skills have this name, and the host settles on none",
            ),
        };
        Remark::new(severity, code, cause).fix("keep one of its folders, or give the others names of their own")
    }
}
