//! A stand-in for Anthropic's or OpenAI's Skills API, as their references describe them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::server::{Asked, Server};
use crate::world::{Run, World};

pub(crate) const KEY: &str = "test-key-0123456789";
pub(crate) const TARGETS: [&str; 2] = ["anthropic-api", "openai-api"];

pub(crate) type Files = BTreeMap<String, Vec<u8>>;

pub(crate) struct Skill {
    name: String,
    pub versions: BTreeMap<u32, Files>,
    default: u32,
}

/// A status to answer a request with, if its method and path start so.
pub(crate) struct Fault {
    pub of: &'static str,
    pub status: u16,
    /// Whether the work is done all the same.
    pub works: bool,
}

#[derive(Default)]
pub(crate) struct Account {
    pub skills: BTreeMap<String, Skill>,
    pub faults: VecDeque<Option<Fault>>,
    /// The method and the path of each request.
    pub log: Vec<String>,
    /// The one that requests must name, if the key is bound to none.
    pub workspace: Option<&'static str>,
    is_anthropic: bool,
    counter: u32,
}

pub(crate) struct SkillsApi {
    pub server: Server,
    pub target: &'static str,
    account: Arc<Mutex<Account>>,
}

impl SkillsApi {
    pub(crate) fn start(target: &'static str) -> Self {
        let account = Arc::new(Mutex::new(Account { is_anthropic: target == TARGETS[0], ..Account::default() }));
        let shared = Arc::clone(&account);
        let server = Server::start(move |asked| {
            let (status, answer) = shared.lock().unwrap().answer(asked);
            (status, "application/json", answer.to_string().into_bytes())
        });
        Self { server, target, account }
    }

    pub(crate) fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap()
    }

    /// Lets `passes` requests of the kind `of` through, and fails the next `times`.
    pub(crate) fn fail(&self, of: &'static str, passes: usize, status: u16, times: usize) {
        let faults = (0..passes).map(|_| None).chain((0..times).map(|_| Some(Fault { of, status, works: false })));
        self.account().faults = faults.collect();
    }

    /// `words`, with the key and the base URL in the variables that the provider's own clients read.
    pub(crate) fn command(&self, world: &World, words: &str) -> std::process::Command {
        let (prefix, version) = if self.target == TARGETS[0] { ("ANTHROPIC", "") } else { ("OPENAI", "/v1") };
        let mut command = world.command(&words.replace("API", self.target));
        command.env(format!("{prefix}_API_KEY"), KEY);
        command.env(format!("{prefix}_BASE_URL"), format!("{}{version}", self.server.url));
        command
    }

    pub(crate) fn run(&self, world: &World, words: &str) -> Run {
        let run = Run::of(&mut self.command(world, words));
        assert!(!run.stdout.contains(KEY) && !run.stderr.contains(KEY), "{run:?}");
        run
    }

    /// For each skill by name, its id, how many versions it has, and the `SKILL.md` that requests get.
    pub(crate) fn held(&self) -> BTreeMap<String, (String, usize, String)> {
        let account = self.account();
        let held = account.skills.iter().map(|(id, skill)| {
            let text = &skill.versions[&account.in_use(skill)][&format!("{}/SKILL.md", skill.name)];
            (skill.name.clone(), (id.clone(), skill.versions.len(), String::from_utf8(text.clone()).unwrap()))
        });
        let held: BTreeMap<_, _> = held.collect();
        assert_eq!(held.len(), account.skills.len(), "a skill was uploaded twice");
        held
    }
}

fn error(status: u16, message: &str) -> (u16, Value) {
    (status, json!({ "type": "error", "error": { "type": "error", "message": message } }))
}

impl Account {
    fn answer(&mut self, asked: &Asked) -> (u16, Value) {
        let line = format!("{} {}", asked.method, asked.path);
        self.log.push(line.clone());
        let header = |name: &str| asked.headers.get(name).map_or("", String::as_str);
        let key =
            if self.is_anthropic { header("x-api-key") } else { header("authorization").trim_start_matches("Bearer ") };
        if key != KEY {
            return error(401, &format!("Incorrect API key provided: {key}"));
        }
        if self.is_anthropic && header("anthropic-version") != "2023-06-01" {
            return error(400, "anthropic-version: header is required");
        }
        match (self.workspace, header("anthropic-workspace-id")) {
            (Some(_), "") => return error(400, "anthropic-workspace-id is required with an identity-linked API key"),
            (own, named) if named != own.unwrap_or_default() => return error(404, "Workspace not found."),
            _ => {}
        }
        let is_due = self.faults.iter().flatten().next().is_some_and(|fault| line.starts_with(fault.of));
        match is_due.then(|| self.faults.pop_front()).flatten().flatten() {
            None => self.route(asked),
            Some(Fault { status, works, .. }) => {
                works.then(|| self.route(asked));
                error(status, "scripted failure")
            }
        }
    }

    fn route(&mut self, asked: &Asked) -> (u16, Value) {
        let parts: Vec<&str> = asked.path.split('/').skip(1).collect();
        let number = |version: &str| version.trim_start_matches("skillver_").parse::<u32>().unwrap();
        self.counter += 1;
        let answer = match (asked.method.as_str(), &parts[..]) {
            ("GET", ["v1", "skills"]) => self.page(&asked.query),
            ("POST", ["v1", "skills"]) => {
                let id = format!("skill_{:03}", self.counter);
                let (name, files) = files_of(asked);
                self.skills.insert(id.clone(), Skill { name, versions: [(1, files)].into(), default: 1 });
                self.show(&id)
            }
            (_, ["v1", "skills", id, ..]) if !self.skills.contains_key(*id) => return error(404, "No such skill"),
            ("GET", ["v1", "skills", id]) => self.show(id),
            ("DELETE", ["v1", "skills", id]) => json!({ "id": self.skills.remove_entry(*id).unwrap().0 }),
            ("POST", ["v1", "skills", id]) if !self.is_anthropic => {
                let version = serde_json::from_slice::<Value>(&asked.body).unwrap()["default_version"].take();
                self.skills.get_mut(*id).unwrap().default = number(version.as_str().unwrap());
                self.show(id)
            }
            ("POST", ["v1", "skills", id, "versions"]) => {
                self.skills.get_mut(*id).unwrap().versions.insert(self.counter, files_of(asked).1);
                let id = format!("skillver_{}", self.counter);
                let version = self.counter.to_string();
                if self.is_anthropic { json!({ "id": id }) } else { json!({ "id": "opaque", "version": version }) }
            }
            ("DELETE", ["v1", "skills", id, "versions", version]) => {
                let skill = self.skills.get_mut(*id).unwrap();
                if skill.versions.len() == 1 || (!self.is_anthropic && skill.default == number(version)) {
                    return error(400, "That version cannot be deleted");
                }
                json!({ "deleted": skill.versions.remove(&number(version)).is_some() })
            }
            _ => return error(404, "No such route"),
        };
        (200, answer)
    }

    /// One skill a page, so that a client has to turn them.
    fn page(&self, query: &str) -> Value {
        let cursor = if self.is_anthropic { "page=" } else { "after=" };
        let after = query.split('&').find_map(|pair| pair.strip_prefix(cursor)).unwrap_or_default();
        let mut rest = self.skills.keys().filter(|id| id.as_str() > after);
        let first = rest.next();
        let has_more = rest.next().is_some();
        let data = Vec::from_iter(first.map(|id| self.show(id)));
        match self.is_anthropic {
            true => json!({ "data": data, "next_page": first.filter(|_| has_more) }),
            false => json!({ "data": data, "has_more": has_more, "last_id": first }),
        }
    }

    fn in_use(&self, skill: &Skill) -> u32 {
        if self.is_anthropic { *skill.versions.keys().last().unwrap() } else { skill.default }
    }

    fn show(&self, id: &str) -> Value {
        let skill = &self.skills[id];
        let in_use = self.in_use(skill).to_string();
        let latest = skill.versions.keys().last().unwrap().to_string();
        match self.is_anthropic {
            true => json!({ "id": id, "display_name": skill.name, "latest_version_id": format!("skillver_{latest}") }),
            false => json!({ "id": id, "name": skill.name, "default_version": in_use, "latest_version": latest }),
        }
    }
}

/// The one top folder of a multipart form's `files[]`, and those files.
fn files_of(asked: &Asked) -> (String, Files) {
    let boundary = asked.headers["content-type"].strip_prefix("multipart/form-data; boundary=").unwrap();
    let form: String = b"\r\n".iter().chain(&asked.body).map(|byte| char::from(*byte)).collect();
    let bytes = |text: &str| text.chars().map(|c| c as u8).collect::<Vec<u8>>();
    let delimiter = format!("\r\n--{boundary}");
    let parts = form.strip_suffix(&format!("{delimiter}--\r\n")).unwrap().split(&delimiter).skip(1);
    let files = parts.filter_map(|part| {
        let (head, content) = part.split_once("\r\n\r\n").unwrap();
        let path = head.split_once("name=\"files[]\"; filename=\"")?.1.split('"').next()?;
        Some((String::from_utf8(bytes(path)).unwrap(), bytes(content)))
    });
    let files: Files = files.collect();
    let top = files.keys().next().unwrap().split('/').next().unwrap().to_owned();
    assert!(
        files.keys().all(|path| path.starts_with(&format!("{top}/"))) && files.contains_key(&format!("{top}/SKILL.md"))
    );
    (top, files)
}
