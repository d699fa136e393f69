//! Hands each of the commands for authors to its use case.

use std::path::Path;

use serde_json::json;
use skillhold_app::authoring::{self, BuildOptions, CheckOptions, CheckReport, NewBundle, PackOptions, SignedSkill};
use skillhold_app::context::{Context, WriteMode};
use skillhold_author::bundle::lifecycle::LifecycleStep;
use skillhold_author::starter::DISTILLER;
use skillhold_model::{ErrorClass, Result};

use crate::args::{BundleCommand, CapabilityArgs, CheckArgs, Chosen, Format, NewArgs, PackArgs, SignArgs};
use crate::print::{authoring as print, findings};
use crate::terminal::Terminal;

pub(crate) struct Authoring<'a> {
    pub cx: &'a Context<'a>,
    pub terminal: &'a Terminal,
    pub verbose: bool,
}

impl Authoring<'_> {
    pub(crate) fn new_skill(&self, args: &NewArgs) -> Result<Option<ErrorClass>> {
        let written = authoring::new_skill(self.cx, &args.folder, &args.resolve(), args.writing.resolve())?;
        let folder = args.folder.display();
        let next = [format!(
            "write its SKILL.md and its tests; `skillhold check {folder}` and `skillhold eval {folder}` try them"
        )];
        self.terminal.answer(&written, |page| print::written(page, &written, &next, self.verbose));
        Ok(None)
    }

    pub(crate) fn check(&self, args: &CheckArgs) -> Result<Option<ErrorClass>> {
        let check = CheckOptions { hosts: args.hosts.resolve()?, ..args.judging.resolve() };
        Ok(self.checked(
            &authoring::check(self.cx, &args.paths, &check, args.fix.then(|| args.writing.resolve()))?,
            args.format,
        ))
    }

    fn checked(&self, checked: &CheckReport, format: Format) -> Option<ErrorClass> {
        match format {
            Format::Sarif => _ = self.terminal.stream(&crate::print::sarif::of_check(&checked.findings, self.cx)),
            Format::Text | Format::Json => {
                self.terminal.answer(checked, |page| findings::checked(page, checked, self.verbose))
            }
        }
        checked.trouble()
    }

    pub(crate) fn pack(&self, args: &PackArgs) -> Result<Option<ErrorClass>> {
        let pack = PackOptions {
            skills: &args.chosen.skills,
            out: args.out.as_deref(),
            site: args.site,
            url: args.url.as_deref(),
            replace: args.replace,
        };
        let packed = authoring::pack(self.cx, &args.chosen.path, &pack, args.writing.resolve())?;
        self.terminal.answer(&packed, |page| print::packed(page, &packed, self.verbose));
        Ok(None)
    }

    pub(crate) fn sign(
        &self,
        SignArgs { chosen: Chosen { path, skills }, plugin, key, writing, .. }: &SignArgs,
    ) -> Result<Option<ErrorClass>> {
        let signed = plugin.as_deref().map_or(authoring::Signed::Skills(skills), authoring::Signed::Plugin);
        let Some(key) = key else {
            let all = authoring::signatures(self.cx, path, signed)?;
            self.terminal.answer(&json!({ "skills": all }), |page| print::signatures(page, &all, self.verbose));
            return Ok(SignedSkill::trouble(&all));
        };
        let (all, written) = authoring::sign(self.cx, path, signed, key, writing.resolve())?;
        let answer = json!({ "skills": all, "mutations": written.mutations, "operation": written.operation });
        self.terminal.answer(&answer, |page| print::signed(page, &all, &written, self.verbose));
        Ok(None)
    }

    pub(crate) fn bundle(&self, command: &BundleCommand) -> Result<Option<ErrorClass>> {
        let Self { cx, terminal, verbose } = *self;
        let step = |CapabilityArgs { dir, capability, writing }: &CapabilityArgs,
                    step: &dyn Fn(String) -> LifecycleStep| {
            self.step(dir, &step(capability.clone()), writing.resolve())
        };
        match command {
            BundleCommand::New { dir, from, name, title, language, writing } => {
                let from = from.as_deref();
                let new = NewBundle { name: name.as_deref(), title: title.as_deref(), language: *language, from };
                let started = authoring::new_bundle(cx, dir, &new, writing.resolve())?;
                terminal.answer(&started, |page| print::started(page, &started, dir, verbose));
            }
            BundleCommand::Ingest { dir, files, id, writing } => {
                let ingestion = authoring::ingest(cx, dir, files, id.as_deref(), writing.resolve())?;
                terminal.answer(&ingestion, |page| print::ingested(page, &ingestion, dir, verbose));
            }
            BundleCommand::Chunks { dir, ids } => {
                let chunks = authoring::chunks(cx, dir, ids)?;
                terminal.answer(&chunks, |page| print::chunks(page, &chunks, verbose || !ids.is_empty()));
            }
            BundleCommand::Check { dir, format, judging } => {
                return Ok(self.checked(&authoring::check_bundle(cx, dir, &judging.resolve())?, *format));
            }
            BundleCommand::Evidence { dir, lexical } => {
                let evidence = authoring::evidence(cx, dir, *lexical)?;
                terminal.answer(&evidence, |page| print::evidence(page, &evidence, verbose));
            }
            BundleCommand::Build { dir, out, shape, replace, judging, writing } => {
                let build = BuildOptions { out, shape: shape.resolve(), replace: *replace, check: judging.resolve() };
                let built = authoring::build(cx, dir, &build, writing.resolve())?;
                terminal.answer(&built, |page| print::built(page, &built, verbose));
                return Ok((!built.passed).then_some(ErrorClass::Finding));
            }
            BundleCommand::Revise(args) => {
                let step = args
                    .capability
                    .clone()
                    .map_or(LifecycleStep::ReviseChanged, |name| LifecycleStep::Revise(name, args.resolve()));
                self.step(&args.dir, &step, args.writing.resolve())?;
            }
            BundleCommand::Split { target, into } => {
                step(target, &|capability| LifecycleStep::Split { capability, into: into.clone() })?
            }
            BundleCommand::Merge { dir, capabilities, into, writing } => {
                self.step(
                    dir,
                    &LifecycleStep::Merge { capabilities: capabilities.clone(), into: into.clone() },
                    writing.resolve(),
                )?;
            }
            BundleCommand::Deprecate { target, by } => {
                step(target, &|capability| LifecycleStep::Deprecate { capability, by: by.clone() })?
            }
            BundleCommand::Promote { target, gate } => {
                step(target, &|capability| LifecycleStep::Promote { capability, passed: gate.clone() })?
            }
            BundleCommand::Demote(target) => step(target, &|capability| LifecycleStep::Demote { capability })?,
            BundleCommand::Guide { out } => self.guide(out.as_deref())?,
        }
        Ok(None)
    }

    fn step(&self, dir: &Path, step: &LifecycleStep, write: WriteMode) -> Result<()> {
        let stepped = authoring::step_bundle(self.cx, dir, step, write)?;
        self.terminal.answer(&stepped, |page| print::stepped(page, &stepped, self.verbose));
        Ok(())
    }

    fn guide(&self, out: Option<&Path>) -> Result<()> {
        let (name, text) = DISTILLER;
        let Some(out) = out else {
            self.terminal.answer(&json!({ "name": name, "content": text }), |page| page.verbatim(text));
            return Ok(());
        };
        let written = authoring::write_distiller(self.cx, out, WriteMode::Really)?;
        let next = [format!("`skillhold add {}` installs it", Path::new(".").join(out).join(name).display())];
        self.terminal.answer(&written, |page| print::written(page, &written, &next, self.verbose));
        Ok(())
    }
}
