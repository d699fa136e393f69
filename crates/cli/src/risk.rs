//! `audit` and `graph`.

use std::io::{self, IsTerminal};

use skillhold_app::advice::advice;
use skillhold_app::auditor::{self, GraphUpdate};
use skillhold_app::context::Context;
use skillhold_graph::Catalogue;
use skillhold_model::envelope::Degradation;
use skillhold_model::{Error, ErrorClass, Result, err};

use crate::args::{AuditArgs, Format, Global, GraphCommand, QueryArgs};
use crate::terminal::Terminal;
use crate::{environment, print, routing};

pub(crate) fn audit(
    cx: &Context<'_>,
    args: &AuditArgs,
    verbose: bool,
    terminal: &Terminal,
) -> Result<Option<ErrorClass>> {
    let envelope = auditor::audit(cx, &args.resolve())?;
    let audited = envelope.data().map_err(Error::clone)?;
    match args.format {
        Format::Sarif => _ = terminal.stream(&print::sarif::of_audit(audited, cx)),
        Format::Text | Format::Json => {
            terminal.answer(&envelope, |page| print::audit::audited(page, audited, cx.scope(), verbose))
        }
    }
    terminal.problems(&audited.problems);
    let has_use = !audited.findings.is_empty() || audited.skills.iter().any(|skill| !skill.dependencies.is_empty());
    let lacks = envelope.degradation().iter().filter(|lack| has_use || **lack != Degradation::GraphMissing);
    terminal.hints(lacks.filter_map(advice));
    Ok(audited.trouble())
}

pub(crate) fn graph(
    cx: &Context<'_>,
    command: &GraphCommand,
    global: &Global,
    terminal: &Terminal,
) -> Result<Option<ErrorClass>> {
    let envelope = match command {
        GraphCommand::Query(args) => return query(cx, args, global.verbose, terminal),
        GraphCommand::Stats => auditor::graph_stats(cx)?,
        GraphCommand::Import { paths, fresh } => auditor::import_graph(cx, paths, *fresh)?,
        GraphCommand::Update { catalogues, all, from, fresh } => auditor::update_graph(
            cx,
            &GraphUpdate {
                catalogues: if *all { Catalogue::ALL.to_vec() } else { catalogues.clone() },
                fresh: *fresh,
                mirror: global.base_url.clone().or_else(environment::graph_mirror),
                from: from.clone(),
            },
        )?,
    };
    let is_news = !matches!(command, GraphCommand::Stats);
    let trouble = terminal
        .envelope(&envelope, |report| terminal.say(|page| print::graph::report(page, report, is_news, global.verbose)));
    let failed = envelope.data().into_iter().flat_map(|report| &report.failed);
    Ok(failed.map(|one| terminal.fail(&print::graph::failure(one), None)).fold(trouble, Ord::max))
}

fn query(cx: &Context<'_>, args: &QueryArgs, verbose: bool, terminal: &Terminal) -> Result<Option<ErrorClass>> {
    let Some(id) = args.id.as_ref().filter(|id| *id != "-") else {
        if args.id.is_none() && io::stdin().is_terminal() {
            return Err(
                err!(Usage, "there is nothing to look up").hint("give an id, as in `skillhold graph query CWE-78`")
            );
        }
        let envelope = auditor::answer_kgcs(cx, &routing::piped()?, &args.resolve());
        terminal.stream(&envelope);
        return Ok(envelope.data().err().map_or(envelope.trouble(), |error| terminal.fail(error, None)));
    };
    let envelope = auditor::explain_risk(cx, id, &args.resolve())?;
    Ok(terminal
        .envelope(&envelope, |answer| terminal.say(|page| print::chain::answer(page, answer, &envelope, verbose))))
}
