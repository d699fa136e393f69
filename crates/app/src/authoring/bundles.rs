//! Finding a bundle, starting one, and stepping its capabilities on.

use std::path::Path;

use serde::Serialize;
use skillhold_author::bundle::lifecycle::{LifecycleOutcome, LifecycleStep};
use skillhold_author::bundle::start::BundleTemplate;
use skillhold_author::bundle::{Bundle, BundleLanguage};
use skillhold_author::{FileTree, check};
use skillhold_install::{real_path, skill_file};
use skillhold_model::capability::BUNDLE_FILE;
use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, Result, SkillName};

use super::check::checked_bundle;
use super::publish::Publication;
use super::{CheckOptions, CheckReport, Opened, WriteMode, Written, file_name, moves, new_files, prefix, under};
use crate::App;

#[derive(Debug)]
pub struct NewBundle<'a> {
    /// With none, that of its folder.
    pub name: Option<&'a str>,
    pub title: Option<&'a str>,
    pub language: Option<BundleLanguage>,
    /// A source whose skills become its capabilities. With none, it gets one to fill in.
    pub from: Option<&'a str>,
}

#[derive(Debug, Serialize)]
pub struct LifecycleReport {
    #[serde(flatten)]
    pub outcome: LifecycleOutcome,
    #[serde(flatten)]
    pub written: Written,
}

impl App<'_> {
    /// The bundle that the folder `typed` is, or the only one that it has.
    pub(super) fn open_bundle(&self, typed: &Path) -> Result<Opened> {
        let opened = self.open_folder(typed)?;
        match check::bundles(&opened.tree).as_slice() {
            all if all.iter().any(|folder| folder.is_root()) => Ok(opened),
            [only] => self.open_folder(&Path::new(&opened.shown).join(only)),
            [] => Err(Error::new(Code::NotFound, format!("there is no {BUNDLE_FILE} in `{}`", typed.display()))
                .hint("give a bundle's folder; `skillhold bundle new DIR` starts one")),
            all => Err(Error::new(Code::Usage, format!("`{}` has several bundles", typed.display()))
                .hint(format!("name one of {}", some_of(all, 5)))),
        }
    }

    /// Starts a bundle in the folder `typed`.
    pub fn new_bundle(&self, typed: &Path, new: &NewBundle<'_>, write: WriteMode) -> Result<CheckReport> {
        let root = real_path(&self.absolute(typed));
        if root.join(BUNDLE_FILE).exists() {
            return Err(Error::new(Code::Unmanaged, format!("{} is a bundle already", typed.display()))
                .hint("name a new folder"));
        }
        let source = new.from.map(|from| self.publication(from, &[])).transpose()?;
        let mut skills = Vec::new();
        for one in source.iter().flat_map(|Publication { skills, .. }| skills) {
            skills.push((one.name.clone(), &*one.package.installed, skill_file(&one.package.installed)?));
        }
        let name = new.name.map_or_else(|| name_for(&root), str::to_owned);
        let edits = BundleTemplate { name: &name, title: new.title, language: new.language, skills }.files()?;
        let (checked, _) = checked_bundle(FileTree::default().with(&edits), &prefix(typed));
        let written = self.writer(write)?.write("bundle new", new_files(&root, typed, edits)?)?;
        Ok(CheckReport { written, ..checked }.judged(&CheckOptions::default()))
    }

    pub fn step(&self, typed: &Path, step: &LifecycleStep, write: WriteMode) -> Result<LifecycleReport> {
        let writer = self.writer(write)?;
        let Opened { shown, root, tree } = self.open_bundle(typed)?;
        let mut outcome = Bundle::read(tree).and_then(|bundle| bundle.step(step)).map_err(under(&shown))?;
        let moves = moves(&root, std::mem::take(&mut outcome.edits))?;
        let written = writer.write(&format!("bundle {}", step.command()), moves)?;
        Ok(LifecycleReport { outcome, written })
    }
}

/// The name of a bundle at `root`. In `.cangjie/capabilities`, it is the project that has one.
fn name_for(root: &Path) -> String {
    let is_telling = |name: &String| !["capabilities", ".cangjie", "bundle"].contains(&name.as_str());
    let folder = root.ancestors().map(file_name).find(is_telling).unwrap_or_default();
    SkillName::from_words(&folder.replace(['_', '.'], "-")).map_or(folder, |name| name.to_string())
}
