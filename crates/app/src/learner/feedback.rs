//! `feedback` and `report_outcome`.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use skillhold_evolve::{ActorRole, Episodes, Event, EventKind, JOINING, NumberedEvent, Outcome};
use skillhold_model::envelope::{Envelope, Provenance, Uuid};
use skillhold_model::{Code, Digest, Error, Result, SkillName, err, json, limits};

use crate::router::{FindOptions, RECORDED_MATCHES, Router, handle_of};

/// A report with no id is about a search that is this recent, among this many events.
const RECENT: SignedDuration = SignedDuration::from_hours(1);
const RECENT_EVENTS: u64 = 500;

#[derive(Debug, Clone)]
pub struct Feedback {
    pub outcome: Outcome,
    pub correlation_id: Option<Uuid>,
    /// A request to search for now, in place of an earlier search.
    pub request: Option<String>,
    pub skill: Option<String>,
    pub note: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct FeedbackReport {
    pub feedback: NumberedEvent,
    /// What all the reports on that search now say of each skill.
    pub skills: BTreeMap<SkillName, Outcome>,
    /// Its request, if that is kept. Without it nothing can be learned, and the report is only counted.
    pub request: Option<String>,
    /// The best matches of the search, if it is about one.
    #[serde(skip)]
    pub offered: Option<Vec<SkillName>>,
}

/// The same for a report that is sent again because its answer was lost. `earlier` are the events with its id.
fn identity(report: &Event, earlier: &[(u64, Event)]) -> String {
    let said = json::pretty(&report.kind);
    // One that names no skill is about the latest load, and so is another report after another load.
    let is_named = matches!(report.kind, EventKind::Feedback { skill: Some(_), .. });
    let bears = |kind: &EventKind| {
        matches!(kind, EventKind::Feedback { .. }) || !(is_named || matches!(kind, EventKind::Find(_)))
    };
    let before = earlier.iter().rfind(|(_, event)| bears(&event.kind) && json::pretty(&event.kind) != said);
    let id = report.correlation_id;
    let who = &report.actor.id;
    let before = before.map(|(number, _)| number);
    format!("{:.32}", Digest::of(format!("{id} {who} {before:?} {said}")))
}

/// Once this answers `ok`, the report is on the disk.
pub fn report(router: &mut Router<'_>, feedback: &Feedback) -> Envelope<FeedbackReport> {
    match take_report(router, feedback) {
        Ok(reported) => {
            let id = reported.feedback.id.clone();
            let event = &reported.feedback.event;
            let correlation = event.correlation_id;
            let source = Provenance::new("Skillhold usage", id, [event.revision.to_string()]);
            Envelope::found(correlation, reported, source, Vec::new(), 1.0)
        }
        Err(error) => Envelope::failed(feedback.correlation_id.unwrap_or_else(Uuid::new_v4), error),
    }
}

fn take_report(router: &mut Router<'_>, feedback: &Feedback) -> Result<FeedbackReport> {
    router.refresh()?;
    let cx = router.cx;
    router.policy().policy.require_sound()?;
    if !router.usage.records(router.policy()) {
        let error = err!(Denied, "nothing is recorded: the policy has `keep_days = 0`");
        return Err(error.hint("`skillhold permit list` shows where it is"));
    }
    let scope = router.usage.registered_loop_key()?;
    limits::REQUEST_BYTES.check(feedback.note.as_ref().map_or(0, String::len), "the note")?;
    let skill =
        feedback.skill.as_deref().filter(|name| !name.is_empty()).map(|name| handle_of(router, name)).transpose()?;
    let id = search_meant(router, feedback, &scope, skill.as_ref())?;
    let earlier = id.map(|id| router.usage.usage_store()?.episode(&scope, id)).transpose()?.unwrap_or_default();
    if earlier.first().is_some_and(|(_, event)| event.actor.id != router.actor.id) {
        let error = err!(Denied, "that search was made with another token");
        return Err(error.hint("report with the token that searched"));
    } else if earlier.is_empty() && skill.is_none() {
        let why = match id {
            Some(_) => "no search here has that correlation id",
            None => "there has been no search in the last hour",
        };
        return Err(Error::new(Code::NotFound, why).hint("give the id that the search gave, or name the skill"));
    }
    let note = feedback.note.as_deref().filter(|note| !note.trim().is_empty());
    let note = note.and_then(|note| router.usage.keepable(router.policy(), note));
    let kind = EventKind::Feedback { outcome: feedback.outcome, skill, note };
    let correlation_id = id.unwrap_or_else(Uuid::new_v4);
    let mut actor = router.actor.clone();
    if cx.ui.is_interactive() && actor.model_or_agent.is_none() {
        actor.role = ActorRole::Human;
    }
    let event = Event { at: Timestamp::now(), actor, revision: router.usage.revision_for(id)?, correlation_id, kind };
    let request = earlier.iter().find_map(|(_, event)| event.request().map(str::to_owned));
    let offered = earlier.iter().find_map(|(_, event)| match &event.kind {
        EventKind::Find(search) => Some(search.offered.clone()),
        _ => None,
    });
    let once = identity(&event, &earlier);
    let skills = outcomes_after(router, &scope, earlier, &event)?;
    if skills.is_empty() && feedback.outcome != Outcome::NoSkill {
        let error = err!(Usage, "that search found no skill that fits, and none was loaded after it");
        return Err(error.hint("name the skill, or report `no_skill`"));
    }
    let number = router.usage.usage_store()?.report(&scope, &event, &once)?;
    router.is_due_a_look = true;
    Ok(FeedbackReport { feedback: event.numbered(number), skills, request, offered })
}

/// The correlation id of the search that `feedback` is about: one that it names, one made now, or the latest.
fn search_meant(
    router: &mut Router<'_>,
    feedback: &Feedback,
    scope: &str,
    skill: Option<&SkillName>,
) -> Result<Option<Uuid>> {
    let searched = feedback.request.as_ref().map(|request| {
        let found = router.find(request, &FindOptions::plain(RECORDED_MATCHES, false));
        found.data().map(|_| found.correlation_id).map_err(Error::clone)
    });
    let known = feedback.correlation_id.or(searched.transpose()?);
    router.flush();
    if known.is_some() { Ok(known) } else { last_search(router, scope, skill) }
}

/// What will be said of each skill once `report` has followed the `earlier` events with its id.
fn outcomes_after(
    router: &Router<'_>,
    scope: &str,
    earlier: Vec<(u64, Event)>,
    report: &Event,
) -> Result<BTreeMap<SkillName, Outcome>> {
    let usage_store = router.usage.usage_store()?;
    let mut episodes = Episodes::default();
    let last = usage_store.last(scope)?;
    match earlier.first().map(|(number, _)| *number).filter(|first| last.saturating_sub(*first) < RECENT_EVENTS) {
        // A load that came without the id is among the events since.
        Some(first) => usage_store.scan(scope, first - 1, Timestamp::MIN, &mut |n, event| episodes.add(n, event))?,
        None => earlier.into_iter().for_each(|(number, event)| episodes.add(number, event)),
    }
    episodes.add(last + 1, report.clone());
    Ok(episodes.reported(report.correlation_id))
}

/// The latest search, if it is recent and either offered `skill` or still waits for its outcome.
fn last_search(router: &Router<'_>, scope: &str, skill: Option<&SkillName>) -> Result<Option<Uuid>> {
    let usage_store = router.usage.usage_store()?;
    let now = Timestamp::now();
    let mut last = None;
    let after = usage_store.last(scope)?.saturating_sub(RECENT_EVENTS);
    usage_store.scan(scope, after, now - RECENT, &mut |_, event| match event.kind {
        _ if event.actor.id != router.actor.id => {}
        EventKind::Find(search) => {
            let is_offered = skill.is_none_or(|skill| search.offered.contains(skill));
            last = (is_offered || now - JOINING < event.at).then_some((event.correlation_id, is_offered));
        }
        EventKind::Feedback { .. } => _ = last.take_if(|(id, is_offered)| *id == event.correlation_id && !*is_offered),
        _ => {}
    })?;
    Ok(last.map(|(id, _)| id))
}
