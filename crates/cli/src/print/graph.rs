//! What the risk graph holds.

use std::collections::BTreeMap;

use skillhold_graph::{Catalogue, FailedDownload, GraphReport};
use skillhold_model::Error;
use skillhold_model::text::{count, some_of};

use super::{BOLD, DIM, GOOD, Page, Span, most};

/// The counts that tell of each catalogue: their keys among the nodes, and what to call one and several.
const CONTENTS: [(Catalogue, &str, [&str; 2]); 13] = [
    (Catalogue::Cwe, "cwe", ["weakness", "weaknesses"]),
    (Catalogue::Capec, "capec", ["pattern", "patterns"]),
    (Catalogue::Attack, "technique", ["technique", "techniques"]),
    (Catalogue::Attack, "subtechnique", ["sub-technique", "sub-techniques"]),
    (Catalogue::Attack, "mitigation", ["mitigation", "mitigations"]),
    (Catalogue::Attack, "detection", ["detection", "detections"]),
    (Catalogue::D3fend, "d3fend", ["defence", "defences"]),
    (Catalogue::Kev, "kev", ["CVE", "CVEs"]),
    (Catalogue::Epss, "epss", ["score", "scores"]),
    (Catalogue::Osv, "osv_pypi", ["on PyPI"; 2]),
    (Catalogue::Osv, "osv_npm", ["on npm"; 2]),
    (Catalogue::Nvd, "cve", ["CVE", "CVEs"]),
    (Catalogue::Cve5, "cve5", ["CVE", "CVEs"]),
];

fn counted(amount: usize, [one, several]: [&str; 2]) -> String {
    format!("{amount} {}", if amount == 1 { one } else { several })
}

pub(crate) fn failure(FailedDownload { catalogue, error }: &FailedDownload) -> Error {
    let message = format!("{catalogue} is not up to date: {error}");
    Error { message, file: None, line: None, ..error.clone() }
}

/// `is_news` is whether an import has just ended.
pub(crate) fn report(page: &mut Page, report: &GraphReport, is_news: bool, verbose: bool) {
    let rows = report.catalogues.iter().map(|info| {
        let held = CONTENTS.iter().filter(|(catalogue, ..)| *catalogue == info.name);
        let held = held.filter_map(|(_, key, nouns)| Some(counted(*report.nodes.get(*key)?, *nouns)));
        let date = info.updated.map(|date| date.strftime("%F").to_string()).unwrap_or_default();
        [
            Span::new(BOLD, info.name),
            info.version.clone().unwrap_or_default().into(),
            date.into(),
            some_of(held, usize::MAX).into(),
        ]
    });
    page.table("", &Vec::from_iter(rows), false);
    if verbose {
        let edges = report.edges.iter().map(|(kind, amount)| [Span::from(kind), amount.to_string().into()]);
        page.table("  ", &Vec::from_iter(edges), false);
    }
    let mut dropped = BTreeMap::<Catalogue, Vec<String>>::new();
    for loss in report.dropped.iter().filter(|_| is_news || verbose) {
        dropped.entry(loss.catalogue).or_default().push(counted(loss.count, loss.reason.words()));
    }
    for (catalogue, losses) in dropped {
        page.wrapped("", format!("Dropped from {catalogue}: {}.", losses.join("; ")).into());
    }
    if is_news && !report.skipped.is_empty() {
        let skipped = some_of(&report.skipped, most(verbose, 3));
        page.wrapped("", format!("Skipped, as no catalogue: {skipped}.").into());
    }
    report.catalogues.iter().for_each(|info| page.wrapped("", Span::new(DIM, &info.notice)));
    // A count such as `cve_with_configurations` is part of another.
    let [nodes, edges] = [(&report.nodes, "node"), (&report.edges, "edge")].map(|(counts, noun)| {
        count(counts.iter().filter(|(key, _)| !key.contains("_with_")).map(|(_, amount)| amount).sum(), noun)
    });
    let news = match report.documents {
        _ if !is_news => String::new(),
        0 => "Nothing has changed. ".to_owned(),
        documents => format!("Imported {}. ", count(documents, "document")),
    };
    page.line([Span::new(GOOD.bold(), format!("{news}The graph has {nodes} and {edges}."))]);
}
