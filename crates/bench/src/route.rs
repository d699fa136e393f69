//! The router: cold beside `skills list`, and warm beside bm25s and beside its own embedder.

use std::path::Path;
use std::time::Instant;

use serde_json::{Value, json};
use skillhold_route::Embedder;

use crate::figure::{Amount, Figure};
use crate::stand::{BenchResult, Contender, Sample, Stand, median};
use crate::talk::{MATCHES, Talk, expect_searched};
use crate::{ROUNDS, Setup, crowd};

const COLD_SKILLS: usize = 5000;
const WARM_SKILLS: usize = 100_000;
/// Every fifth of the published requests, which makes about 500.
const REQUEST_STEP: usize = 5;

pub(crate) fn measure(setup: &Setup) -> BenchResult<Vec<Figure>> {
    let sets = setup.data.join("routing");
    let requests = crowd::requests(&sets, REQUEST_STEP)?;
    Ok([cold(setup, &sets, &requests)?].into_iter().chain(warm(setup, &sets, &requests)?).collect())
}

pub(crate) fn routed(ours: &Contender, sets: &Path, source: &Path, count: usize) -> BenchResult<(Stand, Sample)> {
    crowd::write(sets, source, count)?;
    let stand = Stand::new(source)?;
    let install = stand.run(ours, "add SOURCE --routed -a claude-code -y")?;
    Ok((stand, install))
}

/// One whole process for each request, as a prompt hook starts it.
fn cold(Setup { ours, npm, corpus, .. }: &Setup, sets: &Path, requests: &[String]) -> BenchResult<Figure> {
    let source = tempfile::tempdir()?;
    let (our_stand, _) = routed(ours, sets, source.path(), COLD_SKILLS)?;
    let their_stand = Stand::new(corpus)?;
    their_stand.run(npm, "add SOURCE -a claude-code codex -y")?;
    their_stand.expect_installed(18)?;
    let mut samples = [const { Vec::new() }; 2];
    for request in requests.iter().step_by(requests.len() / ROUNDS).take(ROUNDS) {
        let (find, answer) = our_stand.time(our_stand.command(ours, "find --json --").arg(request))?;
        expect_searched(&serde_json::from_slice(&answer.stdout)?, COLD_SKILLS, "lexical")?;
        samples.iter_mut().zip([their_stand.run(npm, "list")?, find]).for_each(|(samples, run)| samples.push(run));
    }
    let [theirs, ours] = samples.map(median);
    Ok(Figure::new("A cold `find` among 5,000 skills", ours).against("`skills list` of 18", theirs).at_least(10.0))
}

fn warm(Setup { ours, tools, .. }: &Setup, sets: &Path, requests: &[String]) -> BenchResult<Vec<Figure>> {
    let source = tempfile::tempdir()?;
    let (stand, install) = routed(ours, sets, source.path(), WARM_SKILLS)?;
    let peer = Contender::new(
        "bm25s",
        [tools.join("python/bin/python"), Path::new(env!("CARGO_MANIFEST_DIR")).join("bm25s_peer.py")],
    );
    let mut peer = Talk::start(stand.command(&peer, "SOURCE"))?;
    let mut server = Talk::start(stand.command(ours, "serve --quiet"))?;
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
    let embedders = stand.fetch_models(ours, tools)?.iter().map(Embedder::load).collect::<Result<Vec<_>, _>>()?;
    embedders.iter().try_for_each(|embedder| crowd::lend_vectors(&cache, source.path(), embedder))?;
    // The requests are in English.
    let embedder = embedders.first().ok_or("there is no model")?;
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

    let figure = |what, name, [peer, own]: [Sample; 2]| Figure::new(what, own).beside(name, peer);
    let memory = |what, kib| Figure::new(what, Amount::memory(kib));
    Ok(vec![
        figure("`find --batch` by words among 100,000 skills", "bm25s", piped).at_most(1.0).headline(),
        figure("`find_skill` over MCP by words among 100,000", "bm25s", lexical).at_most(1.0),
        figure("`find_skill` with meaning among 100,000", "Embedding the request", hybrid).at_most(2.0),
        memory("Memory of that server", serving_kib).under(Amount::Mebibytes(500.0)),
        memory("Memory of that server once it has rebuilt its index", peak_kib).under(Amount::Mebibytes(500.0)),
        Figure::new("Install and index 100,000 routed skills", install),
        memory("Memory to install those", install.peak_kib),
    ])
}

/// Gives each request to both in turn, twice, and keeps the medians of the second pass.
fn side_by_side(
    requests: &[String],
    mut peer: impl FnMut(&str) -> BenchResult<f64>,
    mut ours: impl FnMut(&str) -> BenchResult<f64>,
) -> BenchResult<[Sample; 2]> {
    let mut pass = || {
        requests.iter().map(|request| Ok((peer(request)?, ours(request)?))).collect::<BenchResult<(Vec<_>, Vec<_>)>>()
    };
    pass()?;
    let samples = |times: Vec<f64>| times.into_iter().map(|seconds| Sample { seconds, ..Sample::default() }).collect();
    Ok(<[Vec<f64>; 2]>::from(pass()?).map(|times| median(samples(times))))
}
