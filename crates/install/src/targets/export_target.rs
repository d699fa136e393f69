//! Looks at every place where a target has or should have one skill, and tells whose it is.

use std::collections::BTreeMap;

use skillhold_model::text::without_crlf;
use skillhold_model::{Digest, Result, SkillName};
use skillhold_store::{File, Folder, Item, Upload};

use super::Piece;
use crate::{ExportLocation, Host, Hosts, PathState, Scope, SkillRequest, State, Target, instructions};

#[derive(Debug)]
pub struct ExportTarget {
    pub place: ExportLocation,
    /// One of the targets that it serves or served. All of them give it the same.
    pub host: Host,
    /// The targets that should have the skill here.
    pub wanted_by: Hosts,
    /// The digest of what is there.
    pub now: Option<Digest>,
    pub path_state: PathState,
    /// The block, with its markers.
    pub block: Option<String>,
    pub(crate) file: Item,
    /// The digests that the ledger and the lock say were put here.
    pub(crate) claims: Vec<Digest>,
}

impl ExportTarget {
    /// Scans the paths of a skill that should be as `request` says, or gone.
    pub fn scan(scope: &Scope, state: &State, name: &SkillName, request: Option<&SkillRequest>) -> Result<Vec<Self>> {
        let mut export_targets = BTreeMap::new();
        let mut note = |place: ExportLocation, host, is_wanted: bool, claim: Option<Digest>| {
            let export = export_targets.entry(place.clone()).or_insert_with(|| Self::unread(place, host));
            export.wanted_by.extend(is_wanted.then_some(host));
            export.claims.extend(claim);
        };
        for host in request
            .into_iter()
            .filter(|request| request.enabled && request.plugin().is_none())
            .flat_map(|request| &request.hosts)
        {
            Self::place_of(scope, state, name, *host).into_iter().for_each(|place| note(place, *host, true, None));
        }
        for (host, digest) in state.lock.get(name).into_iter().flat_map(|locked| &locked.exports) {
            scope.places(*host, name.as_str()).into_iter().for_each(|place| note(place, *host, false, Some(*digest)));
        }
        for (id, export) in state.records.get(name).into_iter().flat_map(|held| &held.exports) {
            let (host, Some(path)): (Host, _) = (id.parse()?, &export.path) else { continue };
            let place =
                if host.target() == Some(Target::Instructions) { ExportLocation::Block } else { ExportLocation::File };
            note(place(scope.recorded(path)), host, false, Some(export.digest));
        }
        for (id, upload) in state.uploads.get(name).into_iter().flatten() {
            let host: Host = id.parse()?;
            note(ExportLocation::Api(host), host, false, upload.digest());
        }
        export_targets.into_values().map(|export| export.read(scope, state, name)).collect()
    }

    /// Where `host` should have the skill, if it is a target. A block stays in the file that it is in.
    pub fn place_of(scope: &Scope, state: &State, name: &SkillName, host: Host) -> Option<ExportLocation> {
        let places = host.target().map(|_| scope.places(host, name.as_str()))?;
        let is_given = state.lock.get(name).is_some_and(|locked| locked.exports.contains_key(&host));
        let has_block = |path| state.instructions(scope, path).map_or(true, |file| file.block(name).is_some());
        let holder =
            places.iter().find(|place| matches!(place, ExportLocation::Block(path) if is_given && has_block(path)));
        holder.or(places.first()).cloned()
    }

    fn unread(place: ExportLocation, host: Host) -> Self {
        Self {
            place,
            host,
            wanted_by: Hosts::new(),
            now: None,
            path_state: PathState::Vacant,
            block: None,
            file: Item::Absent,
            claims: Vec::new(),
        }
    }

    fn read(mut self, scope: &Scope, state: &State, name: &SkillName) -> Result<Self> {
        match &self.place {
            ExportLocation::File(path) => {
                self.file = Item::read(path)?;
                let is_zip = self.host.target() == Some(Target::ClaudeAi);
                self.now = match &self.file {
                    Item::File(file) if is_zip || self.claims.contains(&file.digest) => Some(file.digest),
                    // Git may have changed the line ends of a text.
                    Item::File(file) => Some(Digest::of(without_crlf(&file.blob.read()?))),
                    _ => None,
                };
            }
            ExportLocation::Block(path) => {
                self.block = state.instructions(scope, path)?.block(name);
                self.now = self.block.as_deref().map(instructions::digest);
            }
            ExportLocation::Api(host) => self.now = state.upload(name, *host).and_then(Upload::digest),
        }
        self.path_state = match self.now {
            None if self.file.is_absent() => PathState::Vacant,
            Some(now) if self.claims.contains(&now) => PathState::Clean,
            // The ledger outlives a project, so by itself it proves no edit.
            Some(_) if !self.claims.is_empty() && state.lock.contains_key(name) => PathState::Edited,
            _ => PathState::Foreign,
        };
        Ok(self)
    }

    /// The file or the block as the skill `folder` gives it, and as it is now.
    pub fn sides(
        &self,
        scope: &Scope,
        name: &SkillName,
        locked: &crate::LockEntry,
        folder: &Folder,
    ) -> Result<Option<[File; 2]>> {
        let given = self.host.render(name, folder, &locked.layout(scope, name), scope, &mut Vec::new())?;
        Ok(match (given, &self.file, &self.block) {
            (Some(Piece::File(given)), Item::File(now), _) => Some([given, now.clone()]),
            (Some(Piece::Block(given)), _, Some(now)) => {
                Some([&given, now].map(|text| File::plain(format!("{text}\n"))))
            }
            _ => None,
        })
    }

    /// The place as people read it.
    pub fn show(&self, scope: &Scope, name: &SkillName) -> String {
        match &self.place {
            ExportLocation::File(path) => scope.show(path),
            ExportLocation::Block(path) => format!("the block `{name}` in {}", scope.show(path)),
            ExportLocation::Api(host) => format!("the upload to the {}", host.name()),
        }
    }
}
