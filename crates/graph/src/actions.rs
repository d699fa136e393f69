//! What to do about a chain, most pressing first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use skillhold_model::Result;

use crate::catalogue_data::Advice;
use crate::chain::Chain;
use crate::cpe::compare;
use crate::systems::FoundFlaws;
use crate::{Graph, GraphId, IdKind, Malware, MalwareExtent, QuerySubject};

/// D3FEND's tactics that stop an attack come before those that follow one.
const TACTICS: [&str; 3] = ["Harden", "Isolate", "Detect"];
const MOST_COUNTERMEASURES: usize = 3;
const MOST_REMOVALS: usize = 3;

/// Whose advice an action is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionSource {
    Advisory,
    Kev,
    Cwe,
    Attack,
    D3fend,
}

#[derive(Debug, Clone, Serialize)]
pub struct RiskAction {
    pub by: ActionSource,
    pub id: Option<GraphId>,
    pub text: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub inherited: bool,
}

/// A fix comes before all else, and then what is being exploited.
pub(crate) fn fixes(subject: &QuerySubject, found: &FoundFlaws) -> Vec<RiskAction> {
    let action = |by, id: Option<&GraphId>, text| RiskAction { by, id: id.cloned(), text, inherited: false };
    let mut actions = Vec::new();
    let mut packages = BTreeSet::new();
    for one in found.advisories.iter().filter(|one| one.malware && packages.insert(&one.package)).take(MOST_REMOVALS) {
        let is_fixed = found
            .advisories
            .iter()
            .any(|other| (&other.flaw, &other.package) == (&one.flaw, &one.package) && other.fixed.is_some());
        actions.push(action(ActionSource::Advisory, Some(&one.id), against_malware(one.malicious.as_ref(), is_fixed)));
    }
    let upgrade = |id, name: &str, version: &str| {
        action(ActionSource::Advisory, id, format!("Upgrade {name} to {version} or later."))
    };
    match subject {
        QuerySubject::Package(package) => {
            actions.extend(found.upgrade.as_ref().map(|version| upgrade(None, &package.name, version)))
        }
        QuerySubject::Platform(cpe) if cpe.has_version() => {
            let platforms = found.vulnerabilities.iter().flat_map(|one| &one.platforms);
            let ends = platforms.filter_map(|one| one.version_end_excluding.as_ref());
            actions.extend(ends.max_by(|a, b| compare(a, b)).map(|version| upgrade(None, cpe.product(), version)));
        }
        _ => {
            let mut seen = BTreeSet::new();
            for one in &found.advisories {
                let fixed = one.fixed.as_ref().filter(|_| seen.insert(&one.package));
                actions.extend(fixed.map(|version| upgrade(Some(&one.id), &one.package, version)));
            }
        }
    }
    let exploited = found.vulnerabilities.iter().filter_map(|one| Some((&one.id, one.kev.as_ref()?)));
    actions.extend(exploited.take(3).map(|(id, kev)| action(ActionSource::Kev, Some(id), kev.action.clone())));
    actions
}

/// Where there is a fix, the upgrade is an action of its own.
fn against_malware(malware: Option<&Malware>, is_fixed: bool) -> String {
    let secrets = |what: &str| format!("Change every secret that a machine which installed {what} could read.");
    match malware {
        None => format!("Remove it. {}", secrets("it")),
        Some(malware) if malware.extent == MalwareExtent::Package => format!("{}. {}", malware.advice(), secrets("it")),
        Some(malware) if is_fixed => secrets(&malware.named_releases()),
        Some(malware) => format!("{}. {}", malware.advice(), secrets(&malware.named_releases())),
    }
}

/// What its authors rate effective comes first, and what a programmer can do before what an operator can.
fn rank(advice: &Advice) -> (u8, bool) {
    let effect = match advice.effectiveness.as_deref() {
        Some("High") => 0,
        None => 1,
        Some("Moderate") => 2,
        Some(_) => 3,
    };
    (effect, !advice.phases.iter().any(|phase| phase == "Implementation" || phase == "Architecture and Design"))
}

impl Graph {
    /// The weaknesses' own mitigations, which most have and which fit best. Then, of ATT&CK's and D3FEND's, those
    /// that fit the chain's techniques best. At most `most` of each.
    pub(crate) fn defences(&self, chain: &Chain, most: usize) -> Result<Vec<RiskAction>> {
        let mut actions = self.own_advice(chain, most)?;
        for (by, kind) in [(ActionSource::Attack, IdKind::Mitigation), (ActionSource::D3fend, IdKind::Defence)] {
            actions.extend(self.countermeasures(chain, by, kind, most.min(MOST_COUNTERMEASURES))?);
        }
        Ok(actions)
    }

    /// Each weakness's best advice, then each one's second best, and so on.
    fn own_advice(&self, chain: &Chain, most: usize) -> Result<Vec<RiskAction>> {
        let mut weaknesses = Vec::new();
        for (id, inherited, _) in ranked(chain, IdKind::Weakness) {
            weaknesses.push((self.detail(id)?, id, inherited));
        }
        // Advice on "improper input validation" says less than advice on one kind of it.
        weaknesses.sort_by_key(|(detail, _, inherited)| {
            (*inherited, matches!(detail.abstraction.as_deref(), Some("Pillar" | "Class")))
        });
        let mut own = Vec::new();
        for (mut detail, id, inherited) in weaknesses {
            detail.advice.sort_by_key(rank);
            let action =
                |Advice { text, .. }| RiskAction { by: ActionSource::Cwe, id: Some(id.clone()), text, inherited };
            own.extend(detail.advice.into_iter().map(action).enumerate());
        }
        own.sort_by_key(|(turn, action)| (action.inherited, *turn));
        let mut seen = BTreeSet::new();
        let distinct = own.into_iter().map(|(_, action)| action).filter(|action| seen.insert(action.text.clone()));
        Ok(distinct.take(most).collect())
    }

    fn countermeasures(&self, chain: &Chain, by: ActionSource, kind: IdKind, most: usize) -> Result<Vec<RiskAction>> {
        let mut all = Vec::new();
        for (id, inherited, links) in ranked(chain, kind) {
            let detail = self.detail(id)?;
            let turn =
                TACTICS.iter().position(|tactic| detail.tactic.as_deref() == Some(tactic)).unwrap_or(TACTICS.len());
            // What helps against everything, such as training, says little about this chain.
            let fit = 1000 * links * links / detail.breadth.max(1);
            all.push(((inherited, turn, Reverse(fit)), id, detail.summary));
        }
        all.sort();
        let action = |((inherited, ..), id, summary): ((bool, usize, Reverse<usize>), &GraphId, String)| {
            let text = worded(self.name(id)?.unwrap_or_default(), &summary);
            Ok(RiskAction { by, id: Some(id.clone()), text, inherited })
        };
        all.into_iter().take(most).map(action).collect()
    }
}

/// The nodes of `kind`, each with whether it is inherited and how many links lead to it. Direct ones come first, and
/// then those with the most links.
fn ranked(chain: &Chain, kind: IdKind) -> Vec<(&GraphId, bool, usize)> {
    let mut links = BTreeMap::<&GraphId, usize>::new();
    chain.links.iter().filter(|link| link.to.kind() == kind).for_each(|link| *links.entry(&link.to).or_default() += 1);
    let nodes = chain.reached.iter().filter(|(id, _)| id.kind() == kind);
    let mut all = Vec::from_iter(nodes.map(|(id, is_direct)| (id, !is_direct, links.get(id).copied().unwrap_or(0))));
    all.sort_by_key(|(_, inherited, links)| (*inherited, Reverse(*links)));
    all
}

/// The first sentence of `summary`, under `name` unless it starts with that.
fn worded(name: String, summary: &str) -> String {
    match summary.split_inclusive(". ").next().unwrap_or_default().trim() {
        "" => name,
        first if first.to_lowercase().starts_with(&name.to_lowercase()) => first.to_owned(),
        first => format!("{name}: {first}"),
    }
}
