//! What a server counts, for Prometheus. No label holds a request, a skill or a token's name.

use std::time::Duration;

use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use skillhold_app::router::FindResult;
use skillhold_evolve::{Outcome, WriterStatus};
use skillhold_model::envelope::Envelope;
use skillhold_model::json::word;

const SECONDS: [f64; 12] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0];

type Labels<const N: usize> = [(&'static str, String); N];

#[derive(Debug)]
pub(crate) struct Metrics {
    requests: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    searches: Family<Labels<1>, Counter>,
    reports: Family<Labels<2>, Counter>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(SECONDS)),
            searches: Family::default(),
            reports: Family::default(),
        }
    }
}

impl Metrics {
    /// `route` is the pattern, and not the path that was asked for.
    pub(crate) fn request(&self, route: &str, status: &str, time: Duration) {
        self.requests.get_or_create(&[("route", route.to_owned()), ("status", status.to_owned())]).inc();
        self.durations.get_or_create(&[("route", route.to_owned())]).observe(time.as_secs_f64());
    }

    pub(crate) fn search(&self, found: &Envelope<FindResult>) {
        let status = found.data().map_or("error", |found| if found.matches.is_empty() { "empty" } else { "ok" });
        self.searches.get_or_create(&[("status", status.to_owned())]).inc();
    }

    pub(crate) fn report(&self, outcome: Outcome, is_kept: bool) {
        let status = if is_kept { "ok" } else { "error" };
        self.reports.get_or_create(&[("outcome", word(outcome)), ("status", status.to_owned())]).inc();
    }

    /// In the OpenMetrics text format.
    pub(crate) fn text(&self, skills: usize, writer_status: &WriterStatus) -> String {
        let mut all = Registry::with_prefix("skillhold");
        let mut text = String::new();
        all.register("http_requests", "Requests that were answered", self.requests.clone());
        all.register("http_request_duration_seconds", "The time to answer", self.durations.clone());
        all.register("searches", "Searches, by the status of their envelope", self.searches.clone());
        all.register("reports", "Reports of an outcome, a repeated one each time", self.reports.clone());
        all.register("skills", "Skills that can be offered", ConstGauge::new(skills as i64));
        all.register(
            "database_up",
            "1 if the database can be used",
            ConstGauge::new(i64::from(writer_status.fault.is_none())),
        );
        let waiting = writer_status.queued.saturating_sub(writer_status.written).cast_signed();
        all.register("events_waiting", "Searches and loads that are not yet written", ConstGauge::new(waiting));
        all.register("events_written", "Those that have been written", ConstCounter::new(writer_status.written));
        all.register(
            "events_dropped",
            "Those for which there was no room to wait",
            ConstCounter::new(writer_status.dropped),
        );
        // Writing to a string cannot fail.
        prometheus_client::encoding::text::encode(&mut text, &all).ok();
        text
    }
}
