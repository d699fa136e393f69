//! An audit for people: what is wrong, why that matters, and what to do. And the same in short, for a plan.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use skillhold_app::auditor::{AuditReport, AuditedSkill, LocatedFinding};
use skillhold_audit::AuditRule;
use skillhold_graph::{GraphId, Trace};
use skillhold_install::{PlanAction, PlanStep, Scope};
use skillhold_model::risk::{Finding, InferredPermission, Severity};
use skillhold_model::text::{clipped, count, some_of};

use super::plan::more;
use super::{ADVICE, BAD, BOLD, DIM, GOOD, NOTABLE, Page, Span, hint};

/// Without `-v`, a report fits a screen: this many lines of findings in full, and a few of everything else.
const MOST_LINES: usize = 28;
const MOST_OF_A_RULE: usize = 4;
const MOST_SKILLS: usize = 3;
const MOST_IN_A_PLAN: usize = 8;

pub(super) fn severity(severity: Severity) -> Span {
    let style = match severity {
        Severity::Critical | Severity::High => BAD,
        Severity::Medium => NOTABLE,
        Severity::Low | Severity::Info => ADVICE,
    };
    Span::new(style.bold(), severity)
}

/// `1 high, 2 low`.
pub(super) fn counts<'a>(findings: impl Iterator<Item = &'a Finding> + Clone) -> String {
    let counted = Severity::ALL
        .map(|severity| (findings.clone().filter(|finding| finding.severity == severity).count(), severity));
    some_of(
        counted.iter().filter(|(amount, _)| *amount > 0).map(|(amount, severity)| format!("{amount} {severity}")),
        usize::MAX,
    )
}

pub(crate) fn audited(page: &mut Page, audited: &AuditReport, scope: &Scope, verbose: bool) {
    if audited.skills.is_empty() && audited.problems.is_empty() {
        super::nothing_installed(page, scope);
        return hint(page, "name a folder or a source, or use `-g` for the user's skills");
    }
    let mut groups = BTreeMap::<_, Vec<&LocatedFinding>>::new();
    for one in audited.findings.iter().filter(|one| verbose || one.finding.severity > Severity::Info) {
        groups.entry((Reverse(one.finding.severity), one.finding.rule)).or_default().push(one);
    }
    let groups = Vec::from_iter(groups.into_values());
    let shares = if verbose { Vec::from_iter(groups.iter().map(Vec::len)) } else { shares(&groups) };
    in_short(page, groups.get(shares.len()..).unwrap_or_default());
    // The gravest come last, next to the prompt.
    for (findings, shown) in groups.iter().zip(shares).rev() {
        group(page, findings, shown, &audited.weaknesses, verbose);
    }
    needs(page, &audited.skills, verbose);

    let total = |of: fn(&AuditedSkill) -> usize| audited.skills.iter().map(of).sum();
    let dependencies = match (total(|skill| skill.dependencies.len()), audited.dependencies_checked) {
        (0, _) => String::new(),
        (_, false) => ", and dependencies that were not all checked".into(),
        (amount, true) => format!(" and {amount} {}", if amount == 1 { "dependency" } else { "dependencies" }),
    };
    let found = match audited.findings.as_slice() {
        [] => "no findings".into(),
        all => counts(all.iter().map(|one| &one.finding)),
    };
    let skills = count(audited.skills.len(), "skill");
    let files = count(total(|skill| skill.files), "file");
    let style = if audited.passed { GOOD } else { BAD };
    page.line([Span::new(style.bold(), format!("Audited {skills}, with {files}{dependencies}: {found}."))]);
    if !audited.silenced.is_empty() {
        let silenced = counts(audited.silenced.iter().map(|one| &one.finding));
        page.line([Span::new(NOTABLE, format!("A baseline silences {silenced}; `--no-baseline` shows them."))]);
    }
    if !audited.written.mutations.is_empty() {
        super::authoring::written(page, &audited.written, &[], verbose);
    } else if !audited.passed && !audited.dependencies_checked {
        let skills = audited.skills.iter().filter(|skill| !skill.dependencies.is_empty());
        let names = some_of(skills.map(|skill| &skill.name), 5);
        hint(
            page,
            &format!("{names}: unchecked dependencies fail the audit; `skillhold graph update` fetches the advisories"),
        );
    } else if let Some(first) = audited.findings.first().filter(|_| !audited.passed) {
        let start = &first.finding.fingerprint;
        hint(page, &format!("once you have reviewed one, `--accept {start:.8}` silences it until its code changes"));
    }
}

/// How many findings to show of each group that there is room for. Each grave group gets one before any gets more.
fn shares(groups: &[Vec<&LocatedFinding>]) -> Vec<usize> {
    const FRAME_LINES: usize = 5;
    const FINDING_LINES: usize = 2;
    let is_grave = |group: &&Vec<&LocatedFinding>| group.iter().any(|one| one.finding.severity >= Severity::High);
    let (grave, mild) = groups.split_at(groups.iter().take_while(is_grave).count());
    let mut room = MOST_LINES;
    let mut takes = |lines: usize| room.checked_sub(lines).map(|left| room = left).is_some();
    let mut all = Vec::new();
    for tier in [grave, mild] {
        let mut shares = Vec::from_iter(tier.iter().map_while(|_| takes(FRAME_LINES + FINDING_LINES).then_some(1)));
        for round in 1..MOST_OF_A_RULE {
            for (share, group) in shares.iter_mut().zip(tier) {
                *share += usize::from(group.len() > round && takes(FINDING_LINES));
            }
        }
        all.extend(shares);
    }
    all
}

/// A line for each severity of the groups that there is no room for.
fn in_short(page: &mut Page, groups: &[Vec<&LocatedFinding>]) {
    let counted = Vec::from_iter(groups.iter().filter_map(|group| Some((&group.first()?.finding, group.len()))));
    for alike in counted.chunk_by(|(a, _), (b, _)| a.severity == b.severity).rev() {
        let rules = some_of(alike.iter().map(|(first, amount)| format!("{amount} {}", first.rule)), usize::MAX);
        alike
            .first()
            .into_iter()
            .for_each(|(first, _)| page.line([severity(first.severity), format!(": {rules}").into()]));
    }
    if !counted.is_empty() {
        page.line([Span::new(DIM, "  `-v` shows each of these")]);
        page.line([""]);
    }
}

/// The findings of one rule and one severity.
fn group(
    page: &mut Page,
    findings: &[&LocatedFinding],
    shown: usize,
    weaknesses: &BTreeMap<GraphId, Trace>,
    verbose: bool,
) {
    let Some((first, row)) =
        findings.first().and_then(|first| Some((&first.finding, AuditRule::named(first.finding.rule)?.row())))
    else {
        return;
    };
    page.line([severity(first.severity), Span::new(BOLD, format!(" {}", row.id)), format!(": {}.", row.reason).into()]);
    for LocatedFinding { finding, path, copies, .. } in findings.iter().take(shown) {
        let place = Span::new(BOLD, format!("  {path}:{}: ", finding.line));
        let skills = BTreeSet::from_iter(copies.iter().map(|copy| &copy.skill).filter(|name| **name != finding.skill));
        let places = copies.iter().filter(|copy| copy.skill == finding.skill).count();
        let others = [(places, "other place"), (skills.len(), "other skill")].into_iter().filter(|(n, _)| *n > 0);
        let also = String::from_iter(others.map(|(amount, noun)| format!(", and in {}", count(amount, noun))));
        let marks = Span::new(DIM, format!("{also} [{:.8}]", finding.fingerprint));
        page.line([place, Span::from(&finding.message), marks]);
        let detail =
            if finding.flaw.is_some() { format!("{} ({})", finding.fix, finding.cwe) } else { finding.excerpt.clone() };
        detail.lines().for_each(|detail| page.line([Span::new(DIM, format!("    {detail}"))]));
        for copy in copies.iter().filter(|_| verbose) {
            page.line([Span::new(DIM, format!("    also {}:{}", copy.path, copy.line))]);
        }
    }
    more(page, findings.len().saturating_sub(shown));
    // A flaw with no fixed version has its own advice, beside it.
    if findings.iter().all(|one| one.finding.flaw.as_ref().is_none_or(|flaw| flaw.fixed.is_some())) {
        page.line([Span::new(ADVICE, "  fix: "), format!("{}.", row.fix).into()]);
    }
    if let Some((id, trace)) = weaknesses.iter().find(|(id, _)| id.as_str() == first.cwe && first.flaw.is_none()) {
        page.line([Span::new(ADVICE, "  chain: "), chain(id, trace).into()]);
        for action in trace.actions.iter().filter(|_| verbose) {
            page.wrapped("    ", Span::new(DIM, format!("{}: {}", some_of(&action.id, 1), clipped(&action.text, 240))));
        }
    }
    page.line([""]);
}

/// A weakness's chain on one line.
fn chain(id: &GraphId, Trace { name, chain, actions, .. }: &Trace) -> String {
    let defences = actions.iter().filter_map(|action| action.id.as_ref()).filter(|defence| *defence != id);
    let hops = [some_of(&chain.capec, 1), some_of(&chain.attack, 1), some_of(defences, 2)];
    let name = name.as_ref().map(|name| format!(" {}", super::chain::short(name))).unwrap_or_default();
    Vec::from_iter([format!("{id}{name}")].into_iter().chain(hops.into_iter().filter(|hop| !hop.is_empty())))
        .join(" → ")
}

/// Permissions of one kind share their id, as in `network.connect:a.example, b.example`.
fn permissions<'a>(all: impl Iterator<Item = &'a InferredPermission>, most: usize) -> String {
    let mut kinds = BTreeMap::<&str, Vec<&str>>::new();
    for InferredPermission { permission, .. } in all {
        let (id, scope) =
            permission.split_once(':').map_or((permission.as_str(), None), |(id, scope)| (id, Some(scope)));
        kinds.entry(id).or_default().extend(scope);
    }
    let kind = |(id, scopes): (&str, Vec<&str>)| {
        if scopes.is_empty() { id.to_owned() } else { format!("{id}:{}", some_of(scopes, most)) }
    };
    Vec::from_iter(kinds.into_iter().map(kind)).join("; ")
}

fn needs(page: &mut Page, skills: &[AuditedSkill], verbose: bool) {
    let skills = Vec::from_iter(
        skills.iter().filter(|skill| !skill.inferred_permissions.is_empty() || !skill.unused_permissions.is_empty()),
    );
    let shown = super::most(verbose, MOST_SKILLS);
    let most = super::most(verbose, 2);
    for skill in skills.iter().take(shown) {
        let uses = |asked| permissions(skill.inferred_permissions.iter().filter(|one| one.asked == asked), most);
        let said = [
            (" uses, and does not ask for: ", uses(false)),
            (" uses, as it asks: ", uses(true)),
            (" asks for, and was not seen to use: ", some_of(&skill.unused_permissions, most)),
        ];
        for (words, list) in said.into_iter().filter(|(_, list)| !list.is_empty()) {
            page.line([Span::new(BOLD, &skill.name), Span::new(DIM, words), list.into()]);
        }
    }
    more(page, skills.len().saturating_sub(shown));
}

/// What the skills of a plan bring that the versions before them did not. No high finding is left out, nor any
/// command that a host would run by itself.
pub(super) fn in_plan(page: &mut Page, steps: &[PlanStep], verbose: bool) {
    uses_in_plan(page, steps, verbose);
    findings_in_plan(page, steps, verbose);
}

fn uses_in_plan(page: &mut Page, steps: &[PlanStep], verbose: bool) {
    let shown = super::most(verbose, MOST_IN_A_PLAN);
    let most = super::most(verbose, 4);
    let unasked = |step: &PlanStep| {
        let unasked = step.inferred_permissions.iter().filter(|one| one.new && !one.item.asked);
        permissions(unasked.map(|one| &one.item), most)
    };
    let uses = Vec::from_iter(steps.iter().map(|step| (step, unasked(step))).filter(|(_, list)| !list.is_empty()));
    for (step, list) in uses.iter().take(shown) {
        let label = if step.action == PlanAction::Update {
            "under `run`, may newly need a grant: "
        } else {
            "under `run`, may need a grant: "
        };
        page.line([Span::new(NOTABLE, label), Span::new(BOLD, &step.name), format!(": {list}").into()]);
    }
    more(page, uses.len().saturating_sub(shown));
}

fn is_run_by_host(finding: &Finding) -> bool {
    AuditRule::named(finding.rule) == Some(AuditRule::RunsOnActivation)
}

fn findings_in_plan(page: &mut Page, steps: &[PlanStep], verbose: bool) {
    // A plugin's parts have been shown with what they run.
    let is_shown = |step: &PlanStep, finding: &Finding| {
        let mut runs = step.parts.iter().filter_map(|part| part.runs.as_ref());
        !verbose && is_run_by_host(finding) && runs.any(|runs| finding.message.starts_with(&format!("`{runs}` ")))
    };
    let all = steps.iter().flat_map(|step| {
        let findings = step.findings.iter().filter(move |finding| !is_shown(step, &finding.item));
        findings.map(|finding| (step.action == PlanAction::Update, finding))
    });
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|(_, finding)| Reverse((finding.new, finding.item.severity)));
    let mut rest = Vec::new();
    let mut listed = 0;
    let originals = skillhold_audit::originals(all.iter().map(|(_, noted)| &noted.item));
    let mut causes = BTreeSet::new();
    for ((is_update, noted), original) in all.into_iter().zip(originals) {
        let Finding { skill, file, line, message, rule, severity: weight, .. } = &noted.item;
        if !verbose && !causes.insert((skill, original)) {
            continue;
        }
        let is_grave = *weight >= Severity::High
            || is_run_by_host(&noted.item)
            || (*weight == Severity::Medium && listed < MOST_IN_A_PLAN);
        if !(verbose || (noted.new && is_grave)) {
            rest.push(noted);
            continue;
        }
        listed += 1;
        let label = Span::new(BOLD, if is_update && noted.new { ", new: " } else { ": " });
        page.line([
            severity(*weight),
            label,
            Span::new(BOLD, skill),
            format!(": {file}:{line}: {message}").into(),
            Span::new(DIM, format!(" [{rule}]")),
        ]);
    }
    // A baseline may have come with a clone.
    let first_installs = steps.iter().filter(|step| step.action != PlanAction::Update);
    for finding in first_installs.flat_map(|step| &step.silenced).filter(|finding| is_run_by_host(finding)) {
        let text = format!(": {}:{}: {}", finding.file, finding.line, finding.message);
        page.line([Span::new(NOTABLE, "silenced: "), Span::new(BOLD, &finding.skill), text.into()]);
    }
    let unlisted = |new| {
        let telling = rest.iter().filter(move |noted| noted.new == new && noted.item.severity > Severity::Info);
        counts(telling.map(|noted| &noted.item))
    };
    let others = [
        (unlisted(true), ""),
        (unlisted(false), " as before"),
        (counts(steps.iter().flat_map(|step| &step.silenced)), " silenced by a baseline"),
    ];
    let others = Vec::from_iter(
        others.into_iter().filter(|(counts, _)| !counts.is_empty()).map(|(counts, which)| counts + which),
    );
    if !others.is_empty() {
        let label = if listed > 0 { "Other findings" } else { "Findings" };
        page.line([Span::new(
            DIM,
            format!("{label}: {}. `skillhold audit` on the source explains each.", others.join("; ")),
        )]);
    }
}
