//! A tool call, in whichever host's words it comes.

use serde_json::Value;

const SHELL_TOOLS: [&str; 5] = ["bash", "exec_command", "local_shell", "run_shell_command", "shell"];
const SKILL_TOOLS: [&str; 2] = ["activate_skill", "skill"];
const READING_TOOLS: [&str; 3] = ["read", "read_file", "view"];
const WRITING_TOOLS: [&str; 7] = ["apply_patch", "create", "edit", "multiedit", "replace", "write", "write_file"];

/// Its paths are as the model wrote them.
#[derive(Debug)]
pub(super) enum Call {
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
    pub(super) fn of(tool: &str, input: &Value) -> Option<Self> {
        // Some versions of Copilot CLI give the arguments as JSON in a string.
        let parsed: Option<Value> = input.as_str().and_then(|text| serde_json::from_str(text).ok());
        let field = |keys: &[&str]| keys.iter().find_map(|key| parsed.as_ref().unwrap_or(input).get(key));
        let text = |keys: &[&str]| field(keys).and_then(Value::as_str);
        let path = text(&["file_path", "filePath", "absolute_path", "path"]);
        match tool.to_lowercase().as_str() {
            tool if SKILL_TOOLS.contains(&tool) => Some(Self::Skill(text(&["skill", "name"])?.into())),
            tool if READING_TOOLS.contains(&tool) => Some(Self::Read(path?.into())),
            tool if WRITING_TOOLS.contains(&tool) => {
                // A patch names each file in a line such as `*** Add File: PATH`.
                let lines = text(&["command", "input", "patchText"]).unwrap_or_default().lines();
                let patched = lines.filter_map(|line| Some(line.strip_prefix("*** ")?.split_once(": ")?.1));
                Some(Self::Write(path.into_iter().chain(patched).map(str::to_owned).collect()))
            }
            tool if SHELL_TOOLS.contains(&tool) => {
                let line = match field(&["command", "cmd"])? {
                    Value::Array(words) => shlex::try_join(words.iter().filter_map(Value::as_str)).ok()?,
                    line => line.as_str()?.to_owned(),
                };
                Some(Self::Shell { line, folder: text(&["workdir", "dir_path", "cwd"]).map(str::to_owned) })
            }
            _ => None,
        }
    }
}
