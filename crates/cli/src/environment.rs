//! Turns the flags and the environment into settings. Nothing below this crate reads either.

use std::env;

use skillhold_app::context::{DatabaseUrl, Environment, Folders, Profile, Settings};
use skillhold_install::{ApiAccess, Apis, Machine, Provider, VARIABLES};
use skillhold_model::{Result, err};
use skillhold_os::environment::{self, UserFolders};

use crate::args::{Cli, Command};

pub(crate) fn settings(Cli { global, command }: &Cli) -> Result<Settings> {
    let started_in = env::current_dir().map_err(|cause| err!(Io, "the current folder cannot be read: {cause}"))?;
    let cwd = global.directory.as_ref().map_or_else(|| started_in.clone(), |dir| started_in.join(dir));
    if !cwd.is_dir() {
        return Err(err!(NotFound, "`{}` is not a folder", cwd.display()));
    }
    let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty()).map(|value| started_in.join(value));
    let usual =
        UserFolders::of("skillhold").ok_or_else(|| err!(Usage, "the home folder is not known").hint("set HOME"))?;
    let [home, data, config, cache] =
        [usual.home, usual.data, usual.config, usual.cache].map(|path| started_in.join(path));
    let folders = match variable("SKILLHOLD_HOME") {
        Some(all) => Folders { cache: all.join("cache"), config: all.clone(), data: all },
        None => Folders { data, config, cache },
    };
    let variables = VARIABLES.iter().filter_map(|(name, _)| Some((*name, variable(name)?))).collect();
    let access = |provider: Provider| ApiAccess {
        url: global.base_url.clone().or_else(|| text(provider.url_variable())),
        key: text(provider.key_variable()),
        workspace: provider.workspace_variable().and_then(text),
    };
    let apis =
        Apis { anthropic: access(Provider::Anthropic), openai: access(Provider::OpenAi), offline: global.offline };
    // A variable outlives the job that it was set for, and must not send the searches of other projects to the team.
    let is_for_teams = match command {
        Command::Serve(serve) => serve.listen().is_some(),
        Command::Usage(usage) => !usage.import && !usage.skills,
        other => matches!(other, Command::Token(_) | Command::Evolve(_) | Command::Teach(_)),
    };
    let binary = env::current_exe().unwrap_or_default();
    Ok(Settings {
        cwd,
        user_scope: global.user_scope,
        offline: global.offline,
        yes: global.yes,
        folders,
        state_home: variable("XDG_STATE_HOME"),
        machine: Machine { home, variables, apis },
        build: format!("{} {:?}", env!("CARGO_PKG_VERSION"), skillhold_os::files::stamp(&binary)),
        binary,
        environment: Environment(environment::variables(env::vars_os())),
        database: global
            .database
            .clone()
            .or_else(|| text("SKILLHOLD_DATABASE").filter(|_| is_for_teams))
            .map(DatabaseUrl),
        profile: Profile::LOCAL,
    })
}

/// A mirror of Hugging Face, by the variable that its own tools read.
pub(crate) fn model_hub() -> Option<String> {
    text("HF_ENDPOINT")
}

pub(crate) fn graph_mirror() -> Option<String> {
    text("SKILLHOLD_GRAPH_MIRROR")
}

pub(crate) fn text(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
