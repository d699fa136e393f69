//! `usage --move`: copies a catalog's history and tokens into the team's database. The data folder keeps what it had.

use skillhold_evolve::{MovedUsage, PostgresUsage, SqliteUsage};
use skillhold_model::token::TokenRecord;
use skillhold_model::{Code, Error, Result, err};

use super::require_catalog;
use crate::context::{Context, TEAM};
use crate::token_store::TokenStore;
use crate::usage::UsageLog;

pub fn move_usage(cx: &Context<'_>) -> Result<MovedUsage> {
    let database = cx.database()?.ok_or_else(|| {
        err!(Usage, "there is no database to move to").hint("name one with `--database postgres://…`")
    })?;
    require_catalog(&cx.scope)?;
    let key = UsageLog::new(cx).local_loop_key()?;
    let (version, tokens) = TokenStore::in_ledger(cx, &key)?.read()?;
    let team = TokenStore::Team(database.clone());
    // A clash is found before anything is copied.
    merge(&tokens, &mut team.read()?.1)?;
    let local = SqliteUsage::existing(&cx.settings.folders.data)?;
    let moved = local.map(|local| PostgresUsage(database).take_over(TEAM, &local, &key)).transpose()?;
    if version > 0 {
        team.change(|own| merge(&tokens, own))?;
    }
    let moved = MovedUsage { tokens: tokens.len(), ..moved.unwrap_or_default() };
    if moved == MovedUsage::default() {
        let error = err!(NotFound, "nothing has been recorded here that could be moved");
        return Err(error.hint("run this in the catalog's folder, as the user that ran the server"));
    }
    Ok(moved)
}

/// Adds `tokens` to those that were made for the database.
fn merge(tokens: &[TokenRecord], own: &mut Vec<TokenRecord>) -> Result<()> {
    for token in tokens {
        match own.iter().find(|other| other.name == token.name) {
            None => own.push(token.clone()),
            Some(other) if other.sha256 == token.sha256 => {}
            Some(TokenRecord { name, .. }) => {
                let message = format!("nothing was moved: each side has a token called `{name}`");
                return Err(Error::new(Code::Conflict, message).hint("revoke one of the two"));
            }
        }
    }
    Ok(())
}
