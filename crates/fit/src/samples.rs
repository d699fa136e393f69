//! Ranks the requests of each set, in its whole catalog, in random parts of it, and among the other sets.

use std::collections::BTreeMap;
use std::path::Path;

use fastrand::Rng;
use rayon::prelude::*;
use skillhold_model::{Digest, Result, SkillFile, err};
use skillhold_route::model::{EmbeddingModel, ModelProfile};
use skillhold_route::signals::{GateKind, Signals};
use skillhold_route::weights::WeightTable;
use skillhold_route::{
    Embedder, Embedders, Index, IndexEntry, Meaning, RankOptions, Ranker, Ranking, SearchRequest, SkillPage,
    TextVectors,
};

use crate::FitResult;
use crate::scores::Contest;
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
/// How many of the best skills for a request the weights are fitted on.
pub(crate) const CANDIDATES: usize = 25;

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
    pub is_foreign: bool,
    /// How it is typed, if its set says.
    pub kind: String,
    pub by_words: Ranked,
    /// With each model that can read it, the best first.
    pub by_models: Vec<(ModelProfile, Ranked)>,
}

impl Sample {
    /// The first of its rankings that goes through the gate `kind`.
    pub(crate) fn judged_by(&self, kind: GateKind) -> Option<(&Ranked, &Signals)> {
        let mut all = [&self.by_words].into_iter().chain(self.by_models.iter().map(|(_, ranked)| ranked));
        all.find_map(|ranked| Some((ranked, ranked.signals.as_ref().filter(|signals| signals.kind == kind)?)))
    }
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
    /// Each with its vectors of the requests.
    pub models: BTreeMap<ModelProfile, (Embedder, TextVectors)>,
}

impl Sampler {
    /// Vectors are kept beside the models in `cache`, so a second run is quick.
    pub(crate) fn new(cache: &Path, sets: &[Set]) -> FitResult<Self> {
        let queries = Vec::from_iter(
            sets.iter()
                .flat_map(|set| set.requests.iter().chain(set.more.values().flatten()))
                .map(|request| request.query.as_str()),
        );
        let mut models = BTreeMap::new();
        for profile in ModelProfile::ALL {
            let model = EmbeddingModel::in_cache(cache, profile);
            let mut alone = Embedders::of(vec![model.clone()]);
            let mut vectors = TextVectors::default();
            let missing = vectors.recall(&alone, queries.iter().copied());
            vectors.learn(&mut alone, &missing)?;
            vectors.keep(&alone, missing)?;
            models.insert(profile, (Embedder::load(&model)?, vectors));
        }
        Ok(Self { models })
    }

    /// The candidates for each request of `set` that has a skill among them: by words, and with each model.
    pub(crate) fn contests(&self, set: &Set) -> FitResult<Vec<Contest<6>>> {
        let ranker = self.ranker(&set.skills)?;
        let contests = |(number, Request { query, relevant, .. }): (usize, &Request)| {
            let request = SearchRequest::new(query);
            let contest = |profile| {
                let Ranking { blend, hits, .. } = self.ranking(&ranker, &request, profile, None)?;
                let candidates =
                    hits.into_iter().filter_map(|hit| Some((hit.explanation?.parts, relevant.contains(&hit.name))));
                Ok(Contest { group: set.name, fold: number % FOLDS, blend, candidates: candidates.collect() })
            };
            let models = request.readers().iter().copied().map(Some);
            models.chain([None]).map(contest).collect::<Result<Vec<_>>>()
        };
        let real = set.requests.par_iter().enumerate().filter(|(_, request)| !request.relevant.is_empty());
        let all = real.map(contests).collect::<Result<Vec<_>>>()?.into_iter().flatten();
        Ok(all.filter(|contest| contest.candidates.iter().any(|(_, is_right)| *is_right)).collect())
    }

    pub(crate) fn reading(
        &self,
        request: &SearchRequest<'_>,
        profile: Option<ModelProfile>,
    ) -> (Option<&Embedder>, Option<Meaning>) {
        let model = profile.and_then(|profile| self.models.get(&profile));
        (model.map(|(embedder, _)| embedder), model.and_then(|(_, vectors)| vectors.get(request.typed())))
    }

    /// Without `weights` it ranks by the fitted ones, and gives what new ones are fitted on.
    fn ranking(
        &self,
        ranker: &Ranker,
        request: &SearchRequest<'_>,
        profile: Option<ModelProfile>,
        weights: Option<&WeightTable>,
    ) -> Result<Ranking> {
        let (embedder, meaning) = self.reading(request, profile);
        let options = RankOptions { meaning: meaning.as_ref(), weights, ..RankOptions::default() };
        ranker.rank(request, embedder, options, if weights.is_some() { 5 } else { CANDIDATES }, weights.is_none())
    }

    /// `folds` has the weights that were fitted without each fold.
    pub(crate) fn samples(&self, set: &Set, union: &[Skill], folds: &[WeightTable]) -> FitResult<Vec<Sample>> {
        let all = Vec::from_iter(set.requests.iter().enumerate());
        let mut samples = self.rank(set, Catalog::Whole, &set.skills, &all, folds)?;
        if set.has_own_skills {
            samples.extend(self.rank(set, Catalog::Union, union, &all, folds)?);
        }
        let mut random = Rng::with_seed(0);
        for size in PART_SIZES {
            for draw in 0..SKILLS_OF_A_SIZE.div_ceil(size).max(LEAST_DRAWS) {
                // Many skills are little more than a description.
                let part = |skill: &Skill| if draw % 3 == 1 { skill.without_body() } else { Ok(skill.clone()) };
                let skills =
                    random.choose_multiple(&set.skills, size).into_iter().map(part).collect::<FitResult<Vec<_>>>()?;
                samples.extend(self.rank(
                    set,
                    Catalog::Part,
                    &skills,
                    &requests_for(set, &skills, &mut random),
                    folds,
                )?);
            }
        }
        Ok(samples)
    }

    pub(crate) fn ranker(&self, skills: &[Skill]) -> FitResult<Ranker> {
        let texts = BTreeMap::from_iter(skills.iter().map(|skill| (&skill.name, &skill.text)));
        let entries =
            Vec::from_iter(texts.iter().map(|(name, text)| IndexEntry::draft((*name).clone(), Digest::of(text))));
        let pages = |entry: &IndexEntry| {
            let text = texts.get(&entry.name).ok_or_else(|| err!(NotFound, "it is not in the catalog"))?;
            SkillPage::all(&entry.name, SkillFile::parse(text.as_bytes())?, |_| None)
        };
        let index = Index::in_memory().update(&entries, pages, |_, _| (), |_| String::new())?;
        let mut ranker = Ranker::new(&[Some(&index)])?;
        for (embedder, _) in self.models.values() {
            ranker.embed(&embedder.model, |text| embedder.embed(text), |entry| pages(entry).ok(), |_, _| ())?;
        }
        Ok(ranker)
    }

    fn rank(
        &self,
        set: &Set,
        catalog: Catalog,
        skills: &[Skill],
        requests: &[(usize, &Request)],
        folds: &[WeightTable],
    ) -> FitResult<Vec<Sample>> {
        let ranker = self.ranker(skills)?;
        let sample = |(number, request @ Request { query, relevant, kind }): &(usize, &Request)| {
            let asked = SearchRequest::new(query);
            let ranked = |profile| {
                let ranking = self.ranking(&ranker, &asked, profile, folds.get(number % FOLDS))?;
                Ok::<_, skillhold_model::Error>(Ranked {
                    rank: ranking.hits.iter().position(|hit| relevant.contains(&hit.name)).map(|at| at + 1),
                    names_right: ranking.close_hits().any(|hit| relevant.contains(&hit.name)),
                    signals: ranking.signals.clone(),
                })
            };
            let has_skill = request.has_skill_among(skills);
            let is_whole = catalog == Catalog::Whole;
            let by_models = asked.readers().iter().map(|profile| Ok((*profile, ranked(Some(*profile))?)));
            Ok(Sample {
                set: set.name,
                skills: skills.len(),
                catalog,
                fold: number % FOLDS,
                has_skill: has_skill || (is_whole && !relevant.is_empty()),
                is_orphan: !is_whole && !has_skill && !relevant.is_empty(),
                by_words: ranked(None)?,
                by_models: by_models.collect::<Result<_>>()?,
                is_foreign: asked.is_foreign(),
                kind: kind.clone(),
            })
        };
        Ok(requests.par_iter().map(sample).collect::<Result<_>>()?)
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
