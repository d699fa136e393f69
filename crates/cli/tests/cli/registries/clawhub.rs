//! ClawHub's skills.

use std::time::{Duration, Instant};

use serde_json::json;

use super::days_ago;
use crate::stand_ins::clawhub::ClawHub;
use crate::world::{Run, World, skill, strings};

const NOTES: &str = "project/.agents/skills/pdf/notes.md";

impl ClawHub {
    /// A version of the skill `pdf`, whose notes have that version.
    fn release(&self, owner: &str, version: &str) {
        self.publish(&format!("{owner}/pdf"), version, &[("SKILL.md", &skill("pdf")), ("notes.md", version)]);
    }

    fn run(&self, world: &World, words: &str) -> Run {
        Run::of(world.command(words).env("CLAWHUB_REGISTRY", &self.server.url))
    }

    fn source(&self, name: &str) -> String {
        format!("clawhub+{}/{name}", self.server.url)
    }
}

fn hub_with(versions: &[&str]) -> (World, ClawHub) {
    let hub = ClawHub::start();
    versions.iter().for_each(|version| hub.release("acme", version));
    (World::new(), hub)
}

#[test]
fn each_spelling_installs_the_published_files_and_is_stored_with_its_owner() {
    for typed in ["clawhub:acme/pdf", "clawhub:pdf", "https://clawhub.ai/acme/skills/pdf"] {
        let (world, hub) = hub_with(&["1.0.0", "1.1.0"]);
        hub.run(&world, &format!("add {typed} -a codex -y")).exits(0);
        assert_eq!(Vec::from_iter(world.tree("project/.agents/skills/pdf").into_keys()), ["SKILL.md", "notes.md"]);
        assert_eq!(["source", "version"].map(|key| world.locked_text("pdf", key)), ["clawhub:acme/pdf", "1.1.0"]);
        assert!(world.read("project/skillhold.lock").contains("\nversion = 2\n"));
        hub.run(&world, "update -y --offline").exits(0);

        world.edit("project/skillhold.toml", "acme/", "");
        hub.run(&world, "sync -y").exits(2).says("does not name the skill's owner");
    }
}

#[test]
fn a_clone_gets_the_locked_version_and_an_update_stays_in_the_range() {
    let (world, hub) = hub_with(&["1.0.0"]);
    world.run(&format!("add {}@^1 -a codex -y", hub.source("acme/pdf"))).exits(0);
    ["1.2.0", "1.3.0", "2.0.0", "2.1.0", "3.0.0"].iter().for_each(|version| hub.release("acme", version));
    hub.change("acme/pdf", |skill| skill.versions[2..4].iter_mut().for_each(|version| version.is_deleted = true));
    world.assert_a_clone_agrees();
    let outdated = world.run("outdated --json").json();
    assert_eq!(
        ["/locked_version", "/latest_version"].map(|key| strings(&outdated["skills"], key)),
        [["1.0.0"], ["1.2.0"]]
    );
    assert_eq!(strings(&outdated["out_of_range"], "/newest_version"), ["3.0.0"]);
    world.run("update -y").exits(0);
    assert_eq!([world.read(NOTES), world.locked_text("pdf", "version")], ["1.2.0"; 2]);

    hub.change("acme/pdf", |skill| _ = skill.tags.insert("stable", "2.1.0"));
    for (wanted, version) in [("stable", "2.1.0"), ("1.0.0", "1.0.0"), ("latest", "3.0.0"), ("v2.1.0", "2.1.0")] {
        let world = World::new();
        hub.run(&world, &format!("add clawhub:acme/pdf@{wanted} -a codex -y")).exits(0);
        assert_eq!(world.read(NOTES), version);
    }
    hub.run(&world, "add clawhub:acme/pdf@^4 --list").exits(2).says("it has latest, stable, 3.0.0");
    hub.run(&world, "add clawhub:acme/pdf@1.3.0 --list").exits(2).says("was taken down");
    hub.run(&world, "add clawhub:acme/pdf@9.0.0 --list").exits(2).says("Version not found");
    hub.run(&world, "add clawhub:acme/none --list").exits(2).says("ClawHub does not have clawhub:acme/none");
}

#[test]
fn an_update_passes_over_a_version_that_is_too_new() {
    let (world, hub) = hub_with(&["1.0.0"]);
    hub.run(&world, "add clawhub:acme/pdf -a codex -y").exits(0);
    world.wait_a_week_for_versions();
    ["1.1.0", "1.2.0"].iter().for_each(|version| hub.release("acme", version));
    hub.change("acme/pdf", |skill| skill.versions[2].created_at = days_ago(1).as_millisecond());
    hub.run(&world, "update -y").exits(0).says("not 7 days old yet: pdf");
    assert_eq!(world.read(NOTES), "1.1.0");
}

#[test]
fn what_was_fetched_is_there_offline_until_nothing_needs_it() {
    let (world, hub) = hub_with(&["1.0.0"]);
    hub.run(&world, "add clawhub:acme/pdf --list --offline").exits(5).says("not in the cache");
    hub.run(&world, "add clawhub:acme/pdf --list").exits(0);
    hub.server.asked.lock().unwrap().clear();
    hub.run(&world, "add clawhub:acme/pdf -a codex -y --offline").exits(0);
    hub.run(&world, "gc -y").exits(0);
    hub.run(&world, "update -y --offline").exits(0);
    assert!(hub.server.asked.lock().unwrap().is_empty());
    hub.run(&world, "remove pdf -y").exits(0);
    hub.run(&world, "gc -y").exits(0);
    assert!(world.exists("home/.cache/skillhold/packages") && world.tree("home/.cache/skillhold/packages").is_empty());
}

#[test]
fn a_slug_that_is_shared_or_has_changed_hands_is_not_guessed_at() {
    let (world, hub) = hub_with(&["1.0.0"]);
    hub.release("other", "7.0.0");
    hub.run(&world, "add clawhub:pdf -y").exits(2).says("clawhub:acme/pdf, clawhub:other/pdf");
    hub.hub().faults = vec![(409, "Ambiguous skill slug")];
    hub.run(&world, "add clawhub:pdf -y").exits(2).says("clawhub:OWNER/pdf");
    hub.run(&world, "add clawhub:other/pdf -a codex -y").exits(0);
    hub.release("other", "8.0.0");
    hub.change("other/pdf", |skill| skill.new_owner = Some("stranger"));
    hub.run(&world, "update -y").exits(1).says("another owner").says("clawhub:stranger/pdf");
    assert_eq!(world.read(NOTES), "7.0.0");
}

#[test]
fn a_zip_must_have_the_published_files_and_no_others() {
    let (world, hub) = hub_with(&["1.0.0"]);
    for (path, content, cause) in [
        ("notes.md", Some("swapped"), "notes.md does not have the digest"),
        ("notes.md", None, "lacks notes.md"),
        ("run.sh", Some("added"), "run.sh, which was not published"),
    ] {
        hub.change("acme/pdf", |skill| {
            let mut files = skill.versions[0].files.clone();
            files.remove(path);
            files.extend(content.map(|content| (path.into(), content.into())));
            skill.versions[0].zipped = Some(files);
        });
        hub.run(&world, "add clawhub:acme/pdf -a codex -y").exits(1).says(cause);
    }
    assert!(world.tree("project").is_empty());

    // Authors publish folders that they have downloaded, and macOS adds files of its own.
    hub.publish("acme/pdf", "1.1.0", &[("SKILL.md", &skill("pdf")), ("_meta.json", "{}"), ("._SKILL.md", "x")]);
    hub.run(&world, "add clawhub:acme/pdf -a codex -y").exits(0);
    assert_eq!(Vec::from_iter(world.tree("project/.agents/skills/pdf").into_keys()), ["SKILL.md"]);
}

#[test]
fn what_is_flagged_needs_its_exact_version_and_what_is_blocked_is_never_taken() {
    let (world, hub) = hub_with(&["1.0.0"]);
    let add = |wanted: &str| hub.run(&world, &format!("add clawhub:acme/pdf{wanted} -a codex -y"));
    hub.change("acme/pdf", |skill| skill.moderation = json!({ "isMalwareBlocked": true, "reasonCodes": ["stealer"] }));
    add("@1.0.0").exits(4).says("as malware (stealer)");
    hub.change("acme/pdf", |skill| (skill.moderation, skill.versions[0].scan) = (json!(null), Some("malicious")));
    add("@1.0.0").exits(4).says("as malware");
    hub.change("acme/pdf", |skill| skill.versions[0].scan = Some("clean"));
    for (status, why, code) in [(403, "currently unavailable", 4), (423, "pending a review", 5), (410, "removed", 2)] {
        hub.change("acme/pdf", |skill| skill.refusal = Some((status, why)));
        add("").exits(code).says(why);
    }
    hub.change("acme/pdf", |skill| (skill.moderation, skill.refusal) = (json!({ "isSuspicious": true }), None));
    add("").exits(4).says("`skillhold audit clawhub:acme/pdf@1.0.0`");
    assert!(world.tree("project").is_empty());
    hub.run(&world, "audit clawhub:acme/pdf@1.0.0").exits(0);
    add("@1.0.0").exits(0).says("as suspicious");
}

#[test]
fn a_busy_server_is_waited_for_as_long_as_it_says_and_a_broken_one_is_named() {
    let world = World::new();
    let hub = ClawHub::asking_to_wait(2);
    hub.release("acme", "1.0.0");
    hub.hub().faults = vec![(429, "Rate limit exceeded")];
    let start = Instant::now();
    hub.run(&world, "add clawhub:acme/pdf --list").exits(0);
    assert!(start.elapsed() >= Duration::from_secs(2));

    let hub = ClawHub::asking_to_wait(3600);
    for (fault, code, cause) in [
        ((429, ""), 5, "try again in 3600 s"),
        ((500, ""), 5, "answered 500"),
        ((403, "<html>A gateway"), 5, "answered 403"),
        ((200, "<html>Sign in"), 2, "does not answer as a registry"),
        ((200, "{}"), 2, "missing field `skill`"),
    ] {
        hub.hub().faults = vec![fault];
        hub.run(&world, "add clawhub:acme/pdf --list").exits(code).says(cause);
    }
    let mut add = world.command("add clawhub:acme/pdf --list");
    Run::of(add.env("CLAWHUB_REGISTRY", "hub")).exits(2).says("CLAWHUB_REGISTRY is no http");
}

#[test]
fn a_skill_that_is_kept_on_github_comes_from_the_commit_that_clawhub_names() {
    let world = World::with_kit(&["pdf", "other"]);
    let hub = ClawHub::start();
    for home in ["home", "their-home"] {
        let config = format!("[url \"{}\"]\ninsteadOf = https://github.com/acme/kit.git", world.url("kit"));
        world.write(&format!("{home}/.gitconfig"), config);
    }
    let commit = |notes| {
        world.write("kit/skills/pdf/notes.md", notes);
        world.commit("kit")
    };
    let list = |commit: &str| {
        let folder =
            json!({ "sourceRef": "public-github", "repo": "acme/kit", "commit": commit, "path": "skills/pdf" });
        hub.change("acme/pdf", |skill| skill.on_github = Some(folder));
    };
    let [first, second, _unscanned] = ["first", "second", "third"].map(commit);
    list(&first);
    world.run(&format!("add {} -a codex -y", hub.source("acme/pdf"))).exits(0);
    assert_eq!((world.listed(), world.locked_text("pdf", "version")), (vec!["pdf".to_owned()], first));
    list(&second);
    world.assert_a_clone_agrees();
    world.run("update -y").exits(0);
    world.run("update -y --offline").exits(0);
    assert_eq!(world.read(NOTES), "second");
}

#[test]
fn a_rule_names_an_owner_a_skill_or_all_of_clawhub() {
    let (world, hub) = hub_with(&["1.0.0"]);
    for (source, code) in
        [("clawhub:", 4), ("clawhub:acme", 4), ("https://clawhub.ai/acme/skills/pdf", 4), ("clawhub:pdf", 0)]
    {
        world.set_rules(&[&format!("update.skill.install deny source={source}")]);
        hub.run(&world, "add clawhub:pdf -a codex -y").exits(code);
    }
    world.set_rules(&[&format!("parser.archive.unpack deny source={}", hub.source("acme"))]);
    world.run(&format!("add {} --list", hub.source("pdf"))).exits(4);
}
