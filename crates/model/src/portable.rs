//! File names that Windows or macOS cannot hold.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use unicode_normalization::UnicodeNormalization;

use crate::RelPath;

#[derive(Debug, PartialEq, Eq)]
pub struct NameProblem {
    /// A file, or a folder on the way to one.
    pub path: String,
    pub kind: NameProblemKind,
}

#[derive(Debug, PartialEq, Eq)]
pub enum NameProblemKind {
    /// Why Windows cannot hold it.
    Reserved(&'static str),
    /// The other path.
    SameButForCase(String),
    SameButForUnicode(String),
}

impl fmt::Display for NameProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` ", self.path)?;
        match &self.kind {
            NameProblemKind::Reserved(why) => write!(f, "{why}, which Windows does not allow"),
            NameProblemKind::SameButForCase(other) => write!(f, "is the same name as `{other}` on Windows and macOS"),
            NameProblemKind::SameButForUnicode(other) => {
                write!(f, "is another Unicode spelling of `{other}`, and the same name on macOS")
            }
        }
    }
}

/// Why Windows cannot hold a file or folder of this name, if it cannot.
pub fn reserved(name: &str) -> Option<&'static str> {
    let stem = name.split('.').next().unwrap_or(name).trim_end().to_ascii_lowercase();
    let port = stem.strip_prefix("com").or(stem.strip_prefix("lpt"));
    let is_port = port.is_some_and(|number| number.chars().count() == 1 && "123456789¹²³".contains(number));
    // NTFS may give `.git` this short name, by which a source could write hooks into it.
    if is_port || ["con", "prn", "aux", "nul", "conin$", "conout$", "git~1"].contains(&stem.as_str()) {
        Some("is a reserved name")
    } else if name.contains(|letter: char| letter < ' ' || r#"<>:"\|?*"#.contains(letter)) {
        Some(r#"has a control character or one of <>:"\|?* in its name"#)
    } else {
        name.ends_with(['.', ' ']).then_some("ends with a dot or a space")
    }
}

/// What is wrong with the names of `files`, and of the folders that hold them.
pub fn name_problems<'a>(files: impl Iterator<Item = &'a RelPath>) -> Vec<NameProblem> {
    let paths = BTreeSet::from_iter(files.flat_map(|file| file.ancestors().chain([file.as_str()])));
    let mut seen = BTreeMap::new();
    let mut problems = Vec::new();
    for path in paths {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let twin = *seen.entry((folder, String::from_iter(name.nfc()).to_lowercase())).or_insert(path);
        let kind = match reserved(name) {
            Some(why) => NameProblemKind::Reserved(why),
            None if twin == path => continue,
            None if twin.to_lowercase() == path.to_lowercase() => NameProblemKind::SameButForCase(twin.to_owned()),
            None => NameProblemKind::SameButForUnicode(twin.to_owned()),
        };
        problems.push(NameProblem { path: path.to_owned(), kind });
    }
    problems
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(paths: &[&str]) -> Vec<String> {
        let paths = Vec::from_iter(paths.iter().map(|path| RelPath::new(path).unwrap()));
        name_problems(paths.iter()).into_iter().map(|problem| problem.path).collect()
    }

    #[test]
    fn a_name_that_windows_takes_for_something_else_is_reported() {
        for name in
            ["con", "AUX.md", "nul .tar.gz", "com1", "lpt².txt", "C:x", "a:stream", "notes.", "notes ", r"..\x", "a?"]
        {
            assert_eq!(refused(&[&format!("docs/{name}/inner")]), [format!("docs/{name}")]);
        }
        assert_eq!(refused(&["console.md", "com10", "com", "auxiliary", ".env", "天气/é.md"]), [""; 0]);
    }

    #[test]
    fn names_that_a_system_takes_for_one_are_reported_once() {
        assert_eq!(refused(&["Docs/a", "docs/a", "other/a"]), ["docs"]);
        assert_eq!(refused(&["e\u{301}.md", "\u{e9}.md"]), ["\u{e9}.md"]);
    }
}
