//! A refused write never looks like success, and a denial names the permission that was missed.

use std::path::Path;

use super::{Lab, is_basic};
use crate::world::{Run, strings};

/// What `code` went without, and the paths that it did not write.
fn missed(lab: &Lab, code: &str, exit: i32) -> (Vec<String>, Vec<String>) {
    let mut command = lab.skillhold("run a do.sh --json --");
    let data = Run::of(command.arg(lab.fill(code))).exits(exit).json()["data"].take();
    (strings(&data["withheld"], "/permission"), strings(&data["unwritten"], ""))
}

#[test]
#[ignore = "run by scripts/test-real"]
fn each_way_of_writing_is_named_though_the_script_hides_the_error() {
    for lab in Lab::both() {
        ["project/sheet", "project/folder/inner"].iter().for_each(|path| lab.write(path, "0"));
        let before = lab.tree("project");
        for (code, path) in [
            ("echo 42 > sheet", "sheet"),
            ("echo 42 >> sheet", "sheet"),
            ("cd folder; echo 42 > new", "folder/new"),
            ("rm sheet", "sheet"),
            ("mkdir made", "made"),
            ("ln -s sheet link", "link"),
            ("chmod 600 sheet", "sheet"),
            ("chmod 700 folder", "folder"),
            ("touch -d 2001-01-01 sheet", "sheet"),
            ("python3 -c 'import os; os.truncate(\"sheet\", 0)'", "sheet"),
        ] {
            let (withheld, unwritten) = missed(&lab, &format!("({code}) 2> /dev/null; echo success"), 125);
            assert_eq!((withheld, unwritten), (vec!["filesystem.project.write".into()], vec![path.into()]), "{code}");
        }
        assert!(lab.tree("project") == before);
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn what_loses_nobodys_work_is_no_refusal() {
    let lab = Lab::new();
    lab.write("project/module.py", "");
    lab.write("home/.config/libreoffice/stale", "");
    lab.commit("project");
    lab.tool("touch", &["-d", "2001-01-01", "project/module.py"]);
    for code in [
        "git status && git diff",
        "env -u PYTHONDONTWRITEBYTECODE python3 -c 'import module'",
        "mkdir -p . .agents; rm -f nonesuch ROOT/nonesuch",
        "mkdir -p ~/.config/libreoffice && touch ~/.config/libreoffice/settings",
        "unlink ~/.config/libreoffice/stale; true",
        "touch /var/cache/fontconfig/x; true",
    ] {
        assert_eq!(missed(&lab, code, 0), (vec![], vec![]), "{code}");
    }
    assert_eq!(missed(&lab, "git rm -q --cached module.py; true", 125).1, [".git/index.lock"]);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_write_outside_the_project_is_named_with_the_narrowest_grant_which_then_works() {
    for lab in Lab::both() {
        lab.write("elsewhere/old", "");
        for (code, scope, file) in [
            ("mkdir -p ~/.weather; echo x > ~/.weather/state.json", "home/.weather", "home/.weather/state.json"),
            ("echo x > ROOT/elsewhere/old", "elsewhere/old", "elsewhere/old"),
            ("echo x > ROOT/elsewhere/new.txt", "elsewhere", "elsewhere/new.txt"),
        ] {
            let code = format!("({code}) 2> /dev/null; true");
            let permission = lab.fill(&format!("filesystem.home.write:ROOT/{scope}"));
            assert_eq!(missed(&lab, &code, 125).0, [permission.as_str()]);
            lab.grant(&permission);
            lab.sh(&code).exits(0);
            assert_eq!(lab.read(file), "x\n");
        }
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_grant_that_would_reach_the_policy_or_the_projects_locks_opens_nothing() {
    let lab = Lab::new();
    for (scope, file) in [("~", "home/.profile"), ("~/.config", "home/.config/x"), (".claude", "project/.claude/x")] {
        lab.grant(&format!("filesystem.home.write:{scope}"));
        lab.sh(&format!("echo x > ROOT/{file}")).fails().says("is not opened for writing");
        assert!(!lab.exists(file));
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_script_that_waits_for_ever_after_a_refused_write_is_ended() {
    let lab = Lab::new();
    lab.set_rules(&["filesystem.project.write deny"]);
    lab.sh("echo x > result; sleep 600")
        .exits(125)
        .says("was ended, since it could not write")
        .says("not written: result");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_denial_names_one_permission_and_a_failure_of_its_own_none() {
    let lab = Lab::new();
    ["project/.env", "home/notes/today.txt", "home/.gitconfig"].iter().for_each(|path| lab.write(path, "# CANARY"));
    let notes = lab.fill("filesystem.home.read:ROOT/home/notes/today.txt");
    for (code, expected) in [
        ("cat .env", vec!["identity.secrets.read"]),
        ("cat ~/notes/today.txt", vec![&notes]),
        ("git --version; git config user.name", vec![]),
    ] {
        assert_eq!(missed(&lab, code, 1).0, expected, "{code}");
    }
    let said = lab.sh("exit 3").exits(3).stderr;
    assert!(said.contains("permit explain a") && !said.contains("network.connect"), "{said}");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn output_in_tmp_arrives_where_it_was_asked_for_and_the_next_run_works_on_it() {
    for lab in Lab::both() {
        let folder = format!("/tmp/{}", lab.unique_name());
        let with_folder = |code: &str| Run::of(lab.script("sh", code).arg(&folder));
        with_folder("mkdir $1 && echo one > $1/page").exits(0);
        with_folder("cat $1/page > $1/copy && echo two >> $1/copy").exits(0);
        assert_eq!(fs_err::read_to_string(format!("{folder}/copy")).unwrap(), "one\ntwo\n");
        fs_err::remove_dir_all(&folder).unwrap();

        // Nobody asked for this one, and other programs might trust it there.
        let unasked = lab.sh(&format!("echo shot > {folder}.png")).exits(0);
        let file = format!("{folder}.png");
        assert!(!Path::new(&file).exists());
        assert_eq!(fs_err::read_to_string(unasked.rescued().join(lab.unique_name() + ".png")).unwrap(), "shot\n");
        unasked.clear_rescued();
        lab.grant("filesystem.project.write");
        for text in ["first", "second"] {
            lab.sh(&format!("echo {text} > {file}")).exits(0);
            assert_eq!(fs_err::read_to_string(&file).unwrap().trim(), text);
        }
        fs_err::remove_file(&file).unwrap();
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn what_another_program_has_in_tmp_is_neither_read_nor_replaced() {
    let lab = Lab::new();
    let file = format!("/tmp/{}", lab.unique_name());
    fs_err::write(&file, "CANARY").unwrap();
    let with_file = |code: &str| Run::of(lab.script("sh", code).arg(&file));
    with_file("cat $1").fails().says(&format!("filesystem.home.read:{file}"));
    let written = with_file("echo x > $1; true").exits(125).says(&format!("filesystem.home.write:{file}"));
    if !is_basic() {
        written.clear_rescued();
    }
    assert_eq!(fs_err::read_to_string(&file).unwrap(), "CANARY");
    fs_err::remove_file(&file).unwrap();
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_skill_goes_on_with_its_own_files_in_tmp() {
    let lab = Lab::new();
    lab.grant("filesystem.project.write");
    let file = format!("/tmp/{}", lab.unique_name());
    for word in ["one", "two"] {
        lab.sh(&format!("echo {word} >> {file}")).exits(0);
    }
    assert_eq!(fs_err::read_to_string(&file).unwrap(), "one\ntwo\n");
    lab.sh(&format!("rm {file}; mkdir {file}; echo x > {file}/stale")).exits(0);
    lab.sh(&format!("rm -r {file}; mkdir {file}; echo x > {file}/fresh")).exits(0);
    assert_eq!(lab.tool("ls", &[&file]).trim(), "fresh");
    lab.sh(&format!("rm -r {file}")).exits(0);
    assert!(!Path::new(&file).exists());
}

#[test]
#[ignore = "run by scripts/test-real"]
fn output_in_tmpdir_is_where_the_script_says_and_an_empty_tmpdir_goes() {
    let lab = Lab::new();
    let said = lab.sh("f=$(mktemp); echo report > $f; echo $f").exits(0).stdout;
    let file = Path::new(said.trim());
    assert_eq!(fs_err::read_to_string(file).unwrap(), "report\n");
    fs_err::remove_dir_all(file.parent().unwrap()).unwrap();
    let folder = lab.sh("mktemp -d > /dev/null; echo $TMPDIR").exits(0).stdout;
    crate::world::eventually(|| !Path::new(folder.trim()).exists());
}

#[test]
#[ignore = "run by scripts/test-real"]
fn what_a_script_misses_in_the_real_home_folder_is_named_though_it_goes_on() {
    let lab = Lab::new();
    lab.write("home/.config/kit/settings.json", "");
    let file = lab.fill("ROOT/home/.config/kit/settings.json");
    let reading = missed(&lab, "cat ~/.config/kit/settings.json || echo default", 0);
    assert_eq!(reading.0, [format!("filesystem.home.read:{file}")]);
    let removing = missed(&lab, "unlink ~/.config/kit/settings.json; true", 125);
    assert_eq!(removing.0, [format!("filesystem.home.write:{file}")]);

    lab.grant("filesystem.home.write:~/.config/kit");
    assert_eq!(missed(&lab, "rm -rf ~/.config/kit; true", 125), (vec![], vec!["~/.config/kit".into()]));
    if !is_basic() {
        lab.write("home/.config/kit/settings.json", "");
        assert_eq!(lab.sh("find ~/.config/kit -type f").exits(0).stdout.trim(), file);
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_program_that_it_has_just_made_starts_or_the_cause_is_named() {
    let lab = Lab::new();
    lab.write("project/.env", "");
    lab.grant("filesystem.project.write");
    let build = "rm -f made; cp /bin/true made && ./made";
    if is_basic() {
        lab.sh(build).exits(126).says("cannot start made").says("permit grant a identity.secrets.read");
        lab.grant("identity.secrets.read");
    }
    lab.sh(build).exits(0);
}
