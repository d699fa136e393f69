//! Messages between this program and a helper process of its own: a length, JSON, and some descriptors.

use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::{FdFlags, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use serde::{Serialize, de::DeserializeOwned};

pub(crate) const MOST_DESCRIPTORS: usize = 200;

pub(crate) fn send(channel: &UnixStream, message: &impl Serialize, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    let bytes = serde_json::to_vec(message)?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !descriptors.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(descriptors));
    }
    // The descriptors travel with one byte of their own, which cannot arrive in part.
    retry_on_intr(|| rustix::net::sendmsg(channel, &[IoSlice::new(&[0])], &mut control, SendFlags::empty()))?;
    // Not `write_all`, which calls send(2). A sandbox that closes the network may refuse that, as Codex's does.
    let message = [&bytes.len().to_ne_bytes(), bytes.as_slice()].concat();
    let mut rest = message.as_slice();
    while !rest.is_empty() {
        let written = retry_on_intr(|| rustix::io::write(channel, rest))?;
        rest = rest.get(written..).unwrap_or_default();
    }
    Ok(())
}

pub(crate) fn receive<T: DeserializeOwned>(mut channel: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    retry_on_intr(|| {
        rustix::net::recvmsg(channel, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())
    })?;
    let mut descriptors = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            descriptors.extend(received);
        }
    }
    descriptors.iter().try_for_each(|descriptor| rustix::io::fcntl_setfd(descriptor, FdFlags::CLOEXEC))?;
    let mut length = [0; size_of::<usize>()];
    channel.read_exact(&mut length)?;
    let mut bytes = vec![0; usize::from_ne_bytes(length)];
    channel.read_exact(&mut bytes)?;
    Ok((serde_json::from_slice(&bytes)?, descriptors))
}

/// Whether something arrives on `socket`, or it closes, within `limit`.
pub(crate) fn is_readable(socket: &impl AsFd, limit: Duration) -> io::Result<bool> {
    let limit = Timespec::try_from(limit).map_err(io::Error::other)?;
    Ok(retry_on_intr(|| rustix::event::poll(&mut [PollFd::new(socket, PollFlags::IN)], Some(&limit)))? > 0)
}
