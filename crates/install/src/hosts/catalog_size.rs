//! What a host's list of skills adds to each request, estimated from what six hosts were seen to send by default.

use super::Host;

/// All sizes are bytes of JSON.
#[derive(Debug)]
pub(crate) struct CatalogFormat {
    /// What it says with no skill of the user's, its own skills included.
    pub own: usize,
    /// What stands around a skill's name and description.
    pub frame: usize,
    pub path: ListedPath,
    pub has_descriptions: bool,
    /// Past this it leaves out descriptions, or whole skills.
    pub budget: Option<usize>,
    /// Whether it sends every name even then.
    pub keeps_names: bool,
}

/// How an entry says where its skill is.
#[derive(Debug)]
pub(crate) enum ListedPath {
    None,
    /// From the host's folder of skills, so the name once more.
    Relative,
    Whole,
}

impl CatalogFormat {
    /// For a host that has not been measured.
    pub(crate) const PLAIN: Self =
        Self { own: 0, frame: 6, path: ListedPath::None, has_descriptions: true, budget: None, keeps_names: false };
}

/// One skill in a host's folders, by its sizes in bytes.
#[derive(Debug, Clone, Copy)]
pub struct CatalogEntry {
    pub name: usize,
    pub description: usize,
    pub path: usize,
}

pub fn catalog_bytes(host: Host, entries: &[CatalogEntry]) -> usize {
    let limits = host.limits();
    let format = limits.map_or(&CatalogFormat::PLAIN, |limits| &limits.catalog);
    let most_described = limits.and_then(|limits| limits.description_cut_past).unwrap_or(usize::MAX);
    let path = |entry: &CatalogEntry| match format.path {
        ListedPath::None => 0,
        ListedPath::Relative => entry.name,
        ListedPath::Whole => entry.path,
    };
    let bare = |entry: &CatalogEntry| format.frame + entry.name + path(entry);
    let described = |entry: &CatalogEntry| usize::from(format.has_descriptions) * entry.description.min(most_described);
    let names: usize = entries.iter().map(bare).sum();
    let whole = names + entries.iter().map(described).sum::<usize>();
    let budget = format.budget.unwrap_or(usize::MAX).max(if format.keeps_names { names } else { 0 });
    format.own + whole.min(budget)
}
