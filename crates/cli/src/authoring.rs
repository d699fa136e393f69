//! Hands each of the commands for authors to its use case.

use std::path::Path;

use serde_json::json;
use skillhold_app::author::bundle::lifecycle::Step;
use skillhold_app::author::starter::DISTILLER;
use skillhold_app::{App, Build, Check, Checked, NewBundle, Pack, Signed, Write};
use skillhold_model::{Class, Result};

use crate::args::{BundleCommand, CheckArgs, Chosen, Format, NewArgs, PackArgs, SignArgs, Target};
use crate::print::{authoring as print, findings};
use crate::terminal::Terminal;

pub(crate) struct Authoring<'a> {
    pub app: &'a App<'a>,
    pub terminal: &'a Terminal,
    pub verbose: bool,
}

impl Authoring<'_> {
    pub(crate) fn new_skill(&self, args: &NewArgs) -> Result<Option<Class>> {
        let written = self.app.new_skill(&args.folder, &args.resolve(), args.writing.resolve())?;
        let folder = args.folder.display();
        let next = [format!(
            "write its SKILL.md and its tests; `skillhold check {folder}` and `skillhold eval {folder}` try them"
        )];
        self.terminal.answer(&written, |page| print::written(page, &written, &next, self.verbose));
        Ok(None)
    }

    pub(crate) fn check(&self, args: &CheckArgs) -> Result<Option<Class>> {
        let check = Check { hosts: args.hosts.resolve()?, ..args.judging.resolve() };
        Ok(self.checked(&self.app.check(&args.paths, &check, args.fix.then(|| args.writing.resolve()))?, args.format))
    }

    fn checked(&self, checked: &Checked, format: Format) -> Option<Class> {
        match format {
            Format::Sarif => _ = self.terminal.stream(&crate::print::sarif::of_check(&checked.findings)),
            Format::Text | Format::Json => {
                self.terminal.answer(checked, |page| findings::checked(page, checked, self.verbose))
            }
        }
        checked.trouble()
    }

    pub(crate) fn pack(&self, args: &PackArgs) -> Result<Option<Class>> {
        let pack =
            Pack { skills: &args.chosen.skills, out: args.out.as_deref(), site: args.site, replace: args.replace };
        let packed = self.app.pack(&args.chosen.path, &pack, args.writing.resolve())?;
        self.terminal.answer(&packed, |page| print::packed(page, &packed, self.verbose));
        Ok(None)
    }

    pub(crate) fn sign(
        &self,
        SignArgs { chosen: Chosen { path, skills }, key, writing, .. }: &SignArgs,
    ) -> Result<Option<Class>> {
        let Some(key) = key else {
            let all = self.app.signatures(path, skills)?;
            self.terminal.answer(&json!({ "skills": all }), |page| print::signatures(page, &all, self.verbose));
            return Ok(Signed::trouble(&all));
        };
        let (all, written) = self.app.sign(path, skills, key, writing.resolve())?;
        let answer = json!({ "skills": all, "mutations": written.mutations, "operation": written.operation });
        self.terminal.answer(&answer, |page| print::signed(page, &all, &written, self.verbose));
        Ok(None)
    }

    pub(crate) fn bundle(&self, command: &BundleCommand) -> Result<Option<Class>> {
        let Self { app, terminal, verbose } = *self;
        let step = |Target { dir, capability, writing }: &Target, step: &dyn Fn(String) -> Step| {
            self.step(dir, &step(capability.clone()), writing.resolve())
        };
        match command {
            BundleCommand::New { dir, from, name, title, language, writing } => {
                let (name, title, from) = (name.as_deref(), title.as_deref(), from.as_deref());
                let new = NewBundle { name, title, language: *language, from };
                let started = app.new_bundle(dir, &new, writing.resolve())?;
                terminal.answer(&started, |page| print::started(page, &started, dir, verbose));
            }
            BundleCommand::Ingest { dir, files, id, writing } => {
                let ingestion = app.ingest(dir, files, id.as_deref(), writing.resolve())?;
                terminal.answer(&ingestion, |page| print::ingested(page, &ingestion, dir, verbose));
            }
            BundleCommand::Chunks { dir, ids } => {
                let chunks = app.chunks(dir, ids)?;
                terminal.answer(&chunks, |page| print::chunks(page, &chunks, verbose || !ids.is_empty()));
            }
            BundleCommand::Check { dir, format, judging } => {
                return Ok(self.checked(&app.check_bundle(dir, &judging.resolve())?, *format));
            }
            BundleCommand::Evidence { dir, lexical } => {
                let evidence = app.evidence(dir, *lexical)?;
                terminal.answer(&evidence, |page| print::evidence(page, &evidence, verbose));
            }
            BundleCommand::Build { dir, out, shape, replace, judging, writing } => {
                let build = Build { out, shape: shape.resolve(), replace: *replace, check: judging.resolve() };
                let built = app.build(dir, &build, writing.resolve())?;
                terminal.answer(&built, |page| print::built(page, &built, verbose));
                return Ok((!built.passed).then_some(Class::Finding));
            }
            BundleCommand::Revise(args) => {
                let step =
                    args.capability.clone().map_or(Step::ReviseChanged, |name| Step::Revise(name, args.resolve()));
                self.step(&args.dir, &step, args.writing.resolve())?;
            }
            BundleCommand::Split { target, into } => {
                step(target, &|capability| Step::Split { capability, into: into.clone() })?
            }
            BundleCommand::Merge { dir, capabilities, into, writing } => {
                self.step(
                    dir,
                    &Step::Merge { capabilities: capabilities.clone(), into: into.clone() },
                    writing.resolve(),
                )?;
            }
            BundleCommand::Deprecate { target, by } => {
                step(target, &|capability| Step::Deprecate { capability, by: by.clone() })?
            }
            BundleCommand::Promote { target, gate } => {
                step(target, &|capability| Step::Promote { capability, passed: gate.clone() })?
            }
            BundleCommand::Demote(target) => step(target, &|capability| Step::Demote { capability })?,
            BundleCommand::Guide { out } => self.guide(out.as_deref())?,
        }
        Ok(None)
    }

    fn step(&self, dir: &Path, step: &Step, write: Write) -> Result<()> {
        let stepped = self.app.step(dir, step, write)?;
        self.terminal.answer(&stepped, |page| print::stepped(page, &stepped, self.verbose));
        Ok(())
    }

    fn guide(&self, out: Option<&Path>) -> Result<()> {
        let (name, text) = DISTILLER;
        let Some(out) = out else {
            self.terminal.answer(&json!({ "name": name, "content": text }), |page| page.verbatim(text));
            return Ok(());
        };
        let written = self.app.write_distiller(out, Write::Really)?;
        let next = [format!("`skillhold add {}` installs it", Path::new(".").join(out).join(name).display())];
        self.terminal.answer(&written, |page| print::written(page, &written, &next, self.verbose));
        Ok(())
    }
}
