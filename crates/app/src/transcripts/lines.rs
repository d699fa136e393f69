//! The lines of a transcript that are worth parsing. Nearly all of its bytes are tools' output and the host's prompts.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use memchr::memmem::Finder;
use skillhold_model::Result;
use skillhold_store::packing::ArchiveFormat;

/// A longer line has a pasted image or a tool's output in it.
pub(super) const MOST_LINE_BYTES: u32 = 2 << 20;
const BUFFER_BYTES: usize = 256 << 10;
/// Every way to load a skill has that word in it, in a tool's name or in a path.
const SKILL_WORDS: &[&str] = &["kill", "KILL"];

/// Bytes that mark a line. A marker with its quotes is never found inside a JSON string, where they are escaped.
/// Each is within one key or value, since there may be spaces between those.
pub(super) struct LineFilter {
    /// A prompt, or where the session is.
    pub always: &'static [&'static str],
    /// What has a marker of `always`, and is a tool's output.
    pub unless: &'static [&'static str],
    /// A call or an insertion, which matters only if it mentions a skill.
    pub calls: &'static [&'static str],
}

struct Markers(Vec<Finder<'static>>);

impl Markers {
    fn new(markers: &'static [&'static str]) -> Self {
        Self(markers.iter().map(Finder::new).collect())
    }

    fn are_in(&self, line: &[u8]) -> bool {
        self.0.iter().any(|marker| marker.find(line).is_some())
    }
}

/// Shows `visit` each line of the file that passes `filter`, and `None` for one that is too long or is not text.
pub(super) fn each_wanted(path: &Path, filter: &LineFilter, visit: &mut dyn FnMut(Option<&str>)) -> Result<()> {
    let [always, unless, calls, skill] = [filter.always, filter.unless, filter.calls, SKILL_WORDS].map(Markers::new);
    let is_wanted =
        |line: &[u8]| (always.are_in(line) && !unless.are_in(line)) || (calls.are_in(line) && skill.are_in(line));
    let mut reader = open(path)?;
    let mut line = Vec::new();
    loop {
        line.clear();
        let length = reader.by_ref().take(MOST_LINE_BYTES.into()).read_until(b'\n', &mut line)?;
        if length == 0 {
            return Ok(());
        } else if length == MOST_LINE_BYTES as usize && !line.ends_with(b"\n") {
            reader.skip_until(b'\n')?;
            visit(None);
        } else if is_wanted(&line) {
            visit(str::from_utf8(&line).ok());
        }
    }
}

fn open(path: &Path) -> Result<Box<dyn BufRead>> {
    let mut file = BufReader::with_capacity(BUFFER_BYTES, fs_err::File::open(path)?);
    Ok(match ArchiveFormat::of(file.fill_buf()?) {
        Some(format @ ArchiveFormat::Zstd) => Box::new(BufReader::with_capacity(BUFFER_BYTES, format.unwrapped(file)?)),
        _ => Box::new(file),
    })
}
