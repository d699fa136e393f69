//! Findings as SARIF 2.1.0, in the subset that GitHub's code scanning reads.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use skillhold_app::auditor::{AuditReport, LocatedFinding};
use skillhold_app::context::Context;
use skillhold_audit::{AuditRule, RuleRow};
use skillhold_install::{real_path, repository_top};
use skillhold_model::risk::Severity;
use skillhold_model::slashed;
use skillhold_model::text::count;

const ESCAPED_IN_URIS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

/// GitHub reads a relative path from the repository's root, and shows nothing that is reached through a link.
#[derive(Debug)]
struct Root {
    cwd: PathBuf,
}

impl Root {
    fn of(cx: &Context<'_>) -> Self {
        Self { cwd: real_path(&cx.absolute(Path::new("."))) }
    }

    /// The path of `file` in `folder`, which is absolute if it is outside the repository. A file that is itself a link
    /// stays one, as the finding is about the link.
    fn path(&self, folder: &Path, file: impl AsRef<Path>) -> String {
        let folder = real_path(folder);
        let top = repository_top(&self.cwd).or_else(|| repository_top(&folder)).unwrap_or(&self.cwd);
        slashed(folder.strip_prefix(top).unwrap_or(&folder).join(file))
    }
}

fn locations(file: &str, line: usize) -> Value {
    let is_absolute = Path::new(file).is_absolute();
    let scheme = if file.starts_with('/') {
        "file://"
    } else if is_absolute {
        "file:///"
    } else {
        ""
    };
    let uri = format!("{scheme}{}", utf8_percent_encode(&slashed(file), ESCAPED_IN_URIS));
    json!([{ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": { "startLine": line } } }])
}

fn log(rules: Vec<Value>, results: Vec<Value>, invocation: Value) -> Value {
    let driver = json!({ "name": "skillhold", "version": env!("CARGO_PKG_VERSION"), "rules": rules });
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{ "tool": { "driver": driver }, "invocations": [invocation], "results": results }],
    })
}

pub(crate) fn of_check(findings: &[skillhold_author::CheckFinding], cx: &Context<'_>) -> Value {
    let root = Root::of(cx);
    let path = |shown: &str| {
        let file = cx.absolute(Path::new(shown));
        // What is in an archive or a remote source has no place here.
        match file.parent().filter(|folder| folder.is_dir()).zip(file.file_name()) {
            Some((folder, name)) => root.path(folder, name),
            None => shown.to_owned(),
        }
    };
    let rules = Vec::from_iter(BTreeSet::from_iter(findings.iter().map(|finding| finding.rule)));
    let result = |finding: &skillhold_author::CheckFinding| {
        json!({
            "ruleId": finding.rule,
            "ruleIndex": rules.partition_point(|rule| *rule < finding.rule),
            "level": finding.severity,
            "message": { "text": format!("{}; {}", finding.message, finding.hint) },
            "locations": locations(&path(&finding.file), finding.line),
        })
    };
    let described = rules.iter().map(|rule| rule.row()).map(|(id, level, summary)| {
        json!({
            "id": id,
            "shortDescription": { "text": summary },
            "fullDescription": { "text": summary },
            "help": { "text": summary },
            "defaultConfiguration": { "level": level },
        })
    });
    log(described.collect(), findings.iter().map(result).collect(), json!({ "executionSuccessful": true }))
}

/// SARIF's level, and the score by which GitHub ranks an alert. Its scores start above zero.
fn rating(severity: Severity) -> (&'static str, Option<&'static str>) {
    match severity {
        Severity::Critical => ("error", Some("9.5")),
        Severity::High => ("error", Some("8.0")),
        Severity::Medium => ("warning", Some("5.5")),
        Severity::Low => ("note", Some("2.0")),
        Severity::Info => ("note", None),
    }
}

/// GitHub takes an alert's severity from its rule, so each severity of an audit's rule is a rule of its own.
fn rule_id(row: &RuleRow, severity: Severity) -> String {
    if severity == row.severity { row.id.to_owned() } else { format!("{}/{severity}", row.id) }
}

fn audit_rule(row: &RuleRow, severity: Severity) -> Value {
    let (level, score) = rating(severity);
    let tags = json!(["security", format!("external/cwe/{}", row.cwe.to_lowercase())]);
    let properties = match score {
        Some(score) => json!({ "tags": tags, "security-severity": score }),
        None => json!({ "tags": tags }),
    };
    json!({
        "id": rule_id(row, severity),
        "name": row.id,
        "shortDescription": { "text": row.reason },
        "fullDescription": { "text": format!("{}. {}.", row.reason, row.fix) },
        "help": { "text": row.fix },
        "defaultConfiguration": { "level": level },
        "properties": properties,
    })
}

/// Accepted findings are left out, because GitHub ignores `suppressions` and would open an alert for each.
pub(crate) fn of_audit(audited: &AuditReport, cx: &Context<'_>) -> Value {
    let root = Root::of(cx);
    let mut rules = Vec::new();
    let mut described = Vec::new();
    let mut results = Vec::new();
    for LocatedFinding { finding, path, on_disk, .. } in &audited.findings {
        let row = AuditRule::named(finding.rule).map(|rule| rule.row());
        let id = row.as_ref().map_or_else(|| finding.rule.to_owned(), |row| rule_id(row, finding.severity));
        if let Some(row) = row.as_ref().filter(|_| !rules.contains(&id)) {
            rules.push(id.clone());
            described.push(audit_rule(row, finding.severity));
        }
        let path = on_disk.as_ref().map_or_else(|| path.clone(), |folder| root.path(folder, &finding.file));
        let own = format!("{}:{}", finding.skill, finding.fingerprint);
        // GitHub tells alerts apart by a hash of their line, which the flaws of one dependency would share.
        let fingerprints = match finding.flaw {
            Some(_) => json!({ "skillhold/v1": own, "primaryLocationLineHash": own }),
            None => json!({ "skillhold/v1": own }),
        };
        results.push(json!({
            "ruleId": id,
            "ruleIndex": rules.iter().position(|known| *known == id),
            "level": rating(finding.severity).0,
            "message": { "text": format!("{}. {}.", finding.message, finding.fix) },
            "locations": locations(&path, finding.line),
            "partialFingerprints": fingerprints,
            "properties": { "severity": finding.severity, "cwe": finding.cwe, "skill": finding.skill },
        }));
    }
    let note = |level: &str, text: &str| json!({ "level": level, "message": { "text": text } });
    let mut notes = Vec::from_iter(audited.problems.iter().map(|problem| note("error", &problem.error.to_string())));
    if !audited.dependencies_checked {
        notes.push(note("warning", "Some dependencies were not checked, for lack of advisories."));
    }
    if !audited.silenced.is_empty() {
        notes.push(note(
            "note",
            &format!("A baseline leaves out {}.", count(audited.silenced.len(), "accepted finding")),
        ));
    }
    let invocation = json!({ "executionSuccessful": audited.problems.is_empty(), "toolExecutionNotifications": notes });
    log(described, results, invocation)
}
