//! What the compiler makes of awkward input.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use skillhold_model::{SkillFile, SkillPart};
use skillhold_store::Folder;

use super::{Kitchen, LIST};
use crate::FileTree;
use crate::bundle::BuildShape;
use crate::check::{HostRules, KeySupport, check};

/// Holds a skill to the specification alone.
struct NoHosts;

impl HostRules for NoHosts {
    fn mistreatment(&self, _: &str, _: &SkillFile) -> Vec<(SkillPart, String)> {
        Vec::new()
    }

    fn support(&self, _: &str) -> KeySupport {
        KeySupport::Unknown
    }
}

fn skills(kitchen: &Kitchen, shape: BuildShape) -> Vec<Folder> {
    let skills = kitchen.bundle().compile(shape).unwrap().skills;
    for (name, folder) in &skills {
        assert_eq!(check(&FileTree::from(folder), name.as_str(), &NoHosts, &[]).findings, []);
    }
    skills.into_values().collect()
}

fn text(folder: &Folder, path: &str) -> String {
    String::from_utf8(folder.bytes(path).unwrap().unwrap()).unwrap()
}

/// The cells of a page's table, as a reader sees them.
fn cells(page: &str) -> Vec<String> {
    let mut cells = Vec::new();
    let mut open = None;
    for event in Parser::new_ext(page, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Start(Tag::TableCell) => open = Some(String::new()),
            Event::End(TagEnd::TableCell) => cells.extend(open.take()),
            Event::Text(text) => open.iter_mut().for_each(|cell| *cell += &text),
            _ => {}
        }
    }
    cells
}

#[test]
fn colons_pipes_and_quotes_stay_text() {
    let awkward = r#"A: "b" | 'c' --- [d](e) <f> *g* `h` #i \ j: ~~k~~"#;
    let quoted = format!("'{}'", awkward.replace('\'', "''"));
    let kitchen = Kitchen::new()
        .promoted("tea")
        .with("tea", &format!("frontmatter: {{description: {quoted}, tags: [{quoted}]}}"));
    let kitchen = ["Make soup", "make soup", "How soup is made", "Cooking."]
        .iter()
        .fold(kitchen, |all, old| all.edit(LIST, old, &quoted));
    let pack = skills(&kitchen, BuildShape::Pack);
    let [router, tea] = [0, 1].map(|at| SkillFile::parse(text(&pack[at], "SKILL.md").as_bytes()).unwrap());
    assert_eq!([&*router.description, &tea.description, tea.metadata("cangjie.tags").unwrap()], [awkward; 3]);
    assert_eq!(text(&pack[1], "SKILL.md").matches("---").count(), 2);
    assert_eq!(cells(&router.body)[6..9], [awkward; 3]);
    assert_eq!(cells(&text(&pack[0], "references/capability-index.md")).len(), 4 * 6);
}

#[test]
fn the_table_is_in_order_of_importance_and_has_only_the_active() {
    let kitchen = Kitchen::new().edit(LIST, "importance: medium", "importance: low").with("soup", "status: deprecated");
    let page = text(&skills(&kitchen, BuildShape::Single)[0], "SKILL.md");
    assert_eq!(Vec::from_iter(cells(&page).into_iter().skip(3).step_by(3)), ["make tea", "make bread"]);
}

#[test]
fn no_link_is_left_dead_and_a_promoted_skill_needs_nothing_outside_it() {
    let links = "[old](broth.md), [book](../book/glossary.md), [same](../glossary.md), \
                 ![pot](tea/pot.png), [all](../cheatsheet.md)";
    let mut kitchen =
        Kitchen::new().promoted("tea").with("soup", "aliases: [broth]").edit("cards/tea.md", "About B.", links);
    kitchen.0.insert("book/glossary.md".into(), "[Tea](../cards/tea.md), and [nothing](none.md).".into());
    kitchen.0.insert("cards/tea/pot.png".into(), "pot".into());
    kitchen.0.insert("cards/tea/more.md".into(), "[up](../tea.md) [on](../broth.md) ![](pot.png)".into());
    assert_eq!(kitchen.findings(), []);
    let pack = skills(&kitchen, BuildShape::Pack);
    assert_eq!(text(&pack[0], "references/capabilities/tea.md"), kitchen.0["cards/tea.md"]);
    assert!(text(&pack[0], "references/capabilities/broth.md").contains("soup.md"));
    let promoted =
        "old, [book](references/book/glossary.md), [same](references/glossary.md), ![pot](tea/pot.png), all\n";
    assert!(text(&pack[1], "SKILL.md").ends_with(promoted));
    assert_eq!(text(&pack[0], "references/capabilities/tea/more.md"), "[up](../tea.md) [on](../soup.md) ![](pot.png)");
    assert_eq!(text(&pack[1], "tea/more.md"), "[up](../SKILL.md) on ![](pot.png)");
}

#[test]
fn a_chinese_bundle_is_compiled_in_chinese() {
    let mut kitchen = Kitchen::new().promoted("tea").edit(LIST, "Cooking.", "家常菜的做法，从和面到泡茶。");
    kitchen.0.insert(
        LIST.into(),
        kitchen.0[LIST].replace("Make ", "做").replace("How ", "怎样做").replace(" is made", "才好"),
    );
    let pack = skills(&kitchen, BuildShape::Pack);
    assert!(
        text(&pack[0], "SKILL.md").contains("## 该读哪张卡")
            && text(&pack[1], "SKILL.md").contains("才好。适用于：make tea。")
    );
    let english = kitchen.edit(LIST, "title: Kitchen", "title: Kitchen\n  language: en-GB");
    assert!(text(&skills(&english, BuildShape::Single)[0], "SKILL.md").contains("## Which card to read"));
}
