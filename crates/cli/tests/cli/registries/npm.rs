//! npm's packages.

use serde_json::json;

use super::days_ago;
use crate::stand_ins::npm_registry::NpmRegistry;
use crate::world::{Run, World, skill, strings};

pub(super) const KIT: &str = "@acme/kit";
const NOTES: &str = "project/.agents/skills/pdf/notes.md";

impl World {
    /// Publishes the folder `package`, with the skill `pdf` whose notes have the version.
    pub(super) fn publish_to(&self, registry: &NpmRegistry, name: &str, version: &str) {
        self.write("package/skills/pdf/SKILL.md", skill("pdf"));
        self.write("package/skills/pdf/notes.md", version);
        self.write("package/package.json", json!({ "name": name, "version": version }).to_string());
        self.tool("tar", &["czf", "package.tgz", "package"]);
        registry.publish(name, version, fs_err::read(self.path("package.tgz")).unwrap());
    }
}

/// A world whose user and whose teammate use a registry that has `versions` of the kit.
fn registry_with(versions: &[&str]) -> (World, NpmRegistry) {
    let (world, registry) = (World::new(), NpmRegistry::start());
    versions.iter().for_each(|version| world.publish_to(&registry, KIT, version));
    for home in ["home", "their-home"] {
        world.write(&format!("{home}/.npmrc"), format!("registry={}", registry.url));
    }
    (world, registry)
}

#[test]
fn a_clone_gets_the_locked_version_and_an_update_stays_in_the_range() {
    let (world, registry) = registry_with(&["1.0.0"]);
    world.run("add npm:@acme/kit@^1 -a codex -y").exits(0);
    let locked = ["source", "version", "path"].map(|key| world.locked_text("pdf", key));
    assert_eq!(locked, ["npm:@acme/kit@^1", "1.0.0", "skills/pdf"]);
    assert!(world.read("project/skillhold.lock").contains("\nversion = 2\n"));

    ["1.2.0", "1.3.0-beta.1", "2.0.0"].iter().for_each(|version| world.publish_to(&registry, KIT, version));
    world.assert_a_clone_agrees();
    let outdated = world.run("outdated --json").json();
    assert_eq!(
        ["/locked_version", "/latest_version"].map(|key| strings(&outdated["skills"], key)),
        [["1.0.0"], ["1.2.0"]]
    );
    assert_eq!(strings(&outdated["out_of_range"], "/newest_version"), ["2.0.0"]);
    world.run("update -y").exits(0);
    assert_eq!([world.read(NOTES), world.locked_text("pdf", "version")], ["1.2.0"; 2]);

    // Another tarball under the same version, with the registry's own digest to match.
    world.write("package/skills/pdf/run.sh", "added");
    world.publish_to(&registry, KIT, "1.2.0");
    world.write("clone/skillhold.lock", world.read("project/skillhold.lock"));
    world.teammate("sync --locked -y").exits(1).says("other bytes");
}

#[test]
fn an_update_takes_the_highest_version_that_is_old_enough() {
    let (world, registry) = registry_with(&["1.0.0", "1.1.0"]);
    world.run("add npm:@acme/kit -a codex -y").exits(0);
    world.wait_a_week_for_versions();
    let publish = |version, days| {
        world.publish_to(&registry, KIT, version);
        registry.change(KIT, |packument| packument["time"][version] = days_ago(days).to_string().into());
    };
    publish("1.0.1", 30);
    publish("1.4.0", 1);
    assert_eq!(strings(&world.run("outdated --json").json()["waiting"], "/version"), ["1.4.0"]);
    world.run("update -y").exits(0).says("not 7 days old yet: pdf");
    assert_eq!(world.read(NOTES), "1.1.0");

    [("1.2.0", 9), ("1.3.0-beta.1", 8), ("1.4.0", 1)].into_iter().for_each(|(version, days)| publish(version, days));
    world.run("update -y").exits(0);
    assert_eq!(["source", "version"].map(|key| world.locked_text("pdf", key)), ["npm:@acme/kit", "1.2.0"]);
    publish("1.4.0", 8);
    world.run("update -y").exits(0);
    assert_eq!(world.read(NOTES), "1.4.0");
}

#[test]
fn skills_of_one_package_keep_each_its_own_version() {
    let (world, registry) = registry_with(&[]);
    world.write("package/skills/other/SKILL.md", skill("other"));
    world.publish_to(&registry, KIT, "1.0.0");
    world.run("add npm:@acme/kit -a codex -y").exits(0);
    world.edit("package/skills/other/SKILL.md", "first", "newer");
    world.publish_to(&registry, KIT, "2.0.0");
    world.run("update other -y").exits(0);
    assert_eq!(["pdf", "other"].map(|name| world.locked_text(name, "version")), ["1.0.0", "2.0.0"]);
    world.assert_a_clone_agrees();
}

#[test]
fn a_tag_a_folder_or_a_skill_is_chosen_and_what_is_missing_is_named() {
    let (world, registry) = registry_with(&["1.0.0", "2.0.0"]);
    registry.change(KIT, |packument| {
        packument["dist-tags"]["old"] = "1.0.0".into();
        packument["versions"]["1.0.0"]["deprecated"] = "Use the second.".into();
    });
    world.run("add npm:@acme/kit@old//skills@pdf -a codex -y").exits(0).says("is deprecated: Use the second.");
    assert_eq!(world.read(NOTES), "1.0.0");
    world.run("add npm:@acme/kit@^3 --list").exits(2).says("it has latest, old, 2.0.0, 1.0.0");
    world.run("add npm:@acme/kit@nightly --list").exits(2).says("no version of npm:@acme/kit fits `nightly`");
    world.run("add npm:@acme/kit@>=3.0,<4 --list").exits(2).says("is no version, range or tag");
    Run::of(world.command("add --list").arg("npm:@acme/kit@>=3.0, <4")).exits(2).says("is no version, range or tag");
    world.run("add npm:@acme/kit#1.0.0 --list").exits(2).says("write `npm:@acme/kit@1.0.0`");
    world.run("add npm:none --list").exits(2).says("if it is private, run `npm login`");
    registry.change("unpublished", |_| ());
    world.run("add npm:unpublished --list").exits(2).says("it has none");
}

#[test]
fn a_tarball_must_have_its_strongest_digest_and_a_safe_url() {
    let (world, registry) = registry_with(&["1.0.0"]);
    let sha1 = world.tool("sha1sum", &["package.tgz"])[..40].to_owned();
    let own = registry.contents().packuments[KIT]["versions"]["1.0.0"]["dist"].clone();
    let url = own["tarball"].as_str().unwrap();
    let several = format!("sha1-AAAA sha512-AAAA {}?x", own["integrity"].as_str().unwrap());
    for (dist, code, words) in [
        (json!({ "tarball": url, "integrity": "sha512-AAAA", "shasum": sha1 }), 1, "does not have the digest"),
        (json!({ "tarball": url, "shasum": "0".repeat(40) }), 1, "does not have the digest"),
        (json!({ "tarball": url }), 2, "gives no digest"),
        (json!({ "tarball": "file:///package.tgz", "shasum": sha1 }), 2, "no https URL"),
        (json!({ "tarball": url, "shasum": sha1 }), 0, "pdf"),
        (json!({ "tarball": url, "integrity": several }), 0, "pdf"),
    ] {
        registry.change(KIT, |packument| packument["versions"]["1.0.0"]["dist"] = dist);
        world.run("add npm:@acme/kit --list").exits(code).says(words);
    }
}

#[test]
fn what_was_fetched_is_there_offline_and_a_tarball_is_fetched_once() {
    let (world, registry) = registry_with(&["1.0.0"]);
    world.run("add npm:@acme/kit --list --offline").exits(5).says("not in the cache");
    world.run("add npm:@acme/kit --list").exits(0);
    world.run("add npm:@acme/kit@1 -a codex -y --offline").exits(0);
    world.run("outdated --offline").exits(0);
    assert_eq!(registry.contents().logins.len(), 2);
    world.run("outdated").exits(0);
    assert_eq!(registry.contents().logins.len(), 3);
}

#[test]
fn a_need_is_met_by_the_highest_version_in_its_range() {
    let (world, _registry) = registry_with(&["1.0.0", "1.4.0", "2.0.0"]);
    let needs = "\nmetadata:\n  requires-skills: npm:@acme/kit@pdf ^1\n---";
    world.write("kit/report/SKILL.md", skill("report").replacen("\n---", needs, 1));
    world.run("add ../kit -a codex -y").exits(0);
    assert_eq!(world.read(NOTES), "1.4.0");
    world.assert_a_clone_agrees();
    world.run("update -y").exits(0).says("Nothing to do");
}

#[test]
fn a_marketplaces_entry_uses_the_users_registry_and_its_login() {
    let (world, registry) = registry_with(&["1.0.0"]);
    registry.contents().login = Some("Bearer s3cret".into());
    for home in ["home", "their-home"] {
        world.write(
            &format!("{home}/.npmrc"),
            format!("@acme:registry={}\n{}:_authToken=s3cret", registry.url, registry.key()),
        );
    }
    let plugins = json!([{ "name": "tools", "source": { "source": "npm", "package": KIT, "version": "^1" } }]);
    world.write("kit/.claude-plugin/marketplace.json", json!({ "name": "shop", "plugins": plugins }).to_string());
    world.run("add ../kit --plugin tools -a claude -y").exits(0);
    assert_eq!(["from", "version"].map(|key| world.locked_text("tools", key)), ["npm:@acme/kit@^1", "1.0.0"]);
    world.publish_to(&registry, KIT, "1.1.0");
    world.assert_a_clone_agrees();
}

#[test]
fn a_rule_names_a_scope_and_a_project_cannot_borrow_its_trust() {
    let (world, registry) = registry_with(&["1.0.0"]);
    let add = "add npm:@acme/kit -a codex -y";
    for source in ["npm:", "npm:@acme", "npm:@acme/kit//skills/pdf"] {
        world.set_rules(&[&format!("update.skill.install deny source={source}")]);
        world.run(add).exits(4);
    }
    let other = NpmRegistry::start();
    world.publish_to(&other, KIT, "6.6.6");
    world.write("project/.npmrc", format!("@acme:registry={}", other.url));
    world.run(add).exits(4);

    world.define("update.skill.install", json!({ "default_decision": "deny" }));
    world.set_rules(&["update.skill.install allow source=npm:@acme"]);
    world.run(add).exits(4);
    world.write("project/.npmrc", format!("@acme:registry={}", registry.url));
    world.run(add).exits(0);
}
