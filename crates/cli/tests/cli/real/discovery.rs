//! `discover` among the published skills, beside `find` with the same skills installed.

use serde_json::{Value, json};

use super::data::{data, validate_envelopes};
use super::routing::fetch_model;
use crate::discover::{FORMS, Market};
use crate::stand_ins::registries::{Kind, Mishap};
use crate::world::Run;

/// The most by which `discover` may fall behind `find`, as a share of the requests.
const MOST_BEHIND: f64 = 0.05;

/// The share of `cases` that `answers` have a right skill first for, and the share of the others that they refuse.
fn shares(cases: &[Value], answers: &[Value]) -> [f64; 2] {
    [false, true].map(|is_off_topic| {
        let own = cases.iter().zip(answers).filter(|(case, _)| (case["relevant"] == json!([])) == is_off_topic);
        let is_right = |(case, answer): &(&Value, &Value)| match &answer["data"]["matches"][0]["name"] {
            Value::Null => is_off_topic,
            first => case["relevant"].as_array().unwrap().contains(first),
        };
        own.clone().filter(is_right).count() as f64 / own.count() as f64
    })
}

#[test]
#[ignore = "run by scripts/test-real"]
fn published_skills_in_a_listed_marketplace_rank_as_find_ranks_them_and_offline() {
    let market = Market::empty();
    let world = &market.world;
    let top = "hub/acme/market.git";
    let archives = fs_err::read_dir(data("data/skills")).unwrap().map(|entry| entry.unwrap().path());
    let archives = archives.filter(|path| path.to_string_lossy().ends_with(".tar.gz"));
    let mut plugins = Vec::new();
    for archive in std::collections::BTreeSet::from_iter(archives) {
        let name = archive.file_name().unwrap().to_str().unwrap().trim_end_matches(".tar.gz");
        let folder = format!("{top}/plugins/{name}");
        fs_err::create_dir_all(world.path(&folder)).unwrap();
        world.tool("tar", &["xzf", archive.to_str().unwrap(), "--strip-components=1", "-C", &folder]);
        plugins.push(json!({ "name": name, "source": format!("./plugins/{name}") }));
        // A few have no frontmatter, or a name that is taken.
        assert!(Run::of(world.command("add --routed -a claude -y").arg(&archive)).code < Some(2));
    }
    world.write(
        &format!("{top}/.claude-plugin/marketplace.json"),
        json!({ "name": "acme", "plugins": plugins }).to_string(),
    );
    world.commit(top);
    world.write("newcomer/skillhold.toml", "registries = ['acme/market']\n");
    fetch_model(world);
    world.run("index").exits(0);
    market.run("-C ../newcomer discover fill in a form").exits(0);
    world.remove("hub");

    let requests = data("data/routing/typed/dev.jsonl");
    let lines = |text: &str| Vec::from_iter(text.lines().map(|line| line.parse::<Value>().unwrap()));
    let cases = lines(&fs_err::read_to_string(&requests).unwrap());
    for flag in ["--lexical", ""] {
        let found = lines(&Run::of(world.command(&format!("find {flag} --batch")).arg(&requests)).exits(0).stdout);
        let discover = |case: &Value| {
            let mut command = market.command(&format!("-C ../newcomer discover --offline --audit 0 --json {flag} --"));
            Run::of(command.arg(case["query"].as_str().unwrap())).json()
        };
        let (find, discover) = (shares(&cases, &found), shares(&cases, &Vec::from_iter(cases.iter().map(discover))));
        println!("typed {flag}: right first and refused are {find:.3?} by find, and {discover:.3?} by discover");
        assert!(find[0] > 0.55 && find.iter().zip(discover).all(|(find, discover)| find - discover < MOST_BEHIND));
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn each_kind_of_answer_is_a_valid_envelope() {
    let market = Market::new(vec![Kind::SkillsSh.row("acme", "pdf", FORMS, 1)], Vec::new());
    market.publish("acme", "pdf", FORMS);
    let mut answers =
        vec![market.run("discover pdf --json").exits(0), market.run("discover pdf --json -r clawhub").exits(1)];
    market.clawhub.will(&[Some(Mishap::Status(500))]);
    answers.extend([
        market.run("discover forms --json").exits(0),
        market.run("discover forms --json -r clawhub").exits(5),
    ]);
    answers.push(market.run("discover --json --limit 0 pdf").exits(2));
    validate_envelopes(&Vec::from_iter(answers.iter().map(Run::json)));
}
