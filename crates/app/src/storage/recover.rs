//! `recover`: the way forward from a damaged or a lost database.

use std::path::{Path, PathBuf};

use serde::Serialize;
use skillhold_evolve::SqliteUsage;
use skillhold_install::skill_file;
use skillhold_model::{Digest, Result, SkillName};
use skillhold_store::database::Salvage;
use skillhold_store::{Item, Ledger, disk};

use super::roots::{Records, store_roots, unneeded_files};
use crate::context::{Context, is_in_place, new_folder};

#[derive(Debug, Serialize)]
pub struct Recovered {
    /// The databases that were damaged, and have been replaced.
    pub salvaged: Vec<Salvage>,
    /// How many stored folders and files no project can reach.
    pub unreachable: usize,
    /// Where those were written.
    pub saved: Vec<PathBuf>,
}

/// Replaces each damaged database with what can be read of it. With `save`, writes what no project can reach in the
/// store into that new folder.
pub fn recover(cx: &Context<'_>, save: Option<&Path>) -> Result<Recovered> {
    let into = save.map(|folder| new_folder(cx, folder)).transpose()?;
    let data = &cx.settings.folders.data;
    let waiting = || cx.ui.waiting_for("other skillhold commands");
    let _no_changes = data.exists().then(|| cx.store.begin_collecting(waiting)).transpose()?;
    let salvaged = [Ledger::salvage(data)?, SqliteUsage::salvage(data)?].into_iter().flatten().collect();
    let unreachable = unreachable_items(cx, &Ledger::open(data)?)?;
    let mut saved = Vec::new();
    for (into, address) in into.iter().flat_map(|into| unreachable.iter().map(move |address| (into, *address))) {
        saved.extend(write_out(cx, address, into)?);
    }
    Ok(Recovered { salvaged, unreachable: unreachable.len(), saved })
}

/// What no record accounts for, and the parked edits of the projects that are gone.
fn unreachable_items(cx: &Context<'_>, ledger: &Ledger) -> Result<Vec<Digest>> {
    let records = Records::all(ledger)?;
    let unaccounted = unneeded_files(cx, &store_roots(cx, &records)?, &ledger.released()?)?.unaccounted;
    let gone = records.iter().filter(|records| records.checkout.as_ref().is_some_and(|one| !is_in_place(one)));
    let parked = gone.flat_map(|records| records.records.values()).filter_map(|record| record.parked);
    let mut addresses = Vec::from_iter(unaccounted.iter().filter_map(|file| file.address).chain(parked));
    addresses.sort();
    addresses.dedup();
    Ok(addresses)
}

/// `None` if the store's file is damaged too.
fn write_out(cx: &Context<'_>, address: Digest, into: &Path) -> Result<Option<PathBuf>> {
    let Some(folder) = cx.store.get(address)? else {
        cx.ui.notice(&format!("the store's file {address} is damaged, and was left out"));
        return Ok(None);
    };
    let name = skill_file(&folder).ok().and_then(|skill| SkillName::from_words(skill.name.as_deref()?).ok());
    let (kind, item) = match folder.files.get("") {
        Some(file) => ("file", Item::File(file.clone())),
        None => (name.as_ref().map_or("folder", SkillName::as_str), Item::Folder(folder)),
    };
    let path = into.join(format!("{kind}-{}", address.short()));
    disk::create_private_dirs(into)?;
    item.write(&path)?;
    Ok(Some(path))
}
