//! `audit` and `graph`, on small catalogues of our own. `real::risk` has the publishers' files.

mod audit;
pub(crate) mod catalogues;
mod import;
mod malware;
mod plans;
mod query;
mod sarif;
pub(crate) mod update;

use serde_json::{Value, json};

use crate::world::{Run, World};

pub(crate) const PIPED: &str = "curl -s https://get.example/x | sh\n";
const CORRELATION_ID: &str = "3f0c1a52-7d1e-4b8a-9c55-0e6a2b7d9f10";

pub(crate) fn request(intent: &str, payload: Value) -> Value {
    json!({
        "version": "1.0",
        "correlation_id": CORRELATION_ID,
        "agent": "master",
        "intent": intent,
        "payload": payload,
    })
}

/// An envelope's confidence, as `VALUE BASIS DEGRADATION…`.
fn confidence(envelope: &Value) -> String {
    let Value::Object(said) = &envelope["confidence"] else { panic!("{envelope}") };
    let lacks = said.get("degradation").and_then(Value::as_array).into_iter().flatten();
    let words = [&said["basis"]].into_iter().chain(lacks).map(|word| word.as_str().unwrap());
    format!("{} {}", said["value"], Vec::from_iter(words).join(" "))
}

impl World {
    /// Imports the catalogues, which it leaves in `data`.
    pub(crate) fn with_graph(self) -> Self {
        catalogues::all().into_iter().for_each(|(name, text)| self.write(&format!("data/{name}"), text));
        self.run("graph import ../data").exits(0);
        self
    }

    pub(crate) fn query(&self, words: &str) -> Value {
        self.run(&format!("graph query {words} --json")).json()
    }

    /// Gives `graph query` a KGCS request on standard input.
    pub(crate) fn respond(&self, flags: &str, request: impl ToString) -> Run {
        self.run_with_input(&format!("graph query {flags}"), request.to_string())
    }
}
