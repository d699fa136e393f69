//! A plugin's MCP servers, and each host's form of them.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use skillhold_model::public_url;

use super::{Dialect, ROOT_VARIABLE};

const PROJECT_VARIABLE: &str = "${CLAUDE_PROJECT_DIR}";

#[derive(Debug)]
pub(super) struct Server {
    pub name: String,
    /// As Claude Code writes it.
    pub entry: Value,
    /// The one host that it is for.
    pub only: Option<Dialect>,
}

/// The servers of `settings`, from a plugin in the format of `dialect`.
pub(super) fn read(settings: &Value, dialect: Dialect, only: Option<Dialect>) -> Vec<Server> {
    let all = settings.get("mcpServers").or(settings.get("mcp_servers")).unwrap_or(settings);
    let server = |(name, entry): (&String, &Value)| {
        let mut entry = entry.as_object()?.clone();
        if dialect != Dialect::Claude {
            convert(&mut entry, dialect);
        }
        Some(Server { name: name.clone(), entry: entry.into(), only })
    };
    all.as_object().into_iter().flatten().filter_map(server).collect()
}

/// In the other formats, a relative path starts at the plugin's folder.
fn convert(entry: &mut Map<String, Value>, dialect: Dialect) {
    let rooted = |word: &mut Value| {
        if let Some(inner) = word.as_str().and_then(|text| text.strip_prefix("./").or((text == ".").then_some(""))) {
            *word = format!("{ROOT_VARIABLE}/{inner}").into();
        }
    };
    for (_, value) in entry.iter_mut().filter(|(key, _)| ["command", "args", "cwd"].contains(&key.as_str())) {
        match value {
            Value::Array(words) => words.iter_mut().for_each(rooted),
            word => rooted(word),
        }
    }
    let stated = entry.remove("type");
    let streams = entry.remove("httpUrl");
    let is_sse = stated.map_or(dialect == Dialect::Gemini && streams.is_none(), |kind| kind == "sse");
    entry.extend(streams.map(|url| ("url".to_owned(), url)));
    if entry.contains_key("url") {
        entry.insert("type".into(), if is_sse { "sse" } else { "http" }.into());
    }
}

pub(super) fn table<'s>(servers: impl Iterator<Item = &'s Server>) -> Value {
    servers.map(|server| (server.name.clone(), server.entry.clone())).collect()
}

/// `text` as one word of a shell, in which only `${NAME}` and `${NAME:-DEFAULT}` keep their meaning.
pub(super) fn expanding_word(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('`', "\\`").replace('$', "\\$");
    format!("\"{}\"", escaped.replace("\\${", "${"))
}

/// The names in each `${NAME}` of `text`.
fn variables(text: &str) -> impl Iterator<Item = &str> {
    text.split("${").skip(1).filter_map(|rest| rest.split(['}', ':']).next())
}

/// The path from the relative `folder` back to where that starts.
fn way_back(folder: &str) -> String {
    let depth = folder.split('/').fold(0_usize, |depth, part| match part {
        "" | "." => depth,
        ".." => depth.saturating_sub(1),
        _ => depth + 1,
    });
    format!(".{}", "/..".repeat(depth))
}

/// A command for a shell that goes up to the folder that has `root`. It names no variable, which a host would fill in.
pub(super) fn go_up_to(root: &str) -> String {
    format!("until [ -d {} ] || [ . -ef .. ]; do cd -P .. || exit; done", expanding_word(root))
}

/// Copilot starts a project's server in whichever folder it was started in itself, and names no project.
fn start_at_top(entry: &mut Map<String, Value>, root: &str) {
    let Some(command) = entry.remove("command") else { return };
    let cwd = entry.remove("cwd");
    let enter = cwd.as_ref().and_then(Value::as_str).map(|cwd| format!("cd {} && ", expanding_word(cwd)));
    let script = format!("{}; {}exec \"$@\"", go_up_to(root), enter.unwrap_or_default());
    let arguments = entry.get("args").and_then(Value::as_array).cloned().unwrap_or_default();
    let words = ["-c".into(), script.into(), "sh".into(), command].into_iter().chain(arguments);
    entry.insert("command".into(), "sh".into());
    entry.insert("args".into(), words.collect());
}

/// How the host's command for a server finds the plugin.
pub(super) struct Whereabouts<'a> {
    /// The plugin's folder, for a host that fills in variables and starts servers in the project's.
    pub root: &'a str,
    pub data: &'a str,
    /// Makes the start of a command for a shell.
    pub setup: &'a dyn Fn(&str) -> String,
}

impl Server {
    pub(super) fn identity(&self) -> (&str, String) {
        (&self.name, self.runs())
    }

    fn field(&self, key: &str) -> Option<&str> {
        self.entry.get(key)?.as_str().filter(|text| !text.is_empty())
    }

    fn texts(&self, key: &str) -> impl Iterator<Item = (&String, &str)> {
        let all = self.entry.get(key).and_then(Value::as_object).into_iter().flatten();
        all.filter_map(|(name, value)| Some((name, value.as_str()?)))
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        let arguments = self.entry.get("args").and_then(Value::as_array).into_iter().flatten();
        self.field("command").into_iter().chain(arguments.filter_map(Value::as_str))
    }

    pub(super) fn runs(&self) -> String {
        self.field("url").map_or_else(|| Vec::from_iter(self.words()).join(" "), public_url::redact)
    }

    /// Its entry for `dialect`, or why the host cannot have it.
    pub(super) fn lower(&self, dialect: Dialect, plugin: &Whereabouts<'_>) -> Result<Value, String> {
        let all = self.entry.to_string();
        if all.contains("${user_config.") {
            return Err("it cannot ask for the plugin's settings".into());
        } else if self.field("url").is_none() && self.field("command").is_none() {
            return Err("the plugin gives no command and no URL for it".into());
        } else if self.entry.get("headersHelper").is_some() || self.field("type") == Some("ws") {
            return Err("it cannot connect in that way".into());
        } else if dialect == Dialect::Codex {
            return self.field("url").map_or_else(|| Ok(self.codex_command(plugin)), |url| self.codex_url(url));
        }
        let is_relative = plugin.root.starts_with("./");
        let own_folder = self.field("cwd").and_then(|cwd| cwd.strip_prefix(ROOT_VARIABLE)).filter(|_| is_relative);
        let own_folder = own_folder.map(|inner| format!("{}{inner}", plugin.root));
        // A relative path starts at the folder that the server is started in.
        let project = own_folder.as_deref().map_or_else(|| ".".to_owned(), way_back);
        let root = if is_relative { plugin.root.replacen('.', &project, 1) } else { plugin.root.to_owned() };
        let filled = all.replace(ROOT_VARIABLE, &root).replace("${CLAUDE_PLUGIN_DATA}", plugin.data);
        let mut entry: Map<_, _> =
            serde_json::from_str(&filled.replace(PROJECT_VARIABLE, &project)).unwrap_or_default();
        entry.extend(own_folder.map(|folder| ("cwd".to_owned(), folder.into())));
        let names_a_folder = all.contains(ROOT_VARIABLE) || all.contains(PROJECT_VARIABLE);
        if dialect == Dialect::Copilot && is_relative && names_a_folder {
            start_at_top(&mut entry, plugin.root);
        }
        entry.retain(|key, _| ["command", "args", "env", "cwd", "url", "headers"].contains(&key.as_str()));
        if self.field("url").is_some() {
            entry.insert("type".into(), self.field("type").filter(|kind| *kind == "sse").unwrap_or("http").into());
        }
        Ok(entry.into())
    }

    /// Codex fills in no variable, so a shell does.
    fn codex_command(&self, plugin: &Whereabouts<'_>) -> Value {
        let all = self.entry.to_string();
        let env = Map::from_iter(self.texts("env").map(|(name, value)| (name.clone(), value.into())));
        let mut entry = Map::new();
        if !all.contains("${") {
            entry.extend(self.field("command").map(|command| ("command".to_owned(), command.into())));
            entry.insert("args".into(), self.words().skip(1).collect());
            entry.extend((!env.is_empty()).then(|| ("env".to_owned(), env.into())));
            entry.extend(self.field("cwd").map(|cwd| ("cwd".to_owned(), cwd.into())));
            return entry.into();
        }
        let cwd = self.field("cwd").map(|cwd| format!("cd {} && ", expanding_word(cwd))).unwrap_or_default();
        let env = self.texts("env").map(|(name, value)| expanding_word(&format!("{name}={value}")));
        let words = Vec::from_iter(env.chain(self.words().map(expanding_word))).join(" ");
        let script = format!("{}; {cwd}exec env {words}", (plugin.setup)(&all));
        let passed = BTreeSet::from_iter(variables(&all).filter(|name| !name.starts_with("CLAUDE_P")));
        json!({ "command": "sh", "args": ["-c", script], "env_vars": passed })
    }

    fn codex_url(&self, url: &str) -> Result<Value, String> {
        if self.field("type") == Some("sse") || url.contains("${") {
            return Err("it takes only a plain URL with streamable HTTP".into());
        }
        let mut entry = Map::from_iter([("url".to_owned(), url.into())]);
        let mut add = |table: &str, name: &String, value: &str| {
            let table = entry.entry(table).or_insert_with(|| json!({}));
            table.as_object_mut().and_then(|table| table.insert(name.clone(), value.into()));
        };
        let mut bearer = None;
        for (name, value) in self.texts("headers") {
            match (variables(value).next(), value.split("${").next()) {
                (None, _) => add("http_headers", name, value),
                (Some(variable), Some("")) if value.ends_with('}') => add("env_http_headers", name, variable),
                (Some(variable), Some("Bearer ")) if name.eq_ignore_ascii_case("authorization") => {
                    bearer = Some(variable)
                }
                _ => return Err(format!("it cannot fill in the header `{name}`")),
            }
        }
        entry.extend(bearer.map(|variable| ("bearer_token_env_var".to_owned(), variable.into())));
        Ok(entry.into())
    }
}
