//! Starts a host against the recorder: once for its version, once for its own listing, and once
//! for as many skills as fit in a request.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde_json::{Value, json};
use skillhold_model::{Code, Result, err};

use crate::agents::Mention;
use crate::mirror::Mirror;
use crate::stage::{ModelChoice, ProbeEnv};
use crate::start::{GREETING, record, unrecorded};
use crate::wire::{Turn, texts};
use crate::{Agent, HostSkill, HostSkills, HostStart, ProbeMachine, SkillOrigin, SkillRoot};

/// The bytes of bodies that one start is asked for at first.
const ROOM: usize = 2 << 20;
/// And the most skills.
const MOST_ASKED: usize = 400;
/// A start that was asked for less than this did not run out of room.
const LEAST_ROOM: usize = 128 << 10;

/// A skill whose body is wanted, and what the host calls it.
type RequestedSkill<'a> = (String, &'a HostSkill);

/// A skill as the host named it.
#[derive(Debug)]
pub(crate) struct ReportedSkill {
    pub name: String,
    pub origin: Option<SkillOrigin>,
    /// Its description or its body.
    pub text: String,
    pub enabled: bool,
}

/// All that a host showed of its skills.
#[derive(Debug)]
pub struct HostInspection {
    pub agent: Agent,
    pub started: HostStart,
    pub host_skills: HostSkills,
    /// The bytes of JSON in a first request, and in its catalog.
    pub request_bytes: usize,
    pub catalog_bytes: usize,
    pub(crate) seen: Reported,
}

/// Each map of skills is by the name in lower case.
#[derive(Debug, Default)]
pub(crate) struct Reported {
    pub listed: HashMap<String, Vec<ReportedSkill>>,
    /// What the listing calls each real folder, where it gives paths.
    names: HashMap<PathBuf, String>,
    /// `None` if the host lists no agents.
    agents: Option<Vec<String>>,
    pub faults: HashMap<PathBuf, String>,
    pub advertised: HashMap<String, Vec<ReportedSkill>>,
    pub delivered: HashMap<String, ReportedSkill>,
    /// What the host's tool answered, where it delivered nothing.
    pub refusals: HashMap<String, String>,
}

/// Finds out what `agent` makes of the skills at `roots`. It is asked for the bodies of those that
/// `wanted` picks among the host's skills.
pub fn inspect(
    machine: &ProbeMachine,
    agent: Agent,
    roots: &[SkillRoot],
    wanted: impl Fn(&HostSkills, &HostSkill) -> bool,
) -> Result<HostInspection> {
    let stage = agent.stage(machine, roots, Mirror::default(), ModelChoice::Recorder)?;
    let host_skills = HostSkills::read(machine, Some(agent), roots);
    let started = HostStart::of(&stage)?;
    let seen = Reported::default();
    let mut found =
        HostInspection { agent, started, host_skills: HostSkills::default(), request_bytes: 0, catalog_bytes: 0, seen };
    let namespaced = host_skills.skills.iter().filter(|skill| skill.is_namespaced);
    found.seen.names.extend(namespaced.map(|skill| (skill.real.clone(), skill.name.clone())));
    found.list(&stage)?;

    let picked = host_skills.skills.iter().filter(|skill| wanted(&host_skills, skill));
    let mut asked = Vec::from_iter(picked.map(|skill| (found.name_of(skill), skill)));
    asked.sort_by(|a, b| a.0.cmp(&b.0));
    asked.dedup_by(|a, b| a.0 == b.0);
    let has_tool = agent.facts().tool.is_some();
    let can_type = agent.driver().call_by_hand(&stage, &[]).is_some();
    let (typed, called): (Vec<_>, Vec<_>) =
        asked.iter().partition(|(_, skill)| !has_tool || (can_type && skill.is_manual()));
    // A call costs a host time for each skill that it has, so many are asked for with the others left out.
    let are_many = asked.len() > MOST_ASKED;
    if are_many {
        found.load(&stage, &[], false)?;
    }
    for (skills, by_hand) in [(called, false), (typed, true)] {
        found.request_in_batches(skills, |found, batch| {
            let names: Vec<&str> = batch.iter().map(|(name, _)| name.as_str()).collect();
            if !are_many {
                return found.load(&stage, &names, by_hand);
            }
            let in_batch: HashSet<String> =
                batch.iter().flat_map(|(_, skill)| [skill.name.clone(), skill.folder_name()]).collect();
            let is_needed =
                |skill: &&HostSkill| in_batch.contains(&skill.name) || in_batch.contains(&skill.folder_name());
            let mirror =
                Mirror::of(host_skills.skills.iter().filter(is_needed).map(|skill| skill.real.clone()).collect());
            found.load(&agent.stage(machine, roots, mirror, ModelChoice::Recorder)?, &names, by_hand)
        })?;
    }
    if found.catalog_bytes == 0 {
        found.load(&stage, &[], false)?;
    }
    // Every host has skills of its own, so with no catalog to read, a skill's absence proves nothing.
    let is_all_off = !found.seen.listed.is_empty() && found.seen.listed.values().flatten().all(|skill| !skill.enabled);
    if found.seen.advertised.is_empty() && found.seen.delivered.is_empty() && !is_all_off {
        let error = err!(Host, "`{}` sent no catalog of skills that we can read", agent.program());
        let version = agent.facts().version;
        return Err(error.hint(format!("see that its skills are on; Skillhold knows version {version}")));
    }
    Ok(HostInspection { host_skills, ..found })
}

impl HostInspection {
    /// Whether the host's own listing has a skill or a command `name` that is switched on.
    pub fn lists(&self, name: &str) -> bool {
        self.seen.listed.get(&name.to_lowercase()).is_some_and(|listed| listed.iter().any(|one| one.enabled))
    }

    /// `None` if the host lists no agents.
    pub fn lists_agent(&self, name: &str) -> Option<bool> {
        self.seen.agents.as_ref().map(|agents| agents.iter().any(|agent| agent.eq_ignore_ascii_case(name)))
    }

    fn list(&mut self, stage: &ProbeEnv<'_>) -> Result<()> {
        let listing = unrecorded(stage, || self.agent.driver().list(stage))?;
        self.started.starts += 1;
        self.seen.agents = listing.agents;
        for skill in listing.skills {
            let mention = Mention { name: &skill.name, path: skill.path.as_deref(), text: "" };
            let reported = ReportedSkill { enabled: skill.enabled, ..ReportedSkill::of(&mention, stage) };
            if let Some(SkillOrigin::Folder(folder)) = &reported.origin {
                self.seen.names.insert(folder.clone(), skill.name.clone());
            }
            self.seen.listed.entry(skill.name.to_lowercase()).or_default().push(reported);
        }
        for (path, reason) in listing.faults {
            if let SkillOrigin::Folder(folder) = stage.origin(&path) {
                self.seen.faults.insert(folder, stage.unstaged(&reason));
            }
        }
        Ok(())
    }

    /// What the host calls `skill`, in the host's own letter case.
    pub(crate) fn name_of(&self, skill: &HostSkill) -> String {
        if let Some(name) = self.seen.names.get(&skill.real) {
            return name.clone();
        }
        let name = if self.agent == Agent::Claude { skill.folder_name() } else { skill.name.clone() };
        self.seen.listed.get(&name).and_then(|listed| listed.first()).map_or(name, |listed| listed.name.clone())
    }

    /// Has `load` ask for all of `skills`, a batch at a time. If a start runs out of room, the batches shrink.
    fn request_in_batches<'s>(
        &mut self,
        mut skills: Vec<&'s RequestedSkill<'s>>,
        load: impl Fn(&mut Self, &[&RequestedSkill<'_>]) -> Result<()>,
    ) -> Result<()> {
        let mut room = ROOM;
        while !skills.is_empty() {
            let mut bytes = 0;
            let mut count = 0;
            for (_, skill) in skills.iter().take(MOST_ASKED) {
                if count > 0 && bytes + skill.size() > room {
                    break;
                }
                bytes += skill.size();
                count += 1;
            }
            let batch: Vec<_> = skills.drain(..count).collect();
            // A start that goes wrong leaves its own skills unanswered, and spoils no others.
            match load(self, &batch) {
                Err(error) if error.code == Code::Host => tracing::debug!(skills = count, "a host start failed"),
                outcome => outcome?,
            }
            if bytes < LEAST_ROOM || count == 1 {
                continue;
            }
            let is_pending = |(name, _): &&RequestedSkill<'_>| {
                let name = name.to_lowercase();
                let is_there = matches!(self.seen.listed.get(&name).map(Vec::as_slice), Some([skill]) if skill.enabled);
                is_there
                    && !self.seen.delivered.contains_key(&name)
                    && self.seen.refusals.get(&name).is_none_or(|said| is_acknowledgement(said))
            };
            let pending: Vec<_> = batch.into_iter().filter(is_pending).collect();
            if pending.len() * 4 > count {
                room = bytes / 2;
                skills.extend(pending);
            }
        }
        Ok(())
    }

    /// One start, in which the recorder or a person's prompt calls `names`.
    fn load(&mut self, stage: &ProbeEnv<'_>, names: &[&str], by_hand: bool) -> Result<()> {
        let driver = self.agent.driver();
        let facts = self.agent.facts();
        let call = driver.call_by_hand(stage, names).filter(|_| by_hand).unwrap_or_else(|| driver.ask(stage, GREETING));
        let tool = facts.tool.filter(|_| !by_hand);
        let mut calls: Turn =
            names.iter().filter_map(|name| tool.map(|(tool, argument)| (tool, json!({ argument: name })))).collect();
        self.started.starts += 1;
        record(stage, &call, |request| {
            let texts = texts(request);
            let deliveries: Vec<Mention<'_>> = texts.iter().filter_map(|text| driver.delivery(text)).collect();
            // A body that is there before the call proves nothing about the call.
            for delivery in deliveries.iter().filter(|_| calls.is_empty()) {
                let reported = ReportedSkill::of(delivery, stage);
                // Claude Code names only the folder, which says nothing of its plugin.
                let folder = reported.origin.as_ref().and_then(SkillOrigin::folder);
                let known = folder.and_then(|folder| self.seen.names.get(folder));
                let name = known.filter(|_| self.agent == Agent::Claude).unwrap_or(&reported.name).to_lowercase();
                self.seen.delivered.entry(name).or_insert(reported);
            }
            for (index, said) in facts.wire.results(request) {
                let refusal = |name: &&str| (name.to_lowercase(), format!("{:.400}", stage.unstaged(&said)));
                self.seen.refusals.extend(names.get(index).map(refusal));
            }
            // A skill may quote a catalog.
            let mut own = texts.iter().filter(|text| driver.delivery(text).is_none());
            let Some(catalog) = own.find_map(|text| driver.catalog(text)) else { return Turn::new() };
            if self.catalog_bytes == 0 {
                self.catalog_bytes = json!(stage.unstaged(catalog.block)).to_string().len();
                self.request_bytes = stage.unstaged(&request.to_string()).len();
                self.started.model =
                    request.get("model").and_then(Value::as_str).filter(|name| *name != "m").map(str::to_owned);
                for skill in &catalog.skills {
                    let namesakes = self.seen.advertised.entry(skill.name.to_lowercase()).or_default();
                    namesakes.push(ReportedSkill::of(skill, stage));
                }
            }
            std::mem::take(&mut calls)
        })
    }
}

/// Whether a tool's answer says that the body follows in a message of its own.
pub(crate) fn is_acknowledgement(said: &str) -> bool {
    said.starts_with("Launching skill") || said.contains("\" loaded ")
}

impl ReportedSkill {
    fn of(mention: &Mention<'_>, stage: &ProbeEnv<'_>) -> Self {
        let origin = mention.path.map(|path| stage.origin(path));
        Self { name: mention.name.to_owned(), origin, text: mention.text.to_owned(), enabled: true }
    }
}
