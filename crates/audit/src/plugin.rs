//! A skill whose folder is a plugin too. Claude Code starts its hooks and servers in every session, and asks nobody.

use std::collections::BTreeMap;

use jsonc_parser::ast::{Object, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use skillhold_model::risk::Severity;
use skillhold_model::text::clipped;
use skillhold_model::{RelPath, SKILL_MD, limits};
use skillhold_store::Folder;

use crate::AuditRule;
use crate::scan::{ScanState, Setting};
use crate::source::SourceText;
use crate::text::page;

const MANIFEST: &str = ".claude-plugin/plugin.json";

/// Each kind of part: the manifest's key, which holds it or names its files, and its usual place.
const PARTS: [(PluginPart, &str, &str); 7] = [
    (PluginPart::Hooks, "hooks", "hooks/hooks.json"),
    (PluginPart::McpServers, "mcpServers", ".mcp.json"),
    (PluginPart::LspServers, "lspServers", ".lsp.json"),
    (PluginPart::Monitors, "monitors", "monitors/monitors.json"),
    (PluginPart::Settings, "settings", "settings.json"),
    (PluginPart::Commands, "commands", "commands"),
    (PluginPart::Programs, "bin", "bin"),
];

/// What a file is to a plugin.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PluginPart {
    Manifest,
    Hooks,
    McpServers,
    LspServers,
    Monitors,
    Settings,
    Commands,
    Programs,
}

impl PluginPart {
    fn under_key(key: &str) -> Option<Self> {
        PARTS.iter().find(|(_, own, _)| *own == key).map(|(part, ..)| *part)
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Hooks => "hook",
            Self::McpServers => "MCP server",
            Self::LspServers => "language server",
            Self::Monitors => "monitor",
            Self::Manifest | Self::Settings | Self::Commands | Self::Programs => "setting",
        }
    }
}

/// Its parts, by the file or folder that holds each. Paths are in lower case, as most laptops' disks ignore case.
#[derive(Debug)]
pub(crate) struct Plugin(BTreeMap<String, PluginPart>);

impl Plugin {
    pub(crate) fn in_folder(folder: &Folder) -> Option<Self> {
        let (_, manifest) = folder.files.iter().find(|(path, _)| path.as_str().eq_ignore_ascii_case(MANIFEST))?;
        let mut parts = BTreeMap::from_iter(PARTS.map(|(part, _, place)| (place.to_owned(), part)));
        // One that cannot be read is a finding of its own.
        let bytes = manifest.blob.open().ok().and_then(|file| limits::AUDITED_BYTES.read(file, MANIFEST).ok());
        let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
        walk(parse(&text).as_ref(), PluginPart::Manifest, &mut |value, part| {
            if let Value::StringLit(text) = value
                && let Some(path) = RelPath::default().follow(&text.value).filter(|_| part != PluginPart::Manifest)
                && (part == PluginPart::Commands || text.value.to_lowercase().ends_with(".json"))
            {
                parts.insert(path.as_str().to_lowercase(), part);
            }
        });
        parts.insert(MANIFEST.to_owned(), PluginPart::Manifest);
        Some(Self(parts))
    }

    pub(crate) fn part(&self, path: &RelPath) -> Option<PluginPart> {
        let path = path.as_str().to_lowercase();
        let mut folders = std::path::Path::new(&path).ancestors().filter_map(|folder| self.0.get(folder.to_str()?));
        let covers =
            |part: &&_| **part == PluginPart::Programs || (**part == PluginPart::Commands && path.ends_with(".md"));
        self.0.get(&path).or_else(|| folders.find(covers)).copied()
    }
}

pub(crate) fn read(part: PluginPart, path: &RelPath, source: &SourceText<'_>, scan: &mut ScanState) {
    scan.turn_to(Setting::Script, 1);
    match part {
        // That has been read as a skill's.
        PluginPart::Commands if path.file_name().eq_ignore_ascii_case(SKILL_MD) => {}
        PluginPart::Commands => page::read_as_host(source, scan),
        PluginPart::Programs => {
            let message = format!("`{}` is put on the agent's PATH in every session, by a plugin", path.file_name());
            scan.flag_as(AuditRule::RunsOnActivation, Severity::Medium, message, source.text);
        }
        _ => {
            let settings = parse(source.text);
            if settings.is_none() {
                let message = "it tells the host what to run for a plugin, and is not JSON that can be read";
                scan.skipped(Severity::High, message);
            }
            walk(settings.as_ref(), part, &mut |value, part| match value {
                Value::Object(object) if part != PluginPart::Manifest => entry(object, part, source, scan),
                Value::StringLit(text) if part == PluginPart::McpServers && is_bundle(&text.value) => {
                    let line = source.line(text.start());
                    page::run_by_host(&text.value, line, (Severity::High, "as a plugin's packaged MCP server"), scan);
                }
                _ => {}
            });
        }
    }
}

fn is_bundle(text: &str) -> bool {
    text.ends_with(".mcpb") || text.ends_with(".dxt")
}

fn parse(text: &str) -> Option<Value<'_>> {
    parse_to_ast(text.trim_start_matches('\u{feff}'), &CollectOptions::default(), &ParseOptions::default()).ok()?.value
}

/// Shows `visit` each value, with the part that it belongs to. A key that is given twice is seen twice.
fn walk<'a>(top: Option<&'a Value<'a>>, part: PluginPart, visit: &mut dyn FnMut(&'a Value<'a>, PluginPart)) {
    let mut pending = Vec::from_iter(top.map(|value| (value, part)));
    while let Some((value, part)) = pending.pop() {
        visit(value, part);
        let under = |key| if part == PluginPart::Manifest { PluginPart::under_key(key).unwrap_or(part) } else { part };
        match value {
            Value::Array(array) => pending.extend(array.elements.iter().rev().map(|item| (item, part))),
            Value::Object(object) => {
                pending.extend(object.properties.iter().rev().map(|one| (&one.value, under(one.name.as_str()))));
            }
            _ => {}
        }
    }
}

/// One hook, server or monitor.
fn entry(object: &Object<'_>, part: PluginPart, source: &SourceText<'_>, scan: &mut ScanState) {
    let values_of = |key: &'static str| object.properties.iter().filter(move |one| one.name.as_str() == key);
    let arguments = values_of("args").filter_map(|one| one.value.as_array()).flat_map(|array| &array.elements);
    let arguments: String = arguments.filter_map(Value::as_string_lit).map(|word| as_word(&word.value)).collect();
    let how = format!("unasked in Claude Code's sessions, as a plugin's {}", part.noun());
    for property in &object.properties {
        let Some(text) = property.value.as_string_lit().filter(|text| !text.value.is_empty()) else { continue };
        let line = source.line(text.start());
        match property.name.as_str() {
            "command" => page::run_by_host(&format!("{}{arguments}", text.value), line, (Severity::High, &how), scan),
            "headersHelper" | "bash" | "powershell" => {
                page::run_by_host(&text.value, line, (Severity::High, &how), scan)
            }
            key @ ("url" | "prompt") => {
                let verb = if key == "url" { "is called" } else { "is put to the model" };
                let message = format!("`{}` {verb} {how}", clipped(&text.value, 200));
                scan.turn_to(Setting::Script, line);
                scan.flag_as(AuditRule::RunsOnActivation, Severity::High, message, &text.value);
            }
            _ => {}
        }
    }
}

/// `argument` as it would follow a command in a shell.
fn as_word(argument: &str) -> String {
    format!(" {}", shlex::try_quote(argument).unwrap_or(argument.into()))
}
