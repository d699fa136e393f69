//! `teach --generate`, against a scripted stand-in for an OpenAI-compatible endpoint.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{PICNIC, PICNIC_AGAIN, made_up_key};
use crate::find::routed_library;
use crate::server::Server;
use crate::world::{Node, Run, World, strings};

const KEY: &str = "made-up-key-for-the-stand-in";

/// What the stand-in writes for each skill.
const REPLIES: [(&str, &str); 4] = [
    ("forecast", "Sure:\n1. is Sunday a good day to have a picnic outdoors\n2. will my \u{1b}[2J laundry dry"),
    ("pdf-tools", "1. staple these scans together\n2. my key is KEY!"),
    ("release-notes", "- what changed in this version"),
    ("菜谱", "1、今晚吃什么"),
];

struct Endpoint {
    server: Server,
    requests: Arc<Mutex<Vec<Value>>>,
    /// It refuses the key after this many more answers.
    quota: Arc<AtomicUsize>,
}

impl Endpoint {
    fn start(answer: impl Fn(&Value) -> (u16, Value) + Send + Sync + 'static) -> Self {
        let (requests, quota) = (Arc::<Mutex<Vec<Value>>>::default(), Arc::new(AtomicUsize::new(1000)));
        let (log, left) = (Arc::clone(&requests), Arc::clone(&quota));
        let server = Server::start(move |asked| {
            assert_eq!(
                (&*asked.path, &asked.headers["authorization"]),
                ("/v1/chat/completions", &format!("Bearer {KEY}"))
            );
            let request: Value = serde_json::from_slice(&asked.body).unwrap();
            let (status, body) = match left.load(Ordering::SeqCst) {
                0 => (401, json!({ "error": { "message": format!("{KEY} has run out") } })),
                _ => answer(&request),
            };
            left.fetch_sub(usize::from(status == 200), Ordering::SeqCst);
            log.lock().unwrap().push(request);
            (status, "application/json", body.to_string().into())
        });
        Self { server, requests, quota }
    }

    fn asked(&self) -> usize {
        self.requests.lock().unwrap().len()
    }

    fn generate(&self, world: &World, words: &str) -> Run {
        let mut command = world.command(&format!("teach --generate --model m --base-url {} {words}", self.server.url));
        Run::of(command.env("OPENAI_API_KEY", KEY).env("SKILLHOLD_LOG", "trace"))
    }
}

fn completion(text: &str, reason: &str) -> (u16, Value) {
    (200, json!({ "choices": [{ "message": { "role": "assistant", "content": text }, "finish_reason": reason }] }))
}

fn scripted(request: &Value) -> (u16, Value) {
    let prompt = request["messages"][0]["content"].as_str().unwrap();
    let (_, reply) = REPLIES.iter().find(|(skill, _)| prompt.contains(&format!("called \"{skill}\""))).unwrap();
    completion(&reply.replace("KEY!", KEY), "stop")
}

#[test]
fn the_cost_comes_first_and_no_model_is_asked_without_approval() {
    let (world, endpoint) = (routed_library(), Endpoint::start(scripted));
    let cost = "4 prompts will cost about 4 requests to your own model (m at ";
    endpoint.generate(&world, "--dry-run -y").exits(0).says(cost).says(" tokens").says("no model was asked");
    let refused = endpoint.generate(&world, "--json").exits(3).says(cost).json();
    assert_eq!(
        (&refused["error"]["code"], &refused["generation"]["cost"]["requests"]),
        (&json!("not_approved"), &json!(4))
    );
    endpoint.generate(&world, "-y --offline").exits(2).says("`--offline` forbids");
    world.set_rules(&["ai.model.call deny"]);
    endpoint.generate(&world, "-y").exits(4).says("ai.model.call is denied");
    assert_eq!((endpoint.asked(), world.examples()), (0, vec![]));
}

#[test]
fn a_run_that_fails_goes_on_where_it_stopped_and_keeps_no_key() {
    let (world, endpoint) = (routed_library(), Endpoint::start(scripted));
    endpoint.quota.store(2, Ordering::SeqCst);
    let stopped = endpoint.generate(&world, "-y").exits(5).says("failed at release-notes").says("2 skills are kept");
    assert_eq!((endpoint.asked(), world.examples()), (3, vec![]));

    endpoint.quota.store(2, Ordering::SeqCst);
    let resumed = endpoint.generate(&world, "-y --json").exits(0).says("2 prompts will cost");
    let generation = resumed.json()["generation"].take();
    assert_eq!((&generation["cached"], &generation["written"], endpoint.asked()), (&json!(2), &json!(2), 5));
    let expected = [
        &format!("forecast: {PICNIC}"),
        "pdf-tools: my key is [the key]",
        "pdf-tools: staple these scans together",
        "release-notes: what changed in this version",
        "菜谱: 今晚吃什么",
    ];
    assert_eq!(world.examples(), expected);
    assert_eq!(world.first(PICNIC_AGAIN), "forecast");

    let files =
        world.tree("").into_values().filter_map(|node| if let Node::File(text, _) = node { Some(text) } else { None });
    assert!(
        files.chain([stopped.stdout, stopped.stderr, resumed.stdout, resumed.stderr]).all(|text| !text.contains(KEY))
    );
    assert!(endpoint.requests.lock().unwrap().iter().all(|request| request["tools"].is_null()));
}

#[test]
fn only_what_has_changed_is_paid_for_again() {
    let (world, endpoint) = (routed_library(), Endpoint::start(scripted));
    let paid = |words: &str| {
        let before = endpoint.asked();
        endpoint.generate(&world, &format!("-y {words}")).exits(0);
        endpoint.asked() - before
    };
    assert_eq!(["forecast pdf-tools", "", ""].map(paid), [2, 2, 0]);
    world.run("undo -y").exits(0);
    assert_eq!((paid("--offline"), world.examples().len()), (0, 5));
    world.edit("kit/skills/forecast/SKILL.md", "for a city", "for a town");
    world.edit("kit/skills/pdf-tools/SKILL.md", "page by page", "in order");
    world.run("update -y").exits(0);
    assert_eq!(["", "--refresh forecast"].map(paid), [1, 1]);
    for file in world.tree("home/.cache/skillhold/examples").keys() {
        world.write(&format!("home/.cache/skillhold/examples/{file}"), b"\xff\0");
    }
    // Only the skills with fewer examples than that are asked for.
    assert_eq!(["forecast", "--count 2", "--count 1"].map(paid), [1, 3, 0]);
}

#[test]
fn a_useless_reply_is_reported_and_the_rest_is_taught() {
    let endpoint = Endpoint::start(|request| match request.to_string() {
        text if text.contains("max_tokens") => (400, json!({ "error": { "message": "Use 'max_completion_tokens'" } })),
        text if text.contains("forecast") => completion("1. will my laundry dry\n2. is Sunday a go", "length"),
        _ => completion("I cannot help with that.", "stop"),
    });
    let world = routed_library();
    let report = endpoint.generate(&world, "forecast pdf-tools -y --json").exits(1).says("I cannot help").json();
    assert_eq!(strings(&report["problems"], "/name"), ["pdf-tools"]);
    assert_eq!(world.examples(), ["forecast: will my laundry dry"]);
}

#[test]
fn a_writer_that_cannot_be_used_is_named() {
    let world = routed_library();
    for (words, said) in [
        ("", "no host that could write examples is on the PATH"),
        ("-a claude", "`claude` is not on the PATH"),
        ("-a cursor", "cannot start Cursor"),
        ("-a claude --model m", "`--model` is for openai-compatible alone"),
        ("-a openai-compatible", "needs a model"),
    ] {
        Run::of(world.command(&format!("teach --generate -y {words}")).env("PATH", world.path("home")))
            .exits(2)
            .says(said);
    }
}

#[test]
fn a_secret_in_a_reply_is_skipped_and_not_cached() {
    let endpoint = Endpoint::start(|_| completion(&format!("1. {PICNIC}\n2. use {} for it", made_up_key()), "stop"));
    let world = routed_library();
    let run = endpoint.generate(&world, "forecast -y --json").exits(0).says("skipped if it seems to hold a secret");
    assert_eq!(world.examples(), [format!("forecast: {PICNIC}")]);
    assert!(!(run.stdout + &run.stderr).contains(&made_up_key()) && !world.stores(&made_up_key()));
}

#[test]
fn a_reply_that_repeats_another_skills_examples_is_useless() {
    let (world, endpoint) = (routed_library(), Endpoint::start(|_| completion(&format!("1. {PICNIC}"), "stop")));
    for skills in ["forecast pdf-tools", "pdf-tools"] {
        let run = endpoint.generate(&world, &format!("{skills} -y --json")).exits(1).says("another skill has it");
        assert_eq!(strings(&run.json()["problems"], "/name"), ["pdf-tools"]);
        assert_eq!(world.examples(), [format!("forecast: {PICNIC}")]);
    }
}

#[test]
fn the_time_limit_holds_for_an_endpoint() {
    let endpoint = Endpoint::start(|request| {
        std::thread::sleep(std::time::Duration::from_secs(3));
        scripted(request)
    });
    endpoint.generate(&routed_library(), "forecast -y --timeout 1").exits(5).says("did not answer within 1 s");
}
