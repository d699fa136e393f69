//! Makes `also_read` and the links in cards name what the renamed and the retired have become.

use std::collections::BTreeSet;

use skillhold_model::capability::{Capability, Lineage};
use skillhold_model::{RelPath, Result};
use skillhold_store::File;

use super::draft::{Draft, extend};
use crate::bundle::card::{CardFile, sibling};
use crate::markdown::{MarkdownLink, spliced};

/// The capabilities that a step has renamed or retired, in the bundle as it is afterwards.
struct RenamedCapabilities<'a> {
    lineage: Lineage<'a>,
    places: BTreeSet<usize>,
}

impl Draft<'_> {
    pub(super) fn follow(&mut self) -> Result<()> {
        let all = self.all();
        let bundle = self.bundle;
        let has_moved = |(at, new): &(&usize, &Capability)| {
            bundle.capabilities.get(**at).is_some_and(|old| (&old.slug, old.status) != (&new.slug, new.status))
        };
        let places = self.changed.iter().filter(has_moved).map(|(at, _)| *at).collect();
        let moved = RenamedCapabilities { lineage: Lineage::of(&all), places };

        for (at, own) in all.iter().enumerate().filter(|(_, own)| own.is_active()) {
            let member = bundle.member(at);
            // The step itself may have moved or copied the card.
            let written = self.outcome.edits.get(own.card.as_str()).and_then(Option::as_ref);
            let written = written.map(|file| CardFile::in_leaf(&file.into())).transpose()?;
            let card = written.as_ref().or(member.and_then(|member| member.card));
            let relinked = card.and_then(|card| moved.relinked(own, card));

            let also_read = moved.also_read(at, own);
            let names_moved = own.also_read.iter().any(|name| moved.ends(name).is_some());
            let is_touched = names_moved || self.changed.contains_key(&at);
            if relinked.is_none() && (!is_touched || also_read == own.also_read) {
                continue;
            }
            if let Some(member) = member {
                self.edit(member);
            }
            self.changed.entry(at).and_modify(|own| own.also_read = also_read);
            if let Some(text) = relinked {
                self.outcome.edits.insert(RelPath::new(&own.card)?, Some(File::plain(text)));
            }
        }
        Ok(())
    }
}

impl RenamedCapabilities<'_> {
    /// The active capabilities that `name` now leads to, if it is one that has moved.
    fn ends(&self, name: &str) -> Option<Vec<&Capability>> {
        self.places.contains(&self.lineage.place(name)?).then(|| self.lineage.living(name).collect())
    }

    /// What `own`, at the place `at`, should list: each once, and never itself.
    fn also_read(&self, at: usize, own: &Capability) -> Vec<String> {
        let mut also_read = Vec::new();
        for name in &own.also_read {
            let mut names = match self.ends(name) {
                Some(ends) => ends.iter().map(|end| end.slug.to_string()).collect(),
                None => vec![name.clone()],
            };
            names.retain(|other| self.lineage.place(other) != Some(at));
            extend(&mut also_read, &names);
        }
        also_read
    }

    /// The text of the card of `own`, if any of its links must change.
    fn relinked(&self, own: &Capability, card: &CardFile) -> Option<String> {
        let edit = |link: &MarkdownLink| match self.ends(sibling(link)?)?.as_slice() {
            [only] if only.id != own.id => Some(link.redirect(card.text(), Some(&format!("{}.md", only.slug)))),
            // The old name leads to all the parts of a split.
            [_, _, ..] => None,
            _ => Some(link.redirect(card.text(), None)),
        };
        let text = spliced(card.text(), card.outline.links.iter().filter_map(edit));
        (text != card.text()).then(|| card.saved.like(&text))
    }
}
