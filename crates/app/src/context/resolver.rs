//! The means to fetch sources, with the bundle compiler at hand.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::OnceLock;

use skillhold_author::bundle::Bundle;
use skillhold_author::{CheckFinding, FileTree};
use skillhold_install::{Compiled, Fetcher, Network, Resolver};
use skillhold_model::Result;
use skillhold_model::text::count;
use skillhold_store::Folder;
use skillhold_store::disk::FileLock;

use super::Context;

impl Context<'_> {
    pub(crate) fn resolver<'s>(
        &'s self,
        installed: &'s BTreeSet<PathBuf>,
        mirrors_in_use: &'s OnceLock<Option<FileLock>>,
    ) -> Resolver<'s> {
        let fetcher = Fetcher {
            scope: &self.scope,
            cache: &self.settings.folders.cache,
            offline: self.settings.offline,
            network: Network::new(&self.settings.environment.0),
            interactive: self.ui.has_terminal(),
            progress: self.ui,
            archive_policy: self,
            compiler: compile,
            installed,
            mirrors_in_use,
        };
        Resolver { fetcher, store: &self.store }
    }
}

/// Compiles a bundle that `add` has come upon. One that is only badly written can still be used.
fn compile(folder: &Folder) -> Result<Compiled> {
    let bundle = Bundle::read(FileTree::from(folder))?;
    bundle.require_structure()?;
    let faults = bundle.faults_of_writing();
    let note = |first: &CheckFinding| {
        format!(
            "`bundle check` finds {} in its cards, as in {}: {}",
            count(faults.len(), "error"),
            first.file,
            first.message
        )
    };
    let skills = bundle.compile(bundle.recommended_shape().0)?.skills;
    Ok(Compiled { notes: Vec::from_iter(faults.first().map(note)), bundle_id: bundle.id, skills })
}
