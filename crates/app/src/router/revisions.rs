//! The revisions that the router serves: the one in force, and any that is on trial.

use std::collections::{BTreeMap, BTreeSet};

use skillhold_evolve::{Cohort, RequestKey, Revision, RevisionEntries, RevisionEntry, RevisionId, Serving, Trial};
use skillhold_install::ScopeKind;
use skillhold_model::envelope::Uuid;
use skillhold_model::text::one_line;
use skillhold_model::{Digest, Result, SkillName};
use skillhold_route::model::ModelProfile;
use skillhold_route::{IndexedSkill, LearnedChanges, LearnedText, Overlay, SkillLocation};

use super::Router;
use super::scope_index::looks;
use crate::context::REVISION;
use crate::usage::loop_scope;

#[derive(Debug)]
pub(crate) struct ActiveRevisions {
    /// The loop's scope, and what the arms were made from.
    pub scope: String,
    basis: Option<(Serving, Digest)>,
    control: ServedRevision,
    treatment: Option<(Trial, ServedRevision)>,
    /// Whether a revision could not be read, so that the catalog is served as it is installed.
    pub is_faulty: bool,
}

#[derive(Debug)]
pub(super) struct ServedRevision {
    pub revision: Revision,
    /// Made when a ranking first needs it.
    pub overlay: Option<Overlay>,
    /// The models by which its lessons' vectors have been looked for.
    looked_for: BTreeSet<ModelProfile>,
    companions: Vec<(SkillName, SkillName)>,
}

impl ServedRevision {
    fn new(revision: Revision) -> Self {
        let companions = revision.entries.companions().map(|(skill, with)| (skill.clone(), with.clone())).collect();
        Self { revision, overlay: None, looked_for: BTreeSet::new(), companions }
    }

    /// The skills' numbers, which its overlay holds, have changed.
    fn renumber(&mut self) {
        self.overlay = None;
        self.looked_for.clear();
    }
}

impl Default for ActiveRevisions {
    fn default() -> Self {
        Self {
            scope: String::new(),
            basis: None,
            control: ServedRevision::new(Revision::base()),
            treatment: None,
            is_faulty: false,
        }
    }
}

impl ActiveRevisions {
    pub(crate) fn trial(&self) -> Option<&Trial> {
        self.treatment.as_ref().map(|(trial, _)| trial)
    }

    pub(super) fn arm(&self, cohort: Option<Cohort>) -> &ServedRevision {
        self.treatment.as_ref().filter(|_| cohort == Some(Cohort::Treatment)).map_or(&self.control, |(_, arm)| arm)
    }

    fn arm_mut(&mut self, cohort: Option<Cohort>) -> &mut ServedRevision {
        self.treatment.as_mut().filter(|_| cohort == Some(Cohort::Treatment)).map_or(&mut self.control, |(_, arm)| arm)
    }

    pub(super) fn renumber(&mut self) {
        self.forget_overlays();
        self.basis = None;
    }

    pub(super) fn forget_overlays(&mut self) {
        self.control.renumber();
        self.treatment.iter_mut().for_each(|(_, arm)| arm.renumber());
    }

    /// Whether a ranking has had to do without the vectors of some lessons.
    pub(super) fn lacks_vectors(&self) -> bool {
        let lacks = |arm: &ServedRevision| {
            arm.overlay.iter().any(|overlay| arm.looked_for.iter().any(|profile| !overlay.has_meaning(*profile)))
        };
        lacks(&self.control) || lacks(self.arm(Some(Cohort::Treatment)))
    }

    pub(super) fn lessons(&self) -> Vec<String> {
        let arms = self.treatment.iter().map(|(_, arm)| arm).chain([&self.control]);
        arms.flat_map(|arm| arm.revision.entries.texts()).map(str::to_owned).collect()
    }
}

/// What `layer` does to a ranking, but for the lessons among `held_out`.
pub(crate) fn teaching<'l>(layer: &'l RevisionEntries, held_out: &BTreeSet<String>) -> LearnedChanges<'l> {
    let mut teaching = LearnedChanges { handicap: layer.handicap() as f32 / 100.0, ..LearnedChanges::default() };
    for entry in &layer.0 {
        if let Some((skill, text)) = entry.lesson()
            && (held_out.is_empty() || !held_out.contains(&one_line(text)))
        {
            let is_keyword = matches!(entry, RevisionEntry::Keyword { .. });
            teaching.lessons.entry(skill).or_default().push(LearnedText { text, is_keyword });
        }
        match entry {
            RevisionEntry::Description { skill, text } => _ = teaching.descriptions.insert(skill, text),
            RevisionEntry::Alias { name, skill } => teaching.aliases.push((name, skill)),
            RevisionEntry::Merge { skill, into } => teaching.merges.push((skill, into)),
            _ => {}
        }
    }
    teaching
}

impl Router<'_> {
    /// Takes up a promotion, a trial or a pull. Where that fails, finding goes on.
    pub(super) fn refresh_revisions(&mut self) {
        if !self.scope_indexes.is_empty() && self.load_revisions().is_err() {
            self.revisions = ActiveRevisions {
                scope: self.usage.loop_key().unwrap_or_default(),
                is_faulty: true,
                ..ActiveRevisions::default()
            };
        }
    }

    /// Whether the usage store still says what the active revisions were made from.
    pub(super) fn has_current_revisions(&self) -> bool {
        let now = self.usage.usage_store().and_then(|usage_store| usage_store.serving(&self.revisions.scope));
        self.revisions.basis.as_ref().is_some_and(|(serving, _)| now.is_ok_and(|now| now == *serving))
    }

    fn load_revisions(&mut self) -> Result<()> {
        let scope = loop_scope(self.cx);
        let key = self.usage.loop_key()?;
        let usage_store = self.usage.has_usage_store().then(|| self.usage.usage_store()).transpose()?;
        let serving = usage_store.map(|usage_store| usage_store.serving(&key)).transpose()?.unwrap_or_default();
        let file_looks = looks(&[scope.file(REVISION)]);
        let is_current = |(known, looks): &(Serving, Digest)| *known == serving && *looks == file_looks;
        if self.revisions.basis.as_ref().is_some_and(is_current) && self.revisions.scope == key {
            return Ok(());
        }
        let stored = |id: &RevisionId| -> Result<Revision> {
            let found = usage_store.map(|usage_store| usage_store.revision(&key, id)).transpose()?;
            Ok(found.flatten().unwrap_or_else(Revision::base))
        };
        let committed = self.usage.committed_revision(&scope)?;
        let carried = usage_store.map(|usage_store| serving.carried(committed.as_ref(), &**usage_store, &key));
        let in_force = match (serving.in_force(committed.as_ref().map(|revision| &revision.id)), &committed) {
            (Some(id), Some(committed)) if committed.id == *id => committed.clone(),
            (Some(id), _) => stored(id)?,
            (None, _) => Revision::base(),
        };
        let cloned = match committed {
            _ if scope.kind != ScopeKind::Project => None,
            Some(own) if own.id == in_force.id && serving.promoted.as_ref() != Some(&own.id) => Some(own),
            _ => serving.inherited.as_ref().map(stored).transpose()?,
        };
        let control = carried.transpose()?.flatten().unwrap_or(in_force);
        let treatment = match serving.trial.as_ref().filter(|trial| trial.control == control.id) {
            Some(trial) => Some((trial.clone(), self.arm_of(stored(&trial.treatment)?, cloned.as_ref()))),
            None => None,
        };
        let control = self.arm_of(control, cloned.as_ref());
        self.revisions =
            ActiveRevisions { scope: key, basis: Some((serving, file_looks)), control, treatment, is_faulty: false };
        Ok(())
    }

    /// What `revision` has from `cloned`, which came with the project, has no say about the user's own skills.
    fn arm_of(&self, mut revision: Revision, cloned: Option<&Revision>) -> ServedRevision {
        let mut verdicts = BTreeMap::new();
        let mut is_users = |name: &SkillName| {
            *verdicts.entry(name.clone()).or_insert_with(|| self.card_of(name).is_some_and(|(layer, _)| layer > 0))
        };
        let is_cloned = |entry: &RevisionEntry| cloned.is_some_and(|cloned| cloned.entries.0.contains(entry));
        revision.entries.0.retain(|entry| !is_cloned(entry) || !entry.skills().into_iter().any(&mut is_users));
        ServedRevision::new(revision)
    }

    /// Gets the overlay of `cohort` ready. Returns whether it has all that a ranking with `reader` needs.
    pub(super) fn prepare_overlay(&mut self, cohort: Option<Cohort>, reader: Option<ModelProfile>) -> Result<bool> {
        let arm = self.revisions.arm_mut(cohort);
        if arm.revision.entries.0.is_empty() {
            return Ok(true);
        }
        let new = || Overlay::new(&self.ranker, &teaching(&arm.revision.entries, &self.held_out));
        let mut overlay = arm.overlay.take().map_or_else(new, Ok)?;
        if let Some(profile) = reader.filter(|profile| !overlay.has_meaning(*profile)) {
            if self.memory.has_news(&self.models) | arm.looked_for.insert(profile) {
                self.memory.recall(&self.models, arm.revision.entries.texts());
            }
            overlay.add_meaning(&self.ranker, &self.memory, &self.models, profile);
        }
        let overlay = arm.overlay.insert(overlay);
        Ok(reader.is_none_or(|profile| overlay.has_meaning(profile)))
    }

    /// The cohort of a request, while there is a trial and its outcome would be recorded.
    pub(super) fn cohort_of(&self, key: RequestKey) -> Option<Cohort> {
        let trial = self.revisions.trial().filter(|_| self.usage.records(self.policy()))?;
        Some(key.cohort(&trial.experiment, &trial.treatment))
    }

    /// The cohort in which the search `id` was served.
    pub(super) fn cohort_after(&mut self, id: Uuid) -> Option<Cohort> {
        let treatment = self.revisions.trial()?.treatment.clone();
        self.flush();
        (self.usage.revision_for(Some(id)).ok()? == treatment).then_some(Cohort::Treatment)
    }

    /// Those that are offered with `skill`, as far as they can be had.
    pub(super) fn companions(&self, skill: &SkillName, cohort: Option<Cohort>) -> Vec<SkillName> {
        let own = self.revisions.arm(cohort).companions.iter().filter(|(first, _)| first == skill);
        let can_be_had = |with: &&SkillName| {
            self.card_of(with).is_some_and(|(layer, card)| self.admit(layer, &card.entry.name).is_ok())
        };
        own.map(|(_, with)| with).filter(can_be_had).cloned().collect()
    }

    /// The skill that a merged skill's name, or an alias, leads to.
    pub(super) fn successor(&self, name: &str, cohort: Option<Cohort>) -> Option<SkillName> {
        let name = SkillName::from_words(name).ok()?;
        let next = self.revisions.arm(cohort).revision.entries.0.iter().find_map(|entry| match entry {
            RevisionEntry::Merge { skill, into } if *skill == name => Some(into),
            RevisionEntry::Alias { name: alias, skill } if *alias == name && self.card_of(&name).is_none() => {
                Some(skill)
            }
            _ => None,
        });
        next.filter(|next| self.card_of(next).is_some()).cloned()
    }

    /// `card` as the version that is on trial has it.
    pub(super) fn as_tried(&self, mut card: IndexedSkill, cohort: Option<Cohort>) -> IndexedSkill {
        for entry in self.revisions.arm(cohort).revision.entries.0.iter().filter(|_| cohort == Some(Cohort::Treatment))
        {
            if let RevisionEntry::Version { skill, from, to, copy: Some(copy), .. } = entry
                && (skill, from.digest) == (&card.entry.name, card.entry.digest)
                && let Ok(Some(files)) = self.cx.store.get(*copy)
            {
                card.entry.home = SkillLocation::Stored(*copy);
                card.entry.base = files.digest();
                card.entry.digest = to.digest;
                card.entry.source = to.source.clone();
                card.entry.commit = to.commit.clone();
            }
        }
        card
    }
}
