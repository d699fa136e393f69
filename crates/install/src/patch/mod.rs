//! A project's changes to someone else's skill: `skillhold.patches/NAME.patch`, in git's format. A file that is no text
//! lies whole in the folder `NAME.files` beside it.

mod format;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use skillhold_model::{Code, Digest, Result, SkillName};
use skillhold_store::{File, Folder, Item, disk};

use crate::Scope;
use crate::text_file::TextFile;

pub const PATCHES: &str = "skillhold.patches";

const AFTER_A_MERGE: &str = "after a merge, take one side of the patch and of the lock, run `skillhold sync`, \
                             make the other side's edits in the skill, and run `skillhold patch NAME`";

#[derive(Debug, Clone)]
pub struct Patch {
    /// With LF line ends.
    text: String,
    binaries: Arc<Folder>,
}

impl Patch {
    /// The patch's file, and the folder of its binary files.
    pub fn paths(scope: &Scope, name: &SkillName) -> [PathBuf; 2] {
        ["patch", "files"].map(|ending| scope.file(PATCHES).join(format!("{name}.{ending}")))
    }

    pub(crate) fn all_in(scope: &Scope) -> Result<BTreeMap<SkillName, Result<Self>>> {
        let mut patches = BTreeMap::new();
        for entry in disk::if_present(fs_err::read_dir(scope.file(PATCHES)))?.into_iter().flatten() {
            let name = entry?.file_name().to_str().and_then(|file| file.strip_suffix(".patch")?.parse().ok());
            patches.extend(name.map(|name| (Self::read(scope, &name), name)).map(|(patch, name)| (name, patch)));
        }
        Ok(patches)
    }

    fn read(scope: &Scope, name: &SkillName) -> Result<Self> {
        let [file, folder] = Self::paths(scope, name);
        let explained =
            |error: skillhold_model::Error| if error.line.is_some() { error.hint(AFTER_A_MERGE) } else { error };
        let text =
            TextFile::read(&file, scope.show(&file), Code::BadPatch).map_err(explained)?.text().trim_end().to_owned()
                + "\n";
        let binaries = Item::read_without_litter(&folder)?.as_folder().map(|all| all.as_source()).unwrap_or_default();
        // The text has the bits, which not every checkout keeps.
        let plain = |(path, file)| (path, File { kind: skillhold_store::FileKind::Plain, ..file });
        Ok(Self { text, binaries: Arc::new(binaries.files.into_iter().map(plain).collect()) })
    }

    pub fn digest(&self) -> Digest {
        match self.binaries.files.is_empty() {
            true => Digest::of(&self.text),
            false => Digest::of(format!("{}\0{}", self.text, self.binaries.digest())),
        }
    }

    /// What its [paths](Self::paths) are to have. The file stays saved as `before` is.
    pub(crate) fn items(&self, before: &Item) -> [Item; 2] {
        let saved = TextFile::of(before.clone(), String::new(), Code::BadPatch).map(|file| file.with_text(&self.text));
        let binaries = (!self.binaries.files.is_empty()).then(|| Item::Folder(Arc::clone(&self.binaries)));
        [saved.unwrap_or_else(|_| before.with_bytes(self.text.as_str())), binaries.unwrap_or(Item::Absent)]
    }
}

/// `edited` without what has been added to `base` that no commit should have, and the paths of that.
pub fn without_private_files(edited: &Folder, base: &Folder) -> (Folder, Vec<skillhold_model::RelPath>) {
    let mut kept = edited.as_source();
    let ignored = crate::fetch::ignored_by_name(kept.files.keys());
    kept.files.retain(|path, file| match skillhold_model::credentials::SecretFile::at(path.as_str()) {
        _ if base.files.get(path) == Some(file) => true,
        None => !ignored.contains_key(path) || base.files.contains_key(path),
        Some(_) => false,
    });
    let private = Vec::from_iter(kept.differences(edited).into_iter().map(|one| one.path.clone()));
    kept.files.extend(private.iter().filter_map(|path| Some((path.clone(), base.files.get(path)?.clone()))));
    (kept, private)
}
