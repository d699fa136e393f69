//! Skills' `SKILL.md` alone, for a search among them.

use skillhold_model::{Result, SKILL_MD, err, text};

use super::{Candidate, Catalog};

impl Catalog {
    /// The `SKILL.md` of each of `skills`. No other file is read.
    pub(crate) fn texts(&self, skills: &[&Candidate]) -> Result<Vec<String>> {
        let published = skills.iter().filter(|skill| skill.compiled.is_none());
        let entries = published.filter_map(|skill| {
            skill.files.iter().find(|(path, _)| path.as_str().eq_ignore_ascii_case(SKILL_MD)).map(|(_, entry)| entry)
        });
        let mut blobs = self.snapshot.blobs(&Vec::from_iter(entries))?.into_iter();
        let read = |skill: &&Candidate| {
            let blob = match &skill.compiled {
                Some(folder) => folder.files.get(SKILL_MD).map(|file| file.blob.clone()),
                None => blobs.next(),
            };
            let bytes = blob.ok_or_else(|| err!(Internal, "`{}` has no {SKILL_MD}", skill.name))?.read()?;
            Ok(text::decode(&bytes)?.0.into_owned())
        };
        skills.iter().map(read).collect()
    }
}
