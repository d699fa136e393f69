//! The files that a program sees: nothing, and then layer upon layer. The deepest layer above a path
//! decides it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skillhold_store::trace;

/// Programs and libraries, which every view has.
pub(crate) const SYSTEM: [&str; 9] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/sys/devices/system/cpu"];
/// The scratch folder, which is in memory and ends with the run.
pub(crate) const SCRATCH: &str = "/skillhold";
/// Parts of it that stand where programs expect to write.
pub(crate) const COMMON: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
/// The first version of Landlock that tells one Unix socket from another.
pub(crate) const SOCKETS_BY_PATH: u32 = 9;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ViewLayer {
    Read,
    /// Writes go straight to the files.
    Write,
    /// Writes go to a private layer. Where there can be none, they go straight to the files or are refused.
    Staged {
        may_write: bool,
    },
    /// A Unix socket that takes connections.
    Socket,
    /// As it is, be it there or not, inside a folder that can be written.
    Locked,
    /// An empty folder, or a file that cannot be opened.
    Hidden,
    /// A file with this text.
    Text(String),
    Link(PathBuf),
    /// An empty folder where there would be nothing.
    Blank,
    /// The program's own home folder, in the place of the user's.
    Private,
}

impl ViewLayer {
    pub(crate) fn shows(&self) -> bool {
        matches!(self, Self::Read | Self::Socket | Self::Locked) || self.is_writable()
    }

    pub(crate) fn is_writable(&self) -> bool {
        matches!(self, Self::Write | Self::Staged { .. })
    }

    /// Whether it keeps what is really there from being read.
    pub(crate) fn covers(&self) -> bool {
        matches!(self, Self::Hidden | Self::Text(_))
    }

    /// Of two layers at one path, the higher stays.
    fn rank(&self) -> u8 {
        match self {
            Self::Blank | Self::Link(_) => 0,
            Self::Read | Self::Private => 1,
            Self::Socket => 2,
            Self::Write | Self::Staged { .. } => 3,
            Self::Locked => 4,
            Self::Text(_) => 5,
            Self::Hidden => 6,
        }
    }
}

/// Each path is real. The links on the way to it are layers too, so that it keeps its usual name.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct View {
    /// A folder sorts before all that is in it.
    pub(crate) layers: BTreeMap<PathBuf, ViewLayer>,
    /// These become layers only where they would be writable.
    #[serde(skip)]
    locks: BTreeSet<PathBuf>,
    home: PathBuf,
    /// Known once it is finished.
    scratch: PathBuf,
}

impl View {
    /// `home` is the user's real home folder.
    pub fn new(home: &Path) -> Self {
        Self { home: home.to_owned(), ..Self::default() }
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn read(&mut self, path: &Path) {
        self.open(path, &ViewLayer::Read);
    }

    pub fn write(&mut self, path: &Path) {
        self.open(path, &ViewLayer::Write);
    }

    /// Gives the folder `path` a private layer. `may_write` says whether its changes are sure to be accepted.
    pub fn stage(&mut self, path: &Path, may_write: bool) {
        self.open(path, &ViewLayer::Staged { may_write });
    }

    /// Lets the program connect to the Unix socket at `path`, or to those that are in that folder now.
    pub fn connect(&mut self, path: &Path) {
        let inside = fs_err::read_dir(path).into_iter().flatten().flatten().filter(|entry| !entry.path().is_symlink());
        let takes_connections = |path: &PathBuf| path.metadata().is_ok_and(|found| is_socket(&found));
        let paths = inside.map(|entry| entry.path()).chain([path.to_owned()]);
        paths.filter(takes_connections).for_each(|path| self.open(&path, &ViewLayer::Socket));
    }

    /// Makes the links on the way to `path` work, if what it leads to can be seen.
    pub fn name(&mut self, path: &Path) {
        let (real, links) = trace(path);
        if !links.is_empty() && self.over(&real).is_some_and(ViewLayer::shows) {
            self.put_links(links);
        }
    }

    /// Puts a link to `target` at `path`, where there is nothing else.
    pub fn link(&mut self, path: &Path, target: &Path) {
        self.put_links(target.exists().then(|| (path.to_owned(), target.to_owned())));
    }

    fn put_links(&mut self, links: impl IntoIterator<Item = (PathBuf, PathBuf)>) {
        for (link, target) in links.into_iter().filter(|(link, _)| !is_ours(link)) {
            self.put(link, ViewLayer::Link(target));
        }
    }

    /// Keeps the program from changing or creating `path`, and from moving a folder or a link on the way.
    pub fn lock(&mut self, path: &Path) {
        let (real, links) = trace(path);
        self.locks.extend(links.into_iter().map(|(link, _)| link).chain([real]));
    }

    pub fn hide(&mut self, path: &Path) {
        self.cover(path, ViewLayer::Hidden);
    }

    /// Shows `text` in place of the file at `path`.
    pub fn replace(&mut self, path: &Path, text: String) {
        self.cover(path, ViewLayer::Text(text));
    }

    /// Whether the program can read what is really at `path`.
    pub fn shows(&self, path: &Path) -> bool {
        self.settled().over(&trace(path).0).is_some_and(ViewLayer::shows)
    }

    /// Whether the program can change or make `path`.
    pub fn lets_write(&self, path: &Path) -> bool {
        let settled = self.settled();
        let is_pinned = |pinned: &PathBuf| folded(path).starts_with(pinned) || pinned.starts_with(folded(path));
        settled.over(path).is_some_and(ViewLayer::is_writable) && !settled.pinned().iter().any(is_pinned)
    }

    fn cover(&mut self, path: &Path, layer: ViewLayer) {
        let (real, _) = trace(path);
        // A link in a stranger's project must not switch off `/dev/null`, nor stand for a missing file.
        if real.metadata().is_ok_and(|found| found.is_file() || layer == ViewLayer::Hidden) && !is_ours(&real) {
            self.put(real, layer);
        }
    }

    fn open(&mut self, path: &Path, layer: &ViewLayer) {
        let (real, links) = trace(path);
        if real.parent().is_none() {
            let tops = fs_err::read_dir(&real).into_iter().flatten().flatten();
            return tops.filter(|top| trace(&top.path()).0 != real).for_each(|top| self.open(&top.path(), layer));
        }
        if real.exists() && !is_ours(&real) {
            self.put_links(links);
            self.put(real, layer.clone());
        }
    }

    pub(crate) fn put(&mut self, path: PathBuf, layer: ViewLayer) {
        if self.layers.get(&path).is_none_or(|old| old.rank() < layer.rank()) {
            self.layers.insert(path, layer);
        }
    }

    /// The layer that decides `path`.
    pub(crate) fn over(&self, path: &Path) -> Option<&ViewLayer> {
        self.own_layer_over(path).or_else(|| is_system(path).then_some(&ViewLayer::Read))
    }

    pub(crate) fn own_layer_over(&self, path: &Path) -> Option<&ViewLayer> {
        path.ancestors().find_map(|folder| self.layers.get(folder))
    }

    /// The paths that must stay as they are inside a writable folder. They are [`folded`].
    pub(crate) fn pinned(&self) -> Vec<PathBuf> {
        let is_in_writable =
            |path: &Path| path.parent().and_then(|up| self.over(up)).is_some_and(ViewLayer::is_writable);
        let is_fixed = |layer: &ViewLayer| !layer.is_writable() && !matches!(layer, ViewLayer::Link(_));
        let pinned = self.layers.iter().filter(|(path, layer)| is_fixed(layer) && is_in_writable(path));
        pinned.map(|(path, _)| folded(path)).collect()
    }

    pub(crate) fn with_no_private_layer(&self) -> Self {
        let mut view = self.clone();
        for layer in view.layers.values_mut() {
            if let ViewLayer::Staged { may_write } = layer {
                *layer = if *may_write { ViewLayer::Write } else { ViewLayer::Read };
            }
        }
        view
    }

    /// The same view, with no layer that changes nothing.
    pub(crate) fn settled(&self) -> Self {
        let mut settled = Self::new(&self.home);
        for (path, layer) in &self.layers {
            let is_shown = settled.over(path).is_some_and(ViewLayer::shows);
            let counts = match layer {
                ViewLayer::Read | ViewLayer::Link(_) | ViewLayer::Blank | ViewLayer::Private => !is_shown,
                ViewLayer::Write | ViewLayer::Staged { .. } | ViewLayer::Socket | ViewLayer::Locked => true,
                ViewLayer::Hidden | ViewLayer::Text(_) => is_shown,
            };
            if counts {
                settled.layers.insert(path.clone(), layer.clone());
            }
        }
        for path in &self.locks {
            if settled.over(path).is_some_and(ViewLayer::is_writable) {
                settled.layers.insert(path.clone(), ViewLayer::Locked);
            }
        }
        settled
    }

    /// The layers to mount, for a settled view and a program that starts in `folder`.
    pub(crate) fn finished(&self, folder: &Path, scratch: &Path) -> Self {
        let mut view = Self { scratch: scratch.to_owned(), ..self.clone() };
        // With mounts, it can have the real one's path, so that what is opened there is no link.
        if scratch == SCRATCH && view.over(&self.home).is_none() && self.home.parent().is_some() && !is_ours(&self.home)
        {
            view.put(self.home.clone(), ViewLayer::Private);
        }
        let is_there = is_ours(folder) || COMMON.iter().any(|own| Path::new(own).starts_with(folder));
        if !is_there && !view.over(folder).is_some_and(ViewLayer::shows) {
            view.put(folder.to_owned(), ViewLayer::Blank);
        }
        let mut extras = Vec::new();
        for (path, layer) in &view.layers {
            let above = path.parent().and_then(|parent| view.over(parent));
            // The way to a layer must not pass for scratch space, where a write would seem to work.
            let top =
                COMMON.iter().find_map(|own| Some(Path::new(own).join(path.strip_prefix(own).ok()?.iter().next()?)));
            extras.extend(top.filter(|_| above.is_none()).map(|top| (top, ViewLayer::Blank)));
            // `~/notes` leads to what was opened as that.
            if let Some(inner) = path.strip_prefix(&view.home).ok().filter(|inner| *inner != Path::new(""))
                && view.private_home() != view.home
                && (layer.shows() || matches!(layer, ViewLayer::Link(_)))
                && !path.ancestors().skip(1).any(|folder| view.layers.get(folder).is_some_and(ViewLayer::shows))
            {
                extras.push((view.private_home().join(inner), ViewLayer::Link(path.clone())));
            }
        }
        extras.into_iter().for_each(|(path, layer)| view.put(path, layer));
        view
    }

    /// What `HOME` is inside.
    pub(crate) fn inner_home(&self) -> PathBuf {
        if self.over(&self.home).is_some_and(ViewLayer::shows) { self.home.clone() } else { self.private_home() }
    }

    pub(crate) fn private_home(&self) -> PathBuf {
        if self.layers.get(&self.home) == Some(&ViewLayer::Private) {
            self.home.clone()
        } else {
            self.scratch.join("home")
        }
    }

    /// The path in the user's home folder that `path`, in the private one, stands for.
    pub(crate) fn in_real_home(&self, path: &Path) -> Option<PathBuf> {
        let inner = path.strip_prefix(self.private_home()).ok()?;
        (self.private_home() != self.home || self.over(path) == Some(&ViewLayer::Private))
            .then(|| self.home.join(inner))
    }
}

/// In lower case, since some file systems ignore case.
pub(crate) fn folded(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}

pub(crate) fn is_system(path: &Path) -> bool {
    SYSTEM.iter().any(|folder| path.starts_with(folder))
}

fn is_socket(metadata: &std::fs::Metadata) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::FileTypeExt::is_socket(&metadata.file_type());
    #[cfg(windows)]
    return Some(metadata).is_none();
}

/// Whether the sandbox has its own of `path`, which no layer may replace.
pub(crate) fn is_ours(path: &Path) -> bool {
    ["/proc", "/dev", SCRATCH].iter().any(|own| path.starts_with(own)) && !path.starts_with("/dev/shm")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(paths: &[&str]) -> (tempfile::TempDir, PathBuf) {
        let scratch = tempfile::tempdir().unwrap();
        let root = fs_err::canonicalize(scratch.path()).unwrap();
        paths.iter().for_each(|path| fs_err::create_dir_all(root.join(path)).unwrap());
        (scratch, root)
    }

    #[test]
    fn the_deepest_layer_decides_and_hiding_wins_a_tie() {
        let (_scratch, root) = tree(&["a/b/c", "d"]);
        let mut view = View::new(&root);
        view.hide(&root.join("d"));
        ["a", "a/b/c", "d"].iter().for_each(|path| view.read(&root.join(path)));
        view.hide(&root.join("a/b"));
        assert_eq!(
            ["", "a", "a/b", "a/b/c", "d"].map(|path| view.shows(&root.join(path))),
            [false, true, false, true, false]
        );
    }

    #[test]
    fn a_lock_opens_nothing() {
        let (_scratch, root) = tree(&["project/hidden/inner", "private"]);
        skillhold_os::links::create(Path::new("../private"), &root.join("project/.claude")).unwrap();
        let mut view = View::new(&root);
        view.write(&root.join("project"));
        view.hide(&root.join("project/hidden"));
        ["project/.claude", "project/hidden/inner"].iter().for_each(|path| view.lock(&root.join(path)));
        assert!(!view.shows(&root.join("private")) && !view.shows(&root.join("project/hidden/inner")));
        assert_eq!(view.settled().layers.get(&root.join("project/.claude")), Some(&ViewLayer::Locked));
    }

    #[test]
    fn the_root_is_opened_without_the_kernels_own_folders() {
        let mut view = View::new(Path::new("/nonesuch"));
        view.read(Path::new("/"));
        assert!(
            view.shows(Path::new("/etc")) && !view.shows(Path::new("/proc/1")) && !view.shows(Path::new("/dev/mem"))
        );
    }
}
