//! Unwraps files down to documents, and tells each document's format by its content.

mod cve;
mod cwe;
mod d3fend;
mod exploits;
mod json;
mod osv;
pub(crate) mod stix;

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use skillhold_model::text::{clipped, one_line};
use skillhold_model::{Code, Error, Result, err, limits};
use skillhold_store::packing::ArchiveFormat;

use crate::GraphImport;

/// The CVE List's release is a zip in a zip.
const MOST_LAYERS: usize = 4;
const MOST_SKIPPED_NAMED: usize = 100;
const MOST_SUMMARY_CHARS: usize = 600;
const FORMATS: &str = "the formats are CWE's XML, CAPEC and ATT&CK as STIX, D3FEND's JSON, NVD 2.0, CVE JSON 5, OSV, \
                       KEV's JSON and EPSS's CSV";

/// How much has been read of a document, and of its current record. Only a record is ever held in memory.
#[derive(Debug, Default)]
struct Meter {
    document: Cell<u64>,
    record: Cell<u64>,
}

impl Meter {
    fn next_record(&self) {
        self.record.set(0);
    }
}

struct Metered<'a, R>(R, &'a Meter);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(buffer)?;
        let Meter { document, record } = self.1;
        [document, record].iter().for_each(|count| count.set(count.get() + read as u64));
        let within = limits::CATALOGUE_BYTES.check(document.get(), "it");
        let within = within.and(limits::RECORD_BYTES.check(record.get(), "a record"));
        within.map(|()| read).map_err(io::Error::other)
    }
}

fn bad(cause: impl Display) -> Error {
    err!(BadCatalogue, "it is cut short or damaged: {cause}").hint("download it again")
}

/// A failure of a reader, which is ours if a limit was passed.
fn unreadable(error: io::Error) -> Error {
    error.downcast::<Error>().unwrap_or_else(bad)
}

/// The publishers write dates with a zone, with none, and with no time. UTC is meant.
fn date(text: &str) -> Option<Timestamp> {
    let civil = || text.parse::<DateTime>().ok().or_else(|| Some(text.parse::<Date>().ok()?.into()));
    text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(civil()?).ok())
}

/// The first paragraph of `text`, on one line.
fn summary(text: &str) -> String {
    let first = text.trim().split("\n\n").find(|paragraph| !paragraph.starts_with('#'));
    clipped(&one_line(first.unwrap_or(text)), MOST_SUMMARY_CHARS)
}

/// The first bytes of `reader`, and all of it again.
fn peek<R: Read>(mut reader: R) -> Result<(Vec<u8>, impl Read)> {
    let mut head = Vec::new();
    reader.by_ref().take(1024).read_to_end(&mut head).map_err(unreadable)?;
    Ok((head.clone(), Cursor::new(head).chain(reader)))
}

impl GraphImport {
    /// Reads a file, or every file under a folder. Either must hold some catalogue. `progress` hears each file's name.
    pub fn path(&mut self, path: &Path, shown: &Path, progress: &dyn Fn(&str)) -> Result<()> {
        if !path.exists() {
            return Err(err!(NotFound, "`{}` does not exist", shown.display()));
        }
        // Files may replace what was downloaded, and then "not modified" says nothing of the graph.
        self.run("DELETE FROM download", [])?;
        self.expecting(&shown.display().to_string(), |import| import.walk(path, shown, &mut Vec::new(), progress))
    }

    /// Reads a download that is called `name`.
    pub fn download(&mut self, name: &str, file: impl Read + Seek) -> Result<()> {
        self.expecting(name, |import| import.file(name, file, 0))
    }

    fn expecting(&mut self, name: &str, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let before = self.report.documents;
        read(self)?;
        if self.report.documents == before {
            return Err(err!(BadCatalogue, "there is no catalogue in it").in_file(name).hint(FORMATS));
        }
        Ok(())
    }

    /// `above` has the real folders on the way here, to which a link may lead back.
    fn walk(&mut self, path: &Path, shown: &Path, above: &mut Vec<PathBuf>, progress: &dyn Fn(&str)) -> Result<()> {
        let name = shown.display().to_string();
        if path.is_file() {
            progress(&name);
            return self.file(&name, fs_err::File::open(path)?, 0);
        } else if !path.is_dir() && above.is_empty() {
            return self.stream(&name, &mut fs_err::File::open(path)?, 0).map_err(|error| placed(error, &name));
        } else if !path.is_dir() {
            self.skip(&name);
            return Ok(());
        }
        let real = skillhold_os::files::canonicalize(path)?;
        if above.contains(&real) {
            return Ok(());
        }
        let mut names = fs_err::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
        names.sort();
        above.push(real);
        for name in names.iter().filter(|name| *name != ".git") {
            self.walk(&path.join(name), &shown.join(name), above, progress)?;
        }
        above.pop();
        Ok(())
    }

    fn skip(&mut self, name: &str) {
        if self.report.skipped.len() < MOST_SKIPPED_NAMED {
            self.report.skipped.push(name.to_owned());
        }
    }

    fn file(&mut self, name: &str, mut file: impl Read + Seek, layer: usize) -> Result<()> {
        let (head, _) = peek(&mut file)?;
        file.rewind()?;
        let read = match ArchiveFormat::of(&head) {
            Some(ArchiveFormat::Zip) => self.zip(name, file, layer),
            _ => self.stream(name, &mut file, layer),
        };
        read.map_err(|error| placed(error, name))
    }

    fn zip(&mut self, name: &str, file: impl Read + Seek, layer: usize) -> Result<()> {
        let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(bad)?;
        limits::FEED_ENTRIES.check(archive.len(), "it")?;
        limits::FEED_BYTES.check(archive.decompressed_size().unwrap_or(0), "it")?;
        for index in 0..archive.len() {
            let mut entry = archive.by_index(index).map_err(bad)?;
            let inner = format!("{name}/{}", String::from_utf8_lossy(entry.name_raw()));
            let size = entry.size();
            if entry.is_file() {
                self.entry(&inner, &mut (&mut entry).take(size.saturating_add(1)), layer)?;
            }
        }
        Ok(())
    }

    fn tar(&mut self, name: &str, reader: &mut dyn Read, layer: usize) -> Result<()> {
        let mut archive = tar::Archive::new(reader.take(limits::FEED_BYTES.max));
        for entry in archive.entries().map_err(unreadable)? {
            let mut entry = entry.map_err(unreadable)?;
            let inner = format!("{name}/{}", String::from_utf8_lossy(&entry.path_bytes()));
            if entry.header().entry_type().is_file() {
                self.entry(&inner, &mut entry, layer)?;
            }
        }
        // The compressor's checksum comes last, and is checked only if it is read.
        let mut rest = archive.into_inner();
        io::copy(&mut rest, &mut io::sink()).map_err(unreadable)?;
        if rest.limit() == 0 { Err(limits::FEED_BYTES.refusal("it")) } else { Ok(()) }
    }

    fn entry(&mut self, name: &str, entry: &mut dyn Read, layer: usize) -> Result<()> {
        self.stream(name, entry, layer + 1).map_err(|error| placed(error, name))
    }

    fn stream(&mut self, name: &str, reader: &mut dyn Read, layer: usize) -> Result<()> {
        let (head, mut reader) = peek(reader)?;
        match ArchiveFormat::of(&head) {
            None => self.document(name, &mut reader),
            Some(_) if layer >= MOST_LAYERS => {
                Err(err!(LimitExceeded, "it is packed more than {MOST_LAYERS} times over"))
            }
            Some(ArchiveFormat::Tar) => self.tar(name, &mut reader, layer),
            Some(ArchiveFormat::Zip) => {
                let mut copy = tempfile::tempfile_in(self.staged.path.parent().unwrap_or(&self.staged.path))?;
                let size =
                    io::copy(&mut reader.take(limits::CATALOGUE_BYTES.max + 1), &mut copy).map_err(unreadable)?;
                limits::CATALOGUE_BYTES.check(size, "it")?;
                self.zip(name, copy, layer)
            }
            Some(packing) => {
                self.stream(name, &mut packing.unwrapped(BufReader::new(reader)).map_err(unreadable)?, layer + 1)
            }
        }
    }

    fn document(&mut self, name: &str, reader: &mut dyn Read) -> Result<()> {
        let meter = Meter::default();
        let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader);
        let (head, reader) = peek(Metered(decoded, &meter))?;
        let mut reader = BufReader::new(reader);
        let is_catalogue = match head.trim_ascii_start() {
            [b'<', ..] => cwe::read(self, &mut reader, &meter)?,
            [b'{' | b'[', ..] => json::read(self, reader, &meter)?,
            head => exploits::is_epss(head) && exploits::read_epss(self, reader.lines(), &meter).map(|()| true)?,
        };
        if is_catalogue {
            self.report.documents += 1;
        } else {
            self.skip(name);
        }
        Ok(())
    }
}

/// The innermost file is the one to name. A failure of the graph's own file is not theirs.
fn placed(error: Error, name: &str) -> Error {
    if error.file.is_some() || matches!(error.code, Code::Io | Code::Damaged) { error } else { error.in_file(name) }
}
