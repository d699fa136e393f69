//! The arguments of `add` and `verify`, and those that every command with a plan shares.

use std::time::Duration;

use clap::Args;
use skillhold_app::context::Approval;
use skillhold_app::installer::ChangeOptions;
use skillhold_install::{Host, Hosts, MergeSide, PlanOptions};
use skillhold_model::{Digest, Result};

#[derive(Debug, Args)]
pub(crate) struct AddArgs {
    /// A folder, a bundle, an archive, OWNER/REPO[/PATH][#REF][@SKILL], or a git or web URL
    pub source: String,
    /// The skills to install, by name or by path in the source; '*' for all
    #[arg(short = 's', long = "skill", value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    pub skills: Vec<String>,
    /// The plugins to install whole, with their commands, agents, hooks and MCP servers; '*' for all
    #[arg(long = "plugin", value_name = "NAME", num_args = 1.., value_delimiter = ',', conflicts_with = "routed")]
    pub plugins: Vec<String>,
    /// Leave out the skills and plugins that these need
    #[arg(long)]
    pub no_deps: bool,
    #[command(flatten)]
    pub hosts: HostArgs,
    /// Install one skill under another name
    #[arg(long = "as", value_name = "NAME")]
    pub rename: Option<String>,
    /// Give each host a real folder in place of a link
    #[arg(long)]
    pub copy: bool,
    /// Keep the skills out of the hosts' folders, to be served when a request calls for them
    #[arg(long)]
    pub routed: bool,
    /// Put the skills in a group, which each developer opts into with `enable GROUP`
    #[arg(long = "group", value_name = "GROUP", value_delimiter = ',')]
    pub groups: Vec<String>,
    /// Copy a folder or an archive from elsewhere into the repository, so that clones have it
    #[arg(long)]
    pub vendor: bool,
    /// Add the generated folders to .gitignore
    #[arg(long)]
    pub gitignore: bool,
    /// Only list what the source has
    #[arg(short, long)]
    pub list: bool,
    /// Then start the hosts, and roll the install back if one does not load a skill
    #[arg(long, conflicts_with = "list")]
    pub verify: bool,
    #[command(flatten)]
    pub timeout: TimeoutArg,
    #[command(flatten)]
    pub change: ChangeArgs,
}

#[derive(Debug, Args)]
pub(crate) struct VerifyArgs {
    /// The skills to try, by name or by the path of their folder [default: all]
    #[arg(value_name = "NAME")]
    pub names: Vec<String>,
    #[command(flatten)]
    pub hosts: HostArgs,
    /// Also ask your own model whether it chooses each skill; this costs requests
    #[arg(long)]
    pub live: bool,
    /// A request that should activate the skill, in place of its own tests; repeatable
    #[arg(long = "trigger", value_name = "PROMPT", requires = "live", allow_hyphen_values = true)]
    pub triggers: Vec<String>,
    /// A near miss that should not; repeatable
    #[arg(long = "no-trigger", value_name = "PROMPT", requires = "live", allow_hyphen_values = true)]
    pub near_misses: Vec<String>,
    /// A regular expression that the reply to a fitting request should match
    #[arg(long, value_name = "PATTERN", requires = "live", allow_hyphen_values = true)]
    pub expect: Option<String>,
    /// The model to ask an openai-compatible endpoint for
    #[arg(long, requires = "live")]
    pub model: Option<String>,
    /// Say what --live would cost, and ask no model
    #[arg(long, requires = "live")]
    pub dry_run: bool,
    /// Exit 1 unless every skill was loaded, or with --live verified
    #[arg(long)]
    pub strict: bool,
    #[command(flatten)]
    pub timeout: TimeoutArg,
}

#[derive(Debug, Args)]
pub(crate) struct TimeoutArg {
    /// The time limit of each start of a host
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

impl TimeoutArg {
    pub(crate) fn limit(&self) -> Duration {
        Duration::from_secs(self.timeout.into())
    }
}

#[derive(Debug, Args)]
pub(crate) struct NamedArgs {
    /// The skills, by name, by group, or by their source as `list` shows it; '*' for all
    #[arg(value_name = "NAME", required = true)]
    pub names: Vec<String>,
    #[command(flatten)]
    pub change: ChangeArgs,
}

#[derive(Debug, Args)]
pub(crate) struct SwitchArgs {
    #[command(flatten)]
    pub skills: NamedArgs,
    /// Do so for you alone, and change no file that git tracks
    #[arg(long)]
    pub local: bool,
}

#[derive(Debug, Args)]
pub(crate) struct HostArgs {
    /// The hosts, such as claude, codex or claude-ai; `skillhold hosts` lists them
    #[arg(short = 'a', long = "agent", alias = "host", value_name = "HOST", num_args = 1.., value_delimiter = ',')]
    hosts: Vec<String>,
}

impl HostArgs {
    pub(crate) fn resolve(&self) -> Result<Hosts> {
        self.hosts.iter().map(|word| word.parse::<Host>()).collect()
    }
}

#[derive(Debug, Args)]
pub(crate) struct ApprovalArgs {
    /// Show the plan and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Approve the plan only if it has this digest
    #[arg(long, value_name = "DIGEST")]
    approve: Option<Digest>,
}

impl ApprovalArgs {
    /// The most cautious of what was given.
    pub(crate) fn approval(&self, yes: bool) -> Approval {
        match self.approve {
            _ if self.dry_run => Approval::DryRun,
            Some(digest) => Approval::Digest(digest),
            None if yes => Approval::Yes,
            None => Approval::Ask,
        }
    }
}

#[derive(Debug, Args)]
pub(crate) struct ChangeArgs {
    /// Replace files that Skillhold did not install; an undo brings them back
    #[arg(long)]
    replace: bool,
    /// Where your edits conflict with the change, keep yours
    #[arg(long, alias = "ours", conflicts_with = "take_theirs")]
    keep_mine: bool,
    /// Where your edits conflict with the change, take the change
    #[arg(long, alias = "theirs")]
    take_theirs: bool,
    #[command(flatten)]
    pub consent: ApprovalArgs,
}

impl ChangeArgs {
    pub(crate) fn resolve(&self, yes: bool) -> ChangeOptions {
        let winner = self.keep_mine.then_some(MergeSide::Mine).or(self.take_theirs.then_some(MergeSide::Theirs));
        let plan = PlanOptions { replace: self.replace, winner, ..PlanOptions::default() };
        ChangeOptions { plan, approval: self.consent.approval(yes) }
    }
}
