//! The revisions that the router serves: the one in force, and any that is on trial.

use std::collections::BTreeMap;

use skillhold_evolve::{Cohort, Entry, Layer, RequestKey, Revision, RevisionId, Serving, Trial};
use skillhold_install::ScopeKind;
use skillhold_model::envelope::Uuid;
use skillhold_model::{Digest, Result, SkillName};
use skillhold_route::{Card, Home, Lesson, Overlay, Teaching};

use super::Router;
use super::shelf::looks;
use crate::evolve::REVISION;

#[derive(Debug)]
pub(crate) struct Lineup {
    /// The loop's scope, and what the arms were made from.
    pub scope: String,
    basis: Option<(Serving, Digest)>,
    control: Arm,
    treatment: Option<(Trial, Arm)>,
    /// Whether a revision could not be read, so that the catalog is served as it is installed.
    pub is_faulty: bool,
}

#[derive(Debug)]
pub(super) struct Arm {
    pub revision: Revision,
    /// Made when a ranking first needs it.
    pub overlay: Option<Overlay>,
    /// Whether its lessons' vectors have been sought.
    is_sought: bool,
    companions: Vec<(SkillName, SkillName)>,
}

impl Arm {
    fn new(revision: Revision) -> Self {
        let companions = revision.entries.companions().map(|(skill, with)| (skill.clone(), with.clone())).collect();
        Self { revision, overlay: None, is_sought: false, companions }
    }

    /// The skills' numbers, which its overlay holds, have changed.
    fn renumber(&mut self) {
        (self.overlay, self.is_sought) = (None, false);
    }
}

impl Default for Lineup {
    fn default() -> Self {
        Self {
            scope: String::new(),
            basis: None,
            control: Arm::new(Revision::base()),
            treatment: None,
            is_faulty: false,
        }
    }
}

impl Lineup {
    pub(crate) fn trial(&self) -> Option<&Trial> {
        self.treatment.as_ref().map(|(trial, _)| trial)
    }

    pub(super) fn arm(&self, cohort: Option<Cohort>) -> &Arm {
        self.treatment.as_ref().filter(|_| cohort == Some(Cohort::Treatment)).map_or(&self.control, |(_, arm)| arm)
    }

    fn arm_mut(&mut self, cohort: Option<Cohort>) -> &mut Arm {
        self.treatment.as_mut().filter(|_| cohort == Some(Cohort::Treatment)).map_or(&mut self.control, |(_, arm)| arm)
    }

    pub(super) fn renumber(&mut self) {
        self.control.renumber();
        self.treatment.iter_mut().for_each(|(_, arm)| arm.renumber());
        self.basis = None;
    }

    /// Whether a ranking has had to do without the vectors of some lessons.
    pub(super) fn lacks_vectors(&self) -> bool {
        let lacks = |arm: &Arm| arm.is_sought && arm.overlay.as_ref().is_some_and(|overlay| !overlay.has_meaning());
        lacks(&self.control) || lacks(self.arm(Some(Cohort::Treatment)))
    }

    pub(super) fn lessons(&self) -> Vec<String> {
        let arms = self.treatment.iter().map(|(_, arm)| arm).chain([&self.control]);
        arms.flat_map(|arm| arm.revision.entries.texts()).map(str::to_owned).collect()
    }
}

pub(crate) fn teaching(layer: &Layer) -> Teaching<'_> {
    let mut teaching = Teaching { handicap: layer.handicap() as f32 / 100.0, ..Teaching::default() };
    for entry in &layer.0 {
        if let Some((skill, text)) = entry.lesson() {
            let is_keyword = matches!(entry, Entry::Keyword { .. });
            teaching.lessons.entry(skill).or_default().push(Lesson { text, is_keyword });
        }
        match entry {
            Entry::Description { skill, text } => _ = teaching.descriptions.insert(skill, text),
            Entry::Alias { name, skill } => teaching.aliases.push((name, skill)),
            Entry::Merge { skill, into } => teaching.merges.push((skill, into)),
            _ => {}
        }
    }
    teaching
}

impl Router<'_> {
    /// Takes up a promotion, a trial or a pull. Where that fails, finding goes on.
    pub(super) fn refresh_lineup(&mut self) {
        if !self.shelves.is_empty() && self.line_up().is_err() {
            self.lineup =
                Lineup { scope: self.app.loop_key().unwrap_or_default(), is_faulty: true, ..Lineup::default() };
        }
    }

    /// Whether the annals still say what the lineup was made from.
    pub(super) fn is_lined_up(&self) -> bool {
        let now = self.app.annals().and_then(|annals| annals.serving(&self.lineup.scope));
        self.lineup.basis.as_ref().is_some_and(|(serving, _)| now.is_ok_and(|now| now == *serving))
    }

    fn line_up(&mut self) -> Result<()> {
        let (app, scope) = (self.app, self.app.loop_scope());
        let (key, annals) = (app.loop_key()?, app.has_annals().then(|| app.annals()).transpose()?);
        let serving = annals.map(|annals| annals.serving(&key)).transpose()?.unwrap_or_default();
        let file_looks = looks(&[scope.file(REVISION)]);
        let is_current = |(known, looks): &(Serving, Digest)| *known == serving && *looks == file_looks;
        if self.lineup.basis.as_ref().is_some_and(is_current) && self.lineup.scope == key {
            return Ok(());
        }
        let stored = |id: &RevisionId| -> Result<Revision> {
            let found = annals.map(|annals| annals.revision(&key, id)).transpose()?;
            Ok(found.flatten().unwrap_or_else(Revision::base))
        };
        let committed = app.committed_revision(&scope)?;
        let control = match (serving.in_force(committed.as_ref().map(|revision| &revision.id)), &committed) {
            (Some(id), Some(committed)) if committed.id == *id => committed.clone(),
            (Some(id), _) => stored(id)?,
            (None, _) => Revision::base(),
        };
        let cloned = match committed {
            _ if scope.kind != ScopeKind::Project => None,
            Some(own) if own.id == control.id && serving.promoted.as_ref() != Some(&own.id) => Some(own),
            _ => serving.inherited.as_ref().map(stored).transpose()?,
        };
        let treatment = match serving.trial.as_ref().filter(|trial| trial.control == control.id) {
            Some(trial) => Some((trial.clone(), self.arm_of(stored(&trial.treatment)?, cloned.as_ref()))),
            None => None,
        };
        let control = self.arm_of(control, cloned.as_ref());
        self.lineup = Lineup { scope: key, basis: Some((serving, file_looks)), control, treatment, is_faulty: false };
        Ok(())
    }

    /// What `revision` has from `cloned`, which came with the project, has no say about the user's own skills.
    fn arm_of(&self, mut revision: Revision, cloned: Option<&Revision>) -> Arm {
        let mut verdicts = BTreeMap::new();
        let mut is_users = |name: &SkillName| {
            *verdicts.entry(name.clone()).or_insert_with(|| self.card_of(name).is_some_and(|(layer, _)| layer > 0))
        };
        let is_cloned = |entry: &Entry| cloned.is_some_and(|cloned| cloned.entries.0.contains(entry));
        revision.entries.0.retain(|entry| !is_cloned(entry) || !entry.skills().into_iter().any(&mut is_users));
        Arm::new(revision)
    }

    /// Gets the overlay of `cohort` ready. Returns whether it has all that a ranking by meaning needs.
    pub(super) fn prepare_overlay(&mut self, cohort: Option<Cohort>, with_meaning: bool) -> Result<bool> {
        let arm = self.lineup.arm_mut(cohort);
        if arm.revision.entries.0.is_empty() {
            return Ok(true);
        }
        let mut overlay =
            arm.overlay.take().map_or_else(|| Overlay::new(&self.ranker, &teaching(&arm.revision.entries)), Ok)?;
        if with_meaning && !overlay.has_meaning() {
            if self.memory.has_news(&self.model) || !arm.is_sought {
                self.memory.recall(&self.model, arm.revision.entries.texts());
                arm.is_sought = true;
            }
            overlay.add_meaning(&self.ranker, &self.memory);
        }
        Ok(arm.overlay.insert(overlay).has_meaning())
    }

    /// The cohort of a request, while there is a trial and its outcome would be recorded.
    pub(super) fn cohort_of(&self, key: RequestKey) -> Option<Cohort> {
        let trial = self.lineup.trial().filter(|_| self.app.records(self.policy()))?;
        Some(key.cohort(&trial.experiment, &trial.treatment))
    }

    /// The cohort in which the search `id` was served.
    pub(super) fn cohort_after(&mut self, id: Uuid) -> Option<Cohort> {
        let treatment = self.lineup.trial()?.treatment.clone();
        self.flush();
        (self.app.revision_for(Some(id)).ok()? == treatment).then_some(Cohort::Treatment)
    }

    /// Those that are offered with `skill`, as far as they can be had.
    pub(super) fn companions(&self, skill: &SkillName, cohort: Option<Cohort>) -> Vec<SkillName> {
        let own = self.lineup.arm(cohort).companions.iter().filter(|(first, _)| first == skill);
        let can_be_had = |with: &&SkillName| {
            self.card_of(with).is_some_and(|(layer, card)| self.admit(layer, &card.entry.name).is_ok())
        };
        own.map(|(_, with)| with).filter(can_be_had).cloned().collect()
    }

    /// The skill that a merged skill's name, or an alias, leads to.
    pub(super) fn successor(&self, name: &str, cohort: Option<Cohort>) -> Option<SkillName> {
        let name = SkillName::from_words(name).ok()?;
        let next = self.lineup.arm(cohort).revision.entries.0.iter().find_map(|entry| match entry {
            Entry::Merge { skill, into } if *skill == name => Some(into),
            Entry::Alias { name: alias, skill } if *alias == name && self.card_of(&name).is_none() => Some(skill),
            _ => None,
        });
        next.filter(|next| self.card_of(next).is_some()).cloned()
    }

    /// `card` as the version that is on trial has it.
    pub(super) fn as_tried(&self, mut card: Card, cohort: Option<Cohort>) -> Card {
        for entry in self.lineup.arm(cohort).revision.entries.0.iter().filter(|_| cohort == Some(Cohort::Treatment)) {
            if let Entry::Version { skill, from, to, copy: Some(copy), .. } = entry
                && (skill, from.digest) == (&card.entry.name, card.entry.digest)
                && let Ok(Some(files)) = self.app.store.get(*copy)
            {
                (card.entry.home, card.entry.base, card.entry.digest) =
                    (Home::Stored(*copy), files.digest(), to.digest);
                (card.entry.source, card.entry.commit) = (to.source.clone(), to.commit.clone());
            }
        }
        card
    }
}
