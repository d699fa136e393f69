//! What each part of a score counts for. `scripts/fit-routing` fits the weights.

use std::collections::BTreeMap;

use crate::fields::Field;
use crate::fitted;
use crate::model::ModelProfile;

/// Which parts a score is made of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blend {
    Words,
    /// Words, and meaning by the model of this name.
    English,
    Multilingual,
    /// For a request in Chinese, Japanese or Korean.
    Characters,
    CharactersAndMeaning,
}

/// A figure for each part of a score: the four fields, the cosine, and the cosine where skills have little text.
pub type ScoreParts = [f32; 6];

/// Weights in place of the fitted ones.
pub type WeightTable = BTreeMap<Blend, ScoreParts>;

impl Blend {
    pub(crate) fn of(is_cjk: bool, model: Option<ModelProfile>) -> Self {
        match (is_cjk, model) {
            (false, None) => Self::Words,
            (false, Some(ModelProfile::English)) => Self::English,
            (false, Some(ModelProfile::Multilingual)) => Self::Multilingual,
            (true, None) => Self::Characters,
            (true, Some(_)) => Self::CharactersAndMeaning,
        }
    }

    pub(crate) fn weights(self, table: Option<&WeightTable>) -> ScoreWeights {
        let fitted = || fitted::SCORES.iter().find(|(blend, _)| *blend == self).map(|(_, weights)| weights);
        ScoreWeights(table.and_then(|table| table.get(&self)).or_else(fitted).copied().unwrap_or_default())
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct ScoreWeights(ScoreParts);

impl ScoreWeights {
    pub(crate) fn of(self, field: Field) -> f32 {
        self.0.get(field as usize).copied().unwrap_or(0.0)
    }

    /// What a cosine of 1 adds. `brevity` is from 0 for long skills to 1 for those with no text.
    pub(crate) fn of_meaning(self, brevity: f32) -> f32 {
        let [.., always, if_brief] = self.0;
        always + if_brief * brevity
    }
}

/// With this many lessons, a skill's score rests half on them. One lesson must not cost a skill its other requests.
const HALF_TRUSTED: f32 = 3.0;
/// The weights have seen no skill with more.
const MOST_FITTED_LESSONS: usize = 24;

/// A figure for each part of a learned skill's score. The first is its score without lessons.
pub type LessonParts = [f32; 11];

/// How like a learned skill's lessons a request is. The figures by meaning are 0 without a model.
#[derive(Debug, Default)]
pub(crate) struct LessonEvidence {
    pub lessons: usize,
    /// Its score without them, and the cosine that is in that.
    pub score: f32,
    pub cosine: f32,
    pub words: f32,
    pub nearness: f32,
    pub coverage: f32,
    /// How far they repeat its description, and one another.
    pub echo: f32,
    pub likeness: f32,
}

impl LessonEvidence {
    /// Each has the sign with which it counts, so that no weight is below 0.
    pub(crate) fn parts(&self) -> LessonParts {
        let Self { lessons, score, cosine, words, nearness, coverage, echo, likeness } = *self;
        let trust = (1.0 + (HALF_TRUSTED / lessons as f32).powi(2)).recip();
        // Many lessons can make up a good part of any request.
        let by_chance = (lessons.min(MOST_FITTED_LESSONS) as f32).ln_1p();
        let mut parts = [score, words, 1.0, -echo, words, nearness, coverage, -score, -cosine, -likeness, -by_chance];
        parts.iter_mut().skip(2).for_each(|part| *part *= trust);
        parts
    }
}

pub(crate) fn lesson_weights(model: Option<ModelProfile>) -> LessonParts {
    let blend = Blend::of(false, model);
    fitted::LESSONS.iter().find(|(own, _)| *own == blend).map(|(_, weights)| *weights).unwrap_or_default()
}
