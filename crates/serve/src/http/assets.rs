//! The dashboard's files, which are part of the binary. They are plain ES modules with no build step;
//! list each new file here.

use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::response::IntoResponse;

use super::reply::{ApiResult, no_route};

/// Nothing loads from elsewhere, and with Trusted Types the browser itself refuses to read any text as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../dashboard/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = embedded![
    "actions.css",
    "actions.js",
    "adding.js",
    "address.js",
    "advice.js",
    "api.js",
    "approval.js",
    "chain-picture.js",
    "chain.js",
    "costs.js",
    "course.js",
    "decisions.js",
    "dialog.js",
    "diff.js",
    "discover.js",
    "dom.js",
    "evolution.js",
    "experiment.js",
    "files.js",
    "findings.js",
    "follow.js",
    "format.js",
    "grants.js",
    "icon.svg",
    "index.html",
    "lists.js",
    "log.js",
    "main.js",
    "overview.js",
    "pages.css",
    "parts.css",
    "permissions.js",
    "place.js",
    "patches.js",
    "plan.js",
    "pressures.js",
    "receipts.js",
    "record.js",
    "router.js",
    "sign-in.js",
    "skill.js",
    "skills.js",
    "standing.js",
    "style.css",
    "table.js",
    "tables.css",
    "tabs.js",
    "teach.js",
    "teaching.js",
    "try.js",
    "updates.js",
    "widgets.js",
];

pub(super) fn file(name: &str) -> ApiResult {
    let (_, text) = FILES.iter().find(|(own, _)| *own == name).ok_or_else(|| no_route(name))?;
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(([(CONTENT_TYPE, kind), (CONTENT_SECURITY_POLICY, POLICY), (REFERRER_POLICY, "no-referrer")], *text)
        .into_response())
}
