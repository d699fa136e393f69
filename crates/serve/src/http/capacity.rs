//! Keeps the connections within the process's limit of open files. When they reach it, the one that has been idle
//! the longest makes room, so clients that only hold connections cannot keep out one that has a request.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use skillhold_model::{Result, err};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

/// Each connection also has buffers, so memory bounds them where the limit of files does not.
const MOST_FILES: u64 = 16_384;
/// The lowest soft limit that a system has by default, for where ours cannot be raised.
const USUAL_FILES: u64 = 256;
/// One file in so many is kept for indexes, databases and skills.
const RESERVED_SHARE: u64 = 4;
/// While every connection has a request under way, this is how often to look for one that has become idle.
const RETRY: Duration = Duration::from_millis(50);

pub(super) struct Capacity {
    free: Arc<Semaphore>,
    idle: Arc<IdleQueue>,
}

/// What closes each idle connection, in the order in which they became idle.
#[derive(Default)]
struct IdleQueue {
    closers: Mutex<BTreeMap<u64, Arc<Notify>>>,
    next_position: AtomicU64,
}

/// One connection's share of the capacity.
pub(super) struct Slot {
    idle: Arc<IdleQueue>,
    /// Where it is in the queue, or last was.
    position: AtomicU64,
    closer: Arc<Notify>,
    _permit: OwnedSemaphorePermit,
}

impl IdleQueue {
    fn closers(&self) -> MutexGuard<'_, BTreeMap<u64, Arc<Notify>>> {
        self.closers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn close_oldest(&self) {
        if let Some((_, closer)) = self.closers().pop_first() {
            closer.notify_one();
        }
    }
}

impl Capacity {
    /// Raises the soft limit of open files as far as it is of use, and takes its share of that.
    pub(super) fn claim() -> Result<Self> {
        let files = rlimit::increase_nofile_limit(MOST_FILES).unwrap_or(USUAL_FILES);
        let files = files.min(MOST_FILES);
        let connections = (files - files / RESERVED_SHARE) as usize;
        Ok(Self { free: Arc::new(Semaphore::new(connections)), idle: Arc::default() })
    }

    /// The slot of a new connection, which is idle until its first request.
    pub(super) async fn admit(&self) -> Result<Slot> {
        let permit = loop {
            if self.free.available_permits() == 0 {
                self.idle.close_oldest();
            }
            if let Ok(permit) = tokio::time::timeout(RETRY, Arc::clone(&self.free).acquire_owned()).await {
                break permit.map_err(|cause| err!(Internal, "no connection fits: {cause}"))?;
            }
        };
        let idle = Arc::clone(&self.idle);
        let slot = Slot { idle, position: AtomicU64::default(), closer: Arc::default(), _permit: permit };
        slot.mark_idle();
        Ok(slot)
    }
}

impl Slot {
    pub(super) fn mark_idle(&self) {
        let position = self.idle.next_position.fetch_add(1, Ordering::Relaxed);
        self.position.store(position, Ordering::Relaxed);
        self.idle.closers().insert(position, Arc::clone(&self.closer));
    }

    pub(super) fn mark_busy(&self) {
        self.idle.closers().remove(&self.position.load(Ordering::Relaxed));
    }

    /// Returns once the connection has to make room for another.
    pub(super) async fn evicted(&self) {
        self.closer.notified().await;
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.mark_busy();
    }
}
