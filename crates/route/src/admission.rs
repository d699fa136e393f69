//! Which skills a ranking may offer.

use std::fmt::Debug;

use skillhold_model::Result;

use crate::IndexEntry;

/// A skill that is not admitted is passed over: it takes no place in the ranking, and has no say in whether
/// anything fits. An answer may be costly, so only the skills that score best are asked about, some more than once.
pub trait Admission: Debug {
    fn admits(&self, layer: usize, entry: &IndexEntry) -> Result<bool>;
}
