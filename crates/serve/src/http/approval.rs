//! The terminal's questions, over HTTP. A use case runs until it asks, and what it would have shown goes back with a
//! digest. The same request with that digest is the approval, which holds only while there is the same to show.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::{Map, Value, json};
use skillhold_app::context::{ConsentAnswer, ConsentQuestion, Context, LiveCost, OfferedSkill, Ui};
use skillhold_evolve::{HypothesisReport, RevisionDiff, TeachingPlan};
use skillhold_install::{Plan, Progress, ScopeKind};
use skillhold_model::{Digest, Error, Result, err};
use skillhold_permit::Term;

use super::Server;
use super::auth::Caller;
use super::reply::{Refusal, ok, status_of, with_status};

/// How the services word a refusal of what `--yes` cannot approve.
const ONLY_A_PERSON: &str = "only a person";

#[derive(Debug)]
struct Browser {
    is_person: bool,
    name: Option<String>,
    approved: Vec<Digest>,
    screen: Mutex<Screen>,
}

#[derive(Debug, Default)]
struct Screen {
    /// What has been presented since the last approval, and the part of it that an approval covers.
    shown: Map<String, Value>,
    gist: String,
    /// How many questions have had their yes.
    answered: usize,
    /// Why the first question with no yes has none. A use case may go on without it, but nothing more is approved.
    open: Option<Error>,
    notices: Vec<String>,
}

impl Browser {
    fn screen(&self) -> MutexGuard<'_, Screen> {
        self.screen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn show(&self, key: &str, document: &impl Serialize, gist: &str) {
        let mut screen = self.screen();
        if screen.open.is_none() {
            screen.shown.insert(key.to_owned(), json!(document));
            screen.gist += gist;
        }
    }
}

impl Progress for Browser {
    fn working(&self, _: &str) {}
    fn waiting_for(&self, _: &str) {}
}

impl Ui for Browser {
    fn is_interactive(&self) -> bool {
        self.is_person
    }

    fn can_confirm(&self) -> bool {
        true
    }

    fn has_terminal(&self) -> bool {
        false
    }

    fn person(&self) -> Option<&str> {
        self.name.as_deref()
    }

    fn notice(&self, message: &str) {
        self.screen().notices.push(message.to_owned());
    }

    fn present(&self, plan: &Plan) {
        self.show("plan", plan, &plan.digest_sha256.to_string());
    }

    /// A live experiment's figures move with every outcome, so an approval covers only the change and its status.
    fn present_hypothesis(&self, report: &HypothesisReport) {
        let hypothesis = &report.hypothesis;
        self.show("hypothesis", report, &json!([hypothesis.id, hypothesis.revision, hypothesis.status]).to_string());
    }

    /// Whoever overrules a guardrail must have seen that it breaks.
    fn present_teaching(&self, plan: &TeachingPlan) {
        self.show("teaching", plan, &format!("{} {}", plan.digest_sha256, plan.breach().is_some()));
    }

    /// The plan that follows names the teaching.
    fn present_rewound(&self, diff: &RevisionDiff) {
        self.show("rewound", diff, "");
    }

    /// An open question is an error and not a no, so that nothing is logged as refused.
    fn confirm(&self, question: &str) -> Result<bool> {
        let mut screen = self.screen();
        screen.open.clone().map_or(Ok(()), Err)?;
        let digest = Digest::of(format!("{question}\n{}", std::mem::take(&mut screen.gist)));
        if self.approved.contains(&digest) {
            screen.shown.clear();
            screen.answered += 1;
            return Ok(true);
        }
        screen.shown.extend([("digest".into(), json!(digest)), ("question".into(), question.into())]);
        let error = match screen.answered < self.approved.len() {
            true => err!(StalePlan, "nothing was changed: this is no longer what you approved"),
            false => err!(NotApproved, "nothing was changed: this needs your approval"),
        };
        let error = error.hint("read `approval`, and send the request again with its digest added to `approve`");
        Err(screen.open.insert(error).clone())
    }

    fn confirm_grant(&self, question: &ConsentQuestion, term: Term, reach: ScopeKind) -> Result<bool> {
        if !self.is_person {
            return Err(err!(Denied, "{ONLY_A_PERSON} can give a grant"));
        }
        let meant = |(permission, meaning): &(String, String)| json!({ "permission": permission, "meaning": meaning });
        let permissions = Vec::from_iter(question.permissions.iter().map(meant));
        let place = if reach == ScopeKind::User { "in every project" } else { "in this project" };
        let heading = format!("{} would be allowed, {place}", question.who());
        let grant = json!({ "skill": question.skill, "heading": heading, "permissions": permissions });
        self.show("grant", &grant, &format!("{} {term:?} {grant}", question.digest));
        self.confirm("Grant that?")
    }

    // No route runs a script or asks a model, and a page names the skills that it adds.
    fn present_cost(&self, _: &LiveCost) {}

    fn consent(&self, _: &ConsentQuestion) -> Result<ConsentAnswer> {
        Ok(ConsentAnswer::No)
    }

    fn pick(&self, _: &[OfferedSkill]) -> Result<Vec<usize>> {
        Ok(Vec::new())
    }
}

impl Server {
    /// Runs a use case that may ask, for a `caller` who has said yes to the digests `approved`.
    pub(super) async fn change<T: Serialize + Send + 'static>(
        &self,
        caller: Caller,
        approved: Vec<Digest>,
        work: impl FnOnce(&Context<'_>) -> Result<T> + Send + 'static,
    ) -> Response {
        #[derive(Serialize)]
        struct Done<T> {
            #[serde(flatten)]
            answer: T,
            #[serde(skip_serializing_if = "Vec::is_empty")]
            notices: Vec<String>,
        }
        if let Err(error) = self.services.require_database() {
            return Refusal(error).into_response();
        }
        let name = (!self.auth.is_owners()).then_some(caller.actor.id);
        let browser = Arc::new(Browser { is_person: caller.is_person, name, approved, screen: Mutex::default() });
        let pool = if self.auth.is_owners() { &self.change_pool } else { &self.blocking_pool };
        let outcome = pool.work_for(Arc::clone(&browser), work).await;
        if let Some(recorder) = self.services.recorder.as_ref().filter(|_| outcome.is_ok()) {
            recorder.catch_up().await;
        }
        let Screen { mut shown, open, notices, .. } = std::mem::take(&mut *browser.screen());
        if let Some(error) = open {
            shown.insert("notices".into(), notices.into());
            return with_status(status_of(&error), &json!({ "error": error, "approval": shown }));
        }
        let mut error = match outcome {
            Ok(answer) => return ok(&Done { answer, notices }),
            Err(error) => error,
        };
        if !caller.is_person && error.message.contains(ONLY_A_PERSON) {
            error = error.hint("this dashboard was not started at a terminal; run `skillhold ui` in one yourself");
        }
        with_status(status_of(&error), &json!({ "error": error }))
    }
}
