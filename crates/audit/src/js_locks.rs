//! The lock files of yarn and pnpm. Only the registry's releases count: folders, workspaces and git have no advisories.

use skillhold_model::yaml::{Dialect, YamlNode};
use skillhold_model::{Code, Error, Result, err, limits};

const YAML: Dialect = Dialect { subject: "it", code: Code::BadLock, aliases: limits::ALIAS_BYTES };

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LockedRelease {
    pub name: String,
    pub version: String,
    pub line: usize,
}

impl LockedRelease {
    /// `None` where a path or a URL stands in the version's place.
    fn new(name: &str, version: &str, line: usize) -> Option<Self> {
        let is_version = version.starts_with(|c: char| c.is_ascii_digit()) && !version.contains([':', '/']);
        is_version.then(|| Self { name: name.to_owned(), version: version.to_owned(), line })
    }

    /// The release at a registry's address, `…/NAME/-/NAME-VERSION.tgz`.
    fn at_url(url: &str, line: usize) -> Option<Self> {
        let url = url.split(['#', '?']).next()?.replace("%2f", "/").replace("%2F", "/").replace("%40", "@");
        let (folder, file) = url.strip_prefix("http")?.rsplit_once("/-/")?;
        let (above, own) = folder.rsplit_once('/')?;
        let version = file.rsplit('/').next()?.strip_prefix(own)?.strip_prefix('-')?.strip_suffix(".tgz")?;
        match above.rsplit('/').next().filter(|scope| scope.starts_with('@')) {
            Some(scope) => Self::new(&format!("{scope}/{own}"), version, line),
            None => Self::new(own, version, line),
        }
    }
}

/// `NAME@REST`, where the name may start with a scope's `@` and the rest may have more.
fn split_name(descriptor: &str) -> Option<(&str, &str)> {
    let at = descriptor.get(1..)?.find('@')? + 1;
    Some((descriptor.get(..at)?, descriptor.get(at + 1..)?))
}

/// Yarn and pnpm merge the two sides at the next install, so what will be installed is not yet settled.
fn refuse_conflict(text: &str) -> Result<()> {
    match text.lines().position(|line| line.starts_with("<<<<<<<")) {
        Some(at) => Err(Error::conflict_markers(Code::BadLock, at + 1)),
        None => Ok(()),
    }
}

/// A patched release, or one with several sets of peers, has more than one entry.
fn distinct(mut releases: Vec<LockedRelease>) -> Vec<LockedRelease> {
    releases.sort();
    releases.dedup_by(|a, b| (&a.name, &a.version) == (&b.name, &b.version));
    releases
}

pub(crate) fn yarn(text: &str) -> Result<Vec<LockedRelease>> {
    refuse_conflict(text)?;
    let is_berry = text.lines().any(|line| line.trim_start_matches('"').starts_with("__metadata"));
    if is_berry { yarn_berry(text) } else { yarn_classic(text) }.map(distinct)
}

/// Yarn 2 and later write YAML. An entry's `resolution` has the real name, also behind an alias.
fn yarn_berry(text: &str) -> Result<Vec<LockedRelease>> {
    let mut releases = Vec::new();
    for (key, entry) in YAML.parse(text)?.entries().filter(|(key, _)| *key != "__metadata") {
        let resolution = entry.get("resolution").and_then(YamlNode::text).and_then(split_name);
        let (name, reference) =
            resolution.ok_or_else(|| err!(BadLock, "`{key}` has no resolution").at_line(entry.line))?;
        // What a patch applies to has an entry of its own.
        let reference = reference.split("::").next().unwrap_or(reference);
        releases.extend(match reference.strip_prefix("npm:") {
            Some(version) => LockedRelease::new(name, version, entry.line),
            None => LockedRelease::at_url(reference, entry.line),
        });
    }
    Ok(releases)
}

/// An entry of yarn 1.
#[derive(Debug, Default)]
struct ClassicEntry<'a> {
    /// The first of the requirements that it meets.
    descriptor: &'a str,
    line: usize,
    /// That of its own fields. Its lists of dependencies are deeper.
    indent: Option<usize>,
    version: Option<&'a str>,
    resolved: Option<&'a str>,
}

impl ClassicEntry<'_> {
    fn release(&self) -> Result<Option<LockedRelease>> {
        let Self { descriptor, line, .. } = *self;
        let version = self.version.ok_or_else(|| err!(BadLock, "`{descriptor}` has no version").at_line(line))?;
        // Yarn installs what is at this address, whatever the entry calls it.
        if let Some(release) = self.resolved.and_then(|url| LockedRelease::at_url(url, line)) {
            return Ok(Some(release));
        }
        let (name, range) = split_name(descriptor).unwrap_or((descriptor, ""));
        let (name, range) = match range.strip_prefix("npm:") {
            Some(real) => split_name(real).unwrap_or((real, "")),
            None => (name, range),
        };
        Ok(LockedRelease::new(name, version, line).filter(|_| !range.contains([':', '/'])))
    }
}

/// Yarn 1 has a format of its own: an unindented `a@^1, a@^1.2:`, then indented `key "value"` lines.
fn yarn_classic(text: &str) -> Result<Vec<LockedRelease>> {
    let mut entries = Vec::<ClassicEntry<'_>>::new();
    for (number, line) in (1..).zip(text.lines()) {
        let content = line.trim();
        if content.is_empty() || content.starts_with('#') {
            continue;
        }
        let indent = line.len() - line.trim_start().len();
        match (content.strip_suffix(':'), entries.last_mut()) {
            (Some(descriptors), _) if indent == 0 => {
                let descriptor = descriptors.split(',').next().unwrap_or_default().trim().trim_matches('"');
                entries.push(ClassicEntry { descriptor, line: number, ..ClassicEntry::default() });
            }
            (_, Some(entry)) if indent > 0 => {
                let is_own = *entry.indent.get_or_insert(indent) == indent;
                let Some((key, value)) = content.split_once([' ', '\t']).filter(|_| is_own) else { continue };
                let value = value.split_whitespace().next().map(|value| value.trim_matches('"'));
                match key.trim_matches(['"', ':']) {
                    "version" => entry.version = value,
                    "resolved" => entry.resolved = value,
                    _ => {}
                }
            }
            _ => return Err(err!(BadLock, "this line is no part of a yarn lock").at_line(number)),
        }
    }
    entries.iter().filter_map(|entry| entry.release().transpose()).collect()
}

/// Formats 5, 6 and 9.
pub(crate) fn pnpm(text: &str) -> Result<Vec<LockedRelease>> {
    refuse_conflict(text)?;
    let mut releases = Vec::new();
    // A first document may lock pnpm itself and its plugins.
    let mut lines_before = 0;
    for document in text.split_inclusive("\n---\n") {
        let own = document.strip_suffix("---\n").unwrap_or(document);
        let placed = |error: Error| Error { line: Some(lines_before + error.line.unwrap_or(1)), ..error };
        let found = pnpm_document(own).map_err(placed)?;
        releases.extend(found.into_iter().map(|one| LockedRelease { line: lines_before + one.line, ..one }));
        lines_before += document.lines().count();
    }
    Ok(distinct(releases))
}

fn pnpm_document(text: &str) -> Result<Vec<LockedRelease>> {
    let lock = YAML.parse(text)?;
    if lock.is_map() && lock.keys().next().is_none() {
        return Ok(Vec::new());
    }
    let format = lock.get("lockfileVersion").ok_or_else(|| err!(BadLock, "it has no `lockfileVersion`"))?;
    let written = format.text().unwrap_or_default();
    let split_key = match written.split('.').next() {
        Some("5") => split_slashed,
        // Format 7 is what the previews of pnpm 9 called theirs.
        Some("6" | "7" | "9") => split_name,
        _ => return Err(err!(BadLock, "pnpm's lock format `{written}` is not one of 5, 6 and 9").at_line(format.line)),
    };
    let release = |(key, entry): (&str, &YamlNode)| {
        let tarball = entry.get("resolution").and_then(|resolution| resolution.get("tarball")?.text());
        tarball.and_then(|url| LockedRelease::at_url(url, entry.line)).or_else(|| {
            // Peers and patches follow in brackets.
            let (name, version) = split_key(key.trim_start_matches('/').split('(').next()?)?;
            LockedRelease::new(name, version, entry.line)
        })
    };
    Ok(lock.get("packages").into_iter().flat_map(YamlNode::entries).filter_map(release).collect())
}

/// Format 5's `NAME/VERSION_PEERS`.
fn split_slashed(key: &str) -> Option<(&str, &str)> {
    let (name, rest) = key.rsplit_once('/')?;
    Some((name, rest.split('_').next()?))
}
