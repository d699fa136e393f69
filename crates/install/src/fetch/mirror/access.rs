//! The ways to be let into a private repository, and what to say when none works.

use std::process::{Command, Stdio};

use skillhold_model::{Code, Error, err};

use super::says;
use crate::git::{GITHUB_COM, GitHubHosts, TOKENS, output};

/// How git, ssh and git-lfs report that they were not let in. GitHub denies that a private repository exists.
const REFUSALS: [&str; 12] = [
    "could not read Username",
    "could not read Password",
    "Authentication failed",
    "Repository not found",
    "' not found",
    "returned error: 401",
    "returned error: 403",
    "Permission denied (",
    "Host key verification failed",
    "Git credentials for",
    "Authorization error",
    "Repository or object not found",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    /// The token in the variable of this name.
    Token(&'static str),
    /// What git is set up with. It may not ask a person yet, since a later way may spare them that.
    Git,
    Gh,
    Ssh,
    /// What git is set up with, or else what a person types.
    Prompt,
}

impl Way {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Token(variable) => variable,
            Self::Git => "git's credentials",
            Self::Gh => "gh",
            Self::Ssh => "SSH",
            Self::Prompt => "a password",
        }
    }

    /// Whether `error` leaves hope for another way.
    pub(super) fn is_refusal(self, error: &Error) -> bool {
        // Many networks have SSH's port closed, which says nothing about the repository.
        let is_shut_out = error.code == Code::Timeout || says(error, &["Could not read from remote", "unable to fork"]);
        says(error, &REFUSALS) || (self == Self::Ssh && is_shut_out)
    }
}

/// How one repository may be reached.
#[derive(Debug, Clone)]
pub(super) struct Access {
    /// Its host, if that is GitHub's.
    github: Option<String>,
    token: Option<&'static str>,
    is_interactive: bool,
    names_ssh_program: bool,
}

impl Access {
    pub(super) fn new(url: &str, hosts: &GitHubHosts, is_interactive: bool, names_ssh_program: bool) -> Self {
        let (github, token) = hosts.of(url).map_or((None, None), |(host, token)| (Some(host.to_owned()), token));
        Self { github, token, is_interactive, names_ssh_program }
    }

    /// In the order in which they are tried.
    pub(super) fn ways(&self) -> Vec<Way> {
        let prompt = self.is_interactive.then_some(Way::Prompt);
        match self.github {
            Some(_) => {
                self.token.map(Way::Token).into_iter().chain([Way::Git, Way::Gh, Way::Ssh]).chain(prompt).collect()
            }
            None => vec![prompt.unwrap_or(Way::Git)],
        }
    }

    /// Sets up the git `command` to go `way`, and returns the URL that it is to use for `url`. Fails with the reason
    /// why that way is not worth trying.
    pub(super) fn equip(&self, way: Way, url: &str, command: &mut Command) -> Result<String, &'static str> {
        if way != Way::Prompt {
            command.env("GIT_TERMINAL_PROMPT", "0");
        }
        let Some(host) = &self.github else { return Ok(url.to_owned()) };
        // Git asks a helper only about the host that it is set for, and asks anew after a redirect. The user's own
        // helpers are switched off, since git would hand them the secret to store.
        let only_helper = |command: &mut Command, helper: &str| {
            command.args(["-c", "credential.helper=", "-c", &format!("credential.https://{host}.helper=!{helper}")]);
            command.env("GIT_ASKPASS", "");
        };
        match way {
            Way::Token(variable) => {
                let answer = format!(r#"printf 'username=x-access-token\npassword=%s\n' "${variable}""#);
                only_helper(command, &format!(r#"f() {{ test "$1" != get || {answer}; }}; f"#));
            }
            Way::Gh => {
                is_logged_in(host)?;
                only_helper(without_tokens(command), "gh auth git-credential");
            }
            Way::Ssh => {
                let is_set_up = || output(crate::git::git().args(["config", "--get", "core.sshCommand"])).is_ok();
                if !self.names_ssh_program && !is_set_up() {
                    command.args(["-c", "core.sshCommand=ssh -o BatchMode=yes -o ConnectTimeout=10"]);
                }
                let path = url.splitn(4, '/').nth(3).unwrap_or_default();
                return Ok(format!("git@{}:{path}", without_port(host)));
            }
            Way::Git | Way::Prompt => {}
        }
        Ok(url.to_owned())
    }

    /// The error for `url`, after each of `tried` has failed for the reason beside it.
    pub(super) fn refusal(&self, url: &str, tried: &[(Way, String)]) -> Error {
        let reasons = Vec::from_iter(tried.iter().map(|(way, reason)| format!("{} ({reason})", way.name())));
        let hint = match self.github.as_deref() {
            Some(host) => {
                let is_cloud = host == GITHUB_COM || host.ends_with(".ghe.com");
                let variable = self.token.unwrap_or(if is_cloud { "GH_TOKEN" } else { "GH_ENTERPRISE_TOKEN" });
                format!(
                    "check the name; if it is private, run `gh auth login --hostname {host}`, set {variable} to a token \
                     that can read it, or make `ssh -T git@{}` work",
                    without_port(host)
                )
            }
            None if url.starts_with("http") => "check the address; if it is private, give git a credential helper \
                or use its SSH address, or for GitHub Enterprise set GH_HOST to its host"
                .to_owned(),
            None => "check the address, and that `ssh` can log in to its host".to_owned(),
        };
        err!(Git, "git could not fetch {url}: it does not exist, or access was refused. Tried {}", reasons.join("; "))
            .hint(hint)
    }
}

fn without_port(host: &str) -> &str {
    host.split(':').next().unwrap_or(host)
}

/// gh would answer with one of these in place of its own login, and is less strict about whose they are.
fn without_tokens(command: &mut Command) -> &mut Command {
    let quiet = [("GH_NO_UPDATE_NOTIFIER", "1"), ("GH_PROMPT_DISABLED", "1")];
    TOKENS.into_iter().fold(command, Command::env_remove).envs(quiet)
}

fn is_logged_in(host: &str) -> Result<(), &'static str> {
    let mut gh = Command::new("gh");
    without_tokens(&mut gh).args(["auth", "token", "--hostname", host]);
    match gh.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(_) => Err("not logged in"),
        Err(_) => Err("not installed"),
    }
}
