//! The services' decisions, tested without the command line, on real folders.
#![cfg(test)]

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use skillhold_app::context::{Approval, Context, Environment, Folders, Profile, Settings, Unattended};
use skillhold_app::installer::{self, AddOptions, ChangeOptions, PlanOutcome, PlanReport};
use skillhold_app::inventory::{self, NextStep, SkillState};
use skillhold_app::router::Router;
use skillhold_app::team;
use skillhold_install::connection::Guard;
use skillhold_install::{Machine, MergeSide, PlanOptions};
use skillhold_model::Code;
use skillhold_model::token::TokenRole;

const SOURCE: &str = "kit/forecast/SKILL.md";
const INSTALLED: &str = "project/.agents/skills/forecast/SKILL.md";

/// An empty project, and a source with one skill.
struct Fixture(tempfile::TempDir);

impl Fixture {
    fn new() -> Self {
        // Each transaction flushes its whole file system, which in memory costs nothing.
        let fixture = Self(tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap());
        for folder in ["home", "project", "kit/forecast"] {
            fs_err::create_dir_all(fixture.path(folder)).unwrap();
        }
        fixture.write(SOURCE, "first");
        fixture
    }

    fn path(&self, path: &str) -> PathBuf {
        fs_err::canonicalize(self.0.path()).unwrap().join(path)
    }

    fn write(&self, path: &str, body: &str) {
        let text = format!("---\nname: forecast\ndescription: Tells the weather forecast.\n---\n{body}\n");
        fs_err::write(self.path(path), text).unwrap();
    }

    fn installed_body(&self) -> Option<String> {
        Some(fs_err::read_to_string(self.path(INSTALLED)).ok()?.lines().last()?.to_owned())
    }

    fn settings(&self) -> Settings {
        let [data, config, cache] = ["home/data", "home/config", "home/cache"].map(|folder| self.path(folder));
        Settings {
            cwd: self.path("project"),
            user_scope: false,
            offline: true,
            yes: false,
            folders: Folders { data, config, cache },
            machine: Machine { home: self.path("home"), variables: BTreeMap::new(), apis: Default::default() },
            state_home: None,
            binary: self.path("home/skillhold"),
            build: String::new(),
            environment: Environment(BTreeMap::new()),
            database: None,
            profile: Profile::LOCAL,
        }
    }

    fn cx(&self) -> Context<'static> {
        Context::new(self.settings(), &Unattended)
    }

    fn add(&self, approval: Approval) -> PlanReport {
        add(&self.cx(), approval)
    }
}

fn add(cx: &Context<'_>, approval: Approval) -> PlanReport {
    let options =
        AddOptions { source: "../kit".into(), hosts: ["codex".parse().unwrap()].into(), ..AddOptions::default() };
    installer::add(cx, &options, approval.into()).unwrap()
}

#[test]
fn nothing_is_installed_without_approval() {
    let fixture = Fixture::new();
    assert_eq!(fixture.add(Approval::DryRun).outcome, PlanOutcome::DryRun);
    assert!(fixture.add(Approval::Ask).error.is_some());
    assert_eq!(fixture.installed_body(), None);
}

#[test]
fn a_digest_approves_only_the_plan_that_was_read() {
    let fixture = Fixture::new();
    let read = fixture.add(Approval::DryRun).plan.digest_sha256;
    fixture.write(SOURCE, "second");
    assert!(fixture.add(Approval::Digest(read)).error.is_some());
    assert_eq!(fixture.installed_body(), None);
    fixture.write(SOURCE, "first");
    fixture.add(Approval::Digest(read));
    assert_eq!(fixture.installed_body().unwrap(), "first");
}

#[test]
fn an_update_that_conflicts_keeps_the_edit_until_a_side_is_chosen_and_undo_brings_it_back() {
    let fixture = Fixture::new();
    fixture.add(Approval::Yes);
    fixture.write(INSTALLED, "mine");
    fixture.write(SOURCE, "theirs");
    let update = |winner| {
        installer::update(
            &fixture.cx(),
            &[],
            ChangeOptions { plan: PlanOptions { winner, ..Default::default() }, approval: Approval::Yes },
        )
    };
    assert!(update(None).unwrap().trouble().is_some());
    assert_eq!(fixture.installed_body().unwrap(), "mine");
    update(Some(MergeSide::Theirs)).unwrap();
    assert_eq!(fixture.installed_body().unwrap(), "theirs");
    installer::undo(&fixture.cx(), Approval::Yes.into()).unwrap();
    assert_eq!(inventory::status(&fixture.cx(), &[]).unwrap()[0].state, SkillState::Edited);
    assert_eq!(fixture.installed_body().unwrap(), "mine");
}

#[test]
fn the_next_step_follows_the_state_of_the_project() {
    let fixture = Fixture::new();
    let next = || inventory::summary(&fixture.cx()).unwrap().next;
    assert_eq!(next(), NextStep::Add);
    fs_err::write(fixture.path("project/skills-lock.json"), "{}").unwrap();
    assert_eq!(next(), NextStep::Adopt);
    fixture.add(Approval::Yes);
    assert_eq!(next(), NextStep::Verify);
    fixture.write(INSTALLED, "mine");
    assert_eq!(next(), NextStep::Status);
    fs_err::remove_dir_all(fixture.path("project/.agents")).unwrap();
    assert_eq!(next(), NextStep::Sync);
    installer::set_routed(&fixture.cx(), &["forecast".into()], true, Approval::Yes.into()).unwrap();
    assert_eq!(next(), NextStep::Connect);
    installer::connect(&fixture.cx(), &Default::default(), None, Guard::On, Approval::Yes.into()).unwrap();
    assert_eq!(next(), NextStep::Outdated);
}

#[test]
fn a_team_server_sees_neither_the_users_skills_nor_the_paths_of_this_machine() {
    let fixture = Fixture::new();
    let shown = |profile| {
        let cx = Context::new(Settings { profile, ..fixture.settings() }, &Unattended);
        let envelope = Router::new(&cx).unwrap().show("forecast", None, None);
        envelope.data().map(|skill| json!(skill)).map_err(|error| error.code)
    };
    add(&Context::new(Settings { user_scope: true, ..fixture.settings() }, &Unattended), Approval::Yes);
    assert!(shown(Profile::LOCAL).is_ok());
    assert_eq!(shown(Profile::TEAM_SERVER), Err(Code::NotFound));

    fixture.add(Approval::Yes);
    let has_path = |skill: Value| skill.to_string().contains(fixture.path("project").to_str().unwrap());
    assert!(has_path(shown(Profile::LOCAL).unwrap()));
    assert!(!has_path(shown(Profile::TEAM_SERVER).unwrap()));
}

#[test]
fn a_token_is_replaced_only_when_asked() {
    let fixture = Fixture::new();
    fixture.add(Approval::Yes);
    let issue = |replace| team::add_token(&fixture.cx(), "ci", TokenRole::Consumer, None, replace);
    let first = issue(false).unwrap().token;
    assert!(issue(false).is_err());
    assert_ne!(issue(true).unwrap().token, first);
    assert_eq!(team::list_tokens(&fixture.cx()).unwrap().len(), 1);
}
