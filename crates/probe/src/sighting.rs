//! What an inspection shows of one skill: discovered, advertised and delivered, each apart.

use std::path::PathBuf;

use skillhold_model::Repair;

use crate::fidelity::{self, Fidelity};
use crate::inspection::{Heard, is_assent};
use crate::{Advertised, Agent, Delivered, Inspection, Shelved};

/// Where a skill that a host names comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    /// A real folder, with every link followed.
    Folder(PathBuf),
    BuiltIn,
}

impl Origin {
    fn is_among(&self, folders: &[PathBuf]) -> bool {
        matches!(self, Self::Folder(folder) if folders.contains(folder))
    }
}

/// One way in which a skill does not reach the model as it is.
#[derive(Debug, Clone)]
pub enum Miss {
    /// It is in no folder that the host reads.
    Unread,
    /// The host passed it over. `said` is its reason, and `repair` what our parser had to mend.
    Dropped {
        said: Option<String>,
        repair: Option<Repair>,
    },
    Disabled,
    Shadowed(Origin),
    /// The host has a namesake too, and loads neither of them or either.
    Ambiguous(Origin),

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

impl Miss {
    /// Whether it shows that the host does not load our copy.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Unread | Self::Dropped { .. } | Self::Disabled | Self::Shadowed(_) | Self::Ambiguous(_))
    }
}

/// A `None` is what was not found out.
#[derive(Debug, Clone, Default)]
pub struct Sighting {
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
    pub misses: Vec<Miss>,
}

impl Sighting {
    fn fail(self, miss: Miss) -> Self {
        let ours = matches!(miss, Miss::Shadowed(_)).then_some(false);
        let advertised = self.advertised.or(Some(Advertised::Absent));
        Self { advertised, delivered: Some(Delivered::Absent), ours, misses: vec![miss], ..self }
    }
}

impl Inspection {
    /// What became of the skill whose real folders are `copies`. With `asked`, its body was asked for.
    pub fn sight(&self, copies: &[PathBuf], asked: bool) -> Sighting {
        let Some(skill) = copies.iter().find_map(|copy| self.shelf.at(copy)) else {
            return Sighting::default().fail(Miss::Unread);
        };
        let name = self.name_of(skill).to_lowercase();
        let [listed, advertised] =
            [&self.listed, &self.advertised].map(|all| all.get(&name).map_or(&[][..], Vec::as_slice));
        let delivered = self.delivered.get(&name);
        let said = self.refusals.get(&name).filter(|said| !is_assent(said)).cloned();
        let is_ours = |origin: &Origin| origin.is_among(copies);
        let discovered = !listed.is_empty() || !advertised.is_empty() || delivered.is_some();
        let sighting = Sighting { name: name.clone(), discovered, listed: !listed.is_empty(), ..Sighting::default() };

        // The nearer to the model, the more a path counts.
        let all = || delivered.into_iter().chain(advertised).chain(listed.iter().filter(|one| one.enabled));
        let origins: Vec<&Origin> = all().filter_map(|heard| heard.origin.as_ref()).collect();
        let own = |heard: &&Heard| heard.origin.as_ref().is_none_or(is_ours);
        let is_off =
            |said: &String| ["disabled for", "permission", "a rule", "denied"].iter().any(|word| said.contains(word));
        if let Some(said) = self.faults.get(&skill.real) {
            return Sighting { discovered: false, listed: false, ..sighting }.fail(dropped(skill, Some(said.clone())));
        }
        if listed.iter().filter(own).any(|one| !one.enabled)
            || (delivered.is_none() && said.as_ref().is_some_and(is_off))
        {
            let advertised = advertised.iter().find(own).map(|heard| grade(skill, heard).0);
            return Sighting { advertised, ..sighting }.fail(Miss::Disabled);
        }
        if let Some(rival) = self.unsettled_rival(&name, copies, &origins) {
            let advertised = advertised.iter().map(|heard| grade(skill, heard).0).min();
            return Sighting { advertised, ..sighting }.fail(Miss::Ambiguous(rival));
        }
        if let Some(other) = origins.first().filter(|origin| !is_ours(origin)) {
            return sighting.fail(Miss::Shadowed((*other).clone()));
        }
        let has = |key: &str| skill.file.as_ref().is_ok_and(|file| file.keys.iter().any(|own| own == key));
        if !discovered && self.agent == Agent::Claude && has("paths") {
            return Sighting { advertised: Some(Advertised::Absent), misses: vec![Miss::Dormant], ..sighting };
        }
        if !discovered && self.agent == Agent::Claude && skill.is_manual() && has("user-invocable") {
            // Nobody may call it, so no list has it.
            let misses = vec![Miss::Unanswered { said: None }];
            return Sighting { advertised: Some(Advertised::Absent), misses, ..sighting };
        }
        if !discovered {
            return sighting.fail(dropped(skill, None));
        }
        let taken = origins
            .iter()
            .find_map(|origin| if let Origin::Folder(real) = origin { self.shelf.at(real) } else { None });
        let sighting = Sighting { ours: origins.first().map(|_| true), ..sighting };
        grade_texts(sighting, taken.unwrap_or(skill), advertised.first(), asked.then_some(delivered), said)
    }

    /// A namesake that the host neither prefers to ours nor passes over.
    fn unsettled_rival(&self, name: &str, copies: &[PathBuf], origins: &[&Origin]) -> Option<Origin> {
        let is_ours = |origin: &Origin| origin.is_among(copies);
        match self.agent {
            Agent::Codex if origins.iter().any(|origin| is_ours(origin)) && !self.delivered.contains_key(name) => {
                origins.iter().find(|origin| !is_ours(origin)).map(|origin| (*origin).clone())
            }
            // Its winner varies between runs, so one run that took ours proves nothing.
            Agent::OpenCode => {
                let is_rival = |other: &&Shelved| other.file.is_ok() && !copies.contains(&other.real);
                self.shelf.named(name).find(is_rival).map(|other| Origin::Folder(other.real.clone()))
            }
            _ => None,
        }
    }
}

fn dropped(skill: &Shelved, said: Option<String>) -> Miss {
    let repair = skill.file.as_ref().ok().and_then(|file| file.repairs.first().cloned());
    Miss::Dropped { said: said.or_else(|| Some(skill.file.as_ref().err()?.to_string())), repair }
}

fn grade(skill: &Shelved, heard: &Heard) -> (Advertised, usize) {
    skill.file.as_ref().map_or((Advertised::Altered, 0), |file| fidelity::description(&file.description, &heard.text))
}

/// Grades what was sent of a skill that the host has. `delivered` is `None` if it was not asked for.
fn grade_texts(
    mut sighting: Sighting,
    skill: &Shelved,
    advertised: Option<&Heard>,
    delivered: Option<Option<&Heard>>,
    said: Option<String>,
) -> Sighting {
    let file = skill.file.as_ref().ok();
    let policy = || fs_err::read_to_string(skill.real.join("agents/openai.yaml")).unwrap_or_default();
    let is_manual =
        advertised.is_none() && (skill.is_manual() || policy().contains("allow_implicit_invocation: false"));
    match delivered {
        Some(Some(heard)) => {
            let body = file.map(|file| fidelity::body(&file.body, &heard.text));
            // What we cannot parse, we cannot compare.
            sighting.delivered = Some(body.map_or(Delivered::Altered, |body| body.grade));
            sighting.misses.extend(body.filter(|body| body.grade != Delivered::Whole).map(Miss::Body));
        }
        Some(None) if !is_manual => sighting.misses.push(Miss::Unanswered { said }),
        _ => {}
    }
    let (grade, sent) = advertised.map_or((Advertised::Absent, 0), |heard| grade(skill, heard));
    sighting.advertised = Some(grade);
    sighting.misses.extend(match grade {
        Advertised::Whole => None,
        Advertised::Cut => Some(Miss::DescriptionCut { sent }),
        Advertised::Altered => Some(Miss::DescriptionAltered),
        Advertised::NameOnly => Some(Miss::NameOnly),
        Advertised::Absent if is_manual => Some(Miss::Manual),
        Advertised::Absent => Some(Miss::Unadvertised),
    });
    sighting
}
