//! Registries' recent answers, and how long each has asked to be left alone. No file has the words of a request.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use skillhold_model::{Digest, OrLog};
use skillhold_store::disk;

use super::RegistryAnswer;

/// Has the format of its files in its name.
const FOLDER: &str = "registries-1";
const FRESH_FOR: Duration = Duration::from_mins(5);
/// The answer to a search is kept so long, for `--offline`. A whole list is kept until it is replaced.
const SEARCHES_KEPT_FOR: Duration = Duration::from_hours(24);
/// A registry cannot shut itself out for longer.
const LONGEST_PAUSE: Duration = Duration::from_hours(1);

/// The files of one registry, for one request.
#[derive(Debug)]
pub(super) struct AnswerCache {
    list: PathBuf,
    search: PathBuf,
    pause: PathBuf,
}

fn age(path: &Path) -> Option<Duration> {
    fs_err::metadata(path).ok()?.modified().ok()?.elapsed().ok()
}

impl AnswerCache {
    pub(super) fn new(cache: &Path, address: &str, words: &str, wanted: usize) -> Self {
        let file = |kind: &str, key: &str| cache.join(FOLDER).join(kind).join(format!("{:.32}", Digest::of(key)));
        Self {
            list: file("lists", address),
            search: file("searches", &format!("{address} {wanted} {words}")),
            pause: file("pauses", address),
        }
    }

    /// The last answer, and whether it is recent enough to be used without asking again.
    pub(super) fn read(&self) -> Option<(RegistryAnswer, bool)> {
        let (age, path) = [&self.list, &self.search].into_iter().filter_map(|path| Some((age(path)?, path))).min()?;
        Some((serde_json::from_slice(&fs_err::read(path).or_log()?).or_log()?, age < FRESH_FOR))
    }

    /// A cache that cannot be written costs only time.
    pub(super) fn write(&self, answer: &RegistryAnswer) {
        let searches = self.search.parent().and_then(|folder| fs_err::read_dir(folder).ok());
        let searches = searches.into_iter().flatten().flatten().map(|entry| entry.path());
        for old in searches.filter(|path| age(path) > Some(SEARCHES_KEPT_FOR)) {
            disk::remove(&old).or_log();
        }
        let path = if answer.is_search { &self.search } else { &self.list };
        disk::replace_cached(path, |file| fs_err::write(file, serde_json::to_vec(answer)?)).or_log();
    }

    /// What is left of the wait that the registry has asked for.
    pub(super) fn pause_left(&self) -> Option<Duration> {
        let until: Timestamp = fs_err::read_to_string(&self.pause).ok()?.parse().or_log()?;
        until.duration_since(Timestamp::now()).try_into().ok()
    }

    pub(super) fn pause_for(&self, wait: Duration) {
        let until = Timestamp::now() + wait.min(LONGEST_PAUSE);
        disk::replace_cached(&self.pause, |file| fs_err::write(file, until.to_string())).or_log();
    }
}
