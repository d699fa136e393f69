//! Follows the links in a path, as the kernel would.

use std::path::{Component, Path, PathBuf};

use skillhold_os::files;

const MOST_LINKS: usize = 40;

/// The real path of `path`, and each link on the way with its target. Neither it nor a target need exist.
pub fn trace(path: &Path) -> (PathBuf, Vec<(PathBuf, PathBuf)>) {
    fn follow(mut real: PathBuf, path: &Path, links: &mut Vec<(PathBuf, PathBuf)>) -> PathBuf {
        for part in path.components().filter(|part| *part != Component::CurDir) {
            if part == Component::ParentDir {
                real.pop();
                continue;
            }
            real.push(part);
            if let Some(target) = real.read_link().ok().filter(|_| links.len() < MOST_LINKS).map(files::plain) {
                links.push((real.clone(), target.clone()));
                real.pop();
                real = follow(real, &target, links);
            }
        }
        real
    }
    let mut links = Vec::new();
    let real = follow(PathBuf::new(), &files::plain(path.to_owned()), &mut links);
    (if skillhold_os::folds_case() { as_spelled_on_disk(real) } else { real }, links)
}

/// Where case is ignored, one file has many paths, and on Windows short names too.
fn as_spelled_on_disk(path: PathBuf) -> PathBuf {
    let spelled = |there: &Path| Some(files::canonicalize(there).ok()?.join(path.strip_prefix(there).ok()?));
    path.ancestors()
        .filter(|there| there.is_absolute())
        .find_map(spelled)
        .map_or_else(|| path.clone(), |real| real.components().collect())
}
