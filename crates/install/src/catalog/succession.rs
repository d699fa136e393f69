//! What has become of a skill that a bundle once had: renamed, merged, split or deprecated.

use std::collections::BTreeMap;
use std::sync::Arc;

use skillhold_model::capability::{BUNDLE_KEY, BundleManifest, Capability, ID_KEY, Lineage};
use skillhold_model::text::some_of;
use skillhold_model::{OrLog, SkillName};
use skillhold_store::Folder;

use crate::{Catalog, Package, Pin, skill_file};

/// The skills that take the place of one. A deprecated one has none.
pub type Successors = BTreeMap<SkillName, Package>;

/// What a source has done with a skill, by the names of its successors. It completes "its source …".
pub fn fate<'a>(successors: impl IntoIterator<Item = &'a SkillName>) -> String {
    match some_of(successors, 5) {
        names if names.is_empty() => "has deprecated it".into(),
        names => format!("now has it in {names}"),
    }
}

/// The compiled skills of a source.
pub(crate) struct Succession(Vec<CompiledSkill>);

struct CompiledSkill {
    name: SkillName,
    package: Package,
    manifest: BundleManifest,
}

impl CompiledSkill {
    fn read(name: &SkillName, package: Package) -> Option<Self> {
        let files = &package.installed;
        let manifest = BundleManifest::of(&skill_file(files).or_log()?, |path| files.bytes(path)).or_log()??;
        Some(Self { name: name.clone(), package, manifest })
    }

    /// Whether it has the card of every capability, and is not the skill of one.
    fn holds_all(&self) -> bool {
        self.manifest.own.is_none()
    }

    fn is_skill_of(&self, capability: &Capability) -> bool {
        self.manifest.own.as_ref() == Some(&capability.id)
    }
}

impl Succession {
    /// A skill that cannot be read is nobody's successor.
    pub(crate) fn of(catalog: &Arc<Catalog>) -> Self {
        let compiled = catalog.skills().filter(|skill| skill.bundle_id.is_some());
        let chosen = Vec::from_iter(compiled.map(|skill| (skill, &skill.name)));
        let packages = chosen.iter().zip(catalog.packages(&chosen).or_log().unwrap_or_default());
        Self(packages.filter_map(|((_, name), package)| CompiledSkill::read(name, package.or_log()?)).collect())
    }

    /// The successors of the skill called `name`, if a bundle here knows it. It is known best by the ids in its
    /// `installed` copy.
    pub(crate) fn successors(
        &self,
        name: &SkillName,
        installed: Option<&Folder>,
        pin: Option<&Pin>,
    ) -> Option<Successors> {
        let old = installed.and_then(|folder| skill_file(folder).ok());
        let [bundle, id] = [BUNDLE_KEY, ID_KEY].map(|key| old.as_ref()?.metadata(key));
        let is_kin = |member: &&CompiledSkill| bundle.is_none_or(|bundle| bundle == member.manifest.bundle_id);
        let mut family = Vec::from_iter(self.0.iter().filter(is_kin));
        // Of two shapes, the one that it had before.
        family.sort_by_key(|member| pin.is_none_or(|pin| pin.path.parent() != member.package.pin.path.parent()));

        let mut holders = family.iter().copied().filter(|member| member.holds_all());
        let successors = match (bundle, id) {
            // It held every card itself.
            (Some(_), None) => vec![holders.next()?],
            _ => holders.find_map(|holder| homes(id.unwrap_or(name.as_str()), holder, &family))?,
        };
        Some(successors.into_iter().map(|successor| (successor.name.clone(), successor.package.clone())).collect())
    }
}

/// For each capability that `name` leads to, its own skill in `family`, or else `holder`. `None` if `holder` does
/// not know the name.
fn homes<'a>(name: &str, holder: &'a CompiledSkill, family: &[&'a CompiledSkill]) -> Option<Vec<&'a CompiledSkill>> {
    let ends = Lineage::of(&holder.manifest.capabilities).resolve(name);
    let home = |end: &Capability| family.iter().copied().find(|member| member.is_skill_of(end)).unwrap_or(holder);
    (!ends.is_empty()).then(|| ends.into_iter().filter(|end| end.is_active()).map(home).collect())
}
