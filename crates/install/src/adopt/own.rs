//! A skill that no source is known to have is the user's own. It moves to the folder `skills` beside the manifest, and is
//! live.

use std::path::Path;
use std::sync::Arc;

use skillhold_model::{OrLog, RelPath, Result, SkillName, err, limits};
use skillhold_store::{FileKind, Folder, Item};

use super::{Adopter, Copies};
use crate::{
    Catalog, Extent, ExtraContent, Hosts, Liveness, Location, Selector, SkillRequest, Source, WantedSkill, git,
};

const OWN_SKILLS: &str = "skills";

impl Adopter<'_> {
    pub(super) fn own(&mut self, name: &SkillName, copies: &Copies, hosts: &Hosts) -> Result<WantedSkill> {
        let scope = self.scope();
        let (source, catalog) = match copies.folders.is_empty() {
            true => {
                let source = scope.anchor(local(&scope.show_at_home(&copies.main)), scope.root())?;
                (source.clone(), Catalog::read(self.fetcher.fetch(&source, &[])?)?)
            }
            false => self.move_in(name, &copies.main)?,
        };
        let skill = catalog.find(&Selector::Path(RelPath::default()))?;
        let mut request = SkillRequest::new(source, catalog.selector_for(skill), hosts.clone());
        let read = |request: &SkillRequest| {
            let unread = || err!(BadSkill, "it cannot be read");
            let mut package =
                catalog.packages_with(&[(skill, name, Extent::of(request))])?.pop().ok_or_else(unread)??;
            package.place(scope, request).map(|()| package)
        };
        let moves = !copies.folders.is_empty();
        let is_clone = copies.main.join(".git").exists();
        let is_ignored = || is_clone || copies.folders.iter().all(|folder| git::is_ignored(folder));
        let is_private = moves && scope.own_top().is_some_and(git::is_top) && is_ignored();
        request.copy = moves && !is_clone && points_outside(&copies.files);
        let usual = read(&request).ok().filter(|package| package.pin.live == Some(Liveness::Linked));
        let usual = usual.filter(|_| !is_private && !is_clone && !copies.differ);
        request.live = usual.is_none();
        request.set_enabled(!is_private, true);
        let mut package = usual.map_or_else(|| read(&request), Ok)?;
        // Nothing is left out of a folder that moves whole.
        package.notes.retain(|note| !note.starts_with("left out"));

        self.staying.extend(request.copy.then(|| name.clone()));
        let home = scope.show(&scope.file(OWN_SKILLS));
        let notes = [
            (moves && !request.copy).then(|| format!("no source is known to have it, so it moves into {home}/")),
            request.copy.then(|| format!("it points outside its folder, so it stays, as a copy of one in {home}/")),
            is_private.then(|| {
                let enable = scope.command(&format!("enable {name}"));
                format!("no commit could have it, so it stays yours; to share it, delete its line in {OWN_SKILLS}/.gitignore and run {enable}")
            }),
        ];
        package.notes.extend(notes.into_iter().flatten());
        if moves {
            // Its old folder may have had ignore rules that the new one has not.
            let secrets = package.left_out.iter().map(|path| format!("{name}/{path}"));
            let rules = secrets.chain(is_private.then(|| format!("{name}/"))).map(|path| git::ignore_rule(&path));
            self.add_extra(name, scope.file(OWN_SKILLS).join(".gitignore"), ExtraContent::Lines(rules.collect()));
        }
        Ok(WantedSkill::new(request, package))
    }

    pub(super) fn shown_home(&self, name: &SkillName) -> String {
        self.scope().show(&self.scope().file(OWN_SKILLS).join(name.as_str()))
    }

    /// Plans a copy of `folder` among the scope's own skills, and reads it as if it were there.
    pub(super) fn move_in(&mut self, name: &SkillName, folder: &Path) -> Result<(Source, Arc<Catalog>)> {
        let written = format!("./{OWN_SKILLS}/{name}");
        let path = self.scope().locate(&written);
        let item = Item::read(folder)?;
        match Item::read(&path)? {
            Item::Absent => self.add_extra(name, path, ExtraContent::Whole(item)),
            there if there.content() == item.content() => {}
            _ => {
                let error = err!(NameTaken, "it would move to {}, which has other files", self.shown_home(name));
                return Err(error
                    .hint(format!("if that is its source, run `skillhold add {written} --replace`; else rename one")));
            }
        }
        let snapshot = self.fetcher.fetch(&local(&folder.to_string_lossy()), &[])?;
        Ok((local(&written), Catalog::read(snapshot.moved_to(self.scope(), &written))?))
    }
}

/// Whether a link or a text of the skill has a path that may lead out of it, and would lead elsewhere after a move.
fn points_outside(files: &Folder) -> bool {
    let leaves = |from: &RelPath, target: &str| from.parent().and_then(|folder| folder.follow(target)).is_none();
    files.files.iter().any(|(path, file)| {
        let is_read = file.kind == FileKind::Link
            || (path.as_str().ends_with(".md") && file.blob.size() <= limits::PAGE_BYTES.max);
        let bytes = is_read.then(|| file.blob.read().or_log()).flatten().unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let mut words = text.split(|c: char| c.is_whitespace() || "()[]<>`'\"".contains(c));
        words.any(|word| {
            word.find("../")
                .and_then(|at| word.get(at..))
                .is_some_and(|target| leaves(path, target) && target.len() > 3)
        })
    })
}

fn local(path: &str) -> Source {
    Source::at(Location::Local(path.to_owned()))
}
