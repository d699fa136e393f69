//! A skill as text for a model: an opening message, a Kimi agent, a block of instructions, and an
//! adapter for a chat endpoint.

use std::collections::BTreeMap;

use serde_json::json;
use skillhold_model::text::{one_line, some_of};
use skillhold_model::trigger_tests::FILES as TRIGGER_TESTS;
use skillhold_model::{RelPath, Result, SKILL_MD, yaml};

use super::{ExportedSkill, require, require_of_name};
use crate::instructions;

/// About 32,000 tokens. No vendor sets this; past it a skill crowds out the conversation.
const MOST_PROMPT_BYTES: usize = 128 << 10;
/// The most that the files of an adapter hold together. They are sent only when asked for.
const MOST_ADAPTER_BYTES: usize = 4 << 20;

/// Kimi Code passes over an agent file that has the name of one of its own agents.
const KIMI_AGENTS: [&str; 4] = ["agent", "coder", "explore", "plan"];

impl ExportedSkill<'_> {
    /// The body with LF line ends, if it fits in `most` bytes.
    fn body(&self, most: usize) -> Result<String> {
        let body = self.skill.body.replace("\r\n", "\n").trim_matches('\n').trim_end().to_owned();
        let fault =
            || format!("its instructions have {} KiB, and the limit is {}", body.len().div_ceil(1024), most >> 10);
        require(body.len() <= most, fault).map(|()| body)
    }

    fn description(&self) -> String {
        let description = one_line(&self.skill.description);
        // These targets have no switch for `disable-model-invocation`, so the model is told.
        let manual = if self.skill.is_manual { "Use this only if the user asks for it by its name. " } else { "" };
        format!("{manual}{description}")
    }

    /// The files that the instructions may need.
    fn other_files(&self) -> impl Iterator<Item = &RelPath> {
        let is_for_people = |path: &str| path.to_lowercase().starts_with("licen") || TRIGGER_TESTS.contains(&path);
        self.folder.files.keys().filter(move |path| path.as_str() != SKILL_MD && !is_for_people(path.as_str()))
    }

    /// As many of the other documents as fit in `room` bytes. Warns of all that is left out.
    fn documents(&mut self, mut room: usize) -> Result<BTreeMap<String, String>> {
        let mut documents = BTreeMap::new();
        let mut left_out = Vec::new();
        for path in self.other_files() {
            let is_prose = [".md", ".txt"].iter().any(|ending| path.as_str().to_lowercase().ends_with(ending));
            let file = self.folder.files.get(path).filter(|file| is_prose && file.blob.size() <= room as u64);
            let bytes = file.map(|file| file.blob.read()).transpose()?;
            match bytes.as_ref().and_then(|bytes| skillhold_model::text::decode(bytes).ok()) {
                Some((text, _)) => {
                    room = room.saturating_sub(text.len());
                    documents.insert(path.to_string(), text.replace("\r\n", "\n"));
                }
                None => left_out.push(path.to_string()),
            }
        }
        if !left_out.is_empty() {
            self.warnings.push(format!("carries only text, and leaves out {}", some_of(left_out, 4)));
        }
        Ok(documents)
    }

    /// A sentence that leads an agent to the other files, if there are any and they are on disk.
    fn files_note(&mut self) -> String {
        let others = some_of(self.other_files(), 4);
        match &self.path {
            _ if others.is_empty() => String::new(),
            Some(path) => format!("\nThe files that it names are in `{path}`."),
            None => {
                self.warnings.push(format!("leaves out {others}; add `-a universal` to put them on disk"));
                String::new()
            }
        }
    }
}

pub(super) fn opener(mut subject: ExportedSkill<'_>) -> Result<String> {
    let name = subject.name;
    let description = subject.description();
    let body = subject.body(MOST_PROMPT_BYTES)?;
    let mut text = format!(
        "Below is a skill named \"{name}\". For the rest of this conversation, follow it whenever my request fits \
         its purpose, and otherwise answer as usual. For now, only tell me that you have read it.\n\n\
         Purpose: {description}\n\n<skill name=\"{name}\">\n{body}\n</skill>\n"
    );
    for (path, document) in subject.documents(MOST_PROMPT_BYTES - body.len())? {
        text += &format!("\n<file path={path:?}>\n{}\n</file>\n", document.trim_end());
    }
    Ok(text)
}

pub(super) fn kimi_agent(mut subject: ExportedSkill<'_>) -> Result<String> {
    let name = subject.name.as_str();
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
    require_of_name(name.split('-').all(is_word), "has only the letters a-z, digits and single hyphens")?;
    require_of_name(!KIMI_AGENTS.contains(&name), "may not be that of one of Kimi's own agents")?;
    let description = subject.description();
    let body = subject.body(MOST_PROMPT_BYTES)?;
    if body.contains("${") {
        subject.warnings.push("fills in `${cwd}` and its other variables wherever the body has them".to_owned());
    }
    // `base_prompt` is Kimi's own system prompt, which tells the agent how to use its tools.
    Ok(format!(
        "---\nname: {}\ndescription: {}\n---\n\n${{base_prompt}}\n\n# Your skill: {name}\n\n\
         Do your work as this skill says.{}\n\n{body}\n",
        yaml::quoted(name),
        yaml::quoted(&description),
        subject.files_note()
    ))
}

pub(super) fn block(mut subject: ExportedSkill<'_>) -> Result<String> {
    let name = subject.name;
    let description = subject.description();
    let body = subject.body(instructions::MOST_READ)?;
    let files_note = subject.files_note();
    let text = format!("## Skill: {name}\n\nFollow this section only when the task fits: {description}{files_note}");
    Ok(instructions::mark(name, &format!("{text}\n\n{body}")))
}

pub(super) fn adapter(mut subject: ExportedSkill<'_>) -> Result<String> {
    let name = subject.name;
    let description = subject.description();
    let body = subject.body(MOST_PROMPT_BYTES)?;
    let mut files = subject.documents(MOST_ADAPTER_BYTES)?;
    files.insert(SKILL_MD.to_owned(), body);
    let system = format!(
        "You have the skill below. When a request fits it, call `load_skill` before you answer, and follow what \
         that returns. Do not load it for other requests.\n\n- {name}: {description}"
    );
    let parameters = json!({
        "type": "object",
        "properties": {
            "name": { "type": "string", "enum": [name] },
            "file": { "type": "string", "description": "Another of its files, to read in place of the instructions." },
        },
        "required": ["name"],
    });
    let function =
        json!({ "name": "load_skill", "description": "Reads a skill's instructions.", "parameters": parameters });
    let tools = [json!({ "type": "function", "function": function })];
    Ok(format!("{:#}\n", json!({ "version": 1, "name": name, "system": system, "tools": tools, "files": files })))
}
