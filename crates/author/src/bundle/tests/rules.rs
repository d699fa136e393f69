//! An example that fails each rule, and the ways of writing that fail none.

use std::collections::BTreeSet;

use skillhold_model::capability::Criterion;

use super::{Kitchen, LIST, SOURCE, card};
use crate::bundle::check;
use crate::bundle::lifecycle::LifecycleStep;
use crate::{CheckRule, CheckSeverity};

const BREAD: &str = "cards/bread.md";
const KNEAD: &str = "Knead the dough until it is smooth, and don’t add flour.";

/// A bundle with one finding: of this rule, in this file, on the line with this text, with these
/// words in its message and its fix.
type Example = (Kitchen, CheckRule, &'static str, &'static str, &'static str, &'static str);

fn with_file(mut kitchen: Kitchen, path: &str, text: &str) -> Kitchen {
    kitchen.0.insert(path.into(), text.into());
    kitchen
}

#[rustfmt::skip]
fn errors() -> Vec<Example> {
    use CheckRule::*;
    let k = Kitchen::new;
    let list = |old, new: &str| k().edit(LIST, old, new);
    let bread = |old, new: &str| k().edit(BREAD, old, new);
    let merged = |into: &str| format!("status: merged\nmerged_into: {into}");
    let without_tea = |mut kitchen: Kitchen| {
        kitchen.0.insert(LIST.into(), kitchen.0[LIST].split("  # On tea").next().unwrap().into());
        kitchen
    };
    vec![
        (list("title: Make soup", "title: Soup: hot"), Schema, LIST, "Soup: hot", "not valid YAML", "quotes"),
        (list("schema_version: 1", "schema_version: 2"), Schema, LIST, "schema_version", "only", "upgrade"),
        (list("bundle.kitchen", "kitchen"), Schema, LIST, "bundle_id", "`bundle.`", "bundle.on-call"),
        (list("name: kitchen", "name: My Kitchen"), Schema, LIST, "My Kitchen", "capital", "on-call"),
        (list("cap.kitchen.soup", "cap.soup"), Schema, LIST, "cap.soup", "cap.DOMAIN.NAME", "cap.on-call.triage"),
        (list("revision: 1  # Of soup", "revision: 0  # Of soup"), Schema, LIST, "revision: 0", "from 1", "no quotes"),
        (k().with("soup", "status: retired"), Schema, LIST, "retired", "cannot be `retired`", "active, deprecated"),
        (list("slug: soup", "slug: so--up"), Schema, LIST, "so--up", "single hyphens", "first-response"),
        (list("title: Make soup", "title: 汤"), Schema, LIST, "汤", "at least 2", "like"),
        (list("Readers ask for soup", "Obvious"), Schema, LIST, "Obvious", "at least 8", "link to it"),
        (list("    one_liner: How soup is made\n", ""),
            Schema, LIST, "cap.kitchen.soup", "`one_liner` is missing", "add it"),
        (list("[make soup]", "[]"), Schema, LIST, "intents: []", "is empty", "at least one"),
        (list("[make soup]", "make soup"), Schema, LIST, "intents: make soup", "must be a list", "`- `"),
        (list("      - soup", "      - 2024"), Schema, LIST, "2024", "must be text", "quotes"),
        (list("cards/soup.md", "../soup.md"), Schema, LIST, "../soup.md", "in cards/", "cards/first"),
        (k().with("soup", "promotion: {gate: {}}"), Schema, LIST, "promotion: {", "`destination` is missing", "router"),
        (k().with("soup", "promotion:\n  destination: router\n  gate: {independent_run: 'true'}"),
            Schema, LIST, "gate:", "true or false", "no quotes"),
        (list("cap.kitchen.soup", "cap.kitchen.bread # again"),
            Unique, LIST, "# again", "already the id at line 12", "change one"),
        (list("slug: soup", "slug: bread # again"), Unique, LIST, "# again", "already the slug", "change one"),
        (k().with("soup", "aliases: [Bread]"), Unique, LIST, "[Bread]", "already the slug", "change one"),
        (k().with("soup", "aliases: [Old one]").with("tea", "aliases: [old-one]"),
            Unique, LIST, "[old-one]", "already the alias", "change one"),
        (k().with("soup", "also_read:\n  - tea\n  - braed"),
            Reference, LIST, "braed", "no capability", "did you mean `bread`"),
        (k().with("soup", "also_read: [soup]"), Reference, LIST, "also_read", "itself", "take it out"),
        (k().with("soup", &merged("cap.kitchen.stew")), Reference, LIST, "merged_into", "no capability", "cap.kitchen"),
        (k().with("soup", "status: split\nsplit_into: [tea, xyz]"),
            Reference, LIST, "split_into", "`xyz`", "id or the slug"),
        (k().with("soup", "supersedes: [cap.kitchen.tea]"), Reference, LIST, "supersedes", "still active", "deprecate"),
        (k().with("soup", &merged("tea")).with("bread", "supersedes: [soup]"),
            Reference, LIST, "supersedes", "merged into tea", "take it out"),
        (k().with("soup", &merged("tea")).with("tea", &merged("soup")),
            Cycle, LIST, "merged_into: tea", "soup -> tea -> soup", "active"),
        (k().with("soup", "status: merged"), Status, LIST, "status: merged", "no `merged_into`", "name what it became"),
        (k().with("soup", "status: split"), Status, LIST, "status: split", "no `split_into`", "name what it became"),
        (k().with("soup", "merged_into: tea"), Status, LIST, "merged_into", "is active", "status: merged"),
        (k().with("soup", "promotion: {destination: promoted}"),
            Gate, LIST, "promoted", "independent_intent", "destination: router"),
        (list("importance: medium", "importance: low").promoted("tea").promoted("soup").promoted("bread"),
            Budget, LIST, "promoted", "4 entry points", "least important: bread"),
        (list("Cooking.", &"x".repeat(1025)), Entry, LIST, "description", "1025 characters", "say only"),
        (list("name: kitchen", "name: soup").promoted("soup"), Entry, LIST, "slug: soup", "router's name", "--slug"),
        (list("cards/soup.md", "cards/stew.md"), Card, LIST, "stew", "there is no cards/stew.md", "write the card"),
        (bread("## R", "---\nname: bread\n---\n## R"), Card, BREAD, "---", "no frontmatter", "verified.yaml"),
        (bread("## A2 — x", "## Triggers"), Sections, BREAD, "", "no section A2", "`## A2 — …`"),
        (bread("About E.", ""), Sections, BREAD, "## E", "section E is empty", "steps"),
        (bread(KNEAD, &"word ".repeat(101)).edit(LIST, "source_id: book", "source_id: other"),
            Quotation, BREAD, "word word", "101 words", "`…`"),
        (bread(KNEAD, &"面".repeat(151)).edit(LIST, "source_id: book", "source_id: other"),
            Quotation, BREAD, "面面", "151 Chinese", "`…`"),
        (bread("don’t add", "do add"), Citation, BREAD, "Knead", "is not in what `bread` cites", "word for word"),
        (bread("Knead the dough", "nead the dough"), Citation, BREAD, "nead", "is not in", "word for word"),
        (bread(KNEAD, "add flour … Knead the dough"), Citation, BREAD, "Knead", "is not in", "word for word"),
        (bread(KNEAD, "[All my own]"), Citation, BREAD, "## R", "quotes nothing", "word for word"),
        (bread(KNEAD, "Knead the dough. — Chapter 1"),
            Citation, BREAD, "Knead", "from `chapter 1` on", "line of its own"),
        (bread(KNEAD, "Salt the soup"), Citation, BREAD, "Salt", "is not in", "stands in c-"),
        (list("chunk_ids: [", "chunk_ids: [c-0, "), Citation, LIST, "source_id", "has no chunk c-0", "stands in c-"),
        (list("source_id: book", "source_id: book\n        version_id: v7"),
            Citation, LIST, "source_id", "no version `v7`", "v1"),
        (k().built().edit(BREAD, "About E", "More on E"), Revision, LIST, "Of bread", "has changed", "to 2"),
        (k().built().edit(LIST, "[make soup]", "[boil soup]"), Revision, LIST, "Of soup", "has changed", "--changed"),
        (with_file(with_file(k(), "cards/bread/go.sh", "1").built(), "cards/bread/go.sh", "2"),
            Revision, LIST, "Of bread", "has changed", "to 2"),
        (list("revision: 1", "revision: 3").built().edit(LIST, "revision: 3", "revision: 2"),
            Revision, LIST, "Of bread", "built at revision 3", "to 4"),
        (without_tea(k().built()),
            Vanished, LIST, "capabilities:", "cap.kitchen.tea was in the last build", "deprecate"),
        (k().built().edit(LIST, "slug: bread", "slug: loaf").edit(LIST, "revision: 1", "revision: 2"),
            Vanished, LIST, "loaf", "`bread` led to", "`aliases` of `loaf`"),
        (k().built().edit(LIST, "bundle.kitchen", "bundle.galley"),
            Vanished, LIST, "galley", "built as bundle.kitchen", "put that id back"),
    ]
}

#[rustfmt::skip]
fn warnings() -> Vec<Example> {
    let k = Kitchen::new;
    let mut revised = k();
    revised.ingest(&SOURCE.replace("at the very end", "at the start"));
    vec![
        (k().edit(LIST, "source_id: book", "source_id: talk"),
            CheckRule::Uningested, LIST, "talk", "never ingested", "--id talk"),
        (with_file(k(), "tests/suop.json", "[]"), CheckRule::Tests, "tests/suop.json", "[]", "no capability", "slug"),
        (with_file(k(), "cards/stew.md", "Stew"), CheckRule::Card, "cards/stew.md", "Stew", "no capability", "delete"),
        (revised, CheckRule::Revisit, LIST, "source_id", "`soup` rests on", "revise or deprecate"),
        (k().with("soup", "also_red: [tea]"), CheckRule::Schema, LIST, "also_red", "nothing reads", "`also_read`"),
        (k().edit(LIST, "Make soup", "Make soup #2"), CheckRule::Schema, LIST, "#2", "starts a comment", "quotes"),
        (k().edit(BREAD, "About B.", "See [it](stew.md)."), CheckRule::DeadLink, BREAD, "stew", "leads nowhere", "SLUG.md"),
        (k().with("soup", "status: deprecated").with("tea", "also_read: [soup]"),
            CheckRule::Reference, LIST, "also_read", "is deprecated", "take it out"),
    ]
}

#[test]
fn each_rule_has_an_example_whose_finding_names_the_file_the_line_and_the_fix() {
    let mut covered = BTreeSet::new();
    for (severity, examples) in [(CheckSeverity::Error, errors()), (CheckSeverity::Warning, warnings())] {
        for (kitchen, rule, file, line, message, fix) in examples {
            let findings = Vec::from_iter(kitchen.findings().into_iter().filter(|one| one.severity >= severity));
            let [found] = findings.as_slice() else { panic!("{rule} {message}: {findings:#?}") };
            assert_eq!((found.rule, found.severity, &*found.file), (rule, severity, file), "{found:?}");
            assert!(kitchen.0[file].lines().nth(found.line - 1).unwrap().contains(line), "{found:?}");
            assert!(found.message.contains(message) && found.hint.contains(fix), "{found:?}");
            covered.insert(rule);
        }
    }
    assert!(CheckRule::ALL.iter().filter(|rule| **rule >= CheckRule::Schema).all(|rule| covered.contains(rule)));
}

#[test]
fn of_the_32_gates_three_let_a_capability_through_both_in_a_check_and_in_a_promotion() {
    let mut passed = 0;
    for bits in 0..32 {
        let answers = [0, 1, 2, 3, 4].map(|bit| bits >> bit & 1 == 1);
        let [intent, contract, run, reuse, eval] = answers;
        let passes = intent && contract && run && (reuse || eval);
        let gate =
            String::from_iter(Criterion::ALL.iter().zip(answers).map(|(key, answer)| format!("\n    {key}: {answer}")));
        let kitchen = |destination| {
            Kitchen::new().with("tea", &format!("promotion:\n  destination: {destination}\n  gate:{gate}"))
        };
        let rules = Vec::from_iter(kitchen("promoted").findings().into_iter().map(|finding| finding.rule));
        assert_eq!(rules, if passes { vec![] } else { vec![CheckRule::Gate] }, "{answers:?}");
        assert_eq!(kitchen("router").findings(), []);
        let promotion =
            kitchen("router").bundle().step(&LifecycleStep::Promote { capability: "tea".into(), passed: Vec::new() });
        assert_eq!(promotion.is_ok(), passes, "{answers:?}");
        passed += usize::from(passes);
    }
    assert_eq!(passed, 3);
}

#[test]
fn a_true_quotation_is_found_however_it_is_set() {
    for quotation in [
        "> \"knead the dough until it is smooth\"\n> — Chapter 1",
        "> Knead the **dough** until\n> it is smooth, and don't add flour.",
        "> Knead the dough\nuntil it is smooth",
        "> Knead [it] until it is smooth ... add flour. ",
        "> “Knead the dough”\n>\n> “add flour”\n\nWhich is to say: keep going.",
        "> \"Knead the dough until it is smooth.\" (page 3)",
        "The book says “Knead the dough”, and means it.",
        "Ｋnead the dough until it is smooth.\n\n—— 第一章",
    ] {
        let kitchen = Kitchen::new().edit(BREAD, &format!("> {KNEAD}\n>\n> — The book"), quotation);
        assert_eq!(kitchen.findings(), [], "{quotation}");
        assert_eq!(kitchen.edit(BREAD, "nead", "need").findings()[0].rule, CheckRule::Citation, "{quotation}");
    }
}

#[test]
fn a_quotation_may_run_across_neighbouring_chunks_and_no_others() {
    let mut kitchen = Kitchen::new();
    let ids = Vec::from_iter(kitchen.ingest(SOURCE).into_iter().map(|chunk| chunk.id));
    let citing = |other: usize, quotation| {
        kitchen
            .clone()
            .edit(LIST, &ids[0], &format!("{}, {}", ids[other], ids[0]))
            .edit(BREAD, KNEAD, quotation)
            .findings()
            .len()
    };
    assert_eq!((citing(1, "add flour. Salt the soup"), citing(2, "add flour. Never pour")), (0, 1));
}

#[test]
fn a_new_version_lists_only_the_capabilities_whose_chunks_have_changed() {
    let mut kitchen = Kitchen::new();
    kitchen.ingest(&format!("# Preface\n\nNew.\n\n{}", SOURCE.replace("green tea.", "green tea. Wait a minute.")));
    let report = check(kitchen.tree());
    assert_eq!(Vec::from_iter(report.revisit.iter().map(ToString::to_string)), ["cap.kitchen.tea"]);
    assert!(report.findings.len() == 1 && report.findings[0].hint.contains("of `book` v2; cite that"));
}

#[test]
fn how_the_files_were_saved_changes_nothing_and_needs_no_revision() {
    let kitchen =
        Kitchen::new().promoted("tea").with("soup", "aliases:\nsupersedes: []\nmerged_into: null\nowner: me").built();
    let saved: [fn(&str) -> String; 3] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        |text| text.replace('\n', "  \n"),
        |text| text.replace(": true", ": yes"),
    ];
    for save in saved {
        let mut other = kitchen.clone();
        other.0.values_mut().for_each(|text| *text = save(text));
        assert_eq!(other.findings(), []);
        assert_eq!(other.bundle().capabilities, kitchen.bundle().capabilities);
    }
}

#[test]
fn sections_are_found_under_the_headings_that_people_write() {
    for (mark, rest) in [("## ", "（原文）"), ("# ", " - 原文"), ("### **", "**: Reading"), ("## ", "")] {
        let text = card(KNEAD).replace("## ", mark).replace(" — Reading", rest).replace(" — x", rest);
        let mut kitchen = Kitchen::new();
        kitchen.0.insert(BREAD.into(), format!("# I/O and B-trees\n\n{text}"));
        assert_eq!(kitchen.findings(), [], "{text}");
    }
}
