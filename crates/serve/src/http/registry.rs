//! A team's server as a registry: the search of Agentic Resource Discovery (ARD), and the archives that it leads to.

use std::collections::{BTreeMap, BTreeSet};

use axum::extract::State;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::json;
use skillhold_app::router::{FindOptions, Match};
use skillhold_model::ard::{ArdEntry, SKILL_TYPES, SPEC_VERSION, publisher_of};
use skillhold_model::text::clipped;
use skillhold_model::{Error, Result, err};

use super::Shared;
use super::auth::Caller;
use super::reply::{ApiResult, JsonBody, PathPart, no_route, ok};

/// ARD's own figures.
const USUAL_PAGE: usize = 10;
const MOST_A_PAGE: usize = 100;
/// How far pages go down the ranking.
const MOST_RESULTS: usize = 100;
const ARCHIVES: &str = "/api/v1/archives";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// ARD lets later drafts add keys. This server asks no other, so `federation` changes nothing.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SearchBody {
    query: Query,
    page_size: Option<usize>,
    page_token: Option<String>,
}

#[derive(Debug, Deserialize)]
struct Query {
    text: String,
    #[serde(default)]
    filter: BTreeMap<String, Choices>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Choices {
    One(String),
    Any(Vec<String>),
}

#[derive(Serialize)]
struct SearchResult<'a> {
    #[serde(flatten)]
    entry: ArdEntry,
    /// As a percentage of the best.
    score: u8,
    source: &'a str,
}

impl Query {
    /// Whether its filter lets the skills of `publisher` through.
    fn admits(&self, publisher: &str) -> Result<bool> {
        let mut admits = true;
        for (key, choices) in &self.filter {
            let ours = match key.as_str() {
                "type" | "mediaType" => &SKILL_TYPES[..],
                "publisher" => &[publisher],
                _ => {
                    return Err(err!(
                        Usage,
                        "only `type` and `publisher` can be filtered by, not `{}`",
                        clipped(key, 100)
                    ));
                }
            };
            let choices = match choices {
                Choices::One(one) => std::slice::from_ref(one),
                Choices::Any(all) => all,
            };
            admits &= choices.iter().any(|choice| ours.contains(&choice.as_str()));
        }
        Ok(admits)
    }
}

/// Whoever searches here is choosing what to install, so the search is no use of a skill, and is not recorded.
pub(super) async fn search(
    _: Caller,
    State(server): Shared,
    headers: HeaderMap,
    body: JsonBody<SearchBody>,
) -> ApiResult {
    let SearchBody { query, page_size, page_token } = body.0;
    let base = server.auth.base_url(&headers);
    let publisher = publisher_of(&base);
    let is_admitted = query.admits(&publisher)?;
    let start = page_token.filter(|token| !token.is_empty()).map_or(Ok(0), |token| token.parse());
    let start: usize = start.map_err(|_| err!(Usage, "the `pageToken` is none that this server has given"))?;
    let size = page_size.filter(|size| *size > 0).unwrap_or(USUAL_PAGE).min(MOST_A_PAGE);

    let find = FindOptions::plain(MOST_RESULTS, false);
    let mut matches =
        server.services.finders.ask(move |router| router.preview(&query.text, &find)).await?.into_data()?.matches;
    // A bundle's capability is installed with the skill that carries it.
    let holder = |found: &Match| found.capability.as_ref().map_or(&found.name, |capability| &capability.skill).clone();
    let mut seen = BTreeSet::new();
    matches.retain(|found| is_admitted && seen.insert(holder(found)));

    let best = matches.first().map_or(1.0, |top| top.score);
    let result = |found: &Match| {
        let name = holder(found);
        let url = format!("{base}{ARCHIVES}/{}.zip", utf8_percent_encode(name.as_str(), ESCAPED));
        let entry = ArdEntry::of_skill(&publisher, &name, found.description.clone(), url);
        SearchResult { entry, score: (found.score / best * 100.0).round() as u8, source: &base }
    };
    let results = Vec::from_iter(matches.iter().skip(start).take(size).map(result));
    let next = start.saturating_add(size);
    Ok(ok(&match next < matches.len() {
        true => json!({ "results": results, "pageToken": next.to_string() }),
        false => json!({ "results": results }),
    }))
}

/// Gives a refusal the shape that ARD has for one.
pub(super) async fn as_ard_error(response: Response) -> Response {
    let (mut head, body) = response.into_parts();
    let Some(error) = head.extensions.remove::<Error>() else { return (head, body).into_response() };
    let code = match head.status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "UNAUTHENTICATED",
        StatusCode::TOO_MANY_REQUESTS => "RATE_LIMIT_EXCEEDED",
        status if status.is_client_error() => "INVALID_ARGUMENT",
        _ => "INTERNAL_ERROR",
    };
    head.headers.remove(CONTENT_LENGTH);
    (head, json!({ "errorCode": code, "message": error.to_string() }).to_string()).into_response()
}

/// Tells an ARD client where the search is. It names no skill, so it needs no token.
pub(super) async fn catalogue(State(server): Shared, headers: HeaderMap) -> Response {
    let base = server.auth.base_url(&headers);
    let registry = ArdEntry::of_registry(&publisher_of(&base), "Skillhold", format!("{base}/"));
    ok(&json!({ "specVersion": SPEC_VERSION, "entries": [registry] }))
}

pub(super) async fn archive(_: Caller, State(server): Shared, PathPart(file): PathPart) -> ApiResult {
    let name = file.strip_suffix(".zip").ok_or_else(|| no_route(&format!("{ARCHIVES}/{file}")))?.to_owned();
    let pack = move |router: &mut skillhold_app::router::Router<'_>| {
        router.refresh().and_then(|()| router.served(&name)?.zip())
    };
    Ok(([(CONTENT_TYPE, "application/zip")], server.services.loaders.ask(pack).await??).into_response())
}
