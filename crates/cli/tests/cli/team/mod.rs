//! A team's routine in git.

mod adopt;
mod choices;
mod clones;
mod line_ends;
mod live;
mod manifest;
mod month;
mod patches;
mod updates;
mod worktrees;

use crate::world::{BINARY, Run, World, skill, strings};

impl World {
    /// A repository with the skills `names` in `skills`, which ignores the hosts' folders.
    fn with_own_skills(names: &[&str]) -> Self {
        let world = Self::new();
        names.iter().for_each(|name| world.write(&format!("project/skills/{name}/SKILL.md"), skill(name)));
        world.write("project/.gitignore", ".agents\n.claude\n");
        world.commit("project");
        world
    }

    /// A repository that has `a` and `b` from the repository `kit`, and ignores the hosts' folders.
    pub(crate) fn with_upstream() -> Self {
        let world = Self::with_kit(&["a", "b"]);
        world.commit("kit");
        world.write("project/.gitignore", ".agents\n.claude\n");
        world.commit("project");
        world.run(&format!("add {} -a claude codex -y", world.url("kit"))).exits(0);
        world.commit("project");
        world
    }

    /// Commits a change to the skill `name` of `kit`.
    fn release(&self, name: &str, old: &str, new: &str) {
        self.edit(&format!("kit/skills/{name}/SKILL.md"), old, new);
        self.commit("kit");
    }

    /// Runs git in `folder` as the user whose home is `home`, with the binary on the `PATH` for its hooks.
    #[track_caller]
    fn git_as(&self, home: &str, folder: &str, words: &str) -> Run {
        if !self.exists("bin/skillhold") {
            self.link("bin/skillhold", BINARY);
        }
        let path = format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap());
        let mut git = self.program("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]).args(words.split(' '));
        Run::of(git.env("PATH", path).env("HOME", self.path(home)).current_dir(self.path(folder))).exits(0)
    }
}

/// The state of each skill in what `status --json` printed.
#[track_caller]
fn states(status: &Run) -> Vec<String> {
    strings(&status.json()["skills"], "/state")
}
