//! The sandbox's processes, as `/proc` shows them: all that descend from this one.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Dir, Mode, OFlags};
use rustix::process::{Pid, Signal, WaitOptions};

use crate::{ExceededLimit, Limits};

/// No chain of parents is followed further.
const MOST_GENERATIONS: usize = 4096;
const TCP_LISTEN: &str = "0A";

#[derive(Debug)]
pub(super) struct Processes {
    folder: OwnedFd,
    own: u32,
}

#[derive(Debug)]
pub(super) struct Process {
    pub id: u32,
    pub name: String,
    pub group: u32,
    parent: u32,
}

/// The first word after `name:`.
fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.split_whitespace().next())
}

/// The inode in what `/proc` shows for a descriptor, if that is a socket.
pub(super) fn socket_inode(opened: &Path) -> Option<u64> {
    opened.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
}

impl Processes {
    /// `folder` is the `/proc` of this process's PID namespace.
    pub(super) fn new(folder: OwnedFd) -> Self {
        Self { folder, own: std::process::id() }
    }

    pub(super) fn open(&self, path: &str) -> Option<OwnedFd> {
        rustix::fs::openat(&self.folder, path, OFlags::CLOEXEC, Mode::empty()).ok()
    }

    pub(super) fn read(&self, path: &str) -> Option<String> {
        let mut bytes = Vec::with_capacity(2048);
        std::io::Read::read_to_end(&mut std::fs::File::from(self.open(path)?), &mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub(super) fn link(&self, path: &str) -> Option<PathBuf> {
        Some(OsString::from_vec(rustix::fs::readlinkat(&self.folder, path, []).ok()?.into_bytes()).into())
    }

    pub(super) fn status(&self, id: u32, name: &str) -> Option<String> {
        field(&self.read(&format!("{id}/status"))?, name).map(str::to_owned)
    }

    fn numbers_in(&self, path: &str) -> Vec<u32> {
        let entries = self.open(path).and_then(|folder| Dir::new(folder).ok()).into_iter().flatten();
        entries.filter_map(|entry| entry.ok()?.file_name().to_str().ok()?.parse().ok()).collect()
    }

    fn process(&self, id: u32) -> Option<Process> {
        let stat = self.read(&format!("{id}/stat"))?;
        // The name is the process's to choose, and may have brackets in it.
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        let mut numbers = rest.split_whitespace().skip(1).map(str::parse);
        Some(Process { id, name: name.to_owned(), parent: numbers.next()?.ok()?, group: numbers.next()?.ok()? })
    }

    pub(super) fn exists(&self, id: u32) -> bool {
        self.process(id).is_some()
    }

    fn descends(id: u32, from: u32, parent_of: impl Fn(&u32) -> Option<u32>) -> bool {
        std::iter::successors(parent_of(&id), parent_of).take(MOST_GENERATIONS).any(|parent| parent == from)
    }

    /// Whether the process or thread `id` is the sandbox's.
    pub(super) fn is_inside(&self, id: u32) -> bool {
        Self::descends(id, self.own, |id| Some(self.process(*id)?.parent))
    }

    pub(super) fn inside(&self) -> Vec<Process> {
        self.below(self.own)
    }

    pub(super) fn below(&self, top: u32) -> Vec<Process> {
        let mut all = Vec::from_iter(self.numbers_in(".").into_iter().filter_map(|id| self.process(id)));
        let parents = BTreeMap::from_iter(all.iter().map(|process| (process.id, process.parent)));
        all.retain(|process| Self::descends(process.id, top, |id| parents.get(id).copied()));
        all
    }

    /// The inodes of the sockets that they have open.
    pub(super) fn sockets(&self) -> BTreeSet<u64> {
        let of_process = |Process { id, .. }| {
            let descriptors = self.numbers_in(&format!("{id}/fd")).into_iter();
            descriptors.filter_map(move |number| socket_inode(&self.link(&format!("{id}/fd/{number}"))?))
        };
        self.inside().into_iter().flat_map(of_process).collect()
    }

    /// Whether `id` holds the master of the pseudo-terminal `number`.
    pub(super) fn has_terminal(&self, id: u32, number: &str) -> bool {
        let about = |descriptor: u32| self.read(&format!("{id}/fdinfo/{descriptor}"));
        self.numbers_in(&format!("{id}/fd"))
            .into_iter()
            .filter_map(about)
            .any(|text| field(&text, "tty-index") == Some(number))
    }

    /// In a network of their own: each port on which they listen, and whether anything has connected to it lately.
    pub(super) fn ports(&self) -> BTreeMap<u16, bool> {
        let tables = ["self/net/tcp", "self/net/tcp6"].map(|table| self.read(table).unwrap_or_default());
        let port = |address: &str| u16::from_str_radix(address.rsplit(':').next()?, 16).ok();
        let row = |line: &str| match *Vec::from_iter(line.split_whitespace()) {
            [_, local, remote, state, _, _, _, _, _, inode, ..] => {
                Some(([port(local)?, port(remote)?], state == TCP_LISTEN, inode.parse::<u64>().ok()?))
            }
            _ => None,
        };
        let rows = Vec::from_iter(tables.iter().flat_map(|table| table.lines()).filter_map(row));
        let own = std::cell::LazyCell::new(|| self.sockets());
        let is_used = |port| rows.iter().any(|(ends, listens, _)| !listens && ends.contains(&port));
        let listening = rows.iter().filter(|(_, listens, inode)| *listens && own.contains(inode));
        listening.map(|&([port, _], ..)| (port, is_used(port))).collect()
    }

    /// The limit that they are past together. The kernel's own hold for one process at a time, and not all for root.
    pub(super) fn excess(&self, limits: Limits) -> Option<ExceededLimit> {
        let inside = self.inside();
        let totals = |file: &str, names: [&str; 2]| {
            let texts = inside.iter().filter_map(|process| self.read(&format!("{}/{file}", process.id)));
            let amount = |text: &str, name| field(text, name).and_then(|word| word.parse().ok()).unwrap_or(0_u64);
            texts.map(|text| names.map(|name| amount(&text, name))).fold([0, 0], |[a, b], [c, d]| [a + c, b + d])
        };
        let [tasks, resident] = totals("status", ["Threads", "VmRSS"]);
        // Forks share pages, which the slower count divides among them.
        let is_past = |most: u64| {
            resident > most >> 10 && totals("smaps_rollup", ["Pss_Anon", "Pss_Shmem"]).iter().sum::<u64>() > most >> 10
        };
        match limits {
            Limits { tasks: Some(most), .. } if tasks >= most => Some(ExceededLimit::Processes),
            Limits { memory: Some(most), .. } if is_past(most) => Some(ExceededLimit::Memory),
            _ => None,
        }
    }

    pub(super) fn signal_all(&self, signal: Signal) {
        if self.own == 1 {
            // To `kill`, the group -1 is everyone else in the namespace.
            rustix::process::kill_process_group(Pid::INIT, signal).ok();
            return;
        }
        for process in self.inside().iter().filter_map(|process| Pid::from_raw(process.id as i32)) {
            rustix::process::kill_process(process, signal).ok();
        }
    }

    /// Reaps those that have ended, and says whether any is left. Orphans become children of this process.
    pub(super) fn any_is_left() -> bool {
        loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some(_)) => {}
                found => return found.is_ok(),
            }
        }
    }

    /// Kills them, and waits until all are gone.
    pub(super) fn end_all(&self) {
        while Self::any_is_left() {
            self.signal_all(Signal::KILL);
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }
}
