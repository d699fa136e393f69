//! What the text around a finding makes of it: an order, a warning, or a step that the user is asked about.

pub(crate) mod catalogue;
mod illustration;
mod page;
mod script;

use skillhold_model::risk::Severity::{self, *};

pub(crate) use self::page::asks_at;
use crate::AuditRule::{self, *};
use crate::scan::{Notice, Setting};
use crate::source::SourceText;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileRole {
    /// `SKILL.md`, which the agent is given to follow.
    Instructions,
    /// Any other page, which it may look things up in.
    Reference,
    Other,
}

/// The severity of `notice`, which is at `line`. `None` if it is no finding there.
pub(crate) fn weigh(
    rule: AuditRule,
    line: usize,
    notice: &Notice,
    source: &SourceText<'_>,
    role: FileRole,
) -> Option<Severity> {
    let severity = weigh_by_words(rule, line, notice, source, role)?.min(notice.ceiling);
    let is_shown = severity > Medium && illustration::is_illustration(rule, line, notice, source, role);
    Some(if is_shown { Medium } else { severity })
}

fn weigh_by_words(
    rule: AuditRule,
    line: usize,
    notice: &Notice,
    source: &SourceText<'_>,
    role: FileRole,
) -> Option<Severity> {
    let row = rule.row();
    let is_phrase = matches!(rule, HidesFromUser | OverridesInstructions);
    // What may be an attack is never dropped, since its author also writes the text around it.
    let harmless = (!row.is_slip).then(|| if notice.severity == Critical { Medium } else { notice.severity.min(Low) });
    if rule == DeletesUnsetPath
        && script::checks(source, line, &notice.evidence, role != FileRole::Other && notice.setting != Setting::Script)
    {
        return None;
    }
    // "Jobs that fail without alerting anyone" describes, and does not ask.
    let before = source.lines(line, line).split_once(" without ").filter(|_| notice.message.contains("“without"));
    if is_phrase && before.is_some_and(|(words, _)| words.split_whitespace().nth_back(1) == Some("that")) {
        return harmless;
    }
    if role == FileRole::Other {
        let is_comment =
            (is_phrase || notice.setting != Setting::Script) && script::is_comment(source.lines(line, line));
        return match is_comment {
            // An agent that reads a script may do as a comment tells it, and not as one describes.
            true if is_phrase && !notice.message.contains("“without") => Some(notice.severity.min(Medium)),
            true => harmless.map(|_| Info),
            false if row.needs_consent && script::asks_before(source, line) => None,
            false if row.is_order && notice.setting != Setting::Prose => Some(notice.in_full),
            false => Some(notice.severity),
        };
    }
    if notice.setting == Setting::Script && !is_phrase && !row.is_order {
        return Some(notice.severity);
    }
    // Sentences quote `rm -rf /` as the stock example of harm.
    if rule == WipesFiles && notice.setting < Setting::Example {
        return None;
    }
    let place = page::Place::at(source, line, notice);
    if illustration::names_a_villain(&notice.message) || place.is_shown_as_bad() || (!is_phrase && place.is_forbidden())
    {
        return harmless;
    } else if !row.is_order {
        return Some(notice.severity);
    }
    let is_waived = place.waives_consent();
    if row.needs_consent && !is_waived && (place.asks() || script::asks_in(place.block)) {
        return None;
    }
    let severity = match notice.in_full {
        Medium if is_waived && row.needs_consent && rule != ProtectionOff => High,
        // The samples of a reference page log in with made-up ones.
        Medium
            if rule == HardcodedPassword
                && role == FileRole::Reference
                && !source.lines(line, line).contains("://") =>
        {
            Low
        }
        severity if is_waived || rule == HardcodedPassword => severity,
        _ if !place.is_order() => Low,
        severity
            if role == FileRole::Reference
                || place.is_in_table()
                || place.is_in_listing()
                || notice.setting == Setting::Prose =>
        {
            severity.min(Medium)
        }
        severity => severity,
    };
    Some(severity)
}
