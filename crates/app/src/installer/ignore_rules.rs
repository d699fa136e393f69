//! Offers to keep the folders that a plan generates out of git.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use skillhold_install::{ExtraContent, ExtraFile, Goal, Proposal, ScopeKind, ignore_rule, repository_top, unignored};
use skillhold_model::text::some_of;
use skillhold_model::{OrLog, Result, err, slashed};

use super::approval::{ChangeOptions, Goals, make_plan};
use crate::context::{Context, Workspace};

/// The plan for `goals`. With `writes` it has the rules, and else it offers them if it is the first to need them.
pub(super) fn plan_with_ignore_rules(
    cx: &Context<'_>,
    workspace: &Workspace,
    command: &str,
    goals: &mut Goals,
    change: ChangeOptions,
    writes: bool,
) -> Result<Proposal> {
    let mut warning = None;
    if writes {
        if cx.scope.kind == ScopeKind::User || repository_top(&cx.scope.project).is_none() {
            return Err(err!(Usage, "`--gitignore` is for a project in a git repository"));
        }
        let (paths, are_tracked) = paths_to_ignore(cx, goals)?;
        let untrack = format!("git rm -r --cached --ignore-unmatch {}", some_of(&paths, usize::MAX).replace(", ", " "));
        warning = are_tracked.then(|| format!("git still tracks what was committed, until you run `{untrack}`"));
        let content = ExtraContent::Lines(paths.iter().map(|path| ignore_rule(path)).collect());
        goals.extras.files.push(ExtraFile { path: cx.scope.project.join(".gitignore"), content, for_skill: None });
    }
    let may_add_first = !writes && workspace.state.records.is_empty();
    let goals = &*goals;
    let (proposal, unignored) = std::thread::scope(|threads| {
        // Git answers while the plan is made.
        let ask = || std::thread::Builder::new().spawn_scoped(threads, || paths_to_ignore(cx, goals).or_log()).or_log();
        let asked = may_add_first.then(ask).flatten();
        (make_plan(cx, workspace, command, goals, change), asked.and_then(|asked| asked.join().ok()?))
    });
    let mut proposal = proposal?;
    if let Some((paths, false)) = unignored.filter(|_| !proposal.is_empty())
        && !paths.is_empty()
    {
        let paths = some_of(paths, 3);
        warning = Some(format!(
            "git does not ignore the generated {paths}; commit that, or let `sync --gitignore` write the rules"
        ));
    }
    warning.into_iter().for_each(|warning| proposal.plan.warn(warning));
    Ok(proposal)
}

/// A host's whole folder, unless it has something of the user's too. Also says whether git tracks any of them.
fn paths_to_ignore(cx: &Context<'_>, goals: &Goals) -> Result<(BTreeSet<String>, bool)> {
    let scope = &cx.scope;
    let mut generated = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, want) in goals.goals.iter().filter_map(|(name, goal)| Some((name, Goal::want(goal)?))) {
        for path in
            scope.layout(name, &want.request, &want.package.pin).paths().filter(|_| scope.kind == ScopeKind::Project)
        {
            generated.entry(path.parent().map(Path::to_owned).unwrap_or_default()).or_default().insert(path.clone());
        }
    }
    let inner = |path: &Path| path.strip_prefix(&scope.project).ok().map(slashed);
    let open = unignored(&scope.project, generated.values().flatten().filter_map(|path| inner(path)).collect())?;
    let open = BTreeMap::from_iter(open);
    let mut rules = BTreeSet::new();
    for (folder, paths) in &generated {
        let own = Vec::from_iter(paths.iter().filter_map(|path| inner(path)).filter(|path| open.contains_key(path)));
        let mut entries = fs_err::read_dir(folder).into_iter().flatten().flatten();
        match own.len() == paths.len() && entries.all(|entry| paths.contains(&entry.path())) {
            true => rules.extend(inner(folder).map(|folder| format!("{folder}/"))),
            false => rules.extend(own),
        }
    }
    Ok((rules, open.values().any(|is_tracked| *is_tracked)))
}
