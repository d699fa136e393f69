//! Tests against published data and real programs. `scripts/test-real` installs what they need
//! and runs them.

mod authoring;
mod data;
mod discovery;
mod evolution;
mod forge;
mod hosts;
mod kernel;
mod npm;
mod npm_packages;
pub(crate) mod postgres;
mod repositories;
mod risk;
mod routing;
#[cfg(target_os = "linux")]
mod sandbox;
mod suggestions;
mod teaching;
mod transports;

use std::path::PathBuf;

/// The folder that `scripts/test-real` passes in the variable `name`.
fn folder(name: &str) -> PathBuf {
    std::env::var_os(name).unwrap_or_else(|| panic!("{name} is not set; use scripts/test-real")).into()
}
