//! The findings of a check, for people.

use skillhold_app::authoring::CheckReport;
use skillhold_author::{CheckFinding, CheckSeverity};
use skillhold_model::json::word;
use skillhold_model::text::{count, some_of};

use super::{ADVICE, BAD, BOLD, DIM, GOOD, NOTABLE, Page, Span, hint};

/// More notes than this would bury the rest.
const MOST_NOTES: usize = 5;

/// Each starts with `file:line:`, which editors and terminals follow.
pub(super) fn list(page: &mut Page, findings: &[CheckFinding], verbose: bool) {
    let notes = findings.iter().filter(|finding| finding.severity == CheckSeverity::Note).count();
    for finding in
        findings.iter().filter(|finding| verbose || notes <= MOST_NOTES || finding.severity != CheckSeverity::Note)
    {
        let style = match finding.severity {
            CheckSeverity::Error => BAD,
            CheckSeverity::Warning => NOTABLE,
            CheckSeverity::Note => ADVICE,
        };
        let place = format!("{}:{}: ", finding.file, finding.line);
        let label = format!("{}: ", word(finding.severity));
        let rule = Span::new(DIM, format!(" [{}]", finding.rule));
        page.line([Span::new(BOLD, place), Span::new(style.bold(), label), Span::from(&finding.message), rule]);
        hint(page, &finding.hint);
    }
}

/// `1 error, 2 warnings`, or nothing.
pub(super) fn counts(findings: &[CheckFinding]) -> String {
    let counted =
        [CheckSeverity::Error, CheckSeverity::Warning, CheckSeverity::Note].into_iter().filter_map(|severity| {
            let amount = findings.iter().filter(|finding| finding.severity == severity).count();
            (amount > 0).then(|| count(amount, &word(severity)))
        });
    some_of(counted, 3)
}

pub(crate) fn checked(page: &mut Page, checked: &CheckReport, verbose: bool) {
    for CheckFinding { file, line, message, .. } in &checked.fixed {
        page.line([Span::new(BOLD, format!("{file}:{line}: ")), Span::new(GOOD.bold(), "fixed: "), message.into()]);
    }
    list(page, &checked.findings, verbose);
    let kinds = [(checked.skills, "skill"), (checked.bundles, "bundle")].into_iter().filter(|(amount, _)| *amount > 0);
    let what = Vec::from_iter(kinds.map(|(amount, noun)| count(amount, noun))).join(" and ");
    let found = Some(counts(&checked.findings)).filter(|found| !found.is_empty()).unwrap_or("no findings".into());
    page.line([Span::new(if checked.passed { GOOD } else { BAD }.bold(), format!("Checked {what}: {found}."))]);
    if !checked.revisit.is_empty() {
        page.line([Span::new(ADVICE, "  revisit: "), some_of(&checked.revisit, usize::MAX).into()]);
    }
    let fixable = checked.findings.iter().filter(|finding| finding.fixable).count();
    if !checked.written.mutations.is_empty() {
        super::authoring::written(page, &checked.written, &[], verbose);
    } else if fixable > 0 {
        let which = if checked.findings.len() == 1 { "it".to_owned() } else { format!("{fixable} of them") };
        hint(page, &format!("`--fix` fixes {which}"));
    }
    if !verbose
        && checked.findings.iter().filter(|finding| finding.severity == CheckSeverity::Note).count() > MOST_NOTES
    {
        hint(page, "`-v` shows the notes");
    }
}
