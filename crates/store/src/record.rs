//! The ledger's records. They are stored as JSON, so a field may be added but never renamed.
//!
//! A path in a record is relative to its scope's root when it lies inside it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use skillhold_model::receipt::{FinalStatus, ReceiptStage};
use skillhold_model::{Digest, Origin, SkillName};

use crate::Content;

/// What a plan on this machine last put in place for one skill. The lock can move without us, as
/// in a `git pull`; this is what tells an older copy from an edited one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InstallRecord {
    #[serde(deserialize_with = "skillhold_model::public_url::deserialize")]
    pub source: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The digest of the source tree.
    pub digest: Digest,
    /// Where this machine has fetched that tree from. `source` alone may be a cloned lock's unverified claim.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// The digest of the copy before any local edit: the base of a three-way merge.
    pub base: Digest,
    /// The digest of the project's patch, which that copy has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<Digest>,
    /// Whether that copy is another installer's, which differs from the one that the lock names.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_as_adopted: bool,
    pub folders: Vec<PathBuf>,
    pub links: Vec<PathBuf>,
    /// A live skill's own folder, if hosts and the router read it in place of any copy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_place: Option<PathBuf>,
    /// Where copies stand in for links: the digest of the edited folder that they all had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared: Option<Digest>,
    /// The address of the edited copy of a skill that has no folder.
    pub parked: Option<Digest>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disabled: bool,
    /// Whether the router serves it, in place of any folder.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub routed: bool,
    /// What each target that reads no folder was given, by its id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub exports: BTreeMap<String, ExportRecord>,
    /// The base of each folder that has another build than the first.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub builds: BTreeMap<PathBuf, Digest>,
    /// The skills that it reaches by a path.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reaches: Vec<SkillName>,
    /// What a plugin has outside its folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owns: Vec<OwnedEntry>,
}

/// A file in a host's folders that a plugin has, or its entry in a file of settings.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnedEntry {
    /// From the project's top, or as the table of hosts writes a path in the home folder.
    pub path: String,
    /// The keys that lead to the entry. A whole file has none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<String>,
    pub digest: Digest,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ExportRecord {
    /// The file that is it or holds it. An upload has none.
    pub path: Option<PathBuf>,
    /// The digest of that file or block, or the address of the folder that was uploaded.
    pub digest: Digest,
}

/// What a provider's API has of one skill. It is written after each call, outside any operation,
/// so that it stays true when the command around it fails.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Upload {
    /// The root of the API.
    pub url: String,
    /// Empty, and with no versions, while the skill is being created.
    pub id: String,
    /// Oldest first. The last is the one in use.
    pub versions: Vec<UploadVersion>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UploadVersion {
    pub id: String,
    /// The digest of the folder that was sent, or `None` for a version that was there before ours.
    pub digest: Option<Digest>,
}

impl Upload {
    pub fn version(&self) -> &str {
        self.versions.last().map_or("", |version| &version.id)
    }

    /// Whether we created the skill, and did not add to somebody else's.
    pub fn is_all_ours(&self) -> bool {
        self.versions.iter().all(|version| version.digest.is_some())
    }

    pub fn digest(&self) -> Option<Digest> {
        self.versions.last()?.digest
    }
}

/// Uploads by skill, then by the id of the target.
pub type Uploads = BTreeMap<SkillName, BTreeMap<String, Upload>>;

impl InstallRecord {
    /// A copy with the digest `digest`, from nowhere and in no place.
    pub fn of(digest: Digest) -> Self {
        let (source, folders, links, exports) = Default::default();
        Self {
            source,
            commit: None,
            digest,
            origin: None,
            base: digest,
            patch: None,
            is_as_adopted: false,
            folders,
            links,
            in_place: None,
            shared: None,
            parked: None,
            disabled: false,
            routed: false,
            exports,
            builds: BTreeMap::new(),
            reaches: Vec::new(),
            owns: Vec::new(),
        }
    }

    pub fn is_same_version(&self, other: &Self) -> bool {
        self.digest == other.digest && self.patch == other.patch
    }

    /// The digest, before any edit, of the copy in `folder`.
    pub fn base_at(&self, folder: &std::path::Path) -> Digest {
        self.builds.get(folder).copied().unwrap_or(self.base)
    }

    /// The address of its copy in the store, with any parked edits.
    pub fn stored_copy(&self) -> Digest {
        self.parked.unwrap_or(self.base)
    }

    /// That copy, if the router serves it.
    pub fn behind_router(&self) -> Option<Digest> {
        self.routed.then(|| self.stored_copy())
    }

    /// What it needs the store to keep.
    pub fn addresses(&self) -> impl Iterator<Item = Digest> {
        [self.digest, self.base]
            .into_iter()
            .chain(self.parked)
            .chain(self.builds.values().copied())
            .chain(self.uploaded().map(|(_, digest)| digest))
    }

    /// Each API that should have the skill, and the folder that it should have.
    pub fn uploaded(&self) -> impl Iterator<Item = (&str, Digest)> {
        let uploads = self.exports.iter().filter(|(_, export)| export.path.is_none());
        uploads.map(|(host, export)| (host.as_str(), export.digest))
    }
}

/// One path, before and after an operation.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PathChange {
    /// `None` for a file that skills share: the manifest, the lock, instructions, or a host's settings.
    pub skill: Option<SkillName>,
    pub path: PathBuf,
    pub before: Content,
    pub after: Content,
}

/// One skill's install record, before and after an operation.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecordChange {
    pub skill: SkillName,
    pub before: Option<InstallRecord>,
    pub after: Option<InstallRecord>,
}

impl RecordChange {
    /// Whether the skill goes, or gives its name to another source's.
    pub fn removes(&self) -> bool {
        let stays = |before: &InstallRecord| {
            self.after.as_ref().is_some_and(|after| after.source == before.source || after.digest == before.digest)
        };
        self.before.as_ref().is_some_and(|before| !stays(before))
    }

    /// The parked edits, before and after.
    pub fn parked(&self) -> [Option<Digest>; 2] {
        [&self.before, &self.after].map(|record| record.as_ref()?.parked)
    }

    /// What is behind the router, before and after.
    pub fn routed(&self) -> [Option<Digest>; 2] {
        [&self.before, &self.after].map(|record| record.as_ref()?.behind_router())
    }

    /// Whether it changes what is parked, routed or uploaded, which no path shows.
    pub fn reaches_beyond_files(&self) -> bool {
        let [before, after] = [&self.before, &self.after].map(|record| record.iter().flat_map(InstallRecord::uploaded));
        let [was_parked, is_parked] = self.parked();
        let [was_routed, is_routed] = self.routed();
        was_parked != is_parked || was_routed != is_routed || before.ne(after)
    }
}

/// Marks an operation that reverses another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rewind {
    Undo(i64),
    Redo(i64),
}

impl Rewind {
    /// The id of the operation that is reversed.
    pub fn target(self) -> i64 {
        let (Self::Undo(id) | Self::Redo(id)) = self;
        id
    }
}

/// The command that made a plan, as it is stored and shown. Those that code decides by have a variant.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandName {
    Undo,
    Redo,
    Remove,
    Pack,
    #[serde(untagged)]
    Other(String),
}

impl From<&str> for CommandName {
    fn from(name: &str) -> Self {
        serde_json::from_value(name.into()).unwrap_or_else(|_| Self::Other(name.to_owned()))
    }
}

skillhold_model::shown_as_in_json!(CommandName);

/// All that is needed to reverse one applied plan.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Operation {
    pub at: Timestamp,
    pub command: CommandName,
    pub plan: Digest,
    pub rewind: Option<Rewind>,
    pub changes: Vec<PathChange>,
    pub transfers: Vec<RecordChange>,
    /// Folders that were made to hold the changes, outermost first.
    pub created: Vec<PathBuf>,
    /// Folders to remove afterwards if they are empty, outermost first.
    pub vacated: Vec<PathBuf>,
    /// Whether its paths are an author's own files, which are taken back whole or not at all.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_authoring: bool,
}

impl Operation {
    /// What it needs the store to keep.
    pub fn addresses(&self) -> impl Iterator<Item = Digest> {
        let contents = self.changes.iter().flat_map(|change| [&change.before, &change.after]);
        let records = self.transfers.iter().flat_map(|t| t.before.iter().chain(&t.after));
        contents.filter_map(Content::stored).chain(records.flat_map(InstallRecord::addresses))
    }
}

/// An operation that has begun and is not cleaned up after yet.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Journal {
    pub operation: Operation,
    /// For each change, where the new item is staged and the old one then waits.
    pub slots: Vec<PathBuf>,
}

/// How far a journal's operation got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JournalPhase {
    /// No path has changed.
    Staging,
    Swapping,
    Committed,
}

#[derive(Debug)]
pub struct StoredReceipt {
    pub at: Timestamp,
    pub skill: String,
    pub host: String,
    pub status: FinalStatus,
    /// The digest of the source tree, and how far its install got.
    pub reached: Option<(Digest, ReceiptStage)>,
    /// The receipt exactly as it was given.
    pub json: Box<RawValue>,
}
