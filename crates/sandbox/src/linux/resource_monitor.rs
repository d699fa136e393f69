//! Adds up what the sandbox's processes use. The kernel's own limits hold for one process at a time,
//! and that on processes not for root.

use std::os::fd::OwnedFd;

use rustix::fs::{Dir, Mode, OFlags};

use crate::{ExceededLimit, Limits};

pub(super) fn read(processes: &OwnedFd, path: &str) -> Option<String> {
    let file = rustix::fs::openat(processes, path, OFlags::CLOEXEC, Mode::empty()).ok()?;
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut std::fs::File::from(file), &mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The first word after `name:`.
pub(super) fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.split_whitespace().next())
}

/// The limit that the processes in `processes`, a `/proc`, are past together.
pub(super) fn excess(processes: &OwnedFd, limits: Limits) -> std::io::Result<Option<ExceededLimit>> {
    let entries = Dir::new(rustix::fs::openat(processes, ".", OFlags::CLOEXEC, Mode::empty())?)?;
    let ids: Vec<u32> = entries.filter_map(|entry| entry.ok()?.file_name().to_str().ok()?.parse().ok()).collect();
    let totals = |file: &str, names: [&str; 2]| {
        let texts = ids.iter().filter_map(|id| read(processes, &format!("{id}/{file}")));
        let amounts =
            |text: String| names.map(|name| field(&text, name).and_then(|word| word.parse().ok()).unwrap_or(0_u64));
        texts.map(amounts).fold([0, 0], |[a, b], [c, d]| [a + c, b + d])
    };
    let [tasks, resident] = totals("status", ["Threads", "VmRSS"]);
    // Forks share pages, which the slower count divides among them.
    let is_past = |most: u64| {
        resident > most >> 10 && totals("smaps_rollup", ["Pss_Anon", "Pss_Shmem"]).iter().sum::<u64>() > most >> 10
    };
    Ok(match limits {
        Limits { tasks: Some(most), .. } if tasks >= most => Some(ExceededLimit::Processes),
        Limits { memory: Some(most), .. } if is_past(most) => Some(ExceededLimit::Memory),
        _ => None,
    })
}
