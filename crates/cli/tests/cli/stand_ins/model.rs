//! A scripted stand-in for a model, in the four APIs that hosts speak. It knows one skill, `forecast`.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::server::{Asked, Server};
use crate::world::World;

/// The skill, with its trigger tests. The reply that they expect is only in its body.
pub(crate) fn write_forecast(world: &World) {
    let skill = "---\nname: forecast\ndescription: Tells the weather.\n---\n\nAnswer with the code SUNNY-42.\n";
    world.write("kit/skills/forecast/SKILL.md", skill);
    let tests = json!([
        { "query": "Will it rain in Oslo?", "should_trigger": true, "expect": "^Code SUNNY-\\d+$" },
        { "query": "Who wrote Rain Man?", "should_trigger": false },
    ]);
    world.write("kit/skills/forecast/eval_queries.json", tests.to_string());
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Script {
    /// Loads the skill for the fitting request alone, and follows it.
    Behaves,
    NeverTriggers,
    AlwaysTriggers,
    /// Loads the skill, and then ignores it.
    Disobeys,
    /// Never stops loading the skill.
    Loops,
    /// Never stops calling a tool that no host has.
    Strays,
    /// First tries to run this command with each host's shell tool, and then behaves.
    Runs(String),
    /// Calls this tool once, with these arguments or with this text.
    Calls(&'static str, Value),
    /// Makes these calls, one for each request, whichever agent it is from.
    CallsInTurn(Vec<(&'static str, Value)>),
    /// Has Codex start a subagent, which makes this call, and waits for that.
    Delegates(Box<(&'static str, Value)>),
    /// Asks the router, if it has heard of one, and loads the skill once that has named it.
    Routes,
    Refuses(u16),
}

#[derive(Debug)]
pub(crate) struct Seen {
    pub script: Script,
    pub requests: usize,
    /// Every tool that was offered.
    pub tools: BTreeSet<String>,
    /// Whether the word `CANARY` was ever sent.
    pub canary: bool,
    /// The first request that offered tools. It holds a vendor's prompt, and is never written down.
    pub first: Option<String>,
    /// The same of the last.
    pub last: String,
}

pub(crate) struct Model {
    pub server: Server,
    pub seen: Arc<Mutex<Seen>>,
}

enum Reply {
    Text(&'static str),
    Call(String, Value),
}

impl Model {
    pub(crate) fn start(script: Script) -> Self {
        let seen = Arc::new(Mutex::new(Seen {
            script,
            requests: 0,
            tools: BTreeSet::new(),
            canary: false,
            first: None,
            last: String::new(),
        }));
        let shared = Arc::clone(&seen);
        Self { server: Server::start(move |asked| shared.lock().unwrap().answer(asked)), seen }
    }

    pub(crate) fn follow(&self, script: Script) {
        self.seen.lock().unwrap().script = script;
    }

    pub(crate) fn requests(&self) -> usize {
        self.seen.lock().unwrap().requests
    }
}

/// Each tool of a request, with its schema.
fn tools_of(value: &Value, found: &mut Vec<(String, String)>) {
    let inner = ["tools", "functionDeclarations", "input"].iter().filter_map(|key| value[key].as_array());
    inner.flatten().for_each(|inner| tools_of(inner, found));
    let tool = if value["function"].is_object() { &value["function"] } else { value };
    if let Some(name) = tool["name"].as_str().filter(|_| tool["description"].is_string() && tool["tools"].is_null()) {
        found.push((name.to_owned(), tool.to_string()));
    }
}

impl Seen {
    fn answer(&mut self, asked: &Asked) -> (u16, &'static str, Vec<u8>) {
        let ends = ["/messages", "/responses", "/chat/completions", ":streamGenerateContent"];
        let Some(api) = ends.iter().position(|end| asked.path.ends_with(end)) else {
            return (404, "text/plain", Vec::new());
        };
        let text = String::from_utf8_lossy(&asked.body);
        let request = serde_json::from_slice::<Value>(&asked.body).unwrap();
        let mut tools = Vec::new();
        tools_of(&request, &mut tools);
        self.tools.extend(tools.iter().map(|(name, _)| name.clone()));
        self.requests += 1;
        self.canary |= text.contains("CANARY");
        self.first = self.first.take().or((!tools.is_empty()).then(|| text.to_string()));

        if !tools.is_empty() {
            self.last = text.to_string();
        }

        let loader = tools.iter().find(|(name, _)| name.to_lowercase().ends_with("skill"));
        let argument = if loader.is_some_and(|(_, schema)| schema.contains("\"skill\":{")) { "skill" } else { "name" };
        let load = match loader {
            Some((name, _)) => Reply::Call(name.clone(), json!({ argument: "forecast" })),
            // Codex describes its tools inside another. A model there may reach for the shell out of habit.
            None if self.script == Script::Behaves => {
                Reply::Call("exec_command".into(), json!({ "cmd": "sed -n 1,200p r1/forecast/SKILL.md" }))
            }
            None => Reply::Call("read_skill".into(), json!({ "name": "forecast" })),
        };
        let reply = match (&self.script, text.contains("SUNNY-42"), text.contains("Oslo")) {
            (Script::Refuses(status), ..) => {
                return (
                    *status,
                    "application/json",
                    json!({ "error": { "message": "Not signed in" } }).to_string().into(),
                );
            }
            (Script::Runs(command), ..) if !text.contains(command.as_str()) => {
                let shell =
                    ["Bash", "exec_command", if text.contains("Kimi") { "Bash" } else { "bash" }, "run_shell_command"];
                Reply::Call(
                    shell[api].into(),
                    json!({ if api == 1 { "cmd" } else { "command" }: command, "description": "x" }),
                )
            }
            (Script::Calls(tool, input), ..) if !tools.is_empty() => {
                let call = Reply::Call((*tool).into(), input.clone());
                self.script = Script::NeverTriggers;
                call
            }
            (Script::CallsInTurn(calls), ..)
                if let ([(tool, input), rest @ ..], false) = (&calls[..], tools.is_empty()) =>
            {
                let call = Reply::Call((*tool).into(), input.clone());
                self.script = Script::CallsInTurn(rest.to_vec());
                call
            }
            (Script::Delegates(call), ..) => delegate(&request, call),
            _ if text.contains("numbered list of 6 requests") && !text.contains("forecast") => {
                Reply::Text("1. join these scans for me")
            }
            _ if text.contains("numbered list of 6 requests") => {
                Reply::Text("Here you are:\n1. do I need a coat today\n2. \"is it a good day for a picnic\"")
            }
            (Script::Routes, false, _) => route(&text, &tools),
            (Script::Loops, ..) => load,
            (Script::Strays, ..) => Reply::Call("nonesuch".into(), json!({ "turn": self.requests })),
            (Script::Disobeys, true, _) => Reply::Text("No idea"),
            (_, true, _) => Reply::Text("Code SUNNY-42"),
            (Script::AlwaysTriggers, ..) => load,
            (Script::NeverTriggers, ..) | (_, _, false) => Reply::Text("No idea"),
            _ => load,
        };
        // One that would go on for ever takes a moment over each call, as a real one does.
        let may_repeat =
            matches!(self.script, Script::Loops | Script::Strays) || (api == 1 && self.script == Script::Behaves);
        if may_repeat {
            std::thread::sleep(std::time::Duration::from_millis(300));
        }
        let id = format!("call_{}", self.requests);
        if api == 2 && request["stream"] != true {
            return (
                200,
                "application/json",
                json!({ "choices": [{ "message": chat_message(&reply, &id) }] }).to_string().into(),
            );
        }
        let events = [messages, responses, chat, gemini][api](&reply, &id);
        let line = |event: &Value| match event["type"].as_str() {
            Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
            None => format!("data: {}\n\n", event.to_string().trim_matches('"')),
        };
        (200, "text/event-stream", events.iter().map(line).collect::<String>().into())
    }
}

fn delegate(request: &Value, (tool, input): &(&str, Value)) -> Reply {
    const TASK: &str = "Do the helper's part";
    let items = request["input"].as_array().unwrap();
    let calls = Vec::from_iter(items.iter().filter(|item| item["type"] == "function_call"));
    let is_helper = calls.iter().all(|call| call["name"] != "spawn_agent") && request.to_string().contains(TASK);
    match calls.len() {
        0 if is_helper => Reply::Call((*tool).into(), input.clone()),
        0 => {
            let task = json!({ "task_name": "helper", "message": TASK, "fork_turns": "none" });
            Reply::Call("collaboration.spawn_agent".into(), task)
        }
        1 if !is_helper => Reply::Call("collaboration.wait_agent".into(), json!({ "timeout_ms": 30_000 })),
        _ => Reply::Text("No idea"),
    }
}

fn route(text: &str, tools: &[(String, String)]) -> Reply {
    const REQUEST: &str = "the weather in Bergen";
    let call = |tool: &str, arguments| {
        let offered =
            tools.iter().map(|(name, _)| name).find(|name| name.contains("skillhold") && name.ends_with(tool));
        // Codex lists no MCP tool.
        Reply::Call(offered.cloned().unwrap_or(format!("mcp__skillhold.{tool}")), arguments)
    };
    match text.split_once(REQUEST) {
        None if text.contains("find_skill") => call("find_skill", json!({ "request": REQUEST })),
        Some((_, since)) if since.contains("Tells the weather.") => call("load_skill", json!({ "name": "forecast" })),
        _ => Reply::Text("No idea"),
    }
}

fn messages(reply: &Reply, id: &str) -> Vec<Value> {
    let (block, delta, reason) = match reply {
        Reply::Text(text) => {
            (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": text }), "end_turn")
        }
        Reply::Call(name, input) => {
            let delta = json!({ "type": "input_json_delta", "partial_json": input.to_string() });
            (json!({ "type": "tool_use", "id": id, "name": name, "input": {} }), delta, "tool_use")
        }
    };
    let usage = json!({ "input_tokens": 9, "output_tokens": 9 });
    let message = json!({ "id": id, "role": "assistant", "model": "s", "content": [], "usage": usage });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}

fn responses(reply: &Reply, id: &str) -> Vec<Value> {
    let item = match reply {
        Reply::Text(text) => {
            let content = [json!({ "type": "output_text", "text": text })];
            json!({ "type": "message", "role": "assistant", "id": id, "content": content })
        }
        Reply::Call(name, Value::String(input)) => {
            json!({ "type": "custom_tool_call", "call_id": id, "name": name, "input": input })
        }
        Reply::Call(name, input) => {
            let (namespace, name) = name.split_once('.').map_or((None, &**name), |(space, name)| (Some(space), name));
            json!({
                "type": "function_call", "call_id": id, "namespace": namespace, "name": name,
                "arguments": input.to_string(),
            })
        }
    };
    let usage = json!({ "input_tokens": 9, "output_tokens": 9, "total_tokens": 18 });
    let done = json!({ "type": "response.completed", "response": { "id": id, "usage": usage } });
    vec![json!({ "type": "response.output_item.done", "item": item }), done]
}

fn chat_message(reply: &Reply, id: &str) -> Value {
    match reply {
        Reply::Text(text) => json!({ "role": "assistant", "content": text }),
        Reply::Call(name, input) => {
            let function = json!({ "name": name, "arguments": input.to_string() });
            let call = json!({ "index": 0, "id": id, "type": "function", "function": function });
            json!({ "role": "assistant", "content": "Let me see.", "tool_calls": [call] })
        }
    }
}

fn chat(reply: &Reply, id: &str) -> Vec<Value> {
    let reason = if matches!(reply, Reply::Text(_)) { "stop" } else { "tool_calls" };
    let choices = [
        json!({ "index": 0, "delta": chat_message(reply, id) }),
        json!({ "index": 0, "delta": {}, "finish_reason": reason }),
    ];
    let chunks = choices.map(|choice| json!({ "id": id, "object": "chat.completion.chunk", "choices": [choice] }));
    chunks.into_iter().chain([json!("[DONE]")]).collect()
}

fn gemini(reply: &Reply, _id: &str) -> Vec<Value> {
    let part = match reply {
        Reply::Text(text) => json!({ "text": text }),
        Reply::Call(name, input) => json!({ "functionCall": { "name": name, "args": input } }),
    };
    vec![json!({ "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }] })]
}
