//! `find`: the skills that fit a request.

use std::path::Path;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use skillhold_evolve::RequestKey;
use skillhold_install::ScopeKind;
use skillhold_model::envelope::{Envelope, Provenance, Uuid, ordered_id};
use skillhold_model::{Code, Result, SkillName, err, json, limits};
use skillhold_route::{Explanation, Hit, IndexEntry, RankingMode, SearchRequest};

use super::Router;
use super::capabilities::{CapabilityInfo, describe_capability, evidence_of};
use crate::context::{Context, read_within};
use crate::inventory::provenance;

#[derive(Debug, Clone, Copy)]
pub struct FindOptions {
    pub limit: usize,
    pub explain: bool,
    /// Rank by words alone, even with the model at hand.
    pub lexical: bool,
}

impl FindOptions {
    /// With no explanations.
    pub fn plain(limit: usize, lexical: bool) -> Self {
        Self { limit, explain: false, lexical }
    }
}

#[derive(Debug, Serialize)]
pub struct FindResult {
    /// Best first, and empty when nothing fits.
    pub matches: Vec<Match>,
    /// The ranking, when nothing fits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nearest: Option<Vec<Match>>,
    pub mode: RankingMode,
    /// How many skills were ranked.
    pub searched: usize,
}

#[derive(Debug, Serialize)]
pub struct Match {
    pub name: SkillName,
    pub score: f64,
    pub description: String,
    pub routed: bool,
    pub scope: ScopeKind,
    /// The skills that are offered together with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub companions: Vec<SkillName>,
    /// If it is a capability of a bundle.
    #[serde(flatten)]
    pub capability: Option<CapabilityInfo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Explanation>,
}

pub(super) fn provenance_of(entry: &IndexEntry) -> Provenance {
    provenance(&entry.name, &entry.source, entry.commit.as_ref(), entry.digest)
}

/// Refuses what is no request at all.
pub(crate) fn check(request: &str) -> Result<()> {
    limits::REQUEST_BYTES
        .check(request.len(), "the request")
        .map_err(|error| error.hint("say the task in a few sentences"))?;
    if request.trim().is_empty() {
        return Err(err!(Usage, "the request is empty").hint("say what the task is, in a sentence"));
    }
    Ok(())
}

pub(crate) fn rounded(value: f32) -> f64 {
    (f64::from(value) * 1e4).round() / 1e4
}

/// The text of a file of requests, which may be a pipe. What does not decode is reported under `code`.
pub fn read_requests(cx: &Context<'_>, path: &Path, code: Code) -> Result<String> {
    if !path.exists() || path.is_dir() {
        return Err(err!(NotFound, "there is no file `{}`", path.display()));
    }
    let bytes = read_within(path, limits::REQUESTS_BYTES, "the file")?;
    json::decode(&bytes, code).map_err(|error| error.in_file(cx.scope.show(path)))
}

impl Router<'_> {
    pub fn find(&mut self, request: &str, find: &FindOptions) -> Envelope<FindResult> {
        self.search(request, find, true)
    }

    /// What the revision in force would answer. Nothing is recorded.
    pub fn preview(&mut self, request: &str, find: &FindOptions) -> Envelope<FindResult> {
        self.search(request, find, false)
    }

    fn search(&mut self, request: &str, find: &FindOptions, is_use: bool) -> Envelope<FindResult> {
        let id = ordered_id();
        let answer = check(request).and_then(|()| self.refresh()).and_then(|()| self.answer(id, request, find, is_use));
        answer.unwrap_or_else(|error| Envelope::failed(id, error))
    }

    /// Answers line `number` of a batch, with the skills as the last [`Router::refresh`] saw them.
    pub fn find_line(&mut self, line: &[u8], number: usize, find: &FindOptions) -> Envelope<FindResult> {
        #[derive(Deserialize)]
        struct Line {
            query: String,
        }
        let id = Uuid::new_v4();
        let answer = json::parse(line, Code::Usage).map_err(|error| error.hint(r#"each line is `{"query": "…"}`"#));
        let answer =
            answer.and_then(|Line { query }| check(&query).and_then(|()| self.answer(id, &query, find, false)));
        answer.unwrap_or_else(|error| Envelope::failed(id, error.at_line(number)))
    }

    /// Only real use is recorded, and takes part in a trial.
    fn answer(&mut self, id: Uuid, request: &str, find: &FindOptions, is_use: bool) -> Result<Envelope<FindResult>> {
        let start = Instant::now();
        let request = SearchRequest::new(request);
        let cohort =
            self.revisions.trial().filter(|_| is_use).and_then(|_| self.cohort_of(RequestKey::of(&request.gist())));
        let (ranking, lacks) = self.repairing(|router| router.rank(&request, find, cohort))?;
        if is_use {
            self.note_search(id, &request, &ranking, start);
        }
        let mut sources = Vec::from_iter(ranking.hits.iter().map(|hit| provenance_of(&hit.card.entry))).into_iter();
        let evidence = Vec::from_iter(ranking.hits.iter().flat_map(|hit| evidence_of(&hit.card)));
        let shown = |Hit { name, card, layer, score, explanation }| {
            let capability = describe_capability(self, &card)?;
            Ok(Match {
                companions: self.companions(&name, cohort),
                name,
                score: rounded(score),
                description: card.description,
                routed: card.entry.routed,
                scope: self.scope_of(layer),
                capability,
                explanation,
            })
        };
        let ranked = ranking.hits.into_iter().map(shown).collect::<Result<_>>()?;
        let found =
            FindResult { matches: Vec::new(), nearest: None, mode: ranking.mode, searched: self.ranker.skills() };
        let envelope = match sources.next().filter(|_| ranking.fits) {
            Some(top) => {
                let found = FindResult { matches: ranked, ..found };
                let confidence = rounded(ranking.confidence);
                Envelope::found(id, found, top, sources.collect(), confidence).resting_on(evidence)
            }
            None => Envelope::empty(id, FindResult { nearest: Some(ranked), ..found }),
        };
        Ok(envelope.degraded(lacks))
    }

    pub(crate) fn scope_of(&self, layer: usize) -> ScopeKind {
        self.scope_index(layer).map_or(ScopeKind::Project, |scope_index| scope_index.scope.kind)
    }
}
