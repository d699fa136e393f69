//! The scripts of anthropics/skills and obra/superpowers, with real LibreOffice, in a project under `/tmp`.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;

use super::{Lab, is_basic};
use crate::real::folder;
use crate::world::{Run, World};

const WRITE: &str = "filesystem.project.write";
const LISTEN: &str = "network.listen";
const DOCUMENTS: &str = include_str!("documents.py");

fn venv() -> PathBuf {
    folder("SKILLHOLD_TEST_TOOLS").join("python")
}

fn with_packages(mut command: Command) -> Command {
    let tools = folder("SKILLHOLD_TEST_TOOLS");
    let path = format!("{}/bin:/usr/bin:/bin:{}/bin", venv().display(), tools.display());
    command.env("VIRTUAL_ENV", venv()).env("PATH", path).env("PYTHONUNBUFFERED", "1");
    command
}

fn lab_with(repository: &str) -> Lab {
    let lab =
        Lab::within(World::at(&tempfile::tempdir_in("/tmp").unwrap().path().with_extension("world")), Lab::own_user());
    let clone = folder("SKILLHOLD_TEST_REPOS").join(repository);
    lab.run(&format!("add {} -a codex -y", clone.display())).exits(0);
    lab.set_rules(&["policy.grant.change allow"]);
    lab
}

fn python(lab: &Lab) -> Command {
    let mut python = with_packages(lab.program(venv().join("bin/python")));
    python.arg("-B");
    python
}

/// Leaves out the id that a new comment draws at random.
fn steady(output: &str) -> Vec<&str> {
    output.split(' ').filter(|word| !word.starts_with("(para_id=")).collect()
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn write_inputs(lab: &Lab) {
    Run::of(python(lab).args(["-c", DOCUMENTS])).exits(0);
    lab.write("project/values.json", r#"[{"field_id": "city", "page": 1, "value": "Oslo"}]"#);
    let boxes = r#"{"pages": [{"page_number": 1, "pdf_width": 200, "pdf_height": 200}], "form_fields": [{
        "description": "City", "page_number": 1, "entry_text": {"text": "Oslo"},
        "label_bounding_box": [0, 0, 9, 9], "entry_bounding_box": [5, 5, 90, 40]}]}"#;
    lab.write("project/boxes.json", boxes);
    let run = "project/results/eval-1/with_skill/run-1";
    lab.write(&format!("{run}/grading.json"), r#"{"summary": {"pass_rate": 1, "passed": 1, "total": 1}}"#);
    lab.write(&format!("{run}/outputs/answer.txt"), "answer");
    lab.write("project/loop.json", r#"{"history": [{"iteration": 1, "description": "Merges", "results": []}]}"#);
    lab.copy("project/form.pdf", "home/form.pdf");
}

/// Each step works on what the steps before it left.
#[test]
#[ignore = "run by scripts/test-real"]
fn the_scripts_of_anthropics_skills_do_the_same_inside_or_name_the_one_grant_that_they_lack() {
    let lab = lab_with("anthropics/skills");
    write_inputs(&lab);
    let port = free_port();
    let served = format!(
        "--server|exec python -m http.server -b 127.0.0.1 {port}|--port|{port}|--|curl|-sf|http://127.0.0.1:{port}/values.json"
    );
    let at_home = lab.fill("filesystem.home.read:ROOT/home/form.pdf");
    #[rustfmt::skip]
    let steps = [
        ("pdf", "scripts/check_fillable_fields.py", "form.pdf", "", "has fillable"),
        ("pdf", "scripts/check_fillable_fields.py", "../home/form.pdf", &at_home, "has fillable"),
        ("pdf", "scripts/check_bounding_boxes.py", "boxes.json", "", "intersection"),
        ("pdf", "scripts/extract_form_field_info.py", "form.pdf|fields.json", WRITE, "Wrote 1 fields"),
        ("pdf", "scripts/extract_form_structure.py", "form.pdf|structure.json", WRITE, "1 pages"),
        ("pdf", "scripts/fill_fillable_fields.py", "form.pdf|values.json|filled.pdf", WRITE, ""),
        ("pdf", "scripts/fill_pdf_form_with_annotations.py", "form.pdf|boxes.json|noted.pdf", WRITE, "Added 1"),
        ("pdf", "scripts/convert_pdf_to_images.py", "filled.pdf|.", WRITE, "Converted 1"),
        ("pdf", "scripts/create_validation_image.py", "1|boxes.json|page_1.png|boxes.png", WRITE, "2 bounding"),
        ("docx", "scripts/office/unpack.py", "letter.docx|letter", WRITE, "merged 1 runs"),
        ("docx", "scripts/comment.py", "letter|0|Text", WRITE, "Added comment"),
        ("docx", "scripts/office/pack.py", "letter|packed.docx|--validate|false", WRITE, "Successfully"),
        ("docx", "scripts/office/validate.py", "letter.docx|--original|letter.docx", "", "PASSED"),
        ("docx", "scripts/accept_changes.py", "letter.docx|accepted.docx", WRITE, "Successfully"),
        ("docx", "scripts/office/soffice.py", "--headless|--convert-to|pdf|letter.docx", WRITE, "letter.pdf"),
        ("xlsx", "scripts/recalc.py", "sheet.xlsx", WRITE, "success"),
        ("pptx", "scripts/office/unpack.py", "deck.pptx|deck", WRITE, "Unpacked"),
        ("pptx", "scripts/add_slide.py", "deck|slide1.xml", WRITE, "slide2.xml"),
        ("pptx", "scripts/clean.py", "deck", WRITE, "Removed"),
        ("pptx", "scripts/office/pack.py", "deck|packed.pptx|--original|deck.pptx", WRITE, "Successfully"),
        ("pptx", "scripts/thumbnail.py", "deck.pptx", WRITE, "thumbnails.jpg"),
        ("skill-creator", "scripts/quick_validate.py", ".agents/skills/pdf", "", "valid"),
        ("skill-creator", "scripts/package_skill.py", ".agents/skills/brand-guidelines|dist", WRITE, "Successfully"),
        ("skill-creator", "scripts/aggregate_benchmark.py", "results|--skill-name|pdf", WRITE, "benchmark.md"),
        ("skill-creator", "scripts/generate_report.py", "loop.json", "", "<html"),
        ("skill-creator", "eval-viewer/generate_review.py", "results|--static|review.html", WRITE, "review.html"),
        ("webapp-testing", "scripts/with_server.py", &served, if is_basic() { LISTEN } else { "" }, "Oslo"),
    ];
    let describe = || Run::of(python(&lab).args(["-c", DOCUMENTS, "describe"])).exits(0).stdout;
    for (skill, script, arguments, needs, sign) in steps {
        let before = describe();
        lab.copy("project", "before");
        let own = lab.path(&format!("project/.agents/skills/{skill}"));
        let outside = Run::of(python(&lab).arg(own.join(script)).args(arguments.split('|')).env("PYTHONPATH", own));
        let outside = outside.exits(0).says(sign);
        let expected = describe();
        assert_eq!(expected != before, needs == WRITE, "{script}");
        lab.copy("before", "project");
        fs_err::remove_dir_all("/tmp/libreoffice_docx_profile").ok();

        let inside =
            || Run::of(with_packages(lab.skillhold(&format!("run {skill} {script} --"))).args(arguments.split('|')));
        if !needs.is_empty() {
            let refused = inside().fails().says(&format!("  skillhold permit grant {skill} {needs}\n"));
            assert_eq!(describe(), before, "{refused:#?}");
            lab.run(&format!("permit grant {skill} {needs} --once")).exits(0);
        }
        assert_eq!(steady(&inside().exits(0).stdout), steady(&outside.stdout), "{script}");
        assert_eq!(describe(), expected, "{script}");
    }
    assert!(describe().contains("sheet.xlsx [(6, 7, 42)]"));

    // It writes a command for Claude Code to load, which no grant allows.
    lab.write("project/queries.json", r#"[{"query": "merge these", "should_trigger": true}]"#);
    let words = "run skill-creator scripts/run_eval.py -- --eval-set queries.json --skill-path .agents/skills/pdf --runs-per-query 1";
    lab.run(&format!("permit grant skill-creator {WRITE}")).exits(0);
    Run::of(&mut with_packages(lab.skillhold(words)))
        .fails()
        .says("not written: .claude")
        .says("developer.sandbox.disable");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_server_of_superpowers_is_reached_and_shows_what_the_agent_writes() {
    let lab = lab_with("obra/superpowers");
    let start = || {
        Run::of(
            with_packages(lab.skillhold("run brainstorming scripts/start-server.sh -- --project-dir"))
                .arg(lab.path("project")),
        )
    };
    let mut started = start();
    for _ in 0..2 {
        let Some(grant) = started.stderr.lines().find_map(|line| line.strip_prefix("  skillhold permit")) else {
            break;
        };
        assert_ne!(started.code, Some(0));
        lab.run(&format!("permit{grant}")).exits(0);
        started = start();
    }
    let about = started.exits(0).json();
    fs_err::write(format!("{}/first.html", about["screen_dir"].as_str().unwrap()), "<h2>Which layout?</h2>").unwrap();
    let key = about["url"].as_str().unwrap().split_once("key=").unwrap().1;
    let page = || {
        let mut server = TcpStream::connect(format!("127.0.0.1:{}", about["port"]))?;
        write!(server, "GET / HTTP/1.0\r\nCookie: brainstorm-key-{}={key}\r\n\r\n", about["port"])?;
        let mut page = String::new();
        server.read_to_string(&mut page).map(|_| page)
    };
    assert!(page().unwrap().contains("Which layout?"), "{:?}", page());
    lab.run("run --stop brainstorming").exits(0);
    assert!(page().is_err());
}
