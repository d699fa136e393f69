//! `usage`, `feedback` and `evolve`.

use serde_json::json;
use skillhold_app::{App, DecideOptions};
use skillhold_evolve::{HypothesisStatus, Ruling};
use skillhold_model::{ErrorClass, Result};

use crate::args::{EvolveCommand, FeedbackArgs, Global, UsageArgs, VerdictArg};
use crate::print::{evolution, experiments};
use crate::terminal::Terminal;

pub(crate) fn usage(app: &App<'_>, args: &UsageArgs, terminal: &Terminal) -> Result<Option<ErrorClass>> {
    if args.export {
        app.export_usage(&mut |event| _ = terminal.stream(&event))?;
    } else if args.moves {
        let moved = app.move_usage()?;
        terminal.answer(&moved, |page| crate::print::serving::moved(page, &moved));
    } else if args.forget {
        let forgotten = app.forget_usage(args.all, args.everywhere)?;
        terminal.answer(&forgotten, |page| evolution::forgotten(page, &forgotten, args.all));
    } else {
        let requests = app.usage()?;
        terminal.answer(&json!({ "requests": requests }), |page| evolution::requests(page, &requests));
    }
    Ok(None)
}

pub(crate) fn feedback(app: &App<'_>, args: &FeedbackArgs, terminal: &Terminal) -> Result<Option<ErrorClass>> {
    let envelope = app.router()?.report(&args.resolve());
    Ok(terminal.envelope(&envelope, |reported| terminal.say(|page| evolution::reported(page, reported))))
}

pub(crate) fn evolve(
    app: &App<'_>,
    command: &EvolveCommand,
    global: &Global,
    terminal: &Terminal,
) -> Result<Option<ErrorClass>> {
    let verbose = global.verbose;
    match command {
        EvolveCommand::Status => {
            let overview = app.router()?.overview()?;
            let policy = app.scope().show_at_home(&app.user_policy());
            terminal.answer(&overview, |page| evolution::overview(page, &overview, &policy, verbose));
        }
        EvolveCommand::Pressures => {
            let pressures = app.router()?.pressures()?;
            terminal.answer(&json!({ "pressures": pressures }), |page| evolution::pressures(page, &pressures, verbose));
        }
        EvolveCommand::Show { id } => {
            let shown = app.router()?.record(id)?;
            terminal.answer(&shown, |page| experiments::shown(page, &shown, verbose));
        }
        EvolveCommand::Propose(args) if let Some(propose) = args.resolve() => {
            let report = app.router()?.propose(propose)?;
            terminal.answer(&report, |page| experiments::report(page, &report, verbose));
            return Ok((report.hypothesis.status == HypothesisStatus::Failed).then_some(ErrorClass::Finding));
        }
        EvolveCommand::Step | EvolveCommand::Propose(_) => {
            let stepped = app.router()?.step(matches!(command, EvolveCommand::Step), false)?;
            terminal.answer(&stepped, |page| evolution::stepped(page, &stepped));
        }
        EvolveCommand::Start(about) => decide(app, &about.resolve(Ruling::Start), terminal)?,
        EvolveCommand::Decide { about, verdict: VerdictArg::Promote } => {
            decide(app, &about.resolve(Ruling::Promote), terminal)?
        }
        EvolveCommand::Decide { about, verdict: VerdictArg::Reject } => {
            decide(app, &about.resolve(Ruling::Reject), terminal)?
        }
        EvolveCommand::Undo { hypothesis, reason } => {
            let hypothesis = hypothesis.clone();
            let reason = reason.clone();
            decide(
                app,
                &DecideOptions { hypothesis, ruling: Ruling::Undo, reason, force: false, agent: None },
                terminal,
            )?;
        }
        EvolveCommand::Export { requirement, with_requests } => {
            let (requirement, issue) = app.export_requirement(requirement, *with_requests)?;
            let answer = json!({ "requirement": requirement, "issue": issue });
            terminal.answer(&answer, |page| issue.lines().for_each(|line| page.line([line])));
        }
        EvolveCommand::Commit(consent) => {
            let committed = app.commit_revision(consent.approval(global.yes))?;
            terminal.answer(&committed, |page| evolution::committed(page, &committed, verbose));
            return Ok(committed.error.as_ref().and_then(|error| terminal.fail(error, None)));
        }
        EvolveCommand::Simulate(args) => {
            let simulation = app.simulate(&args.resolve())?;
            terminal.answer(&simulation, |page| evolution::simulation(page, &simulation));
        }
    }
    Ok(None)
}

fn decide(app: &App<'_>, decision: &DecideOptions, terminal: &Terminal) -> Result<()> {
    let decided = app.router()?.decide(decision)?;
    terminal.answer(&decided, |page| experiments::decision(page, &decided.decision));
    Ok(())
}
