//! The skills in a source, and which one owns each name.

mod builds;
mod bundles;
mod completion;
mod neighbours;
pub(crate) mod offers;
mod packaging;
mod rank;
mod search;
mod succession;
mod texts;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use serde::Serialize;
use skillhold_model::text::some_of;
use skillhold_model::{Code, Digest, Error, RelPath, Result, SKILL_MD, SkillName, did_you_mean, err};
use skillhold_store::{File, Folder};

pub use self::offers::PluginOffer;
pub use self::packaging::Extent;
use self::rank::{Precedence, Rank};
use self::search::SkillSearch;
pub(crate) use self::search::is_skill_page;
pub(crate) use self::succession::Succession;
pub use self::succession::{Successors, fate};
use crate::fetch::{FileEntry, IgnoreReason, Snapshot};
use crate::package::MOST_NAMED;
use crate::{Problem, Selector};

/// The files of one skill, by their paths in it. None has been read yet.
pub(crate) type Files = Vec<(RelPath, FileEntry)>;

/// One readable skill in a source.
#[derive(Debug)]
pub struct Candidate {
    pub name: SkillName,
    pub description: String,
    pub path: RelPath,
    /// The bundle that it was compiled from, by us or by its author.
    pub(crate) bundle_id: Option<String>,
    /// If we compiled it: the skill. Its source tree is then the bundle, and its path is inside that.
    compiled: Option<Arc<Folder>>,
    files: Files,
    /// What was left out of it, and why.
    notes: Vec<String>,
    /// What a local folder has of it that belongs to this machine.
    ignored: Vec<(RelPath, IgnoreReason)>,
    /// The skills inside it, by their paths from it.
    pub(crate) nested: Vec<RelPath>,
    /// Whether its publisher marks it as not for others.
    is_internal: bool,
}

impl Candidate {
    /// The folder of the source that is its source tree.
    pub fn folder(&self) -> RelPath {
        self.path.parent().filter(|_| self.compiled.is_some()).unwrap_or_else(|| self.path.clone())
    }
}

/// A skill, or why it cannot be had.
struct FoundSkill {
    path: RelPath,
    /// As far as that can be told.
    name: Option<SkillName>,
    skill: Result<Candidate>,
}

/// A skill that another of the same name stands for.
#[derive(Debug, Clone, Serialize)]
pub struct DuplicateSkill {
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
    pub copies: Vec<DuplicateSkill>,
    pub problems: Vec<Problem>,
    /// What was left out of the source outside any skill, for when no skill is found.
    strays: Vec<String>,
    /// The files of each skill whose `SKILL.md` does not parse.
    unreadable: Vec<(RelPath, Files)>,
    /// The folder that was searched.
    top: RelPath,
    /// One plugin may be described several times. The best description is first.
    offers: Vec<PluginOffer>,
    /// Why each manifest of plugins that does not parse is left out.
    pub unread_manifests: Vec<String>,
    ranking: Precedence,
    /// The paths of each skill that has a build for each host.
    builds: BTreeMap<SkillName, Vec<RelPath>>,
    /// The files outside skills' own folders that have been read.
    shared_files: Mutex<HashMap<RelPath, File>>,
}

/// Whether the file at `path` is among those that are read to tell what a source offers.
pub(crate) fn is_read_first(path: &RelPath) -> bool {
    is_skill_page(path) || offers::manifest_at(path).is_some()
}

impl Catalog {
    pub fn read(snapshot: Snapshot) -> Result<Arc<Self>> {
        let subpath = within_wrapper(&snapshot, &snapshot.source.subpath);
        let flat = snapshot.listing.flatten(&subpath)?;
        let top = &if subpath.is_root() { snapshot.top.clone() } else { subpath };
        let (offers, unread_manifests) = offers::read(&snapshot, top)?;
        let SkillSearch { found, unreadable, strays, unread } = SkillSearch::of(&snapshot, flat, top)?;

        let mut catalog = Self {
            snapshot,
            candidates: BTreeMap::new(),
            owners: BTreeMap::new(),
            copies: Vec::new(),
            problems: unread,
            strays,
            unreadable,
            top: top.clone(),
            ranking: Precedence::new(&offers, top),
            offers,
            unread_manifests,
            builds: BTreeMap::new(),
            shared_files: Mutex::default(),
        };
        let mut claims: BTreeMap<SkillName, Vec<(Rank, RelPath)>> = BTreeMap::new();
        for FoundSkill { path, name, skill } in found {
            // A skill that cannot be read still claims its name, or a stale copy would stand in.
            if let Some(name) = &name {
                claims.entry(name.clone()).or_default().push((catalog.ranking.of(&path), path.clone()));
            }
            match skill {
                Ok(candidate) => drop(catalog.candidates.insert(path, candidate)),
                Err(error) => catalog.problems.push(Problem { name, paths: vec![path], error }),
            }
        }
        let contested = claims.values().filter(|claims| claims.len() > 1).flatten();
        let digests = catalog.digests(contested.map(|(_, path)| path))?;
        for (name, claims) in claims {
            catalog.settle(name, claims, &digests);
        }
        let is_found = |name: &str| {
            let claimed = catalog.problems.iter().filter_map(|problem| problem.name.as_ref());
            catalog.owners.keys().chain(claimed).any(|own| own.as_str() == name)
        };
        match catalog.snapshot.submodules_named(is_found) {
            named if named.is_empty() => Ok(Arc::new(catalog)),
            named => Self::read(catalog.snapshot.with_submodules(&(&named | &catalog.snapshot.submodules()))?),
        }
    }

    fn digests<'a>(&self, paths: impl Iterator<Item = &'a RelPath>) -> Result<HashMap<RelPath, Digest>> {
        let rivals: Vec<&Candidate> = paths.filter_map(|path| self.candidates.get(path)).collect();
        let lists: Vec<_> = rivals.iter().map(|rival| rival.files.as_slice()).collect();
        Ok(rivals.iter().map(|rival| rival.path.clone()).zip(self.snapshot.identities(&lists)?).collect())
    }

    fn settle(&mut self, name: SkillName, mut claims: Vec<(Rank, RelPath)>, digests: &HashMap<RelPath, Digest>) {
        let readable = |path: &RelPath| self.candidates.contains_key(path);
        // A clone has none of those that git ignores, and must settle the name alike.
        if claims.iter().any(|(_, path)| !self.snapshot.ignores(path)) {
            claims.retain(|(_, path)| !self.snapshot.ignores(path));
        }
        claims.sort_by_key(|(rank, path)| {
            (*rank, !readable(path), path.parts().count(), builds::generality(path, &self.top))
        });
        let Some((best, first)) = claims.first().cloned() else { return };
        claims.retain(|(_, path)| readable(path));

        let built = claims.iter().map(|(_, path)| path).filter(|path| builds::host_folder(path, &self.top).is_some());
        let built = Vec::from_iter(built.cloned());
        // Beside a skill that is published elsewhere, these are only the author's own installs.
        let is_built = BTreeSet::from_iter(built.iter().map(|path| digests.get(path))).len() > 1
            && built.iter().any(|path| digests.get(path) == digests.get(&first));
        let is_built =
            is_built && !first.relative_to(&self.top).is_some_and(|inner| inner.as_str().starts_with("skills/"));
        if is_built {
            self.builds.insert(name.clone(), built);
            self.owners.insert(name, first);
            return;
        }
        let mut seen = BTreeSet::new();
        let finalists = claims.iter().filter(|(rank, path)| *rank == best && seen.insert(digests.get(path)));
        let finalists: Vec<RelPath> = finalists.map(|(_, path)| path.clone()).collect();
        for (_, path) in claims.into_iter().filter(|(_, path)| !finalists.contains(path)) {
            let twin = finalists.iter().find(|finalist| digests.get(*finalist) == digests.get(&path));
            let of = twin.unwrap_or(&first).clone();
            self.copies.push(DuplicateSkill { name: name.clone(), path, of, identical: twin.is_some() });
        }
        match finalists.len() {
            0 => {}
            1 => drop(self.owners.insert(name, first)),
            _ => self.problems.push(tie(name, finalists)),
        }
    }

    /// The skill that owns each name, in the order of the names.
    pub fn skills(&self) -> impl Iterator<Item = &Candidate> {
        self.owners.values().filter_map(|path| self.candidates.get(path))
    }

    /// Takes out of `skills`, which nobody has named, those that git ignores, unless that is all of them.
    /// Returns what to tell the user if it takes any.
    pub fn pass_over_ignored(&self, skills: &mut Vec<&Candidate>) -> Option<String> {
        pass_over(skills, "that git ignores", false, |skill| self.snapshot.ignores(&skill.path))
    }

    /// The same for all that their publisher does not mean for others.
    pub fn pass_over_unpublished(&self, skills: &mut Vec<&Candidate>) -> Vec<String> {
        let notes = [
            self.pass_over_ignored(skills),
            pass_over(skills, "that are marked as internal", true, |skill| skill.is_internal),
            pass_over(skills, "that are test fixtures", false, |skill| self.is_fixture(&skill.path)),
        ];
        notes.into_iter().flatten().collect()
    }

    pub fn is_fixture(&self, skill: &RelPath) -> bool {
        self.ranking.is_fixture(skill)
    }

    /// The plugins that the folder which was searched offers, each once.
    pub fn plugins(&self) -> Vec<&PluginOffer> {
        let mut names = BTreeSet::new();
        let listed =
            BTreeSet::from_iter(self.offers.iter().filter(|one| one.entry.is_some()).filter_map(|one| one.folder()));
        let is_offered = |offer: &PluginOffer| match offer.folder() {
            Some(root) => root.is_under(&self.top) && (offer.entry.is_some() || !listed.contains(root)),
            None => self.top == self.snapshot.top || !offer.is_published,
        };
        self.offers.iter().filter(|offer| is_offered(offer) && names.insert(&offer.name)).collect()
    }

    pub(crate) fn find_plugin(&self, name: &SkillName) -> Result<&PluginOffer> {
        let plugins = self.plugins();
        let alias = || self.offers.iter().find(|offer| offer.name == *name && offer.entry.is_none());
        plugins.iter().copied().find(|offer| offer.name == *name).or_else(alias).ok_or_else(|| {
            let near = did_you_mean(name.as_str(), plugins.iter().map(|offer| offer.name.as_str()));
            let as_skill =
                self.owners.contains_key(name).then(|| format!("that is a skill, which `-s {name}` installs"));
            let hint = as_skill.or(self.unread_manifests.first().cloned()).or(near);
            err!(NotFound, "there is no plugin `{name}` in {}", self.snapshot.source)
                .hint(hint.unwrap_or_else(|| "`skillhold add SOURCE --list` shows what there is".into()))
        })
    }

    /// Fails if the source holds nothing that even looks like a skill.
    pub fn require_skills(&self) -> Result<()> {
        if !self.owners.is_empty() || !self.problems.is_empty() {
            return Ok(());
        }
        let message = format!("there is no {SKILL_MD} in {}", self.snapshot.source);
        let hint = match self.strays.as_slice() {
            _ if !self.plugins().is_empty() => {
                let names = some_of(self.plugins().iter().map(|offer| &offer.name), MOST_NAMED);
                format!("it offers plugins, which `--plugin NAME` installs: {names}")
            }
            [] => "check the path; a skill is a folder with a SKILL.md in it".to_owned(),
            strays => some_of(strays, 3),
        };
        Err(Error::new(Code::NotFound, message).hint(hint))
    }

    /// The skill that `selector` means, or why it cannot be had.
    pub fn find(&self, selector: &Selector) -> Result<&Candidate> {
        let path = match selector {
            Selector::Name(name) => self.owners.get(name).cloned(),
            Selector::Plugin(_) => None,
            Selector::Path(path) => {
                let below = within_wrapper(&self.snapshot, &self.snapshot.source.subpath).join(path);
                let known = |path: &RelPath| self.candidates.contains_key(path);
                Some(within_wrapper(&self.snapshot, path)).filter(known).or(Some(below))
            }
        };
        let concerns = |problem: &&Problem| match selector {
            Selector::Plugin(_) => false,
            Selector::Name(name) => problem.name.as_ref() == Some(name),
            Selector::Path(wanted) => problem.paths.iter().any(|own| own == wanted || Some(own) == path.as_ref()),
        };
        if let Some(found) = path.as_ref().and_then(|path| self.candidates.get(path)) {
            return Ok(found);
        }
        let missing = || err!(NotFound, "there is no skill `{selector}` in {}", self.snapshot.source);
        Err(self.problems.iter().rfind(concerns).map_or_else(missing, |problem| problem.error.clone()))
    }

    /// Like [`Catalog::find`] for what a person typed, who may also mean a skill's folder, or a name that it has had.
    pub fn find_typed(self: &Arc<Self>, selector: &Selector) -> Result<&Candidate> {
        self.find(selector).or_else(|error| {
            if error.code != Code::NotFound {
                return Err(error);
            }
            let typed = selector.to_string();
            let mut alike = self.candidates.values().filter(|skill| skill.path.file_name() == typed);
            let is_plugin = self.offers.iter().any(|offer| offer.name.as_str() == typed);
            let hint = is_plugin.then(|| format!("that is a plugin, which `--plugin {typed}` installs"));
            let hint = hint.or_else(|| did_you_mean(&typed, self.owners.keys().map(SkillName::as_str)));
            let hint = hint.unwrap_or_else(|| "`skillhold add SOURCE --list` shows what there is".into());
            if let Some(only) = alike.next().filter(|_| alike.next().is_none()) {
                return Ok(only);
            }
            let successors = selector.name().and_then(|name| Succession::of(self).successors(name, None, None));
            match successors.map(|successors| Vec::from_iter(successors.into_keys())).as_deref() {
                Some([only]) => self.find(&Selector::Name(only.clone())),
                Some(successors) => Err(error.hint(format!("the source {}", fate(successors)))),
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
}

/// Takes the skills that `is_passed` picks out of `skills`. If that is all of them, it does so only if `even_all`.
fn pass_over(
    skills: &mut Vec<&Candidate>,
    which: &str,
    even_all: bool,
    is_passed: impl Fn(&Candidate) -> bool,
) -> Option<String> {
    let (passed, kept): (Vec<&Candidate>, Vec<_>) = skills.iter().partition(|skill| is_passed(skill));
    if passed.is_empty() || (kept.is_empty() && !even_all) {
        return None;
    }
    *skills = kept;
    let paths = some_of(passed.iter().map(|skill| &skill.path), MOST_NAMED);
    Some(format!("left out the skills {which}: {paths}; `-s NAME` takes one"))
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
