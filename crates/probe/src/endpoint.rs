//! Plays the program that uses an `openai-compatible` adapter: it sends the system prompt and the
//! tool, and answers the tool from the adapter's files. It also puts plain prompts to such an endpoint.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use skillhold_model::{Result, SKILL_MD, err};

use crate::Exchange;
use crate::wire::{call_arguments, list, text};

#[derive(Debug, Deserialize)]
pub struct Adapter {
    name: String,
    system: String,
    tools: Value,
    files: BTreeMap<String, String>,
}

fn message_of(answer: &Value) -> Result<&Value> {
    let message = answer.pointer("/choices/0/message").filter(|message| message.is_object());
    message.ok_or_else(|| err!(Api, "the endpoint's answer is no chat completion").hint("check the base URL"))
}

/// What `model` says to `prompt` in at most `most_tokens`, with no tool on offer, less a line that was cut off.
pub fn complete(
    model: &str,
    prompt: &str,
    most_tokens: usize,
    post: impl Fn(&Value) -> Result<Value>,
) -> Result<String> {
    let messages = [json!({ "role": "user", "content": prompt })];
    let ask = |limit: &str| post(&json!({ "model": model, "messages": messages, limit: most_tokens }));
    // Most servers know only the old name of the limit, and OpenAI's newer models only the new one.
    let answer = match ask("max_tokens") {
        Err(error) if error.message.contains("max_completion_tokens") => ask("max_completion_tokens"),
        answer => answer,
    }?;
    let reply = text(message_of(&answer)?, "/content").unwrap_or_default();
    let is_cut = text(&answer, "/choices/0/finish_reason") == Some("length");
    Ok(if is_cut { reply.rsplit_once('\n').unwrap_or_default().0 } else { reply }.to_owned())
}

impl Adapter {
    /// Puts one prompt to `model`. `post` sends a request for a chat completion. `delivered` is set
    /// once the endpoint has taken the skill's instructions.
    pub fn ask(
        &self,
        model: &str,
        prompt: &str,
        post: impl Fn(&Value) -> Result<Value>,
        delivered: &mut bool,
    ) -> Result<Exchange> {
        let mut messages =
            vec![json!({ "role": "system", "content": self.system }), json!({ "role": "user", "content": prompt })];
        let mut exchange = Exchange::default();
        let mut is_sent = false;
        while !exchange.is_cut_off() {
            let answer = post(&json!({ "model": model, "messages": messages, "tools": self.tools }))?;
            let message = message_of(&answer)?;
            *delivered |= is_sent;
            exchange.said(text(message, "/content"), "\n");
            messages.push(message.clone());
            if list(message, "/tool_calls").next().is_none() {
                break;
            }
            for call in list(message, "/tool_calls") {
                let input = call_arguments(call);
                let skill = text(&input, "/name").filter(|_| text(call, "/function/name") == Some("load_skill"));
                let file = text(&input, "/file").filter(|file| !file.is_empty()).unwrap_or(SKILL_MD);
                let content = self.files.get(file).filter(|_| skill == Some(&self.name));
                is_sent |= content.is_some() && file == SKILL_MD;
                exchange.called(skill);
                let content = content.map_or("There is no such skill or file.", String::as_str);
                messages.push(json!({ "role": "tool", "tool_call_id": call.get("id"), "content": content }));
            }
        }
        if exchange.is_silent() {
            return Err(err!(Api, "the model answered with nothing").hint("try another `--model`"));
        }
        Ok(exchange)
    }
}
