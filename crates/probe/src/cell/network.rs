//! Takes this process, and all that it will start, off the network.

use std::io;

#[cfg(not(target_os = "linux"))]
pub(super) fn keep_only_loopback() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(target_os = "linux")]
pub(super) fn keep_only_loopback() -> io::Result<()> {
    use nix::sched::{CloneFlags, unshare};

    if unshare(CloneFlags::CLONE_NEWNET).is_err() {
        // An ordinary user needs a user namespace for that. They keep their own ids in it.
        let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNET)?;
        fs_err::write("/proc/self/setgroups", "deny")?;
        fs_err::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs_err::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    raise_loopback()
}

/// `ip link set lo up`, by rtnetlink(7). A new namespace has that one interface, and it is down.
#[cfg(target_os = "linux")]
fn raise_loopback() -> io::Result<()> {
    use rustix::net::{AddressFamily, SocketType};

    const RTM_NEWLINK: u16 = 16;
    const REQUEST_AND_ACKNOWLEDGE: u16 = 1 | 4;
    const LOOPBACK_INDEX: u32 = 1;
    const IFF_UP: u32 = 1;

    // A `nlmsghdr`, then an `ifinfomsg` that sets one flag and changes no other.
    let mut message =
        [&32_u32.to_ne_bytes()[..], &RTM_NEWLINK.to_ne_bytes(), &REQUEST_AND_ACKNOWLEDGE.to_ne_bytes()].concat();
    message.extend([0, 0, 0, LOOPBACK_INDEX, IFF_UP, IFF_UP].into_iter().flat_map(u32::to_ne_bytes));
    let socket = rustix::net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    rustix::io::write(&socket, &message)?;
    let mut answer = [[0; 4]; 16];
    rustix::io::read(&socket, answer.as_flattened_mut())?;
    // After the header comes zero, or an errno negated.
    match i32::from_ne_bytes(answer[4]) {
        0 => Ok(()),
        errno => Err(io::Error::from_raw_os_error(-errno)),
    }
}
