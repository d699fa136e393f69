//! Random steps, against a plain model of where each name should lead.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use skillhold_model::SkillFile;
use skillhold_model::capability::{BundleManifest, Criterion, Lineage};

use super::{Kitchen, LIST};
use crate::bundle::BuildShape;
use crate::bundle::lifecycle::{CapabilityEdit, LifecycleStep};

/// Capabilities are numbered as they come to be.
#[derive(Debug)]
struct PlainModel {
    slugs: Vec<String>,
    /// What each retired one has become. Nothing, if it is only deprecated.
    retired: BTreeMap<usize, Vec<usize>>,
    names: BTreeMap<String, usize>,
}

impl PlainModel {
    fn issue(&mut self, slug: &str) -> usize {
        self.names.extend([slug.to_owned(), format!("cap.kitchen.{slug}")].map(|name| (name, self.slugs.len())));
        self.slugs.push(slug.to_owned());
        self.slugs.len() - 1
    }

    fn ends(&self, at: usize) -> BTreeSet<&str> {
        match self.retired.get(&at) {
            Some(next) if !next.is_empty() => next.iter().flat_map(|next| self.ends(*next)).collect(),
            _ => [&*self.slugs[at]].into(),
        }
    }

    /// A step that is allowed now, with the model already past it.
    fn step(&mut self, (kind, first, second): (u8, usize, usize)) -> LifecycleStep {
        let active = Vec::from_iter((0..self.slugs.len()).filter(|at| !self.retired.contains_key(at)));
        let one = active[first % active.len()];
        let other = active[second % active.len()];
        // Any of its names will do.
        let names = Vec::from_iter(self.names.iter().filter(|(_, at)| **at == one).map(|(name, _)| name.clone()));
        let capability = names[second % names.len()].clone();
        let second = self.slugs[other].clone();
        let new = format!("n{}", self.names.len());
        match kind {
            0 => {
                self.names.insert(new.clone(), one);
                self.slugs[one].clone_from(&new);
                LifecycleStep::Revise(
                    capability,
                    Box::new(CapabilityEdit { slug: Some(new), ..CapabilityEdit::default() }),
                )
            }
            1 => {
                let into = vec![format!("{new}-a"), format!("{new}-b")];
                let parts = into.iter().map(|slug| self.issue(slug)).collect();
                self.retired.insert(one, parts);
                LifecycleStep::Split { capability, into }
            }
            2 if one != other => {
                let whole = self.issue(&new);
                self.retired.extend([(one, vec![whole]), (other, vec![whole])]);
                LifecycleStep::Merge { capabilities: vec![capability, second], into: new }
            }
            3 | 4 if one != other => {
                self.retired.insert(one, vec![other]);
                if kind == 3 {
                    LifecycleStep::Merge { capabilities: vec![capability], into: second }
                } else {
                    LifecycleStep::Deprecate { capability, by: Some(second) }
                }
            }
            5 if active.len() > 1 => {
                self.retired.insert(one, Vec::new());
                LifecycleStep::Deprecate { capability, by: None }
            }
            6 => LifecycleStep::Promote { capability, passed: Criterion::ALL.into() },
            7 => LifecycleStep::Demote { capability },
            _ => {
                let title = Some(format!("{new}: \"a\" | #b"));
                let intents = vec![format!("- {new}, [yes]")];
                LifecycleStep::Revise(
                    capability,
                    Box::new(CapabilityEdit { title, intents, ..CapabilityEdit::default() }),
                )
            }
        }
    }
}

/// The same bundle as people and their tools write it.
fn written(style: u8) -> Kitchen {
    let mut kitchen = Kitchen::new().edit(LIST, "promotion_budget: 3", "promotion_budget: 30");
    kitchen = kitchen.with("bread", "also_read:\n  - soup  # Goes well.\n  # Or:\n  - tea\nowner: me");
    kitchen = kitchen.with("soup", "also_read: [ tea,bread ]\naliases: []\nmerged_into:\nsplit_into: []  # None.");
    kitchen = kitchen.with("tea", "also_read:\n- soup").edit("cards/tea.md", "About B.", "See [soup](soup.md).");
    let list = kitchen.0[LIST].clone();
    let list = match style {
        0 => list,
        1 => format!("\u{feff}{}", list.replace('\n', "\r\n")),
        2 => {
            let (head, items) = list.split_once("capabilities:").unwrap();
            let items = items
                .replace("\n  ", "\n")
                .replace("title: ", "title: >-\n    ")
                .replace("\n  importance:", "\n\n  # How much.\n  importance:");
            format!("{head}capabilities:{items}# The end.\nnotes: last")
        }
        _ => {
            let book = json!({ "title": "Kitchen" });
            let entry = json!({ "name": "kitchen", "description": "Cooking." });
            let capabilities = kitchen.bundle().capabilities;
            let all = json!({
                "schema_version": 1, "bundle_id": "bundle.kitchen", "book": book, "entry": entry,
                "promotion_budget": 30, "capabilities": capabilities,
            });
            format!("{all:#}")
        }
    };
    kitchen.0.insert(LIST.into(), list);
    kitchen
}

fn comments(kitchen: &Kitchen) -> Vec<String> {
    kitchen.0[LIST].lines().filter_map(|line| Some(line.split_once("# ")?.1.to_owned())).collect()
}

proptest! {
    #![proptest_config(Config {
        cases: 96,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn every_name_ever_issued_still_resolves(
        style in 0_u8..4,
        steps in prop::collection::vec((0_u8..9, 0_usize..64, 0_usize..64), 1..12),
    ) {
        let mut model = PlainModel { slugs: Vec::new(), retired: BTreeMap::new(), names: BTreeMap::new() };
        ["bread", "soup", "tea"].into_iter().for_each(|slug| _ = model.issue(slug));
        let mut kitchen = written(style).built();
        let first = comments(&kitchen);
        for step in steps {
            let step = model.step(step);
            let outcome = kitchen.bundle().step(&step);
            kitchen.apply(outcome.map_err(|error| TestCaseError::fail(format!("{step:?}: {error}")))?.edits);
            let findings = kitchen.findings().into_iter().filter(|one| one.rule != crate::CheckRule::Collision);
            prop_assert_eq!(Vec::from_iter(findings), [], "{:?}", step);
            kitchen = kitchen.built();

            // By what is shipped, since that is all that a user has.
            let mut build = kitchen.bundle().compile(BuildShape::Pack).unwrap();
            let skill = build.skills.remove(&"kitchen".parse().unwrap()).unwrap();
            let file = SkillFile::parse(&skill.bytes("SKILL.md").unwrap().unwrap()).unwrap();
            let shipped = BundleManifest::of(&file, |path| skill.bytes(path)).unwrap().unwrap().capabilities;
            for (name, at) in &model.names {
                let ends = Lineage::of(&shipped).resolve(name);
                let slugs = BTreeSet::from_iter(ends.iter().map(|end| end.slug.as_str()));
                prop_assert_eq!(slugs, model.ends(*at), "{}", name);
                prop_assert!(ends.iter().all(|end| skill.files.contains_key(&*end.compiled_card().unwrap())));
            }
        }
        let list = &kitchen.0[LIST];
        prop_assert_eq!(comments(&kitchen), first);
        prop_assert_eq!(list.contains("owner: me"), style < 3);
        prop_assert_eq!(list.matches("\r\n").count(), if style == 1 { list.matches('\n').count() } else { 0 });
        prop_assert!(style < 3 || serde_json::from_str::<serde_json::Value>(list).is_ok(), "{}", list);
        // The contract has no null for a list.
        let root = kitchen.bundle().root;
        let capabilities = root.get("capabilities").unwrap().items().unwrap();
        let mut lists = capabilities.iter().filter_map(|one| one.get("also_read"));
        prop_assert!(lists.all(|list| list.items().is_some()));
    }
}

fn refusal(kitchen: &Kitchen, step: &LifecycleStep) -> String {
    kitchen.bundle().step(step).unwrap_err().to_string()
}

#[test]
fn a_step_that_would_break_a_rule_says_which() {
    let kitchen = Kitchen::new().with("soup", "status: merged\nmerged_into: tea");
    let renamed = |slug: &str| {
        LifecycleStep::Revise(
            "bread".into(),
            Box::new(CapabilityEdit { slug: Some(slug.into()), ..CapabilityEdit::default() }),
        )
    };
    let retitled = LifecycleStep::Revise(
        "bread".into(),
        Box::new(CapabilityEdit { title: Some("x".into()), ..CapabilityEdit::default() }),
    );
    for (step, cause) in [
        (renamed("soup"), "taken by cap.kitchen.soup"),
        (renamed("A b"), "not a slug"),
        (retitled, "at least 2 characters"),
        (LifecycleStep::Split { capability: "soup".into(), into: vec!["a".into(), "b".into()] }, "merged already"),
        (LifecycleStep::Split { capability: "tea".into(), into: vec!["a".into(), "a".into()] }, "at least two"),
        (LifecycleStep::Merge { capabilities: vec!["tea".into()], into: "tea".into() }, "at least two"),
        (LifecycleStep::Deprecate { capability: "tea".into(), by: Some("tea".into()) }, "itself"),
        (LifecycleStep::Demote { capability: "stew".into() }, "no capability `stew`"),
    ] {
        assert!(refusal(&kitchen, &step).contains(cause), "{}", refusal(&kitchen, &step));
    }
}

#[test]
fn importance_decides_who_keeps_a_place_within_the_budget() {
    let full = Kitchen::new().promoted("bread").promoted("soup");
    let promote = LifecycleStep::Promote { capability: "tea".into(), passed: Criterion::ALL.into() };
    assert!(refusal(&full, &promote).contains("budget of 3 is full"));
    let mut kitchen = full.edit(LIST, "importance: medium", "importance: low");
    kitchen.apply(kitchen.bundle().step(&promote).unwrap().edits);
    assert_eq!(Vec::from_iter(kitchen.bundle().capabilities.iter().map(|one| one.is_promoted())), [false, true, true]);
}

#[test]
fn a_value_that_an_anchor_shares_is_never_changed_for_the_others() {
    let shared = Kitchen::new().edit(LIST, "[make bread]", "&all [cook]").edit(LIST, "[make soup]", "*all");
    let more = |slug: &str| {
        LifecycleStep::Revise(
            slug.into(),
            Box::new(CapabilityEdit { intents: vec!["eat".into()], ..CapabilityEdit::default() }),
        )
    };
    assert!(refusal(&shared, &more("bread")).contains("anchor"));
    let mut kitchen = shared.clone();
    kitchen.apply(shared.bundle().step(&more("soup")).unwrap().edits);
    assert_eq!(Vec::from_iter(kitchen.bundle().capabilities.iter().map(|one| one.intents.len())), [1, 2, 1]);
}
