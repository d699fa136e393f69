//! Starts real agent hosts, and reads what they would send to a model.
//!
//! [`inspect`] needs no account and no network: a recorder on loopback plays the model. [`LiveProbe`]
//! uses the user's own. Neither lets a host run a hook, an MCP server or a skill's commands.
//!
//! This crate knows nothing of locks and plans, and keeps no request.
//! It is internal: the stable surface is the command line and the stored formats.

mod agents;
mod endpoint;
mod exchange;
mod fidelity;
mod host;
mod host_skills;
mod inspection;
mod judgement;
mod load_result;
mod mirror;
mod plugin_folder;
mod plugin_listing;
mod recorded_request;
mod recorder;
mod scratch_env;
mod settings;
mod stage;
mod start;
mod trial;
mod wire;

pub use endpoint::{Adapter, complete};
pub use exchange::Exchange;
pub use fidelity::{Advertised, Delivered, Fidelity};
pub use host::Agent;
pub use host_skills::{HostSkill, HostSkills};
pub use inspection::{HostInspection, inspect};
pub use judgement::judge;
pub use load_result::{LoadProblem, LoadResult};
pub use plugin_listing::{ListedHook, PluginListing, PluginQuery, list_plugin};
pub use recorded_request::{RecordedRequest, record_request};
pub use stage::{ProbeMachine, SkillOrigin, SkillRoot};
pub use start::HostStart;
pub use trial::LiveProbe;
