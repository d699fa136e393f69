//! `bundle evidence`: the facts that the gate and `importance_rationale` should rest on.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use skillhold_author::bundle::{BuildShape, Bundle};
use skillhold_model::capability::{Capability, CapabilityDestination, CapabilityId, Criterion, Importance};
use skillhold_model::text::{count, some_of};
use skillhold_model::trigger_tests::TriggerTests;
use skillhold_model::{Result, SkillName};
use skillhold_route::RankingMode;
use skillhold_route::scoreboard::{EvalOutcome, Label};

use super::{Opened, open_bundle, under};
use crate::context::Context;
use crate::router::{FindOptions, rank_labelled, router_of_drafts};

#[derive(Debug, Serialize)]
pub struct BundleEvidence {
    pub mode: RankingMode,
    /// The active ones, in the bundle's order.
    pub capabilities: Vec<CapabilityEvidence>,
}

#[derive(Debug, Serialize)]
pub struct CapabilityEvidence {
    pub capability_id: CapabilityId,
    pub slug: SkillName,
    pub importance: Importance,
    pub destination: CapabilityDestination,
    /// How many other capabilities lead to it, and which.
    pub in_degree: usize,
    pub linked_from: Vec<SkillName>,
    /// How many requests its tests say that it fits, and for how many the router gives it first.
    pub tests: usize,
    pub reached: usize,
    /// How many they say that it does not fit, and how many of those it takes.
    pub near_misses: usize,
    pub taken: usize,
    /// Who came first for its tests or its intents, and for whose it came first. The commonest first.
    pub confused_with: Vec<Confusion>,
    /// The facts as a sentence for `importance_rationale`.
    pub rationale: String,
    /// What its gate claims, and the facts do not bear out.
    pub doubts: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Confusion {
    pub slug: SkillName,
    pub lost: usize,
    pub won: usize,
    pub example: String,
}

/// Ranks the bundle's cards alone, so that the facts are the same on every machine.
pub fn evidence(cx: &Context<'_>, typed: &Path, lexical: bool) -> Result<BundleEvidence> {
    let Opened { shown, tree, .. } = open_bundle(cx, typed)?;
    let bundle =
        Bundle::read(tree).and_then(|bundle| bundle.require_structure().map(|()| bundle)).map_err(under(&shown))?;
    let mut facts = BTreeMap::new();
    let mut requests = Vec::new();
    let mut owners = Vec::new();
    for (own, referrers) in bundle.capabilities.iter().zip(bundle.referrers()).filter(|(own, _)| own.is_active()) {
        let tests = bundle.tests(own).map_err(under(&shown))?;
        let wanted = Label::Any(vec![own.slug.clone()]);
        facts.insert(&own.slug, CapabilityEvidence::new(own, referrers.into_iter().cloned().collect(), &tests));
        // An intent is among what is indexed, so finding it proves nothing. Losing it does.
        let intents = own.intents.iter().map(|intent| (intent.clone(), wanted.clone(), false));
        let fitting = tests.fitting.into_iter().map(|case| (case.prompt, wanted.clone(), true));
        let near_misses = tests.near_misses.into_iter().map(|prompt| (prompt, Label::Not(own.slug.clone()), true));
        for (request, label, is_test) in fitting.chain(near_misses).chain(intents) {
            requests.push((request, label));
            owners.push((&own.slug, is_test));
        }
    }
    let drafts = bundle
        .compile(BuildShape::Single)?
        .skills
        .into_values()
        .map(|skill| Ok((SkillName::from_words(&bundle.id)?, Arc::new(skill))));
    let mut router = router_of_drafts(cx, &drafts.collect::<Result<_>>()?, &requests, lexical)?;
    let (outcomes, mode, _) =
        rank_labelled(&mut router, &requests, &FindOptions { limit: 1, explain: false, lexical })?;
    for (outcome, (slug, is_test)) in outcomes.iter().zip(owners) {
        let is_near_miss = outcome.unwanted.is_some();
        if let Some(fact) = facts.get_mut(slug).filter(|_| is_test) {
            fact.reached += usize::from(!is_near_miss && outcome.is_right());
            fact.taken += usize::from(is_near_miss && !outcome.is_right());
        }
        if let Some(thief) = outcome.top.as_ref().filter(|top| !is_near_miss && !outcome.refused && *top != slug) {
            if let Some(fact) = facts.get_mut(slug) {
                fact.confusion(thief, outcome).lost += 1;
            }
            if let Some(fact) = facts.get_mut(thief) {
                fact.confusion(slug, outcome).won += 1;
            }
        }
    }
    let others = facts.len().saturating_sub(1);
    let capabilities =
        bundle.capabilities.iter().filter_map(|own| Some(facts.remove(&own.slug)?.concluded(own, others)));
    Ok(BundleEvidence { mode, capabilities: capabilities.collect() })
}

impl CapabilityEvidence {
    fn new(own: &Capability, linked_from: Vec<SkillName>, tests: &TriggerTests) -> Self {
        Self {
            capability_id: own.id.clone(),
            slug: own.slug.clone(),
            importance: own.importance,
            destination: if own.is_promoted() {
                CapabilityDestination::Promoted
            } else {
                CapabilityDestination::Router
            },
            in_degree: linked_from.len(),
            linked_from,
            tests: tests.fitting.len(),
            reached: 0,
            near_misses: tests.near_misses.len(),
            taken: 0,
            confused_with: Vec::new(),
            rationale: String::new(),
            doubts: Vec::new(),
        }
    }

    fn confusion(&mut self, other: &SkillName, outcome: &EvalOutcome) -> &mut Confusion {
        let known =
            self.confused_with.iter().position(|one| one.slug == *other).map(|at| self.confused_with.remove(at));
        self.confused_with.push_mut(known.unwrap_or_else(|| Confusion {
            slug: other.clone(),
            lost: 0,
            won: 0,
            example: outcome.query.clone(),
        }))
    }

    fn concluded(mut self, own: &Capability, others: usize) -> Self {
        self.confused_with.sort_by(|a, b| (b.lost + b.won, &a.slug).cmp(&(a.lost + a.won, &b.slug)));
        let Self { in_degree, tests, reached, taken, .. } = self;
        let tested = if tests == 0 {
            "it has no trigger tests".into()
        } else {
            format!("the router finds it for {reached} of {}", count(tests, "test"))
        };
        self.rationale = format!("{in_degree} of the other {others} lead to it, and {tested}");
        let rivals = some_of(self.confused_with.iter().map(|one| &one.slug), 3);
        let doubts = [
            (Criterion::Intent, !rivals.is_empty(), format!("it is confused with {rivals}")),
            (Criterion::Eval, tests == 0 || reached < tests, tested),
            (Criterion::Eval, taken > 0, format!("it takes {taken} of its near misses")),
        ];
        let claims =
            |criterion: &Criterion| own.promotion.as_ref().is_some_and(|promotion| promotion.gate.holds(*criterion));
        let doubts = doubts.into_iter().filter(|(criterion, is_so, _)| *is_so && claims(criterion));
        Self {
            doubts: doubts.map(|(criterion, _, why)| format!("its gate claims {criterion}, but {why}")).collect(),
            ..self
        }
    }
}
