//! A bundle while a step is being made in it: the capabilities that change, and their files.

use std::collections::BTreeMap;

use skillhold_model::capability::{BUNDLE_FILE, Capability, CapabilityId, Lineage, is_slug};
use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, RelPath, Result, SkillName, did_you_mean, err};
use skillhold_store::File;

use super::LifecycleOutcome;
use crate::bundle::{Bundle, BundleMember};
use crate::markdown::{slice, spliced};
use crate::spec::title_of;

pub(super) struct Draft<'a> {
    pub bundle: &'a Bundle,
    /// As it was before the step.
    pub lineage: Lineage<'a>,
    /// By place. New ones come after those of the bundle.
    pub changed: BTreeMap<usize, Capability>,
    pub outcome: LifecycleOutcome,
}

pub(super) fn refusal(message: impl Into<String>, hint: impl Into<String>) -> Error {
    Error::new(Code::Usage, message).hint(hint)
}

/// Adds those of `more` that `list` lacks.
pub(super) fn extend<T: Clone + PartialEq>(list: &mut Vec<T>, more: &[T]) {
    for item in more {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}

impl<'a> Draft<'a> {
    pub(super) fn of(bundle: &'a Bundle) -> Self {
        let lineage = Lineage::of(&bundle.capabilities);
        Self { bundle, lineage, changed: BTreeMap::new(), outcome: LifecycleOutcome::default() }
    }

    pub(super) fn named(&self, name: &str) -> Result<BundleMember<'a>> {
        self.lineage.place(name).and_then(|at| self.bundle.member(at)).ok_or_else(|| {
            let slugs = || self.bundle.capabilities.iter().filter(|one| one.is_active()).map(|one| one.slug.as_str());
            let hint = did_you_mean(name, slugs()).unwrap_or_else(|| format!("it has {}", some_of(slugs(), 8)));
            err!(NotFound, "the bundle has no capability `{name}`").hint(hint)
        })
    }

    pub(super) fn active(&self, name: &str) -> Result<BundleMember<'a>> {
        let member = self.named(name)?;
        if member.own.is_active() {
            return Ok(member);
        }
        let hint = match some_of(self.lineage.living(name).map(|now| &now.slug), 5) {
            now if now.is_empty() => format!("to bring it back, set `status: active` in {BUNDLE_FILE}"),
            now => format!("it lives on in {now}"),
        };
        Err(refusal(format!("`{name}` is {} already", member.own.status), hint))
    }

    /// The copy to change. Its revision rises once, however often it is asked for.
    pub(super) fn edit(&mut self, BundleMember { at, own, .. }: BundleMember<'_>) -> &mut Capability {
        self.changed.entry(at).or_insert_with(|| Capability { revision: own.revision.saturating_add(1), ..own.clone() })
    }

    /// `slug`, if no capability but the one at `owner` has ever had it.
    pub(super) fn free_slug(&self, slug: &str, owner: Option<usize>) -> Result<SkillName> {
        if !is_slug(slug) {
            let hint = "write words of a-z and 0-9 with single hyphens, like `first-response`";
            return Err(refusal(format!("`{slug}` is not a slug"), hint));
        }
        let taken =
            self.lineage.place(slug).filter(|at| Some(*at) != owner).and_then(|at| self.bundle.capabilities.get(at));
        match taken.or_else(|| self.changed.values().find(|new| new.slug.as_str() == slug)) {
            Some(other) => {
                let hint = "choose another; a name never leads somewhere new";
                Err(refusal(format!("`{slug}` is taken by {}", other.id), hint))
            }
            None => slug.parse(),
        }
    }

    /// Puts `file` at `path`, unless the author has one there already.
    pub(super) fn offer(&mut self, path: &str, file: File) -> Result<bool> {
        let is_free = !self.bundle.tree.has(path);
        self.outcome.edits.extend(is_free.then_some((RelPath::new(path)?, Some(file))));
        Ok(is_free)
    }

    pub(super) fn move_file(&mut self, from: &str, to: &str) -> Result<bool> {
        let Some(leaf) = self.bundle.tree.get(from) else { return Ok(false) };
        let is_moved = self.offer(to, leaf.file()?)?;
        self.outcome.edits.extend(is_moved.then_some((RelPath::new(from)?, None)));
        Ok(is_moved)
    }

    /// Puts a copy of the card of `model` at `path`, with a copy of its files, to which it then refers.
    fn copy_card(&mut self, model: BundleMember<'_>, path: &str) -> Result<()> {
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

    /// `cap.DOMAIN.SLUG`, with a number after it if that id has ever been used.
    fn free_id(&self, domain: &str, slug: &SkillName) -> Result<CapabilityId> {
        let is_used = |id: &str| {
            self.lineage.place(id).is_some()
                || !self.lineage.resolve(id).is_empty()
                || self.changed.values().any(|new| new.id.as_str() == id)
        };
        let plain = format!("cap.{domain}.{slug}");
        let mut ids = [plain.clone()].into_iter().chain((2..).map(|nth| format!("{plain}-{nth}")));
        ids.find(|id| !is_used(id)).unwrap_or_default().parse()
    }

    /// A new capability that starts as a copy of `model`, behind the router. Returns its place.
    pub(super) fn copy_as(&mut self, slug: &str, model: BundleMember<'_>) -> Result<usize> {
        let slug = self.free_slug(slug, None)?;
        let old = model.own;
        let id = self.free_id(old.id.domain(), &slug)?;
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

    /// Every capability, as it is now.
    pub(super) fn all(&self) -> Vec<Capability> {
        let old = self.bundle.capabilities.iter().enumerate().map(|(at, old)| self.changed.get(&at).unwrap_or(old));
        old.chain(self.changed.range(self.bundle.capabilities.len()..).map(|(_, new)| new)).cloned().collect()
    }
}
