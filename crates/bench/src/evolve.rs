//! The loop: a search that is recorded beside one that is not, and a step beside one over a tenth of the events.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};
use skillhold_evolve::{Event, EventKind, RequestKey, SqliteUsage, UsageStore};
use skillhold_model::envelope::Uuid;

use crate::crowd::Labelled;
use crate::figure::{Amount, Figure};
use crate::stand::{BenchResult, Sample, Stand, median};
use crate::talk::Talk;
use crate::{KEEP_TEXT, ROUNDS, Setup, crowd};

const DATA: &str = "home/.local/share/skillhold";
const SEARCHES: usize = 500;
/// So many go to one server with no pause, so that what it writes after one answer delays the next.
const BURST: usize = 25;

pub(crate) fn measure(setup @ Setup { ours, tools, data, .. }: &Setup) -> BenchResult<Vec<Figure>> {
    let set = data.join("routing/toole");
    let source = tempfile::tempdir()?;
    let history = crowd::lines::<Labelled>(&set.join("history.jsonl"))?;
    let skills = crowd::copy(&set, source.path())?.len();
    let under = |policy: &str| {
        let stand = Stand::new(source.path())?;
        stand.run(ours, "add SOURCE --routed -a claude-code -y")?;
        stand.fetch_models(ours, tools)?;
        stand.run(ours, "index")?;
        stand.set_policy(policy).map(|()| stand)
    };
    let stands = [under("[evolve]\nkeep_days = 0\n")?, under("")?, under(KEEP_TEXT)?];
    let mut figures = recording(setup, &stands, skills, &history)?;
    figures.extend(stepping(setup, &stands[2], &history)?);
    Ok(figures)
}

fn events(stand: &Stand) -> BenchResult<Vec<Event>> {
    let mut events = Vec::new();
    SqliteUsage::open(&stand.path(DATA))?
        .scan(&scope(stand)?, 0, jiff::Timestamp::MIN, &mut |_, event| events.push(event))?;
    Ok(events)
}

fn scope(stand: &Stand) -> BenchResult<String> {
    Ok(fs_err::canonicalize(stand.path("project"))?.to_string_lossy().into_owned())
}

fn recording(
    Setup { ours, .. }: &Setup,
    stands: &[Stand; 3],
    skills: usize,
    history: &[Labelled],
) -> BenchResult<Vec<Figure>> {
    let requests = Vec::from_iter(history.iter().step_by(history.len() / SEARCHES).take(SEARCHES));
    let start = |stand: &Stand| Ok((Talk::start(stand.command(ours, "serve --quiet"))?, Vec::new()));
    let mut servers = stands.iter().map(start).collect::<BenchResult<Vec<_>>>()?;
    for _ in 0..ROUNDS {
        servers.iter_mut().for_each(|(_, rounds)| rounds.push(Sample::default()));
        for burst in requests.chunks(BURST) {
            for (server, rounds) in &mut servers {
                let seconds: f64 =
                    burst.iter().map(|one| server.find(&one.query, skills, "hybrid")).sum::<BenchResult<_>>()?;
                rounds.last_mut().into_iter().for_each(|round| round.seconds += seconds / SEARCHES as f64);
            }
        }
    }
    let all = ROUNDS * SEARCHES;
    let mut times = Vec::new();
    for (((server, rounds), stand), expected) in servers.into_iter().zip(stands).zip([(0, 0), (all, 0), (all, all)]) {
        server.end()?;
        let events = events(stand)?;
        let kept = (events.len(), events.iter().filter_map(Event::request).count());
        if kept != expected {
            return Err(format!("the events and texts are {kept:?}, and should be {expected:?}").into());
        }
        times.push(median(rounds));
    }
    let (unrecorded, recorded) = times.split_first().ok_or("there was no server")?;
    let names = ["`find_skill` with meaning, recorded", "`find_skill` with meaning, recorded with its text"];
    let figure = |(what, own): (&str, &Sample)| Figure::new(what, *own).beside("Unrecorded", *unrecorded).at_most(1.1);
    Ok(names.into_iter().zip(recorded).map(figure).collect())
}

/// A scripted agent tries the first match, and then the skill that the request needs.
fn play(server: &mut Talk, Labelled { query, relevant }: &Labelled) -> BenchResult<()> {
    let (search, _) = server.call("find_skill", &json!({ "request": query }))?;
    let id = search.get("correlation_id");
    let needed = relevant.first().map(String::as_str);
    let wrong = search.pointer("/data/matches/0/name").and_then(Value::as_str).filter(|top| Some(*top) != needed);
    let last = (needed, if needed.is_some() { "success" } else { "no_skill" });
    for (name, outcome) in wrong.map(|top| (Some(top), "wrong_skill")).into_iter().chain([last]) {
        name.map(|name| server.call("load_skill", &json!({ "name": name, "correlation_id": id }))).transpose()?;
        server.call("report_outcome", &json!({ "correlation_id": id, "outcome": outcome }))?;
    }
    Ok(())
}

/// Writes `count` events, as copies of `played` in which every request is a new one.
fn multiply(stand: &Stand, played: &[Event], count: usize) -> BenchResult<()> {
    let usage_store = SqliteUsage::create(&stand.path(DATA))?;
    let scope = scope(stand)?;
    let mut ids = HashMap::new();
    for (number, mut event) in played.iter().cycle().take(count).cloned().enumerate() {
        if let EventKind::Find(search) = &mut event.kind {
            let word = String::from_iter(number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'q')));
            search.request.iter_mut().for_each(|request| request.extend([" ", &word]));
            search.request_key = RequestKey::of(&BTreeSet::from([word]));
            ids.insert(event.correlation_id, Uuid::new_v4());
        }
        event.correlation_id = *ids.get(&event.correlation_id).ok_or("an event has no search")?;
        usage_store.record(&scope, &[event], None)?;
    }
    Ok(())
}

fn stepping(Setup { ours, .. }: &Setup, stand: &Stand, history: &[Labelled]) -> BenchResult<[Figure; 3]> {
    stand.run(ours, "usage --forget")?;
    let mut server = Talk::start(stand.command(ours, "serve --quiet"))?;
    history.iter().try_for_each(|request| play(&mut server, request))?;
    server.end()?;
    let played = events(stand)?;
    let over = |count: usize| {
        stand.run(ours, "usage --forget --all")?;
        multiply(stand, &played, count)?;
        let step = |proposes: bool| {
            let (sample, output) = stand.time(&stand.command(ours, "evolve step --json"))?;
            let stepped: Value = serde_json::from_slice(&output.stdout)?;
            let has_passed = stepped.pointer("/hypotheses/0/status").is_some_and(|status| status == "passed");
            let is_whole = stepped.get("events") == Some(&count.into()) && has_passed == proposes;
            if is_whole { BenchResult::Ok(sample) } else { Err(format!("this is no whole step: {stepped}").into()) }
        };
        BenchResult::Ok([step(true)?, median((0..3).map(|_| step(false)).collect::<BenchResult<_>>()?)])
    };
    let [small_first, small_idle] = over(100_000)?;
    let [first, idle] = over(1_000_000)?;
    Ok([
        Figure::new("A first `evolve step` over 1,000,000 events", first).beside("100,000", small_first).in_line(),
        Figure::new("A step over them with nothing new", idle).beside("100,000", small_idle).in_line(),
        Figure::new("Memory for those steps", Amount::memory(first.then(idle).peak_kib))
            .under(Amount::Mebibytes(500.0)),
    ])
}
