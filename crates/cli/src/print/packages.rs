//! Plugins with their parts, and what needs what.

use std::collections::{BTreeMap, BTreeSet};

use skillhold_app::installer::OfferedPlugin;
use skillhold_app::inventory::ListedSkill;
use skillhold_install::{PartKind, PlanAction, PlanStep, PlannedPart};
use skillhold_model::SkillName;
use skillhold_model::text::{count, one_line, some_of};

use super::{BOLD, DIM, NOTABLE, Page, Span, most};

const MOST_NAMES: usize = 8;

pub(super) fn offered(page: &mut Page, plugins: &[OfferedPlugin], verbose: bool) {
    if plugins.is_empty() {
        return;
    }
    page.line([Span::new(BOLD, count(plugins.len(), "plugin")), ", which `--plugin NAME` installs whole:".into()]);
    let row = |plugin: &OfferedPlugin| {
        [Span::new(BOLD, &plugin.name), Span::new(DIM, &plugin.source), one_line(&plugin.description).into()]
    };
    page.table("  ", &Vec::from_iter(plugins.iter().map(row)), !verbose);
}

/// How many parts of each kind, as in "3 skills and 1 hook".
pub(super) fn amounts(parts: &BTreeMap<PartKind, Vec<String>>) -> String {
    some_of(parts.iter().map(|(kind, names)| count(names.len(), kind.noun())), usize::MAX)
}

/// What a plugin brings. No hook and no server is left out or cut, nor anything that a host will not get.
pub(super) fn parts(page: &mut Page, step: &PlanStep, verbose: bool) {
    if step.parts.is_empty() || step.action == PlanAction::Record {
        return;
    }
    let from = step.from.as_ref().map(|from| format!(", from {from},")).unwrap_or_default();
    page.line(["The plugin ".into(), Span::new(BOLD, &step.name), format!("{from} has").into()]);
    let mut named = BTreeMap::<_, Vec<_>>::new();
    step.parts
        .iter()
        .filter(|part| part.runs.is_none())
        .for_each(|part| named.entry(part.kind).or_default().push(&part.name));
    for (kind, names) in named {
        let label = format!("  {}: ", count(names.len(), kind.noun()));
        page.hanging(&label, Span::new(DIM, some_of(names, most(verbose, MOST_NAMES))));
    }
    for (part, runs) in step.parts.iter().filter_map(|part| Some((part, part.runs.as_ref()?))) {
        let mark = if part.is_new && step.action == PlanAction::Update { "new or changed " } else { "" };
        let label = Span::new(NOTABLE.bold(), format!("{mark}{} {}", part.kind.noun(), part.name));
        page.line([
            "  ".into(),
            label,
            format!(": {}", if runs.is_empty() { "no command or URL yet" } else { runs }).into(),
        ]);
    }
    let mut withheld = BTreeMap::<_, Vec<&PlannedPart>>::new();
    for part in &step.parts {
        part.withheld.iter().for_each(|(host, why)| withheld.entry((host, part.kind, why)).or_default().push(part));
    }
    for ((host, kind, why), parts) in withheld {
        let plural = if parts.len() > 1 { "s" } else { "" };
        let names = some_of(parts.iter().map(|part| &part.name), usize::MAX);
        page.line([
            Span::new(NOTABLE, format!("  {} will not get", host.name())),
            format!(" the {}{plural} {names}: {why}", kind.noun()).into(),
        ]);
    }
}

/// Each entry of the manifest, with what it needs under it. The needs of each are shown once.
pub(crate) fn tree(page: &mut Page, skills: &[ListedSkill]) {
    let by_name = BTreeMap::from_iter(skills.iter().map(|skill| (&skill.name, skill)));
    let mut shown = BTreeSet::<&SkillName>::new();
    let mut pending = Vec::from_iter(skills.iter().rev().filter(|skill| !skill.dependency).map(|skill| (skill, 0)));
    while let Some((skill, depth)) = pending.pop() {
        let unfolds = (depth == 0 || skill.dependency) && shown.insert(&skill.name);
        let about = match (&skill.parts, depth) {
            (_, 1..) if !skill.dependency => "also in the manifest".to_owned(),
            (_, 1..) if !unfolds => "as above".to_owned(),
            (Some(parts), _) => format!("{}: a plugin of {}", skill.source, amounts(parts)),
            (None, _) => skill.source.to_string(),
        };
        let lead = if depth == 0 { String::new() } else { format!("{}needs ", "  ".repeat(depth)) };
        page.line([lead.into(), Span::new(BOLD, &skill.name), Span::new(DIM, format!("  {about}"))]);
        let needs = skill.needs.iter().rev().filter(|_| unfolds).filter_map(|need| by_name.get(need));
        pending.extend(needs.map(|need| (*need, depth + 1)));
    }
}
