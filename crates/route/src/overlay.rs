//! What a revision does to a ranking. It leaves the index alone, so two revisions can be served side by side.
//!
//! A skill that has been taught some texts gets a new score, from its old one and from how like them the request is.
//! The more lessons it has, the more they count against its own text. The weights put that on the scale of the untaught
//! skills. `scripts/fit-routing` fits them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Debug;

use skillhold_model::{Result, SkillName};

use crate::fields::damped;
use crate::lexical::PHANTOM_SKILLS;
use crate::model::ModelProfile;
use crate::span::Subspace;
use crate::terms::{Cut, Text};
use crate::vectors::restored;
use crate::weights::{LessonEvidence, LessonParts, WeightTable, lesson_weights};
use crate::{Embedders, IndexEntry, Meaning, Ranker, SearchRequest, TextVectors};

const CUTS: [(Cut, f32); 3] = [(Cut::Words, 1.0), (Cut::Prefixes, 1.0), (Cut::Pairs, 0.75)];
/// Runs of this many letters of a stem let "weatherman" meet "weather".
const GRAM_CHARS: usize = 4;
const GRAM_WEIGHT: f32 = 0.5;
/// A skill's own name and description count as this many lessons.
const OWN_WORDS: f32 = 0.5;
/// The power that the sum of a term's weights in a skill's lessons is raised to.
const DAMPING: f32 = 0.6;
/// What likeness by words adds where the lessons are in a language that another model reads.
const UNREAD_GAIN: f32 = 1.4;
/// What a request gains if it has a skill's keyword, or just the words of one of its lessons.
const LITERAL_GAIN: f32 = 0.5;
/// A request that is this like a skill's lessons, by words or by meaning, fits it.
const SURE_BY_WORDS: f32 = 0.21;
const SURE_BY_MEANING: f32 = 0.6;
/// What is left of a score that the weights would take below 0, so that the skill still has a place.
const TRACE: f32 = 1e-3;

#[derive(Debug, Clone, Copy)]
pub struct LearnedText<'a> {
    pub text: &'a str,
    /// Whether it fits any request with all its words. A short intent does not: its words are often common ones,
    /// and nobody chose them.
    pub is_keyword: bool,
}

#[derive(Debug, Default)]
pub struct LearnedChanges<'a> {
    pub lessons: BTreeMap<&'a SkillName, Vec<LearnedText<'a>>>,
    pub descriptions: BTreeMap<&'a SkillName, &'a str>,
    /// Each name, and the skill that it leads to.
    pub aliases: Vec<(&'a SkillName, &'a SkillName)>,
    pub merges: Vec<(&'a SkillName, &'a SkillName)>,
    pub handicap: f32,
}

/// A skill that is not admitted is passed over: it takes no place in the ranking, and has no say in whether
/// anything fits. An answer may be costly, so only the skills that score best are asked about, some more than once.
pub trait Admission: Debug {
    fn admits(&self, layer: usize, entry: &IndexEntry) -> Result<bool>;
}

/// What a request is ranked through.
#[derive(Debug, Clone, Copy, Default)]
pub struct RankOptions<'a> {
    pub overlay: Option<&'a Overlay>,
    /// Rank as if this skill had learned nothing.
    pub untaught: Option<&'a SkillName>,
    /// The request's as it is typed, where that is known already.
    pub meaning: Option<&'a Meaning>,
    /// With none, every skill may be offered.
    pub admission: Option<&'a dyn Admission>,
    /// Weights that are on trial.
    pub weights: Option<&'a WeightTable>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum OverlayTerm {
    Cut(Cut, String),
    Gram([char; GRAM_CHARS]),
}

type Bag = BTreeMap<OverlayTerm, f32>;

/// A term that some learned skill has.
#[derive(Debug)]
struct Known {
    rarity: f32,
    /// Each of those learned skills, with the term's weight for it.
    skills: Vec<(usize, f32)>,
}

#[derive(Debug, Default)]
pub struct Overlay {
    skills: Vec<LearnedSkill>,
    terms: HashMap<OverlayTerm, Known>,
    pub(crate) aliases: BTreeMap<SkillName, usize>,
    merges: Vec<(usize, usize)>,
    pub(crate) descriptions: BTreeMap<usize, String>,
    handicap: f32,
    /// For each model, what each learned skill's lessons that it reads mean together.
    spans: BTreeMap<ModelProfile, Vec<Option<Subspace>>>,
}

#[derive(Debug)]
struct LearnedSkill {
    skill: usize,
    lessons: Vec<String>,
    /// The words of each lesson, and whether it is a keyword.
    literals: Vec<(Vec<OverlayTerm>, bool)>,
    /// How far its lessons repeat its description, whose words would then count twice.
    echo: f32,
}

/// What an overlay has made of a request.
#[derive(Debug, Default)]
pub(crate) struct Applied {
    /// The skills whose lessons it is surely like.
    pub sure: Vec<usize>,
    /// What each learned skill's new score is made of.
    pub parts: Vec<(usize, LessonParts)>,
}

fn bag(text: &Text) -> Bag {
    let mut bag = Bag::new();
    for (cut, weight) in CUTS {
        let mut counts = BTreeMap::new();
        text.each_term(cut, |term, _| *counts.entry(term).or_insert(0) += 1);
        for (term, count) in counts {
            if cut == Cut::Words {
                let marked = Vec::from_iter(['^'].into_iter().chain(term.chars()).chain(['$']));
                for gram in marked.windows(GRAM_CHARS).filter_map(<[char]>::first_chunk) {
                    *bag.entry(OverlayTerm::Gram(*gram)).or_default() += damped(count) * GRAM_WEIGHT;
                }
            }
            bag.insert(OverlayTerm::Cut(cut, term.into_owned()), damped(count) * weight);
        }
    }
    bag
}

fn words_of(bag: &Bag) -> Vec<OverlayTerm> {
    bag.keys().filter(|term| matches!(term, OverlayTerm::Cut(Cut::Words, _))).cloned().collect()
}

fn length(bag: &Bag) -> f32 {
    bag.values().map(|weight| weight * weight).sum::<f32>().sqrt().max(f32::MIN_POSITIVE)
}

impl LearnedSkill {
    /// `bags` has one for each of `lessons`.
    fn new(skill: usize, lessons: &[LearnedText<'_>], bags: &[Bag]) -> Self {
        let literals = lessons.iter().zip(bags).map(|(lesson, bag)| (words_of(bag), lesson.is_keyword));
        let literals = literals.filter(|(words, _)| !words.is_empty()).collect();
        let lessons = lessons.iter().map(|lesson| lesson.text.to_owned()).collect();
        Self { skill, lessons, literals, echo: 0.0 }
    }

    /// Whether `asked`, a request's words, has one of its keywords or is one of its lessons.
    fn is_literal(&self, asked: &[OverlayTerm]) -> bool {
        self.literals.iter().any(|(words, is_keyword)| match is_keyword {
            true => words.iter().all(|word| asked.contains(word)),
            false => words == asked,
        })
    }
}

impl Overlay {
    /// What is said of a skill that `ranker` does not have is passed over.
    pub fn new(ranker: &Ranker, changes: &LearnedChanges<'_>) -> Result<Self> {
        let mut overlay = Self { handicap: changes.handicap, ..Self::default() };
        let mut bags = Vec::new();
        for (name, lessons) in &changes.lessons {
            let Some(skill) = ranker.asked_for(name)? else { continue };
            let description = match changes.descriptions.get(name) {
                Some(new) => overlay.descriptions.entry(skill).or_insert((*new).to_owned()).clone(),
                None => ranker.corpus.card(skill)?.1.description,
            };
            let own = bag(&Text::of(&format!("{name} {description}")));
            let taught = Vec::from_iter(lessons.iter().map(|lesson| bag(&Text::of(lesson.text))));
            overlay.skills.push(LearnedSkill::new(skill, lessons, &taught));
            bags.push((own, taught));
        }
        overlay.index(bags);
        // A skill that has come since keeps its own name.
        let free = changes.aliases.iter().filter(|(name, _)| matches!(ranker.asked_for(name), Ok(None)));
        for (name, skill) in free.chain(&changes.merges) {
            overlay.aliases.extend(ranker.asked_for(skill)?.map(|skill| ((*name).clone(), skill)));
        }
        for (skill, into) in &changes.merges {
            overlay.merges.extend(ranker.asked_for(skill)?.zip(ranker.asked_for(into)?));
        }
        Ok(overlay)
    }

    fn rarity(&self, skills: usize) -> f32 {
        ((self.skills.len() as f32 + PHANTOM_SKILLS + 1.0) / (skills as f32 + 0.5)).ln()
    }

    /// `bag` weighted by rarity, with a length of 1.
    fn weighed(&self, mut bag: Bag) -> Bag {
        for (term, weight) in &mut bag {
            *weight *= self.terms.get(term).map_or_else(|| self.rarity(0), |known| known.rarity);
        }
        let length = length(&bag);
        bag.values_mut().for_each(|weight| *weight /= length);
        bag
    }

    /// Each learned skill's own text and its lessons become one vector of terms, in which what many of them share
    /// counts for less than its sum.
    fn index(&mut self, skills: Vec<(Bag, Vec<Bag>)>) {
        let mut having = HashMap::<_, usize>::new();
        for (own, lessons) in &skills {
            let terms = HashSet::<_>::from_iter(lessons.iter().chain([own]).flat_map(Bag::keys));
            terms.into_iter().for_each(|term| *having.entry(term).or_default() += 1);
        }
        for (term, count) in having {
            self.terms.insert(term.clone(), Known { rarity: self.rarity(count), skills: Vec::new() });
        }
        for (learned, (own, lessons)) in skills.into_iter().enumerate() {
            let texts = (lessons.len() + 1) as f32;
            let mut sum = Bag::new();
            for (term, weight) in lessons.into_iter().flat_map(|lesson| self.weighed(lesson)) {
                *sum.entry(term).or_default() += weight;
            }
            let mut echo = 0.0;
            for (term, weight) in self.weighed(own) {
                let taught = sum.entry(term).or_default();
                echo += *taught * weight / texts;
                *taught += OWN_WORDS * weight;
            }
            self.skills.get_mut(learned).into_iter().for_each(|skill| skill.echo = echo);
            sum.values_mut().for_each(|weight| *weight = weight.powf(DAMPING));
            let whole = length(&sum);
            for (term, weight) in sum {
                self.terms.entry(term).and_modify(|known| known.skills.push((learned, weight / whole)));
            }
        }
    }

    /// Whether a learned skill has a word with this stem.
    pub(crate) fn has_word(&self, stem: &str) -> bool {
        self.terms.contains_key(&OverlayTerm::Cut(Cut::Words, stem.to_owned()))
    }

    pub fn has_meaning(&self, profile: ModelProfile) -> bool {
        self.spans.contains_key(&profile) || self.skills.is_empty()
    }

    /// Takes up the vectors of the lessons that a model reads, if there is one for each, and for each learned skill.
    pub fn add_meaning(&mut self, ranker: &Ranker, memory: &TextVectors, models: &Embedders, profile: ModelProfile) {
        let is_due =
            |text: &str| models.reader(&SearchRequest::new(text)).is_some_and(|model| model.profile == profile);
        let span = |learned: &LearnedSkill| {
            let mut vectors = Vec::new();
            for text in &learned.lessons {
                match memory.get(text) {
                    Some(meaning) => vectors.extend((meaning.profile == profile).then_some(meaning.embedding)),
                    None if is_due(text) => return None,
                    None => {}
                }
            }
            if vectors.is_empty() || !ranker.corpus.is_offered(learned.skill) {
                return Some(None);
            }
            vectors.push(restored(ranker.dense(profile)?.get(learned.skill)?));
            Some(Some(Subspace::of(&vectors)))
        };
        let spans = self.skills.iter().map(span).collect::<Option<Vec<_>>>();
        self.spans.extend(spans.map(|spans| (profile, spans)));
    }

    /// How like each learned skill's texts a request is, by words.
    fn likenesses(&self, asked: &Bag) -> Vec<f32> {
        let mut sums = vec![0.0; self.skills.len()];
        for (term, weight) in asked {
            for (learned, own) in self.terms.get(term).into_iter().flat_map(|known| &known.skills) {
                sums.get_mut(*learned).into_iter().for_each(|sum| *sum += weight * own);
            }
        }
        sums
    }

    /// Changes `scores`.
    pub(crate) fn apply(
        &self,
        request: &Text,
        meaning: Option<(&Meaning, &[f32])>,
        untaught: Option<usize>,
        scores: &mut [f32],
    ) -> Applied {
        let asked = self.weighed(bag(request));
        let asked_words = words_of(&asked);
        let mut applied = Applied::default();
        let profile = meaning.map(|(request, _)| request.profile);
        let weights = lesson_weights(profile);
        let spans = profile.and_then(|profile| self.spans.get(&profile));
        let skills = self.skills.iter().zip(self.likenesses(&asked)).enumerate();
        for (at, (learned, words)) in skills.filter(|(_, (learned, _))| Some(learned.skill) != untaught) {
            let Some(score) = scores.get_mut(learned.skill) else { continue };
            let mut evidence = LessonEvidence {
                lessons: learned.lessons.len(),
                score: *score,
                words,
                echo: learned.echo,
                ..Default::default()
            };
            let span = spans.and_then(|spans| spans.get(at)?.as_ref());
            if let Some(((request, cosines), span)) = meaning.zip(span) {
                evidence.nearness = span.nearness(&request.embedding);
                evidence.coverage = span.coverage(&request.embedding);
                evidence.cosine = cosines.get(learned.skill).copied().unwrap_or(0.0);
                evidence.likeness = span.likeness;
            }
            let parts = evidence.parts();
            let gain = match meaning.is_some() && span.is_none() {
                true => UNREAD_GAIN * words,
                false => parts.iter().zip(weights).map(|(part, weight)| part * weight).sum::<f32>() - *score,
            };
            let is_literal = learned.is_literal(&asked_words);
            let gain = if is_literal { gain.max(0.0) + LITERAL_GAIN } else { gain };
            *score = (*score + gain - self.handicap).max(TRACE * (*score + words));
            let is_sure = is_literal || words >= SURE_BY_WORDS || evidence.nearness >= SURE_BY_MEANING;
            applied.sure.extend(is_sure.then_some(learned.skill));
            applied.parts.push((learned.skill, parts));
        }
        for (skill, into) in &self.merges {
            let own = scores.get_mut(*skill).map(std::mem::take).unwrap_or_default();
            scores.get_mut(*into).into_iter().for_each(|score| *score = score.max(own));
        }
        applied
    }
}
