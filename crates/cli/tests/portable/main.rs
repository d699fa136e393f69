//! End-to-end tests that hold on every system. They run the binary that cargo has built, or under
//! `scripts/test-platforms` that of another system: for Windows under Wine, and for Arm under qemu.
#![cfg(test)]

mod agents;
mod installs;
mod mixed_team;
#[path = "../cli/server.rs"]
#[expect(dead_code, reason = "the other suite uses the rest")]
mod server;
mod world;
