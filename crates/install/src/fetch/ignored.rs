//! What a local folder has that belongs to this machine and not to its skills: what git ignores, secrets, virtual
//! environments and caches. A file that git tracks is none of these, so a folder and its commit have one digest.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rayon::prelude::*;
use skillhold_model::capability::BUNDLE_FILE;
use skillhold_model::credentials::{SecretFile, is_env_file};
use skillhold_model::{RelPath, Result, SKILL_MD};
use skillhold_store::is_litter;

use super::listing::{IgnoreReason, Listing, ListingNode};
use crate::git::{IgnoreRules, is_top};
use crate::is_evidently_public;
use skillhold_model::Error;

/// What tools make, by its name.
#[rustfmt::skip]
const GENERATED: [&str; 18] = [
    ".cache", ".coverage", ".direnv", ".eslintcache", ".gradle", ".hypothesis", ".ipynb_checkpoints", ".mypy_cache",
    ".nox", ".parcel-cache", ".pytest_cache", ".ruff_cache", ".skillhold", ".terraform", ".tox", ".turbo", ".venv",
    "__pypackages__",
];
/// The files that show a folder of any name to be a cache or a virtual environment.
const GENERATED_MARKERS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta/history"];

type IgnoreReasons = BTreeMap<RelPath, IgnoreReason>;

/// Puts a [`ListingNode::Ignored`] in the place of all such files in `listing`, which is that of the folder `root`.
/// Returns the skills that git ignores whole. They stay, for those who ask for them.
pub(super) fn leave_out(listing: &mut Listing, root: &Path) -> Result<BTreeSet<RelPath>> {
    let all = || listing.under(&RelPath::default()).map(|(path, _)| path);
    let files = BTreeSet::from_iter(all().filter(|path| !path.parts().any(is_litter)).cloned());
    let nested = all().filter(|path| path.file_name() == ".git").filter_map(RelPath::parent);
    let repositories = nested.filter(|folder| !folder.is_root() && is_top(&root.join(folder))).collect();

    let mut reasons = by_name(&files);
    let may_be_secret = |path: &&RelPath| {
        SecretFile::at(path.as_str()) == Some(SecretFile::Possible) && !is_evidently_public(&root.join(path))
    };
    for path in files.iter().filter(may_be_secret) {
        reasons.entry(path.clone()).or_insert(IgnoreReason::Secret);
    }
    let git = Git { root, repositories };
    let explained = |error: Error| Error {
        message: format!("{}; only git can say what this folder ignores", error.message),
        ..error
    };
    let mut ignored = git.ignored(&files, &mut reasons).map_err(explained)?;
    let others = Vec::from_iter(files.iter().filter(|path| !reasons.contains_key(*path)));
    let ignored_skills = git.spare_whole_skills(&others, &mut ignored)?;
    reasons.extend(ignored.files.into_iter().map(|path| (path, IgnoreReason::Git)));

    let kept = files.iter().filter(|path| !reasons.contains_key(*path));
    let kept_folders = BTreeSet::from_iter(kept.flat_map(RelPath::ancestors).chain([""]));
    for (path, reason) in &reasons {
        // A folder that goes whole is named once.
        let outermost = path.ancestors().take_while(|folder| !kept_folders.contains(folder)).last();
        listing.remove(path);
        listing.insert(outermost.unwrap_or(path.as_str()).as_bytes(), ListingNode::Ignored(*reason))?;
    }
    Ok(ignored_skills)
}

/// Those of `files` that are known without git.
pub(crate) fn by_name<'a>(files: impl IntoIterator<Item = &'a RelPath> + Clone) -> IgnoreReasons {
    let skills = skill_folders(files.clone());
    let marked = files.clone().into_iter().filter_map(|path| {
        GENERATED_MARKERS.iter().find_map(|marker| path.as_str().strip_suffix(marker)?.strip_suffix('/'))
    });
    let generated = BTreeSet::from_iter(marked.filter(|folder| !skills.contains(*folder)));
    let reason = |path: &RelPath| {
        // A skill may be called what a folder of keys is.
        let skill = path.ancestors().find_map(|folder| skills.get(folder));
        let inner = skill.and_then(|skill| path.relative_to(skill));
        if path.parts().any(|part| GENERATED.contains(&part)) || path.ancestors().any(|one| generated.contains(one)) {
            Some(IgnoreReason::Generated)
        } else {
            is_secret(inner.as_ref().unwrap_or(path)).then_some(IgnoreReason::Secret)
        }
    };
    files.into_iter().filter_map(|path| Some((path.clone(), reason(path)?))).collect()
}

/// Whether the file at `path` in a skill is there to hold secrets.
pub(crate) fn is_secret(path: &RelPath) -> bool {
    let mut folders = path.parts().rev().skip(1);
    matches!(SecretFile::at(path.as_str()), Some(SecretFile::Credentials | SecretFile::Environment))
        || folders.any(|folder| folder.starts_with('.') && is_env_file(folder))
}

/// The folders of skills and bundles.
fn skill_folders<'a>(files: impl IntoIterator<Item = &'a RelPath>) -> BTreeSet<RelPath> {
    let is_head = |path: &&RelPath| path.file_name().eq_ignore_ascii_case(SKILL_MD) || path.file_name() == BUNDLE_FILE;
    files.into_iter().filter(is_head).filter_map(RelPath::parent).collect()
}

/// The repositories in and around a source.
struct Git<'a> {
    root: &'a Path,
    /// The submodules and clones inside it.
    repositories: BTreeSet<RelPath>,
}

#[derive(Default)]
struct Ignored {
    files: BTreeSet<RelPath>,
    /// Those of them that their own repository keeps, while one around it ignores all of that.
    with_their_repository: BTreeSet<RelPath>,
}

impl Git<'_> {
    /// What git ignores of the `files` that have no reason yet. What it tracks is taken out of `reasons`.
    fn ignored(&self, files: &BTreeSet<RelPath>, reasons: &mut IgnoreReasons) -> Result<Ignored> {
        let mut by_repository = BTreeMap::<RelPath, Vec<&RelPath>>::new();
        for path in files.iter().chain(&self.repositories) {
            let nearest = path.ancestors().find_map(|folder| self.repositories.get(folder));
            by_repository.entry(nearest.cloned().unwrap_or_default()).or_default().push(path);
        }
        let answers = by_repository.par_iter().map(|(folder, paths)| self.left_out_in(folder, paths, reasons));
        let answers: Vec<Vec<&RelPath>> = answers.collect::<Result<_>>()?;
        let left_out = BTreeSet::from_iter(answers.into_iter().flatten().map(RelPath::as_str));
        reasons.retain(|path, _| left_out.contains(path.as_str()));

        let mut ignored = Ignored::default();
        for path in files.iter().filter(|path| !reasons.contains_key(*path)) {
            if left_out.contains(path.as_str()) {
                ignored.files.insert(path.clone());
            } else if path.ancestors().any(|folder| left_out.contains(folder)) {
                ignored.files.insert(path.clone());
                ignored.with_their_repository.insert(path.clone());
            }
        }
        Ok(ignored)
    }

    /// Those of `paths` that the repository at or around `folder` does not track, and that it ignores or that have
    /// one of `reasons`.
    fn left_out_in<'p>(
        &self,
        folder: &RelPath,
        paths: &[&'p RelPath],
        reasons: &IgnoreReasons,
    ) -> Result<Vec<&'p RelPath>> {
        let rules = IgnoreRules { folder: &self.root.join(folder) };
        let (mut left_out, others): (Vec<_>, Vec<_>) =
            paths.iter().copied().partition(|path| reasons.contains_key(*path));
        let names = Vec::from_iter(others.iter().map(|path| inside(folder, path)));
        let mut matching = rules.matching(&names)?;
        if matching.is_empty() && left_out.is_empty() {
            return Ok(left_out);
        }
        let tracked = rules.tracked();
        // Whoever names a folder that is ignored whole, such as a package in `node_modules`, wants it.
        if folder.is_root() && tracked.is_empty() && !matching.is_empty() && matching.len() == names.len() {
            matching = ignored_alone(&rules, &names)?;
        }
        left_out.extend(others.into_iter().filter(|path| matching.contains(inside(folder, path))));
        left_out.retain(|path| !tracked.contains(inside(folder, path)));
        Ok(left_out)
    }

    /// Finds the skills of which all `files` are `ignored`, and leaves ignored only what their own rules name.
    fn spare_whole_skills(&self, files: &[&RelPath], ignored: &mut Ignored) -> Result<BTreeSet<RelPath>> {
        let kept = files.iter().filter(|path| !ignored.files.contains(**path));
        let kept_folders = BTreeSet::from_iter(kept.flat_map(|path| path.ancestors()));
        let skills = skill_folders(files.iter().copied());
        // Inside another skill, it is only some of that one's ignored files.
        let is_outermost = |skill: &&RelPath| !skill.ancestors().any(|folder| skills.contains(folder));
        let whole = skills.iter().filter(is_outermost).filter(|skill| !kept_folders.contains(skill.as_str()));
        let whole = BTreeSet::from_iter(whole.cloned());

        let mut by_skill = BTreeMap::<&RelPath, Vec<&RelPath>>::new();
        for path in files {
            if let Some(skill) = path.ancestors().find_map(|folder| whole.get(folder)) {
                by_skill.entry(skill).or_default().push(path);
            }
        }
        let spared = by_skill.par_iter().map(|(skill, paths)| self.spared(skill, paths, ignored));
        let spared: Vec<Vec<&RelPath>> = spared.collect::<Result<_>>()?;
        for path in spared.into_iter().flatten() {
            ignored.files.remove(path);
        }
        Ok(whole)
    }

    /// Those of `paths`, which are all that `skill` has, that no rule of its own names.
    fn spared<'p>(&self, skill: &RelPath, paths: &[&'p RelPath], ignored: &Ignored) -> Result<Vec<&'p RelPath>> {
        let kept_by_repository = |path: &&RelPath| ignored.with_their_repository.contains(*path);
        if paths.iter().any(kept_by_repository) {
            return Ok(paths.iter().copied().filter(kept_by_repository).collect());
        }
        let names = Vec::from_iter(paths.iter().map(|path| inside(skill, path)));
        let ignored = ignored_alone(&IgnoreRules { folder: &self.root.join(skill) }, &names)?;
        Ok(paths.iter().copied().filter(|path| !ignored.contains(inside(skill, path))).collect())
    }
}

/// Those of `names` that stay ignored in a folder that git ignores whole: what its own rules name.
fn ignored_alone(rules: &IgnoreRules<'_>, names: &[&str]) -> Result<BTreeSet<String>> {
    let mut ignored = rules.matching_alone(names)?;
    // A `.gitignore` that says `*` only keeps the folder out of git.
    if ignored.len() == names.len() {
        ignored.clear();
    }
    Ok(ignored)
}

/// `path` as seen from `folder`, which holds it.
fn inside<'p>(folder: &RelPath, path: &'p RelPath) -> &'p str {
    path.as_str().strip_prefix(folder.as_str()).unwrap_or_default().trim_start_matches('/')
}
