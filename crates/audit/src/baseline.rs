//! The findings that someone has reviewed. People write their reasons in this file, so an edit keeps the rest of it.

use std::collections::BTreeSet;

use skillhold_model::risk::Finding;
use skillhold_model::text::Saved;
use skillhold_model::toml::TomlReader;
use skillhold_model::{Code, Error, Result, err};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};

const FORMAT: i64 = 1;
const KEY: &str = "accepted";
const START: &str =
    "# Findings of `skillhold audit` that have been reviewed. Each is silent until its code changes.\nversion = 1\n";

#[derive(Debug, Default)]
pub struct Baseline {
    saved: Saved,
    /// The skill and the fingerprint of each.
    accepted: BTreeSet<(String, String)>,
}

impl Baseline {
    /// Reads the file that is shown as `name`.
    pub fn parse(bytes: &[u8], name: &str) -> Result<Self> {
        let saved = Saved::read(bytes, Code::BadBaseline).map_err(|error| error.in_file(name))?;
        let reader = TomlReader { text: &saved.text, name, code: Code::BadBaseline };
        if let Some(line) = saved.conflict_line() {
            let error = Error::conflict_markers(Code::BadBaseline, line).in_file(name);
            return Err(error.hint("keep the entries of both sides"));
        }
        let document = reader.document(FORMAT)?;
        reader.known_keys(document.as_table(), &["version", KEY])?;
        let mut accepted = BTreeSet::new();
        for (table, span) in reader.tables(KEY, document.get(KEY))? {
            reader.known_keys(table, &["skill", "rule", "file", "fingerprint", "reason"])?;
            let text = |key| {
                let hint = "`skillhold audit --accept` writes whole entries";
                let missing = || reader.fault(format!("this entry has no `{key}`"), span.clone()).hint(hint);
                reader.text(key, table.get(key).ok_or_else(missing)?, |text| Ok(text.trim().to_lowercase()))
            };
            accepted.insert((text("skill")?, text("fingerprint")?));
        }
        Ok(Self { saved, accepted })
    }

    pub fn silences(&self, finding: &Finding) -> bool {
        self.accepted.contains(&(finding.skill.to_lowercase(), finding.fingerprint.clone()))
    }

    /// The file with `added` in it, and without the entries, by skill and fingerprint, that `is_stale` picks.
    pub fn amended(
        &self,
        added: &[Finding],
        reason: Option<&str>,
        is_stale: impl Fn(&str, &str) -> bool,
    ) -> Result<String> {
        let text = if self.saved.text.trim().is_empty() { START } else { &self.saved.text };
        let mut document: DocumentMut = text.parse().map_err(|cause| err!(BadBaseline, "{cause}"))?;
        let mut entries = match document.remove(KEY).unwrap_or_default() {
            Item::Table(only) => ArrayOfTables::from_iter([only]),
            other => other.into_array_of_tables().unwrap_or_default(),
        };
        entries.retain(|entry| {
            let text = |key| entry.get(key).and_then(Item::as_str).unwrap_or_default().trim().to_lowercase();
            !is_stale(&text("skill"), &text("fingerprint"))
        });
        for finding in added {
            let fields = [
                ("skill", finding.skill.as_str()),
                ("rule", finding.rule),
                ("file", finding.file.as_str()),
                ("fingerprint", &finding.fingerprint),
            ];
            let fields = fields.into_iter().chain(reason.map(|reason| ("reason", reason)));
            entries.push(Table::from_iter(fields.map(|(key, text)| (key, value(text)))));
        }
        document.insert(KEY, entries.into());
        Ok(self.saved.like(&document.to_string()))
    }
}
