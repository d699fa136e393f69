//! Values as text for people.

pub(crate) mod activity;
mod answers;
pub(crate) mod audit;
pub(crate) mod authoring;
pub(crate) mod chain;
mod checkup;
pub(crate) mod discovery;
pub(crate) mod evolution;
pub(crate) mod experiments;
pub(crate) mod findings;
pub(crate) mod graph;
pub(crate) mod packages;
mod page;
pub(crate) mod permits;
mod plan;
pub(crate) mod router;
pub(crate) mod runs;
pub(crate) mod sarif;
pub(crate) mod serving;
pub(crate) mod teaching;
pub(crate) mod updates;
mod verification;

use std::collections::BTreeMap;

use anstyle::{AnsiColor, Style};
use skillhold_install::Problem;
use skillhold_model::Error;
use skillhold_model::text::some_of;

use self::page::Span;

pub(crate) use self::answers::*;
pub(crate) use self::checkup::checkup;
pub(crate) use self::page::{Page, escape};
pub(crate) use self::plan::{plan, verdict};
pub(crate) use self::verification::{confirmed, cost, verification};

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default();
const BAD: Style = AnsiColor::Red.on_default();
const NOTABLE: Style = AnsiColor::Yellow.on_default();
const ADVICE: Style = AnsiColor::Cyan.on_default();

/// The cause, then the advice.
pub(crate) fn error(page: &mut Page, label: &str, error: &Error) {
    page.line([Span::new(BAD.bold(), format!("{label}: ")), error.to_string().into()]);
    error.hint.iter().for_each(|advice| hint(page, advice));
}

pub(crate) fn hint(page: &mut Page, advice: &str) {
    page.line([Span::new(ADVICE, "  hint: "), advice.into()]);
}

pub(crate) fn warning(page: &mut Page, message: &str) {
    page.line([Span::new(NOTABLE.bold(), "warning: "), message.into()]);
}

/// Each problem once, however many skills it has hit.
pub(crate) fn problems(page: &mut Page, problems: &[Problem], verbose: bool) {
    let mut alike: BTreeMap<String, (&Error, Vec<&str>)> = BTreeMap::new();
    for Problem { name, error, .. } in problems {
        let (_, names) = alike.entry(error.to_string()).or_insert((error, Vec::new()));
        names.extend(name.as_ref().map(|name| name.as_str()));
    }
    for (cause, names) in alike.into_values() {
        let names = some_of(names, most(verbose, 4));
        error(page, &if names.is_empty() { "error".into() } else { format!("error in {names}") }, cause);
    }
}

/// How many of a list to show: `usually`, or with `-v` all.
fn most(verbose: bool, usually: usize) -> usize {
    if verbose { usize::MAX } else { usually }
}

fn next_steps(page: &mut Page, steps: &[String]) {
    steps.iter().for_each(|step| page.line([Span::new(ADVICE, "  next: "), step.into()]));
}

fn size(bytes: u64) -> String {
    match bytes {
        ..1000 => format!("{bytes} B"),
        1000..1_000_000 => format!("{:.0} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
