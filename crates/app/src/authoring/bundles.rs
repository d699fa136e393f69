//! Starting a bundle, taking its sources in, stepping its capabilities on, and building it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;
use skillhold_author::bundle::lifecycle::{Outcome, Step};
use skillhold_author::bundle::start::Start;
use skillhold_author::bundle::{self, Bundle, Language, Shape};
use skillhold_author::source::{self, Chunk, Ingested};
use skillhold_author::{Edits, Finding, Rule, Tree, check};
use skillhold_install::{Compiled, Customs, real_path, skill_file};
use skillhold_model::capability::{BUNDLE_FILE, CapabilityId};
use skillhold_model::text::{count, some_of};
use skillhold_model::{Code, Digest, Error, Origin, Result, SkillName, limits};
use skillhold_store::{Folder, disk};

use super::check::checked_bundle;
use super::{Check, Checked, Write, Written, file_name, moves, new_files};
use crate::App;

#[derive(Debug)]
pub struct Build<'a> {
    pub out: &'a Path,
    /// `None` takes the one that is recommended.
    pub shape: Option<Shape>,
    pub replace: bool,
    pub check: Check,
}

#[derive(Debug, Default, Serialize)]
pub struct Built {
    /// `None` if the bundle did not pass.
    pub shape: Option<Shape>,
    pub recommended_shape: Option<Shape>,
    pub reason: Option<String>,
    pub skills: Vec<BuiltSkill>,
    pub warnings: Vec<String>,
    pub passed: bool,
    pub findings: Vec<Finding>,
    #[serde(flatten)]
    pub written: Written,
}

#[derive(Debug, Serialize)]
pub struct BuiltSkill {
    pub name: SkillName,
    pub path: PathBuf,
    pub digest: Digest,
}

#[derive(Debug, Serialize)]
pub struct Stepped {
    #[serde(flatten)]
    pub outcome: Outcome,
    #[serde(flatten)]
    pub written: Written,
}

#[derive(Debug, Serialize)]
pub struct Ingestion {
    pub sources: Vec<Ingested>,
    pub revisit: BTreeSet<CapabilityId>,
    /// Why each is to be revisited.
    pub findings: Vec<Finding>,
    #[serde(flatten)]
    pub written: Written,
}

#[derive(Debug, Serialize)]
pub struct Chunks {
    pub chunks: Vec<Cited>,
}

#[derive(Debug, Serialize)]
pub struct Cited {
    pub source_id: String,
    pub version_id: String,
    #[serde(flatten)]
    pub chunk: Chunk,
    pub cited_by: Vec<SkillName>,
}

/// Compiles a bundle that `add` has come upon. One that is only badly written can still be used.
pub(crate) fn compile(folder: &Folder) -> Result<Compiled> {
    let bundle = Bundle::read(Tree::from(folder))?;
    bundle.require_structure()?;
    let faults = bundle.faults_of_writing();
    let note = |first: &Finding| {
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

/// `error`, whose file is in the folder `shown`.
pub(super) fn under(shown: &str) -> impl Fn(Error) -> Error {
    move |error| Error {
        file: error.file.as_ref().map(|file| Path::new(shown).join(file).display().to_string()),
        ..error
    }
}

impl App<'_> {
    /// Like [`App::folder`], for the bundle that `typed` is, or the only one that it has.
    pub(super) fn bundle_folder(&self, typed: &Path) -> Result<(String, PathBuf, Tree)> {
        let (shown, root, tree) = self.folder(typed)?;
        match check::bundles(&tree).as_slice() {
            all if all.iter().any(|folder| folder.is_root()) => Ok((shown, root, tree)),
            [only] => self.folder(&Path::new(&shown).join(only)),
            [] => Err(Error::new(Code::NotFound, format!("there is no {BUNDLE_FILE} in `{}`", typed.display()))
                .hint("give a bundle's folder; `skillhold bundle new DIR` starts one")),
            all => Err(Error::new(Code::Usage, format!("`{}` has several bundles", typed.display()))
                .hint(format!("name one of {}", some_of(all, 5)))),
        }
    }

    /// Starts a bundle in `typed`: of the skills in the source `from`, or with a capability to fill in.
    pub fn new_bundle(
        &self,
        typed: &Path,
        naming: [Option<&str>; 2],
        language: Option<Language>,
        from: Option<&str>,
        write: Write,
    ) -> Result<Checked> {
        let root = real_path(&self.absolute(typed));
        if root.join(BUNDLE_FILE).exists() {
            return Err(Error::new(Code::Unmanaged, format!("{} is a bundle already", typed.display()))
                .hint("name a new folder"));
        }
        let packages =
            from.map(|from| self.packages_of(from, &[])).transpose()?.map(|(_, all)| all).unwrap_or_default();
        let skills = packages
            .iter()
            .map(|(name, _, package)| Ok((name.clone(), &*package.installed, skill_file(&package.installed)?)));
        // In `.cangjie/capabilities`, it is the project that has a name.
        let folder = root
            .ancestors()
            .map(file_name)
            .find(|name| !["capabilities", ".cangjie", "bundle"].contains(&&**name))
            .unwrap_or_default();
        let ([name, title], skills) = (naming, skills.collect::<Result<_>>()?);
        let folder = SkillName::from_words(&folder.replace(['_', '.'], "-")).map_or(folder, |name| name.to_string());
        let edits = Start { name: name.unwrap_or(&folder), title, language, skills }.files()?;
        let (checked, _) = checked_bundle(Tree::default().with(&edits), &super::prefix(typed));
        let written = self.desk(write)?.write("bundle new", new_files(&root, typed, edits)?)?;
        Ok(Checked { written, ..checked }.judged(&Check::default()))
    }

    /// Cuts each of `files` into chunks. A file is a new version of the source with its name, or with `id`.
    pub fn ingest(&self, typed: &Path, files: &[PathBuf], id: Option<&str>, write: Write) -> Result<Ingestion> {
        let desk = self.desk(write)?;
        let (shown, root, mut tree) = self.bundle_folder(typed)?;
        let (mut sources, mut edits) = (Vec::<Ingested>::new(), Edits::new());
        for file in files {
            let path = self.absolute(file);
            let id = SkillName::from_words(id.unwrap_or(&path.file_stem().unwrap_or_default().to_string_lossy()))
                .map_err(|error| error.recode(Code::Usage))?;
            if sources.iter().any(|other| other.source_id == id) {
                return Err(Error::new(Code::Usage, format!("two of the files would be the source `{id}`"))
                    .hint("ingest them one at a time, each with its own `--id`"));
            }
            let (ingested, own) = self
                .text_of(&path)
                .and_then(|bytes| source::ingest(&tree, &id, &file_name(&path), &bytes))
                .map_err(|error| match error.file {
                    Some(_) => under(&shown)(error),
                    None => error.in_file(file.display()),
                })?;
            tree = tree.with(&own);
            sources.push(ingested);
            edits.extend(own);
        }
        let (Checked { mut findings, revisit, .. }, _) = checked_bundle(tree, &shown);
        findings.retain(|finding| finding.rule == Rule::Revisit);
        Ok(Ingestion { sources, revisit, findings, written: desk.write("bundle ingest", moves(&root, edits)?)? })
    }

    fn text_of(&self, path: &Path) -> Result<Vec<u8>> {
        if path.is_dir() || !path.exists() {
            return Err(Error::new(Code::NotFound, "there is no such file")
                .hint("give Markdown, plain text, an EPUB or subtitles"));
        }
        let bytes = limits::TEXT_BYTES.read(fs_err::File::open(path)?, "the file")?;
        source::is_archive(&bytes).then(|| self.clear_archive(&Origin::local(&real_path(path)))).transpose()?;
        Ok(bytes)
    }

    /// The chunks of each source's newest version, or those of any version that `asked` names by id or by source.
    pub fn chunks(&self, typed: &Path, asked: &[String]) -> Result<Chunks> {
        let (shown, _, tree) = self.bundle_folder(typed)?;
        let (mut citers, mut chunks) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        // A bundle that is half written still has its chunks.
        for one in
            Bundle::read(tree.clone()).iter().flat_map(|bundle| &bundle.capabilities).filter(|one| one.is_active())
        {
            let cited = one
                .source_evidence
                .iter()
                .flat_map(|source| source.chunk_ids.iter().map(|id| (source.source_id.clone(), id.clone())));
            cited.for_each(|key| citers.entry(key).or_default().push(one.slug.clone()));
        }
        let mut missing = BTreeSet::from_iter(asked.iter().map(String::as_str));
        for id in source::ids(&tree) {
            let is_whole = asked.is_empty() || missing.remove(id);
            for (age, version) in source::versions(&tree, id).map_err(under(&shown))?.into_iter().rev().enumerate() {
                for chunk in
                    version.chunks.into_iter().filter(|chunk| missing.remove(&*chunk.id) || (is_whole && age == 0))
                {
                    let cited_by = citers.remove(&(id.to_owned(), chunk.id.clone())).unwrap_or_default();
                    chunks.push(Cited { source_id: id.to_owned(), version_id: version.id.clone(), chunk, cited_by });
                }
            }
        }
        match missing.first() {
            Some(id) => Err(Error::new(Code::NotFound, format!("the bundle has no chunk or source `{id}`"))
                .hint("with no id, this lists them")),
            None if chunks.is_empty() => Err(Error::new(Code::NotFound, "the bundle has no source")
                .hint("`skillhold bundle ingest DIR FILE` takes one in")),
            None => Ok(Chunks { chunks }),
        }
    }

    pub fn step(&self, typed: &Path, command: &str, step: &Step, write: Write) -> Result<Stepped> {
        let desk = self.desk(write)?;
        let (shown, root, tree) = self.bundle_folder(typed)?;
        let mut outcome = Bundle::read(tree).and_then(|bundle| bundle.step(step)).map_err(under(&shown))?;
        let written = desk.write(&format!("bundle {command}"), moves(&root, std::mem::take(&mut outcome.edits))?)?;
        Ok(Stepped { outcome, written })
    }

    pub fn build(&self, typed: &Path, build: &Build<'_>, write: Write) -> Result<Built> {
        let desk = self.desk(write)?;
        let ((shown, root, tree), out) = (self.bundle_folder(typed)?, real_path(&self.absolute(build.out)));
        if out == root
            || ["cards", "book", "sources", "tests"].iter().any(|own| out.starts_with(root.join(own)))
            || out.is_file()
        {
            return Err(Error::new(Code::Usage, format!("`{}` cannot hold a build", build.out.display()))
                .hint("name a folder that is not the bundle's own, such as dist"));
        }
        let (checked, bundle) = checked_bundle(tree, &shown);
        let mut checked = checked.judged(&build.check);
        let Some(bundle) = bundle.filter(|_| checked.passed) else {
            return Ok(Built { findings: checked.findings, ..Built::default() });
        };
        // No `--allow` makes a bundle compile that cannot.
        bundle.require_structure().map_err(under(&shown))?;
        let (recommended, reason) = bundle.recommended_shape();
        let shape = build.shape.unwrap_or(recommended);
        let compiled = bundle.compile(shape).map_err(under(&shown))?;
        let skill = |(name, folder): (&SkillName, &Folder)| BuiltSkill {
            name: name.clone(),
            path: build.out.join(name.as_str()),
            digest: folder.digest(),
        };
        let skills = compiled.skills.iter().map(skill).collect();
        let too_large =
            |(name, folder): (&SkillName, &Folder)| limits::SKILL_FILES.check(folder.files.len(), name.as_str()).err();
        let mut warnings = Vec::from_iter(
            compiled.skills.iter().filter_map(too_large).map(|error| format!("{error}, so `add` will refuse it")),
        );

        let placement = bundle.place_build(compiled, &out, build.replace).map_err(under(&super::prefix(build.out)))?;
        checked.findings.extend(placement.findings.into_iter().map(|finding| finding.under(&shown)));
        let Checked { passed, findings, .. } = checked.judged(&build.check);
        if !passed {
            return Ok(Built { findings, ..Built::default() });
        }
        let mut all =
            Vec::from_iter(placement.moves.into_iter().map(|(name, before, after)| (out.join(name), before, after)));
        if all.iter().any(|(path, ..)| root.starts_with(path)) {
            return Err(Error::new(
                Code::SourceIsDestination,
                "a skill would be built in the place of the bundle itself",
            )
            .hint("choose another `--out`, such as dist"));
        }
        warnings.extend(placement.warnings);
        if disk::can_stage(&root, &root)? {
            all.extend(moves(&root, placement.edits)?);
        } else {
            warnings.push(format!(
                "the bundle cannot be written, so its {} does not record this build",
                bundle::LAST_BUILD
            ));
        }
        let written = desk.write("bundle build", all)?;
        Ok(Built {
            shape: Some(shape),
            recommended_shape: Some(recommended),
            reason: Some(reason),
            skills,
            warnings,
            passed,
            findings,
            written,
        })
    }
}
