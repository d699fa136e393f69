//! Tests of the binary as users run it, compiled as one program.
//!
//! The tests under `real` need programs or data from outside, and belong to `scripts/test-real`.
#![cfg(test)]

mod activity;
mod approval;
mod archives;
mod authoring;
mod connect;
mod diagnostics;
mod discover;
mod edits;
mod eval;
mod evolve;
mod faults;
mod find;
mod git;
mod guards;
mod history;
mod hosts;
mod http;
mod identity;
mod ignored;
mod import;
mod manual;
mod model;
mod packages;
mod permits;
mod private_urls;
mod probes;
mod proxies;
mod reading;
mod real;
mod recovery;
mod registries;
mod releases;
mod repositories;
mod risk;
mod routed;
mod serve;
mod server;
mod sites;
mod stalls;
mod stand_ins;
mod targets;
mod teach;
mod team;
mod terminal;
mod uploads;
mod world;
mod zip_names;
