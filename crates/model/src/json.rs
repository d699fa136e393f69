//! JSON as people save it: in any encoding, with comments and trailing commas.

use serde::de::DeserializeOwned;

use crate::{Code, Error, Result, text};

/// Parses `bytes`, and reports a fault under `code` with its line.
pub fn parse<T: DeserializeOwned>(bytes: &[u8], code: Code) -> Result<T> {
    let (text, _) = text::decode(bytes).map_err(|error| error.recode(code))?;
    // DOS editors end a file with Ctrl-Z, and old Mac editors end a line with CR.
    let text = text.trim_end_matches('\u{1a}').replace("\r\n", "\n").replace('\r', "\n");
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
