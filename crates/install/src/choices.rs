//! What one developer has turned on or off. It is kept in git's own folder, where no commit has it and all worktrees
//! share it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skillhold_model::{Code, Digest, Result, SkillName, slashed};
use skillhold_store::Item;

use crate::git::repository_folder;
use crate::text_file::TextFile;
use crate::{Scope, ScopeKind, SkillRequest, repository_top};

const FILE: &str = "skillhold.local.toml";

/// The names of groups of skills.
pub type Groups = BTreeSet<SkillName>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Choices {
    /// The groups that they have opted into.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub groups: Groups,
    /// Whether each skill is on, whatever the manifest says.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub enabled: BTreeMap<SkillName, bool>,
}

impl Choices {
    pub fn path(scope: &Scope) -> PathBuf {
        let in_git = || {
            let top = repository_top(&scope.project).filter(|_| scope.kind == ScopeKind::Project)?;
            let name = match slashed(scope.project.strip_prefix(top).ok()?).as_str() {
                "" => FILE.to_owned(),
                inner => format!("{:.16}.{FILE}", Digest::of(inner)),
            };
            Some(repository_folder(top)?.join(name))
        };
        in_git().unwrap_or_else(|| scope.file(FILE))
    }

    pub(crate) fn read(scope: &Scope) -> Result<(Self, TextFile)> {
        let path = Self::path(scope);
        let file = TextFile::read(&path, scope.show(&path), Code::BadManifest)?;
        Ok((Self::parse(&file)?, file))
    }

    pub(crate) fn parse(file: &TextFile) -> Result<Self> {
        toml::from_str(file.text()).map_err(|error| {
            file.fault(error.message().trim(), error.span()).hint("fix it, or delete it to drop your own choices")
        })
    }

    /// `file` with these choices. With none, it goes.
    pub(crate) fn written_to(&self, file: &TextFile) -> Item {
        match toml::to_string(self) {
            Ok(text) if *self != Self::default() => {
                file.with_text(&format!("# Written by `skillhold enable --local` and `disable --local`.\n{text}"))
            }
            _ => Item::Absent,
        }
    }

    /// Whether `name` is on here, if it is in `groups` and the team has it `enabled`.
    pub(crate) fn is_on(&self, name: &SkillName, enabled: bool, groups: &Groups) -> bool {
        self.enabled.get(name).copied().unwrap_or_else(|| self.is_on_by_default(enabled, groups))
    }

    fn is_on_by_default(&self, enabled: bool, groups: &Groups) -> bool {
        enabled && (groups.is_empty() || !groups.is_disjoint(&self.groups))
    }

    pub fn apply(&self, name: &SkillName, request: &mut SkillRequest) {
        let for_team = request.is_enabled_for_team();
        request.set_enabled(for_team, self.is_on(name, for_team, &request.groups));
    }

    /// Changes as little as it takes for `name` to be on or off as `request` has it.
    pub(crate) fn follow(&mut self, name: &SkillName, request: &SkillRequest) {
        let for_team = request.is_enabled_for_team();
        if self.is_on(name, for_team, &request.groups) == request.enabled {
            return;
        }
        self.enabled.remove(name);
        if self.is_on_by_default(for_team, &request.groups) != request.enabled {
            self.enabled.insert(name.clone(), request.enabled);
        }
    }
}
