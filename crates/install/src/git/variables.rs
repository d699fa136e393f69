//! What the user's variables say about git and GitHub.

use skillhold_model::{Result, err};

use crate::network::{has_extras, web_url};

pub(crate) const GITHUB_COM: &str = "github.com";
const HOST: &str = "GH_HOST";
/// Set by GitHub Actions, whose `GITHUB_TOKEN` is that server's.
const ACTIONS_SERVER: &str = "GITHUB_SERVER_URL";
pub(crate) const SKIP_LFS: &str = "GIT_LFS_SKIP_SMUDGE";
/// In gh's order of precedence.
pub(crate) const TOKENS: [&str; 4] = ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];

/// Of a token it knows only that it is set. Git reads the value from its own environment.
#[derive(Debug, Clone, Copy)]
pub(crate) struct GitVariables<'a> {
    host: Option<&'a str>,
    actions_server: Option<&'a str>,
    tokens: [Option<&'static str>; 4],
    pub names_ssh_program: bool,
    pub skips_lfs: bool,
}

/// The hosts that are known to be GitHub's, each with the variable that has its token. A project cannot add to them.
#[derive(Debug, Clone)]
pub(crate) struct GitHubHosts(Vec<(String, Option<&'static str>)>);

impl<'a> GitVariables<'a> {
    pub(crate) fn new(variable: impl Fn(&str) -> Option<&'a str>) -> Self {
        Self {
            host: variable(HOST),
            actions_server: variable(ACTIONS_SERVER),
            tokens: TOKENS.map(|name| variable(name).map(|_| name)),
            names_ssh_program: variable("GIT_SSH").or_else(|| variable("GIT_SSH_COMMAND")).is_some(),
            skips_lfs: variable(SKIP_LFS).is_some_and(|value| matches!(value, "1" | "true" | "yes" | "on")),
        }
    }

    /// The host that `owner/repo` is on when a person types it.
    pub(crate) fn default_host(self) -> Result<String> {
        let Some(typed) = self.host else { return Ok(GITHUB_COM.to_owned()) };
        https_host(&format!("https://{}", typed.trim())).ok_or_else(|| {
            err!(Usage, "{HOST} is not the name of a host").hint("set it to a name alone, such as github.example.com")
        })
    }

    pub(crate) fn github_hosts(self) -> GitHubHosts {
        let own = self.default_host().unwrap_or_else(|_| GITHUB_COM.to_owned());
        // As for gh, the plain tokens are those of GitHub's cloud, and the others those of a company's own server.
        let is_cloud = own == GITHUB_COM || own.ends_with(".ghe.com");
        let cloud = if is_cloud { own.as_str() } else { GITHUB_COM };
        let server = (!is_cloud).then_some(own.as_str());
        let actions = self.actions_server.map(https_host);
        let owners = [Some(cloud), actions.as_ref().map_or(Some(cloud), Option::as_deref), server, server];
        let token =
            |host| owners.iter().zip(self.tokens).find_map(|(owner, name)| name.filter(|_| *owner == Some(host)));
        let hosts = [GITHUB_COM, own.as_str()].into_iter().chain(owners.into_iter().flatten());
        GitHubHosts(hosts.map(|host| (host.to_owned(), token(host))).collect())
    }
}

impl GitHubHosts {
    /// The host of `url` if it is one of these and reached over HTTPS, and the variable that has its token.
    pub(crate) fn of(&self, url: &str) -> Option<(&str, Option<&'static str>)> {
        let (host, _) = url.strip_prefix("https://")?.split_once('/')?;
        self.0.iter().find(|(known, _)| known == host).map(|(host, token)| (host.as_str(), *token))
    }
}

/// The host and any port of `url`, if that is all it has.
fn https_host(url: &str) -> Option<String> {
    let url = web_url(url).filter(|url| url.scheme() == "https" && url.path() == "/" && !has_extras(url))?;
    let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
    host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:".contains(c)).then(|| host.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token(variables: &[(&str, &'static str)], url: &str) -> Option<&'static str> {
        let variable = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| *value);
        GitVariables::new(variable).github_hosts().of(url)?.1
    }

    #[test]
    fn a_token_has_one_host() {
        let all = TOKENS.map(|name| (name, "secret"));
        let with = |name, value| [all.as_slice(), &[(name, value)]].concat();
        assert_eq!(token(&all, "https://github.com/a/b.git"), Some("GH_TOKEN"));
        for other in [
            "http://github.com/a/b.git",
            "https://github.com:8443/a/b.git",
            "https://github.com.other.test/a/b.git",
            "https://github.com@other.test/a/b.git",
            "https://corp.ghe.com/a/b.git",
            "https://git.corp.test/a/b.git",
        ] {
            assert_eq!(token(&all, other), None, "{other}");
        }
        let server = with(HOST, "Git.Corp.test");
        assert_eq!(token(&server, "https://git.corp.test/a/b.git"), Some("GH_ENTERPRISE_TOKEN"));
        assert_eq!(token(&server, "https://github.com/a/b.git"), Some("GH_TOKEN"));
        let tenant = with(HOST, "corp.ghe.com");
        assert_eq!(token(&tenant, "https://corp.ghe.com/a/b.git"), Some("GH_TOKEN"));
        assert_eq!(token(&tenant, "https://github.com/a/b.git"), None);
        let job = [("GITHUB_TOKEN", "secret"), (ACTIONS_SERVER, "https://git.corp.test")];
        assert_eq!(token(&job, "https://git.corp.test/a/b.git"), Some("GITHUB_TOKEN"));
        assert_eq!(token(&job, "https://github.com/a/b.git"), None);
    }
}
