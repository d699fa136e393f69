//! Packages that real npm has packed, and the versions and settings that it goes by. The registry is a stand-in.

use std::process::Command;

use serde_json::json;

use crate::registries::npm_settings::check_each_case;
use crate::stand_ins::npm_registry::NpmRegistry;
use crate::world::{Run, World, skill};

/// npm with the scratch home. Whatever is not for loopback goes to a proxy that refuses it.
fn npm(world: &World, words: &[&str]) -> Command {
    let node = fs_err::canonicalize(super::folder("SKILLHOLD_TEST_TOOLS").join("bin/node")).unwrap();
    let closed = crate::server::Server::start(|_| (403, "text/plain", Vec::new())).url;
    let mut command = world.program(&node);
    command.arg(node.with_file_name("npm")).args(words).args(["--no-update-notifier", "--no-audit", "--no-fund"]);
    command.envs([("https_proxy", closed.as_str()), ("http_proxy", &closed), ("no_proxy", "127.0.0.1")]);
    command
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_version_is_the_one_that_npm_takes_and_the_files_are_those_that_it_packed() {
    let (world, registry) = (World::new(), NpmRegistry::start());
    world.write("home/.npmrc", format!("registry={}", registry.url));
    world.write("kit/skills/pdf/SKILL.md", skill("pdf"));
    world.write("kit/skills/pdf/天气.sh", "run");
    world.chmod("kit/skills/pdf/天气.sh", 0o755);
    for version in ["1.0.0", "1.1.0", "1.2.0", "1.10.0", "2.0.0-beta.1", "2.0.0", "2.1.0"] {
        let scripts = json!({ "preinstall": format!("touch {}", world.path("ran").display()) });
        world.write(
            "kit/package.json",
            json!({ "name": "@acme/kit", "version": version, "scripts": scripts }).to_string(),
        );
        let packed =
            Run::of(&mut npm(&world, &["pack", "../kit", "--json", "--pack-destination", ".."])).exits(0).json();
        registry.publish(
            "@acme/kit",
            version,
            fs_err::read(world.path(packed[0]["filename"].as_str().unwrap())).unwrap(),
        );
        registry
            .change("@acme/kit", |all| all["versions"][version]["dist"]["integrity"] = packed[0]["integrity"].clone());
    }
    registry.change("@acme/kit", |all| {
        all["versions"]["2.1.0"]["deprecated"] = "Broken.".into();
        all["dist-tags"]["next"] = "2.0.0-beta.1".into();
    });
    let all = [
        "",
        "@*",
        "@latest",
        "@next",
        "@^1",
        "@~1.2",
        "@^2",
        "@2.1.0",
        "@v1.0.0",
        "@>=1.2 <2",
        "@1.0.0 - 1.2 || 3",
        "@^2.0.0-0",
        "@^3",
        "@none",
    ];
    for (latest, ranges) in [("1.1.0", &all[..]), ("2.1.0", &all[..3]), ("2.0.0-beta.1", &all[..3])] {
        registry.change("@acme/kit", |all| all["dist-tags"]["latest"] = latest.into());
        for range in ranges {
            let spec = format!("@acme/kit{range}");
            let theirs = Run::of(&mut npm(&world, &["pack", &spec, "--dry-run", "--json", "--prefer-online"])).json();
            let added = Run::of(world.command("add -a codex -y").arg(format!("npm:{spec}")));
            let ours = (added.code == Some(0)).then(|| world.locked_text("pdf", "version"));
            assert_eq!(ours.as_deref(), theirs[0]["version"].as_str(), "{spec} with the latest at {latest}: {added:?}");
            if ours.is_some() {
                assert_eq!(world.tree("project/.agents/skills"), world.tree("kit/skills"));
                world.run("undo -y").exits(0);
            }
        }
    }
    assert!(!world.exists("ran"));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn npm_reads_its_settings_the_same_way() {
    check_each_case(|world| npm(world, &["pack", "@acme/kit", "--dry-run"]));
}
