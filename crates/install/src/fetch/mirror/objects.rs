//! The trees and files of a mirror: listing them, fetching those that it lacks, and reading them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use skillhold_model::{Result, err};
use skillhold_store::{Blob, Spool};

use super::quarantine::Quarantine;
use super::transfer::Transfer;
use super::{Files, Mirror, NOT_SERVED, fetch_arguments, says};
use crate::Progress;
use crate::git::{Commit, answer_to, output, spawn};

/// The size of each object, by its id.
pub(in crate::fetch) type Sizes = HashMap<String, u64>;

const SIZES: &str = "--batch-check=%(objectname) %(objectsize)";
/// What git says to a list of files where the server has left them out, or where it is older than 2.29
/// and prints its usage, of which only the end is quoted.
const NO_SINGLE_FILES: [&str; 3] = ["did not send all necessary objects", "usage: git fetch", "--ipv4 "];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::fetch) enum EntryKind {
    File { executable: bool },
    Link,
    Submodule,
}

#[derive(Debug)]
pub(in crate::fetch) struct TreeEntry {
    pub path: Vec<u8>,
    pub kind: EntryKind,
    pub id: String,
}

impl Mirror {
    /// All that `commit` has. It takes no file to list them, and so their sizes are not known.
    pub(in crate::fetch) fn entries(&self, commit: &Commit) -> Result<Vec<TreeEntry>> {
        let rows = output(self.git().args(["ls-tree", "-r", "-z", "--full-tree", commit.as_str()]));
        let entry = |row: &[u8]| {
            let mut halves = row.splitn(2, |byte| *byte == b'\t');
            let (facts, path) = halves.next().zip(halves.next())?;
            let [mode, kind, id] = Vec::from_iter(std::str::from_utf8(facts).ok()?.split(' '))[..] else { return None };
            let kind = match (mode, kind) {
                ("120000", _) => EntryKind::Link,
                (_, "blob") => EntryKind::File { executable: mode == "100755" },
                _ => EntryKind::Submodule,
            };
            Some(TreeEntry { path: path.to_vec(), kind, id: id.to_owned() })
        };
        Ok(rows.map_err(|_| self.damaged())?.split(|byte| *byte == 0).filter_map(entry).collect())
    }

    /// The sizes of those of `ids` that the mirror has.
    pub(in crate::fetch) fn sizes(&self, ids: &BTreeSet<&str>) -> Result<Sizes> {
        if ids.is_empty() {
            return Ok(Sizes::new());
        }
        let rows = answer_to(self.git().args(["cat-file", SIZES, "--buffer"]), &lines(ids));
        Ok(parse_sizes(&rows.map_err(|_| self.damaged())?))
    }

    /// The sizes of all that it has.
    pub(in crate::fetch) fn all_sizes(&self) -> Result<Sizes> {
        let rows = output(self.git().args(["cat-file", SIZES, "--batch-all-objects", "--unordered"]));
        Ok(parse_sizes(&rows.map_err(|_| self.damaged())?))
    }

    /// Fetches the files `ids` of `commit` in one request, and returns the sizes of those that have come.
    pub(in crate::fetch) fn fetch_objects(
        &self,
        ids: &BTreeSet<&str>,
        commit: &Commit,
        progress: Option<&dyn Progress>,
    ) -> Result<Sizes> {
        if ids.is_empty() {
            return Ok(Sizes::new());
        }
        self.require_network()?;
        let quarantine = Quarantine::empty(&self.folder, &self.lock()?)?;
        let wanted = quarantine.path().join("wanted");
        fs_err::write(&wanted, lines(ids))?;
        let arguments = fetch_arguments(Files::None, &["--no-write-fetch-head", "--stdin"], &[]);
        match (Transfer { input: Some(&wanted), progress, ..Transfer::new(self, quarantine.path(), &arguments) }).run()
        {
            Ok(()) => quarantine.migrate(&self.lock()?)?,
            // Some servers leave files out, and then serve none by its id.
            Err(error) if says(&error, &NOT_SERVED) || says(&error, &NO_SINGLE_FILES) => {
                self.fetch_reference(commit.as_str(), Files::All, progress)?;
            }
            Err(error) => return Err(error),
        }
        self.sizes(ids)
    }

    /// Reads the objects `ids`, which the mirror has, into `spool` with one process.
    pub(in crate::fetch) fn read<'a>(
        &self,
        ids: &BTreeSet<&'a str>,
        spool: &mut Spool,
    ) -> Result<BTreeMap<&'a str, Blob>> {
        if ids.is_empty() {
            return Ok(BTreeMap::new());
        }
        let mut command = self.git();
        command.args(["cat-file", "--batch", "--buffer"]).stdin(Stdio::piped()).stderr(Stdio::null());
        let mut child = spawn(&mut command)?;
        let lost = || self.damaged();
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).ok_or_else(lost)?;
        let request = lines(ids);
        let blobs = std::thread::scope(|threads| {
            // Git answers while it is still being asked; one thread for both would deadlock.
            threads.spawn(move || input.write_all(request.as_bytes()));
            let mut output = BufReader::with_capacity(128 * 1024, output);
            let mut next = || -> Result<Blob> {
                let mut header = String::new();
                output.read_line(&mut header)?;
                let size = header.split_whitespace().nth(2).and_then(|size| size.parse().ok());
                let blob = spool.append(output.by_ref().take(size.ok_or_else(lost)?))?;
                output.read_exact(&mut [0]).map_err(|_| lost())?;
                Ok(blob)
            };
            ids.iter().map(|id| Ok((*id, next()?))).collect()
        });
        child.wait()?;
        blobs
    }

    /// The keys and values of the file `id`, which is in git's format for settings.
    pub(in crate::fetch) fn settings_in(&self, id: &str) -> Result<Vec<(String, String)>> {
        let rows = output(self.git().args(["config", "--no-includes", "--blob", id, "--list", "-z"]))
            .map_err(|error| err!(BadSource, "a file of settings in {} cannot be read: {error}", self.url))?;
        let rows = String::from_utf8_lossy(&rows);
        let pairs = rows.split('\0').filter_map(|row| row.split_once('\n'));
        Ok(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
    }
}

fn lines(ids: &BTreeSet<&str>) -> String {
    ids.iter().flat_map(|id| [id, "\n"]).collect()
}

/// Git has a word in place of the size of what is missing.
fn parse_sizes(rows: &[u8]) -> Sizes {
    let row = |row: &str| row.split_once(' ').and_then(|(id, size)| Some((id.to_owned(), size.parse().ok()?)));
    String::from_utf8_lossy(rows).lines().filter_map(row).collect()
}
