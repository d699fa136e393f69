//! The labelled sets: each has a catalog, and requests for it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use skillhold_model::{SKILL_MD, SkillFile, SkillName};

use crate::FitResult;

/// Off-topic requests of kinds that the published sets have few of: in other languages, and the short orders that most
/// prompts to an agent are. They are model-written, one to a line.
const OWN: [(&str, &str); 2] = [("foreign", include_str!("foreign.txt")), ("chatter", include_str!("chatter.txt"))];

pub(crate) const NAMES: [&str; 6] = ["typed", "toole", "nvidia", "zh-books", "foreign", "chatter"];

#[derive(Debug, Deserialize)]
pub(crate) struct Request {
    pub query: String,
    /// Empty if no skill fits.
    pub relevant: Vec<SkillName>,
    #[serde(default)]
    pub kind: String,
}

#[derive(Debug, Clone)]
pub(crate) struct Skill {
    pub name: SkillName,
    /// Its `SKILL.md`.
    pub text: String,
}

#[derive(Debug)]
pub(crate) struct Set {
    pub name: &'static str,
    pub skills: Vec<Skill>,
    pub has_own_skills: bool,
    pub requests: Vec<Request>,
    /// Its other files of requests, by their names.
    pub more: BTreeMap<&'static str, Vec<Request>>,
}

fn lines<T: DeserializeOwned>(path: &Path) -> FitResult<Vec<T>> {
    Ok(fs_err::read_to_string(path)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

impl Request {
    pub(crate) fn has_skill_among(&self, skills: &[Skill]) -> bool {
        skills.iter().any(|skill| self.relevant.contains(&skill.name))
    }
}

impl Skill {
    fn new(name: SkillName, description: &str, body: &str) -> Self {
        let description = serde_json::Value::from(description);
        Self { text: format!("---\nname: {name}\ndescription: {description}\n---\n{body}"), name }
    }

    pub(crate) fn without_body(&self) -> FitResult<Self> {
        Ok(Self::new(self.name.clone(), &SkillFile::parse(self.text.as_bytes())?.description, ""))
    }
}

impl Set {
    /// A set with no `skills.jsonl` is for the skills in the folder `installed`.
    pub(crate) fn read(name: &'static str, sets: &Path, installed: &Path) -> FitResult<Self> {
        #[derive(Deserialize)]
        struct Row {
            name: SkillName,
            description: String,
            body: String,
        }
        let listed = sets.join(name).join("skills.jsonl");
        let mut skills = Vec::new();
        let has_own_skills = listed.exists();
        if has_own_skills {
            skills
                .extend(lines(&listed)?.into_iter().map(|row: Row| Skill::new(row.name, &row.description, &row.body)));
        } else {
            for entry in fs_err::read_dir(installed)? {
                let entry = entry?;
                let text = fs_err::read_to_string(entry.path().join(SKILL_MD))?;
                skills.push(Skill { name: entry.file_name().to_string_lossy().parse()?, text });
            }
            skills.sort_by(|a, b| a.name.cmp(&b.name));
        }
        let off_topic = |query: &str| Request { query: query.to_owned(), relevant: Vec::new(), kind: String::new() };
        let requests = match OWN.iter().find(|(own, _)| *own == name) {
            Some((_, text)) => text.lines().map(off_topic).collect(),
            None => lines(&sets.join(name).join("dev.jsonl"))?,
        };
        let files = ["examples", "history"].map(|file| (file, sets.join(name).join(format!("{file}.jsonl"))));
        let more = files.into_iter().filter(|(_, path)| path.exists()).map(|(file, path)| Ok((file, lines(&path)?)));
        Ok(Self { name, skills, has_own_skills, requests, more: more.collect::<FitResult<_>>()? })
    }
}
