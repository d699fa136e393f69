//! `serve`, line by line. `real::hosts` has the official clients and the hosts drive it.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::find::{library, routed_library};
use crate::world::{World, skill, strings};

pub(crate) struct Session {
    server: Child,
    answers: BufReader<ChildStdout>,
    /// What each request carries in the revision that has no `initialize`.
    meta: Option<Value>,
    is_killed: bool,
}

impl Session {
    fn start(world: &World) -> Self {
        let mut server = world.command("serve").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { answers: BufReader::new(server.stdout.take().unwrap()), server, meta: None, is_killed: false }
    }

    pub(crate) fn initialized(world: &World) -> Self {
        let mut session = Self::start(world);
        session.initialize("2025-11-25");
        session
    }

    /// In the revision that has no `initialize`.
    pub(crate) fn stateless(world: &World, capabilities: &Value) -> Self {
        let mut session = Self::start(world);
        let key = |name| format!("io.modelcontextprotocol/{name}");
        session.meta = Some(json!({ key("protocolVersion"): "2026-07-28", key("clientCapabilities"): capabilities }));
        session
    }

    fn initialize(&mut self, version: &str) -> Value {
        let hello =
            json!({ "protocolVersion": version, "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
        let answer = self.ask("initialize", hello);
        self.write(r#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#);
        answer["result"].clone()
    }

    pub(crate) fn write(&mut self, line: impl AsRef<[u8]>) {
        self.server.stdin.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    fn read(&mut self) -> Value {
        self.answers.by_ref().lines().next().expect("the server has gone").unwrap().parse().unwrap()
    }

    pub(crate) fn ask(&mut self, method: &str, mut params: Value) -> Value {
        self.meta.iter().for_each(|meta| params["_meta"] = meta.clone());
        self.write(json!({ "jsonrpc": "2.0", "id": 7, "method": method, "params": params }).to_string());
        let answer = self.read();
        assert_eq!(answer["id"], 7, "{answer}");
        answer
    }

    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({ "name": tool, "arguments": arguments }))["result"].take()
    }

    pub(crate) fn kill(mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
        self.is_killed = true;
    }

    fn found(&mut self, request: &str) -> Vec<String> {
        strings(
            &self.call("find_skill", json!({ "request": request }))["structuredContent"]["data"]["matches"],
            "/name",
        )
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        assert!(self.server.wait().unwrap().success() || self.is_killed || std::thread::panicking());
    }
}

#[test]
fn every_revision_finds_and_loads() {
    let world = routed_library();
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"] {
        let mut session =
            if version == "2026-07-28" { Session::stateless(&world, &json!({})) } else { Session::start(&world) };
        let hello = if session.meta.is_some() {
            session.ask("server/discover", json!({}))["result"].take()
        } else {
            let hello = session.initialize(version);
            assert_eq!(hello["protocolVersion"], version);
            hello
        };
        assert!(hello["instructions"].as_str().unwrap().contains("find_skill"));
        assert!(hello["capabilities"]["extensions"]["io.modelcontextprotocol/skills"].is_object());
        let tools = session.ask("tools/list", json!({}))["result"]["tools"].take();
        assert_eq!(
            strings(&tools, "/name"),
            ["find_skill", "load_skill", "run_skill_script", "report_outcome", "explain_risk"]
        );
        assert_eq!(
            [0, 1, 2, 3, 4].map(|at| &tools[at]["annotations"]["readOnlyHint"]),
            [true, true, false, false, true]
        );

        let found = session.call("find_skill", json!({ "request": "the weather forecast for my PDF", "limit": 1 }));
        assert_eq!(strings(&found["structuredContent"]["data"]["matches"], "/name"), ["forecast"]);
        let id = found["structuredContent"]["correlation_id"].as_str().unwrap();
        assert!(found["content"][0]["text"].as_str().unwrap().contains(id));
        let loaded = session.call("load_skill", json!({ "name": "forecast", "correlation_id": id }));
        assert_eq!(loaded["structuredContent"]["correlation_id"], id);
        assert!(loaded["content"][0]["text"].as_str().unwrap().ends_with(&world.read("kit/skills/forecast/SKILL.md")));
    }
}

#[test]
fn it_sees_what_is_installed_while_it_runs() {
    let world = library();
    let mut session = Session::initialized(&world);
    assert_eq!(session.found("umbrella"), [""; 0]);
    world.run("add ../kit -s forecast --routed -a claude -y").exits(0);
    assert_eq!(session.found("umbrella"), ["forecast"]);
    world.run("add ../kit -s pdf-tools -g -a claude -y").exits(0);
    world.remove("home/.cache");
    assert_eq!(session.found("merge PDF"), ["pdf-tools"]);

    let lock = world.read("project/skillhold.lock");
    world.write("project/skillhold.lock", "broken");
    assert_eq!(session.call("find_skill", json!({ "request": "umbrella" }))["isError"], true);
    world.write("project/skillhold.lock", lock);
    assert_eq!(session.found("umbrella"), ["forecast"]);
    world.run("undo -y").exits(0);
    assert_eq!(session.found("umbrella"), [""; 0]);
}

#[test]
fn it_takes_up_what_index_has_mended() {
    let world = routed_library();
    world.copy("home/.local/share/skillhold/store", "store");
    ["home/.local/share/skillhold/store", "home/.cache"].iter().for_each(|path| world.remove(path));
    let mut session = Session::initialized(&world);
    assert_eq!(session.found("umbrella"), [""; 0]);
    world.copy("store", "home/.local/share/skillhold/store");
    world.run("index").exits(0);
    assert_eq!(session.found("umbrella"), ["forecast"]);
}

#[test]
fn a_skill_that_only_a_person_may_call_is_no_listed_resource() {
    let world = library();
    world.edit("kit/skills/forecast/SKILL.md", "keywords:", "disable-model-invocation: true\nkeywords:");
    world.run("add ../kit -s forecast pdf-tools --routed -a claude -y").exits(0);
    let listed = Session::initialized(&world).ask("resources/list", json!({}));
    assert_eq!(strings(&listed["result"]["resources"], "/name"), ["pdf-tools"]);
}

#[test]
fn skills_are_listed_in_pages_and_their_files_have_the_listed_digests() {
    let world = library();
    (0..150).for_each(|n| world.write(&format!("kit/skills/s{n:03}/SKILL.md"), skill(&format!("s{n:03}"))));
    world.write("kit/skills/odd_name/SKILL.md", skill("odd_name"));
    world.run("add ../kit --routed -a claude -y").exits(0);
    let mut session = Session::initialized(&world);
    let first = session.ask("skills/list", json!({}))["result"].take();
    let second = session.ask("skills/list", json!({ "cursor": first["nextCursor"] }))["result"].take();
    let names =
        [strings(&first["skills"], "/frontmatter/name"), strings(&second["skills"], "/frontmatter/name")].concat();
    assert!(second["nextCursor"].is_null() && names.is_sorted());
    assert_eq!(names.len(), 153);
    assert_eq!(first["skills"][0]["frontmatter"]["keywords"], json!(["umbrella"]));
    assert_eq!(session.ask("resources/list", json!({}))["result"]["resources"].as_array().unwrap().len(), 155);
    let refusal = session.ask("skills/get", json!({ "uri": "skill://odd_name/SKILL.md" }))["error"].take();
    assert!(refusal["code"] == -32602 && refusal["message"].as_str().unwrap().contains("load_skill"), "{refusal}");

    let files =
        session.ask("skills/get", json!({ "uri": "skill://pdf-tools/SKILL.md" }))["result"]["skill"]["resources"]
            .take();
    assert_eq!(files[1]["uri"], "skill://pdf-tools/logo%201.png");
    assert_eq!(
        files[1]["digest"],
        format!("sha256:{:.64}", world.tool("sha256sum", &["kit/skills/pdf-tools/logo 1.png"]))
    );
    assert_eq!(
        session.ask("resources/read", json!({ "uri": files[1]["uri"] }))["result"]["contents"][0]["blob"],
        "iVBORwAA/w=="
    );
}

#[test]
fn no_file_outside_a_skill_can_be_read() {
    let world = library();
    world.write("project/secret", "CANARY");
    world.run("add ../kit -s pdf-tools forecast -a codex -y").exits(0);
    let folder = "project/.agents/skills/pdf-tools";
    world.link(&format!("{folder}/link"), world.path("project/secret"));
    world.link(&format!("{folder}/up"), "../../..");
    world.write(&format!("{folder}/.git/config"), "CANARY");
    world.write("project/elsewhere/SKILL.md", skill("CANARY"));
    world.remove("project/.agents/skills/forecast");
    world.link("project/.agents/skills/forecast", world.path("project/elsewhere"));

    let absolute = world.path("project/secret");
    let around = world.path(&format!("{folder}/../../../secret"));
    let paths = [absolute.to_str().unwrap(), around.to_str().unwrap()];
    let files = [
        "link",
        "up/secret",
        ".git/config",
        "../../../secret",
        "..%2F..%2F..%2Fsecret",
        "..\\..\\secret",
        "scripts",
        "a\0",
    ];
    for command in ["sync -y", "route pdf-tools -y"] {
        world.run(command);
        let mut session = Session::initialized(&world);
        assert_eq!(
            session.call("load_skill", json!({ "name": "pdf-tools", "file": "scripts/merge.sh" }))["isError"],
            false
        );
        let others = [("forecast", "SKILL.md"), ("..", "secret"), ("../../elsewhere", "SKILL.md")];
        for (name, file) in files.iter().chain(&paths).map(|file| ("pdf-tools", *file)).chain(others) {
            let tool = session.call("load_skill", json!({ "name": name, "file": file }));
            let resource = session.ask("resources/read", json!({ "uri": format!("skill://{name}/{file}") }));
            assert!(tool["isError"] == true && resource["error"].is_object(), "{name} {file}");
            assert!(!format!("{tool}{resource}").contains("CANARY"));
        }
        assert!(session.ask("resources/read", json!({ "uri": format!("file://{}", paths[0]) }))["error"].is_object());
    }
}

#[test]
fn wrong_arguments_are_errors_that_the_model_can_read() {
    let world = routed_library();
    let mut session = Session::initialized(&world);
    for (tool, arguments, cause) in [
        ("find_skill", json!({ "query": "pdf" }), "`request` is missing"),
        ("find_skill", json!({ "request": "" }), "the request is empty"),
        ("find_skill", json!({ "request": 1 }), "`request` must be a string"),
        ("find_skill", json!({ "request": "pdf", "limit": -1 }), "`limit` must be"),
        ("find_skill", json!({ "request": "pdf ".repeat(500_000) }), "64 KiB for a request"),
        ("load_skill", json!({ "name": "forcast" }), "did you mean `forecast`?"),
        ("load_skill", json!({ "name": "forecast", "correlation_id": "1" }), "leave it out"),
    ] {
        let result = session.call(tool, arguments);
        assert_eq!((&result["isError"], &result["structuredContent"]["status"]), (&json!(true), &json!("error")));
        assert!(result["content"][0]["text"].as_str().unwrap().contains(cause), "{result}");
    }
    let empty = session.call("find_skill", json!({ "request": "*:* && !!" }));
    assert_eq!((&empty["isError"], &empty["structuredContent"]["status"]), (&json!(false), &json!("empty")));
}

#[test]
fn broken_lines_are_answered_and_the_server_lives_on() {
    let world = routed_library();
    let mut session = Session::start(&world);
    let request = |rest: &str| format!(r#"{{"jsonrpc": "2.0", "id": 1, {rest}}}"#).into_bytes();
    for is_initialized in [false, true] {
        let mut lines = vec![
            (b"{\"jsonrpc\": ".to_vec(), None, -32700),
            (b"\xff\xfe\0".to_vec(), None, -32700),
            ("[".repeat(100_000).into_bytes(), None, -32700),
            (b"[]".to_vec(), None, -32600),
            (br#"{"jsonrpc": "2.0", "id": {}, "method": "ping"}"#.to_vec(), None, -32600),
            (br#"{"id": 1, "method": "ping"}"#.to_vec(), Some(1), -32600),
            (request(r#""method": 5"#), Some(1), -32600),
            (request(&format!(r#""method": "ping", "x": "{}""#, "x".repeat(17 << 20))), Some(1), -32600),
            (request(r#""method": "initialize", "params": {}"#), Some(1), -32602),
        ];
        if is_initialized {
            session.initialize("2025-06-18");
            lines.push((request(r#""method": "nonesuch""#), Some(1), -32601));
            lines.push((request(r#""method": "tools/call", "params": {"name": 1}"#), Some(1), -32602));
            lines.push((request(r#""method": "tools/call", "params": {"name": "nonesuch"}"#), Some(1), -32602));
        }
        for (line, id, code) in lines {
            for unanswered in
                ["", r#"{"jsonrpc": "2.0", "id": 9, "result": {}}"#, r#"{"jsonrpc": "2.0", "method": "nonesuch"}"#]
            {
                session.write(unanswered);
            }
            session.write(&line);
            let answer = session.read();
            assert_eq!((answer["id"].as_i64(), &answer["error"]["code"]), (id, &json!(code)), "{answer}");
        }
    }
    assert_eq!(session.found("umbrella"), ["forecast"]);
}

#[test]
fn requests_that_came_before_the_end_of_the_input_are_answered() {
    let world = routed_library();
    let mut session = Session::initialized(&world);
    let params = json!({ "name": "find_skill", "arguments": { "request": "umbrella" } });
    (0..40).for_each(|id| {
        session.write(json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params }).to_string())
    });
    drop(session.server.stdin.take());
    assert_eq!(session.answers.by_ref().lines().filter(|line| line.as_ref().unwrap().contains("forecast")).count(), 40);
}
