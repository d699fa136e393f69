//! Follows the links in a path, as the kernel would.

use std::path::{Component, Path, PathBuf};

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
            if let Some(target) = real.read_link().ok().filter(|_| links.len() < MOST_LINKS) {
                links.push((real.clone(), target.clone()));
                real.pop();
                real = follow(real, &target, links);
            }
        }
        real
    }
    let mut links = Vec::new();
    (follow(PathBuf::new(), path, &mut links), links)
}
