//! A tool call, in whichever host's words it comes.

use serde_json::Value;
use skillhold_model::{Result, limits};

/// A tool that is none of the others runs commands if it has one of these arguments. Hosts keep adding such tools,
/// as Claude Code did `Monitor`, and so do MCP servers, so a list of their names would always be behind.
const COMMAND_KEYS: [&str; 2] = ["command", "cmd"];
/// Copilot CLI's tools that type their `input` into a shell which is already running.
const TYPING_TOOLS: [&str; 2] = ["write_bash", "write_powershell"];
/// One tool for reading and writing, whose `command` says which.
const EDITOR_TOOL: &str = "str_replace_editor";
const SKILL_TOOLS: [&str; 2] = ["activate_skill", "skill"];
const READING_TOOLS: [&str; 3] = ["read", "read_file", "view"];
const WRITING_TOOLS: [&str; 7] = ["apply_patch", "create", "edit", "multiedit", "replace", "write", "write_file"];

/// Its paths are as the model wrote them.
#[derive(Debug)]
pub(crate) enum Call {
    /// The host's own tool for loading the skill with this name.
    Skill(String),
    Read(String),
    Write(Vec<String>),
    Shell {
        line: String,
        folder: Option<String>,
    },
}

impl Call {
    /// `None` for a call that cannot concern a skill or the policy.
    pub(crate) fn of(tool: &str, input: &Value) -> Result<Option<Self>> {
        // Some versions of Copilot CLI give the arguments as JSON in a string.
        let parsed: Option<Value> = input.as_str().and_then(|text| serde_json::from_str(text).ok());
        let call = Self::classify(&tool.to_lowercase(), parsed.as_ref().unwrap_or(input));
        // A host lets the call go ahead if the hook takes too long over it.
        if let Some(Self::Shell { line, .. }) = &call {
            limits::PARSED_BYTES.check(line.len(), "the command")?;
        }
        Ok(call)
    }

    fn classify(tool: &str, input: &Value) -> Option<Self> {
        let field = |keys: &[&str]| keys.iter().find_map(|key| input.get(key));
        let text = |keys: &[&str]| field(keys).and_then(Value::as_str);
        let path = text(&["file_path", "filePath", "absolute_path", "path"]);
        if SKILL_TOOLS.contains(&tool) {
            return Some(Self::Skill(text(&["skill", "name"])?.into()));
        }
        if READING_TOOLS.contains(&tool) || (tool == EDITOR_TOOL && text(&["command"]) == Some("view")) {
            return Some(Self::Read(path?.into()));
        }
        if WRITING_TOOLS.contains(&tool) || tool == EDITOR_TOOL {
            // A patch names each file in a line such as `*** Add File: PATH`.
            let lines = text(&["command", "input", "patchText"]).unwrap_or_default().lines();
            let patched = lines.filter_map(|line| Some(line.strip_prefix("*** ")?.split_once(": ")?.1));
            return Some(Self::Write(path.into_iter().chain(patched).map(str::to_owned).collect()));
        }
        let line = match field(if TYPING_TOOLS.contains(&tool) { &["input"] } else { &COMMAND_KEYS })? {
            Value::Array(words) => shlex::try_join(words.iter().filter_map(Value::as_str)).ok()?,
            line => line.as_str()?.to_owned(),
        };
        Some(Self::Shell { line, folder: text(&["workdir", "dir_path", "cwd"]).map(str::to_owned) })
    }
}
