//! Capabilities as the router tells of them, and where a name leads once its capability is retired.

use std::collections::{BTreeSet, VecDeque};

use serde::Serialize;
use skillhold_model::capability::{
    Capability, CapabilityId, CapabilityStatus, Importance, SourceEvidence, lookup_form,
};
use skillhold_model::envelope::Provenance;
use skillhold_model::text::some_of;
use skillhold_model::{RelPath, Result, SkillName, err};
use skillhold_route::{IndexedCapability, IndexedSkill};

use super::Router;
use super::naming::{TypedName, check_plugin, find_skill};

/// What an answer says of a capability, besides what it says of any skill.
#[derive(Debug, Serialize)]
pub struct CapabilityInfo {
    pub capability_id: CapabilityId,
    /// 0 where the skill does not say.
    pub revision: u64,
    pub title: String,
    pub importance: Importance,
    pub bundle_id: String,
    /// The installed skill that has it, and its card there.
    pub skill: SkillName,
    pub card: Option<RelPath>,
    /// By names that `show` takes. Those that are not installed are left out.
    pub also_read: Vec<SkillName>,
}

/// One of the capabilities that another has become.
#[derive(Debug, Serialize)]
pub struct SplitPart {
    pub name: SkillName,
    pub description: String,
    #[serde(flatten)]
    pub capability: Option<CapabilityInfo>,
}

/// The way from a name to what can be read.
#[derive(Debug)]
pub(super) struct Resolution {
    pub asked: SkillName,
    /// Each with its layer.
    pub ends: Vec<(usize, IndexedSkill)>,
    /// 1 for a skill or a capability that has the name itself.
    pub hops: usize,
    /// Whether every successor on the way is installed.
    pub is_whole: bool,
}

/// The sources that the capability of `card` rests on.
pub(super) fn evidence_of(card: &IndexedSkill) -> Vec<Provenance> {
    let Some(IndexedCapability { capability, .. }) = card.topic.as_deref() else { return Vec::new() };
    let cited = |SourceEvidence { source_id, version_id, location, chunk_ids }: &SourceEvidence| {
        let ids = version_id.iter().chain(location).chain(chunk_ids).cloned();
        Provenance::new(source_id, capability.id.to_string(), ids)
    };
    capability.source_evidence.iter().map(cited).collect()
}

fn capability(card: &IndexedSkill) -> Option<&Capability> {
    card.topic.as_ref().map(|topic| &topic.capability)
}

pub(super) fn describe_capability(router: &Router<'_>, card: &IndexedSkill) -> Result<Option<CapabilityInfo>> {
    let Some(IndexedCapability { bundle_id, capability, file, .. }) = card.topic.as_deref() else {
        return Ok(None);
    };
    let mut also_read = Vec::new();
    for slug in capability.also_read.iter().filter_map(|slug| lookup_form(slug)) {
        let is_kin = |other: &IndexedCapability| other.bundle_id == *bundle_id && other.capability.is_active();
        let namesakes = router.ranker.capabilities(&slug)?;
        let kin = namesakes.into_iter().find(|(_, other)| other.topic.as_deref().is_some_and(is_kin));
        also_read.extend(kin.map(|(_, other)| router.ranker.handle(&other)).transpose()?);
    }
    let Capability { id: capability_id, revision, title, importance, .. } = capability.clone();
    Ok(Some(CapabilityInfo {
        capability_id,
        revision,
        title,
        importance,
        bundle_id: bundle_id.clone(),
        skill: card.entry.name.clone(),
        card: file.clone(),
        also_read,
    }))
}

pub(super) fn split_part(router: &Router<'_>, card: &IndexedSkill) -> Result<SplitPart> {
    Ok(SplitPart {
        name: router.ranker.handle(card)?,
        description: card.description.clone(),
        capability: describe_capability(router, card)?,
    })
}

/// A skill of that name comes first, then a capability, then whatever supersedes it.
pub(super) fn resolve_name(router: &Router<'_>, name: &str) -> Result<Resolution> {
    let typed = TypedName::parse(name)?;
    let own = typed.own.clone();
    if let Some(skill) = find_skill(router, &typed)? {
        return Ok(Resolution { asked: own, ends: vec![skill], hops: 1, is_whole: true });
    }
    let mut starts = router.ranker.capabilities(&own)?;
    starts.dedup_by(|(_, a), (_, b)| capability(a).map(|one| &one.id) == capability(b).map(|one| &one.id));
    if starts.len() > 1 {
        let ids = some_of(starts.iter().filter_map(|(_, card)| Some(&capability(card)?.id)), 5);
        return Err(
            err!(NameTie, "several capabilities are called `{own}`").hint(format!("ask for one by its id: {ids}"))
        );
    }
    let (hops, starts) = if starts.is_empty() { (2, router.ranker.successors(&own)?) } else { (1, starts) };
    starts.iter().try_for_each(|(layer, card)| check_plugin(router, &typed, *layer, card))?;
    let is_known = !starts.is_empty();
    let mut trail = Resolution { asked: own, ends: Vec::new(), hops, is_whole: true };
    let mut pending = VecDeque::from_iter(starts.into_iter().map(|start| (hops, start)));
    let mut seen = BTreeSet::new();
    while let Some((hops, (layer, card))) = pending.pop_front() {
        let Some(own) = capability(&card).filter(|own| seen.insert(own.id.clone())) else { continue };
        let mut next = Vec::new();
        for name in own.became().iter().filter_map(|name| lookup_form(name)) {
            let found = router.ranker.capabilities(&name)?.into_iter().next();
            trail.is_whole &= found.is_some();
            next.extend(found);
        }
        if own.status == CapabilityStatus::Deprecated {
            next = router.ranker.successors(&SkillName::from_words(own.id.as_str())?)?;
        }
        if next.is_empty() && card.topic.as_ref().is_some_and(|topic| topic.file.is_some()) {
            trail.hops = hops;
            trail.ends.push((layer, card));
        }
        pending.extend(next.into_iter().map(|next| (hops + 1, next)));
    }
    // A part that is deprecated is not offered beside one that is not.
    let is_active = |(_, card): &(usize, IndexedSkill)| capability(card).is_some_and(Capability::is_active);
    if trail.ends.iter().any(is_active) {
        trail.ends.retain(is_active);
    }
    if is_known && trail.ends.is_empty() {
        return Err(err!(NotFound, "`{}` leads to no card that is installed", trail.asked)
            .hint("add the bundle's router, which has every card"));
    }
    Ok(trail)
}
