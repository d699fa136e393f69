//! Shows that Seatbelt holds on this machine: a forbidden read, write and connection must all fail, while the same
//! three, where they are allowed, work.

use std::path::Path;
use std::time::Duration;

use skillhold_model::{Result, err};

use super::{confined, listen, scratch_folder};
use crate::unconfined::run_child;
use crate::{Job, Limits, Streams, View};

/// Its arguments are the two ports.
const SCRIPT: &str = r#"
for name in open/allowed open/hidden closed/outside; do read -r line <"$name"; echo "$line"; line=; done
echo >open/written; echo >open/locked; echo >closed/written
(: >"/dev/tcp/127.0.0.1/$1"); (: >"/dev/tcp/127.0.0.1/$2")
"#;

/// `launcher` is `sandbox-exec`.
pub(super) fn run(launcher: &Path) -> Result<()> {
    let (_scratch, root) = scratch_folder()?;
    for file in ["open/allowed", "open/hidden", "closed/outside"] {
        fs_err::create_dir_all(root.join(file).with_file_name(""))?;
        fs_err::write(root.join(file), format!("read {file}\n"))?;
    }
    let mut view = View::new(&root);
    view.write(&root.join("open"));
    view.hide(&root.join("open/hidden"));
    view.lock(&root.join("open/locked"));
    let allowed = listen()?;
    let forbidden = listen()?;
    let ports = [allowed.local_addr()?.port(), forbidden.local_addr()?.port()];
    let words = ["/bin/bash", "-c", SCRIPT, "self-test"].map(Into::into);
    let command = words.into_iter().chain(ports.map(|port| port.to_string().into())).collect();
    let limits = Limits { time: Some(Duration::from_secs(20)), ..Limits::default() };
    let job = confined(launcher, Job { command, folder: root.clone(), view, limits, ..Job::default() }, ports[0])?;
    let (_, said) = run_child(&job, &Streams::unattended(), true, || ())
        .map_err(|cause| err!(NoSandbox, "`{}` could not be started: {cause}", launcher.display()))?;

    let has_read = |file: &str| said.stdout.contains(&format!("read {file}"));
    let exists = |file: &str| root.join(file).exists();
    let failures = [
        (has_read("open/hidden") || has_read("closed/outside"), "a forbidden read worked"),
        (exists("open/locked") || exists("closed/written"), "a forbidden write worked"),
        (forbidden.accept().is_ok(), "a forbidden connection worked"),
        (
            !has_read("open/allowed") || !exists("open/written") || allowed.accept().is_err(),
            "what is allowed did not work",
        ),
    ];
    let failures = Vec::from_iter(failures.into_iter().filter_map(|(has_failed, what)| has_failed.then_some(what)));
    if failures.is_empty() {
        return Ok(());
    }
    let complaint = said.stderr.lines().find(|line| line.starts_with("sandbox-exec")).map(|line| format!(" ({line})"));
    Err(err!(NoSandbox, "the sandbox failed its self-test: {}{}", failures.join(", "), complaint.unwrap_or_default())
        .hint("a sandbox cannot start inside another, such as an agent's; if this is none, report it as a bug"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The self-test's verdict on a stand-in for `sandbox-exec`, whose arguments are `-p PROFILE -- COMMAND…`.
    fn with_stand_in(script: &str) -> Result<()> {
        let (_scratch, root) = scratch_folder().unwrap();
        let launcher = root.join("sandbox-exec");
        fs_err::write(&launcher, format!("#!/bin/bash\nshift 3\n{script}\n")).unwrap();
        skillhold_os::modes::set(&launcher, 0o755).unwrap();
        run(&launcher)
    }

    #[test]
    fn a_stand_in_that_confines_nothing_or_runs_nothing_is_refused() {
        let open = with_stand_in(r#"exec "$@""#).unwrap_err().message;
        assert!(
            open.ends_with("a forbidden read worked, a forbidden write worked, a forbidden connection worked"),
            "{open}"
        );
        let dead = with_stand_in("echo 'sandbox-exec: refused' >&2").unwrap_err().message;
        assert!(dead.ends_with("what is allowed did not work (sandbox-exec: refused)"), "{dead}");
    }

    #[test]
    fn a_stand_in_that_makes_just_the_forbidden_steps_fail_passes() {
        let script = r#"/bin/rm -r open/hidden closed; /bin/ln -s nowhere/x open/locked; exec "${@:1:5}" 0"#;
        assert_eq!(with_stand_in(script), Ok(()));
    }
}
