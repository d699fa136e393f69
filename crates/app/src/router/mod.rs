//! The router: finds and loads the skills of the project and of the user, routed or not.
//!
//! It reads the locks and the ledger, and writes only to the cache, but for the events of its use.

mod admission;
mod capabilities;
mod drafts;
mod eval;
mod events;
mod fetch;
mod find;
mod held_out;
mod load;
mod meaning;
mod naming;
mod published;
mod revisions;
mod scope_index;
mod suggestion;
mod upkeep;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use skillhold_evolve::{Actor, Cohort, Episodes, Event, ExperimentId};
use skillhold_install::{Scope, real_path};
use skillhold_model::envelope::Degradation;
use skillhold_model::{Code, Digest, OrLog, Result, SkillName};
use skillhold_route::{
    Admission, Embedders, FORMAT, Index, IndexedSkill, RankOptions, Ranker, Ranking, RankingMode, SearchRequest,
    SkillPage, TextVectors,
};
use skillhold_store::{InstallRecord, Ledger};

use self::admission::PolicyFilter;
pub use self::capabilities::CapabilityInfo;
pub(crate) use self::drafts::{rank_drafts_too, ranker_with, router_of_drafts};
pub use self::eval::{EvalOptions, EvalThresholds, Evaluation, evaluate};
pub(crate) use self::eval::{labelled_pairs, rank_labelled, read_labelled, read_labelled_for};
pub(crate) use self::events::RECORDED_MATCHES;
pub use self::fetch::{FetchedModel, FetchedModels, fetch_model};
pub use self::find::{FindOptions, FindResult, Match, read_requests};
pub(crate) use self::find::{check as check_request, rounded};
pub(crate) use self::held_out::hold_out;
pub use self::load::LoadedSkill;
pub(crate) use self::load::{handle_of, unknown_skill};
pub(crate) use self::published::{PublishedRanker, PublishedRanking};
use self::revisions::ActiveRevisions;
pub(crate) use self::revisions::teaching;
pub(crate) use self::scope_index::pages_of;
use self::scope_index::{ScopeIndex, looks};
pub(crate) use self::suggestion::suggest_skills;
pub use self::upkeep::IndexReport;
use crate::context::{Context, PolicyGate};
use crate::usage::{UsageLog, local};

pub(crate) fn indexes_in(cache: &Path) -> PathBuf {
    cache.join("indexes")
}

/// The index of the scope whose lock is at `lock`.
pub(crate) fn index_folder(cache: &Path, lock: &Path) -> PathBuf {
    indexes_in(cache).join(format!("{:.16}-{FORMAT}", Digest::of(lock.as_os_str().as_encoded_bytes())))
}

#[derive(Debug)]
pub struct Router<'a> {
    pub cx: &'a Context<'a>,
    pub(crate) usage: UsageLog<'a>,
    /// The project's first, so that its skills hide the user's of the same name.
    scope_indexes: Vec<ScopeIndex>,
    pub(crate) ranker: Ranker,
    /// Whether a scope's index has changed since the ranker was made.
    is_stale: bool,
    ledger_looks: Option<Digest>,
    refreshed: Option<Instant>,
    /// The policy, which may change while a server runs, and how its files looked.
    gate: PolicyGate,
    gate_looks: Digest,
    pub(crate) models: Embedders,
    /// Whom it is serving.
    pub actor: Actor,
    pub(crate) revisions: ActiveRevisions,
    pub(crate) memory: TextVectors,
    /// The trigger tests that it ranks without, each as one line.
    pub(crate) held_out: BTreeSet<String>,
    unwritten: Vec<Event>,
    /// Whether there has been a report since the guardrails last looked, and what they have read of the trial.
    pub(crate) is_due_a_look: bool,
    pub(crate) watched: Option<(ExperimentId, Episodes)>,
}

/// What to do when an index is behind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Effort {
    /// Update it, unless another process is at it.
    Quick,
    Usual,
    /// Also check every byte of it, and try again what could not be read.
    Thorough,
}

/// Indexes this scope now, so that no prompt has to wait for it. What fails here fails again, and
/// is reported, when the index is needed.
pub(crate) fn index_words(cx: &Context<'_>) {
    let mut scope_index = ScopeIndex::new(cx.scope.clone(), &cx.settings.folders.cache);
    Ledger::open(&cx.settings.folders.data).and_then(|ledger| scope_index.reload(cx, &ledger, Effort::Quick)).or_log();
}

fn looks_through_links(paths: &[PathBuf]) -> Digest {
    looks(&Vec::from_iter(paths.iter().map(|path| if path.is_symlink() { real_path(path) } else { path.clone() })))
}

impl<'a> Router<'a> {
    pub fn new(cx: &'a Context<'a>) -> Result<Self> {
        Self::recording_to(UsageLog::new(cx))
    }

    pub fn recording_to(usage: UsageLog<'a>) -> Result<Self> {
        let cx = usage.cx;
        let cache = &cx.settings.folders.cache;
        let scope_indexes = cx.scopes().map(|scope| ScopeIndex::new(scope, cache)).collect();
        Ok(Self {
            cx,
            usage,
            scope_indexes,
            ranker: Ranker::new(&[])?,
            is_stale: false,
            ledger_looks: None,
            refreshed: None,
            gate: cx.gate().clone(),
            gate_looks: looks_through_links(&cx.gate().files),
            models: Embedders::in_cache(cache),
            actor: local(None),
            revisions: ActiveRevisions::default(),
            memory: TextVectors::default(),
            held_out: BTreeSet::new(),
            unwritten: Vec::new(),
            is_due_a_look: false,
            watched: None,
        })
    }

    /// Takes up whatever has been installed, removed or edited.
    pub fn refresh(&mut self) -> Result<()> {
        let is_recent = |at: Instant| at.elapsed() < self.cx.settings.profile.recheck_after;
        if self.refreshed.is_some_and(is_recent) && self.has_current_revisions() {
            return Ok(());
        }
        self.refreshed = None;
        self.repairing(|router| router.refresh_with(Effort::Usual))?;
        self.refreshed = Some(Instant::now());
        Ok(())
    }

    /// How many skills it can offer.
    pub fn skills(&self) -> usize {
        self.ranker.skills()
    }

    /// Runs `work`. If that comes upon damage, or upon a panic that damage may have caused, it checks the indexes,
    /// rebuilds those whose checksums fail, and runs it once more.
    fn repairing<T>(&mut self, work: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        match work(self) {
            Err(error) if matches!(error.code, Code::Damaged | Code::Internal) => {
                self.refresh_with(Effort::Thorough).and_then(|()| work(self))
            }
            outcome => outcome,
        }
    }

    fn refresh_with(&mut self, effort: Effort) -> Result<()> {
        if self.gate_looks != looks_through_links(&self.gate.files) {
            self.gate = PolicyGate::load(&self.cx.settings, &self.cx.scope);
            self.gate_looks = looks_through_links(&self.gate.files);
        }
        // Opening the ledger takes as long as a search, so it stays shut while its files look the same.
        let data = &self.cx.settings.folders.data;
        let ledger_looks = Some(looks(&Ledger::files(data)));
        if effort == Effort::Thorough
            || ledger_looks != self.ledger_looks
            || !self.scope_indexes.iter().all(ScopeIndex::looks_the_same)
        {
            let ledger = Ledger::open(data)?;
            for scope_index in &mut self.scope_indexes {
                if effort == Effort::Thorough || !scope_index.is_current(self.cx, &ledger)? {
                    // The old index and vectors go before the new come, so that both are never in memory.
                    self.ranker = Ranker::new(&[])?;
                    self.is_stale = true;
                    scope_index.reload(self.cx, &ledger, effort)?;
                }
            }
            self.ledger_looks = ledger_looks;
        }
        if self.is_stale {
            self.ranker = Ranker::new(&self.indexes())?;
            self.is_stale = false;
            self.revisions.renumber();
        }
        self.refresh_revisions();
        Ok(())
    }

    pub(crate) fn policy(&self) -> &PolicyGate {
        &self.gate
    }

    /// The skill or the capability that is called `name`, with its layer.
    pub(crate) fn card_of(&self, name: &SkillName) -> Option<(usize, IndexedSkill)> {
        self.ranker.card(name).ok()?.or_else(|| self.ranker.capabilities(name).ok()?.into_iter().next())
    }

    pub(crate) fn page_of(&self, name: &SkillName) -> Option<SkillPage> {
        let (_, card) = self.card_of(name)?;
        let own = card.part().map_or(&card.entry.name, |part| &part.capability.slug);
        scope_index::pages(&self.cx.store, &card.entry).ok()?.into_iter().find(|page| page.name() == own)
    }

    /// The scope whose index is `layer` of the ranker. Drafts, which come before all scopes, have none.
    fn scope_index(&self, layer: usize) -> Option<&ScopeIndex> {
        let drafts = self.ranker.layers().saturating_sub(self.scope_indexes.len());
        self.scope_indexes.get(layer.checked_sub(drafts)?)
    }

    fn indexes(&self) -> Vec<Option<&Index>> {
        self.scope_indexes.iter().map(|scope_index| scope_index.index.as_ref()).collect()
    }

    /// Ranks for `request`, and says what the ranking had to do without.
    fn rank(
        &mut self,
        request: &SearchRequest<'_>,
        find: &FindOptions,
        cohort: Option<Cohort>,
    ) -> Result<(Ranking, Vec<Degradation>)> {
        let mut lacks = Vec::new();
        let mut reader = None;
        if self.ranker.skills() == 0 {
            lacks.push(Degradation::NoSkills);
        } else if !request.has_words() {
            lacks.push(Degradation::NoWords);
        } else if !find.lexical {
            reader = self.prepare_meaning(request).map_err(|lack| lacks.push(lack)).ok();
        }
        if !self.prepare_overlay(cohort, reader)? {
            lacks.push(Degradation::EmbeddingsPending);
            reader = None;
        }
        let embedder = reader.and_then(|profile| self.models.loaded(profile));
        let policy = PolicyFilter::of(self)?;
        let admission = policy.as_ref().map(|policy| policy as &dyn Admission);
        let lens =
            RankOptions { overlay: self.revisions.arm(cohort).overlay.as_ref(), admission, ..RankOptions::default() };
        lacks.extend(self.revisions.is_faulty.then_some(Degradation::RevisionUnreadable));
        let ranking = self.ranker.rank(request, embedder, lens, find.limit, find.explain)?;
        if reader.is_some_and(|profile| ranking.mode == RankingMode::Lexical || self.ranker.pending(profile) > 0) {
            lacks.push(Degradation::EmbeddingsPending);
        }
        let notes = || self.scope_indexes.iter().map(|scope_index| &scope_index.note);
        if notes().any(|note| note.unsynced > 0) {
            // A fresh clone needs `sync`, and not `add`.
            lacks.retain(|lack| *lack != Degradation::NoSkills);
            lacks.push(Degradation::NotSynced);
        }
        lacks.extend(notes().any(|note| !note.unreadable.is_empty()).then_some(Degradation::SkillsUnreadable));
        Ok((ranking, lacks))
    }

    /// Refuses the skill `name` of the scope at `layer`, if the policy keeps it out.
    pub(crate) fn admit(&self, layer: usize, name: &SkillName) -> Result<()> {
        self.to_judge(layer, name)?.map_or(Ok(()), |(scope, held)| self.gate.admit(scope, name, &held))
    }

    /// The same for a load, whose refusal is logged.
    fn admit_use(&self, layer: usize, name: &SkillName) -> Result<()> {
        self.to_judge(layer, name)?.map_or(Ok(()), |(scope, held)| self.gate.admit_use(scope, name, &held))
    }

    /// What the policy judges that skill by, unless it would let any skill in.
    fn to_judge(&self, layer: usize, name: &SkillName) -> Result<Option<(&Scope, InstallRecord)>> {
        let Some(scope_index) = self.scope_index(layer) else { return Ok(None) };
        if self.withholds(scope_index, name) {
            return Err(skillhold_model::err!(NotFound, "the skill `{name}` is not installed"));
        } else if !self.gate.minds_installs() {
            return Ok(None);
        }
        let held = scope_index.record(&self.cx.store, &Ledger::open(&self.cx.settings.folders.data)?, name)?;
        Ok(held.map(|held| (&scope_index.scope, held)))
    }

    /// A team's server serves only what is locked.
    fn withholds(&self, scope_index: &ScopeIndex, name: &SkillName) -> bool {
        !self.cx.settings.profile.reveals_local_files && scope_index.note.unmanaged.contains_key(name)
    }

    /// Whether any skill at all could be kept out.
    fn judges_skills(&self) -> bool {
        let withholds_any = |one: &ScopeIndex| one.note.unmanaged.keys().take(1).any(|name| self.withholds(one, name));
        self.gate.minds_installs() || self.scope_indexes.iter().any(withholds_any)
    }
}
