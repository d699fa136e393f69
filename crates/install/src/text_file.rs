//! A file that people and git edit too: read however it was saved, and written back alike.

use std::path::Path;

use skillhold_model::limits::{self, Limit};
use skillhold_model::text::Saved;
use skillhold_model::toml::{TomlReader, TomlSpan};
use skillhold_model::{Code, Error, Result};
use skillhold_store::Item;

/// The newest format of the manifest that this program knows.
pub(crate) const FORMAT: i64 = 1;

/// The file at `path`, or its absence. What is no file or is past `limit` is refused unread, under `name`.
pub(crate) fn read_item(path: &Path, limit: Limit, name: &str, code: Code) -> Result<Item> {
    let item = Item::read_file_within(path, limit).map_err(|error| match error.code {
        Code::LimitExceeded => error.in_file(name).hint("shorten it, or restore it from git or a backup"),
        _ => error,
    })?;
    item.ok_or_else(|| Error::new(code, "this is not a file").in_file(name).hint("move it out of the way"))
}

#[derive(Debug, Clone)]
pub(crate) struct TextFile {
    pub item: Item,
    saved: Saved,
    name: String,
    code: Code,
}

impl TextFile {
    /// Reads `path`. Its errors are reported under `name` and `code`.
    pub(crate) fn read(path: &Path, name: String, code: Code) -> Result<Self> {
        let limit = match code {
            Code::BadManifest => limits::MANIFEST_BYTES,
            Code::BadLock => limits::LOCK_BYTES,
            Code::BadPatch => limits::PATCH_BYTES,
            _ => limits::SETTINGS_BYTES,
        };
        Self::of(read_item(path, limit, &name, code)?, name, code)
    }

    pub(crate) fn of(item: Item, name: String, code: Code) -> Result<Self> {
        let bytes = if let Item::File(file) = &item { file.blob.read()? } else { Vec::new() };
        let saved = Saved::read(&bytes, code).map_err(|error| error.in_file(&name))?;
        if let Some(line) = saved.conflict_line() {
            let hint = "resolve the conflict, keeping each skill once, then run `skillhold sync`";
            return Err(Error::conflict_markers(code, line).in_file(name).hint(hint));
        }
        Ok(Self { item, saved, name, code })
    }

    /// With LF line ends and no byte-order mark.
    pub(crate) fn text(&self) -> &str {
        &self.saved.text
    }

    pub(crate) fn reader(&self) -> TomlReader<'_> {
        TomlReader { text: self.text(), name: &self.name, code: self.code }
    }

    /// An error at the bytes `span` of the text.
    pub(crate) fn fault(&self, message: impl Into<String>, span: TomlSpan) -> Error {
        self.reader().fault(message, span)
    }

    /// `text`, a version of this file, as a document that keeps its comments.
    pub(crate) fn editable_toml(&self, text: &str) -> Result<toml_edit::DocumentMut> {
        text.parse().map_err(|error: toml_edit::TomlError| self.reader().not_toml(error.message(), error.span()))
    }

    /// The same file, once `item` is in its place.
    pub(crate) fn changed(&self, item: Item) -> Result<Self> {
        Self::of(item, self.name.clone(), self.code)
    }

    /// The file with `text` in it, saved as it was before.
    pub(crate) fn with_text(&self, text: &str) -> Item {
        self.item.with_bytes(self.saved.like(text))
    }
}
