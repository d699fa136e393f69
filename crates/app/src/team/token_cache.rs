//! A server's copy of its tokens, so that no request waits for the database or fails with it.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use skillhold_model::token::TokenRecord;
use skillhold_model::{Digest, OrLog, Result};

use crate::context::Context;
use crate::token_store::TokenStore;
use crate::usage::UsageLog;

/// How soon a revocation takes effect.
const POLL: Duration = Duration::from_millis(250);

/// The version of the list, and its tokens by their digests.
#[derive(Debug, Default)]
pub struct TokenCache(RwLock<(i64, HashMap<Digest, Arc<TokenRecord>>)>);

impl TokenCache {
    /// Reads the tokens, and keeps up with them on a thread of its own until it is dropped.
    pub fn start(cx: &Context<'_>) -> Result<Arc<Self>> {
        let store = TokenStore::open(cx, &UsageLog::new(cx).registered_loop_key()?)?;
        let cache = Arc::new(Self::default());
        cache.refresh(&store)?;
        let weak = Arc::downgrade(&cache);
        std::thread::Builder::new().spawn(move || {
            while let Some(cache) = weak.upgrade() {
                std::thread::sleep(POLL);
                cache.refresh(&store).or_log();
            }
        })?;
        Ok(cache)
    }

    pub fn get(&self, sha256: Digest) -> Option<Arc<TokenRecord>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).1.get(&sha256).cloned()
    }

    /// Whether a token has ever been made, even if all are revoked.
    pub fn has_had_any(&self) -> bool {
        self.version() > 0
    }

    fn version(&self) -> i64 {
        self.0.read().unwrap_or_else(PoisonError::into_inner).0
    }

    fn refresh(&self, store: &TokenStore) -> Result<()> {
        if let Some((version, tokens)) = store.newer_than(self.version())? {
            let by_digest = tokens.into_iter().map(|token| (token.sha256, Arc::new(token))).collect();
            *self.0.write().unwrap_or_else(PoisonError::into_inner) = (version, by_digest);
        }
        Ok(())
    }
}
