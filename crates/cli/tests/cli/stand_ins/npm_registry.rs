//! A stand-in for an npm registry. `real::npm_packages` shows that npm itself can use it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use base64::Engine;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha512};

use crate::server::{Asked, Server};

#[derive(Default)]
pub(crate) struct Contents {
    /// By each package's name.
    pub packuments: BTreeMap<String, Value>,
    /// By their paths.
    pub tarballs: BTreeMap<String, Vec<u8>>,
    /// The `Authorization` that it asks for.
    pub login: Option<String>,
    /// The `Authorization` of each request, or nothing.
    pub logins: Vec<String>,
}

pub(crate) struct NpmRegistry {
    /// It has a path, as those of most companies do, and ends in a slash.
    pub url: String,
    contents: Arc<Mutex<Contents>>,
}

impl NpmRegistry {
    pub(crate) fn start() -> Self {
        let contents = Arc::new(Mutex::new(Contents::default()));
        let shared = Arc::clone(&contents);
        let server = Server::start(move |asked| {
            let (status, body) = shared.lock().unwrap().answer(asked);
            (status, "application/json", body)
        });
        Self { url: format!("{}/npm/", server.url), contents }
    }

    pub(crate) fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap()
    }

    /// What the keys of its logins start with in an `.npmrc`.
    pub(crate) fn key(&self) -> &str {
        self.url.trim_start_matches("http:")
    }

    /// Adds a version, which becomes the `latest`.
    pub(crate) fn publish(&self, name: &str, version: &str, tarball: Vec<u8>) {
        let path = format!("{name}/-/{version}.tgz");
        let digest = base64::engine::general_purpose::STANDARD.encode(Sha512::digest(&tarball));
        let dist = json!({ "tarball": format!("{}{path}", self.url), "integrity": format!("sha512-{digest}") });
        self.contents().tarballs.insert(path, tarball);
        self.change(name, |packument| {
            packument["versions"][version] = json!({ "name": name, "version": version, "dist": dist });
            packument["dist-tags"]["latest"] = version.into();
        });
    }

    pub(crate) fn change(&self, name: &str, change: impl FnOnce(&mut Value)) {
        change(self.contents().packuments.entry(name.into()).or_insert_with(|| json!({ "name": name })));
    }
}

impl Contents {
    fn answer(&mut self, asked: &Asked) -> (u16, Vec<u8>) {
        let login = asked.headers.get("authorization");
        self.logins.push(login.cloned().unwrap_or_default());
        if self.login.is_some() && self.login.as_ref() != login {
            return (401, json!({ "error": format!("{login:?} is not valid") }).to_string().into());
        }
        let path = asked.path.strip_prefix("/npm/").unwrap_or_default();
        let is_short = asked.headers.get("accept").is_some_and(|accept| accept.contains("install-v1"));
        let packument = self.packuments.get(&path.replace("%2f", "/")).cloned().map(|mut found| {
            found.as_object_mut().unwrap().retain(|key, _| !is_short || key != "time");
            found.to_string().into()
        });
        packument.or(self.tarballs.get(path).cloned()).map_or((404, b"{}".into()), |body| (200, body))
    }
}
