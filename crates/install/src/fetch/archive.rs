//! Zip and tar archives as sources, told apart by their first bytes.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, BufReader, Read};

use skillhold_model::{Error, RelPath, Result, err, limits};
use skillhold_store::packing::ArchiveFormat;
use skillhold_store::{Blob, Spool};
use tar::EntryType;
use zip::System;

use super::listing::{Listing, ListingNode};

/// The most that tar's headers may take between two files. The reader holds them in memory.
const HEADER_BYTES: u64 = 1 << 20;
const LINK_BYTES: u64 = 4096;
const TAR_BLOCK: u64 = 512;
/// The flag by which a zip says that a name is UTF-8. The parser also sets it for a Unicode Path field.
const ZIP_UTF8_FLAG: u16 = 1 << 11;

/// Lists the archive in `blob`, or returns `None` if it is no archive. `cleared` comes before any parser.
pub(super) fn list(blob: &Blob, spool: &mut Spool, cleared: &dyn Fn() -> Result<()>) -> Result<Option<Listing>> {
    let mut head = Vec::new();
    blob.open()?.take(262).read_to_end(&mut head)?;
    let Some(packing) = ArchiveFormat::of(&head) else { return Ok(None) };
    cleared()?;
    let raw = BufReader::with_capacity(64 * 1024, blob.open()?);
    let mut unpacker = Unpacker { spool, listing: Listing::default(), entries: 0, bytes: 0 };
    match packing {
        ArchiveFormat::Zip => unpacker.zip(raw),
        _ => unpacker.tar(&mut packing.unwrapped(raw).map_err(damaged)?),
    }?;
    Ok(Some(unpacker.listing))
}

pub(super) fn not_an_archive() -> Error {
    err!(BadSource, "this is no zip or tar archive")
}

/// macOS adds these to carry extended attributes.
pub(super) fn is_finder_data(path: &RelPath) -> bool {
    path.parts().any(|part| part == "__MACOSX" || part.starts_with("._"))
}

/// The name of a zip's entry, if it is known to be UTF-8. macOS and Linux write that without the flag. Windows then
/// writes the code page of its user's language, and even a name that would pass for UTF-8 may be in that.
fn zip_name(raw: &[u8], flags: u16, system: System) -> Option<&str> {
    let is_utf8 = raw.is_ascii() || flags & ZIP_UTF8_FLAG != 0 || matches!(system, System::Unix | System::OsDarwin);
    str::from_utf8(raw).ok().filter(|_| is_utf8)
}

fn unknown_encoding() -> Error {
    err!(BadSource, "its name is in a code page, such as GBK or Shift JIS, that the zip does not state").hint(
        "unpack it on the system that made it, or with `python3 -m zipfile --metadata-encoding CODEPAGE -e ZIP DIR`, \
         and add the folder; or zip it again with UTF-8 names",
    )
}

fn damaged(cause: impl Display) -> Error {
    err!(BadSource, "the archive cannot be read: {cause}").hint("download or make it again")
}

/// Reads at most `allowance` bytes, and blames the archive for every failure.
struct Metered<'a, R> {
    inner: R,
    allowance: &'a Cell<u64>,
    has_ended: bool,
}

impl<'a, R> Metered<'a, R> {
    fn new(inner: R, allowance: &'a Cell<u64>) -> Self {
        Self { inner, allowance, has_ended: false }
    }
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer).map_err(|cause| io::Error::other(damaged(cause)))?;
        self.has_ended |= read == 0 && !buffer.is_empty();
        let overrun = || io::Error::other(damaged("it holds more than its headers declare"));
        self.allowance.set(self.allowance.get().checked_sub(read as u64).ok_or_else(overrun)?);
        Ok(read)
    }
}

/// Reads what follows the last entry. A tar ends with blocks of zeros, but its parser also stops where the bytes
/// run out, and at one header that was wiped.
fn read_tar_end(mut rest: Metered<'_, impl Read>) -> Result<()> {
    if rest.has_ended {
        return Err(damaged("it has no end marker, so it was cut short"));
    }
    let mut second_block = Vec::new();
    rest.by_ref().take(TAR_BLOCK).read_to_end(&mut second_block)?;
    if second_block.iter().any(|byte| *byte != 0) {
        return Err(damaged("one of its headers is blank"));
    }
    // The compressor's checksum comes last, and is checked only if it is read.
    io::copy(&mut rest, &mut io::sink())?;
    Ok(())
}

struct Unpacker<'a> {
    spool: &'a mut Spool,
    listing: Listing,
    entries: u64,
    bytes: u64,
}

impl Unpacker<'_> {
    /// Counts an entry by its declared size, before any of it is read.
    fn admit(&mut self, size: u64) -> Result<()> {
        self.entries += 1;
        self.bytes = self.bytes.saturating_add(size);
        limits::ARCHIVE_ENTRIES.check(self.entries, "the archive")?;
        limits::ARCHIVE_BYTES.check(self.bytes, "the archive")
    }

    fn file(&mut self, reader: impl Read, size: u64, mode: u32) -> Result<ListingNode> {
        if let Err(error) = limits::SKILL_BYTES.check(size, "this file") {
            return Ok(ListingNode::refused(error));
        }
        let blob = self.spool.append(reader)?;
        if blob.size() != size {
            return Err(damaged("it ends in the middle of a file"));
        }
        Ok(ListingNode::file(blob, mode & 0o100 != 0))
    }

    /// Adds an entry, or only checks its name when `node` is `None`.
    fn add(&mut self, name: &[u8], node: Option<ListingNode>) -> Result<()> {
        // Some Windows programs write backslashes between folders.
        let name: Vec<u8> = name.iter().map(|b| if *b == b'\\' { b'/' } else { *b }).collect();
        let text = String::from_utf8_lossy(&name);
        let drive = matches!(name.as_slice(), [_, b':', b'/', ..]);
        let path = RelPath::new(&text).ok().filter(|_| !drive).ok_or_else(|| {
            err!(UnsafePath, "the archive's entry `{text}` climbs out of it").hint("do not trust this archive")
        })?;
        match node {
            Some(node) if !is_finder_data(&path) => self.listing.insert(&name, node),
            _ => Ok(()),
        }
    }

    fn tar(&mut self, reader: &mut dyn Read) -> Result<()> {
        let failed = |error: io::Error| error.downcast::<Error>().unwrap_or_else(damaged);
        let allowance = Cell::new(HEADER_BYTES);
        let mut archive = tar::Archive::new(Metered::new(reader, &allowance));
        for entry in archive.entries().map_err(failed)? {
            let mut entry = entry.map_err(failed)?;
            let name = entry.path_bytes().into_owned();
            let size = entry.size();
            self.admit(size)?;
            allowance.set(size + HEADER_BYTES);
            let target = String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
            let mode = entry.header().mode().unwrap_or_default();
            let node = match entry.header().entry_type() {
                EntryType::XGlobalHeader => continue,
                EntryType::Directory => None,
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                    Some(self.file(&mut entry, size, mode)?)
                }
                EntryType::Symlink => Some(ListingNode::Link(target)),
                EntryType::Link => {
                    let earlier = RelPath::new(&target).ok().and_then(|path| self.listing.get(&path));
                    let why = format!("is a hard link to `{target}`, which leaves the source");
                    Some(earlier.cloned().unwrap_or(ListingNode::LeftOut(why)))
                }
                _ => Some(ListingNode::LeftOut("is a device, a pipe or a socket".into())),
            };
            self.add(&name, node.filter(|_| !name.ends_with(b"/")))?;
        }
        allowance.set(limits::ARCHIVE_BYTES.max);
        read_tar_end(archive.into_inner())
    }

    fn zip(&mut self, reader: impl Read + io::Seek) -> Result<()> {
        let mut archive = zip::ZipArchive::new(reader).map_err(damaged)?;
        // The parser searches backwards for a directory, and in a cut zip may find that of a zip inside it.
        if archive.offset() != 0 {
            return Err(damaged("it has no directory of its own, so it was cut short"));
        }
        for index in 0..archive.len() {
            self.admit(archive.by_index_data(index).map_err(damaged)?.size())?;
        }
        for index in 0..archive.len() {
            let entry = archive.by_index(index).map_err(damaged)?;
            let Some(name) = zip_name(entry.name_raw(), entry.flags().as_u16(), entry.system()).map(str::to_owned)
            else {
                // In Shift JIS and GBK a backslash may be half of a character, so only a slash makes it a folder.
                let node = (!entry.name_raw().ends_with(b"/")).then(|| ListingNode::refused(unknown_encoding()));
                let name = entry.name_raw().split(|byte| !byte.is_ascii()).map(String::from_utf8_lossy);
                self.add(Vec::from_iter(name).join("?").as_bytes(), node)?;
                continue;
            };
            let size = entry.size();
            let mode = entry.unix_mode();
            let is_link = entry.is_symlink();
            let allowance = Cell::new(size);
            let mut bytes = Metered::new(entry, &allowance);
            let node = if name.ends_with(['/', '\\']) {
                None
            } else if is_link {
                let mut target = Vec::new();
                bytes.by_ref().take(LINK_BYTES).read_to_end(&mut target)?;
                Some(ListingNode::Link(String::from_utf8_lossy(&target).into_owned()))
            } else {
                Some(self.file(bytes, size, mode.unwrap_or_default())?)
            };
            self.add(name.as_bytes(), node)?;
        }
        Ok(())
    }
}
