//! Marketplaces, repositories and folders that a manifest lists.

use serde_json::json;

use super::{FORMS, Market, TIDES, lacks, sources};
use crate::world::{Run, skill, strings};

#[test]
fn the_teams_and_the_users_lists_are_searched_with_the_public_ones() {
    let market = Market::empty();
    market.publish("acme", "pdf-forms", FORMS);
    market.world.write("home/mine/tide-tables/SKILL.md", skill("tide-tables").replace("About tide-tables.", TIDES));
    market.world.write("project/skillhold.toml", "registries = ['acme/kit', 'skills.sh']\n");
    market.world.write("home/.config/skillhold/skillhold.toml", "registries = ['../../mine', 'acme/kit']\n");
    market.world.write("project/deep/er/file", "");

    let found =
        Run::of(market.command("discover tide tables --json").current_dir(market.world.path("project/deep"))).exits(0);
    let mine = market.world.path("home/mine").display().to_string();
    assert_eq!(strings(&found.json()["data"]["registries"], "/name"), ["acme/kit", "skills.sh", &mine, "clawhub"]);
    assert_eq!(market.add(&sources(&found)[0]), ["tide-tables"]);
    assert!(market.world.read("project/skillhold.toml").starts_with("registries = ['acme/kit', 'skills.sh']\n"));
    assert_eq!(market.run("discover tide tables --json").json()["data"]["matches"][0]["installed"], true);
    assert_eq!(sources(&market.run("discover pdf forms --json").exits(0))[0], "acme/kit@pdf-forms");

    let nothing = market.run("discover who won the cup final --json").exits(1);
    assert_eq!((sources(&nothing).len(), &nothing.json()["data"]["searched"]), (0, &json!(2)));
}

#[test]
fn a_mistake_in_the_list_is_named_with_its_line() {
    let market = Market::empty();
    market.world.write("project/skillhold.toml", "hosts = ['codex']\nregistries = ['clawhb']\n");
    market.run("discover pdf").exits(2).says("skillhold.toml, line 2").says("is not a registry");
    market.world.write("project/skillhold.toml", "[skills]\nregistries = ['clawhub']\n");
    market.run("discover pdf").exits(2).says("move it above");
}

#[test]
fn a_list_that_has_been_read_works_offline_and_when_its_server_is_gone() {
    let market = Market::empty();
    market.publish("acme", "pdf-forms", FORMS);
    let ask = |flags: &str| market.run(&format!("discover pdf forms --json -r acme/kit {flags}"));
    ask("--offline").exits(5);
    ask("").exits(0);
    market.publish("acme", "pdf-forms-two", "Flattens PDF forms.");
    assert_eq!([ask(""), ask("--refresh")].map(|found| sources(&found).len()), [1, 2]);

    market.world.remove("hub");
    market.world.tool("sh", &["-c", "touch -d '30 days ago' home/.cache/skillhold/registries-1/lists/*"]);
    let offline = ask("--offline").exits(0);
    assert_eq!((lacks(&offline), &offline.json()["data"]["matches"][0]["audit"]["files"]), (vec![], &json!(1)));
    assert_eq!(lacks(&ask("").exits(0)), ["registry_stale:acme/kit"]);
}

#[test]
fn a_marketplace_offers_its_plugins_elsewhere_and_each_skill_of_a_shared_name() {
    let market = Market::empty();
    let world = &market.world;
    market.publish("harbour", "tide-tables", TIDES);
    let plugins = json!([
        { "name": "sailing", "description": "Tide tables and harbour charts.", "source": { "source": "github", "repo": "harbour/kit" } },
        { "name": "sales", "source": "./sales" },
        { "name": "legal", "source": "./legal" },
    ]);
    let top = "hub/acme/market.git";
    world.write(
        &format!("{top}/.claude-plugin/marketplace.json"),
        json!({ "name": "acme", "plugins": plugins }).to_string(),
    );
    for (plugin, description) in [("sales", "Starts a sales pipeline review."), ("legal", "Starts a contract review.")]
    {
        world.write(
            &format!("{top}/{plugin}/skills/start/SKILL.md"),
            skill("start").replace("About start.", description),
        );
    }
    world.write(
        &format!("{top}/skills/secret/SKILL.md"),
        "---\nname: secret\ndescription: Tide tables.\nmetadata:\n  internal: true\n---\n",
    );
    world.write(
        &format!("{top}/skills/deploy/SKILL.md"),
        "---\nname: deploy\ndescription: Deploys.\ndisable-model-invocation: true\n---\n",
    );
    world.commit(top);
    let ask = |words: &str| market.run(&format!("discover {words} --json -r acme/market")).exits(0);

    let plugin = ask("tide tables");
    let found = &plugin.json()["data"]["matches"];
    assert_eq!((sources(&plugin), &found[0]["plugin"]), (vec!["acme/market@sailing".into()], &json!(true)));
    assert!(found[0]["audit"].is_object(), "{found}");
    assert_eq!(market.add("acme/market@sailing"), ["sailing"]);
    assert_eq!(ask("tide tables").json()["data"]["matches"][0]["installed"], true);

    assert_eq!(sources(&ask("contract review"))[0], "acme/market/legal/skills/start");
    assert_eq!(market.add("acme/market/legal/skills/start"), ["sailing", "start"]);
    let starts = ask("contract review").json()["data"]["matches"].take();
    assert_eq!([&starts[0]["installed"], &starts[1]["installed"]], [true, false]);
    assert_eq!(sources(&ask("deploy")), ["acme/market@deploy"]);
}
