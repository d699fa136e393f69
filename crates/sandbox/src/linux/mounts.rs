//! Builds a view as a new root. What is not mounted there does not exist for the program.

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, XattrFlags};
use rustix::io::Errno;
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags as Flags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags,
    UnmountFlags,
};

use super::{overlay, sys};
use crate::view::{COMMON, SCRATCH, SYSTEM, View, ViewLayer};

/// What programs need of `/etc`, which also has keys, and to root shows them all. A `*` is any ending.
#[rustfmt::skip]
const SETTINGS: [&str; 34] = [
    "ImageMagick*", "alternatives", "ca-certificates/extracted", "chromium*", "crypto-policies", "fonts", "ghostscript",
    "group", "java*", "ld-musl*", "ld.so.cache", "libreoffice", "locale.alias", "localtime", "magic", "matplotlibrc",
    "mime.types", "os-release", "papersize", "passwd", "perl", "pki/ca-trust", "pki/tls/cert.pem", "pki/tls/certs",
    "pki/tls/openssl.cnf", "protocols", "python*", "services", "ssl/ca-bundle.pem", "ssl/cert.pem", "ssl/certs",
    "ssl/openssl.cnf", "terminfo", "texmf",
];
pub(super) const DEVICES: [&str; 6] =
    ["/dev/tty", "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
/// The sandbox's own pseudo-terminals, among which the user's is not.
pub(super) const TERMINALS: &str = "/dev/pts";
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];
const INERT: Flags = Flags::MOUNT_ATTR_NOSUID.union(Flags::MOUNT_ATTR_NODEV);
const READ_ONLY: Flags = INERT.union(Flags::MOUNT_ATTR_RDONLY);

#[derive(Debug)]
pub(super) struct RootMount {
    top: OwnedFd,
    /// Folders of ours that stay writable until all is mounted in them.
    unsealed: Vec<OwnedFd>,
    texts: usize,
    /// Of each file system in memory.
    size: String,
    /// The file system that holds the private layer.
    layer: Option<OwnedFd>,
}

/// The file at `path` itself. A link on the way fails it, so that nothing can be swapped in since
/// the view was made.
pub(super) fn locate(folder: impl AsFd, path: &Path) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::openat2(folder, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

fn kind(file: &OwnedFd) -> io::Result<FileType> {
    Ok(FileType::from_raw_mode(rustix::fs::fstat(file)?.st_mode))
}

fn inner(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

/// Where in the scratch folder `path` lies, which is under `/tmp` or its kin.
pub(super) fn common_part(scratch: &Path, path: &Path) -> PathBuf {
    scratch.join("common").join(inner(path))
}

fn new_mount(system: &str, options: &[(&str, &str)], flags: Flags) -> io::Result<OwnedFd> {
    let context = rustix::mount::fsopen(system, FsOpenFlags::FSOPEN_CLOEXEC)?;
    options.iter().try_for_each(|(key, value)| match *value {
        "" => rustix::mount::fsconfig_set_flag(&context, *key),
        value => rustix::mount::fsconfig_set_string(&context, *key, value),
    })?;
    rustix::mount::fsconfig_create(&context)?;
    Ok(rustix::mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, flags)?)
}

fn copy_of(source: &OwnedFd, flags: Flags) -> io::Result<OwnedFd> {
    let how = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    let copy = rustix::mount::open_tree(source, "", how | OpenTreeFlags::AT_EMPTY_PATH)?;
    sys::restrict_mount(copy.as_fd(), flags, true)?;
    Ok(copy)
}

fn put(mount: &OwnedFd, onto: &OwnedFd) -> io::Result<()> {
    let both = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(rustix::mount::move_mount(mount, "", onto, "", both)?)
}

/// The part of every view that no job changes.
pub(super) fn system() -> View {
    let mut view = View::default();
    let names = Vec::from_iter(fs_err::read_dir("/etc").into_iter().flatten().flatten().map(|entry| entry.file_name()));
    for pattern in SETTINGS {
        let start = pattern.strip_suffix('*').or(pattern.split('/').next()).unwrap_or_default();
        for name in names.iter().filter_map(|name| name.to_str()).filter(|name| name.starts_with(start)) {
            view.read(&Path::new("/etc").join(if pattern.ends_with('*') { name } else { pattern }));
        }
    }
    let mut view = view.settled();
    SYSTEM.iter().for_each(|folder| view.read(Path::new(folder)));
    view.layers.retain(|path, _| path == Path::new("/usr") || !path.starts_with("/usr"));
    view
}

impl RootMount {
    /// A root with the system's programs and devices. Paths still name the machine's files until [`RootMount::enter`].
    pub(super) fn new() -> io::Result<Self> {
        rustix::mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        let top = new_mount("tmpfs", &[("mode", "755")], INERT)?;
        put(&top, &locate(CWD, Path::new("/"))?)?;
        let mut root = Self { top, unsealed: Vec::new(), texts: 0, size: "100%".into(), layer: None };
        root.add(&system())?;
        for device in DEVICES.map(Path::new) {
            root.attach(&copy_of(&locate(CWD, device)?, READ_ONLY - Flags::MOUNT_ATTR_NODEV)?, device)?;
        }
        root.attach(&new_mount("devpts", &[("ptmxmode", "666")], Flags::MOUNT_ATTR_NOSUID)?, Path::new(TERMINALS))?;
        DEVICE_LINKS.iter().try_for_each(|(path, target)| root.link(Path::new(path), Path::new(target)))?;
        Ok(root)
    }

    /// Mounts `/proc`, and returns that of the sandbox's own processes.
    pub(super) fn add_processes(&self, of_the_machine: bool) -> io::Result<OwnedFd> {
        let own = new_mount("proc", &[], READ_ONLY | Flags::MOUNT_ATTR_NOEXEC)?;
        let path = Path::new("/proc");
        self.attach(&own, path)?;
        if of_the_machine {
            self.attach(&copy_of(&locate(CWD, path)?, READ_ONLY)?, path)?;
        }
        Ok(own)
    }

    /// Returns its file system.
    pub(super) fn add_scratch(&mut self, most_bytes: Option<u64>) -> io::Result<OwnedFd> {
        most_bytes.into_iter().for_each(|bytes| self.size = bytes.to_string());
        let path = Path::new(SCRATCH);
        let scratch = self.in_memory(path)?;
        ["tmp", "home"].iter().try_for_each(|name| self.make(&path.join(name), true).map(drop))?;
        for common in COMMON.map(Path::new) {
            self.attach(&copy_of(&self.make(&common_part(path, common), true)?, INERT)?, common)?;
        }
        Ok(scratch)
    }

    fn in_memory(&self, path: &Path) -> io::Result<OwnedFd> {
        let mount = new_mount("tmpfs", &[("mode", "700"), ("size", &self.size)], INERT)?;
        self.attach(&mount, path).map(|()| mount)
    }

    /// A mount that shows the folder at `path`, and keeps every change in memory. It will cover its own upper layer.
    fn private_layer(&mut self, path: &Path) -> io::Result<OwnedFd> {
        let lower = locate(CWD, path)?;
        if overlay::is_foreign(path) {
            return Err(io::Error::other("it has another owner or group, so it can have no private layer"));
        }
        let layer = self.in_memory(path)?;
        let [upper, work] = [overlay::UPPER, "work"].map(|name| format!("{}/{name}", sys::path_of(&layer)));
        [&upper, &work].into_iter().try_for_each(|folder| rustix::fs::mkdir(folder, Mode::RWXU))?;
        rustix::fs::chmod(&upper, Mode::from(rustix::fs::fstat(&lower)?.st_mode))?;
        // Before Linux 6.6 this fails, and so would removing a folder and making it again.
        rustix::fs::setxattr(&work, overlay::OPAQUE, b"y", XattrFlags::empty())?;
        let folders = [("lowerdir", &*sys::path_of(&lower)), ("upperdir", &upper), ("workdir", &work)];
        // The layer is read afterwards as plain files, so it must hold nothing by reference.
        let plain = [("userxattr", ""), ("index", "off"), ("metacopy", "off"), ("xino", "off")];
        let mount = new_mount("overlay", &[folders.as_slice(), &plain].concat(), INERT)?;
        self.layer = Some(layer);
        Ok(mount)
    }

    pub(super) fn add(&mut self, view: &View) -> io::Result<()> {
        view.layers.iter().try_for_each(|(path, layer)| {
            self.lay(path, layer).map_err(|cause| io::Error::other(format!("{}: {cause}", path.display())))
        })
    }

    fn lay(&mut self, path: &Path, layer: &ViewLayer) -> io::Result<()> {
        let mount = match layer {
            ViewLayer::Link(target) => return self.link(path, target),
            ViewLayer::Private => copy_of(&self.make(&Path::new(SCRATCH).join("home"), true)?, INERT)?,
            ViewLayer::Staged { .. } => self.private_layer(path)?,
            ViewLayer::Write => copy_of(&locate(CWD, path)?, INERT)?,
            ViewLayer::Read | ViewLayer::Socket => copy_of(&locate(CWD, path)?, READ_ONLY)?,
            ViewLayer::Locked => match locate(CWD, path) {
                // If it is made, it is made in the private layer, and stays there.
                Err(Errno::NOENT | Errno::NOTDIR) => return Ok(()),
                found => copy_of(&found?, READ_ONLY)?,
            },
            // A device on a mount that allows none: loaders of optional files pass it over, and nothing opens it.
            ViewLayer::Hidden if kind(&locate(CWD, path)?)? != FileType::Directory => {
                copy_of(&locate(CWD, Path::new("/dev/null"))?, READ_ONLY)?
            }
            ViewLayer::Hidden | ViewLayer::Blank => {
                self.unsealed.push(new_mount("tmpfs", &[("mode", "755")], INERT)?);
                return self.unsealed.last().map_or(Ok(()), |mount| self.attach(mount, path));
            }
            ViewLayer::Text(text) => {
                self.texts += 1;
                // No layer can cover `/dev`.
                let folder = self.make(Path::new("/dev/.stand-ins"), true)?;
                let name = self.texts.to_string();
                let flags = OFlags::CREATE | OFlags::WRONLY | OFlags::CLOEXEC;
                std::fs::File::from(rustix::fs::openat(&folder, &name, flags, Mode::from(0o444))?)
                    .write_all(text.as_bytes())?;
                copy_of(&locate(&folder, Path::new(&name))?, READ_ONLY)?
            }
        };
        self.attach(&mount, path)
    }

    fn attach(&self, mount: &OwnedFd, path: &Path) -> io::Result<()> {
        put(mount, &self.make(path, kind(mount)? == FileType::Directory)?)
    }

    /// What is at `path` in the new root, made empty if there is nothing.
    fn make(&self, path: &Path, is_folder: bool) -> io::Result<OwnedFd> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return self.top.try_clone() };
        match locate(&self.top, inner(path)) {
            Err(Errno::NOENT) => {}
            found => return Ok(found?),
        }
        let parent = self.make(parent, true)?;
        match is_folder {
            true => rustix::fs::mkdirat(&parent, name, Mode::from(0o755))?,
            false => rustix::fs::mknodat(&parent, name, FileType::RegularFile, Mode::from(0o444), 0)?,
        }
        Ok(locate(&parent, Path::new(name))?)
    }

    fn link(&self, path: &Path, target: &Path) -> io::Result<()> {
        // Something is there already, or a link above it leads on to the right place.
        if !matches!(locate(&self.top, inner(path)), Err(Errno::NOENT)) {
            return Ok(());
        }
        let parent = self.make(path.parent().unwrap_or(path), true)?;
        Ok(rustix::fs::symlinkat(target, parent, path.file_name().unwrap_or_default())?)
    }

    /// Makes it the root, and lets go of the machine's. Returns the file system of the private layer.
    pub(super) fn enter(self) -> io::Result<Option<OwnedFd>> {
        for mount in self.unsealed.iter().chain([&self.top]) {
            sys::restrict_mount(mount.as_fd(), READ_ONLY, false)?;
        }
        rustix::process::fchdir(&self.top)?;
        rustix::process::pivot_root(".", ".")?;
        rustix::mount::unmount(".", UnmountFlags::DETACH)?;
        Ok(self.layer)
    }
}
