//! Reverses one change, on a path that may have been edited since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, Result, SkillName, err};
use skillhold_store::{Content, Item, PathChange, Store};

use super::case::{CHOOSE_A_SIDE, conflict};
use super::{EditsFate, Move, PlanOptions};
use crate::connection::{self, PluginSlot, SlotOwner};
use crate::instructions::Instructions;
use crate::manifest::Editor;
use crate::resemblance::resembles;
use crate::text_file::TextFile;
use crate::{Choices, ExportLocation, Host, LOCK, MANIFEST, Manifest, MergeSide, PATCHES, Scope, lockfile, merge};

/// What a changed path is, which decides how later edits to it are merged.
#[derive(Clone, Copy, PartialEq)]
enum PathKind {
    Skill,
    Manifest,
    Lock,
    Instructions,
    Settings,
    Choices,
    /// A patch, ignore rules, or a folder that was brought into the project.
    Other,
}

pub(super) struct Reversal<'a> {
    pub change: &'a PathChange,
    pub scope: &'a Scope,
    pub policy: PlanOptions,
    /// Whether the skill had one source before and after the change.
    pub same_source: bool,
    /// Whether the lock has the skill now. The ledger alone may speak of an earlier project at this path.
    pub is_locked: bool,
    pub is_authored: bool,
    /// The entries that the operation's plugins have in files of settings.
    pub plugin_slots: &'a [PluginSlot],
    /// The changed path, where it is now.
    pub path: PathBuf,
}

type Entries<T> = BTreeMap<SkillName, T>;
type Reverse<T> = fn(&T, [&TextFile; 3]) -> Result<Item>;

impl Reversal<'_> {
    pub(super) fn plan(&self, store: &Store) -> Result<Option<(Move, Option<EditsFate>)>> {
        let PathChange { skill, before, after, .. } = self.change;
        let now = store.read_like(&self.path, after)?;
        let older = store.load(before)?;
        let kind = self.kind();
        let is_shared = matches!(kind, PathKind::Instructions | PathKind::Settings | PathKind::Choices);
        let (result, edits) = if now.content() == *after || (now.is_absent() && !is_shared) {
            (older, None)
        } else if now.content() == *before {
            return Ok(None);
        } else if self.is_authored {
            self.whole(older)?
        } else {
            let sides = [store.load(after)?, now.clone(), older];
            match kind {
                PathKind::Skill => self.skill(sides)?,
                PathKind::Instructions => (self.blocks(sides)?, None),
                PathKind::Manifest => (self.text_file(sides, Code::BadManifest, Self::manifest)?, None),
                PathKind::Lock => (self.text_file(sides, Code::BadLock, Self::lock)?, None),
                PathKind::Choices => (self.text_file(sides, Code::BadManifest, Self::choices)?, None),
                PathKind::Other => self.other(sides)?,
                PathKind::Settings => (self.text_file(sides, Code::BadSettings, Self::settings)?, None),
            }
        };
        let changes = result.content() != now.content();
        Ok(changes.then(|| (Move { skill: skill.clone(), path: self.path.clone(), before: now, after: result }, edits)))
    }

    fn kind(&self) -> PathKind {
        let Self { scope, path, .. } = self;
        // A link may have led an instruction file to a name of any kind.
        let is_linked_to = |host: Host| scope.places(host, "").contains(&ExportLocation::Block(path.clone()));
        match self.change.skill {
            Some(_) => PathKind::Skill,
            None if *path == scope.file(MANIFEST) => PathKind::Manifest,
            None if *path == scope.file(LOCK) => PathKind::Lock,
            None if *path == Choices::path(scope) => PathKind::Choices,
            None if path.starts_with(scope.file(PATCHES)) || path.ends_with(".gitignore") => PathKind::Other,
            None if matches!(self.change.after, Content::Folder { .. })
                || path.starts_with(scope.file(crate::VENDOR)) =>
            {
                PathKind::Other
            }
            None if path.extension().is_some_and(|end| end == "md") => PathKind::Instructions,
            None if Host::all().filter(|host| host.target().is_some()).any(is_linked_to) => PathKind::Instructions,
            None => PathKind::Settings,
        }
    }

    /// What has been edited since is taken back whole or not at all.
    fn whole(&self, older: Item) -> Result<(Item, Option<EditsFate>)> {
        if self.policy.replace {
            return Ok((older, Some(EditsFate::Displaced)));
        }
        Err(err!(Conflict, "{} has been edited since", self.shown())
            .hint("`--replace` takes it back all the same, and `redo` then brings the edits back"))
    }

    fn other(&self, [left, now, older]: [Item; 3]) -> Result<(Item, Option<EditsFate>)> {
        let text = |item: &Item| TextFile::of(item.clone(), self.shown(), Code::BadSettings);
        let (Item::File(_), Ok(left), Ok(now), Ok(before)) = (&now, text(&left), text(&now), text(&older)) else {
            return self.whole(older);
        };
        if left.text() == now.text() {
            return Ok((older, None));
        } else if !self.path.ends_with(".gitignore") {
            return self.whole(older);
        }
        let has = |file: &TextFile, line: &str| file.text().lines().any(|own| own == line);
        let kept = now.text().lines().filter(|line| has(&before, line) || !has(&left, line));
        let back = before.text().lines().filter(|line| !has(&left, line) && !has(&now, line));
        Ok((now.with_text(&String::from_iter(kept.chain(back).flat_map(|line| [line, "\n"]))), None))
    }

    fn choices(&self, sides @ [_, file, _]: [&TextFile; 3]) -> Result<Item> {
        let [left, now, older] = sides.map(Choices::parse);
        let sides = [left?, now?, older?];
        let groups = sides.each_ref().map(|side| Entries::from_iter(side.groups.iter().map(|name| (name.clone(), ()))));
        let groups = self.entries(groups.each_ref())?.into_keys().collect();
        Ok(Choices { groups, enabled: self.entries(sides.each_ref().map(|side| &side.enabled))? }.written_to(file))
    }

    fn shown(&self) -> String {
        self.scope.show(&self.path)
    }

    /// Here and below, the sides are the path as the change left it, as it is now, and as it was before.
    fn skill(&self, [left, now, older]: [Item; 3]) -> Result<(Item, Option<EditsFate>)> {
        match (&left, &now, &older) {
            (Item::Folder(left), Item::Folder(now), Item::Folder(older))
                if self.same_source || resembles(left, older)? =>
            {
                let merged = merge::folders(left, now, older, self.policy.winner.unwrap_or(MergeSide::Mine))?;
                self.settle(&some_of(merged.conflicts, 5))?;
                let edits = (!left.differences(now).is_empty()).then_some(EditsFate::Merged);
                Ok((Item::Folder(Arc::new(merged.folder)), edits))
            }
            (Item::Folder(left), Item::Folder(now), _) if self.is_locked || resembles(left, now)? => {
                let edited = !left.differences(now).is_empty() || now.holds_repository();
                Ok((older, edited.then_some(EditsFate::Displaced)))
            }
            (Item::File(_), Item::File(_), _) if self.is_locked => Ok((older, Some(EditsFate::Displaced))),
            _ if self.policy.replace => Ok((older, Some(EditsFate::Displaced))),
            (Item::Link(_), _, Item::Absent) => Ok((now.clone(), None)),
            _ => Err(err!(Unmanaged, "{} is in the way, and Skillhold did not put it there", self.shown())
                .hint("`--replace` displaces it, undoably")),
        }
    }

    /// Reverses a text file entry by entry, so that what a pull, a host or a person has added since stays.
    fn text_file(&self, [left, now, older]: [Item; 3], code: Code, reverse: Reverse<Self>) -> Result<Item> {
        let read = |item| TextFile::of(item, self.shown(), code);
        let left = read(left)?;
        let now = read(now)?;
        let has_damage = |file: &TextFile| file.text().contains(char::REPLACEMENT_CHARACTER);
        let file = match (read(older.clone()), older) {
            (Err(_), Item::File(file)) => file,
            (older, _) => return reverse(self, [&left, &now, &older?]),
        };
        // Release 0.1.0 also read code pages. The entries of such a file still count, unless one would be damaged.
        let older = read(Item::Absent.with_bytes(String::from_utf8_lossy(&file.blob.read()?).as_bytes()))?;
        let result = read(reverse(self, [&left, &now, &older])?)?;
        if has_damage(&result) && !has_damage(&now) {
            let message = format!("{} was not valid UTF-8 before, so its entries cannot be restored", self.shown());
            return Err(Error::new(code, message).hint("restore the file from git, and save it as UTF-8"));
        }
        Ok(result.item)
    }

    fn lock(&self, sides @ [_, file, _]: [&TextFile; 3]) -> Result<Item> {
        let [left, now, older] = sides.map(lockfile::parse);
        Ok(file.with_text(&lockfile::render(&self.entries([&left?, &now?, &older?])?)))
    }

    fn manifest(&self, sides @ [_, file, _]: [&TextFile; 3]) -> Result<Item> {
        let [left, now, older] = sides.map(Manifest::parse);
        let now = now?;
        let skills = self.entries([&left?.skills, &now.skills, &older?.skills])?;
        let mut editor = Editor::new(&now);
        now.skills.keys().chain(skills.keys()).for_each(|name| editor.set(name, skills.get(name)));
        Ok(editor.finish(file)?.map_or_else(|| file.item.clone(), |text| file.with_text(&text)))
    }

    fn settings(&self, [left, now, older]: [&TextFile; 3]) -> Result<Item> {
        let mut file = now.clone();
        for slot in connection::slots() {
            // A slot of the other syntax does not parse.
            let (Ok(was), Ok(is)) = (slot.get(older), slot.get(left)) else { continue };
            if was != is && was.iter().chain(&is).any(|entry| slot.author(entry) != SlotOwner::Stranger) {
                let now = slot.get(&file)?;
                file =
                    slot.set(&file, self.entry([is.as_ref(), now.as_ref(), was.as_ref()], "Skillhold's entry in")?)?;
            }
        }
        let switches = crate::adopt::plugins::switched_on(older, &self.path).into_iter();
        let switches = Vec::from_iter(switches.map(|(_, keys)| PluginSlot::at(&self.path.to_string_lossy(), &keys)));
        for slot in self.plugin_slots.iter().chain(&switches) {
            let (Ok(was), Ok(is)) = (slot.get(older), slot.get(left)) else { continue };
            if was != is {
                let now = slot.get(&file)?;
                file =
                    slot.set(&file, self.entry([is.as_ref(), now.as_ref(), was.as_ref()], "a plugin's entry in")?)?;
            }
        }
        Ok(file.item)
    }

    /// Reverses an instruction file block by block, and leaves the text around them as it is now.
    fn blocks(&self, sides: [Item; 3]) -> Result<Item> {
        let [left, now, older] = sides.map(|item| Instructions::of(item, &self.shown()));
        let now = now?;
        let current = now.blocks();
        let blocks = self.entries([&left?.blocks(), &current, &older?.blocks()])?;
        let changed = current.keys().chain(blocks.keys()).filter(|name| blocks.get(name) != current.get(name));
        Ok(now.with(&changed.map(|name| (name, blocks.get(name).map(String::as_str))).collect()))
    }

    fn entries<T: Clone + PartialEq>(&self, sides @ [_, now, older]: [&Entries<T>; 3]) -> Result<Entries<T>> {
        let mut entries = BTreeMap::new();
        for name in now.keys().chain(older.keys()).collect::<BTreeSet<_>>() {
            let entry = self.entry(sides.map(|side| side.get(name)), &format!("the entry `{name}` of"))?;
            entries.extend(entry.map(|entry| (name.clone(), entry.clone())));
        }
        Ok(entries)
    }

    fn entry<'e, T: PartialEq>(&self, [left, now, older]: [Option<&'e T>; 3], what: &str) -> Result<Option<&'e T>> {
        let chosen = if self.policy.winner == Some(MergeSide::Theirs) { older } else { now };
        merge::changed(left, now, older)
            .map_or_else(|| self.settle(&format!("{what} {}", self.shown())).map(|()| chosen), Ok)
    }

    /// Fails if there are `conflicts` and nobody has said who wins.
    fn settle(&self, conflicts: &str) -> Result<()> {
        if conflicts.is_empty() || self.policy.winner.is_some() {
            return Ok(());
        }
        Err(conflict(conflicts).hint(CHOOSE_A_SIDE))
    }
}

#[cfg(test)]
mod tests {
    use skillhold_store::Content::Absent;

    use super::*;
    use crate::{Apis, Machine};

    #[test]
    fn a_manifest_that_was_in_a_code_page_is_reversed_unless_an_entry_would_be_damaged() {
        let home = tempfile::tempdir().unwrap();
        let machine = Machine { home: home.path().into(), variables: BTreeMap::new(), apis: Apis::default() };
        let scope = &Scope::new(home.path(), None, machine);
        let change = &PathChange { skill: None, path: MANIFEST.into(), before: Absent, after: Absent };
        let path = scope.file(MANIFEST);
        let policy = PlanOptions::default();
        let undo = Reversal {
            change,
            scope,
            policy,
            same_source: false,
            is_locked: false,
            is_authored: false,
            path,
            plugin_slots: &[],
        };
        let reverse = |older: &[u8]| {
            let now = b"# new\nhosts = ['codex']\n[skills]\n".as_slice();
            let sides = [b"[skills]\n", now, older].map(|bytes| Item::Absent.with_bytes(bytes));
            undo.text_file(sides, Code::BadManifest, Reversal::manifest)
        };
        let Ok(Item::File(file)) = reverse(b"# caf\xE9\nhosts = ['codex']\n[skills]\na = './a'\n") else {
            panic!("it was refused")
        };
        assert_eq!(file.blob.read().unwrap(), b"# new\nhosts = ['codex']\n[skills]\na = \"./a\"\n");
        assert!(
            reverse(b"hosts = ['codex']\n[skills]\na = './caf\xE9'\n").unwrap_err().message.contains("not valid UTF-8")
        );
    }
}
