//! Findings as SARIF 2.1.0, with the rules that have some.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use skillhold_app::auditor::{AuditReport, LocatedFinding};
use skillhold_model::risk::Severity;

const ESCAPED_IN_URIS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

fn locations(file: &str, line: usize) -> Value {
    let is_absolute = std::path::Path::new(file).is_absolute();
    let scheme = if file.starts_with('/') {
        "file://"
    } else if is_absolute {
        "file:///"
    } else {
        ""
    };
    let uri = format!("{scheme}{}", utf8_percent_encode(&skillhold_model::slashed(file), ESCAPED_IN_URIS));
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

pub(crate) fn of_check(findings: &[skillhold_author::CheckFinding]) -> Value {
    let rules = Vec::from_iter(BTreeSet::from_iter(findings.iter().map(|finding| finding.rule)));
    let result = |finding: &skillhold_author::CheckFinding| {
        json!({
            "ruleId": finding.rule,
            "ruleIndex": rules.partition_point(|rule| *rule < finding.rule),
            "level": finding.severity,
            "message": { "text": format!("{}; {}", finding.message, finding.hint) },
            "locations": locations(&finding.file, finding.line),
        })
    };
    let described = rules.iter().map(|rule| rule.row()).map(|(id, level, summary)| {
        json!({ "id": id, "shortDescription": { "text": summary }, "defaultConfiguration": { "level": level } })
    });
    log(described.collect(), findings.iter().map(result).collect(), json!({ "executionSuccessful": true }))
}

/// SARIF's level, and the score by which GitHub ranks an alert.
fn rating(severity: Severity) -> (&'static str, &'static str) {
    match severity {
        Severity::Critical => ("error", "9.5"),
        Severity::High => ("error", "8.0"),
        Severity::Medium => ("warning", "5.5"),
        Severity::Low => ("note", "2.0"),
        Severity::Info => ("note", "0.0"),
    }
}

pub(crate) fn of_audit(audited: &AuditReport) -> Value {
    let all = || audited.findings.iter().map(|one| (one, false)).chain(audited.silenced.iter().map(|one| (one, true)));
    let rows = skillhold_audit::AuditRule::ALL.iter().map(|rule| rule.row());
    let rows = Vec::from_iter(rows.filter(|row| all().any(|(one, _)| one.finding.rule == row.id)));
    let described = rows.iter().map(|row| {
        let (level, score) = rating(row.severity);
        let tags = ["security", &format!("external/cwe/{}", row.cwe.to_lowercase())];
        json!({
            "id": row.id,
            "shortDescription": { "text": row.reason },
            "help": { "text": row.fix },
            "defaultConfiguration": { "level": level },
            "properties": { "tags": tags, "security-severity": score },
        })
    });
    let result = |(LocatedFinding { finding, path, .. }, is_silenced): (&LocatedFinding, bool)| {
        json!({
            "ruleId": finding.rule,
            "ruleIndex": rows.iter().position(|row| row.id == finding.rule),
            "level": rating(finding.severity).0,
            "message": { "text": format!("{}. {}.", finding.message, finding.fix) },
            "locations": locations(path, finding.line),
            "partialFingerprints": { "skillhold/v1": format!("{}:{}", finding.skill, finding.fingerprint) },
            "suppressions": Vec::from_iter(is_silenced.then(|| json!({ "kind": "external" }))),
            "properties": { "severity": finding.severity, "cwe": finding.cwe, "skill": finding.skill },
        })
    };
    let note = |level: &str, text: &str| json!({ "level": level, "message": { "text": text } });
    let mut notes = Vec::from_iter(audited.problems.iter().map(|problem| note("error", &problem.error.to_string())));
    if !audited.dependencies_checked {
        notes.push(note("warning", "Some dependencies were not checked, for lack of advisories."));
    }
    let invocation = json!({ "executionSuccessful": audited.problems.is_empty(), "toolExecutionNotifications": notes });
    log(described.collect(), all().map(result).collect(), invocation)
}
