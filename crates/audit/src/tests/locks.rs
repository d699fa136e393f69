//! Yarn's and pnpm's locks, in the shapes that yarn 1 and 4 and pnpm 7, 8 and 10 write.

use super::inspected;

/// Each release as `NAME@VERSION:LINE`, the same with Windows's line ends.
fn locked(file: &str, text: &str) -> Vec<String> {
    let [plain, windows] = [text.to_owned(), text.replace('\n', "\r\n")].map(|text| {
        let read = inspected(&[(file, text.as_bytes())]);
        assert!(read.findings.is_empty(), "{:?}", read.findings);
        Vec::from_iter(read.dependencies.iter().map(|one| format!("{}@{}:{}", one.name, one.requirement, one.line)))
    });
    assert_eq!(plain, windows);
    plain
}

#[test]
fn yarn_classic_gives_the_registrys_releases_by_their_real_names() {
    let text = r#"# yarn lockfile v1

"@s/a@^1.0.0", "@s/a@^1.1.0 || ^2":
  version "1.2.0"
  resolved "https://registry.example/@s/a/-/a-1.2.0.tgz#00"
  dependencies:
    version "^9.0.0"

b@*, b@latest:
  version "2.0.0-rc.1"

"alias@npm:@s/c@3":
  version "3.0.1"

"d@https://registry.example/npm/d/-/d-4.0.0.tgz":
  version "4.0.0"
  resolved "https://registry.example/npm/d/-/d-4.0.0.tgz#00"

renamed@^1:
  version "1.0.0"
  resolved "https://registry.example/@s%2fe/-/e-5.0.0.tgz"

"folder@file:./folder":
  version "1.0.0"

fork@acme/fork#main:
  version "1.0.0"
  resolved "https://git.example/acme/fork/tar.gz/00"
"#;
    let expected = ["@s/a@1.2.0:3", "@s/c@3.0.1:12", "@s/e@5.0.0:19", "b@2.0.0-rc.1:9", "d@4.0.0:15"];
    assert_eq!(locked("yarn.lock", text), expected);
    assert_eq!(locked("yarn.lock", "# yarn lockfile v1\n\n"), [""; 0]);
}

#[test]
fn yarn_berry_gives_each_resolution_once() {
    let text = r#"__metadata:
  version: 8
"@s/a@npm:^1.0.0, @s/a@npm:^1.1.0":
  resolution: "@s/a@npm:1.2.0"
"alias@npm:b@2":
  resolution: "b@npm:2.0.0::__archiveUrl=https%3A%2F%2Fregistry.example%2Fb.tgz"
"b@patch:b@npm%3A2#optional!builtin<compat/b>":
  resolution: "b@patch:b@npm%3A2.0.0#optional!builtin<compat/b>::version=2.0.0&hash=00"
"c@https://registry.example/c/-/c-3.0.0.tgz":
  resolution: "c@https://registry.example/c/-/c-3.0.0.tgz"
"own@workspace:.":
  version: 0.0.0-use.local
  resolution: "own@workspace:."
"fork@acme/fork":
  version: 1.0.0
  resolution: "fork@https://git.example/acme/fork.git#commit=00"
"#;
    assert_eq!(locked("yarn.lock", text), ["@s/a@1.2.0:3", "b@2.0.0:5", "c@3.0.0:9"]);
}

#[test]
fn pnpm_gives_the_same_releases_in_each_format() {
    for (format, keys) in [
        ("5.4", ["/@s/a/1.2.0", "/b_c/2.0.0_@s+a@1.2.0", "/b_c/2.0.0_00", "file:folder", "git.example/acme/fork/00"]),
        ("'6.0'", ["/@s/a@1.2.0", "/b_c@2.0.0(@s/a@1.2.0)", "/b_c@2.0.0(d@1.0.0)", "file:a@1", "git.example/a/f/00"]),
        ("'9.0'", ["'@s/a@1.2.0'", "b_c@2.0.0", "e@file:e.tgz", "f@file:f", "fork@https://git.example/fork/00"]),
    ] {
        let packages = keys.map(|key| format!("  {key}:\n    resolution: {{integrity: sha512-AA==}}\n")).concat();
        let text = format!("lockfileVersion: {format}\npackages:\n{packages}");
        assert_eq!(locked("pnpm-lock.yaml", &text), ["@s/a@1.2.0:3", "b_c@2.0.0:5"], "{format}");
    }
    let document = |key| format!("---\nlockfileVersion: '9.0'\npackages:\n  {key}: {{}}\n");
    assert_eq!(locked("pnpm-lock.yaml", &["a@1.0.0", "b@2.0.0"].map(document).concat()), ["a@1.0.0:4", "b@2.0.0:8"]);
    let by_url = "lockfileVersion: '9.0'\npackages:\n  a@https://r.example/a/-/a-1.0.0.tgz:\n    \
                  resolution: {tarball: https://r.example/a/-/a-1.0.0.tgz}\n";
    assert_eq!(locked("pnpm-lock.yaml", by_url), ["a@1.0.0:3"]);
}

#[test]
fn a_lock_that_cannot_be_read_is_a_finding_with_the_cause_and_the_line() {
    for (file, text, line, cause) in [
        ("yarn.lock", "a@1:\n<<<<<<< ours\n  version \"1.0.0\"\n", 2, "git conflict markers"),
        ("yarn.lock", "a@1:\n  version \"1.0.0\"\nb@2:\n", 3, "`b@2` has no version"),
        ("yarn.lock", "\n<html>\n", 2, "no part of a yarn lock"),
        ("yarn.lock", "__metadata:\n  version: 8\na@npm:1:\n  version: 1.0.0\n", 3, "has no resolution"),
        ("pnpm-lock.yaml", "# a\nlockfileVersion: '12.0'\n", 2, "format `12.0`"),
        ("pnpm-lock.yaml", "packages: {}\n", 1, "no `lockfileVersion`"),
        ("pnpm-lock.yaml", "lockfileVersion: '9.0'\n---\na: 1\na: 2\n", 4, "not valid YAML"),
    ] {
        let findings = inspected(&[(file, text.as_bytes())]).findings;
        let [finding] = findings.as_slice() else { panic!("{text}: {findings:?}") };
        assert_eq!((finding.rule, finding.line), ("not-inspected", line), "{text}");
        assert!(finding.message.contains(cause), "{}", finding.message);
    }
}

#[test]
fn each_lock_settles_the_manifest_beside_it() {
    for lock in [
        ("yarn.lock", "a@^1:\n  version \"1.2.0\"\n"),
        ("pnpm-lock.yaml", "lockfileVersion: '9.0'\npackages:\n  a@1.2.0: {}\n"),
    ] {
        let files = [("package.json", r#"{"dependencies": {"a": "^1"}}"#), lock];
        let mut all = inspected(&files.map(|(path, text)| (path, text.as_bytes()))).dependencies;
        crate::prefer_locked(&mut all, |_, range, pin| (range, pin) == ("^1", "1.2.0"));
        assert_eq!(Vec::from_iter(all.iter().map(|one| one.file.as_str())), [lock.0]);
    }
}
