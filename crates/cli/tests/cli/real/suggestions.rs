//! The line that the tool hook suggests does in a shell what the agent's own would have done.

use serde_json::json;

use crate::connect::path_with_binary;
use crate::permits::rail::suggested;
use crate::world::{Run, World};

/// Prints each argument, or what is in the files that it names.
const SHOW: &str = "#!/usr/bin/env python3
import os, sys
for word in sys.argv[1:]:
    path = word.split('=')[-1]
    if word == '-': print('input', sys.stdin.read())
    elif word == 'fail': sys.exit(7)
    elif os.path.isdir(path): print('folder', os.path.realpath(path))
    elif os.path.isfile(path): print('file', open(path).read())
    elif path.endswith('.new'): print('new', os.path.realpath(path))
    else: print('word', word)
";

/// The skills `a` of the project, `mine` of the user and `routed`.
fn world() -> World {
    let world = World::with_kit(&["a", "mine", "routed"]);
    for name in ["a", "mine", "routed"] {
        let write = |file: &str, text: &str| world.write(&format!("kit/skills/{name}/{file}"), text);
        write("scripts/show.py", SHOW);
        write("scripts/package.py", "import scripts.show\n");
        write("tool/__init__.py", "");
        write("tool/__main__.py", "import scripts.show\n");
        write("say.sh", "echo said \"$@\"\n");
        write("form.txt", &format!("the form of {name}"));
        world.chmod(&format!("kit/skills/{name}/scripts/show.py"), 0o755);
    }
    for file in ["project/in.txt", "project/two words.txt", "project/sub/near.txt", "elsewhere/far.txt"] {
        world.write(file, file);
    }
    world.git("project", "init -q");
    for flags in ["a", "mine -g", "routed --routed"] {
        world.run(&format!("add ../kit -a claude codex -y -s {flags}")).exits(0);
    }
    world
}

/// Where the agent is, and the folder that it gives its tool.
type Place<'a> = (&'a str, Option<&'a str>);
const TOP: Place<'_> = ("project", None);

fn in_shell(world: &World, folder: &std::path::Path, line: &str) -> (Option<i32>, String) {
    let mut shell = world.program("bash");
    let path = format!("{}:{}/python/bin", path_with_binary(), std::env::var("SKILLHOLD_TEST_TOOLS").unwrap());
    shell.env("PATH", path).env("PYTHONDONTWRITEBYTECODE", "1").env("UV_OFFLINE", "1").current_dir(folder);
    let run = Run::of(shell.args(["-c", line]));
    // `run` has its own words for a script that fails.
    assert!(run.stderr.is_empty() || run.code == Some(7), "{line}: {}", run.stderr);
    (run.code, run.stdout)
}

/// The suggestion for `line` must do what that does, and must not be stopped in its turn.
#[track_caller]
fn check(world: &World, (folder, workdir): Place<'_>, line: &str) {
    let folder = world.path(folder);
    let hook = |line: &str| {
        let event =
            json!({ "cwd": folder, "tool_name": "bash", "tool_input": { "command": line, "workdir": workdir } });
        Run::with_input(world.command("hook opencode").env("PATH", path_with_binary()), event.to_string()).stdout
    };
    let told = hook(line);
    assert!(!told.is_empty(), "{line}");
    let suggestion = suggested(&told);
    assert_eq!(hook(suggestion), "", "{suggestion}");
    let start = folder.join(workdir.unwrap_or_default());
    let expected = in_shell(world, &start, line);
    assert!(
        !expected.1.is_empty() && !expected.1.lines().any(|one| one.starts_with("word") && one.ends_with(".txt")),
        "{line}: {expected:?}"
    );
    for folder in [start, folder] {
        assert_eq!(in_shell(world, &folder, suggestion), expected, "\n{line}\n{suggestion}");
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_hooks_suggestion_keeps_the_rest_of_the_line() {
    let world = world();
    for line in [
        "python3 SHOW in.txt 'two words.txt' --flag -- -x",
        "SHOW *.txt | sort -r",
        "python3 SHOW in.txt > out 2>&1; cat out; rm out",
        "python3 SHOW > out in.txt; cat out; rm out",
        "python3 SHOW - < in.txt",
        "echo piped | python3 -u SHOW -",
        "python3 SHOW - <<'END'\n$one\n\t`two`\nEND",
        "F='two words.txt'; python3 SHOW \"$F\" $(echo in.txt) \"$PWD/sub\"",
        "for f in in.txt sub/*; do python3 SHOW \"$f\"; done",
        "python3 SHOW one fail || python3 SHOW $? fail",
        "python3 SHOW \\\n  in.txt # a comment\nsh .claude/skills/a/say.sh",
        "ls sub/* | xargs python3 SHOW",
        "echo \"got $(timeout 60 python3 SHOW in.txt)\"",
        "bash -c 'cd sub && python3 ../SHOW \"near.txt\"'; python3 SHOW in.txt",
        "F=in.txt; bash -c \"python3 SHOW \\\"$F\\\" 'two words.txt'\"",
        "S=\"$(git rev-parse --show-toplevel)/.claude/skills/a\"; python3 \"$S/scripts/show.py\" $S/form.txt",
        "cd sub && bash -s -- one two < ../.claude/skills/a/say.sh",
    ] {
        check(&world, TOP, &line.replace("SHOW", ".claude/skills/a/scripts/show.py"));
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_hooks_suggestion_works_from_any_folder_of_the_project() {
    let world = world();
    for line in [
        "cd .claude/skills/a && python3 scripts/show.py ../../../in.txt form.txt out.new",
        "cd sub && python3 ../.claude/skills/a/scripts/show.py near.txt ../in.txt out.new",
        "cd sub && python3 ~/.claude/skills/mine/scripts/show.py near.txt ../in.txt",
        "(cd .claude/skills/a && ./scripts/show.py form.txt) && sh .claude/skills/a/say.sh",
        "cd .claude/skills/a && python3 -m scripts.package ../../../sub",
        "cd .claude/skills/a && uv run scripts/show.py form.txt",
        "uv run --directory .claude/skills/a python scripts/show.py form.txt",
        "cd .claude/skills/a && python3 -m tool form.txt",
        "PYTHONPATH=.claude/skills/a python3 -m scripts.package in.txt",
        "PYTHONPATH=.claude/skills/a python3 .claude/skills/a/scripts/package.py in.txt",
    ] {
        check(&world, TOP, line);
    }
    check(&world, ("project/sub", None), "python3 ../.claude/skills/a/scripts/show.py near.txt .");
    check(&world, ("project", Some(".claude/skills/a")), "python3 scripts/show.py ../../../in.txt form.txt");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_hooks_suggestion_works_from_a_folder_outside_the_project() {
    let world = world();
    let project = world.path("project").display().to_string();
    let page = world.run("show routed say.sh --json").json()["data"]["path"].take();
    let cached = page.as_str().unwrap().trim_end_matches("/say.sh");
    let mine = world.path("home/.claude/skills/mine").display().to_string();
    for folder in [&mine, cached] {
        for line in [
            "python3 scripts/show.py PROJECT/in.txt PROJECT/out.new",
            "python3 scripts/show.py form.txt --from=./form.txt . scripts/ scripts/out.new build acme/tools",
            "python3 scripts/show.py *.txt ./f*.txt \"$PWD/form.txt\" - < form.txt",
            "python3 -m scripts.package PROJECT/sub",
        ] {
            let line = line.replace("PROJECT", &project);
            check(&world, TOP, &format!("cd {folder} && {line}"));
            check(&world, ("project/sub", Some(folder)), &line);
        }
    }
    check(&world, TOP, "cd ~/.claude/skills/mine && python3 scripts/show.py ../../../../project/in.txt $OLDPWD/sub");
    check(&world, TOP, "cd ../elsewhere && python3 ~/.claude/skills/mine/scripts/show.py far.txt out.new");
    check(&world, TOP, "cd ../elsewhere && python3 ~/.claude/skills/mine/scripts/show.py ../project/in.txt");
    check(&world, TOP, "cd .. && python3 project/.claude/skills/a/scripts/show.py project/in.txt project/out.new");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_hooks_suggestion_runs_the_same_skill_with_the_same_packages() {
    let world = world();
    world.write("kit/skills/mine/say.sh", "echo the project has its own\n");
    world.write("kit/skills/mine/greet.py", "import greeting\n");
    world.run("add ../kit -a claude -y -s mine").exits(0);
    check(&world, TOP, "sh ~/.claude/skills/mine/say.sh; sh .claude/skills/mine/say.sh");

    world.tool("/usr/bin/python3", &["-m", "venv", "--without-pip", "project/tools"]);
    let packages = world.tool("project/tools/bin/python", &["-c", "import site; print(site.getsitepackages()[0])"]);
    fs_err::write(format!("{packages}/greeting.py"), "print('hello')").unwrap();
    check(&world, TOP, "tools/bin/python .claude/skills/mine/greet.py");
}
