//! The real embedding model, and the published sets of labelled requests.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::data::{data, validate_envelopes};
use super::folder;
use crate::find::routed_library;
use crate::serve::Session;
use crate::server::Server;
use crate::world::{Run, World, skill};

const MODEL: &str = "home/.cache/skillhold/models/all-MiniLM-L6-v2-751bff37182d";
/// It shares no word with the skill `forecast`.
const BY_MEANING: &str = "will it rain tomorrow";

fn installed_model() -> PathBuf {
    folder("SKILLHOLD_TEST_TOOLS").join(MODEL.replace("home/.cache/skillhold", "skillhold/cache"))
}

pub(super) fn fetch_model(world: &World) {
    Run::of(world.command("model fetch --from").arg(installed_model())).exits(0);
}

/// A mirror of the model's repository, on loopback.
pub(super) fn model_hub(world: &World) -> Server {
    let repository = "hub/Xenova/all-MiniLM-L6-v2/resolve/751bff37182d3f1213fa05d7196b954e230abad9";
    world.link(&format!("{repository}/onnx"), installed_model());
    world.link(&format!("{repository}/tokenizer.json"), installed_model().join("tokenizer.json"));
    world.serve("hub")
}

/// The mode, the first match and the degradation of the answer to `request`.
fn brief(world: &World, request: &str) -> String {
    let answer = world.run(&format!("find --json {request}")).json();
    format!(
        "{} {} {}",
        answer["data"]["mode"], answer["data"]["matches"][0]["name"], answer["confidence"]["degradation"]
    )
    .replace('"', "")
}

#[test]
#[ignore = "run by scripts/test-real"]
fn meaning_counts_once_skills_are_embedded_and_nothing_but_index_waits_for_that() {
    let world = routed_library();
    assert_eq!(brief(&world, BY_MEANING), "lexical null [no_results,model_missing]");
    fetch_model(&world);
    assert_eq!(brief(&world, "umbrella"), "lexical forecast [embeddings_pending]");
    world.run("index").exits(0).says("(4 embedded now)");
    assert_eq!(brief(&world, BY_MEANING), "hybrid forecast []");
    assert_eq!(brief(&world, "who won the cup final"), "hybrid null [no_results]");
    assert_eq!(brief(&world, "推荐家常菜"), "lexical 菜谱 [model_cannot_read]");

    world.write("more/zebra/SKILL.md", skill("zebra"));
    world.run("add ../more --routed -y").exits(0);
    assert_eq!(brief(&world, "zebra stripes"), "lexical zebra [embeddings_pending]");
    assert_eq!(brief(&world, BY_MEANING), "hybrid forecast [embeddings_pending]");
    world.run("index").exits(0).says("(1 embedded now)");

    world.write(&format!("{MODEL}/vectors.db"), "x".repeat(9000));
    assert_eq!(brief(&world, "umbrella"), "lexical forecast [embeddings_pending]");
    world.run("index").exits(0).says("(5 embedded now)");
    world.write(&format!("{MODEL}/model_quantized.onnx"), "x");
    assert_eq!(brief(&world, "umbrella"), "lexical forecast [model_damaged]");
    world.run("index").exits(2).says("model fetch");
    fetch_model(&world);
    assert_eq!(brief(&world, BY_MEANING), "hybrid forecast []");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_hook_asks_the_model_where_words_leave_a_doubt() {
    let world = routed_library();
    let event = json!({ "prompt": "Will it be rainy or sunny in Oslo tomorrow, and how warm?" }).to_string();
    let hook = || world.run_with_input("hook opencode", &event).exits(0);
    assert_eq!(hook().stdout, "");
    fetch_model(&world);
    world.run("index").exits(0);
    hook().says("- forecast: ");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_server_takes_up_a_model_from_a_mirror_and_embeds_in_the_background() {
    let world = routed_library();
    let mut session = Session::initialized(&world);
    Run::of(world.command("model fetch").env("HF_ENDPOINT", model_hub(&world).url)).exits(0).says("23.7 MB");
    world.run("model fetch --offline").exits(0).says("was there already");

    let mut answers = (0..1200).map(|_| {
        std::thread::sleep(Duration::from_millis(100));
        session.call("find_skill", json!({ "request": BY_MEANING }))["structuredContent"]["data"].take()
    });
    assert_eq!(answers.find(|answer| answer["mode"] == "hybrid").unwrap()["matches"][0]["name"], "forecast");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_kill_at_any_write_of_the_index_leaves_the_same_answers() {
    let world = routed_library();
    world.write("more/zebra/SKILL.md", skill("zebra"));
    world.copy("home/.cache", "old-cache");
    world.run("add ../more -y").exits(0);
    world.run("remove release-notes -y").exits(0);
    let ranking = || world.run("find --json zebra weather notes").json()["data"].take();
    let expected = ranking();
    assert_eq!(expected["searched"], 4);
    let mut kills = 0;
    for call in ["write", "fdatasync", "renameat", "unlink"] {
        for nth in 1.. {
            world.copy("old-cache", "home/.cache");
            let mut strace = world.program("strace");
            strace.args([
                "-f",
                "-o",
                "/dev/null",
                &format!("--inject={call}:signal=KILL:when={nth}"),
                crate::world::BINARY,
                "index",
            ]);
            let was_killed = Run::of(&mut strace).code != Some(0);
            assert_eq!(ranking(), expected, "{call} {nth}");
            if !was_killed {
                break;
            }
            kills += 1;
        }
    }
    assert!(kills > 20, "{kills}");
}

/// Writes the skills of the set `name` into `kit`.
pub(super) fn published_kit(world: &World, name: &str) {
    for line in fs_err::read_to_string(data(&format!("data/routing/{name}/skills.jsonl"))).unwrap().lines() {
        let skill: Value = line.parse().unwrap();
        let (name, body) = (skill["name"].as_str().unwrap(), skill["body"].as_str().unwrap());
        world.write(
            &format!("kit/{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: {}\n---\n{body}", skill["description"]),
        );
    }
}

/// Hit@1 must reach `floors` with no model and with it, and no query is among what is indexed.
fn published_set(name: &str, floors: [f64; 2]) {
    let (world, set) = (World::new(), data(&format!("data/routing/{name}")));
    published_kit(&world, name);
    world.run("add ../kit --routed -a claude -y").exits(0);
    let with_requests = |words: &str| Run::of(world.command(words).arg(set.join("dev.jsonl"))).exits(0);
    let lexical = with_requests(&format!("eval --min-hit1 {}", floors[0]));
    let envelopes: Vec<Value> =
        with_requests("find --explain --batch").stdout.lines().map(|line| line.parse().unwrap()).collect();
    validate_envelopes(&envelopes);

    fetch_model(&world);
    world.run("index").exits(0);
    let hybrid = with_requests(&format!("eval --min-hit1 {} --min-kept 0.85 --min-refused 0.85", floors[1]));
    [lexical, hybrid].iter().for_each(|run| println!("{name}: {}", run.stdout.split("Steals").next().unwrap()));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn published_skills_of_toole_are_routed() {
    published_set("toole", [0.56, 0.66]);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn published_skills_of_nvidia_are_routed() {
    published_set("nvidia", [0.84, 0.86]);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn published_skills_in_chinese_are_routed() {
    published_set("zh-books", [0.62, 0.62]);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn each_card_of_a_bundle_is_embedded_and_found_by_meaning() {
    let world = World::with_bundle();
    fetch_model(&world);
    world.run("add ../kit --routed -y").exits(0);
    world.run("index").exits(0).says("7 skills indexed by words and meaning (7 embedded now)");
    assert_eq!(brief(&world, "the site broke after the deploy"), "hybrid roll-back-first []");
    world.run("bundle evidence ../kit").exits(0).says("by words and meaning");
}
