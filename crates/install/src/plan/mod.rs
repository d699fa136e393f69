//! A plan is a value: what would change, made without changing anything.

mod connect;
mod decide;
mod edits;
mod exports;
mod history;
mod planner;
mod reversal;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use skillhold_model::risk::{Finding, Inferred, Noted};
use skillhold_model::{Digest, Error, Hasher, RelPath, SkillName};
use skillhold_store::{Content, Folder, Holding, Item, Rewind, Transfer};

pub use self::connect::Wiring;
pub use self::history::History;
pub use self::planner::{Goal, Inherited, Planner, Policy, Want};
use crate::targets::Call;
use crate::{Commit, Host, Hosts, PassedOver, Scope, ScopeKind, Source};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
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
    /// Changes only the skill's entry in the manifest or the lock.
    Record,
    /// Reverses an earlier operation.
    Revert,
    /// Deletes from the store, the cache or the history.
    Collect,
    /// Registers the router in a host.
    Connect,
    Disconnect,
}

/// What becomes of a skill's local edits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Edits {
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
}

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
        let verb = match self.verb {
            Verb::Create => "create",
            Verb::Replace => "replace",
            Verb::Edit => "edit",
            Verb::Link => "link",
            Verb::Remove => "remove",
            Verb::Upload => "upload to",
            Verb::Serve => "serve",
        };
        write!(f, "{verb} {}", self.path)?;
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
#[derive(Debug, Clone, Serialize)]
pub struct Step {
    pub action: Action,
    pub name: String,
    pub source: Option<Source>,
    /// The skill's folder in the source.
    pub path: Option<RelPath>,
    pub commit: Option<Commit>,
    pub version: Option<String>,
    /// The digest of the source tree.
    pub digest: Option<Digest>,
    /// The digest of the source tree that it replaces.
    pub previous_digest: Option<Digest>,
    pub hosts: Hosts,
    /// Whether the skill is behind the router afterwards.
    pub routed: bool,
    pub mutations: Vec<Mutation>,
    /// How many files are added, changed or deleted.
    #[serde(rename = "file_count")]
    pub files: usize,
    pub bytes: u64,
    pub edits: Option<Edits>,
    /// What the skill asks for its scripts.
    pub permissions: Vec<String>,
    /// Those of them that the version before did not ask for.
    pub new_permissions: Vec<String>,
    /// What its code seems to need.
    pub inferred_permissions: Vec<Noted<Inferred>>,
    /// Gravest first, but for those that a baseline silences.
    pub findings: Vec<Noted<Finding>>,
    pub silenced: Vec<Finding>,
    pub repairs: Vec<String>,
    pub warnings: Vec<Warning>,
    /// The paths at which it displaces what Skillhold did not install.
    pub displaces: Vec<String>,
    /// Each real folder afterwards, with its digest.
    #[serde(skip)]
    pub folders: Vec<(PathBuf, Digest)>,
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

impl Step {
    pub fn new(action: Action, name: &str) -> Self {
        Self {
            action,
            name: name.to_owned(),
            source: None,
            path: None,
            commit: None,
            version: None,
            digest: None,
            previous_digest: None,
            hosts: Hosts::new(),
            routed: false,
            mutations: Vec::new(),
            files: 0,
            bytes: 0,
            edits: None,
            permissions: Vec::new(),
            new_permissions: Vec::new(),
            inferred_permissions: Vec::new(),
            findings: Vec::new(),
            silenced: Vec::new(),
            repairs: Vec::new(),
            warnings: Vec::new(),
            displaces: Vec::new(),
            folders: Vec::new(),
            served: None,
            exports: Vec::new(),
        }
    }
}

/// A skill that a plan leaves alone because it cannot do what was asked.
#[derive(Debug, Clone, Serialize)]
pub struct Problem {
    pub name: Option<SkillName>,
    /// The folders of the source that it concerns.
    pub paths: Vec<RelPath>,
    #[serde(flatten)]
    pub error: Error,
}

impl Problem {
    pub fn with(name: &SkillName, error: Error) -> Self {
        Self { name: Some(name.clone()), paths: Vec::new(), error }
    }
}

/// The operation that an undo or a redo takes back.
#[derive(Debug, Serialize)]
pub struct Reversed {
    pub id: i64,
    pub command: String,
}

#[derive(Debug, Serialize)]
pub struct Plan {
    pub id: String,
    pub digest_sha256: Digest,
    pub command: String,
    pub reverses: Option<Reversed>,
    pub scope: ScopeKind,
    /// Whether the hosts are then started, and the plan taken back unless they load the skills.
    pub verifies: bool,
    pub steps: Vec<Step>,
    /// What happens to the files that skills share: the manifest, the lock, and any with blocks.
    #[serde(rename = "mutations")]
    pub files: Vec<Mutation>,
    /// The skills that are already as they should be.
    pub unchanged: Vec<SkillName>,
    pub copies: Vec<PassedOver>,
    pub problems: Vec<Problem>,
    pub warnings: Vec<Warning>,
}

/// One path and what is swapped into it.
#[derive(Debug)]
pub(crate) struct Move {
    pub skill: Option<SkillName>,
    pub path: PathBuf,
    pub before: Item,
    pub after: Item,
}

impl Move {
    fn describe(&self, scope: &Scope) -> Mutation {
        let (verb, target) = match (&self.before, &self.after) {
            (_, Item::Absent) => (Verb::Remove, None),
            (_, Item::Link(target)) => (Verb::Link, Some(target.clone())),
            (Item::Absent, _) => (Verb::Create, None),
            _ => (Verb::Replace, None),
        };
        Mutation { target, ..Mutation::new(verb, scope.show(&self.path)) }
    }
}

/// What the transaction needs to carry a plan out.
#[derive(Debug, Default)]
pub(crate) struct Work {
    pub moves: Vec<Move>,
    pub calls: Vec<Call>,
    /// Folders that the store must hold, besides both sides of each move.
    pub keep: Vec<Arc<Folder>>,
    pub transfers: Vec<Transfer>,
    pub rewind: Option<Rewind>,
    pub vacated: Vec<PathBuf>,
    pub is_authoring: bool,
}

/// A plan and the means to apply it.
#[derive(Debug)]
pub struct Proposal {
    pub plan: Plan,
    /// Installs that were refused after their content was known, so that each gets a receipt.
    pub refused: Vec<(Step, Error)>,
    pub(crate) work: Work,
}

impl Proposal {
    /// A plan whose steps the transaction has no part in.
    pub fn of_steps(scope: &Scope, command: &str, steps: Vec<Step>) -> Self {
        Self::seal(scope, command, steps, Work::default())
    }

    /// A plan that writes an author's own files: each path, with what it holds and what it will hold.
    pub fn of_files(scope: &Scope, command: &str, files: Vec<(PathBuf, Item, Item)>) -> Self {
        let changed = files.into_iter().filter(|(_, before, after)| before.content() != after.content());
        let moves = changed.map(|(path, before, after)| Move { skill: None, path, before, after }).collect();
        Self::seal(scope, command, Vec::new(), Work { moves, is_authoring: true, ..Work::default() })
    }

    /// The trees that it brings to the store, by their digests.
    pub fn trees(&self) -> BTreeMap<Digest, Arc<Folder>> {
        let placed = self
            .work
            .moves
            .iter()
            .filter_map(|one| if let Item::Folder(tree) = &one.after { Some(tree) } else { None });
        self.work.keep.iter().chain(placed).map(|tree| (tree.digest(), Arc::clone(tree))).collect()
    }

    /// Gives a plan its digest, which covers every step and both sides of every path, and
    /// nothing that depends on the time or on where the project lies.
    fn seal(scope: &Scope, command: &str, steps: Vec<Step>, mut work: Work) -> Self {
        // A link is made after its folder and removed with it, and the lock never runs ahead.
        work.moves.sort_by_key(|step| match (&step.skill, &step.after) {
            (Some(_), Item::Folder(_)) => 0,
            (Some(_), Item::Link(_)) => 1,
            (Some(_), _) => 2,
            (None, _) => 3,
        });
        let identity = |item: &Item| match item.content() {
            Content::Absent => String::new(),
            Content::Link { target } => format!("link {target}"),
            Content::File { digest, .. } | Content::Folder { digest, .. } => digest.to_string(),
        };
        let shown = steps.iter().map(|step| {
            let Step { action, name, source, path, commit, digest, hosts, mutations, edits, displaces, .. } = step;
            (action, name, source, path, commit, digest, hosts, mutations, edits, displaces)
        });
        let sides = work.moves.iter().map(|one| (scope.show(&one.path), identity(&one.before), identity(&one.after)));
        let parked = work.transfers.iter().map(|one| (&one.skill, one.parked()));
        let calls = work.calls.iter().map(|call| (call.after.as_ref().map(|after| after.digest()), call.replace));
        let lists = (Vec::from_iter(shown), Vec::from_iter(sides), Vec::from_iter(parked), Vec::from_iter(calls));
        let covered = (command, scope.kind, work.rewind, lists);
        let mut hasher = Hasher::default();
        // None of these can fail to serialize, and a hasher takes any bytes.
        serde_json::to_writer(&mut hasher, &covered).ok();
        let digest = hasher.finish();
        let files = work.moves.iter().filter(|step| step.skill.is_none());
        let plan = Plan {
            id: format!("plan-{digest:.16}"),
            digest_sha256: digest,
            command: command.to_owned(),
            reverses: None,
            scope: scope.kind,
            verifies: false,
            steps,
            files: files.map(|step| step.describe(scope)).collect(),
            unchanged: Vec::new(),
            copies: Vec::new(),
            problems: Vec::new(),
            warnings: Vec::new(),
        };
        Self { plan, refused: Vec::new(), work }
    }

    pub fn is_empty(&self) -> bool {
        self.plan.steps.is_empty() && self.work.moves.is_empty()
    }

    /// The step of each skill that it puts in some place, with what is held afterwards.
    pub fn arrivals(&self) -> impl Iterator<Item = (&SkillName, &Step, &Holding)> {
        let steps: BTreeMap<&str, &Step> = self.plan.steps.iter().map(|step| (step.name.as_str(), step)).collect();
        self.work.transfers.iter().filter_map(move |Transfer { skill, before, after }| {
            let (step, after) = (*steps.get(skill.as_str())?, after.as_ref().filter(|after| !after.disabled)?);
            let is_new = before.as_ref().is_none_or(|before| before.digest != after.digest);
            (is_new || step.mutations.iter().any(|one| one.verb != Verb::Remove)).then_some((skill, step, after))
        })
    }

    /// What was held of each skill that it gives another version.
    pub fn replaced(&self) -> BTreeMap<&SkillName, &Holding> {
        let transfers =
            self.work.transfers.iter().filter_map(|one| Some((&one.skill, one.before.as_ref()?, one.after.as_ref()?)));
        transfers
            .filter(|(_, before, after)| before.digest != after.digest)
            .map(|(skill, before, _)| (skill, before))
            .collect()
    }

    /// The skills whose files came with edits before this machine ever held them, as in a clone.
    pub fn edited_elsewhere(&self) -> BTreeSet<&str> {
        let new = self.work.transfers.iter().filter(|one| one.before.is_none()).map(|one| one.skill.as_str());
        let keeps_edits =
            |step: &&Step| step.action != Action::Revert && step.edits.is_some_and(|edits| edits != Edits::Displaced);
        &new.collect()
            & &self.plan.steps.iter().filter(keeps_edits).map(|step| step.name.as_str()).collect::<BTreeSet<_>>()
    }

    /// Whether it calls an API.
    pub fn uploads(&self) -> bool {
        !self.work.calls.is_empty()
    }

    /// Whether it does nothing but note in the ledger what is already on disk.
    pub fn only_adopts(&self) -> bool {
        self.work.moves.is_empty() && !self.uploads() && self.plan.steps.iter().all(|step| step.action == Action::Adopt)
    }
}
