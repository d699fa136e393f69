//! Starts a host against the recorder: once for its version, once for its own listing, and once
//! for as many skills as fit in a request.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde_json::{Value, json};
use skillhold_model::{Code, Error, Result};

use crate::agents::Mention;
use crate::mirror::Mirror;
use crate::stage::{ModelChoice, ProbeEnv};
use crate::start::{GREETING, record, unheeded};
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

/// All that a host showed of its skills. Each map is by the name in lower case.
#[derive(Debug)]
pub struct HostInspection {
    pub agent: Agent,
    pub started: HostStart,
    pub host_skills: HostSkills,
    /// The bytes of JSON in a first request, and in its catalog.
    pub request_bytes: usize,
    pub catalog_bytes: usize,
    pub(crate) listed: HashMap<String, Vec<ReportedSkill>>,
    /// What the listing calls each real folder, where it gives paths.
    names: HashMap<PathBuf, String>,
    pub(crate) faults: HashMap<PathBuf, String>,
    pub(crate) advertised: HashMap<String, Vec<ReportedSkill>>,
    pub(crate) delivered: HashMap<String, ReportedSkill>,
    /// What the host's tool answered, where it delivered nothing.
    pub(crate) refusals: HashMap<String, String>,
}

/// Finds out what `agent` makes of the skills at `roots`. It is asked for the bodies of those that
/// `wanted` picks among the host's skills.
pub fn inspect(
    around: &ProbeMachine,
    agent: Agent,
    roots: &[SkillRoot],
    wanted: impl Fn(&HostSkills, &HostSkill) -> bool,
) -> Result<HostInspection> {
    let stage = ProbeEnv::set(around, agent, roots, Mirror::default(), ModelChoice::Recorder)?;
    let driver = agent.driver();
    let host_skills = HostSkills::read(around, Some(agent), roots);
    let started = HostStart::of(&stage)?;
    let mut found = HostInspection {
        agent,
        started,
        host_skills: HostSkills::default(),
        request_bytes: 0,
        catalog_bytes: 0,
        listed: HashMap::new(),
        names: HashMap::new(),
        faults: HashMap::new(),
        advertised: HashMap::new(),
        delivered: HashMap::new(),
        refusals: HashMap::new(),
    };
    found.list(&stage)?;

    let mut asked: Vec<RequestedSkill<'_>> = host_skills
        .skills
        .iter()
        .filter(|skill| wanted(&host_skills, skill))
        .map(|skill| (found.name_of(skill), skill))
        .collect();
    asked.sort_by(|a, b| a.0.cmp(&b.0));
    asked.dedup_by(|a, b| a.0 == b.0);
    let has_tool = driver.facts().tool.is_some();
    let can_type = driver.call_by_hand(&stage, &[]).is_some();
    let (typed, called): (Vec<_>, Vec<_>) =
        asked.iter().partition(|(_, skill)| !has_tool || (can_type && skill.is_manual()));
    // A call costs a host time for each skill that it has, so many are asked for with the others left out.
    let are_many = asked.len() > MOST_ASKED;
    if are_many {
        found.summon(&stage, &[], false)?;
    }
    for (skills, by_hand) in [(called, false), (typed, true)] {
        found.summon_all(skills, |found, batch| {
            let names: Vec<&str> = batch.iter().map(|(name, _)| name.as_str()).collect();
            if !are_many {
                return found.summon(&stage, &names, by_hand);
            }
            let in_batch: HashSet<String> =
                batch.iter().flat_map(|(_, skill)| [skill.name.clone(), skill.folder_name()]).collect();
            let needed = host_skills
                .skills
                .iter()
                .filter(|skill| in_batch.contains(&skill.name) || in_batch.contains(&skill.folder_name()));
            let mirror = Mirror::of(needed.map(|skill| skill.real.clone()).collect());
            found.summon(&ProbeEnv::set(around, agent, roots, mirror, ModelChoice::Recorder)?, &names, by_hand)
        })?;
    }
    if found.catalog_bytes == 0 {
        found.summon(&stage, &[], false)?;
    }
    // Every host has skills of its own, so with no catalog to read, a skill's absence proves nothing.
    let is_all_off = !found.listed.is_empty() && found.listed.values().flatten().all(|skill| !skill.enabled);
    if found.advertised.is_empty() && found.delivered.is_empty() && !is_all_off {
        let error = Error::new(Code::Host, format!("`{}` sent no catalog of skills that we can read", agent.program()));
        return Err(
            error.hint(format!("see that its skills are on; Skillhold knows version {}", agent.tested_version()))
        );
    }
    Ok(HostInspection { host_skills, ..found })
}

impl HostInspection {
    fn list(&mut self, stage: &ProbeEnv<'_>) -> Result<()> {
        let listing = unheeded(stage, || self.agent.driver().list(stage))?;
        self.started.starts += 1;
        for skill in listing.skills {
            let mention = Mention { name: &skill.name, path: skill.path.as_deref(), text: "" };
            let heard = ReportedSkill { enabled: skill.enabled, ..ReportedSkill::of(&mention, stage) };
            if let Some(SkillOrigin::Folder(folder)) = &heard.origin {
                self.names.insert(folder.clone(), skill.name.clone());
            }
            self.listed.entry(skill.name.to_lowercase()).or_default().push(heard);
        }
        for (path, reason) in listing.faults {
            if let SkillOrigin::Folder(folder) = stage.origin(&path) {
                self.faults.insert(folder, stage.unstaged(&reason));
            }
        }
        Ok(())
    }

    /// What the host calls `skill`, in the host's own letter case.
    pub(crate) fn name_of(&self, skill: &HostSkill) -> String {
        if let Some(name) = self.names.get(&skill.real) {
            return name.clone();
        }
        let name = if self.agent == Agent::Claude { skill.folder_name() } else { skill.name.clone() };
        self.listed.get(&name).and_then(|listed| listed.first()).map_or(name, |listed| listed.name.clone())
    }

    /// Has `summon` ask for all of `skills`, a batch at a time. If a start runs out of room, the batches shrink.
    fn summon_all<'s>(
        &mut self,
        mut skills: Vec<&'s RequestedSkill<'s>>,
        summon: impl Fn(&mut Self, &[&RequestedSkill<'_>]) -> Result<()>,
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
            summon(self, &batch).or_else(|error| if error.code == Code::Host { Ok(()) } else { Err(error) })?;
            if bytes < LEAST_ROOM || count == 1 {
                continue;
            }
            let is_owed = |(name, _): &&RequestedSkill<'_>| {
                let name = name.to_lowercase();
                let is_there = matches!(self.listed.get(&name).map(Vec::as_slice), Some([skill]) if skill.enabled);
                is_there
                    && !self.delivered.contains_key(&name)
                    && self.refusals.get(&name).is_none_or(|said| is_assent(said))
            };
            let owed: Vec<_> = batch.into_iter().filter(is_owed).collect();
            if owed.len() * 4 > count {
                room = bytes / 2;
                skills.extend(owed);
            }
        }
        Ok(())
    }

    /// One start, in which the recorder or a person's prompt calls `names`.
    fn summon(&mut self, stage: &ProbeEnv<'_>, names: &[&str], by_hand: bool) -> Result<()> {
        let driver = self.agent.driver();
        let facts = driver.facts();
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
                self.delivered
                    .entry(delivery.name.to_lowercase())
                    .or_insert_with(|| ReportedSkill::of(delivery, stage));
            }
            for (index, said) in facts.wire.results(request) {
                self.refusals.extend(
                    names.get(index).map(|name| (name.to_lowercase(), format!("{:.400}", stage.unstaged(&said)))),
                );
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
                    self.advertised.entry(skill.name.to_lowercase()).or_default().push(ReportedSkill::of(skill, stage));
                }
            }
            std::mem::take(&mut calls)
        })
    }
}

/// Whether a tool's answer says that the body follows in a message of its own.
pub(crate) fn is_assent(said: &str) -> bool {
    said.starts_with("Launching skill") || said.contains("\" loaded ")
}

impl ReportedSkill {
    fn of(mention: &Mention<'_>, stage: &ProbeEnv<'_>) -> Self {
        let origin = mention.path.map(|path| stage.origin(path));
        Self { name: mention.name.to_owned(), origin, text: mention.text.to_owned(), enabled: true }
    }
}
