//! `teach`.

use serde_json::json;
use skillhold_app::context::Context;
use skillhold_app::learner;
use skillhold_model::{ErrorClass, Result};

use crate::args::{Global, TeachArgs};
use crate::print::teaching;
use crate::terminal::Terminal;

pub(crate) fn teach(
    cx: &Context<'_>,
    args: &TeachArgs,
    global: &Global,
    terminal: &Terminal,
) -> Result<Option<ErrorClass>> {
    if args.list {
        let examples = learner::examples(cx, &args.names())?;
        terminal.answer(&json!({ "examples": examples }), |page| teaching::examples(page, &examples));
        return Ok(None);
    }
    let report = learner::teach(cx, &args.resolve(global.yes)?)?;
    terminal.answer(&report, |page| teaching::verdict(page, &report, cx.scope(), global.quiet));
    terminal.problems(&report.problems);
    report.error.iter().for_each(|error| _ = terminal.fail(error, None));
    Ok(report.trouble())
}
