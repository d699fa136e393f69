//! What a request and one skill have in common, as the figures that the gate judges by.

use skillhold_model::Result;

use crate::corpus::Corpus;
use crate::fields::{Blend, Field, damped};
use crate::lexical::{Lexicon, PHANTOM_SKILLS, QueryTerm};
use crate::terms::{Text, function_characters, is_cjk};

/// A word in a smaller share of the skills than this is no rarer for it.
const RAREST: f32 = 0.005;
/// Among this many skills, a word that none has says half of what it would among all.
const FEW_SKILLS: f32 = 30.0;

pub(crate) struct Overlap<'a> {
    pub corpus: &'a Corpus,
    pub lexicon: &'a Lexicon,
    pub skill: usize,
    pub blend: Blend,
    pub asked: &'a [QueryTerm],
    /// Those that the skill has, with how often.
    pub shared: Vec<(&'a QueryTerm, u32)>,
    pub cosine: f32,
    /// What it was given for being named, if the request asks for it by name.
    pub name_lead: Option<f32>,
}

/// What is known of the top skill. The length of the request is no part of it.
#[derive(Debug)]
pub(crate) struct FitSignals {
    pub skills: usize,
    /// Its lead over the runner-up.
    pub margin: f32,
    pub cosine: f32,
    /// Its score by words, and that of two fields alone.
    pub words: f32,
    pub prefixes: f32,
    pub phrases: f32,
    /// How rare the rarest word is that it shares with the request, from 0 to 1.
    pub rarest: f32,
    /// The rarities of all the shared terms added up, without Chinese grammar and single characters.
    pub content: f32,
    pub shares_more_than_grammar: bool,
    /// It shares one word, which it has only once.
    pub shares_a_passing_word: bool,
    /// How many words it has. A long skill shares some by chance.
    pub length: f32,
    pub heading_length: f32,
    /// The share of the request's weight that its text has.
    pub covered: f32,
    /// The shares of its own text, heading and prefixes that the request has.
    pub used_text: f32,
    pub used_heading: f32,
    pub used_prefixes: f32,
    /// The share of a Chinese request's weight that no skill has.
    pub unknown: f32,
    /// The request asks for it by name, or is nothing but words of its heading.
    pub is_keyword: bool,
}

impl Overlap<'_> {
    fn asked_in(&self, field: Field) -> impl Iterator<Item = &QueryTerm> {
        self.asked.iter().filter(move |term| term.field == field)
    }

    fn shared_in(&self, field: Field) -> impl Iterator<Item = (&QueryTerm, u32)> {
        self.shared.iter().copied().filter(move |(term, _)| term.field == field)
    }

    /// The skill's score in `field`, before the field's weight.
    pub(crate) fn score(&self, field: Field) -> f32 {
        self.shared_in(field).fold(0.0, |sum, (term, count)| sum + self.lexicon.score(term, self.skill, count))
    }

    /// The share of the request's weight in `field` that `terms` have.
    fn share<'t>(&self, field: Field, terms: impl Iterator<Item = &'t QueryTerm>) -> f32 {
        terms.map(|term| term.weight).sum::<f32>()
            / self.asked_in(field).map(|term| term.weight).sum::<f32>().max(f32::MIN_POSITIVE)
    }

    fn used(&self, field: Field) -> Result<f32> {
        let mass: f32 = self.shared_in(field).map(|(_, count)| damped(count).powi(2)).sum();
        Ok(mass / self.corpus.mass(field, self.skill)?.max(1.0) as f32)
    }

    pub(crate) fn evidence(&self, request: &Text, margin: f32) -> Result<FitSignals> {
        let Self { corpus, lexicon, .. } = self;
        let words = || self.shared_in(Field::Text).map(|(term, _)| term);
        let rarity = |term: &QueryTerm, among: f32| (term.postings.skills as f32 / among + RAREST).ln() / RAREST.ln();
        let is_grammar = |term: &&QueryTerm| function_characters(&term.words) > 0;
        let is_content = |term: &&QueryTerm| !is_grammar(term) && term.words.strip_prefix(is_cjk) != Some("");
        let is_all_in_heading = self.shared_in(Field::Heading).count() == self.asked_in(Field::Heading).count();
        let unknown =
            self.share(Field::Prefixes, self.asked_in(Field::Prefixes).filter(|term| term.postings.skills == 0));
        Ok(FitSignals {
            skills: corpus.offered,
            margin,
            cosine: self.cosine,
            words: Field::ALL.iter().map(|field| field.weight(self.blend) * self.score(*field)).sum(),
            prefixes: self.score(Field::Prefixes),
            phrases: self.score(Field::Phrases),
            rarest: words().map(|term| rarity(term, corpus.offered as f32 + PHANTOM_SKILLS)).fold(0.0, f32::max),
            content: words().filter(is_content).map(|term| rarity(term, lexicon.could_have(corpus, &term.words))).sum(),
            shares_more_than_grammar: self.name_lead.is_some() || words().any(|term| !is_grammar(&term)),
            shares_a_passing_word: self.shared_in(Field::Text).map(|(_, count)| count).eq([1]),
            length: corpus.length(Field::Text, self.skill)? as f32,
            covered: self.share(Field::Text, words()),
            heading_length: corpus.length(Field::Heading, self.skill)? as f32,
            used_text: self.used(Field::Text)?,
            used_heading: self.used(Field::Heading)?,
            used_prefixes: self.used(Field::Prefixes)?,
            unknown: unknown * lexicon.cjk_skills as f32 / (lexicon.cjk_skills as f32 + FEW_SKILLS),
            is_keyword: self.name_lead.is_some() || (request.stop_words == 0 && is_all_in_heading),
        })
    }
}
