//! What each step does to the capabilities that it names.

use std::collections::{BTreeMap, BTreeSet};

use skillhold_model::capability::{Capability, CapabilityDestination, CapabilityStatus, Criterion};
use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, Result, trigger_tests};
use skillhold_store::File;

use super::CapabilityEdit;
use super::draft::{Draft, extend, refusal};
use crate::bundle::history::LastBuild;
use crate::bundle::{BundleMember, LAST_BUILD, tests_file};

impl Draft<'_> {
    pub(super) fn revise(&mut self, name: &str, revision: &CapabilityEdit) -> Result<()> {
        let member = self.named(name)?;
        let CapabilityEdit { slug, title, one_liner, importance, rationale, intents, keywords } = revision.clone();
        let slug = slug.filter(|slug| slug != member.own.slug.as_str());
        let slug = slug.map(|slug| self.free_slug(&slug, Some(member.at))).transpose()?;
        let own = self.edit(member);
        let trimmed = |new: Option<String>, old: &String| new.map_or(old.clone(), |new| new.trim().to_owned());
        own.title = trimmed(title, &own.title);
        own.one_liner = trimmed(one_liner, &own.one_liner);
        own.importance_rationale = trimmed(rationale, &own.importance_rationale);
        own.importance = importance.unwrap_or(own.importance);
        extend(&mut own.intents, &intents);
        extend(&mut own.keywords, &keywords);
        let Some(slug) = slug else { return Ok(()) };
        own.aliases.retain(|alias| alias != slug.as_str());
        extend(&mut own.aliases, &[member.own.slug.to_string()]);
        own.slug = slug.clone();
        // A card with a folder of files stays with them.
        let old = &member.own.card;
        let new = format!("cards/{slug}.md");
        let is_shared = self.bundle.capabilities.iter().filter(|other| other.card == *old).count() > 1;
        if !is_shared && !self.bundle.tree.has(old.trim_end_matches(".md")) && self.move_file(old, &new)? {
            self.edit(member).card = new;
        } else {
            self.outcome.next_steps.push(format!("its card is still {old}, and is built under the new slug"));
        }
        self.move_file(&tests_file(&member.own.slug), &tests_file(&slug)).map(drop)
    }

    pub(super) fn revise_changed(&mut self) -> Result<()> {
        let last = LastBuild::read(self.bundle).map_err(|error| error.in_file(LAST_BUILD))?;
        for member in self.bundle.members() {
            if let Some(built) = last.as_ref().and_then(|last| last.outdates(member)) {
                self.edit(member).revision = built.saturating_add(1);
            }
        }
        Ok(())
    }

    pub(super) fn split(&mut self, name: &str, into: &[String]) -> Result<()> {
        let member = self.active(name)?;
        if BTreeSet::from_iter(into).len() < 2 {
            let hint = "to rename it, use `skillhold bundle revise --slug`";
            return Err(refusal("a split has at least two parts", hint));
        }
        let places = into.iter().map(|slug| self.copy_as(slug, member)).collect::<Result<Vec<_>>>()?;
        let parts = Vec::from_iter(places.iter().filter_map(|at| self.changed.get(at)));
        let cards = some_of(parts.iter().map(|part| &part.card), 4);
        let next = format!("each part starts as a copy: rewrite {cards}, and their titles, one-liners and intents");
        let ids = parts.iter().map(|part| part.id.to_string()).collect();
        self.retire(member, CapabilityStatus::Split).split_into = ids;
        self.outcome.next_steps.push(next);
        let tests = Some(tests_file(&member.own.slug)).filter(|tests| self.bundle.tree.has(tests));
        self.outcome.next_steps.extend(tests.map(|tests| format!("deal the cases of {tests} out to the parts")));
        Ok(())
    }

    pub(super) fn merge(&mut self, names: &[String], into: &str) -> Result<()> {
        let members = names.iter().map(|name| self.active(name).map(|member| (member.at, member)));
        let mut members = members.collect::<Result<BTreeMap<_, _>>>()?;
        let existing = self.lineage.place(into).map(|_| self.active(into)).transpose()?;
        members.retain(|at, _| existing.is_none_or(|target| target.at != *at));
        let Some(first) = members.values().next().copied().filter(|_| existing.is_some() || members.len() > 1) else {
            let hint = "to rename one, use `skillhold bundle revise --slug`";
            return Err(refusal("a merge takes at least two capabilities", hint));
        };
        let at = match existing {
            Some(target) => {
                self.edit(target);
                target.at
            }
            None => self.copy_as(into, first)?,
        };
        let Some(whole) = self.changed.get_mut(&at) else { return Ok(()) };
        for BundleMember { own, .. } in members.values() {
            extend(&mut whole.intents, &own.intents);
            extend(&mut whole.keywords, &own.keywords);
            extend(&mut whole.also_read, &own.also_read);
            extend(&mut whole.source_evidence, &own.source_evidence);
            whole.importance = whole.importance.min(own.importance);
        }
        let id = whole.id.to_string();
        let cards = some_of(members.values().map(|member| &member.own.card), 4);
        self.outcome.next_steps.push(format!("write what is worth keeping of {cards} into {}", whole.card));
        let own_tests = tests_file(&whole.slug);
        let tests = members.values().map(|member| self.bundle.tests(member.own)).collect::<Result<Vec<_>>>()?;
        // A near miss of one may have been a request for another.
        let fitting = Vec::from_iter(tests.into_iter().flat_map(|tests| tests.fitting).map(|case| case.prompt));
        if !fitting.is_empty() && !self.offer(&own_tests, File::plain(trigger_tests::render(&fitting, &[])))? {
            self.outcome.next_steps.push(format!("move their tests into {own_tests}"));
        }
        for member in members.into_values() {
            self.retire(member, CapabilityStatus::Merged).merged_into = Some(id.clone());
        }
        Ok(())
    }

    pub(super) fn deprecate(&mut self, name: &str, by: Option<&str>) -> Result<()> {
        // One that is deprecated may still get a successor.
        let member =
            self.named(name).ok().filter(|member| by.is_some() && member.own.status == CapabilityStatus::Deprecated);
        let member = member.map_or_else(|| self.active(name), Ok)?;
        if let Some(successor) = by.map(|by| self.active(by)).transpose()? {
            extend(&mut self.edit(successor).supersedes, &[member.own.id.to_string()]);
        }
        self.retire(member, CapabilityStatus::Deprecated);
        Ok(())
    }

    pub(super) fn promote(&mut self, name: &str, passed: &[Criterion]) -> Result<()> {
        let member = self.active(name)?;
        let mut promotion = member.own.promotion.clone().unwrap_or_default();
        promotion.destination = CapabilityDestination::Promoted;
        promotion.gate.0.extend(passed.iter().map(|criterion| (*criterion, true)));
        if let Some(lacks) = promotion.gate.lacks() {
            let lacks = lacks.replace("independent_", "");
            let message = format!("`{name}` has not passed the gate: it lacks independent {lacks}");
            let hint = "`skillhold bundle evidence` gives the facts; name what is true with `--gate`, \
                        as in `--gate intent,contract,run,eval`";
            return Err(Error::new(Code::Conflict, message).hint(hint));
        }
        self.make_room(name, member)?;
        if member.own.promotion.as_ref() != Some(&promotion) {
            self.edit(member).promotion = Some(promotion);
        }
        Ok(())
    }

    /// Demotes a less important capability, if the budget has no place for `member` beside it.
    fn make_room(&mut self, name: &str, member: BundleMember<'_>) -> Result<()> {
        let budget = self.bundle.header.budget;
        let others = self.bundle.members().filter(|other| other.own.is_promoted() && other.at != member.at);
        let others = Vec::from_iter(others);
        // The router and this one take a place each.
        if others.len() + 2 <= budget {
            return Ok(());
        }
        let least = others.into_iter().max_by_key(|other| other.own.importance);
        let Some(least) = least.filter(|least| least.own.importance > member.own.importance) else {
            let message = format!("the budget of {budget} is full, and nothing in it is less important than `{name}`");
            return Err(Error::new(Code::Conflict, message).hint("demote another, or raise `promotion_budget`"));
        };
        let notice = format!("`{}` is less important, and has made room within the budget", least.own.slug);
        self.outcome.next_steps.push(notice);
        self.demote(least);
        Ok(())
    }

    pub(super) fn demote(&mut self, member: BundleMember<'_>) {
        if member.own.is_promoted()
            && let Some(promotion) = &mut self.edit(member).promotion
        {
            promotion.destination = CapabilityDestination::Router;
        }
    }

    fn retire(&mut self, member: BundleMember<'_>, status: CapabilityStatus) -> &mut Capability {
        self.demote(member);
        let own = self.edit(member);
        own.status = status;
        own
    }
}
