//! A skill's trigger tests are among what is searched. Where they are the test, they are taken out first.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use skillhold_model::text::one_line;
use skillhold_model::{Result, SkillName};
use skillhold_route::{Ranker, SkillPage};
use skillhold_store::Folder;

use super::Router;
use super::scope_index::{pages, pages_of};
use super::upkeep::embed_skills;

pub(super) fn without_tests(pages: Vec<SkillPage>, held_out: &BTreeSet<String>) -> Vec<SkillPage> {
    pages.into_iter().map(|page| page.without_tests(held_out)).collect()
}

/// Ranks from now on as if no skill had, or had been taught, those of `asked` that are trigger tests of the skill that
/// they are labelled with. Call it before any of `drafts` is ranked.
pub(crate) fn hold_out<'t>(
    router: &mut Router<'_>,
    asked: impl IntoIterator<Item = (&'t str, &'t SkillName)>,
    drafts: &BTreeMap<SkillName, Arc<Folder>>,
) -> Result<()> {
    let mut by_skill = BTreeMap::<_, BTreeSet<_>>::new();
    for (request, skill) in asked {
        by_skill.entry(skill).or_default().insert(one_line(request));
    }
    let mut layers = BTreeSet::new();
    for (skill, requests) in by_skill {
        let installed = router.card_of(skill);
        let of_draft = drafts.get(skill).map(|folder| (None, pages_of(skill, folder)));
        let of_installed = || installed.map(|(layer, card)| (Some(layer), pages(&router.cx.store, &card.entry)));
        let Some((layer, Ok(pages))) = of_draft.or_else(of_installed) else { continue };
        for test in pages.iter().flat_map(SkillPage::tests).filter(|test| requests.contains(*test)) {
            layers.extend(layer.filter(|_| !router.held_out.contains(test)));
            router.held_out.insert(test.to_owned());
        }
    }
    router.revisions.forget_overlays();
    if layers.is_empty() { Ok(()) } else { reindex(router, &layers) }
}

fn reindex(router: &mut Router<'_>, layers: &BTreeSet<usize>) -> Result<()> {
    let has_meaning = router.models.present().iter().any(|model| router.prepare_model(model).is_ok());
    for (_, index) in router.scope_indexes.iter_mut().enumerate().filter(|(layer, _)| layers.contains(layer)) {
        index.hold_out(router.cx, &router.held_out)?;
    }
    router.ranker = Ranker::new(&router.indexes())?;
    // A short skill's vector takes in its tests, so it has another without them.
    if has_meaning { embed_skills(router).map(drop) } else { Ok(()) }
}
