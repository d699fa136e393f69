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
