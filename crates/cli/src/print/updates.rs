//! What `outdated` has found, for the terminal or for a pull request.

use skillhold_app::installer::{OutOfRange, Outdated, OutdatedReport, SourceChanges, UpdateReview};
use skillhold_install::{Scope, fate};
use skillhold_model::json::word;
use skillhold_model::text::{count, one_line, some_of};

use super::answers::revision;
use super::page::escape;
use super::{BOLD, DIM, GOOD, Page, Span, hint};

/// GitHub takes 65,536 characters for a pull request.
const MOST_LISTED: usize = 20;

fn change(skill: &Outdated) -> String {
    // A tag that has been moved gives other content under the same version.
    let is_moved = skill.locked_version == skill.latest_version;
    let shown = |version: &Option<String>, revision: String| match version {
        Some(version) if is_moved => format!("{version} ({revision})"),
        Some(version) => version.clone(),
        None => revision,
    };
    let locked = shown(&skill.locked_version, revision(skill.locked_commit.as_ref(), skill.locked_digest));
    match skill.latest_digest {
        Some(digest) => {
            format!("{locked} -> {}", shown(&skill.latest_version, revision(skill.latest_commit.as_ref(), digest)))
        }
        None => format!("its source {}", fate(skill.successors.iter().flatten())),
    }
}

fn up_to_date(found: &OutdatedReport) -> &'static str {
    if found.out_of_range.is_empty() {
        "Every skill is up to date."
    } else {
        "Every skill is up to date within its range."
    }
}

pub(crate) fn outdated(page: &mut Page, found: &OutdatedReport, scope: &Scope) {
    let row = |skill: &Outdated| [Span::new(BOLD, &skill.name), change(skill).into(), Span::new(DIM, &skill.source)];
    page.table("", &found.skills.iter().map(row).collect::<Vec<_>>(), false);
    if found.skills.is_empty() && found.problems.is_empty() {
        page.line([Span::new(GOOD, up_to_date(found))]);
    }
    for OutOfRange { name, source, locked_version, newest_version } in &found.out_of_range {
        let locked = locked_version.as_ref().map(|version| format!(" is at {version}, and")).unwrap_or_default();
        page.line([format!("{name}{locked} has {newest_version} outside the range of {source}")]);
    }
    found.sources.iter().flat_map(|source| source.sentences(scope)).for_each(|line| page.line([line]));
    if !found.waiting.is_empty() {
        let names = some_of(found.waiting.iter().map(|one| &one.name), MOST_LISTED);
        page.line([format!("Newer versions are younger than `min_age_days`: {names}")]);
    }
    if !found.out_of_range.is_empty() {
        hint(page, &format!("to leave a range, change it in the manifest and run {}", scope.command("sync")));
    }
    if !found.skills.is_empty() {
        let [diff, update] = ["diff --upstream", "update"].map(|words| scope.command(words));
        hint(page, &format!("{diff} shows the changes, and {update} takes them"));
    }
}

/// Others' text as a code span, in which no markup, link or mention counts.
fn code(text: impl ToString) -> String {
    let text = escape(&one_line(&text.to_string())).into_owned();
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest + 1);
    let gap = if longest > 0 { " " } else { "" };
    format!("{fence}{gap}{text}{gap}{fence}")
}

fn bullets(title: &str, items: impl IntoIterator<Item = String>) -> String {
    let items = Vec::from_iter(items);
    let rest = items.len().checked_sub(MOST_LISTED).filter(|rest| *rest > 0).map(|rest| format!("and {rest} more"));
    let lines =
        String::from_iter(items.iter().take(MOST_LISTED).cloned().chain(rest).map(|item| format!("- {item}\n")));
    if lines.is_empty() { lines } else { format!("\n{title}:\n\n{lines}") }
}

pub(crate) fn markdown(page: &mut Page, found: &OutdatedReport) {
    let reviews = || found.skills.iter().filter_map(|skill| skill.review.as_ref());
    let findings = count(reviews().map(|review| review.new_findings.len()).sum(), "new finding");
    let permissions = reviews().map(|review| review.new_permissions.len() + review.new_inferred_permissions.len());
    let mut text = match found.skills.len() {
        0 if found.problems.is_empty() => format!("## Skill updates\n\n{}\n", up_to_date(found)),
        skills => format!(
            "## Skill updates\n\n{} to update, with {findings} and {}.\n",
            count(skills, "skill"),
            count(permissions.sum(), "new permission")
        ),
    };
    for skill in &found.skills {
        text += &format!("\n### {}\n\nFrom {}: {}.\n", code(&skill.name), code(&skill.source), code(change(skill)));
        if skill.patched && skill.review.as_ref().is_some_and(|one| one.compared && one.patch_conflicts.is_empty()) {
            text += "\nThe project's patch is merged onto the new version.\n";
        }
        text.extend(skill.review.as_ref().map(review));
    }
    text.extend(found.sources.iter().map(source));
    let waiting = found.waiting.iter().map(|one| {
        let newest = one.version.clone().or(one.commit.as_ref().map(|commit| format!("{commit:.7}")));
        format!("{} at {}", code(&one.name), code(newest.unwrap_or_default()))
    });
    let problems =
        found.problems.iter().map(|one| format!("{}: {}", some_of(one.name.iter().map(code), 1), code(&one.error)));
    let outside = found.out_of_range.iter().map(|one| {
        let locked = one.locked_version.as_ref().map(|version| format!(", locked at {}", code(version)));
        format!(
            "{} has {}{} from {}",
            code(&one.name),
            code(&one.newest_version),
            locked.unwrap_or_default(),
            code(&one.source)
        )
    });
    let rest = bullets("Outside the range", outside)
        + &bullets("Younger than the minimum age", waiting)
        + &bullets("Could not be compared", problems);
    text.extend((!rest.is_empty()).then(|| format!("\n### Not updated\n{rest}")));
    page.verbatim(&text);
}

fn review(review: &UpdateReview) -> String {
    let asked = review.new_permissions.iter().map(|one| format!("{}, which it asks for", code(one)));
    let inferred =
        review.new_inferred_permissions.iter().map(|one| format!("{}, which its code seems to need", code(one)));
    let findings = review.new_findings.iter().map(|one| {
        let place = code(format!("{}:{}", one.file, one.line));
        format!("**{}** {} in {place}: {}", word(one.severity), code(one.rule), code(&one.message))
    });
    let files = review.files.iter().map(|file| format!("{} {}", word(file.change), code(&file.path)));
    let caveat = if review.compared { "" } else { "\nThe locked version cannot be had, so all counts as new.\n" };
    let lists = [
        bullets("The project's patch conflicts with the change in", review.patch_conflicts.iter().map(code)),
        bullets("New permissions", asked.chain(inferred)),
        bullets("New findings", findings),
        bullets("Files", files),
    ];
    format!("{caveat}{}", lists.concat())
}

fn source(SourceChanges { source, new, moved, deleted }: &SourceChanges) -> String {
    let moved = moved.iter().map(|one| format!("{}, from {} to {}", code(&one.name), code(&one.from), code(&one.to)));
    let lists = [
        bullets("New skills, which are not installed", new.iter().map(code)),
        bullets("Moved", moved),
        bullets("Deleted", deleted.iter().map(code)),
    ];
    format!("\n### Also in {}\n{}", code(source), lists.concat())
}
