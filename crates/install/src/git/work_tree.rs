//! Questions about the user's own repositories. Nothing is written to them, and no failure of git reads as a "no".

use std::collections::BTreeMap;
use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use skillhold_model::{Result, err};
use skillhold_store::trace;

use super::{git, output, output_for};

use skillhold_model::OrLog;

/// A larger file is no file of settings.
const MOST_STAGED_BYTES: u64 = 1 << 20;

/// Whether `folder` is the top of a work tree. Some sandboxes leave an empty `.git` where there is none.
pub(crate) fn is_top(folder: &Path) -> bool {
    let marker = folder.join(".git");
    marker.exists() && !marker.read_dir().is_ok_and(|mut entries| entries.next().is_none())
}

/// The top of the nearest work tree that holds `folder`, which may be a submodule's.
pub(super) fn top_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| is_top(folder))
}

pub(super) fn git_in(folder: &Path) -> Command {
    let mut command = git();
    command.args(["--no-optional-locks", "-c", "core.fsmonitor=false", "-C"]).arg(folder);
    command
}

/// Whether git tracks `path` or a file in it, which then may have come with a clone.
pub fn tracks(path: &Path) -> Result<bool> {
    let Some(top) = path.parent().and_then(top_of) else { return Ok(false) };
    let listed = output(git_in(top).args(["ls-files", "--"]).arg(path))?;
    Ok(!listed.is_empty())
}

/// Where the clone at `top` is from.
pub(crate) fn remote_url(top: &Path) -> Option<String> {
    let url = is_top(top).then(|| output(git_in(top).args(["config", "--local", "remote.origin.url"])).or_log())??;
    Some(String::from_utf8(url).ok()?.trim().to_owned())
}

/// What the index knows of a file, and its checkout may not show.
#[derive(Debug)]
pub(crate) struct TrackedFile {
    pub kind: skillhold_store::FileKind,
    /// Whether it has LF in git, and CRLF here.
    pub gained_crlf: bool,
}

/// The files under `folder` that git tracks, by their paths in it. `None` outside a work tree, or if git cannot say.
pub(crate) fn tracked_files(folder: &Path) -> Option<BTreeMap<Vec<u8>, TrackedFile>> {
    use skillhold_store::FileKind::{Executable, Link, Plain};

    top_of(folder)?;
    let listed = output(git_in(folder).args(["ls-files", "--stage", "--eol", "-z"])).or_log()?;
    // `MODE OBJECT STAGE`, a tab, `i/EOL w/EOL attr/…`, a tab, and the path.
    let file = |record: &[u8]| {
        let mut fields = record.splitn(3, |byte| *byte == b'\t');
        let kind = match fields.next()?.get(..6)? {
            b"100755" => Executable,
            b"120000" => Link,
            _ => Plain,
        };
        let gained_crlf = str::from_utf8(fields.next()?).ok()?.split_whitespace().take(2).eq(["i/lf", "w/crlf"]);
        Some((fields.next()?.to_vec(), TrackedFile { kind, gained_crlf }))
    };
    Some(listed.split(|byte| *byte == 0).filter_map(file).collect())
}

/// Whether `path` may have come with a clone. Where git cannot say, it may have.
pub fn may_be_cloned(path: &Path) -> bool {
    path.is_symlink() || tracks(path).unwrap_or(true)
}

/// The text that the index of the work tree at `top` has for each of `paths` that it tracks, with no filter run.
pub fn staged_texts(top: &Path, paths: &[&PathBuf]) -> Result<BTreeMap<PathBuf, String>> {
    let named = paths.iter().filter_map(|path| Some((*path, path.strip_prefix(top).ok()?.to_str()?)));
    let named = Vec::from_iter(named.filter(|(_, name)| !name.contains('\n')));
    let names = String::from_iter(named.iter().map(|(_, name)| format!(":0:{}\n", skillhold_model::slashed(name))));
    let mut command = git_in(top);
    // A partial clone would fetch what it lacks.
    command.args(["-c", "protocol.allow=never", "cat-file", "--batch=%(objectsize)"]).env("GIT_NO_LAZY_FETCH", "1");
    let printed = output_for(&mut command, &names)?;
    let mut rest = printed.stdout.as_slice();
    let mut texts = BTreeMap::new();
    for (path, _) in named {
        let mut header = String::new();
        rest.read_line(&mut header)?;
        let Ok(size) = header.trim().parse::<u64>() else { continue };
        let mut bytes = Vec::new();
        rest.by_ref().take(size).read_to_end(&mut bytes)?;
        rest.skip_until(b'\n')?;
        let text = String::from_utf8(bytes).ok().filter(|_| size <= MOST_STAGED_BYTES);
        texts.extend(text.map(|text| (path.clone(), text)));
    }
    Ok(texts)
}

/// Whether git says that `path` is as the current commit of the repository around `folder` has it.
pub(crate) fn is_committed(folder: &Path, path: &Path) -> bool {
    let changes = output(git_in(folder).args(["status", "--porcelain", "--ignored", "--"]).arg(path));
    changes.is_ok_and(|changes| changes.is_empty())
}

/// Fails, saying `message`, unless each link of `project` on the way to `path` is known to be the user's own.
pub(crate) fn refuse_tracked_links(project: &Path, path: &Path, message: &str) -> Result<()> {
    let (_, links) = trace(path);
    for (link, _) in links.iter().filter(|(link, _)| link.starts_with(project)) {
        let refusal = match tracks(link) {
            Ok(false) => continue,
            Ok(true) => err!(UnsafePath, "{message}, by a link that git tracks")
                .hint("remove the link, or untrack it if you made it yourself"),
            Err(cause) => err!(UnsafePath, "{message}, by a link that git may track; {cause}")
                .hint("remove the link, or make `git status` work in this folder"),
        };
        return Err(refusal);
    }
    Ok(())
}
