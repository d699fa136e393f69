//! What passes between a skill's files: the modules that one imports, and the files that one leaves for another.
//!
//! Each file is first read alone. One that takes something from another is then read again, with that at hand.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use skillhold_model::RelPath;

use crate::code::{Language, Program};
use crate::file::FileReading;
use crate::value::{SAFE_HOLE, Value};

/// Of a file and its libraries together, since each importer follows them anew.
pub(crate) const MOST_BYTES: usize = 32 * 1024;

#[derive(Debug, Clone)]
pub(crate) struct Library {
    pub language: Language,
    pub text: Arc<str>,
    /// As it was parsed, if there was room to keep that.
    pub program: Option<Arc<Program>>,
}

/// What a file takes from the others.
#[derive(Debug, Default)]
pub(crate) struct Links<'a> {
    pub libraries: BTreeMap<String, &'a FileReading>,
    pub files: BTreeMap<String, Value>,
    /// Whether nothing is yet known to lead to it, so that its code may be left unparsed if it looks harmless.
    pub is_aside: bool,
    /// Itself, where an earlier reading has kept that.
    pub own: Option<&'a Library>,
}

pub(crate) fn stem(file_name: &str) -> &str {
    file_name.rsplit_once('.').map_or(file_name, |(stem, _)| stem)
}

/// What the files of one skill offer each other.
pub(crate) struct Offers<'a> {
    libraries: BTreeMap<&'a str, Vec<(&'a RelPath, &'a FileReading, &'a Library)>>,
    files: BTreeMap<&'a str, (&'a RelPath, &'a Value)>,
}

fn can_import(importer: Language, library: Language) -> bool {
    let is_node = |language| matches!(language, Language::JavaScript | Language::TypeScript | Language::Tsx);
    importer == library || (is_node(importer) && is_node(library))
}

impl<'a> Offers<'a> {
    pub(crate) fn of(readings: impl Iterator<Item = (&'a RelPath, &'a FileReading)>) -> Self {
        let mut offers = Self { libraries: BTreeMap::new(), files: BTreeMap::new() };
        for (path, reading) in readings {
            if let Some(library) = &reading.library {
                offers.libraries.entry(stem(path.file_name())).or_default().push((path, reading, library));
            }
            // A random name means nothing to another script, nor does the folder that this one was in.
            let is_shared = |name: &str| name.contains(char::is_alphabetic) && !name.contains(SAFE_HOLE);
            let left = reading.files.iter().filter(|(name, _)| is_shared(name));
            offers.files.extend(left.map(|(name, content)| (name.as_str(), (path, content))));
        }
        offers
    }

    /// `None` if the file at `path` takes nothing.
    pub(crate) fn links(&self, path: &RelPath, reading: &'a FileReading) -> Option<Links<'a>> {
        let mut links = Links { own: reading.library.as_ref(), ..Links::default() };
        for name in reading.opened.iter().filter(|name| !reading.files.contains_key(*name)) {
            let left = self.files.get(name.as_str()).filter(|(writer, _)| *writer != path);
            links.files.extend(left.map(|(_, content)| (name.clone(), (*content).clone())));
        }
        if let Some(own) = &reading.library {
            let mut bytes = own.text.len();
            let mut seen = BTreeSet::new();
            let mut pending = Vec::from_iter(&reading.imports);
            while let Some(name) = pending.pop() {
                let candidates = self.libraries.get(name.as_str()).into_iter().flatten();
                let candidates = candidates
                    .filter(|(other, _, library)| *other != path && can_import(own.language, library.language));
                let nearest = candidates.max_by_key(|(other, ..)| other.parent() == path.parent());
                if let Some((_, other, library)) =
                    nearest.filter(|(.., library)| bytes + library.text.len() <= MOST_BYTES)
                    && seen.insert(name)
                {
                    bytes += library.text.len();
                    links.libraries.insert(name.clone(), other);
                    pending.extend(&other.imports);
                }
            }
        }
        (!links.files.is_empty() || !links.libraries.is_empty()).then_some(links)
    }
}
