//! Scripts work as their authors meant, and end with their run.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};

use super::Lab;
use crate::real::folder;
use crate::world::{Run, eventually};

#[test]
#[ignore = "run by scripts/test-real"]
fn arguments_streams_and_the_exit_code_pass_through() {
    let lab = Lab::new();
    let mut command = lab.script("sh", "printf '[%s]' \"$@\"; cat; echo oops >&2; exit 42");
    let run = Run::with_input(command.args(["a b", "", "--json", "天"]), "input");
    assert_eq!(run.exits(42).says("oops").stdout, "[a b][][--json][天]input");
    assert_eq!(lab.sh("echo quiet").exits(0).stderr, "");
    lab.run("run a do.sh in.txt --timeout 5").exits(2);
    lab.py("import pty; pty.spawn(['sh', '-c', 'echo own terminal > /dev/tty'])").exits(0).says("own terminal");
    lab.sh("curl -s http://localhost:1/").fails().says("permit grant a network.connect:localhost:1");
    lab.sh("kill -SEGV $$").exits(139);
    lab.sh("yes | head -1; exit ${PIPESTATUS[0]}").exits(141);

    let answer =
        Run::of(lab.skillhold("run a do.sh --json --").arg("echo first; head -c 5000000 /dev/zero; echo last; exit 3"))
            .exits(3)
            .json();
    let data = &answer["data"];
    let printed = answer["data"]["stdout"].as_str().unwrap();
    assert!(
        data["exit_code"] == 3
            && data["truncated"] == true
            && printed.starts_with("first")
            && printed.ends_with("last\n")
    );
    let refused = lab.run("run a ../a/do.sh --json").exits(126).json();
    if std::env::var_os("SKILLHOLD_TEST_DATA").is_some() {
        crate::real::data::validate_envelopes(&[answer, refused]);
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn what_is_no_script_of_a_usable_skill_is_not_started() {
    let lab = Lab::new();
    lab.write("kit/a/scripts/odd", "#!/usr/bin/env nonesuch\n");
    lab.run("update -y").exits(0);
    for (words, cause) in [
        ("b do.sh", "not installed"),
        ("a odd", "did you mean `scripts/odd`"),
        ("a scripts/odd", "needs `nonesuch`"),
        ("a SKILL.md", "is no script"),
        ("a /bin/sh", "/bin/sh"),
        ("a do.sh --ask camera.use", "nothing enforces"),
    ] {
        lab.run(&format!("run {words}")).exits(126).says(cause);
    }
    lab.set_rules(&["update.skill.install deny"]);
    lab.sh("true").exits(126).says("may not be used");
    lab.write(crate::permits::POLICY, "[[rule");
    lab.sh("true").exits(126).says("policy.toml, line 1");
    lab.set_rules(&[]);
    lab.run("disable a -y").exits(0);
    lab.sh("true").exits(126).says("is disabled");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn interpreters_outside_the_system_and_the_projects_packages_are_found() {
    let lab = Lab::new();
    let tools = folder("SKILLHOLD_TEST_TOOLS").join("bin");
    lab.write("kit/a/plain", "\u{feff}#!/usr/local/bin/python -u\r\nimport own, ssl, sqlite3\r\nprint(own.WORD)\r\n");
    lab.run("update -y").exits(0);
    lab.tool(tools.join("python3").to_str().unwrap(), &["-m", "venv", "--without-pip", "project/.venv"]);
    lab.write("project/.venv/lib/python3.12/site-packages/own.py", "WORD = 'from the venv'");
    Run::of(&mut lab.skillhold("run a plain")).exits(0).says("from the venv");
    lab.sh("python -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-7]))'").exits(0).says("[7]");

    lab.write("project/node_modules/own/index.js", "module.exports = 'from node_modules'");
    let path = format!("{}:/usr/bin:/bin", tools.display());
    Run::of(lab.script("js", "console.log(require('own'), process.version)").env("PATH", path))
        .exits(0)
        .says("from node_modules v22");

    lab.run("route a -y").exits(0);
    lab.write("kit/a/import.mjs", "import own from 'own'; console.log(own)");
    lab.run("update -y").exits(0);
    Run::of(lab.script("js", "console.log(require('own'))").env("PATH", &tools)).exits(0).says("from node_modules");
    // `import` looks only in the folders above the script, and with no mounts nothing can be put there.
    let imported = Run::of(lab.skillhold("run a import.mjs").env("PATH", &tools));
    match super::is_basic() {
        true => imported.fails().says("Cannot find package 'own'"),
        false => imported.exits(0).says("from node_modules"),
    };

    // One that came with a clone would run with the skill's grants.
    lab.git("project", "init -q");
    lab.git("project", "add -f .venv");
    Run::of(&mut lab.skillhold("run a plain")).fails().says("No module named 'own'");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_program_in_the_home_folder_opens_nothing_beside_it() {
    let lab = Lab::new();
    for bin in ["home/bin", "home/.local/bin", "home/.tool/bin"] {
        lab.write(&format!("{bin}/node"), "#!/bin/sh\necho started; cat \"$2\"");
        lab.chmod(&format!("{bin}/node"), 0o755);
        for secret in ["home/share/key", "home/.local/share/key", "home/.tool/credentials"] {
            lab.write(secret, "CANARY");
            let path = lab.fill(&format!("ROOT/{bin}:/usr/bin:/bin"));
            Run::of(lab.script("js", &format!("ROOT/{secret}")).env("PATH", path)).fails().says("started");
        }
    }
}

/// Starts `code`, and waits for its first line. Its output ends only when every process that has it is gone.
fn started(lab: &Lab, code: &str) -> (Child, impl Read + use<>) {
    // Tests that run in the background inherit an ignored SIGINT, which no shell can trap.
    let mut command = lab.as_user("env");
    command.arg("--default-signal").arg(&lab.binary).args(["run", "a", "do.sh", "--", code]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap());
    output.read_line(&mut String::new()).unwrap();
    (child, output)
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_whole_tree_ends_with_the_run_however_that_ends() {
    const DAEMON: &str = "(setsid sh -c 'trap \"\" TERM INT; sleep 30; echo survived' &); ";
    let lab = Lab::new();
    for (code, signal, exit, last_words) in [
        ("echo up", None, Some(0), ""),
        ("trap 'echo tidied; exit 9' INT; echo up; sleep 60", Some("-INT"), Some(9), "tidied\n"),
        ("trap '' TERM; echo up; sleep 60", Some("-TERM"), Some(143), ""),
        ("echo up; sleep 60", Some("-KILL"), None, ""),
    ] {
        let (mut child, output) =
            started(&lab, &format!("{DAEMON}{}", code.replace("sleep 60", "while sleep 0.1; do :; done; sleep 60")));
        signal.map(|signal| lab.tool("sh", &["-c", &format!("kill {signal} {}", child.id())]));
        assert_eq!(
            (child.wait().unwrap().code(), std::io::read_to_string(output).unwrap().as_str()),
            (exit, last_words),
            "{code}"
        );
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_skill_from_outside_the_project_runs_whatever_it_may_do_to_the_project() {
    for flags in ["--routed", "-g"] {
        let lab = Lab::with(&crate::world::skill("a"), flags);
        lab.set_rules(&["filesystem.project.write allow"]);
        lab.sh("cat $(dirname $0)/SKILL.md > copy && ! touch $0").exits(125).says("no grant lets a script change");
        // A project that is a host's own folder is read, and not written.
        Run::of(lab.script("sh", "cat copy && ! touch new").env("CODEX_HOME", lab.path("project"))).exits(125);
        assert!(!lab.exists("project/new"));
        lab.set_rules(&["filesystem.project.read deny"]);
        assert_eq!(lab.sh("pwd; ls").exits(if super::is_basic() { 2 } else { 0 }).stdout, lab.fill("ROOT/project\n"));
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_shell_script_from_windows_runs_by_any_path_that_leads_to_it() {
    let lab = Lab::new();
    lab.write("kit/a/saved.sh", "\u{feff}#!/bin/sh\r\nset -e\r\necho fine\r\n");
    lab.run("update -y").exits(0);
    for path in ["saved.sh", "./saved.sh", "../project/.claude/skills/a/saved.sh"] {
        assert_eq!(lab.run(&format!("run a {path}")).exits(0).stdout, "fine\n");
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn git_reads_a_worktree_and_a_pointer_alone_opens_no_repository() {
    let lab = Lab::new();
    lab.commit("project");
    lab.git("project", "remote add origin https://CANARY@example.invalid/x");
    lab.git("project", "worktree add -q ../tree");
    lab.copy("tree", "impostor");
    let at = |folder: &str, code: &str| {
        lab.run(&format!("-C ../{folder} sync -y")).exits(0);
        Run::of(lab.script("sh", code).current_dir(lab.path(folder)))
    };
    at("tree", "git log --oneline && git diff --exit-code").exits(0).says("change");
    at("tree", "git remote get-url origin").fails();
    at("impostor", "git log").fails();
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_run_that_cannot_be_logged_is_not_started() {
    let lab = Lab::new();
    let ledger = rusqlite::Connection::open(lab.path("home/.local/share/skillhold/ledger.db")).unwrap();
    ledger
        .execute_batch("CREATE TRIGGER full BEFORE INSERT ON decisions BEGIN SELECT raise(ABORT, 'full'); END")
        .unwrap();
    assert_eq!(lab.sh("echo ran").exits(126).says("a run must be logged").stdout, "");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_run_that_is_stopped_while_it_waits_is_never_started() {
    for signal in ["INT", "TERM"] {
        let lab = Lab::new();
        // A suite that runs in the background has inherited an ignored SIGINT.
        let mut command = lab.as_user("env");
        command.arg("--default-signal").arg(&lab.binary).args(["run", "a", "do.sh", "--", "echo started"]);
        let ledger = rusqlite::Connection::open(lab.path("home/.local/share/skillhold/ledger.db")).unwrap();
        ledger.execute_batch("BEGIN EXCLUSIVE").unwrap();
        let mut run = command.stdout(Stdio::piped()).spawn().unwrap();
        let is_ledger = |file: fs_err::DirEntry| file.path().read_link().is_ok_and(|to| to.ends_with("ledger.db"));
        eventually(|| fs_err::read_dir(format!("/proc/{}/fd", run.id())).unwrap().flatten().any(is_ledger));
        lab.tool("sh", &["-c", &format!("kill -{signal} {}", run.id())]);
        eventually(|| run.try_wait().unwrap().is_some());
        drop(ledger);
        assert_eq!(Run::from(run.wait_with_output().unwrap()).stdout, "");
    }
}
