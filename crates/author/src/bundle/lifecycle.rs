//! The steps of a capability's life. Each keeps every name that was ever given working, and raises the
//! revision of whatever it touches.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use skillhold_model::capability::{
    BUNDLE_FILE, Capability, CapabilityId, Criterion, Destination, Importance, Lineage, Status, is_slug,
};
use skillhold_model::text::some_of;
use skillhold_model::yaml::Node;
use skillhold_model::{Code, Error, RelPath, Result, SkillName, did_you_mean, trigger_tests};
use skillhold_store::File;

use super::card::{Card, sibling};
use super::history::LastBuild;
use super::{Bundle, Member, patch, rules, schema, tests_file};
use crate::markdown::{slice, spliced};
use crate::starter::title_of;
use crate::{Edits, Finding};

#[derive(Debug, Clone)]
pub enum Step {
    Revise(String, Box<Revision>),
    /// Raises the revision of each capability that has changed since the last build.
    ReviseChanged,
    Split {
        capability: String,
        into: Vec<String>,
    },
    /// `into` may be one of `capabilities`, another, or a new slug.
    Merge {
        capabilities: Vec<String>,
        into: String,
    },
    Deprecate {
        capability: String,
        by: Option<String>,
    },
    /// `passed` are the criteria that the author now answers with a yes.
    Promote {
        capability: String,
        passed: Vec<Criterion>,
    },
    Demote {
        capability: String,
    },
}

/// What a revision changes. Intents and keywords are added.
#[derive(Debug, Clone, Default)]
pub struct Revision {
    pub slug: Option<String>,
    pub title: Option<String>,
    pub one_liner: Option<String>,
    pub importance: Option<Importance>,
    pub rationale: Option<String>,
    pub intents: Vec<String>,
    pub keywords: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    /// Each capability that has changed or is new, as it is now.
    pub capabilities: Vec<Capability>,
    /// What is left for the author to write.
    pub next_steps: Vec<String>,
    #[serde(skip)]
    pub edits: Edits,
}

/// A bundle while a step is being made in it.
struct Draft<'a> {
    bundle: &'a Bundle,
    lineage: Lineage<'a>,
    /// By place. New ones come after those of the bundle.
    changed: BTreeMap<usize, Capability>,
    outcome: Outcome,
}

fn refusal(message: String, hint: impl Into<String>) -> Error {
    Error::new(Code::Usage, message).hint(hint)
}

fn extend<T: Clone + PartialEq>(list: &mut Vec<T>, more: &[T]) {
    more.iter().for_each(|item| list.extend((!list.contains(item)).then(|| item.clone())));
}

impl Bundle {
    pub fn step(&self, step: &Step) -> Result<Outcome> {
        let mut draft = Draft {
            bundle: self,
            lineage: Lineage::of(&self.capabilities),
            changed: BTreeMap::new(),
            outcome: Outcome::default(),
        };
        match step {
            Step::Revise(name, revision) => draft.revise(name, revision)?,
            Step::ReviseChanged => draft.revise_changed()?,
            Step::Split { capability, into } => draft.split(capability, into)?,
            Step::Merge { capabilities, into } => draft.merge(capabilities, into)?,
            Step::Deprecate { capability, by } => draft.deprecate(capability, by.as_deref())?,
            Step::Promote { capability, passed } => draft.promote(capability, passed)?,
            Step::Demote { capability } => draft.demote(draft.active(capability)?),
        }
        draft.finish()
    }
}

impl<'a> Draft<'a> {
    fn named(&self, name: &str) -> Result<Member<'a>> {
        self.lineage.place(name).and_then(|at| self.bundle.member(at)).ok_or_else(|| {
            let slugs = || self.bundle.capabilities.iter().filter(|one| one.is_active()).map(|one| one.slug.as_str());
            let hint = did_you_mean(name, slugs()).unwrap_or_else(|| format!("it has {}", some_of(slugs(), 8)));
            Error::new(Code::NotFound, format!("the bundle has no capability `{name}`")).hint(hint)
        })
    }

    fn active(&self, name: &str) -> Result<Member<'a>> {
        let member = self.named(name)?;
        if member.own.is_active() {
            return Ok(member);
        }
        let now = Some(some_of(self.lineage.living(name).map(|now| &now.slug), 5)).filter(|now| !now.is_empty());
        let hint = now.map_or(format!("to bring it back, set `status: active` in {BUNDLE_FILE}"), |now| {
            format!("it lives on in {now}")
        });
        Err(refusal(format!("`{name}` is {} already", member.own.status), hint))
    }

    /// The copy to change. Its revision rises once, however often it is asked for.
    fn edit(&mut self, Member { at, own, .. }: Member<'_>) -> &mut Capability {
        self.changed.entry(at).or_insert_with(|| Capability { revision: own.revision.saturating_add(1), ..own.clone() })
    }

    /// `slug`, if no capability but the one at `owner` has ever had it.
    fn free_slug(&self, slug: &str, owner: Option<usize>) -> Result<SkillName> {
        if !is_slug(slug) {
            return Err(refusal(
                format!("`{slug}` is not a slug"),
                "write words of a-z and 0-9 with single hyphens, like `first-response`",
            ));
        }
        let taken =
            self.lineage.place(slug).filter(|at| Some(*at) != owner).and_then(|at| self.bundle.capabilities.get(at));
        match taken.or_else(|| self.changed.values().find(|new| new.slug.as_str() == slug)) {
            Some(other) => Err(refusal(
                format!("`{slug}` is taken by {}", other.id),
                "choose another; a name never leads somewhere new",
            )),
            None => slug.parse(),
        }
    }

    /// Puts `file` at `path`, unless the author has one there already.
    fn offer(&mut self, path: &str, file: File) -> Result<bool> {
        let is_free = !self.bundle.tree.has(path);
        self.outcome.edits.extend(is_free.then_some((RelPath::new(path)?, Some(file))));
        Ok(is_free)
    }

    fn move_file(&mut self, from: &str, to: &str) -> Result<bool> {
        let Some(leaf) = self.bundle.tree.get(from) else { return Ok(false) };
        let is_moved = self.offer(to, leaf.file()?)?;
        self.outcome.edits.extend(is_moved.then_some((RelPath::new(from)?, None)));
        Ok(is_moved)
    }

    /// Puts a copy of the card of `model` at `path`, with a copy of its files, to which it then refers.
    fn copy_card(&mut self, model: Member<'_>, path: &str) -> Result<()> {
        let Some(card) = model.card else { return Ok(()) };
        let [from, to] = [&model.own.card, path].map(|card| card.trim_end_matches(".md"));
        let mut text = card.text().to_owned();
        if model.files().next().is_some() {
            let [old, new] = [from, to].map(|folder| format!("{}/", folder.trim_start_matches("cards/")));
            let starts_word = |at: usize| !slice(&text, &(0..at)).ends_with(|c: char| c.is_alphanumeric() || c == '-');
            let mentions = text.match_indices(&old).filter(|(at, _)| starts_word(*at));
            text = spliced(&text, mentions.map(|(at, _)| (at..at + old.len(), new.clone())));
        }
        if self.offer(path, File::plain(card.saved.like(&text)))? {
            for (inner, leaf) in model.files() {
                self.offer(&inner.as_str().replacen(from, to, 1), leaf.file()?)?;
            }
        }
        Ok(())
    }

    /// A new capability that starts as a copy of `model`, behind the router. Returns its place.
    fn offspring(&mut self, slug: &str, model: Member<'_>) -> Result<usize> {
        let (slug, old) = (self.free_slug(slug, None)?, model.own);
        let ids = (1..).map(|nth| {
            format!("cap.{}.{slug}{}", old.id.domain(), if nth == 1 { String::new() } else { format!("-{nth}") })
        });
        let is_unused = |id: &String| {
            self.lineage.resolve(id).is_empty()
                && self.lineage.place(id).is_none()
                && !self.changed.values().any(|new| new.id.as_str() == id)
        };
        let id: CapabilityId = { ids }.find(is_unused).unwrap_or_default().parse()?;
        let new = Capability {
            title: Some(title_of(slug.as_str())).filter(|title| title.len() > 1).unwrap_or_else(|| old.title.clone()),
            importance: old.importance,
            importance_rationale: old.importance_rationale.clone(),
            one_liner: old.one_liner.clone(),
            intents: old.intents.clone(),
            keywords: old.keywords.clone(),
            also_read: old.also_read.clone(),
            source_evidence: old.source_evidence.clone(),
            ..Capability::named(id, slug)
        };
        self.copy_card(model, &new.card)?;
        let at = self.changed.keys().next_back().map_or(0, |last| last + 1).max(self.bundle.capabilities.len());
        self.changed.insert(at, new);
        Ok(at)
    }

    fn revise(&mut self, name: &str, revision: &Revision) -> Result<()> {
        let member = self.named(name)?;
        let Revision { slug, title, one_liner, importance, rationale, intents, keywords } = revision.clone();
        let slug = slug
            .filter(|slug| slug != member.own.slug.as_str())
            .map(|slug| self.free_slug(&slug, Some(member.at)))
            .transpose()?;
        let own = self.edit(member);
        for (field, new) in
            [(&mut own.title, title), (&mut own.one_liner, one_liner), (&mut own.importance_rationale, rationale)]
        {
            new.into_iter().for_each(|new| new.trim().clone_into(field));
        }
        own.importance = importance.unwrap_or(own.importance);
        extend(&mut own.intents, &intents);
        extend(&mut own.keywords, &keywords);
        let Some(slug) = slug else { return Ok(()) };
        own.aliases.retain(|alias| alias != slug.as_str());
        extend(&mut own.aliases, &[member.own.slug.to_string()]);
        own.slug = slug.clone();
        // A card with a folder of files stays with them.
        let (old, new) = (&member.own.card, format!("cards/{slug}.md"));
        let is_shared = self.bundle.capabilities.iter().filter(|other| other.card == *old).count() > 1;
        if !is_shared && !self.bundle.tree.has(old.trim_end_matches(".md")) && self.move_file(old, &new)? {
            self.edit(member).card = new;
        } else {
            self.outcome.next_steps.push(format!("its card is still {old}, and is built under the new slug"));
        }
        self.move_file(&tests_file(&member.own.slug), &tests_file(&slug)).map(drop)
    }

    fn revise_changed(&mut self) -> Result<()> {
        let last = LastBuild::read(self.bundle).map_err(|error| error.in_file(super::LAST_BUILD))?;
        for member in self.bundle.members() {
            if let Some(built) = last.as_ref().and_then(|last| last.outdates(member)) {
                self.edit(member).revision = built.saturating_add(1);
            }
        }
        Ok(())
    }

    fn retire(&mut self, member: Member<'_>, status: Status) -> &mut Capability {
        self.demote(member);
        let own = self.edit(member);
        own.status = status;
        own
    }

    fn split(&mut self, name: &str, into: &[String]) -> Result<()> {
        let member = self.active(name)?;
        if BTreeSet::from_iter(into).len() < 2 {
            return Err(refusal(
                "a split has at least two parts".into(),
                "to rename it, use `skillhold bundle revise --slug`",
            ));
        }
        let places = into.iter().map(|slug| self.offspring(slug, member)).collect::<Result<Vec<_>>>()?;
        let parts = Vec::from_iter(places.iter().filter_map(|at| self.changed.get(at)));
        let next = format!(
            "each part starts as a copy: rewrite {}, and their titles, one-liners and intents",
            some_of(parts.iter().map(|part| &part.card), 4)
        );
        let ids = parts.iter().map(|part| part.id.to_string()).collect();
        self.retire(member, Status::Split).split_into = ids;
        self.outcome.next_steps.push(next);
        let tests = Some(tests_file(&member.own.slug)).filter(|tests| self.bundle.tree.has(tests));
        self.outcome.next_steps.extend(tests.map(|tests| format!("deal the cases of {tests} out to the parts")));
        Ok(())
    }

    fn merge(&mut self, names: &[String], into: &str) -> Result<()> {
        let members = names.iter().map(|name| self.active(name).map(|member| (member.at, member)));
        let mut members = members.collect::<Result<BTreeMap<_, _>>>()?;
        let existing = self.lineage.place(into).map(|_| self.active(into)).transpose()?;
        existing.map(|target| members.remove(&target.at));
        let Some(first) = members.values().next().copied().filter(|_| existing.is_some() || members.len() > 1) else {
            return Err(refusal(
                "a merge takes at least two capabilities".into(),
                "to rename one, use `skillhold bundle revise --slug`",
            ));
        };
        existing.map(|target| self.edit(target));
        let at = existing.map_or_else(|| self.offspring(into, first), |target| Ok(target.at))?;
        let Some(whole) = self.changed.get_mut(&at) else { return Ok(()) };
        for Member { own, .. } in members.values() {
            extend(&mut whole.intents, &own.intents);
            extend(&mut whole.keywords, &own.keywords);
            extend(&mut whole.also_read, &own.also_read);
            extend(&mut whole.source_evidence, &own.source_evidence);
            whole.importance = whole.importance.min(own.importance);
        }
        let (id, cards) = (whole.id.to_string(), some_of(members.values().map(|member| &member.own.card), 4));
        self.outcome.next_steps.push(format!("write what is worth keeping of {cards} into {}", whole.card));
        let own_tests = tests_file(&whole.slug);
        let tests = members.values().map(|member| self.bundle.tests(member.own)).collect::<Result<Vec<_>>>()?;
        // A near miss of one may have been a request for another.
        let fitting = Vec::from_iter(tests.into_iter().flat_map(|tests| tests.fitting).map(|case| case.prompt));
        if !fitting.is_empty() && !self.offer(&own_tests, File::plain(trigger_tests::render(&fitting, &[])))? {
            self.outcome.next_steps.push(format!("move their tests into {own_tests}"));
        }
        members.into_values().for_each(|member| self.retire(member, Status::Merged).merged_into = Some(id.clone()));
        Ok(())
    }

    fn deprecate(&mut self, name: &str, by: Option<&str>) -> Result<()> {
        // One that is deprecated may still get a successor.
        let member = self.named(name).ok().filter(|member| by.is_some() && member.own.status == Status::Deprecated);
        let member = member.map_or_else(|| self.active(name), Ok)?;
        if let Some(heir) = by.map(|by| self.active(by)).transpose()? {
            extend(&mut self.edit(heir).supersedes, &[member.own.id.to_string()]);
        }
        self.retire(member, Status::Deprecated);
        Ok(())
    }

    fn promote(&mut self, name: &str, passed: &[Criterion]) -> Result<()> {
        let member = self.active(name)?;
        let mut promotion = member.own.promotion.clone().unwrap_or_default();
        promotion.destination = Destination::Promoted;
        promotion.gate.0.extend(passed.iter().map(|criterion| (*criterion, true)));
        let lacks = promotion.gate.lacks();
        if !lacks.is_empty() {
            let short = |one: &Criterion| one.to_string().replace("independent_", "");
            let lacks = Vec::from_iter(lacks.iter().map(|any| Vec::from_iter(any.iter().map(short)).join(" or ")));
            return Err(Error::new(Code::Conflict, format!("`{name}` has not passed the gate: it lacks independent {}", lacks.join("; ")))
                .hint("`skillhold bundle evidence` gives the facts; name what is true with `--gate`, as in `--gate intent,contract,run,eval`"));
        }
        let others =
            Vec::from_iter(self.bundle.members().filter(|other| other.own.is_promoted() && other.at != member.at));
        // The router and this one take a place each.
        if others.len() + 2 > self.bundle.budget {
            let least = others
                .iter()
                .max_by_key(|other| other.own.importance)
                .filter(|least| least.own.importance > member.own.importance);
            let full = || {
                Error::new(
                    Code::Conflict,
                    format!(
                        "the budget of {} is full, and nothing in it is less important than `{name}`",
                        self.bundle.budget
                    ),
                )
                .hint("demote another, or raise `promotion_budget`")
            };
            let least = least.ok_or_else(full)?;
            self.outcome
                .next_steps
                .push(format!("`{}` is less important, and has made room within the budget", least.own.slug));
            self.demote(*least);
        }
        if member.own.promotion.as_ref() != Some(&promotion) {
            self.edit(member).promotion = Some(promotion);
        }
        Ok(())
    }

    fn demote(&mut self, member: Member<'_>) {
        if member.own.is_promoted() {
            self.edit(member).promotion.iter_mut().for_each(|promotion| promotion.destination = Destination::Router);
        }
    }

    /// Every capability, as it is now.
    fn all(&self) -> Vec<Capability> {
        let old = self.bundle.capabilities.iter().enumerate().map(|(at, old)| self.changed.get(&at).unwrap_or(old));
        old.chain(self.changed.range(self.bundle.capabilities.len()..).map(|(_, new)| new)).cloned().collect()
    }

    /// Makes `also_read` and the links in cards name what the renamed and the retired have become.
    fn follow(&mut self) -> Result<()> {
        let all = self.all();
        let (lineage, before) = (Lineage::of(&all), &self.bundle.capabilities);
        let is_moved = |(at, new): &(&usize, &Capability)| {
            before.get(**at).is_some_and(|old| (&old.slug, old.status) != (&new.slug, new.status))
        };
        let moved = BTreeSet::from_iter(self.changed.iter().filter(is_moved).map(|(at, _)| *at));
        let now = |name: &str| {
            lineage.place(name).filter(|at| moved.contains(at)).map(|_| Vec::from_iter(lineage.living(name)))
        };
        for (at, own) in all.iter().enumerate().filter(|(_, own)| own.is_active()) {
            let mut also_read = Vec::new();
            for name in &own.also_read {
                let others = now(name)
                    .map(|now| now.iter().map(|new| new.slug.to_string()).collect())
                    .unwrap_or(vec![name.clone()]);
                extend(
                    &mut also_read,
                    &Vec::from_iter(others.into_iter().filter(|other| lineage.place(other) != Some(at))),
                );
            }
            let written = self.outcome.edits.get(own.card.as_str()).cloned().flatten();
            let written = written
                .map(|file| {
                    Card::read(
                        &crate::Tree::default().with(&[(RelPath::new(&own.card)?, Some(file))].into()),
                        &own.card,
                    )
                })
                .transpose()?;
            let relinked =
                written.as_ref().or(self.bundle.member(at).and_then(|member| member.card)).and_then(|card| {
                    let edits = card.outline.links.iter().filter_map(|link| match now(sibling(link)?)?.as_slice() {
                        [only] if only.id != own.id => {
                            Some(link.redirect(card.text(), Some(&format!("{}.md", only.slug))))
                        }
                        // The old name leads to all the parts of a split.
                        [_, _, ..] => None,
                        _ => Some(link.redirect(card.text(), None)),
                    });
                    Some(spliced(card.text(), edits))
                        .filter(|text| text != card.text())
                        .map(|text| card.saved.like(&text))
                });
            let is_touched = own.also_read.iter().any(|name| now(name).is_some()) || self.changed.contains_key(&at);
            if relinked.is_some() || (is_touched && also_read != own.also_read) {
                self.bundle.member(at).map(|member| self.edit(member));
                self.changed.entry(at).and_modify(|own| own.also_read = also_read);
                self.outcome
                    .edits
                    .extend(RelPath::new(&own.card).ok().zip(relinked.map(|text| Some(File::plain(text)))));
            }
        }
        Ok(())
    }

    /// Writes the change into the file's text, and reads that back: it must say just what was meant, and break no new rule.
    fn finish(mut self) -> Result<Outcome> {
        self.follow()?;
        let (bundle, all) = (self.bundle, self.all());
        let Some(node) = bundle.root.get("capabilities").filter(|_| !self.changed.is_empty()) else {
            return Ok(self.outcome);
        };
        let [old, new] = [&bundle.capabilities, &all].map(|list| serde_json::to_value(list).unwrap_or_default());
        let text = patch::patched(&bundle.saved.text, &bundle.root, node, &old, &new);
        self.outcome.edits.insert(RelPath::new(BUNDLE_FILE)?, Some(File::plain(bundle.saved.like(&text))));

        let nothing_changed = |finding: Finding| Error { file: None, line: None, ..Error::from(finding) };
        let by_hand = || {
            Error::new(
                Code::BadBundle,
                "this change cannot be made without changing more, as where a YAML anchor shares a value",
            )
            .in_file(BUNDLE_FILE)
            .hint("write the shared value out, or make the change by hand")
        };
        let after = schema::read(bundle.tree.clone().with(&self.outcome.edits)).map_err(|findings| {
            findings
                .into_iter()
                .find(|one| one.is_error() && !one.message.contains("YAML"))
                .map_or_else(by_hand, nothing_changed)
        })?;
        if after.capabilities.len() != all.len()
            || unread(&after.root, bundle.capabilities.len()) != unread(&bundle.root, bundle.capabilities.len())
            || after.capabilities.iter().zip(&all).any(|(read, meant)| unordered(read) != unordered(meant))
        {
            return Err(by_hand());
        }
        let errors = |bundle: &Bundle| {
            Vec::from_iter(
                rules::structure(bundle, &Lineage::of(&bundle.capabilities)).into_iter().filter(Finding::is_error),
            )
        };
        let mut allowed = BTreeMap::new();
        errors(bundle).iter().for_each(|known| *allowed.entry(known.rule).or_insert(0) += 1);
        if let Some(new) = errors(&after)
            .into_iter()
            .find(|one| *allowed.entry(one.rule).and_modify(|left| *left -= 1).or_insert(-1) < 0)
        {
            return Err(nothing_changed(new));
        }
        self.outcome.capabilities = self.changed.keys().filter_map(|at| after.capabilities.get(*at).cloned()).collect();
        Ok(self.outcome)
    }
}

/// The values that no step changes: all but those of the contract in the first `count` capabilities.
fn unread(root: &Node, count: usize) -> Vec<serde_json::Value> {
    let capabilities = root.get("capabilities").and_then(Node::items).unwrap_or_default().iter().take(count);
    let own = capabilities.flat_map(Node::entries).filter(|(key, _)| !schema::KEYS.contains(key) && *key != "<<");
    root.entries().filter(|(key, _)| *key != "capabilities").chain(own).map(|(_, value)| value.to_json()).collect()
}

/// A patch puts a new name in an old one's place, or last.
fn unordered(capability: &Capability) -> Capability {
    let mut capability = capability.clone();
    for list in [&mut capability.also_read, &mut capability.aliases] {
        list.sort();
        list.dedup();
    }
    capability
}
