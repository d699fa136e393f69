//! Writes a program's path as the first word of a command for a host's shell.

/// Whether hosts find a program by its name as a terminal does. On Unix, an editor may not have the shell's `PATH`.
pub const SHARES_PATH: bool = cfg!(windows);

/// `None` for a path that no one spelling gives to all of sh, PowerShell and cmd, any of which a host on Windows may use.
pub fn quote_program(path: &str) -> Option<String> {
    let is_plain = |letter: char| {
        letter.is_ascii_alphanumeric()
            || "/._-".contains(letter)
            || (cfg!(windows) && (letter.is_alphabetic() || ":~".contains(letter)))
    };
    match path.chars().all(is_plain) {
        true => Some(path.to_owned()),
        false if cfg!(windows) => None,
        false => Some(format!("'{}'", path.replace('\'', r"'\''"))),
    }
}

/// The reverse of [`quote_program`].
pub fn unquote_program(word: &str) -> String {
    word.strip_prefix('\'').and_then(|word| word.strip_suffix('\'')).unwrap_or(word).replace(r"'\''", "'")
}
