//! Each token may spend a minute's requests at once, and earns them back evenly.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) struct Rates {
    pub a_minute: NonZeroU32,
    /// When each will have earned back all that it has spent. Only known tokens get here, so this cannot be flooded.
    even_at: Mutex<HashMap<String, Instant>>,
}

impl Rates {
    pub(super) fn new(a_minute: NonZeroU32) -> Self {
        Self { a_minute, even_at: Mutex::default() }
    }

    /// Spends one request, or says how long until there is one.
    pub(super) fn take(&self, name: &str, now: Instant) -> Result<(), Duration> {
        let mut all = self.even_at.lock().unwrap_or_else(PoisonError::into_inner);
        let even_at = all.entry(name.to_owned()).or_insert(now);
        let debt = even_at.saturating_duration_since(now) + MINUTE / self.a_minute.get();
        if debt > MINUTE {
            return Err(debt - MINUTE);
        }
        *even_at = now + debt;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_gets_its_burst_and_then_its_rate_and_saves_up_no_more() {
        let rates = Rates::new(NonZeroU32::new(6).unwrap());
        let start = Instant::now();
        let granted =
            |name, seconds| (0..99).filter(|_| rates.take(name, start + Duration::from_secs(seconds)).is_ok()).count();
        assert_eq!([granted("a", 0), granted("a", 9), granted("a", 25), granted("b", 25)], [6, 0, 2, 6]);
        assert_eq!(rates.take("a", start + Duration::from_secs(26)), Err(Duration::from_secs(4)));
        assert_eq!(granted("a", 3600), 6);
    }
}
