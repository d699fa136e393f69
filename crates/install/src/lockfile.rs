//! `skillhold.lock`: what the project got. It is sorted, holds no time, and gives each skill a
//! block of its own, so that git merges it well.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use serde::Deserialize;
use skillhold_model::{Digest, RelPath, Result, SkillName};
use toml_edit::{Key, Value};

use crate::text_file::{FORMAT, TextFile};
use crate::{Commit, Host, Hosts, Request, Selector, Source};

/// The exact content of one skill.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pin {
    pub commit: Option<Commit>,
    /// The skill's folder in the source.
    pub path: RelPath,
    /// The digest of the source tree.
    pub digest: Digest,
    /// The digest of the repaired copy and the version of the repair, if it needed one.
    pub repaired: Option<(Digest, u32)>,
    /// The files were taken over from disk, and no source has been seen to have them.
    pub unverified: bool,
}

impl Pin {
    /// The digest of the copy that hosts read.
    pub fn installed(&self) -> Digest {
        self.repaired.map_or(self.digest, |(digest, _)| digest)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Locked {
    pub request: Request,
    pub pin: Pin,
    /// The digest of the file or the block that each target was given.
    pub exports: BTreeMap<Host, Digest>,
}

pub type Lock = BTreeMap<SkillName, Locked>;

/// A key that we do not know is refused: rewriting the lock would drop it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    version: i64,
    #[serde(default)]
    skills: BTreeMap<SkillName, Block>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Block {
    source: Source,
    skill: Option<Selector>,
    commit: Option<Commit>,
    path: RelPath,
    digest: Digest,
    repaired_digest: Option<Digest>,
    repair_version: Option<u32>,
    #[serde(default)]
    unverified: bool,
    hosts: Hosts,
    #[serde(default)]
    copy: bool,
    enabled: Option<bool>,
    #[serde(default)]
    exports: BTreeMap<Host, Digest>,
}

pub(crate) fn parse(file: &TextFile) -> Result<Lock> {
    #[derive(Deserialize)]
    struct Versioned {
        version: i64,
    }
    if file.item.is_absent() {
        return Ok(Lock::new());
    }
    let document: Document = toml::from_str(&file.text).or_else(|error| {
        toml::from_str(&file.text).map_or(Ok(()), |Versioned { version }| file.check_format(version))?;
        Err(file
            .fault(error.message().trim(), error.span())
            .hint("restore the lock from git, or delete it and run `skillhold sync` to lock anew"))
    })?;
    file.check_format(document.version)?;
    let locked = |(name, block): (SkillName, Block)| {
        let Block { source, commit, path, digest, unverified, hosts, copy, exports, .. } = block;
        let skill = block.skill.unwrap_or_else(|| Selector::Name(name.clone()));
        let request = Request { source, skill, hosts, copy, enabled: block.enabled.unwrap_or(true) };
        let repaired = block.repaired_digest.map(|digest| (digest, block.repair_version.unwrap_or(1)));
        (name, Locked { request, pin: Pin { commit, path, digest, repaired, unverified }, exports })
    };
    Ok(document.skills.into_iter().map(locked).collect())
}

pub(crate) fn render(lock: &Lock) -> String {
    let mut text = format!("# Written by skillhold. Commit it; edit skillhold.toml instead.\nversion = {FORMAT}\n");
    for (name, locked) in lock {
        // Writing to a string cannot fail.
        write_block(&mut text, name, locked).ok();
    }
    text
}

fn write_block(out: &mut String, name: &SkillName, Locked { request, pin, exports }: &Locked) -> fmt::Result {
    let text = |value: &dyn fmt::Display| Value::from(value.to_string());
    let fields = [
        ("source", Some(text(&request.source))),
        ("skill", request.selector_for(name).map(|skill| text(skill))),
        ("commit", pin.commit.as_ref().map(|commit| text(commit))),
        ("path", Some(text(&pin.path))),
        ("digest", Some(text(&pin.digest))),
        ("repaired_digest", pin.repaired.map(|(digest, _)| text(&digest))),
        ("repair_version", pin.repaired.map(|(_, version)| i64::from(version).into())),
        ("unverified", pin.unverified.then(|| true.into())),
        ("hosts", Some(request.hosts.iter().map(|host| host.id()).collect())),
        ("copy", request.copy.then(|| true.into())),
        ("enabled", (!request.enabled).then(|| false.into())),
    ];
    writeln!(out, "\n[skills.{}]", Key::new(name.as_str()))?;
    fields.iter().try_for_each(|(key, value)| value.iter().try_for_each(|value| writeln!(out, "{key} = {value}")))?;
    exports.iter().try_for_each(|(host, digest)| writeln!(out, "exports.{host} = {}", text(digest)))
}
