//! The arguments of `run` and `permit`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use skillhold_app::permits::DecisionFilter;
use skillhold_app::runner::RunOptions;
use skillhold_model::{Result, SkillName};
use skillhold_permit::log::LoggedOutcome;
use skillhold_permit::{PermissionKind, Term};

#[derive(Debug, Args)]
pub(crate) struct RunArgs {
    /// The skill, routed or not, or the path of its folder
    #[arg(required_unless_present_any = ["list", "stop"])]
    pub name: Option<String>,
    /// The script's path inside the skill
    #[arg(required_unless_present_any = ["list", "stop"])]
    script: Option<String>,
    /// The script's arguments
    #[arg(value_name = "ARG", last = true)]
    arguments: Vec<OsString>,
    /// Ask for a permission that the skill does not ask for itself; repeatable
    #[arg(long = "ask", value_name = "PERMISSION")]
    asks: Vec<String>,
    /// End the script after this long [default: 600]; more needs power.limits.exceed
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// Run it with all your rights; this needs developer.sandbox.disable
    #[arg(long, conflicts_with = "asks")]
    no_sandbox: bool,
    /// Write straight to the project, with no private layer and no undo
    #[arg(long, conflicts_with = "no_sandbox")]
    in_place: bool,
    /// Show what scripts have left running in this project, or with -g in all
    #[arg(long, conflicts_with_all = ["name", "stop", "arguments", "asks", "timeout", "no_sandbox", "in_place"])]
    pub list: bool,
    /// End what the skill NAME has left running, or what all have
    #[arg(long, conflicts_with_all = ["script", "arguments", "asks", "timeout", "no_sandbox", "in_place"])]
    pub stop: bool,
}

impl RunArgs {
    pub(crate) fn starts_a_script(&self) -> bool {
        !self.list && !self.stop
    }

    pub(crate) fn resolve(&self) -> RunOptions {
        RunOptions {
            name: self.name.clone().unwrap_or_default(),
            script: self.script.clone().unwrap_or_default(),
            in_place: self.in_place,
            arguments: self.arguments.clone(),
            asks: self.asks.clone(),
            timeout: self.timeout.map(|seconds| Duration::from_secs(seconds.into())),
            unconfined: self.no_sandbox,
            ..RunOptions::default()
        }
    }
}

#[derive(Debug, Subcommand)]
pub(crate) enum PermitCommand {
    /// Show the permissions, the rules and the grants
    List,
    /// Show what a skill would be told, and why; with permissions named, exit 1 unless all are allowed
    Explain(Permissions),
    /// Give this version of a skill permissions: in this project, or with -g a skill of the user's in all
    Grant(GrantArgs),
    /// Take back a skill's grants; '*' is every skill
    Revoke(Permissions),
    /// Show, export or check the log of decisions
    Log(LogArgs),
}

#[derive(Debug, Args)]
pub(crate) struct Permissions {
    /// The skill
    pub name: String,
    /// Each as ID or ID:SCOPE, such as network.connect:api.example.com [default: all]
    #[arg(value_name = "PERMISSION")]
    pub permissions: Vec<String>,
}

#[derive(Debug, Args)]
pub(crate) struct GrantArgs {
    /// The skill
    pub name: String,
    /// Each as ID or ID:SCOPE, such as network.connect:api.example.com [default: all that it asks for]
    #[arg(value_name = "PERMISSION")]
    pub permissions: Vec<String>,
    /// For the next run only
    #[arg(long, conflicts_with = "time")]
    once: bool,
    /// For this long, such as 30m, 2h or 7d [default: until it is revoked]
    #[arg(long = "for", value_name = "TIME", value_parser = time)]
    time: Option<SignedDuration>,
}

impl GrantArgs {
    pub(crate) fn term(&self) -> Term {
        if self.once { Term::Once } else { self.time.map_or(Term::Lasting, Term::For) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum DecisionArg {
    Allow,
    Deny,
}

#[derive(Debug, Args)]
pub(crate) struct LogArgs {
    /// Only this skill's
    #[arg(short, long, value_name = "NAME")]
    skill: Option<String>,
    /// Only this permission's, or this class's
    #[arg(short, long, value_name = "ID")]
    permission: Option<String>,
    /// Only those that went this way
    #[arg(long)]
    decision: Option<DecisionArg>,
    /// Only those of the last TIME, such as 2h or 7d
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<SignedDuration>,
    /// Only the last N [default: 50, and all with --json]
    #[arg(short = 'n', long, value_name = "N", conflicts_with = "export")]
    pub limit: Option<usize>,
    /// Print every entry with its hash, as a line of JSON
    #[arg(long, conflicts_with = "json")]
    pub export: bool,
    /// Check the chain of hashes, and that the log still starts with an earlier EXPORT; exit 1 if not
    #[arg(long, value_name = "EXPORT")]
    #[arg(conflicts_with_all = ["skill", "permission", "decision", "since", "limit", "export"])]
    pub check: Option<Option<PathBuf>>,
}

impl LogArgs {
    pub(crate) fn filter(&self) -> Result<DecisionFilter> {
        Ok(DecisionFilter {
            skill: self.skill.as_deref().map(SkillName::from_words).transpose()?,
            capabilities: self.permission.as_deref().map(PermissionKind::matching).transpose()?.unwrap_or_default(),
            outcome: self
                .decision
                .map(|side| if side == DecisionArg::Allow { LoggedOutcome::Allow } else { LoggedOutcome::Deny }),
            since: self.since.and_then(|time| Timestamp::now().checked_sub(time).ok()),
        })
    }
}

pub(super) fn time(text: &str) -> Result<SignedDuration, &'static str> {
    let time = text.parse().and_then(|span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    time.ok().filter(SignedDuration::is_positive).ok_or("give a time with its unit, such as 30m, 2h or 7d")
}
