//! The private layer over the project: a script's changes are shown, applied as one operation, and undone.
//!
//! The basic level has no layer, so `scripts/test-real` leaves these out there.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;

use super::Lab;
use crate::terminal::{answer, at_terminal};
use crate::world::{Run, strings};

#[test]
#[ignore = "run by scripts/test-real"]
fn changes_are_shown_and_applied_only_on_a_yes() {
    let lab = Lab::new();
    ["project/old", "project/gone"].iter().for_each(|path| lab.write(path, "before"));
    for (reply, code, is_kept) in [("n", 125, false), ("o", 0, false), ("a", 0, true)] {
        let mut terminal = at_terminal(&lab, &format!("run a do.sh -- 'echo {reply} > old; rm -f gone; >new-{reply}'"));
        let question = terminal.exp_string("Allow that?").unwrap();
        assert!(question.contains("replace old") && question.contains(&format!("create new-{reply}")), "{question}");
        assert!(!lab.exists(&format!("project/new-{reply}")));
        assert_eq!(answer(terminal, reply), code);
        assert_eq!(lab.read("project/old") == format!("{reply}\n"), code == 0);
        assert_eq!(lab.exists("project/gone"), code != 0);
        assert_eq!(lab.verdict("filesystem.project.write") == "allow", is_kept);
    }
    assert_eq!(strings(&lab.logged("-p filesystem.project.write").into(), "/decision"), ["deny", "allow", "allow"]);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn what_was_typed_for_the_script_does_not_answer_the_question() {
    let lab = Lab::new();
    let mut terminal = at_terminal(&lab, "run a do.sh -- '>new; echo press a; sleep 1'");
    terminal.exp_string("press a").unwrap();
    terminal.send_line("a").unwrap();
    terminal.exp_string("Allow that?").unwrap();
    assert_eq!((answer(terminal, "n"), lab.exists("project/new")), (125, false));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn undo_takes_back_all_that_a_script_did() {
    let work = "set -e; echo new > file; rm -r gone; rm -r remade; mkdir remade; echo y > remade/fresh
        python3 -c 'import os; os.rename(\"moved\", \"there\")'; rm becomes; mkdir becomes; ln -s file link";
    for lab in Lab::both() {
        let files = ["file", "gone/a", "remade/stale", "moved/deep/b", "becomes"];
        files.iter().for_each(|path| lab.write(&format!("project/{path}"), *path));
        lab.copy("project", "before");
        lab.outside("sh", work).exits(0);
        let expected = lab.tree("project");
        lab.copy("before", "project");
        lab.grant("filesystem.project.write");
        lab.sh(work).exits(0).says("`skillhold undo` takes that back");
        assert_eq!(lab.tree("project"), expected);
        Run::of(&mut lab.skillhold("undo -y")).exits(0);
        assert_eq!(lab.tree("project"), lab.tree("before"));
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn times_and_permissions_arrive_as_the_script_left_them() {
    let lab = Lab::new();
    lab.write("project/key", "");
    lab.grant("filesystem.project.write");
    lab.sh("chmod 600 key; mkdir -m 700 out; touch -d @1000 out/old").exits(0);
    let [key, folder, old] =
        ["key", "out", "out/old"].map(|path| lab.path(&format!("project/{path}")).metadata().unwrap());
    assert_eq!((key.mode() & 0o777, folder.mode() & 0o777, old.mtime()), (0o600, 0o700, 1000));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_locked_path_stays_as_it_is_when_the_rest_is_approved() {
    let lab = Lab::new();
    lab.define("filesystem.project.write", serde_json::json!({ "requires_user_consent": false }));
    let before = lab.tree("project");
    for code in
        ["echo x > .mcp.json", "echo x >> .agents/skills/a/do.sh", "rm -r .agents", "mv .claude other", "mkdir .venv"]
    {
        Run::of(lab.skillhold("run a do.sh -y --").arg(code)).fails().says("no grant lets a script change");
        assert!(lab.tree("project") == before, "{code}");
    }
    Run::of(lab.skillhold("run a do.sh -y --").arg(">plain")).exits(0);
    assert!(lab.exists("project/plain"));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn what_another_program_writes_meanwhile_is_not_lost() {
    let lab = Lab::new();
    lab.write("project/log", "old\n");
    lab.grant("filesystem.project.write");
    let mut command = lab.script("sh", "echo script >> log; echo written; read");
    let mut run = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(run.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    // File times move in steps of a few milliseconds.
    std::thread::sleep(std::time::Duration::from_millis(20));
    lab.write("project/log", "old\neditor\n");
    writeln!(run.stdin.take().unwrap()).unwrap();
    let ended = Run::from(run.wait_with_output().unwrap()).exits(125).says("another program has been writing log");
    assert_eq!(lab.read("project/log"), "old\neditor\n");
    assert_eq!(fs_err::read_to_string(ended.rescued().join("log")).unwrap(), "old\nscript\n");
    ended.clear_rescued();

    // A database's server would go on writing to the file that was replaced.
    let mut held = fs_err::OpenOptions::new().append(true).open(lab.path("project/log")).unwrap();
    lab.sh("echo script >> log").exits(125).says("--in-place").clear_rescued();
    Run::of(lab.skillhold("run a do.sh --in-place --").arg("echo script >> log")).exits(0);
    writeln!(held, "server").unwrap();
    assert_eq!(lab.read("project/log"), "old\neditor\nscript\nserver\n");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn both_versions_of_a_file_in_tmp_are_kept_when_another_program_writes_it_meanwhile() {
    let lab = Lab::new();
    let folder = format!("/tmp/{}", lab.unique_name());
    Run::of(lab.script("sh", "mkdir $1 && echo old > $1/log").arg(&folder)).exits(0);
    let mut command = lab.script("sh", "sleep 0.02; echo script >> $1/log; echo written; read line");
    command.arg(&folder).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut run = command.spawn().unwrap();
    BufReader::new(run.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    fs_err::write(format!("{folder}/log"), "old\neditor\n").unwrap();
    writeln!(run.stdin.take().unwrap()).unwrap();
    let ended = Run::from(run.wait_with_output().unwrap()).exits(125).says("another program has been writing");
    assert_eq!(fs_err::read_to_string(format!("{folder}/log")).unwrap(), "old\neditor\n");
    assert_eq!(fs_err::read_to_string(ended.rescued().join(lab.unique_name()).join("log")).unwrap(), "old\nscript\n");
    ended.clear_rescued();
    fs_err::remove_dir_all(&folder).unwrap();
}

#[test]
#[ignore = "run by scripts/test-real"]
fn an_edit_made_while_the_question_waits_is_kept_and_ctrl_c_ends_the_question() {
    let lab = Lab::new();
    lab.write("project/notes", "old\n");
    let asked = || {
        let mut terminal = at_terminal(&lab, "run a do.sh -- 'echo script >> notes'");
        terminal.exp_string("Allow that?").unwrap();
        terminal
    };
    let mut terminal = asked();
    terminal.send_control('c').unwrap();
    terminal.exp_eof().unwrap();
    assert_eq!(lab.read("project/notes"), "old\n");

    let mut terminal = asked();
    std::thread::sleep(std::time::Duration::from_millis(20));
    lab.write("project/notes", "mine\n");
    terminal.send_line("o").unwrap();
    let said = terminal.exp_eof().unwrap();
    assert!(said.contains("another program has been writing notes") && lab.read("project/notes") == "mine\n", "{said}");
    fs_err::remove_dir_all(said.split_whitespace().find(|word| word.contains("skillhold-output-")).unwrap()).unwrap();
}

#[test]
#[ignore = "run by scripts/test-real"]
fn an_unreadable_file_is_applied_and_a_name_that_cannot_be_undone_is_named() {
    for lab in Lab::both() {
        lab.grant("filesystem.project.write");
        lab.sh("echo 1 > closed; chmod 000 closed").exits(0);
        assert_eq!(lab.read("project/closed"), "1\n");
        let odd = lab.sh("echo ok > good; echo x > $'caf\\xe9'").exits(125).says("is not UTF-8").says("--in-place");
        assert!(odd.rescued().join("good").exists());
        odd.clear_rescued();
    }
}
