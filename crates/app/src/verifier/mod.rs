//! `verify`: start each host, and find out what it does with each skill.

mod advice;
mod agents;
mod doctor;
mod folders;
mod live;
mod needs;
mod pairs;
mod parts;
mod plugins;
mod probes;
mod remark;
mod targets;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use skillhold_install::{Host, Hosts, Problem, Scope, State, connection};
use skillhold_model::json::word;
use skillhold_model::receipt::{FinalStatus, LiveChecks, Receipt};
use skillhold_model::{Error, ErrorClass, Result, SkillName};
use skillhold_probe::{Advertised, Delivered, HostStart};
use skillhold_store::ReceiptEvent;

pub(crate) use self::agents::{agent_of, startable_hosts};
pub use self::doctor::{DoctorReport, HostReport, apparmor_profile, doctor};
use self::folders::probe_folders;
pub use self::live::LiveOptions;
pub(crate) use self::live::chat_url;
use self::live::try_live;
pub(crate) use self::pairs::reaches;
use self::pairs::{Pair, pairs_to_verify};
pub use self::parts::{PartResult, PartStatus};
pub(crate) use self::probes::probe_machine;
use self::probes::side_by_side;
pub use self::remark::{Remark, RemarkSeverity};
use self::targets::probe_target;
use crate::context::{Approval, Context, LiveCost, Workspace};
use crate::inventory::{hosts_to_connect, save_receipts};

#[derive(Debug)]
pub struct VerifyOptions {
    /// With none, every enabled skill.
    pub names: Vec<String>,
    /// With none, each skill's own.
    pub hosts: Hosts,
    pub live: Option<LiveOptions>,
    /// The time limit of each start of a host.
    pub timeout: Duration,
}

impl VerifyOptions {
    fn is_of_all(&self) -> bool {
        self.names.is_empty() || self.names.iter().any(|word| word == "*")
    }
}

/// The last word on one skill in one host, worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum VerifyOutcome {
    Failed,
    Unverified,
    /// A person has still to upload or paste it.
    Pending,
    /// They say that they have.
    Confirmed,
    /// The host loads it, but it lacks a path or a skill that it needs.
    Incomplete,
    Loaded,
    /// All six checks passed, live.
    Verified,
}

/// What was seen of one skill in one host. A `None` was not found out.
#[derive(Debug, Serialize)]
pub struct Observation {
    pub name: SkillName,
    pub host: Host,
    pub outcome: VerifyOutcome,
    pub discovered: Option<bool>,
    pub advertised: Option<Advertised>,
    pub delivered: Option<Delivered>,
    /// Whether the host took our copy, and not one that shadows it.
    pub ours: Option<bool>,
    pub live: Option<LiveChecks>,
    pub remarks: Vec<Remark>,
    /// Only a plugin has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parts: Option<Vec<PartResult>>,
}

/// An outcome in a few words, with the gravest of its `remarks`, as in `loaded, name only`.
pub fn verdict(outcome: VerifyOutcome, remarks: &[Remark]) -> String {
    let gravest = remarks.iter().filter(|one| one.severity != RemarkSeverity::Note).min_by_key(|one| one.severity);
    match (outcome, gravest.map(|remark| word(remark.code).replace('_', " "))) {
        (VerifyOutcome::Failed, Some(miss)) => miss,
        (VerifyOutcome::Loaded | VerifyOutcome::Verified, Some(miss)) => format!("{}, {miss}", word(outcome)),
        _ => word(outcome),
    }
}

/// One host that was started.
#[derive(Debug, Serialize)]
pub struct HostRun {
    pub host: Host,
    #[serde(flatten)]
    pub started: HostStart,
}

/// The skills that no host was started for, since they are routed and were not named.
#[derive(Debug, Default)]
pub struct RoutedSummary {
    pub skills: usize,
    /// The hosts whose settings have the router.
    pub connected: Hosts,
    /// What the others lack.
    pub next_steps: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Verification {
    pub results: Vec<Observation>,
    pub hosts: Vec<HostRun>,
    /// What `--live` costs.
    pub cost: Option<LiveCost>,
    /// The skills whose trigger tests cannot be read.
    pub problems: Vec<Problem>,
    #[serde(skip)]
    pub routed: RoutedSummary,
    #[serde(skip)]
    pub receipts: Vec<Receipt>,
    /// Why the live checks were not made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

impl Verification {
    /// The trouble that it found. With `at_least`, falling short of that is trouble too.
    pub fn trouble(&self, at_least: Option<VerifyOutcome>) -> Option<ErrorClass> {
        let is_short = |one: &Observation| one.outcome < at_least.unwrap_or(VerifyOutcome::Unverified);
        let is_blind = at_least.is_some() && self.results.is_empty();
        let found = is_blind || !self.problems.is_empty() || self.results.iter().any(is_short);
        self.error.as_ref().map(Error::class).or(found.then_some(ErrorClass::Finding))
    }
}

pub fn verify(cx: &Context<'_>, verify: &VerifyOptions, approval: Approval) -> Result<Verification> {
    let workspace = cx.open_to_read()?;
    let verification = run_checks(cx, &workspace, verify, approval)?;
    let checkout = &workspace.identity.checkout;
    let mut news = Vec::new();
    for receipt in verification.receipts.iter().filter(|_| approval != Approval::DryRun) {
        let earlier = workspace.ledger.last_verification(checkout, receipt.skill(), receipt.host())?;
        news.extend(earlier.is_none_or(|earlier| !receipt.yields_to(&earlier)).then(|| receipt.clone()));
    }
    save_receipts(cx, ReceiptEvent::Verification, &news);
    Ok(verification)
}

pub(crate) fn run_checks(
    cx: &Context<'_>,
    workspace: &Workspace,
    verify: &VerifyOptions,
    approval: Approval,
) -> Result<Verification> {
    let around = probe_machine(cx, verify.timeout);
    let mut pairs = pairs_to_verify(cx, workspace, verify, &around)?;
    verify.live.iter().try_for_each(|live| live.check_for(&pairs, cx.settings.offline))?;

    let mut by_host: BTreeMap<Host, Vec<&mut Pair>> = BTreeMap::new();
    for pair in pairs.iter_mut().filter(|pair| !pair.is_settled) {
        by_host.entry(pair.host).or_default().push(pair);
    }
    let runs = side_by_side(by_host, |(host, mut pairs)| {
        let started = match host.target() {
            None => probe_folders(cx, &around, host, &mut pairs),
            Some(target) => probe_target(cx, &around, host, target, &mut pairs),
        };
        started.map(|started| HostRun { host, started })
    });
    let mut verification = Verification { hosts: runs.into_iter().flatten().collect(), ..Verification::default() };
    if verify.is_of_all() && (verify.hosts.is_empty() || verify.hosts.iter().any(|host| host.target().is_none())) {
        verification.routed = routed_summary(&cx.scope, &workspace.state);
    }
    if let Some(live) = &verify.live {
        try_live(cx, workspace, &around, live, approval, &mut pairs, &mut verification)?;
    }
    for pair in pairs {
        let (observation, receipt) = pair.conclude(&cx.scope, &cx.store);
        verification.results.push(observation);
        verification.receipts.extend(receipt);
    }
    Ok(verification)
}

fn routed_summary(scope: &Scope, state: &State) -> RoutedSummary {
    let skills = state.lock.values().filter(|locked| locked.request.is_behind_router()).count();
    let mut routed = RoutedSummary { skills, ..RoutedSummary::default() };
    for host in hosts_to_connect(scope, state).into_iter().filter(|_| skills > 0) {
        match connection::advice(scope, host) {
            Some(step) => routed.next_steps.push(step),
            None => _ = routed.connected.insert(host),
        }
    }
    routed
}

impl From<FinalStatus> for VerifyOutcome {
    fn from(status: FinalStatus) -> Self {
        match status {
            FinalStatus::InstalledVerified => Self::Verified,
            FinalStatus::PartiallyVerified => Self::Loaded,
            FinalStatus::InstalledUnverified => Self::Unverified,
            FinalStatus::GuidedPendingUser => Self::Pending,
            FinalStatus::Blocked | FinalStatus::Failed | FinalStatus::Cancelled => Self::Failed,
        }
    }
}
