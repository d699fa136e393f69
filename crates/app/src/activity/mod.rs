//! `usage --import` and `--skills`: which of a scope's skills are used, and what the idle ones cost in context.

mod import;
mod lessons;
mod report;
mod skills;

use skillhold_install::ScopeKind;
use skillhold_model::Result;

use crate::context::Context;

pub use self::import::{UsageImport, import, route_idle};
pub use self::report::{ActivityReport, ActivityState, LEAST_SESSIONS, SkillActivity, StayReason, report};
pub(crate) use self::skills::catalog_entries;

/// `cx` on the scope to report on. A project with no skills of its own has the user's.
pub fn with_skills<'a>(cx: &Context<'a>) -> Result<Context<'a>> {
    let own = cx.in_scope(cx.scope.clone());
    if own.scope.kind == ScopeKind::User || skills::has_any(cx)? {
        return Ok(own);
    }
    Ok(cx.scopes().last().map_or(own, |user| cx.in_scope(user)))
}
