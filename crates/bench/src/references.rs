//! What following and rewriting the paths of skills adds to an install.

use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use skillhold_install::{
    Apis, ArchivePolicy, Catalog, Extent, Fetcher, Hosts, Location, Machine, Network, Progress, Scope, SkillRequest,
    Source,
};
use skillhold_model::{Origin, Result, err};

use crate::ROUNDS;
use crate::stand::BenchResult;

#[derive(Debug)]
struct Quiet;

impl Progress for Quiet {
    fn working(&self, _: &str) {}

    fn waiting_for(&self, _: &str) {}
}

impl ArchivePolicy for Quiet {
    fn clear_archive(&self, _: &Origin) -> Result<()> {
        Ok(())
    }
}

/// No command leaves that work out, so the library reads `corpus` with it and without. This is the median difference.
pub(crate) fn time_added(corpus: &Path) -> BenchResult<Duration> {
    let scratch = tempfile::tempdir()?;
    let machine = Machine { home: scratch.path().to_owned(), variables: Default::default(), apis: Apis::default() };
    let scope = &Scope::new(scratch.path(), None, machine);
    let variables = Default::default();
    let fetcher = Fetcher {
        scope,
        cache: scratch.path(),
        offline: true,
        network: Network::new(&variables),
        interactive: false,
        progress: &Quiet,
        archive_policy: &Quiet,
        compiler: |_| Err(err!(BadBundle, "the benchmark compiles no bundle")),
        installed: &Default::default(),
        mirrors_in_use: &OnceLock::new(),
    };
    let source = Source::at(Location::Local(corpus.display().to_string()));
    let hosts = Hosts::from(["claude-code".parse()?, "codex".parse()?]);
    let read = |extent| -> BenchResult<Duration> {
        let catalog = Catalog::read(fetcher.fetch(&source, &[])?)?;
        let start = Instant::now();
        let chosen = Vec::from_iter(catalog.skills().map(|skill| (skill, &skill.name, extent)));
        for (package, (skill, ..)) in catalog.packages_with(&chosen)?.into_iter().zip(&chosen) {
            package?.place(scope, &SkillRequest::new(source.clone(), catalog.selector_for(skill), hosts.clone()))?;
        }
        Ok(start.elapsed())
    };
    let round = |_| Ok(read(Extent::Whole(Some(&hosts)))?.saturating_sub(read(Extent::Alone)?));
    let mut added = (0..ROUNDS).map(round).collect::<BenchResult<Vec<_>>>()?;
    added.sort();
    Ok(added.get(ROUNDS / 2).copied().unwrap_or_default())
}
