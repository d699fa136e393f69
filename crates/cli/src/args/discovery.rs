//! The arguments of `discover`.

use clap::Args;
use skillhold_app::discovery::DiscoverOptions;

use super::HostArgs;

#[derive(Debug, Args)]
pub(crate) struct DiscoverArgs {
    /// The task, in plain words; registries are sent these and nothing else
    #[arg(required = true)]
    pub request: Vec<String>,
    /// Ask only this: skills.sh, clawhub, a URL, or a source [default: the two, and the manifests' `registries`]
    #[arg(short, long = "registry", value_name = "REGISTRY")]
    registries: Vec<String>,
    /// How many matches to give
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u8).range(1..=100))]
    limit: u8,
    /// How many of the best to fetch and audit
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(..=20))]
    audit: u8,
    /// Ask again, even if a registry has answered in the last five minutes
    #[arg(long)]
    refresh: bool,
    /// Rank by words alone, even with the model at hand
    #[arg(long)]
    lexical: bool,
    #[command(flatten)]
    pub hosts: HostArgs,
    /// Install what you pick behind the router
    #[arg(long)]
    pub routed: bool,
}

impl DiscoverArgs {
    pub(crate) fn resolve(&self) -> DiscoverOptions {
        let Self { limit, audit, refresh, lexical, .. } = *self;
        DiscoverOptions {
            registries: self.registries.clone(),
            limit: limit.into(),
            audited: audit.into(),
            refresh,
            lexical,
        }
    }
}
