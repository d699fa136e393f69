//! Follows the paths of one skill through its source, to find the files and the skills that it needs.

use std::cell::RefCell;
use std::collections::BTreeSet;

use skillhold_model::{RelPath, Result, SKILL_MD, SkillName};
use skillhold_store::{File, Folder};

use super::mentions::{Mention, Start, TextKind, has_bare_plugin_root, mentions, qualified_names, text_of};
use super::reader::{Form, Reader, SourceView, Target};
use super::{References, SOURCE_FOLDER};
use crate::catalog::Files;
use crate::fetch::Submodules;
use crate::plugin::ROOT_VARIABLE;
use crate::{Candidate, Catalog};

/// The most that one skill takes from outside its folder.
const MOST_FILES: usize = 1000;
const MOST_BYTES: u64 = 32 << 20;
const MOST_DEAD: usize = 20;

/// What ties `skill`, whose files are `own`, to its source. `None` if nothing does. Each unfetched submodule that a path
/// may lead into is added to `reached`.
pub(crate) fn survey(
    catalog: &Catalog,
    skill: &Candidate,
    own: &Folder,
    reached: &RefCell<Submodules>,
) -> Result<Option<References>> {
    let (root, plugin) = catalog.plugin_around(&skill.path);
    // A signature covers one folder, and files that it does not cover must not pass for signed.
    let is_closed = own.files.contains_key(skillhold_model::SIGNATURE_FILE)
        || own.files.keys().any(|path| path.parts().next() == Some(SOURCE_FOLDER));
    let nested = if is_closed { None } else { catalog.read_nested(skill)? };
    let nested = nested.filter(|nested| is_a_whole(skill, own, nested));
    let found = References { root, plugin, nested: nested.is_some(), ..References::default() };
    let mut survey = Survey { catalog, skill, is_closed, found, pending: Vec::new(), moves: false, reached };
    for (path, file) in &own.files {
        survey.read(&skill.path.join(path), file, true);
    }
    for (path, file) in nested.iter().flat_map(|nested| &nested.files) {
        survey.read(path, file, false);
    }
    survey.copy_pending()?;
    let Survey { found, moves, .. } = survey;
    let is_tied = found.nested || !found.uses.is_empty() || !found.siblings.is_empty() || !found.dead.is_empty();
    Ok((moves || is_tied).then_some(found))
}

/// Whether `skill` names a folder of the skills that are `nested` in it, or one of those goes by way of its folder.
fn is_a_whole(skill: &Candidate, own: &Folder, nested: &Folder) -> bool {
    let has_any = |folder: &Folder, words: &[String]| {
        let mut texts = folder.files.iter().filter_map(|(path, file)| text_of(path, file));
        texts.any(|(text, _)| words.iter().any(|word| text.contains(word)))
    };
    let inner =
        Vec::from_iter(skill.nested.iter().flat_map(|path| path.parts().next()).map(|folder| format!("{folder}/")));
    has_any(own, &inner) || has_any(nested, &[format!("skills/{}/", skill.name)])
}

struct Survey<'a> {
    catalog: &'a Catalog,
    skill: &'a Candidate,
    is_closed: bool,
    found: References,
    /// The paths outside the skill that are still to be copied, each as it was written.
    pending: Vec<(RelPath, String)>,
    /// Whether a path to one of its own files depends on where the skill is.
    moves: bool,
    reached: &'a RefCell<Submodules>,
}

impl SourceView for Survey<'_> {
    fn has(&self, path: &RelPath) -> bool {
        let snapshot = &self.catalog.snapshot;
        let is_there = snapshot.listing.has(path);
        if !is_there && !self.is_closed {
            self.reached.borrow_mut().append(&mut (&snapshot.submodules_around(path) - &snapshot.submodules()));
        }
        is_there
    }

    fn skill_called(&self, name: &str) -> Option<RelPath> {
        let is_own = self.skill.name.as_str() == name || self.skill.path.file_name() == name;
        let skill = if is_own { self.skill } else { self.catalog.sibling_called(self.skill, name)? };
        Some(skill.path.clone())
    }
}

impl Survey<'_> {
    /// Notes what the source's file `path` points at. Only the skill's own files make it need other skills.
    fn read(&mut self, path: &RelPath, file: &File, is_own: bool) {
        let inner = path.relative_to(&self.skill.path).unwrap_or_else(|| path.clone());
        let Some((text, kind)) = text_of(&inner, file) else { return };
        let mut leaves_by_root = false;
        for mention in mentions(&text) {
            let is_in_plugin = self.found.plugin.is_some();
            let reader = Reader { view: self, skill: &self.skill.path, root: &self.found.root, is_in_plugin };
            match reader.target(&mention, path, kind) {
                Some(target) => {
                    leaves_by_root |= mention.start == Start::Plugin && !target.path.is_under(&self.skill.path);
                    self.note(&mention, &inner, target, is_own);
                }
                None if is_own && self.leaves_source(&mention, path) => self.give_up(mention.path),
                None => {}
            }
        }
        if is_own && leaves_by_root && has_bare_plugin_root(&text) {
            self.give_up(ROOT_VARIABLE);
        }
        if is_own && kind == TextKind::Markdown {
            let prefixes = self.found.plugin.iter().map(|plugin| format!("{plugin}:"));
            for prefix in Vec::from_iter(prefixes.chain(self.catalog.snapshot.source.skill_prefix())) {
                for (_, name) in qualified_names(&text, &prefix) {
                    self.moves |= name == self.skill.name.as_str() && prefix.ends_with(':');
                    self.catalog.sibling_called(self.skill, name).into_iter().for_each(|sibling| self.need(sibling));
                }
            }
        }
    }

    fn note(&mut self, mention: &Mention<'_>, file: &RelPath, target: Target<'_>, is_own: bool) {
        let Target { path, form, .. } = target;
        let own = &self.skill.path;
        let owner = match &form {
            Form::Fixed { skill, .. } if skill != own => self.catalog.skill_at(skill),
            _ if path.is_under(own) => {
                let stays_inside = file.parent().and_then(|folder| folder.follow(mention.path)).is_some();
                let is_relative = matches!(form, Form::FromFile | Form::FromSkill) && mention.start != Start::Skill;
                self.moves |= !(is_relative && stays_inside);
                return;
            }
            // Of a skill around this one, a shared file is not worth the whole.
            _ => {
                self.catalog.skill_holding(&path).filter(|owner| !own.is_under(&owner.path) || is_page_of(owner, &path))
            }
        };
        let is_fixed = matches!(form, Form::Fixed { .. });
        if is_fixed && (!self.has(&path) || owner.is_some_and(|owner| owner.path == path)) {
            return;
        }
        match owner.filter(|owner| is_own && self.catalog.installs_by_name(owner)) {
            Some(owner) => {
                self.need(owner);
                // The page stands for all fixed paths, which are read without this list.
                self.found.uses.extend(if is_fixed { owner.path.follow(SKILL_MD) } else { Some(path) });
            }
            None if is_fixed => {}
            None => self.pending.push((path, mention.path.to_owned())),
        }
    }

    fn need(&mut self, sibling: &Candidate) {
        let name: &SkillName = &sibling.name;
        if *name != self.skill.name {
            self.found.siblings.entry(name.clone()).or_insert_with(|| sibling.path.clone());
        }
    }

    /// Whether `mention` leads to something beside a local source. A skill does not get to choose among the user's files.
    fn leaves_source(&self, mention: &Mention<'_>, file: &RelPath) -> bool {
        let folder = file.parent().unwrap_or_default();
        let climbs = mention.path.starts_with("../") && folder.follow(mention.path).is_none();
        climbs && self.catalog.snapshot.local_folder().is_some_and(|top| top.join(&folder).join(mention.path).is_file())
    }

    fn give_up(&mut self, written: &str) {
        if self.found.dead.len() < MOST_DEAD {
            self.found.dead.insert(written.to_owned());
        }
    }

    /// Takes in what is pending, and in turn what that points at.
    fn copy_pending(&mut self) -> Result<()> {
        let mut copied = BTreeSet::new();
        let mut bytes = 0;
        while !self.pending.is_empty() {
            // Sizes decide what is taken, and git tells them only of files that it has fetched. So all come at once.
            let outside = self.pending.iter().filter(|(path, _)| self.found.sibling_of(path).is_none());
            let likely = outside.filter_map(|(path, _)| Some(self.choices(path).next()?.1));
            self.catalog.snapshot.measure(&Vec::from_iter(likely.flatten()))?;
            let mut round = Files::new();
            for (path, written) in std::mem::take(&mut self.pending) {
                if self.found.sibling_of(&path).is_some() {
                    self.found.uses.insert(path);
                    continue;
                }
                if self.found.uses.iter().any(|known| path.is_under(known)) {
                    continue;
                }
                let mut fitting = None;
                for (path, mut files) in self.choices(&path) {
                    files.retain(|(path, _)| !copied.contains(path));
                    if copied.len() + files.len() <= MOST_FILES {
                        let size = self.catalog.snapshot.measure(&files)?;
                        if bytes + size <= MOST_BYTES {
                            fitting = Some((path, files, size));
                            break;
                        }
                    }
                }
                let Some((path, files, size)) = fitting else {
                    self.give_up(&written);
                    continue;
                };
                self.reached.borrow_mut().append(&mut self.catalog.snapshot.submodules_for(&path));
                bytes += size;
                copied.extend(files.iter().map(|(path, _)| path.clone()));
                round.extend(files);
                self.found.uses.retain(|known| !known.is_under(&path));
                self.found.uses.insert(path);
            }
            for (path, file) in self.catalog.read_files(&round)?.files {
                self.read(&path, &file, false);
            }
        }
        Ok(())
    }

    /// What could be copied for `path`, the best first, each with its files.
    fn choices(&self, path: &RelPath) -> impl Iterator<Item = (RelPath, Files)> {
        let places = self.with_its_modules(path).into_iter().chain([path.clone()]).filter(|_| !self.is_closed);
        let files = |path: RelPath| self.catalog.files_at(&path).map(|files| (path, files));
        places.filter_map(files).filter(|(_, files)| files.len() <= MOST_FILES)
    }

    /// The folder of a script, which finds what is beside it in ways that no search can follow.
    fn with_its_modules(&self, path: &RelPath) -> Option<RelPath> {
        let is_script =
            [".py", ".sh", ".bash", ".rb", ".js", ".mjs", ".cjs", ".ts"].iter().any(|end| path.as_str().ends_with(end));
        path.parent().filter(|folder| is_script && !self.skill.path.is_under(folder))
    }
}

fn is_page_of(skill: &Candidate, path: &RelPath) -> bool {
    path.file_name().eq_ignore_ascii_case(SKILL_MD) && path.parent().as_ref() == Some(&skill.path)
}
