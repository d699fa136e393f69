//! `token add`, `list` and `revoke`.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use skillhold_evolve::{TokenRecord, TokenRole};
use skillhold_model::envelope::Uuid;
use skillhold_model::text::clipped;
use skillhold_model::{Code, Digest, Error, Result, did_you_mean};

use crate::context::Context;
use crate::usage::{LOCAL, UsageLog, require_catalog};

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
        return Err(Error::new(Code::Usage, format!("`{}` cannot be a token's name", clipped(typed, 100))).hint(hint));
    }
    Ok(name)
}

pub fn list_tokens(cx: &Context<'_>) -> Result<Vec<Token>> {
    let usage = UsageLog::new(cx);
    let key = members_key(cx)?;
    let members = usage.has_usage_store().then(|| usage.usage_store()?.members(&key, 0)).transpose()?;
    Ok(members.flatten().into_iter().flat_map(|(_, members)| members).map(Token::from).collect())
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
    let member = TokenRecord { name, role, sha256: Digest::of(&token), created, expires };
    change_members(cx, |members| {
        // A write whose answer was lost may have gone through.
        members.retain(|other| other.sha256 != member.sha256 && !(replaces && other.name == member.name));
        if members.iter().any(|other| other.name == member.name) {
            let error = Error::new(Code::NameTaken, format!("there is a token called `{}` already", member.name));
            return Err(error.hint("`--replace` makes a new one in its place"));
        }
        members.push(member.clone());
        members.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(())
    })?;
    Ok(IssuedToken { token, holder: member.into() })
}

pub fn revoke_tokens(cx: &Context<'_>, typed: &[String]) -> Result<Vec<Token>> {
    let names = BTreeSet::from_iter(typed.iter().map(|name| name.trim().to_lowercase()));
    change_members(cx, |members| {
        let known = || members.iter().map(|member| member.name.as_str());
        if let Some(name) = names.iter().find(|name| known().all(|known| known != *name)) {
            let hint = did_you_mean(name, known()).unwrap_or_else(|| "`skillhold token list` shows them".into());
            return Err(Error::new(Code::NotFound, format!("there is no token called `{name}`")).hint(hint));
        }
        Ok(members.extract_if(.., |member| names.contains(&member.name)).map(Token::from).collect())
    })
}

/// With no database, tokens belong to a catalog's project.
fn members_key(cx: &Context<'_>) -> Result<String> {
    cx.settings.database.is_none().then(|| require_catalog(&cx.scope)).transpose()?;
    UsageLog::new(cx).loop_key()
}

/// Makes `change` to the list, and again if someone else was quicker.
fn change_members<T>(cx: &Context<'_>, change: impl Fn(&mut Vec<TokenRecord>) -> Result<T>) -> Result<T> {
    let usage = UsageLog::new(cx);
    let key = members_key(cx).and_then(|_| usage.registered_loop_key())?;
    let usage_store = usage.open_usage_store()?;
    loop {
        let (version, mut members) = usage_store.members(&key, 0)?.unwrap_or_default();
        let outcome = change(&mut members)?;
        if usage_store.set_members(&key, version, &members)? {
            return Ok(outcome);
        }
    }
}
