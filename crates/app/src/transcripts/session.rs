//! Gathers the records of one session into turns.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use skillhold_install::Host;
use skillhold_model::limits;

use super::mention::{self, Mention};
use crate::hook::called;

/// One turn that loads more is a survey of the skills.
const MOST_LOADS: usize = 1000;
/// The router's, after the name of its server.
const SEARCH_TOOL: &str = "find_skill";
/// Claude Code and OpenCode put this before the folder of a skill whose text they have inserted.
const BASE_DIRECTORY: &str = "Base directory for this skill: ";

/// A prompt, and what was loaded before the next.
#[derive(Debug)]
pub(crate) struct Turn {
    pub host: Host,
    /// A copy of a session, as Claude Code makes for a fork, repeats its turns with the same times.
    pub at: Timestamp,
    /// Where the session works. It is empty if the transcript does not tell.
    pub folder: PathBuf,
    /// Whether it is the first of a session that a user began.
    pub opens_session: bool,
    /// What the user wrote, unless that names a skill, or the loads may be for another prompt.
    pub prompt: Option<String>,
    pub loads: Vec<(Timestamp, Mention)>,
    /// The host's list of skills for its model, if it came with this turn.
    listing: String,
}

impl Turn {
    /// The skills of the lines `- NAME: DESCRIPTION` in the host's list. A long list has names alone.
    pub(crate) fn listed(&self) -> impl Iterator<Item = Mention> {
        let names = self.listing.lines().filter_map(|line| line.strip_prefix("- ")?.split(' ').next());
        names.map(|name| Mention::Name(name.trim_end_matches(':').into()))
    }
}

pub(super) struct Session<'v> {
    host: Host,
    visit: &'v (dyn Fn(Turn) + Sync),
    /// The host's id for it, where one file has many.
    id: String,
    folder: PathBuf,
    /// Whether its prompts are an agent's, to a subagent.
    pub is_delegated: bool,
    turn: Option<Turn>,
    /// Codex writes it before the prompt, and Claude Code after.
    pub listing: String,
    /// Whether a load may now be for another request: for the agent's own search, or a prompt in a skipped line.
    is_past_prompt: bool,
    skipped: usize,
}

impl<'v> Session<'v> {
    pub(super) fn new(host: Host, visit: &'v (dyn Fn(Turn) + Sync)) -> Self {
        let (id, folder, listing) = Default::default();
        Self { host, visit, id, folder, is_delegated: false, turn: None, listing, is_past_prompt: false, skipped: 0 }
    }

    /// Goes on with the session `id`, if that is another.
    pub(super) fn switch_to(&mut self, id: String) {
        if id != self.id {
            self.end_turn();
            self.id = id;
        }
    }

    pub(super) fn enter(&mut self, folder: Option<&str>) {
        if let Some(folder) = folder.filter(|folder| Path::new(folder) != self.folder) {
            self.folder = folder.into();
        }
    }

    pub(super) fn prompt(&mut self, at: Timestamp, text: &str) {
        let opens_session = self.turn.is_none() && !self.is_delegated;
        self.end_turn();
        self.is_past_prompt = false;
        let named = called(self.host, text).map(|name| Mention::Name(name.into()));
        let loads = Vec::from_iter(named.chain(inserted_skill(text)).map(|mention| (at, mention)));
        let prompt = (loads.is_empty() && !self.is_delegated).then(|| text.to_owned());
        self.turn = Some(Turn { opens_session, prompt, loads, ..self.bare_turn(at) });
    }

    fn bare_turn(&self, at: Timestamp) -> Turn {
        let (prompt, loads, listing) = Default::default();
        Turn { host: self.host, at, folder: self.folder.clone(), opens_session: false, prompt, loads, listing }
    }

    fn end_turn(&mut self) {
        if let Some(turn) = self.turn.take() {
            (self.visit)(Turn { listing: std::mem::take(&mut self.listing), ..turn });
        }
    }

    pub(super) fn load(&mut self, at: Timestamp, mention: Mention) {
        let mut turn = self.turn.take().unwrap_or_else(|| self.bare_turn(at));
        turn.prompt.take_if(|_| self.is_past_prompt);
        if turn.loads.len() < MOST_LOADS && turn.loads.iter().all(|(_, other)| *other != mention) {
            turn.loads.push((at, mention));
        }
        self.turn = Some(turn);
    }

    /// Text that the host has put in the user's place.
    pub(super) fn insertion(&mut self, at: Timestamp, text: &str) {
        inserted_skill(text).into_iter().for_each(|mention| self.load(at, mention));
    }

    /// A call of `tool`. A large `input` is a file that is being written.
    pub(super) fn call(&mut self, at: Timestamp, tool: &str, input: Option<&RawValue>) {
        let input = input.map(RawValue::get).filter(|input| input.len() as u64 <= limits::REQUEST_BYTES.max);
        if let Some(input) = input.and_then(|input| serde_json::from_str::<Value>(input).ok()) {
            self.call_with(at, tool, &input);
        }
    }

    pub(super) fn call_with(&mut self, at: Timestamp, tool: &str, input: &Value) {
        self.is_past_prompt |= tool.ends_with(SEARCH_TOOL);
        mention::in_call(tool, input, &self.folder).into_iter().for_each(|mention| self.load(at, mention));
    }

    pub(super) fn skip(&mut self) {
        self.is_past_prompt = true;
        self.skipped += 1;
    }

    /// Returns how many lines were skipped.
    pub(super) fn end(mut self) -> usize {
        self.end_turn();
        self.skipped
    }
}

fn inserted_skill(text: &str) -> Option<Mention> {
    let folder = text.lines().find_map(|line| line.strip_prefix(BASE_DIRECTORY))?;
    Some(Mention::Path(Path::new(folder).join(skillhold_model::SKILL_MD)))
}

pub(super) fn parsed<'a, T: Deserialize<'a>>(json: &'a str) -> Option<T> {
    serde_json::from_str(json).ok()
}

/// Those elements of the JSON list `list` that are a `T`. They come one at a time, since a list of them all could take
/// many times the memory of its text.
pub(super) fn elements<'a, T: Deserialize<'a>>(list: Option<&'a RawValue>) -> impl Iterator<Item = T> {
    let mut rest = list.and_then(|list| list.get().strip_prefix('['));
    let next = move || {
        let mut values = serde_json::Deserializer::from_str(rest?).into_iter::<&RawValue>();
        let element = values.next()?.ok()?;
        rest = rest?.get(values.byte_offset()..)?.trim_start().strip_prefix(',');
        Some(element.get())
    };
    std::iter::from_fn(next).filter_map(parsed)
}

/// The texts in a message's list of parts.
pub(super) fn texts(parts: Option<&RawValue>) -> impl Iterator<Item = String> {
    #[derive(Deserialize)]
    struct Part {
        text: String,
    }
    elements::<Part>(parts).map(|part| part.text)
}

/// A message's content, which is a string or a list of parts. Of those, the user's is the first that is not in tags.
pub(super) fn text_of(content: Option<&RawValue>) -> String {
    let of_parts = || texts(content).min_by_key(|text| text.starts_with('<'));
    content.and_then(|content| parsed(content.get())).or_else(of_parts).unwrap_or_default()
}

/// What `text` has between `<tag>` and `</tag>`.
pub(super) fn tagged<'t>(text: &'t str, tag: &str) -> Option<&'t str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0)
}
