//! What git and other systems do to a copy is no edit.

use std::path::Path;

use skillhold_model::{Digest, OrLog};
use skillhold_os::modes;
use skillhold_store::{Folder, Item, Store};

use crate::git::tracks;

/// `item`, which was read at `path`, with the executable bits and the line ends that it has lost on its way here.
/// `copies` are the digests of the installed copies that it may be or come from, the likeliest first.
pub fn as_installed_copy(store: &Store, item: Item, path: &Path, copies: &[Digest]) -> Item {
    let item = store.with_installed_bits(item, path, copies);
    let Some(folder) = item.as_folder().filter(|folder| !copies.contains(&folder.digest_without_litter())) else {
        return item;
    };
    let variant = |digest: &Digest| match store.get(*digest).or_log().flatten() {
        Some(copy) => Some(folder.with_line_ends_of(&copy)),
        None if modes::are_kept(path) => folder.with_line_ends_for(*digest),
        None => folder.restored_to(*digest),
    };
    let best = copies.iter().filter_map(variant).min_by_key(|one| !copies.contains(&one.digest_without_litter()));
    best.filter(|best| is_from_checkout(folder, best, path)).map_or(item, |best| Item::Folder(best.into()))
}

/// The same for a folder that is known to be, or to come from, `known`.
pub(crate) fn as_copy_of(folder: &Folder, path: &Path, known: &Folder) -> Folder {
    let folder = if modes::are_kept(path) { folder.clone() } else { folder.with_bits_of(known) };
    Some(folder.with_line_ends_of(known)).filter(|plain| is_from_checkout(&folder, plain, path)).unwrap_or(folder)
}

/// Elsewhere a CR breaks a script, so one that git has not put there is an edit, which `restore` takes out.
fn is_from_checkout(folder: &Folder, plain: &Folder, path: &Path) -> bool {
    folder.digest() != plain.digest() && (!modes::are_kept(path) || tracks(path) == Ok(true))
}
