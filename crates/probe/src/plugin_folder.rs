//! A plugin in a folder of skills, as hosts come upon it.

use std::path::{Path, PathBuf};

use serde_json::Value;
use skillhold_model::{RelPath, SKILL_MD};

use crate::Agent;
use crate::mirror::DEEPEST;
use crate::settings::HostSettings;

const MANIFEST: &str = ".claude-plugin/plugin.json";

pub(crate) struct PluginFolder<'a> {
    path: &'a Path,
    manifest: HostSettings,
}

pub(crate) fn is_plugin(folder: &Path) -> bool {
    folder.join(MANIFEST).is_file()
}

impl<'a> PluginFolder<'a> {
    pub(crate) fn read(path: &'a Path) -> Option<Self> {
        let manifest = is_plugin(path).then(|| HostSettings::read(&path.join(MANIFEST)))?;
        Some(Self { path, manifest: manifest.unwrap_or_default() })
    }

    /// What `agent` puts before the names of its skills, if anything.
    pub(crate) fn namespace(&self, agent: Agent) -> Option<String> {
        let name = self.manifest.get("name")?.as_str()?;
        matches!(agent, Agent::Claude | Agent::Codex).then(|| name.to_lowercase())
    }

    /// The folders inside it that `agent` takes for skills.
    pub(crate) fn skills(&self, agent: Agent) -> Vec<PathBuf> {
        match agent {
            Agent::Gemini => Vec::new(),
            Agent::Claude => self.declared().iter().flat_map(|place| skills_at(place, 1)).collect(),
            _ if self.path.join(SKILL_MD).exists() => Vec::new(),
            _ => skills_at(self.path, DEEPEST - 1),
        }
    }

    fn declared(&self) -> Vec<PathBuf> {
        let declared = self.manifest.get("skills");
        let declared = declared.map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        let paths = declared.into_iter().flatten().filter_map(Value::as_str).chain(["skills"]);
        let paths = paths.filter_map(|path| RelPath::new(path).ok()).filter(|path| !path.is_root());
        paths.map(|path| self.path.join(path.as_str())).collect()
    }
}

/// `folder` if it is a skill, or else the skills at most `depth` folders down.
fn skills_at(folder: &Path, depth: usize) -> Vec<PathBuf> {
    if folder.join(SKILL_MD).exists() {
        return vec![folder.to_owned()];
    }
    let Some(depth) = depth.checked_sub(1) else { return Vec::new() };
    let entries = fs_err::read_dir(folder).into_iter().flatten().flatten();
    let is_searched = |name: &str| !name.starts_with('.') && name != "node_modules";
    let entries = entries.filter(|entry| is_searched(&entry.file_name().to_string_lossy()));
    let mut inner = Vec::from_iter(entries.map(|entry| entry.path()));
    inner.sort();
    inner.iter().flat_map(|path| skills_at(path, depth)).collect()
}
