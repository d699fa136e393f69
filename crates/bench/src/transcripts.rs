//! `usage --import` over a gigabyte of transcripts, beside a `grep` of the same files.
//!
//! The transcripts are made here, in the shapes of Claude Code and Codex. As in real ones, nearly all of the bytes are
//! tools' output, which often has the word "skill" in it.

use std::io::{BufWriter, Write};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::Setup;
use crate::figure::{Amount, Figure};
use crate::stand::{BenchResult, Contender, Stand, median};

const BYTES: u64 = 1_000_000_000;
const ROUNDS: usize = 3;
const SKILLS: usize = 100;
/// Only these are ever loaded.
const USED: usize = 20;
const TURNS: usize = 20;
const CALLS: usize = 8;
/// A line this long is added afterwards, to see that memory does not grow with it.
const HUGE_LINE_BYTES: usize = 300_000_000;
const OUTPUT: &str = "    let skill = \"one line of a file that the agent has read\";\n";

/// A host's folder, and the records of one of its turns.
type Shape = (&'static str, fn(&Turn<'_>) -> Vec<Value>);

const SHAPES: [Shape; 2] = [("home/.claude/projects/p", claude), ("home/.codex/sessions/2027/01/01", codex)];

struct Turn<'a> {
    at: Timestamp,
    folder: &'a str,
    prompt: String,
    skill: Option<String>,
}

fn outputs() -> impl Iterator<Item = String> {
    (0..CALLS).map(|call| OUTPUT.repeat(2 << call))
}

fn claude(Turn { at, folder, prompt, skill }: &Turn<'_>) -> Vec<Value> {
    let record =
        |kind, content| json!({ "type": kind, "message": { "content": content }, "timestamp": at, "cwd": folder });
    let call = |name, input| record("assistant", json!([{ "type": "tool_use", "name": name, "input": input }]));
    let mut records = vec![record("user", json!(prompt))];
    records.extend(skill.iter().map(|skill| call("Skill", json!({ "skill": skill }))));
    for output in outputs() {
        records.push(call("Bash", json!({ "command": "cat src/main.rs" })));
        records.push(record("user", json!([{ "tool_use_id": "1", "type": "tool_result", "content": output }])));
    }
    records
}

fn codex(Turn { at, folder, prompt, skill }: &Turn<'_>) -> Vec<Value> {
    let record = |kind, payload| json!({ "timestamp": at, "type": kind, "payload": payload });
    let call = |line: &str| {
        let arguments = json!({ "cmd": line }).to_string();
        record("response_item", json!({ "type": "function_call", "name": "exec_command", "arguments": arguments }))
    };
    let mut records = vec![
        record("turn_context", json!({ "cwd": folder })),
        record("event_msg", json!({ "type": "user_message", "message": prompt })),
    ];
    records.extend(skill.iter().map(|skill| call(&format!("cat .agents/skills/{skill}/SKILL.md"))));
    for output in outputs() {
        records.push(call("cat src/main.rs"));
        records.push(record("response_item", json!({ "type": "function_call_output", "output": output })));
    }
    records
}

/// Returns how many prompts a load has followed.
fn write_transcripts(stand: &Stand) -> BenchResult<usize> {
    let project = fs_err::canonicalize(stand.path("project"))?;
    let folder = &*project.to_string_lossy();
    let start = Timestamp::now();
    let mut turns = 0..;
    let mut loads = 0;
    let mut written = 0;
    for (session, (place, records)) in SHAPES.iter().cycle().enumerate() {
        if written >= BYTES {
            break;
        }
        fs_err::create_dir_all(stand.path(place))?;
        let path = stand.path(&format!("{place}/{session}.jsonl"));
        let mut file = BufWriter::new(fs_err::File::create(&path)?);
        for number in turns.by_ref().take(TURNS) {
            let skill = (number % 4 == 0).then(|| format!("job-{}", number / 4 % USED));
            loads += usize::from(skill.is_some());
            let at = start + SignedDuration::from_millis(number as i64);
            for record in records(&Turn { at, folder, prompt: format!("Please see to ticket {number}"), skill }) {
                writeln!(file, "{record}")?;
            }
        }
        file.flush()?;
        written += fs_err::metadata(&path)?.len();
    }
    Ok(loads)
}

pub(crate) fn measure(Setup { ours, .. }: &Setup) -> BenchResult<Vec<Figure>> {
    let source = tempfile::tempdir()?;
    for name in (0..SKILLS).map(|number| format!("job-{number}")) {
        let folder = source.path().join("skills").join(&name);
        fs_err::create_dir_all(&folder)?;
        fs_err::write(folder.join("SKILL.md"), format!("---\nname: {name}\ndescription: Does {name}.\n---\nDo it.\n"))?;
    }
    let stand = Stand::new(source.path())?;
    stand.run(ours, "add SOURCE -a claude-code codex -y")?;
    let loads = write_transcripts(&stand)?;

    let grep = Contender::new("grep", ["grep".into()]);
    let mut samples = [const { Vec::new() }; 2];
    for _ in 0..ROUNDS {
        stand.run(ours, "usage --forget")?;
        let (sample, output) = stand.time(&stand.command(ours, "usage --import --json"))?;
        let answer: Value = serde_json::from_slice(&output.stdout)?;
        let list = |pointer| answer.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
        let counted: u64 = list("/skills").filter_map(|skill| skill.get("loads")?.as_u64()).sum();
        if (counted, list("/plan/steps").count()) != (loads as u64, SKILLS - USED) {
            return Err(format!("this is no whole import of {loads} loads: {answer}").into());
        }
        samples[0].push(sample);
        samples[1].push(stand.run(&grep, "-rcF -e SKILL.md -e Skill ../home/.claude ../home/.codex")?);
    }
    let [import, grep] = samples.map(median);
    let huge = json!({ "type": "user", "message": { "content": "A".repeat(HUGE_LINE_BYTES) } });
    fs_err::write(stand.path("home/.claude/projects/p/huge.jsonl"), huge.to_string())?;
    let peak_kib = import.then(stand.run(ours, "usage --import --dry-run")?).peak_kib;
    Ok(vec![
        Figure::new("`usage --import` 1 GB of transcripts", import).beside("`grep -rc`", grep).at_most(5.0),
        Figure::new("Memory for those, and for a line of 300 MB", Amount::memory(peak_kib))
            .under(Amount::Mebibytes(200.0)),
    ])
}
