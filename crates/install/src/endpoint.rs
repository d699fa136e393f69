//! A provider's HTTP API: where it is, its key, and bounded retries.
//!
//! The URL and the key come from the user alone, never from a project's files. The key is sent to
//! that URL only, follows no redirect, and is taken out of whatever the server says back.

use std::fmt;
use std::time::Duration;

use serde_json::Value;
use skillhold_model::text::without_secrets;
use skillhold_model::{Code, Error, Result, err};
use ureq::http::{Method, Request};
use url::Url;

use crate::Progress;
use crate::http_client::{self, http_agent};
use crate::network::{has_extras, is_secure, web_url};
use crate::retry::{FailedAttempt, Retry, retry_after};

const RETRY: Retry<'_> = Retry::after(&[250, 1000, 2000]);
const TIMEOUT: Duration = Duration::from_secs(300);
const WORKSPACE_HEADER: &str = "anthropic-workspace-id";
const WORKSPACE_VARIABLE: &str = "ANTHROPIC_WORKSPACE_ID";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    Anthropic,
    OpenAi,
}

impl Provider {
    pub fn key_variable(self) -> &'static str {
        if self == Self::Anthropic { "ANTHROPIC_API_KEY" } else { "OPENAI_API_KEY" }
    }

    pub fn url_variable(self) -> &'static str {
        if self == Self::Anthropic { "ANTHROPIC_BASE_URL" } else { "OPENAI_BASE_URL" }
    }

    /// It names the workspace that a key acts in, if the key is not bound to one.
    pub fn workspace_variable(self) -> Option<&'static str> {
        (self == Self::Anthropic).then_some(WORKSPACE_VARIABLE)
    }

    fn usual_url(self) -> &'static str {
        if self == Self::Anthropic { "https://api.anthropic.com" } else { "https://api.openai.com" }
    }
}

/// What the user has set for one provider.
#[derive(Clone, Default, derive_more::Debug)]
#[debug("ApiAccess(secret)")]
pub struct ApiAccess {
    pub url: Option<String>,
    pub key: Option<String>,
    pub workspace: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Apis {
    pub anthropic: ApiAccess,
    pub openai: ApiAccess,
    pub offline: bool,
}

impl Apis {
    fn access(&self, provider: Provider) -> &ApiAccess {
        if provider == Provider::Anthropic { &self.anthropic } else { &self.openai }
    }

    pub(crate) fn has_key(&self, provider: Provider) -> bool {
        self.access(provider).key.is_some()
    }

    /// The root of the API. A skill that was uploaded stays with the API at `recorded`.
    pub fn url(&self, provider: Provider, recorded: Option<&str>) -> Result<String> {
        let set = self.access(provider).url.as_deref().map(|url| root(provider, url)).transpose()?;
        match (set, recorded) {
            (Some(set), Some(recorded)) if set != recorded => {
                Err(err!(Usage, "it was uploaded to {recorded}, and the API is now set to {set}")
                    .hint(format!("use `--base-url {recorded}`, with the key for that API")))
            }
            (_, Some(recorded)) => Ok(recorded.to_owned()),
            (set, None) => set.map_or_else(|| root(provider, provider.usual_url()), Ok),
        }
    }

    /// The API at `url`, with its key.
    pub fn endpoint<'a>(
        &'a self,
        provider: Provider,
        url: &str,
        key_is_optional: bool,
        progress: &'a dyn Progress,
    ) -> Result<Endpoint<'a>> {
        let key = self.access(provider).key.as_deref();
        let workspace = self.access(provider).workspace.as_deref();
        let is_plain = |text: &str| text.bytes().all(|byte| byte.is_ascii_graphic());
        let variable = provider.key_variable();
        let no_key = |fault| Err(err!(NoKey, "{variable} {fault}"));
        let is_exposed = !Url::parse(url).is_ok_and(|url| is_secure(&url));
        match key {
            _ if self.offline => Err(err!(Offline, "{url} cannot be reached with `--offline`")),
            None if !key_is_optional => no_key("is not set").map_err(|e| e.hint(format!("set it to a key for {url}"))),
            Some(key) if !is_plain(key) => no_key("holds a character that no key has"),
            _ if !workspace.is_none_or(is_plain) => {
                Err(err!(Usage, "{WORKSPACE_VARIABLE} holds a character that no id has").hint(workspace_hint()))
            }
            Some(_) if is_exposed => {
                Err(err!(Usage, "{url} would get the key unencrypted").hint("use https, or an address on this machine"))
            }
            _ => Ok(Endpoint { provider, url: url.to_owned(), key, workspace, progress, time_limit: None }),
        }
    }
}

fn workspace_hint() -> String {
    format!("set {WORKSPACE_VARIABLE} to the `wrkspc_…` id that the Claude Console shows under Settings, Workspaces")
}

/// A base URL with the version at its end, whether or not it was typed.
fn root(provider: Provider, typed: &str) -> Result<String> {
    // What was typed is not repeated, since it may hold a key.
    let hint = format!("set `--base-url` or {} to one like {}", provider.url_variable(), provider.usual_url());
    let fault = |why: &str| err!(Usage, "the base URL {why}").hint(&hint);
    let url = web_url(typed).ok_or_else(|| fault("is not an http or https URL"))?;
    if has_extras(&url) {
        return Err(fault("has a user, a password, a query or a fragment"));
    }
    let text = url.as_str().trim_end_matches('/');
    // Anthropic's base URLs stop before the version, and OpenAI's include it, under any name.
    let is_whole = text.ends_with("/v1") || (provider == Provider::OpenAi && url.path() != "/");
    Ok(if is_whole { text.to_owned() } else { format!("{text}/v1") })
}

#[derive(derive_more::Debug)]
#[debug("{url}")]
pub struct Endpoint<'a> {
    pub provider: Provider,
    pub url: String,
    /// The user's limit on a request. One that reaches it is not repeated.
    pub time_limit: Option<Duration>,
    key: Option<&'a str>,
    workspace: Option<&'a str>,
    progress: &'a dyn Progress,
}

/// A request's content type and bytes.
pub(crate) type Body<'a> = (&'a str, &'a [u8]);

impl Endpoint<'_> {
    pub fn post(&self, path: &str, document: &Value) -> Result<Value> {
        self.call(Method::POST, path, Some(("application/json", document.to_string().as_bytes())), || Ok(None))
    }

    /// Makes one call. Before it repeats an attempt that may have worked, `is_done` gets the chance
    /// to supply the answer. Where the server has no such thing, the code is `NotFound`.
    pub(crate) fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<Body<'_>>,
        is_done: impl Fn() -> Result<Option<Value>>,
    ) -> Result<Value> {
        let url = format!("{}/{path}", self.url);
        RETRY.run_unless_done(|| self.attempt(&method, &url, body), is_done)
    }

    fn attempt(&self, method: &Method, url: &str, body: Option<Body<'_>>) -> Result<Value, FailedAttempt> {
        self.progress.working(&format!("{method} {url}"));
        let unreachable = |cause: &dyn fmt::Display| {
            let message = without_secrets(&format!("{url} could not be reached: {cause}"), self.key);
            let error =
                Error::new(Code::Network, message).hint("check the base URL, the connection and any proxy variables");
            FailedAttempt { error, is_transient: true, may_have_worked: true, wait: None }
        };
        let failed = |cause: ureq::Error| match (self.time_limit, &cause) {
            (Some(limit), ureq::Error::Timeout(ureq::Timeout::Global)) => {
                let error = err!(Timeout, "{url} did not answer within {} s", limit.as_secs());
                FailedAttempt {
                    error: error.hint("`--timeout` waits longer"),
                    is_transient: false,
                    ..unreachable(&cause)
                }
            }
            _ => unreachable(&cause),
        };
        let mut request = Request::builder().method(method).uri(url);
        request = match (self.provider, self.key) {
            (Provider::Anthropic, Some(key)) => {
                request.header("x-api-key", key).header("anthropic-version", "2023-06-01")
            }
            (Provider::OpenAi, Some(key)) => request.header("authorization", format!("Bearer {key}")),
            (_, None) => request,
        };
        if let Some(workspace) = self.workspace {
            request = request.header(WORKSPACE_HEADER, workspace);
        }
        let response = match body {
            Some((kind, bytes)) => {
                request.header("content-type", kind).body(bytes).map(|request| send(request, self.time_limit))
            }
            None => request.body(()).map(|request| send(request, self.time_limit)),
        };
        let mut response = response.map_err(|cause| unreachable(&cause))?.map_err(failed)?;
        let bytes = response.body_mut().read_to_vec().map_err(failed)?;
        let text = without_secrets(&String::from_utf8_lossy(&bytes), self.key);
        let status = response.status();
        tracing::debug!(%method, %status, "the API answered");
        let answer = serde_json::from_str(&text).unwrap_or(Value::Null);
        if status.is_success() {
            return Ok(answer);
        }
        let said = answer.pointer("/error/message").and_then(Value::as_str).map(|said| format!(": {said:.300}"));
        // A workspace that the key cannot use is a 404 too, which must not be taken for a skill that is gone.
        let is_about_workspace = matches!(status.as_u16(), 400 | 404)
            && self.provider == Provider::Anthropic
            && said.as_ref().is_some_and(|said| match self.workspace {
                Some(_) => said.to_lowercase().contains("workspace"),
                None => said.contains(WORKSPACE_HEADER),
            });
        // A gateway may pass on uploads and nothing that reads.
        let is_gone = status == 404 || (method == Method::GET && matches!(status.as_u16(), 405 | 501));
        let code = if is_gone && !is_about_workspace { Code::NotFound } else { Code::Api };
        let error = Error::new(code, format!("{url} answered {status}{}", said.unwrap_or_default()));
        let hint = match status.as_u16() {
            _ if is_about_workspace => workspace_hint(),
            401 | 403 => format!("check that {} is a key for this API, and may do this", self.provider.key_variable()),
            300..=399 => "a key follows no redirect; set the base URL to where the API is".to_owned(),
            404 | 405 => "check the base URL".to_owned(),
            413 => "the skill is too large for this API; take large files out of it".to_owned(),
            429 => "the rate limit or the quota is used up; try again later".to_owned(),
            500.. => "the fault is the server's; try again later".to_owned(),
            _ => "fix what the API names, then run the command again".to_owned(),
        };
        Err(FailedAttempt {
            error: error.hint(hint),
            is_transient: !is_gone && matches!(status.as_u16(), 408 | 429 | 500..),
            may_have_worked: status.is_server_error(),
            wait: retry_after(&response),
        })
    }
}

fn send(
    request: Request<impl ureq::AsSendBody>,
    time_limit: Option<Duration>,
) -> Result<ureq::http::Response<ureq::Body>, ureq::Error> {
    let config = http_agent().configure_request(request).timeout_per_read(time_limit.is_none().then_some(TIMEOUT));
    http_client::send(config.timeout_global(Some(time_limit.unwrap_or(2 * TIMEOUT))).build(), true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_works_with_or_without_its_version() {
        for (provider, typed, expected) in [
            (Provider::Anthropic, "https://a.example/", "https://a.example/v1"),
            (Provider::Anthropic, "https://a.example/gate", "https://a.example/gate/v1"),
            (Provider::Anthropic, "https://a.example/v1/", "https://a.example/v1"),
            (Provider::OpenAi, "http://localhost:8", "http://localhost:8/v1"),
            (Provider::OpenAi, "https://a.example/api/v4", "https://a.example/api/v4"),
        ] {
            assert_eq!(root(provider, typed).unwrap(), expected);
        }
        for typed in ["a.example", "https://me:secret@a.example", "https://a.example?key=secret"] {
            assert!(!format!("{:?}", root(Provider::OpenAi, typed).unwrap_err()).contains("secret"));
        }
    }
}
