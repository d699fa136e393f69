//! The pages that the compiler writes. Whatever comes from a capability is escaped, and stays text.

use skillhold_model::capability::{BundleManifest, Capability};
use skillhold_model::text::one_line;
use skillhold_store::Folder;

use super::{BOOK, BundleCompiler, CHEATSHEET};
use crate::markdown::escaped;

/// The entry's table is read at each use, and hosts cut a long body. The index has the rest.
const MOST_ROWS: usize = 100;
const MOST_TABLE_BYTES: usize = 30_000;

fn link(capability: &Capability, folder: &str) -> String {
    format!("[{}]({folder}{}.md)", escaped(&capability.title), capability.slug)
}

fn row(cells: &[&str]) -> String {
    format!("| {} |\n", cells.join(" | "))
}

fn head(cells: &[&str]) -> String {
    row(cells) + &"|---".repeat(cells.len()) + "|\n"
}

/// These are the author's own Markdown, so they are only kept to a line each.
fn list(heading: &str, items: &[String]) -> String {
    let items = String::from_iter(items.iter().map(|item| format!("- {}\n", one_line(item))));
    if items.is_empty() { items } else { format!("## {heading}\n\n{items}\n") }
}

impl BundleCompiler<'_> {
    fn joined(&self, items: &[String]) -> String {
        escaped(&items.join(self.bundle.language.words().between))
    }

    /// The body of the skill that holds every card, and the files in `folder`.
    pub(super) fn entry_page(&self, active: &[&Capability], folder: &Folder) -> String {
        let bundle = self.bundle;
        let words = self.bundle.language.words();
        let mut table = head(&words.table);
        let mut shown = 0;
        for one in active.iter().take(MOST_ROWS) {
            let own =
                if self.has_own_skill(one) { words.own_skill.replace("{}", one.slug.as_str()) } else { String::new() };
            let card = link(one, "references/capabilities/") + &own;
            let row = row(&[&self.joined(&one.intents), &card, &escaped(&one.one_liner)]);
            if table.len() + row.len() > MOST_TABLE_BYTES {
                break;
            }
            table += &row;
            shown += 1;
        }
        if shown < active.len() {
            table += &format!("\n{}\n", words.more_rows.replace("{}", &(active.len() - shown).to_string()));
        }
        let [(_, overview), (_, glossary)] = BOOK;
        let pages = [(BundleManifest::INDEX, true), (CHEATSHEET, true), (overview, false), (glossary, false)];
        let pages = pages.into_iter().zip(words.pages);
        let pages = pages.filter(|((path, is_ours), _)| *is_ours || folder.files.contains_key(*path));
        [
            format!("# {}\n\n{}\n\n", escaped(&bundle.header.title), words.how_to_use),
            list(words.principles, &bundle.header.principles),
            format!("## {}\n\n{table}\n", words.cards),
            list(words.out_of_scope, &bundle.header.out_of_scope),
            list(words.stop_conditions, &bundle.header.stop_conditions),
            list(words.more, &Vec::from_iter(pages.map(|((path, _), title)| format!("[{title}]({path})")))),
        ]
        .concat()
    }

    pub(super) fn index_page(&self, active: &[&Capability]) -> String {
        let words = self.bundle.language.words();
        let rows = active.iter().map(|one| {
            let intents = self.joined(&one.intents);
            let keywords = self.joined(&one.keywords);
            let card = format!("[{0}](capabilities/{0}.md)", one.slug);
            row(&[one.id.as_str(), &escaped(&one.title), &one.importance.to_string(), &intents, &keywords, &card])
        });
        let [title, ..] = words.pages;
        format!("# {title}\n\n{}{}", head(&words.index), String::from_iter(rows))
    }

    pub(super) fn cheatsheet(&self, active: &[&Capability]) -> String {
        let words = self.bundle.language.words();
        let line = |one| format!("- {}{}{}\n", link(one, "capabilities/"), words.colon, escaped(&one.one_liner));
        let [_, title, ..] = words.pages;
        format!("# {title}\n\n{}", String::from_iter(active.iter().copied().map(line)))
    }

    /// Stands where a card was, and leads to what its capability has become.
    pub(super) fn redirect_page(&self, ends: &[&Capability]) -> String {
        let words = self.bundle.language.words();
        let living = ends.iter().filter(|end| end.is_active());
        let links = String::from_iter(living.map(|end| format!("- {}\n", link(end, "../capabilities/"))));
        if links.is_empty() { format!("{}\n", words.deprecated) } else { format!("{}\n\n{links}", words.moved) }
    }
}
