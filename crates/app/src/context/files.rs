//! The files that people keep beside the manifest, and reading a file within a limit.

use std::path::Path;

use skillhold_model::limits::Limit;
use skillhold_model::{Result, err};
use skillhold_store::disk;

pub(crate) const USER_POLICY: &str = "policy.toml";

pub(crate) const PROJECT_POLICY: &str = "skillhold.policy.toml";

/// `None` only if there is no such file: a link that dangles was meant to hold something.
pub(crate) fn read_if_present(path: &Path, limit: Limit) -> Option<Result<Vec<u8>>> {
    let read = || match fs_err::metadata(path)?.is_file() {
        true => read_within(path, limit, "the file"),
        false => Err(err!(BadPolicy, "this is not a file")),
    };
    disk::exists(path).unwrap_or(true).then(read)
}

/// In the project, and in the config folder for the user.
pub(crate) const BASELINE: &str = "skillhold.baseline.toml";

/// The revision that a project shares.
pub const REVISION: &str = "skillhold.revision.json";

/// The file at `path`, which a refusal calls `subject`. One that is too large by its size is not read at all.
pub(crate) fn read_within(path: &Path, limit: Limit, subject: &str) -> Result<Vec<u8>> {
    let file = fs_err::File::open(path)?;
    limit.check(file.metadata()?.len(), subject)?;
    limit.read(file, subject)
}
