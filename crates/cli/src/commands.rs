//! Hands each command to its use case, and its answer to the terminal.

use std::path::Path;

use serde_json::json;
use skillhold_app::advice::advice;
use skillhold_app::context::{Approval, Context, Ui, Unattended};
use skillhold_app::installer::{self, AddOptions, AdoptOptions, Against, PlanReport};
use skillhold_app::router::{self, Router};
use skillhold_app::verifier::{self, LiveOptions, VerifyOptions, VerifyOutcome};
use skillhold_app::{inventory, learner, storage};
use skillhold_install::Problem;
use skillhold_install::connection::Guard;
use skillhold_model::trigger_tests::Expectation;
use skillhold_model::{Code, ErrorClass, Result};

use crate::args::{AddArgs, ChangeArgs, Cli, Command, FindArgs, ModelCommand, NamedArgs, SwitchArgs, VerifyArgs};
use crate::authoring::Authoring;
use crate::terminal::Terminal;
use crate::{discovery, environment, evolve, man, permits, print, risk, routing, serving, teach};

/// Runs the command. `Ok` holds the trouble that it found, if any.
pub(crate) fn run(cli: &Cli, terminal: &Terminal) -> Result<Option<ErrorClass>> {
    let settings = environment::settings(cli)?;
    let cx = &Context::new(settings.clone(), terminal);
    let scope = cx.scope();
    let verbose = cli.global.verbose;
    let authoring = Authoring { cx, terminal, verbose };
    let options = |change: &ChangeArgs| change.resolve(cli.global.yes);
    let report = |report: PlanReport| {
        terminal.conclude(&report, scope);
        report.trouble()
    };
    let toggle = |SwitchArgs { skills, local }: &SwitchArgs, enabled| {
        installer::set_enabled(cx, &skills.names, enabled, *local, options(&skills.change))
    };
    let reroute =
        |NamedArgs { names, change }: &NamedArgs, routed| installer::set_routed(cx, names, routed, options(change));

    Ok(match &cli.command {
        Command::Summary => {
            let summary = inventory::summary(cx)?;
            terminal.answer(&summary, |page| print::summary(page, &summary, scope));
            None
        }
        Command::Discover(args) => discovery::discover(cx, args, &cli.global, terminal)?,
        Command::Add(AddArgs { source, skills, list: true, .. }) => {
            let listing = installer::list_source(cx, source, skills)?;
            terminal.answer(&listing, |page| print::offered(page, &listing, verbose));
            terminal.problems(&listing.problems);
            listing.trouble()
        }
        Command::Add(args) => {
            let add = AddOptions {
                source: args.source.clone(),
                skills: args.skills.clone(),
                plugins: args.plugins.clone(),
                groups: args.groups.clone(),
                vendor: args.vendor,
                writes_ignore_rules: args.gitignore,
                no_deps: args.no_deps,
                hosts: args.hosts.resolve()?,
                rename: args.rename.clone(),
                copy: args.copy,
                routed: args.routed,
                verify: args.verify.then(|| args.timeout.limit()),
            };
            report(installer::add(cx, &add, options(&args.change))?)
        }
        Command::Sync { locked, gitignore, change } => {
            report(installer::sync(cx, *locked, *gitignore, options(change))?)
        }
        Command::Update { names, change } => report(installer::update(cx, names, options(change))?),
        Command::Remove { skills: NamedArgs { names, change }, hosts } => {
            report(installer::remove(cx, names, &hosts.resolve()?, options(change))?)
        }
        Command::Enable(skills) => report(toggle(skills, true)?),
        Command::Disable(skills) => report(toggle(skills, false)?),
        Command::Route(skills) => report(reroute(skills, true)?),
        Command::Unroute(skills) => report(reroute(skills, false)?),
        Command::Connect { git: true, change, .. } => report(installer::connect_git(cx, true, options(change))?),
        Command::Disconnect { git: true, change, .. } => report(installer::connect_git(cx, false, options(change))?),
        Command::Adopt { names, sources, hosts, change } => {
            let adopt = AdoptOptions { names: names.clone(), sources: sources.clone(), hosts: hosts.resolve()? };
            report(installer::adopt(cx, &adopt, options(change))?)
        }
        Command::Connect { hosts, url, no_guard, change, .. } => {
            let team = url.as_deref().map(str::parse).transpose()?;
            report(installer::connect(cx, &hosts.resolve()?, team, Guard::unless(*no_guard), options(change))?)
        }
        Command::Disconnect { hosts, change, .. } => {
            report(installer::disconnect(cx, &hosts.resolve()?, options(change))?)
        }
        Command::Restore(NamedArgs { names, change }) => report(installer::restore(cx, names, options(change))?),
        Command::Patch { skills, drop } => report(installer::patch(cx, &skills.names, *drop, options(&skills.change))?),
        Command::Undo(change) => report(learner::undo(cx, options(change))?),
        Command::Redo(change) => report(learner::redo(cx, options(change))?),
        Command::Import { hosts, change } => report(installer::import(cx, &hosts.resolve()?, options(change))?),
        Command::Gc { older_than, consent } => report(storage::gc(cx, *older_than, consent.approval(cli.global.yes))?),
        Command::Recover { save } => {
            let recovered = storage::recover(cx, save.as_deref())?;
            terminal.answer(&recovered, |page| print::recovered(page, &recovered));
            None
        }

        Command::Find(args) => find(cx, args, &settings.cwd, verbose, terminal)?,
        Command::Show { name, file } => {
            terminal.envelope(&Router::new(cx)?.show(name, file.as_deref(), None), |skill| {
                match (&skill.content, &skill.path) {
                    (Some(content), _) => terminal.quote(content),
                    (None, Some(path)) => terminal.pipe(path),
                    (None, None) => {}
                }
                terminal.aside(|page| print::router::whereabouts(page, skill));
            })
        }
        Command::Model(ModelCommand::Fetch { model, from }) => {
            let model = router::fetch_model(cx, *model, from.as_deref(), environment::model_hub().as_deref())?;
            terminal.answer(&model, |page| print::router::fetched(page, &model, scope));
            None
        }
        Command::Index => {
            let index = Router::new(cx)?.index()?;
            terminal.answer(&index, |page| print::router::indexed(page, &index));
            index.trouble()
        }
        Command::Eval(args) => {
            let found = router::evaluate(cx, &args.resolve())?;
            terminal.answer(&found, |page| print::router::evaluation(page, &found, verbose));
            terminal.problems(&found.problems);
            terminal.hints(found.degradation.iter().filter_map(advice));
            found.trouble()
        }
        Command::Usage(args) => crate::usage::usage(cx, args, &cli.global, terminal)?,
        Command::Teach(args) => teach::teach(cx, args, &cli.global, terminal)?,
        Command::Feedback(args) => evolve::feedback(cx, args, terminal)?,
        Command::Evolve(command) => evolve::evolve(cx, command, &cli.global, terminal)?,
        // One that starts a script exits with that script's code, so `main` has taken it.
        Command::Run(args) => permits::background(cx, args, terminal)?,
        Command::Permit(command) => permits::permit(cx, command, cli, terminal)?,
        Command::Audit(args) => risk::audit(cx, args, verbose, terminal)?,
        Command::Graph(command) => risk::graph(cx, command, &cli.global, terminal)?,
        Command::New(args) => authoring.new_skill(args)?,
        Command::Check(args) => authoring.check(args)?,
        Command::Bundle(command) => authoring.bundle(command)?,
        Command::Pack(args) => authoring.pack(args)?,
        Command::Sign(args) => authoring.sign(args)?,
        Command::Ui(args) => serving::ui(settings, args, terminal).map(|()| None)?,
        Command::Serve(args) => serving::serve(settings, args, terminal).map(|()| None)?,
        Command::Token(command) => serving::token(cx, command, terminal).map(|()| None)?,
        Command::Hook { host, .. } if host == "git" => {
            let lines = installer::after_checkout(&Context::new(settings, &Unattended))?;
            terminal.complain(|page| lines.iter().for_each(|line| page.line([format!("skillhold: {line}")])));
            None
        }
        Command::Hook { host, .. } => {
            routing::hook(settings, host, cli.global.directory.is_none())?
                .iter()
                .for_each(|reply| terminal.quote(&format!("{reply}\n")));
            None
        }

        Command::Verify(args) => verify(cx, args, cli.global.yes, terminal)?,
        Command::Confirm { names, hosts } => {
            let receipts = installer::confirm(cx, names, &hosts.resolve()?)?;
            terminal.answer(&keyed("receipts", &receipts), |page| print::confirmed(page, &receipts));
            None
        }
        Command::Doctor { apparmor_profile: true, .. } => {
            let profile = verifier::apparmor_profile(cx);
            terminal.answer(&keyed("profile", &profile), |page| profile.lines().for_each(|line| page.line([line])));
            None
        }
        Command::Doctor { hosts, timeout, .. } => {
            let checkup = verifier::doctor(cx, &hosts.resolve()?, timeout.limit())?;
            terminal.answer(&checkup, |page| print::checkup(page, &checkup, verbose));
            checkup.trouble()
        }

        Command::List { hosts, tree } => {
            let hosts = hosts.resolve()?;
            let skills = inventory::list(cx, &hosts)?;
            let unmanaged = if hosts.is_empty() {
                inventory::unmanaged(cx, skills.iter().map(|skill| &skill.name))?
            } else {
                Vec::new()
            };
            let answer = SkillList { drift: None, skills: &skills, unmanaged: &unmanaged };
            terminal.answer(&answer, |page| {
                match *tree && !skills.is_empty() {
                    true => print::packages::tree(page, &skills),
                    false => print::list(page, &skills, &hosts, scope, verbose),
                }
                print::unmanaged(page, &unmanaged, scope, verbose);
            });
            None
        }
        Command::Status { names } => {
            let skills = inventory::status(cx, names)?;
            let drift = skills.iter().any(|skill| skill.state.is_drift());
            let unmanaged = if names.is_empty() {
                inventory::unmanaged(cx, skills.iter().map(|skill| &skill.name))?
            } else {
                Vec::new()
            };
            terminal.answer(&SkillList { drift: Some(drift), skills: &skills, unmanaged: &unmanaged }, |page| {
                print::status(page, &skills, scope, verbose);
                print::unmanaged(page, &unmanaged, scope, verbose);
            });
            drift.then_some(ErrorClass::Finding)
        }
        Command::Outdated { names, markdown } => {
            let found = installer::outdated(cx, names, *markdown)?;
            terminal.answer(&found, |page| match markdown {
                true => print::updates::markdown(page, &found),
                false => print::updates::outdated(page, &found, scope),
            });
            terminal.problems(&found.problems);
            worst(&found.problems).or((!found.skills.is_empty()).then_some(ErrorClass::Finding))
        }
        Command::Diff { names, upstream, exit_code } => {
            let found = installer::diff(cx, names, if *upstream { Against::Upstream } else { Against::LocalEdits })?;
            terminal.answer(&found, |page| print::diff(page, &found.skills));
            terminal.problems(&found.problems);
            worst(&found.problems).or((*exit_code && !found.skills.is_empty()).then_some(ErrorClass::Finding))
        }
        Command::Log { id: Some(id), save: Some(folder) } => {
            let saved = installer::save_displaced(cx, *id, folder)?;
            terminal.answer(&keyed("saved", &saved), |page| print::saved(page, &saved));
            None
        }
        Command::Log { id, .. } => {
            let log = learner::log(cx, *id)?;
            terminal.answer(&log, |page| print::log(page, &log, verbose || id.is_some()));
            None
        }
        Command::Receipts { names, hosts, all } => {
            let receipts = inventory::stored_receipts(cx, names, &hosts.resolve()?, *all)?;
            let documents: Vec<_> = receipts.iter().map(|receipt| &receipt.json).collect();
            terminal.answer(&keyed("receipts", &documents), |page| print::receipts(page, &receipts));
            None
        }
        Command::Hosts => {
            let (hosts, targets) = inventory::hosts(cx)?;
            terminal
                .answer(&json!({ "hosts": hosts, "targets": targets }), |page| print::hosts(page, &hosts, &targets));
            None
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut crate::args::help::program(), "skillhold", &mut script);
            let script = String::from_utf8_lossy(&script);
            terminal.answer(&keyed("script", &script), |page| page.verbatim(&script));
            None
        }
        Command::Man { words } => {
            let pages = man::pages(words)?;
            terminal.answer(&pages, |page| page.verbatim(&pages.first));
            None
        }
    })
}

fn find(
    cx: &Context<'_>,
    args: &FindArgs,
    cwd: &Path,
    verbose: bool,
    terminal: &Terminal,
) -> Result<Option<ErrorClass>> {
    if let Some(file) = &args.batch {
        let file = (file != Path::new("-")).then(|| cwd.join(file));
        return routing::batch(cx, file.as_deref(), &args.resolve(), terminal).map(|()| None);
    }
    let request = if args.request == ["-"] {
        String::from_utf8_lossy(&routing::piped()?).into_owned()
    } else {
        args.request.join(" ")
    };
    let answer = Router::new(cx)?.find(&request, &args.resolve());
    Ok(terminal.envelope(&answer, |found| {
        terminal.say(|page| print::router::found(page, found, answer.confidence(), verbose));
        let elsewhere = "`skillhold discover` with the same words searches published skills";
        terminal.hints(found.matches.is_empty().then(|| elsewhere.to_owned()));
    }))
}

fn verify(cx: &Context<'_>, args: &VerifyArgs, yes: bool, terminal: &Terminal) -> Result<Option<ErrorClass>> {
    let expect = args.expect.as_deref().map(|pattern| Expectation::pattern(pattern, Code::Usage)).transpose()?;
    let live = LiveOptions {
        triggers: args.triggers.clone(),
        near_misses: args.near_misses.clone(),
        expect,
        model: args.model.clone(),
    };
    let names = args.names.clone();
    let hosts = args.hosts.resolve()?;
    let timeout = args.timeout.limit();
    let approval = match (args.dry_run, yes) {
        (true, _) => Approval::DryRun,
        (_, true) => Approval::Yes,
        _ => Approval::Ask,
    };
    let found = installer::verify_names_or_folders(
        cx,
        VerifyOptions { names, hosts, live: args.live.then_some(live), timeout },
        approval,
    )?;
    terminal.verified(&found, cx.scope());
    let goal = if args.live && !args.dry_run { VerifyOutcome::Verified } else { VerifyOutcome::Loaded };
    let trouble = found.trouble(args.strict.then_some(goal));
    if trouble != found.trouble(None) {
        let goal = if goal == VerifyOutcome::Verified { "verified" } else { "loaded" };
        terminal.notice(&format!("`--strict` fails this, since it asks for skills and for each to be {goal}"));
    }
    Ok(trouble)
}

#[derive(serde::Serialize)]
struct SkillList<'a, T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    drift: Option<bool>,
    skills: &'a [T],
    unmanaged: &'a [inventory::UnmanagedSkill],
}

/// A JSON object with one key.
fn keyed<'a, T>(key: &'a str, value: &'a T) -> std::collections::BTreeMap<&'a str, &'a T> {
    [(key, value)].into()
}

/// To a command that only looks, a skill that its source no longer has is a finding.
fn worst(problems: &[Problem]) -> Option<ErrorClass> {
    let class = |problem: &Problem| Some(problem.error.class()).filter(|class| *class >= ErrorClass::Blocked);
    problems.iter().map(|problem| class(problem).unwrap_or(ErrorClass::Finding)).max()
}
