//! Real ssh, real TLS and real compressors.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::proxies;
use crate::stand_ins::proxy::Proxy;
use crate::world::{Run, World};

impl World {
    /// Makes an authority, `ca.pem`, and its certificate for 127.0.0.1: `cert.pem` and `key.pem`.
    pub(super) fn certify(&self) {
        self.certify_as("IP:127.0.0.1");
    }

    /// The same for other `names`.
    pub(super) fn certify_as(&self, names: &str) {
        let new_key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        for words in [
            "-subj /CN=authority -keyout ca.key -out ca.pem",
            &format!(
                "-subj /CN=server -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key \
                 -addext subjectAltName={names} -addext basicConstraints=CA:false"
            ),
        ] {
            self.tool("openssl", &format!("{new_key} {words}").split_whitespace().collect::<Vec<_>>());
        }
    }

    /// Makes `user-key`, and the settings with which `ssh` reaches an sshd of this world that has `server_settings`.
    /// Returns the path of the former.
    pub(super) fn set_up_ssh(&self, server_settings: &str) -> String {
        let root = self.root.display();
        for key in ["host-key", "user-key"] {
            self.tool("ssh-keygen", &["-q", "-t", "ed25519", "-N", "", "-f", key]);
        }
        let server = format!("HostKey {root}/host-key\nStrictModes no\nAcceptEnv GIT_PROTOCOL\n{server_settings}");
        self.write("sshd_config", server);
        // The server speaks on the client's pipe, so no port is opened.
        let client = format!(
            "ProxyCommand /usr/sbin/sshd -i -f {root}/sshd_config\nIdentityFile {root}/user-key\n\
             UserKnownHostsFile {root}/known\nStrictHostKeyChecking accept-new\nBatchMode yes\n"
        );
        self.write("ssh_config", client);
        format!("{root}/ssh_config")
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn git_over_ssh() {
    let world = World::with_kit(&["a"]);
    world.commit("kit");
    let root = world.root.display();
    let settings = world.set_up_ssh(&format!("AuthorizedKeysFile {root}/user-key.pub\n"));
    for source in [format!("ssh://localhost{root}/kit"), format!("localhost:{root}/kit")] {
        let mut add = world.command(&format!("add {source} -a codex -y"));
        Run::of(add.env("GIT_SSH_COMMAND", format!("ssh -F {settings}"))).exits(0);
        assert_eq!(world.tree("project/.agents/skills"), world.tree("kit/skills"));
        world.run("undo -y").exits(0);
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn https_trusts_only_the_systems_certificates() {
    let world = World::with_kit(&["a"]);
    world.tool("tar", &["czf", "kit.tgz", "kit"]);
    world.commit("kit");
    world.git(".", "clone -q --bare kit kit.git");
    world.git("kit.git", "update-server-info");
    // This server takes the query for a part of the file's name.
    world.copy("kit.git/info/refs", "kit.git/info/refs?service=git-upload-pack");
    world.certify();
    let mut server = world.program("openssl");
    server.args("s_server -WWW -accept 127.0.0.1:0 -cert cert.pem -key key.pem".split(' ')).current_dir(&world.root);
    let mut server = server.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
    let address = lines.find_map(|line| line.strip_prefix("ACCEPT ").map(str::to_owned)).unwrap();

    let add = |name: &str| world.command(&format!("add https://{address}/{name} --list"));
    let trusting = |name, variable| Run::of(add(name).env(variable, world.path("ca.pem")));
    let proxy = Proxy::start();
    let through = |scheme| {
        Run::of(
            add("kit.tgz")
                .env("SSL_CERT_FILE", world.path("ca.pem"))
                .env("https_proxy", format!("{scheme}://{}", proxy.address)),
        )
    };
    let proxied = ["http", "socks5"].map(through);
    let runs =
        [Run::of(&mut add("kit.tgz")), trusting("kit.tgz", "SSL_CERT_FILE"), trusting("kit.git", "GIT_SSL_CAINFO")];
    server.kill().unwrap();
    server.wait().unwrap();
    let [untrusted, archive, repository] = runs;
    untrusted.exits(5).says("certificate");
    archive.exits(0).says("About a.");
    repository.exits(0).says("About a.");
    proxied.into_iter().for_each(|run| _ = run.exits(0).says("About a."));
    assert_eq!(proxy.take_log(), ["http", "socks5 address"]);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn archives_as_the_usual_programs_make_them() {
    let world = World::with_kit(&["a"]);
    world.write(&format!("kit/skills/a/{}/天气.sh", "long".repeat(40)), "run");
    world.chmod(&format!("kit/skills/a/{}/天气.sh", "long".repeat(40)), 0o755);
    world.commit("kit");
    world.git("kit", "archive -o ../git.tar.gz HEAD");
    world.git("kit", "archive -o ../git.zip HEAD");
    world.tool("zip", &["-qr", "kit.zip", "kit/skills"]);
    let tars = ["kit.tar.xz", "kit.tar.bz2", "kit.tar.zst"];
    for name in tars {
        world.tool("tar", &["caf", name, "./kit"]);
    }
    for name in tars.into_iter().chain(["git.tar.gz", "git.zip", "kit.zip"]) {
        world.run(&format!("add ../{name} -a codex -y")).exits(0);
        assert_eq!(world.tree("project/.agents/skills"), world.tree("kit/skills"), "{name}");
        world.run("undo -y").exits(0);
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn compressed_tars_are_read_to_their_end() {
    let world = World::with_kit(&["a"]);
    world.write("kit/skills/a/run.sh", "run");
    world.tool("tar", &["-C", "kit/skills", "--format=ustar", "-cf", "kit.tar", "a/SKILL.md", "a/run.sh"]);
    let tar = fs_err::read(world.path("kit.tar")).unwrap();
    for program in ["gzip", "bzip2", "xz", "zstd"] {
        let compressed = |part: &[u8]| {
            world.write("project/part", part);
            world.program(program).args(["-c", "part"]).output().unwrap().stdout
        };
        let add = |bytes: &[u8]| {
            world.write("download", bytes);
            world.run("add ../download -a codex -y")
        };
        // Parallel compressors write one stream after another.
        let first = compressed(&tar[..1024]);
        let whole = [first.clone(), compressed(&tar[1024..])].concat();
        for length in [first.len() - 1, first.len(), first.len() + 9, whole.len() - 4, whole.len() - 1] {
            add(&whole[..length]).exits(2).says("the archive cannot be read");
        }
        let mut flipped = whole.clone();
        flipped[whole.len() - 2] ^= 0xFF;
        add(&flipped).exits(2).says("the archive cannot be read");

        add(&whole).exits(0);
        assert_eq!(world.tree("project/.agents/skills"), world.tree("kit/skills"), "{program}");
        world.run("undo -y").exits(0);
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn curl_chooses_the_same_proxies() {
    let world = World::new();
    proxies::check_each_case(|url| {
        let mut curl = world.program("curl");
        curl.args(["--silent", "--fail", "--location", "--proxytunnel", url]);
        curl
    });
}
