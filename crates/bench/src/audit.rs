//! Auditing beside Cisco's scanner, and what the risk graph costs to ask and to build.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::stand::{Contender, Fallible, Stand, count_skills, median, timed};
use crate::{Setup, install};

const SLOW_ROUNDS: usize = 3;
const QUICK_ROUNDS: usize = 201;
const GRAPH: &str = "home/.cache/skillhold/graph";

pub(crate) fn measure(setup: &Setup, catalogues: &Path) -> Fallible<()> {
    let stand = Stand::new(&setup.corpus)?;
    stand.run(&setup.ours, &format!("graph import {}", catalogues.display()))?;
    audit(setup, &stand)?;
    install::beside_peers(setup, " with a graph", |new| {
        fs_err::create_dir_all(new.path("home/.cache/skillhold"))?;
        Ok(fs_err::os::unix::fs::symlink(stand.path(GRAPH), new.path(GRAPH))?)
    })?;
    query(&setup.ours, &stand)?;
    import(&setup.ours, &catalogues.join("nvd"))
}

fn audit(Setup { ours, tools, corpus, .. }: &Setup, stand: &Stand) -> Fallible<()> {
    let cisco = Contender::new("skill-scanner", [tools.join("scanner/bin/skill-scanner")]);
    let entries = [
        (ours, "audit SOURCE --json", "/data/skills"),
        (&cisco, "scan-all SOURCE --recursive --format json", "/results"),
    ];
    let (mut samples, least) = ([const { Vec::new() }; 2], count_skills(&corpus.join("skills"))?);
    for _ in 0..SLOW_ROUNDS {
        for ((contender, words, list), samples) in entries.iter().zip(&mut samples) {
            let (sample, output) = stand.time(&stand.command(contender, words))?;
            let report: Value = serde_json::from_slice(&output.stdout)?;
            if report.pointer(list).and_then(Value::as_array).is_none_or(|skills| skills.len() < least) {
                return Err(format!("{} did not audit every skill", contender.name).into());
            }
            samples.push(sample);
        }
    }
    let medians = samples.map(median);
    println!("\n| Audit anthropics/skills | Time | Times ours | Peak memory |\n|---|---|---|---|");
    for ((contender, ..), sample) in entries.iter().zip(medians) {
        let ratio = sample.seconds / medians[0].seconds;
        println!("| `{}` | {sample} | {ratio:.0} | {} MiB |", contender.name, sample.peak_kib / 1024);
    }
    println!();
    Ok(())
}

fn query(ours: &Contender, stand: &Stand) -> Fallible<()> {
    let entries = [
        "--version",
        "graph query CWE-78",
        "graph query CVE-2021-44228",
        "graph query CVE-2021-44228 --json",
        "graph query pkg:pypi/pillow@10.0.0",
        "graph query cpe:2.3:a:openssl:openssl:1.0.2:*:*:*:*:*:*:*",
    ];
    let mut samples = entries.map(|_| Vec::new());
    entries.iter().try_for_each(|words| stand.run(ours, words).map(drop))?;
    for _ in 0..QUICK_ROUNDS {
        for (words, samples) in entries.iter().zip(&mut samples) {
            samples.push(timed(stand.command(ours, words))?.0);
        }
    }
    let medians = samples.map(median);
    println!("\n| A new process | Time | Times the first |\n|---|---|---|");
    for (words, sample) in entries.iter().zip(medians) {
        println!("| `{words}` | {:.1} ms | {:.1} |", sample.seconds * 1000.0, sample.seconds / medians[0].seconds);
    }
    Ok(())
}

fn import(ours: &Contender, feeds: &Path) -> Fallible<()> {
    let mut records = Vec::new();
    for feed in fs_err::read_dir(feeds)? {
        let text = Command::new("gzip").arg("-dcf").arg(feed?.path()).output()?.stdout;
        let feed: Value = serde_json::from_slice(&text)?;
        let listed = feed.get("vulnerabilities").and_then(Value::as_array).ok_or("a feed has no CVEs")?;
        records.extend(listed.iter().map(Value::to_string));
    }
    let (stand, mut samples) = (Stand::new(feeds)?, [const { Vec::new() }; 2]);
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
    let medians = samples.map(median);
    println!("\n| Import one feed of NVD | Time | Times the first | Peak memory |\n|---|---|---|---|");
    for (count, sample) in counts.iter().zip(medians) {
        println!(
            "| {count} CVEs | {sample} | {:.1} | {} MiB |",
            sample.seconds / medians[0].seconds,
            sample.peak_kib / 1024
        );
    }
    Ok(())
}

/// Each copy has CVEs and match criteria of its own.
fn write_feed(path: &Path, records: &[String], copies: usize) -> Fallible<()> {
    let (mut file, mut separator) = (BufWriter::new(fs_err::File::create(path)?), "");
    write!(file, r#"{{"resultsPerPage":{},"vulnerabilities":["#, records.len() * copies)?;
    for (copy, record) in (0..copies).flat_map(|copy| records.iter().map(move |record| (copy, record))) {
        let renamed = record.replace(r#""id":"CVE-20"#, &format!(r#""id":"CVE-3{copy}"#));
        let renamed = renamed.replace(r#""matchCriteriaId":""#, &format!(r#""matchCriteriaId":"{copy}"#));
        write!(file, "{}{renamed}", std::mem::replace(&mut separator, ","))?;
    }
    write!(file, "]}}")?;
    Ok(file.flush()?)
}
