//! Which skills to try in which hosts, and which install each result is about.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use skillhold_install::{
    ExportLocation, ExportTarget, Host, Hosts, Layout, LockEntry, PathState, Scope, SkillRequest, State, connection,
    real_path,
};
use skillhold_model::receipt::{CheckResult, FinalStatus, HostChecks, Receipt};
use skillhold_model::{Code, Digest, Result, SkillName, err};
use skillhold_probe::{Agent, LoadResult, ProbeMachine};
use skillhold_store::{InstallRecord, Item, Store};

use super::advice::Advisor;
use super::agents::{agent_of, startable_hosts};
use super::needs::unmet_needs;
use super::parts::{InstalledPlugin, PluginParts};
use super::plugins::remarks_on;
use super::probes::skills_of;
use super::remark::{Remark, RemarkCode, RemarkSeverity};
use super::{Observation, VerifyOptions, VerifyOutcome, verdict};
use crate::context::{Context, Workspace};

/// One skill in one host, and what has been found out so far.
#[derive(Debug)]
pub(super) struct Pair {
    pub name: SkillName,
    pub host: Host,
    /// The real folders that count as this skill.
    pub copies: Vec<PathBuf>,
    /// Where a target that reads no folder has it.
    pub export_target: Option<ExportTarget>,
    /// Whether the lock gives it to this host.
    pub is_wanted: bool,
    /// Whether the host has it only through the router, so that starting the host shows nothing.
    is_routed: bool,
    /// Whether all is known without starting the host.
    pub is_settled: bool,
    pub plugin: Option<PluginParts>,
    /// What it lacks, however well the host loads it.
    unmet: Vec<Remark>,
    pub load_result: Option<LoadResult>,
    pub findings: HostChecks,
    pub was_live: bool,
    pub remarks: Vec<Remark>,
    install: Result<Install, Unreceipted>,
}

/// The receipt of the plan that installed the skill, and the digest that its copy still has.
#[derive(Debug)]
struct Install {
    receipt: Receipt,
    rehashed: Option<Digest>,
    folder: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy)]
enum Unreceipted {
    Edited,
    NotByAPlan,
}

pub(super) fn has_digest(folder: &Path, digest: Digest, store: &Store) -> bool {
    let read = Item::read_without_litter(folder)
        .map(|item| skillhold_install::as_installed_copy(store, item, folder, &[digest]));
    read.is_ok_and(|item| item.as_folder().is_some_and(|files| files.digest() == digest))
}

/// Whether `host` is given what `request` installs at `layout`, or comes upon it there.
pub(crate) fn reaches(request: &SkillRequest, layout: &Layout, host: Host, scope: &Scope) -> bool {
    // Gemini CLI looks for no skill inside a plugin's folder.
    let overlooks = request.plugin().is_some() && agent_of(host) == Some(Agent::Gemini);
    request.hosts.contains(&host) || (!overlooks && scope.is_read_by(host, layout))
}

impl Pair {
    fn new(name: &SkillName, host: Host, copies: Vec<PathBuf>, install: Result<Install, Unreceipted>) -> Self {
        let findings = HostChecks::none("The host was not started");
        Self {
            name: name.clone(),
            host,
            copies,
            export_target: None,
            is_wanted: false,
            is_routed: false,
            is_settled: false,
            plugin: None,
            unmet: Vec::new(),
            load_result: None,
            findings,
            was_live: false,
            remarks: Vec::new(),
            install,
        }
    }

    /// The real folders of the skills whose bodies the host is asked for.
    pub(super) fn skill_folders(&self) -> Vec<PathBuf> {
        match &self.plugin {
            Some(plugin) => plugin.parts.iter().filter_map(|part| part.folder.clone()).collect(),
            None => self.copies.clone(),
        }
    }

    /// Notes that nothing could be found out, and why.
    pub(super) fn give_up(&mut self, remark: Remark) {
        self.findings = HostChecks::none(&remark.cause);
        self.remarks.push(remark);
    }

    /// Whether the user has said that they handed the export over, if a plan here made one.
    pub(super) fn is_confirmed(&self) -> Option<bool> {
        self.install.as_ref().ok().map(|install| install.receipt.status() != FinalStatus::GuidedPendingUser)
    }

    pub(super) fn conclude(mut self, scope: &Scope, store: &Store) -> (Observation, Option<Receipt>) {
        let by_hand = self.host.needs_a_person();
        let is_incomplete = !self.unmet.is_empty();
        // So that no receipt calls it verified.
        if let Some(unmet) = self.unmet.first().filter(|_| self.findings.configuration.passed()) {
            self.findings.configuration = CheckResult::NotRun(unmet.cause.clone());
        }
        self.remarks.splice(..0, std::mem::take(&mut self.unmet));
        let outcome = match self.is_confirmed() {
            _ if self.remarks.iter().any(Remark::is_failure) => VerifyOutcome::Failed,
            Some(true) if by_hand => VerifyOutcome::Confirmed,
            Some(false) if by_hand => VerifyOutcome::Pending,
            _ => match self.findings.status().into() {
                VerifyOutcome::Loaded | VerifyOutcome::Verified if is_incomplete => VerifyOutcome::Incomplete,
                outcome => outcome,
            },
        };
        let live = self.was_live.then(|| self.findings.trials.clone());
        // An agent may have edited the skill while its host was being tried.
        let install = self.install.and_then(|install| match &install.folder {
            Some(folder) if !install.rehashed.is_some_and(|digest| has_digest(folder, digest, store)) => {
                Err(Unreceipted::Edited)
            }
            _ => Ok(install),
        });
        let receipt = match install {
            Ok(install) if by_hand || self.is_routed => Some(install.receipt),
            Ok(Install { receipt, rehashed, .. }) => {
                let causes = self.remarks.iter().map(|remark| remark.cause.clone()).collect();
                let mut fixes: Vec<String> = self.remarks.iter().filter_map(|remark| remark.fix.clone()).collect();
                fixes.extend(match outcome {
                    VerifyOutcome::Verified => {
                        Some("Verify again when the host, the model or the skill changes".to_owned())
                    }
                    VerifyOutcome::Loaded
                        if !self.was_live && self.host.target().is_none() && self.plugin.is_none() =>
                    {
                        let command = scope.command(&format!("verify {} -a {} --live", self.name, self.host));
                        Some(format!("Run {command} to see whether your model chooses it"))
                    }
                    _ => None,
                });
                let verdict = verdict(outcome, &self.remarks);
                receipt.verified(rehashed, self.findings, causes, fixes).map(|receipt| receipt.with_verdict(&verdict))
            }
            Err(why) => {
                let is_absent = self.remarks.iter().any(|remark| remark.code == RemarkCode::Missing);
                self.remarks.extend((!is_absent).then(|| why.remark(scope)));
                None
            }
        };
        let discovered = self.load_result.as_ref().map(|seen| seen.discovered);
        let seen = self.load_result.unwrap_or_default();
        let LoadResult { advertised, delivered, ours, .. } = seen;
        let Self { name, host, remarks, plugin, .. } = self;
        let parts = plugin.map(|plugin| plugin.parts);
        (Observation { name, host, outcome, discovered, advertised, delivered, ours, live, remarks, parts }, receipt)
    }
}

impl Unreceipted {
    fn remark(self, scope: &Scope) -> Remark {
        let (cause, fix) = match self {
            Self::Edited => (
                "its files are not as they were installed, so it gets no receipt",
                format!("{} shows how they differ", scope.command("status")),
            ),
            Self::NotByAPlan => (
                "no plan on this machine installed it for this host, so it gets no receipt",
                format!("{} adopts what the lock has, and `add` installs the rest", scope.command("sync")),
            ),
        };
        Remark::new(RemarkSeverity::Note, RemarkCode::NoReceipt, cause).fix(fix)
    }
}

pub(super) fn pairs_to_verify(
    cx: &Context<'_>,
    workspace: &Workspace,
    verify: &VerifyOptions,
    around: &ProbeMachine,
) -> Result<Vec<Pair>> {
    let state = &workspace.state;
    let scope = &cx.scope;
    let store = &cx.store;
    let is_all = verify.is_of_all();
    let mut pairs = Vec::new();
    let mut chosen = BTreeMap::new();
    for word in verify.names.iter().filter(|_| !is_all) {
        match SkillName::from_words(word).ok().and_then(|name| state.lock.get_key_value(&name)) {
            Some((name, locked)) if locked.request.enabled => drop(chosen.insert(name, locked)),
            Some((name, _)) => {
                let hint = format!("{} puts it back", scope.command(&format!("enable {name}")));
                return Err(err!(Usage, "`{name}` is disabled").hint(hint));
            }
            None => pairs.extend(unmanaged(&cx.scope, state, word, &verify.hosts, around)?),
        }
    }
    chosen.extend(state.lock.iter().filter(|(_, locked)| is_all && locked.request.enabled));

    let mut skills = Vec::new();
    let undone = workspace.ledger.undone(&workspace.identity.checkout)?;
    for (name, locked) in chosen {
        let installs = workspace.ledger.installs(&workspace.identity.checkout, name, locked.pin.digest, &undone)?;
        skills.push(Installed { name, locked, layout: locked.layout(scope, name), installs });
    }
    // A host that was named and has none of the skills is told of all, so that it is not passed over in silence.
    let is_bare = |host: &Host| !skills.iter().any(|skill| skill.reaches(*host, scope));
    let insisted: Hosts = verify.hosts.iter().filter(|host| !is_all || is_bare(host)).copied().collect();
    let at_hand: Hosts =
        startable_hosts().filter(|(_, agent)| around.find(*agent).is_some()).map(|(host, _)| host).collect();
    let universal = Host::universal();
    let of_skill = |skill: &Installed<'_>| -> Result<Vec<Pair>> {
        let is_meant = |host: &Host| insisted.contains(host) || skill.reaches(*host, scope);
        let mut hosts = if verify.hosts.is_empty() {
            skill.locked.request.hosts.clone()
        } else {
            verify.hosts.iter().copied().filter(is_meant).collect()
        };
        // `universal` cannot be started, but the hosts that it stands for can.
        let readers: Hosts = at_hand.iter().filter(|host| skill.reaches(**host, scope)).copied().collect();
        if !readers.is_empty() && !hosts.is_disjoint(&universal) {
            hosts = &(&hosts - &universal) | &readers;
        }
        hosts.retain(|host| !(is_all && skill.is_routed_for(*host)));
        let plugin = skill.locked.request.plugin();
        let plugin =
            plugin.map(|_| InstalledPlugin::read(scope, state, store, skill.name, skill.locked)).transpose()?;
        let pair = |host| {
            let pair = match &plugin {
                Some(plugin) => skill.plugin_pair(plugin.as_ref(), host, scope, state, store),
                None => skill.pair(host, scope, state, store)?,
            };
            Ok(Pair { unmet: unmet_needs(scope, state, skill.locked, host), ..pair })
        };
        hosts.into_iter().map(pair).collect()
    };
    pairs.extend(skills.par_iter().map(of_skill).collect::<Result<Vec<_>>>()?.into_iter().flatten());
    pairs.sort_by(|a, b| (&a.name, a.host).cmp(&(&b.name, b.host)));
    pairs.dedup_by(|a, b| (&a.name, a.host) == (&b.name, b.host));
    Ok(pairs)
}

/// A skill that the lock does not have, in each host that comes upon one of that name.
fn unmanaged(scope: &Scope, state: &State, word: &str, hosts: &Hosts, around: &ProbeMachine) -> Result<Vec<Pair>> {
    let name = SkillName::from_words(word).map_err(|error| error.recode(Code::Usage))?;
    let is_asked = |(host, agent): &(Host, _)| {
        if hosts.is_empty() { around.find(*agent).is_some() } else { hosts.contains(host) }
    };
    let pair = |(host, _)| {
        let host_skills = skills_of(scope, around, host);
        let namesakes = host_skills
            .skills
            .iter()
            .filter(|skill| skill.name == name.as_str() || skill.folder_name() == name.as_str());
        // The project's own, if it has one.
        let skill = namesakes.min_by_key(|skill| !skill.path.starts_with(scope.root()))?;
        Some(Pair::new(&name, host, vec![skill.real.clone()], Err(Unreceipted::NotByAPlan)))
    };
    let pairs: Vec<Pair> = startable_hosts().filter(is_asked).filter_map(pair).collect();
    if pairs.is_empty() {
        state.select(&[word.to_owned()])?;
        let hint = format!("{} installs it", scope.command("sync"));
        return Err(err!(NotFound, "`{name}` is not in the lock").hint(hint));
    }
    Ok(pairs)
}

/// A locked skill, and the receipts of the plans that installed this version of it.
struct Installed<'a> {
    name: &'a SkillName,
    locked: &'a LockEntry,
    layout: Layout,
    installs: BTreeMap<String, Receipt>,
}

impl Installed<'_> {
    fn is_routed_for(&self, host: Host) -> bool {
        self.locked.request.routed && host.target().is_none()
    }

    fn reaches(&self, host: Host, scope: &Scope) -> bool {
        reaches(&self.locked.request, &self.layout, host, scope)
    }

    /// `plugin` is `None` if nothing here has the locked version.
    fn plugin_pair(
        &self,
        plugin: Option<&InstalledPlugin>,
        host: Host,
        scope: &Scope,
        state: &State,
        store: &Store,
    ) -> Pair {
        // A host that gets links to its skills has no folder of the plugin among its own.
        let places = scope.folders(host).iter().map(|folder| folder.join(self.name.as_str()));
        let place = places.into_iter().find(|place| self.layout.holds(place));
        let place = place.or_else(|| self.layout.folders.first().cloned()).unwrap_or_default();
        let install = self.in_folder(host, &place, state.record_as_locked(self.name), scope, store);
        let mut pair = Pair::new(self.name, host, self.layout.folders.clone(), install);
        pair.is_wanted = self.reaches(host, scope);
        let is_named = self.locked.request.hosts.contains(&host);
        let advisor = Advisor { scope, host };
        let parts = plugin.map(|plugin| plugin.parts_in(scope, self.name, host, is_named));
        match parts {
            _ if !pair.is_wanted || !place.exists() => pair.give_up(advisor.missing(pair.is_wanted)),
            None => {
                let cause = "its folder differs from the lock, and the store lacks it, so its parts are not known";
                let fix = format!("run {}", scope.command("sync"));
                pair.give_up(Remark::new(RemarkSeverity::Warning, RemarkCode::PartEdited, cause).fix(fix));
            }
            Some(ref parts) if host.target().is_some() => pair.remarks = remarks_on(&advisor, parts),
            Some(_) => {}
        }
        let is_settled = host.target().is_some() || !pair.remarks.is_empty();
        Pair { is_settled, plugin: parts.filter(|_| pair.is_wanted), ..pair }
    }

    /// All that can be checked of a routed skill is the copy that the router serves.
    fn routed_pair(&self, host: Host, scope: &Scope, held: Option<&InstallRecord>, store: &Store) -> Result<Pair> {
        let served =
            held.and_then(InstallRecord::behind_router).map(|address| store.get(address)).transpose()?.flatten();
        let install = match (self.installs.get(host.id()), held.zip(served.as_ref())) {
            (Some(receipt), Some((held, served))) if served.digest_without_litter() == held.base => {
                Ok(Install { receipt: receipt.clone(), rehashed: None, folder: None })
            }
            (Some(_), Some(_)) => Err(Unreceipted::Edited),
            _ => Err(Unreceipted::NotByAPlan),
        };
        let asks = || format!("{} shows whether the router finds it", scope.command("find REQUEST"));
        let mut pair = Pair::new(self.name, host, Vec::new(), install);
        pair.give_up(match served {
            Some(_) => Remark::new(
                RemarkSeverity::Note,
                RemarkCode::Routed,
                "it is behind the router, and a probe starts no MCP server",
            )
            .fix(connection::advice(scope, host).unwrap_or_else(asks)),
            None => Remark::new(RemarkSeverity::Failure, RemarkCode::Missing, "the router does not have it")
                .fix(format!("run {}", scope.command("sync"))),
        });
        Ok(Pair { is_routed: true, is_settled: true, ..pair })
    }

    fn pair(&self, host: Host, scope: &Scope, state: &State, store: &Store) -> Result<Pair> {
        let held = state.record_as_locked(self.name);
        if self.is_routed_for(host) {
            return self.routed_pair(host, scope, held, store);
        }
        let (install, export_target) = match scope.folders_for(host, &self.locked.request.folders).first() {
            Some(folder) => (self.in_folder(host, &folder.join(self.name.as_str()), held, scope, store), None),
            None => {
                let export_targets = ExportTarget::scan(scope, state, self.name, Some(&self.locked.request))?;
                let export_target =
                    export_targets.into_iter().find(|export_target| export_target.wanted_by.contains(&host));
                (self.exported(host, export_target.as_ref(), held), export_target)
            }
        };
        let is_wanted = self.reaches(host, scope);
        Ok(Pair { export_target, is_wanted, ..Pair::new(self.name, host, self.layout.copies(), install) })
    }

    /// The install that `host` finds at `place`. It may have been made for another host that reads the same folder.
    fn in_folder(
        &self,
        host: Host,
        place: &Path,
        held: Option<&InstallRecord>,
        scope: &Scope,
        store: &Store,
    ) -> Result<Install, Unreceipted> {
        let shared = || {
            let receipt = self.installs.values().find(|receipt| receipt.target() == scope.show(place))?;
            Some(receipt.clone().for_host(host.id(), host.selection()))
        };
        let receipt = self.installs.get(host.id()).cloned().or_else(shared);
        let (receipt, held) = receipt.zip(held).ok_or(Unreceipted::NotByAPlan)?;
        let folder = real_path(place);
        let base = held.base_at(&scope.shorten(&folder));
        // A live skill's folder has been read for the lock already.
        let is_live = self.layout.source.as_ref() == Some(&folder);
        if !is_live && (!self.layout.folders.contains(&folder) || !has_digest(&folder, base, store)) {
            return Err(Unreceipted::Edited);
        }
        Ok(Install { receipt, rehashed: Some(base), folder: Some(folder) })
    }

    /// The install that a target which reads no folder has at `export_target`.
    fn exported(
        &self,
        host: Host,
        export_target: Option<&ExportTarget>,
        held: Option<&InstallRecord>,
    ) -> Result<Install, Unreceipted> {
        let export_target = export_target.ok_or(Unreceipted::NotByAPlan)?;
        let given = held.and_then(|held| held.exports.get(host.id()));
        match (self.installs.get(host.id()).zip(given), export_target.path_state) {
            (Some((receipt, given)), PathState::Clean) if export_target.now == Some(given.digest) => {
                let rehashed = export_target.now.filter(|_| !matches!(export_target.place, ExportLocation::Api(_)));
                Ok(Install { receipt: receipt.clone(), rehashed, folder: None })
            }
            (Some(_), _) | (None, PathState::Edited) => Err(Unreceipted::Edited),
            (None, _) => Err(Unreceipted::NotByAPlan),
        }
    }
}
