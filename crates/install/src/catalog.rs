//! Finds the skills in a source, and settles which one owns each name.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;
use skillhold_model::capability::BUNDLE_KEY;
use skillhold_model::text::some_of;
use skillhold_model::{Code, Digest, Error, RelPath, Result, SKILL_MD, SkillFile, SkillName, did_you_mean, limits};
use skillhold_store::Folder;
use unicode_normalization::UnicodeNormalization;

use crate::rank::{Rank, Ranking};
use crate::source::{Entry, Node, Snapshot};
use crate::{Package, Problem, Selector, bundles};

/// One readable skill in a source.
#[derive(Debug)]
pub struct Candidate {
    pub name: SkillName,
    pub description: String,
    pub path: RelPath,
    /// The bundle that it was compiled from, by us or by its author.
    pub(crate) bundle_id: Option<String>,
    /// If we compiled it: the skill. Its source tree is then the bundle, and its path is inside that.
    pub(crate) compiled: Option<Arc<Folder>>,
    pub(crate) files: Vec<(RelPath, Entry)>,
    /// What was left out of it, and why.
    pub(crate) notes: Vec<String>,
}

impl Candidate {
    /// The folder of the source that is its source tree.
    pub fn folder(&self) -> RelPath {
        self.path.parent().filter(|_| self.compiled.is_some()).unwrap_or_else(|| self.path.clone())
    }
}

/// A skill that another of the same name stands for.
#[derive(Debug, Clone, Serialize)]
pub struct Copy {
    pub name: SkillName,
    pub path: RelPath,
    /// The path of the one that was preferred.
    pub of: RelPath,
    pub identical: bool,
}

#[derive(Debug)]
pub struct Catalog {
    pub snapshot: Snapshot,
    /// Every readable skill, by path.
    candidates: BTreeMap<RelPath, Candidate>,
    /// The path of the skill that owns each name.
    owners: BTreeMap<SkillName, RelPath>,
    pub copies: Vec<Copy>,
    pub problems: Vec<Problem>,
    /// What was left out of the source outside any skill, for when no skill is found.
    strays: Vec<String>,
    /// The files of each skill whose `SKILL.md` does not parse.
    unreadable: Vec<(RelPath, Vec<(RelPath, Entry)>)>,
}

impl Catalog {
    pub fn read(snapshot: Snapshot) -> Result<Self> {
        let subpath = within_wrapper(&snapshot, &snapshot.source.subpath);
        let flat = snapshot.listing.flatten(&subpath)?;
        let top = &if subpath.is_root() { snapshot.top.clone() } else { subpath };
        let ranking = Ranking::read(&snapshot, top)?;
        let mut heads = read_heads(&snapshot, &flat)?;
        let is_free = |folder: &RelPath| {
            !heads.contains_key(folder) && !folder.ancestors().any(|outer| heads.contains_key(outer))
        };
        let bundles = Vec::from_iter(bundles::folders(&flat, top).into_iter().filter(is_free));
        heads.extend(bundles.iter().map(|folder| (folder.clone(), Ok(Head::default()))));
        let Gathered { mut drafts, strays, unread } = gather(flat, heads);
        let bundles = Vec::from_iter(bundles.iter().filter_map(|folder| drafts.remove_entry(folder)));

        let (candidates, owners) = (BTreeMap::new(), BTreeMap::new());
        let (copies, problems) = (Vec::new(), unread);
        let unreadable = drafts
            .iter()
            .filter(|(_, draft)| draft.head.is_err() && draft.refusal.is_none() && check_files(&draft.files).is_ok());
        let unreadable = unreadable.map(|(path, draft)| (path.clone(), draft.files.clone())).collect();
        let mut catalog = Self { snapshot, candidates, owners, copies, problems, strays, unreadable };
        let mut claims: BTreeMap<SkillName, Vec<(Rank, RelPath)>> = BTreeMap::new();
        let title = catalog.title();
        let mut finished: Vec<_> =
            drafts.into_par_iter().map(|(path, draft)| (path.clone(), draft.finish(path, &title))).collect();
        for (folder, Draft { files, refusal, .. }) in bundles {
            let compiled = refusal
                .map_or_else(|| check_files(&files), Err)
                .and_then(|()| bundles::candidates(&catalog.snapshot, &folder, files));
            bundles::admit(&mut finished, folder == *top, folder, compiled);
        }
        for (path, (name, candidate)) in finished {
            // A skill that cannot be read still claims its name, or a stale copy would stand in.
            if let Some(name) = &name {
                claims.entry(name.clone()).or_default().push((ranking.of(&path), path.clone()));
            }
            match candidate {
                Ok(candidate) => drop(catalog.candidates.insert(path, candidate)),
                Err(error) => catalog.problems.push(Problem { name, paths: vec![path], error }),
            }
        }
        let contested = claims.values().filter(|claims| claims.len() > 1).flatten();
        let digests = catalog.digests(contested.map(|(_, path)| path))?;
        for (name, claims) in claims {
            catalog.settle(name, claims, &digests);
        }
        Ok(catalog)
    }

    fn title(&self) -> String {
        let folder = self.snapshot.folder.as_deref().and_then(Path::file_name);
        folder.map_or(self.snapshot.source.title().into(), |name| name.to_string_lossy().into_owned())
    }

    fn digests<'a>(&self, paths: impl Iterator<Item = &'a RelPath>) -> Result<HashMap<RelPath, Digest>> {
        let rivals: Vec<&Candidate> = paths.filter_map(|path| self.candidates.get(path)).collect();
        let lists: Vec<_> = rivals.iter().map(|rival| rival.files.as_slice()).collect();
        let folders = rivals.iter().zip(self.snapshot.folders(&lists)?);
        folders.map(|(rival, folder)| Ok((rival.path.clone(), folder?.digest()))).collect()
    }

    fn settle(&mut self, name: SkillName, mut claims: Vec<(Rank, RelPath)>, digests: &HashMap<RelPath, Digest>) {
        let readable = |path: &RelPath| self.candidates.contains_key(path);
        claims.sort_by_key(|(rank, path)| (*rank, !readable(path), path.parts().count()));
        let Some((best, first)) = claims.first().cloned() else { return };
        claims.retain(|(_, path)| readable(path));

        let mut seen = BTreeSet::new();
        let finalists = claims.iter().filter(|(rank, path)| *rank == best && seen.insert(digests.get(path)));
        let finalists: Vec<RelPath> = finalists.map(|(_, path)| path.clone()).collect();
        for (_, path) in claims.into_iter().filter(|(_, path)| !finalists.contains(path)) {
            let twin = finalists.iter().find(|finalist| digests.get(*finalist) == digests.get(&path));
            let (of, identical) = (twin.unwrap_or(&first).clone(), twin.is_some());
            self.copies.push(Copy { name: name.clone(), path, of, identical });
        }
        match finalists.len() {
            0 => {}
            1 => drop(self.owners.insert(name, first)),
            _ => self.problems.push(tie(name, finalists)),
        }
    }

    /// The skills that a plain `add` installs, by name.
    pub fn skills(&self) -> impl Iterator<Item = &Candidate> {
        self.owners.values().filter_map(|path| self.candidates.get(path))
    }

    /// The name, the path and the files of each of `chosen`. With none, of every skill whose files can be had,
    /// whether or not it could be installed.
    pub fn contents(&self, chosen: &[&Candidate]) -> Result<Vec<(String, RelPath, Arc<Folder>)>> {
        let skills = if chosen.is_empty() { Vec::from_iter(self.candidates.values()) } else { chosen.to_vec() };
        let skills =
            skills.into_iter().map(|skill| (skill.name.to_string(), &skill.path, &skill.files, skill.compiled.clone()));
        let name = |path: &RelPath| if path.is_root() { self.title() } else { path.file_name().to_owned() };
        let others =
            self.unreadable.iter().filter(|_| chosen.is_empty()).map(|(path, files)| (name(path), path, files, None));
        let all = Vec::from_iter(skills.chain(others));
        let folders = self.snapshot.folders(&Vec::from_iter(all.iter().map(|(.., files, _)| files.as_slice())))?;
        let read = |((name, path, _, compiled), folder): ((String, &RelPath, _, Option<_>), Result<Folder>)| {
            Ok((name, path.clone(), compiled.map_or_else(|| folder.map(Arc::new), Ok)?))
        };
        all.into_iter().zip(folders).map(read).collect()
    }

    /// Fails if the source holds nothing that even looks like a skill.
    pub fn require_skills(&self) -> Result<()> {
        if !self.owners.is_empty() || !self.problems.is_empty() {
            return Ok(());
        }
        let message = format!("there is no {SKILL_MD} in {}", self.snapshot.source);
        let hint = match self.strays.as_slice() {
            [] => "check the path; a skill is a folder with a SKILL.md in it".to_owned(),
            strays => some_of(strays, 3),
        };
        Err(Error::new(Code::NotFound, message).hint(hint))
    }

    /// The skill that `selector` means, or why it cannot be had.
    pub fn find(&self, selector: &Selector) -> Result<&Candidate> {
        let path = match selector {
            Selector::Name(name) => self.owners.get(name).cloned(),
            Selector::Path(path) => {
                let below = within_wrapper(&self.snapshot, &self.snapshot.source.subpath).join(path);
                let known = |path: &RelPath| self.candidates.contains_key(path);
                Some(within_wrapper(&self.snapshot, path)).filter(known).or(Some(below))
            }
        };
        let concerns = |problem: &&Problem| match selector {
            Selector::Name(name) => problem.name.as_ref() == Some(name),
            Selector::Path(wanted) => problem.paths.iter().any(|own| own == wanted || Some(own) == path.as_ref()),
        };
        if let Some(found) = path.as_ref().and_then(|path| self.candidates.get(path)) {
            return Ok(found);
        }
        let missing =
            || Error::new(Code::NotFound, format!("there is no skill `{selector}` in {}", self.snapshot.source));
        Err(self.problems.iter().rfind(concerns).map_or_else(missing, |problem| problem.error.clone()))
    }

    /// Like [`Catalog::find`] for what a person typed, who may also mean a skill's folder, or a name that it has had.
    pub fn find_typed(&self, selector: &Selector) -> Result<&Candidate> {
        self.find(selector).or_else(|error| {
            if error.code != Code::NotFound {
                return Err(error);
            }
            let typed = selector.to_string();
            let mut alike = self.candidates.values().filter(|skill| skill.path.file_name() == typed);
            let hint = did_you_mean(&typed, self.owners.keys().map(SkillName::as_str));
            let hint = hint.unwrap_or_else(|| "`skillhold add SOURCE --list` shows what there is".into());
            if let Some(only) = alike.next().filter(|_| alike.next().is_none()) {
                return Ok(only);
            }
            let heirs = selector.name().and_then(|name| bundles::Succession::of(self).heirs(name, None, None));
            match heirs.map(|heirs| Vec::from_iter(heirs.into_keys())).as_deref() {
                Some([only]) => self.find(&Selector::Name(only.clone())),
                Some(heirs) => Err(error.hint(format!("the source {}", bundles::fate(heirs)))),
                None => Err(error.hint(hint)),
            }
        })
    }

    /// The selector that will find `candidate` again.
    pub fn selector_for(&self, candidate: &Candidate) -> Selector {
        if self.owners.get(&candidate.name) == Some(&candidate.path) {
            Selector::Name(candidate.name.clone())
        } else {
            Selector::Path(candidate.path.clone())
        }
    }

    /// Reads each candidate whole, and makes it ready to install under the name beside it.
    pub fn packages(&self, chosen: &[(&Candidate, &SkillName)]) -> Result<Vec<Result<Package>>> {
        let lists: Vec<_> = chosen.iter().map(|(candidate, _)| candidate.files.as_slice()).collect();
        let folders = self.snapshot.folders(&lists)?;
        let package = |((candidate, name), folder): (&(&Candidate, &SkillName), Result<_>)| {
            let (commit, path) = (self.snapshot.commit.clone(), candidate.path.clone());
            let source = Arc::new(folder?);
            let files = candidate.compiled.clone().unwrap_or_else(|| Arc::clone(&source));
            let mut package = Package::made_of(name, source, &files, commit, path)?;
            package.notes.extend_from_slice(&candidate.notes);
            package.origin = Some(self.snapshot.origin_of(&candidate.path));
            Ok(package)
        };
        Ok(chosen.par_iter().zip(folders).map(package).collect())
    }
}

/// `path`, which people write with or without the folder that wraps an archive.
fn within_wrapper(snapshot: &Snapshot, path: &RelPath) -> RelPath {
    let as_written = path.is_root() || snapshot.listing.under(path).next().is_some();
    if as_written { path.clone() } else { snapshot.top.join(path) }
}

fn tie(name: SkillName, paths: Vec<RelPath>) -> Problem {
    let message = format!("{} different skills are named `{name}`: {}", paths.len(), some_of(&paths, 8));
    let example = paths.first().cloned().map(Selector::Path).map(|path| path.to_string()).unwrap_or_default();
    let hint = format!("choose one by its path, as in `-s {example}`; `--as NAME` lets you have another too");
    let error = Error::new(Code::NameTie, message).hint(hint);
    Problem { name: Some(name), paths, error }
}

/// What a `SKILL.md` says of its skill.
#[derive(Default)]
struct Head {
    name: Option<String>,
    description: String,
    bundle_id: Option<String>,
}

/// Reads every `SKILL.md`, by the folder that it makes a skill.
fn read_heads(snapshot: &Snapshot, flat: &[(RelPath, Node)]) -> Result<BTreeMap<RelPath, Result<Head>>> {
    let (mut heads, mut readable) = (Vec::new(), Vec::new());
    for (path, node) in flat.iter().filter(|(path, _)| path.file_name().eq_ignore_ascii_case(SKILL_MD)) {
        match node {
            Node::File(entry) => match limits::SKILL_MD_BYTES.check(entry.size, "the file") {
                Ok(()) => readable.push((path, entry)),
                Err(error) => heads.push((path, Err(error))),
            },
            Node::LeftOut(why) => heads.push((path, Err(Error::new(Code::UnsafePath, format!("the file {why}"))))),
            Node::Refused(error) => heads.push((path, Err((**error).clone()))),
            Node::Link(_) => {}
        }
    }
    let blobs = snapshot.blobs(&readable.iter().map(|(_, entry)| *entry).collect::<Vec<_>>())?;
    heads.par_extend(readable.par_iter().zip(blobs).map(|((path, _), blob)| {
        let skill = blob.read().map_err(Error::from).and_then(|bytes| SkillFile::parse(&bytes));
        (
            *path,
            skill.map(|skill| Head {
                bundle_id: skill.metadata(BUNDLE_KEY).map(str::to_owned),
                name: skill.name,
                description: skill.description,
            }),
        )
    }));
    // Beside real skills, a `skill.md` that does not read as one is just a document.
    let is_skill = |(path, head): &(&RelPath, Result<Head>)| head.is_ok() || path.file_name() == SKILL_MD;
    if heads.iter().any(is_skill) {
        heads.retain(is_skill);
    }
    let by_folder = |(path, head): (&RelPath, Result<Head>)| {
        (path.parent().unwrap_or_default(), head.map_err(|error| error.in_file(path)))
    };
    Ok(heads.into_iter().map(by_folder).collect())
}

/// A skill whose files are still being gathered.
struct Draft {
    head: Result<Head>,
    files: Vec<(RelPath, Entry)>,
    notes: Vec<String>,
    refusal: Option<Error>,
}

struct Gathered {
    drafts: BTreeMap<RelPath, Draft>,
    strays: Vec<String>,
    /// The places outside any skill that could not be searched.
    unread: Vec<Problem>,
}

/// Gives each file to the nearest skill around it, so that a nested skill is not in the outer.
fn gather(flat: Vec<(RelPath, Node)>, heads: BTreeMap<RelPath, Result<Head>>) -> Gathered {
    let draft = |(path, head)| (path, Draft { head, files: Vec::new(), notes: Vec::new(), refusal: None });
    let mut drafts: BTreeMap<RelPath, Draft> = heads.into_iter().map(draft).collect();
    let (mut strays, mut unread) = (Vec::new(), Vec::new());
    for (path, node) in flat {
        let root = path.ancestors().find_map(|folder| drafts.get_key_value(folder)).map(|(root, _)| root.clone());
        let inner = root.as_ref().and_then(|root| path.relative_to(root));
        match (root.and_then(|root| drafts.get_mut(&root)).zip(inner), node) {
            (Some((draft, inner)), Node::File(entry)) => draft.files.push((inner, entry)),
            (Some((draft, inner)), Node::LeftOut(why)) => draft.notes.push(format!("left out {inner}: it {why}")),
            (Some((draft, _)), Node::Refused(error)) => draft.refusal = Some(error.in_file(path)),
            (None, Node::LeftOut(why)) => strays.push(format!("{path} {why}")),
            (None, Node::Refused(error)) => unread.push(Problem {
                name: None,
                error: error.recode(Code::BadSource).in_file(&path),
                paths: vec![path],
            }),
            _ => {}
        }
    }
    let mut nested: BTreeMap<RelPath, Vec<RelPath>> = BTreeMap::new();
    for path in drafts.keys() {
        if let Some((outer, _)) = path.ancestors().find_map(|folder| drafts.get_key_value(folder)) {
            nested.entry(outer.clone()).or_default().extend(path.relative_to(outer));
        }
    }
    for (outer, inner) in nested {
        let note = format!("left out the skills nested in it, which install apart: {}", some_of(inner, 4));
        drafts.entry(outer).and_modify(|draft| draft.notes.push(note));
    }
    Gathered { drafts, strays, unread }
}

impl Draft {
    /// The skill or its fault, and in either case its name as far as that can be told.
    fn finish(self, path: RelPath, title: &str) -> (Option<SkillName>, Result<Candidate>) {
        let folder = if path.is_root() { title } else { path.file_name() };
        let declared = self.head.as_ref().ok().and_then(|head| head.name.as_deref());
        let file = Path::new(path.as_str()).join(SKILL_MD);
        let name = SkillName::from_words(declared.unwrap_or(folder)).map_err(|e| e.in_file(file.display()));
        let known_as = name.clone().or_else(|_| SkillName::from_words(folder)).ok();
        let candidate = self.head.and_then(|Head { description, bundle_id, .. }| {
            self.refusal.map_or(Ok(()), Err)?;
            check_files(&self.files).map_err(|error| error.in_file(&path))?;
            Ok(Candidate {
                name: name?,
                description,
                path,
                bundle_id,
                compiled: None,
                files: self.files,
                notes: self.notes,
            })
        });
        (known_as, candidate)
    }
}

fn check_files(files: &[(RelPath, Entry)]) -> Result<()> {
    limits::SKILL_FILES.check(files.len(), "the skill")?;
    let size = files.iter().fold(0_u64, |size, (_, entry)| size.saturating_add(entry.size));
    limits::SKILL_BYTES.check(size, "the skill")?;
    // macOS and Windows would keep one of two such files, and the lock would not hold there.
    let mut spellings: HashMap<String, (&str, bool)> = HashMap::new();
    for (path, _) in files {
        for spelling in path.ancestors().map(|folder| (folder, false)).chain([(path.as_str(), true)]) {
            let first = *spellings.entry(spelling.0.to_lowercase().nfc().collect()).or_insert(spelling);
            let message = match (first.0, spelling.0) {
                _ if first == spelling => continue,
                (a, b) if a == b => format!("`{a}` is both a file and a folder"),
                (a, b) => {
                    format!("`{a}` and `{b}` collide: their names differ only by letter case")
                }
            };
            return Err(Error::new(Code::UnsafePath, message).hint("rename one of them in the source"));
        }
    }
    Ok(())
}
