//! The specification's rules for a skill's name and description.

use skillhold_model::{Result, err};
use unicode_normalization::UnicodeNormalization;

const MOST_NAME_CHARS: usize = 64;
pub(crate) const MOST_DESCRIPTION_CHARS: usize = 1024;

/// Why the specification refuses `name`, if it does.
pub(crate) fn name_fault(name: &str) -> Option<&'static str> {
    let name: String = name.nfkc().collect();
    let faults = [
        (name.chars().count() > MOST_NAME_CHARS, "has more than 64 characters"),
        (name != name.to_lowercase(), "has capital letters"),
        (!name.chars().all(|c| c.is_alphanumeric() || c == '-'), "has more than letters, digits and hyphens"),
        (name.split('-').any(str::is_empty), "has a hyphen at one end, or two in a row"),
    ];
    faults.into_iter().find_map(|(is_so, why)| is_so.then_some(why))
}

/// Refuses a name that the specification does, and offers the nearest that it takes.
pub(crate) fn check_name(name: &str) -> Result<()> {
    let Some(why) = name_fault(name) else { return Ok(()) };
    let lower = name.to_lowercase();
    let near = Vec::from_iter(lower.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty())).join("-");
    let near = if name_fault(&near).is_none() { near } else { "pdf-forms".into() };
    Err(err!(Usage, "the name `{name}` {why}").hint(format!("write it like `{near}`")))
}

/// `pdf-forms` as `Pdf forms`.
pub(crate) fn title_of(name: &str) -> String {
    let mut letters = name.chars().map(|c| if c == '-' { ' ' } else { c });
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
