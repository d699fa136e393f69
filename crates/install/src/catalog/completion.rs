//! Reads chosen skills and plugins with what git keeps elsewhere for them: submodules, and the content of Git LFS.
//!
//! Each is read from a catalog that has exactly the submodules which it needs, so that what it gets never depends on
//! what else was chosen.

use std::collections::BTreeMap;
use std::sync::Arc;

use skillhold_model::{RelPath, Result, err};
use skillhold_store::Folder;

use super::Catalog;
use crate::Pin;
use crate::fetch::Submodules;

/// How much is fetched of what git keeps elsewhere.
#[derive(Debug, Clone, Copy)]
pub(super) enum Depth<'a> {
    None,
    Needed,
    /// What this had when it was locked. A lock from 0.1.0 has neither kind, and a digest to match.
    Pinned(&'a Pin),
}

/// A source tree as one catalog has it.
pub(super) struct Reading<T> {
    pub tree: Folder,
    /// The unfetched submodules that it reaches into.
    pub reached: Submodules,
    pub rest: T,
}

pub(super) struct Completed<T> {
    pub catalog: Arc<Catalog>,
    pub tree: Folder,
    pub rest: T,
    has_large_files: bool,
}

impl<T> Completed<T> {
    /// `pin`, with what it takes to get the same tree again.
    pub(super) fn noted_in(&self, pin: Pin) -> Pin {
        Pin { submodules: self.catalog.snapshot.submodules(), lfs: self.has_large_files, ..pin }
    }
}

impl Catalog {
    /// What is at each path of `wanted`, in order. `read` reads those with the given indexes from one catalog.
    pub(super) fn complete<T>(
        self: &Arc<Self>,
        wanted: &[(&RelPath, Depth<'_>)],
        read: impl Fn(&Self, &[usize]) -> Result<Vec<Result<Reading<T>>>>,
    ) -> Result<Vec<Result<Completed<T>>>> {
        let own = self.snapshot.submodules();
        let mut pending = BTreeMap::<Submodules, Vec<usize>>::new();
        for (index, (path, depth)) in wanted.iter().enumerate() {
            let submodules = match depth {
                Depth::Pinned(pin) => pin.submodules.clone(),
                Depth::None | Depth::Needed => self.snapshot.submodules_around(path),
            };
            pending.entry(submodules).or_default().push(index);
        }
        let depth_of = |index: usize| wanted.get(index).map_or(Depth::None, |(_, depth)| *depth);
        let mut done = BTreeMap::new();
        while let Some((submodules, indexes)) = pending.pop_first() {
            let catalog = match submodules == own {
                true => Arc::clone(self),
                false => match self.snapshot.with_submodules(&submodules).and_then(Self::read) {
                    Ok(catalog) => catalog,
                    Err(error) => {
                        done.extend(indexes.into_iter().map(|index| (index, Err(error.clone()))));
                        continue;
                    }
                },
            };
            let mut whole = Vec::new();
            for (index, reading) in indexes.iter().copied().zip(read(&catalog, &indexes)?) {
                match reading {
                    Ok(Reading { reached, .. }) if !reached.is_empty() && matches!(depth_of(index), Depth::Needed) => {
                        pending.entry(&submodules | &reached).or_default().push(index);
                    }
                    Ok(reading) => whole.push((index, reading)),
                    Err(error) => drop(done.insert(index, Err(error))),
                }
            }
            let takes_large_files = |index: usize| match depth_of(index) {
                Depth::None => false,
                Depth::Needed => !catalog.snapshot.skips_large_files(),
                Depth::Pinned(pin) => pin.lfs,
            };
            let trees = whole.iter_mut().filter(|(index, _)| takes_large_files(*index)).map(|(_, one)| &mut one.tree);
            let mut filled = catalog.snapshot.fill_large_files(trees.collect()).into_iter();
            for (index, Reading { tree, rest, .. }) in whole {
                let filled = takes_large_files(index).then(|| filled.next()).flatten().unwrap_or(Ok(false));
                let catalog = Arc::clone(&catalog);
                done.insert(index, filled.map(|has_large_files| Completed { catalog, tree, rest, has_large_files }));
            }
        }
        match done.len() == wanted.len() {
            true => Ok(done.into_values().collect()),
            false => Err(err!(Internal, "a skill of {} was not read", self.snapshot.source)),
        }
    }
}
