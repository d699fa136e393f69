//! The prompt hook: tells a host's model which skills fit the user's prompt, when the ranking is sure of it.

use std::time::Instant;

use skillhold_evolve::RequestKey;
use skillhold_install::connection;
use skillhold_model::Result;
use skillhold_model::envelope::Uuid;
use skillhold_model::text::{clipped, one_line};
use skillhold_route::SearchRequest;

use super::find::FindOptions;
use super::{Effort, Router};
use crate::context::Context;
use crate::usage::local;

/// Every prompt passes through here, and most call for no skill. `docs/reference/performance.md` says how often
/// an answer this sure is right.
const LEAST_CONFIDENCE: f32 = 0.7;
/// Each prompt waits for the hook, so the model is loaded only where words leave a doubt.
const WORTH_THE_MODEL: f32 = 0.05;
/// A runner-up is named if it has this share of the top score.
const CLOSE: f32 = 0.8;
const MOST_NAMED: usize = 3;
const MOST_DESCRIBED_CHARS: usize = 200;
/// A longer prompt is a pasted log or file, with the task before it.
const MOST_PROMPT_CHARS: usize = 2000;

/// What to add to `prompt`, if anything.
pub(crate) fn suggest_skills(cx: &Context<'_>, host: &str, prompt: &str) -> Result<Option<String>> {
    let prompt = clipped(prompt.trim(), MOST_PROMPT_CHARS);
    let is_command = prompt.split_whitespace().next().is_none_or(|word| word.rfind('/') == Some(0));
    if is_command {
        return Ok(None);
    }
    let mut router = Router::new(cx)?;
    router.refresh_with(Effort::Quick)?;
    let start = Instant::now();
    let request = SearchRequest::new(&prompt);
    let cohort = router.cohort_of(RequestKey::of(&request.gist()));
    let (mut ranking, _) = router.rank(&request, &FindOptions::plain(MOST_NAMED, true), cohort)?;
    let is_doubtful = (WORTH_THE_MODEL..LEAST_CONFIDENCE).contains(&ranking.confidence);
    if is_doubtful && router.prepare_meaning(&request).is_none() {
        (ranking, _) = router.rank(&request, &FindOptions::plain(MOST_NAMED, false), cohort)?;
    }
    let Some(top) = ranking.hits.first().filter(|_| ranking.fits && ranking.confidence >= LEAST_CONFIDENCE) else {
        return Ok(None);
    };
    // A team's server would not know these names.
    if host.parse().is_ok_and(|host| connection::asks_a_team(&cx.scope, host)) {
        return Ok(None);
    }
    // A prompt of which it says nothing is no demand on the catalog.
    router.actor = local(Some(host));
    router.note_search(Uuid::new_v4(), &request, &ranking, start);
    let mut text =
        "These installed skills may fit the request. If one does, load it with Skillhold's load_skill tool:".to_owned();
    for hit in ranking.hits.iter().filter(|hit| hit.score >= CLOSE * top.score) {
        text += &format!("\n- {}: {}", hit.name, clipped(&one_line(&hit.card.description), MOST_DESCRIBED_CHARS));
    }
    Ok(Some(text))
}
