//! A minimum age for new versions, which gives others the time to find a bad one. It goes by the dates of commits,
//! and by those that registries give.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use nodejs_semver::Version;
use serde::Serialize;
use skillhold_model::{Code, Result, SkillName};

use crate::dependencies::{fits, releases};
use crate::{Commit, Latest, LockEntry, Resolver, SkillRequest, Source, State};

/// A version that is too new to be taken.
#[derive(Debug, Serialize)]
pub struct Waiting {
    pub name: SkillName,
    pub commit: Option<Commit>,
    pub version: Option<String>,
}

impl State {
    /// The time after which a commit is too new.
    pub(crate) fn age_cutoff(&self) -> Option<Timestamp> {
        let days = Some(self.manifest.min_age_days).filter(|days| *days > 0)?;
        Timestamp::now().checked_sub(SignedDuration::from_hours(24 * i64::from(days))).ok()
    }
}

impl Resolver<'_> {
    /// Takes each skill of `latest` back to its newest version that is old enough, and never past the locked one.
    pub fn hold_back<'a>(&self, state: &'a State, latest: &mut Latest<'a>) -> Vec<Waiting> {
        let Some(cutoff) = state.age_cutoff() else { return Vec::new() };
        let mut known = BTreeMap::new();
        let mut releases = BTreeMap::new();
        let mut waiting = Vec::new();
        let mut older = Vec::new();
        let mut staying = Vec::new();
        for (name, locked @ LockEntry { request, pin, .. }) in &state.lock {
            let is_as_asked = state.wanted(name).is_some_and(|wanted| wanted.same_content(request));
            if let Some(Ok(package)) = latest.packages.get(name).filter(|_| is_as_asked)
                && let Some(newest) = package.pin.version.clone().filter(|_| package.pin.version != pin.version)
                && let source = package.pin.origin(&request.source)
                && source.package().is_some()
            {
                let ripe = releases.entry(source.clone());
                match ripe.or_insert_with_key(|source| self.fetcher.release_before(source, &newest, cutoff)) {
                    Ok(Some(version)) if *version == newest => continue,
                    Ok(Some(version)) if pin.from.is_none() && is_after(version, pin.version.as_deref()) => {
                        let source = request.source.at_version(Some(version));
                        older.push((name, SkillRequest { source, ..request.clone() }, pin));
                    }
                    Ok(_) => staying.push((name, locked)),
                    Err(error) => _ = latest.packages.insert(name, Err(error.clone())),
                }
                waiting.push(Waiting { name: name.clone(), commit: None, version: Some(newest) });
                continue;
            }
            let Some(((package, from), true)) =
                latest.packages.get_mut(name).zip(pin.commit.as_ref()).map(|one| (one, is_as_asked))
            else {
                continue;
            };
            let (source, head) = match &*package {
                Ok(package) if package.pin.is_same_release(pin) => continue,
                Ok(package) => (package.pin.origin(&request.source).clone(), package.pin.commit.clone()),
                Err(error) if !matches!(error.code, Code::NotFound | Code::Renamed) => continue,
                Err(_) => (
                    request.source.clone(),
                    latest.catalogs.get(&request.source).and_then(|all| all.snapshot.commit.clone()),
                ),
            };
            let Some(head) = head else { continue };
            let version = package.as_ref().ok().and_then(|package| package.pin.version.clone());
            let key = (source, head.clone(), from.clone());
            let ripe = known.entry(key).or_insert_with_key(|(source, head, from)| {
                match source.version_range().zip(pin.version.as_deref()) {
                    Some((range, locked)) => self.release_old_enough(source, range, locked, cutoff),
                    None => Ok(self.old_enough(source, head, from, cutoff)?.map(|commit| (commit.to_string(), commit))),
                }
            });
            match ripe {
                Ok(Some((_, commit))) if *commit == head => continue,
                Ok(Some((reference, _))) if pin.from.is_none() => {
                    let source = Source { reference: Some(reference.clone()), ..request.source.clone() };
                    older.push((name, SkillRequest { source, ..request.clone() }, pin));
                }
                Ok(_) => staying.push((name, locked)),
                Err(error) => *package = Err(error.clone()),
            }
            latest.successors.remove(name);
            waiting.push(Waiting { name: name.clone(), commit: Some(head), version });
        }
        let older = Vec::from_iter(older.iter().map(|(name, request, pin)| (*name, request, Some(*pin))));
        let Latest { mut packages, mut successors, .. } = self.latest(&older);
        packages.append(&mut self.locked(&staying));
        let release = |one: Option<&Result<crate::Package>>| {
            let pin = &one?.as_ref().ok()?.pin;
            Some((pin.digest, pin.version.clone()))
        };
        waiting.retain(|one| release(packages.get(&one.name)) != release(latest.packages.get(&one.name)));
        latest.packages.append(&mut packages);
        latest.successors.append(&mut successors);
        waiting
    }

    /// The highest version in `range` and above `locked` that was made before `cutoff`: the ref for it, and its commit.
    fn release_old_enough(
        &self,
        source: &Source,
        range: &str,
        locked: &str,
        cutoff: Timestamp,
    ) -> Result<Option<(String, Commit)>> {
        let tags = self.fetcher.tags(source)?;
        let mut newer = releases(&tags);
        newer.retain(|(version, _)| {
            fits(range, version) && Version::parse(locked).is_ok_and(|locked| *version > locked)
        });
        let commits = Vec::from_iter(newer.iter().rev().filter_map(|(_, tag)| Some((*tag, tags.get(*tag)?))));
        let ripe = self.fetcher.mirror(source).first_before(&commits, cutoff, self.fetcher.progress)?;
        let ripe = newer.iter().find(|(_, tag)| Some(*tag) == ripe);
        Ok(ripe.and_then(|(version, tag)| Some((format!("={version}"), tags.get(*tag)?.clone()))))
    }

    /// The newest commit up to `head` that was made before `cutoff`, unless `locked` is newer.
    fn old_enough(&self, source: &Source, head: &Commit, locked: &Commit, cutoff: Timestamp) -> Result<Option<Commit>> {
        let mirror = self.fetcher.mirror(source);
        if mirror.last_before(head, cutoff)?.as_ref() != Some(head) && (!self.fetcher.offline || source.is_near()) {
            mirror.fetch_history(self.fetcher.progress)?;
        }
        Ok(mirror.last_before(head, cutoff)?.filter(|commit| commit == head || !mirror.leads_to(commit, locked)))
    }
}

fn is_after(version: &str, locked: Option<&str>) -> bool {
    Version::parse(version).ok() > locked.and_then(|locked| Version::parse(locked).ok())
}
