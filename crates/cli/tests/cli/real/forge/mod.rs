//! The real git, gh, git-lfs and sshd, against a stand-in for GitHub on loopback.

mod large_files;
mod private;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::repositories::KIT;
use crate::world::{Run, World, skill};

const HOSTS: &str = "DNS:github.com,DNS:git.corp.test,DNS:other.test";

struct Forge {
    world: World,
    server: Child,
    proxy: String,
}

impl Forge {
    /// With the skills `a` and `b` in `acme/kit`. Every ssh is the real one, and reaches only this world's own sshd.
    fn start() -> Self {
        let world = World::new();
        for name in ["a", "b"] {
            world.write(&format!("{KIT}/skills/{name}/SKILL.md"), skill(name));
        }
        world.commit(KIT);
        world.certify_as(HOSTS);
        world.write("asked", "");
        world.write("server.py", include_str!("server.py"));
        let mut server = world.program("/usr/bin/python3");
        server.arg("server.py").current_dir(&world.root).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut server = server.spawn().unwrap();
        let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();

        // It serves the folder `hub` to a key that is in `keys`, as GitHub does to its user `git`.
        world.write("keys", "");
        let shell = format!("cd {}/hub && exec sh -c \"$SSH_ORIGINAL_COMMAND\"", world.root.display());
        let settings =
            world.set_up_ssh(&format!("AuthorizedKeysFile {}/keys\nForceCommand {shell}\n", world.root.display()));
        let user = world.tool("id", &["-un"]);
        let ssh = world.tool("sh", &["-c", "command -v ssh"]);
        let log = world.path("ssh-asked");
        let wrapper =
            format!("#!/bin/sh\necho \"$@\" >>{}\nexec {ssh} -F {settings} -l {user} \"$@\"\n", log.display());
        world.write("bin/ssh", wrapper);
        world.chmod("bin/ssh", 0o755);
        world.link("bin/gh", super::folder("SKILLHOLD_TEST_TOOLS").join("bin/gh"));
        Self { world, server, proxy: format!("http://127.0.0.1:{port}") }
    }

    fn command(&self, words: &str) -> Command {
        let mut command = self.world.command(words);
        let path = format!("{}:{}", self.world.path("bin").display(), std::env::var("PATH").unwrap());
        command.env("PATH", path).env("GIT_SSL_CAINFO", self.world.path("ca.pem"));
        command.envs([("https_proxy", self.proxy.as_str()), ("http_proxy", &self.proxy), ("GH_TELEMETRY", "false")]);
        command
    }

    fn run(&self, words: &str, variables: &[(&str, &str)]) -> Run {
        Run::of(self.command(words).envs(variables.iter().copied()))
    }

    /// Runs as a teammate who has only the manifest and the lock.
    fn teammate(&self, words: &str, variables: &[(&str, &str)]) -> Run {
        self.world.hand_over();
        let mut command = self.command(words);
        command.envs(variables.iter().copied());
        self.world.as_teammate(command)
    }

    /// The host, the password and the path of each request since this was last asked.
    fn asked(&self) -> String {
        let asked = self.world.read("asked");
        self.world.write("asked", "");
        asked
    }
}

impl Drop for Forge {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}
