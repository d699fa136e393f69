//! The arguments of `ui`, `serve` and `token`.

use std::num::NonZeroU32;

use clap::{Args, Subcommand, ValueEnum};
use jiff::SignedDuration;
use skillhold_model::token::TokenRole;
use skillhold_serve::{Audience, Listen};

use super::permits::time;

#[derive(Debug, Args)]
pub(crate) struct UiArgs {
    /// The port on loopback [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Only print the link
    #[arg(long)]
    pub no_open: bool,
}

impl UiArgs {
    pub(crate) fn listen(&self) -> Listen {
        Listen { address: self.port.unwrap_or_default().to_string(), audience: Audience::Owner }
    }
}

#[derive(Debug, Args)]
pub(crate) struct ServeArgs {
    /// Serve this catalog to a team, as on 127.0.0.1:8080; beyond loopback that takes a token
    #[arg(long, value_name = "ADDRESS")]
    http: Option<String>,
    /// What a proxy offers the server as, such as https://skills.example.com; that takes a token
    #[arg(long, value_name = "URL", requires = "http")]
    url: Option<String>,
    /// How many requests one token may make in a minute
    #[arg(long, value_name = "N", default_value = "600", requires = "http")]
    rate: NonZeroU32,
}

impl ServeArgs {
    /// `None` for standard input and output.
    pub(crate) fn listen(&self) -> Option<Listen> {
        Some(Listen {
            address: self.http.clone()?,
            audience: Audience::Team { url: self.url.clone(), rate: self.rate },
        })
    }
}

#[derive(Debug, Subcommand)]
pub(crate) enum TokenCommand {
    /// Make a token and print it; only its hash is kept
    #[command(visible_alias = "create")]
    Add {
        /// Whose it is; events and decisions carry this name
        name: String,
        /// What its holder may do
        #[arg(long, default_value = "consumer")]
        role: RoleArg,
        /// For this long, such as 12h or 90d [default: until it is revoked]
        #[arg(long = "for", value_name = "TIME", value_parser = time)]
        time: Option<SignedDuration>,
        /// Revoke the token that has this name now
        #[arg(long)]
        replace: bool,
    },
    /// List the tokens' names and roles
    #[command(visible_alias = "ls")]
    List,
    /// Revoke tokens; a running server refuses them within a second
    #[command(visible_alias = "rm")]
    Revoke {
        /// The names that they were made under
        #[arg(value_name = "NAME", required = true)]
        names: Vec<String>,
    },
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub(crate) enum RoleArg {
    /// Finds, loads and reports
    Consumer,
    /// Also reads the evidence, and decides
    Reviewer,
}

impl From<RoleArg> for TokenRole {
    fn from(role: RoleArg) -> Self {
        match role {
            RoleArg::Consumer => Self::Consumer,
            RoleArg::Reviewer => Self::Reviewer,
        }
    }
}
