//! What was typed. The help, the completions and `docs/commands.md` all come from here.

mod authoring;
mod discovery;
mod evolve;
pub(crate) mod help;
mod installing;
mod mistakes;
mod permits;
mod risk;
mod router;
mod serving;
mod teach;
mod usage;

use std::path::PathBuf;

use clap::{ArgMatches, Args, ColorChoice, FromArgMatches, Parser, Subcommand};

pub(crate) use self::authoring::{
    BundleCommand, CapabilityArgs, CheckArgs, Chosen, Format, NewArgs, PackArgs, SignArgs,
};
pub(crate) use self::discovery::DiscoverArgs;
pub(crate) use self::evolve::{EvolveCommand, FeedbackArgs, VerdictArg};
pub(crate) use self::installing::{
    AddArgs, ApprovalArgs, ChangeArgs, HostArgs, NamedArgs, SwitchArgs, TimeoutArg, VerifyArgs,
};
pub(crate) use self::mistakes::advice_on_mistake;
pub(crate) use self::permits::{LogArgs, PermitCommand, RunArgs};
pub(crate) use self::risk::{AuditArgs, GraphCommand, QueryArgs};
pub(crate) use self::router::{EvalArgs, FindArgs, ModelCommand};
pub(crate) use self::serving::{ServeArgs, TokenCommand, UiArgs};
pub(crate) use self::teach::TeachArgs;
pub(crate) use self::usage::UsageArgs;

/// Install, verify, route and sandbox AI agent skills
#[derive(Debug, Parser)]
#[command(
    name = "skillhold",
    version,
    max_term_width = 100,
    subcommand_required = false,
    arg_required_else_help = false
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

impl Cli {
    pub(crate) fn resolve(typed: &ArgMatches) -> clap::error::Result<Self> {
        let command = if typed.subcommand().is_some() { Command::from_arg_matches(typed)? } else { Command::Summary };
        let mut global = Global::from_arg_matches(typed)?;
        // `--format json` is another way to say `--json`.
        global.json |= matches!(
            command,
            Command::Check(CheckArgs { format: Format::Json, .. })
                | Command::Audit(AuditArgs { format: Format::Json, .. })
                | Command::Bundle(BundleCommand::Check { format: Format::Json, .. })
        );
        Ok(Self { command, global })
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Global {
    /// Work as if started in DIR
    #[arg(short = 'C', long = "directory", global = true, value_name = "DIR")]
    pub directory: Option<PathBuf>,
    /// Work on the user's skills, not the project's
    #[arg(short = 'g', long = "global", global = true)]
    pub user_scope: bool,
    /// Print one JSON document on standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// Approve the plan without asking
    #[arg(short, long, global = true, hide = true)]
    pub yes: bool,
    /// Use only what is on this machine
    #[arg(long, global = true)]
    pub offline: bool,
    /// The URL of the API for the targets anthropic-api, openai-api and openai-compatible; for `graph`, of a mirror
    #[arg(long, global = true, hide = true, value_name = "URL")]
    pub base_url: Option<String>,
    /// Keep usage, decisions and tokens in a team's PostgreSQL [env: SKILLHOLD_DATABASE]
    #[arg(long, global = true, hide = true, value_name = "URL")]
    pub database: Option<String>,
    /// Print only answers, questions and problems
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Print every skill and every path
    #[arg(short, long, global = true)]
    pub verbose: bool,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    pub color: ColorChoice,
}

// Building the flags of every command would add a millisecond to each start.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// `skillhold` with no command.
    #[command(skip)]
    Summary,
    /// Search published skills, with an audit of the best
    #[command(visible_alias = "search")]
    Discover(DiscoverArgs),
    /// Install skills from a folder, a git repository, an archive or a site
    #[command(visible_alias = "install")]
    Add(AddArgs),
    /// Install what the manifest and the lock list
    Sync {
        /// Fail if the lock does not match the manifest, and never write it
        #[arg(long)]
        locked: bool,
        /// Add the generated folders to .gitignore
        #[arg(long)]
        gitignore: bool,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Update skills from their sources, and merge local edits
    #[command(visible_alias = "upgrade")]
    Update {
        /// The skills to update [default: all]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Remove skills, from all hosts or from some
    #[command(visible_aliases = ["rm", "uninstall"])]
    Remove {
        #[command(flatten)]
        skills: NamedArgs,
        #[command(flatten)]
        hosts: HostArgs,
    },
    /// Turn disabled skills back on, with their edits, or opt into a group
    Enable(SwitchArgs),
    /// Turn skills off, and keep their lock entries and edits
    Disable(SwitchArgs),
    /// Move skills out of the hosts' folders, and serve them on request
    Route(NamedArgs),
    /// Move routed skills into the hosts' folders, where you can edit them
    Unroute(NamedArgs),
    /// Add the router to hosts, or with --git a sync to git's hooks
    Connect {
        #[command(flatten)]
        hosts: HostArgs,
        /// Point them at a team's server, with the token that each user has in SKILLHOLD_TOKEN
        #[arg(long, value_name = "URL")]
        url: Option<String>,
        /// Let agents run skills' scripts outside the sandbox, unless a deny rule needs it
        #[arg(long)]
        no_guard: bool,
        /// Instead, have git sync after each checkout and pull
        #[arg(long, conflicts_with_all = ["hosts", "url", "no_guard"])]
        git: bool,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Remove the router from hosts' settings
    Disconnect {
        #[command(flatten)]
        hosts: HostArgs,
        /// Instead, stop git from syncing
        #[arg(long, conflicts_with = "hosts")]
        git: bool,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Save local edits as a patch, which every clone gets and `update` keeps
    Patch {
        #[command(flatten)]
        skills: NamedArgs,
        /// Delete the patch, and take its changes out of the skill
        #[arg(long)]
        drop: bool,
    },
    /// Discard local edits
    Restore(NamedArgs),
    /// Undo the last change; repeat to go further back
    Undo(ChangeArgs),
    /// Redo what was last undone
    Redo(ChangeArgs),
    /// Take over the skills and plugins that hosts already have, and keep their bytes
    Adopt {
        /// The skills to take over [default: all]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        /// A source that copies may be from; repeatable
        #[arg(long = "from", value_name = "SOURCE")]
        sources: Vec<String>,
        #[command(flatten)]
        hosts: HostArgs,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Take over a project, or with -g a home, that npm `skills` set up
    Import {
        #[command(flatten)]
        hosts: HostArgs,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Delete stored and cached files that nothing needs, and expired grants
    Gc {
        /// Also forget operations older than DAYS, which can then not be undone, and files that no record accounts for
        #[arg(long, value_name = "DAYS")]
        older_than: Option<u16>,
        #[command(flatten)]
        consent: ApprovalArgs,
    },
    /// Repair a damaged ledger or usage database
    Recover {
        /// Also write the stored files that no project can reach into the new folder DIR
        #[arg(long, value_name = "DIR")]
        save: Option<PathBuf>,
    },
    /// Find the skills that fit a request; exit 1 if none does
    #[command(visible_alias = "search")]
    Find(FindArgs),
    /// Print a skill's SKILL.md, or another of its files
    Show {
        /// The skill, routed or not; or a capability, by any id, slug or alias that it has had
        name: String,
        /// A path inside the skill
        file: Option<String>,
    },
    /// Manage the model that ranks by meaning
    #[command(subcommand)]
    Model(ModelCommand),
    /// Update the search index and its embeddings
    Index,
    /// Measure how well labelled requests are routed
    Eval(EvalArgs),
    /// Give the router examples of the requests that a skill is for
    Teach(TeachArgs),
    /// List, import, export, move or delete recorded usage
    Usage(UsageArgs),
    /// Report whether a skill worked
    Feedback(FeedbackArgs),
    /// Propose, test and approve improvements to routing
    #[command(subcommand)]
    Evolve(EvolveCommand),
    /// Run a skill's script in a sandbox; exit with its code, 125 if its work was refused, or 126 if it is not started
    Run(RunArgs),
    /// List, grant and revoke permissions, and read the decision log
    #[command(subcommand)]
    Permit(PermitCommand),
    /// Scan skills for risks without running them; exit 1 if one is high or unchecked
    Audit(AuditArgs),
    /// Update and query the graph of vulnerabilities, attacks and defences
    #[command(subcommand)]
    Graph(GraphCommand),
    /// Create a skill, with trigger tests
    New(NewArgs),
    /// Lint skills against the specification and hosts; exit 1 on an error
    #[command(visible_alias = "lint")]
    Check(CheckArgs),
    /// Compile a long text into a few skills, by way of capabilities
    #[command(subcommand)]
    Bundle(BundleCommand),
    /// Make a reproducible archive of skills, or a site
    Pack(PackArgs),
    /// Sign skills with an SSH key, or list their signatures
    Sign(SignArgs),
    /// Open the dashboard in a browser
    #[command(visible_alias = "dashboard")]
    Ui(UiArgs),
    /// Run the MCP server, on standard input and output or over HTTP
    Serve(ServeArgs),
    /// Create, list and revoke the tokens of a team's server
    #[command(subcommand)]
    Token(TokenCommand),
    /// Answer a host's hook event from standard input; always exit 0
    Hook {
        /// The host that asks, or git; with --yes, it is answered as after `connect --no-guard`
        host: String,
        /// What cmd passes on of a hook's command.
        #[arg(hide = true)]
        ignored: Vec<String>,
    },
    /// Start each host and check that it loads each skill; exit 1 if not
    Verify(VerifyArgs),
    /// Record that you have uploaded or pasted an export
    Confirm {
        /// The skills [default: all that are waiting]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        #[command(flatten)]
        hosts: HostArgs,
    },
    /// Show the context that skills cost in each host, and check the sandbox
    Doctor {
        /// Only print the AppArmor profile that allows the full sandbox on Ubuntu
        #[arg(long)]
        apparmor_profile: bool,
        #[command(flatten)]
        hosts: HostArgs,
        #[command(flatten)]
        timeout: TimeoutArg,
    },
    /// List the installed skills
    #[command(visible_alias = "ls")]
    List {
        #[command(flatten)]
        hosts: HostArgs,
        /// Show under each what it needs
        #[arg(long)]
        tree: bool,
    },
    /// Show edited, missing and unlocked skills; exit 1 if there are any
    Status {
        /// The skills to look at [default: all]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },
    /// List the skills whose sources have changed; exit 1 if there are any
    Outdated {
        /// The skills to look at [default: all]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        /// Print a summary for a pull request: changed files, new findings and new permissions
        #[arg(long)]
        markdown: bool,
    },
    /// Show local edits, or what an update would bring
    Diff {
        /// The skills to look at [default: all]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        /// Compare the locked version with the source's newest
        #[arg(long)]
        upstream: bool,
        /// Exit 1 if there is a difference
        #[arg(long)]
        exit_code: bool,
    },
    /// Show the operations that changed files, newest first
    Log {
        /// Show this operation and its paths
        id: Option<i64>,
        /// Write all that the operation displaced into the new folder DIR
        #[arg(long, value_name = "DIR", requires = "id")]
        save: Option<PathBuf>,
    },
    /// Show the latest receipt of each skill and host
    Receipts {
        /// The skills to show [default: all]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        #[command(flatten)]
        hosts: HostArgs,
        /// Show earlier receipts too
        #[arg(long)]
        all: bool,
    },
    /// List the supported hosts, and which are on this machine
    Hosts,
    /// Print a completion script for a shell
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
    /// Print a man page, as for `man -l -`
    Man {
        /// The command to describe [default: the program]
        #[arg(value_name = "COMMAND")]
        words: Vec<String>,
    },
}
