//! The locks that npm `skills` writes, and the hash in them.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use skillhold_model::{Code, Digest, Hasher, RelPath, Result, err};
use skillhold_store::{FileKind, Folder};

use crate::text_file::TextFile;
use crate::{Location, Source};

pub const PROJECT_LOCK: &str = "skills-lock.json";
/// The project lock is version 1, and the home lock version 3.
const NEWEST: u32 = 3;

/// The order that JavaScript's `localeCompare` gives these, all before digits and letters.
const PUNCTUATION: &str = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NpmLock {
    version: u32,
    pub skills: BTreeMap<String, NpmEntry>,
    #[serde(default)]
    pub last_selected_agents: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NpmEntry {
    source: String,
    source_type: String,
    source_url: Option<String>,
    source_base_url: Option<String>,
    #[serde(rename = "ref", alias = "pinnedRef")]
    reference: Option<String>,
    skill_path: Option<String>,
    /// The folder hash, or 40 digits for the git id of the folder.
    #[serde(rename = "computedHash", alias = "skillFolderHash", default)]
    pub(super) hash: String,
}

impl NpmLock {
    /// Reads the lock at `path`, known to people as `name`, if there is one.
    pub fn read(path: &Path, name: String) -> Result<Option<Self>> {
        let file = TextFile::read(&crate::real_path(path), name, Code::BadLock)
            .map_err(|error| error.hint("fix the file, then run the command again"))?;
        if file.item.is_absent() {
            return Ok(None);
        }
        let lock: Self = serde_json::from_str(file.text()).map_err(|cause| {
            file.fault(format!("this is not a lock of npm `skills`: {cause}"), None).at_line(cause.line())
        })?;
        if lock.version > NEWEST {
            return Err(file.fault(format!("version {} of this lock is not known", lock.version), None));
        }
        Ok(Some(lock))
    }

    /// The entry of the skill that is installed in `folder`.
    pub(crate) fn entry_of(&self, folder: &Path) -> Option<&NpmEntry> {
        self.skills.iter().find_map(|(key, entry)| folder.ends_with(folder_name(key)).then_some(entry))
    }
}

impl NpmEntry {
    /// What another installer knows of a skill: its folder in the source, and the git id of that.
    pub(crate) fn of_folder(folder: Option<&str>, tree: &str) -> Self {
        let skill_path = folder.map(|folder| format!("./{}/SKILL.md", folder.trim_end_matches("SKILL.md")));
        Self { skill_path, hash: tree.to_owned(), ..Self::default() }
    }

    /// Its source, with a local path still relative to the lock.
    pub(crate) fn source(&self) -> Result<Source> {
        let url = self.source_base_url.as_ref().or(self.source_url.as_ref()).unwrap_or(&self.source);
        let mut source = match self.source_type.as_str() {
            "local" => Source::at(Location::Local(self.source.replace('\\', "/"))),
            "node_modules" => Source::at(Location::Local(format!("node_modules/{}", self.source))),
            "github" => Source::parse(&self.source)?.0,
            "git" | "gitlab" if url.starts_with("http") => Source::parse(&format!("git+{url}"))?.0,
            "git" | "gitlab" => Source::parse(url)?.0,
            // An older lock holds the URL of the skill's own file on the site.
            "well-known" => Source::parse(url.trim_end_matches("/SKILL.md"))?.0,
            other => {
                return Err(err!(BadSource, "its kind of source, `{other}`, is not known"));
            }
        };
        if let Some(reference) = &self.reference {
            source.reference = Source::parse(&format!("./#{reference}"))?.0.reference;
        }
        Ok(source)
    }

    /// The skill's folder in the source, where the lock says.
    pub(super) fn folder(&self) -> Option<RelPath> {
        RelPath::new(&self.skill_path.as_ref()?.replace('\\', "/")).ok()?.parent()
    }

    /// Whether `folder` has the hash in the lock. A checkout on Windows had CRLF line ends.
    pub(super) fn matches(&self, folder: &Folder) -> Result<bool> {
        let Ok(expected) = self.hash.parse::<Digest>() else { return Ok(false) };
        let mut files: Vec<_> = folder.files.iter().filter(|(_, file)| file.kind != FileKind::Link).collect();
        files.retain(|(path, _)| !path.parts().any(|part| matches!(part, ".git" | "node_modules")));
        files.sort_by(|(a, _), (b, _)| collate(a.as_str(), b.as_str()));
        let mut exact = Hasher::default();
        let mut windows = Hasher::default();
        for (path, file) in files {
            let bytes = file.blob.read()?;
            exact.update([path.as_str().as_bytes(), &bytes].concat());
            windows.update(path.as_str());
            match str::from_utf8(&bytes) {
                Ok(lines) if !lines.contains(['\r', '\0']) && !lines.starts_with('\u{feff}') => {
                    windows.update(lines.replace('\n', "\r\n"));
                }
                _ => windows.update(&bytes),
            }
        }
        Ok([exact.finish(), windows.finish()].contains(&expected))
    }
}

/// The folder that it installs a skill of this name in.
pub(super) fn folder_name(key: &str) -> String {
    let lower = key.to_lowercase();
    let runs = lower.split(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c)).filter(|run| !run.is_empty());
    match runs.collect::<Vec<_>>().join("-").trim_matches(['.', '-']) {
        "" => "unnamed-skill".to_owned(),
        name => name.to_owned(),
    }
}

fn collate(a: &str, b: &str) -> Ordering {
    let weight = |c: char| PUNCTUATION.find(c).unwrap_or(PUNCTUATION.len() + c as usize);
    let letters = |text: &str| text.to_lowercase().chars().map(weight).collect::<Vec<_>>();
    let cases = |text: &str| text.chars().map(char::is_uppercase).collect::<Vec<_>>();
    letters(a).cmp(&letters(b)).then_with(|| cases(a).cmp(&cases(b)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_sort_as_javascript_sorts_them() {
        let mut paths = ["SKILL.md", "a/b", "a.md", "a-b", "a_b", "B", "b", "10", "_x", "scripts/x"];
        paths.sort_by(|a, b| collate(a, b));
        assert_eq!(paths, ["_x", "10", "a_b", "a-b", "a.md", "a/b", "b", "B", "scripts/x", "SKILL.md"]);
    }
}
