//! A plan is a value: what would change, made without changing anything.

mod case;
mod connect;
mod decide;
mod edits;
mod exports;
mod extras;
mod goal;
mod history;
mod owned;
mod patches;
mod planner;
mod proposal;
mod reversal;

use std::path::PathBuf;

use serde::{Serialize, Serializer};
use skillhold_model::risk::{Compared, Finding, InferredPermission};
use skillhold_model::{Digest, RelPath, SkillName};
use skillhold_store::CommandName;

pub use self::connect::ConnectPlanner;
pub use self::extras::{ExtraContent, ExtraFile, Extras};
pub use self::goal::{Goal, Inherited, PatchGoal, PlanOptions, WantedSkill};
pub use self::history::OperationHistory;
pub use self::planner::Planner;
pub use self::proposal::Proposal;
pub(crate) use self::proposal::{Move, Work};
use crate::{Commit, DuplicateSkill, Host, Hosts, PlannedPart, Problem, ScopeKind, Source};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanAction {
    #[default]
    Install,
    Update,
    /// Brings back missing or edited files, or serves other hosts, with the same version.
    Place,
    Enable,
    Disable,
    /// Moves it from hosts' folders to behind the router.
    Route,
    Unroute,
    Remove,
    /// Takes responsibility for files that are already right.
    Adopt,
    /// Saves its edits as a patch, or drops that.
    Patch,
    /// Changes only the skill's entry in the manifest or the lock.
    Record,
    /// Reverses an earlier operation.
    Revert,
    /// Deletes from the store, the cache or the ledger.
    Collect,
    /// Registers the router in a host.
    Connect,
    Disconnect,
}

/// What becomes of a skill's local edits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EditsFate {
    Kept,
    Merged,
    /// Put away in the store until the skill has a folder again.
    Parked,
    /// Taken out of the folder. An undo brings them back.
    Displaced,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Create,
    Replace,
    /// Changes one entry of a file, and keeps the rest.
    Edit,
    Link,
    Remove,
    /// Sends a skill, or a new version of one, to an API.
    Upload,
    /// Gives the router a skill, or a new version of one.
    Serve,
    /// Deletes a record of the ledger. Its path is `KIND:ID`.
    Forget,
}

skillhold_model::shown_as_in_json!(Verb);

/// One path that changes, or one URL.
#[derive(Debug, Clone, Serialize)]
pub struct Mutation {
    pub verb: Verb,
    pub path: String,
    /// Where a link leads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// What the change is for, where the path does not say it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub purpose: Option<String>,
}

impl Mutation {
    pub fn new(verb: Verb, path: String) -> Self {
        Self { verb, path, target: None, purpose: None }
    }

    /// What happens behind the router when its copy of `name` goes from `before` to `after`.
    fn behind_router(name: &SkillName, [before, after]: [Option<Digest>; 2]) -> Option<Self> {
        let verb = if after.is_some() { Verb::Serve } else { Verb::Remove };
        (before != after).then(|| Self::new(verb, name.uri()))
    }
}

impl std::fmt::Display for Mutation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{} {}", self.verb, if self.verb == Verb::Upload { " to" } else { "" }, self.path)?;
        self.target.iter().try_for_each(|target| write!(f, " -> {target}"))
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Warning {
    /// The one host that it concerns, if it does not concern all.
    pub host: Option<Host>,
    pub message: String,
}

impl From<String> for Warning {
    fn from(message: String) -> Self {
        Self { host: None, message }
    }
}

/// All that a plan does to one skill, or to one host's connection.
#[derive(Debug, Clone, Default, Serialize)]
pub struct PlanStep {
    pub action: PlanAction,
    pub name: String,
    pub source: Option<Source>,
    /// Where a marketplace's entry leads, if that is outside the marketplace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Source>,
    /// Its name in the source, if it is a whole plugin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<SkillName>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<PlannedPart>,
    /// What it is installed for, if nobody has asked for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needed_by: Vec<SkillName>,
    /// The skill's folder in the source.
    pub path: Option<RelPath>,
    pub commit: Option<Commit>,
    /// What the skill calls its own version.
    pub version: Option<String>,
    /// The version that a range or a registry led to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// The locked one, where that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_release: Option<String>,
    /// The digest of the source tree.
    pub digest: Option<Digest>,
    /// The digest of the source tree that it replaces.
    pub previous_digest: Option<Digest>,
    pub hosts: Hosts,
    /// Whether the skill is behind the router afterwards.
    pub routed: bool,
    /// Whether it is the project's own, and the lock does not pin it.
    pub live: bool,
    /// Whether it has a patch of the project's afterwards.
    pub patched: bool,
    pub mutations: Vec<Mutation>,
    /// How many files are added, changed or deleted.
    #[serde(rename = "file_count")]
    pub files: usize,
    pub bytes: u64,
    pub edits: Option<EditsFate>,
    /// What the skill asks for its scripts.
    pub permissions: Vec<String>,
    /// Those of them that the version before did not ask for.
    pub new_permissions: Vec<String>,
    /// What its code seems to need.
    pub inferred_permissions: Vec<Compared<InferredPermission>>,
    /// Most severe first, without those that a baseline silences.
    pub findings: Vec<Compared<Finding>>,
    pub silenced: Vec<Finding>,
    pub repairs: Vec<String>,
    pub warnings: Vec<Warning>,
    /// The paths at which it displaces what Skillhold did not install.
    pub displaces: Vec<String>,
    /// Each real folder afterwards, with its digest.
    #[serde(skip)]
    pub folders: Vec<(PathBuf, Digest)>,
    /// The folders that its request has chosen.
    #[serde(skip)]
    pub chosen_folders: Vec<String>,
    /// The digest of the copy that the router serves afterwards.
    #[serde(skip)]
    pub served: Option<Digest>,
    /// The targets that it gives something new.
    #[serde(skip)]
    pub exports: Vec<Exported>,
}

/// What one target that reads no folder is given.
#[derive(Debug, Clone)]
pub struct Exported {
    pub host: Host,
    pub digest: Digest,
    /// The file, or the URL.
    pub place: String,
}

impl PlanStep {
    /// Notes the `locked` version if it goes to another. A deleted tag or a withdrawn package can lead backwards.
    fn leave_release(&mut self, locked: Option<&str>) {
        let Some((old, new)) = locked.zip(self.release.as_deref()).filter(|(old, new)| old != new) else { return };
        if matches!([old, new].map(nodejs_semver::Version::parse), [Ok(old), Ok(new)] if new < old) {
            self.warnings.push(format!("goes back from version {old} to {new}").into());
        }
        self.previous_release = Some(old.to_owned());
    }

    pub fn new(action: PlanAction, name: &str) -> Self {
        Self { action, name: name.to_owned(), ..Self::default() }
    }
}

/// The operation that an undo or a redo takes back.
#[derive(Debug, Serialize)]
pub struct Reversed {
    pub id: i64,
    pub command: CommandName,
}

#[derive(Debug, Serialize)]
pub struct Plan {
    pub id: String,
    pub digest_sha256: Digest,
    pub command: CommandName,
    pub reverses: Option<Reversed>,
    pub scope: ScopeKind,
    /// Whether the hosts are then started, and the plan taken back unless they load the skills.
    pub verifies: bool,
    #[serde(serialize_with = "serialize_steps")]
    pub steps: Vec<PlanStep>,
    /// What happens to the files that skills share: the manifest, the lock, and any with blocks.
    #[serde(rename = "mutations")]
    pub files: Vec<Mutation>,
    /// The skills that are already as they should be.
    pub unchanged: Vec<SkillName>,
    pub copies: Vec<DuplicateSkill>,
    pub problems: Vec<Problem>,
    pub warnings: Vec<Warning>,
}

impl Plan {
    /// Adds a warning that concerns no one step. No warning counts in the digest.
    pub fn warn(&mut self, message: impl Into<String>) {
        self.warnings.push(message.into().into());
    }
}

/// A step of `gc` concerns no skill, so its JSON has none of a skill's keys.
fn serialize_steps<S: Serializer>(steps: &[PlanStep], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    #[serde(untagged)]
    enum Shown<'a> {
        Whole(&'a PlanStep),
        Garbage { action: PlanAction, name: &'a str, mutations: &'a [Mutation], bytes: u64, warnings: &'a [Warning] },
    }
    serializer.collect_seq(steps.iter().map(|step| match *step {
        PlanStep { action: action @ PlanAction::Collect, ref name, ref mutations, bytes, ref warnings, .. } => {
            Shown::Garbage { action, name, mutations, bytes, warnings }
        }
        _ => Shown::Whole(step),
    }))
}
