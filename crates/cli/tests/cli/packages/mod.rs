//! What a skill points at, what it needs, whole plugins and marketplaces.

mod dependencies;
mod marketplaces;
mod model;
mod plugins;
mod publishers;
mod references;

use serde_json::{Value, json};

use crate::world::{World, skill};

const FOUR_HOSTS: &str = "-a claude codex copilot gemini";

impl World {
    /// Writes the skill whose folder is `path`, with `text` as its last line.
    pub(crate) fn skill_saying(&self, path: &str, text: &str) {
        self.write(&format!("{path}/SKILL.md"), skill(path.rsplit('/').next().unwrap()) + text + "\n");
    }

    /// The last line of the `SKILL.md` in `folder`.
    fn last_line(&self, folder: &str) -> String {
        self.read(&format!("{folder}/SKILL.md")).lines().last().unwrap().to_owned()
    }

    /// Writes the plugin `tools` at `root`, in Claude Code's format and with one part of each kind.
    pub(crate) fn write_tools(&self, root: &str) {
        let write = |path: &str, text: &str| self.write(&format!("{root}/{path}"), text);
        write(".claude-plugin/plugin.json", r#"{"name": "tools", "version": "1.0.0", "description": "Some tools."}"#);
        self.skill_saying(&format!("{root}/skills/tidy"), "Read [this](../../NOTES.md).");
        write("NOTES.md", "notes");
        write("commands/hi.md", "---\ndescription: Greets.\n---\nGreet $ARGUMENTS, as in [this](../NOTES.md).\n");
        write("agents/judge.md", "---\nname: judge\ndescription: Judges.\ntools: Read, Grep\n---\nJudge it.\n");
        write("bin-of-hooks/start.sh", "echo started\n");
        let hook = json!({ "type": "command", "command": "sh \"${CLAUDE_PLUGIN_ROOT}/bin-of-hooks/start.sh\"" });
        write("hooks/hooks.json", &json!({ "hooks": { "SessionStart": [{ "hooks": [hook] }] } }).to_string());
        let server = json!({ "command": "sh", "args": ["${CLAUDE_PLUGIN_ROOT}/bin-of-hooks/start.sh"] });
        write(".mcp.json", &json!({ "mcpServers": { "db": server } }).to_string());
    }

    fn json_at(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    /// A teammate's clone has the manifest and the lock, and gets the same project from them.
    #[track_caller]
    pub(crate) fn assert_a_clone_agrees(&self) {
        for file in ["skillhold.toml", "skillhold.lock"] {
            self.write(&format!("clone/{file}"), self.read(&format!("project/{file}")));
        }
        self.teammate("sync --locked -y").exits(0);
        assert_eq!(self.tree("clone"), self.tree("project"));
        self.teammate("status").exits(0);
        self.run("status").exits(0);
        self.run("sync --locked").exits(0).says("Nothing to do");
    }
}
