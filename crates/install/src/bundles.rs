//! Capability bundles in a source: the skills that they compile to, and what has become of the skills
//! that they once had.
//!
//! The source tree of such a skill is the bundle, and the compiled skill is recorded as a repaired copy
//! is. So better pages break no lock, grant or signature. An old lock does need its bundle to go on compiling
//! to skills of the same names: the rules of structure may never tighten here, nor `auto` choose otherwise.

use std::collections::BTreeMap;
use std::sync::Arc;

use skillhold_model::capability::{BUNDLE_FILE, BUNDLE_KEY, Capability, ID_KEY, Lineage, Shipment};
use skillhold_model::text::some_of;
use skillhold_model::{Error, RelPath, Result, SkillName};
use skillhold_store::Folder;

use crate::source::{Entry, Node, Snapshot};
use crate::{Candidate, Catalog, Package, Pin, skill_file};

/// Compiles the bundle in a folder.
pub type Compiler = fn(&Folder) -> Result<Compiled>;

#[derive(Debug)]
pub struct Compiled {
    pub bundle_id: String,
    pub skills: BTreeMap<SkillName, Folder>,
    /// What is wrong with it, and does not keep it from being used.
    pub notes: Vec<String>,
}

/// A skill of a source as far as it is known: its path, its name, and the skill or its fault.
type Finished = (RelPath, (Option<SkillName>, Result<Candidate>));

/// The folders among `flat` that are bundles. Below the `top`, another tool's `verified.yaml` is none.
pub(crate) fn folders(flat: &[(RelPath, Node)], top: &RelPath) -> Vec<RelPath> {
    let folders = flat.iter().filter(|(path, _)| path.file_name() == BUNDLE_FILE).filter_map(|(path, _)| path.parent());
    let has_cards = |folder: &RelPath| {
        folder.follow("cards").is_some_and(|cards| flat.iter().any(|(path, _)| path.is_under(&cards)))
    };
    folders.filter(|folder| folder == top || has_cards(folder)).collect()
}

/// The skills of the bundle in `folder`, each as if it were in a folder of its name there.
pub(crate) fn candidates(
    snapshot: &Snapshot,
    folder: &RelPath,
    files: Vec<(RelPath, Entry)>,
) -> Result<Vec<Candidate>> {
    let tree = snapshot.folders(&[&files])?.pop().unwrap_or_else(|| Ok(Folder::default()))?;
    let placed = |error: Error| Error {
        file: error.file.as_deref().and_then(|file| Some(folder.follow(file)?.to_string())),
        ..error
    };
    let Compiled { bundle_id, skills, notes } = (snapshot.compiler)(&tree).map_err(placed)?;
    let candidate = |(name, skill): (SkillName, Folder)| {
        let (description, path) = (skill_file(&skill)?.description, folder.join(&RelPath::new(name.as_str())?));
        let (bundle_id, compiled) = (Some(bundle_id.clone()), Some(Arc::new(skill)));
        Ok(Candidate { name, description, path, bundle_id, compiled, files: files.clone(), notes: notes.clone() })
    };
    skills.into_iter().map(candidate).collect()
}

/// Adds a bundle's skills to `found`. A source that has its author's build gives that, unless it is the bundle itself.
pub(crate) fn admit(found: &mut Vec<Finished>, is_top: bool, folder: RelPath, skills: Result<Vec<Candidate>>) {
    let id = skills.as_ref().ok().and_then(|skills| skills.first()?.bundle_id.clone());
    let is_build = |(_, (_, skill)): &Finished| {
        skill.as_ref().is_ok_and(|skill| {
            skill.compiled.is_none() && skill.bundle_id.is_some() && (id.is_none() || skill.bundle_id == id)
        })
    };
    if !is_top && found.iter().any(is_build) {
        return;
    }
    found.retain(|one| !is_build(one));
    match skills {
        Ok(skills) => {
            found.extend(skills.into_iter().map(|skill| (skill.path.clone(), (Some(skill.name.clone()), Ok(skill)))))
        }
        Err(error) => found.push((folder, (None, Err(error)))),
    }
}

/// The skills of a source tree: itself, or those that it compiles to.
pub(crate) struct Skills {
    pub tree: Arc<Folder>,
    compiled: Option<BTreeMap<SkillName, Arc<Folder>>>,
}

impl Skills {
    pub(crate) fn of(tree: Arc<Folder>, compiler: Compiler) -> Self {
        let is_bundle = tree.files.contains_key(BUNDLE_FILE) && skill_file(&tree).is_err();
        let skills = || compiler(&tree).into_iter().flat_map(|compiled| compiled.skills);
        Self { compiled: is_bundle.then(|| skills().map(|(name, skill)| (name, Arc::new(skill))).collect()), tree }
    }

    /// The one that a lock has at `path`.
    pub(crate) fn at(&self, path: &RelPath) -> Option<&Arc<Folder>> {
        self.compiled
            .as_ref()
            .map_or(Some(&self.tree), |skills| skills.get(&path.file_name().parse::<SkillName>().ok()?))
    }
}

/// What a source has done with a skill, by the skills that take its place.
pub(crate) fn fate(heirs: &[SkillName]) -> String {
    if heirs.is_empty() { "has deprecated it".into() } else { format!("now has it in {}", some_of(heirs, 5)) }
}

/// The compiled skills of a source, with what each carries.
pub(crate) struct Succession(Vec<(SkillName, Package, Shipment)>);

impl Succession {
    /// A skill that cannot be read is nobody's heir.
    pub(crate) fn of(catalog: &Catalog) -> Self {
        let chosen = Vec::from_iter(
            catalog.skills().filter(|skill| skill.bundle_id.is_some()).map(|skill| (skill, &skill.name)),
        );
        let read =
            chosen.iter().zip(catalog.packages(&chosen).unwrap_or_default()).filter_map(|((_, name), package)| {
                let package = package.ok()?;
                let shipment =
                    Shipment::of(&skill_file(&package.installed).ok()?, |path| package.installed.bytes(path))
                        .ok()??;
                Some(((*name).clone(), package, shipment))
            });
        Self(read.collect())
    }

    /// The skills that take the place of the one called `name`, if a bundle here knows it. It is known best
    /// by the ids in its `installed` copy.
    pub(crate) fn heirs(
        &self,
        name: &SkillName,
        installed: Option<&Folder>,
        pin: Option<&Pin>,
    ) -> Option<BTreeMap<SkillName, Package>> {
        let old = installed.and_then(|folder| skill_file(folder).ok());
        let [bundle, id] = [BUNDLE_KEY, ID_KEY].map(|key| old.as_ref()?.metadata(key));
        let mut family = Vec::from_iter(
            self.0.iter().filter(|(.., shipment)| bundle.is_none_or(|bundle| bundle == shipment.bundle_id)),
        );
        // Of two shapes, the one in which it was.
        family.sort_by_key(|(_, package, _)| pin.is_none_or(|pin| pin.path.parent() != package.pin.path.parent()));
        let mut holders = family.iter().filter(|(.., shipment)| shipment.own.is_none());
        let heirs = match (bundle, id) {
            (Some(_), None) => vec![*holders.next()?],
            _ => holders.find_map(|holder| {
                let ends = Lineage::of(&holder.2.capabilities).resolve(id.unwrap_or(name.as_str()));
                let home = |end: &&Capability| {
                    family.iter().find(|(.., shipment)| shipment.own.as_ref() == Some(&end.id)).unwrap_or(holder)
                };
                (!ends.is_empty()).then(|| ends.iter().filter(|end| end.is_active()).map(home).copied().collect())
            })?,
        };
        Some(heirs.into_iter().map(|(name, package, _)| (name.clone(), package.clone())).collect())
    }
}
