//! Where a build goes. The folder may hold other things, and what a person has edited there is never
//! overwritten unasked: a record in it has the digest of each file that a build wrote.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skillhold_model::capability::Lineage;
use skillhold_model::text::some_of;
use skillhold_model::{Code, Digest, Error, RelPath, Result, json};
use skillhold_store::{File, FileKind, Item, is_litter};

use super::history::LastBuild;
use super::{Bundle, CompiledBundle, LAST_BUILD};
use crate::{CheckFinding, FileEdits, signature};

const RECORD: &str = ".skillhold-build.json";
const FORMAT: u32 = 1;

/// Of files, by their paths in the output folder.
type Digests = BTreeMap<RelPath, Digest>;

#[derive(Debug, Serialize, Deserialize)]
struct Record {
    version: u32,
    bundles: BTreeMap<String, OutputRecord>,
}

#[derive(Debug, Serialize, Deserialize)]
struct OutputRecord {
    files: Digests,
    /// For when the bundle's own copy is lost, or was never committed.
    build: LastBuild,
}

impl Record {
    fn read(item: &Item) -> Result<Self> {
        let Item::File(file) = item else { return Ok(Self { version: FORMAT, bundles: BTreeMap::new() }) };
        let hint = "restore it from git, or delete it and build with `--replace`";
        json::parse_stored(&file.blob.read()?, FORMAT, Code::BadBundle)
            .map_err(|error| error.in_file(RECORD).or_hint(hint))
    }
}

/// What a build changes.
#[derive(Debug, Default)]
pub struct Placement {
    /// What the earlier build in that folder forbids.
    pub findings: Vec<CheckFinding>,
    /// By name in the output folder: what is there, and what will be.
    pub moves: Vec<(String, Item, Item)>,
    /// In the bundle.
    pub edits: FileEdits,
    pub warnings: Vec<String>,
}

/// The files of the item `name`, by their paths in the output folder. An executable bit changes a digest.
fn files(name: &str, item: &Item) -> Result<Vec<(RelPath, Digest)>> {
    let name = RelPath::new(name)?;
    let digest = |file: &File| {
        if file.kind == FileKind::Executable { Digest::of(format!("x{}", file.digest)) } else { file.digest }
    };
    Ok(match item {
        Item::Absent => Vec::new(),
        Item::Link(target) => vec![(name, Digest::of(target))],
        Item::File(file) => vec![(name, digest(file))],
        Item::Folder(folder) => {
            // A repository can hold a person's work.
            let own =
                folder.files.iter().filter(|(path, _)| !path.parts().any(|part| is_litter(part) && part != ".git"));
            own.filter(|(path, _)| path.as_str() != signature::FILE)
                .map(|(path, file)| (name.join(path), digest(file)))
                .collect()
        }
    })
}

impl Bundle {
    /// Plans putting `build` into the folder `out`. With `replace`, it displaces what it did not write there.
    pub fn place_build(&self, build: CompiledBundle, out: &Path, replace: bool) -> Result<Placement> {
        let old_record = Item::read(&out.join(RECORD))?;
        let mut record = Record::read(&old_record)?;
        let old = record.bundles.remove(&self.id);
        let last = LastBuild::of(self);
        let findings =
            old.iter().filter(|_| !replace).flat_map(|old| old.build.compare(self, &Lineage::of(&self.capabilities)));
        let hint = "that build is the one in `--out`; bring the bundle up to it, or let `--replace` go back on it";
        let findings = findings.map(|finding| CheckFinding { hint: hint.into(), ..finding }).collect();
        let mut placement = Placement { findings, edits: last.edits()?, ..Placement::default() };
        let is_recorded = placement.edits.iter().all(|(path, new)| {
            self.tree.get(path.as_str()).and_then(|old| old.blob.digest().ok()) == new.as_ref().map(|new| new.digest)
        });
        if !is_recorded && self.tree.has(signature::FILE) {
            placement.warnings.push(format!("the bundle was signed, and its {LAST_BUILD} changes; sign it again"));
        }
        let written = old.map(|old| old.files).unwrap_or_default();
        let files = placement.lay_out(build, out, &written, replace)?;
        record.bundles.insert(self.id.clone(), OutputRecord { files, build: last });
        placement.moves.push((RECORD.into(), old_record, Item::File(File::plain(json::pretty(&record)))));
        Ok(placement)
    }
}

impl Placement {
    /// Adds the moves that put `build` in the place of the build before, which had `written` files to `out`.
    /// Returns the files of this one.
    fn lay_out(&mut self, build: CompiledBundle, out: &Path, written: &Digests, replace: bool) -> Result<Digests> {
        let ours = BTreeSet::from_iter(written.keys().filter_map(|path| path.parts().next()));
        let mut items = BTreeMap::from_iter(ours.iter().map(|name| ((*name).to_owned(), Item::Absent)));
        items.extend(build.skills.into_iter().map(|(name, folder)| (name.to_string(), Item::Folder(Arc::new(folder)))));
        items.extend(build.destinations.map(|(name, file)| (name.to_owned(), Item::File(file))));

        let mut all = Digests::new();
        let mut edited = Vec::new();
        let mut foreign = Vec::new();
        for (name, after) in items {
            let before = Item::read(&out.join(&name))?.with_bits_of(out, &after);
            let found = files(&name, &before)?;
            let wanted = files(&name, &after)?;
            let is_same = found == wanted;
            all.extend(wanted);
            if is_same {
                continue;
            }
            let differs =
                |(path, digest): &(RelPath, Digest)| written.get(path) != Some(digest) && all.get(path) != Some(digest);
            let displaced = if ours.contains(&*name) { &mut edited } else { &mut foreign };
            displaced.extend(found.into_iter().filter(differs).map(|(path, _)| path));
            let was_signed = before.as_folder().is_some_and(|folder| folder.files.contains_key(signature::FILE));
            if was_signed && !after.is_absent() {
                self.warnings.push(format!("{name} was signed and has changed; sign it again"));
            }
            self.moves.push((name, before, after));
        }
        if !replace {
            refuse(&edited, &foreign)?;
        }
        let displaced = some_of(edited.iter().chain(&foreign), 3);
        if !displaced.is_empty() {
            self.warnings.push(format!("displaces {displaced}; an undo brings that back"));
        }
        Ok(all)
    }
}

fn refuse(edited: &[RelPath], foreign: &[RelPath]) -> Result<()> {
    if !edited.is_empty() {
        let message = format!("the output was edited by hand, and the build would overwrite {}", some_of(edited, 5));
        let hint = "make the edit in the bundle; then `--replace` overwrites the output, undoably";
        return Err(Error::new(Code::Conflict, message).hint(hint));
    }
    if !foreign.is_empty() {
        let message = format!("the build would overwrite {}, which no build of this bundle wrote", some_of(foreign, 5));
        let hint = "choose another `--out`, or let `--replace` overwrite it, undoably";
        return Err(Error::new(Code::Unmanaged, message).hint(hint));
    }
    Ok(())
}
