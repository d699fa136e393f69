//! Public repositories, from the clones in `SKILLHOLD_TEST_REPOS`.

use crate::world::{Run, World, strings};

#[test]
#[ignore = "run by scripts/test-real"]
fn all_of_two_public_repositories_install_from_git() {
    let world = World::new();
    let mut total = 0;
    for name in ["anthropics/skills", "obra/superpowers"] {
        let clone = super::folder("SKILLHOLD_TEST_REPOS").join(name).display().to_string();
        world.tool("git", &["clone", "-q", &clone, name]);
        let mut add = world.command("add -y --json");
        let report = Run::of(add.arg(format!("file://{clone}")).args(["-a", "claude", "codex"])).exits(0).json();
        let steps = &report["plan"]["steps"];
        for (skill, path) in strings(steps, "/name").iter().zip(strings(steps, "/path")) {
            for host in [".claude", ".agents"] {
                assert!(world.tree(&format!("project/{host}/skills/{skill}")) == world.tree(&format!("{name}/{path}")));
            }
        }
        total += world.git(name, "ls-files *SKILL.md").lines().count();
    }
    assert_eq!(world.listed().len(), total);
    world.run("status").exits(0);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn published_scripts_do_the_same_inside_the_sandbox_with_only_the_grants_that_they_need() {
    const WRITE: &str = "filesystem.project.write";
    let world = World::new();
    let venv = super::folder("SKILLHOLD_TEST_TOOLS").join("python");
    let clone = super::folder("SKILLHOLD_TEST_REPOS").join("anthropics/skills");
    world.run(&format!("add {} -a codex -y", clone.display())).exits(0);
    world.set_rules(&["policy.grant.change allow"]);
    Run::of(world.program(venv.join("bin/python")).args(["-c", include_str!("form.py")])).exits(0);
    world.write("project/values.json", r#"[{"field_id": "city", "page": 1, "value": "Oslo"}]"#);
    let boxes = r#"{"description": "City", "page_number": 1,
                    "label_bounding_box": [0, 0, 9, 9], "entry_bounding_box": [5, 5, 20, 20]}"#;
    world.write("project/boxes.json", format!(r#"{{"form_fields": [{boxes}]}}"#));
    world.copy("project/form.pdf", "home/form.pdf");
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let served = format!(
        "--server|exec python -m http.server -b 127.0.0.1 {port}|--port|{port}|--|\
         curl|-sf|http://127.0.0.1:{port}/values.json"
    );
    world.copy("project", "before");

    for (skill, script, arguments, needs, sign) in [
        ("pdf", "scripts/check_fillable_fields.py", "form.pdf", "", "has fillable"),
        (
            "pdf",
            "scripts/check_fillable_fields.py",
            "../home/form.pdf",
            "filesystem.home.read:~/form.pdf",
            "has fillable",
        ),
        ("pdf", "scripts/check_bounding_boxes.py", "boxes.json", "", "intersection"),
        ("pdf", "scripts/extract_form_field_info.py", "form.pdf|fields.json", WRITE, "Wrote 1 fields"),
        ("pdf", "scripts/fill_fillable_fields.py", "form.pdf|values.json|filled.pdf", WRITE, ""),
        ("docx", "scripts/office/unpack.py", "letter.docx|letter", WRITE, "merged 1 runs"),
        ("skill-creator", "scripts/quick_validate.py", ".agents/skills/pdf", "", "valid"),
        ("skill-creator", "scripts/package_skill.py", ".agents/skills/brand-guidelines|dist", WRITE, "Successfully"),
        ("webapp-testing", "scripts/with_server.py", &served, "", "Oslo"),
    ] {
        let outcome = |mut command: std::process::Command| {
            command
                .args(arguments.split('|'))
                .env("VIRTUAL_ENV", &venv)
                .env("PATH", format!("{}/bin:/usr/bin:/bin", venv.display()));
            let run = Run::of(command.env("PYTHONUNBUFFERED", "1"));
            let files = world.tree("project");
            world.copy("before", "project");
            (run, files)
        };
        let folder = world.path(&format!("project/.agents/skills/{skill}"));
        let mut bare = world.program(venv.join("bin/python"));
        bare.arg("-B").arg(folder.join(script)).env("PYTHONPATH", folder);
        let (outside, expected) = outcome(bare);
        let inside = || outcome(world.command(&format!("run {skill} {script} --")));
        if !needs.is_empty() {
            assert_ne!(inside().0.says(needs.split(':').next().unwrap()).code, Some(0), "{script}");
            world.run(&format!("permit grant {skill} {needs} --once")).exits(0);
        }
        let (inside, files) = inside();
        let outside = outside.exits(0).says(sign);
        assert_eq!(
            (inside.code, inside.stdout, inside.stderr),
            (outside.code, outside.stdout, outside.stderr),
            "{script}"
        );
        assert!(files == expected && (files != world.tree("before")) == (needs == WRITE), "{script}");
    }
}
