//! What `verify` found: a table of skills by hosts, and then each miss once, with its fix.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::Style;
use skillhold_app::context::LiveCost;
use skillhold_app::verifier::{
    Observation, PartResult, PartStatus, Remark, RemarkSeverity, RoutedSummary, Verification, VerifyOutcome, verdict,
};
use skillhold_install::{Host, Scope};
use skillhold_model::json::word;
use skillhold_model::receipt::Receipt;
use skillhold_model::text::{count, some_of};
use skillhold_probe::HostStart;

use super::answers::nothing_installed;
use super::{ADVICE, BAD, BOLD, DIM, GOOD, NOTABLE, Page, Span, most};

/// A table of more skills than this shows only those that failed.
const MOST_ROWS: usize = 40;
const MOST_REMARKS: usize = 12;

fn routed(page: &mut Page, RoutedSummary { skills, connected, next_steps }: &RoutedSummary) {
    let hosts = match some_of(connected.iter().map(|host| host.name()), usize::MAX) {
        hosts if hosts.is_empty() => "no host".into(),
        hosts => hosts,
    };
    let skills = count(*skills, "routed skill");
    page.line([Span::new(DIM, format!("No host is started for {skills}. The router is connected to {hosts}."))]);
    super::next_steps(page, next_steps);
}

pub(crate) fn verification(page: &mut Page, found: &Verification, scope: &Scope, verbose: bool) {
    if found.routed.skills > 0 {
        routed(page, &found.routed);
    } else if found.results.is_empty() {
        nothing_installed(page, scope);
    }
    if found.results.is_empty() {
        return;
    }
    let hosts: BTreeSet<Host> = found.results.iter().map(|one| one.host).collect();
    let skills: Vec<&[Observation]> = found.results.chunk_by(|a, b| a.name == b.name).collect();
    let is_short = verbose || skills.len() <= MOST_ROWS;
    let shown = skills.iter().filter(|row| is_short || row.iter().any(|one| one.outcome == VerifyOutcome::Failed));
    let shown: Vec<&[Observation]> = shown.take(most(verbose, MOST_ROWS)).copied().collect();
    if !shown.is_empty() {
        if verbose || hosts.len() == 1 {
            in_full(page, &shown, hosts.len() > 1)
        } else {
            by_hosts(page, &shown, &hosts)
        }
        page.line([""]);
        shown.iter().for_each(|row| parts(page, row, verbose));
    }

    let mut alike: BTreeMap<&Remark, (BTreeSet<&str>, BTreeSet<Host>)> = BTreeMap::new();
    for (one, remark) in found.results.iter().flat_map(|one| one.remarks.iter().map(move |remark| (one, remark))) {
        let (skills, hosts) = alike.entry(remark).or_default();
        skills.insert(one.name.as_str());
        hosts.insert(one.host);
    }
    let told = alike.iter().map(|(remark, (skills, own))| {
        let skills = some_of(skills, most(verbose, 4));
        let names_host = own.iter().any(|host| remark.cause.starts_with(host.name()));
        (*remark, if names_host || hosts.len() == 1 { skills } else { format!("{skills} in {}", some_of(own, 6)) })
    });
    remarks(page, "", told.collect(), verbose);
    found.hosts.iter().for_each(|run| caveats(page, "", run.host, &run.started));

    let mut counts: BTreeMap<VerifyOutcome, usize> = BTreeMap::new();
    found.results.iter().for_each(|one| *counts.entry(one.outcome).or_default() += 1);
    let outcomes =
        some_of(counts.iter().rev().map(|(outcome, times)| format!("{times} {}", word(outcome))), usize::MAX);
    let plugins = skills.iter().filter(|row| row.iter().any(|one| one.parts.is_some())).count();
    let kinds = [(skills.len() - plugins, "skill"), (plugins, "plugin")].into_iter().filter(|(times, _)| *times > 0);
    let kinds = Vec::from_iter(kinds.map(|(times, noun)| count(times, noun))).join(" and ");
    let summary = format!("{kinds} in {}: {outcomes}.", count(hosts.len(), "host"));
    let rest = if shown.len() < skills.len() { " `-v` shows every skill." } else { "" };
    page.line([Span::new(counts.keys().next().map_or(GOOD, |worst| style(*worst)).bold(), summary), rest.into()]);
    if !found.hosts.is_empty() {
        let versions = found.hosts.iter().map(|run| format!("{} {}", run.started.program, run.started.version));
        page.line([Span::new(DIM, format!("Started {}.", some_of(versions.collect::<BTreeSet<_>>(), usize::MAX)))]);
    }
}

fn style(outcome: VerifyOutcome) -> Style {
    match outcome {
        VerifyOutcome::Failed => BAD,
        VerifyOutcome::Unverified | VerifyOutcome::Pending | VerifyOutcome::Incomplete => NOTABLE,
        VerifyOutcome::Confirmed | VerifyOutcome::Loaded | VerifyOutcome::Verified => GOOD,
    }
}

fn by_hosts(page: &mut Page, skills: &[&[Observation]], hosts: &BTreeSet<Host>) {
    let cell = |one: &Observation| {
        let words = verdict(one.outcome, &one.remarks);
        match one.outcome {
            _ if words == word(one.outcome) => Span::new(style(one.outcome), words),
            VerifyOutcome::Failed => Span::new(BAD.bold(), words),
            _ => Span::new(NOTABLE, words),
        }
    };
    let row = |row: &&[Observation]| {
        let cells = hosts.iter().map(|host| row.iter().find(|one| one.host == *host).map_or(Span::new(DIM, "-"), cell));
        row.first().map(|one| Span::new(BOLD, &one.name)).into_iter().chain(cells).collect::<Vec<_>>()
    };
    page.titled(["SKILL"].into_iter().chain(hosts.iter().map(|host| host.id())), skills.iter().map(row));
}

/// If `results` are those of a plugin, a row for each of its parts, with what shows that each host has it.
fn parts(page: &mut Page, results: &[Observation], verbose: bool) {
    // Hooks can share a name, so a part is also known by how many namesakes come before it.
    let mut rows: BTreeMap<_, BTreeMap<Host, &PartResult>> = BTreeMap::new();
    for one in results {
        let mut seen = BTreeMap::<_, usize>::new();
        for part in one.parts.iter().flatten() {
            let number = seen.entry((part.kind, &part.name)).or_default();
            *number += 1;
            rows.entry((part.kind, &part.name, *number)).or_default().insert(one.host, part);
        }
    }
    let Some(plugin) = results.first().filter(|_| !rows.is_empty()) else { return };
    let all = rows.len();
    if !verbose && all > MOST_ROWS {
        rows.retain(|_, by_host| by_host.values().any(|part| part.status != PartStatus::Loaded));
    }
    let cell = |part: &&PartResult| {
        let style = match part.status {
            PartStatus::Loaded | PartStatus::Listed | PartStatus::Intact => GOOD,
            PartStatus::Edited => NOTABLE,
            PartStatus::Withheld => DIM,
            PartStatus::Missing => BAD.bold(),
        };
        Span::new(style, word(part.status))
    };
    let lines = rows.iter().map(|((kind, name, _), by_host)| {
        let cells = results.iter().map(|one| by_host.get(&one.host).map_or(Span::new(DIM, "-"), cell));
        Vec::from_iter([format!("{} {name}", kind.noun()).into()].into_iter().chain(cells))
    });
    let title = format!("PART OF {}", plugin.name);
    page.titled([title.as_str()].into_iter().chain(results.iter().map(|one| one.host.id())), lines);
    if rows.len() < all {
        page.line([Span::new(DIM, format!("... and {} more that were loaded; `-v` shows all", all - rows.len()))]);
    }
    if rows.values().flat_map(BTreeMap::values).any(|part| part.status == PartStatus::Intact) {
        page.line([Span::new(DIM, "intact: the host did not confirm it, but what was written for it is unchanged.")]);
    }
    page.line([""]);
}

/// A row for each skill and host, with each finding apart.
fn in_full(page: &mut Page, skills: &[&[Observation]], names_hosts: bool) {
    let finding = |value: Option<String>| match value.as_deref() {
        None => Span::new(DIM, "-"),
        Some(good @ ("yes" | "whole" | "ours")) => good.into(),
        Some(other) => Span::new(NOTABLE, other.replace('_', " ")),
    };
    let either =
        |flag: Option<bool>, yes: &str, no: &str| finding(flag.map(|flag| if flag { yes } else { no }.to_owned()));
    let row = |one: &Observation| {
        vec![
            Span::new(BOLD, &one.name),
            if names_hosts { one.host.id() } else { "" }.into(),
            either(one.discovered, "yes", "no"),
            finding(one.advertised.map(word)),
            finding(one.delivered.map(word)),
            either(one.ours, "ours", "another"),
            Span::new(style(one.outcome), word(one.outcome)),
        ]
    };
    let host = if names_hosts { "HOST" } else { "" };
    let titles = ["SKILL", host, "DISCOVERED", "ADVERTISED", "DELIVERED", "COPY", "OUTCOME"];
    page.titled(titles, skills.iter().copied().flatten().map(row));
}

/// Each remark with the skills that it is about. Neighbours with one fix share it.
pub(super) fn remarks(page: &mut Page, indent: &str, all: Vec<(&Remark, String)>, verbose: bool) {
    let shown = most(verbose, MOST_REMARKS);
    for group in all.chunk_by(|(a, _), (b, _)| (a.code, &a.fix) == (b.code, &b.fix)) {
        for (remark, skills) in group.iter().take(shown) {
            let (label, style) = match remark.severity {
                RemarkSeverity::Failure => ("failed", BAD.bold()),
                RemarkSeverity::Warning => ("warning", NOTABLE.bold()),
                RemarkSeverity::Note => ("note", ADVICE),
            };
            let about = Span::new(BOLD, if skills.is_empty() { String::new() } else { format!("{skills}: ") });
            page.line([Span::new(style, format!("{indent}{label}: ")), about, Span::from(&remark.cause)]);
        }
        if group.len() > shown {
            page.line([Span::new(
                DIM,
                format!("{indent}  ... and {} more like these; `-v` shows all", group.len() - shown),
            )]);
        }
        if let Some(fix) = group.first().and_then(|(remark, _)| remark.fix.as_ref()) {
            page.line([Span::new(ADVICE, format!("{indent}  fix: ")), fix.into()]);
        }
    }
}

/// How a start differed from the usual one.
pub(super) fn caveats(page: &mut Page, indent: &str, host: Host, started: &HostStart) {
    let open =
        (!started.isolated).then_some("this system allows no network namespace, so the host could reach the network");
    for note in open.into_iter().chain(started.notes.iter().map(String::as_str)) {
        page.line([Span::new(ADVICE, format!("{indent}note: ")), format!("{}: {note}", host.name()).into()]);
    }
}

pub(crate) fn cost(page: &mut Page, cost: &LiveCost) {
    let share =
        |(host, requests)| if cost.by_host.len() == 1 { String::clone(host) } else { format!("{requests} by {host}") };
    let shares = some_of(cost.by_host.iter().map(share), usize::MAX);
    let most = if cost.most_requests > cost.requests {
        format!(", and at most {}", cost.most_requests)
    } else {
        String::new()
    };
    let total = format!("{} will cost about {}", count(cost.prompts, "prompt"), count(cost.requests, "request"));
    page.line([Span::new(BOLD, total), format!(" to your own model ({shares}){most}.").into()]);
    if let Some(tokens) = cost.tokens {
        page.line([format!("That is about {tokens} tokens, without any reasoning or a host's own prompt.")]);
    }
}

pub(crate) fn confirmed(page: &mut Page, receipts: &[Receipt]) {
    if receipts.is_empty() {
        return page.line(["Nothing was waiting for your word."]);
    }
    for receipt in receipts {
        page.line([
            Span::new(GOOD, "Confirmed "),
            Span::new(BOLD, receipt.skill()),
            format!(" for {}", receipt.host()).into(),
        ]);
    }
    page.line([Span::new(DIM, "Your word is recorded. Skillhold cannot look there, so this stays unverified.")]);
}
