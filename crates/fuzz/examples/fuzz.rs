//! Gives libFuzzer's inputs to the property that `SKILLHOLD_FUZZ` names.
#![no_main]
#![expect(clippy::disallowed_methods, reason = "libFuzzer's macro creates a file")]

use std::sync::LazyLock;

use skillhold_fuzz::{PROPERTIES, Property};

#[expect(clippy::expect_used, reason = "libFuzzer owns `main`, so there is no other way to refuse")]
static PROPERTY: LazyLock<Property> = LazyLock::new(|| {
    let wanted = std::env::var("SKILLHOLD_FUZZ").unwrap_or_default();
    PROPERTIES.iter().find(|(name, _)| *name == wanted).expect("SKILLHOLD_FUZZ names no property").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    PROPERTY(input);
});
