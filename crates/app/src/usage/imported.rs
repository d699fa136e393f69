//! Keeping and forgetting what hosts' transcripts have shown. It belongs to a scope, and not to a loop, since a project
//! can have skills that nothing manages.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use skillhold_evolve::{ImportedUse, SqliteUsage};
use skillhold_install::ScopeKind;
use skillhold_model::{Result, SkillName};
use skillhold_store::Ledger;

use super::UsageLog;

impl UsageLog<'_> {
    fn local_store(&self) -> Result<SqliteUsage> {
        SqliteUsage::open(&self.cx.settings.folders.data)
    }

    /// It is empty for a project that has no id yet.
    fn scope_key(&self) -> Result<String> {
        Ok(self.cx.identity(&Ledger::open(&self.cx.settings.folders.data)?)?.project.0)
    }

    /// Nothing from before this is kept.
    pub(crate) fn kept_since(&self) -> Timestamp {
        self.retention(self.cx.gate()).horizon()
    }

    pub(crate) fn imported(&self) -> Result<BTreeSet<ImportedUse>> {
        self.local_store()?.imported(&self.scope_key()?, self.kept_since())
    }

    pub(crate) fn keep_imported(&self, uses: &BTreeSet<ImportedUse>) -> Result<()> {
        let data = &self.cx.settings.folders.data;
        let since = self.kept_since();
        let key = self.cx.register(&Ledger::create(data)?)?.project.0;
        SqliteUsage::create(data)?.add_imported(&key, uses.iter().filter(|one| one.at >= since))?;
        self.expire(self.cx.gate())
    }

    /// When the events have each skill loaded or run, in order. A user's skill may be used in any project.
    pub(crate) fn times_of_use(&self) -> Result<BTreeMap<SkillName, Vec<Timestamp>>> {
        let key = (self.cx.scope.kind == ScopeKind::Project).then(|| self.scope_key()).transpose()?;
        self.local_store()?.times_of_use(key.as_deref(), self.kept_since())
    }

    /// Of this scope and of its loop's, or of all.
    pub(super) fn forget_imported(&self, everywhere: bool) -> Result<usize> {
        if self.cx.settings.database.is_some() {
            return Ok(0);
        }
        let store = self.local_store()?;
        if everywhere {
            return store.forget_imported(None);
        }
        [self.scope_key()?, self.local_loop_key()?].iter().map(|key| store.forget_imported(Some(key))).sum()
    }
}
