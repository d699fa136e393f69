//! `bundle new`: the first files of a bundle, from nothing or from plain skills.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use skillhold_model::capability::{BUNDLE_FILE, Capability, Frontmatter, is_slug};
use skillhold_model::text::{Saved, clipped, one_line};
use skillhold_model::{Code, RelPath, Result, SKILL_MD, SkillFile, SkillName, err, trigger_tests};
use skillhold_store::{Blob, File, Folder};

use super::card::CardFile;
use super::schema::joined_text;
use super::{BundleLanguage, patch, tests_file};
use crate::markdown::{MarkdownLink, follow, slice, spliced};
use crate::spec::{MOST_DESCRIPTION_CHARS, check_name, title_of};
use crate::words::{quoted_spans, sentences};
use crate::{FileEdits, signature};

const MOST_INTENTS: usize = 8;
const MOST_ONE_LINER_CHARS: usize = 160;

#[derive(Debug)]
pub struct BundleTemplate<'a> {
    pub name: &'a str,
    pub title: Option<&'a str>,
    pub language: Option<BundleLanguage>,
    /// Each becomes a capability. With none, there is one to fill in.
    pub skills: Vec<(SkillName, &'a Folder, SkillFile)>,
}

impl BundleTemplate<'_> {
    pub fn files(&self) -> Result<FileEdits> {
        check_name(self.name)?;
        if !is_slug(self.name) {
            return Err(err!(Usage, "ids cannot be made of the name `{}`", self.name)
                .hint("give one in a-z, 0-9 and hyphens with `--name`"));
        }
        let texts = self.skills.iter().map(|(.., skill)| skill.description.as_str()).chain(self.title);
        let language = self.language.unwrap_or_else(|| BundleLanguage::of(texts));
        let mut files = BTreeMap::new();
        let capabilities = if self.skills.is_empty() {
            vec![self.blank(language, &mut files)?]
        } else {
            self.adopted(language, &mut files)?
        };
        files.insert(BUNDLE_FILE.to_owned(), File::plain(self.manifest(language, &capabilities)));
        files.into_iter().map(|(path, file)| Ok((RelPath::new(&path)?, Some(file)))).collect()
    }

    fn capability(&self, slug: &str) -> Result<Capability> {
        Ok(Capability::named(format!("cap.{}.{slug}", self.name).parse()?, slug.parse()?))
    }

    fn manifest(&self, language: BundleLanguage, capabilities: &[Capability]) -> String {
        let name = self.name;
        let title = self.title.map_or_else(|| title_of(self.name), one_line);
        let topics = Vec::from_iter(capabilities.iter().map(|one| one.title.as_str())).join(language.words().between);
        let topics = clipped(&topics, MOST_DESCRIPTION_CHARS / 2);
        let description = match language {
            BundleLanguage::English => {
                format!("Methods from {}. Use when the user asks about: {topics}.", clipped(&title, 200))
            }
            BundleLanguage::Chinese => format!("《{}》中的方法。适用于：{topics}。", clipped(&title, 200)),
        };
        let [title, description, entry] = [&title, &description, name].map(|text| patch::block(&Value::from(text), 0));
        let language = patch::block(&json!(language), 0);
        format!(
            "schema_version: 1\nbundle_id: bundle.{name}\nbook:\n  title:{title}\n  language:{language}\n\
             # The one skill of the single shape. Its description is all that a host sees.\n\
             entry:\n  name:{entry}\n  description: &description{description}\n  \
             core_principles: []\n  out_of_scope: []\n  stop_conditions: []\n\
             # The router of the pack shape.\n\
             router_entry:\n  name:{entry}\n  description: *description\n\
             # The most skills that a pack may have, the router included.\n\
             promotion_budget: 8\ncapabilities:{}\n",
            patch::block(&json!(capabilities), 0),
        )
    }

    fn blank(&self, language: BundleLanguage, files: &mut BTreeMap<String, File>) -> Result<Capability> {
        let [title, importance_rationale, one_liner, intent, keyword] = match language {
            BundleLanguage::English => [
                "First method",
                "Not measured yet; see `skillhold bundle evidence`",
                "Say the method in one line",
                "say what the user wants to do",
                "method",
            ],
            BundleLanguage::Chinese => [
                "第一个方法",
                "尚未测量，见 `skillhold bundle evidence`",
                "用一句话说明这个方法",
                "写下用户想做的事",
                "方法",
            ],
        }
        .map(str::to_owned);
        let sections = language.words().sections.map(|(heading, text)| format!("\n## {heading}\n\n{text}\n"));
        let blank = self.capability("first-method")?;
        files.insert(blank.card.clone(), File::plain(format!("# {title}\n{}", sections.concat())));
        let intents = vec![intent];
        Ok(Capability { title, importance_rationale, one_liner, intents, keywords: vec![keyword], ..blank })
    }

    fn adopted(&self, language: BundleLanguage, files: &mut BTreeMap<String, File>) -> Result<Vec<Capability>> {
        let slugs = self.slugs();
        let mut capabilities = Vec::new();
        for (name, folder, skill) in &self.skills {
            let Some(slug) = slugs.get(name.as_str()) else { continue };
            let body = Saved::read(skill.body.trim_start().as_bytes(), Code::BadSkill)?;
            let card = CardFile::of(body, Blob::in_memory(""));
            let blank = self.capability(slug)?;
            adopt_files(folder, &blank.slug, files);
            files.insert(blank.card.clone(), File::plain(moved(&card, folder, slug, &slugs)));
            let also_read = mentioned(&card, &slugs).into_iter().filter(|other| *other != slug).cloned().collect();
            capabilities.push(Capability { also_read, ..described(blank, name, skill, &card) });
        }
        let mut degrees = BTreeMap::<String, usize>::new();
        for slug in capabilities.iter().flat_map(|one| &one.also_read) {
            *degrees.entry(slug.clone()).or_default() += 1;
        }
        for one in &mut capabilities {
            let degree = degrees.get(one.slug.as_str()).unwrap_or(&0);
            let others = self.skills.len() - 1;
            one.importance_rationale = match language {
                BundleLanguage::English => format!("{degree} of the other {others} skills referred to it"),
                BundleLanguage::Chinese => format!("其余 {others} 个技能中有 {degree} 个引用了它"),
            };
        }
        Ok(capabilities)
    }

    /// A slug for each skill's name. One that is none gets the nearest that is free.
    fn slugs(&self) -> BTreeMap<&str, String> {
        let names = || self.skills.iter().map(|(name, ..)| name.as_str());
        let mut taken = BTreeSet::from_iter(names().map(str::to_owned));
        let slug = |name: &str| {
            if is_slug(name) {
                return name.to_owned();
            }
            let runs = Vec::from_iter(name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|run| !run.is_empty()));
            let plain = (!runs.is_empty()).then(|| runs.join("-"));
            let numbered = (1..).map(|nth| format!("{}-{nth}", plain.as_deref().unwrap_or("skill")));
            plain.iter().cloned().chain(numbered).find(|slug| taken.insert(slug.clone())).unwrap_or_default()
        };
        names().zip(names().map(slug)).collect()
    }
}

/// Puts a skill's own files in the folder of its card, and the first file of its tests where a bundle has them.
fn adopt_files(folder: &Folder, slug: &SkillName, files: &mut BTreeMap<String, File>) {
    let tests = tests_file(slug);
    for (path, file) in folder.files.iter().filter(|(path, _)| ![SKILL_MD, signature::FILE].contains(&path.as_str())) {
        let is_tests = trigger_tests::FILES.contains(&path.as_str()) && !files.contains_key(&tests);
        files.insert(if is_tests { tests.clone() } else { format!("cards/{slug}/{path}") }, file.clone());
    }
}

/// The slugs of the skills that `card` links to or names. A name of one word is too often just a word.
fn mentioned<'s>(card: &CardFile, slugs: &'s BTreeMap<&str, String>) -> BTreeSet<&'s String> {
    let words = card.text().split(|c: char| !(c.is_ascii_alphanumeric() || c == '-'));
    let named = words.filter(|word| word.contains('-')).filter_map(|word| slugs.get(word));
    named.chain(card.outline.links.iter().filter_map(|link| skill_behind(link, slugs))).collect()
}

/// `blank` with all that the skill `name` says of itself. Each text is at least as long as the schema asks.
fn described(blank: Capability, name: &SkillName, skill: &SkillFile, card: &CardFile) -> Capability {
    let opening = sentences(&one_line(&skill.description)).next().unwrap_or_default().trim().to_owned();
    let is_long_enough = opening.chars().count() >= 4;
    let one_liner =
        if is_long_enough { clipped(&opening, MOST_ONE_LINER_CHARS) } else { format!("{name}: {opening}.") };
    let title = card.title().filter(|title| title.chars().count() > 1);
    let keywords = Vec::from_iter(skill.cues.iter().map(|cue| one_line(cue)).filter(|cue| !cue.is_empty()));
    Capability {
        aliases: Vec::from_iter((*name != blank.slug).then(|| name.to_string())),
        title: title.map_or_else(|| format!("{:_<2}", title_of(name.as_str())), str::to_owned),
        intents: Some(intents(card)).filter(|all| !all.is_empty()).unwrap_or_else(|| vec![one_liner.clone()]),
        keywords: if keywords.is_empty() { vec![name.as_str().replace('-', " ")] } else { keywords },
        frontmatter: Frontmatter {
            description: Some(skill.description.clone()),
            tags: Vec::new(),
            license: joined_text(&skill.root, "license"),
            compatibility: joined_text(&skill.root, "compatibility"),
            allowed_tools: joined_text(&skill.root, "allowed-tools"),
        },
        one_liner,
        ..blank
    }
}

/// The slug of the skill that `link` leads to, as `../other/SKILL.md` does.
fn skill_behind<'s>(link: &MarkdownLink, slugs: &'s BTreeMap<&str, String>) -> Option<&'s String> {
    slugs.get(link.path.strip_prefix("../")?.trim_end_matches(SKILL_MD).trim_end_matches('/'))
}

/// A skill's body as a card: its own files are now in a folder beside it, and other skills are cards too.
fn moved(card: &CardFile, folder: &Folder, slug: &str, slugs: &BTreeMap<&str, String>) -> String {
    let text = card.text();
    let links = card.outline.links.iter().filter_map(|link| {
        let own = || follow("", &link.path).filter(|path| path.as_str() != SKILL_MD && folder.files.contains_key(path));
        let other = skill_behind(link, slugs).map(|other| format!("{other}.md"));
        let path = other.or_else(|| Some(format!("{slug}/{}", own()?)))?;
        Some(link.redirect(text, Some(&path)))
    });
    let paths = || folder.files.keys().map(RelPath::as_str).filter(|path| path.contains('/'));
    let named = card.outline.code.iter().flat_map(|span| {
        let found = paths().flat_map(|path| slice(text, span).match_indices(path)).map(|(at, _)| span.start + at);
        found.filter(|at| slice(text, &(0..*at)).trim_end_matches("./").ends_with([' ', '`', '\n', '"', '\'']))
    });
    let outside_links = named.filter(|at| !card.outline.links.iter().any(|link| link.span.contains(at)));
    spliced(text, links.chain(outside_links.map(|at| (at..at, format!("{slug}/")))))
}

/// The requests that section A2 lists in quotation marks.
fn intents(card: &CardFile) -> Vec<String> {
    let section = card.section("A2").map_or("", |(_, span)| slice(card.text(), &span));
    let items = section.lines().filter_map(|line| line.trim().strip_prefix(['-', '*'])).map(str::trim);
    let quoted = items.filter(|item| item.starts_with(['"', '“', '「'])).flat_map(quoted_spans);
    quoted.map(one_line).filter(|intent| !intent.is_empty()).take(MOST_INTENTS).collect()
}
