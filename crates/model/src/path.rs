//! Paths inside a source or a skill.

use std::borrow::Borrow;
use std::fmt;
use std::path::Path;

use crate::{Error, err};

/// `path` with `/` between its parts, as it is stored and shown on every system.
pub fn slashed(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// A `/`-separated path with no `..`, so it cannot leave the folder that it is joined to.
/// The default is that folder itself, written `.`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RelPath(String);

impl RelPath {
    pub fn new(text: &str) -> Result<Self, Error> {
        let refuse = |why| Err(err!(UnsafePath, "the path `{text}` {why}"));
        let parts: Vec<&str> = text.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        if text.starts_with('/') {
            refuse("is absolute, so it points outside its folder")
        } else if parts.contains(&"..") {
            refuse("climbs out of its folder")
        } else if text.contains('\0') {
            refuse("holds a NUL byte")
        } else if std::path::MAIN_SEPARATOR != '/' && leaves_on_windows(text) {
            refuse("points outside its folder on Windows")
        } else {
            Ok(Self(parts.join("/")))
        }
    }

    /// The path as a string, which is empty for the root.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.split('/').filter(|part| !part.is_empty())
    }

    pub fn file_name(&self) -> &str {
        self.parts().next_back().unwrap_or_default()
    }

    pub fn parent(&self) -> Option<Self> {
        self.ancestors().next().map(|parent| Self(parent.to_owned()))
    }

    /// The folders that hold this path, from its parent up to the root.
    pub fn ancestors(&self) -> impl Iterator<Item = &str> {
        let inner = self.0.rmatch_indices('/').filter_map(|(at, _)| self.0.get(..at));
        inner.chain((!self.is_root()).then_some(""))
    }

    pub fn join(&self, rest: &Self) -> Self {
        let separator = if self.is_root() || rest.is_root() { "" } else { "/" };
        Self([&self.0, separator, &rest.0].concat())
    }

    /// Where `path`, which may have `..` in it, leads from this folder, unless that is above the root.
    pub fn follow(&self, path: &str) -> Option<Self> {
        let mut parts = Vec::from_iter(self.parts());
        for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
            match part {
                ".." => drop(parts.pop()?),
                _ => parts.push(part),
            }
        }
        Self::new(&parts.join("/")).ok().filter(|_| !path.starts_with('/'))
    }

    /// Whether this is `folder` or lies inside it.
    pub fn is_under(&self, folder: &Self) -> bool {
        self.rest_after(folder).is_some()
    }

    pub fn relative_to(&self, folder: &Self) -> Option<Self> {
        self.rest_after(folder).map(|rest| Self(rest.to_owned()))
    }

    fn rest_after(&self, folder: &Self) -> Option<&str> {
        match self.0.strip_prefix(&folder.0)? {
            rest if rest.is_empty() || folder.is_root() => Some(rest),
            rest => rest.strip_prefix('/'),
        }
    }
}

/// Joining a path that has a root or a drive, as `C:x` has, discards the folder.
fn leaves_on_windows(text: &str) -> bool {
    use std::path::Component::{CurDir, Normal};
    !Path::new(text).components().all(|part| matches!(part, Normal(_) | CurDir))
}

impl AsRef<Path> for RelPath {
    fn as_ref(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl Borrow<str> for RelPath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if self.is_root() { "." } else { &self.0 })
    }
}

impl std::str::FromStr for RelPath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::new(text)
    }
}

crate::serde_as_string!(RelPath);

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> RelPath {
        RelPath::new(text).unwrap()
    }

    #[test]
    fn cannot_leave_its_folder() {
        for text in ["..", "a/../../b", "/etc/passwd", "a\0b"] {
            assert_eq!(RelPath::new(text).unwrap_err().code, crate::Code::UnsafePath);
        }
        assert_eq!(path("./a//b/").as_str(), "a/b");
    }

    #[test]
    fn compares_whole_components() {
        assert_eq!(path("a/b/c").relative_to(&path("a")), Some(path("b/c")));
        assert_eq!(path("a").relative_to(&path(".")), Some(path("a")));
        assert!(!path("ab/c").is_under(&path("a")));
        assert_eq!(path("a/b/c").ancestors().collect::<Vec<_>>(), ["a/b", "a", ""]);
        assert_eq!(path(".").parent(), None);
    }
}
