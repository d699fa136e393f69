//! The policy in force here, and the way that every decision takes to the log.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use skillhold_author::signature;
use skillhold_install::{Scope, as_written, locate};
use skillhold_model::{Digest, Error, ProjectId, Result, err, limits};
use skillhold_permit::log::{self, DecisionEntry, RequestDetail};
use skillhold_permit::{
    AccessRequest, Decision, Domain, Grant, Permission, PermissionKind, Policy, Reason, RuleOwner, Signature, Subject,
    decide,
};
use skillhold_store::{Folder, GrantChange, Ledger, Store, disk};

use super::files::{BASELINE, PROJECT_POLICY, USER_POLICY, read_if_present};
use super::settings::Settings;

/// The folder of the user's own definitions.
const DEFINITIONS: &str = "permissions";

#[derive(Debug, Clone)]
pub(crate) struct PolicyGate {
    pub policy: Policy,
    /// What it was read from, or would have been.
    pub files: Vec<PathBuf>,
    /// The paths in the user's rules, before any link was followed.
    pub written: Vec<PathBuf>,
    /// The project's folder, for the log.
    folder: String,
    /// Whether the project is the home folder, or has it inside.
    pub project_holds_home: bool,
    in_ci: bool,
    data: PathBuf,
    /// A simulation leaves no trace in the decision log.
    logs: bool,
}

/// Adds the user's own definitions in `folder` to `policy`, and returns their files.
fn add_definitions(policy: &mut Policy, folder: &Path, shown: impl Fn(&Path) -> String) -> Vec<PathBuf> {
    let listed = disk::if_present(fs_err::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>));
    let listed = listed.map_err(|cause| policy.add_definition(&shown(folder), Err(cause.into())));
    let mut files = Vec::from_iter(listed.into_iter().flatten().flatten().map(|entry| entry.path()));
    // Editors leave hidden files and backups beside the real ones.
    let is_leftover = |name: &str| name.starts_with('.') || name.ends_with('~');
    files.retain(|path| !path.file_name().and_then(OsStr::to_str).is_some_and(is_leftover));
    files.sort();
    for path in &files {
        if let Some(bytes) = read_if_present(path, limits::POLICY_BYTES) {
            policy.add_definition(&shown(path), bytes);
        }
    }
    files
}

impl PolicyGate {
    pub(crate) fn load(settings: &Settings, scope: &Scope) -> Self {
        let config = &settings.folders.config;
        let mut policy = Policy::default();
        let home = &scope.machine.home;
        let folder = config.join(DEFINITIONS);
        // Every refusal names the file of its rule, and a server's go to other machines.
        let shown = |path: &Path| match settings.profile.reveals_local_files {
            true => scope.show_at_home(path),
            false => skillhold_model::slashed(path.strip_prefix(config).unwrap_or(path)),
        };
        let mut files = add_definitions(&mut policy, &folder, shown);
        let written = RefCell::new(Vec::new());
        // A repository's rules hold for each project in it.
        let depth = scope.project.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
        let projects =
            scope.project.ancestors().take(depth + 1).map(|folder| (folder, PROJECT_POLICY, RuleOwner::Project));
        for (base, name, author) in [(config.as_path(), USER_POLICY, RuleOwner::User)].into_iter().chain(projects) {
            let path = base.join(name);
            let places = |text: &str| {
                written.borrow_mut().extend((author == RuleOwner::User).then(|| as_written(base, home, text)));
                locate(base, home, text)
            };
            if let Some(bytes) = read_if_present(&path, limits::POLICY_BYTES) {
                let shown = if author == RuleOwner::User { shown(&path) } else { scope.show(&path) };
                policy.add_rules(&shown, bytes, author, &places);
            }
            files.push(path);
        }
        files.extend([folder, config.join(BASELINE)]);
        let ci = settings.environment.0.get(OsStr::new("CI"));
        Self {
            policy,
            files,
            written: written.into_inner(),
            folder: scope.project.to_string_lossy().into_owned(),
            project_holds_home: home.starts_with(&scope.project),
            in_ci: ci.is_some_and(|value| !["", "0", "false"].iter().any(|no| value.eq_ignore_ascii_case(no))),
            data: settings.folders.data.clone(),
            logs: true,
        }
    }

    /// The policy for a simulation, which is never read anew.
    pub(crate) fn for_simulation(&self, goes_live: bool) -> Self {
        let policy = self.policy.for_simulation(goes_live);
        Self { policy, files: Vec::new(), in_ci: false, logs: false, ..self.clone() }
    }

    fn request<'a>(
        &'a self,
        permission: &'a Permission,
        subject: &'a Subject,
        project: &'a ProjectId,
    ) -> AccessRequest<'a> {
        let domain = match permission.capability.is_of_the_sandbox() {
            _ if self.in_ci => Domain::Ci,
            true => Domain::Sandbox,
            false => Domain::Host,
        };
        let is_odd = self.project_holds_home && permission.capability == PermissionKind::ProjectRead;
        let oddity = is_odd.then_some("the project holds your home folder, so there is no default");
        AccessRequest { permission, subject, project, folder: &self.folder, domain, now: Timestamp::now(), oddity }
    }

    /// Decides by the policy alone.
    pub(crate) fn decide(&self, permission: &Permission, subject: &Subject) -> Decision {
        self.decide_with(permission, subject, &Grants::default())
    }

    pub(crate) fn decide_with(&self, permission: &Permission, subject: &Subject, grants: &Grants) -> Decision {
        let stored = |digest| Store::new(&self.data).get(digest).ok()?;
        let signed =
            (permission.capability == PermissionKind::Install).then(|| self.with_signature(subject, stored)).flatten();
        decide(
            &self.policy,
            &grants.all,
            &self.request(permission, signed.as_ref().unwrap_or(subject), &grants.project),
        )
    }

    /// Decides a permission of Skillhold's own that is about no skill.
    pub(crate) fn decide_own(&self, capability: PermissionKind) -> Decision {
        self.decide(&capability.into(), &Subject::default())
    }

    /// `subject` with its signature, if the policy asks for one that has not been read yet. `tree` gives a source tree.
    pub(crate) fn with_signature(
        &self,
        subject: &Subject,
        tree: impl FnOnce(Digest) -> Option<Arc<Folder>>,
    ) -> Option<Subject> {
        let digest = subject.drifted_from.or(subject.digest);
        let tree = tree(digest.filter(|_| subject.signature.is_none() && self.policy.asks_signer_of(subject))?)?;
        Some(Subject { signature: Some(signature_of(&tree)), ..subject.clone() })
    }

    pub(crate) fn entry(
        &self,
        permission: &Permission,
        subject: &Subject,
        decision: &Decision,
        detail: RequestDetail<'_>,
    ) -> Option<DecisionEntry> {
        DecisionEntry::of(&self.policy, &self.request(permission, subject, &ProjectId::default()), decision, detail)
    }

    /// Logs `entries`. What cannot be logged must not go ahead.
    pub(crate) fn log(&self, entries: &[DecisionEntry]) -> Result<()> {
        if entries.is_empty() || !self.logs {
            return Ok(());
        }
        self.amend(&Ledger::create(&self.data)?, &[], &[], entries).map(drop)
    }

    /// Logs one decision of which there is no more to say.
    pub(crate) fn log_one(&self, capability: PermissionKind, subject: &Subject, decision: &Decision) -> Result<()> {
        self.log(self.entry(&capability.into(), subject, decision, RequestDetail::default()).as_slice())
    }

    /// Drops and adds grants, with the entries that tell of it. Returns the new ids.
    pub(crate) fn amend(
        &self,
        ledger: &Ledger,
        dropped: &[i64],
        added: &[Grant],
        entries: &[DecisionEntry],
    ) -> Result<Vec<i64>> {
        let added: Vec<(Digest, &Grant)> = added.iter().map(|grant| (grant.digest, grant)).collect();
        ledger
            .amend(&GrantChange { dropped, added: &added, entries, link: log::link })?
            .ok_or_else(|| err!(Denied, "a grant has just been spent or revoked by another command").hint("try again"))
    }

    /// The error for a `decision` that does not allow `capability`.
    pub(crate) fn denial(&self, capability: PermissionKind, decision: &Decision) -> Error {
        let denied = |what: &str| err!(Denied, "{what} is denied: {}", decision.why());
        if let Some(fault) = &self.policy.fault {
            return denied("everything").hint(fault.hint.as_deref().unwrap_or("fix that file"));
        }
        let fix = decision.reasons.iter().find_map(|reason| match reason {
            Reason::Unsigned(..) => {
                Some("its author signs it with `skillhold sign`; or add their key to that `[[signer]]`")
            }
            Reason::Unaudited(..) => Some("`skillhold audit SOURCE` says what it could not check"),
            Reason::Finding(..) => Some(
                "`skillhold audit SOURCE` explains each finding; \
                 once you have reviewed one, `-g --accept` lets it through",
            ),
            _ => None,
        });
        denied(capability.id()).hint(fix.unwrap_or(&self.policy.definition(capability).remediation))
    }
}

pub(crate) fn signature_of(tree: &Folder) -> Signature {
    match signature::signer(tree) {
        Ok(signer) => signer.map_or(Signature::Missing, |signer| Signature::By(signer.fingerprint)),
        Err(error) => Signature::Broken(error.message),
    }
}

/// Grants of any project, and the project in which they are consulted.
#[derive(Debug, Clone, Default)]
pub(crate) struct Grants {
    pub project: ProjectId,
    pub all: Vec<Grant>,
}

impl Grants {
    pub(crate) fn in_force(&self) -> impl Iterator<Item = &Grant> {
        self.all.iter().filter(|grant| grant.holds_in(&self.project) && !grant.has_expired(Timestamp::now()))
    }
}
