//! The answers of the commands that only read.

use std::path::PathBuf;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use skillhold_app::context::OfferedSkill;
use skillhold_app::installer::{SkillDiff, SourceListing};
use skillhold_app::inventory::{
    HostInfo, ListedSkill, NextStep, ScopeSummary, SkillState, SkillStatus, TargetInfo, UnmanagedSkill,
};
use skillhold_app::learner::{Log, LoggedTeaching};
use skillhold_app::storage::Recovered;
use skillhold_install::{Commit, DuplicateSkill, Hosts, Scope, ScopeKind, npm};
use skillhold_model::Digest;
use skillhold_model::json::word;
use skillhold_model::text::{count, one_line, some_of};
use skillhold_store::StoredReceipt;

use super::plan::more;
use super::{ADVICE, BAD, BOLD, DIM, GOOD, NOTABLE, PLAIN, Page, Span, hint, most, next_steps};

/// About a screen.
const MOST_ROWS: usize = 40;

pub(super) fn local_time(at: Timestamp) -> String {
    at.to_zoned_datetime(TimeZone::system()).strftime("%F %R").to_string()
}

pub(super) fn revision(commit: Option<&Commit>, digest: Digest) -> String {
    commit.map_or_else(|| digest.short(), |commit| format!("{commit:.7}"))
}

pub(super) fn nothing_installed(page: &mut Page, scope: &Scope) {
    let place = match scope.kind {
        ScopeKind::Project => format!("in {}", scope.show_at_home(scope.root())),
        ScopeKind::User => "for the user".to_owned(),
    };
    page.line([format!("No skills are installed {place}. {} installs some.", scope.command("add SOURCE"))]);
    if scope.kind == ScopeKind::Project && scope.root().join(npm::PROJECT_LOCK).exists() {
        hint(page, "`skillhold import` takes over those that npm `skills` has installed");
    }
}

/// The picker's rows, which it styles itself.
pub(crate) fn choices(page: &mut Page, skills: &[OfferedSkill]) {
    let row = |skill: &OfferedSkill| [skill.name.as_str().into(), one_line(&skill.description).into()];
    page.table("", &skills.iter().map(row).collect::<Vec<_>>(), true);
}

pub(crate) fn offered(page: &mut Page, listing: &SourceListing, verbose: bool) {
    let row = |skill: &OfferedSkill| {
        let path = if verbose { Span::new(DIM, &skill.path) } else { Span::default() };
        [Span::new(BOLD, &skill.name), path, one_line(&skill.description).into()]
    };
    page.table("", &listing.skills.iter().map(row).collect::<Vec<_>>(), !verbose);
    copies(page, &listing.copies, verbose);
    super::packages::offered(page, &listing.plugins, verbose);
}

/// The skills that others of the same name stand for.
pub(super) fn copies(page: &mut Page, copies: &[DuplicateSkill], verbose: bool) {
    const MOST: usize = 3;
    if !verbose && copies.len() > MOST {
        let identical = copies.iter().filter(|copy| copy.identical).count();
        let kinds = [(identical, "identical"), (copies.len() - identical, "differing")];
        let kinds = kinds.iter().filter(|(amount, _)| *amount > 0).map(|(amount, kind)| format!("{amount} {kind}"));
        let text =
            format!("Passed over {} copies of these skills; `-v` lists them", Vec::from_iter(kinds).join(" and "));
        return page.line([Span::new(DIM, text)]);
    }
    for DuplicateSkill { path, of, identical, .. } in copies {
        let relation = if *identical { "which is the same as" } else { "in favour of" };
        page.line([Span::new(DIM, format!("Passed over {path}, {relation} {of}"))]);
    }
}

pub(crate) fn list(page: &mut Page, skills: &[ListedSkill], hosts: &Hosts, scope: &Scope, verbose: bool) {
    if skills.is_empty() && !hosts.is_empty() {
        return page.line([format!("No skill is installed for {}.", some_of(hosts.iter().map(|host| host.name()), 3))]);
    } else if skills.is_empty() {
        return nothing_installed(page, scope);
    }
    let row = |skill: &ListedSkill| {
        let hosts = match (skill.enabled, &skill.path) {
            (false, _) if skill.local && !skill.groups.is_empty() => Span::new(DIM, "off"),
            (false, _) if skill.local => Span::new(NOTABLE, "disabled for you"),
            (false, _) => Span::new(NOTABLE, "disabled"),
            _ if skill.blocked.is_some() => Span::new(BAD, "blocked by policy"),
            _ if skill.routed => Span::new(ADVICE, "routed"),
            (true, None) if skill.exports.is_empty() => Span::new(BAD, "not installed"),
            (true, _) => some_of(&skill.hosts, most(verbose, 3)).into(),
        };
        let revision = if verbose { revision(skill.commit.as_ref(), skill.digest) } else { String::new() };
        let kind = match &skill.parts {
            Some(parts) => format!("A plugin of {}. ", super::packages::amounts(parts)),
            None => String::new(),
        };
        let description = (kind + &one_line(&skill.description)).into();
        let marks = [skill.live.then(|| "live".to_owned()), skill.patched.then(|| "patched".to_owned())];
        let groups = skill.groups.iter().map(|group| format!("group {group}"));
        let source = some_of(
            [skill.source.to_string()].into_iter().chain(marks.into_iter().flatten()).chain(groups),
            usize::MAX,
        );
        [Span::new(BOLD, &skill.name), hosts, Span::new(DIM, source), Span::new(DIM, revision), description]
    };
    // In a long list, the few in folders come next to the prompt.
    let mut skills = Vec::from_iter(skills);
    if skills.len() > MOST_ROWS {
        skills.sort_by_key(|skill| !skill.routed);
    }
    page.table("", &Vec::from_iter(skills.iter().copied().map(row)), !verbose);
    let on = || skills.iter().filter(|skill| skill.enabled);
    if on().any(|skill| skill.blocked.is_some()) {
        hint(page, &format!("{} says why the policy blocks a skill", scope.command("status")));
    }
    if on().any(|skill| skill.blocked.is_none() && !skill.routed && skill.path.is_none() && skill.exports.is_empty()) {
        hint(page, &format!("{} installs what the lock lists", scope.command("sync")));
    }
    if skills.iter().any(|skill| !skill.enabled && skill.local && !skill.groups.is_empty()) {
        hint(page, &format!("{} opts you into a group", scope.command("enable GROUP")));
    }
}

pub(crate) fn status(page: &mut Page, skills: &[SkillStatus], scope: &Scope, verbose: bool) {
    if skills.is_empty() {
        return nothing_installed(page, scope);
    }
    let at_most = most(verbose, 4);
    let row = |skill: &SkillStatus| {
        let files = skill.files.iter().map(|file| format!("{} {}", word(file.change), file.path));
        let detail = match skill.state {
            _ if let Some(cause) = &skill.cause => cause.clone(),
            SkillState::Unlocked => "the lock does not match its entry in the manifest".to_owned(),
            SkillState::Orphaned => "the manifest no longer has it".to_owned(),
            SkillState::Stale if skill.paths.is_empty() => "edits from when it had no folder are waiting".to_owned(),
            SkillState::Edited if !skill.files.is_empty() => some_of(files, at_most),
            _ => some_of(&skill.paths, at_most),
        };
        let style = if skill.state.is_drift() { NOTABLE } else { GOOD };
        [Span::new(style, word(skill.state)), Span::new(BOLD, &skill.name), detail.into()]
    };
    let drifted: Vec<_> = skills.iter().filter(|skill| skill.state.is_drift()).collect();
    let mut shown = Vec::from_iter(skills.iter().filter(|skill| verbose || skill.state.is_drift()));
    let room = most(verbose, MOST_ROWS);
    if shown.len() > room {
        // A fresh clone misses every skill.
        shown.sort_by_key(|skill| skill.state == SkillState::Missing);
    }
    page.table("", &Vec::from_iter(shown.iter().copied().take(room).map(row)), false);
    more(page, shown.len().saturating_sub(room));

    let disabled = match skills.iter().filter(|skill| skill.state == SkillState::Disabled).count() {
        0 => String::new(),
        1 if skills.len() == 1 => ", which is disabled".to_owned(),
        disabled => format!(", {disabled} of them disabled"),
    };
    let total = count(skills.len(), "skill");
    if drifted.is_empty() {
        return page.line([Span::new(GOOD, format!("No drift in {total}{disabled}."))]);
    }
    let share = if skills.len() == 1 { total } else { format!("{} of {total}", drifted.len()) };
    page.line([format!("Drift in {share}.")]);
    let has = |test: fn(SkillState) -> bool| drifted.iter().any(|skill| test(skill.state));
    let hints = [
        (drifted.iter().any(|skill| skill.cause.is_none() || skill.state == SkillState::Unlocked)
            && has(|state| !matches!(state, SkillState::Edited | SkillState::Obstructed | SkillState::Blocked)))
        .then(|| format!("{} brings the lock and the folders in line, and keeps edits", scope.command("sync"))),
        (drifted.iter().any(|skill| skill.cause.is_some() && skill.state == SkillState::Missing)).then(|| {
            format!("fix a live skill in its folder; if that is gone or renamed, run {}", scope.command("remove NAME"))
        }),
        has(|state| state == SkillState::Edited).then(|| {
            let [diff, patch, restore] = ["diff", "patch NAME", "restore NAME"].map(|words| scope.command(words));
            format!("{diff} shows edits, {patch} saves them, and {restore} drops them")
        }),
        has(|state| state == SkillState::Blocked).then(|| {
            format!(
                "{} takes a blocked skill out for you, and {} for all",
                scope.command("disable NAME --local"),
                scope.command("remove NAME")
            )
        }),
        has(|state| state == SkillState::Obstructed)
            .then(|| format!("{} displaces what is in the way", scope.command("sync --replace"))),
    ];
    hints.into_iter().flatten().for_each(|advice| hint(page, &advice));
}

pub(crate) fn unmanaged(page: &mut Page, skills: &[UnmanagedSkill], scope: &Scope, verbose: bool) {
    if skills.is_empty() {
        return;
    }
    let names = some_of(skills.iter().map(|skill| &skill.name), most(verbose, 8));
    page.line([format!("Hosts also have {} that Skillhold does not manage: {names}.", skills.len())]);
    hint(page, &format!("{} takes them over as they are", scope.command("adopt")));
}

pub(crate) fn diff(page: &mut Page, skills: &[SkillDiff]) {
    for (skill, (at, file)) in
        skills.iter().flat_map(|skill| skill.files.iter().enumerate().map(move |one| (skill, one)))
    {
        if let Some(path) = skill.saved_in.as_ref().filter(|_| at == 0) {
            page.line([Span::new(DIM, format!("Saved in {path}:"))]);
        } else if at == 0 && skills.iter().any(|other| other.name == skill.name && other.saved_in.is_some()) {
            page.line([Span::new(DIM, "Not in the patch:")]);
        }
        let mut in_header = true;
        for line in file.patch.lines() {
            in_header &= !line.starts_with("@@");
            let style = match line.chars().next() {
                _ if in_header => BOLD,
                Some('@') => ADVICE,
                Some('+') => GOOD,
                Some('-') => BAD,
                _ => PLAIN,
            };
            page.line([Span::new(style, line)]);
        }
    }
}

fn next_mark(is_next: bool) -> Span {
    Span::new(ADVICE, if is_next { "next to undo" } else { "" })
}

fn teaching_row(teaching: &LoggedTeaching) -> [Span; 5] {
    [
        Span::new(NOTABLE, &teaching.id),
        Span::new(DIM, local_time(teaching.at)),
        Span::new(BOLD, "teach"),
        teaching.statement.clone().into(),
        if teaching.undone { Span::new(DIM, "undone") } else { next_mark(teaching.next_to_undo) },
    ]
}

pub(crate) fn log(page: &mut Page, Log { operations, teachings }: &Log, with_paths: bool) {
    if operations.is_empty() && teachings.is_empty() {
        return page.line(["No operation has changed files here."]);
    }
    let mut rows = Vec::new();
    let mut teachings = teachings.iter().peekable();
    for entry in operations {
        rows.extend(std::iter::from_fn(|| teachings.next_if(|teaching| teaching.at > entry.at)).map(teaching_row));
        let mark = next_mark(entry.next_to_undo);
        let id = Span::new(NOTABLE, entry.id);
        let at = Span::new(DIM, local_time(entry.at));
        let reversed = entry.reverses.map(|id| format!(" of {id}")).unwrap_or_default();
        rows.push([
            id,
            at,
            Span::new(BOLD, format!("{}{reversed}", entry.command)),
            some_of(&entry.skills, 4).into(),
            mark,
        ]);
        if with_paths {
            page.table("", &std::mem::take(&mut rows), false);
            let paths: Vec<_> =
                entry.changes.iter().map(|one| [word(one.change).into(), Span::from(&one.path)]).collect();
            page.table("    ", &paths, false);
        }
    }
    rows.extend(teachings.map(teaching_row));
    page.table("", &rows, false);
}

pub(crate) fn saved(page: &mut Page, paths: &[PathBuf]) {
    if paths.is_empty() {
        page.line(["That operation displaced nothing."]);
    }
    paths.iter().for_each(|path| page.line([format!("Saved {}", path.display())]));
}

pub(crate) fn recovered(page: &mut Page, Recovered { salvaged, unreachable, saved }: &Recovered) {
    if salvaged.is_empty() {
        page.line(["No database is damaged."]);
    }
    for one in salvaged {
        page.line([format!("Replaced {}, and kept {}.", one.file.display(), count(one.rows_kept, "row"))]);
        if !one.incomplete.is_empty() {
            page.line([format!("  Rows may be missing from: {}", some_of(&one.incomplete, usize::MAX))]);
        }
        page.line([format!("  The damaged file is now {}", one.damaged_copy.display())]);
    }
    if !salvaged.is_empty() {
        page.line(["Run `skillhold sync` in each project. Restart any server, and check its `skillhold token list`."]);
    }
    saved.iter().for_each(|path| page.line([format!("Saved {}", path.display())]));
    if saved.is_empty() && *unreachable > 0 {
        let items = count(*unreachable, "item");
        page.line([format!("The store has {items} that no project can reach. `--save DIR` writes them out.")]);
    }
}

pub(crate) fn receipts(page: &mut Page, receipts: &[StoredReceipt]) {
    if receipts.is_empty() {
        return page.line(["There are no such receipts here."]);
    }
    let row = |receipt: &StoredReceipt| {
        use skillhold_model::receipt::FinalStatus::{InstalledUnverified, InstalledVerified, PartiallyVerified};
        let is_installed = matches!(receipt.status, InstalledVerified | InstalledUnverified | PartiallyVerified);
        let style = if is_installed { GOOD } else { NOTABLE };
        let at = Span::new(DIM, local_time(receipt.at));
        [at, Span::new(BOLD, &receipt.skill), Span::from(&receipt.host), Span::new(style, receipt.status.to_string())]
    };
    page.table("", &receipts.iter().map(row).collect::<Vec<_>>(), false);
}

pub(crate) fn hosts(page: &mut Page, hosts: &[HostInfo], targets: &[TargetInfo]) {
    let row = |host: &HostInfo| {
        let words = [host.id.id()].into_iter().chain(host.aliases.first().copied());
        let skills = (host.skills > 0).then(|| count(host.skills, "skill"));
        let here = host.detected.then(|| "detected".to_owned()).into_iter().chain(skills);
        let user = host.user_folders.last().map_or("-", String::as_str);
        [Span::new(BOLD, some_of(words, 2)), host.project_folder.into(), user.into(), Span::new(GOOD, some_of(here, 2))]
    };
    let (here, others): (Vec<_>, Vec<_>) = hosts.iter().partition(|host| host.detected || host.skills > 0);
    page.titled(["HOST", "PROJECT FOLDER", "USER FOLDER", ""], others.into_iter().chain(here).map(row));

    let row = |target: &TargetInfo| {
        let skills = if target.skills > 0 { count(target.skills, "skill") } else { String::new() };
        [
            Span::new(BOLD, target.id),
            target.place.as_deref().unwrap_or("-").into(),
            word(target.mode).into(),
            Span::new(GOOD, skills),
        ]
    };
    page.line([""]);
    page.titled(["TARGET", "GOES TO", "MODE", ""], targets.iter().map(row));
}

pub(crate) fn summary(page: &mut Page, summary: &ScopeSummary, scope: &Scope) {
    let routed = if summary.routed > 0 { format!(", {} routed", summary.routed) } else { String::new() };
    let hosts = some_of(summary.hosts.iter().map(|host| host.name()), 4);
    let hosts = if hosts.is_empty() { hosts } else { format!(", for {hosts}") };
    let place = Span::new(BOLD, format!("{}: ", scope.show_at_home(scope.root())));
    page.line([place, format!("{}{routed}{hosts}.", count(summary.skills, "skill")).into()]);
    let (command, effect) = match summary.next {
        NextStep::Adopt => ("adopt", "takes over the skills that hosts or other installers already have here"),
        NextStep::Add => ("add anthropics/skills", "lets you pick skills to install; any repository or folder works"),
        NextStep::Sync => ("sync", "installs the skills that are missing or differ from the manifest"),
        NextStep::Status => ("status", "shows the skills that are edited or blocked by other files"),
        NextStep::Connect => ("connect", "lets your agents reach the routed skills"),
        NextStep::Verify => ("verify", "checks that your agents load them"),
        NextStep::Outdated => ("outdated", "looks for updates"),
    };
    next_steps(page, &[format!("{} {effect}", scope.command(command))]);
    hint(page, "`skillhold --help` lists the commands");
}
