//! A bundle in a source, as the skills that it compiles to.

use std::sync::Arc;

use skillhold_model::{Error, RelPath, Result, SkillName};
use skillhold_store::Folder;

use super::{Candidate, Files, FoundSkill};
use crate::fetch::IgnoreReason;
use crate::{Compiled, Snapshot, skill_file};

/// The skills of the bundle in `folder`, each as if it were in a folder of its name there.
pub(super) fn candidates(
    snapshot: &Snapshot,
    folder: &RelPath,
    files: Files,
    ignored: &[(RelPath, IgnoreReason)],
) -> Result<Vec<Candidate>> {
    let tree = snapshot.folder(&files)?;
    let placed = |error: Error| {
        let file = error.file.as_deref().and_then(|file| folder.follow(file));
        Error { file: file.map(|file| file.to_string()), ..error }
    };
    let Compiled { bundle_id, skills, notes } = (snapshot.compiler)(&tree).map_err(placed)?;
    let candidate = |(name, skill): (SkillName, Folder)| {
        Ok(Candidate {
            description: skill_file(&skill)?.description,
            path: folder.join(&RelPath::new(name.as_str())?),
            name,
            bundle_id: Some(bundle_id.clone()),
            compiled: Some(Arc::new(skill)),
            files: files.clone(),
            notes: notes.clone(),
            ignored: ignored.to_vec(),
            nested: Vec::new(),
            is_internal: false,
        })
    };
    skills.into_iter().map(candidate).collect()
}

/// Adds a bundle's skills to `found`. A source that has its author's build gives that, unless it is the bundle itself.
pub(super) fn admit(
    snapshot: &Snapshot,
    found: &mut Vec<FoundSkill>,
    is_top: bool,
    folder: RelPath,
    skills: Result<Vec<Candidate>>,
) {
    let id = skills.as_ref().ok().and_then(|skills| skills.first()?.bundle_id.clone());
    let is_build = |FoundSkill { skill, .. }: &FoundSkill| {
        skill.as_ref().is_ok_and(|skill| {
            skill.compiled.is_none() && skill.bundle_id.is_some() && (id.is_none() || skill.bundle_id == id)
        })
    };
    // No clone has a build that git ignores.
    if !is_top && found.iter().any(|one| is_build(one) && !snapshot.ignores(&one.path)) {
        return;
    }
    found.retain(|one| !is_build(one));
    let sound =
        |skill: Candidate| FoundSkill { path: skill.path.clone(), name: Some(skill.name.clone()), skill: Ok(skill) };
    match skills {
        Ok(skills) => found.extend(skills.into_iter().map(sound)),
        Err(error) => found.push(FoundSkill { path: folder, name: None, skill: Err(error) }),
    }
}
