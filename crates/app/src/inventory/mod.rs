//! What is installed: listing it, comparing it with the lock, and finding one skill and its files. It changes no scope.

mod borrowed;
mod files;
mod list;
mod lookup;
mod presence;
mod receipts;
mod routed_copy;
mod siblings;
mod status;
mod summary;
mod unmanaged;

pub(crate) use self::borrowed::{borrowed_records, record_in_use};
pub(crate) use self::files::{MOST_FILES_LISTED, bytes_of, lacks, listed_file, lost, servable, text_of};
pub use self::list::{HostInfo, ListedSkill, TargetInfo, hosts, list};
pub(crate) use self::list::{hosts_to_connect, listed_skill};
pub(crate) use self::lookup::{
    Inspected, Installed, Lookup, as_installed, claimed_record, files_in, find_installed, inspect_installed,
    inspect_named_or_folder, is_folder_word, not_in_place, provenance, record_of_folder, typed_folder, written_paths,
};
pub(crate) use self::presence::{LatestReceipts, LockedSkill};
pub use self::presence::{Presence, Stage};
pub(crate) use self::receipts::save_receipts;
pub use self::receipts::stored_receipts;
pub use self::routed_copy::notice_of_moved_edits;
pub(crate) use self::routed_copy::{copies_in, copy_folder, discard_copies, restore_copy};
pub(crate) use self::siblings::open_siblings;
pub(crate) use self::status::{ChangeKind, FileChange, status_of, why_blocked};
pub use self::status::{SkillState, SkillStatus, status};
pub use self::summary::{NextStep, ScopeSummary, summary};
pub(crate) use self::unmanaged::unmanaged_in;
pub use self::unmanaged::{UnmanagedSkill, unmanaged};
