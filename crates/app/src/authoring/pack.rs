//! `pack`: skills as an archive, or as a site.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use skillhold_author::ard_catalogue::ArdCatalogue;
use skillhold_author::pack::{self, PackedSkill, SITE_FOLDER, SITE_INDEX};
use skillhold_author::signature;
use skillhold_install::{real_path, skill_file};
use skillhold_model::{Code, Digest, Error, Result, ard, err};
use skillhold_store::{CommandName, File, Folder, Item, Ledger};

use super::file_name;
use super::publish::{Publication, Published, SignedSkill, read_publication};
use crate::context::{Context, WriteMode, Written, file_writer};

#[derive(Debug)]
pub struct PackOptions<'a> {
    pub skills: &'a [String],
    pub out: Option<&'a Path>,
    /// Make a site in `out`, and no archive.
    pub site: bool,
    /// Where the site will be.
    pub url: Option<&'a str>,
    pub replace: bool,
}

#[derive(Debug, Serialize)]
pub struct PackReport {
    pub path: PathBuf,
    /// Of the archive, or of the site's index.
    pub sha256: Digest,
    pub skills: Vec<SignedSkill>,
    pub warnings: Vec<String>,
    #[serde(flatten)]
    pub written: Written,
}

pub fn pack(cx: &Context<'_>, typed: &str, pack: &PackOptions<'_>, write: WriteMode) -> Result<PackReport> {
    let publication = read_publication(cx, typed, pack.skills)?;
    let shown = pack_destination(cx, pack, &publication);
    let path = real_path(&cx.absolute(&shown));
    let catalogue_shown = pack.out.unwrap_or(Path::new("")).join(ard::CATALOGUE);
    let catalogue = pack.site.then(|| real_path(&cx.absolute(&catalogue_shown)));
    let is_output = |file: PathBuf| file.starts_with(&path) || Some(file) == catalogue;

    let mut packed = Vec::new();
    let mut skills = Vec::new();
    let mut warnings = Vec::new();
    for skill @ Published { name, folder, .. } in &publication.skills {
        skill.require_sound()?;
        let on_disk = publication.root.as_ref().map(|root| root.join(folder));
        let mut files = skill.content().clone();
        files.files.retain(|inner, _| !on_disk.as_ref().is_some_and(|own| is_output(own.join(inner))));
        let signed = SignedSkill::of(skill, &files);
        if let Some(fault) = &signed.fault {
            return Err(err!(BadSignature, "`{name}` cannot be packed: {fault}")
                .hint(format!("sign it again, or delete its {}", signature::FILE)));
        }
        if !skill.is_compiled() && on_disk.is_some_and(|own| path.starts_with(own)) {
            let shown = shown.display();
            warnings.push(format!("{shown} is inside `{name}`; move it out, or it counts as one of the skill's files"));
        }
        warnings.extend(caveats(skill, &files).iter().map(|caveat| format!("{name}: {caveat}")));
        let description = skill_file(&files)?.description;
        packed.push(PackedSkill { name: name.clone(), description, files: Arc::new(files) });
        skills.push(signed);
    }
    let writer = file_writer(cx, write)?;
    let before = Item::read(&path)?;
    let (sha256, after) = if pack.site {
        let site = pack::site(&packed)?;
        (site.files.get(SITE_INDEX).map_or(site.digest(), |index| index.digest), Item::Folder(Arc::new(site)))
    } else {
        pack::archive(&packed, &file_name(&path)).map(|file| (file.digest, Item::File(file)))?
    };
    let is_ours = match &before {
        Item::Folder(site) => pack.site && pack::is_untouched(site),
        _ => before.is_absent() || before.content() == after.content() || has_packed(cx, &before)?,
    };
    if !pack.replace && !is_ours {
        let message = format!("{} has something that `pack` did not write", shown.display());
        return Err(Error::new(Code::Unmanaged, message).hint("`--replace` replaces it, undoably"));
    }
    let mut moves = Vec::new();
    if let Some((file, site)) = catalogue.zip(after.as_folder()) {
        let before = Item::read(&file)?;
        let listed =
            listed_in(&before, site, pack, &mut warnings).map_err(|error| error.in_file(catalogue_shown.display()))?;
        moves.push((file, before, Item::File(listed)));
    }
    moves.insert(0, (path, before, after));
    Ok(PackReport { path: shown, sha256, skills, warnings, written: writer.write(CommandName::Pack, moves)? })
}

/// The site's ARD catalogue, which was `before`, with the skills of `site`.
fn listed_in(before: &Item, site: &Folder, pack: &PackOptions<'_>, warnings: &mut Vec<String>) -> Result<File> {
    let catalogue = match before {
        Item::Absent => Ok(ArdCatalogue::default()),
        Item::File(file) => ArdCatalogue::parse(&file.blob.read()?),
        _ => Err(err!(Unmanaged, "this is no file")),
    };
    let catalogue = match catalogue {
        Err(error) if !pack.replace => return Err(error.hint("`--replace` replaces it, undoably")),
        catalogue => catalogue.unwrap_or_default(),
    };
    let url = pack.url.map(str::to_owned).or(catalogue.site_url());
    if url.is_none() {
        warnings.push("the ARD catalogue has relative URLs, which some clients refuse; `--url` names the site".into());
    }
    catalogue.with_skills(site, url.as_deref())
}

/// The archive or the site's folder, as the user would type it.
fn pack_destination(cx: &Context<'_>, pack: &PackOptions<'_>, Publication { root, skills }: &Publication) -> PathBuf {
    let name = match skills.as_slice() {
        [only] => only.name.to_string(),
        _ => root.as_deref().map_or("skills".into(), file_name),
    };
    match pack.out {
        out if pack.site => out.unwrap_or(Path::new("")).join(SITE_FOLDER),
        Some(out) if !cx.absolute(out).is_dir() && !out.to_string_lossy().ends_with(std::path::is_separator) => {
            out.to_owned()
        }
        out => out.unwrap_or(Path::new("")).join(format!("{name}.zip")),
    }
}

/// Whether the history shows that `pack` wrote `item`.
fn has_packed(cx: &Context<'_>, item: &Item) -> Result<bool> {
    let ledger = Ledger::open(&cx.settings.folders.data)?;
    let operations = ledger.operations(&cx.identity(&ledger)?.checkout)?;
    let packs = operations.iter().filter(|(_, operation)| operation.command == CommandName::Pack);
    let content = item.content();
    Ok(packs.flat_map(|(_, operation)| &operation.changes).any(|change| change.after == content))
}

/// What an author should know before they publish `skill` as `files`.
fn caveats(skill @ Published { package, .. }: &Published, files: &Folder) -> Vec<String> {
    let mut caveats =
        Vec::from_iter(pack::secrets(files).map(|path| format!("{path} is packed too, and may hold a secret")));
    caveats.extend_from_slice(&package.notes);
    if !package.repairs.is_empty() {
        caveats.push("some hosts will drop it; `skillhold check --fix` fixes that".into());
    }
    if skill.is_compiled() && package.source.files.contains_key(signature::FILE) {
        caveats.push("the bundle's signature does not cover its build; build it, sign that, and pack it".into());
    }
    caveats
}
