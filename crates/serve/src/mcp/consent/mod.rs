//! Asks the client's user by elicitation: in a form where the client has those, else on a page.
//!
//! Before the revision 2026-07-28 a server sends the question as a request of its own. Since then it
//! answers the call with the question, and the client calls again with the reply.

mod page;

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use rmcp::model::{
    CallToolRequestParams, ClientResult, ElicitRequest, ElicitResult, ElicitationAction, ErrorData, InputRequest,
    InputRequiredResult, ProtocolVersion, ServerRequest,
};
use serde_json::json;
use skillhold_app::context::{ConsentAnswer, ConsentQuestion};
use skillhold_model::envelope::Uuid;

use self::page::ConsentPage;
use crate::mcp::McpContext;

const KEY: &str = "consent";
const MOST_WAITING: usize = 32;

/// The questions that a client has been handed, each under a token that it can use once.
#[derive(Debug, Default)]
pub(crate) struct Waiting(Mutex<VecDeque<(String, Asking)>>);

#[derive(Debug)]
pub(crate) enum ConsentOutcome {
    /// With `None`, nobody has answered.
    Settled(Option<(ConsentQuestion, ConsentAnswer)>),
    Deferred(InputRequiredResult),
}

#[derive(Debug)]
struct Asking {
    question: ConsentQuestion,
    page: Option<ConsentPage>,
}

fn label(name: &str) -> &str {
    match name {
        "once" => "For this run",
        "hour" => "For an hour",
        "always" => "Always, for this version in this project",
        _ => "No; run it without",
    }
}

impl Asking {
    /// `None` if the client has no way to ask.
    fn new(question: ConsentQuestion, context: &McpContext) -> Option<Self> {
        let modes = context.client_capabilities()?.elicitation?;
        // A client that names no mode has forms.
        let page =
            if modes.form.is_some() || modes.url.is_none() { None } else { Some(ConsentPage::open(&question).ok()?) };
        Some(Self { question, page })
    }

    fn request(&self, token: &str) -> Result<ElicitRequest, ErrorData> {
        let lines = self.question.permissions.iter().map(|(id, meaning)| format!("\n- {id} ({meaning})"));
        let message = format!("{}:{}", self.question.heading(), String::from_iter(lines));
        let params = match &self.page {
            Some(page) => json!({ "mode": "url", "message": message, "url": page.url, "elicitationId": token }),
            None => {
                // Declining is the no.
                let names = Vec::from_iter(self.question.answers().skip(1).map(|(name, _)| name));
                let labels = Vec::from_iter(names.iter().map(|name| label(name)));
                let allow = json!({
                    "type": "string",
                    "title": "Allow",
                    "enum": names,
                    "enumNames": labels,
                    "default": "once",
                });
                let form = json!({ "type": "object", "properties": { "allow": allow }, "required": ["allow"] });
                json!({ "mode": "form", "message": message, "requestedSchema": form })
            }
        };
        serde_json::from_value(params)
            .map(ElicitRequest::new)
            .map_err(|cause| ErrorData::internal_error(cause.to_string(), None))
    }

    async fn conclude(self, reply: ElicitResult) -> Option<(ConsentQuestion, ConsentAnswer)> {
        let chosen = match (reply.action, self.page) {
            // That only says that the page was opened.
            (ElicitationAction::Accept, Some(page)) => page.answer().await?,
            (ElicitationAction::Accept, None) => reply.content?.get("allow")?.as_str()?.to_owned(),
            (ElicitationAction::Decline, _) => String::new(),
            _ => return None,
        };
        let answer =
            self.question.answers().find(|(name, _)| *name == chosen).map_or(ConsentAnswer::No, |(_, answer)| answer);
        Some((self.question, answer))
    }
}

impl Waiting {
    pub(crate) async fn ask(
        &self,
        question: ConsentQuestion,
        call: &CallToolRequestParams,
        context: &McpContext,
    ) -> Result<ConsentOutcome, ErrorData> {
        // A reply to another question, or to none that was asked, is no reply.
        let handed = call.request_state.as_deref().and_then(|token| self.take(token));
        if let Some(asking) = handed.filter(|old| old.question == question) {
            let reply = call.input_responses.as_ref().and_then(|replies| replies.get(KEY).cloned());
            let reply = reply.and_then(|reply| serde_json::from_value(reply).ok());
            return Ok(ConsentOutcome::Settled(if let Some(reply) = reply {
                asking.conclude(reply).await
            } else {
                None
            }));
        }
        let Some(asking) = Asking::new(question, context) else { return Ok(ConsentOutcome::Settled(None)) };
        let token = Uuid::new_v4().to_string();
        let request = asking.request(&token)?;
        if context.protocol_version().is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
        {
            let mut waiting = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            waiting.truncate(MOST_WAITING - 1);
            waiting.push_front((token.clone(), asking));
            let requests = [(KEY.to_owned(), InputRequest::Elicitation(request))].into();
            return Ok(ConsentOutcome::Deferred(InputRequiredResult::new(Some(requests), Some(token))));
        }
        Ok(ConsentOutcome::Settled(match context.peer.send_request(ServerRequest::ElicitRequest(request)).await {
            Ok(ClientResult::ElicitResult(reply)) => asking.conclude(reply).await,
            _ => None,
        }))
    }

    fn take(&self, token: &str) -> Option<Asking> {
        let mut waiting = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let at = waiting.iter().position(|(own, _)| own == token)?;
        waiting.remove(at).map(|(_, asking)| asking)
    }
}
