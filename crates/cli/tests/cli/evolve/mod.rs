//! The loop, from events to decisions. A scripted stand-in for an agent makes the traffic, over MCP.

mod learning;
pub(crate) mod pressures;
mod records;
mod reports;
mod sharing;
mod trials;
mod undoing;

use serde_json::{Value, json};

use crate::find::routed_library;
use crate::serve::Session;
use crate::terminal::{answer, at_terminal};
use crate::world::{Run, World, strings};

pub(crate) const KEEP_TEXT: &str = "telemetry.usage.record allow";
pub(crate) const MAY_PROMOTE: &str = "update.revision.promote allow";
/// It shares no word with the skill `forecast`, which is what it needs.
pub(crate) const COAT: &str = "do I need a coat in";

/// `count` distinct requests: `start`, and a made-up place.
pub(crate) fn alike(start: &str, count: usize) -> impl Iterator<Item = String> {
    let letter = |at: usize| char::from(b"bcdfghjkmnpqrtvwxz"[at % 18]);
    (0..count).map(move |at| format!("{start} Z{}o{}a{}k", letter(at), letter(at / 18), letter(at / 324)))
}

/// The routed library, with `rules`, in which requests are kept.
fn recording(rules: &[&str]) -> World {
    let world = routed_library();
    world.set_rules(&[rules, &[KEEP_TEXT]].concat());
    world
}

/// The same, after 30 requests for which `forecast` was not offered, and worked.
pub(crate) fn after_misses(rules: &[&str]) -> World {
    let world = recording(rules);
    world.traffic(COAT, 30, "forecast=success");
    world
}

impl Session {
    /// The envelope of a search.
    pub(crate) fn search(&mut self, request: &str) -> Value {
        self.call("find_skill", json!({ "request": request }))["structuredContent"].take()
    }

    /// A server writes its events once it has answered, and before it takes the next call. This one leaves none.
    pub(crate) fn settle(&mut self) {
        assert_eq!(self.search("")["status"], "error");
    }

    /// Does each of `steps` after `search`. `NAME` is a load, `NAME=OUTCOME` a load and a report, `=OUTCOME` a report.
    #[track_caller]
    pub(crate) fn follow(&mut self, search: &Value, steps: &str) {
        let id = &search["correlation_id"];
        for (name, outcome) in steps.split_whitespace().map(|step| step.split_once('=').unwrap_or((step, ""))) {
            if !name.is_empty() {
                self.call("load_skill", json!({ "name": name, "correlation_id": id }));
            }
            if !outcome.is_empty() {
                let said =
                    self.call("report_outcome", json!({ "correlation_id": id, "outcome": outcome, "name": name }));
                assert_eq!(said["structuredContent"]["status"], "ok", "{said}");
            }
        }
    }

    #[track_caller]
    pub(crate) fn task(&mut self, request: &str, steps: &str) {
        let search = self.search(request);
        self.follow(&search, steps);
    }
}

impl World {
    pub(crate) fn traffic(&self, start: &str, count: usize, steps: &str) {
        let mut agent = Session::initialized(self);
        alike(start, count).for_each(|request| agent.task(&request, steps));
    }

    #[track_caller]
    pub(crate) fn evolve(&self, words: &str) -> Value {
        self.run(&format!("evolve {words} --json")).exits(0).json()
    }

    /// `evolve propose`, where `|` parts the arguments.
    pub(crate) fn propose(&self, arguments: &str) -> Run {
        Run::of(self.command("evolve propose").args(arguments.split('|')))
    }

    /// A person runs `evolve WORDS` at a terminal, and says yes.
    #[track_caller]
    pub(crate) fn approve(&self, words: &str) {
        let mut terminal = at_terminal(self, &format!("evolve {words} -y"));
        terminal.exp_regex(r"(Promote|Try) H-\d+[^?\n]*\?").unwrap();
        assert_eq!(answer(terminal, "y"), 0);
    }

    /// Proposes a change, and has a person promote it whatever its replay says.
    #[track_caller]
    fn impose(&self, arguments: &str) {
        let id = self.propose(&format!("{arguments}|--json")).json()["hypothesis"]["id"].take();
        self.approve(&format!("decide {} promote --force --reason mine", id.as_str().unwrap()));
    }

    /// The first match for `request`, or nothing.
    pub(crate) fn first(&self, request: &str) -> String {
        let found = Run::of(self.command("find --json").arg(request)).json();
        found["data"]["matches"][0]["name"].as_str().unwrap_or_default().into()
    }

    /// Each decision, as `ROLE RULING HYPOTHESIS`.
    pub(crate) fn decisions(&self) -> Vec<String> {
        let decisions = self.evolve("status")["decisions"].take();
        let [roles, rulings, ids] = ["/actor/type", "/ruling", "/hypothesis"].map(|key| strings(&decisions, key));
        roles.iter().zip(rulings).zip(ids).map(|((role, ruling), id)| format!("{role} {ruling} {id}")).collect()
    }

    /// Every event.
    pub(crate) fn events(&self) -> Vec<Value> {
        self.run("usage --export").exits(0).stdout.lines().map(|line| line.parse().unwrap()).collect()
    }
}
