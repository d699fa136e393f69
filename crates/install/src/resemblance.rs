//! Tells an edited copy of a skill from another skill of its name, where no record can.

use std::collections::HashSet;

use skillhold_model::{Result, SKILL_MD};
use skillhold_store::Folder;

/// Whether `folder` is an edited `base`, and not another skill of the same name: it has half of the
/// other files intact, or a third of the lines of the `SKILL.md`. Any two skills may share a licence.
pub(crate) fn resembles(base: &Folder, folder: &Folder) -> Result<bool> {
    let is_telling =
        |name: &str| !["licen", "notice", "copying"].iter().any(|word| name.to_lowercase().starts_with(word));
    let telling: Vec<_> =
        base.files.iter().filter(|(path, file)| file.blob.size() > 0 && is_telling(path.file_name())).collect();
    let intact = telling.iter().filter(|(path, file)| folder.files.get(*path) == Some(file)).count();
    if intact > 0 && intact * 2 + 1 >= telling.len() {
        return Ok(true);
    }
    let lines = |folder: &Folder| -> Result<HashSet<String>> {
        let bytes = folder.files.get(SKILL_MD).map(|file| file.blob.read()).transpose()?.unwrap_or_default();
        let says_something = |line: &&str| !matches!(*line, "" | "---") && !line.starts_with("name:");
        Ok(String::from_utf8_lossy(&bytes).lines().map(str::trim).filter(says_something).map(str::to_owned).collect())
    };
    let original = lines(base)?;
    Ok(original.intersection(&lines(folder)?).count() * 3 >= original.len())
}
