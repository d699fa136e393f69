//! Stand-ins for the searches of skills.sh, ClawHub and an ARD registry. Each follows what is published of its
//! service, and refuses what that would refuse. No live service was called.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use crate::server::{Asked, Server};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    SkillsSh,
    ClawHub,
    Ard,
}

/// What it does in place of answering.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Mishap {
    Status(u16),
    Body(&'static str),
    Silence,
}

/// An ARD registry may give fewer rows than it is asked for.
const ARD_PAGE: usize = 4;

pub(crate) struct Registry {
    pub kind: Kind,
    pub url: String,
    /// Each is used for one request, and the last for all that follow.
    mishaps: Arc<Mutex<Vec<Option<Mishap>>>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Kind {
    pub(crate) const ALL: [Self; 3] = [Self::SkillsSh, Self::ClawHub, Self::Ard];

    /// The skill `name` of `owner`, who keeps it in the repository `kit`.
    pub(crate) fn row(self, owner: &str, name: &str, description: &str, installs: u64) -> Value {
        match self {
            Self::SkillsSh => json!({
                "id": format!("{owner}/kit/{name}"), "skillId": name, "name": name, "source": format!("{owner}/kit"),
                "installs": installs,
            }),
            Self::ClawHub => json!({
                "score": 1.5, "slug": name, "displayName": name, "summary": description, "version": null,
                "updatedAt": 1_790_000_000_000_u64, "ownerHandle": owner, "downloads": installs, "source": "clawhub",
                "install": { "kind": "clawhub", "reference": format!("{owner}/{name}"), "sourceUrl": null },
            }),
            Self::Ard => json!({
                "identifier": format!("urn:air:github.com:{owner}:{name}"), "displayName": name,
                "type": "application/ai-skill", "description": description, "score": 80, "source": "https://finder.test",
                "url": format!("https://github.com/{owner}/kit/blob/main/skills/{name}/SKILL.md"),
            }),
        }
    }

    fn answer(self, asked: &Asked, rows: &[Value]) -> (u16, Value) {
        let query: BTreeMap<String, String> =
            url::form_urlencoded::parse(asked.query.as_bytes()).into_owned().collect();
        let first =
            |usual: usize| &rows[..query.get("limit").map_or(usual, |limit| limit.parse().unwrap()).min(rows.len())];
        match (self, asked.method.as_str(), asked.path.as_str()) {
            (Self::SkillsSh, "GET", "/api/search") if query["q"].chars().count() < 2 => {
                (400, json!({ "error": "short" }))
            }
            (Self::SkillsSh, "GET", "/api/search") => (
                200,
                json!({ "query": query["q"], "searchType": "fuzzy", "skills": first(100), "count": first(100).len() }),
            ),
            (Self::ClawHub, "GET", "/api/v1/search") => (200, json!({ "results": first(10) })),
            (Self::ClawHub, "GET", "/.well-known/clawhub.json") => {
                (200, json!({ "apiBase": format!("http://{}", asked.headers["host"]), "minCliVersion": "0.1.0" }))
            }
            (Self::Ard, "POST", "/search") => {
                let body: Value = serde_json::from_slice(&asked.body).unwrap();
                if !body["query"]["text"].is_string() || body["pageSize"].as_u64() > Some(100) {
                    return (400, json!({ "errorCode": "INVALID_ARGUMENT", "message": "bad query" }));
                }
                let start = body["pageToken"].as_str().map_or(0, |token| token.parse().unwrap());
                let end = rows.len().min(start + ARD_PAGE);
                (200, json!({ "results": rows[start..end], "pageToken": (end < rows.len()).then(|| end.to_string()) }))
            }
            _ => (404, json!({ "error": "not_found" })),
        }
    }
}

impl Registry {
    pub(crate) fn start(kind: Kind, rows: Vec<Value>) -> Self {
        Self::asking_to_wait(kind, rows, 0)
    }

    /// `seconds` is its `Retry-After`.
    pub(crate) fn asking_to_wait(kind: Kind, rows: Vec<Value>, seconds: u32) -> Self {
        let mishaps = Arc::new(Mutex::new(vec![None]));
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let (coming, log) = (Arc::clone(&mishaps), Arc::clone(&requests));
        let server = Server::with_header(format!("retry-after: {seconds}"), move |asked| {
            let Asked { method, path, query, headers, body } = asked;
            log.lock().unwrap().push(format!("{method} {path}?{query} {} {headers:?}", String::from_utf8_lossy(body)));
            let mishap = {
                let mut coming = coming.lock().unwrap();
                if coming.len() > 1 { coming.remove(0) } else { coming[0] }
            };
            let (status, body) = match mishap {
                Some(Mishap::Status(status)) => (status, "refused".into()),
                Some(Mishap::Body(body)) => (200, body.into()),
                Some(Mishap::Silence) => {
                    std::thread::sleep(Duration::from_secs(600));
                    (504, String::new())
                }
                None => {
                    let (status, body) = kind.answer(asked, &rows);
                    (status, body.to_string())
                }
            };
            (status, "application/json", body.into_bytes())
        });
        Self { kind, url: server.url, mishaps, requests }
    }

    pub(crate) fn will(&self, mishaps: &[Option<Mishap>]) {
        *self.mishaps.lock().unwrap() = mishaps.to_vec();
    }

    /// What `--registry` calls it.
    pub(crate) fn name(&self) -> &str {
        match self.kind {
            Kind::SkillsSh => "skills.sh",
            Kind::ClawHub => "clawhub",
            Kind::Ard => &self.url,
        }
    }

    /// The variable that points its name at it.
    pub(crate) fn variable(&self) -> Option<(&'static str, &str)> {
        match self.kind {
            Kind::SkillsSh => Some(("SKILLS_API_URL", &self.url)),
            Kind::ClawHub => Some(("CLAWHUB_REGISTRY", &self.url)),
            Kind::Ard => None,
        }
    }

    /// All that it has been sent since the last call.
    pub(crate) fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}
