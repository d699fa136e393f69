//! The commands of Skillhold that only the user should run, and what an agent that tries one is told.

use skillhold_model::shell::program;

pub(super) const USERS_OWN: &str = "Permissions are the user's to give. Tell them what is needed, \
    and they can run `skillhold permit grant` in a terminal of their own.";
const USERS_DECISION: &str = "Promoting or sharing a revision is the user's decision. \
    Tell them of it, and they can run this in a terminal of their own.";
const USERS_EXAMPLES: &str = "What the router is taught is the user's decision. \
    Show them the examples, and they can run this in a terminal of their own.";
const USERS_TOKEN: &str = "A token and the dashboard's link are the user's alone, since their holder may decide. \
    They can run this in a terminal of their own.";
const USERS_REVIEW: &str = "A finding is the user's to accept, since that can lift a block of the policy. \
    Show it to them, and they can run this in a terminal of their own.";
const USERS_GUARD: &str = "Whether skills' scripts run outside the sandbox is the user's decision. \
    They can run this in a terminal of their own.";

/// Skillhold's `arguments` that are no flags. A request may have any words, so only the command's place counts.
fn command_words(arguments: &[String]) -> Vec<&str> {
    const WITH_VALUE: [&str; 5] = ["-C", "--directory", "--database", "--base-url", "--color"];
    let before = std::iter::once("").chain(arguments.iter().map(String::as_str));
    // Short flags can be joined, as in `-yC DIR`.
    let takes_value = |flag: &str| {
        WITH_VALUE.contains(&flag)
            || flag.strip_suffix('C').is_some_and(|rest| rest.starts_with('-') && !rest.contains(['C', '=']))
    };
    let words = arguments.iter().zip(before).filter(|(word, before)| !word.starts_with('-') && !takes_value(before));
    words.map(|(word, _)| word.as_str()).collect()
}

/// Whether `arguments` change what is taught. After `--`, a flag is only a request.
fn teaches(arguments: &[String]) -> bool {
    let mut flags = arguments.iter().take_while(|word| *word != "--");
    command_words(arguments).first() == Some(&"teach")
        && !flags.any(|flag| ["--list", "--dry-run", "--help", "-h"].contains(&flag.as_str()))
}

fn lifts_the_guard(arguments: &[String]) -> bool {
    let has = |flag: &str| arguments.iter().any(|word| word == flag);
    command_words(arguments).first() == Some(&"connect") && has("--no-guard") && !has("--dry-run")
}

fn makes_a_token(arguments: &[String]) -> bool {
    matches!(command_words(arguments)[..], ["ui" | "dashboard", ..] | ["token", "add" | "create", ..])
}

/// What to say to the command `first` with its `arguments`, if it is one of those. A variable may hold our name.
pub(super) fn objection(first: &str, arguments: &[String]) -> Option<&'static str> {
    let is_ours = program(first).contains("skillhold") || first.starts_with('$');
    let has = |wanted: &[&str]| arguments.iter().any(|word| wanted.contains(&word.split('=').next().unwrap_or(word)));
    let mut of_permit = arguments.iter().take_while(|word| *word != "--").skip_while(|word| *word != "permit");
    if is_ours && teaches(arguments) {
        Some(USERS_EXAMPLES)
    } else if !is_ours || has(&["--help", "-h"]) {
        None
    } else if of_permit.any(|word| word == "grant") {
        Some(USERS_OWN)
    } else if has(&["audit"]) && has(&["--accept", "--accept-all", "--write-baseline"]) {
        Some(USERS_REVIEW)
    } else if has(&["evolve"]) && (has(&["commit"]) || (has(&["decide"]) && has(&["promote"]))) {
        Some(USERS_DECISION)
    } else if lifts_the_guard(arguments) {
        Some(USERS_GUARD)
    } else {
        makes_a_token(arguments).then_some(USERS_TOKEN)
    }
}
