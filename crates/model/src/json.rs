//! JSON as people save it: in any encoding, with comments and trailing commas.

use serde::de::DeserializeOwned;

use crate::{Code, Error, Result, text};

/// The text of `bytes` with LF line ends. A fault is reported under `code`.
pub fn decode(bytes: &[u8], code: Code) -> Result<String> {
    let (text, _) = text::decode(bytes).map_err(|error| error.recode(code))?;
    // DOS editors end a file with Ctrl-Z, and old Mac editors end a line with CR.
    Ok(text.trim_end_matches('\u{1a}').replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n"))
}

/// The records of JSON Lines, each with the number of its line.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty())
}

/// Parses `bytes`, and reports a fault under `code` with its line.
pub fn parse<T: DeserializeOwned>(bytes: &[u8], code: Code) -> Result<T> {
    let text = decode(bytes, code)?;
    jsonc_parser::parse_to_serde_value(&text, &jsonc_parser::ParseOptions::default()).map_err(|error| {
        let fault = Error::new(code, format!("this is not valid JSON: {}", error.kind())).at_line(error.line_display());
        let line = text.lines().nth(error.line_display().saturating_sub(1)).unwrap_or_default();
        if line.contains(['“', '”']) {
            fault.hint("use straight quotes (\") in place of curly ones")
        } else {
            fault
        }
    })
}
