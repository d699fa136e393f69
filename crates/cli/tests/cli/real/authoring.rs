//! Authoring beside the real things: skills-ref, the published schema and skills, OpenSSH and npm `skills`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::data::{data, validate, validate_envelopes, validator};
use super::routing::published_kit;
use crate::authoring::LIST;
use crate::permits::POLICY;
use crate::world::{Run, World, skill, strings};

/// Runs `code` in the root, in the Python that has skills-ref, with no network.
fn python(world: &World, code: &str) -> Value {
    let mut command = world.program("unshare");
    command.args(["--map-root-user", "--net"]).arg(super::folder("SKILLHOLD_TEST_TOOLS").join("python/bin/python"));
    Run::of(
        command
            .args(["-c", &format!("import json, pathlib, skills_ref, yaml\nprint(json.dumps({code}))")])
            .current_dir(&world.root),
    )
    .exits(0)
    .json()
}

/// Whether skills-ref accepts each skill under `folder`, by the path of its `SKILL.md`.
fn skills_ref(world: &World, folder: &str) -> serde_json::Map<String, Value> {
    let verdicts = python(
        world,
        &format!("{{str(p): not skills_ref.validate(p.parent) for p in pathlib.Path('{folder}').rglob('SKILL.md')}}"),
    );
    verdicts.as_object().unwrap().clone()
}

#[test]
#[ignore = "run by scripts/test-real"]
fn skills_ref_accepts_what_we_write() {
    let world = World::with_bundle();
    world.edit(LIST, "Methods for being", "Methods: \"yes\" --- | # for being");
    world.step(&["build --out single --shape single", "build --out pack --shape pack"]);
    for words in ["new fresh", "bundle new 2024 --title 厨房", "bundle build 2024 --out zh", "bundle guide --out guide"]
    {
        world.run(words).exits(0);
    }
    assert_eq!(Vec::from_iter(skills_ref(&world, "project").into_values()), [true; 7]);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn published_skills_get_the_verdict_of_skills_ref_but_for_lists_in_brackets() {
    let world = World::new();
    for archive in fs_err::read_dir(data("data/skills")).unwrap().map(|entry| entry.unwrap().path()) {
        if let Some(name) = archive.file_name().unwrap().to_str().unwrap().strip_suffix(".tar.gz") {
            world.write(&format!("kit/{name}/.keep"), "");
            world.tool("tar", &["xzf", archive.to_str().unwrap(), "-C", &format!("kit/{name}")]);
        }
    }
    let theirs = skills_ref(&world, "kit");
    let ours = world.run("-C .. check kit --allow dead-link,missing-script,collision --json").exits(1).json();
    let files = |key: &str, value: &str| {
        let findings = ours["findings"].as_array().unwrap().iter().filter(|one| one[key] == value);
        BTreeSet::from_iter(findings.map(|one| one["file"].as_str().unwrap()))
    };
    let refused = files("severity", "error");
    let bracketed = files("rule", "strict-yaml");
    let differing = Vec::from_iter(theirs.iter().filter(|(file, is_valid)| **is_valid == refused.contains(&***file)));
    assert!(
        differing.iter().all(|(file, is_valid)| **is_valid == false && bracketed.contains(&***file)),
        "{differing:?}"
    );
    let invalid = theirs.values().filter(|is_valid| **is_valid == false).count();
    println!("skills-ref refuses {invalid} of {}, and `check` differs on {}", theirs.len(), differing.len());
    assert_eq!((&ours["skills"], theirs.len(), invalid, differing.len()), (&1388.into(), 1388, 844, 4));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn published_skills_in_chinese_are_found_as_well_once_they_are_cards() {
    let world = World::new();
    let requests = data("data/routing/zh-books/dev.jsonl");
    published_kit(&world, "zh-books");
    let scores = |source: &str| {
        world.run(&format!("add {source} --routed -a claude -y")).exits(0);
        let scores = Run::of(world.command("eval --json").arg(&requests)).exits(0).json();
        world.run("undo -y").exits(0);
        ["skills", "hit_at_1", "hit_at_5", "kept", "refused"].map(|figure| scores[figure].as_f64().unwrap())
    };
    world.run("bundle new ../books --from ../kit").exits(0);
    // Five of their quotations are too long.
    assert_eq!(
        strings(&world.run("bundle check ../books --json").exits(1).json()["findings"], "/rule"),
        ["quotation"; 5]
    );
    world.run("bundle build ../books --out ../dist --allow quotation").exits(0);
    let [plain, bundle, built] = ["../kit", "../books", "../dist"].map(scores);
    println!("plain {plain:?}\nbundle {bundle:?}");
    assert!(bundle == built && bundle.iter().zip(plain).all(|(cards, plain)| *cards >= plain));
    assert_eq!(Vec::from_iter(skills_ref(&world, "dist").into_values()), [true]);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn published_skills_and_every_step_give_capabilities_that_follow_the_contract() {
    let world = World::with_bundle();
    let validator = validator("capability");
    world.step(&crate::authoring::CHANGES);
    world.step(&["promote runbook --gate intent,contract,run,eval", "build --out ../dist"]);
    world.run("bundle new ../blank").exits(0);
    let archive = data("data/skills/mattpocock-skills.tar.gz");
    Run::of(world.command("bundle new ../adopted --from").arg(archive)).exits(0);
    // PyYAML reads them, and it has YAML 1.1's idea of what is text.
    let files = "[*pathlib.Path().glob('*/verified.yaml'), *pathlib.Path().rglob('capabilities.json')]";
    let all =
        python(&world, &format!("[one for p in {files} for one in yaml.safe_load(p.read_text())['capabilities']]"));
    assert!(all.as_array().unwrap().len() > 60 && !validator.is_valid(&json!({})));
    all.as_array().unwrap().iter().for_each(|capability| validator.validate(capability).unwrap());

    world.run("add ../dist --routed -y").exits(0);
    let asked =
        ["find postmortem", "show incident-review", "show status-update", "show write-a-runbook", "show prune-alerts"];
    validate_envelopes(&asked.map(|words| world.run(&format!("{words} --json")).exits(0).json()));

    world.write("project/a/SKILL.md", skill("a"));
    world.write(POLICY, format!("[[signer]]\nkeys = 'SHA256:{}'", "A".repeat(43)));
    assert_eq!(validate(&world.run("add ./a -a codex -y --json").exits(4).json()["receipts"]), ["blocked"]);
}

/// Makes the key `name` in the root, and returns the line of its public half.
fn key(world: &World, name: &str, kind: &str) -> String {
    world.tool("ssh-keygen", &["-q", "-t", kind, "-N", "", "-f", name]);
    world.read(&format!("{name}.pub")).trim().to_owned()
}

#[test]
#[ignore = "run by scripts/test-real"]
fn openssh_agrees_with_a_signature_of_each_kind_of_key() {
    for kind in ["ed25519", "ecdsa", "rsa"] {
        let world = World::with_kit(&["a"]);
        world.write("allowed", format!("me@example.invalid {}\n", key(&world, "key", kind)));
        world.run("sign ../kit --verify").exits(1).says("not signed");
        let signed = world.run("sign ../kit --key ../key --json").exits(0).json()["skills"][0].take();
        assert!(
            world.tool("ssh-keygen", &["-lf", "key.pub"]).contains(signed["signer"]["fingerprint"].as_str().unwrap())
        );
        let agrees = |digest: &Value| {
            let verify =
                "ssh-keygen -Y verify -f ../allowed -I me@example.invalid -n skillhold -s ../kit/skills/a/SKILL.sig";
            Run::of(world.program("sh").args(["-c", &format!("echo {digest} | {verify}")])).code == Some(0)
        };
        assert!(agrees(&signed["digest"]));
        world.run("sign ../kit --verify").exits(0);

        world.chmod("kit/skills/a/SKILL.md", 0o755);
        assert!(!agrees(&world.run("sign ../kit --verify --json").exits(1).json()["skills"][0]["digest"]));
        world.run("pack ../kit").exits(2).says("altered since it was signed");
        world.run("sign ../kit --key ../allowed").exits(2).says("ssh-keygen did not sign");
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_required_signer_blocks_what_is_unsigned_altered_or_signed_by_another() {
    let world = World::with_kit(&["altered", "good", "other", "unsigned"]);
    let ours = key(&world, "ours", "ed25519");
    let theirs = key(&world, "theirs", "ed25519");
    world.run("sign ../kit -s altered good --key ../ours").exits(0);
    world.run("sign ../kit -s other --key ../theirs").exits(0);
    world.write("kit/skills/altered/extra.sh", "");
    let policy = |source: &str, key: &str| {
        format!("[[signer]]\nsource = '{}'\nkeys = ['{key}']\n", world.path(source).display())
    };
    world.write(POLICY, policy("kit", &ours) + &crate::permits::rule("update.skill.install allow"));
    // A project cannot bring its own signer.
    world.write("project/skillhold.policy.toml", policy("kit", &theirs) + &policy("kit", &ours));

    let run = world.run("add ../kit -a codex -y --json").exits(4);
    let run = run.says("altered since it was signed").says("signed by another key").says("it is not signed");
    assert_eq!(strings(&run.json()["receipts"], "/final_status").iter().filter(|one| *one == "blocked").count(), 3);
    assert_eq!((world.listed(), world.logged("--decision deny").len()), (vec!["good".into()], 3));
    world.write("free/free/SKILL.md", skill("free"));
    world.run("add ../free -y").exits(0);

    world.edit("kit/skills/good/SKILL.md", "last", "newer");
    world.run("update good -y").exits(4);
    world.run("show good").exits(0);
    world.write(POLICY, policy("kit", &theirs));
    world.run("show good").exits(4).says("requires a signer");
    world.run("remove good -y").exits(0);
    world.run("undo -y").exits(4);
    world.write(POLICY, policy("kit", "ssh-ed25519 AAAA"));
    world.run("add ../free --as again -y").exits(4).says("line 3: this is not an SSH public key");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_required_signer_blocks_a_copy_that_a_clone_brings_altered() {
    let world = World::with_kit(&["a"]);
    let policy = format!("[[signer]]\nkeys = ['{}']", key(&world, "key", "ed25519"));
    world.run("sign ../kit --key ../key").exits(0);
    world.write("project/skillhold.policy.toml", policy);
    world.run("add ../kit -a codex -y").exits(0);
    world.write("project/.agents/skills/a/extra.sh", "");
    world.run("sync -y").exits(0);
    world.copy("project", "clone");
    world.teammate("sync -y").exits(4).says("came here altered");
    world.teammate("run a extra.sh").exits(126);
    world.teammate("restore a -y").exits(0);
    assert!(!world.exists("clone/.agents/skills/a/extra.sh"));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_signature_travels_through_git_archives_and_sites_and_covers_a_bundle() {
    let world = World::with_bundle();
    world.write(POLICY, format!("[[signer]]\nkeys = ['{}']", key(&world, "key", "ed25519")));
    world.step(&["build --out ../dist"]);
    world.run("add ../kit --dry-run").exits(4);
    for words in [
        "sign ../kit --key ../key",
        "sign ../dist --key ../key",
        "pack ../dist -o ../x.tar.gz",
        "pack ../dist --site -o ../site",
    ] {
        world.run(words).exits(0);
    }
    world.run("bundle build ../kit --out ../dist").exits(0).says("Nothing to write");
    world.commit("kit");
    let site = world.serve("site");
    for source in [&world.url("kit"), "../x.tar.gz", &site.url] {
        world.run(&format!("add {source} -a codex -y --replace")).exits(0);
        world.run("show status-update").exits(0);
    }
    world.step(&["revise status-update --title Updates"]);
    world.run("bundle build ../kit --out ../dist").exits(0).says("the bundle was signed");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn npm_skills_installs_from_our_site() {
    let world = World::with_kit(&["a", "b"]);
    world.write("kit/skills/a/references/notes.md", "notes");
    world.run("pack ../kit --site --out ../site").exits(0);
    let tools = super::folder("SKILLHOLD_TEST_TOOLS");
    // The site and the installer share a namespace that has nothing else.
    let script = r#"ip link set lo up
        "$0/python/bin/python" -m http.server 8000 -b 127.0.0.1 -d ../site 2>/dev/null & trap 'kill $!' EXIT
        curl -s --retry 20 --retry-connrefused --retry-delay 1 -o /dev/null http://127.0.0.1:8000/
        "$0/bin/node" "$0/npm/node_modules/skills/bin/cli.mjs" add http://127.0.0.1:8000 -a codex -y"#;
    let mut command = world.program("unshare");
    command.args(["--map-root-user", "--net", "sh", "-c", script]).arg(tools);
    Run::of(command.env("DISABLE_TELEMETRY", "1").env("DO_NOT_TRACK", "1")).exits(0);
    assert_eq!(
        world.tree("project/.agents/skills").keys().collect::<Vec<_>>(),
        world.tree("kit/skills").keys().collect::<Vec<_>>()
    );
}
