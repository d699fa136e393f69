//! `permit list`, `explain`, `grant` and `revoke`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;
use skillhold_install::{Scope, ScopeKind, locate, real_path};
use skillhold_model::{Digest, Origin, ProjectId, Result, SkillName, err};
use skillhold_permit::log::{DecisionEntry, RequestDetail};
use skillhold_permit::{
    Decision, Definition, Effect, Grant, Permission, PermissionKind, RuleOwner, SkillPattern, Subject, Term,
};
use skillhold_store::Ledger;

use super::asking::{consent_question, settle_prompt};
use super::claims::{Claim, ExplainedDecision, claims_for, needed_permission, read_grants, unexpired};
use crate::background;
use crate::context::{ConsentQuestion, Context, Grants, USER_POLICY};
use crate::inventory::{Inspected, inspect_installed, inspect_named_or_folder, written_paths};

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

/// Reads permissions as they were typed, with paths relative to the current folder.
pub(crate) fn typed_permissions(cx: &Context<'_>, typed: &[String], for_script: bool) -> Result<Vec<Permission>> {
    let places = |path: &str| locate(&cx.settings.cwd, &cx.scope.machine.home, path);
    let parse = if for_script { Permission::parse_for_script } else { Permission::parse };
    typed.iter().map(|text| parse(text, &places)).collect()
}

/// Those of `grants` that are for this project, or in the user scope for any.
fn grants_here(scope: &Scope, Grants { project, all }: Grants) -> Vec<Grant> {
    all.into_iter().filter(|grant| scope.kind == ScopeKind::User || grant.holds_in(&project)).collect()
}

/// Where each project was last seen. For this one that is here, whatever other worktrees it has.
fn project_folders(cx: &Context<'_>, ledger: &Ledger) -> Result<BTreeMap<ProjectId, PathBuf>> {
    let here = (cx.project_identity(ledger)?.project, cx.scope.project.clone());
    let others = ledger.checkouts()?.into_iter().map(|one| (one.identity.project.clone(), one.folder()));
    Ok(others.chain([here]).collect())
}

/// Where the user's rules are read from, whether there is such a file or not.
pub fn user_policy(cx: &Context<'_>) -> PathBuf {
    cx.settings.folders.config.join(USER_POLICY)
}

pub fn list_permits(cx: &Context<'_>) -> Result<PermitList> {
    let policy = &cx.gate().policy;
    let ledger = cx.settled_ledger()?;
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
    let folders = project_folders(cx, &ledger)?;
    let grants = grants_here(&cx.scope, read_grants(cx, &ledger, None)?).into_iter().map(|grant| {
        let now = || Some(inspect_installed(cx, &ledger, grant.skill.as_str()).ok()?.subject.digest);
        let is_current = *digests.entry(grant.skill.clone()).or_insert_with(now) == Some(Some(grant.digest));
        shown(grant, &folders, is_current)
    });
    Ok(PermitList {
        permissions: PermissionKind::ALL.iter().map(|one| policy.definition(*one).into_owned()).collect(),
        rules: rules.collect(),
        grants: grants.collect(),
        policy: user_policy(cx),
    })
}

/// What the skill `name` would be told now, of the permissions `typed` or of all that a script can have.
pub fn explain(cx: &Context<'_>, name: &str, typed: &[String]) -> Result<ExplainedSkill> {
    let gate = cx.gate();
    let ledger = cx.settled_ledger()?;
    let skill = inspect_named_or_folder(cx, &ledger, name)?;
    let typed = typed_permissions(cx, typed, false)?;
    let claims = claims_for(cx, skill.subject.clone(), read_grants(cx, &ledger, skill.subject.digest)?, &skill.asks);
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

/// Grants the skill `name` the permissions `typed`, or all that it asks for or appears to use.
pub fn grant(cx: &Context<'_>, name: &str, typed: &[String], term: Term) -> Result<Vec<ListedGrant>> {
    let gate = cx.gate();
    let ledger = cx.settled_ledger()?;
    let skill = inspect_named_or_folder(cx, &ledger, name)?;
    let subject = &skill.subject;
    let name = &skill.name;
    let wanted = if typed.is_empty() { declared_and_inferred(cx, &skill) } else { typed_permissions(cx, typed, true)? };
    if wanted.is_empty() {
        let hint = format!("name one, as in `skillhold permit grant {name} filesystem.project.write`");
        return Err(err!(Usage, "`{name}` asks for no permission that can be given").hint(hint));
    }
    for permission in &wanted {
        let decision = gate.decide(permission, subject);
        if decision.is_final {
            return Err(gate.denial(permission.capability, &decision));
        }
        let missing = permission.path().filter(|path| !Path::exists(path));
        missing.into_iter().for_each(|path| cx.ui.notice(&format!("{} does not exist yet", path.display())));
    }
    let decision = agree_to_grant(cx, subject, &consent_question(cx, &skill, String::new(), &wanted), term)?;
    let ledger = Ledger::create(&cx.settings.folders.data)?;
    let project = match cx.scope.kind {
        ScopeKind::User => None,
        ScopeKind::Project if decision.allows() => Some(cx.register_project(&ledger)?.project),
        ScopeKind::Project => Some(ProjectId::default()),
    };
    let grant = |permission| Grant::new(subject, permission, term, project.as_ref(), Timestamp::now());
    let mut grants = Vec::from_iter(wanted.iter().filter_map(grant));
    let written = written_paths(&cx.scope, typed, &cx.settings.cwd);
    for grant in &mut grants {
        grant.written = written.iter().find(|path| grant.permission.path() == Some(&real_path(path))).cloned();
    }
    let entries = grant_log_entries(cx, "grant", &grants, subject, &decision);
    if !decision.allows() {
        return gate.log(&entries).and(Err(gate.denial(PermissionKind::ChangeGrants, &decision)));
    }
    // The newest word on a permission stands for the earlier ones, so that a shorter term shortens.
    let is_replaced =
        |old: &Grant| grants.iter().any(|new| (&new.permission, &new.project) == (&old.permission, &old.project));
    let older = ledger.grants::<Grant>(subject.digest)?.into_iter().filter(|(_, old)| is_replaced(old));
    let ids = gate.amend(&ledger, &Vec::from_iter(older.map(|(id, _)| id)), &grants, &entries)?;
    grants.iter_mut().zip(ids).for_each(|(grant, id)| grant.id = Some(id));
    let folders = project_folders(cx, &ledger)?;
    Ok(grants.into_iter().map(|grant| shown(grant, &folders, true)).collect())
}

/// What an install plan lists for the skill: what it declares, and what it appears to use.
fn declared_and_inferred(cx: &Context<'_>, skill: &Inspected) -> Vec<Permission> {
    let decide = |permission: &Permission| cx.gate().decide(permission, &skill.subject);
    // Where a rule lets grants pass with nobody asked, a guess adds nothing to a declaration, and lifts no denial.
    let is_seen = decide(&PermissionKind::ChangeGrants.into()).is_open();
    if !is_seen && !skill.asks.is_empty() {
        return skill.asks.clone();
    }
    let is_offered = |one: &Permission| {
        let decision = decide(one);
        let can_be_given = decision.is_open() || is_seen && !decision.allows() && !decision.is_final;
        can_be_given && !skill.asks.iter().any(|ask| ask.covers(one))
    };
    let parse = |text: &str| typed_permissions(cx, &[text.to_owned()], true).ok()?.pop();
    let inspections = skillhold_audit::inspect(&[(skill.name.as_str(), &skill.files)]);
    let of_scripts =
        inspections.iter().flat_map(|found| &found.needs).filter(|(_, (file, _))| !skillhold_audit::is_page(file));
    let inferred = of_scripts.filter_map(|(need, _)| needed_permission(need, parse));
    skill.asks.iter().cloned().chain(BTreeSet::from_iter(inferred.filter(is_offered))).collect()
}

fn agree_to_grant(cx: &Context<'_>, subject: &Subject, question: &ConsentQuestion, term: Term) -> Result<Decision> {
    let decision = cx.gate().decide(&PermissionKind::ChangeGrants.into(), subject);
    let ask = || cx.ui.confirm_grant(question, term, cx.scope.kind);
    let (agreed, how, _) = settle_prompt(cx, decision.is_open().then_some(decision.verdict), cx.settings.yes, ask)?;
    Ok(decision.answered(agreed, how))
}

/// The log's entries for doing `verb` to `grants`.
pub(crate) fn grant_log_entries(
    cx: &Context<'_>,
    verb: &str,
    grants: &[Grant],
    subject: &Subject,
    decision: &Decision,
) -> Vec<DecisionEntry> {
    let entry = |grant: &Grant| {
        let subject = Subject { name: Some(grant.skill.clone()), digest: Some(grant.digest), ..subject.clone() };
        let detail = RequestDetail { change: Some((verb, &grant.permission)), ..RequestDetail::default() };
        cx.gate().entry(&PermissionKind::ChangeGrants.into(), &subject, decision, detail)
    };
    grants.iter().filter_map(entry).collect()
}

/// Revokes the grants of every version of the skill `name`, or of all for `*`, that the permissions
/// `typed` cover, or all. Taking away needs no permission.
pub fn revoke(cx: &Context<'_>, name: &str, typed: &[String]) -> Result<Vec<ListedGrant>> {
    let ledger = cx.settled_ledger()?;
    let typed = typed_permissions(cx, typed, false)?;
    let (own, digest) =
        inspect_named_or_folder(cx, &ledger, name).ok().map(|one| (one.name, one.subject.digest)).unzip();
    let digest = digest.flatten();
    let skill = (name != "*").then(|| own.map_or_else(|| SkillName::from_words(name), Ok)).transpose()?;
    let mut grants = revocable(cx, &ledger)?;
    grants.retain(|grant| skill.as_ref().is_none_or(|skill| *skill == grant.skill || digest == Some(grant.digest)));
    grants.retain(|grant| typed.is_empty() || typed.iter().any(|one| one.covers(&grant.permission)));
    if grants.is_empty() && skill.is_some() {
        let hint = "`skillhold permit list` shows the grants; a rule is taken back in its policy.toml";
        return Err(err!(NotFound, "`{name}` has no such grant here").hint(hint));
    }
    take_back(cx, &ledger, grants)
}

/// Revokes the one grant that is listed with `id`. An id can be used again, so `at` says when it was given.
pub fn revoke_listed(cx: &Context<'_>, id: i64, at: Timestamp) -> Result<Vec<ListedGrant>> {
    let ledger = cx.settled_ledger()?;
    let mut grants = revocable(cx, &ledger)?;
    let listed = grants.iter().find(|grant| grant.id == Some(id) && grant.at == at).cloned();
    let Grant { skill, digest, permission, project, .. } =
        listed.ok_or_else(|| err!(NotFound, "that grant has ended already"))?;
    grants.retain(|one| {
        (&one.skill, one.digest, &one.permission, &one.project) == (&skill, digest, &permission, &project)
    });
    take_back(cx, &ledger, grants)
}

/// With those that a removal has ended, since an undo must not bring back what has been revoked.
fn revocable(cx: &Context<'_>, ledger: &Ledger) -> Result<Vec<Grant>> {
    let mut grants = read_grants(cx, ledger, None)?;
    grants.all.extend(unexpired(ledger.ended_grants(None)?));
    Ok(grants_here(&cx.scope, grants))
}

fn take_back(cx: &Context<'_>, ledger: &Ledger, grants: Vec<Grant>) -> Result<Vec<ListedGrant>> {
    let entries = grant_log_entries(cx, "revoke", &grants, &Subject::default(), &Decision::tightening());
    cx.gate().amend(ledger, &Vec::from_iter(grants.iter().filter_map(|grant| grant.id)), &[], &entries)?;
    let served = |grant: &&Grant| grant.permission.capability == PermissionKind::NetworkListen;
    let ended = background::stop_if(cx, |run| grants.iter().filter(served).any(|grant| grant.skill == run.name))?;
    ended.iter().for_each(|run| cx.ui.notice(&format!("what `{}` had left running was stopped", run.name)));
    let folders = project_folders(cx, ledger)?;
    Ok(grants.into_iter().map(|grant| shown(grant, &folders, false)).collect())
}
