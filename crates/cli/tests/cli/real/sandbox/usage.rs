//! What the loop learns from scripts.

use super::Lab;
use crate::evolve::pressures::{pressure, remedied};
use crate::world::Run;

#[test]
#[ignore = "run by scripts/test-real"]
fn a_script_that_keeps_failing_is_taken_to_its_author() {
    let lab = Lab::new();
    ["exit 3", "true", "exit 3"].iter().for_each(|code| drop(lab.sh(code)));
    lab.run("evolve pressures").says("No pattern was found");
    lab.sh("exit 3").exits(3);
    remedied(&lab, "implementation_failure", "requirement_escalation");
    lab.run("evolve export BR-1").says("# a: Fix do.sh, which keeps failing").says("with the tree digest");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_script_that_may_not_write_is_told_its_grant_and_is_not_blamed() {
    let lab = Lab::new();
    lab.write("kit/a/save.py", "import sys\nopen(sys.argv[1], 'w').write('saved')\n");
    Run::of(&mut lab.skillhold("update -y")).exits(0);
    // With its errors at the terminal, and with those kept.
    for words in ["run a save.py -- out.txt", "run --json a do.sh -- touch${IFS}out.txt"] {
        for _ in 0..3 {
            let code = if super::is_basic() { 1 } else { 125 };
            Run::of(&mut lab.skillhold(words)).exits(code).says("skillhold permit grant a filesystem.project.write");
        }
    }
    assert!(!lab.run("evolve pressures").stdout.contains("implementation failure"));
    // Its errors show that this one has failed for another cause.
    let other = Run::of(&mut lab.skillhold("run --json a save.py")).exits(1).json();
    assert_eq!(other["data"]["withheld"], serde_json::json!([]));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_missing_program_or_module_is_no_failure_of_the_script() {
    let lab = Lab::new();
    (0..3).for_each(|_| drop(lab.sh("no-such-tool").exits(127)));
    assert_eq!(pressure(&lab, "missing_backend_capability")["topic"], "a program");
    // With `--json` Skillhold reads the script's errors, which have the name.
    let needs = [
        ("sh", "no-such-tool", "no-such-tool"),
        ("js", "require('no-such-package')", "no-such-package"),
        ("py", "__import__('no_such_module')", "no_such_module"),
    ];
    let path = format!("{}/bin:/usr/bin:/bin", crate::real::folder("SKILLHOLD_TEST_TOOLS").display());
    for (kind, code, name) in needs {
        let words = format!("run --json a do.{kind} -- {code}");
        (0..3).for_each(|_| drop(Run::of(lab.skillhold(&words).env("PATH", &path))));
        lab.run("evolve pressures").says(&format!("a needs {name}"));
    }
    let shown = lab.run("evolve pressures");
    assert!(!shown.stdout.contains("implementation failure"), "{}", shown.stdout);
}
