//! The changes that the install transaction carries out: another version of a skill, and another place for it.

use std::sync::Arc;

use skillhold_audit::AuditRule;
use skillhold_evolve::{RevisionEntry, SkillVersion};
use skillhold_install::{Goal, LockEntry, Package, Pin, PlanOptions, PlanStep, Selector, SkillRequest, State};
use skillhold_model::{Code, Error, RelPath, Result, SkillName};
use skillhold_store::{Folder, Ledger};

use crate::approval::Goals;
use crate::router::pages_of;
use crate::workspace::Workspace;
use crate::{App, Approval, PlanReport};

fn skill_version(request: &SkillRequest, pin: &Pin) -> Box<SkillVersion> {
    let source = request.source.to_string();
    let skill = request.skill.to_string();
    let commit = pin.commit.as_ref().map(ToString::to_string);
    Box::new(SkillVersion { source, skill, commit, path: pin.path.clone(), digest: pin.digest })
}

fn locked<'s>(state: &'s State, name: &SkillName) -> Result<&'s LockEntry> {
    state.lock.get(name).ok_or_else(|| Error::new(Code::NotFound, format!("`{name}` is no skill of this lock")))
}

/// Whether the two differ in pages alone. A script is always run from the installed copy.
fn differ_in_prose(old: &Folder, new: &Folder) -> bool {
    let is_page = |path: &RelPath| [".md", ".txt"].iter().any(|end| path.as_str().to_lowercase().ends_with(end));
    let rest = |folder: &Folder| {
        Vec::from_iter(
            folder.files.iter().filter(|(path, _)| !is_page(path)).map(|(path, file)| (path.clone(), file.digest)),
        )
    };
    rest(old) == rest(new)
}

impl App<'_> {
    /// The change of the skill `name` to what `source` has, or its own source has now. Its files are put in the store.
    pub(super) fn other_version(&self, name: &SkillName, source: Option<&str>) -> Result<RevisionEntry> {
        let workspace = self.open_to_read()?;
        let old = locked(&workspace.state, name)?;
        let mut request = old.request.clone();
        if let Some(typed) = source {
            let (catalog, selectors) = self.catalog(&workspace, typed, &[])?;
            let skill = catalog.find_typed(&selectors.into_iter().next().unwrap_or(Selector::Name(name.clone())))?;
            request.source = catalog.snapshot.source.clone();
            request.skill = catalog.selector_for(skill);
        }
        let found = self.resolver(&workspace).latest(&[(name, &request, None)]).packages.remove(name);
        let Package { pin, source, installed, .. } =
            found.ok_or_else(|| Error::new(Code::NotFound, format!("{} no longer has `{name}`", request.source)))??;
        if pin.digest == old.pin.digest {
            return Err(Error::new(
                Code::Usage,
                format!("{} has the version of `{name}` that is installed", request.source),
            ));
        }
        let _saving = self.store.begin_saving()?;
        // They are kept while a revision names them. `gc` cannot see those in a team's database.
        if self.settings.database.is_none() {
            Ledger::create(&self.settings.folders.data)?.release([source.address(), installed.address()])?;
        }
        [&source, &installed].into_iter().try_for_each(|files| self.store.put(files))?;
        let before = self.store.get(old.pin.installed())?;
        let is_triable = before.as_ref().is_some_and(|before| differ_in_prose(before, &installed));
        let same_pages = before.is_some_and(|before| pages_of(name, &before).ok() == pages_of(name, &installed).ok());
        let from = skill_version(&old.request, &old.pin);
        let to = skill_version(&request, &pin);
        Ok(RevisionEntry::Version {
            skill: name.clone(),
            from,
            to,
            copy: is_triable.then(|| installed.address()),
            same_pages,
        })
    }

    fn package(
        &self,
        workspace: &Workspace,
        name: &SkillName,
        wanted: &SkillVersion,
    ) -> Result<(SkillRequest, Package)> {
        let old = locked(&workspace.state, name)?;
        let request = SkillRequest {
            source: wanted.source.clone().try_into()?,
            skill: wanted.skill.parse()?,
            ..old.request.clone()
        };
        let commit = wanted.commit.clone().map(TryInto::try_into).transpose()?;
        let pin = Pin { commit, path: wanted.path.clone(), digest: wanted.digest, repaired: None, unverified: false };
        let new = LockEntry { request, pin, exports: Default::default() };
        let found = self.resolver(workspace).locked(&[(name, &new)]).remove(name);
        let package =
            found.ok_or_else(|| Error::new(Code::NotFound, format!("{} has no `{name}`", wanted.source)))??;
        Ok((new.request, package))
    }

    fn goals(&self, workspace: &Workspace, name: &SkillName, wanted: &SkillVersion) -> Result<Goals> {
        let (request, package) = self.package(workspace, name, wanted)?;
        let mut goals = Goals::default();
        goals.insert(name, Ok(Goal::have(request, package, false)));
        Ok(goals)
    }

    /// The files of that version, as they would be installed.
    pub(super) fn files_of(&self, name: &SkillName, wanted: &SkillVersion) -> Result<Arc<Folder>> {
        Ok(self.package(&self.open_to_read()?, name, wanted)?.1.installed)
    }

    /// Whether that version asks for more than the installed one, is seen to use more, or is blocked by the policy.
    pub(super) fn would_widen(&self, name: &SkillName, wanted: &SkillVersion) -> Result<bool> {
        let workspace = self.open_to_read()?;
        let goals = self.goals(&workspace, name, wanted)?;
        let plan = self.propose(&workspace, "evolve", goals, PlanOptions::default(), Approval::DryRun)?.plan;
        let widening = [AuditRule::BlanketTools, AuditRule::RunsOnActivation].map(|rule| rule.row().id);
        let is_wider = |step: &PlanStep| {
            let gains_tools = step.findings.iter().any(|one| one.new && widening.contains(&one.item.rule));
            gains_tools || !step.new_permissions.is_empty() || step.inferred_permissions.iter().any(|one| one.new)
        };
        Ok(plan.steps.iter().any(is_wider) || plan.problems.iter().any(|problem| problem.error.code == Code::Denied))
    }

    /// Carries `entry` out, or with `forwards` false takes it back. `None` if it touches no file.
    pub(super) fn carry(
        &self,
        entry: &RevisionEntry,
        forwards: bool,
        approval: Approval,
    ) -> Result<Option<PlanReport>> {
        Ok(match entry {
            RevisionEntry::Place { skill, routed } => {
                Some(self.set_routed(&[skill.to_string()], *routed == forwards, PlanOptions::default(), approval)?)
            }
            RevisionEntry::Version { skill, from, to, .. } => {
                let workspace = self.open_to_change()?;
                let (now, next) = if forwards { (from, to) } else { (to, from) };
                if ![now.digest, next.digest].contains(&locked(&workspace.state, skill)?.pin.digest) {
                    let error = Error::new(
                        Code::StalePlan,
                        format!("`{skill}` has been updated since, and is no longer at {}", now.digest.short()),
                    );
                    return Err(error.hint("propose the version that you want now"));
                }
                let goals = self.goals(&workspace, skill, next)?;
                Some(self.pursue(&workspace, "evolve", goals, PlanOptions::default(), approval)?)
            }
            _ => None,
        })
    }
}
