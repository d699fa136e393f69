//! Starts a host with files of instructions, and looks for their text in what it sends.

use skillhold_model::Result;

use crate::fidelity::{self, Fidelity};
use crate::mirror::Mirror;
use crate::stage::ModelChoice;
use crate::start::{GREETING, record};
use crate::wire::{Turn, texts};
use crate::{Agent, HostStart, ProbeMachine, SkillRoot};

#[derive(Debug)]
pub struct RecordedRequest {
    pub agent: Agent,
    pub started: HostStart,
    texts: Vec<String>,
}

/// Starts `agent` with `arguments`, and with copies of the user's `files`. `earlier` spares the
/// start for its version.
pub fn record_request(
    machine: &ProbeMachine,
    agent: Agent,
    files: &[SkillRoot],
    arguments: &[&str],
    earlier: Option<&HostStart>,
) -> Result<RecordedRequest> {
    let stage = agent.stage(machine, &[], Mirror::default(), ModelChoice::Recorder)?;
    let started = earlier.cloned().map_or_else(|| HostStart::of(&stage), Ok)?;
    for (real, copy) in files.iter().flat_map(|file| stage.places(file)).filter(|(real, _)| real.is_file()) {
        copy.parent().map_or(Ok(()), fs_err::create_dir_all)?;
        fs_err::copy(real, copy)?;
    }
    let (own, input) = agent.driver().ask(&stage, GREETING);
    let call = (arguments.iter().map(|word| (*word).to_owned()).chain(own).collect(), input);
    let mut reported = Vec::new();
    record(&stage, &call, |request| {
        reported.extend(texts(request).into_iter().map(|text| text.replace("\r\n", "\n")));
        Turn::new()
    })?;
    Ok(RecordedRequest { agent, started: HostStart { starts: started.starts + 1, ..started }, texts: reported })
}

impl RecordedRequest {
    /// How much of `passage` was sent, going by where its first line is. With `None`, not even that.
    pub fn find(&self, passage: &str) -> Option<Fidelity> {
        let heading = passage.split_inclusive('\n').next()?;
        let sent = self.texts.iter().find_map(|text| text.get(text.find(heading)?..))?;
        // Other text follows it, which must not make up for what was lost.
        let lines: String = sent.split_inclusive('\n').take(passage.lines().count()).collect();
        Some(fidelity::body(passage, &lines))
    }
}
