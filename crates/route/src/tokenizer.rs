//! Splits text into the model's tokens, with the library that the model was published for.

use skillhold_model::{Code, Error, Result};
use tokenizers::models::wordpiece::WordPiece;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pre_tokenizers::bert::BertPreTokenizer;
use tokenizers::processors::template::TemplateProcessing;
use tokenizers::{TokenizerImpl, decoders};

use crate::model::{EmbeddingModel, TOKENIZER};

/// Naming each stage spares parsing the vocabulary twice, and leaves all other kinds out of the binary.
type Bert =
    TokenizerImpl<WordPiece, BertNormalizer, BertPreTokenizer, TemplateProcessing, decoders::wordpiece::WordPiece>;

pub(crate) struct Tokenizer(Bert);

impl Tokenizer {
    pub(crate) fn load(model: &EmbeddingModel) -> Result<Self> {
        let mut bert = Bert::from_bytes(model.read(TOKENIZER)?).map_err(failure)?;
        // Texts are embedded one at a time, so padding would only cost time.
        bert.with_padding(None);
        Ok(Self(bert))
    }

    /// At most 128, the length that the model was trained on and that its file sets.
    pub(crate) fn ids(&self, text: &str) -> Result<Vec<u32>> {
        let encoding = self.0.encode_fast(text, true).map_err(failure)?;
        Ok(encoding.get_ids().to_vec())
    }
}

fn failure(cause: tokenizers::Error) -> Error {
    Error::new(Code::Internal, format!("the tokenizer failed: {cause}"))
}
