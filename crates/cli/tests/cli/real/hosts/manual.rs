//! Types in every command of the docs at a terminal, page by page, and says yes to each question.
//!
//! The hosts, git, the sandbox, the model and PostgreSQL are real. The sources are small repositories of our own, and
//! scripted stand-ins play the publishers of catalogues and the user's model.

use std::process::Command;

use rexpect::ReadUntil;
use rexpect::process::WaitStatus;
use rexpect::session::PtySession;
use serde_json::json;

use super::{among_hosts, quietly};
use crate::evolve::{COAT, KEEP_TEXT, alike};
use crate::manual::{blocks, in_repository, pages, read};
use crate::permits::POLICY;
use crate::real::folder;
use crate::real::postgres::cluster::{Cluster, new_database};
use crate::real::routing::model_hub;
use crate::risk::update::publishers;
use crate::server::Server;
use crate::stand_ins::model::{Model, Script, write_forecast};
use crate::stand_ins::registries::{Kind, Registry};
use crate::world::{BINARY, Run, World, skill};

/// These lines build, test and measure the project. `.ci/run` is itself made of most, and they take too long to nest.
const OF_THE_CHECKOUT: [&str; 2] = ["cargo ", "scripts/"];

struct Reader {
    world: World,
    /// What the page makes up, and what stands for it here.
    swaps: Vec<(&'static str, String)>,
    /// The servers that the page has started.
    started: Vec<PtySession>,
    stand_ins: Vec<Server>,
    cluster: Option<Cluster>,
    failures: Vec<String>,
}

/// `acme/skills` and its kin, where git takes GitHub to be.
fn publish_skills(world: &World) {
    write_forecast(world);
    for (name, description) in [
        ("pdf", "Merges, splits and fills in PDF files."),
        ("docx", "Writes and edits Word documents."),
        ("weather", "Asks a service for the wind.\nmetadata:\n  permissions: network.connect:api.example.com"),
    ] {
        world.write(
            &format!("kit/skills/{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: {description}\n---\nGo.\n"),
        );
    }
    world.write("kit/skills/pdf/scripts/check_fillable_fields.py", "import sys\nprint(open(sys.argv[1]).read())\n");
    world.write("kit/skills/docx/draft.sh", "echo draft > /tmp/draft.txt\n");
    world.commit("kit");
    for name in ["acme/skills", "other/skills", "anthropics/skills"] {
        world.link(&format!("github/{name}.git"), world.path("kit"));
    }
    world.write_tools("tools");
    world.commit("tools");
    world.link("github/acme/tools.git", world.path("tools"));
    world.write("library/minutes/SKILL.md", skill("minutes"));
    world.commit("library");
    world.link("github/acme/library.git", world.path("library"));
    world.write("home/.gitconfig", format!("[url \"{}/\"]\ninsteadOf = https://github.com/", world.url("github")));
}

impl Reader {
    fn new() -> Self {
        let world = World::new();
        let model = Model::start(Script::Behaves);
        let graph = publishers(|_| None);
        publish_skills(&world);
        world.link("bin/skillhold", BINARY);
        world.write("project/form.pdf", "");
        world.write("variables", "");
        let hub = model_hub(&world);
        let swaps = vec![
            ("http://localhost:11434", model.server.url.clone()),
            ("https://skills.example.com", "http://127.0.0.1:8080".into()),
            ("https://mirror.example", graph.url.clone()),
            ("CVE-2021-44228", "CVE-2099-0001".into()),
            ("CWE-494", "CWE-78".into()),
            ("downloaded-code", "command-from-input".into()),
            ("pillow@10.0.0", "demo-kit@1.0".into()),
            (r"\d+ mm", r"SUNNY-\d+".into()),
        ];
        let (started, stand_ins, cluster, failures) = Default::default();
        let mut reader = Self { world, swaps, started, stand_ins, cluster, failures };
        reader.types(&format!(
            "export HF_ENDPOINT={} SKILLHOLD_GRAPH_MIRROR={} ANTHROPIC_BASE_URL={} ANTHROPIC_API_KEY=own",
            hub.url, graph.url, model.server.url
        ));
        let skills_sh = Registry::start(Kind::SkillsSh, vec![json!({ "name": "pdf", "source": "acme/skills" })]);
        let clawhub = Registry::start(Kind::ClawHub, Vec::new());
        reader.types(&format!("export SKILLS_API_URL={} CLAWHUB_REGISTRY={}", skills_sh.url, clawhub.url));
        reader.stand_ins.extend([hub, graph, model.server]);
        reader
    }

    /// Makes what `page` takes its reader to have.
    fn prepare(&mut self, page: &str) {
        let world = &self.world;
        let examples = in_repository("examples");
        let run = |words: &str| world.run(words).exits(0);
        match page.trim_start_matches("docs/").trim_end_matches(".md") {
            "README" => {
                world.tool("cp", &["-r", examples.to_str().unwrap(), "project"]);
                let entry = r#"{"source": "anthropics/skills", "sourceType": "github"}"#;
                world.write("project/skills-lock.json", format!(r#"{{"version": 1, "skills": {{"docx": {entry}}}}}"#));
            }
            "guide" => {
                world.git("project", "init -q -b main");
            }
            "tasks/install" => {
                world.link("project/dist", folder("SKILLHOLD_TEST_PACKAGES"));
                let tools = folder("SKILLHOLD_TEST_TOOLS");
                self.types(&format!(
                    "export PATH=$PATH:{0}/python/bin:{0}/conda/nodejs-22/bin UV_OFFLINE=1 npm_config_prefix=~/npm",
                    tools.display()
                ));
            }
            "tasks/manage" => self.swaps.push(("log 7", "log 2".into())),
            "tasks/share" => {
                world.write("project/skills/deploy/SKILL.md", skill("deploy"));
                world.write("project/skills/deploy/check.sh", "echo ready\n");
                world.write("project/.claude/skills/by-hand/SKILL.md", skill("by-hand"));
                world.write("home/.claude/skills/minutes/SKILL.md", skill("minutes"));
                world.write("tools-kit/skills/notes/SKILL.md", skill("notes"));
                world.tool("tar", &["czf", "kit.tar.gz", "tools-kit"]);
                world.git("project", "init -q -b main");
                self.swaps.push(("$EDITOR", "echo Keep it short. >>".into()));
            }
            "tasks/verify" | "tasks/run-scripts" | "tasks/dashboard" | "tasks/audit" | "reference/json" => {
                run("add acme/skills -s pdf docx weather -a claude -y");
                world.write("home/data/notes.txt", "");
                let found = run("audit docx --json").json()["data"]["findings"][0]["fingerprint"].take();
                self.swaps.push(("4f3b58d4", found.as_str().unwrap().into()));
                if page.contains("verify") {
                    run("add acme/skills -s pdf -a codex -y");
                    self.swaps.push(("pdf --live", "docx --live".into()));
                }
            }
            "reference/graph" => self.types("skillhold graph update"),
            "tasks/route" | "tasks/learn" | "tasks/teach" => {
                run("add acme/skills --routed -a claude -y");
                world.set_rules(&[KEEP_TEXT]);
                world.traffic(COAT, 30, "forecast=success");
                let line = |query| format!("{{\"query\": \"{query}\", \"relevant\": [\"forecast\"]}}\n");
                world.write("project/traffic.jsonl", String::from_iter(alike(COAT, 30).map(line)));
                let off_topic = r#"{"query": "who won the cup final", "relevant": []}"#;
                world.write("project/requests.jsonl", line("tell me the weather".into()) + off_topic);
                world.tool("cp", &["-r", "kit/skills", "project"]);
                world.edit("project/skills/forecast/eval_queries.json", "Will it rain", "What is the forecast");
            }
            "tasks/team-server" => {
                let cluster = self.cluster.insert(Cluster::start());
                let made_up = "postgres://skillhold@db.example.com/skillhold?sslrootcert=/etc/ssl/db-ca.pem";
                self.swaps.push((made_up, new_database(&cluster.url())));
                self.swaps.push(("skh_…", "$(skillhold token add dev-2)".into()));
            }
            "tasks/write" => {
                world.write("home/.ssh/config", "");
                world.tool("ssh-keygen", &["-q", "-t", "ed25519", "-N", "", "-f", "home/.ssh/id_ed25519"]);
                let key = world.read("home/.ssh/id_ed25519.pub");
                world.write("project/allowed_signers", format!("release@example.com {key}"));
            }
            "tasks/bundle" => {
                world.link("project/handbook.md", examples.join("bundles/on-call-handbook.md"));
                // What its reader writes by hand.
                let written = format!("cp -r {}/bundles/on-call . && skillhold bundle check", examples.display());
                self.swaps.push(("skillhold bundle check", written));
            }
            _ => {}
        }
    }

    /// A shell that has the variables of the lines before it.
    fn shell(&self, line: &str) -> Command {
        let line = self.swaps.iter().fold(line.to_owned(), |line, (old, new)| line.replace(old, new));
        let root = self.world.root.display();
        let script = format!(
            "PATH={root}/bin:$PATH; . {root}/variables; set -ao pipefail\n{line}\n\
             code=$?; export -p >{root}/variables; exit $code"
        );
        let mut command = quietly(among_hosts(self.world.program("bash")));
        command.args(["-c", &script]).env("TERM", "xterm").env("NO_COLOR", "1");
        command
    }

    /// A line must exit 0, unless its comment says that it may exit 1.
    fn types(&mut self, line: &str) {
        let is_server = ["skillhold ui", "skillhold serve"].iter().any(|start| line.starts_with(start));
        // A server takes the shell's place, so that it is ended with its terminal.
        let command = self.shell(&format!("stty rows 30 cols 120\n{}{line}", if is_server { "exec " } else { "" }));
        let mut terminal = rexpect::session::spawn_command(command, Some(300_000)).unwrap();
        let mut screen = vec![];
        loop {
            let signs = ["[y/N]", "[N]o and run", "enter to go on", "escape to leave"]
                .into_iter()
                .chain(is_server.then_some("http://"));
            let signs = signs.map(|sign| ReadUntil::String(sign.into())).chain([ReadUntil::EOF]);
            let (before, sign) = terminal.exp_any(signs.collect()).unwrap();
            screen.extend([before, sign.clone()]);
            match sign.as_str() {
                "http://" => return self.started.push(terminal),
                "[y/N]" | "[N]o and run" => drop(terminal.send_line("y").unwrap()),
                "enter to go on" | "escape to leave" if screen.iter().filter(|seen| **seen == sign).count() > 1 => {}
                "enter to go on" => terminal.send("\u{1b}[C\r").and_then(|_| terminal.flush()).unwrap(),
                "escape to leave" => terminal.send("\u{1b}").and_then(|_| terminal.flush()).unwrap(),
                _ => break,
            }
        }
        let most = i32::from(line.contains("exit 1"));
        let ending = terminal.process().wait().unwrap();
        if !matches!(ending, WaitStatus::Exited(_, code) if code <= most) {
            self.failures.push(format!("$ {line}\n{}", screen.concat()));
        }
    }

    /// A transcript must be what is printed. Set `UPDATE_DOCS=1` to write it anew.
    fn replays(&self, page: &str, transcript: &str) {
        let again = |line: &str| {
            let printed = Run::of(&mut self.shell(&format!("exec 2>&1\n{line}"))).exits(0).stdout;
            format!("$ {line}\n{}\n", printed.trim_end())
        };
        let now = String::from_iter(transcript.lines().filter_map(|line| line.strip_prefix("$ ")).map(again));
        if std::env::var_os("UPDATE_DOCS").is_some() {
            fs_err::write(in_repository(page), read(page).replace(transcript, now.trim_end())).unwrap();
        } else {
            assert!(now.trim_end() == transcript, "{page} should show:\n{now}");
        }
    }
}

/// The commands of a block, each with the lines that continue it.
fn commands(block: &str) -> Vec<String> {
    let mut commands: Vec<String> = Vec::new();
    for line in block.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match commands.last_mut() {
            Some(last) if line.starts_with(' ') => last.extend(["\n", line]),
            _ => commands.push(line.into()),
        }
    }
    commands.retain(|line| !OF_THE_CHECKOUT.iter().any(|start| line.contains(start) && !line.starts_with("skillhold")));
    commands
}

#[test]
#[ignore = "run by scripts/test-real"]
fn every_command_of_the_docs_works() {
    let mut typed = 0;
    let mut failures = Vec::new();
    for page in pages() {
        let text = read(&page);
        if blocks(&text).all(|(language, block)| language != "sh" || commands(block).is_empty()) {
            continue;
        }
        let mut reader = Reader::new();
        reader.prepare(&page);
        for (language, block) in blocks(&text) {
            match language {
                "console" => reader.replays(&page, block),
                "sh" => commands(block).iter().for_each(|line| {
                    reader.types(line);
                    typed += 1;
                }),
                _ => {}
            }
        }
        failures.extend(reader.failures.iter().map(|failure| format!("{page}: {failure}")));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(typed > 90, "{typed}");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn every_file_that_the_docs_show_is_read() {
    let mut shown = 0;
    for text in pages().iter().map(|page| read(page)) {
        for (_, block) in blocks(&text).filter(|(language, _)| *language == "toml") {
            let (file, words) = match block {
                _ if block.contains("[[accepted]]") => ("project/skillhold.baseline.toml", "audit ../kit"),
                _ if block.contains("[[") => (POLICY, "permit list"),
                _ if block.contains("digest =") => ("project/skillhold.lock", "list"),
                _ => ("project/skillhold.toml", "list"),
            };
            let world = World::with_kit(&["a"]);
            world.write(file, block);
            world.run(words).exits(0);
            shown += 1;
        }
    }
    assert!(shown > 5, "{shown}");
}
