//! Measures the release binary beside its peers in one run, and prints Markdown tables.
//! `scripts/bench` installs the peers and starts this with loopback as its only network.

#![expect(clippy::print_stdout, reason = "the tables are this program's output")]

mod audit;
mod check;
mod crowd;
mod evolve;
mod install;
mod route;
mod run;
mod stand;
mod talk;
mod team;

use std::path::PathBuf;

use self::stand::{Contender, Fallible};

const ROUNDS: usize = 11;

/// What `scripts/bench` has made ready.
struct Setup {
    ours: Contender,
    npm: Contender,
    tools: PathBuf,
    /// A checkout of anthropics/skills.
    corpus: PathBuf,
}

fn main() -> Fallible<()> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let usage = "usage: skillhold-bench BINARY TOOLS CHECKOUT_OF_ANTHROPICS_SKILLS (install | run | route SETS | \
        team SETS | evolve SET | check ARCHIVES | audit CATALOGUES)";
    let [binary, tools, corpus, part, rest @ ..] = arguments.as_slice() else { return Err(usage.into()) };
    let npm = Contender::new("skills", [tools.join("bin/node"), tools.join("npm/node_modules/skills/bin/cli.mjs")]);
    let setup = Setup {
        ours: Contender::new("skillhold", [binary.clone()]),
        npm,
        tools: tools.clone(),
        corpus: corpus.clone(),
    };
    match (part.to_str(), rest) {
        (Some("install"), []) => install::measure(&setup),
        (Some("route"), [sets]) => route::measure(&setup, sets),
        (Some("team"), [sets]) => team::measure(&setup, sets),
        (Some("evolve"), [set]) => evolve::measure(&setup, set),
        (Some("check"), [archives]) => check::measure(&setup, archives),
        (Some("audit"), [catalogues]) => audit::measure(&setup, catalogues),
        (Some("run"), []) => run::measure(&setup),
        _ => Err(usage.into()),
    }
}
