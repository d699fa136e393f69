//! What an inspection shows of one skill: discovered, advertised and delivered, each apart.

use std::path::PathBuf;

use skillhold_model::Repair;

use crate::fidelity::{self, Fidelity};
use crate::inspection::{ReportedSkill, is_acknowledgement};
use crate::{Advertised, Agent, Delivered, HostInspection, HostSkill, SkillOrigin};

/// One way in which a skill does not reach the model as it is.
#[derive(Debug, Clone)]
pub enum LoadProblem {
    /// It is in no folder that the host reads.
    Unread,
    /// The host passed it over. `said` is its reason, and `repair` what our parser had to fix.
    Dropped {
        said: Option<String>,
        repair: Option<Repair>,
    },
    Disabled,
    Shadowed(SkillOrigin),
    /// The host has a namesake too, and loads neither of them or either.
    Ambiguous(SkillOrigin),

    /// It waits for a file that its `paths` match.
    Dormant,
    /// Only a person may call it.
    Manual,
    /// The host did not hand it over, for a reason that says nothing of the skill.
    Unanswered {
        said: Option<String>,
    },

    Unadvertised,
    NameOnly,
    /// Only `sent` characters of it arrive.
    DescriptionCut {
        sent: usize,
    },
    DescriptionAltered,
    Body(Fidelity),
}

impl LoadProblem {
    /// Whether it shows that the host does not load our copy.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Unread | Self::Dropped { .. } | Self::Disabled | Self::Shadowed(_) | Self::Ambiguous(_))
    }
}

/// A `None` is what was not found out.
#[derive(Debug, Clone, Default)]
pub struct LoadResult {
    /// What the host calls it.
    pub name: String,
    /// Whether the host names a skill of this name, ours or not.
    pub discovered: bool,
    /// Whether its own listing does.
    pub listed: bool,
    pub advertised: Option<Advertised>,
    pub delivered: Option<Delivered>,
    /// Whether the copy that the host took is ours.
    pub ours: Option<bool>,
    /// The gravest first.
    pub misses: Vec<LoadProblem>,
}

impl LoadResult {
    fn fail(self, miss: LoadProblem) -> Self {
        let ours = matches!(miss, LoadProblem::Shadowed(_)).then_some(false);
        let advertised = self.advertised.or(Some(Advertised::Absent));
        Self { advertised, delivered: Some(Delivered::Absent), ours, misses: vec![miss], ..self }
    }
}

impl HostInspection {
    /// What became of the skill whose real folders are `copies`. With `asked`, its body was asked for.
    pub fn load_result_of(&self, copies: &[PathBuf], asked: bool) -> LoadResult {
        let Some(skill) = copies.iter().find_map(|copy| self.host_skills.at(copy)) else {
            return LoadResult::default().fail(LoadProblem::Unread);
        };
        let name = self.name_of(skill).to_lowercase();
        let [listed, advertised] =
            [&self.seen.listed, &self.seen.advertised].map(|all| all.get(&name).map_or(&[][..], Vec::as_slice));
        let delivered = self.seen.delivered.get(&name);
        let said = self.seen.refusals.get(&name).filter(|said| !is_acknowledgement(said)).cloned();
        let is_ours = |origin: &SkillOrigin| origin.folder().is_some_and(|folder| copies.contains(folder));
        let discovered = !listed.is_empty() || !advertised.is_empty() || delivered.is_some();
        let result = LoadResult { name: name.clone(), discovered, listed: !listed.is_empty(), ..LoadResult::default() };

        // The nearer to the model, the more a path counts.
        let all = || delivered.into_iter().chain(advertised).chain(listed.iter().filter(|one| one.enabled));
        let origins: Vec<&SkillOrigin> = all().filter_map(|reported| reported.origin.as_ref()).collect();
        let own = |reported: &&ReportedSkill| reported.origin.as_ref().is_none_or(is_ours);
        let is_off =
            |said: &String| ["disabled for", "permission", "a rule", "denied"].iter().any(|word| said.contains(word));
        if let Some(said) = self.seen.faults.get(&skill.real) {
            return LoadResult { discovered: false, listed: false, ..result }.fail(dropped(skill, Some(said.clone())));
        }
        if listed.iter().filter(own).any(|one| !one.enabled)
            || (delivered.is_none() && said.as_ref().is_some_and(is_off))
        {
            let advertised = advertised.iter().find(own).map(|reported| grade(skill, reported).0);
            return LoadResult { advertised, ..result }.fail(LoadProblem::Disabled);
        }
        if let Some(rival) = self.unsettled_rival(&name, copies, &origins) {
            let advertised = advertised.iter().map(|reported| grade(skill, reported).0).min();
            return LoadResult { advertised, ..result }.fail(LoadProblem::Ambiguous(rival));
        }
        if let Some(other) = origins.first().filter(|origin| !is_ours(origin)) {
            return result.fail(LoadProblem::Shadowed((*other).clone()));
        }
        let has = |key: &str| skill.file.as_ref().is_ok_and(|file| file.keys.iter().any(|own| own == key));
        let unadvertised =
            |miss| LoadResult { advertised: Some(Advertised::Absent), misses: vec![miss], ..result.clone() };
        if !discovered && self.agent == Agent::Claude && has("paths") {
            return unadvertised(LoadProblem::Dormant);
        }
        if !discovered && self.agent == Agent::Claude && skill.is_manual() && has("user-invocable") {
            // Nobody may call it, so no list has it.
            return unadvertised(LoadProblem::Unanswered { said: None });
        }
        if !discovered {
            return result.fail(dropped(skill, None));
        }
        let taken = origins.iter().find_map(|origin| self.host_skills.at(origin.folder()?));
        let result = LoadResult { ours: origins.first().map(|_| true), ..result };
        grade_texts(result, taken.unwrap_or(skill), advertised.first(), asked.then_some(delivered), said)
    }

    /// A namesake that the host neither prefers to ours nor passes over.
    fn unsettled_rival(&self, name: &str, copies: &[PathBuf], origins: &[&SkillOrigin]) -> Option<SkillOrigin> {
        let is_ours = |origin: &SkillOrigin| origin.folder().is_some_and(|folder| copies.contains(folder));
        match self.agent {
            Agent::Codex if origins.iter().any(|origin| is_ours(origin)) && !self.seen.delivered.contains_key(name) => {
                origins.iter().find(|origin| !is_ours(origin)).map(|origin| (*origin).clone())
            }
            // Its winner varies between runs, so one run that took ours proves nothing.
            Agent::OpenCode => {
                let is_rival = |other: &&HostSkill| other.file.is_ok() && !copies.contains(&other.real);
                self.host_skills.named(name).find(is_rival).map(|other| SkillOrigin::Folder(other.real.clone()))
            }
            _ => None,
        }
    }
}

fn dropped(skill: &HostSkill, said: Option<String>) -> LoadProblem {
    let repair = skill.file.as_ref().ok().and_then(|file| file.repairs.first().cloned());
    LoadProblem::Dropped { said: said.or_else(|| Some(skill.file.as_ref().err()?.to_string())), repair }
}

fn grade(skill: &HostSkill, reported: &ReportedSkill) -> (Advertised, usize) {
    let Ok(file) = &skill.file else { return (Advertised::Altered, 0) };
    fidelity::description(&file.description, &reported.text)
}

/// Grades what was sent of a skill that the host has. `delivered` is `None` if it was not asked for.
fn grade_texts(
    mut result: LoadResult,
    skill: &HostSkill,
    advertised: Option<&ReportedSkill>,
    delivered: Option<Option<&ReportedSkill>>,
    said: Option<String>,
) -> LoadResult {
    let file = skill.file.as_ref().ok();
    let policy = || fs_err::read_to_string(skill.real.join("agents/openai.yaml")).unwrap_or_default();
    let is_manual =
        advertised.is_none() && (skill.is_manual() || policy().contains("allow_implicit_invocation: false"));
    match delivered {
        Some(Some(reported)) => {
            let body = file.map(|file| fidelity::body(&file.body, &reported.text));
            // What we cannot parse, we cannot compare.
            result.delivered = Some(body.map_or(Delivered::Altered, |body| body.grade));
            result.misses.extend(body.filter(|body| body.grade != Delivered::Whole).map(LoadProblem::Body));
        }
        Some(None) if !is_manual => result.misses.push(LoadProblem::Unanswered { said }),
        _ => {}
    }
    let (grade, sent) = advertised.map_or((Advertised::Absent, 0), |reported| grade(skill, reported));
    result.advertised = Some(grade);
    result.misses.extend(match grade {
        Advertised::Whole => None,
        Advertised::Cut => Some(LoadProblem::DescriptionCut { sent }),
        Advertised::Altered => Some(LoadProblem::DescriptionAltered),
        Advertised::NameOnly => Some(LoadProblem::NameOnly),
        Advertised::Absent if is_manual => Some(LoadProblem::Manual),
        Advertised::Absent => Some(LoadProblem::Unadvertised),
    });
    result
}
