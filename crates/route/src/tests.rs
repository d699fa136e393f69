//! The index and the ranker together.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use skillhold_model::{Digest, Result, SkillFile};

use crate::dense::Dense;
use crate::embedder::{DIMENSIONS, Embedding};
use crate::vectors::quantised;
use crate::{Index, IndexEntry, Ranker, SearchRequest, SkillPage};

const WORDS: [&str; 8] = ["merge", "pdf", "weather", "city", "notes", "commit", "天气", "文件"];

/// Skills by name, each with its description.
type Catalog = BTreeMap<String, String>;

/// Updates `index` to `catalog`. Also returns how many skills that read.
fn update(index: &Index, catalog: &Catalog) -> (Index, usize) {
    let entry = |(name, text): (&String, &String)| IndexEntry::draft(name.parse().unwrap(), Digest::of(text));
    let reads = AtomicUsize::new(0);
    let read = |entry: &IndexEntry| -> Result<Vec<SkillPage>> {
        reads.fetch_add(1, Ordering::Relaxed);
        let skill = SkillFile::parse(format!("---\ndescription: {}\n---\n", catalog[entry.name.as_str()]).as_bytes())?;
        SkillPage::all(&entry.name, skill, |_| None)
    };
    let index = index.update(&Vec::from_iter(catalog.iter().map(entry)), read, |_, _| (), |_| "done".into()).unwrap();
    (index, reads.into_inner())
}

fn ranking(layers: &[&Index]) -> String {
    let ranker = Ranker::new(&Vec::from_iter(layers.iter().copied().map(Some))).unwrap();
    let ranking = ranker
        .rank(&SearchRequest::new(&WORDS[1..7].join(" ")), None, crate::RankOptions::default(), 100, false)
        .unwrap();
    let hits = Vec::from_iter(ranking.hits.iter().map(|hit| (&hit.card.entry.name, hit.score)));
    format!("{hits:?} {} {} {:?}", ranking.fits, ranking.confidence, ranker.names("", usize::MAX).unwrap())
}

fn description() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(&WORDS[..]), 1..6).prop_map(|words| words.join(" "))
}

fn catalog() -> impl Strategy<Value = Catalog> {
    prop::collection::btree_map("s[a-z]", description(), 0..40)
}

fn seeded() -> Config {
    Config { cases: 16, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() }
}

fn unit(vector: &Embedding) -> Embedding {
    vector.map(|value| value / vector.iter().map(|value| value * value).sum::<f32>().sqrt())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_updated_index_ranks_as_a_new_one_and_reads_only_what_changed(
        mut catalog in catalog(),
        changes in prop::collection::vec(("s[a-z]", prop::option::of(description())), 1..8),
    ) {
        let (mut index, _) = update(&Index::in_memory(), &catalog);
        for (name, text) in changes {
            let is_new = text.is_some() && catalog.get(&name) != text.as_ref();
            catalog.remove(&name);
            catalog.extend(text.map(|text| (name, text)));
            let (updated, reads) = update(&index, &catalog);
            index = updated;
            prop_assert_eq!(reads, usize::from(is_new));
            prop_assert!(index.segments.len() <= 3);
            prop_assert_eq!(ranking(&[&index]), ranking(&[&update(&Index::in_memory(), &catalog).0]));
        }
    }

    #[test]
    fn two_layers_rank_as_one_in_which_the_first_wins_each_name(upper in catalog(), lower in catalog()) {
        let both = lower.clone().into_iter().chain(upper.clone()).collect();
        let [upper, lower, both] = [upper, lower, both].map(|catalog| update(&Index::in_memory(), &catalog).0);
        prop_assert_eq!(ranking(&[&upper, &lower]), ranking(&[&both]));
    }

    #[test]
    fn a_cosine_of_stored_vectors_is_close_to_the_exact_one(
        values in prop::collection::vec(-1.0_f32..1.0, 2 * DIMENSIONS),
    ) {
        let [a, b] = [0, 1].map(|at| unit(&values.as_chunks().0[at]));
        let mut dense = Dense::default();
        dense.set(0, quantised(&a), 3);
        dense.set(2, quantised(&b), 3);
        let exact = [1.0, 0.0, a.iter().zip(b).map(|(a, b)| a * b).sum()];
        prop_assert!(dense.cosines(&a).iter().zip(exact).all(|(cosine, exact)| (cosine - exact).abs() < 0.002));
    }
}
