//! The files around a program: a new root, or the machine's own with a scratch folder. Also what it leaves in them.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Dir, Mode, OFlags};
use rustix::thread::CapabilitySet;
use skillhold_model::Result;

use super::mounts::{RootMount, common_part, system};
use super::processes::Processes;
use super::{failed, overlay, sys};
use crate::disposable::{is_disposable_at_home, leads_to_disposable};
use crate::temp_output::{OWN_FOLDER, is_litter, is_own_folder, mirror};
use crate::view::{COMMON, SCRATCH, View, ViewLayer};
use crate::{ExceededLimit, Job};

const MOST_LOST: usize = 256;

pub(super) enum Surroundings {
    /// The file systems of the scratch folder and of the private layer.
    Mounted {
        scratch: OwnedFd,
        layer: Option<OwnedFd>,
    },
    OnTheMachine {
        _scratch: RemovedAfterwards,
        temporary: RemovedIfLitter,
    },
}

/// Unlike a `TempDir`, it also goes if the program has left read-only folders in it.
pub(super) struct RemovedAfterwards(PathBuf);

pub(super) struct RemovedIfLitter(PathBuf);

impl Drop for RemovedIfLitter {
    fn drop(&mut self) {
        if is_litter(&self.0, &self.0) {
            skillhold_store::disk::remove(&self.0).ok();
        }
    }
}

impl Drop for RemovedAfterwards {
    fn drop(&mut self) {
        skillhold_store::disk::remove(&self.0).ok();
    }
}

/// Makes a `$TMPDIR` in `folder`, and returns its name.
fn own_name(folder: &Path) -> io::Result<OsString> {
    let private = std::fs::Permissions::from_mode(0o700);
    let made =
        tempfile::Builder::new().prefix(OWN_FOLDER).rand_bytes(10).permissions(private).tempdir_in(folder)?.keep();
    Ok(made.file_name().unwrap_or_default().to_owned())
}

fn finish(job: &mut Job, scratch: &Path) {
    job.view = job.view.finished(&job.folder, scratch);
    job.variables.push(("HOME".into(), job.view.inner_home().into()));
}

impl Surroundings {
    /// Mounts the view of `job` in `root`, and enters that.
    pub(super) fn mounted(mut root: RootMount, job: &mut Job) -> Result<(Self, Processes)> {
        finish(job, Path::new(SCRATCH));
        let processes = root.add_processes(job.sees_processes).map_err(failed("mount /proc"))?;
        let scratch = root.add_scratch(job.limits.memory).map_err(failed("make its scratch folder"))?;
        let inside = |path: &Path| common_part(Path::new(&sys::path_of(&scratch)), path);
        for path in job.earlier_output.iter().filter(|path| job.view.over(path).is_none()) {
            mirror(path, &inside(path), None).map_err(failed("copy an earlier run's output"))?;
        }
        // Where the machine's `/tmp` is shown, none can be made there.
        let own = match job.view.over(Path::new(COMMON[0])) {
            None => Path::new(COMMON[0]).join(own_name(&inside(Path::new(COMMON[0]))).map_err(failed("make $TMPDIR"))?),
            Some(_) => Path::new(SCRATCH).join("tmp"),
        };
        job.variables.push(("TMPDIR".into(), own.into()));
        root.add(&job.view).map_err(failed("mount"))?;
        let layer = root.enter().map_err(failed("enter its root"))?;
        Ok((Self::Mounted { scratch, layer }, Processes::new(processes)))
    }

    pub(super) fn on_the_machine(job: &mut Job) -> Result<(Self, Processes)> {
        let folder = fs_err::File::open("/proc").map_err(failed("read /proc"))?;
        let processes = Processes::new(folder.into_file().into());
        require_tracing(&processes)?;
        rustix::process::set_child_subreaper(Some(rustix::process::getpid())).map_err(failed("adopt orphans"))?;
        rustix::process::chdir("/").map_err(failed("leave its folder"))?;
        let surroundings = make_scratch(job).map_err(failed("make its scratch folder"))?;
        Ok((surroundings, processes))
    }

    pub(super) fn mounts(&self) -> Vec<BorrowedFd<'_>> {
        match self {
            Self::Mounted { scratch, layer } => [scratch].into_iter().chain(layer).map(AsFd::as_fd).collect(),
            Self::OnTheMachine { .. } => Vec::new(),
        }
    }

    /// Whether anything was written to the private layer. What cannot be read counts as written.
    pub(super) fn has_changes(&self) -> bool {
        let Self::Mounted { layer: Some(layer), .. } = self else { return false };
        let upper = rustix::fs::openat(layer, overlay::UPPER, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
        // Even an empty folder lists `.` and `..`.
        !upper.and_then(Dir::new).is_ok_and(|entries| entries.take(3).count() == 2)
    }

    /// They are in memory. If one is full, a write has failed.
    pub(super) fn excess(&self) -> Option<ExceededLimit> {
        let is_full = |mount| rustix::fs::fstatvfs(mount).is_ok_and(|room| room.f_bavail == 0);
        self.mounts().into_iter().any(is_full).then_some(ExceededLimit::Memory)
    }

    /// The files that it has put in its private home folder, each by its path in the real one.
    pub(super) fn left_at_home(&self, view: &View) -> Vec<PathBuf> {
        let home = view.private_home();
        let mut lost = Vec::new();
        let mut folders = vec![home.clone()];
        while let Some(folder) = folders.pop().filter(|_| lost.len() < MOST_LOST) {
            for entry in fs_err::read_dir(folder).into_iter().flatten().flatten() {
                let path = entry.path();
                if path.strip_prefix(&home).is_ok_and(is_disposable_at_home) || view.layers.contains_key(&path) {
                    continue;
                }
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => {
                        let is_empty = fs_err::read_dir(&path).is_ok_and(|mut entries| entries.next().is_none());
                        let is_made = is_empty && !path.strip_prefix(&home).is_ok_and(leads_to_disposable);
                        lost.extend(view.in_real_home(&path).filter(|real| is_made && !view.layers.contains_key(real)));
                        folders.push(path);
                    }
                    Ok(kind) if kind.is_file() || kind.is_symlink() => lost.extend(view.in_real_home(&path)),
                    _ => {}
                }
            }
        }
        lost
    }

    /// What it has left in temporary folders, but for the names that the broker has made.
    pub(super) fn left_in_temporary_folders(&self, job: &Job) -> Vec<PathBuf> {
        let mut left = match self {
            Self::OnTheMachine { temporary, .. } => BTreeSet::from([temporary.0.clone()]),
            Self::Mounted { .. } => {
                let folders = COMMON.into_iter().filter(|own| job.view.over(Path::new(own)).is_none());
                let entries = folders.filter_map(|folder| fs_err::read_dir(folder).ok()).flatten().flatten();
                let paths = entries.map(|entry| entry.path()).chain(job.earlier_output.iter().cloned());
                paths.filter(|path| job.view.over(path).is_none()).collect()
            }
        };
        left.retain(|path| !is_own_folder(path) || job.earlier_output.contains(path) || !is_litter(path, path));
        left.into_iter().collect()
    }
}

/// The broker reads its callers' memory, which Yama can forbid even to a parent.
fn require_tracing(processes: &Processes) -> Result<()> {
    let may_trace =
        rustix::thread::capabilities(None).is_ok_and(|has| has.permitted.contains(CapabilitySet::SYS_PTRACE));
    match processes.read("sys/kernel/yama/ptrace_scope").and_then(|scope| scope.trim().parse::<u8>().ok()) {
        Some(scope) if scope > 1 + u8::from(may_trace) => {
            Err(failed("see a script's calls")(format!("`kernel.yama.ptrace_scope` is {scope}")))
        }
        _ => Ok(()),
    }
}

fn make_scratch(job: &mut Job) -> io::Result<Surroundings> {
    let scratch = RemovedAfterwards(fs_err::canonicalize(skillhold_os::modes::private_temp_dir("skillhold-")?.keep())?);
    finish(job, &scratch.0);
    let home = job.view.private_home();
    fs_err::create_dir(&home)?;
    let temporary = fs_err::canonicalize(COMMON[0])?;
    let temporary = RemovedIfLitter(temporary.join(own_name(&temporary)?));
    job.variables.push(("TMPDIR".into(), temporary.0.clone().into()));
    job.view.put(temporary.0.clone(), ViewLayer::Write);
    for (path, layer) in &job.view.layers {
        match layer {
            ViewLayer::Link(target)
                if path.starts_with(&home) && job.view.over(path.parent().unwrap_or(path)).is_none() =>
            {
                fs_err::create_dir_all(path.parent().unwrap_or(path))?;
                skillhold_os::links::create(target, path)?;
            }
            // Nothing can be put at the top of the machine's root, so Node is told instead.
            ViewLayer::Link(target) if path == Path::new("/node_modules") => {
                let own = job.variables.iter().filter(|(name, _)| name == "NODE_PATH");
                let all = own.flat_map(|(_, paths)| std::env::split_paths(paths)).chain([target.clone()]);
                let all = std::env::join_paths(Vec::from_iter(all)).map_err(io::Error::other)?;
                job.variables.push(("NODE_PATH".into(), all));
            }
            _ => {}
        }
    }
    job.view.put(scratch.0.clone(), ViewLayer::Write);
    system().layers.into_iter().for_each(|(path, layer)| job.view.put(path, layer));
    Ok(Surroundings::OnTheMachine { _scratch: scratch, temporary })
}
