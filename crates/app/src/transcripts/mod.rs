//! Reads the transcripts that hosts keep of their sessions, as prompts and the loads that followed each.
//!
//! No host promises its format, so whatever is not recognised is passed over. This module knows nothing of which skills
//! are installed, and keeps nothing.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod kimi;
mod lines;
mod mention;
mod opencode;
mod session;
mod table;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;
use serde::Serialize;
use skillhold_install::{Host, Machine, Problem};
use skillhold_model::text::count;
use skillhold_model::{Error, Result, err};

use self::session::Session;
use self::table::{FORMATS, Format};
use crate::context::Context;

pub(crate) use self::mention::Mention;
pub(crate) use self::session::Turn;

/// Each has a line in memory, and the window of a compressed file.
const MOST_THREADS: usize = 4;
/// How far below a host's folder a transcript may be.
const MOST_DEPTH: usize = 8;

/// What was read of one host.
#[derive(Debug, Serialize)]
pub struct TranscriptTotals {
    pub host: Host,
    pub files: usize,
    /// As they are on the disk.
    pub bytes: u64,
    /// The lines that were too long, and those of interest that were torn or of an unknown shape.
    pub skipped_lines: usize,
}

/// Whether the transcripts of `host` can be read.
pub(crate) fn is_supported(host: Host) -> bool {
    FORMATS.iter().any(|format| format.host == host.id())
}

/// Shows `visit` every turn, in no order. Returns the hosts that have transcripts, and the files that could not be read
/// to their end.
pub(crate) fn read_all(
    cx: &Context<'_>,
    visit: &(dyn Fn(Turn) + Sync),
) -> Result<(Vec<TranscriptTotals>, Vec<Problem>)> {
    let threads = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads().min(MOST_THREADS));
    let pool = threads.build().map_err(|cause| err!(Io, "no thread could be started to read transcripts: {cause}"))?;
    let mut totals = Vec::new();
    let mut errors = Vec::new();
    for format in FORMATS {
        let host: Host = format.host.parse()?;
        let files = files_of(format, &cx.scope.machine, &mut errors);
        if files.is_empty() {
            continue;
        }
        cx.ui.working(&format!("Reading {} of {}", count(files.len(), "transcript"), host.name()));
        let has_turn = AtomicBool::new(false);
        let visit = |turn| {
            has_turn.store(true, Ordering::Relaxed);
            visit(turn);
        };
        let read = |path: &PathBuf| {
            let mut session = Session::new(host, &visit);
            let outcome = format.read(path, &mut session).map_err(|error| error.in_file(cx.scope.show_at_home(path)));
            (session.end(), outcome.err())
        };
        let (skipped, failures): (Vec<usize>, Vec<_>) = pool.install(|| files.par_iter().map(read).unzip());
        if !has_turn.load(Ordering::Relaxed) && failures.iter().any(Option::is_none) {
            let whose = format!("{} of {}", count(files.len(), "transcript"), host.name());
            cx.ui.notice(&format!("no prompt or load was recognised in {whose}, whose format may have changed"));
        }
        errors.extend(failures.into_iter().flatten());
        let bytes = files.iter().filter_map(|path| path.metadata().ok()).map(|metadata| metadata.len()).sum();
        totals.push(TranscriptTotals { host, files: files.len(), bytes, skipped_lines: skipped.iter().sum() });
    }
    Ok((totals, errors.into_iter().map(Problem::of).collect()))
}

/// Regular files only, since a pipe would never end.
fn files_of(format: &Format, machine: &Machine, errors: &mut Vec<Error>) -> Vec<PathBuf> {
    let folders = format.folders.iter().filter_map(|template| machine.expand(template, Path::new("")));
    let mut files = Vec::new();
    for folder in folders.filter(|folder| folder.is_dir()) {
        let depth = if format.is_flat() { 1 } else { MOST_DEPTH };
        for entry in ignore::WalkBuilder::new(&folder).standard_filters(false).max_depth(Some(depth)).build() {
            match entry {
                Ok(entry) if format.names(entry.path()) && entry.path().is_file() => files.push(entry.into_path()),
                Ok(_) => {}
                Err(cause) => errors.push(err!(Io, "{cause}")),
            }
        }
    }
    files.sort();
    files
}
