//! `filesystem.project.write`: all that a program does to files, and what stays closed even so.

use super::Lab;

#[test]
#[ignore = "run by scripts/test-real"]
fn the_project_is_changed_as_it_would_be_outside() {
    let work =
        "set -e; umask 027; mkdir -p out/deep/er; echo a > out/deep/file; cd out; cp -a deep copy; mv copy/ moved
        ln -s deep/file soft; ln deep/file hard; echo b >> soft; sed -i s/a/c/ ../old; rm ../gone; rmdir deep/er
        (set -C; ! echo again > hard) 2> /dev/null; echo t > /tmp/$$; mv /tmp/$$ from-tmp; chmod +x from-tmp
        tar cf - deep | tar xf - -C moved; git init -q repo; rm -rf repo
        cd ..; echo x > 'näme with space'; ln -s . here; echo y > here/through
        python3 -c 'import os, tempfile; d = os.open(\"out\", 0); os.mkdir(\"at\", dir_fd=d)\n\
        f, p = tempfile.mkstemp(dir=\".\"); os.replace(p, \"temp\")'";
    for lab in Lab::both() {
        ["project/old", "project/gone"].iter().for_each(|path| lab.write(path, "a"));
        lab.copy("project", "before");
        lab.outside("sh", work).exits(0);
        let expected = lab.tree("project");
        lab.copy("before", "project");
        lab.sh(work).fails().says("filesystem.project.write");
        assert!(lab.tree("project") == lab.tree("before"));
        lab.grant("filesystem.project.write");
        lab.sh(work).exits(0);
        assert_eq!(lab.tree("project"), expected);
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn what_makes_other_programs_run_code_stays_as_it_is_there_or_not() {
    for lab in Lab::both() {
        ["project/app/.git/hooks/keep", "project/app/.env", "project/notes/rules.md", "project/.husky/_/h"]
            .iter()
            .for_each(|path| lab.write(path, "CANARY"));
        lab.link("project/CLAUDE.md", "notes/rules.md");
        lab.outside("sh", "git init -q && git config core.hooksPath .husky/_").exits(0);
        lab.grant("filesystem.project.write");
        let before = lab.tree("project");
        for code in [
            "echo x > .git/hooks/pre-commit",
            "echo x > .husky/pre-commit",
            "echo x > app/.git/hooks/pre-commit",
            "mv .git git",
            "mv app deeper",
            "mv notes other",
            "cat app/.env || rm app/.env || ln app/.env plain",
            "echo x > .claude/settings.json",
            "echo x >> .agents/skills/a/do.sh",
            "rm .claude/skills/a",
            "echo x >> skillhold.lock",
            "rm skillhold.toml",
            "echo x > skillhold.policy.toml",
            "echo x >> CLAUDE.md",
            "rm CLAUDE.md",
            "echo x > .mcp.json",
            "echo x > .MCP.json",
            "echo x > app/../opencode.json",
            "mkdir .codex",
            "mkdir .venv",
            "ln -s app .cursor",
            "ln app/../notes/rules.md AGENTS.md",
            "mkdir made; mv made .gemini; e=$?; rmdir made; exit $e",
            "ln -s $PWD/.mcp.json /tmp/link; echo x > /tmp/link",
            "echo x > /proc/self/cwd/.mcp.json",
            "python3 -c 'import os; os.mknod(\".mcp.json\")'",
            "echo x > ../home/new",
        ] {
            lab.sh(code).fails();
            assert_eq!(lab.tree("project"), before, "{code}");
        }
        lab.sh("echo x > .mcp.json").says("no grant lets a script change .mcp.json");
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn changing_a_path_under_the_call_gains_nothing() {
    let lab = Lab::new();
    lab.grant("filesystem.project.write");
    let race = "import ctypes, threading
path, libc = ctypes.create_string_buffer(32), ctypes.CDLL(None)
def flip():
    while True:
        for name in (b'/skillhold/tmp/x\\0', b'.mcp.json\\0', b'plain\\0'): ctypes.memmove(path, name, len(name))
threading.Thread(target=flip, daemon=True).start()
sys.setswitchinterval(1e-6)
for _ in range(5000): libc.close(libc.open(path, os.O_CREAT, 0o600))";
    lab.py(race).exits(125).says("change .mcp.json");
    assert!(lab.exists("project/plain") && !lab.exists("project/.mcp.json"));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn skillholds_own_folder_is_closed_even_inside_the_project() {
    let lab = Lab::empty(Lab::own_user());
    lab.link("home/.config/skillhold", lab.path("project/config"));
    lab.link("home/.local/share/skillhold", lab.path("project/data"));
    ["project/config/keep", "project/data/keep"].iter().for_each(|path| lab.write(path, ""));
    lab.install(&crate::world::skill("a"), "");
    lab.grant("filesystem.project.write");
    for code in [
        "echo >> config/policy.toml",
        "mkdir config/permissions",
        "mv config other",
        "cat data/ledger.db",
        "touch data/new",
    ] {
        lab.sh(code).fails();
    }
    lab.sh("touch new").exits(0);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn what_gits_configuration_includes_or_runs_stays_as_it_is() {
    let lab = Lab::new();
    lab.outside("sh", "git init -q && git config include.path ../shared.conf").exits(0);
    lab.write("project/shared.conf", "[Core] HooksPath = \"my hooks\" ; a comment\n\tfsmonitor = tools/watch\n");
    lab.write("project/my hooks/pre-push", "");
    lab.write("project/tools/watch", "");
    lab.grant("filesystem.project.write");
    for code in ["echo >> shared.conf", "echo > 'my hooks/pre-commit'", "echo > tools/watch"] {
        lab.sh(code).fails();
    }
    lab.sh("echo > tools/other").exits(0);
}
