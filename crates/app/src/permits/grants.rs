//! `permit list`, `explain`, `grant` and `revoke`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;
use skillhold_install::{ScopeKind, as_written, locate, real_path};
use skillhold_model::{Code, Digest, Error, Origin, ProjectId, Result, SkillName};
use skillhold_permit::log::{DecisionEntry, RequestDetail};
use skillhold_permit::{
    Decision, Definition, Effect, Grant, Permission, PermissionKind, RuleOwner, SkillPattern, Subject, Term,
};
use skillhold_store::Ledger;

use super::gate::USER_POLICY;
use super::granted::unexpired;
use super::{Claim, ConsentQuestion, ExplainedDecision, Grants};
use crate::App;

#[derive(Debug, Serialize)]
pub struct PermitList {
    pub permissions: Vec<Definition>,
    pub rules: Vec<ShownRule>,
    pub grants: Vec<ListedGrant>,
    /// See [`App::user_policy`].
    pub policy: PathBuf,
}

#[derive(Debug, Serialize)]
pub struct ShownRule {
    pub permission: String,
    pub decision: Effect,
    pub source: Option<Origin>,
    pub skill: Option<SkillPattern>,
    pub digest: Option<Digest>,
    pub place: String,
    /// A project's `allow`, which can do nothing.
    pub ignored: bool,
}

#[derive(Debug, Serialize)]
pub struct ListedGrant {
    pub id: Option<i64>,
    pub skill: SkillName,
    pub digest: Digest,
    pub permission: String,
    pub project: Option<String>,
    pub at: Timestamp,
    pub once: bool,
    pub expires: Option<Timestamp>,
    /// Whether the skill of that name here is the one that it was given to.
    pub current: bool,
}

#[derive(Debug, Serialize)]
pub struct ExplainedSkill {
    pub skill: SkillName,
    pub digest: Option<Digest>,
    pub source: Option<Origin>,
    pub edited: bool,
    pub decisions: Vec<ExplainedDecision>,
}

/// `folders` has a folder of each project.
fn shown(grant: Grant, folders: &BTreeMap<ProjectId, PathBuf>, current: bool) -> ListedGrant {
    let Grant { id, skill, digest, project, permission, at, once, expires, .. } = grant;
    let project = project.map(|id| folders.get(&id).map_or(id.0, |folder| folder.display().to_string()));
    ListedGrant { id, skill, digest, permission: permission.to_string(), project, at, once, expires, current }
}

impl App<'_> {
    /// Reads permissions as they were typed, with paths relative to the current folder.
    pub(crate) fn typed_permissions(&self, typed: &[String], for_script: bool) -> Result<Vec<Permission>> {
        let places = |path: &str| locate(&self.settings.cwd, &self.scope.machine.home, path);
        let parse = if for_script { Permission::parse_for_script } else { Permission::parse };
        typed.iter().map(|text| parse(text, &places)).collect()
    }

    /// The paths of the permissions `texts`, from `base` and with no link followed.
    pub(crate) fn written_paths(&self, texts: &[String], base: &Path) -> Vec<PathBuf> {
        let places = |path: &str| as_written(base, &self.scope.machine.home, path);
        texts.iter().filter_map(|text| Some(Permission::parse(text, &places).ok()?.path()?.to_owned())).collect()
    }

    /// Those of `grants` that are for this project, or in the user scope for any.
    fn grants_here(&self, Grants { project, all }: Grants) -> Vec<Grant> {
        all.into_iter().filter(|grant| self.scope.kind == ScopeKind::User || grant.holds_in(&project)).collect()
    }

    /// Where each project was last seen. For this one that is here, whatever other worktrees it has.
    fn project_folders(&self, ledger: &Ledger) -> Result<BTreeMap<ProjectId, PathBuf>> {
        let here = (self.project_identity(ledger)?.project, self.scope.project.clone());
        let others = ledger.checkouts()?.into_iter().map(|one| (one.identity.project.clone(), one.folder()));
        Ok(others.chain([here]).collect())
    }

    /// Where the user's rules are read from, whether there is such a file or not.
    pub fn user_policy(&self) -> PathBuf {
        self.settings.folders.config.join(USER_POLICY)
    }

    pub fn permits(&self) -> Result<PermitList> {
        let policy = &self.gate().policy;
        let ledger = self.settled_ledger()?;
        policy.require_sound()?;
        let rules = policy.rules.iter().cloned().map(|rule| ShownRule {
            permission: rule.permission.to_string(),
            decision: rule.effect,
            source: rule.source,
            skill: rule.skill,
            digest: rule.digest,
            place: rule.place,
            ignored: rule.author == RuleOwner::Project && rule.effect == Effect::Allow,
        });
        let mut digests = BTreeMap::new();
        let folders = self.project_folders(&ledger)?;
        let grants = self.grants_here(self.grants(&ledger, None)?).into_iter().map(|grant| {
            let now = || Some(self.inspected(&ledger, grant.skill.as_str()).ok()?.subject.digest);
            let is_current = *digests.entry(grant.skill.clone()).or_insert_with(now) == Some(Some(grant.digest));
            shown(grant, &folders, is_current)
        });
        Ok(PermitList {
            permissions: PermissionKind::ALL.iter().map(|one| policy.definition(*one).into_owned()).collect(),
            rules: rules.collect(),
            grants: grants.collect(),
            policy: self.user_policy(),
        })
    }

    /// What the skill `name` would be told now, of the permissions `typed` or of all that a script can have.
    pub fn explain(&self, name: &str, typed: &[String]) -> Result<ExplainedSkill> {
        let gate = self.gate();
        let ledger = self.settled_ledger()?;
        let skill = self.inspected(&ledger, name)?;
        let typed = self.typed_permissions(typed, false)?;
        let claims = self.claims(skill.subject.clone(), self.grants(&ledger, skill.subject.digest)?, &skill.asks);
        let subject = &claims.subject;
        let ruling = |permission: &Permission| {
            let decision = gate.decide_with(permission, subject, &claims.grants);
            gate.ruling(subject, permission, &decision, claims.all.get(permission).is_some_and(|claim| claim.is_asked))
        };
        // Of the variables that happen to be set, only those that something speaks of.
        let is_telling = |(permission, claim): &(&Permission, &Claim)| {
            let whole = claims.all.get(&permission.capability.into());
            permission.scope.is_none() || claim.is_asked || whole.is_none_or(|whole| whole.decision != claim.decision)
        };
        let all = claims.all.iter().filter(is_telling).map(|(permission, _)| permission);
        Ok(ExplainedSkill {
            decisions: if typed.is_empty() { all.map(ruling).collect() } else { typed.iter().map(ruling).collect() },
            skill: skill.name,
            digest: subject.digest,
            source: subject.origin.clone(),
            edited: subject.drifted_from.is_some(),
        })
    }

    /// Grants the skill `name` the permissions `typed`, or all that it asks for.
    pub fn grant(&self, name: &str, typed: &[String], term: Term) -> Result<Vec<ListedGrant>> {
        let gate = self.gate();
        let ledger = self.settled_ledger()?;
        let skill = self.inspected(&ledger, name)?;
        let subject = &skill.subject;
        let name = &skill.name;
        let wanted = if typed.is_empty() { skill.asks.clone() } else { self.typed_permissions(typed, true)? };
        if wanted.is_empty() {
            let hint = format!("name one, as in `skillhold permit grant {name} filesystem.project.write`");
            return Err(
                Error::new(Code::Usage, format!("`{name}` asks for no permission that can be given")).hint(hint)
            );
        }
        for permission in &wanted {
            let decision = gate.decide(permission, subject);
            if decision.is_final {
                return Err(gate.denial(permission.capability, &decision));
            }
            let missing = permission.path().filter(|path| !Path::exists(path));
            missing.into_iter().for_each(|path| self.ui.notice(&format!("{} does not exist yet", path.display())));
        }
        let decision = self.agree_to_grant(subject, &self.question(&skill, String::new(), &wanted), term)?;
        let ledger = Ledger::create(&self.settings.folders.data)?;
        let project = match self.scope.kind {
            ScopeKind::User => None,
            ScopeKind::Project if decision.allows() => Some(self.register_project(&ledger)?.project),
            ScopeKind::Project => Some(ProjectId::default()),
        };
        let grant = |permission| Grant::new(subject, permission, term, project.as_ref(), Timestamp::now());
        let mut grants = Vec::from_iter(wanted.iter().filter_map(grant));
        let written = self.written_paths(typed, &self.settings.cwd);
        for grant in &mut grants {
            grant.written = written.iter().find(|path| grant.permission.path() == Some(&real_path(path))).cloned();
        }
        let entries = self.changes("grant", &grants, subject, &decision);
        if !decision.allows() {
            return gate.log(&entries).and(Err(gate.denial(PermissionKind::ChangeGrants, &decision)));
        }
        // The newest word on a permission stands for the earlier ones, so that a shorter term shortens.
        let is_replaced =
            |old: &Grant| grants.iter().any(|new| (&new.permission, &new.project) == (&old.permission, &old.project));
        let older = ledger.grants::<Grant>(subject.digest)?.into_iter().filter(|(_, old)| is_replaced(old));
        let ids = gate.amend(&ledger, &Vec::from_iter(older.map(|(id, _)| id)), &grants, &entries)?;
        grants.iter_mut().zip(ids).for_each(|(grant, id)| grant.id = Some(id));
        let folders = self.project_folders(&ledger)?;
        Ok(grants.into_iter().map(|grant| shown(grant, &folders, true)).collect())
    }

    fn agree_to_grant(&self, subject: &Subject, question: &ConsentQuestion, term: Term) -> Result<Decision> {
        let decision = self.gate().decide(&PermissionKind::ChangeGrants.into(), subject);
        let ask = || self.ui.confirm_grant(question, term, self.scope.kind);
        let (agreed, how, _) = self.answer(decision.is_open().then_some(decision.verdict), self.settings.yes, ask)?;
        Ok(decision.answered(agreed, how))
    }

    /// The log's entries for doing `verb` to `grants`.
    pub(crate) fn changes(
        &self,
        verb: &str,
        grants: &[Grant],
        subject: &Subject,
        decision: &Decision,
    ) -> Vec<DecisionEntry> {
        let entry = |grant: &Grant| {
            let subject = Subject { name: Some(grant.skill.clone()), digest: Some(grant.digest), ..subject.clone() };
            let detail = RequestDetail { change: Some((verb, &grant.permission)), ..RequestDetail::default() };
            self.gate().entry(&PermissionKind::ChangeGrants.into(), &subject, decision, detail)
        };
        grants.iter().filter_map(entry).collect()
    }

    /// Revokes the grants of every version of the skill `name`, or of all for `*`, that the permissions
    /// `typed` cover, or all. Taking away needs no permission.
    pub fn revoke(&self, name: &str, typed: &[String]) -> Result<Vec<ListedGrant>> {
        let ledger = self.settled_ledger()?;
        let typed = self.typed_permissions(typed, false)?;
        let skill = (name != "*").then(|| SkillName::from_words(name)).transpose()?;
        let digest = self.inspected(&ledger, name).ok().and_then(|skill| skill.subject.digest);
        let mut grants = self.grants(&ledger, None)?;
        // An undo must not bring back what has been revoked.
        grants.all.extend(unexpired(ledger.ended_grants(None)?));
        let mut grants = self.grants_here(grants);
        grants.retain(|grant| skill.as_ref().is_none_or(|skill| *skill == grant.skill || digest == Some(grant.digest)));
        grants.retain(|grant| typed.is_empty() || typed.iter().any(|one| one.covers(&grant.permission)));
        if grants.is_empty() && skill.is_some() {
            let hint = "`skillhold permit list` shows the grants; a rule is taken back in its policy.toml";
            return Err(Error::new(Code::NotFound, format!("`{name}` has no such grant here")).hint(hint));
        }
        let entries = self.changes("revoke", &grants, &Subject::default(), &Decision::tightening());
        self.gate().amend(&ledger, &Vec::from_iter(grants.iter().filter_map(|grant| grant.id)), &[], &entries)?;
        let folders = self.project_folders(&ledger)?;
        Ok(grants.into_iter().map(|grant| shown(grant, &folders, false)).collect())
    }
}
