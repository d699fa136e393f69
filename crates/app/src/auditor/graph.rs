//! `graph import`, `graph stats` and `graph query`.

use std::path::PathBuf;

use jiff::Timestamp;
use skillhold_audit::AuditRule;
use skillhold_graph::kgcs::{KgcsData, KgcsRequest};
use skillhold_graph::{FailedDownload, Graph, GraphAnswer, GraphImport, GraphQuery, GraphReport, QuerySubject};
use skillhold_model::envelope::Envelope;
use skillhold_model::{Error, Result, err, limits};

use crate::context::Context;

fn open_graph(cx: &Context<'_>) -> Result<Graph> {
    Graph::open(&cx.settings.folders.cache)?.ok_or_else(|| {
        err!(NotFound, "there is no risk graph on this machine")
            .hint("`skillhold graph update` downloads one, and `skillhold graph import PATH` reads one from files")
    })
}

/// Lets `fill` add to the graph, or with `fresh` to an empty one. It returns what it did without.
/// If it fails, the graph in use stays as it is.
pub(super) fn change_graph(
    cx: &Context<'_>,
    fresh: bool,
    fill: impl FnOnce(&mut GraphImport) -> Result<Vec<FailedDownload>>,
) -> Result<Envelope<GraphReport>> {
    let mut import = GraphImport::begin(&cx.settings.folders.cache, fresh, || cx.ui.waiting_for("another import"))?;
    let kept = |error: Error| Error { message: format!("{}; the graph was not changed", error.message), ..error };
    let failed = fill(&mut import).map_err(kept)?;
    cx.ui.working("Checking the graph's shapes");
    let report = match import.has_news() {
        true => import.finish().map_err(kept)?,
        false => GraphReport { documents: 0, skipped: Vec::new(), dropped: Vec::new(), ..open_graph(cx)?.report },
    };
    Ok(GraphReport { failed, ..report }.into_envelope(Timestamp::now()))
}

pub fn import_graph(cx: &Context<'_>, paths: &[PathBuf], fresh: bool) -> Result<Envelope<GraphReport>> {
    let progress = |name: &str| cx.ui.working(&format!("Importing {name}"));
    change_graph(cx, fresh, |import| {
        paths.iter().try_for_each(|typed| import.path(&cx.absolute(typed), typed, &progress))?;
        Ok(Vec::new())
    })
}

pub fn graph_stats(cx: &Context<'_>) -> Result<Envelope<GraphReport>> {
    Ok(open_graph(cx)?.report.into_envelope(Timestamp::now()))
}

/// The id of an audit's rule stands for that rule's weakness.
pub fn explain_risk(cx: &Context<'_>, typed: &str, query: &GraphQuery) -> Result<Envelope<GraphAnswer>> {
    let subject = QuerySubject::parse(AuditRule::named(typed.trim()).map_or(typed, |rule| rule.row().cwe))?;
    open_graph(cx)?.query(&subject, query)
}

/// Answers a KGCS request document.
pub fn answer_kgcs(cx: &Context<'_>, document: &[u8], query: &GraphQuery) -> Envelope<KgcsData> {
    let request =
        limits::REQUEST_BYTES.check(document.len(), "the request").and_then(|()| KgcsRequest::parse(document));
    let answer = request.and_then(|request| open_graph(cx)?.respond(&request, query));
    answer.unwrap_or_else(|error| Envelope::query_failed(KgcsRequest::correlation_id(document), error))
}
