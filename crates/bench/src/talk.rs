//! A running program, and the time that each of its answers takes.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use crate::stand::BenchResult;

pub(crate) const MATCHES: usize = 5;

/// Fails unless `envelope` answers for all the skills, so that no run wins by doing less.
pub(crate) fn expect_searched(envelope: &Value, skills: usize, mode: &str) -> BenchResult<()> {
    let has = |pointer, value: Value| envelope.pointer(pointer) == Some(&value);
    // A request of nothing but stop words is ranked in no way.
    let is_wordless = has("/confidence/degradation/1", "no_words".into());
    if has("/data/searched", skills.into()) && (has("/data/mode", mode.into()) || is_wordless) {
        return Ok(());
    }
    Err(format!("this is no {mode} answer over {skills} skills: {envelope}").into())
}

pub(crate) fn tool_call(tool: &str, arguments: &Value) -> Value {
    let key = |name| format!("io.modelcontextprotocol/{name}");
    let meta = json!({ key("protocolVersion"): "2026-07-28", key("clientCapabilities"): {} });
    let params = json!({ "name": tool, "arguments": arguments, "_meta": meta });
    json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params })
}

/// A program that answers a line of JSON with a line of JSON.
pub(crate) struct Talk {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Talk {
    pub(crate) fn start(mut command: Command) -> BenchResult<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        Ok(Self { answers: BufReader::new(child.stdout.take().ok_or("there is no pipe")?), child })
    }

    /// The answer, and the seconds until it had come.
    pub(crate) fn ask(&mut self, message: &Value) -> BenchResult<(Value, f64)> {
        let line = format!("{message}\n");
        let mut answer = String::new();
        let start = Instant::now();
        self.child.stdin.as_mut().ok_or("there is no pipe")?.write_all(line.as_bytes())?;
        self.answers.read_line(&mut answer)?;
        let seconds = start.elapsed().as_secs_f64();
        Ok((answer.parse()?, seconds))
    }

    /// The envelope that an MCP tool answers with, and the seconds until it had come.
    pub(crate) fn call(&mut self, tool: &str, arguments: &Value) -> BenchResult<(Value, f64)> {
        let (mut answer, seconds) = self.ask(&tool_call(tool, arguments))?;
        Ok((answer.pointer_mut("/result/structuredContent").map(Value::take).unwrap_or(answer), seconds))
    }

    pub(crate) fn find(&mut self, request: &str, skills: usize, mode: &str) -> BenchResult<f64> {
        let (envelope, seconds) = self.call("find_skill", &json!({ "request": request, "limit": MATCHES }))?;
        expect_searched(&envelope, skills, mode).map(|()| seconds)
    }

    /// Closes its input, and waits.
    pub(crate) fn end(mut self) -> BenchResult<()> {
        Ok(self.child.wait().map(drop)?)
    }

    pub(crate) fn peak_kib(&self) -> BenchResult<u64> {
        let status = fs_err::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
        Ok(peak.ok_or("the kernel gives no peak")?.parse()?)
    }
}
