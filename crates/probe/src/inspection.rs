//! Starts a host against the recorder: once for its version, once for its own listing, and once
//! for as many skills as fit in a request.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};
use skillhold_model::{Code, Error, Result};

use crate::agents::{Invocation, Mention};
use crate::fidelity::{self, Fidelity};
use crate::stage::{Model, Stage};
use crate::wire::{Turn, texts};
use crate::{Agent, Origin, Root, Shelf, Shelved, Surroundings, recorder};

/// The bytes of bodies, and the skills, that one start is asked for at first.
const ROOM: (usize, usize) = (2 << 20, 400);
/// A start that was asked for less than this did not run out of room.
const LEAST_ROOM: usize = 128 << 10;
const GREETING: &str = "hello";

/// How a host was started.
#[derive(Debug, Clone, Serialize)]
pub struct Started {
    pub program: &'static str,
    pub version: String,
    /// The model that it asked for, where that decides how many skills it sends.
    pub model: Option<String>,
    pub starts: usize,
    /// Whether loopback was its only network.
    pub isolated: bool,
    pub notes: Vec<String>,
}

/// A skill as the host named it.
#[derive(Debug)]
pub(crate) struct Heard {
    pub name: String,
    pub origin: Option<Origin>,
    /// Its description or its body.
    pub text: String,
    pub enabled: bool,
}

/// All that a host showed of its skills. Each map is by the name in lower case.
#[derive(Debug)]
pub struct Inspection {
    pub agent: Agent,
    pub started: Started,
    pub shelf: Shelf,
    /// The bytes of JSON in a first request, and in its catalog.
    pub request_bytes: usize,
    pub catalog_bytes: usize,
    pub(crate) listed: HashMap<String, Vec<Heard>>,
    pub(crate) faults: HashMap<PathBuf, String>,
    pub(crate) advertised: HashMap<String, Vec<Heard>>,
    pub(crate) delivered: HashMap<String, Heard>,
    /// What the host's tool answered, where it delivered nothing.
    pub(crate) refusals: HashMap<String, String>,
}

fn start<'a>(around: &'a Surroundings, agent: Agent, roots: &[Root]) -> Result<(Stage<'a>, Started)> {
    let stage = Stage::set(around, agent, roots, Model::Recorder)?;
    let ended = unheeded(&stage, agent, || stage.run(&["--version"], ""))?;
    let is_version = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.');
    let version = ended.stdout.split_whitespace().find(is_version).filter(|_| ended.code == Some(0));
    let version = version.ok_or_else(|| stage.puzzle("did not give its version", &ended))?.trim_end_matches('.');
    let (isolated, notes) = (stage.cell.is_isolated, stage.notes.clone());
    Ok((
        stage,
        Started {
            program: agent.program(),
            version: format!("{version:.40}"),
            model: None,
            starts: 1,
            isolated,
            notes,
        },
    ))
}

/// Runs `host` for what it prints. The recorder still answers, since a host may wait for it.
fn unheeded<T>(stage: &Stage<'_>, agent: Agent, host: impl FnOnce() -> T) -> T {
    recorder::record(&stage.cell.listener, agent.driver().facts().wire, |_| Turn::new(), host)
}

/// Starts the host with the recorder answering as `model` says. Fails if no request came.
fn record(
    stage: &Stage<'_>,
    agent: Agent,
    call: &Invocation,
    mut model: impl FnMut(&Value) -> Turn + Send,
) -> Result<()> {
    let mut was_asked = false;
    let model = |request: &Value| {
        was_asked = true;
        model(request)
    };
    let ended =
        recorder::record(&stage.cell.listener, agent.driver().facts().wire, model, || stage.run(&call.0, &call.1))?;
    if was_asked { Ok(()) } else { Err(stage.puzzle("sent no request to the recorder", &ended)) }
}

/// Finds out what `agent` makes of the skills at `roots`. It is asked for the bodies of those that
/// `wanted` picks from the shelf.
pub fn inspect(
    around: &Surroundings,
    agent: Agent,
    roots: &[Root],
    wanted: impl Fn(&Shelf, &Shelved) -> bool,
) -> Result<Inspection> {
    let (stage, started) = start(around, agent, roots)?;
    let (driver, shelf) = (agent.driver(), Shelf::read(around, roots));
    let mut found = Inspection {
        agent,
        started,
        shelf: Shelf::default(),
        request_bytes: 0,
        catalog_bytes: 0,
        listed: HashMap::new(),
        faults: HashMap::new(),
        advertised: HashMap::new(),
        delivered: HashMap::new(),
        refusals: HashMap::new(),
    };
    found.list(&stage)?;

    let mut asked: Vec<(String, &Shelved)> =
        shelf.skills.iter().filter(|skill| wanted(&shelf, skill)).map(|skill| (found.name_of(skill), skill)).collect();
    asked.sort_by(|a, b| a.0.cmp(&b.0));
    asked.dedup_by(|a, b| a.0 == b.0);
    let has_tool = driver.facts().tool.is_some();
    let can_type = driver.call_by_hand(&stage, &[]).is_some();
    let (typed, called): (Vec<_>, Vec<_>) =
        asked.iter().partition(|(_, skill)| !has_tool || (can_type && skill.is_manual()));
    for (skills, by_hand) in [(called, false), (typed, true)] {
        found.summon_all(
            &stage,
            skills.iter().map(|(name, skill)| (name.as_str(), skill.size())).collect(),
            by_hand,
        )?;
    }
    if found.catalog_bytes == 0 {
        found.summon(&stage, &[], false)?;
    }
    if found.catalog_bytes == 0 && found.listed.values().flatten().any(|skill| skill.enabled) {
        let error = Error::new(Code::Host, format!("`{}` sent no catalog of skills that we can read", agent.program()));
        return Err(
            error.hint(format!("see that its skills are on; Skillhold knows version {}", agent.tested_version()))
        );
    }
    Ok(Inspection { shelf, ..found })
}

impl Inspection {
    fn list(&mut self, stage: &Stage<'_>) -> Result<()> {
        let listing = unheeded(stage, self.agent, || self.agent.driver().list(stage))?;
        self.started.starts += 1;
        for skill in listing.skills {
            let mention = Mention { name: &skill.name, path: skill.path.as_deref(), text: "" };
            let heard = Heard { enabled: skill.enabled, ..Heard::of(&mention, stage) };
            self.listed.entry(skill.name.to_lowercase()).or_default().push(heard);
        }
        for (path, reason) in listing.faults {
            if let Origin::Folder(folder) = stage.origin(&path) {
                self.faults.insert(folder, stage.unstaged(&reason));
            }
        }
        Ok(())
    }

    /// What the host calls `skill`, in the host's own letter case.
    pub(crate) fn name_of(&self, skill: &Shelved) -> String {
        let name = if self.agent == Agent::Claude { skill.folder_name() } else { skill.name.clone() };
        self.listed.get(&name).and_then(|listed| listed.first()).map_or(name, |listed| listed.name.clone())
    }

    /// Asks for each of `skills`, a name and a size. If a start runs out of room, it asks for fewer at a time.
    fn summon_all(&mut self, stage: &Stage<'_>, mut skills: Vec<(&str, usize)>, by_hand: bool) -> Result<()> {
        let (mut room, most) = ROOM;
        while !skills.is_empty() {
            let mut bytes = 0;
            let fits = |(_, size): &&(&str, usize)| (bytes + size <= room).then(|| bytes += size).is_some();
            let count = skills.iter().take(most).take_while(fits).count().max(1);
            let batch: Vec<_> = skills.drain(..count).collect();
            let outcome = self.summon(stage, &batch.iter().map(|(name, _)| *name).collect::<Vec<_>>(), by_hand);
            if bytes < LEAST_ROOM || count == 1 || outcome.as_ref().is_err_and(|error| error.code != Code::Host) {
                outcome?;
                continue;
            }
            let is_owed = |(name, _): &(&str, usize)| {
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
    fn summon(&mut self, stage: &Stage<'_>, names: &[&str], by_hand: bool) -> Result<()> {
        let (agent, driver) = (self.agent, self.agent.driver());
        let facts = driver.facts();
        let call = driver.call_by_hand(stage, names).filter(|_| by_hand).unwrap_or_else(|| driver.ask(stage, GREETING));
        let tool = facts.tool.filter(|_| !by_hand);
        let mut calls: Turn =
            names.iter().filter_map(|name| tool.map(|(tool, argument)| (tool, json!({ argument: name })))).collect();
        self.started.starts += 1;
        record(stage, agent, &call, |request| {
            let texts = texts(request);
            let deliveries: Vec<Mention<'_>> = texts.iter().filter_map(|text| driver.delivery(text)).collect();
            // A body that is there before the call proves nothing about the call.
            for delivery in deliveries.iter().filter(|_| calls.is_empty()) {
                self.delivered.entry(delivery.name.to_lowercase()).or_insert_with(|| Heard::of(delivery, stage));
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
                    self.advertised.entry(skill.name.to_lowercase()).or_default().push(Heard::of(skill, stage));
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

impl Heard {
    fn of(mention: &Mention<'_>, stage: &Stage<'_>) -> Self {
        let origin = mention.path.map(|path| stage.origin(path));
        Self { name: mention.name.to_owned(), origin, text: mention.text.to_owned(), enabled: true }
    }
}

/// What a host sent in its first request.
#[derive(Debug)]
pub struct Overheard {
    pub agent: Agent,
    pub started: Started,
    texts: Vec<String>,
}

/// Starts `agent` with `arguments`, and with a copy of the real file `file` at `root`.
pub fn overhear(
    around: &Surroundings,
    agent: Agent,
    (root, file): (&Root, &Path),
    arguments: &[&str],
) -> Result<Overheard> {
    let (stage, mut started) = start(around, agent, &[])?;
    let copy = match root {
        Root::Home(usual) => stage.home.join(usual),
        Root::Project(inner) => stage.project.join(inner),
    };
    copy.parent().map_or(Ok(()), fs_err::create_dir_all)?;
    fs_err::copy(file, copy)?;
    let (own, input) = agent.driver().ask(&stage, GREETING);
    let call = (arguments.iter().map(|word| (*word).to_owned()).chain(own).collect(), input);
    let mut heard = Vec::new();
    record(&stage, agent, &call, |request| {
        heard.extend(texts(request).into_iter().map(|text| text.replace("\r\n", "\n")));
        Turn::new()
    })?;
    started.starts += 1;
    Ok(Overheard { agent, started, texts: heard })
}

impl Overheard {
    /// How much of `passage` was sent, going by where its first line is. With `None`, not even that.
    pub fn find(&self, passage: &str) -> Option<Fidelity> {
        let heading = passage.split_inclusive('\n').next()?;
        let sent = self.texts.iter().find_map(|text| text.get(text.find(heading)?..))?;
        // Other text follows it, which must not make up for what was lost.
        let lines: String = sent.split_inclusive('\n').take(passage.lines().count()).collect();
        Some(fidelity::body(passage, &lines))
    }
}
