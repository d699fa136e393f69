//! Gives a folder the executable bits and the line ends that were lost on its way, so that it has one digest on
//! every system. Windows keeps no such bit, and git there writes CRLF.

use std::path::Path;
use std::sync::Arc;

use skillhold_model::{Digest, OrLog, RelPath, Result, SKILL_MD};
use skillhold_os::modes;

use crate::{Content, File, FileKind, Folder, Item, Store};

/// With more scripts than this, not every combination of their bits is tried.
const MOST_SCRIPTS: usize = 10;
const SCRIPT_EXTENSIONS: [&str; 9] = ["bash", "cjs", "js", "mjs", "pl", "py", "rb", "sh", "ts"];
/// No larger file is taken for text.
const MOST_TEXT_BYTES: u64 = 16 << 20;

impl File {
    fn text_bytes(&self) -> Option<Vec<u8>> {
        (self.blob.size() <= MOST_TEXT_BYTES).then(|| self.blob.read().or_log())?.filter(|bytes| !bytes.contains(&0))
    }

    /// With LF for each CRLF, if it is text.
    pub fn with_lf(&self) -> Self {
        let Some(bytes) = self.text_bytes().filter(|bytes| bytes.contains(&b'\r')) else { return self.clone() };
        let lines = bytes.split_inclusive(|byte| *byte == b'\n');
        let plain = lines.flat_map(|line| line.strip_suffix(b"\r\n").map_or([line, b""], |text| [text, b"\n"]));
        self.with_bytes(Vec::from_iter(plain).concat())
    }

    /// With CRLF for each line end, if it is text.
    pub fn with_crlf(&self) -> Self {
        let plain = self.with_lf();
        let Some(text) = plain.text_bytes() else { return plain };
        plain.with_bytes(Vec::from_iter(text.split(|byte| *byte == b'\n')).join(&b"\r\n"[..]))
    }

    /// With the line ends of `known`, which it is a version of.
    pub fn with_line_ends_of(&self, known: &Self) -> Self {
        if self.digest == known.digest || self.kind == FileKind::Link {
            return self.clone();
        }
        let plain = self.with_lf();
        match known.with_lf().digest {
            digest if digest == plain.digest => Self { kind: self.kind, mode: self.mode, ..known.clone() },
            digest if digest == known.digest => plain,
            _ if known.with_crlf().digest == known.digest => plain.with_crlf(),
            _ => self.clone(),
        }
    }
}

impl Folder {
    /// This folder with the bits, and if need be the line ends, that give it `digest`.
    pub fn restored_to(&self, digest: Digest) -> Option<Self> {
        self.with_bits_for(digest).or_else(|| self.with_likely_line_ends().find_map(|one| one.with_bits_for(digest)))
    }

    /// The same with the bits as they are.
    pub fn with_line_ends_for(&self, digest: Digest) -> Option<Self> {
        self.with_likely_line_ends().find(|one| one.digest_without_litter() == digest)
    }

    /// As git keeps it, and as authors on Windows save it.
    fn with_likely_line_ends(&self) -> impl Iterator<Item = Self> {
        let plain = self.with_lf();
        [None, Some(""), Some(".md"), Some(SKILL_MD)].into_iter().map(move |ending| {
            let has_crlf = |path: &RelPath| ending.is_some_and(|ending| path.as_str().ends_with(ending));
            plain.with_each(|path, file| if has_crlf(path) { file.with_crlf() } else { file.clone() })
        })
    }

    /// With the line ends that `known` has for the same paths.
    pub fn with_line_ends_of(&self, known: &Self) -> Self {
        self.with_each(|path, file| file.with_line_ends_of(known.files.get(path).unwrap_or(file)))
    }

    /// With each file but the litter changed so.
    fn with_each(&self, change: impl Fn(&RelPath, &File) -> File) -> Self {
        let changed = |(path, file): (&RelPath, &File)| {
            (path.clone(), if path.parts().any(crate::is_litter) { file.clone() } else { change(path, file) })
        };
        Self { files: self.files.iter().map(changed).collect(), dirs: self.dirs.clone() }
    }

    /// Whether this is `known` as a commit from Windows has it: with no executable bit, and perhaps with CRLF.
    pub fn is_windows_copy_of(&self, known: &Self) -> bool {
        self.files.values().all(|file| file.kind != FileKind::Executable)
            && self.with_bits_of(known).with_lf().digest_without_litter() == known.with_lf().digest()
    }

    pub fn with_lf(&self) -> Self {
        self.with_each(|_, file| file.with_lf())
    }

    /// With the bits that `known` has for the same paths.
    pub fn with_bits_of(&self, known: &Self) -> Self {
        self.with_bits(|path, file| known.files.get(path).unwrap_or(file).kind == FileKind::Executable)
    }

    /// With bits that give it `digest`, if there are any among the likely ones: none, all, or some of its scripts.
    fn with_bits_for(&self, digest: Digest) -> Option<Self> {
        let is_script = |(path, file): &(&RelPath, &File)| {
            let extension = path.file_name().rsplit_once('.').map(|(_, extension)| extension);
            file.kind == FileKind::Executable
                || extension.is_none_or(|extension| SCRIPT_EXTENSIONS.contains(&extension))
        };
        let scripts = Vec::from_iter(self.files.iter().filter(is_script).map(|(path, _)| path));
        let subsets = if scripts.len() <= MOST_SCRIPTS { 1 << scripts.len() } else { 1 };
        let subset = |chosen: usize| {
            self.with_bits(|path, _| {
                scripts.iter().take(MOST_SCRIPTS).position(|one| *one == path).is_some_and(|at| chosen >> at & 1 == 1)
            })
        };
        let uniform = [self.clone(), self.with_bits(|_, _| true), self.with_bits(|path, _| scripts.contains(&path))];
        uniform.into_iter().chain((0..subsets).map(subset)).find(|one| one.digest_without_litter() == digest)
    }

    fn with_bits(&self, is_executable: impl Fn(&RelPath, &File) -> bool) -> Self {
        let mut folder = self.clone();
        for (path, file) in folder.files.iter_mut().filter(|(_, file)| file.kind != FileKind::Link) {
            file.kind = if is_executable(path, file) { FileKind::Executable } else { FileKind::Plain };
        }
        folder
    }
}

impl Item {
    /// This item, which was read at `path`, with the bits of `known` if the file system there keeps none.
    pub fn with_bits_of(self, path: &Path, known: &Self) -> Self {
        match (self, known) {
            (Self::Folder(folder), Self::Folder(known)) if !modes::are_kept(path) => {
                Self::Folder(Arc::new(folder.with_bits_of(known)))
            }
            (Self::File(file), Self::File(known)) if !modes::are_kept(path) => {
                Self::File(File { kind: known.kind, ..file })
            }
            (item, _) => item,
        }
    }
}

impl Store {
    /// `item`, which was read at `path`, with the bits of the installed copy that it is or comes from, if the file
    /// system there keeps none. `copies` are the digests of those that it may be, the likeliest first.
    pub fn with_installed_bits(&self, item: Item, path: &Path, copies: &[Digest]) -> Item {
        let Some(folder) = item.as_folder().filter(|_| !modes::are_kept(path)) else { return item };
        if copies.contains(&folder.digest_without_litter()) {
            return item;
        }
        let variant = |digest: &Digest| match self.get(*digest).or_log().flatten() {
            Some(copy) => Some(folder.with_bits_of(&copy)),
            None => folder.with_bits_for(*digest),
        };
        let variants = copies.iter().filter_map(variant);
        variants
            .min_by_key(|one| !copies.contains(&one.digest_without_litter()))
            .map_or(item, |one| Item::Folder(one.into()))
    }

    /// What is at `path`. Where the file system keeps no bits, it has those of `expected`.
    pub fn read_like(&self, path: &Path, expected: &Content) -> Result<Item> {
        let item = Item::read(path)?;
        if item.content() == *expected || modes::are_kept(path) {
            return Ok(item);
        }
        Ok(item.with_bits_of(path, &self.load(expected).or_log().unwrap_or(Item::Absent)))
    }

    /// Whether `path` has `content`, as far as its file system can tell.
    pub fn is_at(&self, path: &Path, content: &Content) -> Result<bool> {
        Ok(self.read_like(path, content)?.content() == *content)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder(executable: &[&str], line_end: &str) -> Folder {
        let file = |path: &str| {
            let kind = if executable.contains(&path) { FileKind::Executable } else { FileKind::Plain };
            (RelPath::new(path).unwrap(), File { kind, ..File::plain(format!("a\rb{line_end}")) })
        };
        ["SKILL.md", "a.py", "b.py", "bin/tool"].into_iter().map(file).collect()
    }

    #[test]
    fn lost_bits_and_line_ends_are_found_again_and_an_edit_is_not_hidden() {
        for executable in [&[][..], &["b.py"], &["a.py", "bin/tool"], &["SKILL.md", "a.py", "b.py", "bin/tool"]] {
            let locked = folder(executable, "\n").digest();
            assert_eq!(folder(&["a.py"], "\r\n").restored_to(locked).unwrap().digest(), locked);
            let saved_with_crlf = folder(executable, "\r\n").digest();
            assert_eq!(folder(&[], "\n").restored_to(saved_with_crlf).unwrap().digest(), saved_with_crlf);
            assert!(folder(&[], " \n").restored_to(locked).is_none());
        }
    }
}
