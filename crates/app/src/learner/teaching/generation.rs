//! `teach --generate`: has the user's model write examples, once they agree to the cost.
//!
//! Each reply is cached as it comes, so a run that is stopped or declined costs nothing the second time.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use skillhold_evolve::{Cycle, Example};
use skillhold_install::{Host, Problem};
use skillhold_model::text::count;
use skillhold_model::{Digest, Error, Result, SkillName, err};
use skillhold_permit::Subject;
use skillhold_store::disk;

use super::prompt::{prompt, requests_in};
use super::writer::ExampleWriter;
use super::{SkippedExample, TeachReport, example, fault_of, installed, quoted};
use crate::context::{Approval, Context, LiveCost};
use crate::inventory::{Lookup, as_installed, find_installed};
use crate::learner::catalog::RouterCatalog;
use crate::permits::agree_to_cost;
use crate::router::Router;
use crate::verifier::probe_machine;

/// For the estimate of the cost.
const BYTES_OF_A_TOKEN: usize = 4;
const TOKENS_OF_A_REQUEST: usize = 25;

#[derive(Debug)]
pub struct GenerateOptions {
    /// With none, each skill that has fewer than `count` examples.
    pub skills: Vec<String>,
    pub count: usize,
    pub host: Option<Host>,
    /// The model to ask an endpoint for.
    pub model: Option<String>,
    /// Ask again what the cache has an answer to.
    pub refresh: bool,
    /// The time limit of each prompt.
    pub timeout: Duration,
}

#[derive(Debug, Serialize)]
pub struct Generation {
    pub writer: String,
    pub cost: LiveCost,
    /// For how many skills the cache had examples, and the model wrote them now.
    pub cached: usize,
    pub written: usize,
}

/// One skill that is to get examples.
struct Task {
    skill: SkillName,
    /// The installed skill that has it, where it is a card of a bundle.
    holder: SkillName,
    prompt: String,
    /// Where the reply is cached.
    file: PathBuf,
}

/// What stops it goes into `report`, with the cost.
pub(super) fn generate(
    router: &mut Router<'_>,
    cycle: &Cycle,
    options: &GenerateOptions,
    approval: Approval,
    report: &mut TeachReport,
) -> Result<Vec<Example>> {
    let cx = router.cx;
    let machine = probe_machine(cx, options.timeout);
    let writer = ExampleWriter::choose(cx, options, &machine)?;
    let tasks = tasks(router, cycle, options, &writer)?;
    let catalog = RouterCatalog::of(router);
    let mut owners = BTreeMap::<_, Vec<_>>::new();
    cycle.current.entries.examples().for_each(|old| owners.entry(old.wording()).or_default().push(old.skill));
    let mut read = |task: &Task, reply: &str| {
        let mut usable = Vec::new();
        for request in requests_in(reply, options.count) {
            let example = example(&task.skill, &request);
            let mut is_taken =
                || !owners.entry(example.wording()).or_insert_with(|| vec![task.skill.clone()]).contains(&task.skill);
            match fault_of(cycle, &example, &catalog).or_else(|| is_taken().then_some("another skill has it")) {
                Some(cause) => report.skipped.push(SkippedExample::new(Some(example.skill), &request, cause)),
                None => usable.push(example),
            }
        }
        usable
    };
    let mut examples = Vec::new();
    let mut due = Vec::new();
    for task in &tasks {
        // A cached reply that is damaged is asked for again.
        let cached = read(task, &fs_err::read_to_string(&task.file).unwrap_or_default());
        if cached.is_empty() || options.refresh { due.push(task) } else { examples.extend(cached) }
    }
    let cost = cost(&due, options, &writer);
    let cached = tasks.len() - due.len();
    let generation = report.generation.insert(Generation { writer: writer.name(), cost, cached, written: 0 });
    if due.is_empty() {
        return Ok(examples);
    } else if cx.settings.offline && approval != Approval::DryRun {
        return Err(
            err!(Usage, "`--generate` asks your model, which `--offline` forbids").hint("leave out one of the two")
        );
    }
    let ask = (approval != Approval::DryRun).then(|| writer.open(cx, &machine)).transpose()?;
    report.error = agree_to_cost(cx, &generation.cost, &subjects(cx, &due)?, approval)?;
    let Some(ask) = ask.filter(|_| report.error.is_none()) else { return Ok(examples) };
    for (done, task) in due.iter().enumerate() {
        cx.ui.working(&format!("Writing examples for {}: {done} of {}", task.skill, due.len()));
        let reply = match ask(&task.prompt) {
            Ok(reply) => reply,
            // A host that is not signed in, or a quota that is used up, would fail the same way for every skill.
            Err(error) => {
                report.error = Some(stopped(error, &task.skill, cached + generation.written));
                break;
            }
        };
        let written = read(task, &reply);
        if written.is_empty() {
            let error = err!(Api, "the model wrote no request that can be taught, but {}", quoted(&reply));
            report.problems.push(Problem::with(&task.skill, error.hint("run the command again, or try another model")));
            continue;
        }
        let list = String::from_iter(written.iter().map(|example| format!("- {}\n", example.request)));
        disk::replace_cached(&task.file, |slot| fs_err::write(slot, list))?;
        generation.written += 1;
        examples.extend(written);
    }
    Ok(examples)
}

fn tasks(
    router: &Router<'_>,
    cycle: &Cycle,
    options: &GenerateOptions,
    writer: &ExampleWriter<'_>,
) -> Result<Vec<Task>> {
    let mut skills = options.skills.iter().map(|name| installed(router, name)).collect::<Result<Vec<_>>>()?;
    skills.sort();
    skills.dedup();
    let admit = |skill: &_| router.card_of(skill).map_or(Ok(()), |(layer, card)| router.admit(layer, &card.entry.name));
    skills.iter().try_for_each(admit)?;
    if skills.is_empty() {
        let mut counts = BTreeMap::<_, usize>::new();
        cycle.current.entries.examples().for_each(|example| *counts.entry(example.skill).or_default() += 1);
        let all = router.ranker.names("", usize::MAX)?;
        if all.is_empty() {
            return Err(
                err!(NotFound, "there is no skill to write examples for").hint("install some with `skillhold add`")
            );
        }
        let is_offered = |skill: &_| router.page_of(skill).is_some_and(|page| page.is_offered());
        let wanting = all.iter().filter(|skill| counts.get(*skill) < Some(&options.count));
        skills = wanting.filter(|skill| is_offered(skill) && admit(skill).is_ok()).cloned().collect();
    }
    let folder = router.cx.settings.folders.cache.join("examples");
    let task = |skill: SkillName| {
        let (_, card) = router.card_of(&skill)?;
        let prompt = prompt(&skill, &card.description, options.count);
        let file = folder.join(Digest::of(format!("{}\n{prompt}", writer.name())).to_string());
        Some(Task { skill, holder: card.entry.name, prompt, file })
    };
    Ok(skills.into_iter().filter_map(task).collect())
}

fn cost(due: &[&Task], options: &GenerateOptions, writer: &ExampleWriter<'_>) -> LiveCost {
    let prompts = due.len();
    let tokens = due.iter().map(|task| task.prompt.len() / BYTES_OF_A_TOKEN + options.count * TOKENS_OF_A_REQUEST);
    LiveCost {
        prompts,
        requests: prompts,
        most_requests: prompts * writer.most_requests(),
        by_host: BTreeMap::from([(writer.name(), prompts)]),
        tokens: Some(tokens.sum()),
    }
}

/// What the policy judges each skill by.
fn subjects(cx: &Context<'_>, due: &[&Task]) -> Result<Vec<Subject>> {
    let ledger = cx.settled_ledger()?;
    let subject = |task: &&Task| {
        Ok(match find_installed(cx, &ledger, &task.holder)? {
            Lookup::Installed(one) => as_installed(&one.scope, &one.name, &one.held),
            _ => Subject { name: Some(task.holder.clone()), ..Subject::default() },
        })
    };
    due.iter().map(subject).collect()
}

fn stopped(error: Error, skill: &SkillName, kept: usize) -> Error {
    let resumes = format!("the examples of {} are kept, and the same command goes on from there", count(kept, "skill"));
    let hint = Vec::from_iter(error.hint.into_iter().chain((kept > 0).then_some(resumes))).join("; ");
    let message = format!("nothing was taught, since the model failed at {skill}: {}", error.message);
    Error { message, hint: (!hint.is_empty()).then_some(hint), ..error }
}
