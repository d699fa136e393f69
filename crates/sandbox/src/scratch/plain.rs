//! Starts programs as plain children. They share this machine's network.

use std::io;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use skillhold_model::OrLog;
use skillhold_os::process::ProcessTree;

use super::{Launch, POLL_INTERVAL, Scratch, Starter, folder_and_listener};
use crate::Handle;

#[derive(Debug)]
struct Children {
    running: Mutex<Option<ProcessTree>>,
    _folder: tempfile::TempDir,
}

pub(super) fn open() -> io::Result<Scratch> {
    let (temporary, listener) = folder_and_listener()?;
    let folder = skillhold_os::files::canonicalize(temporary.path())?;
    let starter = Box::new(Children { running: Mutex::default(), _folder: temporary });
    Ok(Scratch { folder, listener, is_isolated: false, starter })
}

impl Children {
    fn replace(&self, tree: Option<ProcessTree>) -> Option<ProcessTree> {
        std::mem::replace(&mut self.running.lock().unwrap_or_else(PoisonError::into_inner), tree)
    }
}

impl Starter for Children {
    fn start(&self, launch: Launch, streams: [Handle; 3]) -> io::Result<()> {
        self.replace(Some(ProcessTree::spawn(launch.command(streams), false)?));
        Ok(())
    }

    fn wait(&self, limit: Duration) -> io::Result<(Option<i32>, bool)> {
        let mut tree = self.replace(None).ok_or(io::ErrorKind::NotFound)?;
        let start = Instant::now();
        while tree.try_wait()?.is_none() && start.elapsed() < limit {
            std::thread::sleep(POLL_INTERVAL);
        }
        let status = tree.try_wait()?;
        tree.kill()?;
        Ok((status.and_then(|status| status.code()), status.is_none()))
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        self.replace(None).map(|mut tree| tree.kill().or_log());
    }
}
