//! One requirement, as pip or npm spells it.

use skillhold_model::risk::Ecosystem;

use crate::scan::ScanState;

/// A requirement by PEP 508. One that names a URL or a path is not the registry's.
pub(crate) fn pip(text: &str, scan: &mut ScanState) {
    let bare = text.split_once([';', '#']).map_or(text, |(before, _)| before);
    let text = bare.split_once(" --").map_or(bare, |(before, _)| before).trim().trim_end_matches('\\');
    let (name, rest) =
        text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).unwrap_or(text.len()));
    let rest = rest.split_once(']').map_or(rest, |(_, rest)| rest).trim_matches([' ', '\t', '(', ')']);
    let is_file = [".whl", ".txt", ".gz", ".zip", ".py"].iter().any(|end| name.ends_with(end));
    match rest.strip_prefix('@') {
        _ if is_file || !name.starts_with(|c: char| c.is_ascii_alphanumeric()) => {}
        // As uvx spells it.
        Some("latest") => scan.depend(Ecosystem::Pypi, name, ""),
        Some(version) if version.starts_with(|c: char| c.is_ascii_digit()) => {
            scan.depend(Ecosystem::Pypi, name, &format!("=={version}"))
        }
        None if rest.is_empty() || rest.starts_with(['=', '<', '>', '~', '!']) => {
            scan.depend(Ecosystem::Pypi, name, rest)
        }
        _ => {}
    }
}

/// `name`, `name@range` or `alias@npm:name@range`.
pub(crate) fn npm(text: &str, scan: &mut ScanState) {
    let text = text.split_once("@npm:").map_or(text, |(_, real)| real);
    let (name, range) = text.rsplit_once('@').filter(|(name, _)| !name.is_empty()).unwrap_or((text, ""));
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let scoped = name.strip_prefix('@').and_then(|rest| rest.split_once('/'));
    let is_name = scoped.map_or(is_part(name), |(scope, own)| is_part(scope) && is_part(own));
    if is_name && !range.contains([':', '/']) {
        scan.depend(Ecosystem::Npm, name, range);
    }
}
