//! What a person sees and types, on a real pseudo-terminal.

use std::process::{Command, Stdio};

use rexpect::process::WaitStatus;
use rexpect::session::PtySession;

use crate::world::{BINARY, Run, World, skill, strings};

const PATIENCE_MS: u64 = 60_000;

pub(crate) fn at_terminal(world: &World, words: &str) -> PtySession {
    let mut command = world.program("sh");
    let database = String::from_iter(world.database.iter().map(|url| format!("--database={url}")));
    command.args(["-c", &format!("stty rows 30 cols 100; exec '{BINARY}' {database} {words}")]).env("TERM", "xterm");
    rexpect::session::spawn_command(command, Some(PATIENCE_MS)).unwrap()
}

/// The same for a command that has been given more than its words.
pub(crate) fn on_terminal(given: Command) -> PtySession {
    let mut command = Command::new("sh");
    command.env_clear().envs(given.get_envs().filter_map(|(name, value)| Some((name, value?)))).env("TERM", "xterm");
    command.args(["-c", r#"stty rows 30 cols 100; exec "$@""#, "sh"]).arg(given.get_program()).args(given.get_args());
    command.current_dir(given.get_current_dir().unwrap());
    rexpect::session::spawn_command(command, Some(PATIENCE_MS)).unwrap()
}

pub(crate) fn answer(mut terminal: PtySession, reply: &str) -> i32 {
    terminal.send_line(reply).unwrap();
    terminal.exp_eof().unwrap();
    let WaitStatus::Exited(_, code) = terminal.process().wait().unwrap() else { panic!("killed") };
    code
}

pub(crate) fn until_asked(mut terminal: PtySession) -> PtySession {
    terminal.exp_string("Apply this plan?").unwrap();
    terminal
}

#[test]
fn no_means_no_and_so_does_enter() {
    let world = World::with_kit(&["a"]);
    for reply in ["n", ""] {
        assert_eq!(answer(until_asked(at_terminal(&world, "add ../kit -a codex")), reply), 3);
    }
    let receipts = world.run("receipts --json").json()["receipts"].take();
    assert_eq!(strings(&receipts, "/final_status"), ["cancelled"]);
    assert_eq!(strings(&receipts, "/authorization/status"), ["denied"]);
    assert!(world.tree("project").is_empty());
}

#[test]
fn the_picker_searches() {
    let world = World::with_kit(&["apple", "banana", "cherry"]);
    let mut terminal = at_terminal(&world, "add ../kit -a codex");
    terminal.exp_string("type to search").unwrap();
    terminal.send("nan \r").unwrap();
    terminal.flush().unwrap();
    assert_eq!(answer(until_asked(terminal), "y"), 0);
    assert_eq!(world.listed(), ["banana"]);
    assert_eq!(strings(&world.run("receipts --json").json()["receipts"], "/user_intent/basis"), ["clarified"]);
}

#[test]
fn what_changes_while_the_plan_is_read_stops_it() {
    let world = World::installed(&["a", "b"]);
    for name in ["a", "b"] {
        world.edit(&format!("kit/skills/{name}/SKILL.md"), "last", "newer");
    }
    for (path, bytes) in
        [("project/.agents/skills/b/notes.md", "mine"), ("kit/skills/b/SKILL.md", &skill("b").repeat(2))]
    {
        let terminal = until_asked(at_terminal(&world, "update"));
        world.run("list").exits(0);
        world.write(path, bytes);
        let before = world.tree("project");
        assert_eq!(answer(terminal, "y"), 3);
        assert_eq!(world.tree("project"), before);
    }
}

#[test]
fn a_plan_of_two_hundred_skills_fits_on_a_screen() {
    let names: Vec<String> = (0..200).map(|index| format!("skill-{index:03}")).collect();
    let world = World::with_kit(&names);
    for name in &names[..50] {
        world.write(&format!("kit/skills/{name}/SKILL.md"), format!("\u{feff}{}", skill(name)));
    }
    world.write("project/.claude/skills/skill-199/SKILL.md", "hand-written");
    let run = world.run("add ../kit -a claude codex --replace -y").exits(0);
    insta::assert_snapshot!(run.stdout);
}

#[test]
fn an_ordinary_day_reads_well() {
    let world = World::installed(&["a", "b", "c"]);
    world.edit("project/.agents/skills/a/SKILL.md", "first", "mine");
    world.edit("project/.agents/skills/b/SKILL.md", "last", "mine");
    world.remove("project/.claude/skills/c");
    for name in ["a", "b"] {
        world.edit(&format!("kit/skills/{name}/SKILL.md"), "last", "newer");
    }
    let show = |words| {
        let Run { code, stdout, stderr } = world.run(words);
        format!("$ skillhold {words}\n{stdout}{stderr}[exit {}]\n\n", code.unwrap())
    };
    let day = ["list", "status", "diff a", "outdated", "update", "update -y", "disable c -y", "undo -y", "sync -q"];
    insta::assert_snapshot!(day.map(show).concat());
}

#[test]
fn colour_follows_the_flag_and_the_variable() {
    let world = World::installed(&["a"]);
    assert!(world.run("list --color always").stdout.contains('\u{1b}'));
    let shown = |words| at_terminal(&world, words).exp_eof().unwrap();
    assert!(shown("list").contains('\u{1b}') && !shown("list --color never").contains('\u{1b}'));
    let mut plain = world.command("list");
    plain.env("TERM", "xterm").env("NO_COLOR", "1");
    assert!(!rexpect::session::spawn_command(plain, Some(PATIENCE_MS)).unwrap().exp_eof().unwrap().contains('\u{1b}'));
}

#[test]
fn a_closed_pipe_is_success() {
    let world = World::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let run = Run::of(world.command("hosts").stdout(Stdio::from(writer))).exits(0);
    assert_eq!(run.stderr, "");
}

#[test]
fn a_natural_slip_gets_the_hint_that_mends_it() {
    let world = World::installed(&["pdf"]);
    for (words, hint) in [
        ("add -a claude ../kit", "put the source first"),
        ("add ../kit pdf", "name skills with `-s`"),
        ("feedback success pdf", "name the skill with `-s NAME`"),
        ("run pdf fill.py form.pdf", "go after `--`"),
        ("remove pfd", "did you mean `pdf`?"),
    ] {
        world.run(words).exits(2).says(hint);
    }
    assert!(!world.run("add ../kit --nonesuch").exits(2).stderr.contains("hint"));

    let unimported = World::new();
    unimported.write("project/skills-lock.json", "{}");
    ["list", "status", "verify", "audit"].iter().for_each(|words| _ = unimported.run(words).says("skillhold import"));
}

#[test]
fn many_routed_skills_do_not_bury_the_one_in_a_folder() {
    let names = Vec::from_iter((0..60).map(|index| format!("skill-{index:02}")));
    let world = World::with_kit(&names);
    world.run("add ../kit --routed -a codex -y").exits(0);
    world.run("unroute skill-50 -y").exits(0);
    assert!(world.run("list").stdout.lines().last().unwrap().starts_with("skill-50"));

    world.edit("project/.agents/skills/skill-50/SKILL.md", "first", "mine");
    world.copy("project", "clone");
    let status = world.teammate("status").exits(1).says("and 20 more");
    assert!(status.stdout.starts_with("edited"), "{}", status.stdout);
    assert!(!world.teammate("find skill").says("skillhold sync").stderr.contains("skillhold add"));
}

#[test]
fn one_is_not_told_of_as_many_nor_none_as_some() {
    let world = World::installed(&["a"]);
    world.edit("project/.agents/skills/a/SKILL.md", "first", "mine");
    world.run("status").exits(1).says("Drift in 1 skill.");
    world.run("disable a -y").exits(0);
    world.run("status").exits(0).says("No drift in 1 skill, which is disabled.");

    ["w", "x", "y", "z"].iter().for_each(|folder| world.write(&format!("kit/{folder}/a/SKILL.md"), skill("a")));
    world.run("add ../kit --list").exits(0).says("Passed over 4 identical copies");
    world.write("kit/skills/a/SKILL.md", format!("\u{feff}{}", skill("a")));
    world.run("check ../kit/skills").exits(1).says("`--fix` fixes it");
}
