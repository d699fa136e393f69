//! The six real hosts, and the official MCP clients. `scripts/test-real` runs these in a network
//! namespace, so that loopback is the only network of a live host too.

mod adopt;
mod clients;
mod costs;
mod discovery;
mod live;
mod manual;
mod plugins;
mod recorded;
mod router;
mod surroundings;
mod transcripts;

use std::process::Command;

use serde_json::Value;

use crate::world::{Run, World};

/// In the order of their ids, which is that of every answer.
const SIX: [&str; 6] = ["claude-code", "codex", "gemini-cli", "github-copilot", "kimi-code-cli", "opencode"];

/// `words` with the installed hosts, and the system's programs, on the `PATH`.
fn command(world: &World, words: &str) -> Command {
    among_hosts(world.command(words))
}

fn among_hosts(mut command: Command) -> Command {
    let interfaces = fs_err::read_to_string("/proc/self/net/route").unwrap();
    assert!(
        interfaces.lines().skip(1).all(|route| route.starts_with("lo")),
        "there is a network; use scripts/test-real"
    );
    let hosts = super::folder("SKILLHOLD_TEST_TOOLS").join("hosts/bin");
    command.env("PATH", format!("{}:/usr/bin:/bin", hosts.display()));
    command
}

/// For a host that is started directly: no telemetry, no update, and no question of trust from Gemini CLI.
fn quietly(mut command: Command) -> Command {
    let switches = [
        "DISABLE_TELEMETRY",
        "DISABLE_AUTOUPDATER",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "KIMI_DISABLE_TELEMETRY",
        "KIMI_CODE_NO_AUTO_UPDATE",
        "OPENCODE_DISABLE_AUTOUPDATE",
        "OPENCODE_DISABLE_MODELS_FETCH",
    ];
    command.envs(switches.map(|name| (name, "1"))).env("COPILOT_AUTO_UPDATE", "false");
    command.envs(["COPILOT_OFFLINE", "npm_config_offline", "GEMINI_CLI_TRUST_WORKSPACE"].map(|name| (name, "true")));
    command
}

/// The JSON of a command that exits with `code`. Its receipts are validated where the schema is at hand.
#[track_caller]
fn answer(world: &World, words: &str, code: i32) -> Value {
    checked(Run::of(&mut command(world, &format!("{words} --json"))), code)
}

#[track_caller]
fn checked(run: Run, code: i32) -> Value {
    let found = run.exits(code).json();
    if found["receipts"].is_array() && std::env::var_os("SKILLHOLD_TEST_DATA").is_some() {
        super::data::validate(&found["receipts"]);
    }
    found
}

/// Each result as its outcome and the codes of its remarks.
fn outcomes(found: &Value) -> Vec<String> {
    let brief = |result: &Value| {
        let codes = crate::world::strings(&result["remarks"], "/code");
        [result["outcome"].as_str().unwrap().to_owned()].into_iter().chain(codes).collect::<Vec<_>>().join(" ")
    };
    found["results"].as_array().unwrap().iter().map(brief).collect()
}
