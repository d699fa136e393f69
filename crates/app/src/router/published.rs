//! Ranks skills that are published, and installed nowhere.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use skillhold_install::RegistryEntry;
use skillhold_model::envelope::Degradation;
use skillhold_model::{Digest, OrLog, Result, SkillFile, err};
use skillhold_route::gate::FitVerdict;
use skillhold_route::{Hit, Index, IndexEntry, Ranker, RankingMode, SearchRequest, SkillPage};
use skillhold_store::disk::{self, FileLock};

use super::meaning::embed_with;
use super::{FindOptions, Router, index_folder};
use crate::context::Context;

#[derive(Debug)]
pub(crate) struct PublishedRanker<'a> {
    router: Router<'a>,
    index: Index,
    /// The right to write the index, if that is in the cache.
    _turn: Option<FileLock>,
}

#[derive(Debug)]
pub(crate) struct PublishedRanking {
    /// The best, by their places among those that were ranked.
    pub scores: BTreeMap<usize, f32>,
    pub verdict: FitVerdict,
    pub mode: RankingMode,
    pub lacks: Vec<Degradation>,
}

fn kept_index(folder: &Path) -> Result<Option<(Index, FileLock)>> {
    folder.parent().map_or(Ok(()), disk::create_private_dirs)?;
    let Some(turn) = FileLock::if_free(&folder.with_extension("lock"))? else { return Ok(None) };
    let index = Index::open(folder).filter(Index::is_sound).map_or_else(|| Index::create(folder), Ok)?;
    Ok(Some((index, turn)))
}

/// A person is choosing, so a skill that no model may call is offered too.
fn pages(entry: &RegistryEntry) -> Result<Vec<SkillPage>> {
    let RegistryEntry { name, description, keywords, .. } = entry;
    let Some(text) = &entry.text else { return Ok(vec![SkillPage::of_summary(name, description, keywords)]) };
    let mut skill = SkillFile::parse(text.as_bytes())?;
    skill.is_manual = false;
    Ok(vec![SkillPage::of_skill(name, skill)])
}

fn index_entry(entry: &RegistryEntry) -> IndexEntry {
    let summary = || Digest::of(format!("{}\n{}", entry.description, entry.keywords));
    let digest = entry.text.as_ref().map_or_else(summary, Digest::of);
    IndexEntry { source: entry.spelled(), ..IndexEntry::draft(entry.name.clone(), digest) }
}

impl<'a> PublishedRanker<'a> {
    /// With `kept_as`, the index stays in the cache under that name, so that a long list is indexed once.
    pub(crate) fn new(cx: &'a Context<'a>, kept_as: Option<&str>) -> Result<Self> {
        let mut router = Router::new(cx)?;
        router.scope_indexes.clear();
        let folder = kept_as.map(|name| index_folder(&cx.settings.folders.cache, Path::new(name)));
        let (index, turn) = folder.and_then(|folder| kept_index(&folder).or_log()?).unzip();
        Ok(Self { router, index: index.unwrap_or_else(Index::in_memory), _turn: turn })
    }

    pub(crate) fn rank(
        &mut self,
        all: &[&RegistryEntry],
        request: &str,
        find: FindOptions,
    ) -> Result<PublishedRanking> {
        let request = SearchRequest::new(request);
        let entries = Vec::from_iter(all.iter().map(|entry| index_entry(entry)));
        let places: HashMap<&str, usize> = entries.iter().map(|entry| entry.source.as_str()).zip(0..).collect();
        let read = |entry: &IndexEntry| {
            let published = places.get(entry.source.as_str()).and_then(|at| all.get(*at));
            pages(published.ok_or_else(|| err!(Internal, "the index has a skill that was not published"))?)
        };
        let router = &mut self.router;
        let progress = |done, all| router.cx.ui.working(&format!("Indexing skills: {done} of {all}"));
        if !self.index.holds(&entries) {
            self.index = self.index.update(&entries, read, progress, |_| String::new())?;
        }
        router.ranker = Ranker::new(&[Some(&self.index)])?;
        if let Some(model) = router.models.reader(&request).cloned().filter(|_| !find.lexical) {
            // Where the model is damaged, the ranking says so.
            embed_with(&model, &mut router.models, &mut router.ranker, router.cx, |entry| read(entry).ok()).or_log();
        }
        let (ranking, mut lacks) = router.rank(&request, &FindOptions { explain: true, ..find }, None)?;
        lacks.retain(|lack| *lack != Degradation::NoSkills);

        // The router puts ahead one skill of the name that is asked for, and here many may have it.
        let lead = |hit: &Hit| hit.explanation.as_ref().map_or(0.0, |why| why.name);
        let named = ranking.hits.iter().find(|hit| lead(hit) > 0.0);
        let score = |hit: &Hit| hit.score - lead(hit) + named.filter(|named| named.name == hit.name).map_or(0.0, lead);
        let scores =
            ranking.hits.iter().filter_map(|hit| Some((*places.get(hit.card.entry.source.as_str())?, score(hit))));
        Ok(PublishedRanking { scores: scores.collect(), verdict: ranking.verdict(), mode: ranking.mode, lacks })
    }
}
