//! What a host finds when it starts: a scratch home and project with the user's skills in them,
//! and nothing else of the user's that its driver does not name.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use skillhold_model::{Code, Error, OrLog, Result, SKILL_MD, err};
use skillhold_os::programs::{find_program, search_path};
use skillhold_os::{environment, links};
use skillhold_sandbox::scratch::{Launch, Scratch};

use crate::Agent;
use crate::mirror::Mirror;
use crate::scratch_env::{self, ProcessExit, RunningProgram};
use crate::settings::HostSettings;

/// Where a skill that a host names comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SkillOrigin {
    /// A real folder, with every link followed.
    Folder(PathBuf),
    BuiltIn,
}

impl SkillOrigin {
    pub(crate) fn folder(&self) -> Option<&PathBuf> {
        if let Self::Folder(folder) = self { Some(folder) } else { None }
    }
}

/// A place in a project, or in the home folder as it is when no variable moves anything.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SkillRoot {
    Project(PathBuf),
    Home(PathBuf),
}

/// The user's machine, as far as a probe needs to know it.
#[derive(Clone, derive_more::Debug)]
#[debug("ProbeMachine(secret)")]
pub struct ProbeMachine {
    /// This program, which is run again as the reaper.
    pub binary: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
    /// Each folder of the home that a variable has moved for a host: its usual place, and its real one.
    pub moved: BTreeMap<Agent, Vec<(PathBuf, PathBuf)>>,
    /// A probe takes `PATH` from it, and what its driver names. A live trial takes all of it.
    pub environment: BTreeMap<OsString, OsString>,
    /// The time limit of each start.
    pub timeout: Duration,
}

impl ProbeMachine {
    /// Where `agent` finds something that is usually at `usual` in the home folder.
    pub(crate) fn at_home(&self, agent: Agent, usual: impl AsRef<Path>) -> PathBuf {
        let usual = usual.as_ref();
        let mut moves = self.moved.get(&agent).into_iter().flatten();
        let moved = moves.find_map(|(from, to)| Some(to.join(usual.strip_prefix(from).ok()?)));
        moved.unwrap_or_else(|| self.home.join(usual))
    }

    /// The value of a variable that is set and not empty.
    pub(crate) fn variable(&self, name: &str) -> Option<&OsStr> {
        self.environment.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    /// The project and the folders above it, up to the root of its git repository.
    pub(crate) fn levels(&self) -> Vec<&Path> {
        let height = self.project.ancestors().position(|folder| folder.join(".git").exists());
        self.project.ancestors().take(height.unwrap_or(0) + 1).collect()
    }

    /// Where the host's program is.
    pub fn find(&self, agent: Agent) -> Option<PathBuf> {
        find_program(&self.environment, agent.program())
    }

    /// The value of each variable that is named like a secret.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let is_secret = |name: &str| ["KEY", "TOKEN", "SECRET", "PASSWORD"].iter().any(|word| name.contains(word));
        let secrets = self.environment.iter().filter(move |(name, _)| is_secret(&name.to_string_lossy()));
        secrets.map(|(_, value)| value.to_string_lossy())
    }
}

/// Whose model a host talks to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ModelChoice {
    Recorder,
    UsersOwn,
}

#[derive(Debug)]
pub(crate) struct ProbeEnv<'a> {
    pub machine: &'a ProbeMachine,
    pub scratch: Scratch,
    pub home: PathBuf,
    pub project: PathBuf,
    /// The recorder's address, unless the host is to use the user's model.
    pub recorder: Option<String>,
    /// Whether any folder of skills was to be mirrored.
    pub has_skills: bool,
    /// What the user should know of how this differs from the real environment.
    pub notes: Vec<String>,
    pub agent: Agent,
    pub mirror: Mirror,
    launch: Launch,
}

impl<'a> ProbeEnv<'a> {
    /// For `agent`, which reads skills at `roots`. Its driver has yet to prepare it.
    pub(crate) fn new(
        machine: &'a ProbeMachine,
        agent: Agent,
        roots: &[SkillRoot],
        mirror: Mirror,
        model: ModelChoice,
    ) -> Result<Self> {
        let program = machine.find(agent).ok_or_else(|| {
            err!(NotFound, "`{}` is not on the PATH", agent.program())
                .hint("install the host, or put its folder on the PATH")
        })?;
        let is_recorded = model == ModelChoice::Recorder;
        let scratch = Scratch::open(&machine.binary, &machine.environment, is_recorded).map_err(|cause| {
            err!(Host, "`{}` could not be probed: {cause}", agent.program())
                .hint("a probe needs loopback and a temporary folder, so run the command outside any agent's sandbox")
        })?;
        let home = scratch.folder.join("home");
        let top = scratch.folder.join("project");
        let within = machine.levels().pop().and_then(|root| machine.project.strip_prefix(root).ok());
        let project: PathBuf = top.join(within.unwrap_or(&machine.project)).components().collect();
        // A repository stops hosts from looking further up, into a temporary folder that others can write.
        for folder in [&home, &project, &scratch.folder.join("tmp"), &top.join(".git/objects"), &top.join(".git/refs")]
        {
            fs_err::create_dir_all(folder)?;
        }
        fs_err::write(top.join(".git/HEAD"), "ref: refs/heads/main\n")?;

        let recorder = is_recorded.then(|| scratch.listener.local_addr()).transpose()?;
        let recorder = recorder.map(|address| format!("http://{address}"));
        let launch = Launch { program: program.into(), folder: project.clone().into(), ..Launch::default() };
        let has_skills = !roots.is_empty();
        let notes = Vec::new();
        let mut stage = Self { machine, scratch, home, project, recorder, has_skills, notes, agent, launch, mirror };
        for root in roots {
            stage.places(root).iter().try_for_each(|(real, copy)| stage.mirror.add(real, copy))?;
        }
        stage.set_environment();
        Ok(stage)
    }

    /// Each real path that `root` stands for, with its scratch counterpart.
    pub(crate) fn places(&self, root: &SkillRoot) -> Vec<(PathBuf, PathBuf)> {
        let levels = self.machine.levels().into_iter().zip(self.project.ancestors());
        match root {
            SkillRoot::Home(usual) => vec![(self.machine.at_home(self.agent, usual), self.home.join(usual))],
            SkillRoot::Project(inner) => levels.map(|(real, ours)| (real.join(inner), ours.join(inner))).collect(),
        }
    }

    fn set_environment(&mut self) {
        match self.recorder.clone() {
            None => self.launch.variables.extend(self.machine.environment.clone()),
            Some(url) => {
                self.set_home();
                let essential =
                    environment::ESSENTIAL.iter().filter_map(|name| Some((name, self.machine.variable(name)?)));
                self.launch.variables.extend(essential.map(|(name, value)| (name.into(), value.into())));
                // Where the network cannot be taken away, what honours a proxy is refused by the recorder.
                let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
                self.variables(&proxies.map(|name| (name, url.as_str())));
                self.variables(&["NO_PROXY", "no_proxy"].map(|name| (name, "127.0.0.1,localhost")));
            }
        }
        self.extend_path(&[]);
        self.variable("PWD", self.project.clone());
        environment::TEMP.iter().for_each(|name| self.variable(name, self.scratch.folder.join("tmp")));
        self.variables(&[("DO_NOT_TRACK", "1"), ("NO_COLOR", "1")]);
    }

    /// Makes the scratch home the host's own.
    pub(crate) fn set_home(&mut self) {
        environment::home_variables(&self.home).into_iter().for_each(|(name, path)| self.variable(name, path));
    }

    pub(crate) fn extend_path(&mut self, folders: &[PathBuf]) {
        let path = std::env::join_paths(search_path(&self.machine.environment).chain(folders.iter().cloned()));
        self.variable("PATH", path.or_log().unwrap_or_default());
    }

    pub(crate) fn variable(&mut self, name: &str, value: impl Into<OsString>) {
        self.unset(name);
        self.launch.variables.push((name.into(), value.into()));
    }

    pub(crate) fn variables(&mut self, all: &[(&str, &str)]) {
        all.iter().for_each(|(name, value)| self.variable(name, value));
    }

    /// Hands on those of the user's variables `names` that are set. They decide which skills the host has.
    pub(crate) fn inherit(&mut self, names: &[&str]) {
        for name in names {
            if let Some(value) = self.machine.variable(name) {
                self.variable(name, value);
                self.notes.push(format!("{name} is set, and was passed on, since it bears on what the host loads"));
            }
        }
    }

    pub(crate) fn unset(&mut self, name: &str) {
        self.launch.variables.retain(|(own, _)| own != name);
    }

    /// The entries at `keys` of the user's `files`, and then of the project's.
    pub(crate) fn carry(&mut self, at_home: &[&str], in_project: &[&str], keys: &[&str]) -> HostSettings {
        let machine = self.machine;
        let files = at_home.iter().map(|file| machine.at_home(self.agent, file));
        let mut carried = HostSettings::default();
        for file in files.chain(in_project.iter().map(|file| machine.project.join(file))) {
            match HostSettings::read(&file) {
                Ok(settings) => carried.merge(settings.only(keys)),
                Err(error) if self.notes.iter().any(|note| note.starts_with(&error.to_string())) => {}
                Err(error) => self.notes.push(format!("{error}, so the host was started without those settings")),
            }
        }
        carried
    }

    /// Lets a live host reach what signs the user in, by a link at its usual place in the home.
    pub(crate) fn link_sign_in(&self, usual: &str) -> Result<()> {
        let real = self.machine.at_home(self.agent, usual);
        let link = self.home.join(usual);
        if real.exists() {
            link.parent().map_or(Ok(()), fs_err::create_dir_all)?;
            links::alias(&real, &link)?;
        }
        Ok(())
    }

    /// The scratch counterpart of a skill's real folder or its `SKILL.md`.
    pub(crate) fn mirrored(&self, real: &Path) -> Option<PathBuf> {
        let copy = self.mirror.copies.get(&skillhold_os::files::canonicalize(folder_of(real)).ok()?)?;
        Some(if real.ends_with(SKILL_MD) { copy.join(SKILL_MD) } else { copy.clone() })
    }

    /// Whose skill the host means by `path`.
    pub(crate) fn origin(&self, path: &str) -> SkillOrigin {
        let resolved = skillhold_os::files::canonicalize(self.project.join(folder_of(Path::new(path))));
        match resolved.as_ref().map(|folder| (self.mirror.originals.get(folder), folder)) {
            Ok((Some(real), _)) => SkillOrigin::Folder(real.clone()),
            Ok((None, folder)) if !folder.starts_with(&self.scratch.folder) => SkillOrigin::Folder(folder.clone()),
            _ => SkillOrigin::BuiltIn,
        }
    }

    /// `text` as the host would have written it in the real home and project.
    pub(crate) fn unstaged(&self, text: &str) -> String {
        let text = text.replace(&*self.project.to_string_lossy(), &self.machine.project.to_string_lossy());
        text.replace(&*self.home.to_string_lossy(), &self.machine.home.to_string_lossy())
    }

    fn launch(&self, arguments: &[impl AsRef<str>]) -> Launch {
        Launch { arguments: arguments.iter().map(|word| word.as_ref().to_owned()).collect(), ..self.launch.clone() }
    }

    /// Runs the host to its end. Running out of time is an error.
    pub(crate) fn run(&self, arguments: &[impl AsRef<str>], input: &str) -> Result<ProcessExit> {
        self.in_time(scratch_env::run(&self.scratch, self.launch(arguments), input, self.machine.timeout))
    }

    pub(crate) fn talk(&self, arguments: &[impl AsRef<str>]) -> Result<RunningProgram<'_>> {
        Ok(scratch_env::talk(&self.scratch, self.launch(arguments), self.machine.timeout)?)
    }

    pub(crate) fn in_time(&self, ended: std::io::Result<ProcessExit>) -> Result<ProcessExit> {
        let program = self.agent.program();
        match ended {
            Err(cause) => Err(err!(Host, "`{program}` could not be started: {cause}")),
            Ok(ended) if ended.timed_out => {
                let message = format!("`{program}` did not finish in {} s", self.machine.timeout.as_secs());
                Err(Error::new(Code::LimitExceeded, message).hint("give it longer with `--timeout SECONDS`"))
            }
            Ok(ended) => Ok(ended),
        }
    }

    /// The error for a host that did not do as expected, with its last words.
    pub(crate) fn unexpected(&self, what: &str, ended: &ProcessExit) -> Error {
        let last =
            |text: &str| text.lines().map(str::trim).rfind(|line| !line.is_empty()).map(|line| self.unstaged(line));
        let said = last(&ended.stderr).map(|line| format!("; it said: {line:.300}")).unwrap_or_default();
        let exit = ended.code.filter(|code| *code != 0).map(|code| format!(", and exited with {code}"));
        let exit = exit.unwrap_or_default();
        err!(Host, "`{}` {what}{exit}{said}", self.agent.program())
            .hint(format!("Skillhold knows how version {} answers; see that yours runs", self.agent.facts().version))
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|_| path.ends_with(SKILL_MD)).unwrap_or(path)
}
