//! Makes a catalog of any size out of the published English skills.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use skillhold_model::SkillFile;
use skillhold_route::model::EmbeddingModel;
use skillhold_route::{Embedder, Index, IndexEntry, Ranker, SkillPage};

use crate::stand::BenchResult;

const SETS: [&str; 2] = ["toole", "nvidia"];
const BODY_BYTES: usize = 1000;
/// A shorter line is a fence, a rule or a heading.
const LEAST_LINE_BYTES: usize = 30;
const BODY_START: &str = "# Steps\n";

/// A request, and the skills that fit it.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Labelled {
    pub query: String,
    pub relevant: Vec<String>,
}

#[derive(Deserialize)]
struct Skill {
    name: String,
    description: String,
    body: String,
}

impl Skill {
    fn write(&self, source: &Path, name: &str, body: &str) -> BenchResult<()> {
        fs_err::create_dir_all(source.join(name))?;
        let head = format!("---\nname: {name}\ndescription: {}\n---\n", serde_json::to_string(&self.description)?);
        Ok(fs_err::write(source.join(name).join("SKILL.md"), head + body)?)
    }
}

pub(crate) fn lines<T: DeserializeOwned>(file: &Path) -> BenchResult<Vec<T>> {
    Ok(fs_err::read_to_string(file)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

fn records<T: DeserializeOwned>(sets: &Path, file: &str) -> BenchResult<Vec<T>> {
    let each = SETS.iter().map(|set| lines(&sets.join(set).join(file))).collect::<BenchResult<Vec<Vec<T>>>>()?;
    Ok(each.into_iter().flatten().collect())
}

/// Writes the skills of one set as they are, and returns their names.
pub(crate) fn copy(set: &Path, source: &Path) -> BenchResult<Vec<String>> {
    let skills: Vec<Skill> = lines(&set.join("skills.jsonl"))?;
    skills.into_iter().map(|skill| skill.write(source, &skill.name, &skill.body).map(|()| skill.name)).collect()
}

/// Every `step`th request of the sets.
pub(crate) fn requests(sets: &Path, step: usize) -> BenchResult<Vec<String>> {
    Ok(records::<Labelled>(sets, "dev.jsonl")?.into_iter().step_by(step).map(|request| request.query).collect())
}

/// Writes `count` skills. Each has the numbered name and the description of a published skill, and a
/// body of its own: lines drawn at random from all the published bodies.
pub(crate) fn write(sets: &Path, source: &Path, count: usize) -> BenchResult<()> {
    let published: Vec<Skill> = records(sets, "skills.jsonl")?;
    let lines: Vec<&str> =
        published.iter().flat_map(|skill| skill.body.lines()).filter(|line| line.len() >= LEAST_LINE_BYTES).collect();
    let mut seed = 1_u64;
    for (number, skill) in published.iter().cycle().take(count).enumerate() {
        let name = format!("{}-{number}", skill.name);
        let mut body = BODY_START.to_owned();
        while body.len() < BODY_BYTES {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            body.extend([*lines.get((seed >> 33) as usize % lines.len()).ok_or("there is no body")?, "\n"]);
        }
        skill.write(source, &name, &body)?;
    }
    Ok(())
}

/// Gives each skill in `cache` the vector of its description. Embedding them all for real would take
/// most of an hour, and a search takes as long whatever the vectors hold.
pub(crate) fn lend_vectors(cache: &Path, source: &Path, embedder: &Embedder) -> BenchResult<()> {
    let mut folders = fs_err::read_dir(cache.join("indexes"))?.flatten();
    let index = folders.find_map(|folder| Index::open(&folder.path())).ok_or("there is no index")?;
    let known = Mutex::new(HashMap::new());
    let embed = |passage: &str| {
        let description =
            passage.split_once(": ").filter(|_| !passage.starts_with(BODY_START)).map_or("", |(_, rest)| rest);
        let known = || known.lock().unwrap_or_else(PoisonError::into_inner);
        // No lock is held while it embeds, since its thread may take up another skill meanwhile.
        let before = known().get(description).copied();
        let vector = before.map_or_else(|| embedder.embed(description), Ok)?;
        known().insert(description.to_owned(), vector);
        Ok(vector)
    };
    let read = |entry: &IndexEntry| {
        let skill = SkillFile::parse(&fs_err::read(source.join(entry.name.as_str()).join("SKILL.md")).ok()?).ok()?;
        SkillPage::all(&entry.name, skill, |_| None).ok()
    };
    Ranker::new(&[Some(&index)])?.embed(
        &EmbeddingModel::in_cache(cache, embedder.model.profile),
        embed,
        read,
        |_, _| (),
    )?;
    Ok(())
}
