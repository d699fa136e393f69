//! `feedback` and `evolve`.

use serde_json::json;
use skillhold_app::context::Context;
use skillhold_app::learner::{self, DecideOptions};
use skillhold_app::permits;
use skillhold_app::router::Router;
use skillhold_evolve::{HypothesisStatus, Ruling};
use skillhold_model::{ErrorClass, Result};

use crate::args::{EvolveCommand, FeedbackArgs, Global, VerdictArg};
use crate::print::{evolution, experiments};
use crate::terminal::Terminal;

pub(crate) fn feedback(cx: &Context<'_>, args: &FeedbackArgs, terminal: &Terminal) -> Result<Option<ErrorClass>> {
    let envelope = learner::report(&mut Router::new(cx)?, &args.resolve());
    Ok(terminal.envelope(&envelope, |reported| terminal.say(|page| evolution::reported(page, reported))))
}

pub(crate) fn evolve(
    cx: &Context<'_>,
    command: &EvolveCommand,
    global: &Global,
    terminal: &Terminal,
) -> Result<Option<ErrorClass>> {
    let verbose = global.verbose;
    match command {
        EvolveCommand::Status => {
            let overview = learner::overview(cx)?;
            let policy = cx.scope().show_at_home(&permits::user_policy(cx));
            terminal.answer(&overview, |page| evolution::overview(page, &overview, &policy, verbose));
        }
        EvolveCommand::Pressures => {
            let pressures = learner::pressures(cx)?;
            terminal.answer(&json!({ "pressures": pressures }), |page| evolution::pressures(page, &pressures, verbose));
        }
        EvolveCommand::Show { id } => {
            let shown = learner::show(cx, id)?;
            terminal.answer(&shown, |page| experiments::shown(page, &shown, verbose));
        }
        EvolveCommand::Propose(args) if let Some(propose) = args.resolve() => {
            let report = learner::propose(cx, propose)?;
            terminal.answer(&report, |page| experiments::report(page, &report, verbose));
            return Ok((report.hypothesis.status == HypothesisStatus::Failed).then_some(ErrorClass::Finding));
        }
        EvolveCommand::Step | EvolveCommand::Propose(_) => {
            let stepped = learner::step(cx, matches!(command, EvolveCommand::Step))?;
            terminal.answer(&stepped, |page| evolution::stepped(page, &stepped));
        }
        EvolveCommand::Start(about) => decide(cx, &about.resolve(Ruling::Start), terminal)?,
        EvolveCommand::Decide { about, verdict: VerdictArg::Promote } => {
            decide(cx, &about.resolve(Ruling::Promote), terminal)?
        }
        EvolveCommand::Decide { about, verdict: VerdictArg::Reject } => {
            decide(cx, &about.resolve(Ruling::Reject), terminal)?
        }
        EvolveCommand::Undo { hypothesis, reason } => {
            let hypothesis = hypothesis.clone();
            decide(
                cx,
                &DecideOptions { hypothesis, ruling: Ruling::Undo, reason: reason.clone(), force: false, agent: None },
                terminal,
            )?;
        }
        EvolveCommand::Export { requirement, with_requests } => {
            let (requirement, issue) = learner::export_requirement(cx, requirement, *with_requests)?;
            let answer = json!({ "requirement": requirement, "issue": issue });
            terminal.answer(&answer, |page| issue.lines().for_each(|line| page.line([line])));
        }
        EvolveCommand::Commit(consent) => {
            let committed = learner::commit_revision(cx, consent.approval(global.yes))?;
            terminal.answer(&committed, |page| evolution::committed(page, &committed, verbose));
            return Ok(committed.error.as_ref().and_then(|error| terminal.fail(error, None)));
        }
        EvolveCommand::Simulate(args) => {
            let simulation = learner::simulate(cx, &args.resolve())?;
            terminal.answer(&simulation, |page| evolution::simulation(page, &simulation));
        }
    }
    Ok(None)
}

fn decide(cx: &Context<'_>, decision: &DecideOptions, terminal: &Terminal) -> Result<()> {
    let decided = learner::decide(cx, decision)?;
    terminal.answer(&decided, |page| experiments::decision(page, &decided.decision));
    Ok(())
}
