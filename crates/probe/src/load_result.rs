//! What an inspection shows of one skill: discovered, advertised and delivered, each apart.

use std::path::PathBuf;

use skillhold_model::Repair;

use crate::fidelity::{self, Fidelity};
use crate::inspection::{ReportedSkill, is_assent};
use crate::{Advertised, Agent, Delivered, HostInspection, HostSkill};

/// Where a skill that a host names comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SkillOrigin {
    /// A real folder, with every link followed.
    Folder(PathBuf),
    BuiltIn,
}

impl SkillOrigin {
    fn is_among(&self, folders: &[PathBuf]) -> bool {
        matches!(self, Self::Folder(folder) if folders.contains(folder))
    }
}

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
            [&self.listed, &self.advertised].map(|all| all.get(&name).map_or(&[][..], Vec::as_slice));
        let delivered = self.delivered.get(&name);
        let said = self.refusals.get(&name).filter(|said| !is_assent(said)).cloned();
        let is_ours = |origin: &SkillOrigin| origin.is_among(copies);
        let discovered = !listed.is_empty() || !advertised.is_empty() || delivered.is_some();
        let load_result =
            LoadResult { name: name.clone(), discovered, listed: !listed.is_empty(), ..LoadResult::default() };

        // The nearer to the model, the more a path counts.
        let all = || delivered.into_iter().chain(advertised).chain(listed.iter().filter(|one| one.enabled));
        let origins: Vec<&SkillOrigin> = all().filter_map(|heard| heard.origin.as_ref()).collect();
        let own = |heard: &&ReportedSkill| heard.origin.as_ref().is_none_or(is_ours);
        let is_off =
            |said: &String| ["disabled for", "permission", "a rule", "denied"].iter().any(|word| said.contains(word));
        if let Some(said) = self.faults.get(&skill.real) {
            return LoadResult { discovered: false, listed: false, ..load_result }
                .fail(dropped(skill, Some(said.clone())));
        }
        if listed.iter().filter(own).any(|one| !one.enabled)
            || (delivered.is_none() && said.as_ref().is_some_and(is_off))
        {
            let advertised = advertised.iter().find(own).map(|heard| grade(skill, heard).0);
            return LoadResult { advertised, ..load_result }.fail(LoadProblem::Disabled);
        }
        if let Some(rival) = self.unsettled_rival(&name, copies, &origins) {
            let advertised = advertised.iter().map(|heard| grade(skill, heard).0).min();
            return LoadResult { advertised, ..load_result }.fail(LoadProblem::Ambiguous(rival));
        }
        if let Some(other) = origins.first().filter(|origin| !is_ours(origin)) {
            return load_result.fail(LoadProblem::Shadowed((*other).clone()));
        }
        let has = |key: &str| skill.file.as_ref().is_ok_and(|file| file.keys.iter().any(|own| own == key));
        if !discovered && self.agent == Agent::Claude && has("paths") {
            return LoadResult {
                advertised: Some(Advertised::Absent),
                misses: vec![LoadProblem::Dormant],
                ..load_result
            };
        }
        if !discovered && self.agent == Agent::Claude && skill.is_manual() && has("user-invocable") {
            // Nobody may call it, so no list has it.
            let misses = vec![LoadProblem::Unanswered { said: None }];
            return LoadResult { advertised: Some(Advertised::Absent), misses, ..load_result };
        }
        if !discovered {
            return load_result.fail(dropped(skill, None));
        }
        let taken = origins
            .iter()
            .find_map(|origin| if let SkillOrigin::Folder(real) = origin { self.host_skills.at(real) } else { None });
        let load_result = LoadResult { ours: origins.first().map(|_| true), ..load_result };
        grade_texts(load_result, taken.unwrap_or(skill), advertised.first(), asked.then_some(delivered), said)
    }

    /// A namesake that the host neither prefers to ours nor passes over.
    fn unsettled_rival(&self, name: &str, copies: &[PathBuf], origins: &[&SkillOrigin]) -> Option<SkillOrigin> {
        let is_ours = |origin: &SkillOrigin| origin.is_among(copies);
        match self.agent {
            Agent::Codex if origins.iter().any(|origin| is_ours(origin)) && !self.delivered.contains_key(name) => {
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

fn grade(skill: &HostSkill, heard: &ReportedSkill) -> (Advertised, usize) {
    skill.file.as_ref().map_or((Advertised::Altered, 0), |file| fidelity::description(&file.description, &heard.text))
}

/// Grades what was sent of a skill that the host has. `delivered` is `None` if it was not asked for.
fn grade_texts(
    mut load_result: LoadResult,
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
        Some(Some(heard)) => {
            let body = file.map(|file| fidelity::body(&file.body, &heard.text));
            // What we cannot parse, we cannot compare.
            load_result.delivered = Some(body.map_or(Delivered::Altered, |body| body.grade));
            load_result.misses.extend(body.filter(|body| body.grade != Delivered::Whole).map(LoadProblem::Body));
        }
        Some(None) if !is_manual => load_result.misses.push(LoadProblem::Unanswered { said }),
        _ => {}
    }
    let (grade, sent) = advertised.map_or((Advertised::Absent, 0), |heard| grade(skill, heard));
    load_result.advertised = Some(grade);
    load_result.misses.extend(match grade {
        Advertised::Whole => None,
        Advertised::Cut => Some(LoadProblem::DescriptionCut { sent }),
        Advertised::Altered => Some(LoadProblem::DescriptionAltered),
        Advertised::NameOnly => Some(LoadProblem::NameOnly),
        Advertised::Absent if is_manual => Some(LoadProblem::Manual),
        Advertised::Absent => Some(LoadProblem::Unadvertised),
    });
    load_result
}
