//! Where a build goes. The folder may hold other things, and what a person has edited there is never
//! overwritten unasked: a record in it has the digest of each file that a build wrote.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skillhold_model::capability::Lineage;
use skillhold_model::text::some_of;
use skillhold_model::{Code, Digest, Error, RelPath, Result, json};
use skillhold_store::{File, Folder, Item, Kind, is_litter};

use super::history::LastBuild;
use super::{Build, Bundle, LAST_BUILD};
use crate::{Edits, Finding, signature};

const RECORD: &str = ".skillhold-build.json";
const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
struct Record {
    version: u32,
    bundles: BTreeMap<String, Written>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Written {
    files: BTreeMap<RelPath, Digest>,
    /// For when the bundle's own copy is lost, or was never committed.
    build: LastBuild,
}

/// What a build changes.
#[derive(Debug, Default)]
pub struct Placement {
    /// What the earlier build in that folder forbids.
    pub findings: Vec<Finding>,
    /// By name in the output folder: what is there, and what will be.
    pub moves: Vec<(String, Item, Item)>,
    /// In the bundle.
    pub edits: Edits,
    pub warnings: Vec<String>,
}

/// The files of the item `name`, by their paths in the output folder. An executable bit changes a digest.
fn files(name: &str, item: &Item) -> Result<Vec<(RelPath, Digest)>> {
    let name = RelPath::new(name)?;
    let digest =
        |file: &File| if file.kind == Kind::Executable { Digest::of(format!("x{}", file.digest)) } else { file.digest };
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
    pub fn place_build(&self, build: Build, out: &Path, replace: bool) -> Result<Placement> {
        let old_record = Item::read(&out.join(RECORD))?;
        let mut record = Record { version: FORMAT, bundles: BTreeMap::new() };
        if let Item::File(file) = &old_record {
            let hint = "restore it from git, or delete it and build with `--replace`";
            record = json::parse_stored(&file.blob.read()?, FORMAT, Code::BadBundle)
                .map_err(|error| error.in_file(RECORD).or_hint(hint))?;
        }
        let (old, last) = (record.bundles.remove(&self.id), LastBuild::of(self));
        let findings =
            old.iter().filter(|_| !replace).flat_map(|old| old.build.compare(self, &Lineage::of(&self.capabilities)));
        let hint = "that build is the one in `--out`; bring the bundle up to it, or let `--replace` go back on it";
        let findings = findings.map(|finding| Finding { hint: hint.into(), ..finding }).collect();
        let mut placement = Placement { findings, edits: last.edits()?, ..Placement::default() };
        let is_recorded = placement.edits.iter().all(|(path, new)| {
            self.tree.get(path.as_str()).and_then(|old| old.blob.digest().ok()) == new.as_ref().map(|new| new.digest)
        });
        if !is_recorded && self.tree.has(signature::FILE) {
            placement.warnings.push(format!("the bundle was signed, and its {LAST_BUILD} changes; sign it again"));
        }
        let written = old.map(|old| old.files).unwrap_or_default();

        let skills = build
            .skills
            .into_iter()
            .map(|(name, folder): (_, Folder)| (name.to_string(), Item::Folder(Arc::new(folder))));
        let mut items =
            BTreeMap::from_iter(skills.chain(build.destinations.map(|(name, file)| (name.into(), Item::File(file)))));
        let ours = BTreeSet::from_iter(written.keys().filter_map(|path| path.parts().next()));
        ours.iter().for_each(|stale| _ = items.entry((*stale).to_owned()).or_insert(Item::Absent));

        let (mut all, mut edited, mut foreign) = (BTreeMap::new(), Vec::new(), Vec::new());
        for (name, after) in items {
            let before = Item::read(&out.join(&name))?;
            let (found, wanted) = (files(&name, &before)?, files(&name, &after)?);
            let is_same = found == wanted;
            all.extend(wanted);
            if is_same {
                continue;
            }
            let differs =
                |(path, digest): &(RelPath, Digest)| written.get(path) != Some(digest) && all.get(path) != Some(digest);
            let touched = found.into_iter().filter(differs).map(|(path, _)| path);
            if ours.contains(&*name) {
                edited.extend(touched)
            } else {
                foreign.extend(touched)
            }
            if before.as_folder().is_some_and(|folder| folder.files.contains_key(signature::FILE)) && !after.is_absent()
            {
                placement.warnings.push(format!("{name} was signed and has changed; sign it again"));
            }
            placement.moves.push((name, before, after));
        }
        if !replace {
            refuse(&edited, &foreign)?;
        }
        edited.append(&mut foreign);
        placement.warnings.extend(
            (!edited.is_empty()).then(|| format!("displaces {}; an undo brings that back", some_of(&edited, 3))),
        );
        record.bundles.insert(self.id.clone(), Written { files: all, build: last });
        placement.moves.push((RECORD.into(), old_record, Item::File(File::plain(json::pretty(&record)))));
        Ok(placement)
    }
}

fn refuse(edited: &[RelPath], foreign: &[RelPath]) -> Result<()> {
    if !edited.is_empty() {
        return Err(Error::new(
            Code::Conflict,
            format!("the output was edited by hand, and the build would overwrite {}", some_of(edited, 5)),
        )
        .hint("make the edit in the bundle; then `--replace` overwrites the output, undoably"));
    }
    if !foreign.is_empty() {
        return Err(Error::new(
            Code::Unmanaged,
            format!("the build would overwrite {}, which no build of this bundle wrote", some_of(foreign, 5)),
        )
        .hint("choose another `--out`, or let `--replace` overwrite it, undoably"));
    }
    Ok(())
}
