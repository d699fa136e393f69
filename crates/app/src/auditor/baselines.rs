//! Which baselines are in force, and adding to one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use skillhold_audit::Baseline;
use skillhold_install::Scope;
use skillhold_model::risk::Finding;
use skillhold_model::{Code, RelPath, Result, err, limits};
use skillhold_store::File;

use crate::context::{BASELINE, Context, WriteMode, Written, file_writer, moves, read_if_present};

#[derive(Debug, Clone, Default)]
pub enum Baselines {
    /// The project's and the user's.
    #[default]
    Usual,
    Only(PathBuf),
    None,
}

/// The findings to put in the baseline.
#[derive(Debug, Clone)]
pub struct Accept {
    /// The starts of their fingerprints. With none, all.
    pub fingerprints: Vec<String>,
    pub reason: Option<String>,
}

impl Accept {
    fn chosen(&self, findings: &[&Finding]) -> Result<Vec<Finding>> {
        let picks = |typed: &String, finding: &Finding| {
            typed.len() >= 6 && finding.fingerprint.starts_with(&typed.to_lowercase())
        };
        if let Some(typed) =
            self.fingerprints.iter().find(|typed| !findings.iter().any(|finding| picks(typed, finding)))
        {
            let error = err!(NotFound, "no finding has the fingerprint `{typed}`");
            return Err(error.hint("give at least its first 6 characters, and the same skills to audit"));
        }
        let is_picked = |finding: &Finding| {
            self.fingerprints.is_empty() || self.fingerprints.iter().any(|typed| picks(typed, finding))
        };
        // The report shows one finding for all its copies.
        let all = Vec::from_iter(findings.iter().copied().zip(skillhold_audit::originals(findings.iter().copied())));
        let picked = BTreeSet::from_iter(all.iter().filter(|(one, _)| is_picked(one)).map(|(_, original)| original));
        Ok(all.iter().filter(|(_, original)| picked.contains(original)).map(|(one, _)| (*one).clone()).collect())
    }
}

/// The user's, and the project's.
pub(super) fn usual_baselines(cx: &Context<'_>) -> [PathBuf; 2] {
    [cx.settings.folders.config.join(BASELINE), cx.scope.file(BASELINE)]
}

/// An empty one, if there is no such file.
pub(super) fn read_baseline(scope: &Scope, path: &Path) -> Result<Baseline> {
    let shown = scope.show(path);
    let bytes = read_if_present(path, limits::BASELINE_BYTES)
        .transpose()
        .map_err(|error| error.recode(Code::BadBaseline).in_file(&shown))?;
    bytes.map_or_else(|| Ok(Baseline::default()), |bytes| Baseline::parse(&bytes, &shown))
}

/// `findings` are all those of `skills`. Accepting them all also drops what no longer silences any.
pub(super) fn accept_findings(
    cx: &Context<'_>,
    path: &Path,
    accept: &Accept,
    skills: &[&str],
    findings: &[&Finding],
) -> Result<Written> {
    let writer = file_writer(cx, WriteMode::Really)?;
    let baseline = read_baseline(&cx.scope, path)?;
    let mut seen = BTreeSet::new();
    let mut added = accept.chosen(findings)?;
    added.retain(|finding| {
        !baseline.silences(finding) && seen.insert((finding.skill.clone(), finding.fingerprint.clone()))
    });
    let current = BTreeSet::from_iter(
        findings.iter().map(|finding| (finding.skill.to_lowercase(), finding.fingerprint.as_str())),
    );
    let is_stale = |skill: &str, fingerprint: &str| {
        accept.fingerprints.is_empty()
            && skills.iter().any(|name| name.to_lowercase() == skill)
            && !current.contains(&(skill.to_owned(), fingerprint))
    };
    if added.is_empty() && !path.exists() {
        return Ok(Written::default());
    }
    let text = baseline.amended(&added, accept.reason.as_deref(), is_stale)?;
    let name = RelPath::new(&path.file_name().unwrap_or_default().to_string_lossy())?;
    writer.write("audit --accept", moves(path.parent().unwrap_or(path), [(name, Some(File::plain(text)))].into())?)
}
