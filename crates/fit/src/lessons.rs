//! Teaches skills some requests and asks others, to fit what lessons count for against untaught skills.

use std::collections::BTreeMap;

use rayon::prelude::*;
use skillhold_model::{Result, SkillName};
use skillhold_route::model::ModelProfile;
use skillhold_route::weights::LessonParts;
use skillhold_route::{Embedders, Hit, LearnedChanges, LearnedText, Overlay, RankOptions, Ranker, SearchRequest};

use crate::FitResult;
use crate::samples::{CANDIDATES, Sampler};
use crate::scores::Contest;
use crate::sets::{Request, Set};

type LessonContest = Contest<{ size_of::<LessonParts>() / size_of::<f32>() }>;

/// Which skills are taught how much, from which file of a set, and which file is then asked.
struct Course {
    name: &'static str,
    set: &'static str,
    taught: &'static str,
    asked: &'static str,
    /// Every so many-th skill is taught.
    every: usize,
    most_lessons: usize,
}

#[rustfmt::skip]
const COURSES: [Course; 8] = [
    Course { name: "written, for dev", set: "toole", taught: "examples", asked: "dev", every: 1, most_lessons: 6 },
    Course { name: "written", set: "toole", taught: "examples", asked: "history", every: 1, most_lessons: 6 },
    Course { name: "half written", set: "toole", taught: "examples", asked: "history", every: 2, most_lessons: 6 },
    Course { name: "one written", set: "toole", taught: "examples", asked: "history", every: 2, most_lessons: 1 },
    Course { name: "used", set: "toole", taught: "dev", asked: "history", every: 1, most_lessons: 9 },
    Course { name: "half used", set: "toole", taught: "dev", asked: "history", every: 2, most_lessons: 9 },
    Course { name: "long skills", set: "nvidia", taught: "dev", asked: "dev", every: 2, most_lessons: 1 },
    Course { name: "typed", set: "typed", taught: "dev", asked: "dev", every: 2, most_lessons: 1 },
];

pub(crate) fn contests(sampler: &Sampler, set: &Set) -> FitResult<Vec<LessonContest>> {
    let ranker = sampler.ranker(&set.skills)?;
    let file = |name| set.more.get(name).unwrap_or(&set.requests);
    let mut contests = Vec::new();
    for course in COURSES.iter().filter(|course| course.set == set.name) {
        let mut lessons = BTreeMap::<&SkillName, Vec<LearnedText<'_>>>::new();
        for skill in set.skills.iter().step_by(course.every) {
            let own = file(course.taught).iter().filter(|request| request.relevant.first() == Some(&skill.name));
            let texts = own.take(course.most_lessons).map(|own| LearnedText { text: &own.query, is_keyword: false });
            lessons.extend(Some((&skill.name, Vec::from_iter(texts))).filter(|(_, texts)| !texts.is_empty()));
        }
        let is_new = |request: &&Request| lessons.values().flatten().all(|lesson| lesson.text != request.query);
        let asked = Vec::from_iter(file(course.asked).iter().filter(|one| !one.relevant.is_empty()).filter(is_new));
        let mut overlay = Overlay::new(&ranker, &LearnedChanges { lessons, ..LearnedChanges::default() })?;
        for (profile, (embedder, vectors)) in &sampler.models {
            overlay.add_meaning(&ranker, vectors, &Embedders::of(vec![embedder.model.clone()]), *profile);
        }
        for profile in ModelProfile::ALL.map(Some).into_iter().chain([None]) {
            let ask = |request: &&Request| contest(sampler, &ranker, &overlay, course, request, profile);
            contests.extend(asked.par_iter().map(ask).collect::<Result<Vec<_>>>()?.into_iter().flatten());
        }
    }
    Ok(contests)
}

fn contest(
    sampler: &Sampler,
    ranker: &Ranker,
    overlay: &Overlay,
    course: &Course,
    Request { query, relevant, .. }: &Request,
    profile: Option<ModelProfile>,
) -> Result<Option<LessonContest>> {
    let request = SearchRequest::new(query);
    let (embedder, meaning) = sampler.reading(&request, profile);
    let options = RankOptions { overlay: Some(overlay), meaning: meaning.as_ref(), ..RankOptions::default() };
    let ranking = ranker.rank(&request, embedder, options, CANDIDATES, true)?;
    let candidate = |Hit { name, score, explanation, .. }| {
        let untaught = std::array::from_fn(|at| if at == 0 { score } else { 0.0 });
        Some((explanation?.lesson_parts.unwrap_or(untaught), relevant.contains(&name)))
    };
    let candidates = Vec::from_iter(ranking.hits.into_iter().filter_map(candidate));
    let is_of_use = !request.is_foreign() && candidates.iter().any(|(_, is_right)| *is_right);
    Ok(is_of_use.then_some(Contest { group: course.name, fold: 0, blend: ranking.blend, candidates }))
}
