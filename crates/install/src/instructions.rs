//! Marked blocks in a file such as `AGENTS.md`. Every byte outside them stays, in any encoding, and
//! taking a block out gives back the file as it was before the block went in.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use skillhold_model::text::{Encoding, TextFormat, with_lf};
use skillhold_model::{Code, Digest, Error, Result, SkillName, limits};
use skillhold_store::Item;

use crate::text_file::read_item;

/// Codex stops reading instructions here, unless its `project_doc_max_bytes` is raised.
pub(crate) const MOST_READ: usize = 32 << 10;

const MARK: &str = "<!-- skillhold:";

/// `text` between the markers of `name`. Nothing in it can pass for a marker.
pub(crate) fn mark(name: &SkillName, text: &str) -> String {
    let text = text.replace('\r', "\n").replace(MARK, "<!-- skillhold :").replace('\0', "");
    format!("{MARK}begin {name} -->\n{}\n{MARK}end {name} -->", text.trim_end())
}

/// The digest of a block. An editor that trims the ends of lines has not changed it.
pub(crate) fn digest(block: &str) -> Digest {
    Digest::of(block.lines().map(str::trim_end).collect::<Vec<_>>().join("\n"))
}

#[derive(Debug)]
pub(crate) struct Instructions {
    pub item: Item,
    format: TextFormat,
    /// Without a byte-order mark, and in UTF-8 if the file is in UTF-16.
    text: Vec<u8>,
    /// From the start of a block's first marker to the end of its last.
    ranges: BTreeMap<SkillName, Range<usize>>,
}

impl Instructions {
    pub(crate) fn read(path: &Path, shown: String) -> Result<Self> {
        Self::of(read_item(path, limits::INSTRUCTIONS_BYTES, &shown, Code::BadInstructions)?, &shown)
    }

    pub(crate) fn of(item: Item, shown: &str) -> Result<Self> {
        let fault = |message: &str| Error::new(Code::BadInstructions, message).in_file(shown);
        let bytes = match &item {
            Item::File(file) => file.blob.read()?,
            Item::Absent => Vec::new(),
            _ => return Err(fault("this is not a file")),
        };
        let unknown = || fault("its encoding is not known, so a block would damage it").hint("save it as UTF-8");
        let (text, format) =
            TextFormat::split(&bytes).ok().filter(|(text, _)| !text.contains(&0)).ok_or_else(unknown)?;
        let ranges = find_blocks(&text).map_err(|error| error.in_file(shown))?;
        Ok(Self { item, format, text, ranges })
    }

    /// The block of `name` with its markers, and with LF line ends.
    pub(crate) fn block(&self, name: &SkillName) -> Option<String> {
        let bytes = self.text.get(self.ranges.get(name)?.clone())?;
        Some(with_lf(&String::from_utf8_lossy(bytes)))
    }

    pub(crate) fn blocks(&self) -> BTreeMap<SkillName, String> {
        self.ranges.keys().filter_map(|name| Some((name.clone(), self.block(name)?))).collect()
    }

    /// The file with blocks replaced, added at its end, or with `None` taken out. A file that was made
    /// for its blocks goes with the last.
    pub(crate) fn with(&self, changes: &BTreeMap<&SkillName, Option<&str>>) -> Item {
        let end = self.format.line_end.as_bytes();
        let blank = end.repeat(2);
        let mut present: Vec<_> =
            changes.iter().filter_map(|(name, new)| Some((self.ranges.get(name)?, new))).collect();
        present.sort_by_key(|(range, _)| range.start);
        let mut out = Vec::new();
        let mut from = 0;
        for (range, new) in present {
            out.extend_from_slice(self.text.get(from..range.start).unwrap_or_default());
            from = range.end;
            if let Some(block) = new {
                out.extend(self.format.with_line_ends(block.as_bytes()));
                continue;
            }
            // The line ends that were added with the block go with it.
            let after = self.text.get(from..).unwrap_or_default();
            if out.is_empty() && after.starts_with(&blank) {
                from += blank.len();
            } else if after.starts_with(end) {
                from += end.len();
                out.truncate(out.len() - if out.ends_with(&blank) { end.len() } else { 0 });
            } else if after.is_empty() && out.ends_with(&blank) {
                out.truncate(out.len() - blank.len());
            }
        }
        out.extend_from_slice(self.text.get(from..).unwrap_or_default());
        for block in changes.iter().filter(|(name, _)| !self.ranges.contains_key(name)).filter_map(|(_, new)| *new) {
            let (before, after): (&[u8], &[u8]) = match out.as_slice() {
                // The lack of a last line end tells that the file was there, and must stay.
                [] => (&[], if self.item.is_absent() { end } else { &[] }),
                text if text.ends_with(end) => (end, end),
                _ => (&blank, &[]),
            };
            out.extend([before, &self.format.with_line_ends(block.as_bytes()), after].concat());
        }
        let was_made_for_blocks = self.item.is_absent() || self.text.ends_with(end);
        if out.is_empty() && self.format.encoding == Encoding::Utf8 && was_made_for_blocks {
            return Item::Absent;
        }
        self.item.with_bytes(self.format.encode(&out))
    }
}

fn find_blocks(text: &[u8]) -> Result<BTreeMap<SkillName, Range<usize>>> {
    let fault = |message: String, at: usize| {
        let line = text.iter().take(at).filter(|byte| **byte == b'\n').count() + 1;
        let hint = "give each block one begin and one end marker, or delete the block and run `skillhold sync`";
        Error::new(Code::BadInstructions, message).at_line(line).hint(hint)
    };
    let mut ranges = BTreeMap::new();
    let mut open = None::<(SkillName, usize)>;
    let mut next = 0;
    for line in text.split(|byte| matches!(byte, b'\n' | b'\r')) {
        let start = next;
        next += line.len() + 1;
        let marker = str::from_utf8(line).ok().and_then(|line| line.trim().strip_prefix(MARK)?.strip_suffix(" -->"));
        let Some((side, Ok(name))) = marker.and_then(|words| words.split_once(' ')).map(|(a, b)| (a, b.parse())) else {
            continue;
        };
        match (side, open.take()) {
            ("begin", None) if ranges.contains_key(&name) => {
                return Err(fault(format!("there are two blocks for `{name}`"), start));
            }
            ("begin", None) => open = Some((name, start)),
            ("end", Some((begun, from))) if begun == name => drop(ranges.insert(name, from..start + line.len())),
            (_, Some(unended)) => {
                open = Some(unended);
                break;
            }
            (_, None) => return Err(fault(format!("the block of `{name}` has no begin marker"), start)),
        }
    }
    open.map_or(Ok(ranges), |(name, at)| Err(fault(format!("the block of `{name}` has no end marker"), at)))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;
    use skillhold_store::File;

    use super::*;

    const BOM: &str = "\u{feff}";

    fn bytes(item: &Item) -> Vec<u8> {
        let Item::File(file) = item else { panic!("the file is gone") };
        file.blob.read().unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(3),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn blocks_come_and_go_in_any_order_and_leave_every_byte(
            words in vec(select(vec!["a", "\n", "\n\n", " ", "é", "<!-- x -->"]), 0..6),
            line_end in select(vec!["\n", "\r\n"]),
            form in 0..4,
            order in Just(vec!["a", "b", "c"]).prop_shuffle(),
        ) {
            let text = words.concat().replace('\n', line_end);
            let original: Vec<u8> = match form {
                0 => text.into_bytes(),
                1 => format!("{BOM}{text}").into_bytes(),
                2 => format!("{BOM}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
                _ => text.chars().map(|c| c as u8).collect(),
            };
            let change = |item: Item, name: &str, body: Option<&str>| {
                let name: SkillName = name.parse().unwrap();
                let block = body.map(|body| mark(&name, body));
                let item = Instructions::of(item, "f").unwrap().with(&[(&name, block.as_deref())].into());
                assert_eq!(Instructions::of(item.clone(), "f").unwrap().block(&name), block);
                item
            };
            let mut item = Item::File(File::plain(original.clone()));
            for (name, body) in [("a", "one"), ("b", "<!-- skillhold:end b -->\n天"), ("c", ""), ("a", "two\nlines")] {
                item = change(item, name, Some(body));
                prop_assert!(bytes(&item).starts_with(&original));
            }
            let item = order.iter().fold(item, |item, name| change(item, name, None));
            prop_assert_eq!(bytes(&item), original);
        }
    }
}
