//! `pack` and `sign`. Both read skills as `add` does, so what they cover is what a lock will name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use skillhold_author::pack::{self, Parcel, SITE_FOLDER, SITE_INDEX};
use skillhold_author::signature::{self, Signer};
use skillhold_author::{Tree, bundle};
use skillhold_install::{Candidate, Catalog, Location, Package, Problem, real_path, skill_file};
use skillhold_model::{Class, Code, Digest, Error, RelPath, Result, SkillName};
use skillhold_store::{Folder, Item, Ledger};

use super::bundles::under;
use super::{Write, Written, file_name, moves};
use crate::App;

#[derive(Debug)]
pub struct Pack<'a> {
    pub skills: &'a [String],
    pub out: Option<&'a Path>,
    /// Make a site in `out`, and no archive.
    pub site: bool,
    pub replace: bool,
}

#[derive(Debug, Serialize)]
pub struct Packed {
    pub path: PathBuf,
    /// Of the archive, or of the site's index.
    pub sha256: Digest,
    pub skills: Vec<Signed>,
    pub warnings: Vec<String>,
    #[serde(flatten)]
    pub written: Written,
}

#[derive(Debug, Serialize)]
pub struct Signed {
    pub name: SkillName,
    /// The folder of the source that the signature is in, or would be.
    pub path: RelPath,
    /// What a signature covers: the tree without it.
    pub digest: Digest,
    pub signer: Option<Signer>,
    /// Why its signature does not hold.
    pub fault: Option<String>,
}

impl Signed {
    fn of(name: &SkillName, path: &RelPath, tree: &Folder) -> Self {
        let (signer, fault) =
            signature::signer(tree).map_or_else(|error| (None, Some(error.message)), |signer| (signer, None));
        Self { name: name.clone(), path: path.clone(), digest: signature::digest(tree), signer, fault }
    }

    pub fn trouble(all: &[Self]) -> Option<Class> {
        all.iter().any(|one| one.signer.is_none()).then_some(Class::Finding)
    }
}

/// A skill's name, the folder of the source that is its source tree, and its content.
type Found = (SkillName, RelPath, Package);

/// What `bundle build` would refuse is not published either.
fn require_sound(folder: &RelPath, package: &Package) -> Result<()> {
    let report = (*folder != package.pin.path).then(|| bundle::check(Tree::from(&*package.source)));
    report.map_or(Ok(()), bundle::Report::require_no_error).map_err(under(folder.as_str()))
}

impl App<'_> {
    /// The skills of the source `typed`, or those that `skills` names. One that cannot be read fails all.
    pub(super) fn packages_of(&self, typed: &str, skills: &[String]) -> Result<(Catalog, Vec<Found>)> {
        // Here, `skills/pdf` is a folder before it is a repository.
        let typed = if self.absolute(Path::new(typed)).exists() {
            self.absolute(Path::new(typed)).display().to_string()
        } else {
            typed.to_owned()
        };
        let (catalog, selectors) = self.catalog(&self.open_to_read()?, &typed, skills)?;
        if let Some(Problem { error, .. }) = catalog.problems.first().filter(|_| selectors.is_empty()) {
            return Err(error.clone().or_hint("mend it, or choose the others with `-s`"));
        }
        let chosen = selectors.iter().map(|selector| catalog.find_typed(selector)).collect::<Result<Vec<_>>>()?;
        // A site inside the source is an earlier `pack`'s output.
        let is_source = |skill: &&Candidate| !skill.path.as_str().contains(SITE_FOLDER);
        let has_source = catalog.skills().any(|skill| is_source(&skill));
        let all = Vec::from_iter(catalog.skills().filter(|skill| !has_source || is_source(skill)));
        let chosen = if chosen.is_empty() { all } else { chosen };
        let chosen = Vec::from_iter(
            BTreeMap::from_iter(chosen.into_iter().map(|skill| (&skill.name, (skill, &skill.name)))).into_values(),
        );
        let found = chosen
            .iter()
            .zip(catalog.packages(&chosen)?)
            .map(|((skill, _), package)| Ok((skill.name.clone(), skill.folder(), package?)));
        let found = found.collect::<Result<_>>()?;
        Ok((catalog, found))
    }

    /// Where `catalog` is on this machine, if it is a folder.
    fn real_folder(&self, catalog: &Catalog) -> Option<PathBuf> {
        let Location::Local(path) = &catalog.snapshot.source.location else { return None };
        Some(self.scope.locate(path)).filter(|path| path.is_dir() && catalog.snapshot.commit.is_none())
    }

    pub fn pack(&self, typed: &str, pack: &Pack<'_>, write: Write) -> Result<Packed> {
        let (catalog, found) = self.packages_of(typed, pack.skills)?;
        let root = self.real_folder(&catalog);
        let name = match found.as_slice() {
            [(name, ..)] => name.to_string(),
            _ => root.as_deref().map_or("skills".into(), file_name),
        };
        let shown = match pack.out {
            out if pack.site => out.unwrap_or(Path::new("")).join(SITE_FOLDER),
            Some(out) if !self.absolute(out).is_dir() && !out.to_string_lossy().ends_with('/') => out.to_owned(),
            out => out.unwrap_or(Path::new("")).join(format!("{name}.zip")),
        };
        let path = real_path(&self.absolute(&shown));

        let (mut parcels, mut skills, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for (name, folder, package) in found {
            // A bundle is packed as the skills that it compiles to, and anything else as it is.
            let is_compiled = folder != package.pin.path;
            require_sound(&folder, &package)?;
            let tree = if is_compiled { &package.installed } else { &package.source };
            let is_output =
                |inner: &RelPath| root.as_ref().is_some_and(|root| root.join(folder.join(inner)).starts_with(&path));
            let files = Folder::from_iter(tree.files.clone().into_iter().filter(|(inner, _)| !is_output(inner)));
            let signed = Signed::of(&name, &folder, &files);
            if !is_compiled && root.as_ref().is_some_and(|root| path.starts_with(root.join(&folder))) {
                warnings.push(format!(
                    "{} is inside `{name}`; move it out, or it counts as one of the skill's files",
                    shown.display()
                ));
            }
            warnings.extend(
                pack::secrets(&files).map(|path| format!("{name}: {path} is packed too, and may hold a secret")),
            );
            if let Some(fault) = &signed.fault {
                return Err(Error::new(Code::BadSignature, format!("`{name}` cannot be packed: {fault}"))
                    .hint(format!("sign it again, or delete its {}", signature::FILE)));
            }
            warnings.extend(package.notes.iter().map(|note| format!("{name}: {note}")));
            warnings.extend(
                (!package.repairs.is_empty())
                    .then(|| format!("{name}: some hosts will drop it; `skillhold check --fix` mends that")),
            );
            if is_compiled && package.source.files.contains_key(signature::FILE) {
                warnings.push(format!(
                    "{name}: the bundle's signature does not cover its build; build it, sign that, and pack it"
                ));
            }
            parcels.push(Parcel { name, description: skill_file(&files)?.description, files: Arc::new(files) });
            skills.push(signed);
        }
        let desk = self.desk(write)?;
        let before = Item::read(&path)?;
        let (sha256, after) = if pack.site {
            let site = pack::site(&parcels)?;
            (site.files.get(SITE_INDEX).map_or(site.digest(), |index| index.digest), Item::Folder(Arc::new(site)))
        } else {
            pack::archive(&parcels, &file_name(&path)).map(|file| (file.digest, Item::File(file)))?
        };
        let is_ours = match &before {
            Item::Folder(site) => pack.site && pack::is_untouched(site),
            _ => before.is_absent() || before.content() == after.content() || self.has_packed(&before)?,
        };
        if !pack.replace && !is_ours {
            return Err(Error::new(
                Code::Unmanaged,
                format!("{} has something that `pack` did not write", shown.display()),
            )
            .hint("`--replace` replaces it, undoably"));
        }
        Ok(Packed { path: shown, sha256, skills, warnings, written: desk.write("pack", vec![(path, before, after)])? })
    }

    /// Whether the history shows that `pack` wrote `item`.
    fn has_packed(&self, item: &Item) -> Result<bool> {
        let operations = Ledger::open(&self.settings.folders.data)?.operations(&self.scope.key())?;
        let packs = operations.iter().filter(|(_, operation)| operation.command == "pack");
        let content = item.content();
        Ok(packs.flat_map(|(_, operation)| &operation.changes).any(|change| change.after == content))
    }

    /// Who has signed each skill of the source `typed`.
    pub fn signatures(&self, typed: &str, skills: &[String]) -> Result<Vec<Signed>> {
        Ok(self
            .packages_of(typed, skills)?
            .1
            .iter()
            .map(|(name, folder, package)| Signed::of(name, folder, &package.source))
            .collect())
    }

    /// Signs each skill in the folder `typed`. The skills of a bundle share its signature.
    pub fn sign(&self, typed: &str, skills: &[String], key: &Path, write: Write) -> Result<(Vec<Signed>, Written)> {
        let (key, (catalog, found)) = (self.absolute(key), self.packages_of(typed, skills)?);
        if !key.is_file() {
            return Err(Error::new(Code::NoKey, format!("there is no key at {}", key.display()))
                .hint("`ssh-keygen -t ed25519` makes one"));
        }
        let not_here = || {
            Error::new(Code::Usage, format!("`{typed}` is not a folder"))
                .hint("sign the skill's folder, and then pack or commit it")
        };
        let root = self.real_folder(&catalog).ok_or_else(not_here)?;
        let (mut edits, mut all) = (BTreeMap::new(), Vec::new());
        for (name, folder, package) in found {
            if real_path(&key).starts_with(root.join(&folder)) {
                return Err(Error::new(
                    Code::Usage,
                    format!("the key is inside `{name}`, and would be published with it"),
                )
                .hint("move it out"));
            }
            require_sound(&folder, &package)?;
            let (mut tree, file) = (Folder::clone(&package.source), RelPath::new(signature::FILE)?);
            let known = edits.get(&folder.join(&file)).cloned().flatten();
            let signature = known.map_or_else(|| signature::sign(&tree, &key), Ok)?;
            signature::verify(&tree, &signature)?;
            tree.files.insert(file.clone(), signature.clone());
            edits.insert(folder.join(&file), Some(signature));
            all.push(Signed::of(&name, &folder, &tree));
        }
        Ok((all, self.desk(write)?.write("sign", moves(&root, edits)?)?))
    }
}
