//! Compiles a bundle into skills. The result depends on nothing but the bundle's files.
//!
//! Locks record the digest of what this makes of a bundle, so raise `REPAIR_VERSION` when that changes.

mod language;
mod pages;

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde::Serialize;
use skillhold_model::capability::{
    BUNDLE_KEY, BundleManifest, Capability, CapabilityDestination, CapabilityId, Frontmatter, ID_KEY, Lineage,
    REVISION_KEY, TAGS_KEY,
};
use skillhold_model::text::{clipped, count, one_line, some_of};
use skillhold_model::{RelPath, Result, SKILL_MD, SkillName, json, trigger_tests, yaml};
use skillhold_store::{File, FileKind, Folder};

pub use self::language::BundleLanguage;
use super::card::sibling;
use super::{Bundle, BundleMember, EntryPoint};
use crate::markdown::{MarkdownLink, Outline, follow, spliced};
use crate::spec::MOST_DESCRIPTION_CHARS;
use crate::tree::Leaf;

const DESTINATIONS: &str = "capability-destinations.json";
const CARDS: &str = "references/capabilities";
const CHEATSHEET: &str = "references/cheatsheet.md";
/// Each page of the bundle's own, and where a skill has it.
const BOOK: [(&str, &str); 2] =
    [("book/overview.md", "references/overview.md"), ("book/glossary.md", "references/glossary.md")];
/// Each trigger test of an entry point costs a request in `verify --live`.
const MOST_ENTRY_TESTS: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BuildShape {
    Single,
    Pack,
}

#[derive(Debug)]
pub struct CompiledBundle {
    pub skills: BTreeMap<SkillName, Folder>,
    /// A pack's list of where each capability went.
    pub(super) destinations: Option<(&'static str, File)>,
}

/// The description of `capability` as a skill of its own.
pub(super) fn description(bundle: &Bundle, capability: &Capability) -> String {
    let Capability { one_liner, intents, .. } = capability;
    let derived = || clipped(&one_line(&bundle.language.describe(one_liner, intents)), MOST_DESCRIPTION_CHARS - 1);
    capability.frontmatter.description.clone().filter(|text| !text.is_empty()).unwrap_or_else(derived)
}

/// What `link` in a card leads to, if not another card: its path as seen from `references/`, and its file in
/// the bundle, unless the compiler writes it. Authors link to files by where either the bundle or a skill has them.
pub(super) fn linked_file(bundle: &Bundle, link: &MarkdownLink) -> Option<(String, Option<String>)> {
    let seen = follow(CARDS, &link.path)?.to_string();
    let in_bundle = BOOK.iter().find(|(_, compiled)| *compiled == seen).map(|(own, _)| (*own).to_owned());
    let in_bundle = in_bundle.or_else(|| Some(follow("cards", &link.path)?.to_string()));
    match in_bundle.filter(|path| bundle.tree.get(path).is_some()) {
        Some(path) if !path.to_uppercase().ends_with("SKILL.MD") => Some((seen, Some(path))),
        _ => [BundleManifest::INDEX, CHEATSHEET, SKILL_MD].contains(&&*seen).then_some((seen, None)),
    }
}

impl Bundle {
    /// The shape that suits it, and why.
    pub fn recommended_shape(&self) -> (BuildShape, String) {
        let promoted = Vec::from_iter(self.capabilities.iter().filter(|one| one.is_promoted()).map(|one| &one.slug));
        let active = self.capabilities.iter().filter(|one| one.is_active()).count();
        if promoted.is_empty() {
            return (BuildShape::Single, "no capability is promoted, so one entry point serves them all".into());
        }
        let passed = some_of(&promoted, 3);
        let entries = count(promoted.len() + 1, "entry point");
        let gate = format!("{} of {active} passed the gate ({passed})", promoted.len());
        (BuildShape::Pack, format!("{gate}; with the router, {entries} fit the budget of {}", self.header.budget))
    }

    /// It must have passed [`Bundle::require_structure`].
    pub fn compile(&self, shape: BuildShape) -> Result<CompiledBundle> {
        let compiler = BundleCompiler { bundle: self, lineage: Lineage::of(&self.capabilities), shape };
        let entry = if shape == BuildShape::Pack { &self.header.router } else { &self.header.entry };
        let mut skills = BTreeMap::from([(entry.name.clone(), compiler.holder(entry)?)]);
        for member in self.members().filter(|member| compiler.has_own_skill(member.own)) {
            skills.insert(member.own.slug.clone(), compiler.promoted(member)?);
        }
        let destinations = (shape == BuildShape::Pack).then(|| (DESTINATIONS, File::plain(compiler.destinations())));
        Ok(CompiledBundle { skills, destinations })
    }
}

struct BundleCompiler<'a> {
    bundle: &'a Bundle,
    lineage: Lineage<'a>,
    shape: BuildShape,
}

fn put(folder: &mut Folder, path: &str, file: File) -> Result<()> {
    folder.files.insert(RelPath::new(path)?, file);
    Ok(())
}

fn skill_file(
    name: &SkillName,
    description: &str,
    more: &Frontmatter,
    metadata: &[(&str, String)],
    body: &str,
) -> File {
    let more =
        [("license", &more.license), ("compatibility", &more.compatibility), ("allowed-tools", &more.allowed_tools)];
    let given = more.iter().filter_map(|(key, value)| Some((key, value.as_ref()?)));
    let more = String::from_iter(given.map(|(key, value)| format!("{key}: {}\n", yaml::scalar(value))));
    let given = metadata.iter().filter(|(_, value)| !value.is_empty());
    let metadata = String::from_iter(given.map(|(key, value)| format!("  {key}: {}\n", yaml::scalar(value))));
    let name = yaml::scalar(name.as_str());
    let description = yaml::scalar(&one_line(description));
    let body = body.trim();
    File::plain(format!("---\nname: {name}\ndescription: {description}\n{more}metadata:\n{metadata}---\n\n{body}\n"))
}

impl<'a> BundleCompiler<'a> {
    fn has_own_skill(&self, capability: &Capability) -> bool {
        self.shape == BuildShape::Pack && capability.is_promoted()
    }

    /// The most important first, and else in the bundle's order.
    fn active(&self) -> Vec<&'a Capability> {
        let mut active = Vec::from_iter(self.bundle.capabilities.iter().filter(|one| one.is_active()));
        active.sort_by_key(|one| one.importance);
        active
    }

    /// The skill that holds every card.
    fn holder(&self, entry: &EntryPoint) -> Result<Folder> {
        let bundle = self.bundle;
        let active = self.active();
        let mut folder = self.cards()?;
        for member in bundle.members().filter(|member| member.own.is_active()) {
            self.copy_own_files(member, CARDS, |other| Some(format!("{}.md", other.slug)), &mut folder)?;
            self.copy_linked_files(member, &mut folder)?;
        }
        for (own, compiled) in BOOK {
            let Some(leaf) = bundle.tree.get(own) else { continue };
            let page = leaf.page().map_err(|error| error.in_file(own))?;
            put(&mut folder, compiled, File::plain(self.relinked(&page.text)))?;
        }
        let metadata = [(BUNDLE_KEY, bundle.id.clone())];
        let body = self.entry_page(&active, &folder);
        let file = skill_file(&entry.name, &entry.description, &Frontmatter::default(), &metadata, &body);
        put(&mut folder, SKILL_MD, file)?;
        put(&mut folder, BundleManifest::INDEX, File::plain(self.index_page(&active)))?;
        put(&mut folder, CHEATSHEET, File::plain(self.cheatsheet(&active)))?;
        put(&mut folder, BundleManifest::FILE, self.manifest(None, bundle.capabilities.iter()))?;

        let served = active.iter().filter(|one| !self.has_own_skill(one));
        let prompts = served.filter_map(|one| Some(bundle.tests(one).ok()?.fitting.into_iter().next()?.prompt));
        let prompts = Vec::from_iter(prompts.take(MOST_ENTRY_TESTS));
        if !prompts.is_empty() {
            put(&mut folder, trigger_tests::QUERIES, File::plain(trigger_tests::render(&prompts, &[])))?;
        }
        Ok(folder)
    }

    /// Each card that is served, where a skill has it.
    fn cards(&self) -> Result<Folder> {
        let members = Vec::from_iter(self.bundle.members());
        let cards = members.into_par_iter().filter_map(|one| Some((one.own, one.own.compiled_card()?, one.card?)));
        let files = cards.map(|(own, path, card)| {
            // Nothing leads to a deprecated card, so it leads nowhere either.
            let file = match own.is_active() {
                true => File::hash(FileKind::Plain, card.blob.clone())?,
                false => File::plain(unlinked(card.text())),
            };
            Ok((RelPath::new(&path)?, file))
        });
        Ok(Folder { files: files.collect::<Result<_>>()?, ..Folder::default() })
    }

    /// Puts something at the end of each link in a card. Cards go unchanged, so a link by an old name gets a
    /// page that leads on.
    fn copy_linked_files(&self, member: BundleMember<'_>, folder: &mut Folder) -> Result<()> {
        for link in member.card.iter().flat_map(|card| &card.outline.links) {
            let path = follow(CARDS, &link.path).unwrap_or_default();
            if folder.files.contains_key(&path) {
                continue;
            }
            let ends = sibling(link).map(|name| self.lineage.resolve(name)).unwrap_or_default();
            if !ends.is_empty() {
                folder.files.insert(path, File::plain(self.redirect_page(&ends)));
            } else if let Some(leaf) = linked_file(self.bundle, link).and_then(|(_, file)| self.bundle.tree.get(&file?))
            {
                folder.files.insert(path, copied(&link.path, leaf)?);
            }
        }
        Ok(())
    }

    /// A skill that refers to nothing outside its folder.
    fn promoted(&self, member @ BundleMember { own, card, .. }: BundleMember<'_>) -> Result<Folder> {
        let bundle = self.bundle;
        let mut folder = Folder::default();
        let mut edits = Vec::new();
        let text = card.map_or("", |card| card.text());
        self.copy_own_files(member, "", |other| (other.id == own.id).then(|| SKILL_MD.into()), &mut folder)?;
        for link in card.iter().flat_map(|card| &card.outline.links) {
            let is_card = sibling(link).is_some_and(|name| self.lineage.place(name).is_some());
            let found = linked_file(bundle, link).filter(|_| !is_card);
            let Some((seen, leaf)) = found.and_then(|(seen, file)| Some((seen, bundle.tree.get(&file?)?))) else {
                edits.push(link.redirect(text, None));
                continue;
            };
            let path = seen.strip_prefix(CARDS).map_or(&*seen, |beside| beside.trim_start_matches('/'));
            folder.files.entry(RelPath::new(path)?).or_insert(copied(path, leaf)?);
            edits.extend((path != link.path).then(|| link.redirect(text, Some(path))));
        }
        let metadata = [
            (ID_KEY, own.id.to_string()),
            (REVISION_KEY, own.revision.to_string()),
            (BUNDLE_KEY, bundle.id.clone()),
            (TAGS_KEY, own.frontmatter.tags.join(", ")),
        ];
        let file = skill_file(&own.slug, &description(bundle, own), &own.frontmatter, &metadata, &spliced(text, edits));
        put(&mut folder, SKILL_MD, file)?;
        put(&mut folder, BundleManifest::FILE, self.manifest(Some(own.id.clone()), self.with_predecessors(member.at)))?;
        if let Some(tests) = bundle.tree.get(&super::tests_file(&own.slug)) {
            put(&mut folder, trigger_tests::QUERIES, tests.file()?)?;
        }
        Ok(folder)
    }

    /// Puts a card's own files `beside` it. A link out of them is kept if `card` says where the card that it
    /// leads to is.
    fn copy_own_files(
        &self,
        member: BundleMember<'_>,
        beside: &str,
        card: impl Fn(&Capability) -> Option<String>,
        folder: &mut Folder,
    ) -> Result<()> {
        for (path, leaf) in member.files() {
            let here = path.parent().unwrap_or_default();
            let own = RelPath::new(member.own.card.trim_end_matches(".md"))?;
            let text = path.as_str().ends_with(".md").then(|| leaf.page().ok()).flatten().unwrap_or_default().text;
            let outline = Outline::of(&text);
            let stays = |link: &MarkdownLink| here.follow(&link.path).is_some_and(|target| target.is_under(&own));
            let leaving = outline.links.iter().filter(|link| !stays(link));
            let edits = Vec::from_iter(leaving.map(|link| {
                let target = here.follow(&link.path).and_then(|target| {
                    card(self.lineage.living(target.as_str().strip_prefix("cards/")?.strip_suffix(".md")?).next()?)
                });
                link.redirect(&text, target.map(|file| "../".repeat(here.parts().count() - 1) + &file).as_deref())
            }));
            let file = if edits.is_empty() { leaf.file()? } else { File::plain(spliced(&text, edits)) };
            put(folder, &format!("./{beside}{}", path.as_str().trim_start_matches("cards")), file)?;
        }
        Ok(())
    }

    /// A page of `book/`, with its links as they lead from `references/`.
    fn relinked(&self, text: &str) -> String {
        let leads_to = |link: &MarkdownLink| {
            let path = follow("book", &link.path)?;
            let page = BOOK.iter().find(|(own, _)| *own == path.as_str() && self.bundle.tree.has(own));
            let page = page.map(|(_, compiled)| (*compiled).to_owned());
            let card = || self.lineage.living(path.file_name().strip_suffix(".md")?).next()?.compiled_card();
            Some(page.or_else(card)?.trim_start_matches("references/").to_owned())
        };
        spliced(text, Outline::of(text).links.iter().map(|link| link.redirect(text, leads_to(link).as_deref())))
    }

    /// The capability at `at`, and all that have become it.
    fn with_predecessors(&self, at: usize) -> impl Iterator<Item = &'a Capability> {
        let mut earlier = BTreeMap::<usize, Vec<usize>>::new();
        for old in 0..self.bundle.capabilities.len() {
            self.lineage.next(old).into_iter().for_each(|new| earlier.entry(new).or_default().push(old));
        }
        let mut all = BTreeSet::new();
        let mut pending = vec![at];
        while let Some(at) = pending.pop() {
            all.insert(at);
            pending.extend(earlier.remove(&at).unwrap_or_default());
        }
        all.into_iter().filter_map(|at| self.bundle.capabilities.get(at))
    }

    /// Each reference is written in its one true form, so that a reader needs no other capability to follow it.
    fn manifest<'c>(&self, own: Option<CapabilityId>, all: impl Iterator<Item = &'c Capability>) -> File {
        let id = |name: &String| self.lineage.named(name).map_or(name.clone(), |other| other.id.to_string());
        let shipped = |one: &Capability| {
            let mut seen = BTreeSet::from([&one.slug]);
            let living = one.also_read.iter().filter(|_| one.is_active()).flat_map(|name| self.lineage.living(name));
            let distinct = living.filter(|other| seen.insert(&other.slug));
            Capability {
                also_read: distinct.map(|other| other.slug.to_string()).collect(),
                merged_into: one.merged_into.as_ref().map(id),
                split_into: one.split_into.iter().map(id).collect(),
                supersedes: one.supersedes.iter().map(id).collect(),
                ..one.clone()
            }
        };
        let bundle_id = self.bundle.id.clone();
        let capabilities = all.map(shipped).collect();
        File::plain(json::pretty(&BundleManifest { version: BundleManifest::FORMAT, bundle_id, own, capabilities }))
    }

    fn destinations(&self) -> String {
        #[derive(Serialize)]
        struct Row<'a> {
            capability_id: &'a CapabilityId,
            destination: CapabilityDestination,
            skill: &'a SkillName,
            file: Option<String>,
        }
        #[derive(Serialize)]
        struct Table<'a> {
            bundle_id: &'a str,
            router: &'a SkillName,
            capabilities: Vec<Row<'a>>,
        }
        let router = &self.bundle.header.router.name;
        let row = |one: &'a Capability| {
            let (destination, skill, file) = if one.is_promoted() {
                (CapabilityDestination::Promoted, &one.slug, Some(SKILL_MD.into()))
            } else {
                (CapabilityDestination::Router, router, one.compiled_card())
            };
            Row { capability_id: &one.id, destination, skill, file }
        };
        let capabilities = self.active().into_iter().map(row).collect();
        json::pretty(&Table { bundle_id: &self.bundle.id, router, capabilities })
    }
}

/// A file that comes along because a card links to it. What it links to in turn does not.
fn copied(path: &str, leaf: &Leaf) -> Result<File> {
    if path.ends_with(".md") { Ok(File::plain(unlinked(&leaf.page()?.text))) } else { leaf.file() }
}

fn unlinked(text: &str) -> String {
    spliced(text, Outline::of(text).links.iter().map(|link| link.redirect(text, None)))
}
