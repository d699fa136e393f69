//! Which skills are used, and what the idle ones cost.

use skillhold_app::activity::{ActivityReport, ActivityState, LEAST_SESSIONS, SkillActivity, StayReason, UsageImport};
use skillhold_install::ScopeKind;
use skillhold_model::text::{count, some_of};

use super::plan::more;
use super::{BOLD, DIM, GOOD, NOTABLE, Page, Span, hint, local_time, most, size, warning};

const MOST_OF_A_STATE: usize = 15;
/// About so many bytes of English are a token.
const TOKEN_BYTES: usize = 4;

pub(crate) fn imported(page: &mut Page, import: &UsageImport, verbose: bool) {
    if import.transcripts.is_empty() {
        page.line(["No host's transcripts were found."]);
    }
    for read in &import.transcripts {
        let skipped = match read.skipped_lines {
            0 => String::new(),
            lines => format!(", but for {} torn or too long", count(lines, "line")),
        };
        let files = count(read.files, "transcript");
        page.line([format!("Read {files} of {} ({}){skipped}.", read.host.name(), size(read.bytes))]);
    }
    if import.new_requests > 0 {
        page.line([format!(
            "Kept {} for `skillhold evolve step` to learn from.",
            count(import.new_requests, "prompt")
        )]);
    }
    skills(page, &import.activity, verbose);
}

pub(crate) fn stored(page: &mut Page, report: &ActivityReport, verbose: bool) {
    skills(page, report, verbose);
    let flag = if report.scope == ScopeKind::User { " -g" } else { "" };
    hint(
        page,
        &format!("`skillhold usage --import{flag}` reads your hosts' transcripts, and plans to move idle skills"),
    );
}

fn skills(page: &mut Page, report: &ActivityReport, verbose: bool) {
    let whose = if report.scope == ScopeKind::User { "Your own skills" } else { "The project's skills" };
    let span = report.since.map(|since| format!(" since {}", local_time(since))).unwrap_or_default();
    page.line([Span::new(BOLD, format!("{whose}, in {}{span}:", count(report.sessions, "session")))]);
    if report.skills.is_empty() {
        page.line(["  There are none."]);
    }
    let shown = most(verbose, MOST_OF_A_STATE);
    let in_state = |state| Vec::from_iter(report.skills.iter().filter(move |skill| skill.state == state));
    let [used, idle, unknown, routed] =
        [ActivityState::Used, ActivityState::Idle, ActivityState::Unknown, ActivityState::Routed].map(in_state);
    if !used.is_empty() {
        page.line([Span::new(GOOD, format!("Used, {}:", count(used.len(), "skill")))]);
        rows(page, &used, shown, used_row);
    }
    if !idle.is_empty() {
        let cost = match report.idle_context_bytes {
            0 => "No tokens are spent on that:".to_owned(),
            bytes => {
                format!("{} {} to each request:", if idle.len() == 1 { "It adds" } else { "They add" }, tokens(bytes))
            }
        };
        page.line([Span::new(NOTABLE, format!("Idle, {}. ", count(idle.len(), "skill"))), cost.into()]);
        rows(page, &idle, shown, idle_row);
    }
    let too_new = format!("Not used, in fewer than the {LEAST_SESSIONS} sessions that it takes to tell");
    for (title, skills) in [(too_new.as_str(), unknown), ("Not used, and behind the router", routed)] {
        if !skills.is_empty() {
            let names = some_of(skills.iter().map(|skill| &skill.name), shown);
            page.hanging("  ", format!("{title}: {names}").into());
        }
    }
    if !report.unread_hosts.is_empty() {
        let hosts = some_of(report.unread_hosts.iter().map(|host| host.name()), shown);
        warning(page, &format!("an idle skill may be in use in {hosts}, whose transcripts cannot be read"));
    }
    if report.scope == ScopeKind::Project {
        hint(
            page,
            "these are your sessions alone, not your team's; `-g` is for the skills that you have in every project",
        );
    }
}

fn rows(page: &mut Page, skills: &[&SkillActivity], shown: usize, row: fn(&SkillActivity) -> [Span; 3]) {
    page.table("  ", &Vec::from_iter(skills.iter().copied().take(shown).map(row)), true);
    more(page, skills.len().saturating_sub(shown));
}

fn used_row(skill: &SkillActivity) -> [Span; 3] {
    let loads =
        if skill.loads == 0 { "in no transcript".into() } else { format!("for {}", count(skill.loads, "prompt")) };
    let last = skill.last_used.map(|at| format!("last {}", local_time(at))).unwrap_or_default();
    [Span::new(BOLD, &skill.name), loads.into(), Span::new(DIM, last)]
}

fn idle_row(skill: &SkillActivity) -> [Span; 3] {
    let stays = match skill.stays {
        Some(StayReason::Plugin) => "; it stays, since the router serves no plugin",
        Some(StayReason::Needed) => "; it stays, since another skill needs it",
        Some(StayReason::Unlisted) => "; it stays, since the model is not told of it",
        None => "",
    };
    let note = format!("unused in {}{stays}", count(skill.sessions, "session"));
    [Span::new(BOLD, &skill.name), tokens(skill.context_bytes).into(), Span::new(DIM, note)]
}

fn tokens(bytes: usize) -> String {
    format!("about {}", count(bytes.div_ceil(TOKEN_BYTES), "token"))
}
