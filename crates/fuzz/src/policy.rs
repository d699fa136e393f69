//! A project's policy, which a stranger's repository may bring along.

use skillhold_app::installer::PlanOutcome;
use skillhold_install::LOCK;

use crate::project::Project;

pub(crate) fn a_refusal_installs_nothing(input: &[u8]) -> bool {
    let project = Project::new();
    project.write("skillhold.policy.toml", input);
    let is_added = project.add().is_ok_and(|report| report.outcome == PlanOutcome::Applied);
    assert_eq!(project.path(LOCK).exists(), is_added);
    is_added
}
