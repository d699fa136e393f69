//! A person's consent to a run: at a terminal, and over MCP. `real::hosts::clients` has the official clients.

use serde_json::{Value, json};

use super::Lab;
use crate::permits::asking;
use crate::serve::Session;
use crate::terminal::{answer, at_terminal};
use crate::world::{Run, eventually, strings};

fn wanting_to_write() -> Lab {
    Lab::with(&asking("a", "filesystem.project.write filesystem.home.read:~"), "")
}

/// Whether the script has made its file, which then goes.
fn has_written(lab: &Lab) -> bool {
    lab.exists("project/made").then(|| lab.remove("project/made")).is_some()
}

#[test]
#[ignore = "run by scripts/test-real"]
fn only_a_person_at_the_terminal_says_yes() {
    let lab = wanting_to_write();
    Run::of(&mut lab.skillhold("run a do.sh -y -- >made")).exits(1).says("there was nobody to ask");
    lab.sh("true").exits(0).says("withheld filesystem.project.write");
    for (reply, writes, keeps) in [("", false, false), ("what\nn", false, false), ("o", true, false), ("h", true, true)]
    {
        let mut terminal = at_terminal(&lab, "run a do.sh -y -- '>made'");
        let question = terminal.exp_string("Allow that?").unwrap();
        // What is denied by default is never offered.
        assert!(question.contains("filesystem.project.write") && !question.contains("home.read"));
        assert_eq!((answer(terminal, reply) == 0, has_written(&lab)), (writes, writes), "{reply}");
        assert_eq!(lab.verdict("filesystem.project.write") == "allow", keeps);
    }
    lab.sh(">made").exits(0);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn yes_answers_a_prompt_that_needs_no_person() {
    let lab = wanting_to_write();
    lab.define("filesystem.project.write", json!({ "requires_user_consent": false }));
    lab.sh(">made").fails();
    Run::of(&mut lab.skillhold("run a do.sh -y -- >made")).exits(0);
    assert_eq!(lab.verdict("filesystem.project.write"), "prompt");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_script_cannot_type_at_the_terminal_that_it_reads() {
    let lab = Lab::new();
    let mut terminal = at_terminal(
        &lab,
        "run a do.py -- 'import fcntl, termios; print(input(\"name? \") * 2); fcntl.ioctl(0, termios.TIOCSTI, b\"x\")'",
    );
    terminal.exp_string("name? ").unwrap();
    terminal.send_line("ab").unwrap();
    terminal.exp_string("abab").unwrap();
    terminal.exp_string("not permitted").unwrap();
}

fn writing(more: &Value) -> Value {
    let mut call =
        json!({ "name": "run_skill_script", "arguments": { "name": "a", "script": "do.sh", "args": [">made"] } });
    call.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    call
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_client_that_cannot_ask_gets_a_no_and_is_told_what_the_user_can_do() {
    let lab = wanting_to_write();
    for mut session in [Session::initialized(&lab), Session::stateless(&lab, &json!({}))] {
        let result = session.ask("tools/call", writing(&json!({})))["result"].take();
        assert!(result["isError"] == true && !has_written(&lab));
        let withheld = &result["structuredContent"]["data"]["withheld"];
        assert_eq!(strings(withheld, "/grant")[0], "skillhold permit grant a filesystem.project.write");
        assert!(result["content"][0]["text"].as_str().unwrap().contains("The user, and not you, can run"));
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_reply_counts_only_for_the_question_that_was_asked_and_only_once() {
    let lab = wanting_to_write();
    let mut session = Session::stateless(&lab, &json!({ "elicitation": {} }));
    let mut call = |more: Value| session.ask("tools/call", writing(&more))["result"].take();
    let once = json!({ "action": "accept", "content": { "allow": "once" } });
    let yes = |token: &Value| json!({ "requestState": token, "inputResponses": { "consent": once } });
    let token = call(yes(&json!("made up")))["requestState"].take();
    assert!(token.is_string() && !has_written(&lab));
    assert!(call(yes(&token))["isError"] == false && has_written(&lab));
    let next = call(yes(&token))["requestState"].take();
    assert!(next.is_string() && !has_written(&lab));

    lab.edit("project/.agents/skills/a/SKILL.md", "first", "changed");
    assert!(call(yes(&next))["requestState"].is_string() && !has_written(&lab));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_router_answers_while_a_script_runs_and_a_cancelled_one_ends() {
    let lab = Lab::new();
    lab.grant("filesystem.project.write filesystem.home.write:~/signs");
    let mut session = Session::initialized(&lab);
    let endless = "trap '>ended; exit' TERM; >~/signs/started; while sleep 0.1; do :; done";
    let params = writing(&json!({ "arguments": { "name": "a", "script": "do.sh", "args": [endless] } }));
    session.write(json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string());
    eventually(|| lab.exists("home/signs/started"));
    assert_eq!(session.call("load_skill", json!({ "name": "a" }))["isError"], false);
    session.write(r#"{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}"#);
    eventually(|| lab.exists("project/ended"));
}
