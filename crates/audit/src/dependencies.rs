//! The packages that a skill's manifests, locks, scripts and install lines name.

use std::collections::BTreeMap;
use std::iter::repeat;

use serde::Deserialize;
use serde_json::value::RawValue;
use skillhold_model::risk::{Ecosystem, Severity};
use skillhold_model::{RelPath, Result};
use toml_edit::{Document, Item, TableLike};

use crate::code::{self, Language};
use crate::requirement::{npm, pip};
use crate::scan::{Dependency, ScanState, Setting};
use crate::source::SourceText;
use crate::{AuditRule, js_locks};

const LOCKS: [&str; 6] =
    ["package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "uv.lock", "poetry.lock"];
const MOST_LOCK_DEPTH: usize = 16;
const NPM_LISTS: [&str; 3] = ["dependencies", "devDependencies", "optionalDependencies"];

/// A lock settles what the manifest beside it leaves open. `admits` says whether a requirement admits a pin:
/// where it does not, the lock is stale, and an install follows the manifest.
pub fn prefer_locked(all: &mut Vec<Dependency>, admits: impl Fn(Ecosystem, &str, &str) -> bool) {
    let key = |one: &Dependency| (one.file.parent(), one.ecosystem, one.ecosystem.normalised(&one.name));
    let mut locked = BTreeMap::<_, Vec<String>>::new();
    for one in all.iter().filter(|one| LOCKS.contains(&one.file.file_name())) {
        locked.entry(key(one)).or_default().push(one.requirement.clone());
    }
    all.retain(|one| {
        let mut pins = locked.get(&key(one)).into_iter().flatten();
        !["package.json", "pyproject.toml"].contains(&one.file.file_name())
            || !pins.any(|pin| admits(one.ecosystem, &one.requirement, pin))
    });
}

/// Whether `path` is a manifest or a lock.
pub(crate) fn read(path: &RelPath, source: &SourceText<'_>, scan: &mut ScanState) -> bool {
    let read = match path.file_name().to_lowercase().as_str() {
        "package.json" | "package-lock.json" | "npm-shrinkwrap.json" => of_npm(source, scan),
        "pyproject.toml" | "uv.lock" | "poetry.lock" => of_toml(source.text, &|offset| source.line(offset), scan),
        "yarn.lock" => return take_locked(js_locks::yarn(source.text), scan),
        "pnpm-lock.yaml" => return take_locked(js_locks::pnpm(source.text), scan),
        "bun.lock" | "pipfile.lock" => {
            scan.skipped(Severity::Low, "the packages in this kind of lock are not read");
            Some(())
        }
        name if name.ends_with(".txt") || name.ends_with(".in") => {
            if path.as_str().to_lowercase().contains("requirements") || has_only_requirements(source.text) {
                of_pip(source.text, scan);
            }
            // It may as well be a page of prose.
            return false;
        }
        _ => return false,
    };
    if read.is_none() {
        scan.turn_to(Setting::Script, 1);
        scan.flag(AuditRule::NotInspected, "it does not parse, so its packages are not known");
    }
    true
}

/// Always true: a lock that cannot be read is still a lock.
fn take_locked(releases: Result<Vec<js_locks::LockedRelease>>, scan: &mut ScanState) -> bool {
    match releases {
        Ok(releases) => {
            for release in releases {
                scan.turn_to(Setting::Script, release.line);
                npm(&format!("{}@{}", release.name, release.version), scan);
            }
        }
        Err(error) => {
            scan.turn_to(Setting::Script, error.line.unwrap_or(1));
            scan.flag(AuditRule::NotInspected, format!("{}, so its packages are not known", error.message));
        }
    }
    true
}

/// A file of any name can be brought in with `-r`.
fn has_only_requirements(text: &str) -> bool {
    let text = text.replace("\\\n", "");
    let lines = || text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', '-']));
    let is_pinned = |line: &str| line.split_once(['=', '>']).is_some_and(|(name, _)| !name.trim().contains(' '));
    lines().all(|line| is_pinned(line) || !line.contains(' ')) && lines().any(|line| line.contains("=="))
}

fn of_pip(text: &str, scan: &mut ScanState) {
    let mut lines = (1..).zip(text.lines());
    while let Some((number, line)) = lines.next() {
        let mut whole = line.to_owned();
        while whole.ends_with('\\') {
            whole.pop();
            whole += lines.next().map_or("", |(_, more)| more);
        }
        scan.look_at((number, number));
        pip(&whole, scan);
    }
}

/// A script's own list, by PEP 723.
pub(crate) fn inline_metadata(source: &SourceText<'_>, scan: &mut ScanState) {
    let Some(start) = source.text.find("# /// script") else { return };
    let lines = source.slice(start..source.text.len()).lines().skip(1).take_while(|line| line.trim_end() != "# ///");
    let toml = Vec::from_iter(lines.map_while(|line| line.strip_prefix('#'))).join("\n");
    of_toml(&toml, &|offset| source.line(start) + skillhold_model::text::line_at(&toml, offset), scan);
}

fn of_toml(text: &str, line: &dyn Fn(usize) -> usize, scan: &mut ScanState) -> Option<()> {
    let document = Document::parse(text).ok()?;
    let at = |path: &str| path.split('.').try_fold(document.as_item(), |item, key| item.get(key));
    let values = |path| at(path).and_then(Item::as_table_like).into_iter().flat_map(TableLike::iter);
    let mut take = |span: Option<std::ops::Range<usize>>, requirement: &str| {
        let line = line(span.unwrap_or_default().start);
        scan.look_at((line, line));
        pip(requirement, scan);
    };
    let lists = ["dependencies", "project.dependencies", "build-system.requires", "tool.uv.dev-dependencies"];
    let groups = ["project.optional-dependencies", "dependency-groups"].into_iter().flat_map(values);
    let lists = lists.into_iter().filter_map(at).chain(groups.map(|(_, list)| list));
    for entry in lists.filter_map(Item::as_array).flatten() {
        take(entry.span(), entry.as_str().unwrap_or_default());
    }
    let groups = values("tool.poetry.group").filter_map(|(_, group)| group.get("dependencies")?.as_table_like());
    let declared = values("tool.poetry.dependencies").chain(groups.flat_map(TableLike::iter));
    for (name, item) in declared.filter(|(name, _)| *name != "python") {
        if let Some(version) = item.as_str().or_else(|| item.get("version")?.as_str()) {
            take(item.span(), &format!("{name}{}", of_poetry(version.trim())));
        }
    }
    for package in at("package").and_then(Item::as_array_of_tables).into_iter().flatten() {
        let is_local =
            package.get("source").is_some_and(|source| source.get("registry").is_none() && source.get("url").is_none());
        if !is_local
            && let Some((name, version)) = package.get("name").zip(package.get("version").and_then(Item::as_str))
        {
            take(name.span(), &format!("{}=={version}", name.as_str().unwrap_or_default()));
        }
    }
    Some(())
}

/// Poetry's carets, tildes and bare versions, as PEP 440 spells them.
fn of_poetry(version: &str) -> String {
    let floor = version.trim_start_matches(['^', '~']);
    let parts = Vec::from_iter(floor.split('.'));
    let fixed = match version.chars().next() {
        Some('^') => parts.iter().position(|part| *part != "0").map_or(parts.len(), |at| at + 1),
        Some('~') if !floor.starts_with('=') => 2,
        Some('*') => return String::new(),
        Some('0'..='9') => return format!("=={version}"),
        _ => return version.to_owned(),
    };
    format!(">={floor},=={}.*", Vec::from_iter(parts.into_iter().take(fixed)).join("."))
}

type Entries<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct LockedPackage<'a> {
    name: Option<String>,
    version: String,
    #[serde(borrow)]
    dependencies: Entries<'a>,
}

fn of_npm(source: &SourceText<'_>, scan: &mut ScanState) -> Option<()> {
    let top: Entries<'_> = serde_json::from_str(source.text).ok()?;
    let entries =
        |key| top.get(key).and_then(|raw| serde_json::from_str::<Entries<'_>>(raw.get()).ok()).unwrap_or_default();
    let line = |raw: &RawValue| source.line(raw.get().as_ptr().addr() - source.text.as_ptr().addr());
    let installed = |(path, raw): (String, _)| Some((path.rsplit_once("node_modules/")?.1.to_owned(), raw));
    let mut pending = match top.contains_key("packages") {
        true => Vec::from_iter(entries("packages").into_iter().filter_map(installed).zip(repeat(0))),
        false => Vec::from_iter(NPM_LISTS.into_iter().flat_map(entries).zip(repeat(0))),
    };
    while let Some(((name, raw), depth)) = pending.pop() {
        // Each level is parsed anew, so the depth multiplies the work.
        if depth >= MOST_LOCK_DEPTH {
            return None;
        }
        scan.turn_to(Setting::Script, line(raw));
        if let Ok(range) = serde_json::from_str::<String>(raw.get()) {
            npm(&format!("{name}@{range}"), scan);
        } else if let Ok(locked) = serde_json::from_str::<LockedPackage<'_>>(raw.get())
            && !locked.version.is_empty()
        {
            npm(&format!("{}@{}", locked.name.unwrap_or(name), locked.version), scan);
            // The first format of lock nests its packages. The later ones list only ranges here.
            let inner = locked.dependencies.into_iter().filter(|(_, raw)| raw.get().starts_with('{'));
            pending.extend(inner.map(|entry| (entry, depth + 1)));
        }
    }
    for raw in entries("scripts").into_values() {
        scan.turn_to(Setting::Script, line(raw));
        code::read_string(Language::Shell, &serde_json::from_str::<String>(raw.get()).unwrap_or_default(), scan);
    }
    Some(())
}
