//! What the risk graph holds.

use std::collections::BTreeMap;

use skillhold_app::graph::{Catalogue, Report};
use skillhold_model::text::{count, some_of};

use super::{BOLD, DIM, GOOD, Page, Span};

/// The counts that tell of each catalogue, by their keys among the nodes.
const HOLDINGS: [(Catalogue, &str, &str); 13] = [
    (Catalogue::Cwe, "cwe", "weaknesses"),
    (Catalogue::Capec, "capec", "patterns"),
    (Catalogue::Attack, "technique", "techniques"),
    (Catalogue::Attack, "subtechnique", "sub-techniques"),
    (Catalogue::Attack, "mitigation", "mitigations"),
    (Catalogue::Attack, "detection", "detections"),
    (Catalogue::D3fend, "d3fend", "defences"),
    (Catalogue::Kev, "kev", "CVEs"),
    (Catalogue::Epss, "epss", "scores"),
    (Catalogue::Osv, "osv_pypi", "on PyPI"),
    (Catalogue::Osv, "osv_npm", "on npm"),
    (Catalogue::Nvd, "cve", "CVEs"),
    (Catalogue::Cve5, "cve5", "CVEs"),
];

/// `is_news` is whether an import has just ended.
pub(crate) fn report(page: &mut Page, report: &Report, is_news: bool, verbose: bool) {
    let rows = report.catalogues.iter().map(|edition| {
        let held = HOLDINGS.iter().filter(|(catalogue, ..)| *catalogue == edition.name);
        let held = held.filter_map(|(_, key, noun)| Some(format!("{} {noun}", report.nodes.get(*key)?)));
        let date = edition.updated.map(|date| date.strftime("%F").to_string()).unwrap_or_default();
        [
            Span::new(BOLD, edition.name),
            edition.version.clone().unwrap_or_default().into(),
            date.into(),
            some_of(held, usize::MAX).into(),
        ]
    });
    page.table("", &Vec::from_iter(rows), false);
    if verbose {
        page.table(
            "  ",
            &Vec::from_iter(report.edges.iter().map(|(kind, amount)| [Span::from(kind), amount.to_string().into()])),
            false,
        );
    }
    let mut dropped = BTreeMap::<Catalogue, Vec<String>>::new();
    for loss in report.dropped.iter().filter(|_| is_news || verbose) {
        dropped.entry(loss.catalogue).or_default().push(format!("{} {}", loss.count, loss.reason.words()));
    }
    dropped.iter().for_each(|(catalogue, losses)| {
        page.wrapped("", format!("Dropped from {catalogue}: {}.", losses.join("; ")).into())
    });
    if is_news && !report.skipped.is_empty() {
        page.wrapped(
            "",
            format!("Skipped, as no catalogue: {}.", some_of(&report.skipped, if verbose { usize::MAX } else { 3 }))
                .into(),
        );
    }
    report.catalogues.iter().for_each(|edition| page.wrapped("", Span::new(DIM, &edition.notice)));
    let [nodes, edges] = [&report.nodes, &report.edges].map(|counts| {
        counts.iter().filter(|(key, _)| !key.contains("_with_")).map(|(_, amount)| amount).sum::<usize>()
    });
    let news = match report.documents {
        _ if !is_news => String::new(),
        0 => "Nothing has changed. ".to_owned(),
        documents => format!("Imported {}. ", count(documents, "document")),
    };
    page.line([Span::new(GOOD.bold(), format!("{news}The graph has {nodes} nodes and {edges} edges."))]);
}
