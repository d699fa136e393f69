//! ClawHub and npm as sources, against stand-ins for both.

mod clawhub;
mod npm;
pub(crate) mod npm_settings;

use jiff::{SignedDuration, Timestamp};

use crate::world::World;

fn days_ago(days: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_hours(24 * days)
}

impl World {
    fn wait_a_week_for_versions(&self) {
        self.write("project/skillhold.toml", format!("min_age_days = 7\n{}", self.read("project/skillhold.toml")));
    }

    /// The value of `key` in the lock's entry for `name`.
    pub(crate) fn locked_text(&self, name: &str, key: &str) -> String {
        let lock: toml::Table = self.read("project/skillhold.lock").parse().unwrap();
        lock["skills"][name][key].as_str().unwrap().to_owned()
    }
}
