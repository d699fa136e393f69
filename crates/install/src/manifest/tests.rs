use skillhold_model::Code;
use skillhold_store::{File, Item};

use super::*;

fn file(bytes: impl Into<Vec<u8>>) -> Result<TextFile> {
    TextFile::of(Item::File(File::plain(bytes)), "skillhold.toml".into(), Code::BadManifest)
}

fn parse(bytes: impl Into<Vec<u8>>) -> Result<Manifest> {
    Manifest::parse(&file(bytes)?)
}

/// The text after `change` has been made to the entry `name`, which starts from `./new` if absent.
fn edited(text: &str, name: &str, change: impl FnOnce(SkillRequest) -> Option<SkillRequest>) -> String {
    let file = file(text).unwrap();
    let name = name.parse::<SkillName>().unwrap();
    let manifest = Manifest::parse(&file).unwrap();
    let fresh = parse(format!("hosts = 'codex'\nskills.'{name}' = './new'")).unwrap();
    let request = change(manifest.skills.get(&name).unwrap_or(&fresh.skills[&name]).clone());
    let mut editor = Editor::new(&manifest);
    editor.set(&name, request.as_ref());
    let Item::File(saved) = file.with_text(&editor.finish(&file).unwrap().unwrap()) else { panic!() };
    let bytes = saved.blob.read().unwrap();
    assert_eq!(parse(bytes.clone()).unwrap().skills.get(&name), request.as_ref());
    String::from_utf8(bytes).unwrap()
}

#[test]
fn every_way_of_saying_it_reads_the_same() {
    let clean = "# café\nhosts = [\"claude-code\", \"codex\"]\n[skills]\npdf = \"../kit\"\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; 8] = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into(),
        clean.replace('\n', "\r").into(),
        utf16,
        clean.trim_end().into(),
        "hosts = 'Claude, Codex'\nskills = { PDF = ' ../kit/ ' }".into(),
        "hosts = ['claude', 'codex']\n[skills.pdf]\nsource = '..\\kit'".into(),
        "version = 1\nskills.pdf = { source = '../kit', hosts = ['codex', 'Claude Code'] }".into(),
        "[skills]\npdf.source = '../kit'\npdf.hosts = ['claude', 'codex']\npdf.enabled = true".into(),
    ];
    for bytes in variants {
        assert_eq!(parse(bytes.clone()).unwrap().skills, parse(clean).unwrap().skills, "{bytes:?}");
    }
    assert_eq!(parse(b"# caf\xE9\n".to_vec()).unwrap_err().hint.unwrap(), "save it as UTF-8");
}

#[test]
fn mistakes_are_named_with_their_line_and_fix() {
    for (text, line, words) in [
        ("\nhost = ['codex']", 2, "did you mean `hosts`?"),
        ("hosts = [\n'codex',\n'claud']", 3, "did you mean `claude`?"),
        ("[skills]\nhosts = ['codex']", 2, "move it above"),
        ("[skills]\npdf = “a/b”", 2, "straight quotes"),
        ("[skills]\npdf =\u{a0}'a/b'", 2, "no-break space"),
        ("[skills]\npdf = \"..\\kit\"", 2, "write paths with `/`"),
        ("[skills]\npdf = a/b", 2, "put text in quotes"),
        ("[skills]\npdf: 'a/b'", 2, "in place of `:`"),
        ("[skills]\n天气 = 'a/b'", 2, "in quotes"),
        ("[skills]\npdf = 'a/b'\nPDF = 'c/d'", 3, "letter case"),
        ("[skills]\n'../x' = 'a/b'", 2, "climbs out"),
        ("[skills]\npdf = { sorce = 'a/b' }", 2, "did you mean `source`?"),
        ("[skills]\npdf = { copy = true }", 2, "has no `source`"),
        ("[skills]\npdf = { source = 'a/b', copy = 'yes' }", 2, "true or false"),
        ("[skills]\npdf = 'kit'", 2, "`./skills`"),
        ("```toml\n[skills]\n```", 1, "Markdown fence"),
        ("[skills]\nnode.js = 'a/b'", 2, "needs quotes"),
        ("skills = ['pdf']", 1, "`[skills]`"),
        ("[skills]\n<<<<<<< HEAD\n", 2, "conflict markers"),
    ] {
        let error = parse(text).unwrap_err();
        assert_eq!((error.code, error.line), (Code::BadManifest, Some(line)), "{text}: {error}");
        assert!(format!("{error} {:?}", error.hint).contains(words), "{text}: {error:?}");
    }
    assert_eq!(parse("version = 2\nnovelty = 1").unwrap_err().code, Code::NewerFormat);
}

#[test]
fn comments_and_order_survive_every_edit() {
    let text = "# Ours\nhosts = ['codex'] # all of us\n\n[skills]\n# Documents\npdf = 'a/b' # pinned soon\n\
                docx = 'a/b'\n\n# Long form\n[skills.zip]\nsource = 'a/b' # why\nenabled = false # for now\n";
    let disabled = edited(text, "pdf", |old| Some(SkillRequest { enabled: false, ..old }));
    assert_eq!(disabled, text.replace("pdf = 'a/b'", "pdf = { source = \"a/b\", enabled = false }"));
    let enabled = edited(text, "zip", |old| Some(SkillRequest { enabled: true, ..old }));
    assert_eq!(enabled, text.replace("false", "true"));
    assert_eq!(edited(text, "pdf", |_| None), text.replace("pdf = 'a/b' # pinned soon\n", ""));
    assert!(edited(text, "zip", |_| None).ends_with("docx = 'a/b'\n\n# Long form\n"));
    assert_eq!(edited(text, "art", Some), text.replace("docx = 'a/b'\n", "docx = 'a/b'\nart = \"./new\"\n"));
}

#[test]
fn a_windows_file_stays_one_and_sorted_entries_stay_sorted() {
    let text = "\u{feff}hosts = ['codex']\r\n[skills]\r\na = 'a/b'\r\nc = 'a/b'\r\n";
    assert_eq!(edited(text, "b", Some), text.replace("c = ", "b = \"./new\"\r\nc = "));
}

#[test]
fn the_first_skill_sets_the_hosts() {
    let rest = "hosts = [\"codex\"]\n\n[skills]\n\"天气\" = \"./new\"\n";
    assert_eq!(edited("", "天气", Some), format!("version = 1\n{rest}"));
    assert_eq!(edited("# Only a note", "天气", Some), format!("# Only a note\n{rest}"));
}
