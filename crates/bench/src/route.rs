//! The router: cold beside `skills list`, and warm beside bm25s and beside its own embedder.

use std::path::Path;
use std::time::Instant;

use serde_json::{Value, json};
use skillhold_route::Embedder;
use skillhold_route::model::Model;

use crate::stand::{Contender, Fallible, Sample, Stand, median};
use crate::talk::{MATCHES, Talk, expect_searched};
use crate::{ROUNDS, Setup, crowd};

const COLD_SKILLS: usize = 5000;
const WARM_SKILLS: usize = 100_000;
/// Every fifth of the published requests, which makes about 500.
const REQUEST_STEP: usize = 5;

pub(crate) fn measure(setup: &Setup, sets: &Path) -> Fallible<()> {
    let requests = crowd::requests(sets, REQUEST_STEP)?;
    cold(setup, sets, &requests)?;
    warm(setup, sets, &requests)
}

fn routed(ours: &Contender, sets: &Path, source: &Path, count: usize) -> Fallible<(Stand, Sample)> {
    crowd::write(sets, source, count)?;
    let stand = Stand::new(source)?;
    let install = stand.run(ours, "add SOURCE --routed -a claude-code -y")?;
    Ok((stand, install))
}

/// One whole process for each request, as a prompt hook starts it.
fn cold(Setup { ours, npm, corpus, .. }: &Setup, sets: &Path, requests: &[String]) -> Fallible<()> {
    let source = tempfile::tempdir()?;
    let ((our_stand, _), their_stand) = (routed(ours, sets, source.path(), COLD_SKILLS)?, Stand::new(corpus)?);
    their_stand.run(npm, "add SOURCE -a claude-code codex -y")?;
    their_stand.expect_installed(18)?;
    let mut samples = [const { Vec::new() }; 2];
    for request in requests.iter().step_by(requests.len() / ROUNDS).take(ROUNDS) {
        let (find, answer) = our_stand.time(our_stand.command(ours, "find --json --").arg(request))?;
        expect_searched(&serde_json::from_slice(&answer.stdout)?, COLD_SKILLS, "lexical")?;
        samples.iter_mut().zip([their_stand.run(npm, "list")?, find]).for_each(|(samples, run)| samples.push(run));
    }
    let [theirs, ours] = samples.map(median);
    println!("\n| From a cold start | Time | Times as fast |\n|---|---|---|");
    println!("| `skills list` over 18 skills | {theirs} | 1.0 |");
    println!("| `skillhold find` over 5,000 | {ours} | {:.1} |", theirs.seconds / ours.seconds);
    Ok(())
}

fn warm(Setup { ours, tools, .. }: &Setup, sets: &Path, requests: &[String]) -> Fallible<()> {
    let source = tempfile::tempdir()?;
    let (stand, install) = routed(ours, sets, source.path(), WARM_SKILLS)?;
    let peer = Contender::new(
        "bm25s",
        [tools.join("python/bin/python"), Path::new(env!("CARGO_MANIFEST_DIR")).join("bm25s_peer.py")],
    );
    let (mut peer, mut server) =
        (Talk::start(stand.command(&peer, "SOURCE"))?, Talk::start(stand.command(ours, "serve --quiet"))?);
    let mut batch = Talk::start(stand.command(ours, "find --batch - --quiet"))?;
    let mut ask_peer = |request: &str| {
        let (answer, _) = peer.ask(&json!({ "query": request, "limit": MATCHES }))?;
        Ok(answer.get("seconds").and_then(Value::as_f64).ok_or("bm25s gave no time")?)
    };
    let ask_batch = |request: &str| {
        let (answer, seconds) = batch.ask(&json!({ "query": request }))?;
        expect_searched(&answer, WARM_SKILLS, "lexical").map(|()| seconds)
    };
    let piped = side_by_side(requests, &mut ask_peer, ask_batch)?;
    let lexical = side_by_side(requests, ask_peer, |request| server.find(request, WARM_SKILLS, "lexical"))?;

    let cache = stand.path("home/.cache/skillhold");
    let fetched = Model::in_cache(&tools.join("skillhold/cache"));
    stand.time(stand.command(ours, "model fetch --from").arg(&fetched.folder))?;
    let embedder = Embedder::load(&fetched)?;
    crowd::lend_vectors(&cache, source.path(), &embedder)?;
    let embed = |request: &str| {
        let start = Instant::now();
        embedder.embed(request)?;
        Ok(start.elapsed().as_secs_f64())
    };
    let hybrid = side_by_side(requests, embed, |request| server.find(request, WARM_SKILLS, "hybrid"))?;

    let serving_kib = server.peak_kib()?;

    // The most that a server can be asked for: to build its whole index again, with the model loaded.
    let lock = stand.path("project/skillhold.lock");
    fs_err::write(&lock, fs_err::read(&lock)?)?;
    fs_err::remove_dir_all(cache.join("indexes"))?;
    server.find("merge two PDF files", WARM_SKILLS, "hybrid")?;
    let peak_kib = server.peak_kib()?;

    println!(
        "\n| One warm request among 100,000 skills | Median (mean) | Its peer | Median (mean) | Ratio of the medians |"
    );
    println!("|---|---|---|---|---|");
    for (name, peer_name, [peer, own]) in [
        ("`find --batch`, by words", "bm25s", piped),
        ("`find_skill` over MCP, by words", "bm25s", lexical),
        ("`find_skill` over MCP, with meaning", "Embedding the request", hybrid),
    ] {
        let shown = |times: Times| format!("{:.2} ms ({:.2})", times.median * 1e3, times.mean * 1e3);
        println!("| {name} | {} | {peer_name} | {} | {:.2} |", shown(own), shown(peer), own.median / peer.median);
    }
    let (serving, rebuilding) = (serving_kib / 1024, peak_kib / 1024);
    println!(
        "\nThe server's peak memory was {serving} MiB, and {rebuilding} MiB once it had built its whole index again."
    );
    println!("Installing and indexing the skills took {:.0} s and {} MiB.", install.seconds, install.peak_kib / 1024);
    Ok(())
}

#[derive(Clone, Copy)]
struct Times {
    median: f64,
    mean: f64,
}

/// Gives each request to both in turn, twice, and keeps the times of the second pass.
fn side_by_side(
    requests: &[String],
    mut peer: impl FnMut(&str) -> Fallible<f64>,
    mut ours: impl FnMut(&str) -> Fallible<f64>,
) -> Fallible<[Times; 2]> {
    let mut pass =
        || requests.iter().map(|request| Ok((peer(request)?, ours(request)?))).collect::<Fallible<(Vec<_>, Vec<_>)>>();
    pass()?;
    Ok(<[Vec<f64>; 2]>::from(pass()?).map(|times| Times {
        mean: times.iter().sum::<f64>() / times.len() as f64,
        median: median(times.into_iter().map(|seconds| Sample { seconds, peak_kib: 0 }).collect()).seconds,
    }))
}
