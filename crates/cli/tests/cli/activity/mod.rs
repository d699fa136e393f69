//! Learning without being told. The transcripts here are stand-ins in Claude Code's shape, and the hooks get stand-ins
//! for a host's events. `real::hosts::transcripts` has the real ones.

mod idle;
mod loads;
mod reading;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::world::World;

const TRANSCRIPTS: &str = "home/.claude/projects/p";

/// The skills that the transcripts show loaded, each with how often.
pub(crate) fn loads(report: &Value) -> BTreeMap<String, u64> {
    let all = report["skills"].as_array().unwrap().iter();
    let counts = all.map(|skill| (skill["name"].as_str().unwrap().to_owned(), skill["loads"].as_u64().unwrap()));
    counts.filter(|(_, loads)| *loads > 0).collect()
}

/// The names of the skills in `state`, in order.
pub(crate) fn states(report: &Value, state: &str) -> Vec<String> {
    let own = report["skills"].as_array().unwrap().iter().filter(|skill| skill["state"] == state);
    let mut names = Vec::from_iter(own.map(|skill| skill["name"].as_str().unwrap().to_owned()));
    names.sort();
    names
}

impl World {
    /// The lines of a prompt in `folder`, and of a load of each of `skills`.
    fn turn(&self, folder: &str, at: Timestamp, prompt: &str, skills: &[&str]) -> String {
        let cwd = self.path(folder);
        let line =
            |kind, content| json!({ "type": kind, "timestamp": at, "cwd": cwd, "message": { "content": content } });
        let load =
            |skill| line("assistant", json!([{ "type": "tool_use", "name": "Skill", "input": { "skill": skill } }]));
        [line("user", json!(prompt))]
            .into_iter()
            .chain(skills.iter().map(load))
            .map(|line| format!("{line}\n"))
            .collect()
    }

    /// Writes a session of one turn.
    fn session(&self, folder: &str, at: Timestamp, prompt: &str, skills: &[&str]) {
        self.write(&format!("{TRANSCRIPTS}/{}.jsonl", at.as_nanosecond()), self.turn(folder, at, prompt, skills));
    }

    /// Writes `count` sessions of now, each of which loads `skills`.
    fn sessions(&self, folder: &str, count: usize, skills: &[&str]) {
        (0..count).for_each(|_| self.session(folder, Timestamp::now(), "Please do the usual job", skills));
    }

    #[track_caller]
    fn import_usage(&self, flags: &str) -> Value {
        self.run(&format!("usage --import --json {flags}")).exits(0).json()
    }

    fn kept_requests(&self) -> Vec<String> {
        crate::world::strings(&self.run("usage --json").exits(0).json()["requests"], "/request")
    }

    /// Whether any file of Skillhold's has `text` in its bytes.
    pub(crate) fn stores(&self, text: &str) -> bool {
        ["home/.local", "home/.cache"].iter().any(|folder| format!("{:?}", self.tree(folder)).contains(text))
    }
}

fn days_ago(days: i64) -> Timestamp {
    Timestamp::now() - jiff::SignedDuration::from_hours(24 * days)
}
