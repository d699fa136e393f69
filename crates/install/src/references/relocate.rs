//! Rewrites the paths in a skill for the place where it is installed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rayon::prelude::*;
use skillhold_model::{RelPath, SKILL_MD, SkillFile, SkillName};
use skillhold_store::{File, Folder};

use super::mentions::{Mention, Start, TextKind, mentions, qualified_names, text_of};
use super::reader::{Form, Reader, SourceView, Target};
use super::spelling::{Page, any_inner_page, between, from_script, is_literal, is_quoted, keep_dot, project_for_hook};
use super::{INNER_SKILL_MD, References, SOURCE_FOLDER};
use std::path::Path;

/// The folder of an export that holds the skills which it reaches by a path.
pub(crate) const SKILLS_FOLDER: &str = "_skills";

/// Where a skill is installed, with its siblings beside it.
#[derive(Debug, Default)]
pub(crate) struct Placement<'a> {
    /// The folders of skills that have this copy, from the project's top or from `~`. The real one is first. A skill
    /// that is routed or exported has none.
    pub folders: Vec<String>,
    /// Whether a host that reads it fills in `${CLAUDE_SKILL_DIR}`.
    pub knows_skill_variable: bool,
    /// The skill whose export it is part of.
    pub export: Option<&'a SkillName>,
    /// It is a whole plugin, and keeps its layout.
    pub plugin: Option<PluginPlacement<'a>>,
}

#[derive(Debug)]
pub(crate) struct PluginPlacement<'a> {
    /// The folder of each skill that hosts are to load.
    pub skills: &'a BTreeMap<SkillName, RelPath>,
    /// The files of its commands and agents.
    pub prompts: BTreeSet<&'a RelPath>,
    /// Whether a host that is not Claude Code reads it, and so is given copies of its commands and agents.
    pub is_lowered: bool,
    /// Whether a host comes to its skills by a link to each.
    pub is_linked: bool,
}

impl PluginPlacement<'_> {
    fn skill_holding(&self, path: &RelPath) -> Option<&RelPath> {
        self.skills.values().find(|folder| path.is_under(folder))
    }
}

pub(crate) struct Relocation<'a> {
    /// Its name here, and the one that its author gave it.
    pub name: &'a SkillName,
    pub own_name: &'a SkillName,
    /// Its folder in the source.
    pub path: &'a RelPath,
    pub references: &'a References,
    pub files: &'a Folder,
    pub placement: &'a Placement<'a>,
}

pub(crate) struct Relocated {
    pub folder: Folder,
    /// The files in which a path was rewritten.
    pub paths: BTreeSet<RelPath>,
    pub has_new_names: bool,
}

impl SourceView for Relocation<'_> {
    fn has(&self, path: &RelPath) -> bool {
        match path.relative_to(self.path) {
            Some(inner) => {
                let is_page = inner.as_str().eq_ignore_ascii_case(SKILL_MD);
                is_page || inner.is_root() || self.files.has(&inner)
            }
            None if self.references.sibling_of(path).is_some() => self.references.uses.contains(path),
            None => RelPath::new(SOURCE_FOLDER).is_ok_and(|folder| self.files.has(&folder.join(path))),
        }
    }

    fn skill_called(&self, name: &str) -> Option<RelPath> {
        let parts = self.placement.plugin.iter().flat_map(|plugin| plugin.skills);
        let mut all = parts.chain([(self.own_name, self.path)]).chain(&self.references.siblings);
        all.find(|(own, path)| own.as_str() == name || path.file_name() == name).map(|(_, path)| path.clone())
    }
}

impl Relocation<'_> {
    pub(crate) fn apply(&self) -> Relocated {
        let rewritten: Vec<_> =
            self.files.files.par_iter().map(|(path, file)| (path, file, self.rewrite(path, file))).collect();
        let mut result = Relocated { folder: Folder::default(), paths: BTreeSet::new(), has_new_names: false };
        for (path, file, new) in rewritten {
            let path = self.unloaded(self.name, path);
            let (file, has_paths, has_names) = new.unwrap_or_else(|| (file.clone(), false, false));
            result.paths.extend(has_paths.then(|| path.clone()));
            result.has_new_names |= has_names;
            result.folder.files.insert(path, file);
        }
        result
    }

    /// The new file, and whether it has new paths and new names.
    fn rewrite(&self, inner: &RelPath, file: &File) -> Option<(File, bool, bool)> {
        let copied =
            inner.relative_to(&RelPath::new(SOURCE_FOLDER).ok()?).filter(|_| self.references.copied().next().is_some());
        let (text, kind) = text_of(copied.as_ref().unwrap_or(inner), file)?;
        let in_source = copied.unwrap_or_else(|| self.path.join(inner));
        let is_in_plugin = self.references.plugin.is_some();
        let part = self.placement.plugin.as_ref().and_then(|plugin| plugin.skill_holding(inner));
        let reader = Reader { view: self, skill: part.unwrap_or(self.path), root: &self.references.root, is_in_plugin };
        let skill = self.home(self.name).join(&part.cloned().unwrap_or_default());
        let is_page = inner.file_name() == SKILL_MD && self.home(self.name).join(&inner.parent()?) == skill;
        let body = if is_page { text.len() - SkillFile::parse(text.as_bytes()).ok()?.body.len() } else { 0 };
        let page =
            Page { path: inner, text: &text, kind, folder: self.home(self.name).join(&inner.parent()?), skill, body };
        let mut edits = Vec::new();
        for mention in mentions(&text) {
            let Some(target) = reader.target(&mention, &in_source, kind) else { continue };
            edits.extend(self.edit(&page, &mention, &target));
            let is_skill = matches!(&target.form, Form::Fixed { skill, .. } if *skill == target.path);
            edits.extend(
                (is_skill && self.placement.plugin.is_none())
                    .then(|| any_inner_page(&text, mention.span.end))
                    .flatten(),
            );
        }
        edits.retain(|(span, new)| text.get(span.clone()) != Some(new));
        let paths = edits.len();
        edits.extend(self.plain_names(&page));
        let has_names = edits.len() > paths;
        if edits.is_empty() {
            return None;
        }
        edits.sort_by_key(|(span, _)| span.start);
        let mut new = spliced(&text, &edits);
        // A path that works is not worth frontmatter that hosts refuse.
        if is_page && !SkillFile::parse(new.as_bytes()).is_ok_and(|skill| skill.repairs.is_empty()) {
            edits.retain(|(span, _)| span.start >= body);
            new = spliced(&text, &edits);
        }
        Some((file.with_bytes(new), paths > 0, has_names))
    }

    /// Outside its plugin, `PLUGIN:NAME` is called `NAME`.
    fn plain_names(&self, page: &Page<'_>) -> Vec<(Range<usize>, String)> {
        let Some(plugin) = self.references.plugin.as_ref().filter(|_| page.kind == TextKind::Markdown) else {
            return Vec::new();
        };
        let plain = |(span, name)| Some((span, self.locate(&self.skill_called(name)?).0.to_string()));
        qualified_names(page.text, &format!("{plugin}:")).into_iter().filter_map(plain).collect()
    }

    /// The installed skill that has the source's `path`, and where in it that is.
    fn locate(&self, path: &RelPath) -> (&SkillName, RelPath) {
        let own = path.relative_to(self.path).map(|inner| (self.name, inner));
        let of_sibling = || {
            let (name, folder) = self.references.sibling_of(path)?;
            Some((self.references.installed_name(name), path.relative_to(folder)?))
        };
        // A skill that is nested in this one is a sibling too, where it is named as a whole.
        let is_sibling = self.references.siblings.values().any(|folder| folder == path);
        let copied = || (self.name, RelPath::new(SOURCE_FOLDER).unwrap_or_default().join(path));
        own.filter(|_| !is_sibling).or_else(of_sibling).unwrap_or_else(copied)
    }

    /// The folder of the skill `name`, from the folder that holds all skills.
    fn home(&self, name: &SkillName) -> RelPath {
        let path = match self.placement.export {
            Some(outer) if outer != name => format!("{outer}/{SKILLS_FOLDER}/{name}"),
            _ => name.to_string(),
        };
        RelPath::new(&path).unwrap_or_default()
    }

    /// `inner`, a path in the skill `name`, as it is called there.
    fn unloaded(&self, name: &SkillName, inner: &RelPath) -> RelPath {
        let is_inside_another = match &self.placement.plugin {
            Some(plugin) => !plugin.skills.values().any(|folder| inner.parent().as_ref() == Some(folder)),
            None => inner.parts().count() > 1 || self.placement.export.is_some_and(|outer| outer != name),
        };
        let renamed = match inner.file_name().eq_ignore_ascii_case(SKILL_MD) {
            true if is_inside_another => inner.parent().and_then(|folder| folder.follow(INNER_SKILL_MD)),
            true => inner.parent().and_then(|folder| folder.follow(SKILL_MD)),
            false => None,
        };
        renamed.unwrap_or_else(|| inner.clone())
    }

    fn edit(&self, page: &Page<'_>, mention: &Mention<'_>, target: &Target<'_>) -> Option<(Range<usize>, String)> {
        let (name, inner) = match &target.form {
            // Scripts count on the layout of the skill that the path names.
            Form::Fixed { skill, .. } if self.placement.plugin.is_none() => {
                (self.locate(skill).0, target.path.relative_to(skill)?)
            }
            _ => target.path.relative_to(self.path).map_or_else(|| self.locate(&target.path), |own| (self.name, own)),
        };
        let whole = self.home(name).join(&self.unloaded(name, &inner));
        let path = RelPath::new(whole.as_str().strip_suffix(target.ending)?).ok()?;
        let own = &page.skill;
        let relative = |folder: &RelPath| {
            let is_as_written = folder.follow(mention.path).as_ref() == Some(&path);
            (!is_as_written).then(|| (mention.span.clone(), between(folder, &path, page.kind == TextKind::Code)))
        };
        if let Some(plugin) = &self.placement.plugin {
            let is_in_skill = plugin.skill_holding(page.path).is_some();
            let is_copied = plugin.is_lowered && plugin.prompts.contains(page.path);
            let is_moved = is_copied || (is_in_skill && plugin.is_linked && !path.is_under(own));
            let is_anchored = mention.start == Start::Link || mention.path.starts_with("../");
            match (mention.start, &target.form) {
                (_, Form::Fixed { .. }) if is_in_skill || plugin.prompts.contains(page.path) => {}
                // A script is given the variable, or finds its own way.
                _ if page.kind != TextKind::Markdown => return None,
                (Start::Plugin, _) if plugin.is_lowered => {}
                (Start::Bare | Start::Link, _) if is_moved && is_anchored => {
                    return self.fixed(page, mention, target, &path);
                }
                (Start::Bare | Start::Link, Form::FromRoot) if is_in_skill && plugin.is_lowered => {}
                (_, Form::FromFile) => {}
                (_, Form::FromSkill) if is_in_skill => {}
                _ => return None,
            }
        }
        match (mention.start, &target.form) {
            (Start::Skill, _) if self.placement.knows_skill_variable => relative(own),
            (Start::Skill | Start::Plugin | Start::Home | Start::Project, _) => {
                self.fixed(page, mention, target, &path)
            }
            (Start::Link, _) | (_, Form::FromFile) => relative(&page.folder),
            (Start::Unknown, Form::FromRoot) | (_, Form::Fixed { .. }) => self.fixed(page, mention, target, &path),
            (_, Form::FromSkill | Form::FromRoot) => relative(own),
        }
    }

    /// `path` as a command that runs in the project's folder can use it.
    fn fixed(
        &self,
        page: &Page<'_>,
        mention: &Mention<'_>,
        target: &Target<'_>,
        path: &RelPath,
    ) -> Option<(Range<usize>, String)> {
        let whole = mention.from..mention.span.end;
        let written = match target.form {
            Form::Fixed { folder, .. } if mention.start == Start::Home => format!("~/{folder}"),
            Form::Fixed { folder, .. } => folder.to_owned(),
            _ => String::new(),
        };
        let before = page.text.get(..mention.from)?;
        let folders = &self.placement.folders;
        let Some(folder) = folders.iter().find(|folder| **folder == written).or(folders.first()) else {
            return match (mention.start, page.kind) {
                (Start::Unknown, _) => None,
                (_, TextKind::Shell) => Some((whole, from_script(page, before, path))),
                _ => Some((whole, between(&self.home(self.name), path, false))),
            };
        };
        Some(match (folder.strip_prefix("~/"), mention.start) {
            (Some(folder), Start::Home) => (mention.span.clone(), format!("{folder}/{path}")),
            (Some(_), Start::Unknown) => return None,
            // A shell leaves a `~` in quotes as it is.
            (Some(folder), _) if is_quoted(before) || before.ends_with('=') => {
                (whole, format!("$HOME/{folder}/{path}"))
            }
            (Some(_), _) => (whole, format!("{folder}/{path}")),
            (None, Start::Unknown) if Path::new(folder).has_root() => return None,
            (None, _) if Path::new(folder).has_root() => (whole, format!("{folder}/{path}")),
            (None, Start::Home | Start::Plugin) if page.kind == TextKind::Shell && !is_literal(before) => {
                (whole, from_script(page, before, path))
            }
            (None, Start::Project | Start::Unknown) => (mention.span.clone(), format!("{folder}/{path}")),
            (None, Start::Bare) if *folder == written => (mention.span.clone(), keep_dot(mention.path, folder, path)),
            (None, _) => (whole, format!("{}{folder}/{path}", project_for_hook(page, before))),
        })
    }
}

/// `edits` are in order. One that overlaps the last is dropped.
fn spliced(text: &str, edits: &[(Range<usize>, String)]) -> String {
    let mut new = String::with_capacity(text.len());
    let mut done = 0;
    for (span, replacement) in edits {
        if let Some(kept) = text.get(done..span.start) {
            new.extend([kept, replacement]);
            done = span.end;
        }
    }
    new + text.get(done..).unwrap_or_default()
}
