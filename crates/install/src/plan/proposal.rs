//! A plan with the means to apply it, and the digest that an approval binds to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillhold_model::{Digest, Error, Hasher, SkillName};
use skillhold_store::{CommandName, Content, File, Folder, InstallRecord, Item, RecordChange, Rewind};

use super::{EditsFate, Mutation, Plan, PlanAction, PlanStep, Verb};
use crate::targets::Call;
use crate::{Scope, ScopeKind};

/// One path and what is swapped into it.
#[derive(Debug)]
pub(crate) struct Move {
    pub skill: Option<SkillName>,
    pub path: PathBuf,
    pub before: Item,
    pub after: Item,
}

impl Move {
    /// A change to a file of a host's settings. Hosts keep tokens in the user's, so a new one of those is private.
    pub(super) fn of_settings(scope: &Scope, path: PathBuf, before: Item, after: Item) -> Self {
        let after = match (&before, after) {
            (Item::Absent, Item::File(file)) if scope.kind == ScopeKind::User => {
                Item::File(File { mode: Some(0o600), ..file })
            }
            (_, after) => after,
        };
        Self { skill: None, path, before, after }
    }

    pub(super) fn changes(&self) -> bool {
        self.before.content() != self.after.content()
    }

    pub(super) fn describe(&self, scope: &Scope) -> Mutation {
        let (verb, target) = match (&self.before, &self.after) {
            (_, Item::Absent) => (Verb::Remove, None),
            (_, Item::Link(target)) => (Verb::Link, Some(target.clone())),
            (Item::Absent, _) => (Verb::Create, None),
            _ => (Verb::Replace, None),
        };
        Mutation { target, ..Mutation::new(verb, scope.show(&self.path)) }
    }
}

/// The project's folders that may be empty once the paths `removed` are gone, outermost first. Those at home stay.
pub(super) fn vacated<'p>(scope: &Scope, removed: impl Iterator<Item = &'p PathBuf>) -> Vec<PathBuf> {
    let around = removed.filter(|_| scope.kind == ScopeKind::Project).flat_map(|path| path.ancestors().skip(1));
    let inside = around.filter_map(|folder| folder.strip_prefix(scope.root()).ok());
    BTreeSet::from_iter(inside.filter(|inner| *inner != Path::new(""))).into_iter().map(Path::to_owned).collect()
}

/// What the transaction needs to carry a plan out.
#[derive(Debug, Default)]
pub(crate) struct Work {
    pub moves: Vec<Move>,
    pub calls: Vec<Call>,
    /// Folders that the store must hold, besides both sides of each move.
    pub keep: Vec<Arc<Folder>>,
    pub transfers: Vec<RecordChange>,
    pub rewind: Option<Rewind>,
    pub vacated: Vec<PathBuf>,
    pub is_authoring: bool,
}

/// A plan and the means to apply it.
#[derive(Debug)]
pub struct Proposal {
    pub plan: Plan,
    /// Installs that were refused after their content was known, so that each gets a receipt.
    pub refused: Vec<(PlanStep, Error)>,
    pub(crate) work: Work,
}

impl Proposal {
    /// A plan whose steps the transaction has no part in.
    pub fn of_steps(scope: &Scope, command: &str, steps: Vec<PlanStep>) -> Self {
        Self::seal(scope, command, steps, Work::default())
    }

    /// A plan that writes an author's own files: each path, with what it holds and what it will hold.
    pub fn of_files(scope: &Scope, command: impl Into<CommandName>, files: Vec<(PathBuf, Item, Item)>) -> Self {
        let moves = files.into_iter().map(|(path, before, after)| Move { skill: None, path, before, after });
        let moves = moves.filter(Move::changes).collect();
        Self::seal(scope, command, Vec::new(), Work { moves, is_authoring: true, ..Work::default() })
    }

    /// The trees that it brings to the store, by their digests.
    pub fn trees(&self) -> BTreeMap<Digest, Arc<Folder>> {
        let placed = self.work.moves.iter().filter_map(|one| one.after.as_folder());
        self.work.keep.iter().chain(placed).map(|tree| (tree.digest(), Arc::clone(tree))).collect()
    }

    /// Puts the moves in their order, and gives the plan its digest.
    pub(super) fn seal(scope: &Scope, command: impl Into<CommandName>, steps: Vec<PlanStep>, mut work: Work) -> Self {
        // A link is made after its folder and removed with it, and the lock never runs ahead.
        work.moves.sort_by_key(|one| match (&one.skill, &one.after) {
            (_, Item::Folder(_)) if one.skill.is_some() || one.before.is_absent() => 0,
            (Some(_), Item::Link(_)) => 1,
            (Some(_), _) => 2,
            (None, _) => 3,
        });
        let command = command.into();
        let digest = digest(scope, &command, &steps, &work);
        let files = work.moves.iter().filter(|one| one.skill.is_none());
        let plan = Plan {
            id: format!("plan-{digest:.16}"),
            digest_sha256: digest,
            command,
            reverses: None,
            scope: scope.kind,
            verifies: false,
            steps,
            files: files.map(|one| one.describe(scope)).collect(),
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

    /// The step of each skill that it puts in some place, with its record afterwards.
    pub fn arrivals(&self) -> impl Iterator<Item = (&SkillName, &PlanStep, &InstallRecord)> {
        let steps: BTreeMap<&str, &PlanStep> = self.plan.steps.iter().map(|step| (step.name.as_str(), step)).collect();
        self.work.transfers.iter().filter_map(move |RecordChange { skill, before, after }| {
            let step = *steps.get(skill.as_str())?;
            let after = after.as_ref().filter(|after| !after.disabled)?;
            let is_new = before.as_ref().is_none_or(|before| !before.is_same_version(after));
            (is_new || step.mutations.iter().any(|one| one.verb != Verb::Remove)).then_some((skill, step, after))
        })
    }

    /// The skills that it removes, or replaces with another source's.
    pub fn removals(&self) -> impl Iterator<Item = &SkillName> {
        self.work.transfers.iter().filter(|transfer| transfer.removes()).map(|transfer| &transfer.skill)
    }

    /// The earlier record of each skill that it gives another version.
    pub fn replaced(&self) -> BTreeMap<&SkillName, &InstallRecord> {
        let replaced = self.work.transfers.iter().filter_map(|RecordChange { skill, before, after }| {
            let (before, after) = before.as_ref().zip(after.as_ref())?;
            (!before.is_same_version(after)).then_some((skill, before))
        });
        replaced.collect()
    }

    /// The skills whose files came with edits before this machine ever held them, as in a clone.
    pub fn edited_elsewhere(&self) -> BTreeSet<&str> {
        let new = self.work.transfers.iter().filter(|one| one.before.is_none());
        let new = BTreeSet::from_iter(new.map(|one| one.skill.as_str()));
        let keeps_edits = |step: &&PlanStep| {
            step.action != PlanAction::Revert && step.edits.is_some_and(|edits| edits != EditsFate::Displaced)
        };
        let edited = self.plan.steps.iter().filter(keeps_edits).map(|step| step.name.as_str());
        edited.filter(|name| new.contains(name)).collect()
    }

    /// Whether it calls an API.
    pub(crate) fn uploads(&self) -> bool {
        !self.work.calls.is_empty()
    }

    /// Whether it does nothing but note in the ledger what is already on disk.
    pub fn only_adopts(&self) -> bool {
        let adopts = |step: &PlanStep| step.action == PlanAction::Adopt;
        self.work.moves.is_empty() && !self.uploads() && self.plan.steps.iter().all(adopts)
    }
}

/// It covers every step and both sides of every path, and nothing that depends on the time or on where the
/// project lies.
fn digest(scope: &Scope, command: &CommandName, steps: &[PlanStep], work: &Work) -> Digest {
    let identity = |item: &Item| match item.content() {
        Content::Absent => String::new(),
        Content::Link { target } => format!("link {target}"),
        Content::File { digest, .. } | Content::Folder { digest, .. } => digest.to_string(),
    };
    let shown = steps.iter().map(|step| {
        let PlanStep { action, name, source, path, commit, digest, hosts, mutations, edits, displaces, .. } = step;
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
    hasher.finish()
}

impl Call {
    pub(super) fn describe(&self) -> Mutation {
        let created = self.before.as_ref().filter(|upload| !upload.id.is_empty());
        let id = created.map(|upload| format!("/{}", upload.id)).unwrap_or_default();
        let verb = if self.after.is_some() { Verb::Upload } else { Verb::Remove };
        let ours = self.before.as_ref().filter(|upload| self.after.is_none() && !upload.is_all_ours());
        let version = ours.map(|upload| format!("/versions/{}", upload.version())).unwrap_or_default();
        Mutation::new(verb, format!("{}/skills{id}{version}", self.url))
    }
}
