//! The one kind of tree that every source yields, and how links inside it are followed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Bound;

use skillhold_model::{Error, RelPath, limits};
use skillhold_store::{Blob, is_litter};

/// As many links in a row as Linux follows.
const MOST_HOPS: usize = 40;

#[derive(Debug, Clone)]
pub(crate) enum Bytes {
    Here(Blob),
    /// A git object, by the number of its snapshot's tree and its id. It is fetched and read only if a skill needs it.
    Object(usize, String),
}

#[derive(Debug, Clone)]
pub(crate) struct FileEntry {
    pub executable: bool,
    /// 0 for a git object, whose size its snapshot tells once it has been fetched.
    pub size: u64,
    pub bytes: Bytes,
}

#[derive(Debug, Clone)]
pub(crate) enum ListingNode {
    File(FileEntry),
    Link(String),
    /// Not installed, for a reason that completes "left out: it ...".
    LeftOut(String),
    /// A file or a whole folder that belongs to this machine.
    Ignored(IgnoreReason),
    /// Makes the skill that holds it unfit to install.
    Refused(Box<Error>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum IgnoreReason {
    Secret,
    Generated,
    Git,
}

impl fmt::Display for IgnoreReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Secret => "may hold secrets",
            Self::Generated => "tools have generated",
            Self::Git => "git ignores",
        })
    }
}

impl ListingNode {
    pub(crate) fn file(blob: Blob, executable: bool) -> Self {
        Self::File(FileEntry { executable, size: blob.size(), bytes: Bytes::Here(blob) })
    }

    pub(crate) fn refused(error: Error) -> Self {
        Self::Refused(Box::new(error))
    }
}

/// Everything in a source but its folders, which the paths imply.
#[derive(Debug, Default)]
pub(crate) struct Listing(BTreeMap<RelPath, ListingNode>);

impl Listing {
    /// Adds a node under the name that the source gives it. Fails if that name climbs out.
    pub(crate) fn insert(&mut self, name: &[u8], node: ListingNode) -> Result<(), Error> {
        let text = String::from_utf8_lossy(name);
        let path = RelPath::new(&text)?;
        let node = if text.as_bytes() != name {
            ListingNode::LeftOut("has a name that is not UTF-8".into())
        } else if text.contains(|c: char| c.is_control() || c == '\\') {
            ListingNode::LeftOut("has a control character or a backslash in its name".into())
        } else if let Err(error) = limits::PATH_DEPTH.check(path.ancestors().count(), "its path") {
            ListingNode::refused(error)
        } else {
            node
        };
        if !path.is_root() {
            self.0.insert(path, node);
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, path: &RelPath) {
        self.0.remove(path);
    }

    pub(crate) fn get(&self, path: &RelPath) -> Option<&ListingNode> {
        self.0.get(path)
    }

    /// The nodes inside `folder`, at any depth.
    pub(crate) fn under(&self, folder: &RelPath) -> impl Iterator<Item = (&RelPath, &ListingNode)> + use<'_> {
        let prefix = if folder.is_root() { String::new() } else { format!("{}/", folder.as_str()) };
        let from = self.0.range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded));
        from.take_while(move |(path, _)| path.as_str().starts_with(&prefix))
    }

    /// Whether there is a file or a folder at `path`, by way of any links.
    pub(crate) fn has(&self, path: &RelPath) -> bool {
        self.resolve(RelPath::default(), path.as_str()).is_ok_and(|real| match self.get(&real) {
            Some(node) => matches!(node, ListingNode::File(_)),
            None => self.under(&real).next().is_some(),
        })
    }

    /// The file at `path`, by way of any links.
    pub(crate) fn file(&self, path: &RelPath) -> Option<&FileEntry> {
        match self.get(&self.resolve(RelPath::default(), path.as_str()).ok()?)? {
            ListingNode::File(entry) => Some(entry),
            _ => None,
        }
    }

    /// Where `path` leads, by way of any links. Nothing need be there.
    pub(super) fn real_path(&self, path: &RelPath) -> Option<RelPath> {
        self.resolve(RelPath::default(), path.as_str()).ok()
    }

    /// Where `path` leads, and every link that is seen from there on.
    pub(super) fn reach(&self, path: &RelPath) -> BTreeSet<RelPath> {
        let mut reached = BTreeSet::new();
        let mut pending = Vec::from_iter(self.real_path(path));
        while let Some(place) = pending.pop() {
            if reached.insert(place.clone()) {
                let links = self.under(&place).filter(|(_, node)| matches!(node, ListingNode::Link(_)));
                // A link to a folder around it loops, and is left out.
                pending.extend(links.filter_map(|(link, _)| self.real_path(link).filter(|real| !link.is_under(real))));
            }
        }
        reached
    }

    /// The folder that wraps everything else, as in most archives.
    pub(crate) fn wrapper(&self) -> RelPath {
        let first = self.0.keys().next().and_then(|path| path.parts().next());
        let wrapper = first.and_then(|name| RelPath::new(name).ok());
        wrapper.filter(|wrapper| self.under(wrapper).count() == self.0.len()).unwrap_or_default()
    }

    /// What a program would see under `folder`: no litter, and each link that stays inside the
    /// source replaced by what it leads to.
    pub(crate) fn flatten(&self, folder: &RelPath) -> Result<Vec<(RelPath, ListingNode)>, Error> {
        let mut walk = Walk { listing: self, flat: Vec::new(), chain: Vec::new(), budget: 0 };
        let Ok(real) = self.resolve(RelPath::default(), folder.as_str()) else {
            return Ok(Vec::new());
        };
        let mut linked = 0;
        for (path, node) in self.under(&real) {
            let Some(seen_at) = seen_at(path, &real, folder) else { continue };
            let start = walk.flat.len();
            walk.budget = limits::SKILL_FILES.max;
            if let Err(error) = walk.visit(path, node, seen_at.clone()) {
                walk.flat.truncate(start);
                walk.chain.clear();
                walk.flat.push((seen_at, ListingNode::refused(error)));
            }
            linked += limits::SKILL_FILES.max - walk.budget;
            limits::LINKED_ENTRIES.check(linked, "the source")?;
        }
        Ok(walk.flat)
    }

    /// Follows `target` from the folder `at` as the kernel would, but never out of the source.
    fn resolve(&self, mut at: RelPath, target: &str) -> Result<RelPath, &'static str> {
        const LEAVES: &str = "leaves the source";
        let mut pending: Vec<&str> = Vec::new();
        let mut next = Some(target);
        let mut hops = 0;
        loop {
            if let Some(target) = next.take() {
                hops += 1;
                match target {
                    _ if hops > MOST_HOPS => return Err("loops"),
                    _ if target.starts_with('/') => return Err(LEAVES),
                    _ => pending.extend(target.rsplit('/')),
                }
            }
            match pending.pop() {
                None => return Ok(at),
                Some("..") => at = at.parent().ok_or(LEAVES)?,
                Some(name) => {
                    let path = at.join(&RelPath::new(name).map_err(|_| "leads nowhere")?);
                    match self.get(&path) {
                        Some(ListingNode::Link(target)) => next = Some(target),
                        _ => at = path,
                    }
                }
            }
        }
    }
}

/// Where `path`, inside the folder `real`, appears when that folder is seen as `seen`.
fn seen_at(path: &RelPath, real: &RelPath, seen: &RelPath) -> Option<RelPath> {
    let inner = path.relative_to(real).filter(|inner| !inner.parts().any(is_litter))?;
    Some(seen.join(&inner))
}

struct Walk<'a> {
    listing: &'a Listing,
    flat: Vec<(RelPath, ListingNode)>,
    /// The links that are being followed.
    chain: Vec<&'a RelPath>,
    /// How many more nodes the outermost link may lead to: links to folders of links multiply.
    budget: u64,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, path: &'a RelPath, node: &'a ListingNode, seen: RelPath) -> Result<(), Error> {
        let ListingNode::Link(target) = node else {
            self.flat.push((seen, node.clone()));
            return Ok(());
        };
        limits::PATH_DEPTH.check(seen.ancestors().count(), "its path")?;
        self.chain.push(path);
        let listing = self.listing;
        let real = listing.resolve(path.parent().unwrap_or_default(), target).and_then(|real| {
            if self.chain.iter().any(|link| link.is_under(&real)) {
                Err("loops")
            } else if listing.get(&real).is_none() && listing.under(&real).next().is_none() {
                Err("leads nowhere")
            } else {
                Ok(real)
            }
        });
        match real.map(|real| (listing.get(&real), real)) {
            Err(why) => {
                self.flat.push((seen, ListingNode::LeftOut(format!("is a link to `{target}`, which {why}"))));
            }
            Ok((Some(file), _)) => self.flat.push((seen, file.clone())),
            Ok((None, real)) => {
                for (inner, node) in listing.under(&real) {
                    let too_many = || limits::SKILL_FILES.refusal("what this link leads to");
                    self.budget = self.budget.checked_sub(1).ok_or_else(too_many)?;
                    if let Some(seen) = seen_at(inner, &real, &seen) {
                        self.visit(inner, node, seen)?;
                    }
                }
            }
        }
        self.chain.pop();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Flattens `s` of a source in which `a -> b` is a link and anything else a file.
    fn flat(entries: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
        let mut listing = Listing::default();
        for entry in entries {
            let (path, node) = match entry.as_ref().split_once(" -> ") {
                Some((path, target)) => (path, ListingNode::Link(target.into())),
                None => (entry.as_ref(), ListingNode::file(Blob::in_memory(""), false)),
            };
            listing.insert(path.as_bytes(), node).unwrap();
        }
        let flat = listing.flatten(&RelPath::new("s").unwrap()).unwrap();
        let describe = |(path, node): (RelPath, ListingNode)| match node {
            ListingNode::LeftOut(why) => format!("{path} {}", why.rsplit("which ").next().unwrap()),
            ListingNode::Refused(error) => format!("{path} {}", error.message),
            _ => path.to_string(),
        };
        flat.into_iter().map(describe).collect()
    }

    #[test]
    fn links_inside_the_source_become_content() {
        let entries = ["lib/a", "lib/.git/x", "alias -> lib", "s/dir -> ../alias", "s/f -> dir/a", "s2/x"];
        assert_eq!(flat(entries), ["s/dir/a", "s/f"]);
    }

    #[test]
    fn other_links_are_left_out_with_the_reason() {
        let entries =
            ["s/a -> /etc/hosts", "s/b -> ../../up", "s/c -> missing", "s/d -> d", "s/e -> ..", "s/f -> e/../s/a"];
        let leaves = "leaves the source";
        let expected = [leaves, leaves, "leads nowhere", "loops", "loops", leaves];
        assert_eq!(Vec::from_iter(flat(entries).iter().map(|found| &found[4..])), expected);
    }

    #[test]
    fn links_that_multiply_are_refused() {
        let level = |n: usize| (0..10).map(move |i| format!("l{n}/{i} -> ../l{}", n + 1));
        let entries = (0..9).flat_map(level).chain(["l9/leaf".into(), "s/bomb -> ../l0".into()]);
        assert_eq!(flat(entries), ["s/bomb what this link leads to is past the limit of 10,000 files in one skill"]);
    }
}
