//! When events are deleted for their age. The clock may be wrong, so a time counts only once it has stood for a while.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

const DAY: SignedDuration = SignedDuration::from_hours(24);
const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);

/// How long events are kept, and what the clock says.
#[derive(Debug, Clone, Copy)]
pub struct Retention {
    pub now: Timestamp,
    pub keep: SignedDuration,
}

/// What has been seen of the clock. It is stored as JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Clock {
    /// A time that has surely passed.
    confirmed: Option<Timestamp>,
    /// A later reading, which has yet to stand.
    pending: Timestamp,
}

impl Retention {
    /// Events from before this are past their time, if the clock is right.
    pub fn horizon(self) -> Timestamp {
        self.now.saturating_sub(self.keep).unwrap_or(Timestamp::MIN)
    }

    /// Events from before this may be deleted.
    pub(super) fn deletes_before(self, clock: Clock) -> Timestamp {
        match clock.confirmed {
            _ if self.keep.is_zero() => Timestamp::MAX,
            Some(now) => Self { now, ..self }.horizon(),
            None => Timestamp::MIN,
        }
    }
}

impl Clock {
    /// What is known once the clock has said `now`.
    pub(super) fn reading(known: Option<Self>, now: Timestamp) -> Self {
        let Some(known @ Self { confirmed, pending }) = known else { return Self { confirmed: None, pending: now } };
        // A reading stands for a day, and one that came after a long gap for as long again, up to a week.
        let gap = confirmed.map_or(DAY, |confirmed| pending.duration_since(confirmed));
        match now.duration_since(pending) {
            stood if stood >= gap.clamp(DAY, WEEK) => Self { confirmed: Some(pending), pending: now },
            // Replicas' clocks differ a little.
            stood if stood > -DAY => known,
            _ => Self { confirmed: confirmed.filter(|confirmed| *confirmed <= now), pending: now },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The day before which events are deleted after a reading on each of `days`, where they are kept for 90.
    fn deleted_before(days: &[i32]) -> Option<i64> {
        let time = |day: &i32| Timestamp::UNIX_EPOCH + DAY * *day;
        let mut clock = None;
        let befores = days.iter().map(time).map(|now| {
            let reading = *clock.insert(Clock::reading(clock, now));
            Retention { now, keep: DAY * 90 }.deletes_before(reading)
        });
        befores.max().filter(|before| *before > Timestamp::MIN).map(|before| before.as_second() / DAY.as_secs())
    }

    #[test]
    fn with_daily_use_events_go_a_day_after_their_time() {
        assert_eq!(deleted_before(&[100]), None);
        assert_eq!(deleted_before(&[100, 101, 102, 103]), Some(12));
    }

    #[test]
    fn a_clock_that_is_wrong_for_days_deletes_nothing_early() {
        assert_eq!(deleted_before(&[100, 500, 500, 501, 503, 506, 107]), Some(10));
        assert_eq!(deleted_before(&[500, 100, 101]), Some(10));
    }

    #[test]
    fn after_a_long_absence_events_go_within_a_week() {
        assert_eq!(deleted_before(&[100, 500, 503, 507]), Some(410));
    }
}
