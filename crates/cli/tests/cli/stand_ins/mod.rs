//! Scripted stand-ins for what a test cannot have: the providers' APIs, registries, proxies and a model.

pub(crate) mod clawhub;
pub(crate) mod model;
pub(crate) mod npm_registry;
pub(crate) mod proxy;
pub(crate) mod registries;
pub(crate) mod skills_api;
