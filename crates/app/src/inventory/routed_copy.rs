//! The cache's copy of a routed skill, which gives its files a real path.
//!
//! Every project that has those bytes shares it, so an edit cannot stay there. It is moved to the data folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use skillhold_model::{Digest, RelPath, Result, SkillName};
use skillhold_store::{Folder, Item, disk};

use crate::context::Context;

pub(crate) fn copies_in(cache: &Path) -> PathBuf {
    cache.join("skills")
}

/// What holds the copy of the folder that the store has at `address`.
pub(crate) fn copy_folder(cache: &Path, address: Digest) -> PathBuf {
    copies_in(cache).join(format!("{address:.16}"))
}

/// What to tell whoever edited the copy of the skill `name`.
pub fn notice_of_moved_edits(name: &SkillName, moved_to: &Path) -> String {
    format!(
        "the edits to the copy of `{name}` are not in use, and were moved to {}; \
         to edit a routed skill, run `skillhold unroute {name}` first",
        moved_to.display()
    )
}

/// Makes the files in `copy` the skill's `own`. Others there, such as a script's output, stay.
/// Returns where the files that had been edited are now.
pub(crate) fn restore_copy(cx: &Context<'_>, name: &SkillName, own: &Folder, copy: &Path) -> Result<Option<PathBuf>> {
    let saved = place_for_edits(cx, name.as_str());
    let mut has_saved = false;
    let mut move_out = |inner: &str| -> Result<()> {
        let path: PathBuf = copy.join(inner).components().collect();
        has_saved |= save_edit(&path, &saved.join(inner).components().collect::<PathBuf>())?;
        Ok(disk::remove(&path)?)
    };
    // No write may pass through a link that has taken a folder's place.
    for folder in own.files.keys().flat_map(RelPath::ancestors).collect::<BTreeSet<_>>() {
        let path: PathBuf = copy.join(folder).components().collect();
        if path.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            move_out(folder)?;
        }
    }
    for (inner, file) in &own.files {
        let path = copy.join(inner);
        match Item::read(&path).map(|now| now.with_bits_of(&path, &Item::File(file.clone()))) {
            Ok(Item::File(now)) if now == *file => continue,
            Ok(Item::Absent) => {}
            // Only its executable bit has changed.
            Ok(Item::File(now)) if now.digest == file.digest => {}
            _ => move_out(inner.as_str())?,
        }
        disk::replace_cached(&path, |slot| Item::File(file.clone()).write(slot))?;
    }
    Ok(has_saved.then_some(saved))
}

/// Deletes `folder`, one of [`copy_folder`]'s, after saving each copy in it that is not as it was written.
pub(crate) fn discard_copies(cx: &Context<'_>, folder: &Path) -> Result<()> {
    // Only a file system with no executable bit needs the stored copy, whose address starts with the folder's name.
    let files = if skillhold_os::modes::are_kept(folder) { Vec::new() } else { cx.store.files()? };
    let addresses = Vec::from_iter(files.into_iter().filter_map(|(_, address, _)| address));
    for entry in disk::if_present(fs_err::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        if entry.path().is_symlink() {
            continue;
        }
        let is_written = |digest: &Digest| folder.ends_with(format!("{digest:.16}"));
        let stored = Vec::from_iter(addresses.iter().copied().filter(is_written));
        let copy = cx.store.with_installed_bits(Item::read_without_litter(&entry.path())?, &entry.path(), &stored);
        if !copy.as_folder().is_some_and(|files| is_written(&files.digest())) {
            let saved = place_for_edits(cx, &entry.file_name().to_string_lossy());
            if save_edit(&entry.path(), &saved)? {
                cx.ui.notice(&format!("an edited copy of a routed skill was moved to {}", saved.display()));
            }
        }
    }
    Ok(disk::remove(folder)?)
}

fn place_for_edits(cx: &Context<'_>, name: &str) -> PathBuf {
    let time = Timestamp::now().strftime("%Y%m%dT%H%M%S%.3f");
    cx.settings.folders.data.join("edits").join(format!("{name}-{time}"))
}

/// Copies what is at `path` to `saved`, durably. Returns false if it is nothing that a person could have written.
fn save_edit(path: &Path, saved: &Path) -> Result<bool> {
    if !path.is_file() && !path.is_dir() && !path.is_symlink() {
        return Ok(false);
    }
    let parent = saved.parent().unwrap_or(saved);
    disk::create_private_dirs(parent)?;
    Item::read(path)?.write(saved)?;
    disk::barrier([parent])?;
    Ok(true)
}
