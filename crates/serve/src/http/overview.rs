//! The dashboard's routes that look at every skill. Each answer is kept until a file that it rests on changes.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::State;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use skillhold_app::dashboard::{self, Excerpt, HostCost, IdleSkills, MatrixRow, Scoped, SkillMatrix, Stamps, Updates};
use skillhold_app::installer::Against;
use skillhold_install::{Host, ScopeKind};
use skillhold_model::risk::Finding;
use skillhold_model::{Digest, Result, SkillName};
use tokio::sync::Mutex;

use super::auth::{Caller, Reviewer};
use super::reply::{ApiResult, PathPart, QueryString, ok};
use super::views::{ROWS, given};
use super::{Server, Shared};

/// A team's database tells no replica of another's writes, so its pages look again this often.
const SHARED_USAGE_SECONDS: i64 = 10;
/// Sources change without notice, and are asked again after this long.
const UPDATES_SECONDS: i64 = 15 * 60;

/// The latest answer of one kind, and what it is the answer for.
#[derive(Debug)]
struct Memo<T>(Mutex<Option<(Digest, Arc<T>)>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Memo<T> {
    /// Callers that come while `work` is under way wait for its answer.
    async fn get(&self, key: Digest, is_fresh: bool, work: impl Future<Output = Result<T>>) -> Result<Arc<T>> {
        let mut latest = self.0.lock().await;
        match latest.as_ref().filter(|(own, _)| *own == key && !is_fresh) {
            Some((_, answer)) => Ok(Arc::clone(answer)),
            None => Ok(Arc::clone(&latest.insert((key, work.await?.into())).1)),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Memos {
    /// The latest, and when the look for them began.
    stamps: Mutex<Option<(Instant, Stamps)>>,
    matrix: Memo<SkillMatrix>,
    /// What the latest matrix rests on besides the usual. It can be read while the next is being made.
    watched: std::sync::Mutex<Arc<[std::path::PathBuf]>>,
    costs: Memo<Vec<HostCost>>,
    findings: Memo<Excerpt<Scoped<Finding>>>,
    updates: Memo<Updates>,
    idle: Memo<IdleSkills>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Freshness {
    /// Look again, whatever the files' times say.
    fresh: bool,
}

impl Server {
    /// A page sends several requests at once. One look serves all that were waiting when it began.
    async fn stamps(&self) -> Result<Stamps> {
        let asked = Instant::now();
        let mut latest = self.memos.stamps.lock().await;
        if let Some((_, stamps)) = latest.filter(|(began, _)| *began > asked) {
            return Ok(stamps);
        }
        let began = Instant::now();
        let watched = self.memos.watched.lock().map(|watched| Arc::clone(&watched)).unwrap_or_default();
        let stamps = self.blocking_pool.look(move |cx| Ok(dashboard::stamps(cx, &watched))).await?;
        Ok(latest.insert((began, stamps)).1)
    }

    /// The matrix as it is now, and when that was found to be so.
    pub(super) async fn matrix(&self, is_fresh: bool) -> Result<(Arc<SkillMatrix>, Timestamp)> {
        let as_of = Timestamp::now();
        let state = self.stamps().await?.state;
        let matrix = self.memos.matrix.get(state, is_fresh, self.blocking_pool.look(dashboard::skill_matrix)).await?;
        if let Ok(mut watched) = self.memos.watched.lock() {
            *watched = matrix.watched.as_slice().into();
        }
        Ok((matrix, as_of))
    }
}

/// Pages ask this again and again, and load anew when their part of it changes.
pub(super) async fn stamps(_: Caller, State(server): Shared) -> ApiResult {
    let Stamps { state, usage, .. } = server.stamps().await?;
    let is_shared = !server.auth.is_owners() || server.blocking_pool.has_database();
    let period = if is_shared { Timestamp::now().as_second() / SHARED_USAGE_SECONDS } else { 0 };
    Ok(ok(&json!({ "state": state, "usage": Digest::of(format!("{usage} {period}")) })))
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct MatrixFilter {
    q: String,
    host: String,
    drifted: String,
    /// As the address has it, which anyone can mistype.
    page: String,
    fresh: bool,
}

pub(super) async fn skills(
    _: Caller,
    State(server): Shared,
    QueryString(filter): QueryString<MatrixFilter>,
) -> ApiResult {
    let host = given(&filter.host, str::parse::<Host>).unwrap_or_default();
    let (matrix, as_of) = server.matrix(filter.fresh).await?;
    let of_matrix = Arc::clone(&matrix);
    let costs = server.blocking_pool.look(move |cx| dashboard::host_costs(cx, &of_matrix));
    let hosts = server.memos.costs.get(Digest::of(matrix.as_of.to_string()), false, costs).await?;
    let passes = |skill: &&MatrixRow| {
        host.is_none_or(|host| skill.hosts.contains_key(&host))
            && (filter.drifted != "true" || skill.has_drifted())
            && skill.has(&filter.q)
    };
    let matching = Vec::from_iter(matrix.skills.iter().filter(passes));
    let pages = matching.len().div_ceil(ROWS).max(1);
    let page = filter.page.parse().unwrap_or(1).clamp(1, pages);
    Ok(ok(&json!({
        "as_of": as_of,
        "all": matrix.skills.len(),
        "drifted": matrix.skills.iter().filter(|skill| skill.has_drifted()).count(),
        "policy": matrix.policy,
        "matching": matching.len(),
        "page": page,
        "pages": pages,
        "hosts": hosts,
        "skills": matching.chunks(ROWS).nth(page - 1).unwrap_or_default(),
    })))
}

pub(super) async fn attention(
    _: Reviewer,
    State(server): Shared,
    QueryString(asked): QueryString<Freshness>,
) -> ApiResult {
    let (matrix, as_of) = server.matrix(asked.fresh).await?;
    Ok(ok(&matrix.attention(as_of)))
}

pub(super) async fn findings(
    _: Reviewer,
    State(server): Shared,
    QueryString(asked): QueryString<Freshness>,
) -> ApiResult {
    let work = server.slow_pool.look(dashboard::new_findings);
    Ok(ok(&server.memos.findings.get(server.stamps().await?.state, asked.fresh, work).await?))
}

pub(super) async fn updates(
    _: Reviewer,
    State(server): Shared,
    QueryString(asked): QueryString<Freshness>,
) -> ApiResult {
    let wanted = server.stamps().await?.wanted;
    let key = Digest::of(format!("{wanted} {}", Timestamp::now().as_second() / UPDATES_SECONDS));
    Ok(ok(&server.memos.updates.get(key, asked.fresh, server.slow_pool.look(dashboard::updates)).await?))
}

#[derive(Debug, Deserialize)]
pub(super) struct OfScope {
    scope: ScopeKind,
}

pub(super) async fn diff<const IS_UPSTREAM: bool>(
    _: Reviewer,
    State(server): Shared,
    PathPart(name): PathPart,
    QueryString(OfScope { scope }): QueryString<OfScope>,
) -> ApiResult {
    let name = SkillName::from_words(&name)?;
    let against = if IS_UPSTREAM { Against::Upstream } else { Against::LocalEdits };
    Ok(ok(&server.slow_pool.look(move |cx| dashboard::skill_diff(cx, scope, &name, against)).await?))
}

pub(super) async fn idle(_: Reviewer, State(server): Shared, QueryString(asked): QueryString<Freshness>) -> ApiResult {
    let Stamps { state, usage, .. } = server.stamps().await?;
    let work = server.slow_pool.look(dashboard::idle_skills);
    Ok(ok(&server.memos.idle.get(Digest::of(format!("{state} {usage}")), asked.fresh, work).await?))
}
