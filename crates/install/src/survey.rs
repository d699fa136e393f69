//! Looks at every path that one skill has or should have, and tells whose each thing there is.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use skillhold_model::{Digest, Result, SKILL_MD, SkillName};
use skillhold_store::{Folder, Holding, Item};

use crate::scope::real_path;
use crate::source::{is_committed, tracks};
use crate::{LOCK, Layout, Pin, Request, Scope, State};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tenure {
    /// Nothing, or nothing but leftovers.
    Vacant,
    /// A link to one of the skill's folders.
    Linked,
    /// A copy as it was installed, of this version or of another.
    Clean,
    Edited,
    /// The lock puts the skill here, but this machine did not, and the bytes differ. It is either
    /// a copy that a teammate edited and committed, or something else of the same name.
    Unproven,
    /// Somebody else's.
    Foreign,
}

#[derive(Debug)]
pub struct Spot {
    pub path: PathBuf,
    pub item: Item,
    pub tenure: Tenure,
}

#[derive(Debug)]
pub struct Survey {
    /// Where the skill should be.
    pub layout: Layout,
    pub spots: Vec<Spot>,
    /// The digest of the copy that any edits started from.
    pub base: Option<Digest>,
}

impl Survey {
    /// Surveys a skill that should be as `request` says, or gone. `holding` is what this machine
    /// put in place, and `read` says how closely to look.
    pub fn take(
        scope: &Scope,
        state: &State,
        name: &SkillName,
        request: Option<&Request>,
        holding: Option<&Holding>,
        read: fn(&Path) -> Result<Item>,
    ) -> Result<Self> {
        let layout = request.map(|request| scope.layout(name, request)).unwrap_or_default();
        let locked = state.lock.get(name);
        let by_lock = locked.map(|locked| scope.layout(name, &locked.request)).unwrap_or_default();
        let absolute = |paths: &[PathBuf]| paths.iter().map(|path| scope.recorded(path)).collect();
        let held = holding.map(|holding| Held { folders: absolute(&holding.folders), links: absolute(&holding.links) });
        // Files that were locked as they stood may be edited, so they count only for want of better.
        let pin = locked.map(|locked| &locked.pin).filter(|pin| !pin.unverified || holding.is_none());
        let bases = [holding.map(|holding| holding.base), pin.map(Pin::installed)];
        let claims = Claims { layout: &layout, by_lock, held: held.unwrap_or_default(), bases };

        let spot = |path: &PathBuf| {
            let item = read(path)?;
            Ok(Spot { tenure: claims.judge(path, &item), path: path.clone(), item })
        };
        let paths: BTreeSet<&PathBuf> = layout.paths().chain(claims.paths()).collect();
        let spots: Vec<Spot> = paths.into_iter().map(spot).collect::<Result<_>>()?;
        // When a commit has moved the lock, a folder that git tracks has moved with it.
        let came_with_lock = |spot: &Spot| {
            spot.tenure == Tenure::Edited
                && tracks(&scope.project, &spot.path)
                && is_committed(&scope.project, &scope.file(LOCK))
        };
        let base = match bases {
            [Some(held), Some(locked)] if held != locked && spots.iter().any(came_with_lock) => Some(locked),
            [held, locked] => held.or(locked),
        };
        Ok(Self { layout, spots, base })
    }

    pub fn has(&self, tenure: Tenure) -> bool {
        self.spots.iter().any(|spot| spot.tenure == tenure)
    }
}

#[derive(Default)]
struct Held {
    folders: Vec<PathBuf>,
    links: Vec<PathBuf>,
}

/// All the grounds on which a path can be ours.
struct Claims<'a> {
    layout: &'a Layout,
    by_lock: Layout,
    held: Held,
    bases: [Option<Digest>; 2],
}

impl Claims<'_> {
    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.by_lock.paths().chain(&self.held.folders).chain(&self.held.links)
    }

    fn judge(&self, path: &PathBuf, item: &Item) -> Tenure {
        match item {
            Item::Absent => Tenure::Vacant,
            Item::Link(target) if self.leads_home(path, target) => Tenure::Linked,
            Item::Folder(folder) if folder.files.is_empty() => Tenure::Vacant,
            // Where git cannot make links, it writes each as a file that holds its target.
            Item::File(file)
                if self
                    .by_lock
                    .links
                    .iter()
                    .any(|(link, target)| link == path && Digest::of(target) == file.digest) =>
            {
                Tenure::Vacant
            }
            Item::Folder(folder) if self.paths().any(|claimed| claimed == path) => {
                if folder.holds_only_litter() {
                    Tenure::Vacant
                } else if self.bases.contains(&Some(folder.digest_without_litter())) {
                    Tenure::Clean
                } else if self.held.folders.contains(path) {
                    Tenure::Edited
                } else if self.by_lock.folders.contains(path) {
                    Tenure::Unproven
                } else {
                    Tenure::Foreign
                }
            }
            _ => Tenure::Foreign,
        }
    }

    fn leads_home(&self, link: &Path, target: &str) -> bool {
        let named = link.with_file_name(target);
        let Some((parent, name)) = named.parent().zip(named.file_name()) else { return false };
        let is_ours = |path: &PathBuf| {
            [&self.layout.folders, &self.by_lock.folders, &self.held.folders].iter().any(|all| all.contains(path))
        };
        let planned = self.layout.links.iter().any(|(path, own)| path == link && own == target);
        planned || is_ours(&real_path(parent).join(name))
    }
}

/// Whether `folder` is an edited `base`, and not another skill of the same name: it has half of the
/// other files intact, or a third of the lines of the `SKILL.md`. Any two skills may share a licence.
pub(crate) fn resembles(base: &Folder, folder: &Folder) -> Result<bool> {
    let is_telling =
        |name: &str| !["licen", "notice", "copying"].iter().any(|word| name.to_lowercase().starts_with(word));
    let telling: Vec<_> =
        base.files.iter().filter(|(path, file)| file.blob.size() > 0 && is_telling(path.file_name())).collect();
    let intact = telling.iter().filter(|(path, file)| folder.files.get(*path) == Some(file)).count();
    if intact > 0 && intact * 2 + 1 >= telling.len() {
        return Ok(true);
    }
    let lines = |folder: &Folder| -> Result<HashSet<String>> {
        let bytes = folder.files.get(SKILL_MD).map(|file| file.blob.read()).transpose()?.unwrap_or_default();
        let says_something = |line: &&str| !matches!(*line, "" | "---") && !line.starts_with("name:");
        Ok(String::from_utf8_lossy(&bytes).lines().map(str::trim).filter(says_something).map(str::to_owned).collect())
    };
    let original = lines(base)?;
    Ok(original.intersection(&lines(folder)?).count() * 3 >= original.len())
}
