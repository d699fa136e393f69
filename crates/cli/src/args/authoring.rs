//! The arguments of the commands for authors.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use skillhold_app::authoring::CheckOptions;
use skillhold_app::context::WriteMode;
use skillhold_author::CheckRule;
use skillhold_author::bundle::lifecycle::CapabilityEdit;
use skillhold_author::bundle::{BuildShape, BundleLanguage};
use skillhold_author::starter::SkillTemplate;
use skillhold_model::capability::{Criterion, Importance};
use skillhold_model::text::some_of;

use super::HostArgs;

#[derive(Debug, Args)]
pub(crate) struct Writing {
    /// Say what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Writing {
    pub(crate) fn resolve(&self) -> WriteMode {
        if self.dry_run { WriteMode::DryRun } else { WriteMode::Really }
    }
}

#[derive(Debug, Args)]
pub(crate) struct NewArgs {
    /// The folder to make; its last part is the skill's name
    #[arg(value_name = "NAME")]
    pub folder: PathBuf,
    /// What it does, and when to use it
    #[arg(short, long, value_name = "TEXT")]
    description: Option<String>,
    /// A request that should activate it; repeatable
    #[arg(long = "trigger", value_name = "PROMPT", allow_hyphen_values = true)]
    triggers: Vec<String>,
    /// A near miss that should not; repeatable
    #[arg(long = "no-trigger", value_name = "PROMPT", allow_hyphen_values = true)]
    near_misses: Vec<String>,
    #[command(flatten)]
    pub writing: Writing,
}

impl NewArgs {
    pub(crate) fn resolve(&self) -> SkillTemplate {
        SkillTemplate {
            description: self.description.clone(),
            triggers: self.triggers.clone(),
            near_misses: self.near_misses.clone(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
    Sarif,
}

#[derive(Debug, Args)]
pub(crate) struct Judging {
    /// Leave out the findings of these rules
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    allow: Vec<CheckRule>,
    /// Exit 1 on a warning too
    #[arg(long)]
    strict: bool,
}

impl Judging {
    pub(crate) fn resolve(&self) -> CheckOptions {
        CheckOptions { allowed: self.allow.clone(), strict: self.strict, ..CheckOptions::default() }
    }
}

#[derive(Debug, Args)]
pub(crate) struct CheckArgs {
    /// Skills, bundles, or folders with any number of them
    #[arg(value_name = "PATH", default_value = ".")]
    pub paths: Vec<PathBuf>,
    /// Fix what is safe to fix; `undo` takes it back
    #[arg(long)]
    pub fix: bool,
    /// How to print the findings
    #[arg(long, default_value = "text")]
    pub format: Format,
    #[command(flatten)]
    pub judging: Judging,
    #[command(flatten)]
    pub hosts: HostArgs,
    #[command(flatten)]
    pub writing: Writing,
}

#[derive(Debug, Args)]
pub(crate) struct Chosen {
    /// A skill, a bundle, or a folder of skills
    #[arg(default_value = ".")]
    pub path: String,
    /// Only these skills
    #[arg(short = 's', long = "skill", value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    pub skills: Vec<String>,
}

#[derive(Debug, Args)]
pub(crate) struct PackArgs {
    #[command(flatten)]
    pub chosen: Chosen,
    /// The archive: .zip, .skill, .tar or .tar.gz; with --site, the site's root [default: NAME.zip, or .]
    #[arg(short, long, alias = "output", value_name = "PATH")]
    pub out: Option<PathBuf>,
    /// Make .well-known/agent-skills/ and .well-known/ai-catalog.json in place of an archive
    #[arg(long, alias = "well-known")]
    pub site: bool,
    /// Where the site will be, for the URLs of its catalogue [default: as the last time]
    #[arg(long, value_name = "URL", requires = "site", value_parser = skillhold_model::ard::site_url)]
    pub url: Option<String>,
    /// Displace what `pack` did not write; an undo brings it back
    #[arg(long)]
    pub replace: bool,
    #[command(flatten)]
    pub writing: Writing,
}

#[derive(Debug, Args)]
pub(crate) struct SignArgs {
    #[command(flatten)]
    pub chosen: Chosen,
    /// A whole plugin, in place of skills
    #[arg(long, value_name = "NAME", conflicts_with = "skills")]
    pub plugin: Option<String>,
    /// A private SSH key, or the .pub file of one that your agent holds
    #[arg(short, long, value_name = "FILE", required_unless_present = "verify")]
    pub key: Option<PathBuf>,
    /// Only say who has signed each skill of any source; exit 1 if one is unsigned or altered
    #[arg(long, conflicts_with = "key")]
    pub verify: bool,
    #[command(flatten)]
    pub writing: Writing,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub(crate) enum ShapeArg {
    Single,
    Pack,
    Auto,
}

impl ShapeArg {
    pub(crate) fn resolve(self) -> Option<BuildShape> {
        match self {
            Self::Single => Some(BuildShape::Single),
            Self::Pack => Some(BuildShape::Pack),
            Self::Auto => None,
        }
    }
}

/// One capability of a bundle that is about to change.
#[derive(Debug, Args)]
pub(crate) struct CapabilityArgs {
    /// The bundle
    pub dir: PathBuf,
    /// Its id, its slug or an alias
    pub capability: String,
    #[command(flatten)]
    pub writing: Writing,
}

#[derive(Debug, Subcommand)]
pub(crate) enum BundleCommand {
    /// Start a bundle, empty or from plain skills
    New {
        /// The folder to make
        dir: PathBuf,
        /// Make a capability of each skill in this folder, or in any source
        #[arg(long, value_name = "SOURCE")]
        from: Option<String>,
        /// The name of its skill, and of its ids [default: the folder's]
        #[arg(long)]
        name: Option<String>,
        /// The title of the text that it is made from
        #[arg(long)]
        title: Option<String>,
        /// en or zh [default: that of the skills or the title]
        #[arg(long)]
        language: Option<BundleLanguage>,
        #[command(flatten)]
        writing: Writing,
    },
    /// Cut Markdown, text, EPUB or subtitles into chunks that capabilities can cite
    Ingest {
        /// The bundle
        dir: PathBuf,
        /// Each is a source, or a new version of the source with its name
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        /// The source's id [default: the file's name]
        #[arg(long, value_name = "SOURCE_ID")]
        id: Option<String>,
        #[command(flatten)]
        writing: Writing,
    },
    /// List the chunks and who cites them, or print some
    Chunks {
        /// The bundle
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// The chunks to print, or whole sources
        #[arg(value_name = "ID")]
        ids: Vec<String>,
    },
    /// Hold a bundle to its contract, its sources and its last build; exit 1 on an error
    Check {
        /// The bundle
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// How to print the findings
        #[arg(long, default_value = "text")]
        format: Format,
        #[command(flatten)]
        judging: Judging,
    },
    /// Show each capability's in-degree, whether its tests reach it, and whom it is confused with
    Evidence {
        /// The bundle
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Rank by words alone, even with the model at hand
        #[arg(long)]
        lexical: bool,
    },
    /// Check a bundle, and compile it into skills
    Build {
        /// The bundle
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Where to put each skill's folder
        #[arg(short, long, value_name = "DIR")]
        out: PathBuf,
        /// One skill, or a router and a skill for each promoted capability
        #[arg(long, default_value = "auto")]
        shape: ShapeArg,
        /// Overwrite hand edits, and what no build wrote; an undo brings them back
        #[arg(long, alias = "force")]
        replace: bool,
        #[command(flatten)]
        judging: Judging,
        #[command(flatten)]
        writing: Writing,
    },
    /// Raise a capability's revision, and reword or rename it
    Revise(ReviseArgs),
    /// Retire a capability into new ones, which start as copies of it
    Split {
        #[command(flatten)]
        target: CapabilityArgs,
        /// The slugs of the parts
        #[arg(long, value_name = "SLUG", num_args = 1.., value_delimiter = ',', required = true)]
        into: Vec<String>,
    },
    /// Retire capabilities into one
    Merge {
        /// The bundle
        dir: PathBuf,
        /// Their ids, slugs or aliases
        #[arg(value_name = "CAPABILITY", required = true)]
        capabilities: Vec<String>,
        /// A capability that is there, or the slug of a new one
        #[arg(long, value_name = "SLUG")]
        into: String,
        #[command(flatten)]
        writing: Writing,
    },
    /// Stop offering a capability
    Deprecate {
        #[command(flatten)]
        target: CapabilityArgs,
        /// The capability that its names then lead to
        #[arg(long, value_name = "CAPABILITY")]
        by: Option<String>,
    },
    /// Give a capability a skill of its own in the pack, if it passes the gate
    Promote {
        #[command(flatten)]
        target: CapabilityArgs,
        /// What is independent about it: intent, contract and run, and reuse or eval
        #[arg(long, value_name = "CRITERION", value_delimiter = ',', value_parser = criterion)]
        gate: Vec<Criterion>,
    },
    /// Move a promoted capability back behind the router
    Demote(CapabilityArgs),
    /// Print the skill that leads an agent from a long text to a bundle
    Guide {
        /// Write its folder into DIR, from where `add` installs it
        #[arg(short, long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
}

#[derive(Debug, Args)]
pub(crate) struct ReviseArgs {
    /// The bundle
    pub dir: PathBuf,
    /// Its id, its slug or an alias
    #[arg(required_unless_present = "changed")]
    pub capability: Option<String>,
    /// Raise each capability that has changed since the last build
    #[arg(long, conflicts_with_all = ["capability", "slug", "title", "one_liner"])]
    #[arg(conflicts_with_all = ["importance", "rationale", "intents", "keywords"])]
    changed: bool,
    /// Rename it; the old slug becomes an alias
    #[arg(long)]
    slug: Option<String>,
    /// A new title
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// A new one-liner
    #[arg(long, value_name = "TEXT")]
    one_liner: Option<String>,
    /// critical, high, medium or low
    #[arg(long, value_name = "LEVEL", value_parser = importance)]
    importance: Option<Importance>,
    /// The evidence for its importance
    #[arg(long, value_name = "TEXT")]
    rationale: Option<String>,
    /// One more intent; repeatable
    #[arg(long = "intent", value_name = "TEXT")]
    intents: Vec<String>,
    /// One more keyword; repeatable
    #[arg(long = "keyword", value_name = "TEXT")]
    keywords: Vec<String>,
    #[command(flatten)]
    pub writing: Writing,
}

impl ReviseArgs {
    pub(crate) fn resolve(&self) -> Box<CapabilityEdit> {
        let trimmed = |texts: &[String]| texts.iter().map(|text| text.trim().to_owned()).collect();
        Box::new(CapabilityEdit {
            slug: self.slug.clone(),
            title: self.title.clone(),
            one_liner: self.one_liner.clone(),
            importance: self.importance,
            rationale: self.rationale.clone(),
            intents: trimmed(&self.intents),
            keywords: trimmed(&self.keywords),
        })
    }
}

fn importance(text: &str) -> Result<Importance, String> {
    Importance::ALL
        .into_iter()
        .find(|one| one.to_string() == text)
        .ok_or_else(|| format!("give one of {}", some_of(Importance::ALL, 4)))
}

fn criterion(text: &str) -> Result<Criterion, &'static str> {
    let is_meant = |one: &Criterion| [text.to_owned(), format!("independent_{text}")].contains(&one.to_string());
    Criterion::ALL.into_iter().find(is_meant).ok_or("give intent, contract, run, reuse or eval")
}
