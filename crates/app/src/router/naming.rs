//! Names as they are typed. Skills that come from a plugin refer to each other as `PLUGIN:NAME`.

use skillhold_install::{LockEntry, read_lock};
use skillhold_model::{Code, Result, SkillName, err, limits};
use skillhold_route::IndexedSkill;

use super::Router;

#[derive(Debug)]
pub(super) struct TypedName {
    /// All of it, since a skill's own name may have had a colon.
    whole: SkillName,
    plugin: Option<SkillName>,
    /// What follows the plugin.
    pub own: SkillName,
}

impl TypedName {
    pub(super) fn parse(text: &str) -> Result<Self> {
        limits::REQUEST_BYTES.check(text.len(), "the name")?;
        let parse = |name| SkillName::from_words(name).map_err(|error| error.recode(Code::Usage));
        let (plugin, own) = text.rsplit_once(':').unwrap_or(("", text));
        Ok(Self { whole: parse(text)?, plugin: parse(plugin).ok(), own: parse(own)? })
    }
}

pub(super) fn find_skill(router: &Router<'_>, name: &TypedName) -> Result<Option<(usize, IndexedSkill)>> {
    if let Some(found) = router.ranker.card(&name.whole)? {
        return Ok(Some(found));
    }
    let found = router.ranker.card(&name.own)?;
    found.iter().try_for_each(|(layer, card)| check_plugin(router, name, *layer, card))?;
    Ok(found)
}

/// Refuses `card` as the answer to `PLUGIN:NAME`, unless its source, its folder there or its bundle has the
/// plugin's name. Many plugins have a skill of one name.
pub(super) fn check_plugin(router: &Router<'_>, name: &TypedName, layer: usize, card: &IndexedSkill) -> Result<()> {
    let Some(plugin) = &name.plugin else { return Ok(()) };
    let names_it = |text: &str| {
        let mut words = text.split(['/', '\\', ':', '#', '@']).map(|word| word.trim_end_matches(".git"));
        words.any(|word| SkillName::from_words(word).as_ref() == Ok(plugin))
    };
    let entry = &card.entry;
    let is_of_bundle = card.topic.as_ref().is_some_and(|topic| names_it(&topic.bundle_id));
    if entry.name == *plugin
        || is_of_bundle
        || names_it(&entry.source)
        || names_it(&place_in_source(router, layer, card)?)
    {
        return Ok(());
    }
    let own = &name.own;
    let source = &entry.source;
    let error = err!(NotFound, "no skill `{own}` is known to be from the plugin `{plugin}`");
    Err(error.hint(format!("the `{own}` that is installed is from {source}; if you mean that, ask for `{own}`")))
}

/// Its folder there, and the name of the plugin around it if that is known.
fn place_in_source(router: &Router<'_>, layer: usize, card: &IndexedSkill) -> Result<String> {
    let Some(scope_index) = router.scope_indexes.get(layer) else { return Ok(String::new()) };
    let Some(LockEntry { pin, .. }) = read_lock(&scope_index.scope)?.remove(&card.entry.name) else {
        return Ok(String::new());
    };
    let plugin = pin.references.as_ref().and_then(|references| references.plugin.as_ref());
    Ok(format!("{}/{}", pin.path, plugin.map_or("", SkillName::as_str)))
}
