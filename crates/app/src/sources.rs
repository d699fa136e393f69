//! Fetches sources and reads their catalogs, with the policy deciding about archives.

use std::sync::Arc;

use skillhold_install::{ArchivePolicy, Catalog, Location, Network, Resolver, Selector, Snapshot, Source};
use skillhold_model::{Code, Error, Origin, Result, SkillName};
use skillhold_permit::{PermissionKind, Subject};

use crate::context::{Context, Workspace};
use crate::permits::authorize;

pub(crate) fn resolver<'s>(cx: &'s Context<'_>, workspace: &'s Workspace) -> Resolver<'s> {
    cx.resolver(&workspace.installed, &workspace.mirrors_in_use)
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

/// The same for `add`. Where it `takes_all` unless skills are named, those are fetched along with the catalog.
pub(crate) fn read_offers_to_install(
    cx: &Context<'_>,
    workspace: &Workspace,
    (typed, skills): (&str, &[String]),
    takes_all: bool,
) -> Result<(Arc<Catalog>, Vec<Selector>)> {
    let fetcher = resolver(cx, workspace).fetcher;
    let is_whole = skills.iter().any(|word| word == "*") || (takes_all && skills.is_empty());
    let fetch = |source: &Source, only: &[SkillName]| match is_whole && only.is_empty() {
        true => fetcher.fetch_whole(source),
        false => fetcher.fetch(source, only),
    };
    catalog_by(cx, typed, skills, fetch)
}

/// A source as a person has typed it, in the form in which it is stored, and the skill that it names.
pub(crate) fn read_source(cx: &Context<'_>, typed: &str) -> Result<(Source, Option<String>)> {
    let (source, named) = Source::parse_typed(typed, &cx.settings.cwd)?;
    let source = source.on_default_host(typed, Network::new(&cx.settings.environment.0))?;
    Ok((cx.scope.anchor(source, &cx.settings.cwd)?, named))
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

/// What to type here for the source that a manifest would spell `stored`. A folder may have the name `owner/repo`.
pub(crate) fn as_typed(cx: &Context<'_>, stored: String) -> String {
    match Source::parse(&stored) {
        Ok(meant) if matches!(meant.0.location, Location::Git(_)) && read_source(cx, &stored) != Ok(meant.clone()) => {
            format!("github:{stored}")
        }
        _ => stored,
    }
}

fn catalog_by(
    cx: &Context<'_>,
    typed: &str,
    skills: &[String],
    fetch: impl Fn(&Source, &[SkillName]) -> Result<Snapshot>,
) -> Result<(Arc<Catalog>, Vec<Selector>)> {
    let (source, named) = read_source(cx, typed)?;
    let words = named.iter().chain(skills).filter(|_| !skills.iter().any(|word| word == "*"));
    let selectors = words.map(|word| word.parse()).collect::<Result<Vec<Selector>>>()?;
    let names = selectors.iter().map(|selector| selector.name().cloned());
    let only: Vec<SkillName> = names.collect::<Option<_>>().unwrap_or_default();
    let snapshot = fetch(&source, &only).map_err(|error| with_folder_hint(cx, typed, error))?;
    Ok((Catalog::read(snapshot)?, selectors))
}

/// `skills/pfd` is read as `owner/repo` where there is no such folder. If `skills` is one, that was probably meant.
fn with_folder_hint(cx: &Context<'_>, typed: &str, error: Error) -> Error {
    let first = typed.split('/').next().filter(|first| !first.is_empty() && !first.starts_with('.'));
    if error.code != Code::Git || !first.is_some_and(|first| cx.settings.cwd.join(first).is_dir()) {
        return error;
    }
    let about_git = error.hint.as_ref().map(|hint| format!(". Else {hint}")).unwrap_or_default();
    error.hint(format!("if you meant a folder, there is none at `./{typed}`{about_git}"))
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
