//! The arguments of the router's commands.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use skillhold_app::router::{EvalOptions, EvalThresholds, FindOptions};
use skillhold_route::model::ModelProfile;

#[derive(Debug, Args)]
pub(crate) struct FindArgs {
    /// The task, in plain words; - reads it from standard input
    #[arg(required_unless_present = "batch")]
    pub request: Vec<String>,
    /// Answer each {"query": …} line of FILE with one envelope; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "request")]
    pub batch: Option<PathBuf>,
    /// How many matches to give
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Show what each score is made of
    #[arg(long)]
    explain: bool,
    /// Rank by words alone, even with the model at hand
    #[arg(long)]
    lexical: bool,
}

impl FindArgs {
    pub(crate) fn resolve(&self) -> FindOptions {
        FindOptions { limit: self.limit as usize, explain: self.explain, lexical: self.lexical }
    }
}

fn profile(name: &str) -> Result<ModelProfile, String> {
    let names = ModelProfile::ALL.map(|profile| profile.spec().name).join(" and ");
    ModelProfile::ALL.into_iter().find(|profile| profile.spec().name == name).ok_or(format!("the models are {names}"))
}

#[derive(Debug, Subcommand)]
pub(crate) enum ModelCommand {
    /// Download the models from huggingface.co, or from HF_ENDPOINT
    Fetch {
        /// Only `english` (24 MB) or `multilingual` (223 MB) [default: both, or the one in FOLDER]
        #[arg(value_name = "NAME", value_parser = profile)]
        model: Option<ModelProfile>,
        /// Take its files from FOLDER
        #[arg(long, value_name = "FOLDER")]
        from: Option<PathBuf>,
    },
}

#[derive(Debug, Args)]
pub(crate) struct EvalArgs {
    /// Labelled requests, trigger tests, or folders of skills [default: the installed skills' own tests]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run only this skill's requests; trigger tests with no SKILL.md beside them are taken as its
    #[arg(short, long, value_name = "NAME")]
    skill: Option<String>,
    /// Rank by words alone, even with the model at hand
    #[arg(long)]
    lexical: bool,
    /// Rank only the skills in the given folders, and none that is installed
    #[arg(long, requires = "paths")]
    alone: bool,
    /// Exit 1 if fewer requests are answered with the right skill first, such as 0.8 or 80%
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_right: Option<f64>,
    /// Exit 1 if it ranks first less often than this, answered or refused
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_hit1: Option<f64>,
    /// Exit 1 if it ranks among the first five less often than this
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_hit5: Option<f64>,
    /// Exit 1 if the mean reciprocal rank is below this
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_mrr: Option<f64>,
    /// Exit 1 if fewer of the real requests get an answer
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_kept: Option<f64>,
    /// Exit 1 if fewer of the off-topic requests are refused
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_refused: Option<f64>,
    /// Exit 1 unless every request gets its labelled answer
    #[arg(long)]
    strict: bool,
}

impl EvalArgs {
    pub(crate) fn resolve(&self) -> EvalOptions {
        let Self {
            min_right: right_first,
            min_hit1: hit_at_1,
            min_hit5: hit_at_5,
            min_mrr: mrr,
            min_kept: kept,
            min_refused: refused,
            strict,
            ..
        } = *self;
        let floors = EvalThresholds { right_first, hit_at_1, hit_at_5, mrr, kept, refused, strict };
        EvalOptions {
            paths: self.paths.clone(),
            skill: self.skill.clone(),
            lexical: self.lexical,
            alone: self.alone,
            floors,
        }
    }
}

pub(super) fn share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
    let share = number.trim().parse().map(|number: f64| number / whole);
    share
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("give a number from 0 to 1, or a percentage such as 80%")
}
