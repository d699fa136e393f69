//! `gc`: delete what no installed skill and no undo needs, and the grants that have run out, in every scope.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use skillhold_evolve::Annals;
use skillhold_install::{
    Action, Mutation, Proposal, Source, Step, USER_KEY, Verb, is_gone, locate, mirror_folder, mirrors_in, mirrors_lock,
};
use skillhold_model::{Digest, Result};
use skillhold_permit::Grant;
use skillhold_store::disk::{self, Guard};
use skillhold_store::{Holding, Ledger};

use crate::approval::Consent;
use crate::router::{CACHED, copy_folder, index_folder};
use crate::{App, Approval, Report, Verdict};

#[derive(Debug, Default)]
struct Garbage {
    operations: Vec<i64>,
    /// Projects whose folder is gone.
    projects: Vec<String>,
    /// Those that have run out.
    grants: Vec<i64>,
    objects: Vec<(PathBuf, u64)>,
    mirrors: Vec<(PathBuf, u64)>,
    /// The router's indexes and copies.
    cached: Vec<(PathBuf, u64)>,
}

impl App<'_> {
    /// With `older_than_days`, first forgets the operations of that age, and the projects that
    /// are gone and have had none since.
    pub fn gc(&self, older_than_days: Option<u16>, approval: Approval) -> Result<Report> {
        let cutoff = older_than_days.map(|days| Timestamp::now() - SignedDuration::from_hours(24 * i64::from(days)));
        let planned = self.garbage(&self.settled_ledger()?, cutoff)?;
        let proposal = Proposal::of_steps(&self.scope, "gc", self.steps(&planned));
        let consent = self.approve(&proposal, approval)?;
        if !matches!(consent, Consent::Granted(_)) {
            return Ok(Report::unapplied(proposal.plan, consent));
        }

        let ledger = Ledger::create(&self.settings.folders.data)?;
        // In the order in which other commands take these two.
        let waiting = || self.ui.waiting_for("other skillhold commands");
        let _mirrors = Guard::exclusive(&mirrors_lock(&self.settings.folders.cache)?, waiting)?;
        let _store = self.store.begin_collecting(waiting)?;
        // Another command may have put some of it to use while the plan was being read.
        let still = self.garbage(&ledger, cutoff)?;
        ledger.forget_operations(&planned.operations)?;
        ledger.forget_grants(&planned.grants)?;
        for project in planned.projects.iter().filter(|project| still.projects.contains(project)) {
            ledger.forget_scope(project)?;
            self.local_annals()?.map(|annals| annals.forget(Some(project), true)).transpose()?;
        }
        let unused: HashSet<_> = self.garbage(&ledger, None)?.objects.into_iter().collect();
        for (path, _) in planned.objects.iter().filter(|object| unused.contains(object)) {
            disk::remove(path)?;
        }
        let idle: HashSet<_> = still.mirrors.iter().chain(&still.cached).collect();
        for (path, _) in planned.mirrors.iter().chain(&planned.cached).filter(|folder| idle.contains(folder)) {
            disk::remove(&path.with_extension("lock"))?;
            disk::remove(path)?;
        }
        Ok(Report::new(proposal.plan, Verdict::Applied, None))
    }

    fn garbage(&self, ledger: &Ledger, cutoff: Option<Timestamp>) -> Result<Garbage> {
        let (folders, home) = (&self.settings.folders, &self.scope.machine.home);
        let mut garbage = Garbage::default();
        let (mut needed, mut in_use) = (HashSet::<Digest>::new(), BTreeSet::new());
        for scope in ledger.scopes()? {
            let operations = ledger.operations(&scope)?.into_iter();
            let (old, kept): (Vec<_>, Vec<_>) = operations.partition(|(_, operation)| Some(operation.at) < cutoff);
            garbage.operations.extend(old.iter().map(|(id, _)| id));
            let base = if scope == USER_KEY { &folders.config } else { Path::new(&scope) };
            let holdings = ledger.holdings(&scope)?;
            // Parked edits and the ids of uploads are nowhere else, and their project may only have moved.
            let is_idle = kept.is_empty()
                && holdings.values().all(|holding| holding.parked.is_none())
                && ledger.uploads(&scope)?.is_empty();
            if cutoff.is_some() && is_idle && is_gone(&scope) {
                garbage.projects.push(scope);
                continue;
            }
            let unfinished = ledger.journal(&scope)?.map(|(_, journal)| journal.operation);
            let operations = kept.iter().map(|(_, operation)| operation).chain(&unfinished);
            needed.extend(operations.flat_map(|operation| operation.addresses()));
            needed.extend(holdings.values().flat_map(Holding::addresses));
            in_use.extend(holdings.values().map(|holding| copy_folder(&folders.cache, holding.stored_copy())));
            in_use.extend((!is_gone(&scope)).then(|| index_folder(&folders.cache, &scope)));
            let sources: BTreeSet<&str> = holdings.values().map(|holding| holding.source.as_str()).collect();
            for (source, _) in sources.into_iter().flat_map(Source::parse) {
                in_use.insert(mirror_folder(&source, &folders.cache, |path| locate(base, home, path)));
            }
        }
        let (now, grants) = (Timestamp::now(), ledger.grants::<Grant>(None)?);
        garbage.grants = grants.into_iter().filter(|(_, grant)| grant.has_expired(now)).map(|(id, _)| id).collect();
        let unneeded =
            self.store.files()?.into_iter().filter(|(_, address, _)| address.is_none_or(|a| !needed.contains(&a)));
        garbage.objects = unneeded.map(|(path, _, size)| (path, size)).collect();
        garbage.mirrors = unused(&[mirrors_in(&folders.cache)], &in_use)?;
        garbage.cached = unused(&CACHED.map(|name| folders.cache.join(name)), &in_use)?;
        Ok(garbage)
    }

    fn steps(&self, garbage: &Garbage) -> Vec<Step> {
        let step = |name, mutations| Step { mutations, ..Step::new(Action::Collect, name) };
        let forget = |kind: &str, id: &dyn Display| Mutation::new(Verb::Forget, format!("{kind}:{id}"));
        let remove = |name, all: &[(PathBuf, u64)]| {
            let mutations = all.iter().map(|(path, _)| Mutation::new(Verb::Remove, self.scope.show_at_home(path)));
            Step { bytes: all.iter().map(|(_, size)| size).sum(), ..step(name, mutations.collect()) }
        };
        let operations = garbage.operations.iter().map(|id| forget("operation", id));
        let projects = garbage.projects.iter().map(|project| forget("project", project));
        let warning = "what these operations displaced can then no longer be brought back".to_owned();
        let steps = [
            Step { warnings: vec![warning.into()], ..step("history", operations.chain(projects).collect()) },
            step("grants", garbage.grants.iter().map(|id| forget("grant", id)).collect()),
            remove("store", &garbage.objects),
            remove("mirrors", &garbage.mirrors),
            remove("router", &garbage.cached),
        ];
        steps.into_iter().filter(|step| !step.mutations.is_empty()).collect()
    }
}

/// The folders in `parents` that are not `in_use`, each with its size.
fn unused(parents: &[PathBuf], in_use: &BTreeSet<PathBuf>) -> Result<Vec<(PathBuf, u64)>> {
    let mut folders = Vec::new();
    for parent in parents {
        for entry in disk::if_present(fs_err::read_dir(parent))?.into_iter().flatten() {
            let path = entry?.path();
            if path.is_dir() && !in_use.contains(&path) {
                folders.push((path.clone(), size_of(&path)));
            }
        }
    }
    folders.sort();
    Ok(folders)
}

/// Counts what it can see, since a fetch may be at work in the folder.
fn size_of(path: &Path) -> u64 {
    match fs_err::symlink_metadata(path) {
        Ok(metadata) if !metadata.is_dir() => metadata.len(),
        _ => fs_err::read_dir(path).into_iter().flatten().flatten().map(|entry| size_of(&entry.path())).sum(),
    }
}
