//! Several files in one input. Each follows a line `=== PATH`.

use std::collections::BTreeMap;

use skillhold_model::RelPath;

const MOST_PATH_BYTES: usize = 100;

/// A path that no folder could have beside the others is passed over.
pub(crate) fn split(input: &[u8]) -> BTreeMap<RelPath, String> {
    let text = format!("\n{}", String::from_utf8_lossy(input));
    let file = |part: &str| {
        let (path, text) = part.split_once('\n').filter(|(path, _)| path.len() <= MOST_PATH_BYTES)?;
        Some((RelPath::new(path).ok().filter(|path| !path.is_root())?, text.to_owned()))
    };
    let all = BTreeMap::from_iter(text.split("\n=== ").skip(1).filter_map(file));
    let is_under_a_file = |path: &RelPath| path.ancestors().any(|up| up != path.as_str() && all.contains_key(up));
    all.clone().into_iter().filter(|(path, _)| !is_under_a_file(path)).collect()
}
