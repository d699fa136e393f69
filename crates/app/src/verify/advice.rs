//! The cause and the cure of each miss, in words. Neither names the skill, so that many skills
//! with one trouble can be told of at once.

use std::path::PathBuf;

use skillhold_install::{Host, Scope, Target};
use skillhold_model::{Code, Error, SkillName};
use skillhold_probe::{Agent, Delivered, Inspection, Miss, Origin};

use super::{Remark, Severity, Topic};
use crate::probes::agent_of;

#[derive(Clone, Copy)]
pub(crate) struct Advisor<'a> {
    pub scope: &'a Scope,
    pub host: Host,
}

impl Advisor<'_> {
    fn command(&self, words: &str) -> String {
        self.scope.command(words)
    }

    pub(crate) fn cannot_start(&self) -> Remark {
        let cause = match Host::universal().contains(&self.host) {
            true => "no host that reads the shared folder, and that Skillhold can start, is on the PATH".to_owned(),
            false => format!("Skillhold does not know how to start {}", self.host.name()),
        };
        Remark::new(Severity::Note, Topic::CannotStart, cause).cure("start the host, and ask it which skills it has")
    }

    pub(crate) fn no_answer(&self, error: &Error) -> Remark {
        let topic = if error.code == Code::NotFound { Topic::HostAbsent } else { Topic::NoAnswer };
        Remark::of_error(Severity::Warning, topic, error)
    }

    /// `is_wanted` tells whether the lock gives this host the skill.
    pub(super) fn missing(&self, is_wanted: bool) -> Remark {
        let (cause, cure) = match is_wanted {
            true => (
                "it is not where it should be",
                format!("{} shows why, and {} puts it back", self.command("status"), self.command("sync")),
            ),
            false => ("it is not installed for this host", format!("add it again with `-a {}`", self.host)),
        };
        Remark::new(Severity::Failure, Topic::Missing, cause).cure(cure)
    }

    pub(super) fn not_uploaded(&self) -> Remark {
        Remark::new(Severity::Note, Topic::NotUploaded, "it was not uploaded from here")
            .cure(format!("with the key set, {} uploads it", self.command("sync")))
    }

    /// For a target that no probe reaches.
    pub(super) fn out_of_reach(&self, target: Target, name: &SkillName, is_confirmed: bool) -> Remark {
        let note = |code, cause: &str| Remark::new(Severity::Note, code, cause);
        match target {
            Target::Api(_) => {
                note(Topic::NeedsLive, "the API was not asked").cure("`--live` asks whether it still has the skill")
            }
            Target::ChatEndpoint => {
                note(Topic::NeedsLive, "no endpoint was asked").cure("`--live --base-url URL --model MODEL` tries one")
            }
            _ if is_confirmed => {
                note(Topic::UserStated, "there is only your word for it, since Skillhold cannot look there")
            }
            _ => note(Topic::Pending, "you have not said that you uploaded or pasted it")
                .cure(format!("once you have, run {}", self.command(&format!("confirm {name} -a {}", self.host)))),
        }
    }

    /// For a miss of the skill whose real folders are `copies`.
    pub(crate) fn remark(&self, miss: &Miss, inspection: &Inspection, copies: &[PathBuf]) -> Remark {
        let (Miss::Shadowed(origin) | Miss::Ambiguous(origin)) = miss else { return self.text(miss) };
        let (host, shelf) = (self.host.name(), &inspection.shelf);
        let (other, cure) = match origin {
            Origin::BuiltIn => {
                ("its own skill of that name".to_owned(), "install yours under another name with `add --as NAME`")
            }
            Origin::Folder(real) => {
                let (theirs, ours) = (shelf.at(real), copies.iter().find_map(|copy| shelf.at(copy)));
                let is_twin = theirs.zip(ours).is_some_and(|(theirs, ours)| theirs.digest == ours.digest);
                let path = self.scope.show(theirs.map_or(real, |theirs| &theirs.path));
                let twin = if is_twin { " (the same SKILL.md for now)" } else { "" };
                (
                    format!("{path}{twin}"),
                    "remove one of the two, or install yours under another name with `add --as NAME`",
                )
            }
        };
        let cause = match (miss, inspection.agent) {
            (Miss::Shadowed(_), _) => format!("{host} loads {other}, which shadows this one"),
            (_, Agent::Codex) => format!("{host} also has {other}, and loads neither when asked by name"),
            _ => format!("{host} also has {other}, and which of the two it loads varies"),
        };
        Remark::new(Severity::Failure, Topic::Shadowed, cause).cure(cure)
    }

    /// For a miss that concerns no other skill.
    pub(super) fn text(&self, miss: &Miss) -> Remark {
        let (host, agent) = (self.host.name(), agent_of(self.host));
        let severity = match miss {
            Miss::Dormant | Miss::Manual => Severity::Note,
            _ if miss.is_failure() => Severity::Failure,
            _ => Severity::Warning,
        };
        let remark = |code, cause: String| Remark::new(severity, code, format!("{host} {cause}"));
        let quoting = |said: &Option<String>| {
            said.as_ref().map(|said| format!(": {}", said.replace('\n', " "))).unwrap_or_default()
        };
        let make_room = format!("make room with {}", self.command("route NAME"));
        match miss {
            Miss::Unread | Miss::Shadowed(_) | Miss::Ambiguous(_) => self.missing(true),
            Miss::Dropped { said, repair } => {
                let fault =
                    repair.as_ref().map(|repair| format!("; an install would have {repair}")).unwrap_or_default();
                let said = if said.is_some() { quoting(said) } else { ", and gives no reason".to_owned() };
                remark(Topic::Dropped, format!("drops it{said}{fault}")).cure(format!(
                    "mend its SKILL.md; if an edit broke it, {} brings back the installed one",
                    self.command("restore NAME")
                ))
            }
            Miss::Disabled => remark(Topic::Disabled, "has it switched off".into()).cure(switch_on(agent)),
            Miss::Dormant => {
                remark(Topic::Dormant, "offers it only once a file that its `paths` match is in use".into())
            }
            Miss::Manual => {
                remark(Topic::Manual, "hides it from the model, as the skill asks, so only you can call it".into())
            }
            Miss::Unanswered { said } => {
                remark(Topic::Unanswered, format!("has it, and did not hand it over{}", quoting(said))).cure(match said
                {
                    Some(said) if said.contains("ripgrep") => "install ripgrep, which the host's skill tool needs",
                    None if agent == Some(Agent::Codex) => {
                        "`$NAME` reaches only a name of a-z, digits, `-` and `_` that is no common variable"
                    }
                    _ => "call it by name in the host, and see what happens",
                })
            }
            Miss::Unadvertised => remark(Topic::NotAdvertised, "does not tell the model of it".into()).cure(make_room),
            Miss::NameOnly => remark(Topic::NameOnly, "sends the model its name, and drops its description".into())
                .cure(match agent {
                    Some(Agent::Claude) => {
                        format!("raise `skillListingBudgetFraction` in ~/.claude/settings.json, or {make_room}")
                    }
                    Some(Agent::Codex) => {
                        "set `omit_skill_descriptions = false` under `[features]` in ~/.codex/config.toml".to_owned()
                    }
                    _ => make_room,
                }),
            Miss::DescriptionCut { sent } => {
                let cause = format!("cuts its description to about {} characters", sent.next_multiple_of(10));
                remark(Topic::DescriptionCut, cause).cure("put what triggers it first, or shorten the description")
            }
            Miss::DescriptionAltered => {
                remark(Topic::DescriptionAltered, "sends another description than the skill has".into())
                    .cure("put the description in double quotes, so that every parser reads the same")
            }
            Miss::Body(body) if body.grade == Delivered::Cut => {
                remark(Topic::BodyCut, format!("cuts its body: {} of {} lines arrive", body.arrived, body.lines))
                    .cure("move the detail into files that the body refers to")
            }
            Miss::Body(body) => {
                let cure = "hosts fill in `$ARGUMENTS`, `$1` and commands, or drop comments; \
                            reword the line if that is not meant";
                remark(Topic::BodyAltered, format!("alters its body, first at line {} of it", body.first_lost))
                    .cure(cure)
            }
        }
    }
}

/// How a skill that the settings of `agent` disable is enabled again.
fn switch_on(agent: Option<Agent>) -> &'static str {
    match agent {
        Some(Agent::Claude) => {
            "take it out of `skillOverrides` and `permissions.deny` in the settings under .claude or ~/.claude"
        }
        Some(Agent::Codex) => "take it out of `[[skills.config]]` in ~/.codex/config.toml",
        Some(Agent::Gemini) => "take it out of `skills.disabled` in .gemini/settings.json",
        Some(Agent::OpenCode) => "allow it under `permission.skill` in opencode.json",
        Some(Agent::Copilot) => "take it out of `disabledSkills` in ~/.copilot/settings.json",
        Some(Agent::Kimi) | None => "allow it in the host's settings",
    }
}
