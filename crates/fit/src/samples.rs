//! Ranks the requests of each set, in its whole catalog, in random parts of it, and among the other sets.

use std::collections::BTreeMap;

use fastrand::Rng;
use rayon::prelude::*;
use skillhold_model::{Digest, SkillFile, err};
use skillhold_route::model::EmbeddingModel;
use skillhold_route::signals::Signals;
use skillhold_route::{Embedder, Index, IndexEntry, RankOptions, Ranker, SearchRequest, SkillPage, TextVectors};

use crate::FitResult;
use crate::sets::{Request, Set, Skill};

pub(crate) const FOLDS: usize = 5;
const PART_SIZES: [usize; 9] = [1, 2, 3, 5, 8, 15, 30, 60, 100];
/// Each size is drawn often enough to have about so many skills, so that small catalogs have requests too.
const SKILLS_OF_A_SIZE: usize = 80;
/// Among more skills, one that is not labelled is too likely to fit all the same.
const MOST_SKILLS_FOR_ORPHANS: usize = 30;
const LEAST_DRAWS: usize = 6;
const MOST_REAL: usize = 60;
const MOST_OFF_TOPIC: usize = 40;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Catalog {
    Whole,
    Part,
    /// The skills of all sets that have their own.
    Union,
}

/// One request in one catalog.
#[derive(Debug)]
pub(crate) struct Sample {
    pub set: &'static str,
    pub skills: usize,
    pub catalog: Catalog,
    /// The same for a request in every catalog.
    pub fold: usize,
    pub has_skill: bool,
    /// Whether its skills are in the set, and not in this part of it.
    pub is_orphan: bool,
    pub by_words: Ranked,
    pub with_model: Ranked,
}

#[derive(Debug)]
pub(crate) struct Ranked {
    /// `None` if no skill has a score.
    pub signals: Option<Signals>,
    /// The place of the first right skill among the first five, from 1.
    pub rank: Option<usize>,
    /// Whether the hook would name a right skill, if it spoke.
    pub names_right: bool,
}

pub(crate) struct Sampler {
    model: EmbeddingModel,
    embedder: Embedder,
    vectors: TextVectors,
}

impl Sampler {
    /// Vectors are kept in the folder of `model`, so a second run is quick.
    pub(crate) fn new(model: EmbeddingModel, sets: &[Set]) -> FitResult<Self> {
        let embedder = Embedder::load(&model)?;
        let queries = sets.iter().flat_map(|set| &set.requests).map(|request| request.query.as_str());
        let queries = Vec::from_iter(queries.filter(|query| SearchRequest::new(query).suits_model()));
        let mut vectors = TextVectors::default();
        for query in vectors.recall(&model, queries.iter().copied()) {
            vectors.learn(&embedder, query)?;
        }
        vectors.keep(&model, queries)?;
        Ok(Self { model, embedder, vectors })
    }

    pub(crate) fn samples(&self, set: &Set, union: &[Skill]) -> FitResult<Vec<Sample>> {
        let all = Vec::from_iter(set.requests.iter().enumerate());
        let mut samples = self.rank(set, Catalog::Whole, &set.skills, &all)?;
        if set.has_own_skills {
            samples.extend(self.rank(set, Catalog::Union, union, &all)?);
        }
        let mut random = Rng::with_seed(0);
        for size in PART_SIZES {
            for draw in 0..SKILLS_OF_A_SIZE.div_ceil(size).max(LEAST_DRAWS) {
                // Many skills are little more than a description.
                let part = |skill: &Skill| if draw % 3 == 1 { skill.without_body() } else { Ok(skill.clone()) };
                let skills =
                    random.choose_multiple(&set.skills, size).into_iter().map(part).collect::<FitResult<Vec<_>>>()?;
                samples.extend(self.rank(set, Catalog::Part, &skills, &requests_for(set, &skills, &mut random))?);
            }
        }
        Ok(samples)
    }

    fn ranker(&self, skills: &[Skill]) -> FitResult<Ranker> {
        let texts = BTreeMap::from_iter(skills.iter().map(|skill| (&skill.name, &skill.text)));
        let entries =
            Vec::from_iter(texts.iter().map(|(name, text)| IndexEntry::draft((*name).clone(), Digest::of(text))));
        let pages = |entry: &IndexEntry| {
            let text = texts.get(&entry.name).ok_or_else(|| err!(NotFound, "it is not in the catalog"))?;
            SkillPage::all(&entry.name, SkillFile::parse(text.as_bytes())?, |_| None)
        };
        let index = Index::in_memory().update(&entries, pages, |_, _| (), |_| String::new())?;
        let mut ranker = Ranker::new(&[Some(&index)])?;
        ranker.embed(&self.model, |text| self.embedder.embed(text), |entry| pages(entry).ok(), |_, _| ())?;
        Ok(ranker)
    }

    fn rank(
        &self,
        set: &Set,
        catalog: Catalog,
        skills: &[Skill],
        requests: &[(usize, &Request)],
    ) -> FitResult<Vec<Sample>> {
        let ranker = self.ranker(skills)?;
        let sample = |(number, request @ Request { query, relevant }): &(usize, &Request)| {
            let ranked = |embedding| {
                let options = RankOptions { embedding, ..RankOptions::default() };
                let ranking = ranker.rank(&SearchRequest::new(query), None, options, 5, false)?;
                Ok::<_, skillhold_model::Error>(Ranked {
                    rank: ranking.hits.iter().position(|hit| relevant.contains(&hit.name)).map(|at| at + 1),
                    names_right: ranking.close_hits().any(|hit| relevant.contains(&hit.name)),
                    signals: ranking.signals.clone(),
                })
            };
            let has_skill = request.has_skill_among(skills);
            let is_whole = catalog == Catalog::Whole;
            let embedding = self.vectors.get(query);
            Ok(Sample {
                set: set.name,
                skills: skills.len(),
                catalog,
                fold: number % FOLDS,
                has_skill: has_skill || (is_whole && !relevant.is_empty()),
                is_orphan: !is_whole && !has_skill && !relevant.is_empty(),
                by_words: ranked(None)?,
                with_model: ranked(embedding.as_ref())?,
            })
        };
        Ok(requests.par_iter().map(sample).collect::<skillhold_model::Result<_>>()?)
    }
}

/// Some requests for `skills`, some that no skill fits, and some whose skills are not among them.
fn requests_for<'s>(set: &'s Set, skills: &[Skill], random: &mut Rng) -> Vec<(usize, &'s Request)> {
    let has_skill = |request: &Request| request.has_skill_among(skills);
    let mut draw = |most, test: &dyn Fn(&Request) -> bool| {
        random.choose_multiple(set.requests.iter().enumerate().filter(|(_, request)| test(request)), most)
    };
    let off_topic = skills.len().clamp(2, MOST_OFF_TOPIC);
    let orphans = if skills.len() <= MOST_SKILLS_FOR_ORPHANS { off_topic } else { 0 };
    [
        draw(MOST_REAL, &has_skill),
        draw(off_topic, &|request| request.relevant.is_empty()),
        draw(orphans, &|request| !request.relevant.is_empty() && !has_skill(request)),
    ]
    .concat()
}
