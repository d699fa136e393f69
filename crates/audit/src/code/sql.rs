//! SQL that is given to a database: what it is built from, and what it deletes.

use std::sync::LazyLock;

use regex_automata::meta::Regex;
use skillhold_model::risk::Severity::{High, Low, Medium};
use skillhold_model::text::one_line;

use crate::AuditRule::{DestroysData, SqlFromInput};
use crate::scan::{ScanState, Setting};
use crate::source::pattern;
use crate::value::{HOLE, Taint, Value};

const VERBS: [&str; 9] = ["select", "insert", "update", "delete", "drop", "truncate", "create", "alter", "with"];

static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?is)\b(?:select\s.*\bfrom|insert\s+(?:or \w+ )?into|update\s.*\bset|delete\s+from",
        r"|(?:drop|create|alter)\s+(?:table|database|user))\s"
    ))
});
/// A gap where a value stands, and so where a parameter could.
static VALUE_GAP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?i)(?:[=<>(,~]|\b(?:[ir]?like|similar to|regexp|glob|match|between|password))\s*['"]%?\x01"#,
        // Escaping its quotes does nothing for a value that is not between any.
        r"|(?:[=<>]|\b[ir]?like)\s*(?:\x01|\x02\x01)",
    ))
});
static DELETION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?i)(?:^|[;\n=])\s*((?:drop\s+(?:database|schema|keyspace|table)|truncate)\s+[^;\n]+"#,
        r#"|delete\s+from\s+[\w."\x01]+\s*(?:;|$))|(\.(?:dropDatabase\(|drop\(\)|deleteMany\(\{\}\)))"#
    ))
});

impl ScanState {
    pub(super) fn queries(&mut self, sql: &Value) {
        if sql.text.len() < 10 || sql.is_opaque() {
            return;
        }
        let lower = sql.text.to_lowercase();
        if !VERBS.iter().any(|verb| lower.contains(verb)) {
            return;
        }
        if sql.text.contains(HOLE) && STATEMENT.is_match(&sql.text) {
            let is_input = sql.has(Taint::INPUT | Taint::DOWNLOAD);
            let is_value = VALUE_GAP.is_match(&sql.text);
            if is_input {
                let message = format!("SQL is built from text that comes from {}", sql.origin());
                self.flag_as(SqlFromInput, if is_value { High } else { Medium }, message, "");
            } else if is_value {
                self.flag_as(SqlFromInput, Medium, "SQL is built from text that is not fixed", "");
            }
        }
        for found in DELETION.captures_iter(&sql.text) {
            let span = found.get_group(1).or(found.get_group(2));
            let statement = one_line(span.and_then(|span| sql.text.get(span.range())).unwrap_or_default());
            let lower = statement.to_lowercase();
            let severity = match ["database", "schema", "keyspace"].iter().any(|whole| lower.contains(whole)) {
                _ if ["tmp", "temp", "test"].iter().any(|scratch| lower.contains(scratch)) => Low,
                true => High,
                // Migrations and imports replace their own tables.
                false if self.setting == Setting::Example && lower.contains("if exists") => Low,
                false => Medium,
            };
            self.flag_as(DestroysData, severity, format!("it runs `{}`", Value::text(statement).shown()), "");
        }
    }
}
