//! Routing: the index, the ranking, and the decision that nothing fits. `docs/reference/ranking.md` has the method.
//!
//! This crate is handed entries and a way to read them. It knows nothing of locks, hosts or the
//! network, and writes only to the cache.
//! It is internal: the stable surface is the command line and the stored formats.

mod abridge;
mod corpus;
mod dense;
mod embedder;
mod entry;
mod everyday;
mod evidence;
mod explanation;
mod fields;
mod fitted;
pub mod gate;
mod index;
mod language;
mod lexical;
mod memory;
pub mod model;
mod overlay;
mod page;
mod panics;
mod passages;
mod postings;
mod profile;
mod ranker;
mod ranking;
mod request;
pub mod scoreboard;
pub mod signals;
mod skill_vectors;
mod span;
mod spelling;
mod terms;
#[cfg(test)]
mod tests;
mod vectors;
pub mod weights;

pub use embedder::{Embedder, Embedders, Embedding, Meaning};
pub use entry::{IndexEntry, IndexedCapability, IndexedSkill, SkillLocation};
pub use explanation::Explanation;
pub use index::{FORMAT, Index};
pub use memory::TextVectors;
pub use overlay::{Admission, LearnedChanges, LearnedText, Overlay, RankOptions};
pub use page::SkillPage;
pub use ranker::Ranker;
pub use ranking::{Hit, MOST_CLOSE, Ranking, RankingMode};
pub use request::SearchRequest;
