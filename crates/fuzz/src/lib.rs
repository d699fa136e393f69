//! What must hold of our own parsers for any input. `scripts/fuzz` looks for inputs that break it.
//!
//! It knows the other crates only as their callers do. `seeds/NAME` has the inputs that a search
//! starts from, and each that once broke the property.

#![expect(clippy::unwrap_used, reason = "a panic is how a property reports that it is broken")]

mod card;
mod files;
mod frontmatter;
mod hook;
mod lock;
mod manifest;
mod package;
mod patch;
mod policy;
mod project;
mod request;
mod script;
mod source;
mod transcript;

/// Panics if the input breaks it. Returns whether the parser took the input.
pub type Property = fn(&[u8]) -> bool;

pub const PROPERTIES: [(&str, Property); 12] = [
    ("frontmatter", frontmatter::a_repair_is_final_and_keeps_the_meaning),
    ("source", source::it_is_stored_as_it_was_meant),
    ("manifest", manifest::an_edit_keeps_all_else),
    ("lock", lock::it_is_read_alike_and_written_whole),
    ("card", card::what_passes_the_check_compiles),
    ("hook", hook::any_event_gets_silence_or_json),
    ("script", script::any_files_get_the_same_findings_twice),
    ("package", package::what_is_added_has_no_drift_and_is_undone_whole),
    ("patch", patch::it_brings_an_edit_back),
    ("policy", policy::a_refusal_installs_nothing),
    ("request", request::any_words_are_ranked),
    ("transcript", transcript::any_lines_are_imported_or_passed_over),
];

#[cfg(test)]
mod tests {
    use std::path::Path;

    /// A seed must be taken, unless its name says that it is refused.
    #[test]
    fn every_seed_keeps_its_property() {
        for (name, property) in super::PROPERTIES {
            for seed in fs_err::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(name)).unwrap() {
                let seed = seed.unwrap();
                println!("{}", seed.path().display());
                let is_sound = !seed.file_name().to_string_lossy().starts_with("refused-");
                assert_eq!(property(&fs_err::read(seed.path()).unwrap()), is_sound);
            }
        }
    }
}
