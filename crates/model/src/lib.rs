//! Skillhold's vocabulary: names, digests, errors, receipts, envelopes and capabilities, and the parsers of
//! what people write: `SKILL.md`, YAML, TOML, JSON and trigger tests.
//!
//! This crate opens no file or socket, and knows nothing of hosts, sources or the terminal.
//! It is internal: the stable surface is the command line and the stored formats.

pub mod ard;
pub mod capability;
pub mod credentials;
mod digest;
pub mod envelope;
mod error;
mod identity;
pub mod json;
pub mod limits;
mod macros;
mod name;
mod origin;
mod path;
pub mod portable;
pub mod public_url;
pub mod receipt;
pub mod risk;
pub mod shell;
mod skill_file;
pub mod text;
pub mod token;
pub mod toml;
pub mod trigger_tests;
pub mod yaml;

pub use digest::{Digest, Hasher};
pub use error::{Code, Error, ErrorClass, OrLog, Result, did_you_mean};
pub use identity::{CheckoutId, Identity, ProjectId};
pub use name::SkillName;
pub use origin::Origin;
pub use path::{RelPath, slashed};
pub use skill_file::{REPAIR_VERSION, Repair, SIGNATURE_FILE, SKILL_MD, SkillFile, SkillPart};
