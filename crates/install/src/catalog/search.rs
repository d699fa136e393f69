//! Searches a source for skills and bundles, and gives each its files.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use rayon::prelude::*;
use skillhold_model::capability::{BUNDLE_KEY, bundle_folders};
use skillhold_model::{Code, Error, OrLog, RelPath, Result, SKILL_MD, SkillFile, SkillName, err, limits};
use unicode_normalization::UnicodeNormalization;

use super::{Candidate, Files, FoundSkill, bundles};
use crate::Problem;
use crate::fetch::{FileEntry, IgnoreReason, ListingNode, Snapshot};

#[derive(Default)]
pub(super) struct SkillSearch {
    pub found: Vec<FoundSkill>,
    /// The files of each skill whose `SKILL.md` does not parse.
    pub unreadable: Vec<(RelPath, Files)>,
    /// What was left out outside any skill, and why.
    pub strays: Vec<String>,
    /// The places that could not be searched.
    pub unread: Vec<Problem>,
}

impl SkillSearch {
    /// Searches `flat`, which is all that `snapshot` has from `top` on.
    pub(super) fn of(snapshot: &Snapshot, flat: Vec<(RelPath, ListingNode)>, top: &RelPath) -> Result<Self> {
        let mut heads = read_heads(snapshot, &flat)?;
        let paths = || flat.iter().filter(|(_, node)| !matches!(node, ListingNode::Ignored(_))).map(|(path, _)| path);
        let mut bundles = bundle_folders(paths(), top, |cards| paths().any(|path| path.is_under(cards)));
        // Inside a skill, a bundle is only some of its files.
        bundles.retain(|folder| !folder.ancestors().chain([folder.as_str()]).any(|outer| heads.contains_key(outer)));
        heads.extend(bundles.iter().map(|folder| (folder.clone(), Ok(Head::default()))));
        let mut search = Self::default();
        let mut drafts = gather(flat, heads, &mut search);
        let bundles = Vec::from_iter(bundles.iter().filter_map(|folder| drafts.remove_entry(folder)));

        let unreadable = drafts.iter().filter(|(_, draft)| draft.head.is_err() && draft.check().is_ok());
        let unreadable = unreadable.map(|(path, draft)| (path.clone(), draft.files.clone())).collect();
        let title = snapshot.title();
        let mut found = drafts.into_par_iter().map(|(path, draft)| draft.finish(path, &title)).collect();
        // One request for all. Each bundle reports for itself what it then lacks.
        let sound = bundles.iter().filter(|(_, draft)| draft.check().is_ok());
        snapshot.fetch(&Vec::from_iter(sound.flat_map(|(_, draft)| &draft.files).map(|(_, entry)| entry))).or_log();
        for (folder, draft) in bundles {
            let skills =
                draft.check().and_then(|()| bundles::candidates(snapshot, &folder, draft.files, &draft.ignored));
            bundles::admit(snapshot, &mut found, folder == *top, folder, skills);
        }
        Ok(Self { found, unreadable, ..search })
    }
}

/// What a `SKILL.md` says of its skill.
#[derive(Default)]
struct Head {
    name: Option<String>,
    description: String,
    bundle_id: Option<String>,
    is_internal: bool,
}

impl From<SkillFile> for Head {
    fn from(skill: SkillFile) -> Self {
        let bundle_id = skill.metadata(BUNDLE_KEY).map(str::to_owned);
        let is_internal = skill.metadata("internal").is_some_and(|flag| flag.eq_ignore_ascii_case("true"));
        Self { name: skill.name, description: skill.description, bundle_id, is_internal }
    }
}

pub(crate) fn is_skill_page(path: &RelPath) -> bool {
    path.file_name().eq_ignore_ascii_case(SKILL_MD)
}

/// Reads every `SKILL.md`, by the folder that it makes a skill.
fn read_heads(snapshot: &Snapshot, flat: &[(RelPath, ListingNode)]) -> Result<BTreeMap<RelPath, Result<Head>>> {
    let mut heads = Vec::new();
    let mut readable = Vec::new();
    let pages = || flat.iter().filter(|(path, _)| is_skill_page(path));
    let files = pages().filter_map(|(_, node)| if let ListingNode::File(entry) = node { Some(entry) } else { None });
    snapshot.fetch(&Vec::from_iter(files))?;
    for (path, node) in pages() {
        match node {
            ListingNode::File(entry) => {
                match limits::SKILL_MD_BYTES.check(snapshot.size_of(entry).unwrap_or(0), "the file") {
                    Ok(()) => readable.push((path, entry)),
                    Err(error) => heads.push((path, Err(error))),
                }
            }
            ListingNode::LeftOut(why) => heads.push((path, Err(err!(UnsafePath, "the file {why}")))),
            ListingNode::Refused(error) => heads.push((path, Err((**error).clone()))),
            ListingNode::Link(_) | ListingNode::Ignored(_) => {}
        }
    }
    let blobs = snapshot.blobs(&readable.iter().map(|(_, entry)| *entry).collect::<Vec<_>>())?;
    heads.par_extend(readable.par_iter().zip(blobs).map(|((path, _), blob)| {
        let skill = blob.read().map_err(Error::from).and_then(|bytes| SkillFile::parse(&bytes));
        (*path, skill.map(Head::from))
    }));
    // Beside real skills, a `skill.md` that does not read as one is just a document.
    let is_skill = |(path, head): &(&RelPath, Result<Head>)| head.is_ok() || path.file_name() == SKILL_MD;
    if heads.iter().any(is_skill) {
        heads.retain(is_skill);
    }
    let by_folder = |(path, head): (&RelPath, Result<Head>)| {
        (path.parent().unwrap_or_default(), head.map_err(|error| error.in_file(path)))
    };
    Ok(heads.into_iter().map(by_folder).collect())
}

/// A skill whose files are still being gathered.
struct Draft {
    head: Result<Head>,
    files: Files,
    notes: Vec<String>,
    ignored: Vec<(RelPath, IgnoreReason)>,
    nested: Vec<RelPath>,
    refusal: Option<Error>,
}

/// Gives each file to the nearest skill around it, so that a nested skill is not in the outer.
fn gather(
    flat: Vec<(RelPath, ListingNode)>,
    heads: BTreeMap<RelPath, Result<Head>>,
    search: &mut SkillSearch,
) -> BTreeMap<RelPath, Draft> {
    let draft = |(path, head)| {
        (
            path,
            Draft {
                head,
                files: Vec::new(),
                notes: Vec::new(),
                ignored: Vec::new(),
                nested: Vec::new(),
                refusal: None,
            },
        )
    };
    let mut drafts: BTreeMap<RelPath, Draft> = heads.into_iter().map(draft).collect();
    for (path, node) in flat {
        let root = path.ancestors().find_map(|folder| drafts.get_key_value(folder)).map(|(root, _)| root.clone());
        let inner = root.as_ref().and_then(|root| path.relative_to(root));
        match (root.and_then(|root| drafts.get_mut(&root)).zip(inner), node) {
            (Some((draft, inner)), ListingNode::File(entry)) => draft.files.push((inner, entry)),
            (Some((draft, inner)), ListingNode::LeftOut(why)) => {
                draft.notes.push(format!("left out {inner}: it {why}"))
            }
            (Some((draft, inner)), ListingNode::Ignored(reason)) => draft.ignored.push((inner, reason)),
            (Some((draft, _)), ListingNode::Refused(error)) => draft.refusal = Some(error.in_file(path)),
            (None, ListingNode::LeftOut(why)) => search.strays.push(format!("{path} {why}")),
            (None, ListingNode::Ignored(reason)) if path.file_name() == SKILL_MD => {
                search.strays.push(format!("{path} is among what {reason}"));
            }
            (None, ListingNode::Refused(error)) => {
                let error = error.recode(Code::BadSource).in_file(&path);
                search.unread.push(Problem { name: None, paths: vec![path], error });
            }
            _ => {}
        }
    }
    let mut nested: BTreeMap<RelPath, Vec<RelPath>> = BTreeMap::new();
    for path in drafts.keys() {
        if let Some((outer, _)) = path.ancestors().find_map(|folder| drafts.get_key_value(folder)) {
            nested.entry(outer.clone()).or_default().extend(path.relative_to(outer));
        }
    }
    for (outer, inner) in nested {
        drafts.entry(outer).and_modify(|draft| draft.nested = inner);
    }
    drafts
}

impl Draft {
    /// Fails if its files cannot all be had.
    fn check(&self) -> Result<()> {
        self.refusal.clone().map_or_else(|| check_files(&self.files), Err)
    }

    /// `title` is the name of a skill at the root that gives none.
    fn finish(self, path: RelPath, title: &str) -> FoundSkill {
        let folder = if path.is_root() { title } else { path.file_name() };
        let declared = self.head.as_ref().ok().and_then(|head| head.name.as_deref());
        let file = Path::new(path.as_str()).join(SKILL_MD);
        let name = SkillName::from_words(declared.unwrap_or(folder)).map_err(|error| error.in_file(file.display()));
        let known_as = name.clone().or_else(|_| SkillName::from_words(folder)).ok();
        let Self { head, files, notes, ignored, nested, refusal } = self;
        let skill = head.and_then(|Head { description, bundle_id, is_internal, .. }| {
            refusal.map_or(Ok(()), Err)?;
            check_files(&files).map_err(|error| error.in_file(&path))?;
            let path = path.clone();
            Ok(Candidate {
                name: name?,
                description,
                path,
                bundle_id,
                compiled: None,
                files,
                notes,
                ignored,
                nested,
                is_internal,
            })
        });
        FoundSkill { path, name: known_as, skill }
    }
}

pub(super) fn check_files(files: &[(RelPath, FileEntry)]) -> Result<()> {
    limits::SKILL_FILES.check(files.len(), "the skill")?;
    let size = files.iter().fold(0_u64, |size, (_, entry)| size.saturating_add(entry.size));
    limits::SKILL_BYTES.check(size, "the skill")?;
    // macOS and Windows would keep one of two such files, and the lock would not hold there.
    let mut spellings: HashMap<String, (&str, bool)> = HashMap::new();
    for (path, _) in files {
        for spelling in path.ancestors().map(|folder| (folder, false)).chain([(path.as_str(), true)]) {
            let first = *spellings.entry(spelling.0.to_lowercase().nfc().collect()).or_insert(spelling);
            let message = match (first.0, spelling.0) {
                _ if first == spelling => continue,
                (a, b) if a == b => format!("`{a}` is both a file and a folder"),
                (a, b) => format!("`{a}` and `{b}` collide: their names differ only by letter case"),
            };
            return Err(Error::new(Code::UnsafePath, message).hint("rename one of them in the source"));
        }
    }
    Ok(())
}
