//! The arguments of `feedback` and `evolve`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use skillhold_app::learner::{DecideOptions, Feedback, ProposeOptions, SimulateOptions};
use skillhold_evolve::{
    ComplexityDimension, Expected, FitnessDimension, Guardrail, HypothesisId, PressureId, ProposedChange,
    RequirementId, RevisionDiff, RevisionEntry, Ruling, dimension,
};
use skillhold_model::envelope::Uuid;
use skillhold_model::text::one_line;
use skillhold_model::{Result, SkillName};

use super::ApprovalArgs;
use super::router::share;

#[derive(Debug, Args)]
pub(crate) struct FeedbackArgs {
    /// How it went
    outcome: OutcomeArg,
    /// The skill that it is about [default: the one that was loaded, else the first match]
    #[arg(short, long, value_name = "NAME")]
    skill: Option<String>,
    /// The search that it is about [default: the latest]
    #[arg(long, visible_alias = "correlation-id", value_name = "UUID")]
    id: Option<Uuid>,
    /// Search for this now, and report on that
    #[arg(long, value_name = "TEXT", conflicts_with = "id")]
    request: Option<String>,
    /// A remark, which is kept only where requests are
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum OutcomeArg {
    /// The skill did the job
    Success,
    /// It was the right skill, and did not work
    Failure,
    /// It was not meant for this
    #[value(alias = "wrong-skill")]
    WrongSkill,
    /// None of the skills was meant for this
    #[value(alias = "no-skill")]
    NoSkill,
}

impl FeedbackArgs {
    pub(crate) fn resolve(&self) -> Feedback {
        let outcome = match self.outcome {
            OutcomeArg::Success => skillhold_evolve::Outcome::Success,
            OutcomeArg::Failure => skillhold_evolve::Outcome::Failure,
            OutcomeArg::WrongSkill => skillhold_evolve::Outcome::WrongSkill,
            OutcomeArg::NoSkill => skillhold_evolve::Outcome::NoSkill,
        };
        Feedback {
            outcome,
            correlation_id: self.id,
            request: self.request.clone(),
            skill: self.skill.clone(),
            note: self.note.clone(),
        }
    }
}

#[derive(Debug, Subcommand)]
pub(crate) enum EvolveCommand {
    /// Show use, success, dead skills, and what awaits a decision
    Status,
    /// Show the recurring problems and patterns in usage ("pressures"), with the evidence
    Pressures,
    /// Propose a change (a "hypothesis") and test it on past requests; with none given, propose by rule
    Propose(Box<ProposeArgs>),
    /// Try a hypothesis on half of the requests
    Start(DecideArgs),
    /// Propose and test changes, as far as the policy allows without a person
    Step,
    /// Promote or reject a hypothesis; only a person at a terminal can promote
    Decide {
        #[command(flatten)]
        about: DecideArgs,
        verdict: VerdictArg,
    },
    /// Undo a promotion; later ones stay
    Undo {
        /// [default: the latest]
        #[arg(value_name = "H-ID")]
        hypothesis: Option<HypothesisId>,
        /// Why
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Show a usage pattern, a revision, or a hypothesis with its diff, experiments and decisions
    Show {
        /// Any id that starts with P-, R-, H-, E-, D- or BR-
        id: String,
    },
    /// Print a requirement as an issue for a skill's author
    Export {
        #[arg(value_name = "BR-ID")]
        requirement: RequirementId,
        /// Quote the requests behind it
        #[arg(long)]
        with_requests: bool,
    },
    /// Write the active revision into the project, once you have read the requests in it
    Commit(ApprovalArgs),
    /// Play labelled requests through the router and the loop, in records of their own
    Simulate(SimulateArgs),
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub(crate) enum VerdictArg {
    Promote,
    Reject,
}

#[derive(Debug, Args)]
pub(crate) struct DecideArgs {
    #[arg(value_name = "H-ID")]
    hypothesis: HypothesisId,
    /// Why [default: what its last experiment showed]
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Go ahead though it has not passed its replay
    #[arg(long, requires = "reason")]
    force: bool,
    /// The agent that is asking, if it is no person
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

impl DecideArgs {
    pub(crate) fn resolve(&self, ruling: Ruling) -> DecideOptions {
        DecideOptions {
            hypothesis: Some(self.hypothesis.clone()),
            ruling,
            reason: self.reason.clone(),
            force: self.force,
            agent: self.agent.clone(),
        }
    }
}

fn name(typed: &str) -> Result<SkillName> {
    SkillName::from_words(typed)
}

#[derive(Debug, Args)]
pub(crate) struct ProposeArgs {
    /// The skill to change
    #[arg(short, long, value_name = "NAME", value_parser = name)]
    skill: Option<SkillName>,
    /// Teach it a request that it is for; repeatable
    #[arg(long, value_name = "TEXT", requires = "skill", help_heading = "Changes")]
    intent: Vec<String>,
    /// Teach it a word or a phrase; repeatable
    #[arg(long, value_name = "TEXT", requires = "skill", help_heading = "Changes")]
    keyword: Vec<String>,
    /// Offer it with this description
    #[arg(long, value_name = "TEXT", requires = "skill", help_heading = "Changes")]
    description: Option<String>,
    /// Give it another name; repeatable
    #[arg(long, value_name = "NAME", value_parser = name, requires = "skill", help_heading = "Changes")]
    alias: Vec<SkillName>,
    /// Stop offering it, and let its name and its requests lead to another
    #[arg(long, value_name = "NAME", value_parser = name, requires = "skill", help_heading = "Changes")]
    merge_into: Option<SkillName>,
    /// Move it behind the router
    #[arg(long, requires = "skill", help_heading = "Changes")]
    route: bool,
    /// Move it into its hosts' folders
    #[arg(long, requires = "skill", conflicts_with = "route", help_heading = "Changes")]
    unroute: bool,
    /// Offer another skill together with it; repeatable
    #[arg(long, value_name = "NAME", value_parser = name, requires = "skill", help_heading = "Changes")]
    with: Vec<SkillName>,
    /// Take the version that its source has now, or that SOURCE has
    #[arg(long, value_name = "SOURCE", requires = "skill", help_heading = "Changes")]
    upgrade: Option<Option<String>>,
    /// Ask its author, or with no skill anyone, for this
    #[arg(long, value_name = "TEXT", help_heading = "Changes")]
    escalate: Option<String>,
    /// Drop all that was learned about it
    #[arg(long, requires = "skill", help_heading = "Changes")]
    reset: bool,
    /// A usage pattern from `evolve pressures` that it addresses; repeatable [default: those about the skill]
    #[arg(long, value_name = "P-ID")]
    pressure: Vec<PressureId>,
    /// What you believe that it will do
    #[arg(long, value_name = "TEXT")]
    statement: Option<String>,
    /// What its replay must show, as in 'success_change >= 0.05'
    #[arg(long, value_name = "TEST")]
    expect: Option<Expected>,
    /// One more guardrail, as in 'latency_ms < 20'; repeatable
    #[arg(long, value_name = "TEST")]
    guardrail: Vec<Guardrail>,
    /// A complexity delta that nothing measures, as in exception_count=1; repeatable
    #[arg(long, value_name = "NAME=N", value_parser = dimension::<ComplexityDimension>)]
    complexity: Vec<(ComplexityDimension, f64)>,
    /// A quality score that nothing measures, as in maintainability=0.8; repeatable
    #[arg(long, value_name = "NAME=N", value_parser = dimension::<FitnessDimension>)]
    fitness: Vec<(FitnessDimension, f64)>,
    /// The agent that proposes, if it is no person
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

impl ProposeArgs {
    fn entries(&self, skill: &SkillName) -> Vec<RevisionEntry> {
        let skill = || skill.clone();
        let intents = self.intent.iter().map(|text| RevisionEntry::Intent { skill: skill(), text: one_line(text) });
        intents
            .chain(self.keyword.iter().map(|text| RevisionEntry::Keyword { skill: skill(), text: one_line(text) }))
            .chain(
                self.description.iter().map(|text| RevisionEntry::Description { skill: skill(), text: one_line(text) }),
            )
            .chain(self.alias.iter().map(|name| RevisionEntry::Alias { name: name.clone(), skill: skill() }))
            .chain(self.merge_into.iter().map(|into| RevisionEntry::Merge { skill: skill(), into: into.clone() }))
            .chain((self.route || self.unroute).then(|| RevisionEntry::Place { skill: skill(), routed: self.route }))
            .chain(self.with.iter().map(|with| RevisionEntry::Companion { skill: skill(), with: with.clone() }))
            .collect()
    }

    /// `None` if it names nothing to change.
    pub(crate) fn resolve(&self) -> Option<ProposeOptions> {
        let escalation = self
            .escalate
            .iter()
            .map(|need| RevisionEntry::Escalation { skill: self.skill.clone(), need: one_line(need) });
        let added = Vec::from_iter(self.skill.iter().flat_map(|skill| self.entries(skill)).chain(escalation));
        let has_terms = self.statement.is_some()
            || self.expect.is_some()
            || self.pressure.len() + self.guardrail.len() + self.complexity.len() + self.fitness.len() > 0;
        let is_wanted = self.skill.is_some() || !added.is_empty() || has_terms;
        let proposal = ProposedChange {
            diff: RevisionDiff { added, removed: Vec::new() },
            pressures: self.pressure.clone(),
            statement: self.statement.clone(),
            expected: self.expect.clone(),
            guardrails: self.guardrail.clone(),
            complexity: self.complexity.iter().copied().collect(),
            fitness: self.fitness.iter().copied().collect(),
        };
        let version = self.skill.clone().zip(self.upgrade.clone());
        let resets = self.skill.iter().filter(|_| self.reset).cloned().collect();
        is_wanted.then(|| ProposeOptions { proposal, version, resets, agent: self.agent.clone() })
    }
}

#[derive(Debug, Args)]
pub(crate) struct SimulateArgs {
    /// The traffic: lines of {"query": …, "relevant": [NAME]}
    #[arg(value_name = "FILE")]
    traffic: PathBuf,
    /// The requests to score by [default: every fifth of the traffic, which is then not played]
    #[arg(long, value_name = "FILE")]
    test: Option<PathBuf>,
    /// How many outcomes name a skill at random, such as 0.2 or 20%
    #[arg(long, value_name = "SHARE", default_value = "0", value_parser = share)]
    noise: f64,
    /// How many of the skills get any traffic
    #[arg(long, value_name = "SHARE", default_value = "1", value_parser = share)]
    skills: f64,
    /// How many steps to spread the traffic over
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    steps: u16,
    /// Try each change live before it is promoted
    #[arg(long)]
    live: bool,
    /// Rank by words alone, even with the model at hand
    #[arg(long)]
    lexical: bool,
    /// What the noise and the choice of skills are drawn from
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl SimulateArgs {
    pub(crate) fn resolve(&self) -> SimulateOptions {
        let Self { noise, skills: share, live, lexical, seed, .. } = *self;
        SimulateOptions {
            traffic: self.traffic.clone(),
            test: self.test.clone(),
            noise,
            share,
            seed,
            steps: self.steps.into(),
            live,
            lexical,
        }
    }
}
