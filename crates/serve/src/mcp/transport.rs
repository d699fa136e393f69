//! JSON-RPC, a message a line. rmcp's own transport passes over a line that does not parse, and gives
//! up on answers five seconds after the input ends; this one answers every line.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ErrorData, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Value, json};
use skillhold_model::limits::MESSAGE_BYTES;
use tokio::sync::mpsc::{self, UnboundedReceiver};

/// How long a request may still take once the client has closed its end.
const LAST_ANSWERS: Duration = Duration::from_secs(60);

/// A message, or the answer to a line that is none.
type Line = Result<Box<ClientJsonRpcMessage>, Value>;

pub(crate) struct LineTransport<W> {
    incoming: UnboundedReceiver<Line>,
    output: W,
    unanswered: HashSet<RequestId>,
    /// Our own requests. A response to any other is passed over.
    asked: HashSet<RequestId>,
}

impl<W: Write> LineTransport<W> {
    pub(crate) fn new(input: impl Read + Send + 'static, output: W) -> Self {
        let (sender, incoming) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            let mut input = BufReader::new(input);
            let lines = std::iter::from_fn(|| next_line(&mut input).ok()?);
            lines.filter_map(|line| parse(&line)).try_for_each(|line| sender.send(line))
        });
        Self { incoming, output, unanswered: HashSet::new(), asked: HashSet::new() }
    }

    fn write(&mut self, message: &impl serde::Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.output.write_all(&line).and_then(|()| self.output.flush())
    }
}

/// The next line. Of one that is past the limit, only enough to show that.
fn next_line(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    if input.take(MESSAGE_BYTES.max + 1).read_until(b'\n', &mut line)? > 0 && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
    }
    Ok(Some(line).filter(|line| !line.is_empty()))
}

/// `None` for a line that asks for nothing: a blank one, or a response that cannot be read.
fn parse(line: &[u8]) -> Option<Line> {
    let refuse = |id: Option<Value>, error: ErrorData| Some(Err(json!({ "jsonrpc": "2.0", "id": id, "error": error })));
    if let Err(error) = MESSAGE_BYTES.check(line.len(), "the message") {
        return refuse(leading_id(line), ErrorData::invalid_request(error.message, None));
    }
    let line = Some(line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(line).trim_ascii()).filter(|line| !line.is_empty())?;
    let value: Value = match serde_json::from_slice(line) {
        Ok(value) => value,
        Err(cause) => return refuse(None, ErrorData::parse_error(format!("the line is not JSON: {cause}"), None)),
    };
    let has_id = value.get("id").is_some();
    let id = value.get("id").filter(|id| id.is_string() || id.is_number()).cloned();
    let is_call = value.get("method").is_some_and(Value::is_string);
    if !is_call && ["result", "error"].iter().any(|key| value.get(key).is_some()) {
        return serde_json::from_value(value).ok().map(Ok);
    }
    let shape = "a request is one object with `\"jsonrpc\": \"2.0\"`, a whole number or a string as `id`, \
                 a `method`, and an object as any `params`";
    match serde_json::from_value(value) {
        Ok(message @ JsonRpcMessage::Request(_)) => Some(Ok(Box::new(message))),
        Ok(message @ JsonRpcMessage::Notification(_)) if !has_id => Some(Ok(Box::new(message))),
        _ if is_call && !has_id => None,
        _ => refuse(id, ErrorData::invalid_request(shape, None)),
    }
}

/// The `id` of a message that was cut short, if it came before the cut.
fn leading_id(line: &[u8]) -> Option<Value> {
    struct Finder<'a>(&'a mut Option<Value>);
    impl<'de> Visitor<'de> for Finder<'_> {
        type Value = ();
        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an object")
        }
        fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
            while let Some(key) = entries.next_key::<String>()? {
                match key.as_str() {
                    "id" => *self.0 = Some(entries.next_value()?),
                    _ => _ = entries.next_value::<IgnoredAny>()?,
                }
            }
            Ok(())
        }
    }
    let mut id = None;
    serde_json::Deserializer::from_slice(line).deserialize_map(Finder(&mut id)).ok();
    id
}

fn answered_by<Q, R, N>(message: &JsonRpcMessage<Q, R, N>) -> Option<&RequestId> {
    match message {
        JsonRpcMessage::Response(response) => Some(&response.id),
        JsonRpcMessage::Error(error) => error.id.as_ref(),
        _ => None,
    }
}

impl<W: Write + Send> Transport<RoleServer> for LineTransport<W> {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        answered_by(&message).map(|id| self.unanswered.remove(id));
        if let JsonRpcMessage::Request(request) = &message {
            self.asked.insert(request.id.clone());
        }
        std::future::ready(self.write(&message))
    }

    /// rmcp drops this future to send an answer, and then calls it again.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while let Some(line) = self.incoming.recv().await {
            let message = match line {
                Ok(message) => *message,
                Err(refusal) => {
                    self.write(&refusal).ok()?;
                    continue;
                }
            };
            match &message {
                JsonRpcMessage::Request(request) => _ = self.unanswered.insert(request.id.clone()),
                JsonRpcMessage::Notification(note) => {
                    if let ClientNotification::CancelledNotification(cancelled) = &note.notification {
                        cancelled.params.request_id.as_ref().map(|id| self.unanswered.remove(id));
                    }
                }
                _ if answered_by(&message).is_some_and(|id| self.asked.remove(id)) => {}
                _ => continue,
            }
            return Some(message);
        }
        if !self.unanswered.is_empty() {
            tokio::time::sleep(LAST_ANSWERS).await;
        }
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
