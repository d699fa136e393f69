//! Puts the content that Git LFS keeps in the place of its pointers.

use std::collections::{BTreeMap, BTreeSet};

use skillhold_model::{Code, Digest, Error, RelPath, Result, err, limits};
use skillhold_store::{File, Folder};

use super::mirror::Pointer;
use super::snapshot::GitFiles;
use super::tree::Tree;
use super::{Bytes, FileEntry, ListingNode, Snapshot};
use crate::network::web_url;

/// The number of the tree that has each pointer, and what it says, by the digest of its own text.
type Pointers = BTreeMap<Digest, (usize, Pointer)>;

impl Snapshot {
    /// Whether the user does without such content where no lock asks for it.
    pub(crate) fn skips_large_files(&self) -> bool {
        self.git.as_ref().is_none_or(|git| git.skips_lfs)
    }

    /// Gives each of `folders`, which were read from this snapshot, the content of its pointers, and says whether it had
    /// any. All are fetched together, and one that cannot be had affects only its own folder.
    pub(crate) fn fill_large_files(&self, folders: Vec<&mut Folder>) -> Vec<Result<bool>> {
        let Some(git) = &self.git else { return vec![Ok(false); folders.len()] };
        let pointers = match self.pointers_in(git, &folders) {
            Ok(pointers) if pointers.is_empty() => return vec![Ok(false); folders.len()],
            pointers => pointers,
        };
        let pointer_of = |file: &File| pointers.as_ref().ok()?.get(&file.digest).copied();
        // A pointer says how large its content is, so nothing past the limit is fetched.
        let check = |folder: &Folder| {
            let sizes =
                folder.files.values().map(|file| pointer_of(file).map_or(file.blob.size(), |(_, one)| one.size));
            limits::SKILL_BYTES.check(sizes.fold(0, u64::saturating_add), "the skill")
        };
        let mut wanted = BTreeMap::<usize, BTreeSet<Pointer>>::new();
        let fitting = folders.iter().filter(|folder| check(folder).is_ok());
        for (number, pointer) in fitting.flat_map(|folder| folder.files.values()).filter_map(pointer_of) {
            wanted.entry(number).or_default().insert(pointer);
        }
        let mut contents = BTreeMap::new();
        for (number, tree) in git.trees.iter().enumerate() {
            let pointers = wanted.remove(&number).unwrap_or_default();
            contents.extend(self.contents_of(tree, pointers).into_iter().map(|(one, blob)| ((number, one), blob)));
        }
        let fill = |folder: &mut Folder| {
            if let (Err(error), true) = (&pointers, has_pointer(git, folder)) {
                return Err(error.clone());
            }
            check(folder)?;
            let mut has_any = false;
            for (path, file) in &mut folder.files {
                let Some(((_, pointer), blob)) = pointer_of(file).and_then(|one| contents.get_key_value(&one)) else {
                    continue;
                };
                let blob = blob.clone().map_err(|error| Error {
                    message: format!("{path} is kept in Git LFS, and cannot be had: {}", error.message),
                    ..error
                })?;
                *file = File { digest: pointer.digest, blob, ..file.clone() };
                has_any = true;
            }
            Ok(has_any)
        };
        folders.into_iter().map(fill).collect()
    }

    /// The files of `folders` that are written as pointers, and that their repository's attributes declare as such.
    fn pointers_in(&self, git: &GitFiles, folders: &[&mut Folder]) -> Result<Pointers> {
        let mut pointers = Pointers::new();
        for (number, tree) in git.trees.iter().enumerate() {
            let digests = folders.iter().flat_map(|folder| folder.files.values().map(|file| file.digest));
            let by_id = digests.filter_map(|digest| tree.pointer(&digest).map(|(id, one)| (id, (digest, one))));
            let by_id = BTreeMap::from_iter(by_id);
            if by_id.is_empty() {
                continue;
            }
            let files = self.listing.under(&tree.at).filter_map(|(path, node)| match node {
                ListingNode::File(FileEntry { bytes: Bytes::Object(own, id), .. }) if *own == number => {
                    Some((path.relative_to(&tree.at)?, id))
                }
                _ => None,
            });
            let files = Vec::from_iter(files);
            let found = Vec::from_iter(files.iter().filter_map(|(path, id)| Some((path, by_id.get(*id)?))));
            let is_setting = |file: &RelPath| {
                let is_above = |folder| found.iter().any(|(path, _)| path.is_under(&folder));
                matches!(file.file_name(), ".gitattributes" | ".lfsconfig") && file.parent().is_some_and(is_above)
            };
            tree.fetch(&files.iter().filter(|(path, _)| is_setting(path)).map(|(_, id)| id.as_str()).collect(), None)?;
            let kept = tree.mirror.kept_in_lfs(&tree.commit, &Vec::from_iter(found.iter().map(|(path, _)| *path)))?;
            let declared = found.into_iter().filter(|(path, _)| kept.contains(path.as_str()));
            pointers.extend(declared.map(|(_, (digest, pointer))| (*digest, (number, *pointer))));
        }
        Ok(pointers)
    }

    /// The content of each of `pointers`, checked against its size and its SHA-256.
    fn contents_of(&self, tree: &Tree, pointers: BTreeSet<Pointer>) -> Vec<(Pointer, Result<skillhold_store::Blob>)> {
        let cached = Vec::from_iter(pointers.into_iter().map(|one| (one, tree.mirror.large_file(one).transpose())));
        let lacking = BTreeSet::from_iter(cached.iter().filter(|(_, blob)| blob.is_none()).map(|(one, _)| *one));
        let fetched = match lacking.is_empty() {
            true => Ok(()),
            false => self.lfs_server(tree).and_then(|url| tree.mirror.fetch_large_files(&lacking, url.as_deref())),
        };
        let wrong = || Error::new(Code::SourceChanged, "what came has not the size and the SHA-256 of its pointer");
        let content =
            |pointer| tree.mirror.large_file(pointer)?.ok_or_else(|| fetched.clone().err().unwrap_or_else(wrong));
        cached.into_iter().map(|(pointer, blob)| (pointer, blob.unwrap_or_else(|| content(pointer)))).collect()
    }

    /// The server that the repository's `.lfsconfig` names. Nothing else of that file is followed.
    fn lfs_server(&self, tree: &Tree) -> Result<Option<String>> {
        let file = tree.at.follow(".lfsconfig").and_then(|path| self.listing.get(&path));
        let Some(ListingNode::File(FileEntry { bytes: Bytes::Object(_, id), .. })) = file else { return Ok(None) };
        let settings = tree.mirror.settings_in(id)?;
        let value = |key: &str| settings.iter().rfind(|(own, _)| own == key).map(|(_, value)| value.clone());
        match value("lfs.url").or_else(|| value("remote.origin.lfsurl")) {
            Some(url) if web_url(&url).is_none() && !tree.mirror.is_near() => Err(err!(
                BadSource,
                "its .lfsconfig names a server that is not on the web, which a source from elsewhere may not"
            )),
            url => Ok(url),
        }
    }
}

fn has_pointer(git: &GitFiles, folder: &Folder) -> bool {
    folder.files.values().any(|file| git.trees.iter().any(|tree| tree.pointer(&file.digest).is_some()))
}
