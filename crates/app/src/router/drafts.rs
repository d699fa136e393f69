//! Skills that are installed nowhere, ranked as if they were.

use std::collections::BTreeMap;
use std::sync::Arc;

use skillhold_model::{OrLog, Result, SkillName, err};
use skillhold_route::scoreboard::Label;
use skillhold_route::{Index, IndexEntry, Ranker};
use skillhold_store::Folder;

use super::Router;
use super::held_out::{hold_out, without_tests};
use super::meaning::embed_pending;
use super::scope_index::pages_of;
use crate::context::Context;

/// A router for `drafts` and nothing that is installed, which is to be tested with `requests`.
pub(crate) fn router_of_drafts<'a>(
    cx: &'a Context<'a>,
    drafts: &BTreeMap<SkillName, Arc<Folder>>,
    requests: &[(String, Label)],
    lexical: bool,
) -> Result<Router<'a>> {
    let mut router = Router::new(cx)?;
    router.scope_indexes.clear();
    // A card is labelled by its own name, and its tests are those of the skill that holds it.
    let asked = requests.iter().flat_map(|(request, _)| drafts.keys().map(move |name| (request.as_str(), name)));
    hold_out(&mut router, asked, drafts)?;
    rank_drafts_too(&mut router, drafts, lexical).map(|()| router)
}

/// Puts the drafts before the installed skills. No `index` can reach them, so they are embedded here.
pub(crate) fn rank_drafts_too(
    router: &mut Router<'_>,
    drafts: &BTreeMap<SkillName, Arc<Folder>>,
    lexical: bool,
) -> Result<()> {
    if !drafts.is_empty() {
        router.ranker = ranker_with(router, drafts, lexical)?;
        router.revisions.renumber();
    }
    Ok(())
}

/// A ranker in which each draft takes the place of any skill of its name.
pub(crate) fn ranker_with(
    router: &mut Router<'_>,
    drafts: &BTreeMap<SkillName, Arc<Folder>>,
    lexical: bool,
) -> Result<Ranker> {
    let entries: Vec<_> =
        drafts.iter().map(|(name, folder)| IndexEntry::draft(name.clone(), folder.digest())).collect();
    let held_out = router.held_out.clone();
    let read = |entry: &IndexEntry| {
        drafts.get(&entry.name).map(|folder| pages_of(&entry.name, folder).map(|pages| without_tests(pages, &held_out)))
    };
    let missing = || Err(err!(NotFound, "it is no draft"));
    let pages = |entry: &IndexEntry| read(entry).unwrap_or_else(missing);
    let index = Index::in_memory().update(&entries, pages, |_, _| (), |_| String::new())?;
    let mut ranker = Ranker::new(&[vec![Some(&index)], router.indexes()].concat())?;
    if !lexical {
        // Where a model is damaged, the ranking says so.
        embed_pending(&mut router.models, &mut ranker, router.cx, |entry| read(entry)?.ok()).or_log();
    }
    Ok(ranker)
}
