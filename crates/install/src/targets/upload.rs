//! A skill as claude.ai and the Skills APIs take it. Their published rules are checked here, before
//! anything is sent; `docs/reference/targets.md` lists them.

use std::sync::Arc;

use skillhold_model::text::some_of;
use skillhold_model::{RelPath, Result, SKILL_MD, SkillName};
use skillhold_store::{File, Folder, Upload, archive};

use super::{ExportedSkill, require, require_of_name};
use crate::{Host, Provider, Scope, State, Target};

const MB: u64 = 1_000_000;
const CLAUDE_AI_KEYS: [&str; 6] = ["name", "description", "license", "allowed-tools", "compatibility", "metadata"];

/// What one API should have of one skill.
#[derive(Debug)]
pub(crate) struct Call {
    pub skill: SkillName,
    pub host: Host,
    pub provider: Provider,
    /// The root of the API.
    pub url: String,
    pub before: Option<Upload>,
    pub after: Option<Arc<Folder>>,
    /// Whether to add to a skill that we did not upload, or delete one that others have added to.
    pub replace: bool,
}

impl Call {
    /// The call that gives `host` the content `after`, unless it has that. Planning sends nothing.
    pub(crate) fn plan(
        scope: &Scope,
        state: &State,
        skill: &SkillName,
        host: Host,
        after: Option<Arc<Folder>>,
        replace: bool,
    ) -> Result<Option<Self>> {
        let Some(Target::Api(provider)) = host.target() else { return Ok(None) };
        let before = state.upload(skill, host).cloned();
        if before.as_ref().map(Upload::digest) == after.as_ref().map(|after| Some(after.digest())) {
            return Ok(None);
        }
        let url = scope.machine.apis.url(provider, before.as_ref().map(|upload| upload.url.as_str()))?;
        Ok(Some(Self { skill: skill.clone(), host, provider, url, before, after, replace }))
    }
}

impl ExportedSkill<'_> {
    /// The folder with a `SKILL.md` that has the exact name, and no keys but `keys`.
    fn for_upload(&self, keys: Option<&[&str]>) -> Result<Folder> {
        let mut folder = self.folder.as_source();
        folder.files.insert(RelPath::new(SKILL_MD)?, File::plain(self.skill.for_upload(self.name, keys)?));
        let named = || folder.files.keys().filter(|path| path.file_name().eq_ignore_ascii_case(SKILL_MD));
        require(named().count() == 1, || format!("it has more than one {SKILL_MD}: {}", some_of(named(), 3)))?;
        Ok(folder)
    }

    fn check_size(&self, most_files: usize, most_bytes: u64) -> Result<()> {
        let files = self.folder.files.len();
        let bytes = self.folder.size();
        require(files <= most_files, || format!("it has {files} files, and the limit is {most_files}"))?;
        require(bytes < most_bytes, || format!("it has {} MB, and must stay under {}", bytes / MB, most_bytes / MB))
    }

    fn check_for_anthropic(&self) -> Result<()> {
        let name = self.name.as_str();
        let description = &self.skill.description;
        let is_plain = name.len() <= 64 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        require_of_name(is_plain, "has at most 64 of the letters a-z, digits and hyphens")?;
        let is_reserved = name.contains("anthropic") || name.contains("claude");
        require_of_name(!is_reserved, "may not hold `anthropic` or `claude`")?;
        let length = description.chars().count();
        require(length <= 1024, || format!("its description has {length} characters, and the limit is 1,024"))?;
        let is_tag = |rest: &str| rest.starts_with(|c: char| c.is_alphabetic() || c == '/') && rest.contains('>');
        require(!description.split('<').skip(1).any(is_tag), || "its description holds an XML tag".to_owned())
    }
}

pub(super) fn folder(subject: ExportedSkill<'_>, provider: Provider) -> Result<Folder> {
    match provider {
        Provider::Anthropic => {
            subject.check_for_anthropic()?;
            subject.check_size(usize::MAX, 30 * MB)?;
        }
        Provider::OpenAi => {
            subject.check_size(500, 50 * MB)?;
            for (path, file) in &subject.folder.files {
                require(file.blob.size() <= 25 * MB, || format!("{path} is over the limit of 25 MB for a file"))?;
            }
        }
    }
    subject.for_upload(None)
}

pub(super) fn zip(subject: ExportedSkill<'_>) -> Result<Vec<u8>> {
    subject.check_for_anthropic()?;
    subject.check_size(200, 30 * MB)?;
    let folder = subject.for_upload(Some(&CLAUDE_AI_KEYS))?;
    let dropped = some_of(subject.skill.keys.iter().filter(|key| !CLAUDE_AI_KEYS.contains(&key.as_str())), 6);
    if !dropped.is_empty() {
        subject.warnings.push(format!("refuses some frontmatter, so the ZIP goes without: {dropped}"));
    }
    if subject.skill.description.chars().count() > 200 {
        subject.warnings.push("may refuse a description of over 200 characters; its guides disagree".to_owned());
    }
    archive::zip(folder.files.iter().map(|(path, file)| (format!("{}/{path}", subject.name), file)))
}
