//! `skillhold.lock`, which has a quick reader beside the whole one.

use skillhold_app::inventory;
use skillhold_install::{LOCK, LockSummary};

use crate::project::{Project, skill};

pub(crate) fn it_is_read_alike_and_written_whole(input: &[u8]) -> bool {
    let project = Project::new();
    project.write(LOCK, input);
    let Ok(before) = project.state() else { return false };
    for (name, locked) in &before.lock {
        let summary = LockSummary::of(project.context().scope(), name).unwrap().unwrap();
        assert_eq!(
            (summary.digest, summary.is_enabled()),
            ((!locked.is_live()).then_some(locked.pin.digest), locked.request.enabled)
        );
    }
    inventory::status(&project.context(), &[]).unwrap();

    project.add().unwrap();
    let mut after = project.state().unwrap().lock;
    assert!(after.remove(&skill()).is_some());
    assert_eq!(after, before.lock);
    true
}
