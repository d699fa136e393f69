//! Hosts' transcripts, whose formats are no promise.

use skillhold_app::activity;
use skillhold_app::context::WriteMode;

use crate::project::Project;

const FILES: [&str; 5] = [
    ".claude/projects/p/a.jsonl",
    ".codex/sessions/a.jsonl",
    ".copilot/session-state/a/events.jsonl",
    ".gemini/tmp/p/chats/a.jsonl",
    ".kimi-code/sessions/p/a/wire.jsonl",
];

/// Each host's parser gets the input, with `PROJECT` for the project's folder.
pub(crate) fn any_lines_are_imported_or_passed_over(input: &[u8]) -> bool {
    Project::with_skill(|project| {
        let text = String::from_utf8_lossy(input).replace("PROJECT", &project.path("").to_string_lossy());
        FILES.iter().for_each(|file| project.write(&format!("../home/{file}"), text.as_bytes()));
        let import = activity::import(&project.context(), WriteMode::DryRun).unwrap();
        assert!(import.unreadable.is_empty() && import.transcripts.len() == FILES.len(), "{import:?}");
        import.activity.skills.iter().any(|skill| skill.loads > 0)
    })
}
