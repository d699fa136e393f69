//! Who may come in: the Host and the Origin of a request, its token, its role and its rate.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use axum::extract::FromRequestParts;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN, RETRY_AFTER, USER_AGENT};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use skillhold_app::context::Ui;
use skillhold_app::team::{IssuedToken, TokenCache};
use skillhold_app::usage::local;
use skillhold_evolve::{Actor, ActorRole};
use skillhold_model::text::{clipped, count};
use skillhold_model::token::TokenRole;
use skillhold_model::{Code, Digest, Error, Result, err};

use super::rate::Rates;
use super::reply::Refusal;
use super::{Audience, Links, Server};

const FORWARDED: [&str; 3] = ["forwarded", "x-forwarded-for", "x-real-ip"];

#[derive(derive_more::Debug)]
#[debug("Auth(secret)")]
pub(super) struct Auth {
    /// Whether it listens on loopback. Any web page can then reach it, under a name that its author points there.
    is_near: bool,
    /// What a proxy offers it as.
    origin: Option<String>,
    keys: Credentials,
}

enum Credentials {
    Owner {
        token: String,
        /// What a browser can exchange for the token, once.
        ticket: Mutex<Option<String>>,
        /// An agent can start the dashboard too, and must not get a person's say by that.
        is_attended: bool,
    },
    Team {
        tokens: Arc<TokenCache>,
        rates: Rates,
    },
}

/// Whoever has been let in. A handler that takes none is open to all.
#[derive(Debug)]
pub(super) struct Caller {
    pub actor: Actor,
    pub role: TokenRole,
    /// Whether their yes is a person's.
    pub is_person: bool,
}

#[derive(Debug)]
pub(super) struct Reviewer(pub Caller);

/// `url` as a browser sends it for an Origin.
fn origin_of(url: &str) -> Result<String> {
    let uri = url.to_lowercase().parse::<Uri>().ok();
    let origin = uri.and_then(|uri| {
        let usual = [("http", ":80"), ("https", ":443")].into_iter().find(|(name, _)| uri.scheme_str() == Some(name));
        let (scheme, port) = usual?;
        let authority = uri.authority()?.as_str();
        Some(format!("{scheme}://{}", authority.strip_suffix(port).unwrap_or(authority)))
    });
    origin.ok_or_else(|| err!(Usage, "`{url}` is no URL of a server").hint("write it as https://skills.example.com"))
}

fn is_loopback(host: &str) -> bool {
    let is_ours = |name: &str| {
        name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    };
    !host.contains('@') && host.parse().is_ok_and(|authority: Authority| is_ours(authority.host()))
}

/// A value that is not text matches nothing.
fn header<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    headers.get(name).map(|value| value.to_str().unwrap_or("?"))
}

/// A token comes as a bearer's, as the password of a URL, or in KGCS's header.
fn shown_token(headers: &HeaderMap) -> Option<String> {
    match header(headers, AUTHORIZATION.as_str()).and_then(|value| value.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Some(token.to_owned()),
        // A proxy in front may have a password of its own.
        _ if headers.contains_key("x-api-key") => header(headers, "x-api-key").map(str::to_owned),
        Some((scheme, pair)) if scheme.eq_ignore_ascii_case("basic") => {
            let pair = String::from_utf8(BASE64_STANDARD.decode(pair.trim()).ok()?).ok()?;
            pair.split_once(':').map(|(_, password)| password.to_owned())
        }
        _ => None,
    }
}

impl Auth {
    pub(super) fn new(
        address: SocketAddr,
        audience: &Audience,
        tokens: Option<Arc<TokenCache>>,
        ui: &dyn Ui,
    ) -> Result<Self> {
        let is_near = address.ip().is_loopback();
        let (Audience::Team { url, rate }, Some(tokens)) = (audience, tokens) else {
            let ticket = Some(IssuedToken::secret()).into();
            return Ok(Self {
                is_near,
                origin: None,
                keys: Credentials::Owner { token: IssuedToken::secret(), ticket, is_attended: ui.is_interactive() },
            });
        };
        let origin = url.as_deref().map(origin_of).transpose()?;
        let is_open = !tokens.has_had_any();
        if is_open && (!is_near || origin.is_some()) {
            let place = origin.unwrap_or_else(|| address.to_string());
            let error = err!(Usage, "there is no token, so anyone who reaches {place} would get in");
            return Err(
                error.hint("run `skillhold token add NAME` as this user and in this folder, or with this `--database`")
            );
        } else if is_open {
            ui.notice(
                "there is no token, so any program on this machine can find, load and report, and none can decide",
            );
        } else if !is_near && !origin.as_ref().is_some_and(|origin| origin.starts_with("https:")) {
            ui.notice("tokens cross the network unencrypted, unless a proxy adds TLS; `--url` names that");
        }
        Ok(Self { is_near, origin, keys: Credentials::Team { tokens, rates: Rates::new(*rate) } })
    }

    pub(super) fn links(&self, address: SocketAddr, skills: usize) -> Links {
        let Credentials::Owner { token, ticket, .. } = &self.keys else {
            return Links { url: format!("http://{address}"), once: None, skills };
        };
        let ticket = ticket.lock().unwrap_or_else(PoisonError::into_inner);
        let once = ticket.as_ref().map(|ticket| format!("http://{address}/open/{ticket}"));
        Links { url: format!("http://{address}/#token={token}"), once, skills }
    }

    /// What the sender of a request reaches this server as.
    pub(super) fn base_url(&self, headers: &HeaderMap) -> String {
        self.origin.clone().unwrap_or_else(|| format!("http://{}", header(headers, HOST.as_str()).unwrap_or_default()))
    }

    pub(super) fn is_owners(&self) -> bool {
        matches!(self.keys, Credentials::Owner { .. })
    }

    /// The owner's token, for the first to show the ticket.
    pub(super) fn redeem(&self, shown: &str) -> Option<&str> {
        let Credentials::Owner { token, ticket, .. } = &self.keys else { return None };
        let mut ticket = ticket.lock().unwrap_or_else(PoisonError::into_inner);
        ticket.take_if(|ticket| Digest::of(&*ticket) == Digest::of(shown)).map(|_| token.as_str())
    }

    /// Refuses a request that another site's page has made.
    pub(super) fn check_site(&self, headers: &HeaderMap) -> Result<()> {
        let refusal = |what: &str, value: &str| {
            let error = err!(Denied, "the {what} `{}` is not this server's", clipped(value, 100));
            Err(if self.is_owners() { error } else { error.hint("behind a proxy, start it with `--url URL`") })
        };
        let host = header(headers, HOST.as_str()).unwrap_or_default();
        let is_at_host =
            |origin: &str| origin.split_once("://").is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(host));
        if self.is_near && !is_loopback(host) && !self.origin.as_deref().is_some_and(is_at_host) {
            return refusal("Host", host);
        }
        match header(headers, ORIGIN.as_str()) {
            Some(origin) if !is_at_host(origin) && Some(origin) != self.origin.as_deref() => refusal("Origin", origin),
            _ => Ok(()),
        }
    }

    fn identify(&self, headers: &HeaderMap) -> Result<Caller> {
        // A page's image or link has no Origin.
        if header(headers, "sec-fetch-site").is_some_and(|site| !matches!(site, "same-origin" | "none")) {
            return Err(err!(Denied, "this request comes from another site's page"));
        }
        // Digests are compared, so the time that this takes tells nothing of a token.
        let shown = shown_token(headers).map(|token| Digest::of(token.trim()));
        let unknown = |hint: &str| {
            let why = if shown.is_some() { "this token is not known" } else { "this needs a token" };
            Error::new(Code::NoToken, why).hint(hint)
        };
        match &self.keys {
            Credentials::Owner { token, is_attended, .. } if shown == Some(Digest::of(token)) => {
                Ok(Caller { actor: local(None), role: TokenRole::Reviewer, is_person: *is_attended })
            }
            Credentials::Owner { .. } => Err(unknown("open the link that `skillhold ui` has printed")),
            Credentials::Team { tokens, .. } => {
                // The first token ends open access for good, even if all are revoked.
                // What a proxy has passed on is not of this machine.
                if !tokens.has_had_any() && !FORWARDED.iter().any(|name| headers.contains_key(*name)) {
                    return Ok(Caller { actor: local(None), role: TokenRole::Consumer, is_person: false });
                }
                let hint =
                    "send `Authorization: Bearer TOKEN`; the server's operator makes one with `skillhold token add`";
                let token = shown.and_then(|shown| tokens.get(shown)).ok_or_else(|| unknown(hint))?;
                if token.expires.is_some_and(|end| end <= Timestamp::now()) {
                    return Err(err!(NoToken, "this token has expired").hint(hint));
                }
                let is_person = token.role == TokenRole::Reviewer;
                Ok(Caller { actor: Actor::new(ActorRole::Consumer, &token.name), role: token.role, is_person })
            }
        }
    }
}

impl FromRequestParts<Arc<Server>> for Caller {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, server: &Arc<Server>) -> Result<Self, Response> {
        let caller = server.auth.identify(&request.headers).map_err(|error| Refusal(error).into_response())?;
        if let Credentials::Team { rates, .. } = &server.auth.keys
            && let Err(wait) = rates.take(&caller.actor.id, Instant::now())
        {
            let seconds = wait.as_secs() + 1;
            let allowed = count(rates.a_minute.get() as usize, "request");
            let error = err!(RateLimited, "a token may make {allowed} a minute");
            let error = error.hint(format!("try again in {seconds} s; `serve --rate` sets the limit"));
            return Err(([(RETRY_AFTER, seconds)], Refusal(error)).into_response());
        }
        Ok(Self { actor: caller.actor.through(header(&request.headers, USER_AGENT.as_str())), ..caller })
    }
}

impl FromRequestParts<Arc<Server>> for Reviewer {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, server: &Arc<Server>) -> Result<Self, Response> {
        let caller = Caller::from_request_parts(request, server).await?;
        if caller.role < TokenRole::Reviewer {
            let error = err!(Denied, "only a reviewer may do this");
            let error = error.hint("`skillhold token add NAME --role reviewer` makes such a token");
            return Err(Refusal(error).into_response());
        }
        Ok(Self(caller))
    }
}
