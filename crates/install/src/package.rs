//! A skill or a plugin that is ready to install: its source tree, and the repaired copy that hosts get.

use std::collections::BTreeMap;
use std::sync::Arc;

use skillhold_model::text::some_of;
use skillhold_model::{Origin, REPAIR_VERSION, RelPath, Repair, Result, SKILL_MD, SkillFile, SkillName, err, limits};
use skillhold_store::{File, Folder};

use crate::dependencies::Requirement;
use crate::fetch::IgnoreReason;
use crate::live::LocalFolder;
use crate::placement::Placed;
use crate::references::BUILDS_FOLDER;
use crate::{Catalog, Patch, Pin, Plugin, SkillSizes};

/// How many of the paths that were left out for one reason a plan names.
pub(crate) const MOST_NAMED: usize = 8;

/// How a file that Git LFS keeps elsewhere starts, and the most that such a pointer takes.
const LFS_POINTER: (&[u8], u64) = (b"version https://git-lfs", 200);

#[derive(Debug, Clone)]
pub struct Package {
    pub(crate) name: SkillName,
    /// The name that its author gave it.
    pub(crate) own_name: SkillName,
    pub pin: Pin,
    pub source: Arc<Folder>,
    pub installed: Arc<Folder>,
    /// The same before its paths were rewritten for a place.
    pub(crate) unplaced: Arc<Folder>,
    pub(crate) placed: Placed,
    pub plugin: Option<Arc<Plugin>>,
    /// What it declares that it needs. A fault in that matters only if its needs are installed.
    pub(crate) requirements: Result<Vec<Requirement>>,
    /// The source that it has just been read from, which has its siblings too.
    pub(crate) catalog: Option<Arc<Catalog>>,
    pub version: Option<String>,
    pub repairs: Vec<Repair>,
    pub permissions: Vec<String>,
    /// Where it has just been fetched from. `None` if the store or a clone had it.
    pub(crate) origin: Option<Origin>,
    /// The project's patch, which `installed` has.
    pub(crate) patch: Option<Patch>,
    pub(crate) local_folder: Option<LocalFolder>,
    /// What was left out of the copy, and the like.
    pub notes: Vec<String>,
    /// The files and folders of a local source that belong to this machine, and were left out.
    pub left_out: Vec<RelPath>,
    /// The store was asked for it and lacked it.
    pub(crate) missing_from_store: bool,
    pub(crate) sizes: SkillSizes,
}

impl Package {
    /// The repaired copy depends on nothing but `files`, `name`, `pin` and [`REPAIR_VERSION`]. `files` are `source`,
    /// or the skill that it compiles to if it is a bundle.
    pub(crate) fn new(name: &SkillName, source: Arc<Folder>, files: &Arc<Folder>, pin: Pin) -> Result<Self> {
        let mut files = Arc::clone(files);
        if pin.has_builds() {
            Arc::make_mut(&mut files).files.retain(|path, _| path.parts().next() != Some(BUILDS_FOLDER));
        }
        let Repaired { folder, skill, own_name, repairs } = repair(name, files, &pin.path)?;
        let mut package = Self::of(name, source, folder, Requirement::of_skill(&skill), pin)?;
        if skill.description_has_comment() {
            package.notes.push("its description ends at a `#`, which starts a comment in YAML".into());
        }
        let sizes = SkillSizes::of(&skill);
        Ok(Self { own_name, repairs, sizes, version: skill.version, permissions: skill.permissions, ..package })
    }

    /// The plugin whose files are `source`.
    pub(crate) fn of_plugin(name: &SkillName, source: Arc<Folder>, pin: Pin) -> Result<Self> {
        let (plugin, folder) = Plugin::read(name, &source)?;
        let pin = Pin { parts: plugin.names_of_parts(), ..pin };
        let mut package = Self::of(name, source, Arc::new(folder), plugin.requirements.clone(), pin)?;
        package.notes.extend_from_slice(&plugin.notes);
        let version = plugin.version.clone();
        let permissions = plugin.permissions.clone();
        Ok(Self { version, permissions, plugin: Some(Arc::new(plugin)), ..package })
    }

    fn of(
        name: &SkillName,
        source: Arc<Folder>,
        repaired: Arc<Folder>,
        requirements: Result<Vec<Requirement>>,
        pin: Pin,
    ) -> Result<Self> {
        let requires = requirements.iter().flatten().map(|one| (one.name.clone(), one.range.clone())).collect();
        let mut package = Self {
            name: name.clone(),
            own_name: name.clone(),
            notes: if pin.commit.is_some() { lfs_pointers(&source)? } else { Vec::new() },
            pin: Pin { digest: source.digest(), requires, ..pin },
            installed: Arc::clone(&source),
            source,
            unplaced: Arc::clone(&repaired),
            placed: Placed::default(),
            plugin: None,
            requirements,
            catalog: None,
            version: None,
            repairs: Vec::new(),
            permissions: Vec::new(),
            origin: None,
            left_out: Vec::new(),
            patch: None,
            local_folder: None,
            missing_from_store: false,
            sizes: SkillSizes::default(),
        };
        package.set_installed(repaired);
        Ok(package)
    }

    pub(crate) fn set_installed(&mut self, folder: Arc<Folder>) {
        let digest = (!Arc::ptr_eq(&folder, &self.source)).then(|| folder.digest());
        self.pin.repaired = digest.filter(|digest| *digest != self.pin.digest).map(|digest| (digest, REPAIR_VERSION));
        self.installed = folder;
    }

    /// Each way in which the installed copy differs from the source tree.
    pub(crate) fn listed_repairs(&self) -> Vec<String> {
        let of_plugin = self.plugin.iter().flat_map(|plugin| &plugin.repairs);
        self.repairs.iter().map(ToString::to_string).chain(of_plugin.chain(&self.placed.repairs).cloned()).collect()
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

/// A skill's folder with a `SKILL.md` that every host loads.
pub(crate) struct Repaired {
    pub folder: Arc<Folder>,
    pub skill: SkillFile,
    own_name: SkillName,
    pub repairs: Vec<Repair>,
}

/// `folder`, which is at `path` in its source, as the skill `name`.
pub(crate) fn repair(name: &SkillName, mut folder: Arc<Folder>, path: &RelPath) -> Result<Repaired> {
    let (entry, file, mut skill) = read_skill_file(&folder).map_err(|error| error.in_file(path))?;
    let entry = entry.clone();
    let own_name = SkillName::from_words(skill.name.as_deref().unwrap_or(path.file_name()));
    skill.set_name(name).map_err(|error| error.in_file(path.join(&entry)))?;
    let file = skill.repaired().map_or_else(|| file.clone(), |text| file.with_bytes(text));
    let mut repairs = std::mem::take(&mut skill.repairs);
    if entry.as_str() != SKILL_MD {
        repairs.insert(0, Repair::FileName(entry.to_string()));
    }
    if !repairs.is_empty() {
        let files = &mut Arc::make_mut(&mut folder).files;
        files.remove(&entry);
        files.insert(RelPath::new(SKILL_MD)?, file);
    }
    Ok(Repaired { folder, skill, own_name: own_name.unwrap_or_else(|_| name.clone()), repairs })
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
