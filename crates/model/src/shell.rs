//! What the words of a shell command mean, whoever has parsed it.

/// Programs that run the rest of their arguments.
const WRAPPERS: [&str; 19] = [
    "builtin", "bunx", "command", "doas", "env", "exec", "nice", "nohup", "npx", "pipenv", "poetry", "setsid",
    "stdbuf", "sudo", "time", "timeout", "unbuffer", "uvx", "xargs",
];

/// The name of the program at `word`, with no folder and no version.
pub fn program(word: &str) -> &str {
    let name = word.rsplit('/').next().unwrap_or(word);
    name.split('@').next().unwrap_or(name).trim_end_matches(|c: char| c == '.' || c.is_ascii_digit())
}

pub fn is_wrapper(word: &str) -> bool {
    WRAPPERS.contains(&program(word))
}

/// Whether a word after a wrapper is still the wrapper's own, and not yet the command that it runs.
pub fn is_wrappers_word(word: &str) -> bool {
    word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) || word.contains('=') || word == "run"
}
