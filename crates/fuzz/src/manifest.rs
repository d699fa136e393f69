//! `skillhold.toml`, and the commands' edits of it.

use skillhold_install::MANIFEST;
use skillhold_model::text;

use crate::project::{Project, skill};

pub(crate) fn an_edit_keeps_all_else(input: &[u8]) -> bool {
    let project = Project::new();
    project.write(MANIFEST, input);
    let Ok(before) = project.state() else { return false };
    // Where it named no hosts, the first `add` may choose some for all.
    let others = || {
        let mut skills = project.state().unwrap().manifest.skills;
        let had_ours = skills.remove(&skill()).is_some();
        for (name, request) in &mut skills {
            if before.manifest.skills.get(name).is_some_and(|old| old.hosts.is_empty()) {
                request.hosts.clear();
            }
        }
        assert_eq!(skills, before.manifest.skills);
        had_ours
    };
    project.add().unwrap();
    assert!(others());
    project.remove().unwrap();
    assert!(!others());

    let old = text::decode(input).unwrap().0;
    let new = String::from_utf8(project.read(MANIFEST)).unwrap();
    // A Ctrl-Z at the end of a file is no part of its last line.
    let lines = old.trim_end_matches('\u{1a}').lines();
    let comments = lines.map(str::trim).filter(|line| line.starts_with('#') && !line.contains('\r'));
    // Inside a string of several lines, such a line is no comment.
    for comment in comments.filter(|_| !old.contains("\"\"\"") && !old.contains("'''")) {
        assert!(new.contains(comment), "{comment:?} is lost from {new:?}");
    }
    true
}
