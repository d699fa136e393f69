//! The cause and the fix of each miss, in words. Neither names the skill, so that many skills
//! with one trouble can be told of at once.

use std::path::PathBuf;

use skillhold_install::{Host, Scope, Target};
use skillhold_model::{Code, Error, SkillName};
use skillhold_probe::{Agent, Delivered, HostInspection, LoadProblem, SkillOrigin};

use super::agents::agent_of;
use super::remark::{Remark, RemarkCode, RemarkSeverity};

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
        Remark::new(RemarkSeverity::Note, RemarkCode::CannotStart, cause)
            .fix("start the host, and ask it which skills it has")
    }

    pub(crate) fn no_answer(&self, error: &Error) -> Remark {
        let topic = if error.code == Code::NotFound { RemarkCode::HostAbsent } else { RemarkCode::NoAnswer };
        Remark::of_error(RemarkSeverity::Warning, topic, error)
    }

    /// `is_wanted` tells whether the lock gives this host the skill.
    pub(super) fn missing(&self, is_wanted: bool) -> Remark {
        let (cause, fix) = match is_wanted {
            true => (
                "it is not where it should be",
                format!("{} shows why, and {} puts it back", self.command("status"), self.command("sync")),
            ),
            false => ("it is not installed for this host", format!("add it again with `-a {}`", self.host)),
        };
        Remark::new(RemarkSeverity::Failure, RemarkCode::Missing, cause).fix(fix)
    }

    pub(super) fn not_uploaded(&self) -> Remark {
        Remark::new(RemarkSeverity::Note, RemarkCode::NotUploaded, "it was not uploaded from here")
            .fix(format!("with the key set, {} uploads it", self.command("sync")))
    }

    /// For a target that no probe reaches.
    pub(super) fn out_of_reach(&self, target: Target, name: &SkillName, is_confirmed: bool) -> Remark {
        let note = |code, cause: &str| Remark::new(RemarkSeverity::Note, code, cause);
        match target {
            Target::Api(_) => {
                note(RemarkCode::NeedsLive, "the API was not asked").fix("`--live` asks whether it still has the skill")
            }
            Target::ChatEndpoint => note(RemarkCode::NeedsLive, "no endpoint was asked")
                .fix("`--live --base-url URL --model MODEL` tries one"),
            _ if is_confirmed => {
                note(RemarkCode::UserStated, "there is only your word for it, since Skillhold cannot look there")
            }
            _ => note(RemarkCode::Pending, "you have not said that you uploaded or pasted it")
                .fix(format!("once you have, run {}", self.command(&format!("confirm {name} -a {}", self.host)))),
        }
    }

    /// For a miss of the skill whose real folders are `copies`.
    pub(crate) fn remark(&self, miss: &LoadProblem, inspection: &HostInspection, copies: &[PathBuf]) -> Remark {
        let (LoadProblem::Shadowed(origin) | LoadProblem::Ambiguous(origin)) = miss else { return self.text(miss) };
        let host = self.host.name();
        let host_skills = &inspection.host_skills;
        let (other, fix) = match origin {
            SkillOrigin::BuiltIn => {
                ("its own skill of that name".to_owned(), "install yours under another name with `add --as NAME`")
            }
            SkillOrigin::Folder(real) => {
                let theirs = host_skills.at(real);
                let ours = copies.iter().find_map(|copy| host_skills.at(copy));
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
            (LoadProblem::Shadowed(_), _) => format!("{host} loads {other}, which shadows this one"),
            (_, Agent::Codex) => format!("{host} also has {other}, and loads neither when asked by name"),
            _ => format!("{host} also has {other}, and which of the two it loads varies"),
        };
        Remark::new(RemarkSeverity::Failure, RemarkCode::Shadowed, cause).fix(fix)
    }

    /// For a miss that concerns no other skill.
    pub(super) fn text(&self, miss: &LoadProblem) -> Remark {
        let host = self.host.name();
        let agent = agent_of(self.host);
        let severity = match miss {
            LoadProblem::Dormant | LoadProblem::Manual => RemarkSeverity::Note,
            _ if miss.is_failure() => RemarkSeverity::Failure,
            _ => RemarkSeverity::Warning,
        };
        let remark = |code, cause: String| Remark::new(severity, code, format!("{host} {cause}"));
        let quoting = |said: &Option<String>| {
            said.as_ref().map(|said| format!(": {}", said.replace('\n', " "))).unwrap_or_default()
        };
        let make_room = format!("make room with {}", self.command("route NAME"));
        match miss {
            LoadProblem::Unread | LoadProblem::Shadowed(_) | LoadProblem::Ambiguous(_) => self.missing(true),
            LoadProblem::Dropped { said, repair } => {
                let fault =
                    repair.as_ref().map(|repair| format!("; an install would have {repair}")).unwrap_or_default();
                let said = if said.is_some() { quoting(said) } else { ", and gives no reason".to_owned() };
                remark(RemarkCode::Dropped, format!("drops it{said}{fault}")).fix(format!(
                    "fix its SKILL.md; if an edit broke it, {} brings back the installed one",
                    self.command("restore NAME")
                ))
            }
            LoadProblem::Disabled => remark(RemarkCode::Disabled, "has it switched off".into()).fix(switch_on(agent)),
            LoadProblem::Dormant => {
                remark(RemarkCode::Dormant, "offers it only once a file that its `paths` match is in use".into())
            }
            LoadProblem::Manual => {
                remark(RemarkCode::Manual, "hides it from the model, as the skill asks, so only you can call it".into())
            }
            LoadProblem::Unanswered { said } => {
                remark(RemarkCode::Unanswered, format!("has it, and did not hand it over{}", quoting(said))).fix(
                    match said {
                        Some(said) if said.contains("ripgrep") => "install ripgrep, which the host's skill tool needs",
                        None if agent == Some(Agent::Codex) => {
                            "`$NAME` reaches only a name of a-z, digits, `-` and `_` that is no common variable"
                        }
                        _ => "call it by name in the host, and see what happens",
                    },
                )
            }
            LoadProblem::Unadvertised => {
                remark(RemarkCode::NotAdvertised, "does not tell the model of it".into()).fix(make_room)
            }
            LoadProblem::NameOnly => remark(
                RemarkCode::NameOnly,
                "sends the model its name, and drops its description".into(),
            )
            .fix(match agent {
                Some(Agent::Claude) => {
                    format!("raise `skillListingBudgetFraction` in ~/.claude/settings.json, or {make_room}")
                }
                Some(Agent::Codex) => {
                    "set `omit_skill_descriptions = false` under `[features]` in ~/.codex/config.toml".to_owned()
                }
                _ => make_room,
            }),
            LoadProblem::DescriptionCut { sent } => {
                let cause = format!("cuts its description to about {} characters", sent.next_multiple_of(10));
                remark(RemarkCode::DescriptionCut, cause).fix("put what triggers it first, or shorten the description")
            }
            LoadProblem::DescriptionAltered => {
                remark(RemarkCode::DescriptionAltered, "sends another description than the skill has".into())
                    .fix("put the description in double quotes, so that every parser reads the same")
            }
            LoadProblem::Body(body) if body.grade == Delivered::Cut => {
                remark(RemarkCode::BodyCut, format!("cuts its body: {} of {} lines arrive", body.arrived, body.lines))
                    .fix("move the detail into files that the body refers to")
            }
            LoadProblem::Body(body) => {
                let fix = "hosts fill in `$ARGUMENTS`, `$1` and commands, or drop comments; \
                            reword the line if that is not meant";
                remark(RemarkCode::BodyAltered, format!("alters its body, first at line {} of it", body.first_lost))
                    .fix(fix)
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
