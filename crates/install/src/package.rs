//! A skill that is ready to install: its source tree, and the repaired copy that hosts get.

use std::collections::BTreeMap;
use std::sync::Arc;

use skillhold_model::text::some_of;
use skillhold_model::{Origin, REPAIR_VERSION, RelPath, Repair, Result, SKILL_MD, SkillFile, SkillName, err, limits};
use skillhold_store::{File, Folder};

use crate::fetch::IgnoreReason;
use crate::{Commit, Pin, SkillSizes};

/// How many of the paths that were left out for one reason a plan names.
pub(crate) const MOST_NAMED: usize = 8;

/// How a file that Git LFS keeps elsewhere starts, and the most that such a pointer takes.
const LFS_POINTER: (&[u8], u64) = (b"version https://git-lfs", 200);

#[derive(Debug, Clone)]
pub struct Package {
    pub pin: Pin,
    pub source: Arc<Folder>,
    pub installed: Arc<Folder>,
    pub version: Option<String>,
    pub repairs: Vec<Repair>,
    pub permissions: Vec<String>,
    /// Where it has just been fetched from. `None` if the store or a clone had it.
    pub(crate) origin: Option<Origin>,
    /// What was left out of the copy, and the like.
    pub notes: Vec<String>,
    /// The files and folders of a local source that belong to this machine, and were left out.
    pub left_out: Vec<RelPath>,
    /// The store was asked for it and lacked it.
    pub(crate) missing_from_store: bool,
    pub(crate) sizes: SkillSizes,
}

impl Package {
    /// The installed copy depends on nothing but `files`, `name` and [`REPAIR_VERSION`]. `files` are `source`, or the
    /// skill that it compiles to if it is a bundle.
    pub(crate) fn new(
        name: &SkillName,
        source: Arc<Folder>,
        files: &Arc<Folder>,
        commit: Option<Commit>,
        path: RelPath,
    ) -> Result<Self> {
        let (entry, file, mut skill) = read_skill_file(files).map_err(|e| e.in_file(&path))?;
        skill.set_name(name).map_err(|error| error.in_file(path.join(entry)))?;
        let repaired = skill.repaired().map(|text| file.with_bytes(text));
        let mut repairs = std::mem::take(&mut skill.repairs);
        if entry.as_str() != SKILL_MD {
            repairs.insert(0, Repair::FileName(entry.to_string()));
        }
        let mut installed = Arc::clone(files);
        if !repairs.is_empty() {
            let files = &mut Arc::make_mut(&mut installed).files;
            files.remove(entry);
            files.insert(RelPath::new(SKILL_MD)?, repaired.unwrap_or_else(|| file.clone()));
        }
        let repaired = (!Arc::ptr_eq(&installed, &source)).then(|| (installed.digest(), REPAIR_VERSION));
        let mut notes = if commit.is_some() { lfs_pointers(&source)? } else { Vec::new() };
        if skill.description_has_comment() {
            notes.push("its description ends at a `#`, which starts a comment in YAML".into());
        }
        Ok(Self {
            notes,
            left_out: Vec::new(),
            pin: Pin { commit, path, digest: source.digest(), repaired, unverified: false },
            source,
            installed,
            repairs,
            missing_from_store: false,
            sizes: SkillSizes::of(&skill),
            version: skill.version,
            permissions: skill.permissions,
            origin: None,
        })
    }

    /// Records that `ignored` were left out of it, with a note for each reason.
    pub(crate) fn leave_out(&mut self, ignored: &[(RelPath, IgnoreReason)]) {
        let mut by_reason = BTreeMap::<IgnoreReason, Vec<&RelPath>>::new();
        for (path, reason) in ignored {
            by_reason.entry(*reason).or_default().push(path);
            self.left_out.push(path.clone());
        }
        let note = |(reason, paths)| format!("left out what {reason}: {}", some_of(paths, MOST_NAMED));
        self.notes.extend(by_reason.into_iter().map(note));
    }
}

/// What a folder's `SKILL.md` says, in whatever letter case that is named.
pub fn skill_file(folder: &Folder) -> Result<SkillFile> {
    read_skill_file(folder).map(|(.., skill)| skill)
}

/// The same, with its path and its file.
fn read_skill_file(folder: &Folder) -> Result<(&RelPath, &File, SkillFile)> {
    let found = folder.files.iter().find(|(path, _)| path.as_str().eq_ignore_ascii_case(SKILL_MD));
    let (path, file) = found.ok_or_else(|| err!(BadSkill, "it has no SKILL.md"))?;
    limits::SKILL_MD_BYTES.check(file.blob.size(), "its SKILL.md")?;
    Ok((path, file, SkillFile::parse(&file.blob.read()?)?))
}

fn lfs_pointers(folder: &Folder) -> Result<Vec<String>> {
    let (start, most) = LFS_POINTER;
    let mut notes = Vec::new();
    for (path, file) in folder.files.iter().filter(|(_, file)| file.blob.size() <= most) {
        if file.blob.read()?.starts_with(start) {
            notes.push(format!("{path} is a Git LFS pointer, and is installed without its content"));
        }
    }
    Ok(notes)
}
