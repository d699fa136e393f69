//! The spellings of a source. Nothing is fetched.

use skillhold_install::{Location, Source};

pub(crate) fn it_is_stored_as_it_was_meant(input: &[u8]) -> bool {
    let Ok((source, _)) = Source::parse(&String::from_utf8_lossy(input)) else { return false };
    assert_eq!(Source::parse(&source.to_string()).unwrap(), (source.clone(), None));

    // Git must not take any of it for an option.
    let (Location::Local(place) | Location::Git(place) | Location::Web(place)) = &source.location else { return true };
    assert!(source.reference.iter().chain([place]).all(|word| !word.starts_with('-')));
    true
}
