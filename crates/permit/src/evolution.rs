//! `[evolve]`: what is kept of use, and the limits within which the catalog adapts.

#[derive(Debug, Clone, Default)]
pub struct LearningPolicy {
    pub(crate) keep_days: Option<u32>,
    pub(crate) window_days: Option<u32>,
    /// How many tokens must agree before anything counts as evidence.
    pub least_consumers: Option<u32>,
    /// Whether a presentation change is tried live before policy promotes it.
    pub goes_live: bool,
    pub out_of_scope: Vec<String>,
    /// Each as it was written, with its place.
    pub guardrails: Vec<(String, String)>,
}

impl LearningPolicy {
    /// With 0, nothing is recorded.
    pub fn keep_days(&self) -> u32 {
        self.keep_days.unwrap_or(90)
    }

    pub fn window_days(&self) -> u32 {
        self.window_days.unwrap_or(30)
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.keep_days = self.keep_days.or(other.keep_days);
        self.window_days = self.window_days.or(other.window_days);
        self.least_consumers = self.least_consumers.or(other.least_consumers);
        self.goes_live |= other.goes_live;
        self.out_of_scope.extend(other.out_of_scope);
        self.guardrails.extend(other.guardrails);
    }
}
