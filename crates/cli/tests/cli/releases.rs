//! What each release stored must open whole, and what it offered must still be there.
//! `scripts/keep-release` made each file in `tests/releases` with that release's binary.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::http::Served;
use crate::manual::{flags, in_repository, sections};
use crate::serve::Session;
use crate::world::World;

/// Texts for people that a release gave in JSON, and what they say now.
const REWORDED: [(&str, &str); 1] = [("project's .env files, .git/config", "project's .env files, keys, .git/config")];

pub(crate) struct Release {
    pub world: World,
    /// Each release has one path, so tests take turns.
    _turn: fs_err::File,
}

impl Release {
    /// Unpacks each in turn where it was made, since the ledger of 0.1.0 knows a project by its path.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let files = Vec::from_iter(fs_err::read_dir(in_repository("crates/cli/tests/releases")).unwrap());
        assert!(!files.is_empty());
        files.into_iter().map(|file| Self::unpack(&file.unwrap().path()))
    }

    fn unpack(archive: &Path) -> Self {
        let version = archive.file_name().unwrap().to_str().unwrap().trim_end_matches(".tar.gz");
        let turn = fs_err::File::open("/tmp").unwrap();
        let root = format!("/tmp/skillhold-release-{version}");
        turn.file().lock().unwrap();
        // A test that was killed has left it.
        fs_err::remove_dir_all(&root).ok();
        let world = World::at(&PathBuf::from(root));
        world.tool("tar", &["--extract", "--no-same-owner", "--same-permissions", "-f", archive.to_str().unwrap()]);
        Self { world, _turn: turn }
    }

    /// Asks again each question that `is_wanted`, which must be answered as it was.
    pub(crate) fn answers_as_it_did(&self, is_wanted: impl Fn(&str) -> bool) {
        let text = REWORDED.iter().fold(self.world.read("answers.jsonl"), |text, (old, new)| text.replace(old, new));
        let answers = Vec::from_iter(text.lines().map(|line| line.parse().unwrap()));
        let words = |old: &Value| old["words"].as_str().unwrap().to_owned();
        let wanted = Vec::from_iter(answers.iter().filter(|old| is_wanted(&words(old))));
        assert!(!wanted.is_empty());
        for old in wanted {
            let new = self.world.run(&format!("{} --json", words(old))).exits(old["exit"].as_i64().unwrap() as i32);
            assert_eq!(lost(&old["json"], &new.json()), None, "{}", words(old));
        }
    }

    fn json(&self, file: &str) -> Value {
        self.world.read(file).parse().unwrap()
    }
}

/// The way to something that `old` has and `new` lacks. Objects and lists may have grown.
fn lost(old: &Value, new: &Value) -> Option<String> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => old.iter().find_map(|(key, old)| {
            new.get(key).map_or(Some(" is gone".into()), |new| lost(old, new)).map(|way| format!(".{key}{way}"))
        }),
        (Value::Array(old), Value::Array(new)) => {
            let mut rest = new.iter();
            let (at, missing) = old.iter().enumerate().find(|(_, old)| !rest.any(|new| lost(old, new).is_none()))?;
            Some(format!("[{at}]{}", new.get(at).and_then(|new| lost(missing, new)).unwrap_or(" is gone".into())))
        }
        (Value::Number(old), Value::Number(new)) if old.as_f64() == new.as_f64() => None,
        _ => (old != new).then(|| format!(" was {old} and is {new}")),
    }
}

#[test]
fn only_growth_is_no_loss() {
    let old = json!({ "a": [{ "b": 1 }, 2], "c": null });
    assert_eq!(lost(&old, &json!({ "a": [0, { "b": 1, "x": 1 }, 2], "c": null, "y": 1 })), None);
    assert_eq!(lost(&old, &json!({ "a": [{ "b": 1 }, 2] })).unwrap(), ".c is gone");
    assert_eq!(lost(&old, &json!({ "a": [{ "b": 1 }], "c": null })).unwrap(), ".a[1] is gone");
    assert_eq!(lost(&old, &json!({ "a": [{ "b": "1" }, 2], "c": null })).unwrap(), ".a[0].b was 1 and is \"1\"");
}

#[test]
fn what_a_release_stored_gives_the_answers_that_it_gave() {
    for release in Release::all() {
        let before = release.world.tree("project");
        release.answers_as_it_did(|_| true);
        assert_eq!(release.world.tree("project"), before);
    }
}

#[test]
fn its_history_is_undone_and_redone_from_the_store_alone() {
    for release in Release::all() {
        let world = &release.world;
        let last = world.tree("project");
        world.remove("kit");
        world.run("gc -y").exits(0);
        world.run("undo -y").exits(0);
        assert_eq!(world.tree("project"), world.tree("before-the-update"));
        let undone = (1..).find(|_| world.run("undo -y --json").exits(0).json()["outcome"] != "applied").unwrap();
        assert!(undone > 8 && !world.exists("project/skillhold.lock"), "{undone}");
        (0..undone).for_each(|_| drop(world.run("redo -y").exits(0)));
        assert_eq!(world.tree("project"), last);

        world.run("enable paused -y").exits(0);
        assert!(world.read("project/.claude/skills/paused/SKILL.md").contains("mine"));
    }
}

#[test]
fn its_history_grants_and_tokens_follow_a_move_once_it_has_been_opened() {
    for release in Release::all() {
        let world = &release.world;
        let records = |folder| {
            let list = |words, key: &str| world.run_in(folder, words).exits(0).json()[key].as_array().unwrap().len();
            let current = world.run_in(folder, "permit list --json").json()["grants"].take();
            let current = current.as_array().unwrap().iter().filter(|grant| grant["current"] == true).count();
            [list("log --json", "operations"), list("token list --json", "tokens"), current]
        };
        let before = records("project");
        assert!(!before.contains(&0), "{before:?}");
        world.rename("project", "moved");
        assert_eq!(records("moved"), before);
    }
}

#[test]
fn its_lock_installs_the_same_bytes_for_a_teammate() {
    for release in Release::all() {
        let world = &release.world;
        for file in ["skillhold.toml", "skillhold.lock"] {
            world.write(&format!("clone/{file}"), world.read(&format!("project/{file}")));
        }
        world.teammate("sync --locked -y").exits(0);
        world.run("restore forecast -y").exits(0);
        for folder in [".agents/skills/forecast", ".agents/skills/minutes", "skill-exports"] {
            assert_eq!(world.tree(&format!("clone/{folder}")), world.tree(&format!("project/{folder}")));
        }
    }
}

#[test]
fn its_commands_flags_tools_routes_and_tokens_still_work() {
    for release in Release::all() {
        let world = &release.world;
        for (command, old) in sections(&world.read("commands.md")) {
            let help = world.run(&format!("{command} --help")).exits(0).stdout;
            // Only the commands that they apply to list these, and all accept them.
            let help = help + " --base-url --database --yes -y";
            let old = &old.replace("`serve --http`", "");
            world.run(&format!("--base-url URL --database URL --yes {command} --help")).exits(0);
            assert_eq!(Vec::from_iter(flags(old).difference(&flags(&help))), [""; 0].each_ref(), "{command}");
        }
        let tools = Session::initialized(world).ask("tools/list", json!({}))["result"]["tools"].take();
        assert_eq!(lost(&release.json("tools.json"), &tools), None);

        world.run("restore forecast -y").exits(0);
        let served = Served::start(world.command("serve --http 127.0.0.1:0"));
        let lead = served.client(world.read("token").trim());
        assert_eq!(lost(&release.json("openapi.json"), &lead.get("/openapi.json").is(200)), None);
        lead.get("/api/v1/evolution").is(200);
    }
}

/// A later release may have changed anything else in it too.
#[test]
fn a_file_from_a_newer_release_is_refused_and_left_as_it_is() {
    const NEWER_TOML: &str = "version = 99\nnovelty = true\n";
    const NEWER_JSON: &str = "{\"version\": 99, \"novelty\": true}\n";
    let data = "home/.local/share/skillhold";
    let release = Release::all().next().unwrap();
    let world = &release.world;
    let refused = |folder: &str, commands: &[&str]| {
        let files = || [world.tree("project"), world.tree(folder)];
        let before = files();
        for words in commands {
            let run = world.run(words).says("a newer Skillhold").says("upgrade Skillhold");
            assert_ne!(run.code, Some(0), "{words}");
        }
        assert!(files() == before, "{commands:?} changed a file");
    };
    for (path, text, commands) in [
        ("project/skillhold.toml", NEWER_TOML, &["list", "sync -y", "remove setup -y", "undo -y"][..]),
        ("project/skillhold.lock", NEWER_TOML, &["list", "sync -y", "add ../kit -y", "find weather"]),
        ("project/skillhold.policy.toml", NEWER_TOML, &["add ../kit -s gone -y", "permit list"]),
        ("home/.config/skillhold/policy.toml", NEWER_TOML, &["add ../kit -s gone -y", "run forecast ask.sh"]),
        ("project/skillhold.baseline.toml", NEWER_TOML, &["audit", "audit --accept-all"]),
        ("project/skillhold.revision.json", NEWER_JSON, &["evolve status", "evolve commit -y"]),
    ] {
        let old = world.read(path);
        world.write(path, text);
        refused("home/.config", commands);
        world.write(path, old);
    }
    world.write("on-call/last-build.json", NEWER_JSON);
    refused("on-call", &["bundle build ../on-call --out dist"]);

    world.copy(data, "data");
    for (name, _) in world.tree(&format!("{data}/store")) {
        world.write(&format!("{data}/store/{name}"), "skillhold-tree 99\nnovelty");
    }
    refused(&format!("{data}/store"), &["undo -y", "restore forecast -y", "enable paused -y"]);
    for (file, commands) in [("usage.db", ["usage", "evolve step"]), ("ledger.db", ["log", "sync -y"])] {
        world.copy("data", data);
        let path = world.path(&format!("{data}/{file}"));
        rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
        let bytes = fs_err::read(&path).unwrap();
        refused(&format!("{data}/store"), &commands);
        assert!(fs_err::read(&path).unwrap() == bytes, "{file} was changed");
    }
}
