//! Each kind of source gives its text, and where that stands.

use skillhold_store::{File, archive};

use super::*;

fn cut(name: &str, bytes: impl AsRef<[u8]>) -> Result<Vec<String>> {
    let (passages, unit) = passages(name, bytes.as_ref())?;
    Ok(chunks::of(passages, unit).into_iter().map(|chunk| format!("{}: {}", chunk.location, chunk.text)).collect())
}

#[test]
fn markdown_is_read_as_a_reader_sees_it() {
    let text = "---\ntitle: x\n---\n# One\n\nSee *this*[^1] [page](https://x.example).\n\n\
                - a\n- b\n\nTwo\n---\n\n```\n# code\n```\n";
    let expected = ["One, lines 6-9: See this page.\n\na\n\nb", "One > Two, lines 14-16: # code"];
    assert_eq!(cut("a.MD", text).unwrap(), expected);
    assert_eq!(cut("a.md", text.replace(' ', "\u{a0}")).unwrap(), expected);
    assert_eq!(cut("a.md", format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap(), expected);
}

#[test]
fn plain_text_has_its_chapters_in_english_and_chinese() {
    let text = "Chapter 1: Rain\nIt *rained*\nall day.\n\n第二章 雪\n\n下雪了。\n";
    assert_eq!(
        cut("a.txt", text).unwrap(),
        ["Chapter 1: Rain, lines 2-3: It *rained* all day.", "第二章 雪, line 7: 下雪了。"]
    );
}

#[test]
fn subtitles_of_each_format_say_the_same() {
    for text in [
        "1\n00:00:01,000 --> 00:00:02,500\n<i>Salt &amp; pepper</i>\n\n\
         2\n01:00:03,000 --> 01:00:04,000\n{\\an8}if 1 < 2,\n3\n",
        "WEBVTT\n\nNOTE by a tool\nnot said\n\n\
         intro\n00:01.000 --> 00:02.500 align:start\n<v Al>Salt<00:01.500> &amp; pepper\n\n\
         01:00:03.000 --> 01:00:04.000\nSalt &amp; pepper\nif 1 &lt; 2, 3\n",
        "[Script Info]\n[Events]\nDialogue: 0,0:00:01.00,0:00:02.50,Default,,0,0,0,,{\\i1}Salt & pepper\n\
         Dialogue: 0,1:00:03.00,1:00:04.00,Default,,0,0,0,,if 1 < 2,\\N3\n",
    ] {
        assert_eq!(cut("talk.txt", text).unwrap(), ["00:00:01-01:00:04: Salt & pepper if 1 < 2, 3"], "{text}");
    }
}

fn epub(more: &[(&str, &str)]) -> Vec<u8> {
    let package = r#"<opf:package><opf:manifest>
                     <opf:item id="b" href="t/b%20c.xhtml"/><opf:item href="t/a.xhtml" id="a"/></opf:manifest>
                     <opf:spine><opf:itemref idref="a"/><opf:itemref idref="b"/></opf:spine></opf:package>"#;
    let files = [
        ("META-INF/container.xml", r#"<container><rootfiles><rootfile full-path="o/p.opf"/></rootfiles></container>"#),
        ("o/p.opf", package),
        ("o/t/b c.xhtml", "<body><div>Last &#8212; <ruby>漢<rt>kan</rt></ruby></div></body>"),
        (
            "o/t/a.xhtml",
            "<html><head><title>No</title></head><body><h1>First <i>part</i></h1>\
             <p>One&nbsp;&amp; t<b>w</b>o<a epub:type='noteref'>1</a><br>three<sup><a>2</a></sup><p>R&D</p>",
        ),
    ];
    let files = Vec::from_iter(files.iter().chain(more).map(|(path, text)| (path.to_string(), File::plain(*text))));
    archive::zip(files.iter().map(|(path, file)| (path.clone(), file))).unwrap()
}

#[test]
fn an_epub_is_read_in_the_order_of_its_spine() {
    let expected = ["First part, paragraphs 1-2: One & two three\n\nR&D", "b c.xhtml, paragraph 1: Last — 漢"];
    assert_eq!(cut("book", epub(&[])).unwrap(), expected);
}

#[test]
fn what_cannot_be_read_says_why() {
    let locked = epub(&[("META-INF/encryption.xml", r#"<e><enc:CipherReference URI="o/t/a.xhtml"/></e>"#)]);
    let other = archive::zip([("a.txt".to_owned(), &File::plain(""))]).unwrap();
    for (bytes, cause) in [
        (&locked[..], "encrypted"),
        (&other, "no META-INF"),
        (&locked[..200], "not an EPUB"),
        (b"%PDF-1.7", "not Markdown"),
    ] {
        assert!(cut("x", bytes).unwrap_err().message.contains(cause), "{cause}");
    }
}
