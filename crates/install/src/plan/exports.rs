//! Decides what the targets that read no folder are given of one skill.
//!
//! An export is generated, so edits to it are not merged: they stay until there is a new version to
//! give, and are then a conflict.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use skillhold_model::{Digest, Result, SkillName};
use skillhold_store::{ExportRecord, Folder, Item};

use super::case::Case;
use super::{EditsFate, Exported, Move, Mutation, PlanStep, Verb, WantedSkill, Warning};
use crate::instructions::MOST_READ;
use crate::targets::{Call, Piece};
use crate::{ExportLocation, ExportTarget, Host, PathState, Scope, State, Target};

/// A block to put in a file, or with `None` to take out.
pub(super) type Splice = (PathBuf, SkillName, Option<String>);

#[derive(Default)]
pub(super) struct Exports {
    pub moves: Vec<Move>,
    pub blocks: Vec<Splice>,
    pub calls: Vec<Call>,
    /// For the lock, which has no uploads: those belong to one account.
    pub digests: BTreeMap<Host, Digest>,
    pub held: BTreeMap<String, ExportRecord>,
    pub keep: Vec<Arc<Folder>>,
    pub notices: Vec<String>,
}

impl Case<'_> {
    /// Adds to `step` all that it does for targets.
    pub(super) fn export(&self, step: &mut PlanStep) -> Result<Exports> {
        let mut exports = Exports::default();
        for export in &self.export_targets {
            let want = self.goal.want().filter(|_| !export.wanted_by.is_empty());
            if want.is_some() && self.leaves_upload_to_others(export, &mut exports.notices) {
                continue;
            }
            let mut warnings = Vec::new();
            let layout = &self.scan.layout;
            let render = |want: &WantedSkill| {
                // A block sends the agent to the skill's real folder, if there is one.
                let has_folder = export.host.target() == Some(Target::Instructions) && layout.main().is_some();
                let standalone = want.package.placed.standalone.as_ref().filter(|_| !has_folder);
                let folder = standalone.unwrap_or(&want.package.installed);
                export.host.render(self.name, folder, layout, self.scope, &mut warnings)
            };
            let piece = want.map(render).transpose()?.flatten();
            let digest = piece.as_ref().map(Piece::digest);
            let shown = export.show(self.scope, self.name);
            if let Some(Piece::Upload(folder)) = &piece {
                exports.keep.push(Arc::clone(folder));
            }
            let stays = (digest.is_none() || export.now != digest)
                && self.stays(export.path_state, &export.claims, digest, &shown, step)?;
            let written = if stays { None } else { self.give(export, piece, &mut exports)? };
            if let Some(digest) = digest {
                self.record(export, digest, written.as_ref(), step, &mut exports);
            }
            let Some(mutation) = written else { continue };
            if digest.is_some() && step.edits.is_some_and(|edits| edits != EditsFate::Displaced) {
                warnings.push("is given the locked version, without your edits".to_owned());
            }
            warnings.extend(digest.is_none().then(|| removal_warning(export, exports.calls.last())).flatten());
            let host = export.host;
            step.warnings
                .extend(warnings.iter().map(|text| Warning { host: Some(host), message: format!("{host} {text}") }));
            step.mutations.push(mutation);
        }
        let had = self.state.lock.get(self.name).into_iter().flat_map(|locked| &locked.request.hosts);
        let apis = had.filter(|host| matches!(host.target(), Some(Target::Api(_))));
        let is_known =
            |host: &Host| self.export_targets.iter().any(|export| export.place == ExportLocation::Api(*host));
        for host in apis.filter(|host| !is_known(host)) {
            let message = format!("it was not uploaded to the {} from here, so whatever is there stays", host.name());
            step.warnings.push(message.into());
        }
        Ok(exports)
    }

    /// A teammate with no key still gets the skill's files.
    fn leaves_upload_to_others(&self, export: &ExportTarget, notices: &mut Vec<String>) -> bool {
        let Some(Target::Api(provider)) = export.host.target() else { return false };
        if export.now.is_some() || self.scope.machine.apis.has_key(provider) {
            return false;
        }
        let variable = provider.key_variable();
        let is_left = !self.options.must_upload;
        let outcome = if is_left { "nothing is uploaded to" } else { "this plan cannot upload to" };
        notices.push(format!("{variable} is not set, so {outcome} the {}", export.host.name()));
        is_left
    }

    /// Plans to put `piece` at `export`, unless it is there.
    fn give(&self, export: &ExportTarget, piece: Option<Piece>, exports: &mut Exports) -> Result<Option<Mutation>> {
        let name = self.name;
        Ok(match (&export.place, piece) {
            (ExportLocation::Api(host), piece) => {
                let after = if let Some(Piece::Upload(folder)) = piece { Some(folder) } else { None };
                let call = Call::plan(self.scope, self.state, name, *host, after, self.options.replace)?;
                let mutation = call.as_ref().map(Call::describe);
                exports.calls.extend(call);
                mutation
            }
            (_, None) if export.path_state == PathState::Vacant => None,
            (_, Some(piece)) if Some(piece.digest()) == export.now => None,
            (ExportLocation::File(path), piece) => {
                let after = if let Some(Piece::File(file)) = piece { Item::File(file) } else { Item::Absent };
                let one = Move { skill: Some(name.clone()), path: path.clone(), before: export.file.clone(), after };
                Some(exports.moves.push_mut(one).describe(self.scope))
            }
            (ExportLocation::Block(path), piece) => {
                let block = if let Some(Piece::Block(text)) = piece { Some(text) } else { None };
                let verb = match (export.now, &block) {
                    (_, None) => Verb::Remove,
                    (None, _) => Verb::Create,
                    _ => Verb::Replace,
                };
                exports.blocks.push((path.clone(), name.clone(), block));
                Some(Mutation::new(verb, format!("{}#{name}", self.scope.show(path))))
            }
        })
    }

    /// Notes for the lock, the ledger and the receipts that the targets of `export` have `digest`.
    fn record(
        &self,
        export: &ExportTarget,
        digest: Digest,
        written: Option<&Mutation>,
        step: &mut PlanStep,
        exports: &mut Exports,
    ) {
        let name = self.name;
        let path = export.place.path();
        let record = ExportRecord { path: path.map(|path| self.scope.shorten(path)), digest };
        for host in &export.wanted_by {
            // A receipt binds to the source's digest, so a new version gets one even if its export is the same.
            let held = self.state.records.get(name).filter(|held| Some(held.digest) == step.digest);
            let is_known = held.is_some_and(|held| held.exports.get(host.id()) == Some(&record));
            if written.is_some() || (!is_known && export.now == Some(digest)) {
                let upload =
                    || self.state.upload(name, *host).map(|upload| format!("{}/skills/{}", upload.url, upload.id));
                let place =
                    path.map(|path| self.scope.show(path)).or_else(|| Some(written?.path.clone())).or_else(upload);
                step.exports.push(Exported { host: *host, digest, place: place.unwrap_or_default() });
            }
            exports.digests.extend(path.map(|_| (*host, digest)));
            exports.held.insert(host.id().to_owned(), record.clone());
        }
    }
}

/// What taking a skill from a target cannot do, or cannot take back.
fn removal_warning(export: &ExportTarget, call: Option<&Call>) -> Option<String> {
    Some(match export.host.target()? {
        Target::ClaudeAi => "keeps what you uploaded until you delete it there".to_owned(),
        Target::Api(_) if call?.before.as_ref()?.is_all_ours() => {
            "gives the skill a new id if it is uploaded again, as by an undo".to_owned()
        }
        _ => return None,
    })
}

/// One move for each file that `blocks` change.
pub(super) fn splice(scope: &Scope, state: &State, blocks: &[Splice], warnings: &mut Vec<String>) -> Result<Vec<Move>> {
    let mut by_file: BTreeMap<&PathBuf, BTreeMap<&SkillName, Option<&str>>> = BTreeMap::new();
    for (path, name, block) in blocks {
        by_file.entry(path).or_default().insert(name, block.as_deref());
    }
    let mut moves = Vec::new();
    for (path, changes) in by_file {
        let file = state.instructions(scope, path)?;
        let after = file.with(&changes);
        let size = if let Item::File(file) = &after { file.blob.size() } else { 0 };
        if size > MOST_READ as u64 && changes.values().any(Option::is_some) {
            let shown = scope.show(path);
            let size = size.div_ceil(1024);
            let most = MOST_READ >> 10;
            warnings.push(format!("{shown} will have {size} KiB, sent with every request; Codex reads only {most}"));
        }
        moves.push(Move { skill: None, path: path.clone(), before: file.item.clone(), after });
    }
    Ok(moves)
}
