//! Which findings have one cause, and so are reported and accepted as one.
//!
//! Each keeps its own fingerprint. So a baseline holds as it was written, and a line that is added later is new.

use std::collections::BTreeMap;

use skillhold_model::risk::Finding;

use crate::AuditRule::{self, *};

/// A URL's folder. At the root of a host, also how its file's name starts: a tool's installers differ in the end.
fn download(message: &str) -> Option<String> {
    let (_, address) = message.split_once("://")?;
    let (folder, name) = address.rsplit_once('/').unwrap_or((address, ""));
    let start = name.split(['.', '-', '_', '?']).next().filter(|_| !folder.contains('/'));
    Some(format!("{folder}/{}", start.unwrap_or_default()))
}

/// What `finding` shares with those of its rule and its skill that repeat it. `None` if each stands alone.
fn cause(finding: &Finding) -> Option<String> {
    let Finding { message, file, excerpt, .. } = finding;
    let is_profile =
        || [".bash", ".zsh", ".zprofile", ".profile", "config.fish"].iter().any(|name| message.contains(name));
    Some(match AuditRule::named(finding.rule)? {
        // Their excerpts leave out what tells one from another.
        SecretInFile | HardcodedPassword | HiddenUnicode | NotInspected | RunsOnActivation => return None,
        VulnerableDependency | VulnerableRange => return None,
        DownloadedCode if let Some(address) = download(message) => address,
        PermissionChecksOff => String::new(),
        StartupFileWrite if is_profile() => String::new(),
        StartupFileWrite | HidesFromUser | OverridesInstructions => message.clone(),
        CommandFromInput | EvaluatedCode | SqlFromInput => format!("{file}\0{message}"),
        _ => format!("{message}\0{excerpt}"),
    })
}

/// For each of `findings`, the position of the first that it is a copy of, or else its own. Copies have one cause
/// within a skill, or one fingerprint in several.
pub fn originals<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<usize> {
    fn root(earlier: &[usize], mut at: usize) -> usize {
        while let Some(&next) = earlier.get(at).filter(|next| **next != at) {
            at = next;
        }
        at
    }
    let mut earlier = Vec::new();
    let (mut by_fingerprint, mut by_cause) = (BTreeMap::new(), BTreeMap::new());
    for (at, finding) in findings.into_iter().enumerate() {
        let same_code = *by_fingerprint.entry(&finding.fingerprint).or_insert(at);
        let same_cause =
            cause(finding).map_or(at, |cause| *by_cause.entry((&finding.skill, finding.rule, cause)).or_insert(at));
        let (one, other) = (root(&earlier, same_code), root(&earlier, same_cause));
        earlier.push(one.min(other));
        // It may join two sets that were apart.
        earlier.get_mut(one.max(other)).into_iter().for_each(|later| *later = one.min(other));
    }
    (0..earlier.len()).map(|at| root(&earlier, at)).collect()
}
