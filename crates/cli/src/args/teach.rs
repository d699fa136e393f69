//! The arguments of `teach`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use skillhold_app::learner::{GenerateOptions, TeachOptions, TeachSource};
use skillhold_model::Result;

use super::{ApprovalArgs, TimeoutArg};

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("mode").args(["from", "generate", "list", "forget"])))]
#[command(mut_arg("timeout", |flag| flag.help("The time limit of each prompt to the model")))]
pub(crate) struct TeachArgs {
    /// The skill; --list and --generate take several [default there: all]
    #[arg(value_name = "NAME", required_unless_present_any = ["from", "generate", "list"])]
    name: Option<String>,
    /// Requests that should find it, each in quotes
    #[arg(value_name = "REQUEST", conflicts_with = "from")]
    requests: Vec<String>,
    /// Teach the labelled requests in a file, as `eval` reads them; with NAME, only that skill's
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Show the examples in force
    #[arg(long, conflicts_with_all = ["force", "dry_run", "approve"])]
    pub list: bool,
    /// Take these examples from the skill, or with no REQUEST all of them
    #[arg(long)]
    forget: bool,
    /// Have your own model write examples for each skill that has too few; this costs requests
    #[arg(long)]
    generate: bool,
    /// The host whose model writes them [default: the only one installed]
    #[arg(short = 'a', long = "agent", alias = "host", value_name = "HOST", requires = "generate")]
    host: Option<String>,
    /// The model to ask an OpenAI-compatible endpoint for, in place of a host
    #[arg(long, requires = "generate")]
    model: Option<String>,
    /// How many examples to write for a skill
    #[arg(long, default_value_t = 6, requires = "generate", value_parser = clap::value_parser!(u8).range(1..=24))]
    count: u8,
    /// Ask the model again, even where its answer is cached
    #[arg(long, requires = "generate")]
    refresh: bool,
    #[command(flatten)]
    timeout: TimeoutArg,
    /// Overrule a guardrail; only at a terminal
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    consent: ApprovalArgs,
}

impl TeachArgs {
    /// All the words, for where each is a skill's name.
    pub(crate) fn names(&self) -> Vec<String> {
        self.name.iter().chain(&self.requests).cloned().collect()
    }

    pub(crate) fn resolve(&self, yes: bool) -> Result<TeachOptions> {
        let (skill, requests) = (self.name.clone().unwrap_or_default(), self.requests.clone());
        let source = match &self.from {
            Some(path) => TeachSource::File { path: path.clone(), skill: self.name.clone() },
            None if self.forget => TeachSource::Forgotten { skill, requests },
            None if self.generate => TeachSource::Generated(GenerateOptions {
                skills: self.names(),
                count: self.count.into(),
                host: self.host.as_deref().map(str::parse).transpose()?,
                model: self.model.clone(),
                refresh: self.refresh,
                timeout: self.timeout.limit(),
            }),
            None => TeachSource::Typed { skill, requests },
        };
        Ok(TeachOptions { source, approval: self.consent.approval(yes), force: self.force })
    }
}
