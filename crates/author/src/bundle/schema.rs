//! Reads `verified.yaml` by the contract, and reports every error with its line and its fix.

use std::fmt::Display;

use rayon::prelude::*;
use skillhold_model::capability::{
    BUNDLE_FILE, Capability, CapabilityDestination, CapabilityStatus, Criterion, Frontmatter, Importance, Promotion,
    PromotionGate, SourceEvidence, is_slug, is_word,
};
use skillhold_model::text::{Saved, some_of};
use skillhold_model::yaml::{Dialect, YamlNode};
use skillhold_model::{Code, Error, Result, SkillName, did_you_mean, err, limits};

use super::card::CardFile;
use super::{Bundle, BundleLanguage, EntryPoint, Header, place};
use crate::spec::name_fault;
use crate::{CheckFinding, CheckRule, FileTree};

const YAML: Dialect = Dialect { subject: "the file", code: Code::BadBundle, aliases: limits::BUNDLE_BYTES };
const USUAL_BUDGET: u64 = 8;
const TOP_KEYS: [&str; 7] =
    ["schema_version", "bundle_id", "book", "entry", "router_entry", "promotion_budget", "capabilities"];
const ENTRY_KEYS: [&str; 5] = ["name", "description", "core_principles", "out_of_scope", "stop_conditions"];
/// In the order in which they are written.
#[rustfmt::skip]
pub(super) const KEYS: [&str; 19] = [
    "capability_id", "revision", "status", "aliases", "supersedes", "merged_into", "split_into", "slug", "title",
    "importance", "importance_rationale", "one_liner", "intents", "keywords", "also_read", "card", "frontmatter",
    "source_evidence", "promotion",
];
pub(super) const EVIDENCE_KEYS: [&str; 4] = ["source_id", "version_id", "location", "chunk_ids"];
pub(super) const PROMOTION_KEYS: [&str; 3] = ["destination", "gate", "notes"];

pub(super) fn read(tree: FileTree) -> Result<Bundle, Vec<CheckFinding>> {
    let (saved, root) =
        parse(&tree).map_err(|error| vec![CheckRule::Schema.of(BUNDLE_FILE, error, "fix the YAML at this line")])?;
    interpret(tree, saved, root)
}

/// The bundle in `tree`, whose file has the text `saved` and the values `root`.
pub(super) fn interpret(tree: FileTree, saved: Saved, root: YamlNode) -> Result<Bundle, Vec<CheckFinding>> {
    let mut reader = SchemaReader::default();
    let top = reader.top(&root);
    let mut findings = reader.findings;
    let nodes = root.get("capabilities").and_then(YamlNode::items).unwrap_or_default();
    let read = nodes.par_iter().map(|node| {
        let mut reader = SchemaReader::default();
        (reader.capability(node), reader.findings)
    });
    let (capabilities, faults): (Vec<_>, Vec<_>) = read.unzip();
    findings.extend(faults.into_iter().flatten());
    let both = top.zip(capabilities.into_iter().collect::<Option<Vec<_>>>());
    let Some(((id, language, header), capabilities)) = both.filter(|_| !findings.iter().any(CheckFinding::is_error))
    else {
        return Err(findings);
    };

    let cards =
        capabilities.par_iter().map(|one| one.compiled_card().map(|_| CardFile::read(&tree, &one.card))).collect();
    let texts = capabilities.iter().flat_map(|one| [&one.title, &one.one_liner]).chain([&header.entry.description]);
    let language = language.unwrap_or_else(|| BundleLanguage::of(texts));
    Ok(Bundle { id, header, language, capabilities, cards, tree, saved, root, warnings: findings })
}

pub(super) fn parse(tree: &FileTree) -> Result<(Saved, YamlNode)> {
    let missing = || err!(NotFound, "there is no such file").hint("`skillhold bundle new DIR` starts a bundle");
    let saved = Saved::read(&tree.get(BUNDLE_FILE).ok_or_else(missing)?.bytes(limits::BUNDLE_BYTES)?, Code::BadBundle)?;
    if let Some(line) = saved.conflict_line() {
        return Err(Error::conflict_markers(Code::BadBundle, line));
    }
    let root = YAML.parse(&saved.text).map_err(|error| {
        let line = error.line.and_then(|line| saved.text.lines().nth(line.saturating_sub(1))).unwrap_or_default();
        // A key with a no-break space after it swallows the next line, where the fault then shows.
        let is_glued = saved.text.lines().take(error.line.unwrap_or(0)).any(|line| line.contains(":\u{a0}"));
        let hint = if is_glued { "replace the no-break space after a `:` with a plain one" } else { syntax_hint(line) };
        error.or_hint(hint)
    })?;
    Ok((saved, root))
}

fn syntax_hint(line: &str) -> &'static str {
    let margin = line.split(|c: char| !c.is_whitespace()).next().unwrap_or_default();
    let value = line.split_once(": ").map_or(line.trim_start().trim_start_matches("- "), |(_, value)| value.trim());
    if margin.contains(|c| c != ' ') {
        "indent with plain spaces"
    } else if line.starts_with("```") {
        "remove the Markdown fence around the file"
    } else if value.contains(": ") || value.ends_with(':') || value.starts_with(|c: char| c.is_ascii_punctuation()) {
        "put the whole text in single quotes, and double any `'` inside it"
    } else {
        "check its indentation, and that each key has `: ` after it"
    }
}

/// Each method gives `None` for a value that is absent or wrong, and has then said why if it matters.
#[derive(Default)]
struct SchemaReader {
    findings: Vec<CheckFinding>,
}

/// A key with nothing after it is as good as left out.
fn given<'n>(map: &'n YamlNode, key: &str) -> Option<&'n YamlNode> {
    map.get(key).filter(|node| !node.typed().is_some_and(|value| value.is_null()))
}

/// A text or a list of them as one text, for a key of which the contract says nothing.
pub(super) fn joined_text(map: &YamlNode, key: &str) -> Option<String> {
    Some(given(map, key)?.texts().join(" ")).filter(|text| !text.is_empty())
}

impl SchemaReader {
    fn fault<T>(&mut self, node: &YamlNode, message: String, hint: impl Into<String>) -> Option<T> {
        self.findings.push(CheckRule::Schema.at(place(node, &[]), message, hint));
        None
    }

    fn required<'n>(&mut self, map: &'n YamlNode, key: &str, example: &str) -> Option<&'n YamlNode> {
        given(map, key).or_else(|| {
            let hint = format!("add it, as in `{key}: {example}`");
            self.fault(map.get(key).unwrap_or(map), format!("`{key}` is missing"), hint)
        })
    }

    /// The contract lets other keys pass, so one is reported only where it looks like a typo.
    fn map<'n>(&mut self, node: &'n YamlNode, what: &str, known: &[&str]) -> Option<&'n YamlNode> {
        if !node.is_map() {
            let hint = format!("give it keys, such as {}", some_of(known, 3));
            return self.fault(node, format!("{what} must be a map"), hint);
        }
        for (key, value) in node.entries().filter(|(key, _)| !known.contains(key)) {
            let meant = did_you_mean(key, known.iter().copied().filter(|known| node.get(known).is_none()));
            let warning =
                |hint| CheckRule::Schema.at(place(value, &[]), format!("nothing reads the key `{key}`"), hint);
            self.findings.extend(meant.map(|hint| warning(hint).warning()));
        }
        Some(node)
    }

    fn text(&mut self, node: &YamlNode, key: &str) -> Option<String> {
        let Some(text) = node.text().filter(|_| node.typed().is_none()) else {
            let hint = if node.is_map() { "put it in quotes, since `: ` starts a map" } else { "put it in quotes" };
            return self.fault(node, format!("`{key}` must be text"), hint);
        };
        if !node.is_sure_text() && text.contains(char::is_alphabetic) && text.contains(' ') {
            let message = format!("`{key}` ends at a `#`, which starts a comment");
            self.findings.push(CheckRule::Schema.at(place(node, &[]), message, "put it in quotes").warning());
        }
        Some(text.trim().to_owned())
    }

    fn optional_text(&mut self, map: &YamlNode, key: &str) -> Option<String> {
        self.text(given(map, key)?, key)
    }

    /// A required text, and what `parse` makes of it.
    fn parsed<T>(
        &mut self,
        map: &YamlNode,
        key: &str,
        example: &str,
        parse: impl Fn(String) -> Result<T, String>,
    ) -> Option<T> {
        let node = self.required(map, key, example)?;
        let parsed = parse(self.text(node, key)?);
        parsed.map_or_else(|why| self.fault(node, format!("`{key}` {why}"), format!("write it like `{example}`")), Some)
    }

    fn long_text(&mut self, map: &YamlNode, key: &str, least: usize, example: &str) -> Option<String> {
        let why = || if least == 1 { "is empty".to_owned() } else { format!("must have at least {least} characters") };
        self.parsed(map, key, example, |text| if text.chars().count() >= least { Ok(text) } else { Err(why()) })
    }

    fn choice<T: Display + Copy>(&mut self, map: &YamlNode, key: &str, all: &[T]) -> Option<T> {
        let node = self.required(map, key, &some_of(all.first(), 1))?;
        let found = all.iter().copied().find(|one| node.text() == Some(&one.to_string()));
        found.or_else(|| {
            let message = format!("`{key}` cannot be `{}`", node.text().unwrap_or("that"));
            self.fault(node, message, format!("write one of {}", some_of(all, 9)))
        })
    }

    fn number(&mut self, node: &YamlNode, key: &str) -> Option<u64> {
        match node.typed().and_then(|value| value.as_f64()) {
            Some(number) if number >= 1.0 && number.fract() == 0.0 => Some(number as u64),
            _ => self.fault(node, format!("`{key}` must be a whole number from 1"), "write it with no quotes"),
        }
    }

    fn list<'n>(&mut self, map: &'n YamlNode, key: &str) -> &'n [YamlNode] {
        let Some(node) = given(map, key) else { return &[] };
        let hint = "put each item on a line of its own, after `- `";
        node.items().or_else(|| self.fault(node, format!("`{key}` must be a list"), hint)).unwrap_or_default()
    }

    fn texts(&mut self, map: &YamlNode, key: &str) -> Vec<String> {
        self.list(map, key).iter().filter_map(|item| self.text(item, key)).collect()
    }

    fn some_texts(&mut self, map: &YamlNode, key: &str, example: &str) -> Vec<String> {
        if let Some(empty) = self.required(map, key, example).filter(|node| node.items().is_some_and(<[_]>::is_empty)) {
            self.fault::<()>(empty, format!("`{key}` is empty"), format!("give at least one, as in `{example}`"));
        }
        self.texts(map, key)
    }

    fn top(&mut self, root: &YamlNode) -> Option<(String, Option<BundleLanguage>, Header)> {
        self.map(root, "the file", &TOP_KEYS)?;
        let version = self.required(root, "schema_version", "1");
        if let Some(node) =
            version.filter(|node| self.number(node, "schema_version").is_some_and(|version| version > 1))
        {
            return self.fault(node, "this Skillhold reads only `schema_version` 1".into(), "upgrade Skillhold");
        }
        let is_id = |id: &String| id.strip_prefix("bundle.").is_some_and(|name| name.split('.').all(is_word));
        let id = self.parsed(root, "bundle_id", "bundle.on-call", |id| {
            Some(id).filter(is_id).ok_or("must be `bundle.` and a name".into())
        });
        let book =
            self.required(root, "book", "{title: The handbook}").and_then(|book| self.map(book, "`book`", &["title"]));
        let title = book.and_then(|book| self.long_text(book, "title", 1, "The handbook"));
        let language = book.and_then(|book| book.get("language")?.text()?.parse().ok());

        let node = self.required(root, "entry", "{name: on-call, description: When to use it}");
        let node = node.and_then(|node| self.map(node, "`entry`", &ENTRY_KEYS));
        let entry = node.and_then(|node| self.entry_point(node));
        let [principles, out_of_scope, stop_conditions] = ["core_principles", "out_of_scope", "stop_conditions"]
            .map(|key| node.map(|node| self.texts(node, key)).unwrap_or_default());
        let router = match given(root, "router_entry") {
            Some(node) => {
                self.map(node, "`router_entry`", &["name", "description"]).and_then(|node| self.entry_point(node))
            }
            None => entry.clone(),
        };
        let budget =
            given(root, "promotion_budget").map_or(Some(USUAL_BUDGET), |node| self.number(node, "promotion_budget"));
        self.required(root, "capabilities", "[]");
        self.list(root, "capabilities");
        let budget = budget? as usize;
        let header =
            Header { title: title?, entry: entry?, router: router?, principles, out_of_scope, stop_conditions, budget };
        Some((id?, language, header))
    }

    fn entry_point(&mut self, node: &YamlNode) -> Option<EntryPoint> {
        let name = self.parsed(node, "name", "on-call", |name| match name_fault(&name) {
            None => name.parse::<SkillName>().map_err(|error| error.message),
            Some(why) => Err(why.to_owned()),
        });
        let description = self.long_text(node, "description", 1, "What it covers, and when to use it");
        Some(EntryPoint { name: name?, description: description? })
    }

    fn capability(&mut self, node: &YamlNode) -> Option<Capability> {
        self.map(node, "a capability", &KEYS)?;
        let must = |what: &str| format!("must be {what}");
        let id = self.parsed(node, "capability_id", "cap.on-call.triage", |id| {
            id.parse().map_err(|_| must("`cap.DOMAIN.NAME`, in a-z, 0-9 and hyphens"))
        });
        let revision = self.required(node, "revision", "1").and_then(|node| self.number(node, "revision"));
        let status = self.choice(node, "status", &CapabilityStatus::ALL);
        let slug = self.parsed(node, "slug", "first-response", |slug| {
            slug.parse().ok().filter(|_| is_slug(&slug)).ok_or_else(|| must("words of a-z and 0-9 with single hyphens"))
        });
        let title = self.long_text(node, "title", 2, "First response");
        let importance = self.choice(node, "importance", &Importance::ALL);
        let rationale = self.long_text(node, "importance_rationale", 8, "Four other cards link to it");
        let one_liner = self.long_text(node, "one_liner", 4, "Stop the harm before you look for the cause");
        let is_card =
            |path: &String| path.strip_prefix("cards/").and_then(|name| name.strip_suffix(".md")).is_some_and(is_word);
        let card = self.parsed(node, "card", "cards/first-response.md", |path| {
            Some(path).filter(is_card).ok_or_else(|| must("a file in cards/, named in a-z, 0-9 and hyphens"))
        });
        let frontmatter =
            given(node, "frontmatter").and_then(|map| self.map(map, "`frontmatter`", &["description", "tags"]));
        let frontmatter = frontmatter.map(|map| Frontmatter {
            description: self.optional_text(map, "description"),
            tags: self.texts(map, "tags"),
            license: joined_text(map, "license"),
            compatibility: joined_text(map, "compatibility"),
            allowed_tools: joined_text(map, "allowed-tools"),
        });
        Some(Capability {
            aliases: self.texts(node, "aliases"),
            supersedes: self.texts(node, "supersedes"),
            merged_into: self.optional_text(node, "merged_into"),
            split_into: self.texts(node, "split_into"),
            intents: self.some_texts(node, "intents", "[respond to a page]"),
            keywords: self.some_texts(node, "keywords", "[pager]"),
            also_read: self.texts(node, "also_read"),
            frontmatter: frontmatter.unwrap_or_default(),
            source_evidence: self.list(node, "source_evidence").iter().filter_map(|item| self.evidence(item)).collect(),
            promotion: given(node, "promotion").and_then(|map| self.promotion(map)),
            id: id?,
            revision: revision?,
            status: status?,
            slug: slug?,
            title: title?,
            importance: importance?,
            importance_rationale: rationale?,
            one_liner: one_liner?,
            card: card?,
        })
    }

    fn evidence(&mut self, node: &YamlNode) -> Option<SourceEvidence> {
        self.map(node, "each item of `source_evidence`", &EVIDENCE_KEYS)?;
        Some(SourceEvidence {
            version_id: self.optional_text(node, "version_id"),
            location: self.optional_text(node, "location"),
            chunk_ids: self.texts(node, "chunk_ids"),
            source_id: self.long_text(node, "source_id", 0, "handbook")?,
        })
    }

    fn promotion(&mut self, node: &YamlNode) -> Option<Promotion> {
        self.map(node, "`promotion`", &PROMOTION_KEYS)?;
        let destinations = [CapabilityDestination::Router, CapabilityDestination::Promoted];
        Some(Promotion {
            gate: given(node, "gate").and_then(|gate| self.gate(gate)).unwrap_or_default(),
            notes: self.optional_text(node, "notes"),
            destination: self.choice(node, "destination", &destinations)?,
        })
    }

    fn gate(&mut self, node: &YamlNode) -> Option<PromotionGate> {
        let keys = Criterion::ALL.map(|criterion| criterion.to_string());
        self.map(node, "`gate`", &keys.each_ref().map(String::as_str))?;
        let answer = |(criterion, key): (Criterion, &String)| {
            let answer = given(node, key)?;
            // YAML 1.1, which most tools read, also has `yes` and `no`. In quotes they are text.
            match answer.text().filter(|_| !answer.is_sure_text()).map(str::to_lowercase).as_deref() {
                Some("true" | "yes" | "on") => Some((criterion, true)),
                Some("false" | "no" | "off") => Some((criterion, false)),
                _ => self.fault(answer, format!("`{key}` must be true or false"), "write it with no quotes"),
            }
        };
        Some(PromotionGate(Criterion::ALL.into_iter().zip(&keys).filter_map(answer).collect()))
    }
}
