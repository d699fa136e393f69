//! Finding a bundle, starting one, and stepping its capabilities on.

use std::path::Path;

use serde::Serialize;
use skillhold_author::FileTree;
use skillhold_author::bundle::lifecycle::{LifecycleOutcome, LifecycleStep};
use skillhold_author::bundle::start::BundleTemplate;
use skillhold_author::bundle::{Bundle, BundleLanguage};
use skillhold_install::{real_path, skill_file};
use skillhold_model::capability::BUNDLE_FILE;
use skillhold_model::{Result, SkillName, err};

use super::check::{CheckOptions, CheckReport, checked_bundle};
use super::publish::{Publication, read_publication};
use super::{Opened, file_name, new_files, open_bundle, under};
use crate::context::{Context, WriteMode, Written, file_writer, moves, prefix};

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

/// Starts a bundle in the folder `typed`.
pub fn new_bundle(cx: &Context<'_>, typed: &Path, new: &NewBundle<'_>, write: WriteMode) -> Result<CheckReport> {
    let root = real_path(&cx.absolute(typed));
    if root.join(BUNDLE_FILE).exists() {
        return Err(err!(Unmanaged, "{} is a bundle already", typed.display()).hint("name a new folder"));
    }
    let source = new.from.map(|from| read_publication(cx, from, &[])).transpose()?;
    let mut skills = Vec::new();
    for one in source.iter().flat_map(|Publication { skills, .. }| skills) {
        skills.push((one.name.clone(), &*one.package.installed, skill_file(&one.package.installed)?));
    }
    let name = new.name.map_or_else(|| name_for(&root), str::to_owned);
    let edits = BundleTemplate { name: &name, title: new.title, language: new.language, skills }.files()?;
    let (checked, _) = checked_bundle(FileTree::default().with(&edits), &prefix(typed));
    let written = file_writer(cx, write)?.write("bundle new", new_files(&root, typed, edits)?)?;
    Ok(CheckReport { written, ..checked }.judged(&CheckOptions::default()))
}

pub fn step_bundle(cx: &Context<'_>, typed: &Path, step: &LifecycleStep, write: WriteMode) -> Result<LifecycleReport> {
    let writer = file_writer(cx, write)?;
    let Opened { shown, root, tree } = open_bundle(cx, typed)?;
    let mut outcome = Bundle::read(tree).and_then(|bundle| bundle.step(step)).map_err(under(&shown))?;
    let moves = moves(&root, std::mem::take(&mut outcome.edits))?;
    let written = writer.write(format!("bundle {}", step.command()).as_str(), moves)?;
    Ok(LifecycleReport { outcome, written })
}

/// The name of a bundle at `root`. In `.cangjie/capabilities`, it is the project that has one.
fn name_for(root: &Path) -> String {
    let is_telling = |name: &String| !["capabilities", ".cangjie", "bundle"].contains(&name.as_str());
    let folder = root.ancestors().map(file_name).find(is_telling).unwrap_or_default();
    SkillName::from_words(&folder.replace(['_', '.'], "-")).map_or(folder, |name| name.to_string())
}
