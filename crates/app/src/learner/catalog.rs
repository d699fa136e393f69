//! The router and the scope, as the loop asks about them. Nothing here reaches the network.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;
use skillhold_evolve::{
    ReplayAnswer, ReplayRequest, RevisionEntries, RevisionEntry, SkillCatalog, SkillFacts, UnservedSkill,
};
use skillhold_model::{Result, SkillName};
use skillhold_route::{Overlay, RankOptions, Ranker, RankingMode, SearchRequest};
use skillhold_store::Folder;

use super::versions::{files_of, other_version, would_widen};
use crate::context::Context;
use crate::router::{RECORDED_MATCHES, Router, hold_out, rank_drafts_too, ranker_with, teaching};
use crate::sources::resolver;
use crate::usage::loop_scope;

pub(super) struct RouterCatalog<'r, 'a> {
    pub router: &'r mut Router<'a>,
    pub lexical: bool,
}

type Unserved = BTreeMap<SkillName, (Option<String>, Arc<Folder>)>;

/// The disabled skills, and the other skills of the sources that are at hand.
fn unserved_skills(cx: &Context<'_>) -> Result<Unserved> {
    let workspace = cx.open_to_read()?;
    let mut found = Unserved::new();
    let state = &workspace.state;
    for source in BTreeSet::from_iter(state.lock.values().map(|locked| &locked.request.source)) {
        let Ok(catalog) =
            resolver(cx, &workspace).fetcher.fetch(source, &[]).and_then(skillhold_install::Catalog::read)
        else {
            continue;
        };
        let others = Vec::from_iter(catalog.skills().filter(|skill| !state.lock.contains_key(&skill.name)));
        let contents = if others.is_empty() { Vec::new() } else { catalog.contents(&others).unwrap_or_default() };
        for (skill, (.., files)) in others.iter().zip(contents) {
            found.insert(skill.name.clone(), (Some(source.to_string()), files));
        }
    }
    for (name, held) in state.records.iter().filter(|(_, held)| held.disabled) {
        found.extend(cx.store.get(held.stored_copy())?.map(|files| (name.clone(), (None, files))));
    }
    Ok(found)
}

impl<'r, 'a> RouterCatalog<'r, 'a> {
    pub(super) fn of(router: &'r mut Router<'a>) -> Self {
        Self { router, lexical: false }
    }

    fn offline(&self) -> Context<'_> {
        self.router.cx.in_scope(loop_scope(self.router.cx)).in_background()
    }

    /// The ranker as it would be with the versions of `layer` that are not installed yet, if there are any.
    fn with_versions(&mut self, layer: &RevisionEntries) -> Result<Option<Ranker>> {
        let mut pending = BTreeMap::new();
        for entry in &layer.0 {
            if let RevisionEntry::Version { skill, from, to, same_pages: false, .. } = entry
                && self.router.card_of(skill).is_some_and(|(_, card)| card.entry.digest == from.digest)
                // A version that cannot be had fails as one that may widen a permission.
                && let Ok(files) = files_of(&self.offline(), skill, to)
            {
                pending.insert(skill.clone(), files);
            }
        }
        (!pending.is_empty()).then(|| ranker_with(self.router, &pending, self.lexical)).transpose()
    }

    fn among_unserved(&self, requests: &[&str]) -> Result<Vec<Option<UnservedSkill>>> {
        let cx = &self.offline();
        let mut unserved = if requests.is_empty() { Unserved::new() } else { unserved_skills(cx)? };
        unserved.retain(|name, _| self.facts(name).is_none());
        if unserved.is_empty() {
            return Ok(Vec::new());
        }
        let mut router = Router::new(cx)?;
        router.refresh()?;
        let drafts = unserved.iter().map(|(name, (_, files))| (name.clone(), Arc::clone(files)));
        rank_drafts_too(&mut router, &drafts.collect(), true)?;
        let meets = |request: &&str| {
            let ranking = router.ranker.rank(&SearchRequest::new(request), None, RankOptions::default(), 1, false)?;
            let top = ranking.hits.first().filter(|_| ranking.fits);
            let top = top.and_then(|top| unserved.get_key_value(&top.card.entry.name));
            Ok(top.map(|(name, (source, _))| UnservedSkill { name: name.clone(), source: source.clone() }))
        };
        requests.iter().map(meets).collect()
    }
}

impl SkillCatalog for RouterCatalog<'_, '_> {
    fn facts(&self, skill: &SkillName) -> Option<SkillFacts> {
        let (layer, card) = self.router.card_of(skill)?;
        let is_movable = card.part().is_none() && self.router.scope_of(layer) == loop_scope(self.router.cx).kind;
        Some(SkillFacts { routed: is_movable.then_some(card.entry.routed), description: card.description })
    }

    fn words(&self, text: &str) -> BTreeSet<String> {
        SearchRequest::new(text).gist()
    }

    fn boundaries(&self, skill: &SkillName) -> Vec<String> {
        self.router.page_of(skill).map(|page| page.boundaries()).unwrap_or_default()
    }

    /// Where that cannot be found out, nothing is known to meet them.
    fn elsewhere(&mut self, requests: &[&str]) -> Vec<Option<UnservedSkill>> {
        self.among_unserved(requests).unwrap_or_default()
    }

    fn newer_version(&mut self, skill: &SkillName) -> Option<RevisionEntry> {
        other_version(&self.offline(), skill, None).ok()
    }

    fn widens(&mut self, entry: &RevisionEntry) -> Option<bool> {
        let RevisionEntry::Version { skill, to, .. } = entry else { return Some(false) };
        would_widen(&self.offline(), skill, to).ok()
    }

    fn trigger_tests(&self, skill: &SkillName) -> Vec<String> {
        self.router.page_of(skill).map(|page| page.tests().map(str::to_owned).collect()).unwrap_or_default()
    }

    fn hold_out(&mut self, asked: &[(&str, &SkillName)]) -> Result<()> {
        hold_out(self.router, asked.iter().copied(), &BTreeMap::new())
    }

    fn answers(&mut self, layer: &RevisionEntries, probes: &[ReplayRequest<'_>]) -> Result<Vec<ReplayAnswer>> {
        let texts = layer.texts().chain(probes.iter().map(|probe| probe.request));
        let readers = if self.lexical { Vec::new() } else { self.router.embed_texts(&Vec::from_iter(texts))? };
        let tried = self.with_versions(layer)?;
        let Router { ranker, memory, models, cx, held_out, .. } = &*self.router;
        let ranker = tried.as_ref().unwrap_or(ranker);
        let mut overlay = Overlay::new(ranker, &teaching(layer, held_out))?;
        readers.iter().for_each(|profile| overlay.add_meaning(ranker, memory, models, *profile));
        cx.ui.working("Replaying requests");
        let answer = |probe: &ReplayRequest<'_>| {
            let start = Instant::now();
            let meaning = memory.get(probe.request).filter(|meaning| readers.contains(&meaning.profile));
            let embedder = meaning.and_then(|meaning| models.loaded(meaning.profile));
            let lens = RankOptions {
                overlay: Some(&overlay),
                untaught: probe.untaught,
                meaning: meaning.as_ref(),
                ..RankOptions::default()
            };
            let ranking = ranker.rank(&SearchRequest::new(probe.request), embedder, lens, RECORDED_MATCHES, false)?;
            let fits = ranking.fits;
            let micros = start.elapsed().as_micros() as u32;
            let is_hybrid = ranking.mode == RankingMode::Hybrid;
            Ok(ReplayAnswer {
                offered: ranking.hits.into_iter().map(|hit| hit.name).collect(),
                fits,
                micros,
                is_hybrid,
            })
        };
        probes.par_iter().map(answer).collect()
    }
}
