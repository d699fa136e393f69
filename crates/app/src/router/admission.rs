//! Keeps the skills that the policy denies out of a ranking.

use std::cell::RefCell;
use std::collections::BTreeMap;

use skillhold_model::{Result, SkillName};
use skillhold_route::{Admission, IndexEntry};
use skillhold_store::Ledger;

use super::Router;

/// It lasts for one ranking, since a rule may expire.
#[derive(Debug)]
pub(super) struct PolicyFilter<'a> {
    router: &'a Router<'a>,
    ledger: Ledger,
    /// Judging a skill may mean checking its signature, and a bundle is asked about for each of its cards.
    verdicts: RefCell<BTreeMap<(usize, SkillName), bool>>,
}

impl<'a> PolicyFilter<'a> {
    /// `None` if the policy would let any skill in.
    pub(super) fn of(router: &'a Router<'a>) -> Result<Option<Self>> {
        if !router.judges_skills() {
            return Ok(None);
        }
        let ledger = Ledger::open(&router.cx.settings.folders.data)?;
        Ok(Some(Self { router, ledger, verdicts: RefCell::default() }))
    }

    fn judge(&self, layer: usize, name: &SkillName) -> Result<bool> {
        let Some(scope_index) = self.router.scope_index(layer) else { return Ok(true) };
        if self.router.withholds(scope_index, name) {
            return Ok(false);
        }
        let held =
            self.router.gate.minds_installs().then(|| scope_index.record(&self.router.cx.store, &self.ledger, name));
        let Some(held) = held.transpose()?.flatten() else { return Ok(true) };
        let gate = &self.router.gate;
        match gate.admit(&scope_index.scope, name, &held) {
            // A policy that cannot be read is no reason to say that nothing fits.
            Err(error) if gate.policy.fault.is_some() => Err(error),
            verdict => Ok(verdict.is_ok()),
        }
    }
}

impl Admission for PolicyFilter<'_> {
    fn admits(&self, layer: usize, entry: &IndexEntry) -> Result<bool> {
        let key = (layer, entry.name.clone());
        if let Some(verdict) = self.verdicts.borrow().get(&key) {
            return Ok(*verdict);
        }
        let verdict = self.judge(layer, &entry.name)?;
        self.verdicts.borrow_mut().insert(key, verdict);
        Ok(verdict)
    }
}
