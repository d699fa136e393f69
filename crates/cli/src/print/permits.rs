//! Permissions, grants and decisions.

use jiff::Timestamp;
use skillhold_app::context::ConsentQuestion;
use skillhold_app::permits::{ExplainedDecision, ExplainedSkill, ListedGrant, LoggedDecision, PermitList};
use skillhold_install::{Scope, ScopeKind};
use skillhold_model::text::count;
use skillhold_permit::log::{HashChain, LoggedOutcome};
use skillhold_permit::{Definition, Effect, Permission, Term, Verdict};
use skillhold_sandbox::SandboxLevel;

use super::answers::local_time;
use super::{ADVICE, BAD, BOLD, DIM, GOOD, NOTABLE, Page, Span, hint};

/// Of a script's changes, a question shows this many.
const MOST_CHANGES: usize = 40;

fn effect(effect: Effect) -> Span {
    match effect {
        Effect::Allow | Effect::Audit => Span::new(GOOD, effect),
        Effect::Prompt => Span::new(NOTABLE, effect),
        Effect::Deny => Span::new(BAD, effect),
    }
}

fn term(once: bool, expires: Option<Timestamp>) -> String {
    match expires {
        _ if once => "for one run".into(),
        Some(end) => format!("until {}", local_time(end)),
        None => "until revoked".into(),
    }
}

fn grant_row(grant: &ListedGrant) -> [Span; 3] {
    let reach = if grant.project.is_none() { ", in every project" } else { "" };
    [
        Span::new(BOLD, &grant.skill),
        Span::from(&grant.permission),
        Span::new(DIM, term(grant.once, grant.expires) + reach),
    ]
}

pub(crate) fn list(page: &mut Page, permits: &PermitList, scope: &Scope, verbose: bool) {
    let row = |one: &Definition| {
        let id = Permission::from(one.capability).as_typed();
        let own = one.defined_in.as_ref().map(|file| format!("({file}) ")).unwrap_or_default();
        [Span::new(BOLD, id), effect(one.default_decision), (own + &one.description).into()]
    };
    page.table("", &Vec::from_iter(permits.permissions.iter().map(row)), !verbose);

    page.line([""]);
    if permits.rules.is_empty() {
        page.line([format!("No rules. Yours go in {}.", scope.show_at_home(&permits.policy))]);
    }
    let rules = permits.rules.iter().map(|rule| {
        let bounds = [
            rule.skill.as_ref().map(|skill| format!("for {skill}")),
            rule.digest.map(|digest| format!("at {}", digest.short())),
            rule.source.as_ref().map(|source| format!("from {source}")),
        ];
        let place = match rule.ignored {
            true => Span::new(NOTABLE, format!("{}: ignored, since a project can only tighten", rule.place)),
            false => Span::new(DIM, &rule.place),
        };
        [
            effect(rule.decision),
            Span::from(&rule.permission),
            Vec::from_iter(bounds.into_iter().flatten()).join(" ").into(),
            place,
        ]
    });
    page.table("", &Vec::from_iter(rules), false);

    page.line([""]);
    if permits.grants.is_empty() {
        page.line(["No grants. `skillhold permit grant NAME PERMISSION` gives one."]);
    }
    let grants = permits.grants.iter().map(|grant| {
        let project = grant
            .project
            .as_ref()
            .filter(|_| scope.kind == ScopeKind::User)
            .map(|path| Span::new(DIM, format!("in {path}")));
        let lapsed =
            (!grant.current && project.is_none()).then(|| Span::new(NOTABLE, "for another version than is here"));
        Vec::from_iter(grant_row(grant).into_iter().chain(project).chain(lapsed))
    });
    page.table("", &Vec::from_iter(grants), false);
}

pub(crate) fn changed(page: &mut Page, verb: &str, grants: &[ListedGrant]) {
    page.line([Span::new(GOOD.bold(), format!("{verb} {}.", count(grants.len(), "permission")))]);
    page.table("  ", &Vec::from_iter(grants.iter().map(grant_row)), false);
}

pub(crate) fn granted(page: &mut Page, grants: &[ListedGrant]) {
    changed(page, "Granted", grants);
    if let Some(ListedGrant { skill, .. }) = grants.first() {
        page.line([format!("An edit or an update ends that, and so does `skillhold permit revoke {skill}`.")]);
    }
}

fn fix(page: &mut Page, ruling: &ExplainedDecision) {
    ruling.remediation.iter().for_each(|text| page.line([Span::new(DIM, format!("    {text}."))]));
    ruling.grant.iter().for_each(|command| page.line([Span::new(ADVICE, format!("    {command}"))]));
}

pub(crate) fn explained(page: &mut Page, found: &ExplainedSkill, with_fixes: bool) {
    let edited = if found.edited { ", as it has been edited" } else { "" };
    page.line([Span::new(BOLD, &found.skill)]);
    found.source.iter().for_each(|source| page.line([Span::new(DIM, format!("source {source}"))]));
    found.digest.iter().for_each(|digest| page.line([Span::new(DIM, format!("digest {digest}{edited}"))]));
    let row = |one: &ExplainedDecision| {
        let word = match one.decision {
            Verdict::Allow => effect(Effect::Allow),
            Verdict::Prompt | Verdict::Consent => effect(Effect::Prompt),
            Verdict::Deny => effect(Effect::Deny),
        };
        [word, Span::new(BOLD, &one.permission), Span::new(DIM, one.reasons.join("; "))]
    };
    if !with_fixes {
        page.table("  ", &Vec::from_iter(found.decisions.iter().map(row)), false);
        return page.line(["Only what a skill asks for is prompted for. `-v` shows how to give the rest."]);
    }
    for ruling in &found.decisions {
        page.table("  ", &[row(ruling)], false);
        fix(page, ruling);
    }
}

pub(crate) fn question(page: &mut Page, question: &ConsentQuestion) {
    page.line([Span::new(BOLD, question.heading() + ":")]);
    question.changes.iter().take(MOST_CHANGES).for_each(|change| page.line([format!("  {change}")]));
    if let Some(more @ 1..) = question.changes.len().checked_sub(MOST_CHANGES) {
        page.line([format!("  and {more} more")]);
    }
    asked(page, question);
}

pub(crate) fn grant(page: &mut Page, question: &ConsentQuestion, how_long: Term, reach: ScopeKind) {
    let reach = if reach == ScopeKind::User { "in every project" } else { "in this project" };
    let how_long = term(how_long == Term::Once, how_long.end(Timestamp::now()));
    page.line([Span::new(BOLD, format!("Grant this version of {}, {reach}, {how_long}:", question.who()))]);
    asked(page, question);
}

fn asked(page: &mut Page, question: &ConsentQuestion) {
    let rows = question.permissions.iter().map(|(id, meaning)| [Span::new(NOTABLE, id), meaning.into()]);
    page.table("  ", &Vec::from_iter(rows), false);
}

pub(crate) fn log<'a>(
    page: &mut Page,
    entries: impl Iterator<Item = &'a LoggedDecision>,
    earlier: usize,
    verbose: bool,
) {
    let row = |logged: &LoggedDecision| {
        let entry = logged.entry()?;
        let scope = entry.scope.map(|scope| format!(" {scope}")).unwrap_or_default();
        let script = entry.script.filter(|_| verbose).map(|script| format!(" {script}")).unwrap_or_default();
        Some([
            Span::new(DIM, logged.seq),
            Span::new(DIM, local_time(entry.at)),
            effect(if entry.decision == LoggedOutcome::Allow { Effect::Allow } else { Effect::Deny }),
            Span::new(BOLD, entry.skill.map(|skill| skill.to_string() + &script).unwrap_or_default()),
            (entry.capability + &scope).into(),
            Span::new(DIM, entry.reason.unwrap_or_default()),
        ])
    };
    let rows = Vec::from_iter(entries.filter_map(row));
    if earlier > 0 {
        page.line([Span::new(DIM, format!("... {earlier} earlier; `-n` shows more"))]);
    } else if rows.is_empty() {
        page.line(["No such decision has been logged."]);
    }
    page.table("", &rows, !verbose);
}

pub(crate) fn checked(page: &mut Page, chain: &HashChain) {
    let head = if chain.head.is_empty() { String::new() } else { format!(", and its last hash is {}", chain.head) };
    page.line([
        Span::new(GOOD.bold(), "The log is intact. "),
        format!("It has {}{head}.", count(chain.entries as usize, "decision")).into(),
    ]);
}

pub(super) fn sandbox(page: &mut Page, level: &SandboxLevel) {
    let (style, word, rest) = match level {
        SandboxLevel::Full { landlock } => {
            (GOOD, "full", format!("namespaces, seccomp and version {landlock} of Landlock"))
        }
        SandboxLevel::Basic { landlock, cause, .. } => {
            (NOTABLE, "basic", format!("seccomp and version {landlock} of Landlock, since {cause}"))
        }
        SandboxLevel::Seatbelt => (GOOD, "Seatbelt", "it has passed its self-test".into()),
        SandboxLevel::None { cause, .. } => (BAD, "none", format!("`run` refuses, since {cause}")),
    };
    page.line([Span::new(BOLD, "Sandbox: "), Span::new(style, word), format!(" ({rest})").into()]);
    if let SandboxLevel::None { fix: Some(fix), .. } | SandboxLevel::Basic { fix: Some(fix), .. } = level {
        hint(page, fix);
    }
}
