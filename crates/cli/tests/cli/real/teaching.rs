//! `teach` on a published set of skills, and `teach --generate` with a small real model behind llama.cpp's server.

use std::process::{Child, Stdio};

use serde_json::{Value, json};

use super::data::data;
use super::folder;
use super::routing::{fetch_model, published_kit};
use crate::find::routed_library;
use crate::world::{Run, World, eventually};

fn toole(is_hybrid: bool) -> World {
    let world = World::new();
    published_kit(&world, "toole");
    world.run("add ../kit --routed -a claude -y").exits(0);
    if is_hybrid {
        fetch_model(&world);
        world.run("index").exits(0);
    }
    world
}

fn lines(file: &str) -> Vec<Value> {
    let text = fs_err::read_to_string(data(&format!("data/routing/{file}.jsonl"))).unwrap();
    text.lines().map(|line| line.parse().unwrap()).collect()
}

/// Teaches `examples`. Returns Hit@1 on `tests`, and the share of them that is answered, before and after.
fn taught(world: &World, label: &str, examples: &[Value], tests: &[Value]) -> [[f64; 2]; 2] {
    for (file, lines) in [("examples", examples), ("tests", tests)] {
        world.write(&format!("project/{file}.jsonl"), String::from_iter(lines.iter().map(|line| format!("{line}\n"))));
    }
    let measure = || {
        let scores = world.run("eval tests.jsonl --json").exits(0).json();
        let [hit, kept] = ["hit_at_1", "kept"].map(|share| scores[share].as_f64().unwrap() * 100.0);
        println!("{label}, {}: Hit@1 {hit:.1}, answered {kept:.1}", scores["mode"]);
        [hit, kept]
    };
    let before = measure();
    world.run("teach --from examples.jsonl -y").exits(0);
    [before, measure()]
}

#[test]
#[ignore = "run by scripts/test-real"]
fn published_skills_gain_from_six_model_written_examples_each() {
    for (is_hybrid, floor) in [(false, 65.5), (true, 74.5)] {
        let [[_, answered_before], [hit, answered]] =
            taught(&toole(is_hybrid), "all taught", &lines("toole/examples"), &lines("toole/dev"));
        assert!(hit >= floor && answered >= answered_before);
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn published_skills_that_are_not_taught_keep_their_requests() {
    let skills = Vec::from_iter(lines("toole/skills").into_iter().step_by(2).map(|mut skill| skill["name"].take()));
    let of_half = |file, is_taught| {
        let is_wanted =
            |line: &Value| line["relevant"][0].is_string() && skills.contains(&line["relevant"][0]) == is_taught;
        Vec::from_iter(lines(file).into_iter().filter(is_wanted))
    };
    for is_hybrid in [false, true] {
        let [[before, _], [after, _]] =
            taught(&toole(is_hybrid), "the other half", &of_half("toole/examples", true), &of_half("toole/dev", false));
        assert!(before - after <= 3.0);
    }
}

/// These skills have long bodies, which say more than one example can.
#[test]
#[ignore = "run by scripts/test-real"]
fn published_skills_with_one_example_keep_their_other_requests() {
    let world = World::new();
    published_kit(&world, "nvidia");
    world.run("add ../kit --routed -a claude -y").exits(0);
    let mut seen = std::collections::BTreeSet::new();
    let real = lines("nvidia/dev").into_iter().filter(|line| line["relevant"][0].is_string());
    let (examples, tests): (Vec<_>, Vec<_>) = real.partition(|line| seen.insert(line["relevant"][0].to_string()));
    let [[before, _], [after, _]] = taught(&world, "one each", &examples, &tests);
    assert!(before - after <= 3.0);
}

struct LlamaServer(Child);

impl Drop for LlamaServer {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// A model this small shows that the client works with a real server. It says nothing of what a good one would write.
#[test]
#[ignore = "run by scripts/test-real"]
fn a_real_model_behind_llama_cpp_writes_examples() {
    const KEY: &str = "made-up-key-for-this-server";
    let world = routed_library();
    let tools = folder("SKILLHOLD_TEST_TOOLS");
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let flags = format!("--offline --host 127.0.0.1 --port {port} --api-key {KEY} --threads 1 -c 1024 -n 160 --temp 0");
    let mut server = world.program(tools.join("bin/llama-server"));
    server.args(flags.split(' ')).arg("--model").arg(tools.join("SmolLM2-135M-Instruct.gguf"));
    let _server = LlamaServer(server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    let url = format!("http://127.0.0.1:{port}");
    eventually(|| Run::of(world.program("curl").args(["-sf", &format!("{url}/health")])).code == Some(0));

    // On busy cores a reply takes minutes.
    let generate = |key: &str| {
        let words =
            format!("teach --generate forecast pdf-tools --model smol --base-url {url} --timeout 900 -y --json");
        Run::of(world.command(&words).env("OPENAI_API_KEY", key))
    };
    generate("another-made-up-key").exits(5).says("401");
    let report = generate(KEY).exits(0).json();
    assert_eq!((&report["outcome"], &report["generation"]["written"]), (&json!("applied"), &json!(2)));
    let examples = world.examples();
    println!("{examples:#?}");
    for skill in ["forecast", "pdf-tools"] {
        let own = Vec::from_iter(examples.iter().filter_map(|example| example.strip_prefix(skill)?.strip_prefix(": ")));
        assert!((2..=6).contains(&own.len()), "{examples:?}");
        assert_eq!(world.first(own[0]), skill);
    }
    assert_eq!(generate(KEY).exits(0).json()["generation"]["written"], 0);
}
