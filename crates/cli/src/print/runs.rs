//! How a script has ended, what it went without, and what scripts have left running.

use skillhold_app::background::BackgroundRun;
use skillhold_app::runner::RunReport;
use skillhold_install::{Scope, ScopeKind};
use skillhold_model::text::{count, some_of};

use super::answers::local_time;
use super::{ADVICE, BOLD, DIM, GOOD, NOTABLE, Page, Span, warning};

pub(crate) fn ran(page: &mut Page, ran: &RunReport) {
    ran.effects().into_iter().for_each(|effect| page.line([Span::new(DIM, format!("skillhold: {effect}"))]));
    ran.notes.iter().for_each(|note| warning(page, note));
    if !ran.incomplete && ran.withheld.is_empty() && ran.closed.is_empty() {
        return;
    }
    page.line([Span::new(NOTABLE.bold(), "skillhold: "), ran.ending().into()]);
    if !ran.unwritten.is_empty() {
        page.line([Span::new(BOLD, "  not written: "), some_of(&ran.unwritten, 8).into()]);
    }
    for ruling in &ran.withheld {
        page.line([
            Span::new(BOLD, format!("  withheld {}", ruling.permission)),
            format!(": {}", ruling.reasons.join("; ")).into(),
        ]);
        ruling.remediation.iter().for_each(|text| page.line([Span::new(DIM, format!("    {text}."))]));
    }
    ran.grant_command().into_iter().for_each(|command| page.line([Span::new(ADVICE, format!("  {command}"))]));
    if !ran.incomplete && ran.withheld.is_empty() {
        page.line([Span::new(
            DIM,
            format!("  `skillhold permit explain {}` shows what its sandbox allows.", ran.name),
        )]);
    }
}

pub(crate) fn background(page: &mut Page, runs: &[BackgroundRun], scope: &Scope, were_stopped: bool) {
    if runs.is_empty() {
        return page.line(["No script has left anything running."]);
    } else if were_stopped {
        page.line([Span::new(GOOD.bold(), format!("Stopped {}.", count(runs.len(), "run")))]);
    }
    let row = |run: &BackgroundRun| {
        let project = if scope.kind == ScopeKind::User { format!(" in {}", run.project) } else { String::new() };
        let since = format!("since {}{project}", local_time(run.started));
        [Span::new(BOLD, &run.name), Span::from(run.script.to_string()), run.summary().into(), Span::new(DIM, since)]
    };
    page.table("", &Vec::from_iter(runs.iter().map(row)), false);
}
