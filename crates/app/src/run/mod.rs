//! `run`: a skill's script, in a sandbox that has what the policy gives it and no more.

mod consent;
mod files;
mod network;
mod project;
pub(crate) mod withheld;

use std::ffi::OsString;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use skillhold_evolve::Deed;
use skillhold_model::envelope::{Degradation, Envelope, Uuid};
use skillhold_model::{Code, Error, RelPath, Result, SkillName};
use skillhold_permit::{Capability, Permission, Scope};
use skillhold_sandbox::{Captured, Ended, Excess, Job, Limits, Sandbox, Streams, Toolchain, Variables, run_unconfined};
use skillhold_store::Ledger;

use self::network::Porter;
use crate::evolve::lacking;
use crate::installed::Inspected;
use crate::permits::{Claims, live_grants};
use crate::router::provenance;
use crate::skill_files::listed_file;
use crate::{Answer, App, Question, Ruling};

const LIMITS: Limits = Limits { time: Some(Duration::from_secs(600)), memory: Some(4 << 30), tasks: Some(1024) };
/// How much of a script is read, for its `#!` line and the variables that it names.
const SCRIPT_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, Default)]
pub struct Run {
    pub name: String,
    pub script: String,
    pub arguments: Vec<OsString>,
    /// Permissions to ask for, beside the skill's own.
    pub asks: Vec<String>,
    pub timeout: Option<Duration>,
    pub unconfined: bool,
    /// What a person has said already. It counts only if the question is still the same.
    pub answer: Option<(Question, Answer)>,
    /// Ties the answer to an earlier one.
    pub correlation_id: Option<Uuid>,
    /// The agent that asks, if one does.
    pub agent: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Ran {
    pub name: SkillName,
    pub script: RelPath,
    pub exit_code: u8,
    /// The limit that ended it.
    pub limit: Option<Excess>,
    pub sandboxed: bool,
    /// What it had, but for the variables that every script gets.
    pub allowed: Vec<String>,
    /// What it asked for, reached for or seems to need, and did not get.
    pub withheld: Vec<Ruling>,
    /// What else it did not have.
    pub closed: Vec<String>,
    pub notes: Vec<String>,
    pub stdout: String,
    pub stderr: String,
    pub truncated: bool,
}

/// A script that is known to exist, and the decisions about it.
#[derive(Debug)]
struct Prepared {
    skill: Inspected,
    script: RelPath,
    text: Vec<u8>,
    asks: Vec<Permission>,
    claims: Claims,
}

impl Ran {
    pub fn ending(&self) -> String {
        match self.limit {
            None => format!("{} exited with {}", self.script, self.exit_code),
            Some(Excess::Time) => format!("{} was ended, since it ran out of time", self.script),
            Some(Excess::Memory) => format!("{} was ended, since it took too much memory", self.script),
            Some(Excess::Processes) => format!("{} was ended, since it started too many processes", self.script),
        }
    }
}

impl Run {
    fn words(&self) -> Vec<String> {
        self.arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect()
    }
}

impl App<'_> {
    /// Runs the script to its end. An error means that it was not started.
    pub fn run(&self, run: &Run, streams: &Streams) -> Envelope<Ran> {
        let id = run.correlation_id.unwrap_or_else(Uuid::new_v4);
        let outcome = self.run_script(run, streams);
        let deed = deed_of(run, outcome.as_ref().map(|(ran, _)| ran));
        deed.into_iter().for_each(|deed| self.note(run.agent.as_deref(), (id, run.correlation_id.is_some()), deed));
        let answer = outcome.map(|(ran, skill)| {
            let provenance = provenance(&skill.name, &skill.held.source, skill.held.commit.as_ref(), skill.held.digest);
            Envelope::found(id, ran, provenance, Vec::new(), 1.0)
                .degraded(skill.subject.drifted_from.map(|_| Degradation::Edited))
        });
        answer.unwrap_or_else(|error| Envelope::failed(id, error))
    }

    fn run_script(&self, run: &Run, streams: &Streams) -> Result<(Ran, Inspected)> {
        // It builds what every sandbox has while we decide.
        let sandbox = (!run.unconfined).then(|| Sandbox::start(&self.settings.binary)).transpose()?;
        let ledger = self.settled_ledger()?;
        let mut prepared = self.prepare(&ledger, run)?;
        let toolchain = self.toolchain();
        let mut command = toolchain.command(&prepared.skill.folder.join(&prepared.script), &prepared.text)?;
        command.extend_from_slice(&run.arguments);
        let kept = self.settle_questions(&mut prepared, run)?;
        let record = |ledger: &Ledger, starts| self.record(ledger, &prepared, run, &kept, starts);
        if let Some(refusal) = self.refusal(&prepared.claims, run) {
            return record(&ledger, false).and(Err(refusal));
        }

        let (claims, folder) = (&prepared.claims, self.real_cwd());
        let Some(sandbox) = sandbox else {
            record(&ledger, true)?;
            let (variables, limits) =
                (self.settings.environment.0.clone(), Limits { time: run.timeout, ..Limits::default() });
            let job = Job { command, variables: variables.into_iter().collect(), folder, limits, ..Job::default() };
            return Ok((ran(&prepared, run_unconfined(job, streams)?, false), prepared.skill));
        };
        let view = self.view(&prepared, &toolchain, &command);
        let limits = if claims.allows(Capability::ExceedLimits) { Limits::default() } else { LIMITS };
        let job = Job {
            command,
            variables: self.variables(&prepared, &toolchain).into_iter().collect(),
            folder,
            view: view.clone(),
            sees_processes: claims.allows(Capability::ProcessInspect),
            limits: Limits { time: run.timeout.or(limits.time), ..limits },
        };
        let porter = Arc::new(Porter::new(self, claims, &prepared.script));
        let (ended, captured) = std::thread::scope(|threads| {
            sandbox.run(job, streams, porter.clone(), || {
                record(&ledger, true)?;
                // Closing the ledger flushes it, which the script need not wait for. Nor for the record of use.
                std::thread::Builder::new().spawn_scoped(threads, || drop(ledger)).ok();
                std::thread::Builder::new()
                    .spawn_scoped(threads, || self.records(self.gate()).then(|| self.annals().ok()))
                    .ok();
                Ok(())
            })
        })?;
        let mut notes = withheld::notes(self, &prepared, &ended);
        notes.extend(porter.trouble.get().cloned());
        let mut ran = Ran { notes, ..ran(&prepared, (ended, captured), true) };
        self.tell_withheld(&mut ran, &prepared, run, &view, porter.turned_away());
        Ok((ran, prepared.skill))
    }

    fn prepare(&self, ledger: &Ledger, run: &Run) -> Result<Prepared> {
        let skill = self.inspected(ledger, &run.name)?;
        self.admit_logged(&skill.scope, &skill.name, &skill.held)?;
        // A model may hand back a path by which it has come upon the script.
        let real = skillhold_install::real_path(&self.settings.cwd.join(&run.script));
        let inner = real.strip_prefix(&skill.folder).ok().filter(|_| real.is_file()).and_then(Path::to_str);
        let (script, file) = listed_file(&skill.name, &skill.files, &RelPath::new(inner.unwrap_or(&run.script))?)?;
        if file.kind == skillhold_store::Kind::Link {
            return Err(Error::new(Code::UnsafePath, format!("`{script}` is a link, and no file of the skill")));
        }
        let mut text = Vec::new();
        file.blob.open()?.take(SCRIPT_BYTES).read_to_end(&mut text)?;

        let mut asks = self.typed_permissions(&run.asks, true)?;
        asks.extend(skill.asks.iter().filter(|ask| ask.capability.is_of_the_sandbox()).cloned());
        asks.extend((run.timeout > LIMITS.time).then(|| Capability::ExceedLimits.into()));
        if run.unconfined {
            asks = vec![Capability::NoSandbox.into()];
        }
        let claims = self.claims(skill.subject.clone(), live_grants(ledger, skill.subject.digest)?, &asks);
        Ok(Prepared { script: script.clone(), skill, text, asks, claims })
    }

    /// Why the script may not start at all. What is merely withheld lets it start, and do without.
    fn refusal(&self, claims: &Claims, run: &Run) -> Option<Error> {
        let denial = |capability: Capability| {
            let decision = &claims.all.get(&capability.into()).filter(|claim| !claim.decision.allows())?.decision;
            let error = self.gate().denial(capability, decision);
            let grant = self.gate().ruling(&claims.subject, &capability.into(), decision, true).grant;
            let cures =
                Vec::from_iter(error.hint.clone().into_iter().chain(grant.map(|grant| format!("`{grant}` gives it"))));
            Some(error.hint(cures.join("; ")))
        };
        if !run.unconfined {
            return denial(Capability::ExceedLimits).filter(|_| run.timeout > LIMITS.time);
        }
        denial(Capability::NoSandbox).or_else(|| {
            let rule = self.gate().denying_rule(&claims.subject)?;
            let message = format!("{} denies {}, which only a sandbox can enforce", rule.place, rule.permission);
            Some(Error::new(Code::Denied, message).hint("run it without `--no-sandbox`"))
        })
    }

    fn variables(&self, Prepared { skill, script, claims, .. }: &Prepared, toolchain: &Toolchain<'_>) -> Variables {
        let named = claims.allowed(Capability::EnvRead).filter_map(|permission| match &permission.scope {
            Some(Scope::Variable(name)) => Some(name.as_str()),
            _ => None,
        });
        let desktop = files::DESKTOP_VARIABLES.into_iter().filter(|_| claims.allows(Capability::Desktop));
        let given = named
            .chain(desktop)
            .filter_map(|name| self.settings.environment.0.get_key_value(std::ffi::OsStr::new(name)));
        let mut variables: Variables = given.map(|(name, value)| (name.clone(), value.clone())).collect();
        variables.extend(toolchain.variables());
        // The scripts of a Python package import each other from the top of the skill.
        let marker = Path::new(script.as_str()).with_file_name("__init__.py");
        if marker.to_str().is_some_and(|marker| skill.files.files.contains_key(marker)) {
            let others = variables.remove(std::ffi::OsStr::new("PYTHONPATH"));
            let paths = others.iter().flat_map(std::env::split_paths).chain([skill.folder.clone()]);
            variables.insert("PYTHONPATH".into(), std::env::join_paths(paths).unwrap_or_default());
        }
        variables
    }

    fn real_cwd(&self) -> std::path::PathBuf {
        skillhold_install::real_path(&self.settings.cwd)
    }
}

/// What the loop learns of a run. One that failed for want of a permission is a denial, and no fault of the script.
fn deed_of(run: &Run, outcome: Result<&Ran, &Error>) -> Option<Deed> {
    let (skill, script) = (SkillName::from_words(&run.name).ok()?, run.script.clone());
    match outcome {
        Ok(Ran { exit_code: 1.., withheld, name, .. }) if let Some(ruling) = withheld.first() => {
            Some(Deed::Denial { skill: Some(name.clone()), permission: ruling.permission.clone() })
        }
        Ok(Ran { name, script, exit_code, stderr, .. }) => {
            let lacks = (*exit_code != 0)
                .then(|| lacking(stderr).or((*exit_code == 127).then(|| "a program".into())))
                .flatten();
            Some(Deed::Run { skill: name.clone(), script: script.to_string(), exit_code: Some(*exit_code), lacks })
        }
        Err(error) if error.code == Code::Denied => {
            let named = error.message.split(' ').find(|word| word.parse::<Capability>().is_ok());
            Some(Deed::Denial { skill: Some(skill), permission: named?.to_owned() })
        }
        Err(error) => {
            let program = error.message.strip_suffix("`, which is not on the PATH")?.rsplit('`').next()?;
            Some(Deed::Run { skill, script, exit_code: None, lacks: Some(program.to_owned()) })
        }
    }
}

fn ran(
    Prepared { skill, script, claims, .. }: &Prepared,
    (ended, captured): (Ended, Captured),
    sandboxed: bool,
) -> Ran {
    let allowed = claims.all.iter().filter(|(_, claim)| claim.decision.allows() && (sandboxed || claim.is_asked));
    Ran {
        name: skill.name.clone(),
        script: script.clone(),
        exit_code: ended.code,
        limit: ended.excess,
        sandboxed,
        allowed: allowed.map(|(permission, _)| permission.to_string()).collect(),
        withheld: Vec::new(),
        closed: Vec::new(),
        notes: Vec::new(),
        stdout: captured.stdout,
        stderr: captured.stderr,
        truncated: captured.truncated,
    }
}
