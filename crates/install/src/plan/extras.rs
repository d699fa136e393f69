//! What a command changes besides skills, in the same transaction.

use std::collections::BTreeMap;
use std::path::PathBuf;

use skillhold_model::{Code, Result, SkillName};
use skillhold_store::Item;

use super::owned::SettingsEdit;
use super::{Move, PlanAction, PlanStep};
use crate::adopt::plugins::name_clashes;
use crate::connection::PluginSlot;
use crate::plugin::Dialect;
use crate::text_file::TextFile;
use crate::{Choices, Scope, real_path};

/// What a command changes besides skills.
#[derive(Debug, Default)]
pub struct Extras {
    /// The developer's choices, before they follow the goals.
    pub choices: Option<Choices>,
    pub files: Vec<ExtraFile>,
}

/// A path that is written with a plan.
#[derive(Debug)]
pub struct ExtraFile {
    pub path: PathBuf,
    pub content: ExtraContent,
    /// It is written only if this skill gets a step.
    pub for_skill: Option<SkillName>,
}

#[derive(Debug)]
pub enum ExtraContent {
    Whole(Item),
    /// Lines to add to a text, unless it has them.
    Lines(Vec<String>),
    /// The keys of a switch in a host's settings, which is turned off.
    SwitchedOff(Vec<String>),
}

impl Extras {
    /// A warning for each of Claude Code's own installs that will stay, and hide the plugin that `step` installs.
    pub(super) fn name_clashes(&self, scope: &Scope, name: &SkillName, step: &PlanStep) -> Vec<String> {
        let is_for_claude = step.hosts.iter().any(|host| Dialect::of(*host) == Some(Dialect::Claude));
        if step.plugin.is_none() || step.action != PlanAction::Install || !is_for_claude {
            return Vec::new();
        }
        name_clashes(scope, name, |path| {
            self.files.iter().any(|one| one.path == path && one.for_skill.as_ref() == Some(name))
        })
    }

    /// The moves that go with `steps`. Adds to `settings` what it changes in hosts' settings.
    pub(super) fn moves(
        &self,
        scope: &Scope,
        steps: &[PlanStep],
        settings: &mut Vec<SettingsEdit>,
    ) -> Result<Vec<Move>> {
        let is_due = |name: &SkillName| steps.iter().any(|step| step.name == name.as_str());
        let mut moves = BTreeMap::new();
        let mut texts = BTreeMap::<PathBuf, Vec<&String>>::new();
        for ExtraFile { path, content, .. } in self.files.iter().filter(|one| one.for_skill.as_ref().is_none_or(is_due))
        {
            scope.check_path(path, &mut Vec::new())?;
            let path = real_path(path);
            match content {
                ExtraContent::Whole(_) if moves.contains_key(&path) => {}
                ExtraContent::Whole(item) => drop(moves.insert(path.clone(), [Item::read(&path)?, item.clone()])),
                ExtraContent::Lines(lines) => texts.entry(path).or_default().extend(lines),
                ExtraContent::SwitchedOff(keys) => {
                    // Claude Code keeps the name of a plugin for one that is listed, even as off.
                    let off = path.extension().is_some_and(|ending| ending == "toml").then(|| false.into());
                    settings.push((path.clone(), PluginSlot::at(&path.to_string_lossy(), keys), off));
                }
            }
        }
        for (path, mut lines) in texts {
            let file = TextFile::read(&path, scope.show(&path), Code::BadSettings)?;
            lines.retain(|line| !file.text().lines().any(|own| own.trim() == *line));
            let end = if file.text().is_empty() || file.text().ends_with('\n') { "" } else { "\n" };
            let text =
                format!("{}{end}{}", file.text(), String::from_iter(lines.iter().map(|line| format!("{line}\n"))));
            moves.extend((!lines.is_empty()).then(|| (path, [file.item.clone(), file.with_text(&text)])));
        }
        Ok(moves
            .into_iter()
            .map(|(path, [before, after])| Move { skill: None, path, before, after })
            .filter(Move::changes)
            .collect())
    }
}
