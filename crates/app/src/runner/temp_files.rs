//! What scripts leave in `/tmp`: put where they wrote it if that is safe, and shown to the next run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use skillhold_model::text::some_of;
use skillhold_model::{Digest, Result, SkillName};
use skillhold_sandbox::TempOutput;
use skillhold_store::disk;

use super::RunOptions;
use super::files::argument_paths;
use super::output::{Aftermath, folder_for_rescue};
use crate::context::Context;

/// Each is copied into every later run, so only the latest few are remembered, and no large one.
const MOST_REMEMBERED: usize = 16;
const MOST_REMEMBERED_BYTES: u64 = 32 << 20;

/// Lists the names that the skill has chosen itself in this project, one a line.
fn list_file(cx: &Context<'_>, skill: &SkillName) -> PathBuf {
    cx.settings
        .folders
        .cache
        .join("temp-files")
        .join(Digest::of(format!("{skill} {}", cx.scope.project.display())).short())
}

fn remembered(cx: &Context<'_>, skill: &SkillName) -> Vec<PathBuf> {
    fs_err::read_to_string(list_file(cx, skill)).unwrap_or_default().lines().map(PathBuf::from).collect()
}

/// The output of earlier runs that this one goes on with: what its arguments name, and what its skill left.
pub(super) fn earlier_output(cx: &Context<'_>, skill: &SkillName, run: &RunOptions) -> BTreeSet<PathBuf> {
    let named = argument_paths(cx, run);
    let own = remembered(cx, skill)
        .into_iter()
        .filter(|path| skillhold_os::files::bytes_under(path) <= MOST_REMEMBERED_BYTES);
    let all = named.into_iter().chain(own);
    all.filter_map(|path| TempOutput::earlier(&path, &cx.scope.project).map(Path::to_owned)).collect()
}

/// An argument may name a file in the folder `entry`, or be the start of its name, as in `/tmp/page` for `/tmp/page-1.png`.
fn is_named_by(entry: &Path, argument: &Path) -> bool {
    let is_prefix = || entry.to_string_lossy().starts_with(&*argument.to_string_lossy());
    argument.starts_with(entry)
        || entry.parent() == argument.parent() && is_prefix()
        || entry.parent() == Some(argument)
}

impl Aftermath<'_> {
    /// Other programs trust what the user has in `/tmp`. So a script that may not write puts there only what it was
    /// told to.
    pub(super) fn settle_temporary(&mut self, outputs: &[TempOutput]) -> Result<()> {
        let cx = self.cx;
        let named = argument_paths(cx, self.run);
        let may_leave_any = self.may_write() || self.ran.background.is_some();
        let mut delivered = Vec::new();
        let mut aside = Vec::new();
        for output in outputs {
            let is_named = named.iter().any(|path| is_named_by(&output.path, path));
            if (is_named || may_leave_any || output.has_own_name()) && output.deliver(&cx.scope.project)? {
                delivered.extend(Some(output.path.clone()).filter(|_| !output.has_own_name()));
            } else if output.is_litter() && !is_named {
                output.discard()?;
            } else {
                aside.push(output);
                if output.is_contested()? {
                    let path = output.path.display().to_string();
                    self.ran.notes.push(format!("another program has been writing {path} meanwhile"));
                    self.missed.unwritten(path, None);
                } else if is_named {
                    self.missed.write_elsewhere(cx, self.prepared, &output.path);
                }
            }
        }
        if !aside.is_empty() {
            let folder = folder_for_rescue()?;
            aside.iter().try_for_each(|output| output.set_aside(&folder))?;
            let paths = some_of(aside.iter().map(|output| output.path.display()), 4);
            self.ran.notes.push(format!("what the script wrote to {paths} is in {}", folder.display()));
        }
        if delivered.is_empty() {
            return Ok(());
        }
        let older = remembered(cx, &self.ran.name).into_iter().filter(|path| !delivered.contains(path));
        let lines =
            delivered.iter().cloned().chain(older).take(MOST_REMEMBERED).map(|path| format!("{}\n", path.display()));
        Ok(disk::replace_cached(&list_file(cx, &self.ran.name), |file| fs_err::write(file, String::from_iter(lines)))?)
    }
}
