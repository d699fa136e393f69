//! Makes a package's copy fit the hosts and the scope that it is installed for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillhold_model::text::some_of;
use skillhold_model::{RelPath, Result, SkillName};
use skillhold_store::Folder;

use crate::package::repair;
use crate::plugin::Dialect;
use crate::references::relocate::{Placement, PluginPlacement, Relocation};
use crate::references::{BUILDS_FOLDER, INNER_SKILL_MD, SOURCE_FOLDER};
use crate::{Host, Hosts, Package, References, Scope, SkillRequest};

const MOST_NAMED: usize = 3;

/// What placing a package has given it besides its installed copy.
#[derive(Debug, Clone, Default)]
pub(crate) struct Placed {
    /// The hosts that it was placed for, and whether it is routed.
    pub made_for: Option<(Hosts, bool)>,
    /// Each real folder whose host has another build than the first.
    pub builds: BTreeMap<PathBuf, Arc<Folder>>,
    /// The copy for a target that has no other skill beside it.
    pub standalone: Option<Arc<Folder>>,
    pub repairs: BTreeSet<String>,
}

impl Package {
    /// What the real folder `path` should have.
    pub(crate) fn copy_at(&self, path: &Path) -> &Arc<Folder> {
        self.placed.builds.get(path).unwrap_or(&self.installed)
    }

    pub(crate) fn is_placed_for(&self, request: &SkillRequest) -> bool {
        self.has_paths_for(request) && self.pin.live == self.liveness(request) && !request.live
    }

    fn has_paths_for(&self, request: &SkillRequest) -> bool {
        let is_made_so = |(hosts, routed): &(Hosts, bool)| *hosts == request.hosts && *routed == request.routed;
        (self.pin.references.is_none() && self.plugin.is_none())
            || self.placed.made_for.as_ref().is_some_and(is_made_so)
    }

    /// Rewrites its paths for `request`. A disabled skill is placed as an enabled one, so that its edits keep their base.
    pub fn place(&mut self, scope: &Scope, request: &SkillRequest) -> Result<()> {
        if !self.has_paths_for(request) {
            self.rewrite_paths(scope, request)?;
        }
        if request.live {
            self.make_live(&request.source)?;
            self.take_as_it_is();
        }
        self.pin.live = self.liveness(request);
        Ok(())
    }

    fn rewrite_paths(&mut self, scope: &Scope, request: &SkillRequest) -> Result<()> {
        self.placed = Placed { made_for: Some((request.hosts.clone(), request.routed)), ..Placed::default() };
        let readers = Vec::from_iter(request.readers().into_iter().filter(|_| !request.routed));
        let mut references = self.pin.references.take();
        let installed = match (self.plugin.clone(), &mut references) {
            (Some(plugin), _) => {
                let dialects = Vec::from_iter(request.hosts.iter().filter_map(|host| Dialect::of(*host)));
                let is_lowered = dialects.iter().any(|dialect| *dialect != Dialect::Claude);
                let is_linked = dialects.iter().any(|dialect| dialect.needs_links());
                let within = Some(PluginPlacement {
                    skills: &plugin.skills,
                    prompts: plugin.prompt_files(),
                    is_lowered,
                    is_linked,
                });
                let placement = Placement { plugin: within, ..placement(scope, &readers) };
                let files = Arc::clone(&self.unplaced);
                let mut folder = self.relocate(&files, &RelPath::default(), &References::default(), &placement);
                plugin.add_command_skills(Arc::make_mut(&mut folder), &dialects)?;
                folder
            }
            (None, Some(references)) => self.place_builds(scope, &readers, references)?,
            (None, None) => Arc::clone(&self.unplaced),
        };
        self.pin.references = references;
        self.set_installed(installed);
        Ok(())
    }

    /// Returns the copy for the first folder.
    fn place_builds(&mut self, scope: &Scope, readers: &[Host], references: &mut References) -> Result<Arc<Folder>> {
        references.copies.clear();
        if references.builds.is_empty() || readers.is_empty() {
            return self.build_for(None, references, &placement(scope, readers));
        }
        let mut first: Option<Arc<Folder>> = None;
        for path in scope.layout_for(&self.name, readers.iter(), true).folders {
            let reads = |host: &Host| scope.folders(*host).iter().any(|folder| path.parent() == Some(folder));
            let hosts = Vec::from_iter(readers.iter().copied().filter(reads));
            let copy = self.build_for(hosts.first(), references, &placement(scope, &hosts))?;
            if first.get_or_insert_with(|| Arc::clone(&copy)).digest() != copy.digest() {
                references.copies.extend(hosts.iter().map(|host| (*host, copy.digest())));
                self.placed.builds.insert(path, copy);
            }
        }
        Ok(first.unwrap_or_else(|| Arc::clone(&self.unplaced)))
    }

    fn build_for(&mut self, host: Option<&Host>, all: &References, placement: &Placement<'_>) -> Result<Arc<Folder>> {
        let Some(build) = host.and_then(|host| all.builds.get(host)) else {
            return Ok(self.relocate(&Arc::clone(&self.unplaced), &self.pin.path.clone(), all, placement));
        };
        let files = self.source.subfolder(&RelPath::new(BUILDS_FOLDER)?.join(&build.path));
        let files = repair(&self.name, Arc::new(files), &build.path)?.folder;
        Ok(match &build.references {
            Some(references) => self.relocate(&files, &build.path, references, placement),
            None => files,
        })
    }

    /// Also lists what it has changed.
    fn relocate(
        &mut self,
        files: &Folder,
        path: &RelPath,
        references: &References,
        placement: &Placement<'_>,
    ) -> Arc<Folder> {
        let Self { name, own_name, placed, .. } = self;
        let result = Relocation { name, own_name, path, references, files, placement }.apply();
        let has_inner_skills = result.folder.files.keys().any(|path| path.file_name() == INNER_SKILL_MD);
        let listed = [
            (references.copied().next().is_some())
                .then(|| format!("brought along into {SOURCE_FOLDER}/: {}", some_of(references.copied(), MOST_NAMED))),
            (!result.paths.is_empty()).then(|| format!("rewrote paths in {}", some_of(&result.paths, MOST_NAMED))),
            (references.plugin.as_ref().filter(|_| result.has_new_names))
                .map(|plugin| format!("took `{plugin}:` off the names of skills")),
            has_inner_skills
                .then(|| format!("named the skills inside it {INNER_SKILL_MD}, so that no host loads them")),
        ];
        placed.repairs.extend(listed.into_iter().flatten());
        Arc::new(result.folder)
    }

    /// Its files as a part of the export of the skill `outer`.
    pub(crate) fn in_export_of(&self, outer: &SkillName) -> Folder {
        let references = self.pin.references.as_deref().cloned().unwrap_or_default();
        let placement = &Placement { export: Some(outer), ..Placement::default() };
        let Self { name, own_name, pin, unplaced, .. } = self;
        Relocation { name, own_name, path: &pin.path, references: &references, files: unplaced, placement }
            .apply()
            .folder
    }
}

fn placement(scope: &Scope, readers: &[Host]) -> Placement<'static> {
    let knows_skill_variable = readers.iter().any(|host| Dialect::of(*host) == Some(Dialect::Claude));
    Placement { folders: scope.written_folders(readers), knows_skill_variable, ..Placement::default() }
}
