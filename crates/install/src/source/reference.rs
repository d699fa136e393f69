//! What may follow the `#` of a source.

use skillhold_model::{Result, err};

/// A ref goes into a refspec, where these characters would change its meaning.
pub(super) fn check_reference(reference: &str) -> Result<()> {
    let odd = |c: char| c.is_whitespace() || c.is_control() || ":*?[\\^~".contains(c);
    if reference.starts_with(['-', '+']) || reference.contains(odd) || reference.contains("..") {
        return Err(err!(BadSource, "`{reference}` is not the name of a branch, tag or commit"));
    }
    Ok(())
}
