//! Connects the program's sockets for it, to what it may reach and to nothing else.
//!
//! With no network namespace it also makes, binds and opens them, on the machine's loopback alone. It keeps a copy of
//! each until that is connected or listens, since containers forbid taking a descriptor from another process.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV6};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libc::c_long;
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::net::netlink::SocketAddrNetlink;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, sockopt};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags};

use super::caller::{Caller, Target};
use super::{Broker, Reply};
use crate::Refusal;
use crate::linux::{Isolation, sys};
use crate::temp_output::temporary_entry;
use crate::view::ViewLayer;

pub(super) const CALLS: [c_long; 4] = [libc::SYS_socket, libc::SYS_bind, libc::SYS_listen, libc::SYS_connect];
/// With this many copies, it looks for those that the program has closed.
const MOST_KEPT_UNCHECKED: usize = 64;
const ADDRESS_BYTES: usize = size_of::<libc::sockaddr_storage>();

/// Sockets go by their inodes.
#[derive(Default)]
pub(in crate::linux) struct Sockets {
    may_listen: bool,
    /// For each address that the program was told of, where the supervisor really listens.
    pub doors: BTreeMap<SocketAddr, SocketAddr>,
    copies: BTreeMap<u64, OwnedFd>,
    /// Each with its address, unless it is a Unix socket, and with whether it takes IPv4 as well as IPv6.
    listening: BTreeMap<u64, Option<(SocketAddr, bool)>>,
    /// The files of the program's own Unix sockets, by device and inode. While open, no other file can get those.
    bound: BTreeMap<(u64, u64), OwnedFd>,
}

enum SocketAddress {
    Internet(SocketAddr),
    File(PathBuf),
    Abstract(Vec<u8>),
    Netlink,
    Unspecified,
}

impl Sockets {
    pub(in crate::linux) fn new(may_listen: bool, doors: BTreeMap<SocketAddr, SocketAddr>) -> Self {
        Self { may_listen, doors, ..Self::default() }
    }

    /// The ports of those that listen, among the sockets `open`.
    pub(in crate::linux) fn ports(&self, open: &BTreeSet<u64>) -> BTreeSet<u16> {
        open.iter().filter_map(|socket| Some(self.listening.get(socket)?.as_ref()?.0.port())).collect()
    }
}

fn read_address(caller: &Caller<'_>, address: u64, length: u64) -> Option<SocketAddress> {
    let bytes = caller.bytes(address, (length as u32 as usize).min(ADDRESS_BYTES))?;
    let (family, rest) = bytes.split_first_chunk()?;
    let port = || rest.first_chunk().copied().map(u16::from_be_bytes);
    Some(match (i32::from(u16::from_ne_bytes(*family)), rest) {
        (libc::AF_INET, _) => SocketAddress::Internet((*rest.get(2..)?.first_chunk::<4>()?, port()?).into()),
        (libc::AF_INET6, _) => {
            let ip = *rest.get(6..)?.first_chunk::<16>()?;
            SocketAddress::Internet(SocketAddrV6::new(ip.into(), port()?, 0, 0).into())
        }
        (libc::AF_UNIX, [0, name @ ..]) => SocketAddress::Abstract(name.to_vec()),
        (libc::AF_UNIX, [_, ..]) => {
            SocketAddress::File(OsStr::from_bytes(rest.split(|byte| *byte == 0).next()?).into())
        }
        (libc::AF_NETLINK, _) => SocketAddress::Netlink,
        (libc::AF_UNSPEC, _) => SocketAddress::Unspecified,
        _ => return None,
    })
}

fn file_id(file: &OwnedFd) -> Result<(u64, u64)> {
    rustix::fs::fstat(file).map(|found| (found.st_dev, found.st_ino))
}

fn open_socket_file(target: &Target) -> Result<OwnedFd> {
    let (folder, name) = target.entry()?;
    rustix::fs::openat(folder, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

fn socket_target(caller: &Caller<'_>, path: PathBuf, follows: bool) -> Result<Target> {
    caller.absolute(libc::AT_FDCWD, path).and_then(|path| caller.target(&path, follows)).ok_or(Errno::NOENT)
}

fn later(work: impl FnOnce() -> Result<()> + Send + 'static) -> Reply {
    Reply::Later(Box::new(|| Reply::Done(work())))
}

impl Broker {
    pub(super) fn socket_call(&mut self, caller: &Caller<'_>, number: c_long, arguments: [u64; 6]) -> Result<Reply> {
        let [a, b, c, ..] = arguments;
        if number == libc::SYS_socket {
            return self.make_socket(a as i32, b as i32, c as i32);
        }
        let inode = caller.opened(a as i32).ok_or(Errno::BADF)?;
        let inode = crate::linux::processes::socket_inode(&inode).ok_or(Errno::NOTSOCK)?;
        let address = || read_address(caller, b, c).ok_or(Errno::INVAL);
        match number {
            libc::SYS_listen => self.listen(inode, b as i32),
            libc::SYS_bind => self.bind(caller, inode, address()?),
            _ => self.connect(caller, (a as i32, inode), address()?),
        }
    }

    /// A datagram can name any address, in memory that no filter reads. So there are only streams.
    fn make_socket(&mut self, family: i32, kind: i32, protocol: i32) -> Result<Reply> {
        let flags = SocketFlags::from_bits_retain(kind as u32) & (SocketFlags::NONBLOCK | SocketFlags::CLOEXEC);
        let kind = kind & 0xF;
        let is_known = match family {
            libc::AF_INET | libc::AF_INET6 => kind == libc::SOCK_STREAM && [0, libc::IPPROTO_TCP].contains(&protocol),
            libc::AF_UNIX => [libc::SOCK_STREAM, libc::SOCK_SEQPACKET].contains(&kind),
            _ => family == libc::AF_NETLINK && protocol == libc::NETLINK_ROUTE,
        };
        if !is_known {
            return Err(Errno::PERM);
        }
        if self.sockets.copies.len() >= MOST_KEPT_UNCHECKED {
            self.forget_closed_sockets();
        }
        let (raw_family, raw_kind) = (AddressFamily::from_raw(family as u16), SocketType::from_raw(kind as u32));
        let socket = rustix::net::socket_with(raw_family, raw_kind, flags | SocketFlags::CLOEXEC, None)?;
        if matches!(family, libc::AF_INET | libc::AF_INET6) {
            // Only a privileged process can undo this, so even 0.0.0.0 is reached from this machine alone.
            socket2::SockRef::from(&socket).bind_device(Some(b"lo")).map_err(|_| Errno::PERM)?;
        }
        self.sockets.copies.insert(file_id(&socket)?.1, rustix::io::fcntl_dupfd_cloexec(&socket, 0)?);
        Ok(Reply::File(socket, flags.contains(SocketFlags::CLOEXEC)))
    }

    fn forget_closed_sockets(&mut self) {
        let open = self.processes.sockets();
        self.sockets.copies.retain(|inode, _| open.contains(inode));
        self.sockets.listening.retain(|inode, _| open.contains(inode));
    }

    fn bind(&mut self, caller: &Caller<'_>, inode: u64, address: SocketAddress) -> Result<Reply> {
        // A copy of a closed socket would still hold its port.
        self.forget_closed_sockets();
        let socket = self.sockets.copies.get(&inode).ok_or(Errno::INVAL)?;
        match address {
            SocketAddress::Internet(address) => rustix::net::bind(socket, &address)?,
            SocketAddress::Netlink => rustix::net::bind(socket, &SocketAddrNetlink::new(0, 0))?,
            SocketAddress::File(path) => {
                let target = socket_target(caller, path, false)?;
                if target.kind.is_some() {
                    return Err(Errno::ADDRINUSE);
                } else if !self.access.can_write(&target.path, false) {
                    self.note(Refusal::Create(target.path));
                    return Err(Errno::ROFS);
                }
                caller.lend_umask().ok_or(Errno::PERM)?;
                rustix::net::bind(socket, &SocketAddrUnix::new(&target.path)?)?;
                let file = open_socket_file(&target)?;
                self.sockets.bound.insert(file_id(&file)?, file);
                self.access
                    .made
                    .extend(temporary_entry(&target.path).filter(|top| *top == target.path).map(Path::to_owned));
            }
            // Such a name is the whole machine's, and could pass for the desktop's.
            SocketAddress::Abstract(_) | SocketAddress::Unspecified => return Err(Errno::ACCESS),
        }
        Ok(Reply::Done(Ok(())))
    }

    fn listen(&mut self, inode: u64, backlog: i32) -> Result<Reply> {
        if self.sockets.listening.contains_key(&inode) {
            return Ok(Reply::Done(Ok(())));
        }
        let socket = self.sockets.copies.get(&inode).ok_or(Errno::INVAL)?;
        let address = || rustix::net::getsockname(socket).ok().and_then(|address| SocketAddr::try_from(address).ok());
        if let Some(address) = address().filter(|_| !self.sockets.may_listen) {
            self.note(Refusal::Listen(address.port()));
            return Err(Errno::ACCESS);
        }
        rustix::net::listen(socket, backlog)?;
        let served = address().map(|address| (address, sockopt::ipv6_v6only(socket) != Ok(true)));
        self.sockets.listening.insert(inode, served);
        self.sockets.copies.remove(&inode);
        Ok(Reply::Done(Ok(())))
    }

    fn connect(&mut self, caller: &Caller<'_>, socket: (i32, u64), address: SocketAddress) -> Result<Reply> {
        let has_own_network = self.isolation == Isolation::Namespaces;
        match address {
            SocketAddress::File(path) => {
                let file = self.reachable_socket_file(socket_target(caller, path, true)?)?;
                let socket = self.take_socket(caller, socket)?;
                let address = SocketAddrUnix::new(sys::path_of(&file))?;
                Ok(later(move || rustix::net::connect(socket, &address).map(|()| drop(file))))
            }
            SocketAddress::Internet(address) => {
                let address = if has_own_network { address } else { self.reachable_address(address)? };
                let socket = self.take_socket(caller, socket)?;
                Ok(later(move || rustix::net::connect(socket, &address)))
            }
            SocketAddress::Abstract(name) if has_own_network => {
                let (socket, address) = (self.take_socket(caller, socket)?, SocketAddrUnix::new_abstract_name(&name)?);
                Ok(later(move || rustix::net::connect(socket, &address)))
            }
            SocketAddress::Unspecified if has_own_network => {
                Ok(Reply::Done(rustix::net::connect_unspec(self.take_socket(caller, socket)?)))
            }
            _ => Err(Errno::CONNREFUSED),
        }
    }

    fn take_socket(&mut self, caller: &Caller<'_>, (descriptor, inode): (i32, u64)) -> Result<OwnedFd> {
        if self.isolation == Isolation::Broker {
            return self.sockets.copies.remove(&inode).ok_or(Errno::ISCONN);
        }
        let process = caller.process().and_then(|id| Pid::from_raw(id as i32)).ok_or(Errno::SRCH)?;
        let process = rustix::process::pidfd_open(process, PidfdFlags::empty())?;
        rustix::process::pidfd_getfd(process, descriptor, PidfdGetfdFlags::empty())
    }

    fn reachable_socket_file(&mut self, target: Target) -> Result<OwnedFd> {
        let file = open_socket_file(&target)?;
        let is_reachable = match (self.access.view.over(&target.path), self.isolation) {
            (Some(ViewLayer::Socket), _) => true,
            // A socket under the private layer takes no connection through it.
            (Some(ViewLayer::Staged { .. }), _) => true,
            (_, Isolation::Namespaces) => self.access.is_scratch(&target.path),
            (_, Isolation::Broker) => self.sockets.bound.contains_key(&file_id(&file)?),
        };
        if !is_reachable {
            self.note(Refusal::Socket(target.path));
            return Err(Errno::ACCESS);
        }
        Ok(file)
    }

    /// Where a connection to `wanted` really goes: to the supervisor, or to one of the program's own servers.
    fn reachable_address(&mut self, wanted: SocketAddr) -> Result<SocketAddr> {
        let ip = wanted.ip().to_canonical();
        if let Some(door) = self.sockets.doors.get(&SocketAddr::new(ip, wanted.port())) {
            let ip = if wanted.is_ipv6() { IpAddr::V6(Ipv4Addr::LOCALHOST.to_ipv6_mapped()) } else { door.ip() };
            return Ok(SocketAddr::new(ip, door.port()));
        }
        if !ip.is_loopback() && !ip.is_unspecified() {
            return Err(Errno::NETUNREACH);
        }
        self.forget_closed_sockets();
        let serves = |(own, takes_both): &(SocketAddr, bool)| {
            let is_of_the_family = own.is_ipv4() == ip.is_ipv4() || own.is_ipv6() && *takes_both;
            own.port() == wanted.port() && (own.ip() == ip || own.ip().is_unspecified() && is_of_the_family)
        };
        self.sockets.listening.values().flatten().any(serves).then_some(wanted).ok_or(Errno::CONNREFUSED)
    }
}
