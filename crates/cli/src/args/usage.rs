//! The arguments of `usage`.

use clap::{Arg, ArgGroup, Args};

use super::ApprovalArgs;

/// `requires` alone would let `--forget --dry-run` through, since clap drops a requirement that is in a conflict.
fn approval_needs_import(flag: Arg) -> Arg {
    if !["dry_run", "approve"].contains(&flag.get_id().as_str()) {
        return flag;
    }
    flag.requires("import").conflicts_with_all(["skills", "export", "moves", "forget"])
}

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("action").args(["import", "skills", "export", "moves", "forget"]))]
#[command(mut_args(approval_needs_import))]
pub(crate) struct UsageArgs {
    /// Read your hosts' transcripts, show which skills are used, and plan to move the idle ones behind the router
    #[arg(long)]
    pub import: bool,
    /// Show which skills are used, by what has been imported
    #[arg(long)]
    pub skills: bool,
    /// Print every event, one JSON object a line [default: list the requests whose text is kept]
    #[arg(long)]
    pub export: bool,
    /// Copy the events, the history and the tokens from this machine into the empty `--database`
    #[arg(long = "move")]
    pub moves: bool,
    /// Delete the events, and what was imported
    #[arg(long)]
    pub forget: bool,
    /// Also delete all that was learned, proposed and decided; taught examples stay
    #[arg(long, requires = "forget", conflicts_with_all = ["import", "skills"])]
    pub all: bool,
    /// Forget in every project, also in those that have moved or gone
    #[arg(long, requires = "forget", conflicts_with_all = ["import", "skills"])]
    pub everywhere: bool,
    #[command(flatten)]
    pub consent: ApprovalArgs,
}
