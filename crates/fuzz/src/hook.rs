//! What a host hands its hook. Nothing in it is run.

use skillhold_app::hook::{self, HookEvent};
use skillhold_install::connection::Guard;

use crate::project::Project;

/// An error is an answer too: the command then says nothing to the host.
pub(crate) fn any_event_gets_silence_or_json(input: &[u8]) -> bool {
    let Ok(event) = HookEvent::read(input) else { return false };
    for host in ["claude", "codex"] {
        if let Ok(Some(reply)) = Project::with_skill(|project| {
            hook::answer_event(&project.context(), host.parse().unwrap(), Guard::On, &event)
        }) {
            assert!(reply.parse::<serde_json::Value>().unwrap().is_object());
        }
    }
    true
}
