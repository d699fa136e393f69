//! The skills that registries have named, each once, and the order in which they are offered.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use skillhold_install::{RegistryEntry, SkillRegistry};
use skillhold_model::Result;

use super::asking::Asked;
use super::inspection::AuditSummary;
use super::standing::{Standing, Standings};
use crate::context::Context;
use crate::router::PublishedRanking;

/// The share that installs add to a score for each power of ten, and in all. They only decide between near equals.
const BONUS_A_DECADE: f32 = 0.02;
const MOST_BONUS: f32 = 0.1;

/// One skill of one source.
pub(super) struct Found {
    pub entry: RegistryEntry,
    pub registry: String,
    /// Whether it is from a registry that the user or the team has chosen.
    pub is_listed: bool,
    /// Its best place in the answer to a search, unless it is only in a whole list.
    pub place: Option<usize>,
    pub standing: Standing,
    /// `None` until it has been fetched.
    pub audit: Option<Result<AuditSummary>>,
}

/// One row of the answer. Its numbers are places among all that were found.
pub(super) struct Choice {
    pub shown: usize,
    pub copies: Vec<usize>,
    pub score: f32,
    /// Whether the router or a registry holds that it fits.
    pub is_match: bool,
}

impl Found {
    /// Takes what another registry knows of the same skill, and this one does not.
    fn absorb(&mut self, other: RegistryEntry, place: Option<usize>) {
        let entry = &mut self.entry;
        entry.installs = entry.installs.max(other.installs);
        entry.page = entry.page.take().or(other.page);
        if entry.description.is_empty() {
            entry.description = other.description;
        }
        self.place = self.place.into_iter().chain(place).min();
    }

    /// A choice of the user's or the team's counts as much as any number of installs.
    fn bonus(&self) -> f32 {
        let decades = (self.entry.installs.unwrap_or(0) as f32 + 1.0).log10();
        if self.is_listed { MOST_BONUS } else { (BONUS_A_DECADE * decades).min(MOST_BONUS) }
    }
}

pub(super) fn distinct(cx: &Context<'_>, asked: Vec<Asked>, standings: &Standings<'_>) -> Vec<Found> {
    let mut all = Vec::<Found>::new();
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for Asked { registry, answer } in asked {
        let Ok(answer) = answer else { continue };
        for (place, entry) in answer.entries.into_iter().enumerate() {
            let place = answer.is_search.then_some(place);
            let origin = cx.scope.origin(&entry.source).join(entry.source.subpath.as_str());
            let namesakes = by_name.entry(entry.name.clone()).or_default();
            // One registry names a skill's repository, and another its folder there.
            let same = namesakes.iter().find(|(other, _)| origin.covers(other) || other.covers(&origin));
            if let Some(same) = same.and_then(|(_, at): &(skillhold_model::Origin, usize)| all.get_mut(*at)) {
                same.absorb(entry, place);
                continue;
            }
            let standing = standings.of(&entry, &origin);
            namesakes.push((origin, all.len()));
            let is_listed = !SkillRegistry::PUBLIC.contains(&registry);
            all.push(Found { entry, registry: registry.to_string(), is_listed, place, standing, audit: None });
        }
    }
    all
}

/// Best first. Skills with one name and one description are one row, which shows the one that is best to take.
pub(super) fn in_order(all: &[Found], ranking: &PublishedRanking) -> Vec<Choice> {
    // A registry's search may know more of a skill than its name tells us, so none of its rows is dropped.
    let ranked = all.iter().enumerate().filter(|(at, found)| ranking.scores.contains_key(at) || found.place.is_some());
    let score = |at, found: &Found| ranking.scores.get(&at).map_or(0.0, |score| score * (1.0 + found.bonus()));
    let mut ranked = Vec::from_iter(ranked.map(|(at, found)| (score(at, found), at, found)));
    ranked.sort_by(|(own, _, a), (other, _, b)| other.total_cmp(own).then(a.place.cmp(&b.place)));

    let mut groups = Vec::<Vec<_>>::new();
    let mut places = BTreeMap::new();
    for member @ (_, at, Found { entry, .. }) in ranked {
        let key = (&entry.name, &entry.description, entry.description.is_empty().then_some(at));
        let place = *places.entry(key).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.push(member),
            None => groups.push(vec![member]),
        }
    }
    let choice = |mut group: Vec<(f32, usize, &Found)>| {
        let (score, ..) = *group.first()?;
        let is_match = ranking.verdict.fits || group.iter().any(|(.., found)| found.place.is_some());
        group.sort_by_key(|(.., Found { standing, is_listed, entry, .. })| {
            (standing.denial.is_some(), !standing.is_installed, !is_listed, Reverse(entry.installs))
        });
        let mut members = group.into_iter().map(|(_, at, _)| at);
        Some(Choice { shown: members.next()?, copies: members.collect(), score, is_match })
    };
    groups.into_iter().filter_map(choice).collect()
}
