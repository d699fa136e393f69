//! The prompt hook: tells a host's model which skills fit the user's prompt, when the ranking is sure of it.

use std::time::Instant;

use skillhold_evolve::RequestKey;
use skillhold_install::connection;
use skillhold_model::Result;
use skillhold_model::envelope::Uuid;
use skillhold_model::text::{clipped, one_line};
use skillhold_route::gate::THRESHOLDS;
use skillhold_route::{MOST_CLOSE, SearchRequest};

use super::find::FindOptions;
use super::{Effort, Router};
use crate::context::Context;
use crate::usage::local;

const MOST_DESCRIBED_CHARS: usize = 200;

/// What to add to `prompt`, if anything.
pub(crate) fn suggest_skills(cx: &Context<'_>, host: &str, prompt: &str) -> Result<Option<String>> {
    let prompt = prompt.trim();
    let is_command = prompt.split_whitespace().next().is_none_or(|word| word.rfind('/') == Some(0));
    if is_command {
        return Ok(None);
    }
    let mut router = Router::new(cx)?;
    router.refresh_with(Effort::Quick)?;
    let start = Instant::now();
    let request = SearchRequest::new(prompt);
    let cohort = router.cohort_of(RequestKey::of(&request.gist()));
    let (mut ranking, _) = router.rank(&request, &FindOptions::plain(MOST_CLOSE, true), cohort)?;
    if ranking.verdict().is_doubtful(request.is_foreign(), THRESHOLDS) && router.prepare_meaning(&request).is_ok() {
        (ranking, _) = router.rank(&request, &FindOptions::plain(MOST_CLOSE, false), cohort)?;
    }
    if !ranking.verdict().is_sure(THRESHOLDS) {
        return Ok(None);
    }
    // A team's server would not know these names.
    if host.parse().is_ok_and(|host| connection::asks_a_team(&cx.scope, host)) {
        return Ok(None);
    }
    // A prompt of which it says nothing is no demand on the catalog.
    router.actor = local(Some(host));
    router.note_search(Uuid::new_v4(), &request, &ranking, start);
    let mut text =
        "These installed skills may fit the request. If one does, load it with Skillhold's load_skill tool:".to_owned();
    for hit in ranking.close_hits() {
        text += &format!("\n- {}: {}", hit.name, clipped(&one_line(&hit.card.description), MOST_DESCRIBED_CHARS));
    }
    Ok(Some(text))
}
