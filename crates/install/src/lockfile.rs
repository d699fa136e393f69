//! `skillhold.lock`: what the project got. It is sorted, holds no time, and gives each skill a
//! block of its own, so that git merges it well.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use rayon::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use skillhold_model::{Code, Digest, RelPath, Result, SkillName};
use skillhold_store::{InstallRecord, OwnedEntry};
use toml_edit::{Key, Value};

use crate::PartKind;
use crate::text_file::TextFile;
use crate::{Choices, Commit, Groups, Host, Hosts, LOCK, Liveness, References, Scope, Selector, SkillRequest, Source};
use std::path::Path;

/// The newest format. A lock that has none of its keys is written as format 1, which 0.1.0 reads.
const FORMAT: i64 = 2;

const RESTORE_IT: &str = "restore the lock from git, or delete it and run `skillhold sync` to lock anew";

/// The exact content of one skill or plugin.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pin {
    pub commit: Option<Commit>,
    /// The release that a range or a registry led to.
    pub version: Option<String>,
    /// The skill's folder in the source.
    pub path: RelPath,
    /// The submodules that were fetched for it, by their paths in the source.
    pub submodules: BTreeSet<RelPath>,
    /// Whether the source tree has the content of Git LFS in place of pointers.
    pub lfs: bool,
    /// The digest of the source tree.
    pub digest: Digest,
    /// The digest of the repaired copy and the version of the repair, if it needed one.
    pub repaired: Option<(Digest, u32)>,
    /// The digest of the project's patch, which that copy then has too.
    pub patch: Option<Digest>,
    /// The files were taken over from disk, and no source has been seen to have them.
    pub unverified: bool,
    pub references: Option<Box<References>>,
    /// What it declares that it needs, each with a range of versions.
    pub requires: BTreeMap<SkillName, String>,
    /// Where a marketplace's entry led, exactly, if that is outside the marketplace.
    pub from: Option<Source>,
    /// What that entry adds to a plugin, as JSON.
    pub entry: Option<String>,
    /// The names of a plugin's parts.
    pub parts: BTreeMap<PartKind, Vec<String>>,
    /// If it is the project's own. The file then has nothing of its content.
    pub live: Option<Liveness>,
}

impl Pin {
    /// The folder `path` of a source, whose content has yet to be read.
    pub fn at(commit: Option<Commit>, path: &RelPath) -> Self {
        Self {
            commit,
            version: None,
            submodules: BTreeSet::new(),
            lfs: false,
            path: path.clone(),
            digest: Digest::of(""),
            repaired: None,
            unverified: false,
            references: None,
            requires: BTreeMap::new(),
            from: None,
            entry: None,
            parts: BTreeMap::new(),
            live: None,
            patch: None,
        }
    }

    /// Whether both have the same content under the same number, if any. A registry may give a commit as a version.
    pub fn is_same_release(&self, other: &Self) -> bool {
        let number =
            |pin: &Self| nodejs_semver::Version::parse(pin.version.as_ref().filter(|text| text.contains('.'))?).ok();
        self.digest == other.digest && number(self) == number(other)
    }

    /// Where its files are, if it was asked for from `source`.
    pub fn origin<'a>(&'a self, source: &'a Source) -> &'a Source {
        self.from.as_ref().unwrap_or(source)
    }

    /// The names of a plugin's skills.
    pub fn skill_parts(&self) -> impl Iterator<Item = &String> {
        self.parts.get(&PartKind::Skill).into_iter().flatten()
    }

    /// Its own references, and those of its other builds.
    pub fn all_references(&self) -> impl Iterator<Item = &References> {
        let builds = self.references.iter().flat_map(|own| own.builds.values());
        self.references.as_deref().into_iter().chain(builds.filter_map(|build| build.references.as_ref()))
    }

    /// The installed names of all that it needs.
    pub fn needs(&self) -> BTreeSet<&SkillName> {
        let siblings = self.all_references().flat_map(|all| all.siblings.keys().map(|name| all.installed_name(name)));
        siblings.chain(self.requires.keys()).collect()
    }

    /// Whether its publisher has built it for each host, so that no host can have a link to another's folder.
    pub fn has_builds(&self) -> bool {
        self.references.as_ref().is_some_and(|references| !references.builds.is_empty())
    }

    /// The digest of the copy at `path`, if that is another than [`Pin::installed`].
    pub fn build_at(&self, scope: &Scope, path: &Path) -> Option<Digest> {
        let reads = |host: Host| scope.folders(host).iter().any(|folder| path.parent() == Some(folder));
        self.references.as_ref()?.copies.iter().find_map(|(host, digest)| reads(*host).then_some(*digest))
    }

    /// Whether this plugin from `source` has the skill `name`, which is at `address`.
    pub fn has_skill(&self, source: &Source, name: &SkillName, address: &Path) -> bool {
        let mut skills = self.skill_parts();
        skills.any(|own| own == name.as_str()) && address.starts_with(self.origin(source).address_of(&self.path))
    }

    /// The installed names of the skills that it reaches by a path.
    pub fn reached(&self) -> BTreeSet<&SkillName> {
        self.all_references().flat_map(References::reached).collect()
    }

    /// The digest of the copy that hosts read.
    pub fn installed(&self) -> Digest {
        self.repaired.map_or(self.digest, |(digest, _)| digest)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LockEntry {
    pub request: SkillRequest,
    pub pin: Pin,
    /// The digest of the file or the block that each target was given.
    pub exports: BTreeMap<Host, Digest>,
    /// What a plugin has outside its folder.
    pub owns: Vec<OwnedEntry>,
}

impl LockEntry {
    pub fn layout(&self, scope: &Scope, name: &SkillName) -> crate::Layout {
        scope.layout(name, &self.request, &self.pin)
    }
}

pub type Lock = BTreeMap<SkillName, LockEntry>;

/// A key that we do not know is refused: rewriting the lock would drop it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document<B> {
    version: i64,
    #[serde(default = "BTreeMap::new")]
    skills: BTreeMap<SkillName, B>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Block {
    source: Source,
    skill: Option<Selector>,
    plugin: Option<SkillName>,
    from: Option<Source>,
    entry: Option<String>,
    #[serde(default)]
    parts: BTreeMap<PartKind, Vec<String>>,
    commit: Option<Commit>,
    version: Option<String>,
    path: RelPath,
    #[serde(default)]
    submodules: BTreeSet<RelPath>,
    #[serde(default)]
    lfs: bool,
    /// A live skill has none.
    digest: Option<Digest>,
    #[serde(default)]
    live: bool,
    repaired_digest: Option<Digest>,
    repair_version: Option<u32>,
    patch: Option<Digest>,
    #[serde(default)]
    groups: Groups,
    #[serde(default)]
    unverified: bool,
    hosts: Hosts,
    #[serde(default)]
    folders: Vec<String>,
    #[serde(default)]
    copy: bool,
    #[serde(default)]
    routed: bool,
    enabled: Option<bool>,
    #[serde(default)]
    exports: BTreeMap<Host, Digest>,
    deps: Option<bool>,
    #[serde(default)]
    dependency: bool,
    #[serde(default)]
    requires: BTreeMap<SkillName, String>,
    references: Option<Box<References>>,
    #[serde(default)]
    owns: Vec<OwnedEntry>,
}

/// As much of an entry as the router needs. Whole entries take several times the room.
#[derive(Debug, Deserialize)]
pub struct LockSummary {
    /// A live skill has none.
    pub digest: Option<Digest>,
    pub patch: Option<Digest>,
    pub plugin: Option<SkillName>,
    enabled: Option<bool>,
    #[serde(default)]
    groups: Groups,
    #[serde(default)]
    dependency: bool,
}

impl LockSummary {
    pub fn all_in(scope: &Scope) -> Result<BTreeMap<SkillName, Self>> {
        Self::as_chosen(scope, blocks(&scope.read_file(LOCK, Code::BadLock)?)?)
    }

    fn as_chosen(scope: &Scope, mut all: BTreeMap<SkillName, Self>) -> Result<BTreeMap<SkillName, Self>> {
        let choices = if all.is_empty() { Choices::default() } else { Choices::read(scope)?.0 };
        for (name, one) in &mut all {
            one.enabled = Some(choices.is_on(name, one.is_enabled(), &one.groups));
        }
        Ok(all)
    }

    /// One entry. In a lock as we write it, no other is parsed.
    pub fn of(scope: &Scope, name: &SkillName) -> Result<Option<Self>> {
        let file = scope.read_file(LOCK, Code::BadLock)?;
        let alone = || {
            let head = file.text().split("\n[").next()?;
            let heading = format!("\n[skills.{}]\n", Key::new(name.as_str()));
            let block = file.text().split_once(&heading)?.1.split("\n[").next()?;
            let document: Document<Self> = toml::from_str(&format!("{head}{heading}{block}")).ok()?;
            (1..=FORMAT).contains(&document.version).then_some(document.skills)
        };
        Ok(Self::as_chosen(scope, alone().map_or_else(|| blocks(&file), Ok)?)?.remove(name))
    }

    /// Takes the word of `held` on whether a dependency is on, since that depends on the choices for all that need it.
    pub fn follow(&mut self, held: Option<&InstallRecord>) {
        self.enabled = held.filter(|_| self.dependency).map(|held| !held.disabled).or(self.enabled);
    }

    pub fn is_enabled(&self) -> bool {
        self.enabled.unwrap_or(true)
    }
}

fn blocks<B: DeserializeOwned + Send>(file: &TextFile) -> Result<BTreeMap<SkillName, B>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: i64,
    }
    if file.item.is_absent() {
        return Ok(BTreeMap::new());
    }
    let whole = || {
        toml::from_str(file.text()).or_else(|error| {
            toml::from_str(file.text())
                .map_or(Ok(()), |Versioned { version }| file.reader().check_format(version, FORMAT))?;
            Err(file.fault(error.message().trim(), error.span()).hint(RESTORE_IT))
        })
    };
    let document = in_pieces(file.text()).map_or_else(whole, Ok)?;
    file.reader().check_format(document.version, FORMAT).map(|()| document.skills)
}

/// The lock as its file has it.
pub fn read_lock(scope: &Scope) -> Result<Lock> {
    parse(&scope.read_file(LOCK, Code::BadLock)?)
}

pub(crate) fn parse(file: &TextFile) -> Result<Lock> {
    let locked = |(name, block): (SkillName, Block)| {
        let Block { source, commit, path, unverified, hosts, copy, routed, references, requires, from, .. } = block;
        let digest = match (block.digest, block.live, &source.location) {
            (Some(digest), false, _) => digest,
            (None, true, crate::Location::Local(_)) if commit.is_none() => Digest::of(""),
            _ => {
                let message = format!("`{name}` must have a `digest`, or else be `live` in a local folder");
                return Err(file.fault(message, None).hint(RESTORE_IT));
            }
        };
        let skill = block.plugin.map(Selector::Plugin).or(block.skill).unwrap_or_else(|| Selector::Name(name.clone()));
        let request = SkillRequest {
            copy,
            routed,
            enabled: block.enabled.unwrap_or(true),
            deps: block.deps.unwrap_or(true),
            is_dependency: block.dependency,
            groups: block.groups,
            folders: block.folders,
            ..SkillRequest::new(source, skill, hosts)
        };
        let repaired = block.repaired_digest.map(|digest| (digest, block.repair_version.unwrap_or(1)));
        let pin = Pin {
            commit,
            version: block.version,
            submodules: block.submodules,
            lfs: block.lfs,
            path,
            digest,
            repaired,
            unverified,
            references,
            requires,
            from,
            entry: block.entry,
            parts: block.parts,
            patch: block.patch,
            live: block.live.then_some(Liveness::Copied),
        };
        Ok((name, LockEntry { request, pin, exports: block.exports, owns: block.owns }))
    };
    blocks(file)?.into_iter().map(locked).collect()
}

/// Parses a lock as we write it, some blocks at a time: the parser's tree takes many times the room
/// of its text. A lock with an error, or in another layout, gives `None` and is parsed whole.
fn in_pieces<B: DeserializeOwned + Send>(text: &str) -> Option<Document<B>> {
    const BLOCKS: usize = 200;
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Piece<B> {
        skills: BTreeMap<SkillName, B>,
    }
    let mut cuts: Vec<usize> = text.match_indices("\n[skills.").step_by(BLOCKS).map(|(at, _)| at).collect();
    let mut document: Document<B> = toml::from_str(text.get(..*cuts.first()?)?).ok()?;
    cuts.push(text.len());
    let piece = |ends: &[usize]| toml::from_str::<Piece<B>>(text.get(*ends.first()?..*ends.last()?)?).ok();
    let pieces: Vec<Piece<B>> = cuts.par_windows(2).map(piece).collect::<Option<_>>()?;
    let mut blocks = pieces.into_iter().flat_map(|piece| piece.skills);
    blocks.all(|(name, block)| document.skills.insert(name, block).is_none()).then_some(document)
}

/// Whether the file of `lock` may have a secret, which rendering it again takes out.
pub(crate) fn may_hold_secret(lock: &Lock) -> bool {
    lock.values().any(|locked| locked.request.source.private_url.is_set())
}

pub(crate) fn render(lock: &Lock) -> String {
    let is_plain = |LockEntry { request, pin, .. }: &LockEntry| {
        let stands_alone = pin.references.is_none() && pin.requires.is_empty() && !request.is_dependency;
        stands_alone
            && request.deps
            && request.plugin().is_none()
            && pin.live.is_none()
            && pin.version.is_none()
            && !request.source.is_ranged()
            && pin.submodules.is_empty()
            && !pin.lfs
            && pin.patch.is_none()
            && request.groups.is_empty()
            && request.folders.is_empty()
    };
    let format = if lock.values().all(is_plain) { 1 } else { FORMAT };
    let mut text = format!("# Written by skillhold. Commit it; edit skillhold.toml instead.\nversion = {format}\n");
    text.extend(lock.iter().map(|(name, locked)| render_block(name, locked)));
    text
}

pub(crate) fn render_block(name: &SkillName, LockEntry { request, pin, exports, owns }: &LockEntry) -> String {
    let text = |value: &dyn fmt::Display| Value::from(value.to_string());
    let is_live = pin.live.is_some();
    let pin = if is_live { &Pin::at(None, &pin.path) } else { pin };
    let fields = [
        ("source", Some(text(&request.source))),
        ("skill", request.selector_for(name).map(|skill| text(skill))),
        ("plugin", request.plugin().map(|plugin| text(plugin))),
        ("from", pin.from.as_ref().map(|from| text(from))),
        ("entry", pin.entry.as_ref().map(|entry| text(entry))),
        ("version", pin.version.as_ref().map(|version| text(version))),
        ("commit", pin.commit.as_ref().map(|commit| text(commit))),
        ("path", Some(text(&pin.path))),
        ("submodules", (!pin.submodules.is_empty()).then(|| pin.submodules.iter().map(RelPath::as_str).collect())),
        ("lfs", pin.lfs.then(|| true.into())),
        ("live", is_live.then(|| true.into())),
        ("digest", (!is_live).then(|| text(&pin.digest))),
        ("repaired_digest", pin.repaired.map(|(digest, _)| text(&digest))),
        ("repair_version", pin.repaired.map(|(_, version)| i64::from(version).into())),
        ("patch", pin.patch.map(|patch| text(&patch))),
        ("unverified", pin.unverified.then(|| true.into())),
        ("hosts", Some(request.hosts.iter().map(|host| host.id()).collect())),
        ("folders", (!request.folders.is_empty()).then(|| request.folders.iter().collect())),
        ("copy", request.copy.then(|| true.into())),
        ("routed", request.routed.then(|| true.into())),
        ("enabled", (!request.is_enabled_for_team()).then(|| false.into())),
        ("groups", (!request.groups.is_empty()).then(|| request.groups.iter().map(SkillName::as_str).collect())),
        ("deps", (!request.deps).then(|| false.into())),
        ("dependency", request.is_dependency.then(|| true.into())),
    ];
    let mut block = format!("\n[skills.{}]\n", Key::new(name.as_str()));
    block.extend(fields.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", value?))));
    block.extend(exports.iter().map(|(host, digest)| format!("exports.{host} = {}\n", text(digest))));
    block.extend(
        pin.requires.iter().map(|(name, range)| format!("requires.{} = {}\n", Key::new(name.as_str()), text(range))),
    );
    block.extend(pin.parts.iter().map(|(kind, names)| format!("parts.{kind} = {}\n", Value::from_iter(names))));
    // Our own types always serialize.
    let references = pin.references.as_ref().and_then(|references| toml::Table::try_from(references).ok());
    block.extend(references.iter().flatten().map(|(key, value)| format!("references.{key} = {value}\n")));
    if !owns.is_empty() {
        let rows = owns.iter().filter_map(|entry| Some(format!("  {},\n", toml::Value::try_from(entry).ok()?)));
        block += &format!("owns = [\n{}]\n", String::from_iter(rows));
    }
    block
}

#[cfg(test)]
mod tests {
    use skillhold_store::{File, Item};

    use super::*;

    fn parsed(text: &str) -> Result<Lock> {
        parse(&TextFile::of(Item::File(File::plain(text)), LOCK.into(), Code::BadLock)?)
    }

    #[test]
    fn a_long_lock_is_read_whole_and_its_faults_keep_their_lines() {
        let digest = Digest::of("");
        let block = |n| format!("\n[skills.s{n}]\nsource = 'a/b'\npath = '.'\ndigest = '{digest}'\nhosts = []\n");
        let text = format!("version = 1\n{}", String::from_iter((0..450).map(block)));
        assert_eq!(parsed(&text).unwrap().len(), 450);
        assert_eq!(parsed(&format!("{text}{}", block(0))).unwrap_err().line, Some(450 * 6 + 3));

        let apart = parsed(&format!("{text}\n[skills.s0.exports]\nchat = '{digest}'\n")).unwrap();
        assert_eq!(apart.values().next().unwrap().exports.len(), 1);
    }
}
