//! An embedding model's folder in the cache: its published files, and the file that is prepared from them.

use std::path::{Path, PathBuf};

use skillhold_embed::{Prepared, prepare};
use skillhold_model::{OrLog, Result, err};
use skillhold_store::disk;
use tantivy::Directory;
use tantivy::directory::{MmapDirectory, OwnedBytes};

use crate::profile::last_part;
pub use crate::profile::{ModelFile, ModelProfile, ModelSpec};

/// Give it a new name when `skillhold_embed::prepare` or a profile's neutral texts change.
const PREPARED: &str = "prepared-1.safetensors";

#[derive(Debug, Clone)]
pub struct EmbeddingModel {
    pub profile: ModelProfile,
    pub folder: PathBuf,
}

impl EmbeddingModel {
    pub fn in_cache(cache: &Path, profile: ModelProfile) -> Self {
        let ModelSpec { repository, revision, .. } = profile.spec();
        Self { profile, folder: cache.join("models").join(format!("{}-{revision:.12}", last_part(repository))) }
    }

    pub fn is_present(&self) -> bool {
        let [_, weights] = self.profile.spec().files;
        self.folder.join(weights.file_name()).exists()
    }

    pub fn read(&self, file: ModelFile) -> Result<Vec<u8>> {
        let path = self.folder.join(file.file_name());
        let bytes = fs_err::read(&path)?;
        let checked = self.profile.check(file, &bytes, path.display());
        checked.map(|()| bytes).map_err(|error| error.hint("`skillhold model fetch` gets it again"))
    }

    /// Puts a file in place whole, or not at all.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        Ok(disk::replace_cached(&self.folder.join(name), |slot| fs_err::write(slot, bytes))?)
    }

    /// The prepared file, which is made anew if it is missing or damaged.
    pub(crate) fn prepared(&self) -> Result<Prepared> {
        self.mapped().or_else(|_| self.prepare())
    }

    /// Checks every byte of the prepared file, and makes it anew unless it is whole.
    pub fn repair(&self) -> Result<()> {
        self.mapped().and_then(|prepared| prepared.check_words()).or_else(|_| self.prepare().map(drop))
    }

    fn mapped(&self) -> Result<Prepared> {
        let failure = |cause: &dyn std::fmt::Display| err!(Io, "{cause}");
        let folder = MmapDirectory::open(&self.folder).map_err(|cause| failure(&cause))?;
        Prepared::open(folder.open_read(Path::new(PREPARED)).map_err(|cause| failure(&cause))?.read_bytes()?)
    }

    fn prepare(&self) -> Result<Prepared> {
        let ModelSpec { files: [tokenizer, weights], family, neutral, .. } = self.profile.spec();
        let bytes = prepare(*family, &self.read(*tokenizer)?, &self.read(*weights)?, neutral)?;
        // In a read-only cache it is still of use to this process.
        self.write(PREPARED, &bytes).or_log();
        Prepared::open(OwnedBytes::new(bytes))
    }
}
