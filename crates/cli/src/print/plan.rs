//! A plan at a glance: skills that get the same treatment share a heading, and what is unusual
//! is told once with the skills that it concerns.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use skillhold_app::installer::{PlanOutcome, PlanReport};
use skillhold_app::learner::TEACHING;
use skillhold_install::{EditsFate, Mutation, Plan, PlanAction, PlanStep, Scope, Verb};
use skillhold_model::json::word;
use skillhold_model::text::{count, some_of};
use skillhold_store::CommandName;

use super::{ADVICE, BAD, BOLD, DIM, GOOD, NOTABLE, Page, Span, most, next_steps, size};

/// A group of more skills than this shows their names only.
const MOST_ROWS: usize = 20;
const MOST_NAMES: usize = 24;
const MOST_REMARKS: usize = 8;
const MOST_IN_ONE_PLACE: usize = 3;

pub(crate) fn plan(page: &mut Page, plan: &Plan, verbose: bool) {
    if let Some(reversed) = &plan.reverses {
        let heading = match plan.command {
            CommandName::Redo => format!("Redo what operation {} undid", reversed.id),
            _ => format!("Take back operation {} ({})", reversed.id, reversed.command),
        };
        page.line([Span::new(BOLD, heading)]);
    }
    let mut groups: BTreeMap<(PlanAction, String), Vec<&PlanStep>> = BTreeMap::new();
    for step in &plan.steps {
        groups.entry((step.action, context(step))).or_default().push(step);
    }
    for ((action, context), steps) in groups {
        match action {
            PlanAction::Connect | PlanAction::Disconnect => steps.iter().for_each(|step| connection(page, step)),
            _ => group(page, &plan.command, action, &context, &steps, verbose),
        }
    }
    if !plan.files.is_empty() {
        let (lead, shown) =
            if plan.steps.is_empty() { ("  ", most(verbose, MOST_ROWS)) } else { ("Also: ", usize::MAX) };
        page.line([Span::new(DIM, format!("{lead}{}", some_of(&plan.files, shown)))]);
    }
    if plan.verifies && !plan.steps.is_empty() {
        page.line([Span::new(DIM, "Then: start the hosts, and roll back if one does not load a skill")]);
    }
    plan.steps.iter().for_each(|step| super::packages::parts(page, step, verbose));
    super::answers::copies(page, &plan.copies, verbose);
    let repairs = plan.steps.iter().flat_map(|step| step.repairs.iter().map(move |repair| (step, repair)));
    remarks(page, Span::new(ADVICE, "repair: "), repairs, verbose);
    plan.steps.iter().for_each(|step| asks(page, step, verbose));
    super::audit::in_plan(page, &plan.steps, verbose);
    for path in plan.steps.iter().flat_map(|step| &step.displaces) {
        super::warning(page, &format!("displaces {path}, which Skillhold did not install; an undo brings it back"));
    }
    let warnings = plan.steps.iter().flat_map(|step| step.warnings.iter().map(move |one| (step, &one.message)));
    remarks(page, Span::new(NOTABLE.bold(), "warning: "), warnings, verbose);
    let shown = most(verbose, MOST_REMARKS);
    plan.warnings.iter().take(shown).for_each(|warning| super::warning(page, &warning.message));
    more(page, plan.warnings.len().saturating_sub(shown));
}

/// What a skill asks for: all at its install, and at an update what is new. None of it is left out.
fn asks(page: &mut Page, step: &PlanStep, verbose: bool) {
    let mut say = |label, asks: &[&String]| {
        if !asks.is_empty() {
            let text = format!(": {}", some_of(asks, usize::MAX));
            page.line([Span::new(NOTABLE.bold(), label), Span::new(BOLD, &step.name), text.into()]);
        }
    };
    let (new, old): (Vec<_>, Vec<_>) = step.permissions.iter().partition(|ask| step.new_permissions.contains(ask));
    say(if step.action == PlanAction::Update { "newly asks: " } else { "asks: " }, &new);
    say("asks as before: ", if verbose { &old } else { &[] });
}

/// What follows the count in a group's heading.
fn context(step: &PlanStep) -> String {
    let source = step
        .source
        .as_ref()
        .filter(|_| matches!(step.action, PlanAction::Install | PlanAction::Update | PlanAction::Adopt));
    let commit = source.and(match (&step.release, &step.commit) {
        (Some(version), Some(commit)) => Some(format!(" at {version} ({commit:.7})")),
        (Some(version), None) => Some(format!(" at {version}")),
        (None, commit) => commit.as_ref().map(|commit| format!(" at {commit:.7}")),
    });
    let live = source.filter(|_| step.live).map(|_| ", live,".to_owned());
    let hosts =
        (!step.hosts.is_empty()).then(|| format!(" for {}", some_of(step.hosts.iter().map(|host| host.name()), 6)));
    let routed = (step.routed && step.action != PlanAction::Route).then(|| ", behind the router".to_owned());
    // A skill that is adopted as the user's own goes to that folder, and the mutations say where it is.
    let is_own = |source: &String| step.action == PlanAction::Adopt && *source == format!("./skills/{}", step.name);
    let source = source.map(ToString::to_string).filter(|source| step.previous_digest.is_some() || !is_own(source));
    [source.map(|source| format!(" from {source}")), commit, live, hosts, routed].into_iter().flatten().collect()
}

fn group(
    page: &mut Page,
    command: &CommandName,
    action: PlanAction,
    context: &str,
    steps: &[&PlanStep],
    verbose: bool,
) {
    let only_removes =
        |step: &&PlanStep| !step.mutations.is_empty() && step.mutations.iter().all(|one| one.verb == Verb::Remove);
    let is_live_edit = |step: &&PlanStep| step.live && step.previous_digest.is_some_and(|old| Some(old) != step.digest);
    let is_teaching = |step: &&PlanStep| step.mutations.iter().any(|one| one.path.starts_with(TEACHING));
    let narrows = action == PlanAction::Place && (*command == CommandName::Remove || steps.iter().all(only_removes));
    let (verb, mark, style) = match action {
        _ if narrows => ("Keep", "~", NOTABLE),
        PlanAction::Install => ("Install", "+", GOOD),
        PlanAction::Update => ("Update", "~", NOTABLE),
        PlanAction::Place => ("Put", "~", NOTABLE),
        PlanAction::Enable | PlanAction::Connect => ("Enable", "+", GOOD),
        PlanAction::Disable | PlanAction::Disconnect => ("Disable", "-", NOTABLE),
        PlanAction::Route | PlanAction::Unroute => ("Move", "~", NOTABLE),
        PlanAction::Remove => ("Remove", "-", BAD),
        PlanAction::Adopt if steps.iter().all(is_live_edit) => ("Note the edits to", "=", GOOD),
        PlanAction::Adopt => ("Adopt", "=", GOOD),
        PlanAction::Patch if steps.iter().any(|step| step.patched) => ("Patch", "~", NOTABLE),
        PlanAction::Patch => ("Drop the patch of", "-", NOTABLE),
        PlanAction::Record => ("Change only the manifest or the lock of", "=", NOTABLE),
        PlanAction::Revert if *command == CommandName::Redo => ("Change", ">", NOTABLE),
        PlanAction::Revert => ("Revert", "<", NOTABLE),
        PlanAction::Collect => ("Delete", "-", BAD),
    };
    let plugins = steps.iter().filter(|step| step.plugin.is_some()).count();
    let amounts = [(steps.len() - plugins, "skill"), (plugins, "plugin")].into_iter().filter(|(amount, _)| *amount > 0);
    let these = some_of(amounts.map(|(amount, noun)| count(amount, noun)), 2);
    let what = match action {
        PlanAction::Collect => "what nothing needs".to_owned(),
        PlanAction::Revert if steps.iter().all(is_teaching) => format!("the examples of {these}"),
        _ if narrows => format!("{these} only"),
        PlanAction::Place => format!("{these} in place"),
        PlanAction::Route => format!("{these} behind the router"),
        PlanAction::Unroute => format!("{these} into folders"),
        _ => these,
    };
    page.line([Span::new(BOLD, format!("{verb} {what}")), context.into()]);

    // In a long group, a skill keeps its row only if something happens to its edits, or nobody asked for it.
    let is_short = verbose || steps.len() <= MOST_ROWS;
    let (rows, names): (Vec<&PlanStep>, Vec<&PlanStep>) =
        steps.iter().partition(|step| is_short || step.edits.is_some() || !step.needed_by.is_empty());
    let row = |step: &&PlanStep| {
        [Span::new(style, format!("{mark} {}", step.name)), Span::new(DIM, amount(step)), reason(step)]
    };
    page.table("  ", &rows.iter().map(row).collect::<Vec<_>>(), false);
    if !names.is_empty() {
        let listed = some_of(names.iter().take(MOST_NAMES).map(|step| &step.name), MOST_NAMES);
        page.wrapped(&format!("  {mark} "), Span::new(style, listed));
        more(page, names.len().saturating_sub(MOST_NAMES));
    }

    if verbose || action != PlanAction::Collect {
        mutations(page, steps, verbose);
    }
}

/// What a group does to paths. With several skills, `NAME` stands for each one's.
fn mutations(page: &mut Page, steps: &[&PlanStep], verbose: bool) {
    let mut paths: BTreeMap<String, usize> = BTreeMap::new();
    let all = steps.iter().flat_map(|step| step.mutations.iter().map(move |one| (step, one)));
    // A plugin has many links in one folder, or entries in one file.
    let mut crowded = BTreeMap::<_, usize>::new();
    for (_, mutation) in all.clone().filter(|(step, _)| step.plugin.is_some() && !verbose) {
        *crowded.entry(holder(mutation)).or_default() += 1;
    }
    crowded.retain(|_, amount| *amount > MOST_IN_ONE_PLACE);
    for (step, mutation) in all.filter(|(step, one)| step.plugin.is_none() || !crowded.contains_key(&holder(one))) {
        let generic = format!("{mutation} ").replace(&format!("#{} ", step.name), "#NAME ");
        let generic =
            generic.replace(&format!("/{} ", step.name), "/NAME ").replace(&format!("/{}.", step.name), "/NAME.");
        let text = if verbose || steps.len() == 1 || step.plugin.is_some() {
            mutation.to_string()
        } else {
            generic.trim_end().to_owned()
        };
        *paths.entry(text).or_default() += 1;
    }
    for (text, times) in paths {
        let some = if times < steps.len()
            && !verbose
            && (text.contains("NAME") || steps.iter().all(|step| step.plugin.is_none()))
        {
            format!(" ({times} of them)")
        } else {
            String::new()
        };
        page.line([Span::new(DIM, format!("  {text}{some}"))]);
    }
    for ((verb, place), amount) in crowded {
        page.line([Span::new(DIM, format!("  {verb} {amount} in {place}"))]);
    }
}

/// What `mutation` does, and the file or the folder that it does that in.
fn holder(mutation: &Mutation) -> (String, &str) {
    let split = mutation.path.split_once('#').or_else(|| mutation.path.rsplit_once('/'));
    (mutation.verb.to_string(), split.map_or(".", |(place, _)| place))
}

/// One host's connection: each file, and what it gets.
fn connection(page: &mut Page, step: &PlanStep) {
    let verb = if step.action == PlanAction::Connect { "Connect" } else { "Disconnect" };
    page.line([Span::new(BOLD, format!("{verb} {}", some_of(step.hosts.iter().map(|host| host.name()), 1)))]);
    for mutation in &step.mutations {
        let purpose = mutation.purpose.iter().map(|purpose| Span::new(DIM, format!(": {purpose}")));
        page.line([format!("  {mutation}").into()].into_iter().chain(purpose));
    }
}

fn amount(step: &PlanStep) -> String {
    match step.action {
        PlanAction::Install => format!("{}, {}", count(step.files, "file"), size(step.bytes)),
        PlanAction::Collect if step.mutations.iter().all(|one| one.verb == Verb::Forget) => {
            count(step.mutations.len(), "record")
        }
        PlanAction::Collect => format!("{}, {}", count(step.mutations.len(), "item"), size(step.bytes)),
        PlanAction::Update | PlanAction::Place | PlanAction::Adopt if step.files > 0 => {
            let since = step.previous_release.as_ref().map(|version| format!(" since {version}"));
            format!("{} changed{}", count(step.files, "file"), since.unwrap_or_default())
        }
        _ => String::new(),
    }
}

fn reason(step: &PlanStep) -> Span {
    match step.edits {
        None if step.patched && step.action != PlanAction::Patch && step.needed_by.is_empty() => {
            Span::new(ADVICE, "with its patch")
        }
        None if step.needed_by.is_empty() => Span::default(),
        None => format!("needed by {}", some_of(&step.needed_by, 3)).into(),
        Some(EditsFate::Displaced) => Span::new(BAD.bold(), "your edits are discarded; an undo brings them back"),
        Some(EditsFate::Parked) if step.hosts.iter().any(|host| host.target().is_none()) => {
            Span::new(ADVICE, "your edits are kept until you enable it")
        }
        Some(EditsFate::Parked) => Span::new(ADVICE, "your edits are kept until it has a folder again"),
        Some(fate) => Span::new(ADVICE, format!("your edits are {}", word(fate))),
    }
}

/// Each remark once, with the skills that it is about. The commonest come first.
fn remarks<'a>(page: &mut Page, label: Span, all: impl Iterator<Item = (&'a PlanStep, &'a String)>, verbose: bool) {
    let mut alike: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    all.for_each(|(step, remark)| alike.entry(remark).or_default().push(&step.name));
    let shown = most(verbose, MOST_REMARKS);
    let names = most(verbose, 3);
    let mut alike: Vec<_> = alike.into_iter().collect();
    alike.sort_by_key(|(_, skills)| Reverse(skills.len()));
    for (remark, skills) in alike.iter().take(shown) {
        page.line([label.clone(), Span::new(BOLD, some_of(skills, names)), format!(": {remark}").into()]);
    }
    more(page, alike.len().saturating_sub(shown));
}

pub(super) fn more(page: &mut Page, left_out: usize) {
    if left_out > 0 {
        page.line([Span::new(DIM, format!("  ... and {left_out} more; `-v` shows all"))]);
    }
}

/// The last line: what became of the plan.
pub(crate) fn verdict(page: &mut Page, report: &PlanReport, scope: &Scope) {
    let plan = &report.plan;
    let left = match plan.problems.len() {
        0 => String::new(),
        problems => format!(", but for {}", count(problems, "problem")),
    };
    match report.outcome {
        PlanOutcome::Applied => {
            let back = if plan.command == CommandName::Undo { "redo" } else { "undo" };
            let undoable = report.operation.is_some()
                && (!plan.files.is_empty() || plan.steps.iter().any(|step| !step.mutations.is_empty()));
            let effect = if back == "redo" { "applies it again" } else { "takes it back" };
            let advice = if undoable { format!(" {} {effect}.", scope.command(back)) } else { String::new() };
            page.line([Span::new(GOOD.bold(), format!("Done{left}.")), advice.into()]);
            next_steps(page, &report.next_steps);
        }
        PlanOutcome::DryRun if !plan.steps.is_empty() || !plan.files.is_empty() => {
            page.line([format!("Nothing was changed. `--approve {}` applies exactly this plan.", plan.digest_sha256)]);
        }
        PlanOutcome::DryRun | PlanOutcome::NothingToDo if !plan.unchanged.is_empty() => {
            page.line([format!("Nothing to do for {}{left}.", count(plan.unchanged.len(), "skill"))]);
        }
        PlanOutcome::DryRun | PlanOutcome::NothingToDo if plan.problems.is_empty() => page.line(["Nothing to do."]),
        _ => {}
    }
}
