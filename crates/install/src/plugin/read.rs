//! Reads a plugin in any host's format, and gives its folder Claude Code's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Map, Value, json};
use skillhold_model::{Code, RelPath, Result, SKILL_MD, SkillName, err, json, limits};
use skillhold_store::{File, Folder};

use super::hooks::{self, Hook};
use super::prompts;
use super::servers::{self, Server};
use super::{Dialect, ENTRY_FILE, PLUGIN_MANIFEST, PartKind, Plugin, ROOT_VARIABLE};
use crate::catalog::offers::{paths_in, text};
use crate::dependencies::Requirement;
use crate::package::repair;
use crate::skill_file;

type Object = Map<String, Value>;

/// The first that is there is the main manifest. The portable one is no host's own.
const MANIFESTS: [(&str, Dialect); 6] = [
    (PLUGIN_MANIFEST, Dialect::Claude),
    ("plugin.json", Dialect::Nested),
    (".codex-plugin/plugin.json", Dialect::Codex),
    (".github/plugin/plugin.json", Dialect::Copilot),
    ("gemini-extension.json", Dialect::Gemini),
    (".cursor-plugin/plugin.json", Dialect::Nested),
];
/// Claude Code reads these whatever the manifest says.
const HOOKS_FILE: &str = "hooks/hooks.json";
const SERVERS_FILE: &str = ".mcp.json";
/// The other formats' ways to name the plugin's folder and the project's.
const VARIABLES: [(&str, &str); 7] = [
    ("${PLUGIN_ROOT}", ROOT_VARIABLE),
    ("${CODEX_PLUGIN_ROOT}", ROOT_VARIABLE),
    ("${COPILOT_PLUGIN_ROOT}", ROOT_VARIABLE),
    ("${extensionPath}", ROOT_VARIABLE),
    ("${PLUGIN_DATA}", "${CLAUDE_PLUGIN_DATA}"),
    ("${workspacePath}", "${CLAUDE_PROJECT_DIR}"),
    ("${/}", "/"),
];
/// Claude Code's other parts: the key of its manifest, and the usual place.
const OTHER_PARTS: [(&str, &str); 7] = [
    ("lspServers", ".lsp.json"),
    ("bin", "bin"),
    ("workflows", "workflows"),
    ("outputStyles", "output-styles"),
    ("themes", "themes"),
    ("monitors", "monitors/monitors.json"),
    ("settings", "settings.json"),
];

impl Plugin {
    /// The plugin whose files are `tree`, and the folder to install. `name` stands in if it gives itself none.
    pub fn read(name: &SkillName, tree: &Folder) -> Result<(Self, Folder)> {
        let mut manifests = Vec::new();
        for (path, dialect) in MANIFESTS {
            match read_json(tree, path) {
                Err(error) if manifests.is_empty() => return Err(error),
                found => manifests.extend(found.ok().flatten().map(|manifest| (dialect, manifest))),
            }
        }
        let (dialect, own) = manifests.first().cloned().unwrap_or((Dialect::Claude, Object::new()));
        let entry = read_json(tree, ENTRY_FILE)?.unwrap_or_default();
        let is_whole = manifests.is_empty() || entry.get("strict") == Some(&Value::Bool(false));
        let declared = |key: &str| Vec::from_iter([own.get(key), entry.get(key)].into_iter().flatten());
        let paths = |key| {
            Vec::from_iter(declared(key).into_iter().flat_map(|value| paths_in(Some(value), &RelPath::default())))
        };
        let dependencies = declared("dependencies").into_iter().map(|list| Requirement::of_plugin(Some(list)));
        let mut folder = tree.clone();
        let mut plugin = Self {
            namespace: text(&own, "name")
                .and_then(|own| SkillName::from_words(own).ok())
                .unwrap_or_else(|| name.clone()),
            version: text(&own, "version").map(str::to_owned),
            skills: BTreeMap::new(),
            commands: prompts::commands(&mut folder, &paths("commands"))?,
            agents: prompts::agents(tree, &paths("agents")),
            hooks: Vec::new(),
            servers: Vec::new(),
            others: other_parts(tree, &manifests, &entry),
            replaced: BTreeSet::new(),
            programs: BTreeMap::new(),
            requirements: dependencies.collect::<Result<Vec<_>>>().map(|lists| lists.concat()),
            permissions: Vec::new(),
            repairs: BTreeSet::new(),
            notes: Vec::new(),
        };
        let mut places = paths("skills");
        places.extend((!is_whole || !entry.contains_key("skills")).then(|| RelPath::new("skills")).transpose()?);
        plugin.find_skills(&mut folder, &places, dialect != Dialect::Claude);
        let is_claudes = dialect == Dialect::Claude;
        let usual =
            |files: &'static [&'static str]| files.get(..if is_claudes { 1 } else { files.len() }).unwrap_or_default();
        for settings in settings_in(tree, usual(&[HOOKS_FILE, "hooks.json"]), &declared("hooks"))? {
            plugin.hooks.extend(hooks::read(&settings, dialect, None));
        }
        for settings in
            settings_in(tree, usual(&[SERVERS_FILE, "mcp.json", ".github/mcp.json"]), &declared("mcpServers"))?
        {
            plugin.servers.extend(servers::read(&settings, dialect, None));
        }
        plugin.read_own_manifests(tree, manifests.get(1..).unwrap_or_default());
        plugin.hash_programs(tree);
        if plugin.each_part().next().is_none() && plugin.requirements.as_ref().is_ok_and(Vec::is_empty) {
            return Err(err!(BadSkill, "it has no skill, command, agent, hook or server"));
        }
        let is_foreign = !is_claudes || plugin.hooks.iter().any(|hook| hook.is_converted);
        let own = if is_claudes { own } else { about(&own) };
        plugin.write_manifest(&mut folder, &own, &entry, is_foreign)?;
        Ok((plugin, folder))
    }

    /// Each of `places` is a skill or a folder of skills. A skill that cannot be read is left out, as hosts do.
    fn find_skills(&mut self, folder: &mut Folder, places: &[RelPath], looks_deep: bool) {
        let pages = folder.files.keys().filter(|path| path.file_name().eq_ignore_ascii_case(SKILL_MD));
        let all = BTreeSet::from_iter(pages.filter_map(RelPath::parent));
        let is_listed = |skill: &&RelPath| {
            let is_in = |place: &RelPath| match skill.relative_to(place).map(|inner| inner.parts().count()) {
                Some(0) => true,
                Some(depth) => !all.contains(place) && (depth == 1 || looks_deep),
                None => false,
            };
            places.iter().any(is_in)
        };
        let mut listed = Vec::from_iter(all.iter().filter(is_listed));
        listed.extend(all.get("").filter(|_| listed.is_empty()));
        for path in listed {
            if self.skills.values().any(|outer| path.is_under(outer)) {
                continue;
            }
            let files = Arc::new(folder.subfolder(path));
            let declared = skill_file(&files).ok().and_then(|skill| skill.name?.parse().ok());
            let name = declared.or_else(|| SkillName::from_words(path.file_name()).ok());
            let name = name.unwrap_or_else(|| self.namespace.clone());
            match repair(&name, files, path) {
                Err(error) => self.notes.push(format!("left out a skill that cannot be read: {error}")),
                Ok(_) if self.skills.contains_key(&name) => {
                    self.notes.push(format!("left out {path}, a second skill named `{name}`"))
                }
                Ok(repaired) => {
                    if !repaired.repairs.is_empty() {
                        folder.files.retain(|inner, _| !inner.is_under(path));
                        folder.insert_under(path, &repaired.folder);
                    }
                    self.repairs.extend(repaired.repairs.iter().map(|repair| format!("{repair}, in `{name}`")));
                    self.permissions.extend(repaired.skill.permissions);
                    self.skills.insert(name, path.clone());
                }
            }
        }
        self.permissions.sort();
        self.permissions.dedup();
    }

    /// A host's own manifest decides which hooks and servers that host gets.
    fn read_own_manifests(&mut self, tree: &Folder, manifests: &[(Dialect, Object)]) {
        for (dialect, manifest) in manifests.iter().filter(|(dialect, _)| *dialect != Dialect::Nested) {
            let declared = |key| settings_in(tree, &[], &[manifest.get(key)?]).ok();
            if let Some(all) = declared("hooks") {
                let own = Vec::from_iter(all.iter().flat_map(|one| hooks::read(one, *dialect, Some(*dialect))));
                if !own.iter().map(Hook::identity).eq(self
                    .hooks
                    .iter()
                    .filter(|one| one.only.is_none())
                    .map(Hook::identity))
                {
                    self.replaced.insert((*dialect, PartKind::Hook));
                    self.hooks.extend(own);
                }
            }
            if let Some(all) = declared("mcpServers") {
                let own = Vec::from_iter(all.iter().flat_map(|one| servers::read(one, *dialect, Some(*dialect))));
                if !own.iter().map(Server::identity).eq(self
                    .servers
                    .iter()
                    .filter(|one| one.only.is_none())
                    .map(Server::identity))
                {
                    self.replaced.insert((*dialect, PartKind::McpServer));
                    self.servers.extend(own);
                }
            }
        }
    }

    /// A hook does something else once a script beside the one that it starts has changed.
    fn hash_programs(&mut self, tree: &Folder) {
        let all = self.hooks.iter().map(|hook| &hook.handler).chain(self.servers.iter().map(|server| &server.entry));
        let all = String::from_iter(all.map(Value::to_string));
        for path in tree.files.keys().filter(|path| all.contains(&format!("/{path}"))) {
            let folder =
                path.parent().filter(|folder| !folder.is_root()).map(|folder| tree.subfolder(&folder).digest());
            self.programs
                .extend(folder.or(tree.files.get(path).map(|file| file.digest)).map(|digest| (path.clone(), digest)));
        }
    }

    /// Leaves a manifest in `folder` from which Claude Code loads, and the audit sees, all that any host is given.
    fn write_manifest(&mut self, folder: &mut Folder, own: &Object, entry: &Object, is_foreign: bool) -> Result<()> {
        let mut manifest = own.clone();
        manifest.entry("name").or_insert_with(|| self.namespace.as_str().into());
        // Claude Code would look for these among the plugins that it has installed itself.
        manifest.remove("dependencies");
        if is_foreign || entry.keys().any(|key| key != "dependencies" && key != "strict") {
            let listed = |paths: &mut dyn Iterator<Item = &RelPath>| {
                Value::from_iter(paths.map(|path| format!("./{}", path.as_str())))
            };
            let unusual = |path: &&RelPath| path.parent().is_none_or(|folder| folder.as_str() != "skills");
            let parts = [
                ("skills", listed(&mut self.skills.values().filter(unusual))),
                ("commands", listed(&mut self.commands.iter().map(|one| &one.path))),
                ("agents", listed(&mut self.agents.iter().map(|one| &one.path))),
                ("hooks", hooks::table(self.hooks.iter().filter(|hook| hook.only.is_none()))),
                ("mcpServers", servers::table(self.servers.iter().filter(|server| server.only.is_none()))),
            ];
            for (key, value) in parts {
                manifest.remove(key);
                manifest.extend((value != json!([]) && value != json!({})).then(|| (key.to_owned(), value)));
            }
            manifest
                .extend(OTHER_PARTS.iter().filter_map(|(key, _)| Some(((*key).to_owned(), entry.get(*key)?.clone()))));
            folder.files.retain(|path, _| ![HOOKS_FILE, SERVERS_FILE].contains(&path.as_str()));
        }
        let hooks = Vec::from_iter(self.hooks.iter().filter(|hook| hook.only.is_some()).map(|hook| &hook.handler));
        let servers =
            Vec::from_iter(self.servers.iter().filter(|server| server.only.is_some()).map(|server| &server.entry));
        if !hooks.is_empty() || !servers.is_empty() {
            let mut metadata = manifest.remove("metadata").and_then(|all| all.as_object().cloned()).unwrap_or_default();
            metadata.insert("forOtherHosts".into(), json!({ "hooks": hooks, "mcpServers": servers }));
            manifest.insert("metadata".into(), metadata.into());
        }
        if manifest != *own || !folder.files.contains_key(PLUGIN_MANIFEST) {
            folder.files.insert(RelPath::new(PLUGIN_MANIFEST)?, File::plain(json::pretty(&manifest)));
            self.repairs.insert(format!("wrote {PLUGIN_MANIFEST}, from which hosts learn its name and its parts"));
        }
        Ok(())
    }
}

/// What another format's manifest says that Claude Code reads alike.
fn about(manifest: &Object) -> Object {
    let known = ["name", "version", "description", "homepage", "license"];
    let is_known = |(key, value): &(&String, &Value)| known.contains(&key.as_str()) && value.is_string();
    manifest.iter().filter(is_known).map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn read_json(tree: &Folder, path: &str) -> Result<Option<Object>> {
    let read = |file: &File| {
        limits::SETTINGS_BYTES.check(file.blob.size(), "the file")?;
        match json::parse(&file.blob.read()?, Code::BadSkill)? {
            Value::Object(object) => Ok(object),
            _ => Err(err!(BadSkill, "it must hold an object, in `{{ }}`")),
        }
    };
    tree.files.get(path).map(read).transpose().map_err(|error| error.in_file(path))
}

/// The content of the `usual` files, and of what is `declared`: objects, paths, or lists of those.
fn settings_in(tree: &Folder, usual: &[&str], declared: &[&Value]) -> Result<Vec<Value>> {
    let declared =
        declared.iter().flat_map(|value| value.as_array().map_or(std::slice::from_ref(*value), Vec::as_slice));
    let named = declared.clone().filter_map(Value::as_str).filter(|path| path.ends_with(".json"));
    let paths = BTreeSet::from_iter(usual.iter().copied().chain(named).filter_map(|path| RelPath::new(path).ok()));
    let mut all = Vec::new();
    for path in paths {
        all.extend(read_json(tree, path.as_str())?.map(Value::Object));
    }
    all.extend(declared.filter(|value| value.is_object()).cloned());
    let with_our_variables = |value: Value| {
        let text = VARIABLES.iter().fold(value.to_string(), |text, (theirs, ours)| text.replace(theirs, ours));
        serde_json::from_str(&text).unwrap_or(value)
    };
    Ok(all.into_iter().map(with_our_variables).collect())
}

fn other_parts(tree: &Folder, manifests: &[(Dialect, Object)], entry: &Object) -> Vec<(String, bool)> {
    let of = |dialect| manifests.iter().find(|(own, _)| *own == dialect).map(|(_, manifest)| manifest);
    let has = |path| RelPath::new(path).is_ok_and(|path| tree.has(&path));
    let is_declared =
        |key: &str| entry.contains_key(key) || of(Dialect::Claude).is_some_and(|own| own.contains_key(key));
    let claudes = OTHER_PARTS
        .iter()
        .filter(|(key, place)| has(place) || is_declared(key))
        .map(|(key, _)| ((*key).to_owned(), true));
    let rules =
        of(Dialect::Gemini).map(|own| text(own, "contextFileName").unwrap_or("GEMINI.md")).filter(|path| has(path));
    claudes.chain(rules.map(|path| (path.to_owned(), false))).collect()
}
