//! The skills in the folders that a host reads, whoever put them there.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use skillhold_model::{Digest, Result, SKILL_MD, SkillFile, limits};

use crate::agents::opencode;
use crate::plugin_folder::PluginFolder;
use crate::{Agent, ProbeMachine, SkillRoot};

#[derive(Debug)]
pub struct HostSkill {
    /// In lower case: the frontmatter's, or else the folder's. Some hosts put a plugin's name before it.
    pub name: String,
    /// Whether `name` starts with that of its plugin.
    pub(crate) is_namespaced: bool,
    /// The folder as the host comes upon it.
    pub path: PathBuf,
    /// The folder with every link followed.
    pub real: PathBuf,
    /// The digest of its `SKILL.md`.
    pub digest: Digest,
    pub file: Result<SkillFile>,
}

impl HostSkill {
    /// Reads the skill in the folder `path`, unless that has no `SKILL.md`.
    pub fn read(path: &Path) -> Option<Self> {
        let file = path.join(SKILL_MD);
        let size = file.metadata().ok().filter(std::fs::Metadata::is_file)?.len();
        let bytes = limits::SKILL_MD_BYTES.check(size, "the file").and_then(|()| Ok(fs_err::read(file)?));
        let digest = Digest::of(bytes.as_deref().unwrap_or_default());
        let file = bytes.and_then(|bytes| SkillFile::parse(&bytes));
        let name = file.as_ref().ok().and_then(|file| file.name.clone());
        let name = name.or_else(|| Some(path.file_name()?.to_string_lossy().into_owned()))?.to_lowercase();
        let real = skillhold_os::files::canonicalize(path).ok()?;
        Some(Self { name, is_namespaced: false, path: path.to_owned(), real, digest, file })
    }

    /// The skills that `agent` finds inside `path`, if that is a plugin.
    fn of_plugin(path: &Path, agent: Agent) -> Vec<Self> {
        let Some(plugin) = PluginFolder::read(path) else { return Vec::new() };
        let named = |skill: Self| match plugin.namespace(agent) {
            Some(namespace) => Self { name: format!("{namespace}:{}", skill.name), is_namespaced: true, ..skill },
            None => skill,
        };
        plugin.skills(agent).iter().filter_map(|folder| Self::read(folder)).map(named).collect()
    }

    /// The name of its folder in lower case, which is what Claude Code goes by.
    pub fn folder_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
    }

    pub(crate) fn is_manual(&self) -> bool {
        self.file.as_ref().is_ok_and(|file| file.is_manual)
    }

    pub(crate) fn size(&self) -> usize {
        self.file.as_ref().map_or(0, |file| file.body.len())
    }
}

#[derive(Debug, Default)]
pub struct HostSkills {
    /// Each real folder once, in the order of the roots.
    pub skills: Vec<HostSkill>,
    by_real: HashMap<PathBuf, usize>,
    by_name: HashMap<String, Vec<usize>>,
}

impl HostSkills {
    /// With no `agent`, no variable moves a root.
    pub fn read(machine: &ProbeMachine, agent: Option<Agent>, roots: &[SkillRoot]) -> Self {
        let mut host_skills = Self::default();
        let folders = roots.iter().flat_map(|root| match root {
            SkillRoot::Home(usual) if let Some(agent) = agent => vec![machine.at_home(agent, usual)],
            SkillRoot::Home(usual) => vec![machine.home.join(usual)],
            SkillRoot::Project(inner) => machine.levels().iter().map(|level| level.join(inner)).collect(),
        });
        let extra = (agent == Some(Agent::OpenCode)).then(|| opencode::extra_skill_folders(machine));
        for entries in folders.chain(extra.into_iter().flatten()).filter_map(|folder| fs_err::read_dir(folder).ok()) {
            let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
            paths.sort();
            paths.iter().filter_map(|path| HostSkill::read(path)).for_each(|skill| host_skills.put(skill));
            let of_plugins = paths.iter().filter_map(|path| Some(HostSkill::of_plugin(path, agent?)));
            of_plugins.flatten().for_each(|skill| host_skills.put(skill));
        }
        host_skills
    }

    fn put(&mut self, skill: HostSkill) {
        if !self.by_real.contains_key(&skill.real) {
            self.by_real.insert(skill.real.clone(), self.skills.len());
            self.by_name.entry(skill.name.clone()).or_default().push(self.skills.len());
            self.skills.push(skill);
        }
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &HostSkill> {
        self.by_name.get(name).into_iter().flatten().filter_map(|index| self.skills.get(*index))
    }

    pub fn at(&self, real: &Path) -> Option<&HostSkill> {
        self.skills.get(*self.by_real.get(real)?)
    }
}
