//! Codex. It has no skill tool: a person names a skill with `$NAME`, and a model reads its file
//! with the shell. So a live trial turns the shell off, and offers a tool that reads only skills.

use std::path::Path;

use serde_json::{Map, Value, json};
use skillhold_model::{OrLog, Result, SKILL_MD};

use super::{
    AdvertisedCatalog, Driver, HostListing, Invocation, ListedSkill, Mention, NO_KEY, before_last, between, words,
};
use crate::scratch_env::RunningProgram;
use crate::settings::HostSettings;
use crate::stage::ProbeEnv;
use crate::wire::{list, text};
use crate::{Exchange, ListedHook, PluginListing, PluginQuery};

pub(super) struct Codex;

const CONFIG: &str = ".codex/config.toml";
const HOOKS: &str = ".codex/hooks.json";
const KEYS: [&str; 4] = ["model", "model_context_window", "skills", "features.omit_skill_descriptions"];

/// What would reach the network, run the user's programs, or outlive the start.
const ALWAYS_OFF: [&str; 9] = [
    "apps",
    "daemon_auto_start",
    "daemon_updates",
    "hooks",
    "memories",
    "plugins",
    "remote_plugin",
    "shell_snapshot",
    "skill_mcp_dependency_install",
];

#[rustfmt::skip]
const TOOLS: [&str; 11] = [
    "browser_use", "computer_use", "goals", "image_generation", "multi_agent", "multi_agent_v2", "shell_tool",
    "sleep_tool", "tool_suggest", "unified_exec", "view_image",
];

/// The arguments for `command`. Settings given so beat every file, and may be unknown to the host.
fn arguments(stage: &ProbeEnv<'_>, command: &[&str]) -> Vec<String> {
    let tools = TOOLS.iter().filter(|_| stage.recorder.is_none());
    without(ALWAYS_OFF.iter().chain(tools), command)
}

/// The arguments for `command` with `features` off.
fn without<'f>(features: impl Iterator<Item = &'f &'static str>, command: &[&str]) -> Vec<String> {
    let features = features.map(|feature| format!("features.{feature}=false"));
    let quiet =
        words(&["check_for_update_on_startup=false", "analytics.enabled=false", "feedback.enabled=false", "notify=[]"]);
    words(command).into_iter().chain(features.chain(quiet).flat_map(|setting| ["-c".to_owned(), setting])).collect()
}

/// Sends a request to the app server, and returns its result.
fn request(talk: &mut RunningProgram<'_>, method: &str, params: Value) -> Option<Value> {
    talk.say(json!({ "id": method, "method": method, "params": params }));
    talk.find(|message| text(message, "/id") == Some(method))?.get_mut("result").map(Value::take)
}

/// Greets the app server, and asks it for the skills.
fn greet(talk: &mut RunningProgram<'_>, stage: &ProbeEnv<'_>) -> Option<HostListing> {
    let client = json!({ "name": "skillhold", "version": env!("CARGO_PKG_VERSION") });
    request(talk, "initialize", json!({ "clientInfo": client, "capabilities": { "experimentalApi": true } }))?;
    talk.say(json!({ "method": "initialized" }));
    let answer =
        request(talk, "skills/list", json!({ "cwds": [stage.project.to_string_lossy()], "forceReload": true }))?;
    let fault = |fault| Some((text(fault, "/path")?.to_owned(), text(fault, "/message")?.to_owned()));
    let listing = HostListing::of(answer.pointer("/data/0/skills")?.as_array()?, "/path");
    Some(HostListing { faults: list(&answer, "/data/0/errors").filter_map(fault).collect(), ..listing })
}

/// Asks the app server for its hooks and servers. `codex mcp list` would call each server that has a URL.
fn hooks_and_servers(talk: &mut RunningProgram<'_>, stage: &ProbeEnv<'_>) -> Option<PluginListing> {
    let cwd = stage.project.to_string_lossy();
    let is_on = |entry: &Value| entry.get("enabled") != Some(&Value::Bool(false));
    let hook = |hook: &Value| {
        let command = Some(text(hook, "/command")?.to_owned());
        Some(ListedHook { event: text(hook, "/eventName")?.to_owned(), command })
    };
    let hooks = request(talk, "hooks/list", json!({ "cwds": [cwd] }))?;
    let hooks = list(&hooks, "/data/0/hooks").filter(|hook| is_on(hook)).filter_map(hook).collect();
    let settings = request(talk, "config/read", json!({ "cwd": cwd }))?;
    let servers = settings.pointer("/config/mcp_servers").and_then(Value::as_object).into_iter().flatten();
    let servers = servers.filter(|(_, server)| is_on(server)).map(|(name, _)| name.clone()).collect();
    Some(PluginListing { hooks: Some(hooks), servers: Some(servers), starts: 1 })
}

/// Starts a thread with no MCP server, and with no way to act but to read a skill.
fn start_thread(talk: &mut RunningProgram<'_>, stage: &ProbeEnv<'_>) -> Option<String> {
    let cwd = stage.project.to_string_lossy();
    let settings = request(talk, "config/read", json!({ "cwd": cwd }))?;
    let servers = settings.get("config")?.get("mcp_servers").and_then(Value::as_object);
    let off: Map<_, _> =
        servers.into_iter().flatten().map(|(name, _)| (name.clone(), json!({ "enabled": false }))).collect();
    let tool = json!({
        "name": "read_skill",
        "description": "Returns the SKILL.md of one of the available skills. This is the only way to open one.",
        "inputSchema": { "type": "object", "properties": { "name": { "type": "string" } }, "required": ["name"] },
    });
    // `apply_patch` cannot be taken away, and can do nothing in a read-only thread that approves nothing.
    let thread = json!({
        "cwd": cwd, "ephemeral": true, "approvalPolicy": "never", "sandbox": "read-only", "dynamicTools": [tool],
        "config": { "mcp_servers": off, "web_search": "disabled", "agents": { "enabled": false } },
        "experimentalRawEvents": true,
    });
    Some(text(&request(talk, "thread/start", thread)?, "/thread/id")?.to_owned())
}

/// One live conversation.
struct Thread<'a> {
    id: String,
    skills: &'a [ListedSkill],
    /// The skills that the model has tried to read with the shell that it lacks. It has chosen them
    /// all the same, so its turn is stopped and they are handed over in the next.
    pending: Vec<&'a ListedSkill>,
}

impl Thread<'_> {
    fn start_turn(&mut self, talk: &RunningProgram<'_>, words: &str) {
        let skills =
            self.pending.drain(..).map(|skill| json!({ "type": "skill", "name": skill.name, "path": skill.path }));
        let input: Vec<Value> = [json!({ "type": "text", "text": words })].into_iter().chain(skills).collect();
        talk.say(json!({ "id": "turn", "method": "turn/start", "params": { "threadId": self.id, "input": input } }));
    }

    /// Acts on one message of the app server. Returns whether there is more to come.
    fn follow(&mut self, event: &Value, talk: &RunningProgram<'_>, exchange: &mut Exchange) -> bool {
        let mut skills = self.skills.iter().filter(|skill| skill.enabled);
        match (text(event, "/method"), event.get("id")) {
            (Some("rawResponseItem/completed"), _) if event.pointer("/params/item/call_id").is_some() => {
                let Some(call) = text(event, "/params/item/arguments").or(text(event, "/params/item/input")) else {
                    return true;
                };
                let reached: Vec<_> =
                    skills.filter(|skill| is_named_in(call, skill) && !exchange.has_loaded(&skill.name)).collect();
                exchange.called(reached.iter().map(|skill| skill.name.as_str()));
                if self.pending.is_empty() && !reached.is_empty() {
                    let params = json!({ "threadId": self.id, "turnId": event.pointer("/params/turnId") });
                    talk.say(json!({ "id": "stop", "method": "turn/interrupt", "params": params }));
                }
                self.pending.extend(reached);
            }
            (Some("item/tool/call"), Some(id)) => {
                let name = text(event, "/params/arguments/name");
                let skill = skills.find(|skill| name.is_some_and(|name| name.eq_ignore_ascii_case(&skill.name)));
                let file = skill.and_then(|skill| fs_err::read_to_string(skill.path.as_ref()?).or_log());
                exchange.read(name);
                let items =
                    [json!({ "type": "inputText", "text": file.as_deref().unwrap_or("There is no such skill.") })];
                talk.say(json!({ "id": id, "result": { "success": file.is_some(), "contentItems": items } }));
            }
            (Some("turn/completed"), _) if self.pending.is_empty() => return false,
            (Some("turn/completed"), _) => {
                exchange.read(None);
                self.start_turn(talk, "That is the file that you wanted. Go on with my request.");
            }
            (Some(_), Some(id)) => talk.say(json!({ "id": id, "error": { "code": -32601, "message": "Refused" } })),
            _ => {}
        }
        true
    }
}

/// Whether a tool call names the `SKILL.md` of `skill`. The model knows its root only by an alias.
fn is_named_in(call: &str, skill: &ListedSkill) -> bool {
    let folder = skill.path.as_deref().and_then(|path| Path::new(path).parent()?.file_name());
    folder.is_some_and(|folder| call.contains(&format!("/{}/{SKILL_MD}", folder.display())))
}

impl Driver for Codex {
    fn prepare(&self, stage: &mut ProbeEnv<'_>) -> Result<()> {
        let Some(url) = stage.recorder.clone() else { return Ok(()) };
        let mut settings = stage.carry(&[CONFIG], &[], &KEYS);
        // A skill is switched off by its path.
        let mirrored = |text: &str| stage.mirrored(Some(Path::new(text)).filter(|path| path.is_absolute())?);
        settings.rewrite(&|text| Some(mirrored(text)?.to_string_lossy().into_owned()));
        let provider = json!({
            "name": "probe", "base_url": format!("{url}/v1"), "env_key": "PROBE_KEY", "wire_api": "responses",
            "request_max_retries": 0, "stream_max_retries": 0,
        });
        settings.merge(json!({ "model_provider": "probe", "model_providers": { "probe": provider } }));
        stage.variable("PROBE_KEY", NO_KEY);
        settings.write(&stage.home.join(CONFIG))
    }

    fn list(&self, stage: &ProbeEnv<'_>) -> Result<HostListing> {
        let mut talk = stage.talk(&arguments(stage, &["app-server"]))?;
        let listing = greet(&mut talk, stage);
        let ended = stage.in_time(talk.end(std::time::Duration::ZERO))?;
        listing.ok_or_else(|| stage.unexpected("did not list its skills", &ended))
    }

    fn prepare_plugin(&self, stage: &mut ProbeEnv<'_>, plugin: &PluginQuery<'_>) -> Result<()> {
        let servers = plugin.keys_in("mcp_servers");
        let keys = Vec::from_iter(servers.iter().map(String::as_str).chain(["features.hooks"]));
        let mut settings = HostSettings::read(&stage.home.join(CONFIG))?;
        settings.merge(stage.carry(&[CONFIG], &[CONFIG], &keys));
        settings.write(&stage.home.join(CONFIG))?;
        stage.carry(&[HOOKS], &[HOOKS], &["hooks"]).write(&stage.home.join(HOOKS))
    }

    fn list_plugin(&self, stage: &ProbeEnv<'_>, _plugin: &PluginQuery<'_>) -> Result<PluginListing> {
        // It lists no hook while they are off. None can run: there is no thread, and this home has trusted none.
        let off = ALWAYS_OFF.iter().filter(|feature| **feature != "hooks");
        let mut talk = stage.talk(&without(off, &["app-server"]))?;
        let listing = greet(&mut talk, stage).and_then(|_| hooks_and_servers(&mut talk, stage));
        let ended = stage.in_time(talk.end(std::time::Duration::ZERO))?;
        listing.ok_or_else(|| stage.unexpected("did not list its hooks and servers", &ended))
    }

    fn ask(&self, stage: &ProbeEnv<'_>, prompt: &str) -> Invocation {
        (arguments(stage, &["exec", "--json", "--skip-git-repo-check", "--ephemeral"]), prompt.to_owned())
    }

    fn call_by_hand(&self, stage: &ProbeEnv<'_>, names: &[&str]) -> Option<Invocation> {
        let mentions = String::from_iter(names.iter().map(|name| format!("${name} ")));
        Some(self.ask(stage, &(mentions + "go")))
    }

    /// Lines of `- NAME: DESCRIPTION (file: PATH)`, where the path starts with an alias.
    fn catalog<'a>(&self, text: &'a str) -> Option<AdvertisedCatalog<'a>> {
        let block = between(text, "<skills_instructions>", "</skills_instructions>")?;
        let lines = block.split_once("### Available skills\n")?.1.lines().take_while(|line| !line.starts_with("###"));
        let skills = lines.filter_map(|line| {
            let (name, text) = line.strip_prefix("- ")?.rsplit_once("(file: ")?.0.split_once(": ")?;
            Some(Mention { name, text, path: None })
        });
        Some(AdvertisedCatalog { block, skills: skills.collect() })
    }

    fn delivery<'a>(&self, text: &'a str) -> Option<Mention<'a>> {
        let (name, rest) = text.strip_prefix("<skill>\n<name>")?.split_once("</name>\n<path>")?;
        let (path, file) = rest.split_once("</path>")?;
        Some(Mention { name, path: Some(path), text: before_last(file, "</skill>") })
    }

    fn on_event(&self, event: &Value, exchange: &mut Exchange) {
        match (text(event, "/method"), text(event, "/params/item/type")) {
            (Some("item/completed"), Some("agentMessage")) => exchange.said(text(event, "/params/item/text"), "\n"),
            (Some("turn/completed"), _) if text(event, "/params/turn/status") == Some("failed") => {
                exchange.failed(text(event, "/params/turn/error/message"));
            }
            (None, _) if event.get("error").is_some() && text(event, "/id") == Some("turn") => {
                exchange.failed(text(event, "/error/message"))
            }
            _ => {}
        }
    }

    fn converse(&self, stage: &ProbeEnv<'_>, prompt: &str) -> Result<Exchange> {
        let mut talk = stage.talk(&arguments(stage, &["app-server"]))?;
        let mut exchange = Exchange::default();
        if let Some(listing) = greet(&mut talk, stage)
            && let Some(id) = start_thread(&mut talk, stage)
        {
            let mut thread = Thread { id, skills: &listing.skills, pending: Vec::new() };
            thread.start_turn(&talk, prompt);
            while let Some(event) = talk.next() {
                self.on_event(&event, &mut exchange);
                if !thread.follow(&event, &talk, &mut exchange) || exchange.is_over() {
                    break;
                }
            }
        }
        exchange.settle(stage, talk)
    }
}
