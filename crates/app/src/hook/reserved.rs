//! The commands of Skillhold that only the user should run, and what an agent that tries one is told.

use skillhold_model::shell::program;

pub(super) const USERS_OWN: &str = "Permissions are the user's to give. Tell them what is needed, \
    and they can run `skillhold permit grant` in a terminal of their own.";
const USERS_DECISION: &str = "Promoting or sharing a revision is the user's decision. \
    Tell them of it, and they can run this in a terminal of their own.";
const USERS_TOKEN: &str = "A token and the dashboard's link are the user's alone, since their holder may decide. \
    They can run this in a terminal of their own.";
const USERS_REVIEW: &str = "A finding is the user's to accept, since that can lift a block of the policy. \
    Show it to them, and they can run this in a terminal of their own.";

/// `arguments` are Skillhold's. A request to `find` may have any of these words, so only the command's place counts.
fn makes_a_token(arguments: &[String]) -> bool {
    const WITH_VALUE: [&str; 5] = ["-C", "--directory", "--database", "--base-url", "--color"];
    let before = std::iter::once("").chain(arguments.iter().map(String::as_str));
    let words =
        arguments.iter().zip(before).filter(|(word, before)| !word.starts_with('-') && !WITH_VALUE.contains(before));
    matches!(
        Vec::from_iter(words.map(|(word, _)| word.as_str()))[..],
        ["ui" | "dashboard", ..] | ["token", "add" | "create", ..]
    )
}

/// What to say to the command `first` with its `arguments`, if it is one of those. A variable may hold our name.
pub(super) fn objection(first: &str, arguments: &[String]) -> Option<&'static str> {
    let is_ours = program(first).contains("skillhold") || first.starts_with('$');
    let has = |wanted: &[&str]| arguments.iter().any(|word| wanted.contains(&word.split('=').next().unwrap_or(word)));
    let mut of_permit = arguments.iter().take_while(|word| *word != "--").skip_while(|word| *word != "permit");
    if !is_ours || has(&["--help", "-h"]) {
        None
    } else if of_permit.any(|word| word == "grant") {
        Some(USERS_OWN)
    } else if has(&["audit"]) && has(&["--accept", "--accept-all", "--write-baseline"]) {
        Some(USERS_REVIEW)
    } else if has(&["evolve"]) && (has(&["commit"]) || (has(&["decide"]) && has(&["promote"]))) {
        Some(USERS_DECISION)
    } else {
        makes_a_token(arguments).then_some(USERS_TOKEN)
    }
}
