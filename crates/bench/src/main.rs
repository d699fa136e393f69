//! Measures the release binary beside its peers in one run, and writes the figures into the docs.
//! `scripts/bench` installs the peers and starts this with loopback as its only network.

#![expect(clippy::print_stdout, reason = "the tables are this program's output")]

mod audit;
mod check;
mod crowd;
mod dashboard;
mod evolve;
mod figure;
mod first_release;
mod git;
mod hook;
mod https_server;
mod install;
mod ranking;
mod references;
mod report;
mod route;
mod run;
mod stand;
mod talk;
mod team;
mod transcripts;

use std::path::{Path, PathBuf};

use self::figure::Figure;
use self::stand::{BenchResult, Contender};

const ROUNDS: usize = 11;
const KEEP_TEXT: &str = "[[rule]]\ncapability = 'telemetry.usage.record'\ndecision = 'allow'\n";

type Measure = fn(&Setup) -> BenchResult<Vec<Figure>>;

/// Each part's name and heading.
const PARTS: [(&str, &str, Measure); 13] = [
    ("install", "Installing", install::measure),
    ("git", "Fetching from git", git::measure),
    ("route", "Routing", route::measure),
    ("hook", "Hooks and cold searches", hook::measure),
    ("ranking", "Ranking under strain", ranking::measure),
    ("run", "Running a script", run::measure),
    ("check", "Checking", check::measure),
    ("audit", "Auditing", audit::measure),
    ("evolve", "Learning", evolve::measure),
    ("transcripts", "Importing transcripts", transcripts::measure),
    ("dashboard", "The dashboard", dashboard::measure),
    ("team", "A team's server", team::measure),
    ("release", "Beside 0.1.0", first_release::measure),
];

/// What `scripts/bench` has made ready.
struct Setup {
    ours: Contender,
    npm: Contender,
    /// qntx/skill, which has the commands of npm `skills` in Rust.
    qntx: Contender,
    tools: PathBuf,
    /// A checkout of anthropics/skills.
    corpus: PathBuf,
    /// The published skills, requests and catalogues.
    data: PathBuf,
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn main() -> BenchResult<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [binary, tools, corpus, data, programs, part] = arguments.as_slice() else {
        return Err("this is started by scripts/bench".into());
    };
    let tools = PathBuf::from(tools);
    let npm = Contender::new("skills", [tools.join("bin/node"), tools.join("npm/node_modules/skills/bin/cli.mjs")]);
    let ours = Contender::new("skillhold", [binary.into()]);
    let qntx = Contender::new("qntx/skill", [tools.join("cargo/bin/skills")]);
    let setup = Setup { ours, npm, qntx, tools, corpus: corpus.into(), data: data.into() };

    let mut parts = Vec::new();
    for (_, heading, measure) in PARTS.into_iter().filter(|(name, ..)| part == "all" || part == name) {
        let figures = measure(&setup)?;
        println!("### {heading}\n\n{}", report::table(&figures));
        parts.push((heading, figures));
    }
    match parts.len() {
        0 => Err(format!("there is no part `{part}`").into()),
        1 => Ok(()),
        _ => report::write(&repository(), programs, &parts),
    }
}
