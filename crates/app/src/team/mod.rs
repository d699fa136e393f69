//! A team's server: what it needs before it starts, and its tokens.

mod moving;
mod token_cache;
mod tokens;

use std::sync::Arc;

use skillhold_evolve::{BatchWriter, UsageStore};
use skillhold_install::{LOCK, Scope};
use skillhold_model::text::some_of;
use skillhold_model::{Result, err};

use crate::context::Context;
use crate::inventory::status;
use crate::usage::UsageLog;

pub use self::moving::move_usage;
pub use self::token_cache::TokenCache;
pub use self::tokens::{IssuedToken, Token, add_token, list_tokens, revoke_tokens};

/// The batch writer of a server, which starts only on a catalog that is just as it is locked.
pub fn start_writer(cx: &Context<'_>, usage_store: &dyn UsageStore) -> Result<Arc<BatchWriter>> {
    require_catalog(&cx.scope)?;
    let drifted = Vec::from_iter(
        status(cx, &[])?
            .into_iter()
            .filter(|skill| skill.state.is_drift() && skill.state != crate::inventory::SkillState::Blocked),
    );
    if !drifted.is_empty() {
        let names = some_of(drifted.iter().map(|skill| &skill.name), 5);
        let hint = format!("{} installs it, and `status` says more", cx.scope.command("sync --locked"));
        return Err(err!(Drift, "the catalog is not as it is locked: {names}").hint(hint));
    }
    cx.gate().policy.require_sound()?;
    require_served(cx)?;
    BatchWriter::new(usage_store, UsageLog::new(cx).registered_loop_key()?)
}

/// Committed folders are no drift, but only what a plan on this machine has put in place is served.
fn require_served(cx: &Context<'_>) -> Result<()> {
    let state = cx.open_to_read()?.state;
    let enabled = Vec::from_iter(state.lock.iter().filter(|(_, locked)| locked.request.enabled));
    let is_read_in_place = |name| state.records.get(name).is_some_and(|held| held.in_place.is_some());
    let unsynced = enabled.iter().map(|(name, _)| *name);
    let unsynced = unsynced.filter(|name| state.record_as_locked(name).is_none() && !is_read_in_place(*name));
    let unsynced = some_of(unsynced, 5);
    if !unsynced.is_empty() {
        let error = err!(Drift, "the catalog has not been installed here: {unsynced}");
        return Err(error.hint(format!("{} installs it", cx.scope.command("sync --locked"))));
    }
    if enabled.is_empty() {
        let error = err!(NotFound, "the catalog has no skill to serve");
        return Err(error.hint("install some with `add SOURCE --routed`"));
    }
    Ok(())
}

/// A team's loop is never the user's own, as that of a folder with no lock would be.
fn require_catalog(scope: &Scope) -> Result<()> {
    let error = err!(NotFound, "there is no {LOCK} here, and so no catalog to serve");
    let error = error.hint("run this in the catalog's folder, or install skills with `add SOURCE --routed`");
    if scope.file(LOCK).exists() { Ok(()) } else { Err(error) }
}
