//! `token add`, `list` and `revoke`.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use skillhold_model::envelope::Uuid;
use skillhold_model::text::clipped;
use skillhold_model::token::{TokenRecord, TokenRole};
use skillhold_model::{Digest, Result, did_you_mean, err};

use super::require_catalog;
use crate::context::Context;
use crate::token_store::TokenStore;
use crate::usage::{LOCAL, UsageLog};

/// It lets a scanner know a token that has leaked.
const PREFIX: &str = "skh_";
const MOST_NAME_BYTES: usize = 80;

#[derive(Debug, Serialize)]
pub struct Token {
    pub name: String,
    pub role: TokenRole,
    pub created: Timestamp,
    pub expires: Option<Timestamp>,
}

#[derive(Debug, Serialize)]
pub struct IssuedToken {
    /// It is kept nowhere.
    pub token: String,
    #[serde(flatten)]
    pub holder: Token,
}

impl From<TokenRecord> for Token {
    fn from(TokenRecord { name, role, created, expires, .. }: TokenRecord) -> Self {
        Self { name, role, created, expires }
    }
}

impl IssuedToken {
    /// 244 bits from the system's source of randomness.
    pub fn secret() -> String {
        format!("{PREFIX}{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
    }
}

fn checked(typed: &str) -> Result<String> {
    let name = typed.trim().to_lowercase();
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "._-+@".contains(c));
    if !is_plain || !(1..=MOST_NAME_BYTES).contains(&name.len()) || name == LOCAL {
        let hint = format!("use up to {MOST_NAME_BYTES} letters, digits and `._-+@`, and not `{LOCAL}`");
        return Err(err!(Usage, "`{}` cannot be a token's name", clipped(typed, 100)).hint(hint));
    }
    Ok(name)
}

pub fn list_tokens(cx: &Context<'_>) -> Result<Vec<Token>> {
    let (_, tokens) = token_store(cx, UsageLog::loop_key)?.read()?;
    Ok(tokens.into_iter().map(Token::from).collect())
}

/// With `replaces`, a token that has this name stops working.
pub fn add_token(
    cx: &Context<'_>,
    name: &str,
    role: TokenRole,
    term: Option<SignedDuration>,
    replaces: bool,
) -> Result<IssuedToken> {
    let name = checked(name)?;
    let token = IssuedToken::secret();
    let created = Timestamp::now();
    let expires = term.map(|term| created.saturating_add(term).unwrap_or(Timestamp::MAX));
    let record = TokenRecord { name, role, sha256: Digest::of(&token), created, expires };
    token_store(cx, UsageLog::registered_loop_key)?.change(|tokens| {
        // A write whose answer was lost may have gone through.
        tokens.retain(|other| other.sha256 != record.sha256 && !(replaces && other.name == record.name));
        if tokens.iter().any(|other| other.name == record.name) {
            let error = err!(NameTaken, "there is a token called `{}` already", record.name);
            return Err(error.hint("`--replace` makes a new one in its place"));
        }
        tokens.push(record.clone());
        Ok(())
    })?;
    Ok(IssuedToken { token, holder: record.into() })
}

pub fn revoke_tokens(cx: &Context<'_>, typed: &[String]) -> Result<Vec<Token>> {
    let names = BTreeSet::from_iter(typed.iter().map(|name| name.trim().to_lowercase()));
    token_store(cx, UsageLog::registered_loop_key)?.change(|tokens| {
        let known = || tokens.iter().map(|record| record.name.as_str());
        if let Some(name) = names.iter().find(|name| known().all(|known| known != *name)) {
            let hint = did_you_mean(name, known()).unwrap_or_else(|| "`skillhold token list` shows them".into());
            return Err(err!(NotFound, "there is no token called `{name}`").hint(hint));
        }
        Ok(tokens.extract_if(.., |record| names.contains(&record.name)).map(Token::from).collect())
    })
}

/// With no database, tokens belong to the catalog's project, whose id `key` gives.
fn token_store<'a>(cx: &'a Context<'a>, key: fn(&UsageLog<'a>) -> Result<String>) -> Result<TokenStore> {
    cx.settings.database.is_none().then(|| require_catalog(&cx.scope)).transpose()?;
    TokenStore::open(cx, &key(&UsageLog::new(cx))?)
}
