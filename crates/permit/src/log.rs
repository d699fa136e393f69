//! The decision log: what an entry keeps, and the chain of hashes that shows a change to it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillhold_model::{Code, Digest, Error, Origin, Result, SkillName};

use crate::{AccessRequest, Decision, Definition, Domain, LogMode, Permission, Policy, Privacy};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LoggedOutcome {
    Allow,
    Deny,
}

/// It is stored as JSON, so a field may be added but never renamed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DecisionEntry {
    pub at: Timestamp,
    /// An id as text, since an entry outlives the version that wrote it.
    pub capability: String,
    pub decision: LoggedOutcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<SkillName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain: Option<Domain>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Origin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Vec<String>>,
}

/// What else there is to say of a request.
#[derive(Debug, Clone, Copy, Default)]
pub struct RequestDetail<'a> {
    pub script: Option<(&'a str, &'a [String])>,
    /// What is granted or revoked: a verb, and the permission. Its privacy counts too.
    pub change: Option<(&'a str, &'a Permission)>,
}

impl DecisionEntry {
    /// What the log keeps of `decision`, if anything.
    pub fn of(
        policy: &Policy,
        request: &AccessRequest<'_>,
        decision: &Decision,
        detail: RequestDetail<'_>,
    ) -> Option<Self> {
        let AccessRequest { permission, subject, .. } = request;
        let Definition { audit, privacy_impact, .. } = *policy.definition(permission.capability);
        let is_logged = match audit {
            LogMode::Always => true,
            LogMode::OnUse => decision.allows(),
            LogMode::OnDeny => !decision.allows() || decision.is_audited,
            LogMode::Never => false,
        };
        let changed = detail.change.map(|(_, changed)| policy.definition(changed.capability).privacy_impact);
        let privacy = changed.map_or(privacy_impact, |changed| changed.max(privacy_impact));
        let [high, medium, low, none] =
            [Privacy::High, Privacy::Medium, Privacy::Low, Privacy::None].map(|most| privacy <= most);
        let scope = match detail.change {
            Some((verb, changed)) if medium => Some(format!("{verb} {changed}")),
            Some((verb, changed)) => high.then(|| format!("{verb} {}", changed.capability)),
            None => permission.scope.as_ref().filter(|_| medium).map(ToString::to_string),
        };
        is_logged.then(|| Self {
            at: request.now,
            capability: permission.capability.id().into(),
            decision: if decision.allows() { LoggedOutcome::Allow } else { LoggedOutcome::Deny },
            skill: subject.name.clone().filter(|_| high),
            digest: subject.digest.filter(|_| high),
            scope,
            domain: medium.then_some(request.domain),
            reason: medium.then(|| decision.why()),
            source: subject.origin.clone().filter(|_| low),
            project: low.then(|| request.folder.to_owned()),
            script: detail.script.filter(|_| low).map(|(script, _)| script.to_owned()),
            arguments: detail.script.filter(|_| none).map(|(_, arguments)| arguments.to_vec()),
        })
    }
}

/// The hash of the entry whose JSON is `text`. The first has an empty `previous`.
pub fn link(previous: &str, text: &str) -> String {
    Digest::of([previous, text].join("\n")).to_string()
}

/// Checks a log, an entry at a time.
#[derive(Debug, Default, Serialize)]
pub struct HashChain {
    pub entries: u64,
    /// The hash of the last entry.
    pub head: String,
}

impl HashChain {
    pub fn push(&mut self, number: u64, hash: &str, text: &str) -> Result<()> {
        self.ends_before(number)?;
        if link(&self.head, text) != hash {
            return Err(broken(format!("entry {number} of the decision log is not as it was written")));
        }
        self.entries = number;
        self.head = hash.to_owned();
        Ok(())
    }

    /// Fails unless `number` is the next.
    pub fn ends_before(&self, number: u64) -> Result<()> {
        let next = self.entries + 1;
        if number == next { Ok(()) } else { Err(broken(format!("entry {next} of the decision log is missing"))) }
    }
}

fn broken(message: String) -> Error {
    Error::new(Code::BrokenChain, message).hint("the entries before it are as they were written")
}
