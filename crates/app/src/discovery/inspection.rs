//! Fetches a published skill as `add` would, to audit it or to show it.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use skillhold_install::{Candidate, Catalog, Extent, Fetcher, Package, RegistryEntry, Selector, Source, skill_file};
use skillhold_model::risk::{Finding, Severity};
use skillhold_model::{RelPath, Result, SkillName, err};
use skillhold_permit::FlaggedFinding;

use super::found::Found;
use super::standing::Standings;
use crate::auditor::review_versions;
use crate::context::Context;
use crate::sources::{read_offers, resolver};

#[derive(Debug, Clone, Serialize)]
pub struct AuditSummary {
    /// That of its gravest finding.
    pub severity: Option<Severity>,
    /// Gravest first, and each cause once.
    pub findings: Vec<Finding>,
    /// Those that it asks for, and those that its scripts are seen to need.
    pub permissions: BTreeSet<String>,
    pub files: usize,
}

/// A published skill, for a person who is deciding on it.
#[derive(Debug, Serialize)]
pub struct Preview {
    pub name: SkillName,
    pub description: String,
    /// Its `SKILL.md` after the frontmatter.
    pub body: String,
    pub files: Vec<RelPath>,
    pub audit: AuditSummary,
}

/// Runs `work` on each of `items`, each in a thread of its own, since each mostly waits for a server.
pub(super) fn side_by_side<T: Send, U: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> U + Sync,
) -> Vec<U> {
    let work = &work;
    std::thread::scope(|threads| {
        let running = Vec::from_iter(items.into_iter().map(|item| threads.spawn(move || work(item))));
        running.into_iter().map(|one| one.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}

/// Fetches and audits those of `all` at the places `chosen`, but for any that is done or denied. Returns whether one
/// could be read.
pub(super) fn inspect(cx: &Context<'_>, all: &mut [Found], chosen: &[usize], standings: &Standings<'_>) -> bool {
    let mut by_source = BTreeMap::<Source, Vec<&mut Found>>::new();
    for (at, found) in all.iter_mut().enumerate() {
        if chosen.contains(&at) && found.audit.is_none() && found.standing.denial.is_none() {
            cx.ui.working(&format!("Auditing {}", found.entry.spelled()));
            by_source.entry(found.entry.source.clone()).or_default().push(found);
        }
    }
    // Nobody has asked for these sources, so none may ask for a password.
    let cx = &cx.unattended();
    let (installed, mirrors_in_use) = (BTreeSet::new(), OnceLock::new());
    let fetcher = &cx.resolver(&installed, &mirrors_in_use).fetcher;
    let read = side_by_side(by_source, |(source, skills)| {
        let entries = || skills.iter().map(|found| &found.entry);
        let only = Vec::from_iter(entries().filter(|entry| entry.is_named).map(|entry| entry.name.clone()));
        let read = |fetcher: &Fetcher<'_>| Catalog::read(fetcher.fetch(&source, &only)?);
        // A listed repository has been fetched for its list, though perhaps without a skill's other files.
        let is_listed = entries().all(|entry| entry.text.is_some() || entry.is_plugin);
        let cached = is_listed.then(|| read(&Fetcher { offline: true, ..*fetcher }).ok()).flatten();
        let fetched = LazyCell::new(|| read(fetcher));
        let mut has_read = false;
        for found in skills {
            let mut audit_in = |catalog: &Arc<Catalog>| inspect_one(cx, fetcher, catalog, found, standings);
            let audit = cached.as_ref().map(&mut audit_in).filter(Result::is_ok);
            let audit = audit.unwrap_or_else(|| audit_in(fetched.as_ref().map_err(Clone::clone)?));
            has_read |= audit.is_ok();
            found.audit = Some(audit);
        }
        has_read
    });
    read.contains(&true)
}

/// Puts what the source itself says in the place of what a registry has said of it.
fn inspect_one(
    cx: &Context<'_>,
    fetcher: &Fetcher<'_>,
    catalog: &Arc<Catalog>,
    Found { entry, standing, .. }: &mut Found,
    standings: &Standings<'_>,
) -> Result<AuditSummary> {
    let (skill, package) = read_package(fetcher, catalog, &entry.name, entry.is_named, entry.is_plugin)?;
    if let Some(own) = RegistryEntry::of_skills(catalog, skill.as_slice())?.pop() {
        // A source with one skill needs no name, and keeps its spelling.
        let is_alone = !entry.is_named && catalog.skills().count() == 1;
        let (source, is_named) = if is_alone { (entry.source.clone(), false) } else { (own.source, own.is_named) };
        *entry = RegistryEntry { source, is_named, installs: entry.installs, page: entry.page.take(), ..own };
    }
    let (audit, flagged) = audit(cx, &entry.name, &package);
    standing.denial = standings.denial_of(entry, &package, flagged);
    Ok(audit)
}

/// The skill or the plugin `name`. Unless `is_named`, a source's only skill is taken whatever it is called.
fn read_package<'c>(
    fetcher: &Fetcher<'_>,
    catalog: &'c Arc<Catalog>,
    name: &SkillName,
    is_named: bool,
    is_plugin: bool,
) -> Result<(Option<&'c Candidate>, Package)> {
    if is_plugin {
        return Ok((None, fetcher.plugin(catalog, name, &Selector::Plugin(name.clone()), None)?));
    }
    catalog.require_skills()?;
    let skill = match Vec::from_iter(catalog.skills()).as_slice() {
        [only] if !is_named => *only,
        _ => catalog.find_typed(&Selector::Name(name.clone()))?,
    };
    let package = catalog.packages_with(&[(skill, &skill.name, Extent::Whole(None))])?.pop();
    Ok((Some(skill), package.ok_or_else(|| err!(Internal, "`{name}` was not read"))??))
}

fn audit(cx: &Context<'_>, name: &SkillName, package: &Package) -> (AuditSummary, Vec<FlaggedFinding>) {
    let mut reviews = review_versions(cx, &[(name.as_str(), [vec![Arc::clone(&package.installed)], Vec::new()])]);
    let flagged = reviews.flagged(name);
    let news = reviews.news(name.as_str()).unwrap_or_default();
    let mut findings = Vec::from_iter(news.findings.into_iter().map(|one| one.item));
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let originals = skillhold_audit::originals(findings.iter());
    let mut causes = BTreeSet::new();
    let findings = findings.into_iter().zip(originals).filter(|(_, original)| causes.insert(*original));
    let findings = Vec::from_iter(findings.map(|(finding, _)| finding));
    let used = news.inferred.into_iter().filter(|one| !skillhold_audit::is_page(&one.item.file));
    let permissions = used.map(|one| one.item.permission).chain(package.permissions.iter().cloned()).collect();
    let severity = findings.first().map(|finding| finding.severity);
    (AuditSummary { severity, findings, permissions, files: package.installed.files.len() }, flagged)
}

/// The skill that `discover` has given as `name` and `source`.
pub fn preview(cx: &Context<'_>, name: &SkillName, source: &str, is_plugin: bool) -> Result<Preview> {
    let workspace = cx.open_to_read()?;
    let (catalog, selectors) = read_offers(cx, &workspace, source, &[])?;
    let fetcher = resolver(cx, &workspace).fetcher;
    let (skill, package) = read_package(&fetcher, &catalog, name, !selectors.is_empty(), is_plugin)?;
    let name = skill.map_or(name, |skill| &skill.name);
    let (description, body) =
        skill_file(&package.installed).map(|file| (file.description, file.body)).unwrap_or_default();
    let files = package.installed.files.keys().cloned().collect();
    Ok(Preview { name: name.clone(), description, body, files, audit: audit(cx, name, &package).0 })
}
