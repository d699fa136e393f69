//! What a revision does to a ranking. It leaves the index alone, so two revisions can be served side by side.
//!
//! A skill that has been taught some texts gets a new score, from its old one and from how like them the request is.
//! The weights put that on the scale of the untaught skills. `docs/ranking.md` says how they were fitted.

use std::collections::{BTreeMap, HashMap};

use skillhold_model::{Result, SkillName};

use crate::embedder::{DIMENSIONS, direction};
use crate::fields::damped;
use crate::lexical::PHANTOM_SKILLS;
use crate::memory::restored;
use crate::terms::{Cut, Text};
use crate::{Embedding, Memory, Ranker, Request};

const CUTS: [(Cut, f32); 3] = [(Cut::Words, 1.0), (Cut::Prefixes, 1.0), (Cut::Pairs, 0.25)];
/// A skill's own name and description count as this many lessons.
const OWN_WORDS: f32 = 2.0;
/// How alike two lessons of one skill usually are, and how many lessons that belief is worth.
const USUAL_LIKENESS: (f32, f32) = (0.35, 2.0);
/// A request that is this like a skill's lessons, by words or by meaning, fits it.
const SURE: (f32, f32) = (0.25, 0.6);
/// What is left of a score that the weights would take below 0, so that the skill still has a place.
const TRACE: f32 = 1e-3;

#[derive(Debug, Default)]
pub struct Teaching<'a> {
    pub lessons: BTreeMap<&'a SkillName, Vec<&'a str>>,
    /// Those of the lessons that fit any request with all their words. A short intent does not: its words are
    /// often common ones, and nobody chose them.
    pub keywords: BTreeMap<&'a SkillName, Vec<&'a str>>,
    pub descriptions: BTreeMap<&'a SkillName, &'a str>,
    /// Each name, and the skill that it leads to.
    pub aliases: Vec<(&'a SkillName, &'a SkillName)>,
    pub merges: Vec<(&'a SkillName, &'a SkillName)>,
    pub handicap: f32,
}

/// What a request is ranked through.
#[derive(Debug, Clone, Copy, Default)]
pub struct Lens<'a> {
    pub overlay: Option<&'a Overlay>,
    /// Rank as if this skill had learned nothing.
    pub untaught: Option<&'a SkillName>,
    /// The request's, where that is known already.
    pub embedding: Option<&'a Embedding>,
}

/// Each term's rarity, and its weight for each pupil that has it.
type Terms = HashMap<String, (f32, Vec<(usize, f32)>)>;

#[derive(Debug, Default)]
pub struct Overlay {
    pupils: Vec<Pupil>,
    terms: [Terms; CUTS.len()],
    pub(crate) aliases: BTreeMap<SkillName, usize>,
    merges: Vec<(usize, usize)>,
    pub(crate) descriptions: BTreeMap<usize, String>,
    handicap: f32,
    has_meaning: bool,
}

#[derive(Debug)]
struct Pupil {
    skill: usize,
    lessons: Vec<String>,
    /// The words of each lesson that is a keyword.
    keywords: Vec<Vec<(usize, String)>>,
    span: Option<Span>,
}

/// A skill's lessons and its own vector, as the model sees them.
#[derive(Debug)]
struct Span {
    centre: Embedding,
    /// The length of a request's products with these says how well the lessons together can make it up.
    basis: Vec<Embedding>,
    /// Lessons that are all alike are like any near request, and few are like none. This evens that out.
    bias: f32,
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    // Separate sums let the compiler use vector instructions.
    let ((a, a_rest), (b, b_rest), mut sums) = (a.as_chunks::<16>(), b.as_chunks::<16>(), [0.0; 16]);
    a.iter().zip(b).for_each(|(a, b)| sums.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, (a, b))| *sum += a * b));
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

impl Span {
    fn of(vectors: &[Embedding]) -> Self {
        // Gram-Schmidt, with a dimension of its own added to each vector. That is a ridge regression's penalty.
        let mut rows: Vec<Vec<f32>> = Vec::new();
        for (at, vector) in vectors.iter().enumerate() {
            let mut row =
                Vec::from_iter(vector.iter().copied().chain((0..vectors.len()).map(|own| f32::from(own == at))));
            for earlier in &rows {
                let share = dot(&row, earlier);
                row.iter_mut().zip(earlier).for_each(|(value, other)| *value -= share * other);
            }
            let length = dot(&row, &row).sqrt();
            rows.push(row.into_iter().map(|value| value / length).collect());
        }
        let (centre, all) = (direction(vectors.iter().map(|vector| (1.0, vector))), vectors.len() as f32);
        let length: f32 = vectors.iter().map(|vector| dot(vector, &centre)).sum();
        let (lessons, (usual, belief)) = (all - 1.0, USUAL_LIKENESS);
        let likeness = ((length * length - all) / all + usual * belief) / (lessons + belief);
        let basis = rows.iter().filter_map(|row| row.first_chunk::<DIMENSIONS>().copied()).collect();
        Self { centre, basis, bias: 1.12 / all - 1.37 * likeness - 0.28 }
    }
}

type Bag = BTreeMap<(usize, String), f32>;

fn bag(text: &Text) -> Bag {
    let mut counts = BTreeMap::new();
    for (at, (cut, _)) in CUTS.iter().enumerate() {
        text.each_term(*cut, |term, _| *counts.entry((at, term.into_owned())).or_insert(0) += 1);
    }
    counts
        .into_iter()
        .map(|(term, count)| (term.clone(), damped(count) * CUTS.get(term.0).map_or(0.0, |(_, weight)| *weight)))
        .collect()
}

fn length(bag: &Bag) -> f32 {
    bag.values().map(|weight| weight * weight).sum::<f32>().sqrt().max(f32::MIN_POSITIVE)
}

impl Overlay {
    /// What is said of a skill that `ranker` does not have is passed over.
    pub fn new(ranker: &Ranker, teaching: &Teaching<'_>) -> Result<Self> {
        let (mut overlay, mut bags) = (Self { handicap: teaching.handicap, ..Self::default() }, Vec::new());
        for (name, lessons) in &teaching.lessons {
            let Some(skill) = ranker.asked_for(name)? else { continue };
            let description = match teaching.descriptions.get(name) {
                Some(new) => overlay.descriptions.entry(skill).or_insert((*new).to_owned()).clone(),
                None => ranker.corpus.card(skill)?.1.description,
            };
            let own = (OWN_WORDS, bag(&Text::of(&format!("{name} {description}"))));
            bags.push(Vec::from_iter(lessons.iter().map(|text| (1.0, bag(&Text::of(text)))).chain([own])));
            let words = |text: &&str| Vec::from_iter(bag(&Text::of(text)).into_keys().filter(|(cut, _)| *cut == 0));
            let keywords = teaching.keywords.get(name).into_iter().flatten().map(words);
            overlay.pupils.push(Pupil {
                skill,
                lessons: lessons.iter().map(|text| (*text).to_owned()).collect(),
                keywords: keywords.filter(|words| !words.is_empty()).collect(),
                span: None,
            });
        }
        overlay.index(bags);
        // A skill that has come since keeps its own name.
        let free = teaching.aliases.iter().filter(|(name, _)| matches!(ranker.asked_for(name), Ok(None)));
        for (name, skill) in free.chain(&teaching.merges) {
            overlay.aliases.extend(ranker.asked_for(skill)?.map(|skill| ((*name).clone(), skill)));
        }
        for (skill, into) in &teaching.merges {
            overlay.merges.extend(ranker.asked_for(skill)?.zip(ranker.asked_for(into)?));
        }
        Ok(overlay)
    }

    fn rarity(&self, pupils: usize) -> f32 {
        ((self.pupils.len() as f32 + PHANTOM_SKILLS + 1.0) / (pupils as f32 + 0.5)).ln()
    }

    fn weighed(&self, mut bag: Bag) -> Bag {
        for ((cut, term), weight) in &mut bag {
            *weight *= self
                .terms
                .get(*cut)
                .and_then(|terms| terms.get(term))
                .map_or_else(|| self.rarity(0), |(rarity, _)| *rarity);
        }
        bag
    }

    /// Each pupil's texts become one vector of terms, in which what many of them share counts for less than its sum.
    fn index(&mut self, pupils: Vec<Vec<(f32, Bag)>>) {
        let mut having = BTreeMap::<_, usize>::new();
        for texts in &pupils {
            let terms = std::collections::BTreeSet::from_iter(texts.iter().flat_map(|(_, bag)| bag.keys()));
            terms.into_iter().for_each(|term| *having.entry(term).or_default() += 1);
        }
        for ((cut, term), count) in having {
            let entry = (self.rarity(count), Vec::new());
            self.terms.get_mut(*cut).map(|terms| terms.insert(term.clone(), entry));
        }
        for (pupil, texts) in pupils.into_iter().enumerate() {
            let mut sum = Bag::new();
            for (count, bag) in texts.into_iter().map(|(count, bag)| (count, self.weighed(bag))) {
                let scale = count / length(&bag);
                bag.into_iter().for_each(|(term, weight)| *sum.entry(term).or_default() += scale * weight);
            }
            let whole = sum.values().sum::<f32>();
            for ((cut, term), weight) in sum {
                let listed = self.terms.get_mut(cut).and_then(|terms| terms.get_mut(&term));
                listed.into_iter().for_each(|(_, pupils)| pupils.push((pupil, (weight / whole).sqrt())));
            }
        }
    }

    pub fn has_meaning(&self) -> bool {
        self.has_meaning || self.pupils.is_empty()
    }

    /// Takes up the vectors of the lessons, if there is one for each, and for each pupil.
    pub fn add_meaning(&mut self, ranker: &Ranker, memory: &Memory) {
        let span = |pupil: &Pupil| {
            let known = pupil.lessons.iter().map(|text| (memory.get(text), text));
            let readable = known.filter(|(vector, text)| vector.is_some() || Request::new(text).suits_model());
            let mut vectors = readable.map(|(vector, _)| vector).collect::<Option<Vec<_>>>()?;
            if vectors.is_empty() || !ranker.corpus.is_offered(pupil.skill) {
                return Some(None);
            }
            vectors.push(restored(ranker.dense.get(pupil.skill)?));
            Some(Some(Span::of(&vectors)))
        };
        let Some(spans) = self.pupils.iter().map(span).collect::<Option<Vec<_>>>() else { return };
        self.pupils.iter_mut().zip(spans).for_each(|(pupil, span)| pupil.span = span);
        self.has_meaning = true;
    }

    /// Changes `scores`. Returns the skills whose lessons the request is surely like.
    pub(crate) fn apply(
        &self,
        request: &Text,
        meaning: Option<(&Embedding, &[f32])>,
        untaught: Option<usize>,
        scores: &mut [f32],
    ) -> Vec<usize> {
        let (asked, mut by_words, mut sure) = (self.weighed(bag(request)), vec![0.0; self.pupils.len()], Vec::new());
        let scale = length(&asked).recip();
        for ((cut, term), weight) in &asked {
            for (pupil, own) in
                self.terms.get(*cut).and_then(|terms| terms.get(term)).into_iter().flat_map(|(_, pupils)| pupils)
            {
                by_words.get_mut(*pupil).into_iter().for_each(|sum| *sum += scale * weight * own);
            }
        }
        for (pupil, words) in self.pupils.iter().zip(by_words).filter(|(pupil, _)| Some(pupil.skill) != untaught) {
            let Some(score) = scores.get_mut(pupil.skill) else { continue };
            let has_keyword = pupil.keywords.iter().any(|words| words.iter().all(|word| asked.contains_key(word)));
            let words = if has_keyword { words.max(SURE.0) } else { words };
            let (new, near) = match (meaning, &pupil.span) {
                (Some((request, cosines)), Some(Span { centre, basis, bias })) => {
                    let (near, own) = (dot(request, centre), cosines.get(pupil.skill).copied().unwrap_or(0.0));
                    let spanned = basis.iter().map(|row| dot(request, row).powi(2)).sum::<f32>().sqrt();
                    (0.42 * *score + 1.4 * words + 1.88 * near + 1.97 * spanned - 1.18 * own + bias, near)
                }
                (Some(_), None) => (*score + 1.4 * words, 0.0),
                (None, _) => (0.25 * *score + 4.0 * words - 0.02, 0.0),
            };
            *score = (new - self.handicap).max(TRACE * (*score + words));
            sure.extend((words >= SURE.0 || near >= SURE.1).then_some(pupil.skill));
        }
        for (skill, into) in &self.merges {
            let own = scores.get_mut(*skill).map(std::mem::take).unwrap_or_default();
            scores.get_mut(*into).into_iter().for_each(|score| *score = score.max(own));
        }
        sure
    }
}
