//! A plugin's hooks, and each host's form of them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Dialect;
use super::prompts::GEMINI_TOOLS;

/// Claude Code's events: whether Codex and Copilot have one under the same name, and what Gemini CLI calls it.
const EVENTS: [(&str, bool, bool, Option<&str>); 13] = [
    ("Notification", false, true, Some("Notification")),
    ("PermissionRequest", true, true, None),
    ("PostCompact", true, false, None),
    ("PostToolUse", true, true, Some("AfterTool")),
    ("PostToolUseFailure", false, true, None),
    ("PreCompact", true, true, Some("PreCompress")),
    ("PreToolUse", true, true, Some("BeforeTool")),
    ("SessionEnd", true, true, Some("SessionEnd")),
    ("SessionStart", true, true, Some("SessionStart")),
    ("Stop", true, true, Some("AfterAgent")),
    ("SubagentStart", true, false, None),
    ("SubagentStop", true, true, None),
    ("UserPromptSubmit", true, true, Some("BeforeAgent")),
];
/// The other hosts' events that mean what one of Claude Code's does. The rest are told of tools in their own words.
const ALIKE: [(&str, &str); 5] = [
    ("BeforeAgent", "UserPromptSubmit"),
    ("SessionEnd", "SessionEnd"),
    ("SessionStart", "SessionStart"),
    ("sessionEnd", "SessionEnd"),
    ("sessionStart", "SessionStart"),
];
const GEMINI_STARTS: [&str; 3] = ["startup", "resume", "clear"];

#[derive(Debug)]
pub(super) struct Hook {
    pub event: String,
    matcher: Option<String>,
    pub handler: Value,
    /// The one host that it is for, in whose words it then is.
    pub only: Option<Dialect>,
    /// Whether it was not written for Claude Code.
    pub is_converted: bool,
}

/// The hooks of `settings`, from a plugin in the format of `dialect`.
pub(super) fn read(settings: &Value, dialect: Dialect, only: Option<Dialect>) -> Vec<Hook> {
    let events = settings.get("hooks").unwrap_or(settings).as_object().into_iter().flatten();
    let mut hooks = Vec::new();
    for (event, group) in
        events.flat_map(|(event, list)| list.as_array().into_iter().flatten().map(move |one| (event, one)))
    {
        let is_geminis = ["Before", "After", "PreCompress"].iter().any(|start| event.starts_with(start));
        let written_for = match event.starts_with(char::is_lowercase) {
            true => Some(Dialect::Copilot),
            false => (is_geminis || dialect == Dialect::Gemini).then_some(Dialect::Gemini),
        };
        let alike =
            ALIKE.iter().find(|(theirs, _)| theirs == event).filter(|_| written_for.is_some() && only.is_none());
        let handlers = group.get("hooks").and_then(Value::as_array).map_or(std::slice::from_ref(group), Vec::as_slice);
        hooks.extend(handlers.iter().filter(|handler| handler.is_object()).map(|handler| Hook {
            event: alike.map_or(event.as_str(), |(_, ours)| ours).to_owned(),
            matcher:
                group.get("matcher").and_then(Value::as_str).filter(|text| !matches!(*text, "" | "*")).map(Into::into),
            handler: alike.map_or_else(|| handler.clone(), |_| converted(handler)),
            only: only.or(written_for.filter(|_| alike.is_none())),
            is_converted: written_for.is_some(),
        }));
    }
    hooks
}

/// One of Gemini CLI, which counts in milliseconds, or of Copilot, as Claude Code writes it.
fn converted(handler: &Value) -> Value {
    let command = handler.get("bash").or(handler.get("command"));
    let number = |key| handler.get(key).and_then(Value::as_u64);
    match number("timeoutSec").or(number("timeout").map(|milliseconds| milliseconds.div_ceil(1000))) {
        Some(seconds) => json!({ "type": "command", "command": command, "timeout": seconds }),
        None => json!({ "type": "command", "command": command }),
    }
}

fn group(matcher: Option<&str>, handler: &Value) -> Value {
    matcher.map_or_else(|| json!({ "hooks": [handler] }), |matcher| json!({ "matcher": matcher, "hooks": [handler] }))
}

/// `hooks` by their events, as Claude Code's manifest has them.
pub(super) fn table<'h>(hooks: impl Iterator<Item = &'h Hook>) -> Value {
    let mut events = BTreeMap::<_, Vec<_>>::new();
    hooks.for_each(|hook| events.entry(&hook.event).or_default().push(group(hook.matcher.as_deref(), &hook.handler)));
    json!(events)
}

impl Hook {
    pub(super) fn name(&self) -> String {
        self.matcher.as_ref().map_or_else(|| self.event.clone(), |matcher| format!("{}({matcher})", self.event))
    }

    pub(super) fn identity(&self) -> (String, &Value) {
        (self.name(), &self.handler)
    }

    fn field(&self, key: &str) -> Option<&str> {
        self.handler.get(key)?.as_str()
    }

    /// Its command line, with any `args` as words of it.
    fn command(&self) -> Option<String> {
        let command = self.field("command").or(self.field("bash"))?;
        let Some(arguments) = self.handler.get("args").and_then(Value::as_array) else {
            return Some(command.to_owned());
        };
        let words = [command].into_iter().chain(arguments.iter().filter_map(Value::as_str));
        Some(Vec::from_iter(words.map(super::servers::expanding_word)).join(" "))
    }

    pub(super) fn runs(&self) -> String {
        let other = || ["powershell", "url", "prompt"].into_iter().find_map(|key| self.field(key)).map(str::to_owned);
        self.command().or_else(other).unwrap_or_else(|| self.handler.to_string())
    }

    /// Its event in `dialect` and the items to list under that, or why the host cannot have it. `setup` makes the
    /// start of a command for a shell.
    pub(super) fn lower(
        &self,
        dialect: Dialect,
        setup: impl Fn(&str) -> String,
    ) -> Result<(String, Vec<Value>), String> {
        let command = self.command().filter(|_| self.field("type").is_none_or(|kind| kind == "command"));
        let command = command.ok_or("only a hook that runs a command can be given to it")?;
        if command.contains("${user_config.") {
            return Err("it cannot ask for the plugin's settings".into());
        }
        let setup = setup(&command);
        let is_context = self.event == "SessionStart" && self.only.is_none();
        let command = if is_context { with_context_for(dialect, &command) } else { command };
        let command = format!("{setup}; {command}");
        let mut handler = self.handler.as_object().cloned().unwrap_or_default();
        handler.remove("args");
        if self.only.is_some() && self.event.starts_with(char::is_lowercase) {
            handler.insert(if handler.contains_key("bash") { "bash" } else { "command" }.into(), command.into());
            return Ok((self.event.clone(), vec![handler.into()]));
        }
        if self.only.is_some() {
            handler.insert("command".into(), command.into());
            return Ok((self.event.clone(), vec![group(self.matcher.as_deref(), &handler.into())]));
        }
        if handler.contains_key("if") {
            return Err("it would run the hook whatever its `if` says".into());
        }
        let event =
            EVENTS.iter().find(|(ours, ..)| *ours == self.event).and_then(
                |(ours, codex, copilot, gemini)| match dialect {
                    Dialect::Codex => codex.then_some(*ours),
                    Dialect::Copilot => copilot.then_some(*ours),
                    _ => *gemini,
                },
            );
        let event = event.ok_or("it has no such event")?;
        let unit = if dialect == Dialect::Gemini { 1000 } else { 1 };
        let handler = match handler.get("timeout").and_then(Value::as_u64) {
            Some(seconds) => json!({ "type": "command", "command": command, "timeout": seconds.saturating_mul(unit) }),
            None => json!({ "type": "command", "command": command }),
        };
        let matchers = match self.matcher.as_deref() {
            Some(matcher) if dialect == Dialect::Gemini => {
                Vec::from_iter(gemini_matchers(event, matcher).into_iter().map(Some))
            }
            matcher => vec![matcher.map(str::to_owned)],
        };
        if matchers.is_empty() {
            return Err("it has nothing that the hook's matcher names".into());
        }
        Ok((event.to_owned(), matchers.iter().map(|matcher| group(matcher.as_deref(), &handler)).collect()))
    }
}

/// Makes what `command` prints reach the model, as it does in Claude Code and Codex. The other two take no plain
/// text, and Copilot looks for `additionalContext` only at the top.
fn with_context_for(dialect: Dialect, command: &str) -> String {
    const AS_JSON_STRING: &str = r#"sed 's/[\\"]/\\&/g; s/$/\\n/' | tr '\t' ' ' | tr -d '\000-\037'"#;
    const CONTEXT_ALONE: &str = r#" | tr -d '\r\n' | sed -E 's/.*("additionalContext" *: *"([^"\\]|\\.)*").*/{\1}/'"#;
    let (from_json, shape) = match dialect {
        Dialect::Copilot => (CONTEXT_ALONE, r#"{"additionalContext":"%s"}"#),
        Dialect::Gemini => ("", r#"{"hookSpecificOutput":{"additionalContext":"%s"}}"#),
        _ => return command.to_owned(),
    };
    let print = r#"printf '%s\n' "$skillhold_said""#;
    let from_text = format!("printf '{shape}' \"$({print} | {AS_JSON_STRING})\"");
    let cases = format!("'') ;; '{{'*) {print}{from_json} ;; *) {from_text} ;;");
    format!("skillhold_said=$(\n{command}\n) || exit; case \"$skillhold_said\" in {cases} esac")
}

/// Gemini CLI has other names for tools, and takes any other matcher as one plain word.
fn gemini_matchers(event: &str, matcher: &str) -> Vec<String> {
    let words = matcher.split('|').map(|word| word.trim_matches(['^', '$', '(', ')']));
    if event == "SessionStart" {
        return words.filter(|word| GEMINI_STARTS.contains(word)).map(str::to_owned).collect();
    } else if !event.ends_with("Tool") {
        return words.map(str::to_owned).collect();
    }
    let own = |word| {
        GEMINI_TOOLS.iter().find(|(ours, _)| *ours == word).map(|(_, own)| *own).or((word == ".*").then_some(word))
    };
    let tools = Vec::from_iter(words.filter_map(own)).join("|");
    Vec::from_iter((!tools.is_empty()).then(|| format!("^({tools})$")))
}
