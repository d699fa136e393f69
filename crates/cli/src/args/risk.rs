//! The arguments of `audit` and `graph`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use jiff::Timestamp;
use skillhold_app::auditor::{Accept, AuditOptions, Baselines};
use skillhold_graph::{Catalogue, GraphQuery};
use skillhold_model::risk::Severity;
use skillhold_model::{Result, envelope, err};

use super::Format;

#[derive(Debug, Args)]
pub(crate) struct AuditArgs {
    /// Folders, installed skills, or sources as `add` takes them [default: the installed skills]
    #[arg(value_name = "PATH or NAME")]
    targets: Vec<String>,
    /// Only these skills of each
    #[arg(short = 's', long = "skill", value_name = "NAME", value_delimiter = ',')]
    skills: Vec<String>,
    /// How to print the findings
    #[arg(long, default_value = "text")]
    pub format: Format,
    /// Exit 1 from this severity, or on unchecked dependencies: critical, high, medium, low, info or never
    #[arg(long, value_name = "SEVERITY", default_value = "high", value_parser = threshold)]
    fail_on: Threshold,
    /// Use this file of reviewed findings, in place of the project's and the user's
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Report reviewed findings too
    #[arg(long, conflicts_with_all = ["baseline", "accepting"])]
    no_baseline: bool,
    /// Put the findings with these fingerprints in the baseline
    #[arg(long, value_name = "FINGERPRINT", value_delimiter = ',', group = "accepting")]
    accept: Vec<String>,
    /// Put every finding in the baseline; with no PATH or NAME, also drop the entries that silence none
    #[arg(long, visible_alias = "write-baseline", group = "accepting")]
    accept_all: bool,
    /// Why they are accepted
    #[arg(long, value_name = "TEXT", requires = "accepting")]
    reason: Option<String>,
}

#[derive(Debug, Clone, Copy)]
struct Threshold(Option<Severity>);

fn threshold(word: &str) -> Result<Threshold, String> {
    let severity = (!["never", "none"].contains(&word)).then(|| word.parse());
    severity.transpose().map(Threshold).map_err(|_| "write critical, high, medium, low, info or never".into())
}

impl AuditArgs {
    pub(crate) fn resolve(&self) -> AuditOptions {
        let accept = Accept { fingerprints: self.accept.clone(), reason: self.reason.clone() };
        let unnamed = if self.no_baseline { Baselines::None } else { Baselines::Usual };
        AuditOptions {
            targets: self.targets.clone(),
            skills: self.skills.clone(),
            fail_on: self.fail_on.0,
            baselines: self.baseline.clone().map_or(unnamed, Baselines::Only),
            accept: (self.accept_all || !self.accept.is_empty()).then_some(accept),
        }
    }
}

#[derive(Debug, Subcommand)]
pub(crate) enum GraphCommand {
    /// Download the catalogues that have changed
    Update {
        /// cwe, capec, attack, d3fend, kev, osv, epss, nvd or cve5 [default: the first six, and any that the graph has]
        #[arg(value_name = "CATALOGUE", value_delimiter = ',')]
        catalogues: Vec<Catalogue>,
        /// All nine, which is about a gigabyte
        #[arg(long, conflicts_with = "catalogues")]
        all: bool,
        /// Get one catalogue from a file's whole URL, or from a mirror, as in osv=https://mirror.example; repeatable
        #[arg(long, value_name = "CATALOGUE=URL", value_parser = base)]
        from: Vec<(Catalogue, String)>,
        /// Start from an empty graph
        #[arg(long)]
        fresh: bool,
    },
    /// Read catalogues from files and folders, plain or compressed
    Import {
        /// In a folder, what is no catalogue is skipped
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
        /// Start from an empty graph
        #[arg(long)]
        fresh: bool,
    },
    /// Show what the graph holds, and the catalogues' notices
    Stats,
    /// Follow a flaw to its defences; exit 1 if nothing is known of it
    Query(QueryArgs),
}

fn base(text: &str) -> Result<(Catalogue, String)> {
    let (name, url) = text.split_once('=').ok_or_else(|| err!(Usage, "write it as in osv=https://mirror.example"))?;
    Ok((name.parse()?, url.to_owned()))
}

#[derive(Debug, Args)]
pub(crate) struct QueryArgs {
    /// A CVE, CWE, CAPEC, ATT&CK or advisory id, a CPE name, a package URL, or a rule of `audit`. With `-` or none, a
    /// KGCS request is read from standard input
    pub id: Option<String>,
    /// Also follow the links of parents, and of what has replaced a revoked technique
    #[arg(long)]
    inherit: bool,
    /// Ask one specialist, or each in turn [default: follow the whole chain]
    #[arg(long)]
    intent: Option<IntentArg>,
    /// How `mixed` combines the specialists' confidence [default: average]
    #[arg(long, value_name = "WAY")]
    combine: Option<CombineArg>,
    /// The most vulnerabilities to follow, gravest first
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum IntentArg {
    VulnLookup,
    AttackPath,
    CoverageMap,
    Mixed,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum CombineArg {
    Average,
    Minimum,
    Weighted,
}

impl QueryArgs {
    pub(crate) fn resolve(&self) -> GraphQuery {
        let intent = self.intent.or(self.combine.and(Some(IntentArg::Mixed))).map(|intent| match intent {
            IntentArg::VulnLookup => skillhold_graph::QueryIntent::VulnLookup,
            IntentArg::AttackPath => skillhold_graph::QueryIntent::AttackPath,
            IntentArg::CoverageMap => skillhold_graph::QueryIntent::CoverageMap,
            IntentArg::Mixed => skillhold_graph::QueryIntent::Mixed,
        });
        let combine = match self.combine {
            None | Some(CombineArg::Average) => envelope::Combine::Average,
            Some(CombineArg::Minimum) => envelope::Combine::Minimum,
            Some(CombineArg::Weighted) => envelope::Combine::Weighted,
        };
        GraphQuery { intent, combine, inherit: self.inherit, limit: self.limit as usize, now: Timestamp::now() }
    }
}
