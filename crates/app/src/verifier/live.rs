//! `verify --live`: put each skill's trigger tests to the user's own model, once they agree to the cost.

use std::collections::BTreeMap;

use skillhold_install::{ExportLocation, Host, Problem, Provider, Scope, SkillsApi, State, Target};
use skillhold_model::receipt::{CheckResult, HostChecks, LiveChecks};
use skillhold_model::trigger_tests::{Expectation, Fitting, TriggerTests};
use skillhold_model::{Code, Error, Result, SkillName, err, json};
use skillhold_permit::Subject;
use skillhold_probe::{Adapter, Exchange, LiveProbe, ProbeMachine, judge};
use skillhold_store::Item;

use super::Verification;
use super::agents::agent_of;
use super::pairs::Pair;
use super::probes::{side_by_side, skill_roots};
use super::remark::{Remark, RemarkCode, RemarkSeverity};
use crate::context::{Approval, Context, LiveCost, Workspace};
use crate::inventory::as_installed;
use crate::permits::agree_to_cost;

/// What the user gave in place of a skill's own tests.
#[derive(Debug)]
pub struct LiveOptions {
    pub triggers: Vec<String>,
    pub near_misses: Vec<String>,
    pub expect: Option<Expectation>,
    /// The model to ask a chat endpoint for.
    pub model: Option<String>,
}

impl LiveOptions {
    /// Refuses what cannot work, before any host is started.
    pub(super) fn check_for(&self, pairs: &[Pair], offline: bool) -> Result<()> {
        let usage = |message: &str, hint| Err(Error::new(Code::Usage, message).hint(hint));
        let prompts = || self.triggers.iter().chain(&self.near_misses);
        let is_for_one = prompts().next().is_some() || self.expect.is_some();
        if offline {
            usage("`--live` asks your model, which `--offline` forbids", "leave out one of the two")
        } else if prompts().any(|prompt| prompt.trim().is_empty()) {
            usage("a prompt is empty", "give `--trigger` and `--no-trigger` a request in quotes")
        } else if is_for_one && pairs.first().map(|pair| &pair.name) != pairs.last().map(|pair| &pair.name) {
            usage(
                "`--trigger`, `--no-trigger` and `--expect` are about one skill",
                "name it: `skillhold verify NAME --live …`",
            )
        } else if self.model.is_some() && !pairs.iter().any(|pair| pair.host.target() == Some(Target::ChatEndpoint)) {
            usage("`--model` is for openai-compatible alone", "a host uses the model of its own settings")
        } else {
            Ok(())
        }
    }

    /// Each flag takes the place of that part of the skill's own tests.
    fn amend(&self, mut tests: TriggerTests) -> TriggerTests {
        if !self.triggers.is_empty() {
            tests.fitting =
                self.triggers.iter().map(|prompt| Fitting { prompt: prompt.clone(), expect: None }).collect();
            tests.pass_rate = None;
        }
        if !self.near_misses.is_empty() {
            tests.near_misses.clone_from(&self.near_misses);
        }
        for case in tests.fitting.iter_mut().filter(|_| self.expect.is_some()) {
            case.expect.clone_from(&self.expect);
        }
        tests
    }
}

pub(super) fn try_live(
    cx: &Context<'_>,
    Workspace { state, .. }: &Workspace,
    around: &ProbeMachine,
    live: &LiveOptions,
    approval: Approval,
    pairs: &mut [Pair],
    verification: &mut Verification,
) -> Result<()> {
    let mut tests = BTreeMap::new();
    let mut cost = LiveCost::default();
    let mut by_host: BTreeMap<Host, Vec<&mut Pair>> = BTreeMap::new();
    for pair in pairs {
        pair.remarks.retain(|remark| remark.code != RemarkCode::NeedsLive);
        if pair.plugin.is_some() {
            pair.remarks.push(Remark::new(RemarkSeverity::Note, RemarkCode::NoTests, "a plugin has no live checks"));
            continue;
        }
        if !can_go_live(pair) {
            let cause = "the model never chooses it, so there are no live checks to make";
            pair.remarks.extend(
                pair.findings.loaded.passed().then(|| Remark::new(RemarkSeverity::Note, RemarkCode::NoTests, cause)),
            );
            continue;
        }
        if matches!(pair.host.target(), Some(Target::Api(_))) {
            by_host.entry(pair.host).or_default().push(pair);
            continue;
        }
        let own: &TriggerTests = tests.entry(pair.name.clone()).or_insert_with(|| {
            live.amend(trigger_tests(cx, state, pair, live).unwrap_or_else(|error| {
                verification.problems.push(Problem::with(&pair.name, error));
                TriggerTests::default()
            }))
        });
        let fitting = own.fitting.len();
        let near_misses = own.near_misses.len();
        if fitting + near_misses == 0 {
            conclude(pair, judge("", own, |_| Ok(Exchange::default())));
            continue;
        }
        let payee = if pair.host.target().is_some() {
            chat_url(&cx.scope, live.model.as_deref())?.0
        } else {
            pair.host.name().to_owned()
        };
        *cost.by_host.entry(payee).or_default() += 2 * fitting + near_misses;
        cost.prompts += fitting + near_misses;
        by_host.entry(pair.host).or_default().push(pair);
    }
    cost.requests = cost.by_host.values().sum();
    cost.most_requests = cost.prompts * Exchange::MOST_REQUESTS;
    let subject = |name: &SkillName| match state.records.get(name) {
        Some(held) => as_installed(&cx.scope, name, held),
        None => Subject { name: Some(name.clone()), ..Subject::default() },
    };
    verification.error = agree_to_cost(cx, &cost, &Vec::from_iter(tests.keys().map(subject)), approval)?;
    verification.cost = Some(cost);
    if verification.error.is_some() || approval == Approval::DryRun {
        return Ok(());
    }
    side_by_side(by_host, |(host, pairs)| match host.target() {
        Some(Target::Api(provider)) => pairs.into_iter().for_each(|pair| ask_api(cx, state, provider, pair)),
        Some(_) => pairs.into_iter().for_each(|pair| try_endpoint(cx, live, &tests, pair)),
        None => try_host(cx, around, host, &tests, pairs),
    });
    Ok(())
}

/// The tests in the skill's folder, or in the store if it has none.
fn trigger_tests(cx: &Context<'_>, state: &State, pair: &Pair, live: &LiveOptions) -> Result<TriggerTests> {
    if !live.triggers.is_empty() && !live.near_misses.is_empty() {
        return Ok(TriggerTests::default());
    }
    let folder = match pair.copies.first() {
        Some(copy) => Item::read_without_litter(copy)?.as_folder().cloned(),
        None => state.stored_copy(&pair.name, &cx.store)?,
    };
    TriggerTests::of_skill(pair.name.as_str(), |path| folder.as_ref()?.bytes(path))
        .map_err(|error| Error { file: error.file.map(|path| format!("{}/{path}", pair.name)), ..error })
}

fn try_host(
    cx: &Context<'_>,
    around: &ProbeMachine,
    host: Host,
    tests: &BTreeMap<SkillName, TriggerTests>,
    pairs: Vec<&mut Pair>,
) {
    let Some(agent) = agent_of(host) else { return };
    let mut trial = LiveProbe::prepare(around, agent, &skill_roots(&cx.scope, host));
    for pair in pairs {
        let Some(tests) = tests.get(&pair.name) else { continue };
        let name = pair.load_result.as_ref().map_or(pair.name.as_str(), |load_result| &load_result.name);
        let (trials, error) = judge(name, tests, |prompt| {
            cx.ui.working(&format!("Asking {} about {}", host.name(), pair.name));
            trial.as_ref().map_err(Clone::clone)?.ask(prompt)
        });
        if let Some(how) = &mut pair.findings.started {
            *how += "; then once for each prompt, with the user's own model";
        }
        // A host that is not signed in would fail the same way for every skill.
        if let Some(error) = &error {
            trial = Err(error.clone());
        }
        conclude(pair, (trials, error));
    }
}

/// The root of the chat endpoint, and the model to ask it for.
pub(crate) fn chat_url<'l>(scope: &Scope, model: Option<&'l str>) -> Result<(String, &'l str)> {
    let model = model.ok_or_else(|| {
        err!(Usage, "openai-compatible needs a model to ask for")
            .hint("give `--model MODEL`, and `--base-url URL` unless the endpoint is OpenAI's")
    })?;
    Ok((scope.machine.apis.url(Provider::OpenAi, None)?, model))
}

fn try_endpoint(cx: &Context<'_>, live: &LiveOptions, tests: &BTreeMap<SkillName, TriggerTests>, pair: &mut Pair) {
    let (Some(tests), Some(ExportLocation::File(file))) =
        (tests.get(&pair.name), pair.export_target.as_ref().map(|export_target| &export_target.place))
    else {
        return;
    };
    let ready = chat_url(&cx.scope, live.model.as_deref()).and_then(|(url, model)| {
        let adapter: Adapter =
            json::parse(&fs_err::read(file)?, Code::Drift).map_err(|e| e.in_file(cx.scope.show(file)))?;
        Ok((cx.scope.machine.apis.endpoint(Provider::OpenAi, &url, true, cx.ui)?, model, adapter))
    });
    let mut answered = None;
    let mut delivered = false;
    let (trials, error) = judge(pair.name.as_str(), tests, |prompt| {
        let (endpoint, model, adapter) = ready.as_ref().map_err(Clone::clone)?;
        let exchange =
            adapter.ask(model, prompt, |request| endpoint.post("chat/completions", request), &mut delivered)?;
        answered = Some(format!("{} answered for the model {model}, in a new conversation each time", endpoint.url));
        Ok(exchange)
    });
    if answered.is_some() {
        let configuration = CheckResult::Passed("The endpoint took the system prompt and the tool".into());
        let loaded = match delivered {
            true => CheckResult::Passed("The model called the tool, and the endpoint took the whole body".into()),
            false => CheckResult::NotRun("The model never called for the body".into()),
        };
        pair.findings = HostChecks { started: answered, listed: false, configuration, loaded, trials: trials.clone() };
    }
    conclude(pair, (trials, error));
}

/// Asks a Skills API whether our version is the one in use. No model is asked.
fn ask_api(cx: &Context<'_>, state: &State, provider: Provider, pair: &mut Pair) {
    let (Some(upload), apis) = (state.upload(&pair.name, pair.host), &cx.scope.machine.apis) else { return };
    let endpoint = apis.url(provider, Some(&upload.url)).and_then(|url| apis.endpoint(provider, &url, false, cx.ui));
    let in_use = match endpoint.and_then(|endpoint| SkillsApi::new(endpoint).version_in_use(&upload.id)) {
        Ok(in_use) => in_use,
        Err(error) => return pair.give_up(Remark::of_error(RemarkSeverity::Warning, RemarkCode::NoAnswer, &error)),
    };
    let listed = in_use.as_deref() == Some(upload.version());
    let (configuration, remark) = if listed {
        let remark = Remark::new(
            RemarkSeverity::Note,
            RemarkCode::Registered,
            "the API has it; only a request of yours shows that it is used",
        );
        (CheckResult::Passed(format!("{} is in use with our version, {}", upload.id, upload.version())), remark)
    } else {
        let (code, cause) = match in_use {
            Some(other) => {
                (RemarkCode::Shadowed, format!("the API uses version {other}, and ours is {}", upload.version()))
            }
            None => (RemarkCode::Dropped, format!("the API no longer has {}", upload.id)),
        };
        let fix = format!("to upload yours again, run `remove NAME -a {} --replace` and then add it", pair.host);
        (CheckResult::Failed(cause.clone()), Remark::new(RemarkSeverity::Failure, code, cause).fix(fix))
    };
    let started = Some(format!("{} answered", upload.url));
    pair.findings = HostChecks { started, listed, configuration, ..HostChecks::none("No model was asked") };
    pair.remarks.push(remark);
}

fn can_go_live(pair: &Pair) -> bool {
    match pair.host.target() {
        None => pair.findings.loaded.passed() && pair.remarks.iter().all(|remark| remark.code != RemarkCode::Manual),
        Some(Target::Api(_) | Target::ChatEndpoint) => {
            pair.export_target.as_ref().is_some_and(|export_target| export_target.now.is_some())
        }
        Some(_) => false,
    }
}

/// Takes the live checks into `pair`, with a remark for each that did not pass.
fn conclude(pair: &mut Pair, (trials, error): (LiveChecks, Option<Error>)) {
    const ADVICE: [(RemarkCode, &str, &str); 3] = [
        (
            RemarkCode::NotTriggered,
            "say in its description when to use it, in the words that people ask with",
            "`--trigger PROMPT`",
        ),
        (
            RemarkCode::OverTriggered,
            "narrow its description, and say there what it is not for",
            "`--no-trigger PROMPT`",
        ),
        (RemarkCode::WrongReply, "make its instructions plainer, or fix the pattern", "`--expect PATTERN`"),
    ];
    let mut lacking = Vec::new();
    for (check, (code, fix, flag)) in trials.checks().into_iter().zip(ADVICE) {
        match check {
            CheckResult::Failed(cause) => pair.remarks.push(Remark::new(RemarkSeverity::Failure, code, cause).fix(fix)),
            CheckResult::NotRun(_) => lacking.push(flag),
            CheckResult::Passed(_) => {}
        }
    }
    if let Some(error) = &error {
        pair.remarks.push(Remark::of_error(RemarkSeverity::Warning, RemarkCode::NoAnswer, error));
    } else if !lacking.is_empty() && !trials.checks().into_iter().any(CheckResult::failed) {
        let fix = format!("give {}, or put trigger tests in the skill", lacking.join(" and "));
        pair.remarks.push(
            Remark::new(RemarkSeverity::Note, RemarkCode::NoTests, "some live checks have nothing to try").fix(fix),
        );
    }
    pair.remarks.sort_by_key(|remark| remark.severity);
    pair.findings.trials = trials;
    pair.was_live = true;
}
