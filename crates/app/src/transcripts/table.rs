//! Where each host keeps its transcripts, and which of their lines matter. Adding a host is adding a row and a parser.

use std::path::Path;

use skillhold_model::{Result, slashed};
use skillhold_store::database::each_foreign_row;

use super::lines::{self, LineFilter, MOST_LINE_BYTES};
use super::session::Session;
use super::{claude, codex, copilot, gemini, kimi, opencode};

/// Tells the session what one record says. `None` if it is not of the shape that was expected.
pub(super) type Parser = fn(&str, &mut Session<'_>) -> Option<()>;

pub(super) struct Format {
    pub host: &'static str,
    /// As in the table of hosts.
    pub folders: &'static [&'static str],
    /// A transcript's path has one of these endings.
    endings: &'static [&'static str],
    /// The folder that the sessions of a transcript worked in, where its records do not tell.
    project: Option<fn(&Path) -> Option<String>>,
    storage: Storage,
    parse: Parser,
}

enum Storage {
    /// JSON, a record a line.
    Lines(LineFilter),
    /// A SQLite file, and the query that gives its records as JSON. It takes the most bytes of one.
    Rows(&'static str),
}

pub(super) static FORMATS: &[Format] = &[
    Format {
        host: "claude-code",
        folders: &["$CLAUDE_CONFIG_DIR/projects"],
        endings: &[".jsonl"],
        project: None,
        storage: Storage::Lines(LineFilter {
            always: &[r#""user""#],
            unless: &[r#""tool_use_id""#],
            calls: &[r#""tool_use""#, r#""skill_listing""#],
        }),
        parse: claude::parse,
    },
    Format {
        host: "codex",
        folders: &["$CODEX_HOME/sessions", "$CODEX_HOME/archived_sessions"],
        endings: &[".jsonl", ".jsonl.zst"],
        project: None,
        storage: Storage::Lines(LineFilter {
            always: &[r#""session_meta""#, r#""turn_context""#, r#""user_message""#, r#""UserMessage""#],
            unless: &[],
            calls: &[r#"_call""#, r#""CommandExecution""#, r#""McpToolCall""#, r#""<skill"#],
        }),
        parse: codex::parse,
    },
    Format {
        host: "gemini-cli",
        folders: &["$GEMINI_CLI_HOME/.gemini/tmp"],
        endings: &[".jsonl"],
        project: Some(gemini::project_of),
        storage: Storage::Lines(LineFilter {
            always: &[r#""user""#, r#""projectHash""#],
            unless: &[r#""functionResponse""#],
            calls: &[r#""toolCalls""#],
        }),
        parse: gemini::parse,
    },
    Format {
        host: "github-copilot",
        folders: &["$COPILOT_HOME/session-state"],
        endings: &["/events.jsonl"],
        project: None,
        storage: Storage::Lines(LineFilter {
            always: &[r#""session.start""#, r#""session.context_changed""#, r#""user.message""#],
            unless: &[],
            calls: &[r#""skill.invoked""#, r#""tool.execution_start""#],
        }),
        parse: copilot::parse,
    },
    Format {
        host: "kimi-code-cli",
        folders: &["$KIMI_CODE_HOME/sessions"],
        endings: &["/wire.jsonl"],
        project: None,
        storage: Storage::Lines(LineFilter {
            always: &[r#""profile.bind""#, r#""turn.prompt""#],
            unless: &[],
            calls: &[r#""tool.call""#, r#""skill_activation""#],
        }),
        parse: kimi::parse,
    },
    Format {
        host: "opencode",
        folders: &["$XDG_DATA_HOME/opencode"],
        endings: &[".db"],
        project: None,
        storage: Storage::Rows(opencode::QUERY),
        parse: opencode::parse,
    },
];

impl Format {
    /// Whether its files are right in its folders.
    pub(super) fn is_flat(&self) -> bool {
        matches!(self.storage, Storage::Rows(_))
    }

    pub(super) fn names(&self, path: &Path) -> bool {
        let path = slashed(path);
        self.endings.iter().any(|ending| path.ends_with(ending))
    }

    pub(super) fn read(&self, path: &Path, session: &mut Session<'_>) -> Result<()> {
        session.enter(self.project.and_then(|project| project(path)).as_deref());
        let mut take = |record: Option<&str>| {
            if record.and_then(|record| (self.parse)(record, session)).is_none() {
                session.skip();
            }
        };
        match &self.storage {
            Storage::Lines(filter) => lines::each_wanted(path, filter, &mut take),
            Storage::Rows(query) => each_foreign_row(path, query, [MOST_LINE_BYTES], &mut take),
        }
    }
}
