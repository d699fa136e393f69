//! Auditing beside Cisco's scanner, and what the risk graph costs to ask and to build.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::figure::{Amount, Figure};
use crate::stand::{BenchResult, Contender, Stand, count_skills, median, timed};
use crate::{Setup, install};

const SLOW_ROUNDS: usize = 3;
const QUICK_ROUNDS: usize = 201;
const GRAPH: &str = "home/.cache/skillhold/graph";

pub(crate) fn measure(setup: &Setup) -> BenchResult<Vec<Figure>> {
    let stand = Stand::new(&setup.corpus)?;
    let catalogues = setup.data.join("graph");
    stand.run(&setup.ours, &format!("graph import {}", catalogues.display()))?;
    let mut figures = Vec::from(audit(setup, &stand)?);
    let [own, gh, ..] = install::beside_peers(setup, |new| {
        fs_err::create_dir_all(new.path("home/.cache/skillhold"))?;
        Ok(fs_err::os::unix::fs::symlink(stand.path(GRAPH), new.path(GRAPH))?)
    })?;
    figures.push(Figure::new("Install anthropics/skills with a graph", own).against("`gh skill`", gh).at_least(1.0));
    figures.extend(query(&setup.ours, &stand)?);
    figures.extend(import(&setup.ours, &catalogues.join("nvd"))?);
    Ok(figures)
}

fn audit(Setup { ours, tools, corpus, .. }: &Setup, stand: &Stand) -> BenchResult<[Figure; 2]> {
    let cisco = Contender::new("skill-scanner", [tools.join("scanner/bin/skill-scanner")]);
    let entries = [
        (ours, "audit SOURCE --json", "/data/skills"),
        (&cisco, "scan-all SOURCE --recursive --format json", "/results"),
    ];
    let mut samples = [const { Vec::new() }; 2];
    let least = count_skills(&corpus.join("skills"))?;
    for _ in 0..SLOW_ROUNDS {
        for ((contender, words, list), samples) in entries.iter().zip(&mut samples) {
            // Each is a first audit.
            fs_err::remove_file(stand.path("home/.cache/skillhold/audits.db")).ok();
            let (sample, output) = stand.time(&stand.command(contender, words))?;
            let report: Value = serde_json::from_slice(&output.stdout)?;
            if report.pointer(list).and_then(Value::as_array).is_none_or(|skills| skills.len() < least) {
                return Err(format!("{} did not audit every skill", contender.name).into());
            }
            samples.push(sample);
        }
    }
    let [own, theirs] = samples.map(median);
    let name = "Cisco's scanner";
    Ok([
        Figure::new("`audit` anthropics/skills", own).against(name, theirs).at_least(50.0).headline(),
        Figure::new("Memory for that audit", Amount::memory(own.peak_kib))
            .beside(name, Amount::memory(theirs.peak_kib)),
    ])
}

fn query(ours: &Contender, stand: &Stand) -> BenchResult<Vec<Figure>> {
    let entries = [
        "--version",
        "graph query CWE-78",
        "graph query CVE-2021-44228",
        "graph query pkg:pypi/pillow@10.0.0",
        "graph query cpe:2.3:a:openssl:openssl:1.0.2",
    ];
    let mut samples = entries.map(|_| Vec::new());
    entries.iter().try_for_each(|words| stand.run(ours, words).map(drop))?;
    for _ in 0..QUICK_ROUNDS {
        for (words, samples) in entries.iter().zip(&mut samples) {
            samples.push(timed(stand.command(ours, words))?.0);
        }
    }
    let [start, queries @ ..] = samples.map(median);
    let figure = |(words, own)| Figure::new(format!("`{words}`"), own).beside("`--version`", start).at_most(5.0);
    Ok(entries.iter().skip(1).zip(queries).map(figure).collect())
}

fn import(ours: &Contender, feeds: &Path) -> BenchResult<[Figure; 2]> {
    let mut records = Vec::new();
    for feed in fs_err::read_dir(feeds)? {
        let text = Command::new("gzip").arg("-dcf").arg(feed?.path()).output()?.stdout;
        let feed: Value = serde_json::from_slice(&text)?;
        let listed = feed.get("vulnerabilities").and_then(Value::as_array).ok_or("a feed has no CVEs")?;
        records.extend(listed.iter().map(Value::to_string));
    }
    let stand = Stand::new(feeds)?;
    let mut samples = [const { Vec::new() }; 2];
    let sizes = [1, 10];
    sizes
        .iter()
        .try_for_each(|copies| write_feed(&stand.path(&format!("project/{copies}.json")), &records, *copies))?;
    let mut counts = [0; 2];
    for _ in 0..SLOW_ROUNDS {
        for ((copies, samples), count) in sizes.iter().zip(&mut samples).zip(&mut counts) {
            let (sample, output) =
                stand.time(&stand.command(ours, &format!("graph import {copies}.json --fresh --json")))?;
            let report: Value = serde_json::from_slice(&output.stdout)?;
            *count = report.pointer("/data/nodes/cve").and_then(Value::as_u64).ok_or("no CVE was imported")?;
            samples.push(sample);
        }
    }
    let [small, large] = samples.map(median);
    let [few, many] = counts;
    Ok([
        Figure::new(format!("`graph import` {many} CVEs"), large).beside(&few.to_string(), small).in_line(),
        Figure::new("Memory for that import", Amount::memory(large.peak_kib)).under(Amount::Mebibytes(500.0)),
    ])
}

/// Each copy has CVEs and match criteria of its own.
fn write_feed(path: &Path, records: &[String], copies: usize) -> BenchResult<()> {
    let mut file = BufWriter::new(fs_err::File::create(path)?);
    let mut separator = "";
    write!(file, r#"{{"resultsPerPage":{},"vulnerabilities":["#, records.len() * copies)?;
    for (copy, record) in (0..copies).flat_map(|copy| records.iter().map(move |record| (copy, record))) {
        let renamed = record.replace(r#""id":"CVE-20"#, &format!(r#""id":"CVE-3{copy}"#));
        let renamed = renamed.replace(r#""matchCriteriaId":""#, &format!(r#""matchCriteriaId":"{copy}"#));
        write!(file, "{}{renamed}", std::mem::replace(&mut separator, ","))?;
    }
    write!(file, "]}}")?;
    Ok(file.flush()?)
}
