//! Starts real agent hosts, and reads what they would send to a model.
//!
//! [`inspect`] needs no account and no network: a recorder on loopback plays the model. [`Trial`]
//! uses the user's own. Neither lets a host run a hook, an MCP server or a skill's commands.
//!
//! This crate knows nothing of locks and plans, and keeps no request.
//! It is internal: the stable surface is the command line and the stored formats.

mod agents;
mod cell;
mod endpoint;
mod fidelity;
mod inspection;
mod judgement;
mod mirror;
mod overheard;
mod programs;
mod recorder;
mod settings;
mod shelf;
mod sighting;
mod stage;
mod start;
mod trial;
mod wire;

pub use agents::Agent;
pub use cell::{KEEPER, keep};
pub use endpoint::Adapter;
pub use fidelity::{Advertised, Delivered, Fidelity};
pub use inspection::{Inspection, inspect};
pub use judgement::judge;
pub use overheard::{Overheard, overhear};
pub use programs::find_program;
pub use shelf::{Shelf, Shelved};
pub use sighting::{Miss, Origin, Sighting};
pub use stage::{Root, Surroundings};
pub use start::Started;
pub use trial::{Exchange, Trial};
