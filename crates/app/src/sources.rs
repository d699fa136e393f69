//! Fetches sources and reads their catalogs, with the policy deciding about archives and the bundle compiler at hand.

use skillhold_author::bundle::Bundle;
use skillhold_author::{CheckFinding, FileTree};
use skillhold_install::{ArchivePolicy, Catalog, Compiled, Fetcher, Network, Resolver, Selector, Snapshot, Source};
use skillhold_model::text::count;
use skillhold_model::{Origin, Result, SkillName};
use skillhold_permit::{PermissionKind, Subject};
use skillhold_store::Folder;

use crate::context::{Context, Workspace};
use crate::permits::authorize;
use std::sync::Arc;

pub(crate) fn resolver<'s>(cx: &'s Context<'_>, workspace: &'s Workspace) -> Resolver<'s> {
    let fetcher = Fetcher {
        scope: &cx.scope,
        cache: &cx.settings.folders.cache,
        offline: cx.settings.offline,
        network: Network::new(|name| cx.settings.environment.text(name)),
        interactive: cx.ui.is_interactive(),
        progress: cx.ui,
        archive_policy: cx,
        compiler: compile,
        installed: &workspace.installed,
        mirrors_in_use: &workspace.mirrors_in_use,
    };
    Resolver { fetcher, store: &cx.store }
}

/// The catalog of a source as typed, and the skills that it and `skills` ask for.
pub(crate) fn read_catalog(
    cx: &Context<'_>,
    workspace: &Workspace,
    typed: &str,
    skills: &[String],
) -> Result<(Arc<Catalog>, Vec<Selector>)> {
    let (catalog, selectors) = read_offers(cx, workspace, typed, skills)?;
    catalog.require_skills().map(|()| (catalog, selectors))
}

/// The same for a source that may have plugins alone.
pub(crate) fn read_offers(
    cx: &Context<'_>,
    workspace: &Workspace,
    typed: &str,
    skills: &[String],
) -> Result<(Arc<Catalog>, Vec<Selector>)> {
    catalog_by(cx, typed, skills, |source, only| resolver(cx, workspace).fetcher.fetch(source, only))
}

/// The same with all that a local folder has. An audit must see that, since a host may read the folder in place.
pub(crate) fn read_catalog_with_ignored(
    cx: &Context<'_>,
    workspace: &Workspace,
    typed: &str,
    skills: &[String],
) -> Result<(Arc<Catalog>, Vec<Selector>)> {
    let fetch = |source: &Source, only: &[SkillName]| resolver(cx, workspace).fetcher.fetch_with_ignored(source, only);
    let (catalog, selectors) = catalog_by(cx, typed, skills, fetch)?;
    catalog.require_skills().map(|()| (catalog, selectors))
}

fn catalog_by(
    cx: &Context<'_>,
    typed: &str,
    skills: &[String],
    fetch: impl Fn(&Source, &[SkillName]) -> Result<Snapshot>,
) -> Result<(Arc<Catalog>, Vec<Selector>)> {
    let (source, named) = Source::parse_typed(typed, &cx.settings.cwd)?;
    let source = cx.scope.anchor(source, &cx.settings.cwd)?;
    let words = named.iter().chain(skills).filter(|_| !skills.iter().any(|word| word == "*"));
    let selectors = words.map(|word| word.parse()).collect::<Result<Vec<Selector>>>()?;
    let names = selectors.iter().map(|selector| selector.name().cloned());
    let only: Vec<SkillName> = names.collect::<Option<_>>().unwrap_or_default();
    Ok((Catalog::read(fetch(&source, &only)?)?, selectors))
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

impl ArchivePolicy for Context<'_> {
    fn clear_archive(&self, origin: &Origin) -> Result<()> {
        // A site has an archive for each skill, and is asked about once.
        let mut cleared = self.cleared.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let decide = || {
            let subject = Subject { origin: Some(origin.clone()), is_proven: true, ..Subject::default() };
            let question = |_| format!("Unpack an archive from {origin}?");
            authorize(self, PermissionKind::UnpackArchive, &[subject], self.settings.yes, question)?
                .into_iter()
                .collect()
        };
        cleared.entry(origin.clone()).or_insert_with(decide).clone()
    }
}
