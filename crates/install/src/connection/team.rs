//! The address of a team's server, as a host's settings have it.

use std::str::FromStr;

use serde_json::Value;
use skillhold_model::{Error, Result, err};
use url::Url;

use crate::network::{has_extras, is_loopback, web_url};

/// Where each user keeps their token.
pub const TOKEN_VARIABLE: &str = "SKILLHOLD_TOKEN";

/// That of its MCP endpoint.
#[derive(Debug, Clone)]
pub struct TeamUrl(Url);

impl FromStr for TeamUrl {
    type Err = Error;

    /// No error quotes `typed`, which may hold a token.
    fn from_str(typed: &str) -> Result<Self> {
        let refusal = |why: &str| {
            err!(Usage, "the server's URL {why}")
                .hint(format!("write it as https://skills.example.com, and keep the token in {TOKEN_VARIABLE}"))
        };
        let mut url = web_url(typed.trim()).ok_or_else(|| refusal("is none that starts with https:// or http://"))?;
        if has_extras(&url) {
            return Err(refusal("has more than a host and a path, and the settings are shared"));
        } else if url.as_str().contains(['$', '{']) {
            return Err(refusal("has a `$` or a `{`, which hosts would take for a variable"));
        }
        let path = url.path().trim_end_matches('/');
        url.set_path(&format!("{}/mcp", path.strip_suffix("/mcp").unwrap_or(path)));
        Ok(Self(url))
    }
}

impl TeamUrl {
    pub(crate) fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// Whether a token would leave this machine unencrypted.
    pub fn is_exposed(&self) -> bool {
        self.0.scheme() == "http" && !is_loopback(&self.0)
    }
}

/// Whether a server's `entry` names a URL, and no program.
pub(crate) fn is_remote(entry: &Value) -> bool {
    entry.get("command").is_none() && ["url", "httpUrl"].iter().any(|key| entry.get(key).is_some())
}
