//! The policy in force here, and the way that every decision takes to the log.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use skillhold_author::signature;
use skillhold_install::{as_written, locate};
use skillhold_model::limits::Limit;
use skillhold_model::text::some_of;
use skillhold_model::{Code, Digest, Error, Result, limits};
use skillhold_permit::log::{self, Detail, Entry};
use skillhold_permit::{
    Author, Capability, Decision, Domain, Effect, Grant, Permission, Policy, Reason, Request, Rule, Signature, Subject,
    Verdict, decide,
};
use skillhold_store::{Amendment, Folder, Ledger, Store, disk};

use crate::App;

pub(super) const USER_POLICY: &str = "policy.toml";
pub(crate) const PROJECT_POLICY: &str = "skillhold.policy.toml";
/// The folder of the user's own definitions.
const DEFINITIONS: &str = "permissions";

#[derive(Debug, Clone)]
pub(crate) struct Gate {
    pub policy: Policy,
    /// What it was read from, or would have been.
    pub files: Vec<PathBuf>,
    /// The paths in the user's rules, before any link was followed.
    pub written: Vec<PathBuf>,
    pub project: String,
    /// Whether the project is the home folder, or has it inside.
    pub project_holds_home: bool,
    in_ci: bool,
    data: PathBuf,
}

/// `None` only if there is no such file: a link that dangles was meant to hold something.
pub(crate) fn read(path: &Path, limit: Limit) -> Option<Result<Vec<u8>>> {
    let read = || {
        if !fs_err::metadata(path)?.is_file() {
            return Err(Error::new(Code::BadPolicy, "this is not a file"));
        }
        let mut bytes = Vec::new();
        fs_err::File::open(path)?.take(limit.max + 1).read_to_end(&mut bytes)?;
        limit.check(bytes.len(), "the file").map(|()| bytes)
    };
    disk::exists(path).unwrap_or(true).then(read)
}

impl Gate {
    pub(crate) fn load(app: &App<'_>) -> Self {
        let (scope, config, mut policy) = (&app.scope, &app.settings.folders.config, Policy::default());
        let (home, folder) = (&scope.machine.home, config.join(DEFINITIONS));
        let listed = disk::if_present(fs_err::read_dir(&folder).and_then(Iterator::collect::<Result<Vec<_>, _>>));
        let listed = listed.map_err(|cause| policy.add_definition(&scope.show_at_home(&folder), Err(cause.into())));
        let mut files = Vec::from_iter(listed.into_iter().flatten().flatten().map(|entry| entry.path()));
        // Editors leave hidden files and backups beside the real ones.
        files.retain(|path| {
            path.file_name().and_then(OsStr::to_str).is_none_or(|name| !name.starts_with('.') && !name.ends_with('~'))
        });
        files.sort();
        for path in &files {
            read(path, limits::POLICY_BYTES)
                .into_iter()
                .for_each(|bytes| policy.add_definition(&scope.show_at_home(path), bytes));
        }
        let written = RefCell::new(Vec::new());
        // A repository's rules hold for each project in it.
        let depth = scope.project.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
        let projects =
            scope.project.ancestors().take(depth + 1).map(|folder| (folder, PROJECT_POLICY, Author::Project));
        for (base, name, author) in [(config.as_path(), USER_POLICY, Author::User)].into_iter().chain(projects) {
            let path = base.join(name);
            let places = |text: &str| {
                written.borrow_mut().extend((author == Author::User).then(|| as_written(base, home, text)));
                locate(base, home, text)
            };
            let shown = if author == Author::User { scope.show_at_home(&path) } else { scope.show(&path) };
            read(&path, limits::POLICY_BYTES)
                .into_iter()
                .for_each(|bytes| policy.add_rules(&shown, bytes, author, &places));
            files.push(path);
        }
        files.extend([folder, config.join(crate::risk::BASELINE)]);
        let ci = app.settings.environment.0.get(OsStr::new("CI"));
        Self {
            policy,
            files,
            written: written.into_inner(),
            project: scope.project.to_string_lossy().into_owned(),
            project_holds_home: home.starts_with(&scope.project),
            in_ci: ci.is_some_and(|value| !["", "0", "false"].iter().any(|no| value.eq_ignore_ascii_case(no))),
            data: app.settings.folders.data.clone(),
        }
    }

    fn request<'a>(&'a self, permission: &'a Permission, subject: &'a Subject) -> Request<'a> {
        let domain = match permission.capability.is_of_the_sandbox() {
            _ if self.in_ci => Domain::Ci,
            true => Domain::Sandbox,
            false => Domain::Host,
        };
        let is_odd = self.project_holds_home && permission.capability == Capability::ProjectRead;
        let oddity = is_odd.then_some("the project holds your home folder, so there is no default");
        Request { permission, subject, project: &self.project, domain, now: Timestamp::now(), oddity }
    }

    pub(crate) fn decide(&self, permission: &Permission, subject: &Subject, grants: &[Grant]) -> Decision {
        let stored = |digest| Store::new(&self.data).get(digest).ok()?;
        let signed =
            (permission.capability == Capability::Install).then(|| self.with_signature(subject, stored)).flatten();
        decide(&self.policy, grants, &self.request(permission, signed.as_ref().unwrap_or(subject)))
    }

    /// `subject` with its signature, if the policy asks for one that has not been read yet. `tree` gives a source tree.
    pub(crate) fn with_signature(
        &self,
        subject: &Subject,
        tree: impl FnOnce(Digest) -> Option<Arc<Folder>>,
    ) -> Option<Subject> {
        let digest = subject.drifted_from.or(subject.digest);
        let tree = tree(digest.filter(|_| subject.signature.is_none() && self.policy.asks_signer_of(subject))?)?;
        let signature = match signature::signer(&tree) {
            Ok(signer) => signer.map_or(Signature::Missing, |signer| Signature::By(signer.fingerprint)),
            Err(error) => Signature::Broken(error.message),
        };
        Some(Subject { signature: Some(signature), ..subject.clone() })
    }

    /// A rule that denies `subject` something which only a sandbox can withhold.
    pub(crate) fn denying_rule(&self, subject: &Subject) -> Option<&Rule> {
        let denies = |rule: &&Rule| rule.effect == Effect::Deny && rule.permission.capability.is_of_the_sandbox();
        self.policy.rules.iter().filter(denies).find(|rule| rule.is_about(subject))
    }

    pub(crate) fn entry(
        &self,
        permission: &Permission,
        subject: &Subject,
        decision: &Decision,
        detail: Detail<'_>,
    ) -> Option<Entry> {
        Entry::of(&self.policy, &self.request(permission, subject), decision, detail)
    }

    /// Logs `entries`. What cannot be logged must not go ahead.
    pub(crate) fn log(&self, entries: &[Entry]) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        self.amend(&Ledger::create(&self.data)?, &[], &[], entries).map(drop)
    }

    /// Drops and adds grants, with the entries that tell of it. Returns the new ids.
    pub(crate) fn amend(
        &self,
        ledger: &Ledger,
        dropped: &[i64],
        added: &[Grant],
        entries: &[Entry],
    ) -> Result<Vec<i64>> {
        let added: Vec<(Digest, &Grant)> = added.iter().map(|grant| (grant.digest, grant)).collect();
        ledger.amend(&Amendment { dropped, added: &added, entries, link: log::link })?.ok_or_else(|| {
            Error::new(Code::Denied, "a grant has just been spent or revoked by another command").hint("try again")
        })
    }

    /// The error for a `decision` that does not allow `capability`.
    pub(crate) fn denial(&self, capability: Capability, decision: &Decision) -> Error {
        let denied = |what: &str| Error::new(Code::Denied, format!("{what} is denied: {}", decision.why()));
        match &self.policy.fault {
            Some(fault) => denied("everything").hint(fault.hint.clone().unwrap_or_else(|| "mend that file".into())),
            None if decision.reasons.iter().any(|reason| matches!(reason, Reason::Unsigned(..))) => {
                denied(capability.id())
                    .hint("its author signs it with `skillhold sign`; or add their key to that `[[signer]]`")
            }
            None if decision.reasons.iter().any(|reason| matches!(reason, Reason::Finding(..))) => denied(capability.id())
                .hint("`skillhold audit SOURCE` explains each finding; once you have reviewed one, `-g --accept` lets it through"),
            None => denied(capability.id()).hint(&self.policy.definition(capability).remediation),
        }
    }
}

impl App<'_> {
    pub(crate) fn gate(&self) -> &Gate {
        self.gate.get_or_init(|| Gate::load(self))
    }

    /// Settles the gravest of some open verdicts. Returns the answer, how it came about, and the code of a no.
    pub(super) fn answer(
        &self,
        open: Option<Verdict>,
        yes: bool,
        ask: impl FnOnce() -> Result<bool>,
    ) -> Result<(bool, &'static str, Code)> {
        let needs_person = open == Some(Verdict::Consent);
        Ok(match open {
            None => (false, "", Code::Denied),
            _ if yes && !needs_person => (true, "--yes was given", Code::Denied),
            _ if self.ui.is_interactive() => {
                ask().map(|agreed| (agreed, if agreed { "a person agreed" } else { "you said no" }, Code::Declined))?
            }
            _ if needs_person => (false, "only a person can answer, and `--yes` is not consent", Code::Denied),
            _ => (false, "it needs your approval, which `--yes` gives", Code::NotApproved),
        })
    }

    /// Decides a permission that Skillhold itself needs, for each of `subjects`, and logs that. Where it
    /// takes a prompt, `yes` can answer if no person must, and else `question` is asked once for all.
    pub(crate) fn authorize(
        &self,
        capability: Capability,
        subjects: &[Subject],
        yes: bool,
        question: impl FnOnce(String) -> String,
    ) -> Result<Vec<Result<()>>> {
        let (gate, permission) = (self.gate(), capability.into());
        let decisions: Vec<_> = subjects.iter().map(|subject| gate.decide(&permission, subject, &[])).collect();
        let open = Vec::from_iter(subjects.iter().zip(&decisions).filter(|(_, decision)| decision.is_open()));
        let ask =
            || self.ui.confirm(&question(some_of(open.iter().filter_map(|(subject, _)| subject.name.as_ref()), 6)));
        let (agreed, how, code) = self.answer(open.iter().map(|(_, decision)| decision.verdict).max(), yes, ask)?;
        let (mut entries, mut outcomes) = (Vec::new(), Vec::new());
        for (subject, decision) in subjects.iter().zip(decisions) {
            let code = if decision.is_open() { code } else { Code::Denied };
            let decision = decision.answered(agreed, how);
            entries.extend(gate.entry(&permission, subject, &decision, Detail::default()));
            outcomes.push(if decision.allows() {
                Ok(())
            } else {
                Err(gate.denial(capability, &decision).recode(code))
            });
        }
        gate.log(&entries).map(|()| outcomes)
    }
}
