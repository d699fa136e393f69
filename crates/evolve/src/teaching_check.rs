//! What new examples do to other requests.
//!
//! A person has said that the examples are right, so they need not prove a gain, as what is learned from use must. They
//! must do no harm, and that is measured on the first day too, when no request has been recorded.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use skillhold_model::{Result, SkillName};

use crate::episode::Offer;
use crate::example::wording;
use crate::metric::MetricValues;
use crate::replay::{MOST_CASES, Replay, offers};
use crate::score::{Mean, NeededSkill};
use crate::sequential::is_beyond_chance;
use crate::{
    Example, Metric, MetricValue, Misrouted, Observed, ReplayRequest, RequestKey, RevisionDiff, RevisionEntries,
    SkillCatalog,
};

/// So many of the skills that come first for an example have the most to lose by it.
const RIVALS: usize = 3;

/// Requests with what each needs.
type Requests = Vec<(String, NeededSkill)>;

/// The requests that a teaching is checked with, and their answers before it.
#[derive(Debug)]
pub(crate) struct TeachingCheck {
    known: Requests,
    known_before: Vec<Offer>,
    examples: Requests,
    /// As if each example's own skill had learned nothing.
    examples_before: Vec<Offer>,
}

#[derive(Debug)]
pub(crate) struct TeachingEffect {
    pub replay: Replay,
    pub metrics: MetricValues,
    /// The known requests that had the right answer and lose it, and the examples that do not get theirs.
    pub lost: Vec<Misrouted>,
    pub unmet: Vec<Misrouted>,
    /// The other known requests that do not get the right answer.
    pub missed: Vec<Misrouted>,
    /// The examples that other skills would take if their own were not taught, where that is beyond chance.
    pub lost_if_untaught: Vec<Misrouted>,
}

/// The skills that have each request as an example. Where there are several, any of them will do.
struct Labels(BTreeMap<String, BTreeSet<SkillName>>);

impl Labels {
    fn of(layer: &RevisionEntries) -> Self {
        let mut labels = BTreeMap::<_, BTreeSet<_>>::new();
        layer.examples().for_each(|example| _ = labels.entry(example.wording()).or_default().insert(example.skill));
        Self(labels)
    }

    fn are_several(&self, request: &str) -> bool {
        self.0.get(&wording(request)).is_some_and(|skills| skills.len() > 1)
    }

    /// What `offer` is judged by: its first skill if that has the request as an example, as the wanted one has.
    fn need(&self, (request, want): &(String, NeededSkill), offer: &Offer) -> NeededSkill {
        let has = |skill: &SkillName| self.0.get(&wording(request)).is_some_and(|skills| skills.contains(skill));
        match offer.first().filter(|first| has(first) && skill_of(want).is_some_and(has)) {
            Some(first) => NeededSkill::Skills(vec![Arc::clone(first)]),
            None => want.clone(),
        }
    }
}

fn labelled(Example { skill, request }: Example) -> (String, NeededSkill) {
    (request, NeededSkill::Skills(vec![Arc::new(skill)]))
}

fn skill_of(want: &NeededSkill) -> Option<&SkillName> {
    want.skill().map(|skill| &**skill)
}

fn ask(
    catalog: &mut dyn SkillCatalog,
    layer: &RevisionEntries,
    requests: &Requests,
    as_if_untaught: bool,
    is_hybrid: &mut bool,
) -> Result<Vec<Offer>> {
    let probes = requests
        .iter()
        .map(|(request, want)| ReplayRequest { request, untaught: skill_of(want).filter(|_| as_if_untaught) });
    offers(catalog, layer, &Vec::from_iter(probes), is_hybrid)
}

fn misrouted((request, want): &(String, NeededSkill), offer: &Offer) -> Misrouted {
    let first = offer.first().map(|first| (**first).clone());
    Misrouted { request: request.clone(), expected: skill_of(want).cloned(), first }
}

/// 1 if `skill` comes first only `after`, and -1 if only `before`.
fn gain(skill: &SkillName, before: &Offer, after: &Offer) -> i32 {
    let is_first = |offer: &Offer| i32::from(offer.ranking.first().is_some_and(|first| **first == *skill));
    is_first(after) - is_first(before)
}

impl TeachingCheck {
    /// The known requests are the recorded ones, the earlier examples, and the description and the trigger tests of
    /// each skill that is taught or is a rival.
    pub(crate) fn of(
        diff: &RevisionDiff,
        parent: &RevisionEntries,
        observed: &Observed,
        catalog: &mut dyn SkillCatalog,
    ) -> Result<Self> {
        let examples = Requests::from_iter(diff.added.iter().filter_map(Example::of).map(labelled));
        let offered = ask(catalog, parent, &examples, false, &mut false)?;
        let rivals = offered.iter().flat_map(|offer| offer.ranking.iter().take(RIVALS)).map(|rival| &**rival);
        let mut known = Requests::from_iter(observed.cases.iter().map(|case| (case.text.clone(), case.want.clone())));
        for skill in BTreeSet::from_iter(diff.entries().flat_map(|entry| entry.skills()).chain(rivals)) {
            let own =
                catalog.facts(skill).map(|facts| facts.description).into_iter().chain(catalog.trigger_tests(skill));
            known.extend(own.map(|request| labelled(Example { skill: skill.clone(), request })));
        }
        known.extend(parent.examples().take(MOST_CASES).map(labelled));
        // What is said of a request now replaces what was known of it.
        let key = |request: &str| RequestKey::of(&catalog.words(request));
        let mut seen = HashSet::<_>::from_iter(diff.entries().filter_map(|entry| Some(key(entry.lesson()?.1))));
        known.retain(|(request, _)| seen.insert(key(request)));

        catalog.hold_out(&Vec::from_iter(known.iter().filter_map(|(text, want)| Some((&**text, skill_of(want)?)))))?;
        let known_before = ask(catalog, parent, &known, false, &mut false)?;
        let examples_before = ask(catalog, parent, &examples, true, &mut false)?;
        Ok(Self { known, known_before, examples, examples_before })
    }

    pub(crate) fn run(&self, layer: &RevisionEntries, catalog: &mut dyn SkillCatalog) -> Result<TeachingEffect> {
        let taught = layer.taught();
        let mut replay = Replay::default();
        let mut untaught = Mean::default();
        let labels = Labels::of(layer);
        let (mut lost, mut missed) = (Vec::new(), Vec::new());
        let after = ask(catalog, layer, &self.known, false, &mut replay.is_hybrid)?;
        for (known @ (_, want), (before, after)) in self.known.iter().zip(self.known_before.iter().zip(&after)) {
            let was_right = replay.control.add(Some(&labels.need(known, before)), before);
            let is_right = replay.treatment.add(Some(&labels.need(known, after)), after);
            let gain = skill_of(want).filter(|skill| !taught.contains(skill)).map(|skill| gain(skill, before, after));
            gain.into_iter().for_each(|gain| untaught.add(gain));
            if (was_right && !is_right) || gain == Some(-1) {
                lost.push(misrouted(known, after));
            } else if !is_right {
                missed.push(misrouted(known, after));
            }
        }
        let (loss, lost_if_untaught) = self.loss_if_untaught(layer, &labels, catalog)?;
        let untaught_change = untaught.value().unwrap_or(0.0).min(loss);
        let mut metrics = replay.metrics();
        metrics.insert(Metric::UntaughtChange, MetricValue::Number(untaught_change));
        // An example adds nothing to a model's context, and can give no permission.
        metrics.insert(Metric::ContextBytesChange, MetricValue::Number(0.0));
        metrics.insert(Metric::WidensPermission, MetricValue::Flag(false));
        for unmoved in [Metric::SuccessChange, Metric::AnswerChange] {
            metrics.entry(unmoved).or_insert(MetricValue::Number(0.0));
        }
        Ok(TeachingEffect {
            replay,
            metrics,
            lost,
            unmet: self.unmet(layer, &labels, catalog)?,
            missed,
            lost_if_untaught,
        })
    }

    /// What the examples' skills would lose if only the others were taught. That stands for the skills of which no
    /// request is known. A few examples are no sample, so a loss that may be chance counts as none.
    fn loss_if_untaught(
        &self,
        layer: &RevisionEntries,
        labels: &Labels,
        catalog: &mut dyn SkillCatalog,
    ) -> Result<(f64, Vec<Misrouted>)> {
        let after = ask(catalog, layer, &self.examples, true, &mut false)?;
        let (mut mean, mut wins, mut lost) = (Mean::default(), 0, Vec::new());
        for (example @ (request, want), (before, after)) in
            self.examples.iter().zip(self.examples_before.iter().zip(&after))
        {
            // A request of several skills goes to another that was taught its very words, and rightly.
            let Some(skill) = skill_of(want).filter(|_| !labels.are_several(request)) else { continue };
            let gain = gain(skill, before, after);
            mean.add(gain);
            wins += usize::from(gain > 0);
            lost.extend((gain < 0).then(|| misrouted(example, after)));
        }
        Ok(mean.value().filter(|_| is_beyond_chance(lost.len(), wins)).map(|loss| (loss, lost)).unwrap_or_default())
    }

    fn unmet(
        &self,
        layer: &RevisionEntries,
        labels: &Labels,
        catalog: &mut dyn SkillCatalog,
    ) -> Result<Vec<Misrouted>> {
        let after = ask(catalog, layer, &self.examples, false, &mut false)?;
        let answers = self.examples.iter().zip(&after);
        let unmet = answers.filter(|(example, offer)| !labels.need(example, offer).is_met_by(offer));
        Ok(unmet.map(|(example, offer)| misrouted(example, offer)).collect())
    }
}
