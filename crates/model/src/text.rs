//! Text as editors really save it.

use std::borrow::Cow;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

use crate::{Code, Error};

const BOM: &str = "\u{feff}";

/// The encodings that Skillhold reads. UTF-16 needs a byte-order mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf8WithBom,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    fn of(bytes: &[u8]) -> Self {
        match encoding_rs::Encoding::for_bom(bytes) {
            Some((encoding, _)) if encoding == UTF_16LE => Self::Utf16Le,
            Some((encoding, _)) if encoding == UTF_16BE => Self::Utf16Be,
            Some(_) => Self::Utf8WithBom,
            None => Self::Utf8,
        }
    }
}

/// The text of `bytes`, without a byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<(Cow<'_, str>, Encoding), Error> {
    let (text, _, is_malformed) = UTF_8.decode(bytes);
    // UTF-32 and unmarked UTF-16 can decode without an error, into NULs.
    if is_malformed || text.chars().take(2).any(|c| c == '\0') {
        // The message has the fix too, since some callers replace the hint.
        let message = "the file is not valid UTF-8 (or UTF-16 with a byte-order mark), and must be saved as UTF-8";
        return Err(Error::new(Code::BadSkill, message).hint("save it as UTF-8"));
    }
    Ok((text, Encoding::of(bytes)))
}

/// `text` with LF line ends. Old Mac editors end a line with CR, DOS editors end a file with Ctrl-Z, and some tools
/// add a second byte-order mark.
pub fn with_lf(text: &str) -> String {
    let text = text.trim_start_matches(BOM).trim_end_matches('\u{1a}');
    text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n")
}

/// How a file was saved, so that it can be written back the same way.
#[derive(Debug, Clone, Copy)]
pub struct TextFormat {
    pub encoding: Encoding,
    pub line_end: &'static str,
}

impl TextFormat {
    /// The content of a file without its byte-order mark, and its format, with the line end of its first line.
    /// UTF-16 becomes UTF-8. Other bytes are not decoded, so they survive in any encoding.
    pub fn split(bytes: &[u8]) -> Result<(Vec<u8>, Self), Error> {
        let encoding = Encoding::of(bytes);
        let content = match encoding {
            Encoding::Utf8 | Encoding::Utf8WithBom => bytes.strip_prefix(BOM.as_bytes()).unwrap_or(bytes).to_vec(),
            Encoding::Utf16Le | Encoding::Utf16Be => decode(bytes)?.0.into_owned().into_bytes(),
        };
        let line_end = match content.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default() {
            [.., b'\r', b'\n'] => "\r\n",
            line if !line.ends_with(b"\n") && line.contains(&b'\r') => "\r",
            _ => "\n",
        };
        Ok((content, Self { encoding, line_end }))
    }

    /// The inverse of [`TextFormat::split`].
    pub fn encode(self, content: &[u8]) -> Vec<u8> {
        let marked = || format!("{BOM}{}", String::from_utf8_lossy(content));
        match self.encoding {
            Encoding::Utf8 => content.to_vec(),
            Encoding::Utf8WithBom => [BOM.as_bytes(), content].concat(),
            Encoding::Utf16Le => marked().encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Encoding::Utf16Be => marked().encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }

    /// `content`, which has LF line ends, with this format's.
    pub fn with_line_ends(self, content: &[u8]) -> Vec<u8> {
        Vec::from_iter(content.split(|byte| *byte == b'\n')).join(self.line_end.as_bytes())
    }
}

/// `content` with each CRLF as LF.
pub fn without_crlf(content: &[u8]) -> Vec<u8> {
    let lines = content.split_inclusive(|byte| *byte == b'\n');
    Vec::from_iter(lines.flat_map(|line| line.strip_suffix(b"\r\n").map_or([line, b""], |rest| [rest, b"\n"]))).concat()
}

/// A decoded file that people edit.
#[derive(Debug, Clone)]
pub struct Saved {
    /// With LF line ends and no byte-order mark.
    pub text: String,
    format: TextFormat,
}

impl Default for Saved {
    fn default() -> Self {
        Self { text: String::new(), format: TextFormat { encoding: Encoding::Utf8, line_end: "\n" } }
    }
}

impl Saved {
    /// An error is reported under `code`.
    pub fn read(bytes: &[u8], code: Code) -> Result<Self, Error> {
        let (raw, encoding) = decode(bytes).map_err(|error| error.recode(code))?;
        let encoding = if encoding == Encoding::Utf8WithBom { encoding } else { Encoding::Utf8 };
        let line_end = if raw.contains("\r\n") { "\r\n" } else { "\n" };
        Ok(Self { text: with_lf(&raw), format: TextFormat { encoding, line_end } })
    }

    /// The first line of an unresolved merge conflict.
    pub fn conflict_line(&self) -> Option<usize> {
        conflict_line(&self.text)
    }

    /// `text`, to be saved as this was. Only UTF-8 is ever written.
    pub fn like(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.format.encode(&self.format.with_line_ends(text.as_bytes()))).into_owned()
    }
}

/// The 1-based line that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// Tells the line of any offset in a text, without counting from the start each time.
#[derive(Debug)]
pub struct LineIndex(Vec<usize>);

impl LineIndex {
    pub fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(at, _)| at).collect())
    }

    /// From 1.
    pub fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|end| *end < offset) + 1
    }

    /// The offset at which a line starts.
    pub fn start(&self, line: usize) -> Option<usize> {
        line.checked_sub(2).map_or(Some(0), |before| Some(self.0.get(before)? + 1))
    }
}

/// Whether a line is one that git writes around an unresolved merge conflict.
pub(crate) fn is_conflict_marker(line: &str) -> bool {
    ["<<<<<<<", ">>>>>>>", "|||||||"].iter().any(|marker| line.starts_with(marker))
}

pub(crate) fn conflict_line(text: &str) -> Option<usize> {
    Some(text.lines().position(|line| is_conflict_marker(line) || line == "=======")? + 1)
}

/// A larger file is not read to be compared by line.
pub const MOST_DIFFED_BYTES: u64 = 4 << 20;

/// Whether two texts are close enough to compare by line. A diff's time grows with the square of
/// the lines between the first difference and the last.
pub fn can_diff(old: &[u8], new: &[u8]) -> bool {
    const MOST_LINES: usize = 10_000;
    let [old, new] = [old, new].map(|text| text.split(|byte| *byte == b'\n').collect::<Vec<_>>());
    let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let end = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    old.len().min(new.len()).saturating_sub(start + end) <= MOST_LINES
}

/// `text` with each run of white space as one space, and none at its ends.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The first `most` characters of `text`, and a `…` if it has more.
pub fn clipped(text: &str, most: usize) -> String {
    let cut = Some(text).filter(|text| text.len() > most).and_then(|text| text.char_indices().nth(most));
    cut.and_then(|(end, _)| text.get(..end)).map_or_else(|| text.to_owned(), |start| format!("{start}…"))
}

/// `text` with none of `secrets` in it. Servers quote the keys that they refuse.
pub fn without_secrets(text: &str, secrets: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    // A stand-in such as `x`, for a server that wants no key, is no secret and is in every answer.
    const LEAST_BYTES: usize = 8;
    let secrets = secrets.into_iter().filter(|secret| secret.as_ref().len() >= LEAST_BYTES);
    secrets.fold(text.to_owned(), |text, secret| text.replace(secret.as_ref(), "[the key]"))
}

/// `1 skill`, `2 skills`.
pub fn count(amount: usize, noun: &str) -> String {
    format!("{amount} {noun}{}", if amount == 1 { "" } else { "s" })
}

/// The first few of `items`, and how many more there are.
pub fn some_of<T: ToString>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "--- café 天气 🌦";

    fn utf16(text: &str) -> [Vec<u8>; 2] {
        [u16::to_le_bytes, u16::to_be_bytes].map(|unit| text.encode_utf16().flat_map(unit).collect())
    }

    #[test]
    fn reads_utf8_and_marked_utf16() {
        let marked = format!("{BOM}{TEXT}");
        for bytes in utf16(&marked).into_iter().chain([TEXT.into(), format!("{BOM}{marked}").into(), marked.into()]) {
            assert_eq!(Saved::read(&bytes, Code::BadText).unwrap().text, TEXT);
        }
    }

    #[test]
    fn any_other_encoding_is_refused_with_its_cause_and_fix() {
        let utf32 = |unit: fn(u32) -> [u8; 4]| "\u{feff}---".chars().flat_map(|c| unit(c.into())).collect();
        let mut files =
            vec![utf32(u32::to_le_bytes), utf32(u32::to_be_bytes), ["天气 caf".as_bytes(), b"\xE9"].concat()];
        files.extend([TEXT, "---"].into_iter().flat_map(utf16));
        for (encoding, text) in [
            (encoding_rs::WINDOWS_1252, "description: Drafts a café menu – “daily”"),
            (encoding_rs::GBK, "description: 查询明天的天气，并且推荐一道家常菜。"),
            (encoding_rs::SHIFT_JIS, "description: 明日の天気を調べて、料理をおすすめします。"),
            (encoding_rs::WINDOWS_1251, "description: Показывает прогноз погоды на завтра"),
        ] {
            files.push(encoding.encode(text).0.into());
        }
        for bytes in files {
            let error = decode(&bytes).unwrap_err();
            assert!(error.message.contains("not valid UTF-8"), "{bytes:?}");
            assert_eq!(error.hint.unwrap(), "save it as UTF-8");
        }
    }

    #[test]
    fn refuses_a_cut_utf16_file() {
        assert!(decode(b"\xFF\xFE-\0-").unwrap_err().message.contains("UTF-16"));
    }
}
