//! What a request and one skill have in common, as the figures that the gate judges by.

use skillhold_model::Result;

use crate::corpus::Corpus;
use crate::everyday::is_everyday;
use crate::fields::{Field, damped};
use crate::lexical::{Lexicon, PHANTOM_SKILLS, QueryTerm};
use crate::signals::{GateKind, Signal, Signals};
use crate::terms::{Text, function_characters, is_cjk};
use crate::weights::{Blend, ScoreWeights};

/// A word in a smaller share of the skills than this is no rarer for it.
const RAREST: f32 = 0.005;
/// The rarity of a word that one skill in 200 has. It picks a skill out even in the middle of a sentence.
const TELLING: f32 = 0.87;
/// Among this many skills, a word that none has says half of what it would among all.
const FEW_SKILLS: f32 = 30.0;
const LONG_CHINESE_SKILL: f32 = 1000.0;
/// A catalog below the first size is small, and growth beyond the second says nothing more.
const SMALL_AND_LARGE: (f32, f32) = (30.0, 200.0);
/// The logarithm of a usual skill's number of words.
const USUAL_LENGTH: f32 = 5.0;
/// A request above the first number of words is long. Few that were fitted on have more than the second.
const SHORT_AND_LONGEST: (f32, f32) = (8.0, 60.0);
/// A word with less of a request's weight is not what the request is about.
const SLIGHT_SHARE: f32 = 0.15;
/// A skill whose characters have less of the weight of a Chinese request is taken to be in another language.
const SAME_LANGUAGE_SHARE: f32 = 0.1;

pub(crate) struct Overlap<'a> {
    pub corpus: &'a Corpus,
    pub lexicon: &'a Lexicon,
    pub skill: usize,
    pub blend: Blend,
    pub weights: ScoreWeights,
    pub asked: &'a [QueryTerm],
    /// Those that the skill has, with how often.
    pub shared: Vec<(&'a QueryTerm, u32)>,
    pub cosine: f32,
    /// What it was given for being named, if the request asks for it by name.
    pub name_lead: Option<f32>,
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

    /// `margin` is the skill's lead over the runner-up.
    pub(crate) fn signals(&self, request: &Text, is_foreign: bool, margin: f32) -> Result<Signals> {
        let Self { corpus, lexicon, .. } = self;
        let words = |field| self.shared_in(field).map(|(term, _)| term);
        let rarity = |term: &QueryTerm, among: f32| (term.postings.skills as f32 / among + RAREST).ln() / RAREST.ln();
        let rarity_here = |term| rarity(term, corpus.offered as f32 + PHANTOM_SKILLS);
        let is_grammar = |term: &&QueryTerm| function_characters(&term.words) > 0;
        let is_content = |term: &&QueryTerm| !is_grammar(term) && term.words.strip_prefix(is_cjk) != Some("");
        let content = |field| {
            words(field)
                .filter(is_content)
                .map(|term| rarity(term, lexicon.could_have(corpus, &term.words)))
                .sum::<f32>()
                .ln_1p()
        };
        let unknown = |field, among: usize| {
            let share = self.share(field, self.asked_in(field).filter(|term| term.postings.skills == 0));
            share * among as f32 / (among as f32 + FEW_SKILLS)
        };
        let is_all_in_heading = self.shared_in(Field::Heading).count() == self.asked_in(Field::Heading).count();
        let rarest = words(Field::Text).map(rarity_here).fold(0.0, f32::max);
        let is_keyword =
            self.name_lead.is_some() || (is_all_in_heading && (request.stop_words == 0 || rarest > TELLING));
        let everyday = words(Field::Text).filter(|term| is_everyday(&term.words)).count() as f32
            / words(Field::Text).count().max(1) as f32;
        let is_everyday = self.name_lead.is_none() && self.asked_in(Field::Text).all(|term| is_everyday(&term.words));
        let own_words = corpus.length(Field::Text, self.skill)? as f32;
        let skills = corpus.offered.max(1) as f32;
        let (small, large) = SMALL_AND_LARGE;
        let length = (20.0 + own_words).ln() - USUAL_LENGTH;
        let many = (skills.clamp(small, large) / small).log(large / small);
        let few = (small / skills.min(small)).ln();
        let covered = self.share(Field::Text, words(Field::Text));
        let (short, longest) = SHORT_AND_LONGEST;
        let request_length = (self.asked_in(Field::Text).count() as f32).min(longest).ln_1p();
        let strength = |(term, count): (_, u32)| rarity_here(term) * (count as f32).ln_1p();
        // These are the same with a model, so that one gate serves Chinese with and without it.
        let by_words = Blend::of(request.is_mostly_cjk(), None).weights(None);
        let value = |signal: &Signal| -> Result<f32> {
            Ok(match signal {
                Signal::Intercept => 1.0,
                Signal::Cosine => self.cosine,
                Signal::Words => Field::ALL.iter().map(|field| by_words.of(*field) * self.score(*field)).sum(),
                Signal::Prefixes => self.score(Field::Prefixes),
                Signal::Phrases => self.score(Field::Phrases),
                Signal::Margin => margin.max(0.0).sqrt(),
                Signal::Rarest => rarest,
                Signal::Strongest => self.shared_in(Field::Text).map(strength).fold(0.0, f32::max),
                Signal::Content => content(Field::Text),
                Signal::ContentInHeading => content(Field::Heading),
                Signal::SharedInHeading => (self.shared_in(Field::Heading).count() as f32).ln_1p(),
                Signal::CoveredByHeading => self.share(Field::Heading, words(Field::Heading)),
                Signal::UsedHeading => self.used(Field::Heading)?,
                Signal::UsedPrefixes => self.used(Field::Prefixes)?,
                Signal::Unknown => unknown(Field::Text, corpus.offered),
                Signal::UnknownCharacters => unknown(Field::Prefixes, lexicon.cjk_skills),
                Signal::Length => length,
                Signal::HeadingLength => (5.0 + corpus.length(Field::Heading, self.skill)? as f32).ln(),
                Signal::RequestLength => request_length,
                Signal::LongRequest => (request_length - short.ln_1p()).max(0.0),
                Signal::Many => many,
                Signal::ManyAndLong => many * length,
                Signal::Few => few,
                Signal::FewAndLong => few * length,
                Signal::CosineAndLong => self.cosine * length,
                Signal::BothLong => request_length * length,
                Signal::TextAndLong => self.score(Field::Text) * length.max(0.0),
                Signal::HeadingAndLong => self.score(Field::Heading) * length.max(0.0),
                Signal::Foreign => f32::from(is_foreign),
                Signal::CosineIfForeign => f32::from(is_foreign) * self.cosine,
                Signal::Everyday => everyday,
                Signal::Keyword => f32::from(is_keyword && !is_everyday),
            })
        };
        let shares_a_passing_word = self.shared_in(Field::Text).map(|(_, count)| count).eq([1]);
        let characters = self.share(Field::Text, words(Field::Text).filter(|term| term.words.starts_with(is_cjk)));
        let (kind, is_chance) = match self.blend {
            // Among few skills every word looks rare.
            Blend::Words => (GateKind::Words, skills <= small && shares_a_passing_word && covered < SLIGHT_SHARE),
            Blend::English => (GateKind::English, false),
            Blend::Multilingual => (GateKind::Multilingual, false),
            Blend::CharactersAndMeaning if characters < SAME_LANGUAGE_SHARE => (GateKind::Multilingual, false),
            Blend::Characters | Blend::CharactersAndMeaning => (
                if own_words >= LONG_CHINESE_SKILL { GateKind::LongChinese } else { GateKind::ShortChinese },
                words(Field::Text).all(|term| is_grammar(&term)),
            ),
        };
        Ok(Signals {
            kind,
            is_chance,
            is_keyword,
            is_everyday,
            values: Signal::ALL.iter().map(value).collect::<Result<_>>()?,
        })
    }
}
