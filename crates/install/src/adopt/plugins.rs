//! The plugins that hosts' own commands have installed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;
use skillhold_model::{Code, OrLog, Result, SkillName};

use super::traces::repository;
use crate::connection::PluginSlot;
use crate::text_file::TextFile;
use crate::{Host, Location, Scope, ScopeKind, Source};

/// A host, its own folder, its settings for the user, and those for a project.
const SETTINGS: [(&str, &str, &str, &[&str]); 3] = [
    ("claude-code", "$CLAUDE_CONFIG_DIR", "settings.json", &[".claude/settings.json", ".claude/settings.local.json"]),
    ("codex", "$CODEX_HOME", "config.toml", &[]),
    ("github-copilot", "$COPILOT_HOME", "settings.json", &[]),
];

/// One plugin that is switched on in one file of settings.
#[derive(Debug)]
pub struct HostPlugin {
    pub host: Host,
    pub settings: PathBuf,
    /// The keys of its switch there.
    pub(super) switch: Vec<String>,
    pub(super) marketplace: Option<Source>,
    pub(super) commit: Option<String>,
    /// The host's copy.
    pub copy: Option<PathBuf>,
}

fn read(path: &Path) -> Result<TextFile> {
    TextFile::read(&crate::real_path(path), path.display().to_string(), Code::BadSettings)
}

fn entry(file: &TextFile, path: &Path, keys: &[&str]) -> Option<Value> {
    PluginSlot::at(&path.to_string_lossy(), &Vec::from_iter(keys.iter().map(|key| (*key).to_owned())))
        .get(file)
        .or_log()?
}

/// The id of each plugin that is on in `file`, which is at `path`, and the keys of its switch.
pub(crate) fn switched_on(file: &TextFile, path: &Path) -> Vec<(String, Vec<String>)> {
    let is_toml = path.extension().is_some_and(|ending| ending == "toml");
    let table = if is_toml { "plugins" } else { "enabledPlugins" };
    let Some(Value::Object(plugins)) = entry(file, path, &[table]) else { return Vec::new() };
    let on = plugins.into_iter().filter(|(_, value)| value.get("enabled").unwrap_or(value) == true);
    let keys = |id: &str| [table, id].into_iter().chain(is_toml.then_some("enabled")).map(str::to_owned).collect();
    on.map(|(id, _)| (id.clone(), keys(&id))).collect()
}

/// A warning for each file of Claude Code's settings, but for `leaving`, that keeps the plugin `name` from being loaded.
pub(crate) fn name_clashes(scope: &Scope, name: &SkillName, leaving: impl Fn(&Path) -> bool) -> Vec<String> {
    let [(_, top, of_user, of_project), ..] = SETTINGS;
    let user = scope.machine.expand(top, &scope.project).map(|top| top.join(of_user));
    let project = of_project.iter().filter(|_| scope.kind == ScopeKind::Project).map(|path| scope.project.join(path));
    let clash = |path: PathBuf| {
        let listed = entry(&read(&path).or_log()?, &path, &["enabledPlugins"])?;
        let is_rival = |id: &&String| {
            id.split_once('@').is_some_and(|(own, market)| name.as_str() == own && market != "skills-dir")
        };
        let id = listed.as_object()?.keys().find(is_rival)?;
        Some(format!(
            "Claude Code will not load it while {} lists `{id}`; run `claude plugin uninstall {id}`",
            scope.show(&path)
        ))
    };
    user.into_iter().chain(project).filter(|path| !leaving(path)).filter_map(clash).collect()
}

/// Each host, its own folder, and its files of settings for `scope`.
fn places_in(scope: &Scope) -> impl Iterator<Item = (Host, PathBuf, Vec<PathBuf>)> {
    SETTINGS.into_iter().filter_map(|(host, top, of_user, of_project)| {
        let top = scope.machine.expand(top, &scope.project)?;
        let paths = match scope.kind {
            ScopeKind::User => vec![top.join(of_user)],
            ScopeKind::Project if scope.project == scope.machine.home => Vec::new(),
            ScopeKind::Project => of_project.iter().map(|path| scope.project.join(path)).collect(),
        };
        Some((host.parse().ok()?, top, paths))
    })
}

impl HostPlugin {
    /// The files that [`HostPlugin::all_in`] looks in.
    pub fn settings_in(scope: &Scope) -> Vec<PathBuf> {
        places_in(scope).flat_map(|(.., paths)| paths).collect()
    }

    /// Settings that cannot be read have none.
    pub fn all_in(scope: &Scope) -> BTreeMap<SkillName, Vec<Self>> {
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for (host, top, paths) in places_in(scope) {
            for (file, settings) in paths.into_iter().filter_map(|path| Some((read(&path).or_log()?, path))) {
                for (id, switch) in switched_on(&file, &settings) {
                    let Some((name, market)) = id.split_once('@').filter(|(_, market)| *market != "skills-dir") else {
                        continue;
                    };
                    let Ok(name) = SkillName::from_words(name) else { continue };
                    let (copy, commit) = installed_copy(scope, &top, &id);
                    let marketplace = marketplace(&file, &settings, &top, market);
                    let settings = settings.clone();
                    found.entry(name).or_default().push(Self { host, settings, switch, marketplace, commit, copy });
                }
            }
        }
        found
    }
}

fn marketplace(settings: &TextFile, path: &Path, top: &Path, name: &str) -> Option<Source> {
    let known = top.join("plugins/known_marketplaces.json");
    let entry = entry(settings, path, &["extraKnownMarketplaces", name, "source"])
        .or_else(|| entry(settings, path, &["marketplaces", name]))
        .or_else(|| entry(&read(&known).or_log()?, &known, &[name, "source"]))?;
    let text = |key| entry.get(key)?.as_str();
    let source = match text("source_type").or(text("source"))? {
        "github" => repository(text("repo")?)?,
        "git" => repository(text("url").or(text("source"))?)?,
        "directory" | "local" => Source::at(Location::Local(text("path").or(text("source"))?.into())),
        _ => return None,
    };
    Some(Source { reference: text("ref").map(str::to_owned), ..source })
}

/// The copy that the host with the folder `top` has of the plugin `id`, and the commit that it says that is from.
fn installed_copy(scope: &Scope, top: &Path, id: &str) -> (Option<PathBuf>, Option<String>) {
    let list = top.join("plugins/installed_plugins.json");
    let installs = read(&list).or_log().and_then(|file| entry(&file, &list, &["plugins", id]));
    let text = |install: &Value, key| Some(install.get(key)?.as_str()?.to_owned());
    let project = (scope.kind == ScopeKind::Project).then(|| scope.project.clone());
    let is_here =
        |install: &&Value| text(install, "projectPath").map(|path| crate::real_path(path.as_ref())) == project;
    if let Some(install) = installs.as_ref().and_then(Value::as_array).and_then(|all| all.iter().find(is_here)) {
        return (
            text(install, "installPath").map(PathBuf::from).filter(|copy| copy.is_dir()),
            text(install, "gitCommitSha"),
        );
    }
    let newest = || {
        let (name, market) = id.split_once('@')?;
        let inner = skillhold_model::RelPath::new(&format!("plugins/cache/{market}/{name}")).ok()?;
        let versions = fs_err::read_dir(top.join(inner.as_str())).ok()?.flatten();
        versions.max_by_key(|version| version.metadata().and_then(|facts| facts.modified()).ok()).map(|one| one.path())
    };
    (newest(), None)
}
