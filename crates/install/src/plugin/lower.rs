//! Gives each host the parts of a plugin that it supports, in its own form and under the plugin's name.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use skillhold_model::{Digest, RelPath, Result, SkillName, json, slashed};
use skillhold_store::{File, Folder, Item};

use super::hooks::Hook;
use super::owned::Place;
use super::prompts::{self, COMMANDS_FOLDER, Prompt};
use super::servers::{Server, Whereabouts, expanding_word, go_up_to};
use super::{Dialect, Part, PartKind, PlannedPart, Plugin};
use crate::connection::{DISABLED_SERVERS, hook_mark};
use crate::{Host, OwnedPath, Scope, ScopeKind, SkillRequest, WantedSkill, Warning, real_path};

/// What a plugin puts in one place outside its folder.
#[derive(Debug)]
pub(crate) enum Generated {
    File(String),
    Link(String),
    Entry(Value),
}

impl Generated {
    pub(crate) fn digest(&self) -> Digest {
        match self {
            Self::File(text) | Self::Link(text) => Digest::of(text),
            Self::Entry(value) => Digest::of(value.to_string()),
        }
    }

    pub(crate) fn into_item(self) -> Item {
        match self {
            Self::File(text) => Item::File(File::plain(text)),
            Self::Link(target) => Item::Link(target),
            Self::Entry(value) => Item::File(File::plain(json::pretty(&value))),
        }
    }

    pub(crate) fn into_value(self) -> Option<Value> {
        if let Self::Entry(value) = self { Some(value) } else { None }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Lowered {
    pub entries: BTreeMap<Place, Generated>,
    pub parts: Vec<PlannedPart>,
    pub warnings: Vec<Warning>,
}

/// What the host calls a part that it is given, or why it is not given it.
type Outcome = std::result::Result<String, String>;

struct Lowering<'a> {
    plugin: &'a Plugin,
    scope: &'a Scope,
    name: &'a SkillName,
    request: &'a SkillRequest,
    files: &'a Folder,
    /// The plugin's real folder, and the same as a text can name it.
    real: PathBuf,
    written: String,
    entries: BTreeMap<Place, Generated>,
    /// The places of the part that is being given.
    places: Vec<Place>,
    /// For each host, the items under each event.
    hooks: BTreeMap<Dialect, BTreeMap<String, Vec<Value>>>,
}

impl Plugin {
    pub(crate) fn lower(&self, scope: &Scope, want: &WantedSkill) -> Result<Lowered> {
        self.lower_for(scope, &want.package.name, &want.request, &want.package.installed)
    }

    /// Its parts, each with what the hosts of `request` call it. `files` are the installed ones.
    pub fn parts_for(
        &self,
        scope: &Scope,
        name: &SkillName,
        request: &SkillRequest,
        files: &Folder,
    ) -> Result<Vec<PlannedPart>> {
        Ok(self.lower_for(scope, name, request, files)?.parts)
    }

    /// The folder inside the plugin of a part that `host` takes as a skill.
    pub fn skill_folder(&self, part: &PlannedPart, host: Host) -> Option<String> {
        match part.kind {
            PartKind::Skill => self.skills.get(&part.name.parse::<SkillName>().ok()?).map(|path| path.as_str().into()),
            PartKind::Command if Dialect::of(host)?.reads_nested() => Some(format!("{COMMANDS_FOLDER}/{}", part.name)),
            _ => None,
        }
    }

    fn lower_for(&self, scope: &Scope, name: &SkillName, request: &SkillRequest, files: &Folder) -> Result<Lowered> {
        let folder = scope.written_folders(&Vec::from_iter(request.readers())).into_iter().next().unwrap_or_default();
        let real = scope.usual_layout(name, request).folders.into_iter().next().unwrap_or_default();
        let (entries, places, hooks) = Default::default();
        let mut lowering = Lowering {
            plugin: self,
            scope,
            name,
            request,
            files,
            real,
            written: format!("{folder}/{name}"),
            entries,
            places,
            hooks,
        };
        let mut parts = Vec::new();
        for part in self.each_part() {
            let mut planned = self.describe(part);
            for host in &request.hosts {
                match lowering.give(part, *host)? {
                    Some(Ok(called)) => planned.given.insert(*host, called),
                    Some(Err(why)) => planned.withheld.insert(*host, why),
                    None => None,
                };
                planned.places.insert(*host, std::mem::take(&mut lowering.places));
            }
            // A part for one host alone is no news to the others.
            if !planned.given.is_empty() || !planned.withheld.is_empty() {
                parts.push(planned);
            }
        }
        let guards = lowering.hooks.get(&Dialect::Gemini).is_some_and(|events| events.contains_key("BeforeTool"));
        let guards = guards && self.hooks.iter().any(|hook| hook.event == "PreToolUse");
        let warning = "a hook that blocks tools may not work in Gemini CLI, which has other names for them";
        let warnings = Vec::from_iter(guards.then(|| warning.to_owned().into()));
        Ok(Lowered { entries: lowering.finish(), parts, warnings })
    }
}

impl PlannedPart {
    /// What `host` is given for it outside the plugin's folder. A `None` is a place that is not among `owned`.
    pub fn places_among<'o>(&self, host: Host, owned: &'o [OwnedPath]) -> Vec<Option<&'o OwnedPath>> {
        let places = self.places.get(&host).into_iter().flatten();
        places.map(|place| owned.iter().find(|one| one.place == *place)).collect()
    }
}

impl Lowering<'_> {
    /// `None` if the part is meant for another host, and this one has what is meant for it.
    fn give(&mut self, part: Part<'_>, host: Host) -> Result<Option<Outcome>> {
        let Some(dialect) = Dialect::of(host) else {
            return Ok(Some(Err("it takes only skills; add those without `--plugin`".into())));
        };
        let (kind, only) = match part {
            Part::Hook(hook) => (PartKind::Hook, hook.only),
            Part::Server(server) => (PartKind::McpServer, server.only),
            _ => (PartKind::Other, None),
        };
        if let Some(other) = only.filter(|only| *only != dialect) {
            return Ok(
                (!self.plugin.replaced.contains(&(other, kind))).then(|| Err("it is written for another host".into()))
            );
        } else if only.is_none() && self.plugin.replaced.contains(&(dialect, kind)) {
            return Ok(Some(Err("the plugin's manifest for this host replaces it".into())));
        }
        let namespace = &self.plugin.namespace;
        Ok(Some(match (part, dialect) {
            (Part::Other(name, true), Dialect::Claude) => Ok(name.to_owned()),
            (Part::Other(_, false), Dialect::Gemini) => {
                Err("only Gemini CLI's own installer can add standing rules".into())
            }
            (Part::Other(_, false), _) => return Ok(None),
            (Part::Other(..), _) => Err("only Claude Code knows it".into()),
            (Part::Hook(hook), Dialect::Claude) => Ok(hook.event.clone()),
            (Part::Server(server), Dialect::Claude) => Ok(format!("plugin:{namespace}:{}", server.name)),
            (Part::Skill(name, _), Dialect::Claude) => Ok(format!("{namespace}:{name}")),
            (Part::Command(one), Dialect::Claude) => {
                Ok(format!("{namespace}:{}", one.name_in_claude(self.files, "commands")))
            }
            (Part::Agent(one), Dialect::Claude) => {
                Ok(format!("{namespace}:{}", one.name_in_claude(self.files, "agents")))
            }
            (Part::Skill(name, path), _) => self.skill(name, path, host, dialect),
            (Part::Command(command), _) => self.command(command, dialect)?,
            (_, Dialect::Nested | Dialect::Flat) => Err("Skillhold does not know its settings for that".into()),
            (Part::Agent(agent), _) => {
                let name = self.qualified(agent.name.as_str());
                let (file, text) = agent.text(self.files)?.agent(&name, dialect);
                self.put(dialect, PartKind::Agent, &file, &[], Generated::File(text));
                Ok(name)
            }
            (Part::Hook(hook), _) => self.hook(hook, dialect),
            (Part::Server(server), _) => self.server(server, dialect),
        }))
    }

    /// `own` under the plugin's name, with only such characters as every host takes.
    fn qualified(&self, own: &str) -> String {
        let name = if own == self.name.as_str() { own.to_owned() } else { format!("{}-{own}", self.name) };
        name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-")
    }

    fn place(&self, dialect: Dialect, kind: PartKind, file: &str, keys: &[&str]) -> Option<Place> {
        let keys = keys.iter().copied().map(str::to_owned).collect();
        dialect.place(kind, self.scope.kind).map(|place| (format!("{place}{file}"), keys))
    }

    fn put(&mut self, dialect: Dialect, kind: PartKind, file: &str, keys: &[&str], content: Generated) {
        let place = self.place(dialect, kind, file, keys);
        self.places.extend(place.clone());
        self.entries.extend(place.map(|place| (place, content)));
    }

    /// Copilot has a file for all the hooks of a plugin, and the others an entry for each event.
    fn place_of_hooks(&self, dialect: Dialect, event: &str) -> Option<Place> {
        match dialect {
            Dialect::Copilot => self.place(dialect, PartKind::Hook, &format!("{}.json", self.name), &[]),
            _ => self.place(dialect, PartKind::Hook, "", &["hooks", event]),
        }
    }

    fn as_skill(&self, name: &SkillName, dialect: Dialect) -> String {
        if dialect == Dialect::Codex { format!("{}:{name}", self.plugin.namespace) } else { name.to_string() }
    }

    fn skill(&mut self, name: &SkillName, path: &RelPath, host: Host, dialect: Dialect) -> Outcome {
        let shared = self.written.rsplit_once('/').map_or("", |(folder, _)| folder);
        let link = match dialect.place(PartKind::Skill, self.scope.kind) {
            _ if !dialect.needs_links() => return Ok(self.as_skill(name, dialect)),
            Some(folder) => format!("{folder}{}", self.qualified(name.as_str())),
            None => format!("{}/{name}", self.scope.written_folders(&[host]).pop().unwrap_or_default()),
        };
        // A plugin of one skill is a skill in the shared folder already.
        if path.is_root() && self.scope.written_folders(&[host]).iter().any(|folder| folder == shared) {
            return Ok(name.to_string());
        }
        let has_nested_reader =
            self.request.hosts.iter().filter_map(|host| Dialect::of(*host)).any(Dialect::reads_nested);
        if link == self.written || (link == format!("{shared}/{name}") && has_nested_reader) {
            return Err("a link in the shared folder would clash with the plugin's own".into());
        }
        let folder =
            self.scope.machine.expand(&link, &self.scope.project).and_then(|link| Some(real_path(link.parent()?)));
        let target = folder.and_then(|folder| pathdiff::diff_paths(self.real.join(path), folder));
        let target = target.ok_or("no link leads from its folder to the plugin's")?;
        self.places.push((link.clone(), Vec::new()));
        self.entries.insert((link, Vec::new()), Generated::Link(slashed(target).trim_end_matches('/').to_owned()));
        Ok(name.to_string())
    }

    fn command(&mut self, command: &Prompt, dialect: Dialect) -> Result<Outcome> {
        let Prompt { name, toml, .. } = command;
        Ok(match dialect {
            Dialect::Gemini => {
                let text = match toml {
                    Some(path) => prompts::read(self.files, path)?,
                    None => command.text(self.files)?.gemini_command(),
                };
                self.put(dialect, PartKind::Command, &format!("{}/{name}.toml", self.name), &[], Generated::File(text));
                Ok(format!("{}:{name}", self.name))
            }
            _ if !dialect.reads_nested() => Err("it has no commands".into()),
            _ if self.plugin.skills.contains_key(name) => Err("it would be a skill, and a skill has that name".into()),
            Dialect::Copilot if self.plugin.skills.values().any(RelPath::is_root) => {
                Err("it would be a skill, and Copilot looks for none inside another".into())
            }
            _ => Ok(self.as_skill(name, dialect)),
        })
    }

    /// The plugin's folder from the project's top or from `${HOME}`, and the folder for its data.
    fn folders(&self) -> (String, String) {
        let root =
            self.written.strip_prefix("~/").map_or_else(|| self.written.clone(), |inner| format!("${{HOME}}/{inner}"));
        (root, format!("${{HOME}}/.agents/plugin-data/{}", self.name))
    }

    /// Sets the variables that Claude Code gives `command`.
    fn setup(&self, dialect: Dialect, command: &str) -> String {
        let (root, data) = self.folders();
        let (mut setup, root) = match (self.scope.kind, dialect) {
            (ScopeKind::User, Dialect::Codex) => ("export CLAUDE_PROJECT_DIR=\"$PWD\"; ".to_owned(), root),
            (ScopeKind::User, _) => (String::new(), root),
            // Codex names no project, and may have been started in any folder of it.
            (_, Dialect::Codex) => {
                let search = go_up_to(&root);
                (format!("export CLAUDE_PROJECT_DIR=\"$({search}; pwd)\"; "), format!("${{CLAUDE_PROJECT_DIR}}/{root}"))
            }
            (_, Dialect::Gemini) => (String::new(), format!("${{GEMINI_PROJECT_DIR}}/{root}")),
            _ => (String::new(), format!("${{CLAUDE_PROJECT_DIR}}/{root}")),
        };
        if command.contains("PLUGIN_DATA") {
            setup += &format!("export CLAUDE_PLUGIN_DATA={0}; mkdir -p {0}; ", expanding_word(&data));
        }
        format!("{setup}export {}CLAUDE_PLUGIN_ROOT={}", hook_mark(self.name), expanding_word(&root))
    }

    fn hook(&mut self, hook: &Hook, dialect: Dialect) -> Outcome {
        let (event, items) = hook.lower(dialect, |command| self.setup(dialect, command))?;
        self.hooks.entry(dialect).or_default().entry(event.clone()).or_default().extend(items);
        self.places.extend(self.place_of_hooks(dialect, &event));
        Ok(event)
    }

    fn server(&mut self, server: &Server, dialect: Dialect) -> Outcome {
        let (root, data) = self.folders();
        let root = if self.scope.kind == ScopeKind::Project { format!("./{root}") } else { root };
        let entry =
            server.lower(dialect, &Whereabouts { root: &root, data: &data, setup: &|all| self.setup(dialect, all) })?;
        let name = self.qualified(&server.name);
        let table = if dialect == Dialect::Codex { "mcp_servers" } else { "mcpServers" };
        self.put(dialect, PartKind::McpServer, "", &[table, &name], Generated::Entry(entry));
        // Claude Code reads Copilot's file too, and has the server from the plugin.
        if dialect == Dialect::Copilot
            && self.request.hosts.iter().any(|host| Dialect::of(*host) == Some(Dialect::Claude))
        {
            let place = self.place(Dialect::Claude, PartKind::McpServer, "", &[DISABLED_SERVERS, &name]);
            self.entries.extend(place.map(|place| (place, Generated::Entry(json!([name])))));
        }
        Ok(name)
    }

    fn finish(mut self) -> BTreeMap<Place, Generated> {
        for (dialect, events) in std::mem::take(&mut self.hooks) {
            if dialect == Dialect::Copilot {
                let text = json::pretty(&json!({ "version": 1, "hooks": events }));
                self.entries.extend(self.place_of_hooks(dialect, "").map(|place| (place, Generated::File(text))));
                continue;
            }
            for (event, items) in events {
                let place = self.place_of_hooks(dialect, &event);
                self.entries.extend(place.map(|place| (place, Generated::Entry(items.into()))));
            }
        }
        self.entries
    }
}
