//! The answer of `discover`, and the preview of one match.

use skillhold_app::discovery::{AuditSummary, DiscoveredSkill, Discovery, Preview};
use skillhold_model::risk::{Finding, Severity};
use skillhold_model::text::{count, one_line, some_of};

use super::audit::{counts, severity};
use super::router::method;
use super::{BAD, BOLD, DIM, GOOD, NOTABLE, Page, Span, hint, warning};

const MOST_FINDINGS: usize = 2;
const MOST_PREVIEWED_LINES: usize = 40;
const MOST_PREVIEWED_FILES: usize = 12;

pub(crate) fn found(page: &mut Page, found: &Discovery, verbose: bool) {
    let answered = found.registries.iter().filter(|registry| registry.skills.is_some());
    let answered = some_of(answered.map(|registry| &registry.name), 6);
    let among = format!("{} from {answered}, ranked {}", count(found.searched, "skill"), method(found.mode));
    let Some(top) = found.matches.first() else {
        let nearest = found.nearest.as_deref().unwrap_or_default();
        let rest = if nearest.is_empty() { format!(" Asked {answered}.") } else { format!(" The nearest of {among}:") };
        page.line([Span::new(NOTABLE.bold(), "No published skill fits."), rest.into()]);
        choices(page, nearest);
        if found.registries.iter().any(|registry| registry.cached) {
            page.line([Span::new(DIM, "That rests on an earlier answer; `--refresh` asks again.")]);
        }
        return;
    };
    for skill in &found.matches {
        described(page, skill, verbose);
    }
    page.line([Span::new(DIM, format!("The best of {among}."))]);
    let first = found.matches.iter().find(|skill| skill.denied.is_none()).unwrap_or(top);
    if !first.installed && first.denied.is_none() {
        let source = shlex::try_quote(&first.source).unwrap_or_default();
        page.line([Span::new(DIM, format!("`skillhold add {source}` installs {}.", first.name))]);
    }
}

/// One row for each.
pub(crate) fn choices(page: &mut Page, skills: &[DiscoveredSkill]) {
    let row = |skill: &DiscoveredSkill| [Span::new(BOLD, &skill.name), Span::new(DIM, &skill.source)];
    page.table("", &Vec::from_iter(skills.iter().map(row)), true);
}

fn heading(page: &mut Page, skill: &DiscoveredSkill) {
    let installs = skill.installs.map(|installs| count(installs as usize, "install"));
    let copies = (!skill.copies.is_empty()).then(|| format!("also in {}", count(skill.copies.len(), "other source")));
    let facts = [skill.plugin.then(|| "plugin".to_owned()), installs, copies];
    // A listed source is its own registry.
    let registry = Some(skill.registry.clone()).filter(|registry| !skill.source.starts_with(registry));
    let facts = Vec::from_iter(registry.into_iter().chain(facts.into_iter().flatten())).join(", ");
    page.line([
        Span::new(BOLD, &skill.name),
        format!("  {}", skill.source).into(),
        Span::new(DIM, if facts.is_empty() { facts } else { format!("  {facts}") }),
        Span::new(GOOD, if skill.installed { "  installed" } else { "" }),
    ]);
}

fn described(page: &mut Page, skill: &DiscoveredSkill, verbose: bool) {
    heading(page, skill);
    if !skill.description.is_empty() {
        page.table("  ", &[[Span::from(&skill.description)]], !verbose);
    }
    skill.denied.iter().for_each(|why| page.line([Span::new(BAD, "  denied: "), why.into()]));
    skill.audit.iter().for_each(|found| audit(page, found, if verbose { usize::MAX } else { MOST_FINDINGS }));
    if let Some(error) = &skill.unaudited {
        page.table("  ", &[[Span::new(NOTABLE, format!("not audited: {}", one_line(&error.to_string())))]], !verbose);
    }
    for place in skill.page.iter().chain(&skill.copies).filter(|_| verbose) {
        page.line([Span::new(DIM, format!("  {place}"))]);
    }
    page.line([""]);
}

fn audit(page: &mut Page, audit: &AuditSummary, most: usize) {
    let telling = || audit.findings.iter().filter(|finding| finding.severity > Severity::Info);
    let found = match counts(telling()).as_str() {
        "" => Span::new(GOOD, "no findings"),
        counts => Span::new(if audit.severity >= Some(Severity::High) { BAD } else { NOTABLE }, counts),
    };
    let needs = match some_of(&audit.permissions, 4).as_str() {
        "" => String::new(),
        permissions => format!("; needs {permissions}"),
    };
    page.line([
        Span::new(DIM, "  audit: "),
        found,
        Span::new(DIM, format!(" in {}{needs}", count(audit.files, "file"))),
    ]);
    let grave = telling().filter(|finding| most > MOST_FINDINGS || finding.severity >= Severity::High);
    for Finding { severity: weight, file, line, message, .. } in grave.take(most) {
        page.line(["    ".into(), severity(*weight), format!(": {file}:{line}: {message}").into()]);
    }
}

/// What each registry that gave no answer, or an old one, has to say for that.
pub(crate) fn troubles(page: &mut Page, found: &Discovery) {
    for registry in &found.registries {
        let Some(error) = &registry.error else { continue };
        let fate = if registry.skills.is_some() { "is searched as it last was" } else { "was not searched" };
        warning(page, &format!("{} {fate}: {error}", registry.name));
        error.hint.iter().for_each(|advice| hint(page, advice));
    }
}

pub(crate) fn preview(page: &mut Page, skill: &DiscoveredSkill, preview: &Preview, verbose: bool) {
    let lines = Vec::from_iter(preview.body.trim().lines());
    let shown = if verbose { lines.len() } else { MOST_PREVIEWED_LINES };
    // Each has a mark, so that none can pass for a line of ours.
    lines.iter().take(shown).for_each(|line| page.wrapped("│ ", line.into()));
    if lines.len() > shown {
        page.line([Span::new(DIM, format!("and {}, which `-v` shows", count(lines.len() - shown, "more line")))]);
    }
    heading(page, skill);
    page.wrapped("  ", one_line(&preview.description).into());
    skill.page.iter().for_each(|url| page.line([Span::new(DIM, format!("  {url}"))]));
    page.wrapped("  ", Span::new(DIM, format!("files: {}", some_of(&preview.files, MOST_PREVIEWED_FILES))));
    audit(page, &preview.audit, usize::MAX);
}
