//! A skill's scripts, pages and lock files, through the audit. Nothing in them is run.

use skillhold_model::RelPath;
use skillhold_store::{File, Folder};

use crate::files::split;

pub(crate) fn any_files_get_the_same_findings_twice(input: &[u8]) -> bool {
    let files = split(input);
    let folder = Folder::from_iter(files.iter().map(|(path, text)| (path.clone(), File::plain(text.as_str()))));
    let [first, second] = [(); 2].map(|()| skillhold_audit::inspect(&[("a", &folder)]));
    assert_eq!(format!("{first:?}"), format!("{second:?}"));

    let lines = |path: &RelPath| files.get(path).unwrap().split(['\n', '\r']).count();
    for finding in first.iter().flat_map(|audit| &audit.findings) {
        assert!((1..=lines(&finding.file)).contains(&finding.line), "{finding:?} is past the end of its file");
    }
    !files.is_empty()
}
