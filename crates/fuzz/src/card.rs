//! A capability's card, through the check, the compiler and a rename.

use skillhold_author::FileTree;
use skillhold_author::bundle::lifecycle::{CapabilityEdit, LifecycleStep};
use skillhold_author::bundle::{self, BuildShape};
use skillhold_model::{RelPath, SKILL_MD, SkillFile};
use skillhold_store::File;

const HEAD: &str = "schema_version: 1\nbundle_id: bundle.kitchen\nbook: {title: Kitchen}\n\
                    entry: {name: kitchen, description: Cooking.}\ncapabilities:\n";
const PROMOTED: &str = "{destination: promoted, gate: {independent_intent: true, independent_contract: true, \
                        independent_run: true, independent_eval: true}}";
const SOUND_CARD: &str = "## R\n\n> Salt it last.\n\n## I\n\na\n\n## A1\n\nb\n\n## A2\n\nc\n\n## E\n\nd\n\n## B\n\ne\n";

/// A bundle in which `card` is that of `bread`, which gets a skill of its own, beside `soup`.
fn kitchen(card: &[u8]) -> FileTree {
    let capability = |slug| {
        format!(
            "  - capability_id: cap.kitchen.{slug}\n    revision: 1\n    status: active\n    slug: {slug}\n    \
             title: Make {slug}\n    importance: medium\n    importance_rationale: Readers ask for {slug}\n    \
             one_liner: How {slug} is made\n    intents: [make {slug}]\n    keywords: [{slug}]\n    \
             card: cards/{slug}.md\n"
        )
    };
    let list = format!("{HEAD}{}{}    promotion: {PROMOTED}\n", capability("soup"), capability("bread"));
    let files =
        [("verified.yaml", list.as_bytes()), ("cards/soup.md", SOUND_CARD.as_bytes()), ("cards/bread.md", card)];
    FileTree::default().with(&files.map(|(path, bytes)| (RelPath::new(path).unwrap(), Some(File::plain(bytes)))).into())
}

pub(crate) fn what_passes_the_check_compiles(input: &[u8]) -> bool {
    let mut report = bundle::check(kitchen(input));
    let bundle = report.bundle.take().unwrap();
    if report.require_no_error().is_err() {
        // `add` compiles a bundle whose cards are only badly written.
        bundle.require_structure().and_then(|()| bundle.compile(BuildShape::Pack)).ok();
        return false;
    }
    for shape in [BuildShape::Single, BuildShape::Pack] {
        for (_, skill) in bundle.compile(shape).unwrap().skills {
            let page = skill.files.get(SKILL_MD).unwrap().blob.read().unwrap();
            assert_eq!(SkillFile::parse(&page).unwrap().repairs, []);
        }
    }
    // Links to the other card must follow it.
    let rename = LifecycleStep::Revise(
        "soup".into(),
        Box::new(CapabilityEdit { slug: Some("broth".into()), ..CapabilityEdit::default() }),
    );
    bundle::check(kitchen(input).with(&bundle.step(&rename).unwrap().edits)).require_no_error().unwrap();
    true
}
