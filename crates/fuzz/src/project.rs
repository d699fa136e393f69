//! A scratch project, home and source, with no network.

use std::path::PathBuf;

use skillhold_app::context::{Approval, Context, Environment, Folders, Profile, Settings, Unattended};
use skillhold_app::installer::{self, AddOptions, PlanReport};
use skillhold_install::{Apis, Hosts, Machine, State};
use skillhold_model::{Result, SkillName};
use skillhold_store::Ledger;

/// The one skill of the source. No search is likely to come upon its name.
const SKILL: &str = "weather-zq7xw";

pub(crate) fn skill() -> SkillName {
    SKILL.parse().unwrap()
}

pub(crate) struct Project(tempfile::TempDir);

impl Project {
    pub(crate) fn new() -> Self {
        // Each transaction flushes its whole file system, which in memory costs nothing.
        let project = Self(tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap());
        let page =
            format!("---\nname: {SKILL}\ndescription: Tells the weather forecast of a city.\n---\nRun ask.sh.\n");
        project.write("../kit/SKILL.md", page.as_bytes());
        project.write("../kit/ask.sh", b"echo rain\n");
        project.write(".git/HEAD", b"");
        project
    }

    /// Lends a project that has the skill. It is made once, so `work` must install nothing.
    pub(crate) fn with_skill<T>(work: impl FnOnce(&Self) -> T) -> T {
        thread_local! {
            static PROJECT: Project = {
                let project = Project::new();
                project.add().unwrap();
                project
            };
        }
        PROJECT.with(work)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("project").join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: &[u8]) {
        fs_err::create_dir_all(self.path("")).unwrap();
        fs_err::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs_err::write(self.path(name), bytes).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs_err::read(self.path(name)).unwrap()
    }

    pub(crate) fn context(&self) -> Context<'static> {
        let home = self.0.path().join("home");
        let settings = Settings {
            cwd: self.path(""),
            user_scope: false,
            offline: true,
            yes: true,
            folders: Folders { data: home.join("data"), config: home.join("config"), cache: home.join("cache") },
            machine: Machine { home, variables: [].into(), apis: Apis { offline: true, ..Apis::default() } },
            state_home: None,
            binary: PathBuf::new(),
            build: String::new(),
            environment: Environment([].into()),
            database: None,
            profile: Profile::LOCAL,
        };
        Context::new(settings, &Unattended)
    }

    /// The manifest and the lock.
    pub(crate) fn state(&self) -> Result<State> {
        State::read(self.context().scope(), &Ledger::open(&self.0.path().join("none"))?, &Default::default())
    }

    pub(crate) fn add(&self) -> Result<PlanReport> {
        let add =
            AddOptions { source: "../kit".into(), hosts: ["claude".parse().unwrap()].into(), ..AddOptions::default() };
        installer::add(&self.context(), &add, Approval::Yes.into())
    }

    pub(crate) fn remove(&self) -> Result<PlanReport> {
        installer::remove(&self.context(), &[SKILL.into()], &Hosts::new(), Approval::Yes.into())
    }
}
