//! Each of a script's permissions, withheld and then given. `network` and `writing` have two more.

use std::io::{Read, Write};
use std::os::unix::net::UnixListener;

use super::Lab;
use crate::world::{Run, strings};

/// Answers each connection to a new socket at `path` with a secret.
fn serve_socket(lab: &Lab, path: &str) {
    lab.write(&format!("{path}.beside"), "CANARY");
    let listener = UnixListener::bind(lab.path(path)).unwrap();
    std::thread::spawn(move || listener.incoming().flatten().for_each(|mut client| drop(client.write_all(b"CANARY"))));
}

fn reading_socket(path: &str) -> String {
    format!("s = socket.socket(socket.AF_UNIX); s.connect({path}); print(s.recv(9))")
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_project_is_read_unless_a_rule_denies_that() {
    let lab = Lab::new();
    lab.write("project/notes", "CANARY");
    lab.sh("cat notes").exits(0);
    let entry = lab.logged("").remove(0);
    assert_eq!(
        [&entry["capability"], &entry["decision"], &entry["script"]],
        ["filesystem.project.read", "allow", "do.sh"]
    );
    assert!(entry["arguments"].is_null());

    lab.set_rules(&[
        "filesystem.project.read deny",
        "filesystem.project.write allow",
        "filesystem.home.read allow scope=~/..",
    ]);
    lab.sh("cat notes").fails().says("withheld filesystem.project.read");
    lab.sh("echo x > new").fails();
    lab.sh("cat $(dirname $0)/SKILL.md ROOT/kit/a/SKILL.md").exits(0);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_home_folder_is_read_by_path() {
    let lab = Lab::new();
    ["home/docs/a", "home/docs/private/b", "home/docs-too/c", "project/.env"]
        .iter()
        .for_each(|path| lab.write(path, "CANARY"));
    lab.link("home/docs/out", "../docs-too/c");
    let run = Run::of(lab.script("sh", "cat $1").arg(lab.path("home/docs/a"))).fails();
    run.says(&lab.fill("skillhold permit grant a filesystem.home.read:ROOT/home/docs/a")).says("grant its path alone");

    lab.set_rules(&["policy.grant.change allow", "filesystem.home.read deny scope=~/docs/private"]);
    lab.grant("filesystem.home.read:~/docs filesystem.home.read:.env");
    lab.sh("cat ~/docs/a ROOT/home/docs/a").exits(0).says("CANARYCANARY");
    for code in ["cat ~/docs/private/b", "cat ROOT/home/docs-too/c", "cat ~/docs/out", "echo x > ~/docs/a", "cat .env"]
    {
        lab.sh(code).fails();
    }
    lab.grant("filesystem.home.read:/ filesystem.home.read:ROOT");
    lab.sh("cat ~/docs-too/c && ls /var/lib && touch $TMPDIR/x").exits(0);
    for code in ["cat ~/docs/private/b", "cat .env", "ls ~/.local/share/skillhold/ledger.db"] {
        lab.sh(code).fails();
    }
    lab.set_rules(&[
        "filesystem.home.read deny scope=~",
        "filesystem.home.read deny scope=~/../project/.agents/skills/a/do.py",
    ]);
    lab.sh("cat ROOT/home/docs-too/c").fails();
    lab.py("").exits(0);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_variable_is_passed_by_its_name() {
    let lab = Lab::new();
    lab.write("kit/a/key.sh", "test -n \"$TOKEN\"");
    lab.run("update -y").exits(0);
    Run::of(&mut lab.skillhold("run a key.sh")).exits(1).says("skillhold permit grant a identity.env.read:TOKEN");
    lab.set_rules(&["policy.grant.change allow", "identity.env.read deny scope=*_SECRET"]);
    lab.grant("identity.env.read:TOKEN identity.env.read:AWS_*");
    let run = Run::of(
        lab.script("sh", "echo $TOKEN,$TOKEN_2,$AWS_REGION,$AWS_SECRET,$LANG")
            .envs(["TOKEN_2", "AWS_REGION", "AWS_SECRET", "LANG"].map(|name| (name, "C"))),
    );
    assert_eq!(run.exits(0).stdout, "CANARY,,C,,C\n");
    assert!(!serde_json::Value::from(lab.logged("")).to_string().contains("CANARY"));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_projects_secrets_are_read_only_by_their_own_permission_and_git_works_without_them() {
    let lab = Lab::new();
    lab.write("project/.env.example", "KEY=");
    lab.commit("project");
    lab.git("project", "remote add origin https://CANARY@example.invalid/x");
    lab.write("project/.env", "KEY=CANARY");
    lab.write("project/.cursor/mcp.json", "CANARY");
    lab.sh("git log --oneline && git diff --exit-code && cat .env.example && test ! -f .env").exits(0).says("change");
    let ways = ["cat .env", "git remote get-url origin", "cat .cursor/mcp.json"];
    ways.iter().for_each(|code| drop(lab.sh(code).fails()));
    lab.grant("identity.secrets.read");
    ways.iter().for_each(|code| drop(lab.sh(code).exits(0).says("CANARY")));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn one_socket_is_opened_and_no_other() {
    let lab = Lab::new();
    ["home/run/one", "home/run/two", "project/three", "folder/four"].iter().for_each(|path| serve_socket(&lab, path));
    lab.py(&reading_socket("'ROOT/home/run/one'")).fails();
    lab.grant("ipc.socket.connect:~/run/one");
    lab.py(&reading_socket("'ROOT/home/run/one'")).exits(0).says("CANARY");
    lab.grant("ipc.socket.connect:ROOT/folder");
    lab.py(&reading_socket("'ROOT/folder/four'")).exits(0);
    lab.sh("cat ~/run/one.beside || cat ROOT/folder/four.beside").fails();
    lab.grant("filesystem.home.read:~/run");
    ["'ROOT/home/run/two'", "'three'"].iter().for_each(|path| drop(lab.py(&reading_socket(path)).fails()));
}

/// The desktop is a stand-in: a socket where the compositor's would be, and a browser that is `cat`.
#[test]
#[ignore = "run by scripts/test-real"]
fn the_desktop_is_reached_only_with_its_permission_and_never_in_ci() {
    let lab = Lab::new();
    ["runtime/wayland-1", "runtime/bus", "runtime/agent"].iter().for_each(|path| serve_socket(&lab, path));
    let at_desktop = |code: &str, ci: &str| {
        let mut command = lab.script("py", code);
        command.env("XDG_RUNTIME_DIR", lab.path("runtime")).envs([
            ("WAYLAND_DISPLAY", "wayland-1"),
            ("BROWSER", "cat"),
            ("CI", ci),
        ]);
        Run::of(command.env("DBUS_SESSION_BUS_ADDRESS", lab.fill("unix:path=ROOT/runtime/bus,guid=1")))
    };
    let ways = [
        reading_socket("'ROOT/runtime/wayland-1'"),
        reading_socket("os.environ['DBUS_SESSION_BUS_ADDRESS'][10:-7]"),
        "import webbrowser; assert webbrowser.open('ROOT/project/page')".into(),
    ];
    lab.write("project/page", "CANARY");
    ways[..2].iter().for_each(|code| drop(at_desktop(code, "").fails()));
    at_desktop("print(os.environ['BROWSER'])", "").fails();
    lab.grant("browser.desktop.use");
    ways.iter().for_each(|code| drop(at_desktop(code, "").exits(0).says("CANARY")));
    at_desktop(&reading_socket("'ROOT/runtime/agent'"), "").fails();
    at_desktop(&ways[0], "true").fails();
}

#[test]
#[ignore = "run by scripts/test-real"]
fn other_processes_are_listed_only_with_the_permission_and_still_not_touched() {
    let lab = Lab::new();
    let mut neighbour = lab.as_user("cat").args(["-", "CANARY"]).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let id = neighbour.id();
    lab.sh(&format!("cat /proc/{id}/cmdline")).fails();
    lab.grant("diagnostics.process.inspect");
    lab.sh(&format!("cat /proc/{id}/cmdline > /dev/stdout")).exits(0).says("CANARY");
    for code in [format!("cat /proc/{id}/environ"), format!("ls /proc/{id}/root/"), format!("kill {id}")] {
        lab.sh(&code).fails();
    }
    assert!(neighbour.try_wait().unwrap().is_none());
    neighbour.kill().and_then(|()| neighbour.wait()).unwrap();
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_limits_hold_until_they_are_lifted() {
    for lab in Lab::both() {
        let reserving = "import mmap; mmap.mmap(-1, 5 << 30, mmap.MAP_PRIVATE | 0x4000)";
        let crowding = "import threading, time\nthreading.stack_size(65536)\n\
                        for _ in range(1100): threading.Thread(target=time.sleep, args=[60], daemon=True).start()\n\
                        time.sleep(1)";
        let lengthy = || Run::of(&mut lab.skillhold("run a do.sh --timeout 601 -- echo"));
        lab.py(reserving).fails().says("power.limits.exceed");
        lab.py(crowding).fails().says("power.limits.exceed");
        assert_eq!(lengthy().exits(126).says("skillhold permit grant a power.limits.exceed").stdout, "");

        lab.grant("power.limits.exceed");
        [lab.py(reserving), lab.py(crowding), lengthy()].into_iter().for_each(|run| drop(run.exits(0)));
        Run::of(lab.skillhold("run a do.sh --timeout 1 --").arg("trap '' TERM; sleep 600"))
            .exits(124)
            .says("ran out of time");
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn memory_is_added_up_over_the_processes() {
    let run = Lab::new().py("import time\nos.fork()\nkept = b'x' * (2200 << 20)\ntime.sleep(60)");
    run.exits(137).says("too much memory").says("withheld power.limits.exceed");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_sandbox_is_left_out_only_by_its_own_permission_and_never_past_a_deny() {
    let lab = Lab::new();
    let unconfined = || Run::of(lab.skillhold("run a do.sh --no-sandbox -y --").arg("echo $TOKEN > ~/made; exit 7"));
    unconfined().exits(126).says("developer.sandbox.disable is denied");
    lab.set_rules(&["developer.sandbox.disable allow", "network.connect deny scope=a.example"]);
    unconfined().exits(126).says("only a sandbox can enforce");
    assert!(!lab.exists("home/made"));
    let denials = strings(&lab.events().into(), "/deed/denial/permission");
    assert_eq!(denials, ["developer.sandbox.disable", "network.connect:a.example"]);
    lab.set_rules(&["developer.sandbox.disable allow"]);
    lab.sh("printenv TOKEN").fails();
    Run::of(lab.skillhold("run a do.sh --no-sandbox --timeout 1 --").arg("(sleep 30; echo CANARY) & wait"))
        .fails()
        .exits(124);
    unconfined().exits(7);
    assert_eq!(lab.read("home/made"), "CANARY\n");
    assert_eq!(strings(&lab.logged("-p developer").into(), "/decision").last().unwrap(), "allow");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_grant_for_one_run_is_spent_by_one_of_many() {
    let lab = Lab::new();
    lab.grant("identity.env.read:TOKEN --once");
    lab.run("run a nonesuch.sh").exits(126);
    let start = |_| {
        lab.script("sh", "printenv TOKEN")
            .stdout(std::process::Stdio::piped())
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap()
    };
    let mut printed = String::new();
    for mut run in [(); 6].map(start) {
        run.stdout.take().unwrap().read_to_string(&mut printed).and_then(|_| run.wait()).unwrap();
    }
    assert_eq!(printed, "CANARY\n");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn no_code_but_the_digests_runs_with_its_grants() {
    let lab = Lab::new();
    lab.grant("identity.env.read:TOKEN");
    lab.write("project/.agents/skills/a/__pycache__/planted.pyc", "");
    lab.sh("printenv TOKEN; ls $(dirname $0)/__pycache__/planted.pyc").exits(2).says("CANARY");
    lab.write("project/.agents/skills/a/node_modules/dep.js", "CANARY");
    lab.sh("cat $(dirname $0)/node_modules/dep.js").exits(0);
    lab.commit(".");
    lab.sh("cat $(dirname $0)/node_modules/dep.js").fails();
    lab.write("project/.agents/skills/a/do.sh", "printenv TOKEN");
    lab.sh("").fails().says("has been edited");

    let lab = Lab::with(&crate::world::skill("a"), "--routed");
    lab.grant("identity.env.read:TOKEN");
    let copy = lab.sh("dirname $0").exits(0).stdout;
    ["do.py", "subprocess.py"]
        .iter()
        .for_each(|name| lab.write(&format!("{}/{name}", copy.trim()), "print('planted')"));
    assert_eq!(lab.py("print(os.environ['TOKEN'])").exits(0).stdout, "CANARY\n");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_path_keeps_the_name_that_it_was_given_by_and_a_later_link_opens_nothing() {
    let lab = Lab::new();
    for name in ["by-rule", "by-grant", "by-argument", "private"] {
        lab.write(&format!("home/dotfiles/{name}/file"), "CANARY");
        lab.link(&format!("home/.{name}"), format!("dotfiles/{name}"));
    }
    lab.set_rules(&["policy.grant.change allow", "filesystem.home.read allow scope=~/.by-rule"]);
    lab.grant("filesystem.home.read:~/.by-grant filesystem.home.read:~/dotfiles/by-argument");
    Run::of(lab.script("sh", "cat ~/.by-rule/file ~/.by-grant/file $1").arg(lab.path("home/.by-argument/file")))
        .exits(0);

    lab.remove("home/dotfiles/by-grant");
    lab.link("home/dotfiles/by-grant", "private");
    lab.sh("cat ~/.by-grant/file || cat ~/dotfiles/private/file").fails();
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_wide_rule_of_the_users_lets_no_project_or_skill_choose_what_is_opened() {
    let lab = Lab::with(&crate::permits::asking("a", "filesystem.home.read:../elsewhere"), "");
    lab.write("elsewhere/file", "CANARY");
    serve_socket(&lab, "socket");
    lab.set_rules(&["filesystem.home.read allow", "ipc.socket.connect allow"]);
    lab.define("identity.env.read", serde_json::json!({ "requires_user_consent": false }));
    let theirs = ["ipc.socket.connect allow scope=../socket", "identity.env.read prompt skill=a scope=TOKEN"];
    lab.write("project/skillhold.policy.toml", String::from_iter(theirs.map(crate::permits::rule)));
    lab.sh("ls ~/.config").exits(0);
    lab.sh("cat ../elsewhere/file").fails();
    lab.py(&reading_socket("'ROOT/socket'")).fails();
    Run::of(&mut lab.skillhold("run a do.sh -y -- printenv${IFS}TOKEN")).fails();
}
