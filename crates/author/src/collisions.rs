//! Descriptions so alike that an agent cannot choose between them, found in linear time.
//!
//! Two sets that share most of their words must share one of their rarest few. So each is compared
//! only with those that do.

use std::collections::HashMap;

use rayon::prelude::*;

use crate::finding::FileLine;
use crate::words::{folded, is_ideograph};
use crate::{CheckFinding, CheckRule, CheckSeverity};

/// The share of all their words that two descriptions must have in common.
const ALIKE: f64 = 0.8;
/// Among more descriptions than this with one rare word, the earliest stand for the rest.
const MOST_COMPARED: usize = 8;

/// Each is a place, a name and a description. A finding names an earlier one.
pub(crate) fn among(described: &[(FileLine<'_>, &str, &str)]) -> Vec<CheckFinding> {
    let texts: Vec<String> = described.par_iter().map(|(.., text)| folded(text)).collect();
    let (sets, words) = word_sets(&texts);
    let mut holders = vec![Vec::new(); words];
    let mut findings = Vec::new();
    for (at, (set, (place, ..))) in sets.iter().zip(described).enumerate() {
        let mut rivals = Vec::new();
        let rarest = set.len() + 1 - (set.len() as f64 * ALIKE).ceil() as usize;
        for word in set.iter().take(rarest) {
            let Some(holders) = holders.get_mut(*word) else { continue };
            rivals.extend_from_slice(holders);
            holders.extend((holders.len() < MOST_COMPARED).then_some(at));
        }
        rivals.sort_unstable();
        rivals.dedup();
        let scored = rivals.into_iter().rev().filter_map(|rival| Some((likeness(set, sets.get(rival)?), rival)));
        let Some((share, rival)) = scored.filter(|(share, _)| *share >= ALIKE).max_by(|a, b| a.0.total_cmp(&b.0))
        else {
            continue;
        };
        let name = described.get(rival).map_or("", |(_, name, _)| name);
        let is_same = texts.get(rival) == texts.get(at);
        let percent = (share * 100.0).floor();
        let how = if is_same { "is the same as".into() } else { format!("shares {percent}% of its words with") };
        let hint = "say in each what the other does not do, or merge the two";
        let finding = CheckRule::Collision.at(*place, format!("the description {how} that of `{name}`"), hint);
        findings.push(finding.only(if is_same { CheckSeverity::Error } else { CheckSeverity::Warning }));
    }
    findings
}

/// The words of each text as numbers, the rarest first, and how many words there are. In Chinese, a word
/// is two characters in a row.
fn word_sets(texts: &[String]) -> (Vec<Vec<usize>>, usize) {
    let mut numbers = HashMap::new();
    let mut counts = Vec::new();
    let mut sets = Vec::with_capacity(texts.len());
    for text in texts {
        let mut set = Vec::new();
        let mut before = "";
        for word in text.split_ascii_whitespace() {
            let pair = (if word.starts_with(is_ideograph) { std::mem::replace(&mut before, word) } else { "" }, word);
            let next = numbers.len();
            set.push(*numbers.entry(pair).or_insert(next));
        }
        set.sort_unstable();
        set.dedup();
        counts.resize(numbers.len(), 0);
        set.iter().for_each(|word| counts.get_mut(*word).into_iter().for_each(|count| *count += 1));
        sets.push(set);
    }
    let mut order = Vec::from_iter(0..counts.len());
    order.sort_by_key(|word| counts.get(*word));
    let mut ranks = Vec::from_iter(0..order.len());
    ranks.sort_by_key(|rank| order.get(*rank));
    sets.par_iter_mut().for_each(|set| {
        set.iter_mut().for_each(|word| *word = ranks.get(*word).copied().unwrap_or_default());
        set.sort_unstable();
    });
    (sets, order.len())
}

/// Jaccard's index of two sorted sets.
fn likeness(a: &[usize], b: &[usize]) -> f64 {
    let shared = a.iter().filter(|word| b.binary_search(word).is_ok()).count();
    shared as f64 / (a.len() + b.len() - shared) as f64
}
