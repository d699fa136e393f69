//! JSON as people save it: in UTF-8 or UTF-16, with comments and trailing commas.

use jsonc_parser::errors::ParseErrorKind;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::error::check_format;
use crate::{Code, Error, Result, text};

/// The text of `bytes` with LF line ends. An error is reported under `code`.
pub fn decode(bytes: &[u8], code: Code) -> Result<String> {
    Ok(text::Saved::read(bytes, code)?.text)
}

/// Whether a line of JSON Lines holds a record, and is not blank, a comment or a Markdown fence.
pub fn is_record(line: &[u8]) -> bool {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    !line.is_empty() && !["#", "//", "```"].iter().any(|mark| line.starts_with(mark.as_bytes()))
}

/// The records of JSON Lines, or of one JSON list, each with the line that it starts on.
pub fn records(text: &str) -> Vec<(usize, &str)> {
    let Ok(list) = serde_json::from_str::<Vec<&RawValue>>(text) else {
        return (1..).zip(text.lines()).filter(|(_, line)| is_record(line.as_bytes())).collect();
    };
    let mut line = 1;
    let mut rest = text;
    let numbered = list.into_iter().filter_map(|record| {
        let (before, from) = rest.split_at(rest.find(record.get())?);
        let start = line + before.matches('\n').count();
        line = start + record.get().matches('\n').count();
        rest = from.strip_prefix(record.get())?;
        Some((start, record.get()))
    });
    numbered.collect()
}

/// Parses `bytes`, and reports an error under `code` with its line.
pub fn parse<T: DeserializeOwned>(bytes: &[u8], code: Code) -> Result<T> {
    let text = decode(bytes, code)?;
    jsonc_parser::parse_to_serde_value(&text, &jsonc_parser::ParseOptions::default()).map_err(|error| {
        if let Some(line) = text::conflict_line(&text) {
            return Error::conflict_markers(code, line);
        }
        let message = match error.kind() {
            _ if text.trim().is_empty() => "there is nothing where JSON should be".into(),
            ParseErrorKind::Custom(wrong_shape) => wrong_shape.clone(),
            syntax => format!("this is not valid JSON: {syntax}"),
        };
        let fault = Error::new(code, message).at_line(error.line_display());
        let line = text.lines().nth(error.line_display().saturating_sub(1)).unwrap_or_default();
        if line.contains(['“', '”']) {
            fault.hint("use straight quotes (\") in place of curly ones")
        } else if line.starts_with("```") {
            fault.hint("remove the Markdown fence around the file")
        } else {
            fault
        }
    })
}

/// Parses a file that Skillhold wrote, whose `version` may be up to `format`.
pub fn parse_stored<T: DeserializeOwned>(bytes: &[u8], format: u32, code: Code) -> Result<T> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u32,
    }
    // The lenient parser is several times as slow, and only a file that a person has saved needs it.
    fn read<T: DeserializeOwned>(bytes: &[u8], code: Code) -> Result<T> {
        serde_json::from_slice(bytes).or_else(|_| parse(bytes, code))
    }
    let Versioned { version } = read(bytes, code)?;
    check_format(version.into(), format.into(), code)?;
    read(bytes, code)
}

/// `value` as a file that diffs well.
pub fn pretty(value: &impl serde::Serialize) -> String {
    // Our types have no map with keys that are not text, so this cannot fail.
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

/// A variant with no fields, as JSON spells it.
pub fn word(variant: impl serde::Serialize) -> String {
    serde_json::to_string(&variant).unwrap_or_default().trim_matches('"').to_owned()
}
