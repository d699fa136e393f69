//! What is searched as one: a skill, or one card of a skill that was compiled from a bundle.

use std::collections::BTreeSet;

use skillhold_model::capability::{BundleManifest, Capability};
use skillhold_model::text::one_line;
use skillhold_model::trigger_tests::TriggerTests;
use skillhold_model::{Code, OrLog, RelPath, Result, SKILL_MD, SkillFile, SkillName, json};

use crate::IndexedCapability;
use crate::terms::is_cjk;

const DISCLAIMERS: [&str; 8] = [
    "not use for",
    "not use when",
    "not use this for",
    "don't use for",
    "don't use when",
    "not for ",
    "不适用于",
    "不用于",
];
const BOUNDARY_HEADINGS: [&str; 5] = ["not to use", "boundar", "out of scope", "边界", "不适用"];
/// A heading with one of these opens a section that says when to use the skill.
const TRIGGER_HEADINGS: [&str; 9] =
    ["when to use", "use when", "trigger", "use cases", "何时使用", "何时调用", "使用场景", "适用场景", "触发"];
/// A skill's trigger tests are searched as a last section of its body, one to a line.
const TESTS_HEADING: &str = "\n\n# Trigger tests\n\n";
const MOST_TESTS: usize = 100;

#[derive(Debug, PartialEq)]
pub struct SkillPage {
    pub(crate) name: SkillName,
    pub(crate) description: String,
    cues: Vec<String>,
    pub(crate) body: String,
    /// Where the body's own text ends, and its trigger tests begin.
    tests_from: usize,
    pub(crate) is_manual: bool,
    pub(crate) is_offered: bool,
    pub(crate) topic: Option<Box<IndexedCapability>>,
}

impl SkillPage {
    /// A skill of which only a registry's words are known.
    pub fn of_summary(name: &SkillName, description: &str, keywords: &str) -> Self {
        Self {
            name: name.clone(),
            description: description.to_owned(),
            cues: Vec::from_iter((!keywords.is_empty()).then(|| keywords.to_owned())),
            body: String::new(),
            tests_from: 0,
            is_manual: false,
            is_offered: true,
            topic: None,
        }
    }

    /// A skill by its `SKILL.md` alone.
    pub fn of_skill(name: &SkillName, SkillFile { description, cues, body, is_manual, .. }: SkillFile) -> Self {
        let (tests_from, is_offered) = (body.len(), !is_manual);
        Self { name: name.clone(), description, cues, body, tests_from, is_manual, is_offered, topic: None }
    }

    /// The skill `name`, and each capability that it carries. `bytes_of` gives a file, if the skill has it.
    pub fn all(
        name: &SkillName,
        skill: SkillFile,
        bytes_of: impl Fn(&str) -> Option<Result<Vec<u8>>>,
    ) -> Result<Vec<Self>> {
        let manifest = BundleManifest::of(&skill, &bytes_of)?;
        let is_manual = skill.is_manual;
        let mut whole = Self::of_skill(name, skill);
        // `check` and `eval` report tests that cannot be read. The skill is served without them.
        let tests = TriggerTests::fitting_requests(name.as_str(), &bytes_of).or_log().unwrap_or_default();
        whole.set_tests(tests.iter().take(MOST_TESTS).map(|test| one_line(test)).collect());
        let Some(BundleManifest { bundle_id, own, capabilities, .. }) = manifest else { return Ok(vec![whole]) };
        let mut pages = Vec::new();
        for capability in capabilities {
            let bundle_id = bundle_id.clone();
            if own.as_ref() == Some(&capability.id) {
                let file = RelPath::new(SKILL_MD).ok();
                whole.topic = Some(Box::new(IndexedCapability { bundle_id, capability, file, is_own: true }));
                continue;
            }
            let card = capability.compiled_card().and_then(|path| Some((RelPath::new(&path).ok()?, bytes_of(&path)?)));
            let (file, bytes) = card.unzip();
            let body = bytes.map(|bytes| json::decode(&bytes?, Code::BadSkill)).transpose()?;
            let described =
                [capability.frontmatter.description.as_ref(), Some(&capability.one_liner), Some(&capability.title)];
            let description =
                described.into_iter().flatten().find(|text| !text.is_empty()).cloned().unwrap_or_default();
            pages.push(Self {
                name: capability.slug.clone(),
                description,
                cues: Vec::new(),
                is_offered: !is_manual && capability.is_active() && body.is_some(),
                tests_from: body.as_ref().map_or(0, String::len),
                body: body.unwrap_or_default(),
                is_manual,
                topic: Some(Box::new(IndexedCapability { bundle_id, capability, file, is_own: false })),
            });
        }
        // Its table has the words of every card, and would take each card's requests.
        whole.is_offered &= !pages.iter().any(|page| page.is_offered);
        pages.insert(0, whole);
        Ok(pages)
    }

    pub fn name(&self) -> &SkillName {
        &self.name
    }

    pub fn is_offered(&self) -> bool {
        self.is_offered
    }

    /// The requests that its trigger tests say that it fits, each as one line.
    pub fn tests(&self) -> impl Iterator<Item = &str> {
        self.body.get(self.tests_from + TESTS_HEADING.len()..).unwrap_or_default().lines()
    }

    fn set_tests(&mut self, tests: Vec<String>) {
        self.body.truncate(self.tests_from);
        if !tests.is_empty() {
            self.body.extend([TESTS_HEADING, &tests.join("\n")]);
        }
    }

    /// The page as it would be without those of its tests that are among `held_out`.
    pub fn without_tests(mut self, held_out: &BTreeSet<String>) -> Self {
        self.set_tests(self.tests().filter(|test| !held_out.contains(*test)).map(str::to_owned).collect());
        self
    }

    /// What it says that it is not for: after a set phrase, or in a section with such a heading.
    pub fn boundaries(&self) -> Vec<String> {
        let mut is_inside = false;
        let mut found = Vec::new();
        let body = self.body.get(..self.tests_from).unwrap_or_default();
        for line in self.description.lines().chain(body.lines()).map(str::to_lowercase) {
            if line.starts_with('#') {
                is_inside = BOUNDARY_HEADINGS.iter().any(|cue| line.contains(cue));
                continue;
            }
            for sentence in line.split(['.', ';', '。', '；']) {
                let after = DISCLAIMERS.iter().find_map(|phrase| Some(sentence.split_once(phrase)?.1));
                let Some(rest) = after.or(is_inside.then_some(sentence)) else { continue };
                let clauses = rest.split([',', '、', '，']).flat_map(|clause| clause.split(" or "));
                let clauses = clauses.map(|clause| clause.trim_matches([' ', '-', '*', ':']));
                found.extend(clauses.filter(|clause| !clause.is_empty()).map(str::to_owned));
            }
        }
        found
    }

    /// Its description and its cues.
    pub(crate) fn described(&self) -> String {
        let cues = self.topic.as_ref().map(|topic| self.cues_of(&topic.capability)).unwrap_or_default();
        Vec::from_iter([&self.description].into_iter().chain(&self.cues).chain(cues).map(String::as_str)).join("\n")
    }

    /// What `capability` adds to the rest. Counting a text twice makes off-topic requests look like matches.
    fn cues_of<'a>(&self, capability: &'a Capability) -> Vec<&'a String> {
        let Capability { title, one_liner, intents, keywords, frontmatter, .. } = capability;
        let stressed = trigger_sections(&self.body);
        let intents = intents.iter().filter(|intent| !(intent.contains(is_cjk) && stressed.contains(*intent)));
        let keywords = keywords.iter().filter(|keyword| keyword.replace(' ', "-") != self.name.as_str());
        let tags = frontmatter.tags.iter().filter(|_| self.cues.is_empty());
        let cues =
            Some(title).filter(|title| !self.body.contains(*title)).into_iter().chain([one_liner]).chain(intents);
        let is_new = |cue: &&String| !self.description.contains(cue.trim_end_matches(['.', '。', '…']));
        cues.chain(keywords).chain(tags).filter(is_new).collect()
    }
}

/// Each runs from its heading to the next that is as high.
pub(crate) fn trigger_sections(body: &str) -> String {
    let mut open = None;
    let is_inside = |line: &&str| {
        let title = line.trim_start_matches('#');
        if let Some(level) = Some(line.len() - title.len()).filter(|level| *level > 0 && title.starts_with(' ')) {
            let is_cue = || TRIGGER_HEADINGS.iter().any(|cue| title.to_lowercase().contains(cue));
            open = open.filter(|open| level > *open).or_else(|| is_cue().then_some(level));
        }
        open.is_some()
    };
    Vec::from_iter(body.lines().filter(is_inside)).join("\n")
}
