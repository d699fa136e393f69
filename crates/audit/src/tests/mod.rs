//! Every example here is our own and harmless: its hosts are reserved for examples, and none of it is run.

mod cache;
mod careless;
mod locks;
mod noise;
mod reading;
mod rules;
mod skills;

use skillhold_model::RelPath;
use skillhold_store::{File, Folder};

use crate::{SkillAudit, inspect};

fn inspected(files: &[(&str, &[u8])]) -> SkillAudit {
    let folder: Folder = files.iter().map(|(path, bytes)| (RelPath::new(path).unwrap(), File::plain(*bytes))).collect();
    inspect(&[("a", &folder)]).remove(0)
}

/// Each finding of one file, as `LINE SEVERITY RULE`.
fn found(path: &str, text: impl AsRef<[u8]>) -> Vec<String> {
    let findings = inspected(&[(path, text.as_ref())]).findings;
    findings.iter().map(|finding| format!("{} {} {}", finding.line, finding.severity, finding.rule)).collect()
}
