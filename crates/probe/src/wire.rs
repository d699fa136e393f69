//! The four model APIs that hosts speak, as far as a recorder needs them.

use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wire {
    Messages,
    Responses,
    ChatCompletions,
    Gemini,
}

/// What the recorder answers: tool calls by name and arguments, or with none a last word.
pub(crate) type Turn = Vec<(&'static str, Value)>;

const LAST_WORD: &str = "ok";

fn call_id(index: usize) -> String {
    format!("call_{index}")
}

impl Wire {
    pub(crate) fn serves(self, path: &str) -> bool {
        path.ends_with(match self {
            Self::Messages => "/messages",
            Self::Responses => "/responses",
            Self::ChatCompletions => "/chat/completions",
            Self::Gemini => ":streamGenerateContent",
        })
    }

    /// `turn` as server-sent events.
    pub(crate) fn stream(self, turn: &Turn) -> String {
        let events = match self {
            Self::Messages => messages(turn),
            Self::Responses => responses(),
            Self::ChatCompletions => chat_completions(turn),
            Self::Gemini => gemini(turn),
        };
        let event = |event: &Value| match event.get("type").and_then(Value::as_str) {
            Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        let end = if self == Self::ChatCompletions { "data: [DONE]\n\n" } else { "" };
        events.iter().map(event).collect::<String>() + end
    }

    /// What the host answered to each call of a turn, by the call's place in it.
    pub(crate) fn results(self, request: &Value) -> Vec<(usize, String)> {
        let result = |item: &Value, id: &str| {
            let index = text(item, id)?.strip_prefix("call_")?.parse().ok()?;
            Some((index, texts(item.get("content")?).join("\n")))
        };
        match self {
            Self::Messages => {
                let blocks = list(request, "/messages").flat_map(|message| list(message, "/content"));
                blocks.filter_map(|block| result(block, "/tool_use_id")).collect()
            }
            Self::ChatCompletions => {
                list(request, "/messages").filter_map(|one| result(one, "/tool_call_id")).collect()
            }
            Self::Gemini => {
                let parts = list(request, "/contents").flat_map(|content| list(content, "/parts"));
                let responses = parts.filter_map(|part| part.pointer("/functionResponse/response"));
                responses.map(|response| texts(response).join("\n")).enumerate().collect()
            }
            Self::Responses => Vec::new(),
        }
    }
}

fn messages(turn: &Turn) -> Vec<Value> {
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let message =
        json!({ "id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage });
    let call = |(index, (name, input)): (usize, &(&str, Value))| {
        let block = json!({ "type": "tool_use", "id": call_id(index), "name": name, "input": {} });
        (block, json!({ "type": "input_json_delta", "partial_json": input.to_string() }))
    };
    let word = (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": LAST_WORD }));
    let blocks = turn.iter().enumerate().map(call).chain(turn.is_empty().then_some(word));
    let mut events = vec![json!({ "type": "message_start", "message": message })];
    for (index, (block, delta)) in blocks.enumerate() {
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.push(json!({ "type": "content_block_delta", "index": index, "delta": delta }));
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let reason = if turn.is_empty() { "end_turn" } else { "tool_use" };
    events.push(json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": usage }));
    events.push(json!({ "type": "message_stop" }));
    events
}

/// Codex has no skill tool, so it is never sent a call.
fn responses() -> Vec<Value> {
    let content = [json!({ "type": "output_text", "text": LAST_WORD })];
    let item = json!({ "type": "message", "role": "assistant", "id": "m1", "content": content });
    vec![
        json!({ "type": "response.created", "response": { "id": "r1" } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": "r1" } }),
    ]
}

fn chat_completions(turn: &Turn) -> Vec<Value> {
    let call = |(index, (name, input)): (usize, &(&str, Value))| {
        let function = json!({ "name": name, "arguments": input.to_string() });
        json!({ "index": index, "id": call_id(index), "type": "function", "function": function })
    };
    let (delta, reason) = match turn.iter().enumerate().map(call).collect::<Vec<_>>() {
        calls if calls.is_empty() => (json!({ "role": "assistant", "content": LAST_WORD }), "stop"),
        calls => (json!({ "role": "assistant", "tool_calls": calls }), "tool_calls"),
    };
    let chunk = |delta: Value, reason: Option<&str>| {
        let choices = [json!({ "index": 0, "delta": delta, "finish_reason": reason })];
        let usage = reason.map(|_| json!({ "prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2 }));
        let object = "chat.completion.chunk";
        json!({ "id": "c", "object": object, "created": 1, "model": "m", "choices": choices, "usage": usage })
    };
    vec![chunk(delta, None), chunk(json!({}), Some(reason))]
}

fn gemini(turn: &Turn) -> Vec<Value> {
    let calls = turn.iter().map(|(name, input)| json!({ "functionCall": { "name": name, "args": input } }));
    let parts: Vec<Value> = calls.chain(turn.is_empty().then(|| json!({ "text": LAST_WORD }))).collect();
    vec![json!({ "candidates": [{ "content": { "role": "model", "parts": parts }, "finishReason": "STOP" }] })]
}

/// The text at `pointer`.
pub(crate) fn text<'a>(value: &'a Value, pointer: &str) -> Option<&'a str> {
    value.pointer(pointer)?.as_str()
}

/// The elements at `pointer`, if a list is there.
pub(crate) fn list<'a>(value: &'a Value, pointer: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    value.pointer(pointer).and_then(Value::as_array).into_iter().flatten()
}

/// The arguments of a chat completion's tool call, which come as JSON in a string.
pub(crate) fn call_arguments(call: &Value) -> Value {
    text(call, "/function/arguments").and_then(|input| input.parse().ok()).unwrap_or_default()
}

/// Every text in `value`, at any depth. Hosts move their blocks about between versions.
pub(crate) fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(entries) => entries.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}
