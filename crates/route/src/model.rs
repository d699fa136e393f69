//! The embedding model's files: which they are, and that they are whole.

use std::path::{Path, PathBuf};

use skillhold_model::{Code, Digest, Error, Result};
use skillhold_store::disk;

/// all-MiniLM-L6-v2, quantised to 8 bits. The rule for when nothing fits is fitted to exactly these files.
pub const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
pub const REVISION: &str = "751bff37182d3f1213fa05d7196b954e230abad9";

/// One file of the model.
#[derive(Debug, Clone, Copy)]
pub struct ModelFile {
    /// Its path in the repository.
    pub path: &'static str,
    sha256: &'static str,
}

pub(crate) const TOKENIZER: ModelFile =
    ModelFile { path: "tokenizer.json", sha256: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0" };
pub(crate) const WEIGHTS: ModelFile = ModelFile {
    path: "onnx/model_quantized.onnx",
    sha256: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
};
/// The weights come last, since their presence says that the model is there.
pub const PARTS: [ModelFile; 2] = [TOKENIZER, WEIGHTS];

impl ModelFile {
    pub fn file_name(self) -> &'static str {
        self.path.rsplit('/').next().unwrap_or(self.path)
    }

    /// Refuses `bytes` unless they are this file. `origin` names them in the error.
    pub fn check(self, bytes: &[u8], origin: impl std::fmt::Display) -> Result<()> {
        let digest = Digest::of(bytes);
        if digest.to_string() == self.sha256 {
            return Ok(());
        }
        let message =
            format!("its digest is {}, and the model's {} has {:.12}", digest.short(), self.path, self.sha256);
        let hint = format!("it must be from {REPOSITORY} at {REVISION}");
        Err(Error::new(Code::BadModel, message).in_file(origin).hint(hint))
    }
}

/// The model's folder in the cache.
#[derive(Debug, Clone)]
pub struct EmbeddingModel {
    pub folder: PathBuf,
}

impl EmbeddingModel {
    pub fn in_cache(cache: &Path) -> Self {
        Self { folder: cache.join("models").join(format!("all-MiniLM-L6-v2-{REVISION:.12}")) }
    }

    pub fn is_present(&self) -> bool {
        self.folder.join(WEIGHTS.file_name()).exists()
    }

    pub fn read(&self, part: ModelFile) -> Result<Vec<u8>> {
        let path = self.folder.join(part.file_name());
        let bytes = fs_err::read(&path)?;
        part.check(&bytes, path.display()).map_err(|error| error.hint("`skillhold model fetch` gets it again"))?;
        Ok(bytes)
    }

    /// Puts a file in place whole, or not at all.
    pub fn write(&self, part: ModelFile, bytes: &[u8]) -> Result<()> {
        Ok(disk::replace_cached(&self.folder.join(part.file_name()), |slot| fs_err::write(slot, bytes))?)
    }
}
