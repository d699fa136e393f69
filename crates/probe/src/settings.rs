//! A host's settings as a probe passes them on: named keys only, so that a hook or a server that
//! we have never heard of is left behind with the rest.

use std::path::Path;

use serde_json::{Map, Value};
use skillhold_model::{Code, Result, err, json, limits, text};

#[derive(Debug, Clone, Default)]
pub(crate) struct HostSettings(Map<String, Value>);

impl HostSettings {
    /// Reads JSON, or TOML if the name says so. A missing file is empty.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        if !path.is_file() {
            return Ok(Self::default());
        }
        let bytes = limits::SETTINGS_BYTES.read(fs_err::File::open(path)?, &path.display().to_string())?;
        let parsed = if is_toml(path) {
            text::decode(&bytes).ok().and_then(|(text, _)| toml::from_str(&text).ok())
        } else {
            json::parse::<Option<_>>(&bytes, Code::Host).ok().map(Option::unwrap_or_default)
        };
        // A parser's message quotes the file, which may hold a key.
        parsed.map(Self).ok_or_else(|| err!(Host, "it does not parse").in_file(path.display()))
    }

    /// Only the entries at `keys`, in which a `.` leads into a table.
    pub(crate) fn only(&self, keys: &[&str]) -> Self {
        let mut kept = Self::default();
        for key in keys {
            let nest = |value, part: &str| Value::Object(Map::from_iter([(part.to_owned(), value)]));
            kept.merge(self.get(key).map_or(Value::Null, |value| key.rsplit('.').fold(value.clone(), nest)));
        }
        kept
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        let mut parts = key.split('.');
        let first = self.0.get(parts.next()?)?;
        parts.try_fold(first, |value, part| value.get(part))
    }

    /// Lays `upper` over these: tables are merged, lists joined, and other values replaced.
    pub(crate) fn merge(&mut self, upper: impl Into<Value>) {
        fn merge(lower: &mut Map<String, Value>, upper: Map<String, Value>) {
            for (key, value) in upper {
                match (lower.get_mut(&key), value) {
                    (Some(Value::Object(lower)), Value::Object(upper)) => merge(lower, upper),
                    (Some(Value::Array(lower)), Value::Array(upper)) => lower.extend(upper),
                    (_, value) => drop(lower.insert(key, value)),
                }
            }
        }
        if let Value::Object(upper) = upper.into() {
            merge(&mut self.0, upper);
        }
    }

    /// Replaces each text, at any depth, for which `rewrite` has another.
    pub(crate) fn rewrite(&mut self, rewrite: &impl Fn(&str) -> Option<String>) {
        fn walk(value: &mut Value, rewrite: &impl Fn(&str) -> Option<String>) {
            match value {
                Value::String(text) => rewrite(text).into_iter().for_each(|new| *text = new),
                Value::Array(items) => items.iter_mut().for_each(|item| walk(item, rewrite)),
                Value::Object(entries) => entries.values_mut().for_each(|item| walk(item, rewrite)),
                _ => {}
            }
        }
        self.0.values_mut().for_each(|value| walk(value, rewrite));
    }

    pub(crate) fn write(&self, path: &Path) -> Result<()> {
        let text = if is_toml(path) { toml::to_string(&self.0).ok() } else { serde_json::to_string(&self.0).ok() };
        let text = text.ok_or_else(|| err!(Host, "its settings cannot be passed on"))?;
        path.parent().map_or(Ok(()), fs_err::create_dir_all)?;
        Ok(fs_err::write(path, text)?)
    }
}

impl From<HostSettings> for Value {
    fn from(settings: HostSettings) -> Self {
        Self::Object(settings.0)
    }
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "toml")
}
