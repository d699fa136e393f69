//! OpenCode's database, in which a message has parts.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::session::{Session, parsed};

/// The user's own texts, and the calls that mention a skill. It is null for a part that is too long or is not JSON.
pub(super) const QUERY: &str = r#"
    SELECT CASE WHEN octet_length(part.data) > ?1 THEN NULL WHEN json_valid(part.data) THEN json_object(
        'session', session.id, 'folder', session.directory, 'parent', session.parent_id, 'time', message.time_created,
        'text', part.data ->> '$.text', 'tool', part.data ->> '$.tool', 'input', part.data -> '$.state.input') END
    FROM session
    CROSS JOIN message ON message.session_id = session.id
    CROSS JOIN part ON part.message_id = message.id
    WHERE CASE
        WHEN octet_length(part.data) > ?1 THEN 1
        WHEN instr(part.data, '"tool"') THEN instr(part.data, 'kill') OR instr(part.data, 'KILL')
        WHEN NOT instr(message.data, '"user"') THEN 0
        WHEN NOT (json_valid(part.data) AND json_valid(message.data)) THEN 1
        ELSE message.data ->> '$.role' = 'user' AND part.data ->> '$.type' = 'text'
            AND part.data ->> '$.synthetic' IS NOT 1
    END
    ORDER BY session.id, message.time_created, message.id, part.id"#;

#[derive(Deserialize)]
struct Part<'a> {
    session: String,
    folder: String,
    parent: Option<String>,
    time: i64,
    text: Option<String>,
    tool: Option<String>,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
}

pub(super) fn parse(row: &str, session: &mut Session<'_>) -> Option<()> {
    let part: Part<'_> = parsed(row)?;
    let at = Timestamp::from_millisecond(part.time).ok()?;
    session.switch_to(part.session);
    session.enter(Some(&part.folder));
    session.is_delegated = part.parent.is_some();
    match part.tool {
        Some(tool) => session.call(at, &tool, part.input),
        None => session.prompt(at, &part.text?),
    }
    Some(())
}
