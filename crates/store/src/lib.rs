//! What Skillhold keeps: folders as values, the store that holds them by digest, and the ledger.
//!
//! This crate knows nothing of sources, hosts, manifests or plans.
//! It is internal: the stable surface is the command line and the stored formats.

pub mod archive;
mod bits;
mod blob;
pub mod database;
pub mod disk;
#[cfg(feature = "faults")]
mod faults;
mod folder;
mod item;
mod ledger;
mod links;
pub mod packing;
mod record;
mod store;

pub use blob::{Blob, BlobReader, Spool, read_file};
pub use folder::{Difference, File, FileKind, Folder, is_litter, require_writable_names};
pub use item::{Content, Item};
pub use ledger::{Checkout, GrantChange, Ledger, ReceiptEvent};
pub use links::trace;
pub use record::{
    CommandName, ExportRecord, InstallRecord, Journal, JournalPhase, Operation, OwnedEntry, PathChange, RecordChange,
    Rewind, StoredReceipt, Upload, UploadVersion, Uploads,
};
pub use store::Store;
