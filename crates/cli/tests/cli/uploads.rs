//! `anthropic-api` and `openai-api`, against stand-ins for both APIs.

use crate::server::Server;
use crate::stand_ins::skills_api::{Fault, KEY, SkillsApi, TARGETS};
use crate::world::{Node, Run, World, skill, strings};

fn with_each_api(names: &[&str], test: impl Fn(&World, &SkillsApi)) {
    for target in TARGETS {
        let world = World::with_kit(names);
        let api = SkillsApi::start(target);
        test(&world, &api);
        let has_key = |node: &Node| matches!(node, Node::File(bytes, _) if bytes.contains(KEY));
        assert!(!world.tree(".").values().any(has_key), "the key was stored");
    }
}

#[test]
fn a_skill_is_uploaded_versioned_and_deleted_and_each_step_can_be_undone() {
    with_each_api(&["a"], |world, api| {
        world.write("kit/skills/a/data/天.bin", [0, 255, 13, 10, 45, 45]);
        api.run(world, "add ../kit -a API").exits(3).says(&format!("upload to {}/v1/skills", api.server.url));
        assert!(api.account().log.is_empty());

        let receipt = api.run(world, "add ../kit -a API -y --json").exits(0).json()["receipts"][0].take();
        let (id, ..) = api.held()["a"].clone();
        assert_eq!(api.account().skills[&id].versions[&1]["a/data/天.bin"], [0, 255, 13, 10, 45, 45]);
        assert_eq!(receipt["final_status"], "installed_unverified");
        assert!(receipt["execution"]["evidence"][0].as_str().unwrap().contains(&id));
        assert_eq!(world.run("list --json").json()["skills"][0]["exports"][0]["id"], *id);
        assert_eq!(Vec::from_iter(world.tree("project").into_keys()), ["skillhold.lock", "skillhold.toml"]);
        api.run(world, "sync").exits(0).says("Nothing to do");

        world.edit("kit/skills/a/SKILL.md", "last", "newer");
        api.run(world, "update -y").exits(0);
        assert_eq!(api.held()["a"], (id.clone(), 2, skill("a").replace("last", "newer")));
        api.run(world, "undo -y").exits(0);
        assert_eq!(api.held()["a"], (id.clone(), 1, skill("a")));
        api.run(world, "redo -y").exits(0);
        assert_eq!(api.held()["a"].1, 2);

        api.run(world, "remove a -y").exits(0).says("a new id");
        assert!(api.held().is_empty());
        world.remove("kit");
        world.run("gc -y").exits(0);
        api.run(world, "undo -y").exits(0);
        assert!(api.held()["a"].2.contains("newer"));
        api.run(world, "undo -y").exits(0);
        assert_eq!(api.held()["a"].2, skill("a"));
        world.run("status").exits(0);
        api.run(world, "undo -y").exits(0);
        assert!(api.held().is_empty() && world.tree("project").is_empty());
    });
}

#[test]
fn a_refusal_or_a_lasting_fault_changes_nothing_and_is_not_repeated_for_ever() {
    with_each_api(&["a", "b"], |world, api| {
        for (status, attempts, advice) in
            [(401, 1, "_API_KEY is a key for"), (413, 1, "too large"), (429, 4, "rate limit"), (500, 4, "the server's")]
        {
            api.account().log.clear();
            api.fail("POST", 1, status, 100);
            let report = api.run(world, "add ../kit -a API codex -y --json").exits(5).says(advice).json();
            assert!(report["error"]["message"].as_str().unwrap().contains(&format!("answered {status}")));
            assert_eq!(strings(&report["receipts"], "/final_status"), ["failed"; 4]);
            assert_eq!(strings(&report["receipts"], "/rollback/status"), ["performed"; 4]);
            assert_eq!(api.account().log.iter().filter(|line| line.starts_with("POST")).count(), 1 + attempts);
            assert!(api.held().is_empty() && world.tree("project").is_empty());
        }
    });
}

#[test]
fn a_passing_fault_is_waited_out_and_uploads_nothing_twice() {
    with_each_api(&["a", "b", "c"], |world, api| {
        let fault = |status, works| Some(Fault { of: "POST", status, works });
        api.account().faults = [fault(429, false), None, fault(500, false), None, fault(500, true)].into();
        api.run(world, "add ../kit -a API -y").exits(0);
        assert_eq!(api.held().len(), 3);
        api.run(world, "remove * -y").exits(0);
        assert!(api.held().is_empty());
    });
}

#[test]
fn a_key_is_needed_first_never_shown_and_follows_no_redirect() {
    with_each_api(&["a"], |world, api| {
        let add = format!("add ../kit -a API -y --json --base-url {}", api.server.url);
        let report = world.run(&add.replace("API", api.target)).exits(2).says("_API_KEY is not set").json();
        assert_eq!(report["receipts"][0]["final_status"], "blocked");

        let with_key = |words: &str, key| {
            Run::of(api.command(world, words).env("ANTHROPIC_API_KEY", key).env("OPENAI_API_KEY", key))
        };
        let refused = with_key(&add, "wrong-key-9876543210").exits(5).says("provided: [the key]");
        assert!(!format!("{refused:?}{:?}", world.tree("home")).contains("9876543210"));
        with_key(&add, "two\nlines").exits(2).says("a character that no key has");
        api.run(world, "add ../kit -a API -y --offline").exits(5).says("--offline");
        api.run(world, "add ../kit -a API -y --base-url http://api.example.invalid").exits(2).says("unencrypted");

        api.account().log.clear();
        let detour = Server::redirecting(&format!("{}/v1/skills", api.server.url));
        api.run(world, &format!("add ../kit -a API -y --base-url {}", detour.url)).exits(5).says("no redirect");
        assert!(api.account().log.is_empty());

        Run::of(api.command(world, &add).env("HTTP_PROXY", &detour.url).env("ALL_PROXY", &detour.url)).exits(0);
        api.run(world, &format!("remove a -y --base-url {}", detour.url)).exits(2).says("was uploaded to");
        assert_eq!(api.held().len(), 1);
    });
}

#[test]
fn a_teammate_gets_the_files_with_no_key_and_never_uploads_a_twin() {
    with_each_api(&["a", "b"], |world, api| {
        api.run(world, "add ../kit -a API codex -y").exits(0);
        world.copy("project", "clone");
        world.remove("clone/.agents");
        world.teammate("sync --locked -y").exits(0).says("nothing is uploaded");
        world.teammate("status").exits(0);

        let before = api.held();
        let teammate = |words| world.as_teammate(api.command(world, words));
        teammate("add ../kit -s b -y").exits(2).says("was not uploaded from here");
        assert_eq!(api.held(), before);
        teammate("add ../kit -s b -y --replace").exits(0);
        assert_eq!(api.held()["b"].1, 2);
        teammate("remove b -y").exits(0);
        assert_eq!(api.held(), before);
    });
}

#[test]
fn after_a_kill_or_a_failed_write_the_ledger_knows_what_the_api_has() {
    with_each_api(&["a"], |world, api| {
        api.run(world, "add ../kit -a API -y").exits(0);
        for (round, kind) in (1..).zip(["kill", "fail"].iter().cycle()) {
            world.write("kit/skills/a/SKILL.md", format!("{}round {round}", skill("a")));
            let before = api.held()["a"].2.clone();
            let fault = format!("{kind}:{}", (round + 1) / 2);
            let run =
                Run::of(api.command(world, "update -y").env("SKILLHOLD_FAULT", fault).env("RAYON_NUM_THREADS", "1"));
            if run.stderr.contains("nothing was changed") {
                assert_eq!(api.held()["a"].2, before, "{run:?}");
            }
            api.run(world, "update -y").exits(0);
            assert!(api.held()["a"].2.ends_with(&format!("round {round}")));
            world.run("status").exits(0);
            if run.code == Some(0) && *kind == "kill" {
                assert!(round > 10);
                break;
            }
        }
    });
}

#[test]
fn live_asks_the_api_whether_it_still_has_the_skill() {
    with_each_api(&["a", "b"], |world, api| {
        api.run(world, "add ../kit -a API -y").exits(0);
        api.account().log.clear();
        api.run(world, "verify").exits(0).says("the API was not asked");
        assert!(api.account().log.is_empty());

        let gone = api.held()["b"].0.clone();
        api.account().skills.remove(&gone);
        let receipts = api.run(world, "verify --live --json").exits(1).json()["receipts"].take();
        assert_eq!(strings(&receipts, "/final_status"), ["installed_unverified", "failed"]);
        assert_eq!(receipts[0]["verification"]["highest_stage"], "registered_or_enabled");
        api.run(world, "remove b -y").exits(0);
    });
}

#[test]
fn other_peoples_versions_are_not_deleted_unasked_and_ours_are_not_left_behind() {
    with_each_api(&["a"], |world, api| {
        api.run(world, "add ../kit -a API -y").exits(0);
        world.write("clone/skillhold.toml", "");
        let teammate = |words| world.as_teammate(api.command(world, words));
        api.account().faults = [Some(Fault { of: "POST", status: 502, works: true })].into();
        teammate("add ../kit -a API -y --replace").exits(0);
        assert_eq!(api.held()["a"].1, 2);
        api.run(world, "undo -y").exits(2).says("has a version");
        teammate("remove a -y").exits(0).says("/versions/");
        assert_eq!(api.held()["a"].1, 1);

        api.fail("DELETE", 0, 405, 1);
        api.run(world, "remove a -y").exits(5).says("405");
        assert_eq!(world.listed(), ["a"]);
        world.remove("home/.local");
        api.run(world, "remove a -y").exits(0).says("whatever is there stays");
    });
}

#[test]
fn a_kill_at_any_step_of_a_first_upload_leaves_nothing_unknown() {
    with_each_api(&["a"], |world, api| {
        let killed = (1..).take_while(|step| {
            let mut add = api.command(world, "add ../kit -a API -y");
            let run = Run::of(add.env("SKILLHOLD_FAULT", format!("kill:{step}")).env("RAYON_NUM_THREADS", "1"));
            api.run(world, "remove * -y").exits(0);
            assert!(api.held().is_empty(), "step {step}");
            run.code.is_none()
        });
        assert!(killed.count() > 10);
    });
}

#[test]
fn no_secret_and_no_ignored_file_is_uploaded() {
    with_each_api(&["a"], |world, api| {
        world.write("kit/.gitignore", "notes.txt");
        world.commit("kit");
        world.write("kit/skills/a/notes.txt", "private");
        world.write("kit/skills/a/.env", "KEY=1");
        api.run(world, "add ../kit -a API -y").exits(0);
        let (id, ..) = api.held()["a"].clone();
        assert_eq!(Vec::from_iter(api.account().skills[&id].versions[&1].keys()), ["a/SKILL.md"]);
    });
}

#[test]
fn a_key_that_is_bound_to_no_workspace_names_one_in_every_call_to_anthropic() {
    let world = World::with_kit(&["a"]);
    let api = SkillsApi::start(TARGETS[0]);
    api.account().workspace = Some("wrkspc_own");
    let run = |words, workspace| Run::of(api.command(&world, words).env("ANTHROPIC_WORKSPACE_ID", workspace));
    run("add ../kit -a API -y", "").exits(5).says("set ANTHROPIC_WORKSPACE_ID");
    run("add ../kit -a API -y", "wrkspc own").exits(2).says("a character that no id has");
    run("add ../kit -a API -y", " wrkspc_own\n").exits(0);
    world.edit("kit/skills/a/SKILL.md", "first", "newer");
    run("update -y", "wrkspc_own").exits(0);
    assert_eq!(api.held()["a"].1, 2);

    // The wrong workspace is a 404, and the skill is not gone for that.
    run("remove a -y", "wrkspc_other").exits(5).says("set ANTHROPIC_WORKSPACE_ID");
    assert_eq!(world.listed(), ["a"]);
    run("remove a -y", "wrkspc_own").exits(0);
    assert!(api.held().is_empty());

    let other = SkillsApi::start(TARGETS[1]);
    Run::of(other.command(&world, "add ../kit -a API -y").env("ANTHROPIC_WORKSPACE_ID", "wrkspc_own")).exits(0);
}
