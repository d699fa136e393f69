//! `graph import`, `graph stats` and `graph query`.

use std::path::PathBuf;

use jiff::Timestamp;
use skillhold_audit::AuditRule;
use skillhold_graph::kgcs::{KgcsData, KgcsRequest};
use skillhold_graph::{Graph, GraphAnswer, GraphImport, GraphQuery, GraphReport, QuerySubject};
use skillhold_model::envelope::Envelope;
use skillhold_model::{Code, Error, Result, limits};

use crate::App;

impl App<'_> {
    fn graph(&self) -> Result<Graph> {
        Graph::open(&self.settings.folders.cache)?.ok_or_else(|| {
            Error::new(Code::NotFound, "there is no risk graph on this machine")
                .hint("`skillhold graph update` downloads one, and `skillhold graph import PATH` reads one from files")
        })
    }

    /// Lets `fill` add to the graph, or with `fresh` to an empty one. The graph in use changes only if all goes well.
    pub(super) fn change_graph(
        &self,
        fresh: bool,
        fill: impl FnOnce(&mut GraphImport) -> Result<()>,
    ) -> Result<Envelope<GraphReport>> {
        let mut import =
            GraphImport::begin(&self.settings.folders.cache, fresh, || self.ui.waiting_for("another import"))?;
        let kept = |error: Error| Error { message: format!("{}; the graph was not changed", error.message), ..error };
        fill(&mut import).map_err(kept)?;
        self.ui.working("Checking the graph's shapes");
        let report = match import.has_news() {
            true => import.finish().map_err(kept)?,
            false => GraphReport { documents: 0, skipped: Vec::new(), dropped: Vec::new(), ..self.graph()?.report },
        };
        Ok(report.into_envelope(Timestamp::now()))
    }

    pub fn import_graph(&self, paths: &[PathBuf], fresh: bool) -> Result<Envelope<GraphReport>> {
        let progress = |name: &str| self.ui.working(&format!("Importing {name}"));
        self.change_graph(fresh, |import| {
            paths.iter().try_for_each(|typed| import.path(&self.absolute(typed), typed, &progress))
        })
    }

    pub fn graph_stats(&self) -> Result<Envelope<GraphReport>> {
        Ok(self.graph()?.report.into_envelope(Timestamp::now()))
    }

    /// The id of an audit's rule stands for that rule's weakness.
    pub fn explain_risk(&self, typed: &str, query: &GraphQuery) -> Result<Envelope<GraphAnswer>> {
        let subject = QuerySubject::parse(AuditRule::named(typed.trim()).map_or(typed, |rule| rule.row().cwe))?;
        self.graph()?.query(&subject, query)
    }

    /// Answers a KGCS request document.
    pub fn respond(&self, document: &[u8], query: &GraphQuery) -> Envelope<KgcsData> {
        let request =
            limits::REQUEST_BYTES.check(document.len(), "the request").and_then(|()| KgcsRequest::parse(document));
        let answer = request.and_then(|request| self.graph()?.respond(&request, query));
        answer.unwrap_or_else(|error| Envelope::query_failed(KgcsRequest::correlation_id(document), error))
    }
}
