//! A stand-in for ClawHub's API for reading skills, as its manual and its source describe it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use skillhold_model::Digest;

use crate::archives::zip;
use crate::server::{Asked, Server};

/// So few that each list has several pages.
const PAGE: usize = 2;

#[derive(Default)]
pub(crate) struct Version {
    pub name: String,
    /// What was published, and so has its digests listed.
    pub files: BTreeMap<String, String>,
    /// What the zip has, if that is something else.
    pub zipped: Option<BTreeMap<String, String>>,
    /// In milliseconds.
    pub created_at: i64,
    pub is_deleted: bool,
    pub scan: Option<&'static str>,
}

#[derive(Default)]
pub(crate) struct Skill {
    /// The last is the latest.
    pub versions: Vec<Version>,
    pub tags: BTreeMap<&'static str, &'static str>,
    pub moderation: Value,
    /// The `repo`, `commit` and `path` of one that is kept on GitHub.
    pub on_github: Option<Value>,
    /// The status and the text with which its download is refused.
    pub refusal: Option<(u16, &'static str)>,
    /// Who has it now, if it was transferred.
    pub new_owner: Option<&'static str>,
}

#[derive(Default)]
pub(crate) struct Hub {
    /// By `OWNER/SLUG`.
    pub skills: BTreeMap<String, Skill>,
    /// The status and the body of the next answers.
    pub faults: Vec<(u16, &'static str)>,
}

pub(crate) struct ClawHub {
    pub server: Server,
    hub: Arc<Mutex<Hub>>,
}

type Answer = (u16, &'static str, Vec<u8>);

fn text(status: u16, text: &str) -> Answer {
    (status, "text/plain", text.into())
}

fn document(status: u16, value: &Value) -> Answer {
    (status, "application/json", value.to_string().into())
}

impl ClawHub {
    pub(crate) fn start() -> Self {
        Self::asking_to_wait(0)
    }

    /// Its answers have `seconds` in `Retry-After`.
    pub(crate) fn asking_to_wait(seconds: u32) -> Self {
        let hub = Arc::new(Mutex::new(Hub::default()));
        let shared = Arc::clone(&hub);
        let answer = move |asked: &Asked| shared.lock().unwrap().answer(asked);
        Self { server: Server::with_header(format!("retry-after: {seconds}"), answer), hub }
    }

    pub(crate) fn hub(&self) -> MutexGuard<'_, Hub> {
        self.hub.lock().unwrap()
    }

    pub(crate) fn change(&self, name: &str, change: impl FnOnce(&mut Skill)) {
        change(self.hub().skills.entry(name.into()).or_default());
    }

    pub(crate) fn publish(&self, name: &str, version: &str, files: &[(&str, &str)]) {
        let files = files.iter().map(|(path, text)| ((*path).to_owned(), (*text).to_owned())).collect();
        self.change(name, |skill| skill.versions.push(Version { name: version.into(), files, ..Version::default() }));
    }
}

impl Hub {
    fn answer(&mut self, asked: &Asked) -> Answer {
        if let Some((status, body)) = self.faults.pop() {
            return text(status, body);
        }
        let query = BTreeMap::from_iter(asked.query.split('&').filter_map(|pair| pair.split_once('=')));
        let path = Vec::from_iter(asked.path.trim_start_matches("/api/v1/").split('/'));
        let slug = path.get(1).or(query.get("slug")).copied().unwrap_or_default();
        let namesakes =
            self.skills.iter().filter_map(|(name, skill)| Some((name.strip_suffix(&format!("/{slug}"))?, skill)));
        let found =
            Vec::from_iter(namesakes.filter(|(owner, _)| query.get("ownerHandle").is_none_or(|own| own == owner)));
        let (owner, skill) = match found[..] {
            [] => return text(404, "Skill not found"),
            [one] => one,
            _ => {
                let matches =
                    Vec::from_iter(found.iter().map(|(owner, _)| json!({ "ownerHandle": owner, "slug": slug })));
                return document(409, &json!({ "code": "AMBIGUOUS_SKILL_SLUG", "slug": slug, "matches": matches }));
            }
        };
        match path[..] {
            ["skills", _] => document(200, &skill.details(owner, slug)),
            ["skills", _, "versions"] => {
                document(200, &skill.page(query.get("cursor").map_or(0, |at| at.parse().unwrap())))
            }
            ["skills", _, "versions", version] => skill.with_version(Some(version), Version::details),
            ["download"] => match (skill.refusal, &skill.on_github, query.get("version").copied()) {
                (Some((status, why)), ..) => text(status, why),
                (_, Some(folder), None) => document(200, folder),
                (.., version) => skill.with_version(version, |version| version.zip(slug)),
            },
            _ => text(404, "Not found"),
        }
    }
}

impl Skill {
    fn details(&self, owner: &str, slug: &str) -> Value {
        let latest = self.versions.last().map(|version| version.name.as_str());
        let tags = BTreeMap::from_iter(self.tags.clone().into_iter().chain(latest.map(|version| ("latest", version))));
        json!({
            "skill": { "slug": slug, "summary": null, "tags": tags },
            "latestVersion": latest.map(|version| json!({ "version": version, "createdAt": 0, "changelog": "" })),
            "metadata": null,
            "owner": { "handle": self.new_owner.unwrap_or(owner), "image": null },
            "moderation": self.moderation,
        })
    }

    /// Deleted versions are dropped after the page is cut, so one may be empty and not the last.
    fn page(&self, from: usize) -> Value {
        let versions = self.versions.iter().rev().skip(from).take(PAGE).filter(|version| !version.is_deleted);
        let next = (from + PAGE < self.versions.len()).then(|| (from + PAGE).to_string());
        json!({ "items": Vec::from_iter(versions.map(|one| json!({ "version": one.name, "createdAt": one.created_at }))), "nextCursor": next })
    }

    fn with_version(&self, name: Option<&str>, answer: impl Fn(&Version) -> Answer) -> Answer {
        match self.versions.iter().rfind(|version| name.is_none_or(|name| name == version.name)) {
            None => text(404, "Version not found"),
            Some(version) if version.is_deleted => text(410, "Version not available"),
            Some(version) => answer(version),
        }
    }
}

impl Version {
    fn details(&self) -> Answer {
        let file =
            |(path, text): (&String, &String)| json!({ "path": path, "size": text.len(), "sha256": Digest::of(text) });
        let files = Vec::from_iter(self.files.iter().map(file));
        let security = self.scan.map(|status| json!({ "status": status }));
        document(200, &json!({ "version": { "version": self.name, "files": files, "security": security } }))
    }

    fn zip(&self, slug: &str) -> Answer {
        let mut files = self.zipped.as_ref().unwrap_or(&self.files).clone();
        files.insert("_meta.json".into(), json!({ "slug": slug, "version": self.name }).to_string());
        let entries = Vec::from_iter(files.iter().map(|(path, text)| (path.as_str(), text.as_str(), 0o644)));
        (200, "application/zip", zip(&entries))
    }
}
