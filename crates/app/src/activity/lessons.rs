//! The prompts in transcripts that one load followed. They become events, from which the loop learns as from its own.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use skillhold_evolve::{Event, EventKind, SearchEvent};
use skillhold_install::{Host, Scope};
use skillhold_model::envelope::Uuid;
use skillhold_model::{Result, SkillName};

use crate::context::{Context, PolicyGate};
use crate::router::{FindOptions, RECORDED_MATCHES, Router};
use crate::transcripts::Turn;
use crate::usage::{UsageLog, days, local, loop_scope, task_in, unanswered_search};

/// As many as a replay uses.
const MOST_LESSONS: usize = 4000;
/// A load that was recorded this near to one in a transcript is the same one, as a hook or the router saw it.
const SAME_LOAD: SignedDuration = SignedDuration::from_secs(30);

struct Lesson {
    folder: PathBuf,
    prompt: String,
    skill: SkillName,
    loaded_at: Timestamp,
}

pub(super) struct Lessons {
    /// Where the window of evidence starts. `None` if no text may be kept.
    since: Option<Timestamp>,
    newest: BTreeMap<(Timestamp, Host), Lesson>,
}

impl Lessons {
    pub(super) fn new(usage: &UsageLog<'_>, keeps: bool) -> Self {
        let gate = usage.cx.gate();
        let window = Timestamp::now().saturating_sub(days(gate.policy.evolution.window_days()));
        // The loop of a project with no lock is the user's, which has other skills.
        let has_loop = loop_scope(usage.cx).kind == usage.cx.scope.kind;
        let since = window.unwrap_or(Timestamp::MIN).max(usage.kept_since());
        Self { since: (keeps && has_loop && usage.keeps_text(gate)).then_some(since), newest: BTreeMap::new() }
    }

    /// `loads` are those of `turn` that are of the scope's skills.
    pub(super) fn consider(&mut self, turn: Turn, loads: &[(Timestamp, &SkillName)]) {
        let Some(&(loaded_at, skill)) = loads.first() else { return };
        if self.since.is_none_or(|since| turn.at < since) || loads.iter().any(|(_, other)| *other != skill) {
            return;
        }
        if let Some(prompt) = turn.prompt.as_deref().and_then(task_in) {
            let lesson = Lesson { folder: turn.folder, prompt, skill: skill.clone(), loaded_at };
            self.newest.insert((turn.at, turn.host), lesson);
        }
        if self.newest.len() > MOST_LESSONS {
            self.newest.pop_first();
        }
    }

    /// Records each that is new as a search and a load, and returns how many. The search has what the router would
    /// offer, since the load may have been its own suggestion.
    pub(super) fn record(self, cx: &Context<'_>) -> Result<usize> {
        if self.newest.is_empty() {
            return Ok(0);
        }
        let usage = UsageLog::new(cx);
        let recorded = usage.times_of_use()?;
        let (key, revision) = (usage.registered_loop_key()?, usage.revision_for(None)?);
        let mut router = Router::new(cx)?;
        router.refresh()?;
        let mut gates = HashMap::new();
        let mut count = 0;
        cx.ui.working("Recording prompts");
        for ((at, host), Lesson { folder, prompt, skill, loaded_at }) in self.newest {
            let is_same = |time: &Timestamp| time.duration_since(loaded_at).abs() <= SAME_LOAD;
            if router.card_of(&skill).is_none() || recorded.get(&skill).is_some_and(|times| times.iter().any(is_same)) {
                continue;
            }
            // The project in which it was typed may forbid what the user's policy allows.
            let gate = gates.entry(folder).or_insert_with_key(|folder| {
                PolicyGate::load(&cx.settings, &Scope::new(folder, None, cx.scope.machine.clone()))
            });
            let Some(request) = usage.keepable(gate, &prompt) else { continue };
            let search = search(&mut router, request)?;
            let correlation_id = Uuid::new_v4();
            let event = |at, kind| Event {
                at,
                actor: local(Some(host.id())),
                revision: revision.clone(),
                correlation_id,
                kind,
            };
            let events = [event(at, EventKind::Find(search)), event(loaded_at, EventKind::Load { skill })];
            usage.usage_store()?.record(&key, &events, Some(&format!("import {key} {host} {at}")))?;
            count += 1;
        }
        Ok(count)
    }
}

fn search(router: &mut Router<'_>, request: String) -> Result<SearchEvent> {
    let answer = router.preview(&request, &FindOptions::plain(RECORDED_MATCHES, false));
    let found = answer.data().map_err(Clone::clone)?;
    let ranking = found.nearest.as_ref().unwrap_or(&found.matches);
    Ok(SearchEvent {
        offered: ranking.iter().map(|hit| hit.name.clone()).collect(),
        companions: ranking.first().map(|top| top.companions.clone()).unwrap_or_default(),
        fits: !found.matches.is_empty(),
        ..unanswered_search(Some(request))
    })
}
