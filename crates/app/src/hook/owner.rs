//! Which managed skill a file belongs to.

use std::path::{Path, PathBuf};

use skillhold_install::{Host, PLUGIN_MANIFEST, Scope, ScopeKind, real_path};
use skillhold_model::{Result, SKILL_MD, SkillName};

use crate::context::Context;
use crate::inventory::{Installed, Lookup, copy_folder, find_installed};

pub(super) struct SkillFile {
    pub lookup: Lookup,
    pub name: SkillName,
    /// The skill's folder.
    pub folder: PathBuf,
    /// The way from there to the file.
    pub inner: PathBuf,
    /// The user's scope, if the skill is in it and the project has another of that name.
    pub hidden_in: Option<Scope>,
}

/// The managed skill that has the file `path`.
pub(super) fn owning_skill(cx: &Context<'_>, path: &Path) -> Result<Option<SkillFile>> {
    let is_plugin = |folder: &&Path| {
        folder.parent().is_some_and(|all| all.ends_with("skills")) && folder.join(PLUGIN_MANIFEST).is_file()
    };
    let folders = || path.ancestors().skip(1);
    let Some(folder) = folders().find(is_plugin).or_else(|| folders().find(|folder| folder.join(SKILL_MD).is_file()))
    else {
        return Ok(None);
    };
    let Some(name) = folder.file_name().and_then(|name| name.to_str()?.parse::<SkillName>().ok()) else {
        return Ok(None);
    };
    let ledger = cx.settled_ledger()?;
    let mut lookup = find_installed(cx, &ledger, &name)?;
    let holds =
        |scope: &Scope| Host::all().any(|host| scope.read_folders(host).any(|own| folder.parent() == Some(own)));
    let holder = cx.scopes().find(holds);
    let is_placed = holder.is_some();
    let mut hidden_in = None;
    if let Some(user) = holder.filter(|scope| scope.kind == ScopeKind::User)
        && matches!(&lookup, Lookup::Installed(found) if found.scope.kind == ScopeKind::Project)
        && let own @ Lookup::Installed(_) = find_installed(&cx.in_scope(user.clone()), &ledger, &name)?
    {
        lookup = own;
        hidden_in = Some(user);
    }
    // The folder that a skill was added from is its author's, unless hosts read it in place.
    let is_cached = |installed: &Installed| {
        folder.starts_with(real_path(&copy_folder(&cx.settings.folders.cache, installed.held.stored_copy())))
    };
    let is_read_in_place = |Installed { scope, held, .. }: &Installed| {
        held.in_place.as_ref().is_some_and(|own| scope.recorded(own) == folder)
    };
    let is_ours = match &lookup {
        Lookup::Installed(installed) if is_cached(installed) || is_read_in_place(installed) => true,
        Lookup::Installed(installed)
            if installed.held.origin.as_ref().is_some_and(|origin| Path::new(&origin.to_string()) == folder) =>
        {
            false
        }
        Lookup::Unknown => false,
        _ => is_placed,
    };
    let inner = path.strip_prefix(folder).ok().filter(|_| is_ours);
    Ok(inner.map(|inner| SkillFile { lookup, name, folder: folder.to_owned(), inner: inner.to_owned(), hidden_in }))
}
