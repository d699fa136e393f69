//! Text as editors really save it.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::{Code, Error};

/// How a file was saved.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf8WithBom,
    Other(&'static str),
}

/// Decodes `bytes`, without any byte-order mark. Legacy code pages carry no mark, so they are
/// told by their statistics, as browsers do it.
pub fn decode(bytes: &[u8]) -> Result<(Cow<'_, str>, Encoding), Error> {
    let unmarked = |byte: &u8| (1..0x80).contains(byte);
    let (text, name) = match bytes {
        [0xEF, 0xBB, 0xBF, rest @ ..] => {
            let (text, encoding) = decode(rest)?;
            let is_utf8 = encoding == Encoding::Utf8;
            return Ok((text, if is_utf8 { Encoding::Utf8WithBom } else { encoding }));
        }
        [0xFF, 0xFE, 0, 0, rest @ ..] => (utf32(rest, u32::from_le_bytes), "UTF-32"),
        [0, 0, 0xFE, 0xFF, rest @ ..] => (utf32(rest, u32::from_be_bytes), "UTF-32"),
        [0xFF, 0xFE, rest @ ..] => (strictly(UTF_16LE, rest), "UTF-16"),
        [0xFE, 0xFF, rest @ ..] => (strictly(UTF_16BE, rest), "UTF-16"),
        [a, 0, b, 0, ..] if unmarked(a) && unmarked(b) => (strictly(UTF_16LE, bytes), "UTF-16"),
        [0, a, 0, b, ..] if unmarked(a) && unmarked(b) => (strictly(UTF_16BE, bytes), "UTF-16"),
        _ => match str::from_utf8(bytes) {
            Ok(text) => return Ok((text.into(), Encoding::Utf8)),
            Err(_) => legacy(bytes),
        },
    };
    let text = text.ok_or_else(|| {
        Error::new(Code::BadSkill, format!("the file looks like {name} but does not decode as it"))
            .hint("save it as UTF-8")
    })?;
    Ok((text.into(), Encoding::Other(name)))
}

fn strictly(encoding: &'static encoding_rs::Encoding, bytes: &[u8]) -> Option<String> {
    encoding.decode_without_bom_handling_and_without_replacement(bytes).map(Cow::into_owned)
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Option<String> {
    let (units, []) = bytes.as_chunks() else { return None };
    units.iter().map(|bytes| char::from_u32(unit(*bytes))).collect()
}

fn legacy(bytes: &[u8]) -> (Option<String>, &'static str) {
    let mut wide = 0;
    let mut stray = 0;
    for chunk in bytes.utf8_chunks() {
        wide += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        stray += chunk.invalid().len();
    }
    // UTF-8 with a few pasted Windows bytes: one code page for all of it would garble the rest.
    if wide > 0 && wide >= stray {
        let pieces = bytes
            .utf8_chunks()
            .flat_map(|chunk| [chunk.valid().into(), WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0]);
        return (Some(pieces.collect()), "UTF-8 mixed with windows-1252");
    }
    // The detector needs more than the odd accent or curly quote of an English text.
    let side_by_side = bytes.windows(2).filter(|pair| pair.iter().all(|b| *b >= 0x80)).count();
    let encoding = if stray <= 8 && side_by_side <= 1 {
        WINDOWS_1252
    } else {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(bytes, true);
        detector.guess(None, Utf8Detection::Deny)
    };
    (strictly(encoding, bytes), encoding.name())
}

/// `text` with LF line ends. Old Mac editors end a line with CR, and DOS editors a file with Ctrl-Z.
pub fn with_lf(text: &str) -> String {
    text.trim_end_matches('\u{1a}').replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n")
}

/// A file that people edit, and what it takes to write it back as they saved it.
#[derive(Debug, Clone, Default)]
pub struct Saved {
    /// With LF line ends and no byte-order mark.
    pub text: String,
    crlf: bool,
    marked: bool,
}

impl Saved {
    /// A fault is reported under `code`.
    pub fn read(bytes: &[u8], code: Code) -> Result<Self, Error> {
        let (raw, encoding) = decode(bytes).map_err(|error| error.recode(code))?;
        Ok(Self { text: with_lf(&raw), crlf: raw.contains("\r\n"), marked: encoding == Encoding::Utf8WithBom })
    }

    /// The first line of an unresolved merge conflict.
    pub fn conflict_line(&self) -> Option<usize> {
        conflict_line(&self.text)
    }

    /// `text`, to be saved as this was. Only UTF-8 is ever written.
    pub fn like(&self, text: &str) -> String {
        let text = if self.crlf { text.replace('\n', "\r\n") } else { text.to_owned() };
        if self.marked { format!("\u{feff}{text}") } else { text }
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

    #[test]
    fn reads_every_unicode_form() {
        let text = "--- café 天气 🌦";
        let marked = format!("\u{feff}{text}");
        let le = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        let be = |text: &str| text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>();
        let wide = marked.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect();
        let twice = format!("\u{feff}{marked}").into_bytes();
        for bytes in [le(&marked), be(&marked), le(text), be(text), wide, twice] {
            assert_eq!(decode(&bytes).unwrap().0, text);
        }
    }

    #[test]
    fn reads_windows_code_pages() {
        for (encoding, text) in [
            (WINDOWS_1252, "description: Drafts a café menu – “daily”"),
            (WINDOWS_1252, "description: naïve"),
            (WINDOWS_1252, "description: Größe der Übersicht für Bücher ändern, löschen, prüfen"),
            (encoding_rs::GBK, "description: 查询明天的天气，并且推荐一道家常菜。"),
            (encoding_rs::SHIFT_JIS, "description: 明日の天気を調べて、料理をおすすめします。"),
            (encoding_rs::WINDOWS_1251, "description: Показывает прогноз погоды на завтра"),
        ] {
            assert_eq!(decode(&encoding.encode(text).0).unwrap().0, text);
        }
    }

    #[test]
    fn a_stray_byte_does_not_garble_the_utf8_around_it() {
        assert_eq!(decode(&["天气 caf".as_bytes(), b"\xE9"].concat()).unwrap().0, "天气 café");
    }

    #[test]
    fn refuses_a_cut_utf16_file() {
        assert!(decode(b"\xFF\xFE-\0-").unwrap_err().message.contains("UTF-16"));
    }
}
