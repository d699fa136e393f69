//! What counts as evidence, with a stand-in for the router.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use skillhold_model::envelope::Uuid;
use skillhold_model::{Code, Result, SkillName};

use crate::{
    Actor, Annals, Answer, Catalog, Cycle, Deed, Elsewhere, Entry, Event, Facts, Layer, Outcome, Probe, RequestKey,
    Revision, Role, Rules, Ruling, Search, Sqlite, Stamp, Status, Stepped,
};

/// It offers the skill that has learned a word of the request, and else `usual`.
struct StandIn;

fn name(text: &str) -> SkillName {
    SkillName::from_words(text).unwrap()
}

impl Catalog for StandIn {
    fn facts(&self, _: &SkillName) -> Option<Facts> {
        Some(Facts { description: String::new(), routed: Some(true) })
    }

    fn words(&self, text: &str) -> BTreeSet<String> {
        text.split(' ').map(str::to_owned).collect()
    }

    fn boundaries(&self, _: &SkillName) -> Vec<String> {
        Vec::new()
    }

    fn elsewhere(&mut self, _: &[&str]) -> Vec<Option<Elsewhere>> {
        Vec::new()
    }

    fn newer_version(&mut self, _: &SkillName) -> Option<Entry> {
        None
    }

    fn widens(&mut self, _: &Entry) -> Option<bool> {
        Some(false)
    }

    fn answers(&mut self, layer: &Layer, probes: &[Probe<'_>]) -> Result<Vec<Answer>> {
        let answer = |probe: &Probe<'_>| {
            let mut lessons = layer.0.iter().filter_map(Entry::lesson).filter(|(own, _)| Some(*own) != probe.untaught);
            let taught = lessons.find(|(_, text)| !self.words(text).is_disjoint(&self.words(probe.request)));
            let offered = vec![taught.map_or(name("usual"), |(skill, _)| skill.clone())];
            Answer { offered, fits: true, micros: 1, is_hybrid: false }
        };
        Ok(probes.iter().map(answer).collect())
    }
}

/// `consumer` is offered `usual` for `request`, and says that `rare` worked.
fn complain(annals: &Sqlite, consumer: &str, request: &str, at: Timestamp) {
    let search = Search {
        request_key: RequestKey::of(&StandIn.words(request)),
        request: Some(request.into()),
        offered: vec![name("usual")],
        companions: Vec::new(),
        fits: true,
        micros: 1,
        experiment: None,
        cohort: None,
    };
    let (correlation_id, skill) = (Uuid::new_v4(), Some(name("rare")));
    for deed in [Deed::Find(search), Deed::Feedback { outcome: Outcome::Success, skill, note: None }] {
        let actor = Actor::new(Role::Consumer, consumer);
        annals
            .record("here", &[Event { at, actor, revision: Revision::base_id(), correlation_id, deed }], None)
            .unwrap();
    }
}

fn complaints(requests: impl Iterator<Item = (&'static str, String)>) -> Sqlite {
    let annals = Sqlite::in_memory().unwrap();
    requests.for_each(|(consumer, request)| complain(&annals, consumer, &request, Timestamp::now()));
    annals
}

fn alike(consumer: &'static str) -> impl Iterator<Item = (&'static str, String)> {
    (0..30).map(move |at| (consumer, format!("tides {consumer}{at}")))
}

fn cycle<'a>(annals: &'a Sqlite, least_consumers: usize, promoter: Option<&str>) -> Cycle<'a> {
    let rules = Rules {
        stamp: Stamp::of("test"),
        window: SignedDuration::from_hours(24),
        retention: SignedDuration::from_hours(48),
        least_consumers,
        out_of_scope: Vec::new(),
        guardrails: Vec::new(),
        promoter: promoter.map(str::to_owned),
        goes_live: false,
    };
    Cycle::open(annals, "here".into(), None, rules).unwrap()
}

fn step(annals: &Sqlite, least_consumers: usize) -> Stepped {
    cycle(annals, least_consumers, Some("a rule")).step(&mut StandIn, true).unwrap()
}

#[test]
fn a_replay_gives_no_credit_for_requests_that_were_learned_by_heart() {
    let stepped = step(&complaints((0..30).map(|at| ("one", format!("word{at}")))), 1);
    assert_eq!((stepped.hypotheses[0].status, stepped.decisions.len()), (Status::Failed, 0));
    assert!(stepped.experiments[0].reason.contains("wins 0 and loses 0"), "{}", stepped.experiments[0].reason);
    assert_eq!(step(&complaints(alike("one")), 1).hypotheses[0].status, Status::Promoted);
}

#[test]
fn where_two_consumers_must_agree_one_cannot_teach_anything() {
    let alone = step(&complaints(alike("one")), 2);
    assert_eq!((alone.pressures, alone.hypotheses.len()), (0, 0));
    assert_eq!(step(&complaints(alike("one").chain(alike("two"))), 2).hypotheses[0].status, Status::Promoted);
}

#[test]
fn evidence_ages_out_of_the_window_and_then_out_of_the_record() {
    let (annals, ago) = (Sqlite::in_memory().unwrap(), |hours| Timestamp::now() - SignedDuration::from_hours(hours));
    for hours in [72, 36] {
        alike("one").for_each(|(consumer, request)| complain(&annals, consumer, &request, ago(hours)));
    }
    complain(&annals, "one", "tides today", ago(1));
    assert_eq!((step(&annals, 1).events, step(&annals, 1).pressures), (2, 0));
    for now in [ago(24), ago(0)] {
        annals.expire(crate::Retention { now, keep: SignedDuration::from_hours(24) }).unwrap();
    }
    assert_eq!(annals.forget(Some("here"), false).unwrap(), 62);
}

#[test]
fn neither_the_daimon_nor_a_consumer_nor_a_silent_policy_promotes() {
    let annals = complaints(alike("one"));
    let mut cycle = cycle(&annals, 1, None);
    let id = cycle.step(&mut StandIn, true).unwrap().awaiting.remove(0);
    for role in [Role::Daimon, Role::Consumer, Role::System, Role::Policy] {
        for forces in [false, true] {
            let refusal = cycle.decide(&id, Ruling::Promote, Actor::new(role, "x"), None, forces).unwrap_err();
            assert_eq!(refusal.code, Code::Denied);
        }
    }
    let decision = cycle.decide(&id, Ruling::Promote, Actor::new(Role::Human, "x"), None, false).unwrap();
    assert_ne!(decision.revision, Revision::base_id());
}

#[test]
fn of_two_turns_from_one_history_only_the_first_is_kept() {
    let annals = complaints(alike("one"));
    let [mut first, mut second] = [Some("a rule"), None].map(|promoter| cycle(&annals, 1, promoter));
    let promoted = first.step(&mut StandIn, true).unwrap().revision;
    second.step(&mut StandIn, true).unwrap();
    first.save().unwrap();
    assert_eq!(second.save().unwrap_err().code, Code::StalePlan);
    assert_eq!(cycle(&annals, 1, None).current.id, promoted);
}
