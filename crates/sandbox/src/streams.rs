//! A program's standard streams: the user's own, or pipes whose output is kept.

use std::collections::VecDeque;
use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::JoinHandle;

use signal_hook::consts::SIGTERM;
use skillhold_model::{OrLog, Result, err};

#[cfg(unix)]
mod system {
    pub use std::os::fd::OwnedFd as Handle;

    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

    pub(super) const PASSED_SIGNALS: &[i32] = &[SIGHUP, SIGINT, SIGQUIT, SIGTERM];
    pub(super) const NULL_DEVICE: &str = "/dev/null";

    pub(super) fn duplicate(stream: impl std::os::fd::AsFd) -> std::io::Result<Handle> {
        stream.as_fd().try_clone_to_owned()
    }
}

#[cfg(windows)]
mod system {
    pub use std::os::windows::io::OwnedHandle as Handle;

    pub(super) const PASSED_SIGNALS: &[i32] = &[signal_hook::consts::SIGINT];
    pub(super) const NULL_DEVICE: &str = "NUL";

    pub(super) fn duplicate(stream: impl std::os::windows::io::AsHandle) -> std::io::Result<Handle> {
        stream.as_handle().try_clone_to_owned()
    }
}

pub use self::system::Handle;
use self::system::{NULL_DEVICE, PASSED_SIGNALS, duplicate};

/// Of longer output, this much of the start is kept and this much of the end.
const KEPT: usize = 512 << 10;

#[derive(Debug, Clone, Default)]
pub struct Streams {
    /// Whether the program is in the user's hands: it reads their input, and gets the signals sent to us.
    attended: bool,
    captured: bool,
    /// The number of a signal to pass on, or zero.
    signal: Arc<AtomicUsize>,
    /// Whether a signal is for this process again.
    has_ended: Arc<AtomicBool>,
}

#[derive(Debug, Default)]
pub struct Captured {
    pub stdout: String,
    pub stderr: String,
    /// Whether the middle of either is left out.
    pub truncated: bool,
}

#[derive(Debug)]
pub(crate) enum Readers {
    None,
    Pipes([JoinHandle<(String, bool)>; 2]),
    Files([std::fs::File; 2]),
}

impl Streams {
    pub fn attended(captured: bool) -> Self {
        Self { attended: true, captured, ..Self::default() }
    }

    /// No input, and the output kept.
    pub fn unattended() -> Self {
        Self { captured: true, ..Self::default() }
    }

    /// Asks the program that has a clone of these to end, and soon makes it.
    pub fn stop(&self) {
        self.signal.store(SIGTERM as usize, Ordering::Relaxed);
    }

    /// Before a question of ours: Ctrl-C ends this process again, and what was typed for the program is dropped.
    pub fn take_terminal_back(&self) {
        self.has_ended.store(true, Ordering::Relaxed);
        #[cfg(unix)]
        if self.attended {
            rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush).ok();
        }
    }

    pub(crate) fn take_signal(&self) -> Option<i32> {
        Some(self.signal.swap(0, Ordering::Relaxed) as i32).filter(|signal| *signal != 0)
    }

    /// The last step before the program starts. Until here a signal ends this process, and from here it is passed on.
    pub(crate) fn begin(&self) -> Result<()> {
        for signal in PASSED_SIGNALS.iter().copied().filter(|_| self.attended) {
            signal_hook::flag::register_conditional_default(signal, Arc::clone(&self.has_ended))?;
            signal_hook::flag::register_usize(signal, Arc::clone(&self.signal), signal as usize)?;
        }
        match self.take_signal() {
            Some(_) => Err(err!(Declined, "the script was stopped before it started")),
            None => Ok(()),
        }
    }

    /// If processes `may_stay` after the run, output is kept in files, since a pipe with no reader would kill them.
    pub(crate) fn open(&self, may_stay: bool) -> io::Result<([Handle; 3], Readers)> {
        let stdin = match self.attended {
            true => duplicate(io::stdin())?,
            false => fs_err::File::open(NULL_DEVICE)?.into_file().into(),
        };
        if !self.captured {
            let stdout = duplicate(io::stdout())?;
            let stderr = duplicate(io::stderr())?;
            return Ok(([stdin, stdout, stderr], Readers::None));
        }
        if may_stay {
            let [stdout, stderr] = [tempfile::tempfile()?, tempfile::tempfile()?];
            let readers = Readers::Files([stdout.try_clone()?, stderr.try_clone()?]);
            return Ok(([stdin, stdout.into(), stderr.into()], readers));
        }
        let (out, stdout) = io::pipe()?;
        let (err, stderr) = io::pipe()?;
        let readers = [out, err].map(|pipe| std::thread::spawn(|| both_ends(pipe)));
        Ok(([stdin, stdout.into(), stderr.into()], Readers::Pipes(readers)))
    }
}

impl Readers {
    /// Waits until every writer of a pipe has closed.
    pub(crate) fn finish(self) -> Captured {
        let [(stdout, out_cut), (stderr, err_cut)] = match self {
            Self::None => return Captured::default(),
            Self::Pipes(readers) => readers.map(|reader| reader.join().unwrap_or_default()),
            Self::Files(files) => files.map(|mut file| {
                let length = file.stream_position().and_then(|length| file.rewind().map(|()| length));
                both_ends(file.take(length.or_log().unwrap_or_default()))
            }),
        };
        Captured { stdout, stderr, truncated: out_cut || err_cut }
    }
}

fn both_ends(mut pipe: impl Read) -> (String, bool) {
    let mut kept = Vec::new();
    let mut tail = VecDeque::new();
    let mut lost = 0;
    pipe.by_ref().take(KEPT as u64).read_to_end(&mut kept).or_log();
    while let Ok(1..) = io::copy(&mut pipe.by_ref().take(KEPT as u64), &mut tail) {
        lost += tail.drain(..tail.len().saturating_sub(KEPT)).len();
    }
    if lost > 0 {
        kept.extend(format!("\n[{lost} bytes left out]\n").bytes());
    }
    kept.extend(tail);
    (String::from_utf8_lossy(&kept).into_owned(), lost > 0)
}
