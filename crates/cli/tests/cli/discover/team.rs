//! A team as its own registry: its server, and a static site.

use serde_json::{Value, json};

use super::{FORMS, Market, TIDES, sources};
use crate::world::{Run, World, skill, strings};

const CATALOGUE: &str = "site/.well-known/ai-catalog.json";

fn kit() -> World {
    let world = World::new();
    for (name, description) in [("pdf-forms", FORMS), ("pdf-print", "Prints PDF booklets."), ("tide-tables", TIDES)] {
        world.write(&format!("kit/{name}/SKILL.md"), skill(name).replace(&format!("About {name}."), description));
    }
    world.write("kit/pdf-forms/scripts/fill.sh", "echo filled\n");
    world.chmod("kit/pdf-forms/scripts/fill.sh", 0o755);
    world
}

#[test]
fn a_teams_server_is_searched_and_installed_from_with_a_token() {
    let team = kit();
    team.run("add ../kit -a codex -y").exits(0);
    let token = team.token("one");
    let served = team.served("");
    team.write("project/.agents/skills/pdf-forms/.env", "KEY=canary\n");
    let market = Market::empty();
    let words = format!("discover fill in pdf forms --json -r {}", served.url);
    market.run(&words).exits(5).says("401").says("SKILLHOLD_PRIVATE_URLS");

    let private = served.url.replace("//", &format!("//token:{token}@"));
    let with_token = |words: &str| Run::of(market.command(words).env("SKILLHOLD_PRIVATE_URLS", &private)).exits(0);
    let found = with_token(&words);
    assert_eq!(found.json()["data"]["matches"][0]["audit"]["files"], 2);
    with_token(&format!("add {} -a codex -y", sources(&found)[0]));
    assert_eq!(market.world.tree("project/.agents/skills/pdf-forms"), team.tree("kit/pdf-forms"));
    assert_eq!(with_token(&words).json()["data"]["matches"][0]["installed"], true);
    assert!(!format!("{:?}{}", market.world.tree(""), found.stdout).contains(&token));

    team.write(
        "project/skillhold.policy.toml",
        "[[rule]]\ncapability = 'update.skill.install'\ndecision = 'deny'\nskill = 'pdf-forms'\n",
    );
    let client = served.client(&token);
    crate::world::eventually(|| client.get("/api/v1/archives/pdf-forms.zip").status == 403);
    assert!(!client.post("/search", json!({ "query": { "text": "pdf" } })).text.contains("pdf-forms"));
    client.get("/api/v1/archives/none.zip").refuses(404, "none");
}

#[test]
fn the_servers_search_pages_filters_and_refuses_as_ard_says() {
    let team = kit();
    team.run("add ../kit --routed -y").exits(0);
    let token = team.token("one");
    let served = team.served("--url https://skills.example.com");
    let client = served.client(&token);
    let search = |body: Value| client.post("/search", body);

    let first =
        search(json!({ "query": { "text": "fill in pdf forms" }, "pageSize": 1, "federation": "auto" })).is(200);
    let expected = json!({
        "identifier": "urn:air:skills.example.com:skill:pdf-forms", "displayName": "pdf-forms", "type": "application/ai-skill",
        "url": "https://skills.example.com/api/v1/archives/pdf-forms.zip", "description": FORMS, "score": 100,
        "source": "https://skills.example.com",
    });
    assert_eq!(first["results"], json!([expected]));
    let second = search(json!({ "query": { "text": "fill in pdf forms" }, "pageToken": first["pageToken"] })).is(200);
    assert_eq!(
        (strings(&second["results"], "/displayName"), second.get("pageToken")),
        (vec!["pdf-print".into()], None)
    );

    let filtered = |filter: Value| search(json!({ "query": { "text": "pdf forms", "filter": filter } }));
    let count = |filter| filtered(filter).is(200)["results"].as_array().unwrap().len();
    assert_eq!(count(json!({ "type": "application/ai-skill", "publisher": ["skills.example.com"] })), 2);
    assert_eq!(count(json!({ "type": ["application/mcp-server-card+json"] })), 0);
    assert_eq!(search(json!({ "query": { "text": "who won the cup final" } })).is(200), json!({ "results": [] }));

    let bad_token = json!({ "query": { "text": "pdf" }, "pageToken": "x" });
    for refused in [
        filtered(json!({ "tags": "a" })),
        search(json!({ "query": {} })),
        search(json!({ "query": { "text": "" } })),
        search(bad_token),
    ] {
        assert_eq!(refused.is(400)["errorCode"], "INVALID_ARGUMENT");
    }
    let stranger = served.client("wrong");
    assert_eq!(stranger.post("/search", json!({ "query": { "text": "pdf" } })).is(401)["errorCode"], "UNAUTHENTICATED");
    assert_eq!(stranger.get("/api/v1/archives/pdf-forms.zip").status, 401);
    assert_eq!(
        stranger.get("/.well-known/ai-catalog.json").is(200)["entries"][0]["url"],
        "https://skills.example.com/"
    );
}

#[test]
fn a_packed_site_is_a_registry_with_no_server_behind_it() {
    let team = kit();
    team.run("pack ../kit --site -o ../site").exits(0).says("relative URLs");
    let site = team.serve("site");
    let market = Market::empty();
    let ask = |url: &str| market.run(&format!("discover fill in pdf forms --json --refresh -r {url}")).exits(0);
    let source = format!("{}#@pdf-forms", site.url);
    assert_eq!(sources(&ask(&site.url))[0], source);
    assert!(site.asked.lock().unwrap().contains(&"/.well-known/ai-catalog.json".to_owned()));
    assert_eq!(sources(&ask(&format!("{}/.well-known/ai-catalog.json", site.url)))[0], source);
    assert_eq!(market.add(&source), ["pdf-forms"]);

    // A site that has only the index of its skills.
    team.remove(CATALOGUE);
    let found = ask(&site.url);
    assert_eq!((&sources(&found)[0], &found.json()["data"]["matches"][0]["installed"]), (&source, &json!(true)));
}

#[test]
fn packing_again_keeps_the_sites_url_and_the_other_things_in_its_catalogue() {
    let team = kit();
    let foreign = json!({ "identifier": "urn:air:b.test:tools:pdf", "displayName": "pdf", "type": "application/ai-skill",
        "url": "https://b.test/.well-known/agent-skills/pdf.zip" });
    let own = json!({ "specVersion": "1.0", "host": { "displayName": "Acme" }, "entries": [foreign] });
    team.write(CATALOGUE, own.to_string());
    team.run("pack ../kit --site -o ../site --url https://me:secret@acme.test").exits(2);
    team.run("pack ../kit --site -o ../site --url https://acme.test/team/").exits(0);
    assert!(!team.run("pack ../kit --site -o ../site -s tide-tables").exits(0).stdout.contains("relative"));
    let catalogue: Value = team.read(CATALOGUE).parse().unwrap();
    assert_eq!((&catalogue["host"], &catalogue["entries"][0]), (&own["host"], &foreign));
    assert_eq!(strings(&catalogue["entries"], "/identifier")[1..], ["urn:air:acme.test:skill:tide-tables"]);
    assert_eq!(catalogue["entries"][1]["url"], "https://acme.test/team/.well-known/agent-skills/tide-tables/SKILL.md");

    team.write(CATALOGUE, "{ my notes");
    team.run("pack ../kit --site -o ../site").exits(2).says("ai-catalog.json").says("--replace");
    team.run("pack ../kit --site -o ../site --replace").exits(0);
    team.run("undo -y").exits(0);
    assert_eq!(team.read(CATALOGUE), "{ my notes");
}
