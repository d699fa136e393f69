//! Skills as their users will get them, and their signatures. They are read as `add` reads them, so what `sign`
//! and `pack` cover is what a lock will name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use skillhold_author::pack::SITE_FOLDER;
use skillhold_author::signature::{self, Signer};
use skillhold_author::{FileTree, bundle};
use skillhold_install::{Candidate, Catalog, Location, Package, Selector, real_path};
use skillhold_model::text::some_of;
use skillhold_model::{Digest, Error, ErrorClass, RelPath, Result, SkillName, err, public_url};
use skillhold_store::Folder;

use super::under;
use crate::context::{Context, WriteMode, Written, file_writer, moves};
use crate::sources::{read_catalog, read_offers, resolver};

#[derive(Debug, Serialize)]
pub struct SignedSkill {
    pub name: SkillName,
    /// The folder of the source that the signature is in, or would be.
    pub path: RelPath,
    /// What a signature covers: the tree without it.
    pub digest: Digest,
    pub signer: Option<Signer>,
    /// Why its signature does not hold.
    pub fault: Option<String>,
    /// What its folder has besides, which no signature covers and nothing installs.
    pub left_out: Vec<RelPath>,
}

impl SignedSkill {
    pub(super) fn of(Published { name, folder, package }: &Published, tree: &Folder) -> Self {
        let left_out = package.left_out.clone();
        let explain = |error: Error| match some_of(&left_out, 3).as_str() {
            "" => error.message,
            paths => format!("{}, or was signed with {paths}, and needs `skillhold sign` again", error.message),
        };
        let (signer, fault) = match signature::signer(tree) {
            Ok(signer) => (signer, None),
            Err(error) => (None, Some(explain(error))),
        };
        Self { name: name.clone(), path: folder.clone(), digest: signature::digest(tree), signer, fault, left_out }
    }

    pub fn trouble(all: &[Self]) -> Option<ErrorClass> {
        all.iter().any(|one| one.signer.is_none()).then_some(ErrorClass::Finding)
    }
}

/// The skills of a source that were chosen.
pub(super) struct Publication {
    /// Where the source is on this machine, if it is a folder.
    pub root: Option<PathBuf>,
    pub skills: Vec<Published>,
}

pub(super) struct Published {
    pub name: SkillName,
    /// The folder of the source that is its source tree.
    pub folder: RelPath,
    pub package: Package,
}

impl Published {
    /// Whether its source tree is a bundle.
    pub(super) fn is_compiled(&self) -> bool {
        self.folder != self.package.pin.path
    }

    /// A bundle goes out as the skills that it compiles to, and anything else as it is.
    pub(super) fn content(&self) -> &Folder {
        if self.is_compiled() { &self.package.installed } else { &self.package.source }
    }

    /// What `bundle build` would refuse is not published either.
    pub(super) fn require_sound(&self) -> Result<()> {
        if !self.is_compiled() {
            return Ok(());
        }
        bundle::check(FileTree::from(&*self.package.source)).require_no_error().map_err(under(self.folder.as_str()))
    }
}

/// The skills of the source `typed`, or those that `skills` names. One that cannot be read fails all.
pub(super) fn read_publication(cx: &Context<'_>, typed: &str, skills: &[String]) -> Result<Publication> {
    let (catalog, selectors) = read_catalog(cx, &cx.open_to_read()?, &folder_first(cx, typed), skills)?;
    let mut chosen = match (selectors.as_slice(), catalog.problems.first()) {
        ([], Some(problem)) => {
            return Err(problem.error.clone().or_hint("fix it, or choose the others with `-s`"));
        }
        ([], None) => without_sites(&catalog),
        _ => selectors.iter().map(|selector| catalog.find_typed(selector)).collect::<Result<_>>()?,
    };
    if let Some(warning) = selectors.is_empty().then(|| catalog.pass_over_ignored(&mut chosen)).flatten() {
        cx.ui.notice(&warning);
    }
    let by_name = BTreeMap::from_iter(chosen.into_iter().map(|skill| (&skill.name, skill)));
    let chosen = Vec::from_iter(by_name.into_iter().map(|(name, skill)| (skill, name)));
    let mut skills = Vec::new();
    for ((skill, _), package) in chosen.iter().zip(catalog.packages(&chosen)?) {
        skills.push(Published { name: skill.name.clone(), folder: skill.folder(), package: package? });
    }
    Ok(Publication { root: local_root(cx, &catalog), skills })
}

/// Here, `skills/pdf` is a folder before it is a repository.
fn folder_first(cx: &Context<'_>, typed: &str) -> String {
    let near = cx.absolute(Path::new(typed));
    if near.exists() { near.display().to_string() } else { typed.to_owned() }
}

fn local_root(cx: &Context<'_>, catalog: &Catalog) -> Option<PathBuf> {
    match (&catalog.snapshot.source.location, &catalog.snapshot.commit) {
        (Location::Local(path), None) => Some(cx.scope.locate(path)).filter(|path| path.is_dir()),
        _ => None,
    }
}

/// What a signature is for.
#[derive(Debug, Clone, Copy)]
pub enum Signed<'a> {
    /// These skills, or with none all.
    Skills(&'a [String]),
    Plugin(&'a str),
}

fn read_signed(cx: &Context<'_>, typed: &str, signed: Signed<'_>) -> Result<Publication> {
    let name = match signed {
        Signed::Skills(skills) => return read_publication(cx, typed, skills),
        Signed::Plugin(name) => SkillName::from_words(name)?,
    };
    let workspace = cx.open_to_read()?;
    let (catalog, _) = read_offers(cx, &workspace, &folder_first(cx, typed), &[])?;
    let package = resolver(cx, &workspace).fetcher.plugin(&catalog, &name, &Selector::Plugin(name.clone()), None)?;
    let root = local_root(cx, &catalog).filter(|_| package.pin.from.is_none());
    Ok(Publication { root, skills: vec![Published { name, folder: package.pin.path.clone(), package }] })
}

/// Who has signed each skill of the source `typed`.
pub fn signatures(cx: &Context<'_>, typed: &str, signed: Signed<'_>) -> Result<Vec<SignedSkill>> {
    Ok(read_signed(cx, typed, signed)?
        .skills
        .iter()
        .map(|skill| SignedSkill::of(skill, &skill.package.source))
        .collect())
}

/// Signs each skill in the folder `typed`. The skills of a bundle share its signature.
pub fn sign(
    cx: &Context<'_>,
    typed: &str,
    signed: Signed<'_>,
    key: &Path,
    write: WriteMode,
) -> Result<(Vec<SignedSkill>, Written)> {
    let key = cx.absolute(key);
    let Publication { root, skills } = read_signed(cx, typed, signed)?;
    if !key.is_file() {
        return Err(err!(NoKey, "there is no key at {}", key.display()).hint("`ssh-keygen -t ed25519` makes one"));
    }
    let root = root.ok_or_else(|| {
        err!(Usage, "`{}` is not a folder", public_url::redact(typed))
            .hint("sign the skill's folder, and then pack or commit it")
    })?;
    let mut edits = BTreeMap::new();
    let mut all = Vec::new();
    for skill @ Published { name, folder, package } in &skills {
        if real_path(&key).starts_with(root.join(folder)) {
            return Err(err!(Usage, "the key is inside `{name}`, and would be published with it").hint("move it out"));
        }
        skill.require_sound()?;
        let mut tree = Folder::clone(&package.source);
        let file = RelPath::new(signature::FILE)?;
        let known = edits.get(&folder.join(&file)).cloned().flatten();
        let signature = known.map_or_else(|| signature::sign(&tree, &key), Ok)?;
        signature::verify(&tree, &signature)?;
        tree.files.insert(file.clone(), signature.clone());
        edits.insert(folder.join(&file), Some(signature));
        all.push(SignedSkill::of(skill, &tree));
    }
    Ok((all, file_writer(cx, write)?.write("sign", moves(&root, edits)?)?))
}

/// The skills of `catalog`. A site inside it is an earlier `pack`'s output, and counts only if there is nothing else.
fn without_sites(catalog: &Catalog) -> Vec<&Candidate> {
    let (in_sites, others): (Vec<_>, Vec<_>) =
        catalog.skills().partition(|skill| skill.path.as_str().contains(SITE_FOLDER));
    if others.is_empty() { in_sites } else { others }
}
