//! What the servers say as they start, tokens, and a move to a database.

use jiff::Timestamp;
use skillhold_app::team::Token;
use skillhold_evolve::MovedUsage;
use skillhold_model::json::word;
use skillhold_model::text::{count, some_of};
use skillhold_serve::Links;

use super::answers::local_time;
use super::{BAD, BOLD, DIM, Page, Span, hint};

pub(crate) fn dashboard(page: &mut Page, is_attended: bool) {
    page.line(["The dashboard is at that link, which is yours alone. Ctrl-C ends it."]);
    if !is_attended {
        hint(page, "started at a terminal, it could also give grants and promote");
    }
}

pub(crate) fn serving(page: &mut Page, links: &Links) {
    page.line([format!(
        "Serving {}: MCP at /mcp, the dashboard at /, the API in /openapi.json.",
        count(links.skills, "skill")
    )]);
}

fn term(token: &Token) -> Span {
    match token.expires {
        None => Span::new(DIM, "until revoked"),
        Some(end) if end <= Timestamp::now() => Span::new(BAD, format!("expired {}", local_time(end))),
        Some(end) => Span::new(DIM, format!("until {}", local_time(end))),
    }
}

pub(crate) fn issued(page: &mut Page, token: &Token) {
    page.line([
        format!("That is the token of the {} {}, ", word(token.role), token.name).into(),
        term(token),
        ".".into(),
    ]);
    hint(page, "it cannot be shown again; its holder puts it in SKILLHOLD_TOKEN, for `skillhold connect --url`");
}

pub(crate) fn tokens(page: &mut Page, tokens: &[Token]) {
    if tokens.is_empty() {
        page.line(["No tokens. `skillhold token add NAME` makes one."]);
    }
    let row = |token: &Token| {
        let made = Span::new(DIM, format!("made {}", local_time(token.created)));
        [Span::new(BOLD, &token.name), word(token.role).into(), made, term(token)]
    };
    page.table("", &Vec::from_iter(tokens.iter().map(row)), false);
}

pub(crate) fn revoked(page: &mut Page, tokens: &[Token]) {
    page.line([format!("Revoked {}.", some_of(tokens.iter().map(|token| &token.name), 10))]);
}

pub(crate) fn moved(page: &mut Page, moved: &MovedUsage) {
    let MovedUsage { events, revisions, decisions, tokens } = *moved;
    let [events, revisions, decisions, tokens] =
        [(events, "event"), (revisions, "revision"), (decisions, "decision"), (tokens, "token")]
            .map(|(n, noun)| count(n, noun));
    page.line([format!("The database now has {events}, {revisions}, {decisions} and {tokens} from this machine.")]);
    hint(page, "the copy here stays until `skillhold usage --forget --all`, with no database named");
}
