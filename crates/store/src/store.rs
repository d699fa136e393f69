//! Folders by address, one file each.
//!
//! A file is the line `skillhold-tree 1`, a line of JSON that lists the folder, and the bytes of
//! its files in that order. One file a folder makes a save one sequential write and one rename.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skillhold_model::{Digest, Error, Hasher, RelPath, Result, err};

use crate::disk::{self, FileLock};
use crate::{Blob, Content, File, FileKind, Folder, Item};

const BUFFER: usize = 64 * 1024;
const MAGIC: &str = "skillhold-tree ";
const FORMAT: u32 = 1;

#[derive(Debug, Clone)]
pub struct Store {
    root: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Header {
    /// Path, kind, digest, size and unusual permission bits.
    files: Vec<(RelPath, FileKind, Digest, u64, Option<u32>)>,
    dirs: BTreeMap<RelPath, Option<u32>>,
}

impl Store {
    /// The store of the data folder `data`. Nothing is created until something is saved.
    pub fn new(data: &Path) -> Self {
        Self { root: data.join("store") }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    fn path(&self, address: Digest) -> PathBuf {
        self.root.join(address.to_string())
    }

    /// Creates the store if need be, and holds off a collection while the guard lives.
    pub fn begin_saving(&self) -> Result<FileLock> {
        Ok(FileLock::shared(&self.lock_file()?)?)
    }

    /// Holds off all saving, so that nothing comes into use while it is being deleted.
    pub fn begin_collecting(&self, on_wait: impl FnOnce()) -> Result<FileLock> {
        Ok(FileLock::exclusive(&self.lock_file()?, on_wait)?)
    }

    fn lock_file(&self) -> Result<PathBuf> {
        disk::create_private_dirs(&self.root)?;
        Ok(self.root.with_extension("lock"))
    }

    /// Whether it has a file for `address`, which may yet be damaged.
    pub fn has(&self, address: Digest) -> bool {
        self.path(address).is_file()
    }

    /// The folder at `address`, if the store has it and every byte of it is right.
    pub fn get(&self, address: Digest) -> Result<Option<Arc<Folder>>> {
        let path: Arc<Path> = self.path(address).into();
        let Some(file) = disk::if_present(fs_err::File::open(&*path))? else { return Ok(None) };
        let mut reader = BufReader::with_capacity(BUFFER, file);
        let mut head = Vec::new();
        let first = reader.read_until(b'\n', &mut head)?;
        match str::from_utf8(&head).ok().and_then(|line| line.strip_prefix(MAGIC)?.strip_suffix('\n')?.parse().ok()) {
            Some(FORMAT) => {}
            // It must not pass for a damaged file, which would be written over.
            Some(newer) if newer > FORMAT => return Err(Error::newer_format("file", newer).in_file(path.display())),
            _ => return Ok(None),
        }
        reader.read_until(b'\n', &mut head)?;
        let Some(Ok(header)) = head.get(first..).map(serde_json::from_slice::<Header>) else { return Ok(None) };

        let mut folder = Folder { dirs: header.dirs, ..Folder::default() };
        let mut offset = head.len() as u64;
        for (inner, kind, digest, size, mode) in header.files {
            let mut hasher = Hasher::default();
            if io::copy(&mut reader.by_ref().take(size), &mut hasher)? != size || hasher.finish() != digest {
                return Ok(None);
            }
            let blob = Blob::on_disk(Arc::clone(&path), offset, size);
            offset += size;
            folder.files.insert(inner, File { kind, digest, blob, mode });
        }
        Ok((folder.address() == address).then(|| Arc::new(folder)))
    }

    /// Like [`Store::get`], for what only the store can have.
    pub fn require(&self, address: Digest) -> Result<Arc<Folder>> {
        self.get(address)?.ok_or_else(|| {
            err!(Damaged, "this file of the store is missing or damaged")
                .in_file(self.path(address).display())
                .hint("restore it from a backup of the data folder")
        })
    }

    /// The item that `content` records.
    pub fn load(&self, content: &Content) -> Result<Item> {
        Ok(match content {
            Content::Absent => Item::Absent,
            Content::Link { target } => Item::Link(target.clone()),
            Content::Folder { stored, .. } => Item::Folder(self.require(*stored)?),
            Content::File { stored, .. } => {
                self.require(*stored)?.files.values().next().cloned().map_or(Item::Absent, Item::File)
            }
        })
    }

    /// Saves `folder`, or fixes a damaged copy of it. It is durable after the next barrier.
    pub fn put(&self, folder: &Folder) -> Result<()> {
        let address = folder.address();
        if self.get(address)?.is_some() {
            return Ok(());
        }
        let row = |(path, file): (&RelPath, &File)| (path.clone(), file.kind, file.digest, file.blob.size(), file.mode);
        let header = Header { files: folder.files.iter().map(row).collect(), dirs: folder.dirs.clone() };

        disk::step()?;
        let temporary = tempfile::NamedTempFile::new_in(&self.root)?;
        let mut out = BufWriter::with_capacity(BUFFER, &temporary);
        writeln!(out, "{MAGIC}{FORMAT}")?;
        serde_json::to_writer(&mut out, &header).map_err(io::Error::from)?;
        out.write_all(b"\n")?;
        folder.files.iter().try_for_each(|(path, file)| file.copy_as_planned(path, &mut out))?;
        out.flush()?;
        drop(out);
        skillhold_os::files::finish_writing(temporary.as_file())?;
        disk::step()?;
        temporary.persist(self.path(address)).map_err(io::Error::from)?;
        Ok(())
    }

    /// Every file in the store with its size. What a kill left half written has no address.
    pub fn files(&self) -> Result<Vec<(PathBuf, Option<Digest>, u64)>> {
        let mut files = Vec::new();
        for entry in disk::if_present(fs_err::read_dir(&self.root))?.into_iter().flatten() {
            let entry = entry?;
            let address = entry.file_name().to_str().and_then(|name| name.parse().ok());
            // Another command's temporary file may be gone by now.
            files.extend(disk::if_present(entry.metadata())?.map(|metadata| (entry.path(), address, metadata.len())));
        }
        files.sort();
        Ok(files)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn store_in(data: &Path) -> Store {
        let store = Store::new(data);
        drop(store.begin_saving().unwrap());
        store
    }

    #[test]
    fn a_folder_comes_back_with_its_links_modes_and_empty_folders() {
        let scratch = tempfile::tempdir().unwrap();
        let from = scratch.path().join("from");
        let to = scratch.path().join("to");
        fs_err::create_dir_all(from.join("empty/inside")).unwrap();
        fs_err::write(from.join(".env"), "KEY=1").unwrap();
        disk::set_mode(&from.join(".env"), 0o600).unwrap();
        disk::link("../nowhere", &from.join("link")).unwrap();

        let store = store_in(scratch.path());
        let item = Item::read(&from).unwrap();
        store.put(&item.to_store().unwrap()).unwrap();
        disk::remove(&from).unwrap();
        store.load(&item.content()).unwrap().write(&to).unwrap();

        assert!(to.join("empty/inside").is_dir());
        assert_eq!(fs_err::read(to.join(".env")).unwrap(), b"KEY=1");
        assert_eq!(skillhold_os::modes::of(&fs_err::metadata(to.join(".env")).unwrap()), 0o600);
        assert_eq!(fs_err::read_link(to.join("link")).unwrap(), Path::new("../nowhere"));
    }

    #[test]
    fn damage_at_any_byte_is_noticed_and_the_next_save_mends_it() {
        let scratch = tempfile::tempdir().unwrap();
        let store = store_in(scratch.path());
        let folder = Folder::from_iter([(RelPath::new("a").unwrap(), File::plain("bytes"))]);
        store.put(&folder).unwrap();
        let path = store.path(folder.address());
        let sound = fs_err::read(&path).unwrap();

        for at in 0..sound.len() {
            let mut flipped = sound.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped[..], &sound[..at]] {
                fs_err::write(&path, damaged).unwrap();
                assert!(store.get(folder.address()).unwrap().is_none(), "byte {at}");
            }
        }
        store.put(&folder).unwrap();
        assert_eq!(fs_err::read(&path).unwrap(), sound);
    }
}
