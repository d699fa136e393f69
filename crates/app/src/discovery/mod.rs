//! `discover`: published skills that fit a request, from every registry at once.

mod asking;
mod found;
mod inspection;
mod standing;

use serde::Serialize;
use skillhold_install::SkillRegistry;
use skillhold_model::envelope::{Envelope, Provenance, Uuid};
use skillhold_model::{Error, Result, SkillName};
use skillhold_route::RankingMode;

pub use self::asking::RegistryReport;
use self::asking::{Asked, ask_all, chosen_registries};
use self::found::{Choice, Found, distinct, in_order};
use self::inspection::inspect;
pub use self::inspection::{AuditSummary, Preview, preview};
use self::standing::Standings;
use crate::context::Context;
use crate::router::{FindOptions, PublishedRanker, PublishedRanking, check_request, rounded};
use crate::sources::as_typed;

/// How many rows a registry is asked for, at least and at most. Its order is not ours, so that is more than are shown.
const LEAST_ROWS: usize = 30;
const MOST_ROWS: usize = 100;

#[derive(Debug, Clone)]
pub struct DiscoverOptions {
    /// With none, the public ones and those that the manifests list.
    pub registries: Vec<String>,
    pub limit: usize,
    /// How many of the best to fetch and audit.
    pub audited: usize,
    /// Ask again, however recent a registry's last answer.
    pub refresh: bool,
    pub lexical: bool,
}

#[derive(Debug, Serialize)]
pub struct Discovery {
    /// Best first, and empty when nothing fits.
    pub matches: Vec<DiscoveredSkill>,
    /// The ranking, when nothing fits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nearest: Option<Vec<DiscoveredSkill>>,
    pub registries: Vec<RegistryReport>,
    pub mode: RankingMode,
    /// How many skills were ranked.
    pub searched: usize,
}

#[derive(Debug, Serialize)]
pub struct DiscoveredSkill {
    pub name: SkillName,
    /// Empty where its registry gives none, and it has not been fetched.
    pub description: String,
    /// The first that has it.
    pub registry: String,
    /// What `add` takes.
    pub source: String,
    pub score: f64,
    pub installs: Option<u64>,
    pub page: Option<String>,
    /// Whether it is a whole plugin.
    pub plugin: bool,
    pub installed: bool,
    /// Why the policy would not let it be installed.
    pub denied: Option<String>,
    pub audit: Option<AuditSummary>,
    /// Why it could not be audited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unaudited: Option<Error>,
    /// The other sources that have a skill of this name and description.
    pub copies: Vec<String>,
}

pub fn discover(cx: &Context<'_>, request: &str, options: &DiscoverOptions) -> Envelope<Discovery> {
    let id = Uuid::new_v4();
    let request = request.trim();
    let asked =
        check_request(request).and_then(|()| chosen_registries(cx, &options.registries)).and_then(|registries| {
            ask_all(cx, registries, request, (options.limit * 3).clamp(LEAST_ROWS, MOST_ROWS), options.refresh)
        });
    let asked = match asked {
        Ok(asked) => asked,
        Err(error) => return Envelope::failed(id, error),
    };
    let lacks = Vec::from_iter(asked.iter().filter_map(Asked::degradation));
    let answer = Asked::require_an_answer(&asked).and_then(|()| rank_and_audit(cx, id, asked, request, options));
    answer.unwrap_or_else(|error| Envelope::failed(id, error)).degraded(lacks)
}

fn rank_and_audit(
    cx: &Context<'_>,
    id: Uuid,
    asked: Vec<Asked>,
    request: &str,
    options: &DiscoverOptions,
) -> Result<Envelope<Discovery>> {
    let registries = Vec::from_iter(asked.iter().map(Asked::report));
    let lists = asked.iter().filter(|one| matches!(one.registry, SkillRegistry::Source(_)) && one.answer.is_ok());
    let lists = Vec::from_iter(lists.map(|one| one.registry.to_string())).join("\n");
    let mut ranker = PublishedRanker::new(cx, Some(lists.as_str()).filter(|lists| !lists.is_empty()))?;
    let standings = Standings::read(cx)?;
    let mut all = distinct(cx, asked, &standings);
    let mut rank = |all: &[Found]| -> Result<(Vec<Choice>, PublishedRanking)> {
        let depth = options.limit * 3 + all.iter().filter(|found| found.place.is_some()).count();
        let entries = Vec::from_iter(all.iter().map(|found| &found.entry));
        let ranking = ranker.rank(&entries, request, FindOptions::plain(depth, options.lexical))?;
        Ok((in_order(all, &ranking), ranking))
    };

    let (mut choices, mut ranking) = rank(&all)?;
    // A bare name cannot compete with a description, so the best of those are read before the order is settled.
    let bare = choices.iter().filter(|choice| choice.is_match).map(|choice| choice.shown);
    let bare = bare.filter(|at| all.get(*at).is_some_and(|found| found.entry.description.is_empty()));
    let bare = Vec::from_iter(bare.take(options.audited));
    if inspect(cx, &mut all, &bare, &standings) {
        (choices, ranking) = rank(&all)?;
    }
    let has_matches = choices.iter().any(|choice| choice.is_match);
    choices.retain(|choice| choice.is_match == has_matches);
    choices.truncate(options.limit);
    let best = choices.iter().filter(|_| has_matches).take(options.audited).map(|choice| choice.shown);
    inspect(cx, &mut all, &Vec::from_iter(best), &standings);

    let skills = Vec::from_iter(choices.iter().filter_map(|choice| describe(cx, &all, choice)));
    let provenance = skills.iter().map(|skill| Provenance::new(&skill.registry, skill.source.clone(), []));
    let mut provenance = Vec::from_iter(provenance).into_iter();
    let found = Discovery { matches: Vec::new(), nearest: None, registries, mode: ranking.mode, searched: all.len() };
    let envelope = match provenance.next().filter(|_| has_matches) {
        Some(first) => {
            let found = Discovery { matches: skills, ..found };
            Envelope::found(id, found, first, provenance.collect(), rounded(ranking.verdict.confidence))
        }
        None => Envelope::empty(id, Discovery { nearest: Some(skills), ..found }),
    };
    Ok(envelope.degraded(ranking.lacks))
}

fn describe(cx: &Context<'_>, all: &[Found], choice: &Choice) -> Option<DiscoveredSkill> {
    let Found { entry, registry, standing, audit, .. } = all.get(choice.shown)?;
    let source = |found: &Found| as_typed(cx, found.entry.spelled());
    Some(DiscoveredSkill {
        name: entry.name.clone(),
        description: entry.description.clone(),
        registry: registry.clone(),
        source: source(all.get(choice.shown)?),
        score: rounded(choice.score),
        installs: entry.installs,
        page: entry.page.clone(),
        plugin: entry.is_plugin,
        installed: standing.is_installed,
        denied: standing.denial.clone(),
        audit: audit.clone().and_then(Result::ok),
        unaudited: audit.clone().and_then(Result::err),
        copies: choice.copies.iter().filter_map(|at| all.get(*at)).map(source).collect(),
    })
}
