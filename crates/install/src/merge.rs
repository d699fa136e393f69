//! Three-way merges of folders and of text.

use std::collections::BTreeSet;

use diffy::{ConflictStyle, IncompleteHunkStyle, MergeOptions};
use skillhold_model::text::{MOST_DIFFED_BYTES, TextFormat, can_diff, without_crlf};
use skillhold_model::{RelPath, Result};
use skillhold_store::{File, FileKind, Folder};

/// Conflict markers are this long, so that no line of a real file is taken for one.
const MARKER: usize = 211;

/// Who wins where both sides changed the same thing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MergeSide {
    Mine,
    Theirs,
}

/// A merge in which one side has won every conflict.
#[derive(Debug)]
pub(crate) struct Merged {
    pub folder: Folder,
    pub conflicts: Vec<RelPath>,
}

pub(crate) fn folders(base: &Folder, mine: &Folder, theirs: &Folder, winner: MergeSide) -> Result<Merged> {
    let mut folder = Folder::default();
    let mut conflicts = Vec::new();
    for path in mine.files.keys().chain(theirs.files.keys()).collect::<BTreeSet<_>>() {
        let own = mine.files.get(path);
        let (merged, conflict) = file(base.files.get(path), own, theirs.files.get(path), winner)?;
        conflicts.extend(conflict.then(|| path.clone()));
        let mode = |merged: &File| own.filter(|own| own.kind == merged.kind).and_then(|own| own.mode);
        folder.files.extend(merged.map(|merged| (path.clone(), File { mode: mode(&merged), ..merged })));
    }

    // One side made a file where the other made a folder.
    let winning = if winner == MergeSide::Mine { mine } else { theirs };
    let parents: BTreeSet<String> = folder.files.keys().flat_map(RelPath::ancestors).map(str::to_owned).collect();
    let clashes: Vec<RelPath> = folder.files.keys().filter(|path| parents.contains(path.as_str())).cloned().collect();
    for clash in clashes {
        let file_wins = winning.files.contains_key(&clash);
        folder.files.retain(|path, _| !path.is_under(&clash) || (*path == clash) == file_wins);
        conflicts.push(clash);
    }

    let was_empty = |dir: &RelPath| !mine.files.keys().any(|path| path.is_under(dir));
    let is_free = |dir: &RelPath| dir.ancestors().chain([dir.as_str()]).all(|path| !folder.files.contains_key(path));
    let dirs = mine.dirs.iter().filter(|(dir, _)| is_free(dir) && (parents.contains(dir.as_str()) || was_empty(dir)));
    folder.dirs = dirs.map(|(dir, mode)| (dir.clone(), *mode)).collect();
    Ok(Merged { folder, conflicts })
}

/// The side that changed, if only one did or both did alike.
pub(crate) fn changed<T: PartialEq>(base: T, mine: T, theirs: T) -> Option<T> {
    if mine == base { Some(theirs) } else { (theirs == base || theirs == mine).then_some(mine) }
}

/// One merged file, or `None` where it is deleted, and whether the sides were in conflict.
fn file(
    base: Option<&File>,
    mine: Option<&File>,
    theirs: Option<&File>,
    winner: MergeSide,
) -> Result<(Option<File>, bool)> {
    if let Some(side) = changed(base, mine, theirs) {
        return Ok((side.cloned(), false));
    }
    let whole = || Ok((if winner == MergeSide::Mine { mine } else { theirs }.cloned(), true));
    let (Some(base), Some(mine), Some(theirs)) = (base, mine, theirs) else { return whole() };
    let sides = [base, mine, theirs];
    let kind = changed(base.kind, mine.kind, theirs.kind);
    let Some(kind) = kind.filter(|_| sides.iter().all(|side| side.kind != FileKind::Link)) else {
        return whole();
    };
    if let Some(digest) = changed(base.digest, mine.digest, theirs.digest) {
        let side = if digest == mine.digest { mine } else { theirs };
        return Ok((Some(File { kind, ..side.clone() }), false));
    }
    if sides.iter().any(|side| side.blob.size() > MOST_DIFFED_BYTES) {
        return whole();
    }
    let texts = [base.blob.read()?, mine.blob.read()?, theirs.blob.read()?];
    let [Some(old), Some(own), Some(new)] = texts.each_ref().map(|bytes| Text::of(bytes)) else {
        return whole();
    };
    if !can_diff(&old.lines, &own.lines) || !can_diff(&old.lines, &new.lines) {
        return whole();
    }
    let (bytes, conflict) = Text::merge(&old, &own, &new, winner);
    Ok((Some(File { kind, ..mine.with_bytes(bytes) }), conflict))
}

/// Text apart from how it was saved. An editor that changes every line end has changed no line.
struct Text {
    lines: Vec<u8>,
    format: TextFormat,
}

impl Text {
    /// `None` for a binary file. Mixed line ends stay part of the lines.
    fn of(bytes: &[u8]) -> Option<Self> {
        let (content, format) = TextFormat::split(bytes).ok().filter(|_| !bytes.contains(&0))?;
        let lines = without_crlf(&content);
        Some(if format.line_end == "\r\n" && format.with_line_ends(&lines) == content {
            Self { lines, format }
        } else {
            Self { lines: content, format: TextFormat { line_end: "\n", ..format } }
        })
    }

    fn merge(base: &Self, mine: &Self, theirs: &Self, winner: MergeSide) -> (Vec<u8>, bool) {
        let merged = MergeOptions::new()
            .set_conflict_marker_length(MARKER)
            .set_conflict_style(ConflictStyle::Merge)
            .set_incomplete_hunk_style(IncompleteHunkStyle::Git)
            .merge_bytes(&base.lines, &mine.lines, &theirs.lines);
        let conflict = merged.is_err();
        let mut lines = Vec::new();
        let mut within = None;
        let mut last_was_marker = false;
        for line in merged.unwrap_or_else(|marked| marked).split_inclusive(|byte| *byte == b'\n') {
            let marker = [b'<', b'=', b'>'].into_iter().find(|mark| conflict && line.starts_with(&[*mark; MARKER]));
            last_was_marker = marker.is_some();
            match marker {
                Some(b'<') => within = Some(MergeSide::Mine),
                Some(b'=') => within = Some(MergeSide::Theirs),
                Some(_) => within = None,
                None if within.is_some_and(|side| side != winner) => {}
                None => lines.extend(line),
            }
        }
        // A marker starts a line, so it has ended a last line that had no end.
        let winning = if winner == MergeSide::Mine { mine } else { theirs };
        if last_was_marker && winning.lines.last().is_some_and(|byte| *byte != b'\n') {
            lines.pop();
        }
        let [old, own, new] = [base, mine, theirs].map(|side| side.format);
        let format = TextFormat {
            encoding: changed(old.encoding, own.encoding, new.encoding).unwrap_or(own.encoding),
            line_end: changed(old.line_end, own.line_end, new.line_end).unwrap_or(own.line_end),
        };
        (format.encode(&format.with_line_ends(&lines)), conflict)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Files<'a> = &'a [(&'a str, &'a str)];

    fn folder(files: Files) -> Folder {
        files.iter().map(|(path, text)| (RelPath::new(path).unwrap(), File::plain(*text))).collect()
    }

    #[track_caller]
    fn check(sides: [Files; 3], winner: MergeSide, expected: Files, conflicts: &[&str]) {
        let [base, mine, theirs] = sides.map(folder);
        let merged = folders(&base, &mine, &theirs, winner).unwrap();
        let text = |file: &File| String::from_utf8(file.blob.read().unwrap()).unwrap();
        let found: Vec<_> = merged.folder.files.iter().map(|(path, file)| (path.as_str(), text(file))).collect();
        assert_eq!(found.iter().map(|(path, text)| (*path, text.as_str())).collect::<Vec<_>>(), expected);
        assert_eq!(merged.conflicts.iter().map(RelPath::as_str).collect::<Vec<_>>(), conflicts);
    }

    #[test]
    fn changes_to_different_places_all_arrive() {
        let base = [("a", "1\n2\n3\n"), ("dropped", "x"), ("gone", "x")];
        let mine = [("a", "one\n2\n3\n"), ("gone", "x"), ("notes", "n")];
        let theirs = [("a", "1\n2\nthree\n"), ("dropped", "x"), ("new", "y")];
        let merged = [("a", "one\n2\nthree\n"), ("new", "y"), ("notes", "n")];
        check([&base, &mine, &theirs], MergeSide::Mine, &merged, &[]);
    }

    #[test]
    fn the_winner_takes_only_the_lines_in_conflict() {
        let sides: [Files; 3] =
            [&[("a", "1\n2\n3\n4\n5")], &[("a", "M\n2\n3\n4\nmine")], &[("a", "1\n2\nT\n4\ntheirs\n")]];
        check(sides, MergeSide::Mine, &[("a", "M\n2\nT\n4\nmine")], &["a"]);
        check(sides, MergeSide::Theirs, &[("a", "M\n2\nT\n4\ntheirs\n")], &["a"]);
    }

    #[test]
    fn saving_in_a_windows_editor_is_no_conflict() {
        let mine = [("a", "\u{feff}one\r\n2\r\n3\r\n")];
        let merged = [("a", "\u{feff}one\r\n2\r\nthree\r\n")];
        check([&[("a", "1\n2\n3\n")], &mine, &[("a", "1\n2\nthree\n")]], MergeSide::Mine, &merged, &[]);
    }

    #[test]
    fn what_cannot_be_merged_by_line_conflicts_whole() {
        let base = [("binary", "\0a\n\nb"), ("edited", "1")];
        let mine = [("binary", "\0A\n\nb"), ("clash", "file"), ("edited", "2")];
        let theirs = [("binary", "\0a\n\nB"), ("clash/inner", "x")];
        check([&base, &mine, &theirs], MergeSide::Mine, &mine, &["binary", "edited", "clash"]);
        check([&base, &mine, &theirs], MergeSide::Theirs, &theirs, &["binary", "edited", "clash"]);
    }

    #[test]
    fn a_long_file_merges_unless_it_changed_from_end_to_end() {
        let text = |lines: &mut dyn Iterator<Item = u32>| lines.map(|line| format!("{line}\n")).collect::<String>();
        let base = text(&mut (1..20_000));
        let longer = text(&mut (1..20_001));
        let reversed = text(&mut (1..20_000).rev());
        let earlier = text(&mut (0..20_000));
        let sides = [("a", &*base), ("a", &longer), ("a", &earlier), ("a", &reversed)].map(|file| [file]);
        check([&sides[0], &sides[1], &sides[2]], MergeSide::Mine, &[("a", &text(&mut (0..20_001)))], &[]);
        check([&sides[0], &sides[1], &sides[3]], MergeSide::Mine, &sides[1], &["a"]);
    }

    #[test]
    fn an_executable_bit_merges_apart_from_the_bytes() {
        let base = File::plain("1");
        let theirs = File::plain("2");
        let mine = File { kind: FileKind::Executable, ..base.clone() };
        let merged = file(Some(&base), Some(&mine), Some(&theirs), MergeSide::Mine).unwrap();
        assert_eq!(merged, (Some(File { kind: FileKind::Executable, ..theirs }), false));
    }
}
