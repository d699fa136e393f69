//! Archives by path and by URL.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;

use crate::world::{Node, World, skill};

/// A zip of `(name, bytes, mode)` entries, in which mode 0 makes a link.
pub(crate) fn zip(entries: &[(&str, &str, u32)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes, mode) in entries {
        if *mode == 0 {
            zip.add_symlink(name, bytes, SimpleFileOptions::default()).unwrap();
        } else {
            zip.start_file(name, SimpleFileOptions::default().unix_permissions(*mode)).unwrap();
            zip.write_all(bytes.as_bytes()).unwrap();
        }
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn zips_from_every_system_read_alike() {
    let world = World::new();
    let entries = [
        ("kit\\a\\SKILL.md", &*skill("a"), 0o644),
        ("kit/a/run.sh", "run", 0o755),
        ("kit/a/天气.md", "../shared.md", 0),
        ("kit/shared.md", "shared", 0o644),
        ("__MACOSX/kit/a/._SKILL.md", "finder", 0o644),
    ];
    world.write("download", zip(&entries));
    world.run("add ../download -a codex -y").exits(0);
    let tree = world.tree("project/.agents/skills/a");
    assert_eq!(tree.keys().collect::<Vec<_>>(), ["SKILL.md", "run.sh", "天气.md"]);
    assert!(matches!(tree["run.sh"], Node::File(_, mode) if mode & 0o100 != 0));
    assert_eq!(world.read("project/.agents/skills/a/天气.md"), "shared");
}

#[test]
fn a_url_is_locked_by_content() {
    let world = World::with_kit(&["a", "b"]);
    fs_err::hard_link(world.path("kit/skills/a/SKILL.md"), world.path("kit/skills/a/twin.md")).unwrap();
    world.write("site/SKILL.md", skill("lone"));
    world.tool("tar", &["cf", "site/kit.tar", "kit"]);
    let server = world.serve("site");
    world.run(&format!("add {}/kit.tar//skills/a -a codex -y", server.url)).exits(0);
    world.run(&format!("add {}/SKILL.md?token=1 -y", server.url)).exits(0).says("a secret in the URL is not stored");
    world.run(&format!("add {}/kit.tar#v1 -y", server.url)).exits(2).says("only a git repository");
    assert_eq!(world.listed(), ["a", "lone"]);
    assert_eq!(world.tree("project/.agents/skills/a"), world.tree("kit/skills/a"));

    world.copy("project", "clone");
    world.remove("clone/.agents");
    world.edit("kit/skills/a/SKILL.md", "first", "swapped");
    world.tool("tar", &["cf", "site/kit.tar", "kit"]);
    world.teammate("sync --locked -y").exits(1).says("has other bytes");
    assert!(!world.exists("clone/.agents/skills/a") && world.exists("clone/.agents/skills/lone"));
}

#[test]
fn what_is_no_whole_archive_is_refused() {
    let world = World::with_kit(&["a"]);
    world.tool("tar", &["czf", "kit.tgz", "kit"]);
    let whole = fs_err::read(world.path("kit.tgz")).unwrap();
    let zipped = zip(&[("a/SKILL.md", &skill("a"), 0o644)]);
    world.write("site/cut.tgz", &whole[..whole.len() - 6]);
    world.write("site/cut.zip", &zipped[..zipped.len() / 2]);
    world.write("site/login.zip", "<html>Sign in</html>");
    let server = world.serve("site");
    let add = |name: &str| world.run(&format!("add {}/{name} -a codex -y", server.url));

    add("cut.tgz").exits(2).says("the archive cannot be read");
    add("cut.zip").exits(2).says("the archive cannot be read");
    add("login.zip").exits(2).says("no zip or tar archive");
    add("absent.zip").exits(2).says("404");
    add("busy.zip").exits(5).says("503");
    assert_eq!(server.asked.lock().unwrap().iter().filter(|path| path.contains("busy")).count(), 3);
    assert!(world.tree("project").is_empty());
}

#[test]
fn a_tar_that_is_cut_between_two_entries_is_refused() {
    let world = World::with_kit(&["a"]);
    world.write("kit/skills/a/run.sh", "run");
    world.tool("tar", &["-C", "kit/skills", "--format=ustar", "-cf", "whole.tar", "a/SKILL.md", "a/run.sh"]);
    let whole = fs_err::read(world.path("whole.tar")).unwrap();
    let add = |name: &str| world.run(&format!("add ../{name} -a codex -y"));

    world.write("cut.tar", &whole[..1024]);
    add("cut.tar").exits(2).says("it was cut short");
    // The compressor has its whole input, and sees nothing wrong.
    world.tool("gzip", &["cut.tar"]);
    add("cut.tar.gz").exits(2).says("it was cut short");
    world.write("wiped.tar", [&whole[..1024], &[0; 512], &whole[1536..]].concat());
    add("wiped.tar").exits(2).says("one of its headers is blank");
    assert!(world.tree("project").is_empty());

    world.write("short-marker.tar", &whole[..2560]);
    add("short-marker.tar").exits(0);
    assert_eq!(world.tree("project/.agents/skills"), world.tree("kit/skills"));
}

#[test]
fn a_cut_zip_is_not_taken_for_a_zip_inside_it() {
    let world = World::with_kit(&["a"]);
    world.write("kit/skills/a/sample.zip", zip(&[("sample/SKILL.md", &skill("sample"), 0o644)]));
    world.write("kit/skills/a/z.md", "z".repeat(1000));
    world.run("pack ../kit -o ../whole.zip").exits(0);
    let whole = fs_err::read(world.path("whole.zip")).unwrap();
    world.write("cut.zip", &whole[..whole.len() - 600]);
    world.run("add ../cut.zip -a codex -y").exits(2).says("the archive cannot be read");
}
