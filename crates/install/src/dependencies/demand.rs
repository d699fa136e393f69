//! A dependency is wherever those that need it are, and goes when the last of them does.

use std::borrow::Cow;
use std::collections::BTreeMap;

use skillhold_model::text::some_of;
use skillhold_model::{SkillName, err};

use super::Linking;
use crate::{Goal, Hosts, SkillRequest};

/// How what is `given` falls short of `needer`, if it does. It completes "which …".
pub(super) fn shortfall(needer: &SkillRequest, by_path: bool, given: &SkillRequest) -> Option<String> {
    match some_of(needer.hosts.difference(&given.hosts), 3) {
        _ if !needer.enabled => None,
        _ if !given.enabled => Some("is disabled".into()),
        _ if by_path && given.routed && !needer.routed => {
            Some("is behind the router, where its paths do not lead".into())
        }
        hosts => (!hosts.is_empty()).then(|| format!("is not installed for {hosts}")),
    }
}

impl Linking<'_, '_> {
    pub(super) fn meet_demand(&mut self) {
        let needers = self.needers();
        let requests = self.requests(&needers, self.may_edit);
        for (name, request) in requests.clone() {
            let all = needers.get(&name).cloned().unwrap_or_default();
            for needer in &all {
                let note = self.entry(needer).and_then(|(own, pin)| {
                    shortfall(requests.get(needer).unwrap_or(own), pin.reached().contains(&name), &request)
                });
                let note =
                    note.filter(|_| !request.is_dependency).map(|which| format!("it needs `{name}`, which {which}"));
                self.linked.notes.entry(needer.clone()).or_default().extend(note);
            }
            self.set_request(&name, request.clone(), &all);
            self.linked.needed_by.extend(request.is_dependency.then_some((name, all)));
        }
        let knows_all_needs = self.linker.state.unreadable.keys().all(|name| self.entry(name).is_none());
        let is_orphan = |name: &&SkillName| {
            !needers.contains_key(name)
                && knows_all_needs
                && self.entry(name).is_some_and(|(request, _)| request.is_dependency)
        };
        for name in Vec::from_iter(self.names().into_iter().filter(is_orphan).cloned()) {
            if self.linker.state.lock.contains_key(&name) {
                self.linked.notes.entry(name.clone()).or_default().push("nothing needs it any more".into());
                self.linked.goals.insert(name, Cow::Owned(Goal::Release));
            } else {
                self.linked.goals.remove(&name);
            }
        }
        // If one of these fails, it keeps what it had needed.
        let lock = &self.linker.state.lock;
        self.linked
            .tied
            .extend(lock.iter().filter(|(_, locked)| !locked.pin.needs().is_empty()).map(|(name, _)| name.clone()));
    }

    /// The request of all that is needed. A skill of the manifest only gains hosts, and only if it `widens`.
    pub(super) fn requests(
        &self,
        needers: &BTreeMap<SkillName, Vec<SkillName>>,
        widens: bool,
    ) -> BTreeMap<SkillName, SkillRequest> {
        let least = |request: &SkillRequest| match request.is_dependency {
            true => SkillRequest {
                hosts: Hosts::new(),
                enabled: false,
                is_personal: false,
                routed: true,
                copy: false,
                ..request.clone()
            },
            false => request.clone(),
        };
        let needed = needers.keys().filter_map(|name| Some((name.clone(), least(self.entry(name)?.0))));
        let mut requests = BTreeMap::from_iter(needed);
        loop {
            let before = requests.clone();
            for (name, request) in &mut requests {
                for needer in needers.get(name).into_iter().flatten() {
                    let Some(own) = before.get(needer).or(self.entry(needer).map(|(own, _)| own)) else { continue };
                    if request.is_dependency {
                        let for_team = request.is_enabled_for_team() || own.is_enabled_for_team();
                        request.set_enabled(for_team, request.enabled || own.enabled);
                        request.routed &= own.routed;
                        request.copy |= own.copy || self.entry(name).is_some_and(|(_, pin)| pin.has_builds());
                    }
                    if request.is_dependency || (widens && own.enabled && self.want(needer).is_some()) {
                        request.hosts.extend(&own.hosts);
                    }
                }
            }
            if requests == before {
                return requests;
            }
        }
    }

    fn set_request(&mut self, name: &SkillName, request: SkillRequest, needers: &[SkillName]) {
        let Some((now, _)) = self.entry(name).filter(|(now, _)| **now != request) else { return };
        let locked = self.linker.state.lock.get(name).map(|locked| &locked.request);
        let is_moved = |locked: &SkillRequest| {
            (locked.enabled, locked.routed, &locked.hosts) != (now.enabled, now.routed, &now.hosts)
        };
        if self.linked.refused.contains_key(name) || self.linker.unfetched.contains_key(name) {
            return;
        }
        if request.is_dependency
            && matches!(self.linked.goals.get(name), Some(Cow::Borrowed(_)))
            && locked.is_some_and(is_moved)
        {
            let error = err!(Dependency, "it follows what needs it: {}", some_of(needers, 5));
            let add =
                self.linker.resolver.fetcher.scope.command(&format!("add {} -s {}", request.source, request.skill));
            self.linked
                .refused
                .insert(name.clone(), error.hint(format!("name those too; or {add} makes it one of your own")));
        } else if self.want(name).is_some() {
            self.edit(name, |want| want.request = request);
        } else {
            match self.package(name) {
                Ok(package) => {
                    drop(self.linked.goals.insert(name.clone(), Cow::Owned(Goal::have(request, package, false))))
                }
                Err(cause) => {
                    let error =
                        skillhold_model::Error { message: format!("it needs `{name}`: {}", cause.message), ..cause };
                    self.linked.lacking.extend(needers.iter().map(|needer| (needer.clone(), error.clone())));
                }
            }
        }
    }
}
