//! Looks at every place outside its folder where a plugin has or should have something, and tells whose that is.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use skillhold_model::text::without_crlf;
use skillhold_model::{Code, Digest, Result, SkillName, err};
use skillhold_os::links;
use skillhold_store::{File, Item, OwnedEntry};

use super::Generated;
use super::hosts::is_for_plugins;
use crate::connection::PluginSlot;
use crate::text_file::TextFile;
use crate::{PathState, Scope, State, WantedSkill, real_path};

/// A path as the lock writes it, and the keys of an entry in that file.
pub(crate) type Place = (String, Vec<String>);

#[derive(Debug)]
pub struct OwnedPath {
    pub(crate) place: Place,
    pub path: PathBuf,
    /// `None` where the plugin has the whole file.
    pub(crate) slot: Option<PluginSlot>,
    pub(crate) item: Item,
    /// The digest of what is there.
    pub now: Option<Digest>,
    /// The digest that the lock has for it.
    pub locked: Option<Digest>,
    pub path_state: PathState,
    /// The digests that the ledger and the lock say were put here.
    pub(crate) claims: Vec<Digest>,
}

impl OwnedPath {
    /// Scans what the lock and the ledger say that the plugin `name` has.
    pub fn of(scope: &Scope, state: &State, name: &SkillName) -> Result<Vec<Self>> {
        Self::scan(scope, state, name, [].into_iter())
    }

    /// The same, and the places that are `wanted`.
    pub(crate) fn scan<'p>(
        scope: &Scope,
        state: &State,
        name: &SkillName,
        wanted: impl Iterator<Item = &'p Place>,
    ) -> Result<Vec<Self>> {
        let mut places =
            BTreeMap::from_iter(wanted.map(|place| (place.clone(), Claims { is_wanted: true, ..Claims::default() })));
        let place = |entry: &OwnedEntry| (entry.path.clone(), entry.keys.clone());
        let locked = state.lock.get(name).into_iter().flat_map(|locked| &locked.owns);
        let held = state.records.get(name).into_iter().flat_map(|held| &held.owns);
        // The lock has what the team's choice gives.
        let is_personal = state.lock.get(name).is_some_and(|locked| locked.request.is_personal);
        let locked = if is_personal { Vec::from_iter(held.clone()) } else { Vec::from_iter(locked) };
        for entry in locked.into_iter().filter(|entry| is_for_plugins(scope, &entry.path, &entry.keys)) {
            places.entry(place(entry)).or_default().locked = Some(entry.digest);
        }
        for entry in held {
            places.entry(place(entry)).or_default().held = Some(entry.digest);
        }
        places.into_iter().map(|(place, claims)| Self::read(scope, name, place, claims)).collect()
    }

    fn read(scope: &Scope, name: &SkillName, place: Place, Claims { held, locked, is_wanted }: Claims) -> Result<Self> {
        let (template, keys) = &place;
        let named = scope.machine.expand(template, &scope.project);
        let named = named.ok_or_else(|| err!(BadLock, "`{template}` is no place of any host"))?;
        let slot = PluginSlot::new(name, template, keys);
        scope.check_path(named.parent().filter(|_| slot.is_none()).unwrap_or(&named), &mut Vec::new())?;
        let path = if slot.is_some() { real_path(&named) } else { scope.recorded(&named) };
        let item = if slot.is_some() { Item::Absent } else { Item::read(&path)? };
        let now = match (&slot, &item) {
            (Some(slot), _) => slot.get(&read_settings(scope, &path)?)?.map(|entry| Generated::Entry(entry).digest()),
            (_, Item::Absent) => None,
            (_, Item::Link(target)) => Some(Digest::of(target)),
            // Git may have changed its line ends, or have written a link as a file.
            (_, Item::File(file)) => Some(Digest::of(without_crlf(&file.blob.read()?))),
            (_, Item::Folder(folder)) => Some(folder.digest()),
        };
        let claims = Vec::from_iter(held.into_iter().chain(locked));
        let path_state = match now {
            None => PathState::Vacant,
            Some(now) if claims.contains(&now) => PathState::Clean,
            // Nothing that differs is deleted on a lock's word alone.
            Some(_) if held.is_some() || (locked.is_some() && is_wanted) => PathState::Edited,
            Some(_) => PathState::Foreign,
        };
        Ok(Self { place, path, slot, item, now, locked, path_state, claims })
    }

    /// What the plugin of `want` puts here, and what is here now, each as a file.
    pub fn sides(&self, scope: &Scope, want: &WantedSkill) -> Result<Option<[File; 2]>> {
        let Some(plugin) = &want.package.plugin else { return Ok(None) };
        let given = plugin.lower(scope, want)?.entries.remove(&self.place).map(Generated::into_item);
        let now = match &self.slot {
            Some(slot) => {
                slot.get(&read_settings(scope, &self.path)?)?.map(|entry| Generated::Entry(entry).into_item())
            }
            None => Some(self.item.clone()),
        };
        Ok(if let (Some(Item::File(given)), Some(Item::File(now))) = (given, now) { Some([given, now]) } else { None })
    }

    /// Whether it is what the lock has, or what a plan here has made of the locked version since.
    pub fn is_current(&self, state: &State, name: &SkillName) -> bool {
        let is_held = self.path_state == PathState::Clean && state.record_as_locked(name).is_some();
        let has_stale_lock = |locked: &crate::LockEntry| locked.is_live() || !locked.request.groups.is_empty();
        self.now == self.locked || (is_held && state.lock.get(name).is_some_and(has_stale_lock))
    }

    /// Whether it is left out because it would be a link, and this system can make none there.
    pub fn is_left_out(&self) -> bool {
        let is_link = self.slot.is_none() && self.path.parent().is_some_and(|folder| folder.ends_with("skills"));
        is_link && self.now.is_none() && !self.path.parent().is_some_and(links::work_in)
    }

    /// The place as people read it.
    pub fn show(&self, scope: &Scope) -> String {
        let mark = if self.slot.is_some() { "#" } else { "" };
        format!("{}{mark}{}", scope.show(&self.path), self.place.1.join("."))
    }
}

fn read_settings(scope: &Scope, path: &Path) -> Result<TextFile> {
    TextFile::read(path, scope.show(path), Code::BadSettings)
}

#[derive(Default)]
struct Claims {
    held: Option<Digest>,
    locked: Option<Digest>,
    is_wanted: bool,
}
