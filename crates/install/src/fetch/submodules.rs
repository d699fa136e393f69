//! Git submodules, which are fetched only for a skill that needs them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use skillhold_model::{Error, OrLog, RelPath, Result, err, public_url};
use skillhold_store::Spool;

use super::mirror::{Files, Mirror};
use super::snapshot::GitFiles;
use super::tree::{Interest, Tree};
use super::{Listing, Snapshot};
use crate::{Commit, Source};

pub(super) const GITMODULES: &str = ".gitmodules";
/// A submodule may have submodules, and even be its own.
const MOST_SUBMODULES: usize = 32;

/// The paths of submodules in a source.
pub(crate) type Submodules = BTreeSet<RelPath>;

/// One that has not been fetched.
#[derive(Debug, Clone)]
pub(super) struct Submodule {
    /// The number of the tree that has it.
    holder: usize,
    /// As it is declared.
    url: String,
    commit: Commit,
}

impl Submodule {
    /// Those of the `gitlinks` of `tree` that its file `id` declares, and that a recursive clone would fetch.
    pub(super) fn declared(
        tree: &Tree,
        holder: usize,
        id: &str,
        gitlinks: &[(&RelPath, Commit)],
    ) -> BTreeMap<RelPath, Self> {
        let settings = BTreeMap::from_iter(tree.mirror.settings_in(id).or_log().unwrap_or_default());
        let submodule = |(key, path): (&String, &String)| {
            let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
            let setting = |key: &str| settings.get(&format!("submodule.{name}.{key}"));
            let path = tree.at.join(&RelPath::new(path).ok()?);
            let (_, commit) = gitlinks.iter().find(|(at, _)| **at == path)?;
            let url = setting("url").filter(|_| setting("update").is_none_or(|how| how != "none"))?;
            Some((path, Self { holder, url: url.clone(), commit: commit.clone() }))
        };
        settings.iter().filter_map(submodule).collect()
    }

    fn mirror(&self, holder: &Mirror) -> Result<Mirror> {
        let is_relative = self.url.starts_with("./") || self.url.starts_with("../");
        let url = if is_relative { relative_to(holder.url(), &self.url) } else { Some(self.url.clone()) };
        let url = url.ok_or_else(|| err!(BadSource, "its URL leads out of the host of its repository"))?;
        // It passes the checks that any source must, and is then given to git as its author wrote it.
        let source: Source = if url.starts_with("http") { format!("git+{url}") } else { url.clone() }.parse()?;
        // To git, all that has no colon before its first slash is a path, even `owner/repo` and `example.com/repo`.
        let is_path = url.split('/').next().is_none_or(|first| !first.contains(':'));
        let is_near = is_path || source.is_near();
        if is_near && !holder.is_near() {
            return Err(err!(BadSource, "it is on this machine, and a source from elsewhere may not name that"));
        }
        if is_path && !Path::new(&url).is_absolute() {
            return Err(err!(BadSource, "its URL is a path that starts neither with `./` or `../` nor at the root"));
        }
        Ok(holder.beside(&public_url::of_repository(&url), is_near))
    }
}

/// Git reads such a URL as a path from the repository's own, taken as a folder.
fn relative_to(base: &str, relative: &str) -> Option<String> {
    let path_start = match base.split_once("://") {
        Some((scheme, rest)) => scheme.len() + "://".len() + rest.find('/')?,
        None if base.starts_with('/') => 0,
        None => base.find(':')? + 1,
    };
    let (host, path) = base.split_at_checked(path_start)?;
    let path = path.replace('\\', "/");
    let slash = if path.starts_with('/') { "/" } else { "" };
    Some(format!("{host}{slash}{}", RelPath::new(path.trim_start_matches('/')).ok()?.follow(relative)?.as_str()))
}

impl Snapshot {
    /// The submodules that have been fetched into it.
    pub(crate) fn submodules(&self) -> Submodules {
        self.git.iter().flat_map(|git| git.trees.iter().skip(1)).map(|tree| tree.at.clone()).collect()
    }

    /// The submodules, fetched or not, that `path` is in.
    pub(crate) fn submodules_around(&self, path: &RelPath) -> Submodules {
        let mut all = self.submodules();
        all.extend(self.git.iter().flat_map(|git| git.unfetched.keys().cloned()));
        if all.is_empty() {
            return all;
        }
        let real = self.listing.real_path(path);
        all.retain(|one| real.as_ref().is_some_and(|real| real.is_under(one)));
        all
    }

    /// The unfetched submodules that hold any of what is seen at `path`, by way of any links.
    pub(crate) fn submodules_for(&self, path: &RelPath) -> Submodules {
        let Some(git) = self.git.as_ref().filter(|git| !git.unfetched.is_empty()) else { return Submodules::new() };
        let reached = self.listing.reach(path);
        let overlaps = |submodule: &RelPath, place: &RelPath| {
            let is_inside =
                submodule.relative_to(place).is_some_and(|inner| !inner.parts().any(skillhold_store::is_litter));
            is_inside || place.is_under(submodule)
        };
        git.unfetched.keys().filter(|one| reached.iter().any(|place| overlaps(one, place))).cloned().collect()
    }

    /// The unfetched submodules that stand, or are linked to, under the name of a skill that was asked for and that
    /// `is_found` denies.
    pub(crate) fn submodules_named(&self, is_found: impl Fn(&str) -> bool) -> Submodules {
        let Some(git) = self.git.as_ref().filter(|git| !git.unfetched.is_empty()) else { return Submodules::new() };
        let is_named = |path: &&RelPath| git.interest.names.contains(path.file_name()) && !is_found(path.file_name());
        let named = self.listing.under(&git.interest.top).map(|(path, _)| path).filter(is_named);
        &named.flat_map(|path| self.submodules_around(path)).collect::<Submodules>() - &self.submodules()
    }

    /// The same commit, with the files of exactly the submodules `wanted`.
    pub(crate) fn with_submodules(&self, wanted: &Submodules) -> Result<Self> {
        let Some((git, own)) = self.git.as_ref().and_then(|git| Some((git, git.trees.first()?))) else {
            return Err(err!(BadLock, "{} is no git repository, and has no submodules", self.source));
        };
        let interest = Interest { top: git.interest.top.clone(), ..Interest::default() };
        let tree = Tree::new(own.mirror.clone(), own.commit.clone(), RelPath::default());
        let mut listing = Listing::default();
        let unfetched = tree.list(0, &interest, (&mut listing, &mut Spool::new_in(&git.cache)?), None)?;
        let git =
            GitFiles { trees: vec![tree], unfetched, interest, cache: git.cache.clone(), skips_lfs: git.skips_lfs };
        let mut snapshot = self.with_files(listing, git);
        // An outer one sorts before those inside it.
        wanted.iter().try_for_each(|path| snapshot.fetch_submodule(path))?;
        Ok(snapshot)
    }

    /// Puts the files of the submodule at `path` in its place.
    pub(super) fn fetch_submodule(&mut self, path: &RelPath) -> Result<()> {
        let unknown = || err!(NotFound, "{} has no submodule at {path}", self.source);
        let git = self.git.as_mut().ok_or_else(unknown)?;
        let submodule = git.unfetched.remove(path).ok_or_else(unknown)?;
        if git.trees.len() > MOST_SUBMODULES {
            return Err(err!(LimitExceeded, "the skill is past the limit of {MOST_SUBMODULES} submodules"));
        }
        let explained = |error: Error| {
            let url = public_url::redact(&submodule.url);
            Error { message: format!("the submodule {path} ({url}) cannot be had: {}", error.message), ..error }
        };
        let mirror =
            submodule.mirror(&git.trees.get(submodule.holder).ok_or_else(unknown)?.mirror).map_err(explained)?;
        let commit = mirror.resolve(submodule.commit.as_str(), Files::None, None).map_err(explained)?;
        let tree = Tree::new(mirror, commit, path.clone());
        self.listing.remove(path);
        let into = (&mut self.listing, &mut Spool::new_in(&git.cache)?);
        git.unfetched.extend(tree.list(git.trees.len(), &git.interest, into, None).map_err(explained)?);
        git.trees.push(tree);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_url_stays_on_its_host() {
        for (base, relative, expected) in [
            ("https://git.test/acme/kit.git", "../lib.git", Some("https://git.test/acme/lib.git")),
            ("https://git.test/acme/kit.git", "./lib", Some("https://git.test/acme/kit.git/lib")),
            ("git@git.test:acme/kit.git", "../../other/lib", Some("git@git.test:other/lib")),
            ("file:///srv/kit", "../lib", Some("file:///srv/lib")),
            ("/srv/kit", "../lib", Some("/srv/lib")),
            ("https://git.test/acme/kit.git", "../../../other.test/lib", None),
            ("git@git.test:kit.git", "../../srv/lib", None),
        ] {
            assert_eq!(relative_to(base, relative).as_deref(), expected, "{base} {relative}");
        }
    }
}
