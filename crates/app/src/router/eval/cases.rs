//! Gathers labelled requests from files, from skills in folders, and from the installed skills.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use skillhold_install::{Package, Problem};
use skillhold_model::trigger_tests::{FILES, TriggerTests};
use skillhold_model::{Code, Error, RelPath, Result, SKILL_MD, SkillName, err, json};
use skillhold_route::scoreboard::Label;
use skillhold_store::Folder;

use crate::context::Context;
use crate::router::Router;
use crate::router::find::{self, read_requests};
use crate::sources::read_catalog;

const LINE_SHAPE: &str = r#"each line is `{"query": "…", "relevant": ["NAME"]}`, with `[]` where no skill fits"#;

#[derive(Debug, Default)]
pub(super) struct Cases {
    pub requests: Vec<(String, Label)>,
    /// The skills whose tests name a share that must pass.
    pub pass_rates: BTreeMap<SkillName, f64>,
    /// Skills in folders, which are ranked as if they were installed.
    pub drafts: BTreeMap<SkillName, Arc<Folder>>,
    pub problems: Vec<Problem>,
}

impl Cases {
    /// Adds what is at `path`. `skill` is whose tests a file holds, where it does not say.
    pub(super) fn read(&mut self, cx: &Context<'_>, typed: &Path, skill: Option<&SkillName>) -> Result<()> {
        let path = cx.settings.cwd.join(typed);
        if !path.exists() {
            return Err(err!(NotFound, "there is no file or folder `{}`", typed.display()));
        }
        if path.is_dir() || path.ends_with(SKILL_MD) {
            for name in self.add_drafts(cx, &path)? {
                let folder = self.drafts.get(&name).cloned().unwrap_or_default();
                self.add_own_tests(&name, |file| folder.bytes(file));
            }
            return Ok(());
        }
        self.read_file(cx, &path, skill)
            .map_err(|error| Error { file: error.file.clone().or(Some(typed.display().to_string())), ..error })
    }

    fn read_file(&mut self, cx: &Context<'_>, path: &Path, skill: Option<&SkillName>) -> Result<()> {
        let text = read_requests(cx, path, Code::BadTests)?;
        let records = json::records(&text);
        let first =
            records.first().and_then(|(_, record)| json::parse::<Value>(record.as_bytes(), Code::BadTests).ok());
        if path.extension().is_some_and(|end| end == "jsonl")
            || first.as_ref().is_some_and(|first| first.get("relevant").is_some())
        {
            return records
                .into_iter()
                .try_for_each(|(line, record)| self.add_line(record).map_err(|error| error.at_line(line)));
        }
        let above = |file: &&str| path.ancestors().nth(file.split('/').count());
        let mut beside = FILES.iter().filter(|file| path.ends_with(file)).filter_map(above);
        let name = match (skill, beside.find(|folder| folder.join(SKILL_MD).is_file())) {
            (Some(name), _) => Some(name.clone()),
            (None, Some(folder)) => self.add_drafts(cx, &folder.join(SKILL_MD))?.into_iter().next(),
            (None, None) => None,
        };
        let mut tests = TriggerTests::default();
        tests.read(text.as_bytes(), name.as_ref().map(SkillName::as_str)).map_err(|error| match first {
            None if !text.trim_start().starts_with(['[', '{']) => error.hint(format!("use JSON Lines: {LINE_SHAPE}")),
            _ => error,
        })?;
        let name = name.map(Ok).or(tests.skill.as_deref().map(SkillName::from_words)).transpose()?;
        let unowned =
            || err!(BadTests, "it does not say whose tests these are").hint("name the skill with `--skill NAME`");
        self.add_tests(&name.ok_or_else(unowned)?, tests)
    }

    fn add_line(&mut self, line: &str) -> Result<()> {
        #[derive(Deserialize)]
        struct Line {
            query: String,
            relevant: Names,
        }
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "`relevant` must be a list of names")]
        enum Names {
            Many(Vec<String>),
            One(String),
        }
        let Line { query, relevant } =
            json::parse(line.as_bytes(), Code::BadTests).map_err(|error| error.hint(LINE_SHAPE))?;
        let names = match relevant {
            Names::Many(names) => names,
            Names::One(name) => vec![name],
        };
        let names: Vec<_> = names.iter().map(|name| SkillName::from_words(name)).collect::<Result<_>>()?;
        self.add(query, if names.is_empty() { Label::Nothing } else { Label::Any(names) })
    }

    fn add(&mut self, query: String, label: Label) -> Result<()> {
        find::check(&query)?;
        self.requests.push((query, label));
        Ok(())
    }

    fn add_tests(&mut self, name: &SkillName, tests: TriggerTests) -> Result<()> {
        self.pass_rates.extend(tests.pass_rate.map(|rate| (name.clone(), rate)));
        tests.fitting.into_iter().try_for_each(|case| self.add(case.prompt, Label::Any(vec![name.clone()])))?;
        tests.near_misses.into_iter().try_for_each(|prompt| self.add(prompt, Label::Not(name.clone())))
    }

    /// A skill whose tests cannot be read does not stop the others.
    fn add_own_tests(&mut self, name: &SkillName, read: impl Fn(&str) -> Option<Result<Vec<u8>>>) {
        if let Err(error) = TriggerTests::of_skill(name.as_str(), read).and_then(|tests| self.add_tests(name, tests)) {
            self.problems.push(Problem::with(name, error));
        }
    }

    pub(super) fn read_installed(&mut self, router: &mut Router<'_>, only: Option<&SkillName>) -> Result<()> {
        for name in only.map_or_else(|| router.ranker.names("", usize::MAX), |name| Ok(vec![name.clone()]))? {
            let skill = router.served(name.as_str())?;
            let listed = |file: &str| skill.files().map(|(path, ..)| path).find(|path| path.as_str() == file).cloned();
            self.add_own_tests(&name, |file| listed(file).map(|path: RelPath| skill.read(&path)));
        }
        Ok(())
    }

    /// Takes the skills under `path` as drafts, and returns their names.
    fn add_drafts(&mut self, cx: &Context<'_>, path: &Path) -> Result<Vec<SkillName>> {
        let (catalog, _) = read_catalog(cx, &cx.open_to_read()?, &path.to_string_lossy(), &[])?;
        let chosen: Vec<_> = catalog.skills().map(|skill| (skill, &skill.name)).collect();
        self.problems.extend(catalog.problems.iter().cloned());
        let mut names = Vec::new();
        for ((_, name), package) in chosen.iter().zip(catalog.packages(&chosen)?) {
            match package {
                Ok(Package { installed, .. }) => {
                    self.drafts.insert((*name).clone(), installed);
                    names.push((*name).clone());
                }
                Err(error) => self.problems.push(Problem::with(name, error)),
            }
        }
        Ok(names)
    }
}
