//! The runs whose scripts have left processes in the background.
//!
//! Each has a file, which its sandbox keeps locked while anything runs. Deleting the file ends the run, so no process
//! id is stored that could come to mean another program.

use std::collections::BTreeSet;
use std::fs::TryLockError;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillhold_install::ScopeKind;
use skillhold_model::envelope::Uuid;
use skillhold_model::text::some_of;
use skillhold_model::{RelPath, Result, SkillName, err};
use skillhold_store::disk;

use crate::context::Context;

const FOLDER: &str = "runs";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BackgroundRun {
    pub name: SkillName,
    pub script: RelPath,
    pub project: String,
    pub started: Timestamp,
    /// Those that it left, and the ports of the machine's loopback on which they listened then.
    pub programs: BTreeSet<String>,
    pub ports: BTreeSet<u16>,
}

/// A path for the file of a run that is about to start.
pub(crate) fn new_record(cx: &Context<'_>) -> PathBuf {
    cx.settings.folders.data.join(FOLDER).join(format!("{}.json", Uuid::new_v4()))
}

impl BackgroundRun {
    /// As in "node on port 8080".
    pub fn summary(&self) -> String {
        let ports = match self.ports.len() {
            0 => String::new(),
            number => format!(" on port{} {}", if number == 1 { "" } else { "s" }, some_of(&self.ports, 4)),
        };
        some_of(&self.programs, 4) + &ports
    }

    /// Fills in the file that the sandbox has made. A run that cannot be listed is ended.
    pub(crate) fn save(&self, record: &Path) -> Result<()> {
        let saved = serde_json::to_vec(self).map_err(Into::into).and_then(|json| fs_err::write(record, json));
        Ok(saved.inspect_err(|_| drop(disk::remove(record)))?)
    }
}

/// The runs of this project, or in the user scope of all, each with its file.
fn running(cx: &Context<'_>) -> Result<Vec<(BackgroundRun, fs_err::File)>> {
    let mut runs = Vec::new();
    let here = cx.scope.project.to_string_lossy();
    for entry in disk::if_present(fs_err::read_dir(cx.settings.folders.data.join(FOLDER)))?.into_iter().flatten() {
        let Some(file) = disk::if_present(fs_err::File::open(entry?.path()))? else { continue };
        // One that is still empty is just being set up.
        let Ok(run) = serde_json::from_reader::<_, BackgroundRun>(std::io::BufReader::new(file.file())) else {
            continue;
        };
        if !matches!(file.file().try_lock_shared(), Err(TryLockError::WouldBlock)) {
            disk::remove(file.path())?;
        } else if cx.scope.kind == ScopeKind::User || run.project == here {
            runs.push((run, file));
        }
    }
    runs.sort_by_key(|(run, _)| run.started);
    Ok(runs)
}

pub fn list(cx: &Context<'_>) -> Result<Vec<BackgroundRun>> {
    Ok(running(cx)?.into_iter().map(|(run, _)| run).collect())
}

/// Ends the runs of the skill `name`, or of all, and waits until their processes are gone.
pub fn stop(cx: &Context<'_>, name: Option<&str>) -> Result<Vec<BackgroundRun>> {
    let name = name.filter(|name| *name != "*").map(SkillName::from_words).transpose()?;
    let stopped = stop_if(cx, |run| name.as_ref().is_none_or(|name| *name == run.name))?;
    match name.filter(|_| stopped.is_empty()) {
        Some(name) => Err(err!(NotFound, "`{name}` has nothing running in the background here")
            .hint("`skillhold run --list` shows what does, and with `-g` in every project")),
        None => Ok(stopped),
    }
}

pub(crate) fn stop_if(cx: &Context<'_>, is_chosen: impl Fn(&BackgroundRun) -> bool) -> Result<Vec<BackgroundRun>> {
    let mut runs = running(cx)?;
    runs.retain(|(run, _)| is_chosen(run));
    runs.iter().try_for_each(|(_, file)| disk::remove(file.path()))?;
    runs.into_iter().map(|(run, file)| Ok(file.file().lock_shared().map(|()| run)?)).collect()
}
