//! Scripted stand-ins for what a test cannot have: the providers' APIs, and a model.

pub(crate) mod model;
pub(crate) mod registries;
pub(crate) mod skills_api;
