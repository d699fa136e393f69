//! ClawHub and npm as sources, against stand-ins for both.

mod clawhub;
mod npm;
pub(crate) mod npm_settings;

use crate::world::World;

impl World {
    /// The value of `key` in the lock's entry for `name`.
    pub(crate) fn locked_text(&self, name: &str, key: &str) -> String {
        let lock: toml::Table = self.read("project/skillhold.lock").parse().unwrap();
        lock["skills"][name][key].as_str().unwrap().to_owned()
    }
}
