//! What counts as evidence, with a stand-in for the router.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use skillhold_model::envelope::Uuid;
use skillhold_model::{Code, Result, SkillName};

use crate::{
    Actor, ActorRole, Cycle, Event, EventKind, HypothesisStatus, ImportedKind, ImportedUse, LatestPrompt,
    LearningRules, Outcome, RecordHeader, ReplayAnswer, ReplayRequest, RequestKey, Revision, RevisionEntries,
    RevisionEntry, Ruling, SearchEvent, SkillCatalog, SkillFacts, SqliteUsage, StepReport, UnservedSkill, UsageStore,
};

/// It offers the skill that has learned a word of the request, and else `usual`.
struct StandIn;

fn name(text: &str) -> SkillName {
    SkillName::from_words(text).unwrap()
}

impl SkillCatalog for StandIn {
    fn facts(&self, _: &SkillName) -> Option<SkillFacts> {
        Some(SkillFacts { description: String::new(), routed: Some(true) })
    }

    fn words(&self, text: &str) -> BTreeSet<String> {
        text.split(' ').map(str::to_owned).collect()
    }

    fn boundaries(&self, _: &SkillName) -> Vec<String> {
        Vec::new()
    }

    fn elsewhere(&mut self, _: &[&str]) -> Vec<Option<UnservedSkill>> {
        Vec::new()
    }

    fn newer_version(&mut self, _: &SkillName) -> Option<RevisionEntry> {
        None
    }

    fn widens(&mut self, _: &RevisionEntry) -> Option<bool> {
        Some(false)
    }

    fn answers(&mut self, layer: &RevisionEntries, probes: &[ReplayRequest<'_>]) -> Result<Vec<ReplayAnswer>> {
        let answer = |probe: &ReplayRequest<'_>| {
            let mut lessons =
                layer.0.iter().filter_map(RevisionEntry::lesson).filter(|(own, _)| Some(*own) != probe.untaught);
            let taught = lessons.find(|(_, text)| !self.words(text).is_disjoint(&self.words(probe.request)));
            let offered = vec![taught.map_or(name("usual"), |(skill, _)| skill.clone())];
            ReplayAnswer { offered, fits: true, micros: 1, is_hybrid: false }
        };
        Ok(probes.iter().map(answer).collect())
    }
}

/// `consumer` is offered `usual` for `request`, and says that `rare` worked.
fn complain(usage_store: &SqliteUsage, consumer: &str, request: &str, at: Timestamp) {
    let search = SearchEvent {
        request_key: RequestKey::of(&StandIn.words(request)),
        request: Some(request.into()),
        offered: vec![name("usual")],
        companions: Vec::new(),
        fits: true,
        micros: 1,
        experiment: None,
        cohort: None,
    };
    let correlation_id = Uuid::new_v4();
    let skill = Some(name("rare"));
    for kind in [EventKind::Find(search), EventKind::Feedback { outcome: Outcome::Success, skill, note: None }] {
        let actor = Actor::new(ActorRole::Consumer, consumer);
        usage_store
            .record("here", &[Event { at, actor, revision: Revision::base_id(), correlation_id, kind }], None)
            .unwrap();
    }
}

fn complaints(requests: impl Iterator<Item = (&'static str, String)>) -> Arc<SqliteUsage> {
    let usage_store = Arc::new(SqliteUsage::in_memory().unwrap());
    requests.for_each(|(consumer, request)| complain(&usage_store, consumer, &request, Timestamp::now()));
    usage_store
}

fn alike(consumer: &'static str) -> impl Iterator<Item = (&'static str, String)> {
    (0..30).map(move |at| (consumer, format!("tides {consumer}{at}")))
}

fn cycle(usage_store: &Arc<SqliteUsage>, least_consumers: usize, promoter: Option<&str>) -> Cycle {
    let rules = LearningRules {
        stamp: RecordHeader::of("test"),
        window: SignedDuration::from_hours(24),
        retention: SignedDuration::from_hours(48),
        least_consumers,
        out_of_scope: Vec::new(),
        guardrails: Vec::new(),
        promoter: promoter.map(str::to_owned),
        goes_live: false,
    };
    Cycle::open(usage_store.clone(), "here".into(), None, rules).unwrap()
}

fn step(usage_store: &Arc<SqliteUsage>, least_consumers: usize) -> StepReport {
    cycle(usage_store, least_consumers, Some("a rule")).step(&mut StandIn, true).unwrap()
}

#[test]
fn a_replay_gives_no_credit_for_requests_that_were_learned_by_heart() {
    let stepped = step(&complaints((0..30).map(|at| ("one", format!("word{at}")))), 1);
    assert_eq!((stepped.hypotheses[0].status, stepped.decisions.len()), (HypothesisStatus::Failed, 0));
    assert!(stepped.experiments[0].reason.contains("wins 0 and loses 0"), "{}", stepped.experiments[0].reason);
    assert_eq!(step(&complaints(alike("one")), 1).hypotheses[0].status, HypothesisStatus::Promoted);
}

#[test]
fn where_two_consumers_must_agree_one_cannot_teach_anything() {
    let alone = step(&complaints(alike("one")), 2);
    assert_eq!((alone.pressures, alone.hypotheses.len()), (0, 0));
    assert_eq!(step(&complaints(alike("one").chain(alike("two"))), 2).hypotheses[0].status, HypothesisStatus::Promoted);
}

#[test]
fn evidence_ages_out_of_the_window_and_then_out_of_the_record() {
    let usage_store = Arc::new(SqliteUsage::in_memory().unwrap());
    let ago = |hours| Timestamp::now() - SignedDuration::from_hours(hours);
    for hours in [72, 36] {
        alike("one").for_each(|(consumer, request)| complain(&usage_store, consumer, &request, ago(hours)));
    }
    complain(&usage_store, "one", "tides today", ago(1));
    assert_eq!((step(&usage_store, 1).events, step(&usage_store, 1).pressures), (2, 0));
    for now in [ago(24), ago(0)] {
        usage_store.expire(crate::Retention { now, keep: SignedDuration::from_hours(24) }).unwrap();
    }
    assert_eq!(usage_store.forget(Some("here"), false).unwrap(), 62);
}

#[test]
fn what_is_imported_expires_by_its_own_time_though_newer_events_came_first() {
    let usage_store = complaints(alike("one").take(1));
    let ago = |hours| Timestamp::now() - SignedDuration::from_hours(hours);
    let expire = || {
        for now in [ago(24), ago(0)] {
            usage_store.expire(crate::Retention { now, keep: SignedDuration::from_hours(24) }).unwrap();
        }
    };
    let old = Event { at: ago(72), ..usage_store.event("here", 1).unwrap().unwrap() };
    usage_store.record("here", &[old], Some("imported")).unwrap();
    expire();
    assert_eq!([1, 3].map(|number| usage_store.event("here", number).unwrap().is_some()), [true, false]);

    let [old, new] = [72, 1].map(|hours| ImportedUse { at: ago(hours), host: "a".into(), kind: ImportedKind::Session });
    usage_store.add_imported("here", [&old, &new]).unwrap();
    expire();
    assert_eq!(usage_store.imported("here", Timestamp::MIN).unwrap(), BTreeSet::from([new]));

    usage_store.set_prompt("here", &LatestPrompt { at: ago(72), session: None, text: None }).unwrap();
    assert!(usage_store.unanswered_prompt("here").unwrap().is_some());
    expire();
    assert!(usage_store.unanswered_prompt("here").unwrap().is_none());
}

#[test]
fn neither_the_daimon_nor_a_consumer_nor_a_silent_policy_promotes() {
    let usage_store = complaints(alike("one"));
    let mut cycle = cycle(&usage_store, 1, None);
    let id = cycle.step(&mut StandIn, true).unwrap().awaiting.remove(0);
    for role in [ActorRole::Daimon, ActorRole::Consumer, ActorRole::System, ActorRole::Policy] {
        for forces in [false, true] {
            let refusal = cycle.decide(&id, Ruling::Promote, Actor::new(role, "x"), None, forces).unwrap_err();
            assert_eq!(refusal.code, Code::Denied);
        }
    }
    let decision = cycle.decide(&id, Ruling::Promote, Actor::new(ActorRole::Human, "x"), None, false).unwrap();
    assert_ne!(decision.revision, Revision::base_id());
}

#[test]
fn of_two_turns_from_one_history_only_the_first_is_kept() {
    let usage_store = complaints(alike("one"));
    let [mut first, mut second] = [Some("a rule"), None].map(|promoter| cycle(&usage_store, 1, promoter));
    let promoted = first.step(&mut StandIn, true).unwrap().revision;
    second.step(&mut StandIn, true).unwrap();
    first.save().unwrap();
    assert_eq!(second.save().unwrap_err().code, Code::StalePlan);
    assert_eq!(cycle(&usage_store, 1, None).current.id, promoted);
}
