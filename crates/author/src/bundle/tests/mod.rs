//! A small bundle in memory, and what is done to it.

mod compile;
mod lifecycle;
mod rules;

use std::collections::BTreeMap;

use skillhold_model::RelPath;
use skillhold_store::File;

use super::history::LastBuild;
use super::{Bundle, check};
use crate::{CheckFinding, FileEdits, FileTree, source};

const LIST: &str = "verified.yaml";
const SOURCE: &str = "# Bread\n\nKnead the dough until it is smooth, and don’t add flour.\n\n\
                      # Soup\n\nSalt the soup at the very end.\n\n# Tea\n\nNever pour boiling water on green tea.\n";

#[derive(Debug, Clone)]
struct Kitchen(BTreeMap<String, String>);

fn card(quotation: &str) -> String {
    let rest = ["I", "A1", "A2", "E", "B"].map(|mark| format!("\n## {mark} — x\n\nAbout {mark}.\n"));
    format!("## R — Reading\n\n> {quotation}\n>\n> — The book\n{}", rest.concat())
}

impl Kitchen {
    /// Three capabilities that quote an ingested source.
    fn new() -> Self {
        let mut kitchen = Self(BTreeMap::new());
        let chunks = kitchen.ingest(SOURCE);
        let mut list =
            "# The kitchen.\nschema_version: 1\nbundle_id: bundle.kitchen\nbook:\n  title: Kitchen\nentry:\n  \
                        name: kitchen\n  description: Cooking.\npromotion_budget: 3\ncapabilities:\n"
                .to_owned();
        for (slug, chunk) in ["bread", "soup", "tea"].into_iter().zip(chunks) {
            list += &format!(
                "  # On {slug}.\n  - capability_id: cap.kitchen.{slug}\n    revision: 1  # Of {slug}.\n    \
                 status: active\n    slug: {slug}\n    title: Make {slug}\n    importance: medium\n    \
                 importance_rationale: Readers ask for {slug}\n    \
                 one_liner: How {slug} is made\n    intents: [make {slug}]\n    keywords:\n      - {slug}\n    \
                 card: cards/{slug}.md\n    source_evidence:\n      - source_id: book\n        chunk_ids: [{}]\n",
                chunk.id
            );
            kitchen.0.insert(format!("cards/{slug}.md"), card(&chunk.text));
        }
        kitchen.0.insert(LIST.into(), list);
        kitchen
    }

    fn ingest(&mut self, text: &str) -> Vec<source::Chunk> {
        self.apply(source::ingest(&self.tree(), &"book".parse().unwrap(), "book.md", text.as_bytes()).unwrap().1);
        source::versions(&self.tree(), "book").unwrap().pop().unwrap().chunks
    }

    fn tree(&self) -> FileTree {
        let files = self.0.iter().map(|(path, text)| (RelPath::new(path).unwrap(), Some(File::plain(text.as_str()))));
        FileTree::default().with(&files.collect())
    }

    fn apply(&mut self, edits: FileEdits) {
        for (path, file) in edits {
            match file {
                Some(file) => self.0.insert(path.to_string(), String::from_utf8(file.blob.read().unwrap()).unwrap()),
                None => self.0.remove(path.as_str()),
            };
        }
    }

    /// Replaces the first `old`.
    #[track_caller]
    fn edit(mut self, path: &str, old: &str, new: &str) -> Self {
        assert!(self.0[path].contains(old), "no {old:?} in {path}");
        self.0.insert(path.into(), self.0[path].replacen(old, new, 1));
        self
    }

    /// Gives the capability `slug` more keys, and with `status` among them another status.
    fn with(self, slug: &str, keys: &str) -> Self {
        let lines = String::from_iter(keys.lines().map(|line| format!("    {line}\n")));
        let status = if keys.contains("status:") { "" } else { "    status: active\n" };
        self.edit(
            LIST,
            &format!("    status: active\n    slug: {slug}\n"),
            &format!("{lines}{status}    slug: {slug}\n"),
        )
    }

    fn promoted(self, slug: &str) -> Self {
        let gate =
            "{independent_intent: true, independent_contract: true, independent_run: true, independent_eval: true}";
        self.with(slug, &format!("promotion: {{destination: promoted, gate: {gate}}}"))
    }

    fn bundle(&self) -> Bundle {
        Bundle::read(self.tree()).unwrap()
    }

    fn built(mut self) -> Self {
        self.apply(LastBuild::of(&self.bundle()).edits().unwrap());
        self
    }

    fn findings(&self) -> Vec<CheckFinding> {
        check(self.tree()).findings
    }
}
