//! Turns a panic into an error, so that the caller can check the index and try again.

use std::panic::{AssertUnwindSafe, catch_unwind};

use skillhold_model::{Result, err};

/// Tantivy trusts the bytes that it has mapped, and may panic on wrong ones. So may any bug, and only the checksums
/// tell the two apart: the error claims no damage.
pub(crate) fn catching<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let cause = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("it gave no cause");
        let error = err!(Internal, "the router panicked: {cause}");
        Err(error.hint("this is a bug in Skillhold; please report it with the command that you ran"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_reported_with_its_own_words_and_not_as_damage() {
        let offset = std::hint::black_box(12);
        let error = catching::<()>(|| panic!("byte {offset} is out of range")).unwrap_err();
        assert_eq!(error.code, skillhold_model::Code::Internal);
        assert!(error.message.ends_with("byte 12 is out of range"), "{error}");
        assert!(!format!("{error:?}").contains("index"), "{error:?}");
    }
}
