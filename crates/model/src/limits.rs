//! The sizes past which input is refused.

use std::io::Read;

use crate::{Error, err};

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

/// A bound, with the words that name it in a refusal.
#[derive(Debug, Clone, Copy)]
pub struct Limit {
    pub max: u64,
    label: &'static str,
}

pub const SKILL_MD_BYTES: Limit = Limit::new(2 * MIB, "2 MiB for a SKILL.md");
pub(crate) const FRONTMATTER_BYTES: Limit = Limit::new(256 * KIB, "256 KiB of frontmatter");
pub(crate) const YAML_DEPTH: Limit = Limit::new(64, "64 levels of nesting");
pub const ALIAS_BYTES: Limit = Limit::new(256 * KIB, "256 KiB of text repeated by YAML aliases");
pub const SKILL_FILES: Limit = Limit::new(10_000, "10,000 files in one skill");
pub const SKILL_BYTES: Limit = Limit::new(512 * MIB, "512 MiB for one skill");
pub const ARCHIVE_ENTRIES: Limit = Limit::new(200_000, "200,000 entries in one archive");
pub const ARCHIVE_BYTES: Limit = Limit::new(2048 * MIB, "2 GiB for one archive, unpacked");
pub const LINKED_ENTRIES: Limit = Limit::new(200_000, "200,000 entries reached through links");
pub const PATH_DEPTH: Limit = Limit::new(64, "64 folders in a path");
pub const TESTS_BYTES: Limit = Limit::new(2 * MIB, "2 MiB for a file of trigger tests");
pub const POLICY_BYTES: Limit = Limit::new(2 * MIB, "2 MiB for a file of the policy");
pub const MANIFEST_BYTES: Limit = Limit::new(16 * MIB, "16 MiB for a manifest");
pub const PATCH_BYTES: Limit = Limit::new(16 * MIB, "16 MiB for a patch");
pub const LOCK_BYTES: Limit = Limit::new(64 * MIB, "64 MiB for a lock");
pub const INSTRUCTIONS_BYTES: Limit = Limit::new(16 * MIB, "16 MiB for an instruction file");
pub const SETTINGS_BYTES: Limit = Limit::new(64 * MIB, "64 MiB for a file of settings");
pub const INDEX_BYTES: Limit = Limit::new(16 * MIB, "16 MiB for an index of skills");
pub const VERSIONS_BYTES: Limit = Limit::new(256 * MIB, "256 MiB for a package's list of versions");
pub const REQUEST_BYTES: Limit = Limit::new(64 * KIB, "64 KiB for a request");
pub const SERVED_BYTES: Limit = Limit::new(16 * MIB, "16 MiB for a file that the router serves");
pub const SERVED_SKILL_BYTES: Limit = Limit::new(64 * MIB, "64 MiB for a skill that a server packs");
pub const BODY_BYTES: Limit = Limit::new(MIB, "1 MiB for the body of an HTTP request");
pub const MESSAGE_BYTES: Limit = Limit::new(16 * MIB, "16 MiB for one message");
pub const EVENT_BYTES: Limit = Limit::new(16 * MIB, "16 MiB for the event of a hook");
pub const REQUESTS_BYTES: Limit = Limit::new(256 * MIB, "256 MiB for a file of requests");
pub const BUNDLE_BYTES: Limit = Limit::new(64 * MIB, "64 MiB for a bundle's list of capabilities");
pub const PAGE_BYTES: Limit = Limit::new(2 * MIB, "2 MiB for a card or another page of Markdown");
pub const TEXT_BYTES: Limit = Limit::new(256 * MIB, "256 MiB for a text to ingest");
pub const SIGNATURE_BYTES: Limit = Limit::new(64 * KIB, "64 KiB for a signature");
pub const MODEL_BYTES: Limit = Limit::new(256 * MIB, "256 MiB for a file of a model");
pub const AUDITED_BYTES: Limit = Limit::new(16 * MIB, "16 MiB for a file that is audited");
pub const PARSED_BYTES: Limit = Limit::new(2 * MIB, "2 MiB for code that is parsed");
pub const BASELINE_BYTES: Limit = Limit::new(16 * MIB, "16 MiB for a baseline");
pub const REVISION_BYTES: Limit = Limit::new(32 * MIB, "32 MiB for a revision");
pub const CATALOGUE_BYTES: Limit = Limit::new(2048 * MIB, "2 GiB for a catalogue's file");
pub const RECORD_BYTES: Limit = Limit::new(32 * MIB, "32 MiB for one record of a catalogue");
pub const FEED_ENTRIES: Limit = Limit::new(1_000_000, "1,000,000 entries in a catalogue's zip");
pub const FEED_BYTES: Limit = Limit::new(16 * 1024 * MIB, "16 GiB for a catalogue's archive, unpacked");
pub const STIX_OBJECTS: Limit = Limit::new(200_000, "200,000 objects of CAPEC and ATT&CK");

impl Limit {
    const fn new(max: u64, label: &'static str) -> Self {
        Self { max, label }
    }

    /// Refuses `subject` when `amount` is past this limit.
    pub fn check(self, amount: impl TryInto<u64>, subject: &str) -> Result<(), Error> {
        match amount.try_into() {
            Ok(amount) if amount <= self.max => Ok(()),
            _ => Err(self.refusal(subject)),
        }
    }

    /// All that `reader` has, unless that is past this limit. A pipe or a device tells no size beforehand.
    pub fn read(self, reader: impl Read, subject: &str) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        reader.take(self.max + 1).read_to_end(&mut bytes)?;
        self.check(bytes.len(), subject).map(|()| bytes)
    }

    pub fn refusal(self, subject: &str) -> Error {
        err!(LimitExceeded, "{subject} is past the limit of {}", self.label)
    }
}
