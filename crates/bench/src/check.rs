//! Checking the published skills beside skills-ref, and checking and building ever larger bundles.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::figure::{Amount, Figure};
use crate::stand::{BenchResult, Contender, Sample, Stand, median, timed};
use crate::{ROUNDS, Setup};

const BUNDLE_ROUNDS: usize = 5;

pub(crate) fn measure(setup: &Setup) -> BenchResult<Vec<Figure>> {
    let mut figures = Vec::from(skills(setup, &setup.data.join("skills"))?);
    let [small_check, small_build] = bundle(&setup.ours, 1000)?;
    let [check, build] = bundle(&setup.ours, 10_000)?;
    figures.extend([
        Figure::new("`bundle check` 10,000 capabilities", check).beside("1,000", small_check).in_line(),
        Figure::new("`bundle build` 10,000 capabilities", build).beside("1,000", small_build).in_line(),
        Figure::new("Memory for that bundle", Amount::memory(check.then(build).peak_kib)),
    ]);
    Ok(figures)
}

fn skills(Setup { ours, tools, .. }: &Setup, archives: &Path) -> BenchResult<[Figure; 3]> {
    let source = tempfile::tempdir()?;
    let mut folders = Vec::new();
    for archive in
        fs_err::read_dir(archives)?.flatten().filter(|entry| entry.path().extension().is_some_and(|end| end == "gz"))
    {
        let into = source.path().join(archive.file_name());
        fs_err::create_dir(&into)?;
        let listed = Command::new("tar").arg("xvzf").arg(archive.path()).arg("-C").arg(&into).output()?.stdout;
        folders.extend(
            String::from_utf8(listed)?.lines().filter_map(|path| Some(into.join(path.strip_suffix("/SKILL.md")?))),
        );
    }
    let stand = Stand::new(source.path())?;
    let command = Contender::new("skills-ref", [tools.join("python/bin/agentskills")]);
    let script = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("skills_ref_peer.py");
    let library = Contender::new("skills-ref", [tools.join("python/bin/python"), script]);

    // Its command takes one skill a call.
    let mut each_theirs = Sample::default();
    let mut each_ours = Sample::default();
    for folder in &folders {
        each_theirs = each_theirs.then(timed(stand.command(&command, &format!("validate {}", folder.display())))?.0);
        each_ours = each_ours.then(timed(stand.command(ours, &format!("check {}", folder.display())))?.0);
    }
    let mut all_theirs = Vec::new();
    let mut all_ours = Vec::new();
    for _ in 0..ROUNDS {
        let (theirs, counted) = timed(stand.command(&library, "SOURCE"))?;
        let (own, report) = timed(stand.command(ours, "check SOURCE --json"))?;
        if counted.trim().parse() != Ok(folders.len())
            || report.parse::<Value>()?.get("skills") != Some(&folders.len().into())
        {
            return Err("not every skill was checked".into());
        }
        all_theirs.push(theirs);
        all_ours.push(own);
    }
    let all_theirs = median(all_theirs);
    let all_ours = median(all_ours);
    let what = format!("`check` {} published skills", folders.len());
    Ok([
        Figure::new(&what, all_ours).against("skills-ref's command, a call each", each_theirs).at_least(50.0),
        Figure::new(&what, all_ours).against("skills-ref's library, in one process", all_theirs),
        Figure::new("`check` them with a call each", each_ours).against("skills-ref's command", each_theirs),
    ])
}

/// The times of a check and of a build.
fn bundle(ours: &Contender, size: usize) -> BenchResult<[Sample; 2]> {
    let source = tempfile::tempdir()?;
    let stand = Stand::new(source.path())?;
    write_bundle(&stand, ours, source.path(), size)?;
    let mut checks = Vec::new();
    let mut builds = Vec::new();
    for round in 0..BUNDLE_ROUNDS {
        builds.push(stand.run(ours, &format!("bundle build SOURCE --strict --out dist-{round}"))?);
        checks.push(stand.run(ours, "bundle check SOURCE --strict")?);
    }
    Ok([checks, builds].map(median))
}

/// `count` made-up words, which are the same for the same `seed`.
fn words(seed: usize, count: usize) -> String {
    let next =
        |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407));
    let states = std::iter::successors(Some(seed as u64), next).skip(2).take(count);
    Vec::from_iter(states.map(|state| format!("w{:x}", state >> 52))).join(" ")
}

/// Each capability has a card of its own that quotes a chunk of its own, and leads to two others.
fn write_bundle(stand: &Stand, ours: &Contender, folder: &Path, size: usize) -> BenchResult<()> {
    let mut list = "schema_version: 1\nbundle_id: bundle.large\nbook: {title: Large}\n\
                    entry: {name: large, description: Many methods.}\ncapabilities:\n"
        .to_owned();
    fs_err::write(folder.join("verified.yaml"), format!("{list} []"))?;
    let text = String::from_iter((0..size).map(|at| format!("# Part {at}\n\n{}.\n\n", words(at, 150))));
    fs_err::write(stand.path("project/book.md"), text)?;
    stand.run(ours, "bundle ingest SOURCE book.md")?;
    fs_err::create_dir(folder.join("cards"))?;
    for (at, line) in fs_err::read_to_string(folder.join("sources/book/v1.jsonl"))?.lines().skip(1).enumerate() {
        let chunk = line.parse::<Value>()?.get("id").cloned().ok_or("a chunk has no id")?;
        let own = |part: usize, count| words(size * part + at, count);
        let [next, other] = [1, 7].map(|step| (at + step) % size);
        let sections = String::from_iter(
            (1..)
                .zip(["I", "A1", "A2", "E", "B"])
                .map(|(part, mark)| format!("## {mark} — x\n\n{}\n\n", own(part, 70))),
        );
        fs_err::write(
            folder.join(format!("cards/m{at}.md")),
            format!("## R — x\n\n> {}\n\n{sections}[next](m{next}.md)\n", words(at, 40)),
        )?;
        write!(
            list,
            "  - capability_id: cap.large.m{at}\n    revision: 1\n    status: active\n    slug: m{at}\n    \
             title: Method {at}\n    importance: medium\n    importance_rationale: Two others lead to it\n    \
             one_liner: {}\n    intents: [{}, {}]\n    keywords: [{}]\n    also_read: [m{other}]\n    \
             card: cards/m{at}.md\n    source_evidence:\n      \
             - {{source_id: book, version_id: v1, chunk_ids: [{chunk}]}}\n",
            own(6, 12),
            own(7, 6),
            own(8, 6),
            own(9, 2),
        )?;
    }
    Ok(fs_err::write(folder.join("verified.yaml"), list)?)
}
