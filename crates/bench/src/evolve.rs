//! The loop: a search that is recorded beside one that is not, and a step beside one over a tenth of the events.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use skillhold_evolve::{Annals, Deed, Event, RequestKey, Sqlite};
use skillhold_model::envelope::Uuid;
use skillhold_route::model::Model;

use crate::stand::{Fallible, Sample, Stand, median};
use crate::talk::Talk;
use crate::{ROUNDS, Setup, crowd};

const KEEP_TEXT: &str = "[[rule]]\ncapability = 'telemetry.usage.record'\ndecision = 'allow'\n";
const DATA: &str = "home/.local/share/skillhold";
const SEARCHES: usize = 500;
/// So many go to one server with no pause, so that what it writes after one answer delays the next.
const BURST: usize = 25;
const EVENTS: [usize; 2] = [100_000, 1_000_000];

#[derive(Deserialize)]
struct Labelled {
    query: String,
    relevant: Vec<String>,
}

pub(crate) fn measure(setup @ Setup { ours, tools, .. }: &Setup, set: &Path) -> Fallible<()> {
    let (source, history) = (tempfile::tempdir()?, crowd::lines::<Labelled>(&set.join("history.jsonl"))?);
    let skills = crowd::copy(set, source.path())?;
    let under = |policy: &str| {
        let (stand, model) = (Stand::new(source.path())?, Model::in_cache(&tools.join("skillhold/cache")));
        stand.run(ours, "add SOURCE --routed -a claude-code -y")?;
        stand.time(stand.command(ours, "model fetch --from").arg(&model.folder))?;
        stand.run(ours, "index")?;
        fs_err::create_dir_all(stand.path("home/.config/skillhold"))?;
        fs_err::write(stand.path("home/.config/skillhold/policy.toml"), policy)?;
        Fallible::Ok(stand)
    };
    let stands = [under("[evolve]\nkeep_days = 0\n")?, under("")?, under(KEEP_TEXT)?];
    recording(setup, &stands, skills, &history)?;
    stepping(setup, &stands[2], &history)
}

fn events(stand: &Stand) -> Fallible<Vec<Event>> {
    let mut events = Vec::new();
    Sqlite::open(&stand.path(DATA))?
        .scan(&scope(stand)?, 0, jiff::Timestamp::MIN, &mut |_, event| events.push(event))?;
    Ok(events)
}

fn scope(stand: &Stand) -> Fallible<String> {
    Ok(fs_err::canonicalize(stand.path("project"))?.to_string_lossy().into_owned())
}

fn recording(Setup { ours, .. }: &Setup, stands: &[Stand; 3], skills: usize, history: &[Labelled]) -> Fallible<()> {
    let requests = Vec::from_iter(history.iter().step_by(history.len() / SEARCHES).take(SEARCHES));
    let start = |stand: &Stand| Ok((Talk::start(stand.command(ours, "serve --quiet"))?, Vec::new()));
    let mut servers = stands.iter().map(start).collect::<Fallible<Vec<_>>>()?;
    for _ in 0..ROUNDS {
        servers.iter_mut().for_each(|(_, rounds)| rounds.push(Sample::default()));
        for burst in requests.chunks(BURST) {
            for (server, rounds) in &mut servers {
                let seconds: f64 =
                    burst.iter().map(|one| server.find(&one.query, skills, "hybrid")).sum::<Fallible<_>>()?;
                rounds.last_mut().into_iter().for_each(|round| round.seconds += seconds / SEARCHES as f64);
            }
        }
    }
    println!("\n| A warm `find_skill` with meaning | Time | Times the first |\n|---|---|---|");
    let (mut first, all) = (None, ROUNDS * SEARCHES);
    let rows = [("Nothing is recorded", 0, 0), ("Events", all, 0), ("Events, with their text", all, all)];
    for (((server, rounds), stand), (name, kept, texts)) in servers.into_iter().zip(stands).zip(rows) {
        server.end()?;
        let (events, seconds) = (events(stand)?, median(rounds).seconds);
        if (events.len(), events.iter().filter_map(Event::request).count()) != (kept, texts) {
            return Err(format!("{name}: there are {} events", events.len()).into());
        }
        println!("| {name} | {:.2} ms | {:.3} |", seconds * 1e3, seconds / *first.get_or_insert(seconds));
    }
    Ok(())
}

/// A scripted agent tries the first match, and then the skill that the request needs.
fn play(server: &mut Talk, Labelled { query, relevant }: &Labelled) -> Fallible<()> {
    let (search, _) = server.call("find_skill", &json!({ "request": query }))?;
    let (id, needed) = (search.get("correlation_id"), relevant.first().map(String::as_str));
    let wrong = search.pointer("/data/matches/0/name").and_then(Value::as_str).filter(|top| Some(*top) != needed);
    let last = (needed, if needed.is_some() { "success" } else { "no_skill" });
    for (name, outcome) in wrong.map(|top| (Some(top), "wrong_skill")).into_iter().chain([last]) {
        name.map(|name| server.call("load_skill", &json!({ "name": name, "correlation_id": id }))).transpose()?;
        server.call("report_outcome", &json!({ "correlation_id": id, "outcome": outcome }))?;
    }
    Ok(())
}

/// Writes `count` events, as copies of `played` in which every request is a new one.
fn multiply(stand: &Stand, played: &[Event], count: usize) -> Fallible<()> {
    let (annals, scope, mut ids) = (Sqlite::create(&stand.path(DATA))?, scope(stand)?, HashMap::new());
    for (number, mut event) in played.iter().cycle().take(count).cloned().enumerate() {
        if let Deed::Find(search) = &mut event.deed {
            let word = String::from_iter(number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'q')));
            search.request.iter_mut().for_each(|request| request.extend([" ", &word]));
            search.request_key = RequestKey::of(&BTreeSet::from([word]));
            ids.insert(event.correlation_id, Uuid::new_v4());
        }
        event.correlation_id = *ids.get(&event.correlation_id).ok_or("an event has no search")?;
        annals.record(&scope, &[event], None)?;
    }
    Ok(())
}

fn stepping(Setup { ours, .. }: &Setup, stand: &Stand, history: &[Labelled]) -> Fallible<()> {
    stand.run(ours, "usage --forget")?;
    let mut server = Talk::start(stand.command(ours, "serve --quiet"))?;
    history.iter().try_for_each(|request| play(&mut server, request))?;
    server.end()?;
    let (played, mut first) = (events(stand)?, None);
    println!(
        "\n| Events | A first `evolve step` | Times the first | A step with nothing new | Times the first | Peak memory |"
    );
    println!("|---|---|---|---|---|---|");
    for count in EVENTS {
        stand.run(ours, "usage --forget --all")?;
        multiply(stand, &played, count)?;
        let step = |proposes: bool| {
            let (sample, output) = stand.time(&stand.command(ours, "evolve step --json"))?;
            let stepped: Value = serde_json::from_slice(&output.stdout)?;
            let has_passed = stepped.pointer("/hypotheses/0/status").is_some_and(|status| status == "passed");
            let is_whole = stepped.get("events") == Some(&count.into()) && has_passed == proposes;
            if is_whole { Fallible::Ok(sample) } else { Err(format!("this is no whole step: {stepped}").into()) }
        };
        let (fresh, idle) = (step(true)?, median((0..3).map(|_| step(false)).collect::<Fallible<_>>()?));
        let (first_fresh, first_idle) = *first.get_or_insert((fresh.seconds, idle.seconds));
        let (ratios, peak) =
            ([fresh.seconds / first_fresh, idle.seconds / first_idle], fresh.then(idle).peak_kib / 1024);
        println!("| {count} | {fresh} | {:.1} | {idle} | {:.1} | {peak} MiB |", ratios[0], ratios[1]);
    }
    Ok(())
}
