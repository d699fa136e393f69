//! The encodings of names in a zip.

use crate::world::{World, skill};

const DOS: u8 = 0;
const UNIX: u8 = 3;
const NTFS: u8 = 10;
const UTF8_FLAG: u16 = 1 << 11;
/// 指南.md
const GBK: &[u8] = b"\xd6\xb8\xc4\xcf.md";

#[derive(Default)]
struct Entry {
    name: Vec<u8>,
    content: String,
    system: u8,
    flags: u16,
    extra: Vec<u8>,
}

fn crc(bytes: &[u8]) -> [u8; 4] {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum().to_le_bytes()
}

/// Written by hand, since the library writes only UTF-8 with its flag.
fn zip(entries: &[Entry]) -> Vec<u8> {
    let short = |number: usize| u16::try_from(number).unwrap().to_le_bytes();
    let long = |number: usize| u32::try_from(number).unwrap().to_le_bytes();
    let (mut files, mut directory) = (Vec::new(), Vec::new());
    for Entry { name, content, system, flags, extra } in entries {
        let (size, sum) = (long(content.len()), crc(content.as_bytes()));
        let lengths = [short(name.len()), short(extra.len())].concat();
        let head = [&[20, 0], &flags.to_le_bytes(), &[0, 0, 0, 0, 33, 0][..], &sum, &size, &size, &lengths].concat();
        directory
            .extend([b"PK\x01\x02", &[20, *system][..], &head, &[0; 10], &long(files.len()), name, extra].concat());
        files.extend([b"PK\x03\x04", &head[..], name, extra, content.as_bytes()].concat());
    }
    let count = short(entries.len());
    let end =
        [b"PK\x05\x06", &[0; 4][..], &count, &count, &long(directory.len()), &long(files.len()), &[0; 2]].concat();
    [files, directory, end].concat()
}

fn file(name: &[u8], system: u8) -> Entry {
    Entry { name: [b"a/", name].concat(), content: "notes".into(), system, ..Entry::default() }
}

/// The Unicode Path field, which holds the checksum of the name that it stands for.
fn with_unicode_path(entry: Entry, stands_for: &[u8], name: &str) -> Entry {
    let length = u8::try_from(name.len() + 5).unwrap();
    Entry { extra: [&[0x75, 0x70, length, 0, 1][..], &crc(stands_for), name.as_bytes()].concat(), ..entry }
}

/// A world whose `kit.zip` has the skills `a` and `b`, and `entry`.
fn kit_with(entry: Entry) -> World {
    let world = World::new();
    let own = |name: &str| Entry { name: format!("{name}/SKILL.md").into(), content: skill(name), ..Entry::default() };
    world.write("kit.zip", zip(&[own("a"), own("b"), entry]));
    world
}

#[test]
fn a_name_that_is_known_to_be_utf8_is_kept() {
    let name = "指南.md";
    for entry in [
        Entry { flags: UTF8_FLAG, ..file(name.as_bytes(), DOS) },
        // As macOS writes it.
        file(name.as_bytes(), UNIX),
        with_unicode_path(file(GBK, DOS), &file(GBK, DOS).name, "a/指南.md"),
    ] {
        let world = kit_with(entry);
        world.run("add ../kit.zip -a codex -y").exits(0);
        assert_eq!(Vec::from_iter(world.tree("project/.agents/skills/a").into_keys()), ["SKILL.md", name]);
    }
}

#[test]
fn a_name_in_a_code_page_keeps_its_own_skill_out_and_no_other() {
    for entry in [
        file(GBK, DOS),
        file(GBK, UNIX),
        Entry { flags: UTF8_FLAG, ..file(GBK, DOS) },
        // 目录.md in GBK, which read as UTF-8 is Ŀ¼.md.
        file(b"\xc4\xbf\xc2\xbc.md", NTFS),
        // 表 in Shift JIS, whose second byte is a backslash.
        file(b"\x95\x5c", DOS),
        // café.md in code page 437.
        file(b"caf\x82.md", DOS),
        // A program that renamed the file has left the field behind.
        with_unicode_path(file(GBK, DOS), b"a/old.md", "a/old.md"),
    ] {
        let world = kit_with(entry);
        world.run("add ../kit.zip -a codex -y").exits(1).says("in a code page").says("again with UTF-8 names");
        assert_eq!(world.listed(), ["b"]);
    }
}

#[test]
fn a_skill_in_a_folder_with_such_a_name_is_named_as_the_problem() {
    let world = World::new();
    world.write(
        "kit.zip",
        zip(&[Entry { name: b"\xb2\xe8/SKILL.md".into(), content: skill("tea"), ..Entry::default() }]),
    );
    assert_ne!(world.run("add ../kit.zip -a codex -y").says("in a code page").code, Some(0));
    assert!(world.tree("project").is_empty());
}
