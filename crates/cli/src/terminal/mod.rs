//! The three streams: answers and plans go to standard output; progress, questions and problems
//! to standard error.

mod picker;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use clap::ColorChoice;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use skillhold_app::advice::advice;
use skillhold_app::context::{ConsentAnswer, ConsentQuestion, LiveCost, OfferedSkill, Ui};
use skillhold_app::discovery::DiscoveredSkill;
use skillhold_app::installer::{PlanOutcome, PlanReport};
use skillhold_app::verifier::Verification;
use skillhold_evolve::{HypothesisReport, RevisionDiff, RevisionEntry, TeachingPlan};
use skillhold_install::{Plan, Problem, Progress, Scope, ScopeKind};
use skillhold_model::envelope::{Envelope, Uuid};
use skillhold_model::receipt::Receipt;
use skillhold_model::{Error, ErrorClass, Result, err};
use skillhold_permit::Term;

use crate::args::Global;
use crate::print::{self, Page};

/// In a log, work gets a line of progress only when it has gone on for this long.
const LOG_PROGRESS_EVERY: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(crate) struct Terminal {
    json: bool,
    quiet: bool,
    verbose: bool,
    yes: bool,
    spinner: Mutex<Option<ProgressBar>>,
    last_logged: Mutex<Instant>,
    /// Why an answer could not be written.
    lost_output: OnceLock<io::Error>,
}

fn write_json(document: &impl Serialize) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(64 * 1024, io::stdout().lock());
    serde_json::to_writer(&mut out, document)?;
    writeln!(out)?;
    out.flush()
}

/// The two shapes of an error in JSON.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Form {
    Plain,
    Envelope,
}

impl Form {
    /// The form for the command called `command`, if it prints an error as JSON.
    pub(crate) fn of(command: &str, json: bool, batch: bool) -> Option<Self> {
        match command {
            "hook" => None,
            "discover" | "find" | "show" | "run" | "audit" | "graph" | "feedback" => {
                (json || batch).then_some(Self::Envelope)
            }
            _ => json.then_some(Self::Plain),
        }
    }

    pub(crate) fn write(self, error: &Error) -> io::Result<()> {
        match self {
            Self::Plain => write_json(&serde_json::json!({ "error": error })),
            Self::Envelope => write_json(&Envelope::<()>::failed(Uuid::new_v4(), error.clone())),
        }
    }
}

impl Terminal {
    pub(crate) fn new(global: &Global) -> Self {
        match global.color {
            ColorChoice::Auto => {}
            ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
            ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
        }
        let Global { json, quiet, verbose, yes, .. } = *global;
        let last_logged = Mutex::new(Instant::now());
        Self { json, quiet, verbose, yes, spinner: Mutex::new(None), last_logged, lost_output: OnceLock::new() }
    }

    /// Prints what a command found: `document` under `--json`, else what `text` writes.
    pub(crate) fn answer(&self, document: &impl Serialize, text: impl FnOnce(&mut Page)) {
        self.stop_spinner();
        if self.json { self.check(write_json(document)) } else { self.say(text) }
    }

    /// Prints an envelope under `--json`. Else it prints the error, or lets `text` print the data.
    pub(crate) fn envelope<T: Serialize>(&self, envelope: &Envelope<T>, text: impl FnOnce(&T)) -> Option<ErrorClass> {
        if self.json {
            self.stream(envelope);
        }
        match envelope.data() {
            Err(error) => self.complain(|page| print::error(page, "error", error)),
            Ok(data) if !self.json => text(data),
            Ok(_) => {}
        }
        self.hints(envelope.degradation().iter().filter_map(advice));
        envelope.trouble()
    }

    pub(crate) fn hints(&self, hints: impl IntoIterator<Item = String>) {
        self.aside(|page| hints.into_iter().for_each(|hint| print::hint(page, &hint)));
    }

    /// Says something beside the answer, unless asked to be quiet.
    pub(crate) fn aside(&self, text: impl FnOnce(&mut Page)) {
        if !self.quiet && !self.json {
            self.complain(text);
        }
    }

    /// Prints one line of JSON. Returns whether anyone still reads.
    pub(crate) fn stream(&self, document: &impl Serialize) -> bool {
        self.stop_spinner();
        self.check(write_json(document));
        self.lost_output.get().is_none()
    }

    /// Prints text that is not ours: to a pipe as it is, and to a terminal with nothing that could drive it.
    pub(crate) fn quote(&self, text: &str) {
        let mut out = io::stdout().lock();
        if out.is_terminal() {
            return self.say(|page| text.lines().for_each(|line| page.line([line])));
        }
        self.check(out.write_all(text.as_bytes()).and_then(|()| out.flush()));
    }

    /// Copies a file that is not text to standard output, unless that is a terminal.
    pub(crate) fn pipe(&self, path: &std::path::Path) {
        let mut out = io::stdout().lock();
        if !out.is_terminal() {
            self.check(
                fs_err::File::open(path).and_then(|mut file| io::copy(&mut file, &mut out)).and_then(|_| out.flush()),
            );
        }
    }

    pub(crate) fn problems(&self, problems: &[Problem]) {
        self.complain(|page| print::problems(page, problems, self.verbose));
    }

    /// Says how a plan ended.
    pub(crate) fn conclude(&self, report: &PlanReport, scope: &Scope) {
        self.conclude_as(report, report, scope);
    }

    /// The same, with `document` as the answer under `--json`.
    pub(crate) fn conclude_as(&self, document: &impl Serialize, report: &PlanReport, scope: &Scope) {
        if let Some(found) =
            report.verification.as_ref().filter(|_| !self.json && (!self.quiet || report.error.is_some()))
        {
            self.say(|page| print::verification(page, found, scope, self.verbose));
        }
        if !self.quiet || self.json {
            self.answer(document, |page| print::verdict(page, report, scope));
        }
        let is_listed = |error: &&Error| report.plan.problems.iter().any(|problem| problem.error == **error);
        if let Some(error) = report.error.as_ref().filter(|error| !is_listed(error)) {
            self.complain(|page| print::error(page, "error", error));
        }
        if self.quiet && !self.json && report.outcome == PlanOutcome::DryRun {
            self.say(|page| page.line([report.plan.digest_sha256.to_string()]));
        }
    }

    /// Says what `verify` found.
    pub(crate) fn verified(&self, found: &Verification, scope: &Scope) {
        #[derive(Serialize)]
        struct Answer<'a> {
            receipts: &'a [Receipt],
            #[serde(flatten)]
            found: &'a Verification,
        }
        self.answer(&Answer { receipts: &found.receipts, found }, |page| {
            print::verification(page, found, scope, self.verbose)
        });
        self.problems(&found.problems);
        found.error.iter().for_each(|error| self.complain(|page| print::error(page, "error", error)));
    }

    /// `form` is how the command's standard output tells of an error, if it does.
    pub(crate) fn fail(&self, error: &Error, form: Option<Form>) -> Option<ErrorClass> {
        self.complain(|page| print::error(page, "error", error));
        form.into_iter().for_each(|form| self.check(form.write(error)));
        Some(error.class())
    }

    /// An answer that was lost is a failure. A reader that has seen enough is not.
    pub(crate) fn finish(&self) -> Option<ErrorClass> {
        self.stop_spinner();
        let cause = self.lost_output.get().filter(|cause| cause.kind() != io::ErrorKind::BrokenPipe)?;
        let error = err!(Io, "standard output could not be written: {cause}");
        self.complain(|page| print::error(page, "error", &error));
        Some(ErrorClass::Failed)
    }

    pub(crate) fn say(&self, text: impl FnOnce(&mut Page)) {
        self.stop_spinner();
        let page = Page::written_by(columns(terminal_size::terminal_size_of(io::stdout())), text);
        let mut out = anstream::stdout().lock();
        self.check(out.write_all(page.as_bytes()).and_then(|()| out.flush()));
    }

    pub(crate) fn complain(&self, text: impl FnOnce(&mut Page)) {
        self.stop_spinner();
        // There is nowhere left to report that standard error is gone.
        anstream::stderr()
            .write_all(Page::written_by(columns(terminal_size::terminal_size_of(io::stderr())), text).as_bytes())
            .ok();
    }

    /// Whether a person sees the answer, and can go on from it.
    pub(crate) fn can_browse(&self) -> bool {
        self.is_interactive() && io::stdout().is_terminal() && !self.json
    }

    /// The match that the person wants to see, with its place, or `None` when they leave. The cursor starts at `from`.
    pub(crate) fn pick_discovered<'s>(
        &self,
        skills: &'s [DiscoveredSkill],
        from: usize,
    ) -> Result<Option<(usize, &'s DiscoveredSkill)>> {
        let at = picker::pick_discovered(skills, from, columns(terminal_size::terminal_size_of(io::stderr())))?;
        Ok(at.and_then(|at| Some((at, skills.get(at)?))))
    }

    /// Whoever is about to be asked sees the plan, wherever the answer goes.
    fn show_plan(&self, text: impl FnOnce(&mut Page)) {
        let will_ask = self.is_interactive() && !self.yes;
        if will_ask && (self.json || !io::stdout().is_terminal()) {
            self.complain(text);
        } else if will_ask || !(self.json || self.quiet) {
            self.say(text);
        }
    }

    /// The line that the person types, in lower case.
    fn ask(&self, question: &str) -> Result<String> {
        self.complain(|page| page.verbatim(&format!("{} ", print::escape(question))));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        Ok(answer.trim().to_lowercase())
    }

    fn check(&self, written: io::Result<()>) {
        if let Err(cause) = written {
            self.lost_output.get_or_init(|| cause);
        }
    }

    fn stop_spinner(&self) {
        if let Some(spinner) = self.spinner.lock().ok().and_then(|mut spinner| spinner.take()) {
            spinner.finish_and_clear();
        }
    }
}

fn columns(size: Option<(terminal_size::Width, terminal_size::Height)>) -> Option<usize> {
    size.map(|(width, _)| usize::from(width.0))
}

impl Progress for Terminal {
    fn working(&self, message: &str) {
        if self.quiet {
            return;
        }
        if !io::stderr().is_terminal() {
            let Ok(mut last) = self.last_logged.lock() else { return };
            if last.elapsed() >= LOG_PROGRESS_EVERY {
                *last = Instant::now();
                self.complain(|page| page.line([message]));
            }
        } else if let Ok(mut spinner) = self.spinner.lock() {
            // It turns only when there is news, so that it never draws over git's password prompt.
            let spinner = spinner.get_or_insert_with(|| {
                let style = ProgressStyle::with_template("{spinner} {wide_msg}");
                ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
            });
            spinner.set_message(print::escape(message).into_owned());
            spinner.tick();
        }
    }

    fn waiting_for(&self, what: &str) {
        if !self.quiet {
            self.complain(|page| page.line([format!("Waiting for {what}")]));
        }
    }
}

impl Ui for Terminal {
    fn is_interactive(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    fn notice(&self, message: &str) {
        self.complain(|page| print::warning(page, message));
    }

    fn present(&self, plan: &Plan) {
        self.show_plan(|page| print::plan(page, plan, self.verbose));
        self.problems(&plan.problems);
    }

    fn present_teaching(&self, plan: &TeachingPlan) {
        self.show_plan(|page| print::teaching::plan(page, plan, self.verbose));
    }

    fn present_cost(&self, cost: &LiveCost) {
        self.complain(|page| print::cost(page, cost));
    }

    fn confirm(&self, question: &str) -> Result<bool> {
        Ok(matches!(self.ask(&format!("{question} [y/N]"))?.as_str(), "y" | "yes"))
    }

    fn present_hypothesis(&self, report: &HypothesisReport) {
        self.complain(|page| print::experiments::case(page, report, self.verbose));
    }

    fn present_rewound(&self, diff: &RevisionDiff) {
        if !self.json || self.is_interactive() {
            self.complain(|page| print::experiments::diff(page, diff, self.verbose));
        }
    }

    fn present_entries(&self, entries: &[RevisionEntry]) {
        if !self.json || self.is_interactive() {
            self.complain(|page| print::experiments::entries(page, entries));
        }
    }

    fn consent(&self, question: &ConsentQuestion) -> Result<ConsentAnswer> {
        self.complain(|page| print::permits::question(page, question));
        let otherwise = if question.changes.is_empty() { "run without" } else { "discard them" };
        let choices = if question.can_keep { "[o]nce, for an [h]our, [a]lways" } else { "[o]nce" };
        loop {
            let typed = self.ask(&format!("Allow that? {choices}, or [N]o and {otherwise}:"))?;
            let typed = if matches!(typed.as_str(), "y" | "yes") { "once" } else { &typed };
            if let Some((_, answer)) = question.answers().find(|(name, _)| name.starts_with(typed)) {
                return Ok(answer);
            }
        }
    }

    fn confirm_grant(&self, question: &ConsentQuestion, term: Term, reach: ScopeKind) -> Result<bool> {
        self.complain(|page| print::permits::grant(page, question, term, reach));
        self.confirm("Grant that?")
    }

    fn pick(&self, skills: &[OfferedSkill]) -> Result<Vec<usize>> {
        self.stop_spinner();
        picker::pick(skills, columns(terminal_size::terminal_size_of(io::stderr())))
    }
}
