//! `run`: a skill's script, in a sandbox that has what the policy gives it and no more.

mod consent;
mod ending;
mod files;
mod git_config;
mod guesses;
mod network;
mod output;
mod project;
mod secrets;
mod temp_files;
mod uv;
mod withheld;

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use skillhold_install::real_path;
use skillhold_model::envelope::{Degradation, Envelope, Uuid};
use skillhold_model::{Error, OrLog, RelPath, Result, err};
use skillhold_os::environment::Variables;
use skillhold_permit::{Permission, PermissionKind, PermissionScope};
use skillhold_sandbox::{Job, Limits, Sandbox, Streams, Toolchain, run_unconfined};
use skillhold_store::Ledger;

use self::consent::{log_run, settle_questions};
use self::ending::Unstarted;
use self::files::{ProjectAccess, find_toolchain, project_access, sandbox_view};
use self::network::NetworkGate;
use self::output::Aftermath;
use self::uv::Uv;
use self::withheld::Missed;
use crate::background::{self, BackgroundRun};
use crate::context::{ConsentAnswer, ConsentQuestion, Context};
use crate::inventory::{Inspected, inspect_installed, inspect_named_or_folder, listed_file, open_siblings, provenance};
use crate::permits::{Claims, Refusal, claims_for, read_grants, typed_permissions};
use crate::usage::UsageLog;

pub use self::consent::question_before;
pub use self::ending::RunReport;

const LIMITS: Limits = Limits { time: Some(Duration::from_secs(600)), memory: Some(4 << 30), tasks: Some(1024) };
/// How much of a script is read, for its `#!` line and the variables that it names.
const SCRIPT_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, Default)]
pub struct RunOptions {
    pub name: String,
    pub script: String,
    pub arguments: Vec<OsString>,
    /// Permissions to ask for, beside the skill's own.
    pub asks: Vec<String>,
    pub timeout: Option<Duration>,
    pub unconfined: bool,
    /// Whether it writes straight to the project, and not to a private layer.
    pub in_place: bool,
    /// What a person has said already. It counts only if the question is still the same.
    pub answer: Option<(ConsentQuestion, ConsentAnswer)>,
    /// Ties the answer to an earlier one.
    pub correlation_id: Option<Uuid>,
    /// The agent that asks, if one does.
    pub agent: Option<String>,
}

/// A script that is known to exist, and the decisions about it.
#[derive(Debug)]
struct Prepared {
    skill: Inspected,
    /// Where the skills are that it reaches by a path.
    siblings: Vec<PathBuf>,
    script: RelPath,
    text: Vec<u8>,
    asks: Vec<Permission>,
    claims: Claims,
    uv: Option<Uv>,
}

impl RunOptions {
    fn words(&self) -> Vec<String> {
        self.arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect()
    }
}

/// Runs the script to its end. An error means that it was not started.
pub fn run(cx: &Context<'_>, run: &RunOptions, streams: &Streams) -> Envelope<RunReport> {
    let id = run.correlation_id.unwrap_or_else(Uuid::new_v4);
    let usage = UsageLog::new(cx);
    let outcome = run_script(cx, &usage, run, streams);
    let kind = outcome.as_ref().map_or_else(|unstarted| unstarted.kind(run), |(ran, _)| Some(ran.kind()));
    if let Some(kind) = kind {
        usage.note(run.agent.as_deref(), (id, run.correlation_id.is_some()), kind);
    }
    match outcome {
        Ok((ran, Inspected { name, held, subject, .. })) => {
            let provenance = provenance(&name, &held.source, held.commit.as_ref(), held.digest);
            let edited = subject.drifted_from.filter(|_| held.in_place.is_none()).map(|_| Degradation::Edited);
            Envelope::found(id, ran, provenance, Vec::new(), 1.0).degraded(edited)
        }
        Err(unstarted) => Envelope::failed(id, unstarted.into()),
    }
}

fn run_script(
    cx: &Context<'_>,
    usage: &UsageLog<'_>,
    run: &RunOptions,
    streams: &Streams,
) -> Result<(RunReport, Inspected), Unstarted> {
    // It builds what every sandbox has while we decide.
    let sandbox = (!run.unconfined).then(|| Sandbox::start(&cx.settings.binary)).transpose()?;
    let ledger = cx.settled_ledger()?;
    let mut prepared = prepare(cx, &ledger, run)?;
    let toolchain = find_toolchain(cx);
    let script = prepared.skill.folder.join(&prepared.script);
    let mut command = toolchain.command(&script, &prepared.text).map_err(Unstarted::Unrunnable)?;
    let kept = settle_questions(cx, &mut prepared, run)?;
    let uv = prepared.uv.take().filter(|uv| run.unconfined || uv.is_usable(&prepared.claims));
    command = uv.as_ref().and_then(|uv| uv.command(&script)).unwrap_or(command);
    command.extend_from_slice(&run.arguments);
    let record = |ledger: &Ledger, starts| log_run(cx, ledger, &prepared, run, &kept, starts);
    if let Some(refusal) = refusal_to_start(cx, &prepared.claims, run) {
        record(&ledger, false)?;
        return Err(Unstarted::Refused(refusal.into()));
    }

    let claims = &prepared.claims;
    let folder = real_cwd(cx);
    let Some(sandbox) = sandbox else {
        record(&ledger, true)?;
        let variables = cx.settings.environment.0.clone();
        let limits = Limits { time: run.timeout, ..Limits::default() };
        let job = Job { command, variables: variables.into_iter().collect(), folder, limits, ..Job::default() };
        let (ended, captured) = run_unconfined(&job, streams)?;
        return Ok((RunReport::of(&prepared, &ended, captured, false), prepared.skill));
    };
    let access = project_access(cx, claims);
    let mut view = sandbox_view(cx, &prepared, &toolchain, &command, access);
    let mut variables = script_variables(cx, &prepared, &toolchain);
    uv.iter().for_each(|uv| uv.equip(claims, &toolchain, &mut view, &mut variables));
    let background_record = claims.allows(PermissionKind::NetworkListen).then(|| background::new_record(cx));
    let limits = if claims.allows(PermissionKind::ExceedLimits) { Limits::default() } else { LIMITS };
    let job = Job {
        command: command.clone(),
        variables: variables.into_iter().collect(),
        folder,
        project: cx.scope.project.clone(),
        earlier_output: temp_files::earlier_output(cx, &prepared.skill.name, run),
        writes_in_place: run.in_place,
        background_record: background_record.clone(),
        view: view.clone(),
        sees_processes: claims.allows(PermissionKind::ProcessInspect),
        limits: Limits { time: run.timeout.or(limits.time), ..limits },
    };
    let network_gate = Arc::new(NetworkGate::new(cx, claims, &prepared.script));
    let started = Timestamp::now();
    let on_unreachable = |port| {
        let grant = format!("skillhold permit grant {} {}", prepared.skill.name, PermissionKind::NetworkListen);
        cx.ui.notice(&format!("the script waits on port {port}, which nothing outside can reach without `{grant}`"));
    };
    let (ended, captured) = std::thread::scope(|threads| {
        let commit = || {
            record(&ledger, true)?;
            // Closing the ledger flushes it, which the script need not wait for. Nor for the record of use.
            std::thread::Builder::new().spawn_scoped(threads, || drop(ledger)).or_log();
            std::thread::Builder::new()
                .spawn_scoped(threads, || usage.records(cx.gate()).then(|| usage.usage_store().or_log()))
                .ok();
            Ok(())
        };
        sandbox.run(job, streams, network_gate.clone(), commit, on_unreachable)
    })?;
    uv.iter().filter(|_| ended.code == 0).for_each(|uv| uv.note_success(claims));

    let mut ran = RunReport::of(&prepared, &ended, captured, true);
    ran.notes.extend(network_gate.trouble.get().cloned());
    ran.background = ended.background.clone().map(|ports| BackgroundRun {
        name: ran.name.clone(),
        script: ran.script.clone(),
        project: cx.scope.project.to_string_lossy().into_owned(),
        started,
        programs: ended.leftovers.clone(),
        ports,
    });
    let layer = ended.layer.as_ref().filter(|layer| !layer.is_empty());
    let has_written = layer.is_some() || ended.refused.iter().any(skillhold_sandbox::Refusal::is_write);
    let with_locks = match access {
        ProjectAccess::Read | ProjectAccess::Propose if has_written => {
            &sandbox_view(cx, &prepared, &toolchain, &command, ProjectAccess::Write)
        }
        _ => &view,
    };
    let missed = Missed::of(cx, &prepared, run, &ended, with_locks);
    let mut after = Aftermath { cx, run, prepared: &mut prepared, ran, missed };
    let failures = [
        after.ran.background.as_ref().zip(background_record).map_or(Ok(()), |(left, record)| left.save(&record)),
        layer.map_or(Ok(()), |layer| after.settle_layer(layer, with_locks, streams)),
        after.settle_temporary(&ended.temporary),
    ];
    // The script has run, so these are no error of `run`.
    for error in failures.into_iter().filter_map(Result::err) {
        after.ran.notes.push(error.to_string());
        after.ran.mark_incomplete();
    }
    Ok((after.tell(&ended, &view, network_gate.turned_away()), prepared.skill))
}

fn prepare(cx: &Context<'_>, ledger: &Ledger, run: &RunOptions) -> Result<Prepared, Unstarted> {
    // An agent runs only what is installed.
    let inspect = if run.agent.is_some() { inspect_installed } else { inspect_named_or_folder };
    let skill = inspect(cx, ledger, &run.name)?;
    let refused = |error| Unstarted::Refused(Refusal { permission: PermissionKind::Install.into(), error }.into());
    cx.gate().admit_use(&skill.scope, &skill.name, &skill.held).map_err(refused)?;
    // A model may hand back a path by which it has come upon the script.
    let real = real_path(&cx.settings.cwd.join(&run.script));
    let inner = real.strip_prefix(&skill.folder).ok().filter(|_| real.is_file());
    let typed = skillhold_model::slashed(inner.unwrap_or(Path::new(&run.script)));
    let (script, file) = listed_file(&skill.name, &skill.files, &RelPath::new(&typed)?)?;
    if file.kind == skillhold_store::FileKind::Link {
        return Err(err!(UnsafePath, "`{script}` is a link, and no file of the skill").into());
    }
    let mut text = Vec::new();
    file.blob.open().and_then(|file| file.take(SCRIPT_BYTES).read_to_end(&mut text)).map_err(Error::from)?;

    let mut asks = typed_permissions(cx, &run.asks, true)?;
    asks.extend(skill.asks.iter().filter(|ask| ask.capability.is_of_the_sandbox()).cloned());
    asks.extend((run.timeout > LIMITS.time).then(|| PermissionKind::ExceedLimits.into()));
    asks.extend(run.in_place.then(|| PermissionKind::ProjectWrite.into()));
    let uv = Uv::for_script(cx, &skill, script, &text);
    asks.extend(uv.iter().flat_map(Uv::asks));
    if run.unconfined {
        asks = vec![PermissionKind::NoSandbox.into()];
    }
    let claims = claims_for(cx, skill.subject.clone(), read_grants(cx, ledger, skill.subject.digest)?, &asks);
    let siblings = open_siblings(cx, ledger, &skill.folder, &skill.held);
    Ok(Prepared { script: script.clone(), skill, siblings, text, asks, claims, uv })
}

/// Why the script may not start at all. What is merely withheld lets it start, and do without.
fn refusal_to_start(cx: &Context<'_>, Claims { subject, all, .. }: &Claims, run: &RunOptions) -> Option<Refusal> {
    let decision = |capability: PermissionKind| all.get(&capability.into()).map(|claim| &claim.decision);
    if run.unconfined {
        cx.gate().refusal_of_unconfined(subject, decision(PermissionKind::NoSandbox)?)
    } else if run.timeout > LIMITS.time {
        cx.gate().refusal(subject, PermissionKind::ExceedLimits, decision(PermissionKind::ExceedLimits)?)
    } else {
        None
    }
}

fn script_variables(
    cx: &Context<'_>,
    Prepared { skill, script, claims, .. }: &Prepared,
    toolchain: &Toolchain<'_>,
) -> Variables {
    let named = claims.allowed(PermissionKind::EnvRead).filter_map(|permission| match &permission.scope {
        Some(PermissionScope::Variable(name)) => Some(name.as_str()),
        _ => None,
    });
    let desktop = files::DESKTOP_VARIABLES.into_iter().filter(|_| claims.allows(PermissionKind::Desktop));
    let given = named.chain(desktop).filter_map(|name| cx.settings.environment.0.get_key_value(OsStr::new(name)));
    let mut variables: Variables = given.map(|(name, value)| (name.clone(), value.clone())).collect();
    variables.extend(toolchain.variables());
    // The scripts of a Python package import each other from the top of the skill.
    let marker = Path::new(script.as_str()).with_file_name("__init__.py");
    if marker.to_str().is_some_and(|marker| skill.files.files.contains_key(marker)) {
        let others = variables.remove(OsStr::new("PYTHONPATH"));
        let paths = others.iter().flat_map(std::env::split_paths).chain([skill.folder.clone()]);
        variables.insert("PYTHONPATH".into(), std::env::join_paths(paths).unwrap_or_default());
    }
    variables
}

fn real_cwd(cx: &Context<'_>) -> PathBuf {
    real_path(&cx.settings.cwd)
}
