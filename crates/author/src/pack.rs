//! Skills as one archive, or as a site for `/.well-known/agent-skills/`. Both are the same each time.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use skillhold_model::credentials::SecretFile;
use skillhold_model::text::clipped;
use skillhold_model::{Code, RelPath, Result, SKILL_MD, SkillName, err, json};
use skillhold_store::{File, FileKind, Folder, archive};

use crate::spec::{MOST_DESCRIPTION_CHARS, name_fault};

pub const SITE_FOLDER: &str = ".well-known/agent-skills";
pub const SITE_INDEX: &str = "index.json";
const SCHEMA: &str = "https://schemas.agentskills.io/discovery/0.2.0/schema.json";

#[derive(Debug)]
pub struct PackedSkill {
    pub name: SkillName,
    pub description: String,
    pub files: Arc<Folder>,
}

/// The archive that `file_name` asks for by its ending, with a folder for each skill.
pub fn archive(packed: &[PackedSkill], file_name: &str) -> Result<File> {
    let files =
        packed.iter().flat_map(|one| one.files.files.iter().map(|(path, file)| (format!("{}/{path}", one.name), file)));
    let ends = |endings: &[&str]| endings.iter().any(|ending| file_name.to_lowercase().ends_with(ending));
    let bytes = if ends(&[".zip", ".skill"]) {
        archive::zip(files)?
    } else if ends(&[".tar"]) {
        archive::tar(files)?
    } else if ends(&[".tar.gz", ".tgz"]) {
        archive::gzip(&archive::tar(files)?)?
    } else {
        return Err(err!(Usage, "`{file_name}` does not say which kind of archive to make")
            .hint("end it in .zip, .skill, .tar or .tar.gz, or pass `--site` to make a site there"));
    };
    Ok(File::plain(bytes))
}

#[derive(Serialize)]
struct PublishedIndex<'a> {
    #[serde(rename = "$schema")]
    schema: &'a str,
    skills: Vec<Published<'a>>,
}

#[derive(Serialize)]
struct Published<'a> {
    name: &'a SkillName,
    description: String,
    #[serde(rename = "type")]
    kind: &'a str,
    /// Relative to the index, so that the site works under any prefix.
    url: String,
    digest: String,
}

/// The files of a skill whose names are those of keys and credentials.
pub fn secrets(files: &Folder) -> impl Iterator<Item = &RelPath> {
    files.files.keys().filter(|path| SecretFile::at(path.as_str()).is_some())
}

/// Whether `site` has nothing but the files that its index lists, as it lists them.
pub fn is_untouched(site: &Folder) -> bool {
    let index =
        site.bytes(SITE_INDEX).and_then(|bytes| json::parse::<serde_json::Value>(&bytes.ok()?, Code::BadSource).ok());
    let skills = index.iter().filter_map(|index| index.get("skills")?.as_array()).flatten();
    let listed = skills.filter_map(|skill| Some((skill.get("url")?.as_str()?, skill.get("digest")?.as_str()?)));
    let listed = BTreeSet::from_iter(listed);
    site.as_source().files.iter().all(|(path, file)| {
        (index.is_some() && path.as_str() == SITE_INDEX)
            || listed.contains(&(path.as_str(), &format!("sha256:{}", file.digest)))
    })
}

/// What goes in a site's [`SITE_FOLDER`].
pub fn site(packed: &[PackedSkill]) -> Result<Folder> {
    let mut folder = Folder::default();
    let mut skills = Vec::new();
    for PackedSkill { name, description, files } in packed {
        if let Some(why) =
            name_fault(name.as_str()).or((!name.as_str().is_ascii()).then_some("has letters outside ASCII"))
        {
            return Err(err!(TargetRefuses, "a site cannot list `{name}`, whose name {why}")
                .hint("rename the skill, or choose the others with `-s`"));
        }
        let lone = files.files.get(SKILL_MD).filter(|file| files.files.len() == 1 && file.kind == FileKind::Plain);
        let (kind, url, file) = match lone {
            Some(file) => ("skill-md", format!("{name}/{SKILL_MD}"), file.clone()),
            None => {
                let zip = archive::zip(files.files.iter().map(|(path, file)| (path.to_string(), file)))?;
                ("archive", format!("{name}.zip"), File::plain(zip))
            }
        };
        // Clients drop an entry whose description is longer.
        let is_long = description.chars().count() > MOST_DESCRIPTION_CHARS;
        let description = if is_long { clipped(description, MOST_DESCRIPTION_CHARS - 1) } else { description.clone() };
        skills.push(Published { name, description, kind, digest: format!("sha256:{}", file.digest), url: url.clone() });
        folder.files.insert(RelPath::new(&url)?, file);
    }
    let index = json::pretty(&PublishedIndex { schema: SCHEMA, skills });
    folder.files.insert(RelPath::new(SITE_INDEX)?, File::plain(index));
    Ok(folder)
}
