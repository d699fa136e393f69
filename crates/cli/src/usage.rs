//! `usage`.

use serde::Serialize;
use serde_json::json;
use skillhold_app::activity::{self, UsageImport};
use skillhold_app::context::{Approval, Context, WriteMode};
use skillhold_app::installer::PlanReport;
use skillhold_app::team;
use skillhold_app::usage::UsageLog;
use skillhold_model::{ErrorClass, Result};

use crate::args::{Global, UsageArgs};
use crate::print::{self, evolution};
use crate::terminal::Terminal;

pub(crate) fn usage(
    cx: &Context<'_>,
    args: &UsageArgs,
    global: &Global,
    terminal: &Terminal,
) -> Result<Option<ErrorClass>> {
    if args.import {
        return import(&activity::with_skills(cx)?, args.consent.approval(global.yes), global, terminal);
    } else if args.skills {
        let report = activity::report(&activity::with_skills(cx)?)?;
        terminal.answer(&report, |page| print::activity::stored(page, &report, global.verbose));
    } else if args.export {
        UsageLog::new(cx).export_usage(&mut |event| _ = terminal.stream(&event))?;
    } else if args.moves {
        let moved = team::move_usage(cx)?;
        terminal.answer(&moved, |page| print::serving::moved(page, &moved));
    } else if args.forget {
        let forgotten = UsageLog::new(cx).forget_usage(args.all, args.everywhere)?;
        terminal.answer(&forgotten, |page| evolution::forgotten(page, &forgotten));
    } else {
        let requests = UsageLog::new(cx).usage()?;
        terminal.answer(&json!({ "requests": requests }), |page| evolution::requests(page, &requests));
    }
    Ok(None)
}

fn import(cx: &Context<'_>, approval: Approval, global: &Global, terminal: &Terminal) -> Result<Option<ErrorClass>> {
    #[derive(Serialize)]
    struct Answer<'a> {
        #[serde(flatten)]
        imported: &'a UsageImport,
        #[serde(flatten)]
        plan: Option<&'a PlanReport>,
    }
    let imported =
        activity::import(cx, if approval == Approval::DryRun { WriteMode::DryRun } else { WriteMode::Really })?;
    // The plan's question comes after the evidence for it.
    if !global.json && !global.quiet {
        terminal.say(|page| print::activity::imported(page, &imported, global.verbose));
    }
    terminal.problems(&imported.unreadable);
    let plan = activity::route_idle(cx, &imported.activity, approval.into())?;
    let answer = Answer { imported: &imported, plan: plan.as_ref() };
    match &plan {
        Some(plan) => terminal.conclude_as(&answer, plan, cx.scope()),
        None => terminal.answer(&answer, |_| {}),
    }
    let is_partial = !imported.unreadable.is_empty();
    Ok(plan.and_then(|plan| plan.trouble()).or(is_partial.then_some(ErrorClass::Finding)))
}
