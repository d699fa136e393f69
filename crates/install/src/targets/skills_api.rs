//! The Skills APIs of Anthropic and OpenAI, which differ only in details.

use std::cell::OnceCell;

use serde_json::{Value, json};
use skillhold_model::{Code, Error, Result, SkillName};
use skillhold_store::Folder;
use ureq::http::Method;

use crate::{Endpoint, Provider};

const MOST_PAGES: usize = 1000;

#[derive(Debug)]
pub struct SkillsApi<'a> {
    endpoint: Endpoint<'a>,
    listed: OnceCell<Vec<Value>>,
}

/// What an API knows a skill by.
pub(crate) struct Ids {
    pub skill: String,
    /// The version that requests get.
    pub version: String,
}

impl<'a> SkillsApi<'a> {
    pub fn new(endpoint: Endpoint<'a>) -> Self {
        Self { endpoint, listed: OnceCell::new() }
    }

    fn is_anthropic(&self) -> bool {
        self.endpoint.provider == Provider::Anthropic
    }

    /// The version of the skill `id` that requests get, unless the skill is gone.
    pub fn version_in_use(&self, id: &str) -> Result<Option<String>> {
        self.get(id)?.map(|skill| Ok(self.ids(&skill)?.version)).transpose()
    }

    fn newest_version(&self, id: &str) -> Result<Option<String>> {
        self.get(id)?.map(|skill| self.id(&skill, &["latest_version_id", "latest_version"])).transpose()
    }

    fn get(&self, id: &str) -> Result<Option<Value>> {
        unless_gone(self.endpoint.call(Method::GET, &format!("skills/{id}"), None, || Ok(None)))
    }

    /// A skill of this name that the API had before this command.
    pub(crate) fn namesake(&self, name: &SkillName) -> Result<Option<Ids>> {
        if self.listed.get().is_none() {
            self.listed.set(self.list()?).ok();
        }
        self.listed.get().and_then(|listed| named(listed, name)).map(|skill| self.ids(skill)).transpose()
    }

    fn list(&self) -> Result<Vec<Value>> {
        let first = if self.is_anthropic() { "skills?source=custom&limit=100" } else { "skills?limit=100" };
        let mut skills = Vec::new();
        let mut path = first.to_owned();
        for _ in 0..MOST_PAGES {
            let page = unless_gone(self.endpoint.call(Method::GET, &path, None, || Ok(None)))?.unwrap_or_default();
            skills.extend(page.get("data").and_then(Value::as_array).into_iter().flatten().cloned());
            let (key, next) = match page.get("has_more") {
                _ if self.is_anthropic() => ("page", page.get("next_page")),
                Some(Value::Bool(true)) => ("after", page.get("last_id")),
                _ => break,
            };
            let Some(next) = next.and_then(Value::as_str) else { break };
            path = url::form_urlencoded::Serializer::for_suffix(first.to_owned(), 0).append_pair(key, next).finish();
        }
        Ok(skills)
    }

    /// Uploads a skill whose name is free. One that appears after an attempt is that attempt's.
    pub(crate) fn create(&self, name: &SkillName, folder: &Folder) -> Result<Ids> {
        let (kind, bytes) = form(name, folder, self.is_anthropic())?;
        let is_done = || Ok(named(&self.list()?, name).cloned());
        let created = self.endpoint.call(Method::POST, "skills", Some((&kind, &bytes)), is_done);
        self.ids(&created.map_err(|error| if error.code == Code::NotFound { error.recode(Code::Api) } else { error })?)
    }

    /// Adds a version and returns its id, unless the skill is gone.
    pub(crate) fn add_version(&self, id: &str, name: &SkillName, folder: &Folder) -> Result<Option<String>> {
        let (kind, bytes) = form(name, folder, false)?;
        let before = self.newest_version(id)?;
        let key = if self.is_anthropic() { "id" } else { "version" };
        let is_done =
            || Ok(self.newest_version(id)?.filter(|now| Some(now) != before.as_ref()).map(|now| json!({ key: now })));
        let added = self.endpoint.call(Method::POST, &format!("skills/{id}/versions"), Some((&kind, &bytes)), is_done);
        unless_gone(added)?.map(|version| self.id(&version, &[key])).transpose()
    }

    /// Makes `version` the one that requests get. With Anthropic, that is always the newest.
    pub(crate) fn prefer(&self, id: &str, version: &str) -> Result<()> {
        if self.is_anthropic() {
            return Ok(());
        }
        unless_gone(self.endpoint.post(&format!("skills/{id}"), &json!({ "default_version": version }))).map(drop)
    }

    /// Deletes one version, or the skill. What is gone already is as good as deleted.
    pub(crate) fn delete(&self, id: &str, version: Option<&str>) -> Result<()> {
        let path = version.map_or_else(|| format!("skills/{id}"), |version| format!("skills/{id}/versions/{version}"));
        unless_gone(self.endpoint.call(Method::DELETE, &path, None, || Ok(None))).map(drop)
    }

    fn ids(&self, skill: &Value) -> Result<Ids> {
        let version_keys = ["latest_version_id", "default_version", "latest_version"];
        Ok(Ids { skill: self.id(skill, &["id"])?, version: self.id(skill, &version_keys)? })
    }

    /// The first of `keys` that `answer` has. It goes into URLs, so it must be a plain word.
    fn id(&self, answer: &Value, keys: &[&str]) -> Result<String> {
        let found = keys.iter().find_map(|key| answer.get(key).filter(|id| id.is_string() || id.is_u64()));
        let id = found.map(|id| id.to_string().trim_matches('"').to_owned());
        let is_plain = |id: &String| {
            id.starts_with(char::is_alphanumeric) && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        id.filter(is_plain).ok_or_else(|| {
            let message = format!("{} answered with no usable `{}`", self.endpoint.url, keys.join("` or `"));
            Error::new(Code::Api, message).hint("check that the base URL is that of a Skills API")
        })
    }
}

fn named<'v>(skills: &'v [Value], name: &SkillName) -> Option<&'v Value> {
    let has = |skill: &Value, key| skill.get(key).and_then(Value::as_str) == Some(name.as_str());
    skills.iter().find(|skill| has(skill, "name") || has(skill, "display_name"))
}

fn unless_gone(answer: Result<Value>) -> Result<Option<Value>> {
    answer.map(Some).or_else(|error| if error.code == Code::NotFound { Ok(None) } else { Err(error) })
}

/// The content type and the bytes of a multipart form with each file under `NAME/`.
fn form(name: &SkillName, folder: &Folder, with_display_name: bool) -> Result<(String, Vec<u8>)> {
    // No file can hold a digest of itself.
    let boundary = folder.digest();
    let mut bytes = Vec::new();
    let head = |disposition: &str| format!("--{boundary}\r\nContent-Disposition: form-data; {disposition}\r\n\r\n");
    if with_display_name {
        bytes.extend(format!("{}{name}\r\n", head(r#"name="display_name""#)).bytes());
    }
    for (path, file) in &folder.files {
        let path = path.as_str().replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
        let disposition =
            format!("name=\"files[]\"; filename=\"{name}/{path}\"\r\nContent-Type: application/octet-stream");
        bytes.extend(head(&disposition).bytes());
        file.copy_as_planned(&path, &mut bytes)?;
        bytes.extend(b"\r\n");
    }
    bytes.extend(format!("--{boundary}--\r\n").bytes());
    Ok((format!("multipart/form-data; boundary={boundary}"), bytes))
}
