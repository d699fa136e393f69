//! Bytes that stay where they are until something reads them.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;

use skillhold_model::limits::Limit;
use skillhold_model::{Digest, Hasher, Result, err};

const CHUNK: u64 = 128 * 1024;

/// The bytes of the regular file that `path` leads to. A pipe, a device or a file past `limit` is refused unopened.
pub fn read_file(path: &Path, limit: Limit) -> Result<Vec<u8>> {
    let metadata = fs_err::metadata(path)?;
    if !metadata.is_file() {
        return Err(err!(Io, "this is not a file").in_file(path.display()));
    }
    limit.check(metadata.len(), "the file").map_err(|error| error.in_file(path.display()))?;
    Ok(Blob::on_disk(path, 0, metadata.len()).read()?)
}

#[derive(Debug, Clone)]
pub struct Blob {
    place: BlobLocation,
    size: u64,
}

#[derive(Debug, Clone)]
enum BlobLocation {
    /// Opened for each read, so that ten thousand skills need no more descriptors than one.
    Path(Arc<Path>, u64),
    Spool(Arc<std::fs::File>, u64),
    Memory(Arc<[u8]>),
}

impl Blob {
    /// `size` bytes of the file at `path`, from `offset`.
    pub fn on_disk(path: impl Into<Arc<Path>>, offset: u64, size: u64) -> Self {
        Self { place: BlobLocation::Path(path.into(), offset), size }
    }

    pub fn in_memory(bytes: impl Into<Vec<u8>>) -> Self {
        let bytes: Vec<u8> = bytes.into();
        Self { size: bytes.len() as u64, place: BlobLocation::Memory(bytes.into()) }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy_to(&mut bytes)?;
        Ok(bytes)
    }

    pub fn digest(&self) -> io::Result<Digest> {
        let mut hasher = Hasher::default();
        self.copy_to(&mut hasher)?;
        Ok(hasher.finish())
    }

    pub(crate) fn copy_to(&self, out: &mut impl Write) -> io::Result<()> {
        self.each_chunk(|chunk| out.write_all(chunk))
    }

    pub fn each_chunk(&self, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        let mut reader = self.open()?;
        let mut chunk = Vec::new();
        while reader.position < self.size {
            chunk.resize(CHUNK.min(self.size - reader.position) as usize, 0);
            reader.read_exact(&mut chunk)?;
            take(&chunk)?;
        }
        Ok(())
    }

    pub fn open(&self) -> io::Result<BlobReader<'_>> {
        let opened = match &self.place {
            BlobLocation::Path(path, offset) => {
                Opened::File(Arc::new(fs_err::File::open(&**path)?.into_file()), *offset)
            }
            BlobLocation::Spool(file, offset) => Opened::File(Arc::clone(file), *offset),
            BlobLocation::Memory(bytes) => Opened::Memory(bytes),
        };
        Ok(BlobReader { blob: self, opened, position: 0 })
    }
}

#[derive(Debug)]
pub struct BlobReader<'a> {
    blob: &'a Blob,
    opened: Opened<'a>,
    position: u64,
}

#[derive(Debug)]
enum Opened<'a> {
    File(Arc<std::fs::File>, u64),
    Memory(&'a [u8]),
}

impl Read for BlobReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.blob.size.saturating_sub(self.position);
        let (buffer, _) = buffer.split_at_mut(left.min(buffer.len() as u64) as usize);
        let read = match &self.opened {
            Opened::File(file, offset) => skillhold_os::files::read_at(file, buffer, offset + self.position),
            Opened::Memory(bytes) => bytes.get(self.position as usize..).unwrap_or_default().read_exact(buffer),
        };
        read.map_err(|error| match &self.blob.place {
            BlobLocation::Path(path, _) => {
                io::Error::new(error.kind(), format!("failed to read `{}`: {error}", path.display()))
            }
            _ => error,
        })?;
        self.position += buffer.len() as u64;
        Ok(buffer.len())
    }
}

impl Seek for BlobReader<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(by) => self.blob.size.checked_add_signed(by),
            SeekFrom::Current(by) => self.position.checked_add_signed(by),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// One nameless temporary file that holds many blobs: the contents of an archive or a commit.
/// Nothing is unpacked under a name that its author chose, and a kill leaves nothing behind.
#[derive(Debug)]
pub struct Spool {
    file: Arc<std::fs::File>,
    end: u64,
}

impl Spool {
    pub fn new_in(folder: &Path) -> io::Result<Self> {
        fs_err::create_dir_all(folder)?;
        Ok(Self { file: Arc::new(tempfile::tempfile_in(folder)?), end: 0 })
    }

    /// Takes in all that `reader` has.
    pub fn append(&mut self, mut reader: impl Read) -> io::Result<Blob> {
        let start = self.end;
        io::copy(&mut reader, self)?;
        Ok(Blob { place: BlobLocation::Spool(Arc::clone(&self.file), start), size: self.end - start })
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let named =
            |error: io::Error| io::Error::new(error.kind(), format!("failed to write to the cache folder: {error}"));
        let written = skillhold_os::files::write_at(&self.file, bytes, self.end).map_err(named)?;
        self.end += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
