//! Scripts with inline dependencies, with the real uv and a package index on loopback.

use super::Lab;
use crate::real::folder;
use crate::server::Server;
use crate::world::Run;

const METADATA: &str = "# /// script\n# dependencies = [\"greeting\"]\n# ///\nimport greeting\nprint(greeting.WORD)\n";
const WHEEL: &str = "greeting-1.0-py3-none-any.whl";

fn index(lab: &Lab) -> Server {
    lab.write("wheel/greeting.py", "WORD = 'installed'");
    lab.write("wheel/greeting-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n");
    lab.write("wheel/greeting-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    lab.write("wheel/greeting-1.0.dist-info/RECORD", "");
    lab.tool("sh", &["-c", &format!("cd wheel && zip -qr ../{WHEEL} .")]);
    let wheel = fs_err::read(lab.path(WHEEL)).unwrap();
    Server::start(move |asked| match asked.path.ends_with(WHEEL) {
        true => (200, "application/zip", wheel.clone()),
        false => (200, "text/html", format!("<a href=\"/{WHEEL}\">{WHEEL}</a>").into()),
    })
}

#[test]
#[ignore = "run by scripts/test-real"]
fn packages_come_from_the_index_once_and_then_from_the_skills_own_cache() {
    let lab = Lab::new();
    lab.write("kit/a/plain.py", METADATA);
    lab.write("kit/a/shebang", format!("#!/usr/bin/env -S uv run --script\n{METADATA}"));
    lab.write("kit/a/calls.sh", "uv run $(dirname $0)/plain.py");
    lab.run("update -y").exits(0);
    let index = index(&lab);
    let path = format!("/usr/bin:/bin:{}", folder("SKILLHOLD_TEST_TOOLS").join("bin").display());
    let run = |script: &str| {
        Run::of(lab.skillhold(&format!("run a {script}")).env("PATH", &path).env("UV_DEFAULT_INDEX", &index.url))
    };
    let permission = format!("network.connect:{}", index.url.trim_start_matches("http://"));
    run("plain.py").fails().says(&format!("skillhold permit grant a {permission}"));
    assert!(index.asked.lock().unwrap().is_empty());
    for script in ["plain.py", "shebang", "calls.sh"] {
        lab.grant(&format!("{permission} --once"));
        assert_eq!(run(script).exits(0).stdout, "installed\n");
        let requests = index.asked.lock().unwrap().len();
        let again = run(script).exits(0);
        assert!(again.stdout == "installed\n" && !again.stderr.contains("withheld"), "{again:#?}");
        assert_eq!(index.asked.lock().unwrap().len(), requests);
    }
}
