//! `teach`, with no embedding model.

mod examples;
mod generating;
mod guards;
mod keeping;
mod trigger_tests;

use serde_json::json;

use crate::world::{Run, World, strings};

/// It shares no word with the skill `forecast`, and nor does the other wording.
const PICNIC: &str = "is Sunday a good day to have a picnic outdoors";
const PICNIC_AGAIN: &str = "good day to picnic outdoors?";

fn made_up_key() -> String {
    ["AKIA", "Q7ZX2LW5", "KD4RB6TN"].concat()
}

/// A line as `eval` reads it.
fn line(query: &str, relevant: &[&str]) -> String {
    format!("{}\n", json!({ "query": query, "relevant": relevant }))
}

impl World {
    /// `teach FLAGS NAME REQUEST…`
    pub(crate) fn teach(&self, words: &str, requests: &[&str]) -> Run {
        Run::of(self.command(&format!("teach {words}")).args(requests))
    }

    /// Each example in force, as `SKILL: REQUEST`.
    pub(crate) fn examples(&self) -> Vec<String> {
        let listed = self.run("teach --list --json").exits(0).json()["examples"].take();
        let [skills, requests] = ["/skill", "/request"].map(|key| strings(&listed, key));
        skills.iter().zip(requests).map(|(skill, request)| format!("{skill}: {request}")).collect()
    }
}
