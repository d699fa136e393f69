//! `explain_risk`.

use std::fmt::Write;

use skillhold_app::auditor;
use skillhold_app::context::Context;
use skillhold_graph::{GraphAnswer, GraphQuery};
use skillhold_model::Result;
use skillhold_model::envelope::{Degradation, Envelope};
use skillhold_model::risk::Severity;
use skillhold_model::text::{clipped, some_of};

use super::arguments::Arguments;
use super::results::notes;

pub(crate) const TOOL: &str = "explain_risk";
/// A model's context is small, and a platform may have thousands of CVEs.
const MOST_FLAWS: usize = 20;
const MOST_ACTIONS: usize = 6;

pub(crate) fn explain(cx: &Context<'_>, arguments: &Arguments) -> Result<Envelope<GraphAnswer>> {
    auditor::explain_risk(cx, arguments.required("id")?, &GraphQuery::usual(MOST_FLAWS))
}

pub(crate) fn explained(text: &mut String, envelope: &Envelope<GraphAnswer>, answer: &GraphAnswer) -> std::fmt::Result {
    writeln!(text, "{}. {}", answer.id, answer.summary)?;
    let rated = |severity: Option<Severity>| severity.map_or("unrated".to_owned(), |severity| severity.to_string());
    for one in &answer.advisories {
        let fixed = one.fixed.as_ref().map(|version| format!(", fixed in {version}")).unwrap_or_default();
        writeln!(text, "- {} ({}, {}{fixed}): {}", one.id, one.flaw, rated(one.severity), clipped(&one.summary, 200))?;
    }
    for one in &answer.vulnerabilities {
        let exploited = if one.kev.is_some() { ", known to be exploited" } else { "" };
        writeln!(text, "- {} ({}{exploited}): {}", one.id, rated(one.severity), clipped(&one.summary, 300))?;
    }
    for (number, action) in (1..).zip(answer.actions.iter().take(MOST_ACTIONS)) {
        writeln!(text, "Do {number}: {}", clipped(&action.text, 300))?;
    }
    let chain = &answer.chain;
    let layers = [
        ("Weaknesses", &chain.cwe),
        ("Attack patterns", &chain.capec),
        ("Techniques", &chain.attack),
        ("Mitigations", &chain.mitigations),
        ("Defences", &chain.d3fend),
    ];
    for (label, ids) in layers.into_iter().filter(|(_, ids)| !ids.is_empty()) {
        let named = ids.iter().map(|id| format!("{id} {}", some_of(answer.names.get(id), 1)));
        writeln!(text, "{label}: {}", some_of(named, 5))?;
    }
    let is_partial = envelope.degradation().contains(&Degradation::PartialChain);
    let stop =
        if is_partial { " The catalogues link it no further, which is common and does not make it safe." } else { "" };
    writeln!(text, "Confidence {:.2}.{stop}", envelope.confidence())?;
    notes(text, envelope, |_| true)
}
