//! How far a skill has come in a host. What `status` finds on disk comes first, and `verify`'s last word counts only
//! while the copy that it tried is still there.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;
use skillhold_install::{ExportTarget, Host, Layout, LockEntry, PathState, Scope, State, real_path, refusal};
use skillhold_model::receipt::{FinalStatus, ReceiptStage, ReceiptVerdict};
use skillhold_model::{Digest, SKILL_MD, SkillFile, SkillName, limits};
use skillhold_store::{StoredReceipt, read_file};

use super::status::{SkillState, SkillStatus};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// It is disabled, or is not where the host looks.
    Absent,
    /// It is there, and the host cannot take it or takes another.
    Dropped,
    Blocked,
    /// A person has still to upload or paste it.
    Pending,
    Routed,
    Written,
    Listed,
    Loaded,
    Verified,
}

#[derive(Debug, Clone, Serialize)]
pub struct Presence {
    pub stage: Stage,
    /// What `verify` called it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// When `verify` saw that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
}

impl Presence {
    pub(crate) fn of(stage: Stage) -> Self {
        Self { stage, verdict: None, cause: None, at: None }
    }

    fn because(stage: Stage, cause: impl Into<String>) -> Self {
        Self { cause: Some(cause.into()), ..Self::of(stage) }
    }

    /// Of the skill `name` in `folder`, by its `SKILL.md` as it is now.
    pub(crate) fn in_folder(host: Host, name: &SkillName, folder: &Path) -> Self {
        match read_file(&folder.join(SKILL_MD), limits::SKILL_MD_BYTES).and_then(|bytes| SkillFile::parse(&bytes)) {
            Err(error) => Self::because(Stage::Absent, format!("its {SKILL_MD} cannot be read: {}", error.message)),
            Ok(skill) => match (refusal(host, name.as_str(), &skill.description), skill.repairs.first()) {
                (Some(cause), _) => Self::because(Stage::Dropped, cause),
                (None, Some(_)) => Self::because(Stage::Written, "its frontmatter is faulty, and some hosts drop it"),
                (None, None) => Self::of(Stage::Written),
            },
        }
    }

    fn of_receipt(receipt: &StoredReceipt) -> Self {
        let stage = match (receipt.status, receipt.reached.map(|(_, stage)| stage)) {
            (FinalStatus::GuidedPendingUser, _) => return Self::of(Stage::Pending),
            (FinalStatus::Failed, _) => Stage::Dropped,
            (_, Some(ReceiptStage::BehaviorVerified)) => Stage::Verified,
            (_, Some(ReceiptStage::Loaded)) => Stage::Loaded,
            (_, Some(ReceiptStage::RegisteredOrEnabled)) => Stage::Listed,
            _ => return Self::of(Stage::Written),
        };
        match ReceiptVerdict::of(receipt.json.get()) {
            Some(ReceiptVerdict { words, cause }) => Self { stage, verdict: words, cause, at: Some(receipt.at) },
            // A plan that failed has changed nothing, and tells nothing of the host.
            None => Self::of(Stage::Written),
        }
    }
}

/// The latest receipt of each version of each skill in each host.
#[derive(Debug)]
pub(crate) struct LatestReceipts<'r>(HashMap<(&'r str, &'r str, Digest), &'r StoredReceipt>);

impl<'r> LatestReceipts<'r> {
    pub(crate) fn among(all: &'r [StoredReceipt]) -> Self {
        // A plan that was blocked or cancelled changed nothing.
        let applied = all.iter().filter(|one| !matches!(one.status, FinalStatus::Blocked | FinalStatus::Cancelled));
        Self(applied.filter_map(|one| Some(((one.skill.as_str(), one.host.as_str(), one.reached?.0), one))).collect())
    }
}

/// A locked skill, with all that is known of it without starting a host.
#[derive(Debug)]
pub(crate) struct LockedSkill<'a> {
    pub scope: &'a Scope,
    pub state: &'a State,
    pub locked: &'a LockEntry,
    pub layout: &'a Layout,
    pub status: &'a SkillStatus,
    pub description: &'a str,
    pub receipts: &'a LatestReceipts<'a>,
}

impl LockedSkill<'_> {
    pub(crate) fn presence_in(&self, host: Host) -> Presence {
        let SkillStatus { state, cause, .. } = self.status;
        match state {
            SkillState::Blocked => Presence { cause: cause.clone(), ..Presence::of(Stage::Blocked) },
            _ if *state == SkillState::Disabled || !self.locked.request.enabled => {
                Presence::because(Stage::Absent, "it is disabled")
            }
            _ if host.target().is_some() => self.in_target(host),
            SkillState::Missing if self.locked.request.routed => {
                Presence::because(Stage::Absent, "the router does not have it")
            }
            _ if self.locked.request.routed => Presence::of(Stage::Routed),
            _ => self.in_folders(host),
        }
    }

    fn as_verified(&self, host: Host) -> Presence {
        let key = (self.status.name.as_str(), host.id(), self.locked.pin.digest);
        self.receipts.0.get(&key).map_or(Presence::of(Stage::Written), |receipt| Presence::of_receipt(receipt))
    }

    fn in_target(&self, host: Host) -> Presence {
        let exports = ExportTarget::scan(self.scope, self.state, &self.status.name, Some(&self.locked.request));
        let own = exports.into_iter().flatten().find(|export| export.wanted_by.contains(&host));
        match own.map(|export| export.path_state) {
            Some(PathState::Clean) => self.as_verified(host),
            Some(PathState::Vacant | PathState::Foreign) | None => {
                Presence::because(Stage::Absent, "this machine has no export of it")
            }
            Some(_) => Presence::of(Stage::Written),
        }
    }

    fn in_folders(&self, host: Host) -> Presence {
        let Self { scope, layout, status, .. } = self;
        let name = &status.name;
        let is_plugin = self.locked.request.plugin().is_some();
        let own = scope.read_folders(host).map(|folder| folder.join(name.as_str())).filter(|path| layout.holds(path));
        // Some hosts get links to a plugin's skills, and none to its folder.
        let mut places = own.chain(layout.main().filter(|_| is_plugin).cloned());
        let is_there = |place: &PathBuf| if is_plugin { place.is_dir() } else { place.join(SKILL_MD).is_file() };
        let Some(place) = places.find(|place| status.state == SkillState::Ok || is_there(place)) else {
            return Presence::because(Stage::Absent, "it is not where the host looks");
        };
        let has_drifted = |path: &Path| status.paths.contains(&scope.show(path));
        let is_as_locked = match status.state {
            SkillState::Ok => true,
            // `status` has not looked at its folders.
            SkillState::Unlocked | SkillState::Orphaned => false,
            _ => !is_plugin && status.cause.is_none() && !has_drifted(&place) && !has_drifted(&real_path(&place)),
        };
        let presence = match (is_as_locked, is_plugin) {
            (false, true) => Presence::of(Stage::Written),
            (false, false) if status.state == SkillState::Obstructed => {
                Presence::because(Stage::Absent, "something else is in its place")
            }
            (false, false) => Presence::in_folder(host, name, &place),
            (true, _) => match refusal(host, name.as_str(), self.description).filter(|_| !is_plugin) {
                Some(cause) => Presence::because(Stage::Dropped, cause),
                None => self.as_verified(host),
            },
        };
        match scope.shadows(host, name, layout, |_| false).pop().filter(|_| presence.stage != Stage::Absent) {
            Some(cause) => Presence { verdict: Some("shadowed".into()), ..Presence::because(Stage::Dropped, cause) },
            None => presence,
        }
    }
}
