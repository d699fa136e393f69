//! Kills and failures at every write step, and commands that run at once.

use std::process::{Command, Stdio};

use crate::world::{Run, Tree, World, skill};

const NAMES: [&str; 3] = ["a", "b", "c"];

/// A project that is about to change, with its state before and after.
pub(crate) struct FaultyRun {
    pub world: World,
    pub words: &'static str,
    old: Tree,
    new: Tree,
}

impl FaultyRun {
    fn of(world: World, words: &'static str) -> Self {
        world.copy("project", "saved-project");
        world.copy("home", "saved-home");
        let old = world.tree("project");
        world.run(words).exits(0);
        Self { new: world.tree("project"), world, words, old }
    }

    /// An update that merges an edit, adds and deletes files, and restores a link.
    pub(crate) fn update() -> Self {
        Self::update_in(World::with_kit(&NAMES))
    }

    fn update_in(world: World) -> Self {
        world.write("kit/skills/b/old/notes.md", "old");
        world.run("add ../kit -a claude codex -y").exits(0);
        world.edit("project/.agents/skills/a/SKILL.md", "first", "mine");
        world.remove("project/.claude/skills/c");
        NAMES.iter().for_each(|name| world.edit(&format!("kit/skills/{name}/SKILL.md"), "last", "newer"));
        world.remove("kit/skills/b/old");
        world.write("kit/skills/b/scripts/new.sh", "new");
        Self::of(world, "update -y")
    }

    pub(crate) fn reset(&self) {
        self.world.copy("saved-project", "project");
        self.world.copy("saved-home", "home");
    }

    /// Runs the command with `fault` armed, or returns `None` if it has fewer steps than that.
    fn run(&self, fault: &str) -> Option<Run> {
        self.reset();
        let mut command = self.world.command(self.words);
        let run = Run::of(command.env("SKILLHOLD_FAULT", fault).env("RAYON_NUM_THREADS", "1"));
        (run.code.is_none() || run.stderr.contains("fault was reached")).then_some(run)
    }

    /// Whatever a host can see is one version or the other, and so are the manifest and the lock.
    pub(crate) fn assert_each_whole(&self, context: &str) {
        let now = self.world.tree("project");
        let in_view = |path: &&String| !path.contains(".skillhold-") || path.contains("/skills/.");
        let is_unit = |path: &&String| match path.matches('/').count() {
            depth if path.starts_with(".gemini/commands") => depth == 3,
            depth => depth == 2 || [".json", ".toml", ".lock"].iter().any(|end| depth < 2 && path.ends_with(end)),
        };
        for unit in now.keys().chain(self.old.keys()).filter(in_view).filter(is_unit) {
            let part =
                |tree: &Tree| tree.clone().into_iter().filter(|(path, _)| path.starts_with(unit)).collect::<Tree>();
            assert!([part(&self.old), part(&self.new)].contains(&part(&now)), "{context}: {unit} is {:?}", part(&now));
        }
    }

    /// The next command, even one that only reads, leaves all old or all new. Returns which.
    pub(crate) fn assert_recovers(&self, context: &str) -> bool {
        self.world.run("list").exits(0);
        let now = self.world.tree("project");
        assert!(now == self.old || now == self.new, "{context}: {now:#?}");
        let is_new = now == self.new;
        // The ledger agrees: what is done can be undone, and what is not can be done.
        self.world.run(if is_new { "undo -y" } else { self.words }).exits(0);
        assert_eq!(&self.world.tree("project"), if is_new { &self.old } else { &self.new }, "{context}");
        is_new
    }

    fn sweep(&self, kind: &str, check: impl Fn(&Run, &str)) {
        let mut endings = Vec::new();
        while let Some(run) = self.run(&format!("{kind}:{}", endings.len())) {
            let context = format!("{kind} at step {} of `{}`", endings.len(), self.words);
            check(&run, &context);
            endings.push(self.assert_recovers(&context));
        }
        assert!(endings.len() > 15 && endings.is_sorted() && endings.contains(&true), "{endings:?}");
    }

    fn sweep_failures(&self, kind: &str) {
        self.sweep(kind, |run, context| {
            assert_eq!(run.code, Some(5), "{context}: {run:?}");
            self.assert_each_whole(context);
            if run.stderr.contains("nothing was changed") {
                assert_eq!(self.world.tree("project"), self.old, "{context}");
            }
        });
    }
}

#[test]
fn a_kill_at_every_write_step_of_an_update() {
    let update = FaultyRun::update();
    update.sweep("kill", |_, context| update.assert_each_whole(context));
}

#[test]
fn a_kill_at_every_write_step_of_a_first_add_and_of_a_removal() {
    let add = FaultyRun::of(World::with_kit(&["a"]), "add ../kit -a claude codex -y");
    let remove = FaultyRun::of(World::installed(&NAMES), "remove a b -y");
    for faulty_run in [add, remove] {
        faulty_run.sweep("kill", |_, context| faulty_run.assert_each_whole(context));
    }
}

#[test]
fn a_kill_at_every_write_step_of_routing_and_of_connecting() {
    for words in ["route a -y", "connect -a claude codex -y"] {
        let world = World::installed(&["a"]);
        world.edit("project/.agents/skills/a/SKILL.md", "first", "mine");
        world.write("project/.mcp.json", "{\"mcpServers\": {\"other\": {}}}");
        let faulty_run = FaultyRun::of(world, words);
        faulty_run.sweep("kill", |_, context| faulty_run.assert_each_whole(context));
    }
}

/// A project with settings of its own, beside a plugin and a skill that needs another.
fn with_packages() -> World {
    let world = World::with_kit(&["b"]);
    world.skill_saying("kit/skills/a", "See [b](../b/SKILL.md).");
    world.write_tools("plugin");
    world.write("project/.codex/config.toml", "model = \"mine\"\n");
    world
}

#[test]
fn a_kill_at_every_write_step_of_adding_a_plugin_and_a_skill_with_its_dependency() {
    for words in ["add ../plugin --plugin tools -a claude codex gemini -y", "add ../kit -s a -a claude codex -y"] {
        let add = FaultyRun::of(with_packages(), words);
        add.sweep("kill", |_, context| add.assert_each_whole(context));
    }
}

#[test]
fn a_failure_of_every_write_step_of_removing_packages() {
    let world = with_packages();
    world.run("add ../plugin --plugin tools -a codex copilot -y").exits(0);
    world.run("add ../kit -s a -y").exits(0);
    FaultyRun::of(world, "remove a tools -y").sweep_failures("fail");
}

#[test]
fn a_kill_and_a_failure_at_every_write_step_of_saving_a_patch_and_of_carrying_it_over() {
    let edited = || {
        let world = World::installed(&["a"]);
        world.edit("project/.agents/skills/a/SKILL.md", "first", "ours");
        world.write("project/.agents/skills/a/logo.png", "\0");
        world
    };
    let released = edited();
    released.run("patch a -y").exits(0);
    released.edit("kit/skills/a/SKILL.md", "About a.", "About a.\nlicense: MIT");
    for faulty_run in [FaultyRun::of(edited(), "patch a -y"), FaultyRun::of(released, "update -y")] {
        faulty_run.sweep("kill", |_, context| faulty_run.assert_each_whole(context));
        faulty_run.sweep_failures("fail");
    }
}

#[test]
fn a_kill_and_a_failure_at_every_write_step_of_adopting() {
    let world = World::with_kit(&["a"]);
    for path in [".claude/skills/a", ".agents/skills/a", ".claude/skills/b"] {
        world.write(&format!("project/{path}/SKILL.md"), skill(&path[path.len() - 1..]));
    }
    let adopt = FaultyRun::of(world, "adopt --from ../kit -y");
    adopt.sweep("kill", |_, context| {
        adopt.assert_each_whole(context);
        // A link never comes before the folder that it leads to.
        assert_eq!(adopt.world.read("project/.claude/skills/b/SKILL.md"), skill("b"), "{context}");
    });
    adopt.sweep_failures("fail");
}

#[test]
fn a_kill_at_every_write_step_of_a_rename_in_a_bundle() {
    let world = World::new();
    world.run("bundle new books/b").exits(0);
    let rename = FaultyRun::of(world, "bundle revise books/b first-method --slug second");
    rename.sweep("kill", |_, context| {
        assert!(rename.world.read("project/books/b/verified.yaml").ends_with(".md\n"), "{context}")
    });
}

/// With no atomic swap a skill is absent for an instant, and recovery must bring it back.
#[test]
fn a_kill_at_every_write_step_on_a_stand_in_for_nfs() {
    FaultyRun::update().sweep("kill-no-exchange", |run, context| assert_eq!(run.code, None, "{context}"));
}

/// With no atomic swap, no links and no executable bit.
#[test]
fn a_kill_and_a_failure_at_every_write_step_on_the_portable_paths() {
    let mut world = World::with_kit(&NAMES);
    world.is_portable = true;
    world.write("kit/skills/c/run.sh", "#!/bin/sh\n");
    let update = FaultyRun::update_in(world);
    assert!(!update.world.path("project/.claude/skills/a").is_symlink());
    update.sweep("kill", |run, context| assert_eq!(run.code, None, "{context}"));
    update.sweep("fail", |run, context| assert_eq!(run.code, Some(5), "{context}"));
}

#[test]
fn a_failure_of_every_write_step_of_an_update() {
    FaultyRun::update().sweep_failures("fail");
}

#[test]
fn a_disk_that_keeps_failing_from_every_write_step_on() {
    FaultyRun::update().sweep_failures("fail-from");
}

/// Kills the update at the first step at which `a` is swapped and `b` is not.
fn kill_midway(update: &FaultyRun) -> String {
    let is_midway = |fault: &String| {
        update.run(fault).unwrap();
        update.world.read("project/.agents/skills/a/SKILL.md").contains("newer")
    };
    (0..).map(|step| format!("kill:{step}")).find(is_midway).unwrap()
}

#[test]
fn a_kill_at_every_write_step_of_recovery() {
    let update = FaultyRun::update();
    let midway = kill_midway(&update);
    for step in 0.. {
        update.run(&midway);
        let recovery = Run::of(update.world.command("list").env("SKILLHOLD_FAULT", format!("kill:{step}")));
        update.assert_each_whole("recovery");
        assert!(!update.assert_recovers("recovery"));
        if recovery.code.is_some() {
            assert!(step > 3);
            break;
        }
    }
}

#[test]
fn recovery_tells_an_edit_from_its_own_writes() {
    let update = FaultyRun::update();
    let world = &update.world;
    kill_midway(&update);
    for name in ["a", "b"] {
        world.edit(&format!("project/.agents/skills/{name}/SKILL.md"), "middle", "after the kill");
    }
    world.run("update -y").exits(0).says("edited since");
    let expected = |name| skill(name).replace("middle", "after the kill").replace("last", "newer");
    assert_eq!(world.read("project/.agents/skills/a/SKILL.md"), expected("a").replace("first", "mine"));
    assert_eq!(world.read("project/.agents/skills/b/SKILL.md"), expected("b"));
}

#[test]
fn recovery_needs_no_staging_folder() {
    let update = FaultyRun::update();
    kill_midway(&update);
    let leftovers = update.world.tree("project").into_keys();
    for staging in leftovers.filter(|path| path.rsplit('/').next().unwrap().starts_with(".skillhold-")) {
        update.world.remove(&format!("project/{staging}"));
    }
    assert!(!update.assert_recovers("after git clean"));
}

#[test]
fn recovery_takes_litter_for_no_edit() {
    let update = FaultyRun::update();
    kill_midway(&update);
    update.world.write("project/.agents/skills/a/.DS_Store", "");
    assert!(!update.assert_recovers("with litter"));
}

#[test]
fn recovery_leaves_the_same_change_when_it_came_from_elsewhere() {
    let add = FaultyRun::of(World::with_kit(&["a"]), "add ../kit -a claude codex -y");
    let world = &add.world;
    world.copy("project", "pulled");
    // No pull brings a project's id.
    world.remove("pulled/.skillhold");
    for step in 0.. {
        add.run(&format!("kill:{step}")).unwrap();
        if world.exists("project/.agents/skills/a") {
            break;
        }
        world.tool("cp", &["-a", "pulled/.", "project"]);
        world.run("list").exits(0);
        assert_eq!(world.tree("project"), add.new, "step {step}");
    }
}

fn all_at_once(commands: impl Iterator<Item = Command>) {
    let start = |mut command: Command| command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    for child in commands.map(start).collect::<Vec<_>>() {
        Run::from(child.wait_with_output().unwrap()).exits(0);
    }
}

#[test]
fn sixteen_adds_at_once_lose_nothing() {
    let names: Vec<String> = (0..16).map(|index| format!("s{index:02}")).collect();
    let world = World::with_kit(&names);
    world.commit("kit");
    let add = |words: String| world.command(&format!("add {} -a claude codex -y {words}", world.url("kit")));

    // Into one project, with readers among them.
    all_at_once(names.iter().flat_map(|name| [add(format!("-s {name}")), world.command("status")]));
    assert_eq!(world.listed(), names);
    assert_eq!(world.tree("project/.agents/skills"), world.tree("kit/skills"));
    assert_eq!(world.run("log --json").json()["operations"].as_array().unwrap().len(), 16);
    world.run("sync --locked").exits(0);

    // Into sixteen projects that share a new ledger, store and mirror.
    world.remove("home");
    names.iter().for_each(|name| world.write(&format!("{name}/skillhold.toml"), ""));
    all_at_once(names.iter().map(|name| add(format!("-C ../{name}"))));
    for name in &names {
        assert_eq!(world.tree(&format!("{name}/.agents/skills")), world.tree("kit/skills"));
    }
}

#[test]
fn gc_takes_nothing_from_under_a_running_add() {
    let world = World::with_kit(&["a"]);
    for round in 0..8 {
        let kit = format!("kit-{round}");
        world.copy("kit", &kit);
        world.commit(&kit);
        let add = |index| {
            world.write(&format!("{round}-{index}/skillhold.toml"), "");
            world.command(&format!("-C ../{round}-{index} add {} -a codex -y", world.url(&kit)))
        };
        all_at_once((0..4).flat_map(|index| [add(index), world.command("gc -y"), world.command("gc -y")]));
    }
}
