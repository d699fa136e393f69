//! `bundle build`.

use std::path::{Path, PathBuf};

use serde::Serialize;
use skillhold_author::CheckFinding;
use skillhold_author::bundle::{self, BuildShape, Placement};
use skillhold_install::real_path;
use skillhold_model::{Code, Digest, Error, Result, SkillName, err, limits};
use skillhold_store::disk;

use super::check::{CheckOptions, CheckReport, checked_bundle};
use super::{Opened, open_bundle, under};
use crate::context::{Context, Moves, WriteMode, Written, file_writer, moves, prefix};

/// The folders of a bundle that its own files are in.
const OWN_FOLDERS: [&str; 4] = ["cards", "book", "sources", "tests"];

#[derive(Debug)]
pub struct BuildOptions<'a> {
    pub out: &'a Path,
    /// `None` takes the one that is recommended.
    pub shape: Option<BuildShape>,
    pub replace: bool,
    pub check: CheckOptions,
}

#[derive(Debug, Default, Serialize)]
pub struct BuildReport {
    /// `None` if the bundle did not pass.
    pub shape: Option<BuildShape>,
    pub recommended_shape: Option<BuildShape>,
    pub reason: Option<String>,
    pub skills: Vec<BuiltSkill>,
    pub warnings: Vec<String>,
    pub passed: bool,
    pub findings: Vec<CheckFinding>,
    #[serde(flatten)]
    pub written: Written,
}

#[derive(Debug, Serialize)]
pub struct BuiltSkill {
    pub name: SkillName,
    pub path: PathBuf,
    pub digest: Digest,
}

pub fn build(cx: &Context<'_>, typed: &Path, build: &BuildOptions<'_>, write: WriteMode) -> Result<BuildReport> {
    let writer = file_writer(cx, write)?;
    let Opened { shown, root, tree } = open_bundle(cx, typed)?;
    let out = real_path(&cx.absolute(build.out));
    if out == root || out.is_file() || OWN_FOLDERS.iter().any(|own| out.starts_with(root.join(own))) {
        return Err(err!(Usage, "`{}` cannot hold a build", build.out.display())
            .hint("name a folder that is not the bundle's own, such as dist"));
    }
    let (checked, bundle) = checked_bundle(tree, &shown);
    let mut checked = checked.judged(&build.check);
    let Some(bundle) = bundle.filter(|_| checked.passed) else {
        return Ok(BuildReport { findings: checked.findings, ..BuildReport::default() });
    };
    // No `--allow` makes a bundle compile that cannot.
    bundle.require_structure().map_err(under(&shown))?;
    let (recommended, reason) = bundle.recommended_shape();
    let shape = build.shape.unwrap_or(recommended);
    let compiled = bundle.compile(shape).map_err(under(&shown))?;
    let mut skills = Vec::new();
    let mut warnings = Vec::new();
    for (name, folder) in &compiled.skills {
        skills.push(BuiltSkill { name: name.clone(), path: build.out.join(name.as_str()), digest: folder.digest() });
        if let Err(error) = limits::SKILL_FILES.check(folder.files.len(), name.as_str()) {
            warnings.push(format!("{error}, so `add` will refuse it"));
        }
    }

    let mut placement = bundle.place_build(compiled, &out, build.replace).map_err(under(&prefix(build.out)))?;
    checked.findings.extend(placement.findings.drain(..).map(|finding| finding.under(&shown)));
    let CheckReport { passed, findings, .. } = checked.judged(&build.check);
    if !passed {
        return Ok(BuildReport { findings, ..BuildReport::default() });
    }
    let written = writer.write("bundle build", placed(placement, &out, &root, &mut warnings)?)?;
    let recommended_shape = Some(recommended);
    let reason = Some(reason);
    Ok(BuildReport { shape: Some(shape), recommended_shape, reason, skills, warnings, passed, findings, written })
}

/// The moves of `placement`: in `out`, and in the bundle at `root` if that can be written.
fn placed(placement: Placement, out: &Path, root: &Path, warnings: &mut Vec<String>) -> Result<Moves> {
    let mut all =
        Vec::from_iter(placement.moves.into_iter().map(|(name, before, after)| (out.join(name), before, after)));
    if all.iter().any(|(path, ..)| root.starts_with(path)) {
        let message = "a skill would be built in the place of the bundle itself";
        return Err(Error::new(Code::SourceIsDestination, message).hint("choose another `--out`, such as dist"));
    }
    warnings.extend(placement.warnings);
    if disk::can_stage(root, root)? {
        all.extend(moves(root, placement.edits)?);
    } else {
        let record = bundle::LAST_BUILD;
        warnings.push(format!("the bundle cannot be written, so its {record} does not record this build"));
    }
    Ok(all)
}
