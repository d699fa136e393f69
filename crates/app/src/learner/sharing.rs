//! What leaves the machine's own records: `evolve commit` and `evolve export`.

use serde::Serialize;
use skillhold_evolve::{Requirement, RequirementId, RevisionEntry, RevisionId};
use skillhold_model::text::one_line;
use skillhold_model::{Code, Digest, Error, RelPath, Result, err};
use skillhold_store::File;

use crate::context::{Approval, Context, REVISION, WriteMode, Written, file_writer, moves};
use crate::usage::{UsageLog, loop_scope};

#[derive(Debug, Serialize)]
pub struct CommitReport {
    pub revision: RevisionId,
    /// What `--approve` takes.
    pub digest_sha256: Digest,
    pub entries: Vec<RevisionEntry>,
    #[serde(flatten)]
    pub written: Written,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// As code, so that no request becomes a link, a picture or a mention.
fn quoted(text: &str) -> String {
    format!("`{}`", one_line(text).replace('`', "'"))
}

/// Nothing, if there are no `lines`.
fn section(heading: &str, lines: &[String]) -> String {
    let list = String::from_iter(lines.iter().map(|line| format!("- {}\n", quoted(line))));
    if lines.is_empty() { list } else { format!("\n## {heading}\n\n{list}") }
}

/// Writes the revision in force into the project. If it holds free text, `--yes` is not enough: someone must have
/// seen that.
pub fn commit_revision(cx: &Context<'_>, approval: Approval) -> Result<CommitReport> {
    let usage = UsageLog::new(cx);
    let revision = usage.cycle(cx.gate())?.current;
    let scope = loop_scope(cx);
    let owner = cx.in_scope(loop_scope(cx));
    let text = revision.to_file();
    let path = scope.file(REVISION);
    // A file that is in force keeps the form that someone gave it.
    let is_due = match usage.committed_revision(&scope)? {
        Some(committed) => committed.entries != revision.entries,
        None => !revision.entries.0.is_empty(),
    };
    let digest_sha256 = Digest::of(&text);
    let entries = Vec::from_iter(revision.entries.0);
    let has_text =
        entries.iter().any(|entry| entry.lesson().is_some() || matches!(entry, RevisionEntry::Escalation { .. }));
    if is_due {
        cx.ui.present_entries(&entries);
    }
    let question = format!("Write all of this to {}, for whoever can read the project?", scope.show(&path));
    let refusal = |code, why: &str| {
        let hint = format!("read the entries, and then run it at a terminal or with `--approve {digest_sha256}`");
        Some(Error::new(code, format!("nothing was written: {why}")).hint(hint))
    };
    let error = match approval {
        _ if !is_due => None,
        Approval::Digest(approved) if approved != digest_sha256 => {
            refusal(Code::StalePlan, "the revision is another one now")
        }
        Approval::DryRun | Approval::Digest(_) => None,
        Approval::Yes if !has_text => None,
        _ if !cx.ui.is_interactive() => refusal(Code::NotApproved, "whoever can read the project will see this"),
        _ if cx.ui.confirm(&question)? => None,
        _ => Some(err!(Declined, "nothing was written: you said no")),
    };
    let write = if error.is_none() && approval != Approval::DryRun { WriteMode::Really } else { WriteMode::DryRun };
    let edits = is_due.then_some((RelPath::new(REVISION)?, Some(File::plain(text)))).into_iter().collect();
    let written = file_writer(&owner, write)?.write("evolve commit", moves(path.parent().unwrap_or(&path), edits)?)?;
    if write == WriteMode::Really {
        usage.note_committed()?;
    }
    Ok(CommitReport { revision: revision.id, digest_sha256, entries, written, error })
}

/// A requirement, and the text of an issue that asks for it. That has no request unless `with_requests`.
pub fn export_requirement(cx: &Context<'_>, id: &RequirementId, with_requests: bool) -> Result<(Requirement, String)> {
    let cycle = UsageLog::new(cx).cycle(cx.gate())?;
    let requirement = cycle.history.requirements.iter().find(|one| one.id == *id).cloned();
    let requirement = requirement
        .ok_or_else(|| err!(NotFound, "there is no requirement {id}").hint("`skillhold evolve status` lists them"))?;
    let Requirement { skill, need, observations, window, evidence, .. } = &requirement;
    let start = window.start.strftime("%F");
    let end = window.end.unwrap_or(window.start).strftime("%F");
    let about = skill.as_ref().map(|skill| format!("{skill}: ")).unwrap_or_default();
    let mut issue = format!("# {about}{}\n", one_line(need));
    if let Some(skill) = skill
        && let Some(locked) = cx.in_scope(loop_scope(cx)).in_background().open_to_read()?.state.lock.remove(skill)
    {
        let commit = locked.pin.commit.map(|commit| format!(" at commit {commit},")).unwrap_or_default();
        let path = quoted(locked.pin.path.as_str());
        let digest = locked.pin.digest;
        issue += &format!("\nThe skill is {path},{commit} with the tree digest `{digest}`.\n");
    }
    let requests = if with_requests { cycle.requests_behind(evidence)? } else { Vec::new() };
    issue += &section(&format!("Seen from {start} to {end}"), observations);
    issue += &section("Requests", &requests);
    issue += &format!("\nThis is Skillhold's requirement {id}.\n");
    Ok((requirement, issue))
}
