//! Entering a user namespace, and what to do where the system forbids that.

use std::io;

use nix::sched::{CloneFlags, unshare};

/// Enters a user namespace, in which we keep our own ids, and new `spaces` that it owns.
pub(super) fn enter(spaces: CloneFlags) -> io::Result<()> {
    let user = rustix::process::geteuid().as_raw();
    let group = rustix::process::getegid().as_raw();
    unshare(CloneFlags::CLONE_NEWUSER | spaces)?;
    fs_err::write("/proc/self/setgroups", "deny")?;
    fs_err::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs_err::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

/// How to get the full level, where there is a way that changes nothing for other programs.
pub(super) fn advice() -> Option<String> {
    let setting = fs_err::read_to_string("/proc/sys/kernel/apparmor_restrict_unprivileged_userns").ok()?;
    let install = "skillhold doctor --apparmor-profile | sudo tee /etc/apparmor.d/skillhold \
                   && sudo apparmor_parser -r /etc/apparmor.d/skillhold";
    (setting.trim() == "1").then(|| format!("AppArmor allows the full level after `{install}`"))
}
