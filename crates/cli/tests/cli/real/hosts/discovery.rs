//! The real npm `skills`, against the stand-in for skills.sh that `discover` is tested with.

use crate::discover::{FORMS, Market, sources};
use crate::real::folder;
use crate::stand_ins::registries::Kind;
use crate::world::Run;

#[test]
#[ignore = "run by scripts/test-real"]
fn npm_skills_finds_the_same_sources_in_the_stand_in_for_skills_sh() {
    let row = |owner, name, installs| Kind::SkillsSh.row(owner, name, FORMS, installs);
    let market = Market::new(vec![row("acme", "pdf-forms", 12), row("other", "pdf-print", 3400)], Vec::new());
    let tools = folder("SKILLHOLD_TEST_TOOLS");
    let mut peer = market.world.program(tools.join("bin/node"));
    peer.arg(tools.join("npm/node_modules/skills/bin/cli.mjs")).args(["find", "pdf", "forms"]);
    peer.envs(market.skills_sh.variable()).envs([("DISABLE_TELEMETRY", "1"), ("DO_NOT_TRACK", "1")]);
    let theirs = Run::of(&mut peer).exits(0).stdout;

    let ours = sources(&market.run("discover pdf forms --audit 0 --json").exits(0));
    assert_eq!(ours, ["acme/kit@pdf-forms", "other/kit@pdf-print"]);
    assert!(ours.iter().all(|source| theirs.contains(source)), "{theirs}");
}
