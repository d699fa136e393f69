//! Takes this process, and all that it will start, off the network.

use std::io;

pub(crate) fn keep_only_loopback() -> io::Result<()> {
    use nix::sched::{CloneFlags, unshare};

    // An ordinary user needs a user namespace for that.
    unshare(CloneFlags::CLONE_NEWNET).or_else(|_| super::user_namespaces::enter(CloneFlags::CLONE_NEWNET))?;
    raise_loopback()
}

/// `ip link set lo up`, by rtnetlink(7). A new namespace has that one interface, and it is down.
pub(crate) fn raise_loopback() -> io::Result<()> {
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
