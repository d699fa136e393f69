//! `teach`: adds example requests to the revision in force, or takes them out, in one approved step.

mod generation;
mod prompt;
mod undoing;
mod writer;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;
use skillhold_audit::{has_secret, redacted};
use skillhold_evolve::{Cycle, Example, HypothesisDecision, RevisionDiff, TeachingPlan};
use skillhold_install::Problem;
use skillhold_model::text::{clipped, one_line, some_of};
use skillhold_model::{Code, Error, ErrorClass, Result, SkillName, err};
use skillhold_route::scoreboard::Label;

pub use self::generation::{GenerateOptions, Generation};
pub use self::undoing::{Log, LoggedTeaching, TEACHING, log, redo, undo, undo_in_any_scope};
use super::catalog::RouterCatalog;
use super::proposing::{HOLDS_SECRET, deciding_actor, open_cycle, save_cycle, secret_refused};
use crate::context::{Approval, Context};
use crate::installer::{Consent, PlanOutcome, consent_to};
use crate::router::{Router, read_labelled_for, unknown_skill};

const MOST_QUOTED_CHARS: usize = 60;

#[derive(Debug)]
pub enum TeachSource {
    Typed {
        skill: String,
        requests: Vec<String>,
    },
    /// What `eval` reads. With `skill`, only its requests.
    File {
        path: PathBuf,
        skill: Option<String>,
    },
    Generated(GenerateOptions),
    /// With no requests, all of the skill's examples.
    Forgotten {
        skill: String,
        requests: Vec<String>,
    },
}

#[derive(Debug)]
pub struct TeachOptions {
    pub source: TeachSource,
    pub approval: Approval,
    /// Overrule a guardrail.
    pub force: bool,
}

/// A request from a file or a model that is not taught. It is shown without its secrets.
#[derive(Debug, Serialize)]
pub struct SkippedExample {
    pub skill: Option<SkillName>,
    pub request: String,
    pub cause: &'static str,
}

impl SkippedExample {
    fn new(skill: Option<SkillName>, request: &str, cause: &'static str) -> Self {
        Self { skill, request: redacted(request), cause }
    }
}

#[derive(Debug, Serialize)]
pub struct TeachReport {
    pub outcome: PlanOutcome,
    /// `None` if there is nothing to change.
    pub plan: Option<TeachingPlan>,
    pub decision: Option<HypothesisDecision>,
    pub skipped: Vec<SkippedExample>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<Generation>,
    /// The skills for which the model wrote nothing of use.
    pub problems: Vec<Problem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// Whether the loop is in a team's database, where `undo` does not look and nothing need be committed.
    #[serde(skip)]
    pub is_shared: bool,
}

impl TeachReport {
    pub fn trouble(&self) -> Option<ErrorClass> {
        self.error.as_ref().map(Error::class).or((!self.problems.is_empty()).then_some(ErrorClass::Finding))
    }
}

pub fn teach(cx: &Context<'_>, options: &TeachOptions) -> Result<TeachReport> {
    let router = &mut Router::new(cx)?;
    let mut cycle = open_cycle(router)?;
    cycle.require_no_trial()?;
    let mut report = TeachReport {
        outcome: PlanOutcome::NotApplied,
        plan: None,
        decision: None,
        skipped: Vec::new(),
        generation: None,
        problems: Vec::new(),
        error: None,
        is_shared: cx.settings.database.is_some(),
    };
    let diff = match &options.source {
        TeachSource::Typed { skill, requests } => {
            cycle.current.entries.teaching(&typed(router, &cycle, skill, requests)?)
        }
        TeachSource::Forgotten { skill, requests } => forgetting(router, &cycle, skill, requests)?,
        TeachSource::File { path, skill } => {
            cycle.current.entries.teaching(&from_file(router, &cycle, path, skill.as_deref(), &mut report.skipped)?)
        }
        TeachSource::Generated(generate) => {
            let examples = generation::generate(router, &cycle, generate, options.approval, &mut report)?;
            warn_of(cx, &report.skipped);
            if report.error.is_some() {
                return Ok(report);
            }
            // The model may have taken an hour.
            cycle = open_cycle(router)?;
            // A model's words take no example from another skill.
            let taken = BTreeSet::from_iter(cycle.current.entries.examples().map(|example| example.wording()));
            let free = examples.into_iter().filter(|example| !taken.contains(&example.wording()));
            cycle.current.entries.teaching(&Vec::from_iter(free))
        }
    };
    if diff.is_empty() {
        let has_cost = report.generation.as_ref().is_some_and(|generation| generation.cost.prompts > 0);
        let is_dry = has_cost && options.approval == Approval::DryRun;
        let consent = if is_dry { Consent::DryRun } else { Consent::Needless };
        return Ok(TeachReport { outcome: consent.unapplied(report.problems.is_empty()).0, ..report });
    }
    let plan = cycle.plan_teaching(diff, &mut RouterCatalog::of(router))?;
    approve_and_teach(router, &mut cycle, &plan, options, &mut report)?;
    Ok(TeachReport { plan: Some(plan), ..report })
}

fn approve_and_teach(
    router: &mut Router<'_>,
    cycle: &mut Cycle,
    plan: &TeachingPlan,
    &TeachOptions { approval, force, .. }: &TeachOptions,
    report: &mut TeachReport,
) -> Result<()> {
    let cx = router.cx;
    let actor = deciding_actor(cx, None);
    cx.ui.present_teaching(plan);
    report.error = Cycle::admit_teaching(plan, &actor, force).err();
    if report.error.is_some() {
        return Ok(());
    }
    // Whoever overrules a guardrail must have seen what it says.
    let approval = if plan.breach().is_some() && approval == Approval::Yes { Approval::Ask } else { approval };
    match consent_to(cx, plan.digest_sha256, false, approval)? {
        Consent::Granted(_) => {
            report.decision = Some(cycle.teach(plan, actor, force, &RouterCatalog::of(router))?);
            report.outcome = PlanOutcome::Applied;
            save_cycle(router, cycle)?;
        }
        other => (report.outcome, report.error) = other.unapplied(true),
    }
    Ok(())
}

/// The examples in force, learned or taught: those of `names`, or with none all.
pub fn examples(cx: &Context<'_>, names: &[String]) -> Result<Vec<Example>> {
    let router = &mut Router::new(cx)?;
    let cycle = open_cycle(router)?;
    let names = names.iter().map(|name| with_examples(router, &cycle, name)).collect::<Result<Vec<_>>>()?;
    Ok(cycle.current.entries.examples().filter(|one| names.is_empty() || names.contains(&one.skill)).collect())
}

fn installed(router: &Router<'_>, typed: &str) -> Result<SkillName> {
    let name = SkillName::from_words(typed).map_err(|error| error.recode(Code::Usage))?;
    if router.card_of(&name).is_some() { Ok(name) } else { Err(unknown_skill(router, &name)) }
}

/// As [`installed`], or a skill that has gone and left its examples.
fn with_examples(router: &Router<'_>, cycle: &Cycle, typed: &str) -> Result<SkillName> {
    let has_some = |name: &SkillName| cycle.current.entries.examples().any(|example| example.skill == *name);
    SkillName::from_words(typed).ok().filter(has_some).map_or_else(|| installed(router, typed), Ok)
}

fn quoted(request: &str) -> String {
    format!("“{}”", clipped(&one_line(&redacted(request)), MOST_QUOTED_CHARS))
}

fn example(skill: &SkillName, request: &str) -> Example {
    Example { skill: skill.clone(), request: request.trim().to_owned() }
}

/// Why `example` cannot be taught, if it cannot.
fn fault_of(cycle: &Cycle, example: &Example, catalog: &RouterCatalog<'_, '_>) -> Option<&'static str> {
    if has_secret(&example.request) { Some(HOLDS_SECRET) } else { cycle.fault_of_example(example, catalog) }
}

fn typed(router: &mut Router<'_>, cycle: &Cycle, skill: &str, requests: &[String]) -> Result<Vec<Example>> {
    let usage = "give its name and then each request in quotes, as in `skillhold teach pdf \"join these two scans\"`";
    if requests.is_empty() {
        return Err(err!(Usage, "`teach` needs a skill and a request").hint(usage));
    }
    let skill = installed(router, skill)?;
    // A shell hands over a sentence that has no quotes word by word. Chinese has no spaces to tell by.
    if requests.len() > 2 && requests.iter().all(|request| request.is_ascii() && !request.contains(' ')) {
        return Err(err!(Usage, "each of these {} requests is a single word", requests.len()).hint(usage));
    }
    let catalog = RouterCatalog::of(router);
    let checked = |request: &String| {
        let example = example(&skill, request);
        match fault_of(cycle, &example, &catalog) {
            Some(HOLDS_SECRET) => Err(secret_refused(request)),
            Some(fault) => Err(err!(Usage, "{} cannot be taught, since {fault}", quoted(request))),
            None => Ok(example),
        }
    };
    requests.iter().map(checked).collect()
}

fn from_file(
    router: &mut Router<'_>,
    cycle: &Cycle,
    path: &Path,
    only: Option<&str>,
    skipped: &mut Vec<SkippedExample>,
) -> Result<Vec<Example>> {
    let only = only.map(|name| installed(router, name)).transpose()?;
    let lines = read_labelled_for(router.cx, path, only.as_ref())?;
    let catalog = RouterCatalog::of(router);
    let known = BTreeSet::from_iter(cycle.current.entries.examples().map(|old| (old.wording(), old.skill)));
    let mut examples = Vec::new();
    for (request, label) in lines {
        let Label::Any(skills) = label else {
            let cause = "it names no skill that fits";
            skipped.extend(only.is_none().then_some(SkippedExample::new(None, &request, cause)));
            continue;
        };
        // The line's other skills keep the request if they have it, where it would otherwise move.
        let is_named = only.as_ref().is_none_or(|only| skills.contains(only));
        let has_it = |skill: &SkillName| known.contains(&(example(skill, &request).wording(), skill.clone()));
        let is_taught = |skill: &SkillName| is_named && only.as_ref().is_none_or(|only| only == skill || has_it(skill));
        for skill in skills.into_iter().filter(is_taught) {
            let example = example(&skill, &request);
            match fault_of(cycle, &example, &catalog) {
                Some(cause) => skipped.push(SkippedExample::new(Some(skill), &request, cause)),
                None => examples.push(example),
            }
        }
    }
    if !examples.is_empty() {
        warn_of(router.cx, skipped);
        return Ok(examples);
    }
    let why = skipped.first().map(|first| format!(": {} is skipped, since {}", quoted(&first.request), first.cause));
    let whose = only.map(|only| format!(" to {only}")).unwrap_or_default();
    let error = err!(NotFound, "it has no request that can be taught{whose}{}", why.unwrap_or_default());
    Err(error.in_file(path.display()).hint(r#"each line is `{"query": "…", "relevant": ["NAME"]}`"#))
}

fn warn_of(cx: &Context<'_>, skipped: &[SkippedExample]) {
    for cause in BTreeSet::from_iter(skipped.iter().map(|one| one.cause)) {
        let own = Vec::from_iter(skipped.iter().filter(|one| one.cause == cause));
        let shown = own.iter().map(|one| match &one.skill {
            Some(skill) => format!("{} for {skill}", quoted(&one.request)),
            None => quoted(&one.request),
        });
        cx.ui.notice(&format!("a request is skipped if {cause}: {}", some_of(shown, 2)));
    }
}

fn forgetting(router: &Router<'_>, cycle: &Cycle, skill: &str, requests: &[String]) -> Result<RevisionDiff> {
    let skill = with_examples(router, cycle, skill)?;
    let own = Vec::from_iter(cycle.current.entries.examples().filter(|example| example.skill == skill));
    let mut removed = BTreeSet::from_iter(own.iter().filter(|_| requests.is_empty()).map(Example::entry));
    for request in requests {
        let wording = example(&skill, request).wording();
        let found = own.iter().find(|example| example.wording() == wording).ok_or_else(|| {
            err!(NotFound, "{skill} has no example {}", quoted(request))
                .hint(format!("`skillhold teach --list {skill}` shows those that it has"))
        })?;
        removed.insert(found.entry());
    }
    Ok(RevisionDiff { added: Vec::new(), removed: Vec::from_iter(removed) })
}
