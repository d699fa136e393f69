//! `discover`, and at a terminal the way from a match to its install.

use skillhold_app::context::{Approval, Context, Ui};
use skillhold_app::discovery::{self, DiscoveredSkill, Discovery};
use skillhold_app::installer::{self, AddOptions, ChangeOptions, PlanReport};
use skillhold_install::{Hosts, PlanOptions};
use skillhold_model::{Code, ErrorClass, Result};

use crate::args::{DiscoverArgs, Global};
use crate::print;
use crate::terminal::Terminal;

pub(crate) fn discover(
    cx: &Context<'_>,
    args: &DiscoverArgs,
    global: &Global,
    terminal: &Terminal,
) -> Result<Option<ErrorClass>> {
    let hosts = args.hosts.resolve()?;
    let answer = discovery::discover(cx, &args.request.join(" "), &args.resolve());
    let trouble = terminal.envelope(&answer, |found| {
        terminal.say(|page| print::discovery::found(page, found, global.verbose));
        terminal.complain(|page| print::discovery::troubles(page, found));
    });
    let Some(Discovery { matches, .. }) = answer.data().ok().filter(|_| terminal.can_browse()) else {
        return Ok(trouble);
    };
    let approval = if global.yes { Approval::Yes } else { Approval::Ask };
    let mut cursor = 0;
    while let Some((at, skill)) = terminal.pick_discovered(matches, cursor)? {
        cursor = at;
        match preview_and_add(cx, skill, (&hosts, args.routed), approval, global.verbose, terminal) {
            Ok(Some(report)) if report.error.as_ref().is_none_or(|error| error.code != Code::Declined) => {
                terminal.conclude(&report, cx.scope());
                return Ok(report.trouble());
            }
            Ok(_) => {}
            // Another match may do.
            Err(error) => terminal.complain(|page| print::error(page, "error", &error)),
        }
    }
    Ok(trouble)
}

/// `None` if the person has seen enough at the preview.
fn preview_and_add(
    cx: &Context<'_>,
    skill: &DiscoveredSkill,
    (hosts, routed): (&Hosts, bool),
    approval: Approval,
    verbose: bool,
    terminal: &Terminal,
) -> Result<Option<PlanReport>> {
    let preview = discovery::preview(cx, &skill.name, &skill.source, skill.plugin)?;
    terminal.say(|page| print::discovery::preview(page, skill, &preview, verbose));
    if !terminal.confirm("Plan its install?")? {
        return Ok(None);
    }
    // A registry may have named a source that has other skills too.
    let skills = Vec::from_iter((!skill.plugin).then(|| preview.name.to_string()));
    let add =
        AddOptions { source: skill.source.clone(), skills, hosts: hosts.clone(), routed, ..AddOptions::default() };
    installer::add(cx, &add, ChangeOptions { plan: PlanOptions::default(), approval }).map(Some)
}
