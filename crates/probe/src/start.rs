//! One start of a host against the recorder.

use serde::Serialize;
use serde_json::Value;
use skillhold_model::Result;

use crate::agents::Invocation;
use crate::recorder;
use crate::stage::ProbeEnv;
use crate::wire::Turn;

pub(crate) const GREETING: &str = "hello";

/// How a host was started.
#[derive(Debug, Clone, Serialize)]
pub struct HostStart {
    pub program: &'static str,
    pub version: String,
    /// The model that it asked for, where that decides how many skills it sends.
    pub model: Option<String>,
    pub starts: usize,
    /// Whether loopback was its only network.
    pub isolated: bool,
    pub notes: Vec<String>,
}

impl HostStart {
    /// Starts the host for its version, which also shows that it runs at all.
    pub(crate) fn of(stage: &ProbeEnv<'_>) -> Result<Self> {
        let ended = unrecorded(stage, || stage.run(&["--version"], ""))?;
        let is_version = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.');
        let version = ended.stdout.split_whitespace().find(is_version).filter(|_| ended.code == Some(0));
        let version =
            version.ok_or_else(|| stage.unexpected("did not give its version", &ended))?.trim_end_matches('.');
        let program = stage.agent.program();
        let isolated = stage.scratch.is_isolated;
        let notes = stage.notes.clone();
        Ok(Self { program, version: format!("{version:.40}"), model: None, starts: 1, isolated, notes })
    }
}

/// Runs `host` for what it prints. The recorder still answers, since a host may wait for it.
pub(crate) fn unrecorded<T>(stage: &ProbeEnv<'_>, host: impl FnOnce() -> Result<T>) -> Result<T> {
    recorder::record(&stage.scratch.listener, stage.agent.facts().wire, |_| Turn::new(), host)
}

/// Starts the host with the recorder answering as `model` says. Fails if no request came.
pub(crate) fn record(
    stage: &ProbeEnv<'_>,
    (arguments, input): &Invocation,
    mut model: impl FnMut(&Value) -> Turn + Send,
) -> Result<()> {
    let mut was_asked = false;
    let model = |request: &Value| {
        was_asked = true;
        model(request)
    };
    let wire = stage.agent.facts().wire;
    let ended = recorder::record(&stage.scratch.listener, wire, model, || stage.run(arguments, input))?;
    if was_asked { Ok(()) } else { Err(stage.unexpected("sent no request to the recorder", &ended)) }
}
