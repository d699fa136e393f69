//! `serve --http` and `ui`, request by request. `real::postgres` runs these tests again on PostgreSQL, and
//! `tests/browser` has the pages.

mod api;
mod dashboard;
mod guards;
pub(crate) mod replicas;
mod running;
mod tokens;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request};

use crate::evolve::{COAT, KEEP_TEXT, alike};
use crate::find::routed_library;
use crate::world::{Run, World};

pub(crate) const DECISIONS: &str = "/api/v1/evolution/decisions";

/// A running server. It is killed when it is dropped.
pub(crate) struct Served {
    process: Option<Child>,
    /// As it was printed.
    pub url: String,
}

/// Someone who asks one server.
#[derive(Clone)]
pub(crate) struct Client {
    agent: ureq::Agent,
    base: String,
    headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Served {
    pub(crate) fn start(mut command: Command) -> Self {
        let mut process = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        match BufReader::new(process.stdout.as_mut().unwrap()).lines().next() {
            Some(url) => Self { url: url.unwrap(), process: Some(process) },
            None => panic!("{:?}", Run::from(process.wait_with_output().unwrap())),
        }
    }

    pub(crate) fn client(&self, token: &str) -> Client {
        Client::new(&self.url, token)
    }

    pub(crate) fn signal(&self, name: &str) {
        let id = self.process.as_ref().unwrap().id();
        Run::of(Command::new("sh").args(["-c", &format!("kill -{name} {id}")])).exits(0);
    }

    pub(crate) fn wait(mut self) -> Run {
        self.process.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.process.take().map(|mut process| process.kill().and_then(|()| process.wait()));
    }
}

impl Client {
    /// An empty `token` is none.
    pub(crate) fn new(base: &str, token: &str) -> Self {
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
        let agent = config.timeout_global(Some(Duration::from_secs(120))).build().into();
        let client = Self { agent, base: base.to_owned(), headers: Vec::new() };
        if token.is_empty() { client } else { client.with("authorization", &format!("Bearer {token}")) }
    }

    pub(crate) fn with(&self, name: &'static str, value: &str) -> Self {
        Self { headers: [&self.headers[..], &[(name, value.to_owned())]].concat(), ..self.clone() }
    }

    /// Fails only where no answer came.
    pub(crate) fn attempt(&self, method: &str, path: &str, body: &str) -> Result<Answer, ureq::Error> {
        let request = Request::builder().method(method).uri(format!("{}{path}", self.base));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let request = request.header("content-type", "application/json");
        let request = request.header("accept", "application/json, text/event-stream");
        let (head, mut body) = match body {
            "" if method == "GET" => self.agent.run(request.body(())?),
            body => self.agent.run(request.body(body)?),
        }?
        .into_parts();
        Ok(Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            text: String::from_utf8_lossy(&body.read_to_vec()?).into_owned(),
        })
    }

    pub(crate) fn get(&self, path: &str) -> Answer {
        self.attempt("GET", path, "").unwrap()
    }

    pub(crate) fn post(&self, path: &str, body: impl ToString) -> Answer {
        self.attempt("POST", path, &body.to_string()).unwrap_or_else(|error| panic!("{:?} {path}: {error}", self.base))
    }

    pub(crate) fn rpc(&self, method: &str, params: &Value) -> Answer {
        self.post("/mcp", json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
    }

    /// The result of an MCP tool.
    #[track_caller]
    pub(crate) fn call(&self, tool: &str, arguments: Value) -> Value {
        self.rpc("tools/call", &json!({ "name": tool, "arguments": arguments })).is(200)["result"].take()
    }

    #[track_caller]
    pub(crate) fn find(&self, request: &str) -> Value {
        self.post("/api/v1/find", json!({ "request": request })).is(200)
    }

    pub(crate) fn report(&self, search: &Value, skill: &str) -> Answer {
        let report = json!({ "correlation_id": search["correlation_id"], "outcome": "success", "name": skill });
        self.post("/api/v1/outcomes", report)
    }

    /// Makes some of 30 requests for which `forecast` is not offered, and works.
    pub(crate) fn miss(&self, numbers: std::ops::Range<usize>) {
        alike(COAT, numbers.end)
            .skip(numbers.start)
            .for_each(|request| _ = self.report(&self.find(&request), "forecast").is(200));
    }

    /// `body` with a yes to the question that it is answered with.
    #[track_caller]
    pub(crate) fn approving(&self, path: &str, mut body: Value) -> Value {
        let digest = self.post(path, &body).is(409)["approval"]["digest"].take();
        assert!(digest.is_string(), "there was no question");
        body["approve"] = Value::from_iter(body["approve"].as_array().into_iter().flatten().chain([&digest]).cloned());
        body
    }
}

impl Answer {
    /// Its JSON.
    #[track_caller]
    pub(crate) fn is(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.text.parse().unwrap_or_else(|error| panic!("{error}: {}", self.text))
    }

    #[track_caller]
    pub(crate) fn refuses(&self, status: u16, words: &str) {
        assert!(self.status == status && self.text.contains(words), "no {status} with {words:?}: {self:?}");
    }
}

pub(crate) fn ruling(ruling: &str) -> Value {
    json!({ "hypothesis": "H-1", "ruling": ruling })
}

impl World {
    pub(crate) fn served(&self, flags: &str) -> Served {
        Served::start(self.command(&format!("serve --http 127.0.0.1:0 {flags}")))
    }

    /// `words` are a name and any flags.
    pub(crate) fn token(&self, words: &str) -> String {
        self.run(&format!("token add {words}")).exits(0).stdout.trim().to_owned()
    }
}

/// The routed library, in which requests are kept, with tokens for two consumers and a reviewer.
pub(crate) struct Team {
    pub world: World,
    pub tokens: [String; 3],
}

impl Team {
    pub(crate) fn new() -> Self {
        Self::of(routed_library())
    }

    pub(crate) fn of(world: World) -> Self {
        world.set_rules(&[KEEP_TEXT]);
        Self { tokens: ["one", "two", "lead --role reviewer"].map(|words| world.token(words)), world }
    }

    pub(crate) fn serve(&self) -> (Served, [Client; 3]) {
        self.joining(self.world.served("--rate 1000000"))
    }

    pub(crate) fn joining(&self, served: Served) -> (Served, [Client; 3]) {
        let clients = self.tokens.each_ref().map(|token| served.client(token));
        (served, clients)
    }
}

/// Brings H-1 through its replay.
#[track_caller]
pub(crate) fn teach([one, two, lead]: &[Client; 3]) {
    one.miss(0..15);
    two.miss(15..30);
    assert_eq!(lead.post("/api/v1/evolution/step", "").is(200)["awaiting"][0], "H-1");
}
