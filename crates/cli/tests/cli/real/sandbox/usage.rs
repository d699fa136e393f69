//! What the loop learns from scripts.

use super::Lab;
use crate::evolve::pressures::{pressure, remedied};

#[test]
#[ignore = "run by scripts/test-real"]
fn a_script_that_keeps_failing_is_taken_to_its_author() {
    let lab = Lab::new();
    ["exit 3", "true", "exit 3"].iter().for_each(|code| drop(lab.sh(code)));
    lab.run("evolve pressures").says("There is no pressure");
    lab.sh("exit 3").exits(3);
    remedied(&lab, "implementation_failure", "requirement_escalation");
    lab.run("evolve export BR-1").says("# a: Mend scripts/do.sh").says("with the tree digest");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_missing_program_or_module_is_no_failure_of_the_script() {
    let lab = Lab::new();
    (0..3).for_each(|_| drop(lab.sh("no-such-tool").exits(127)));
    assert_eq!(pressure(&lab, "missing_backend_capability")["topic"], "no-such-tool");
    (0..3).for_each(|_| {
        drop([lab.run("run a scripts/do.js require('no-such-package')"), lab.py("import no_such_module")])
    });
    let shown = lab.run("evolve pressures").says("a needs no_such_module").says("a needs no-such-package");
    assert!(!shown.stdout.contains("implementation failure"), "{}", shown.stdout);
}
