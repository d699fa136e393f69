//! What a script wrote to its private layer: applied where that is allowed, and named where not.

use std::path::PathBuf;

use rayon::prelude::*;
use skillhold_install::{Mutation, Verb};
use skillhold_model::text::some_of;
use skillhold_model::{Error, Result, err};
use skillhold_permit::PermissionKind;
use skillhold_sandbox::{Change, Changes, Layer, Streams, View};
use skillhold_store::Item;

use super::consent::agree_to_changes;
use super::ending::RunReport;
use super::withheld::Missed;
use super::{Prepared, RunOptions};
use crate::context::{Context, WriteMode, file_writer};

/// A run that has ended, and what is known so far of how it went.
pub(super) struct Aftermath<'a> {
    pub cx: &'a Context<'a>,
    pub run: &'a RunOptions,
    pub prepared: &'a mut Prepared,
    pub ran: RunReport,
    pub missed: Missed,
}

fn describe(cx: &Context<'_>, change: &Change) -> Mutation {
    let verb = match change {
        Change { new: None, .. } => Verb::Remove,
        Change { existed: true, .. } => Verb::Replace,
        Change { .. } => Verb::Create,
    };
    Mutation::new(verb, cx.scope.show(&change.path))
}

/// For what cannot be put in its place. The system clears it away in time.
pub(super) fn folder_for_rescue() -> Result<PathBuf> {
    Ok(skillhold_os::modes::private_temp_dir("skillhold-output-")?.keep())
}

impl Aftermath<'_> {
    /// `view` has the locks of a run that may write.
    pub(super) fn settle_layer(&mut self, layer: &Layer, view: &View, streams: &Streams) -> Result<()> {
        let cx = self.cx;
        let changes = layer.changes(view)?;
        changes.refused.iter().for_each(|path| self.missed.write(cx, path, None));
        let wanted = changes.allowed.iter().filter(|change| !change.is_disposable).map(|change| describe(cx, change));
        let folders = changes.folders.iter().map(|(path, _)| Mutation::new(Verb::Edit, cx.scope.show(path)));
        let wanted = Vec::from_iter(wanted.chain(folders));
        // Nobody is asked to keep half of a script's work.
        let was_asked = !self.may_write() && !wanted.is_empty() && !self.missed.has_lost_work();
        if was_asked {
            streams.take_terminal_back();
            agree_to_changes(cx, self.prepared, self.run, &wanted)?;
        }
        if !self.may_write() {
            wanted
                .into_iter()
                .for_each(|change| self.missed.unwritten(change.path, Some(PermissionKind::ProjectWrite.into())));
            return Ok(());
        }
        // The project may have changed while the question waited.
        let changes = if was_asked { layer.changes(view)? } else { changes };
        match apply(cx, &changes) {
            Ok(operation) => (self.ran.changes, self.ran.operation) = (wanted, operation),
            Err(error) => {
                let folder = folder_for_rescue()?;
                layer.copy_to(&changes, &folder)?;
                self.ran.notes.push(format!("{error}; what the script wrote is in {}", folder.display()));
                self.ran.notes.push("`run --in-place` lets it write straight to the project, with no undo".into());
                wanted.into_iter().for_each(|change| self.missed.unwritten(change.path, None));
            }
        }
        Ok(())
    }

    pub(super) fn may_write(&self) -> bool {
        self.prepared.claims.allows(PermissionKind::ProjectWrite)
    }
}

/// Returns the id of the operation, unless only times and permissions change.
fn apply(cx: &Context<'_>, changes: &Changes) -> Result<Option<i64>> {
    if !changes.contested.is_empty() {
        let paths = some_of(changes.contested.iter().map(|path| cx.scope.show(path)), 4);
        return Err(err!(Conflict, "another program has been writing {paths} meanwhile, so nothing was changed"));
    }
    if let Some(Change { path, .. }) = changes.allowed.iter().find(|change| change.path.to_str().is_none()) {
        return Err(err!(UnsafePath, "the name {} is not UTF-8, so nothing was changed", cx.scope.show(path)));
    }
    if changes.allowed.is_empty() && changes.folders.is_empty() {
        return Ok(None);
    }
    let writer = file_writer(cx, WriteMode::Really)?;
    let sides = |Change { path, new, .. }: &Change| {
        Ok::<_, Error>((path.clone(), Item::read(path)?, new.as_deref().map_or(Ok(Item::Absent), Item::read)?))
    };
    let written = writer.write("run", changes.allowed.par_iter().map(sides).collect::<Result<_>>()?)?;
    changes
        .copy_attributes()
        .unwrap_or_else(|error| cx.ui.notice(&format!("a file keeps its old mode or time: {error}")));
    Ok(written.operation)
}
