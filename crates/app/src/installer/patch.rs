//! `patch`: save the local edits to someone else's skill in the project, or drop those that are saved.

use std::sync::Arc;

use skillhold_install::{Goal, PatchGoal, PlanOptions, WantedSkill, without_private_files};
use skillhold_model::text::some_of;
use skillhold_model::{Result, SkillName, err};

use super::approval::{ChangeOptions, Goals, PlanReport, plan_and_apply};
use super::compare::edited_copies;
use super::maintain::{as_locked, select_requests};
use crate::context::{Context, Workspace};

pub fn patch(cx: &Context<'_>, names: &[String], drops: bool, change: ChangeOptions) -> Result<PlanReport> {
    let workspace = cx.open_to_change()?;
    let locked = as_locked(cx, &workspace, select_requests(&cx.scope, &workspace.state, names)?, false);
    let mut goals = Goals { problems: locked.problems, ..Goals::default() };
    for (name, goal) in locked.goals {
        let Goal::Have(mut want) = goal else { continue };
        let outcome = match drops {
            true => drop_patch(&workspace, &name, &mut want),
            false => save_edits(cx, &workspace, &name, &mut want),
        };
        // Of many, those that have nothing to save or to drop are passed over.
        if outcome.as_ref().err().is_none_or(|error| error.code != skillhold_model::Code::Usage)
            || names.iter().any(|word| SkillName::from_words(word).as_ref() == Ok(&name))
        {
            goals.insert(&name, outcome.map(|()| Goal::Have(want)));
        }
    }
    let plan = PlanOptions { keep_manifest: true, ..change.plan };
    plan_and_apply(cx, &workspace, "patch", goals, ChangeOptions { plan, ..change })
}

fn drop_patch(workspace: &Workspace, name: &SkillName, want: &mut WantedSkill) -> Result<()> {
    want.patch = PatchGoal::Drop;
    match workspace.state.patch(name) {
        Ok(None) if want.package.pin.patch.is_none() => Err(err!(Usage, "it has no patch")),
        _ => Ok(()),
    }
}

fn save_edits(cx: &Context<'_>, workspace: &Workspace, name: &SkillName, want: &mut WantedSkill) -> Result<()> {
    if let Some(folder) = cx.scope.live_folder(&want.request, &want.package.pin) {
        let error = err!(Usage, "it is the project's own, and needs no patch");
        return Err(error.hint(format!("edit {}, and commit that", cx.scope.show(&folder))));
    }
    let copies = edited_copies(cx, name, &workspace.state)?;
    let Some((_, edited, base)) = copies.first() else {
        if want.package.pin.patch.is_some() {
            return Ok(());
        }
        let place = cx.scope.layout(name, &want.request, &want.package.pin).main().map(|path| cx.scope.show(path));
        let unroute = || format!("{} gives it a folder to edit", cx.scope.command(&format!("unroute {name}")));
        let hint = place.map_or_else(unroute, |place| format!("edit {place} first"));
        return Err(err!(Usage, "it has no edits to save").hint(hint));
    };
    if copies.iter().any(|(_, other, _)| !edited.differences(other).is_empty()) {
        let error =
            err!(Conflict, "its copies have different edits: {}", some_of(copies.iter().map(|(path, ..)| path), 4));
        return Err(error.hint("make them the same, or delete all but one"));
    }
    let base = base.map(|base| cx.store.get(base)).transpose()?.flatten();
    let base = base.map_or_else(|| workspace.state.with_patch(&want.package), Ok)?;
    let (edited, private) = without_private_files(edited, &base);
    if !private.is_empty() {
        let files = some_of(private, 6);
        want.package.notes.push(format!("the patch leaves out secrets, links and generated files: {files}"));
    }
    want.patch = PatchGoal::Save { base, edited: Arc::new(edited) };
    Ok(())
}
