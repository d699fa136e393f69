//! The model that writes examples: behind one of the user's hosts, or at an OpenAI-compatible endpoint.

use skillhold_install::{Host, Provider, Target};
use skillhold_model::text::some_of;
use skillhold_model::{Result, err};
use skillhold_probe::{Agent, Exchange, LiveProbe, ProbeMachine, complete};

use super::GenerateOptions;
use crate::context::{Context, Unattended};
use crate::verifier::{agent_of, chat_url, startable_hosts};

/// The most that an endpoint may answer with. A model that reasons spends most of it unseen.
const MOST_REPLY_TOKENS: usize = 2048;

#[derive(Debug)]
pub(super) enum ExampleWriter<'o> {
    Host(Host, Agent),
    Endpoint { url: String, model: &'o str },
}

/// Puts a prompt to the model, and returns its reply.
pub(super) type Ask<'a> = Box<dyn Fn(&str) -> Result<String> + 'a>;

impl<'o> ExampleWriter<'o> {
    /// The one that was named, or else the only host on the `PATH`.
    pub(super) fn choose(cx: &Context<'_>, options: &'o GenerateOptions, machine: &ProbeMachine) -> Result<Self> {
        let model = options.model.as_deref();
        let choices = "give `-a HOST`, or `--model MODEL` with `--base-url URL` for an OpenAI-compatible endpoint";
        match options.host {
            host if host.map_or(model.is_some(), |host| host.target() == Some(Target::ChatEndpoint)) => {
                chat_url(&cx.scope, model).map(|(url, model)| Self::Endpoint { url, model })
            }
            Some(_) if model.is_some() => Err(err!(Usage, "`--model` is for openai-compatible alone")
                .hint("a host uses the model of its own settings")),
            Some(host) => agent_of(host).map(|agent| Self::Host(host, agent)).ok_or_else(|| {
                let known = some_of(startable_hosts().map(|(host, _)| host), usize::MAX);
                err!(Usage, "Skillhold cannot start {}", host.name()).hint(format!("use {known} or openai-compatible"))
            }),
            None => match Vec::from_iter(startable_hosts().filter(|(_, agent)| machine.find(*agent).is_some()))[..] {
                [(host, agent)] => Ok(Self::Host(host, agent)),
                [] => Err(err!(NotFound, "no host that could write examples is on the PATH").hint(choices)),
                ref found => {
                    let found = some_of(found.iter().map(|(host, _)| host), usize::MAX);
                    Err(err!(Usage, "several hosts could write the examples: {found}").hint(choices))
                }
            },
        }
    }

    /// Who is paid. It holds no key.
    pub(super) fn name(&self) -> String {
        match self {
            Self::Host(host, _) => host.name().to_owned(),
            Self::Endpoint { url, model } => format!("{model} at {url}"),
        }
    }

    /// What one prompt can cost, apart from retries.
    pub(super) fn most_requests(&self) -> usize {
        if matches!(self, Self::Host(..)) { Exchange::MOST_REQUESTS } else { 1 }
    }

    /// A host gets none of the user's skills, hooks or servers, and no tool that acts.
    pub(super) fn open<'a>(&'a self, cx: &'a Context<'_>, machine: &'a ProbeMachine) -> Result<Ask<'a>> {
        Ok(match self {
            Self::Host(_, agent) => {
                let probe = LiveProbe::prepare(machine, *agent, &[])?;
                Box::new(move |prompt| probe.reply_to(prompt))
            }
            Self::Endpoint { url, model } => {
                let mut endpoint = cx.scope.machine.apis.endpoint(Provider::OpenAi, url, true, &Unattended)?;
                endpoint.time_limit = Some(machine.timeout);
                Box::new(move |prompt| {
                    complete(model, prompt, MOST_REPLY_TOKENS, |request| endpoint.post("chat/completions", request))
                })
            }
        })
    }
}
