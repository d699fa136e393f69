//! The arguments of a call to a tool.

use rmcp::model::JsonObject;
use serde_json::Value;
use skillhold_model::envelope::Uuid;
use skillhold_model::{Result, err};

/// A wrong argument is the tool's error and not the protocol's, so that the model sees it.
pub(crate) struct Arguments(pub JsonObject);

impl Arguments {
    pub(crate) fn get<'a, T>(
        &'a self,
        key: &str,
        kind: &str,
        read: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let given = self.0.get(key).filter(|value| !value.is_null());
        given.map(|value| read(value).ok_or_else(|| err!(Usage, "`{key}` must be {kind}"))).transpose()
    }

    pub(crate) fn text(&self, key: &str) -> Result<Option<&str>> {
        self.get(key, "a string", Value::as_str)
    }

    pub(crate) fn correlation_id(&self) -> Result<Option<Uuid>> {
        let unknown =
            |_| err!(Usage, "`correlation_id` is not one that find_skill gave").hint("copy it whole, or leave it out");
        self.text("correlation_id")?.filter(|id| !id.is_empty()).map(Uuid::try_parse).transpose().map_err(unknown)
    }

    pub(crate) fn required(&self, key: &str) -> Result<&str> {
        self.text(key)?.ok_or_else(|| err!(Usage, "the argument `{key}` is missing"))
    }
}
