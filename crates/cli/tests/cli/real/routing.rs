//! The real embedding models, and the published sets of labelled requests.

use std::path::PathBuf;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::data::{data, validate_envelopes};
use super::folder;
use crate::find::routed_library;
use crate::serve::Session;
use crate::server::Server;
use crate::world::{Run, World, skill};

const MODEL: &str = "home/.cache/skillhold/models/all-MiniLM-L6-v2-751bff37182d";
const MULTILINGUAL: &str = "home/.cache/skillhold/models/granite-embedding-107m-multilingual-d6cffd338414";
const PREPARED: &str = "prepared-1.safetensors";
/// It shares no word with the skill `forecast`.
const BY_MEANING: &str = "will it rain tomorrow";

fn installed(model: &str) -> PathBuf {
    folder("SKILLHOLD_TEST_TOOLS").join(model.replace("home/.cache/skillhold", "skillhold/cache"))
}

/// The English model alone, which is all that an English request needs.
pub(super) fn fetch_model(world: &World) {
    Run::of(world.command("model fetch --from").arg(installed(MODEL))).exits(0);
}

fn fetch_multilingual_model(world: &World) {
    Run::of(world.command("model fetch --from").arg(installed(MULTILINGUAL))).exits(0);
}

/// A mirror of the models' repositories, on loopback.
pub(super) fn model_hub(world: &World) -> Server {
    let english = "hub/Xenova/all-MiniLM-L6-v2/resolve/751bff37182d3f1213fa05d7196b954e230abad9";
    world.link(&format!("{english}/onnx"), installed(MODEL));
    world.link(&format!("{english}/tokenizer.json"), installed(MODEL).join("tokenizer.json"));
    let other = "hub/ibm-granite/granite-embedding-107m-multilingual/resolve/d6cffd338414d6a1c1f5decfad5fec62eebc90d5";
    world.link(other, installed(MULTILINGUAL));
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
    // The prepared file is made again from the published ones, as it is in a cache of 0.1.0.
    let prepared = world.path(&format!("{MODEL}/{PREPARED}"));
    let whole = fs_err::read(&prepared).unwrap();
    for (at, notices) in [(whole.len() - 9, "find umbrella"), (whole.len() / 4, "index")] {
        let mut damaged = whole.clone();
        damaged[at] ^= 1;
        fs_err::write(&prepared, damaged).unwrap();
        world.run(notices).exits(0);
        assert!(fs_err::read(&prepared).unwrap().ends_with(&whole[whole.len() / 8..]), "{notices}");
    }
    fs_err::remove_file(prepared).unwrap();
    world.write(&format!("{MODEL}/model_quantized.onnx"), "x");
    assert_eq!(brief(&world, "umbrella"), "lexical forecast [model_damaged]");
    world.run("index").exits(2).says("model fetch");
    fetch_model(&world);
    assert_eq!(brief(&world, BY_MEANING), "hybrid forecast []");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_request_in_another_language_is_read_by_the_multilingual_model() {
    let world = embedded_library();
    let requests = ["¿va a llover mañana en Madrid? dame el pronóstico del tiempo", "明日の東京の天気予報を教えて"];
    assert_eq!(brief(&world, requests[1]), "lexical null [no_results,model_cannot_read]");
    world.run(&format!("find {}", requests[1])).exits(1).says("model fetch multilingual");
    fetch_multilingual_model(&world);
    assert_eq!(brief(&world, requests[1]), "lexical null [no_results,embeddings_pending]");
    assert_eq!(brief(&world, BY_MEANING), "hybrid forecast []");
    world.run("index").exits(0).says("(4 embedded now)");
    for request in requests {
        assert_eq!(brief(&world, request), "hybrid forecast []");
        world.run_with_input("hook opencode", json!({ "prompt": request }).to_string()).says("- forecast: ");
    }
    assert_eq!(brief(&world, "推荐家常菜"), "hybrid 菜谱 []");
    assert_eq!(brief(&world, "кто выиграл финал кубка"), "hybrid null [no_results]");

    // Alone, it reads English too.
    fs_err::remove_dir_all(world.path(MODEL)).unwrap();
    assert_eq!(brief(&world, "weather in Oslo"), "hybrid forecast []");
}

fn embedded_library() -> World {
    let world = routed_library();
    fetch_model(&world);
    world.run("index").exits(0);
    world
}

#[test]
#[ignore = "run by scripts/test-real"]
fn words_that_the_model_splits_are_ranked_at_the_terminal_over_mcp_and_in_the_hook() {
    let world = embedded_library();
    let mut session = Session::initialized(&world);
    for word in ["kubernetes", "postgres", "pytest", "xlsx"] {
        assert_eq!(brief(&world, word), "hybrid null [no_results]");
        let answer = session.call("find_skill", json!({ "request": word }));
        assert_eq!(answer["structuredContent"]["data"]["mode"], "hybrid", "{answer}");
        let prompt = format!("Will it be rainy or sunny in Oslo tomorrow, and how warm? {word}");
        let hook = world.run_with_input("hook opencode", json!({ "prompt": prompt }).to_string());
        assert_eq!(hook.stderr, "");
    }
}

/// Words in no vocabulary, the model's own marks, accents, any characters at all, and more than the model reads.
fn arbitrary_text() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        4 => "[a-zA-Z]{1,14}",
        2 => "[ -~]{1,20}",
        1 => "[a-zÀ-ɏ\u{300}-\u{36f}]{1,10}",
        1 => "(?s).{1,6}",
        1 => r"\[(CLS|SEP|UNK|MASK|PAD)\]|##[a-z]{0,3}",
        1 => "[a-z]{90,130}",
    ];
    let pieces =
        prop_oneof![9 => prop::collection::vec(piece.clone(), 1..8), 1 => prop::collection::vec(piece, 8..200)];
    (pieces, "[ \t\n-]?").prop_map(|(pieces, separator)| pieces.join(&separator))
}

#[test]
#[ignore = "run by scripts/test-real"]
fn any_text_gets_an_answer_with_the_model() {
    let world = embedded_library();
    fetch_multilingual_model(&world);
    world.run("index").exits(0);
    let session = std::cell::RefCell::new(Session::initialized(&world));
    let embedded = std::cell::Cell::new(0);
    let config = Config { cases: 400, rng_seed: RngSeed::Fixed(18), failure_persistence: None, ..Config::default() };
    let requests = arbitrary_text().prop_filter("a blank request is refused", |text| !text.trim().is_empty());
    let outcome = TestRunner::new(config).run(&requests, |request| {
        let answer = session.borrow_mut().call("find_skill", json!({ "request": request }))["structuredContent"].take();
        prop_assert!(answer["status"] == "ok" || answer["status"] == "empty", "{answer}");
        embedded.set(embedded.get() + usize::from(answer["data"]["mode"] == "hybrid"));
        Ok(())
    });
    outcome.unwrap();
    assert!(embedded.get() > 300, "the model read only {}", embedded.get());
}

#[test]
#[ignore = "run by scripts/test-real"]
fn vectors_of_the_first_releases_tokenizer_are_made_again() {
    let world = embedded_library();
    let vectors = rusqlite::Connection::open(world.path(&format!("{MODEL}/vectors.db"))).unwrap();
    let tables = "SELECT group_concat(name) FROM sqlite_schema";
    let table: String = vectors.query_row(tables, [], |row| row.get(0)).unwrap();
    // 0.1.0 has the same keys in a table of this name.
    vectors.execute_batch(&format!("ALTER TABLE {table} RENAME TO vectors")).unwrap();
    assert_eq!(brief(&world, "umbrella"), "lexical forecast [embeddings_pending]");
    world.run("index").exits(0).says("(4 embedded now)");
    assert_eq!(vectors.query_row(tables, [], |row| row.get(0)), Ok(table));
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
    let hub = model_hub(&world);
    let fetch = |words| Run::of(world.command(words).env("HF_ENDPOINT", &hub.url)).exits(0);
    assert_eq!(fetch("model fetch english --json").json()["fetched_bytes"], 23_684_031);
    fetch("model fetch").says("The english model was there already").says("223");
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
        let name = skill["name"].as_str().unwrap();
        let body = skill["body"].as_str().unwrap();
        world.write(
            &format!("kit/{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: {}\n---\n{body}", skill["description"]),
        );
    }
}

/// Hit@1 must reach `floors` with no model and with it, and no query is among what is indexed.
fn published_set(name: &str, floors: [f64; 2]) {
    let world = World::new();
    let set = data(&format!("data/routing/{name}"));
    published_kit(&world, name);
    world.run("add ../kit --routed -a claude -y").exits(0);
    let with_requests = |words: &str| Run::of(world.command(words).arg(set.join("dev.jsonl"))).exits(0);
    let lexical = with_requests(&format!("eval --min-hit1 {}", floors[0]));
    let envelopes: Vec<Value> =
        with_requests("find --explain --batch").stdout.lines().map(|line| line.parse().unwrap()).collect();
    validate_envelopes(&envelopes);

    if name == "zh-books" {
        fetch_multilingual_model(&world)
    } else {
        fetch_model(&world)
    }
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
fn published_skills_are_routed_for_requests_as_people_type_them() {
    let world = World::new();
    let files = fs_err::read_dir(data("data/skills")).unwrap().map(|entry| entry.unwrap().path());
    for archive in
        std::collections::BTreeSet::from_iter(files.filter(|path| path.to_string_lossy().ends_with(".tar.gz")))
    {
        // A few have no frontmatter, or a name that is taken.
        assert!(Run::of(world.command("add --routed -a claude -y").arg(archive)).code < Some(2));
    }
    let evaluate = |floor: f64| {
        let mut eval = world.command(&format!("eval --min-right {floor} --min-refused 0.7"));
        let run = Run::of(eval.arg(data("data/routing/typed/dev.jsonl"))).exits(0);
        println!("typed: {}", run.stdout.split("Steals").next().unwrap());
    };
    evaluate(0.58);
    fetch_model(&world);
    fetch_multilingual_model(&world);
    world.run("index").exits(0);
    evaluate(0.65);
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
