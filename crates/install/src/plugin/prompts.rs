//! A plugin's commands and agents, and each host's form of them.

use std::collections::BTreeMap;

use serde_json::Value;
use skillhold_model::text::{clipped, one_line};
use skillhold_model::yaml::quoted;
use skillhold_model::{Code, RelPath, Result, SKILL_MD, SkillFile, SkillName, err, json};
use skillhold_store::{File, Folder};
use toml_edit::{DocumentMut, value};

use super::{Dialect, PLUGIN_MANIFEST, Plugin};
use crate::catalog::offers::paths_in;

/// The folder of an installed plugin that has its commands as skills, for hosts that know no commands.
pub(super) const COMMANDS_FOLDER: &str = "_commands";
const LONGEST_DESCRIPTION: usize = 1000;
/// Claude Code's tools, and what Gemini CLI calls them.
pub(super) const GEMINI_TOOLS: [(&str, &str); 9] = [
    ("Bash", "run_shell_command"),
    ("Edit", "replace"),
    ("Glob", "glob"),
    ("Grep", "grep_search"),
    ("LS", "list_directory"),
    ("Read", "read_file"),
    ("WebFetch", "web_fetch"),
    ("WebSearch", "google_web_search"),
    ("Write", "write_file"),
];

/// A command or an agent.
#[derive(Debug)]
pub(super) struct Prompt {
    pub name: SkillName,
    /// Its Markdown file.
    pub path: RelPath,
    /// Its file in Gemini CLI's format, if its author has written one.
    pub toml: Option<RelPath>,
}

/// What a prompt's file says.
pub(super) struct PromptText {
    description: String,
    body: String,
    /// The tools that an agent is limited to.
    tools: Option<Vec<String>>,
}

/// The files at or in `places`, or else in the folder `usual`, each by the name that its path gives it.
fn files_in(tree: &Folder, places: &[RelPath], usual: &str, ending: &str) -> BTreeMap<SkillName, RelPath> {
    let usual = Vec::from_iter(RelPath::new(usual));
    let named = |path: &RelPath| {
        let inner = if places.is_empty() { &usual } else { places }.iter().find_map(|place| path.relative_to(place))?;
        let stem = if inner.is_root() { path.file_name() } else { inner.as_str() }.strip_suffix(ending)?;
        let stem = stem.trim_end_matches("/SKILL").trim_end_matches(".agent");
        let name = SkillName::from_words(&stem.replace('/', "-")).ok().filter(|name| name.as_str() != "readme")?;
        Some((name, path.clone()))
    };
    tree.files.keys().filter_map(named).collect()
}

/// The commands of `folder`. One that is only in Gemini CLI's format gets a Markdown file beside that.
pub(super) fn commands(folder: &mut Folder, places: &[RelPath]) -> Result<Vec<Prompt>> {
    let mut pages = files_in(folder, places, "commands", ".md");
    let tomls = files_in(folder, places, "commands", ".toml");
    for (name, path) in &tomls {
        if pages.contains_key(name) {
            continue;
        }
        let text = read(folder, path)?;
        let document: DocumentMut = text.parse().map_err(|_| err!(BadSkill, "this is not valid TOML").in_file(path))?;
        let field = |key| document.get(key).and_then(toml_edit::Item::as_str).unwrap_or_default();
        let body = field("prompt").replace("{{args}}", "$ARGUMENTS");
        let description = if field("description").is_empty() { name.as_str() } else { field("description") };
        let page = RelPath::new(&format!("{}md", path.as_str().trim_end_matches("toml")))?;
        folder
            .files
            .insert(page.clone(), File::plain(format!("---\ndescription: {}\n---\n\n{body}\n", quoted(description))));
        pages.insert(name.clone(), page);
    }
    Ok(pages.into_iter().map(|(name, path)| Prompt { toml: tomls.get(&name).cloned(), name, path }).collect())
}

/// Hosts know an agent by the name in its frontmatter, and ignore a file that has no description there.
pub(super) fn agents(tree: &Folder, places: &[RelPath]) -> Vec<Prompt> {
    let named = |(name, path): (SkillName, RelPath)| {
        let declared = SkillFile::parse(&tree.bytes(path.as_str())?.ok()?).ok()?.name;
        Some((declared.and_then(|declared| SkillName::from_words(&declared).ok()).unwrap_or(name), path))
    };
    let all = BTreeMap::from_iter(files_in(tree, places, "agents", ".md").into_iter().filter_map(named));
    all.into_iter().map(|(name, path)| Prompt { name, path, toml: None }).collect()
}

pub(super) fn read(folder: &Folder, path: &RelPath) -> Result<String> {
    let bytes = folder.bytes(path.as_str()).unwrap_or_else(|| Err(err!(NotFound, "there is no such file")));
    bytes.and_then(|bytes| json::decode(&bytes, Code::BadSkill)).map_err(|error| error.in_file(path))
}

impl Prompt {
    /// What Claude Code calls it after the plugin's name: the folders that group it, and then its own name. `key` is
    /// the key of the manifest in the installed `folder` for its kind, and also its usual place.
    pub(super) fn name_in_claude(&self, folder: &Folder, key: &str) -> String {
        let bytes = |path: &str| folder.bytes(path)?.ok();
        let manifest = bytes(PLUGIN_MANIFEST).and_then(|bytes| json::parse::<Value>(&bytes, Code::BadSkill).ok());
        let mut places = paths_in(manifest.as_ref().and_then(|manifest| manifest.get(key)), &RelPath::default());
        places.extend(RelPath::new(key));
        let inner = places.iter().find_map(|place| self.path.relative_to(place)).filter(|inner| !inner.is_root());
        let inner = inner.as_ref().map_or(self.path.file_name(), RelPath::as_str);
        let mut words = Vec::from_iter(inner.trim_end_matches(".md").trim_end_matches("/SKILL").split('/'));
        let declared = bytes(self.path.as_str()).and_then(|bytes| SkillFile::parse(&bytes).ok()?.name);
        if let Some((last, declared)) = words.last_mut().zip(declared.as_deref()) {
            *last = declared;
        }
        words.join(":")
    }

    /// Its text in the installed `folder`. A command needs no frontmatter.
    pub(super) fn text(&self, folder: &Folder) -> Result<PromptText> {
        let renamed = self.path.parent().and_then(|parent| parent.follow(crate::references::INNER_SKILL_MD));
        let text = read(folder, renamed.as_ref().filter(|_| self.path.file_name() == SKILL_MD).unwrap_or(&self.path))?;
        let Ok(page) = SkillFile::parse(text.as_bytes()) else {
            let body =
                text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n")).map_or(&*text, |(_, body)| body);
            let first = body.lines().map(|line| line.trim_start_matches('#').trim()).find(|line| !line.is_empty());
            return Ok(PromptText {
                description: first.unwrap_or(self.name.as_str()).into(),
                body: body.into(),
                tools: None,
            });
        };
        let tools = page.root.get("tools").map(|tools| {
            tools.texts().into_iter().flat_map(|text| text.split(',')).map(|tool| tool.trim().to_owned()).collect()
        });
        Ok(PromptText { description: page.description, body: page.body, tools })
    }
}

impl PromptText {
    /// With a frontmatter of `name`, the description, and any `tools`.
    fn page(&self, name: &str, tools: Option<Vec<&str>>) -> String {
        let description = quoted(&clipped(&one_line(&self.description), LONGEST_DESCRIPTION));
        let tools = tools.map(|tools| format!("tools: {}\n", serde_json::json!(tools))).unwrap_or_default();
        format!("---\nname: {}\ndescription: {description}\n{tools}---\n\n{}\n", quoted(name), self.body.trim())
    }

    pub(super) fn gemini_command(&self) -> String {
        let mut document = DocumentMut::new();
        document.insert("description", value(one_line(&self.description)));
        document.insert("prompt", value(self.body.trim().replace("$ARGUMENTS", "{{args}}")));
        document.to_string()
    }

    /// The name and the text of the file of the agent `name`. It is limited to its tools as far as the host can do that.
    pub(super) fn agent(&self, name: &str, dialect: Dialect) -> (String, String) {
        let tools = self.tools.as_ref().map(|tools| tools.iter().map(String::as_str));
        match dialect {
            Dialect::Codex => {
                let mut document = DocumentMut::new();
                document.insert("name", value(name));
                document.insert("description", value(one_line(&self.description)));
                let reads = ["Glob", "Grep", "LS", "NotebookRead", "Read", "TodoWrite", "WebFetch", "WebSearch"];
                if tools.is_some_and(|mut tools| tools.all(|tool| reads.contains(&tool))) {
                    document.insert("sandbox_mode", value("read-only"));
                }
                document.insert("developer_instructions", value(self.body.trim()));
                (format!("{name}.toml"), document.to_string())
            }
            Dialect::Gemini => {
                let own = |tool| {
                    GEMINI_TOOLS.iter().find(|(ours, theirs)| [*ours, *theirs].contains(&tool)).map(|(_, own)| *own)
                };
                (format!("{name}.md"), self.page(name, tools.map(|tools| tools.filter_map(own).collect())))
            }
            _ => (format!("{name}.agent.md"), self.page(name, tools.map(Iterator::collect))),
        }
    }
}

impl Plugin {
    /// Adds each command to the installed `folder` as a skill, if any of `dialects` would load that.
    pub(crate) fn add_command_skills(&self, folder: &mut Folder, dialects: &[Dialect]) -> Result<()> {
        let is_wanted = dialects.iter().any(|dialect| dialect.reads_nested());
        for command in self.commands.iter().filter(|command| is_wanted && !self.skills.contains_key(&command.name)) {
            let page = File::plain(command.text(folder)?.page(command.name.as_str(), None));
            folder.files.insert(RelPath::new(&format!("{COMMANDS_FOLDER}/{}/{SKILL_MD}", command.name))?, page);
        }
        Ok(())
    }
}
