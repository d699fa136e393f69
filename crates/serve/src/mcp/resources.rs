//! Skills as resources at `skill://NAME/FILE`, and the Skills extension that lists them.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::model::{
    ErrorData, GetSkillResult, ListResourcesResult, ListSkillsResult, ReadResourceResult, Resource, ResourceContents,
    ResourceTemplate, Skill, SkillFrontmatter, SkillResource, SkillResources,
};
use serde_json::Value;
use skillhold_app::router::Router;
use skillhold_model::text::clipped;
use skillhold_model::{Error, ErrorClass, RelPath, Result, SKILL_MD, SkillName, err};
use skillhold_route::{IndexEntry, IndexedSkill};

const SCHEME: &str = "skill://";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');
/// An entry of `skills/list` hashes all of a skill's files, and one of `resources/list` reads none.
const SKILLS_A_PAGE: usize = 100;
const RESOURCES_A_PAGE: usize = 1000;
/// The extension asks a server to offer no larger skill.
const MOST_FILES: usize = 512;
const MOST_BYTES: u64 = 16 << 20;

fn uri(name: &SkillName, file: &str) -> String {
    format!("{SCHEME}{}", utf8_percent_encode(&format!("{name}/{file}"), ESCAPED))
}

/// The skill and the file that `uri` names.
fn parse(uri: &str) -> Result<(SkillName, RelPath)> {
    let unknown = || err!(NotFound, "`{}` is not of the form {SCHEME}NAME/FILE", clipped(uri, 200));
    let path =
        percent_decode_str(uri.strip_prefix(SCHEME).ok_or_else(unknown)?).decode_utf8().map_err(|_| unknown())?;
    let (name, file) = path.split_once('/').ok_or_else(unknown)?;
    Ok((name.parse().map_err(|_| unknown())?, RelPath::new(file)?))
}

/// `refusal` makes the protocol's error for what the client got wrong.
fn protocol_error(error: &Error, refusal: fn(String) -> ErrorData) -> ErrorData {
    let message = [Some(error.to_string()), error.hint.clone()].into_iter().flatten().collect::<Vec<_>>().join("; ");
    if matches!(error.class(), ErrorClass::BadInput | ErrorClass::Blocked) {
        refusal(message)
    } else {
        ErrorData::internal_error(message, None)
    }
}

fn unlisted(error: Error) -> ErrorData {
    protocol_error(&error, |message| ErrorData::internal_error(message, None))
}

fn entry(router: &mut Router<'_>, name: &SkillName) -> Result<Skill> {
    let served = router.served(name.as_str())?;
    let refuse =
        |why: String| err!(BadSkill, "the Skills extension cannot carry `{name}`: {why}").hint("load_skill gives it");
    if served.files().count() > MOST_FILES || served.files().map(|(.., size)| size).sum::<u64>() > MOST_BYTES {
        return Err(refuse(format!("it has more than {MOST_FILES} files, or {} MiB", MOST_BYTES >> 20)));
    }
    let files = served
        .files()
        .map(|(path, digest, size)| SkillResource::new(uri(name, path.as_str()), format!("sha256:{digest}"), size));
    let frontmatter = serde_json::from_value(served.frontmatter()?).map_err(|cause| refuse(cause.to_string()))?;
    let skill = Skill::new(uri(name, SKILL_MD), frontmatter, SkillResources::Files(files.collect()));
    skill.validate().map_err(|cause| refuse(cause.to_string()))?;
    breach(&skill.frontmatter).map_or(Ok(skill), |why| Err(refuse(why.to_owned())))
}

/// A rule of agentskills.io that rmcp does not check. For one such skill, the official TypeScript
/// client throws the whole listing away.
fn breach(frontmatter: &SkillFrontmatter) -> Option<&'static str> {
    let fits = |text: &str, most| (1..=most).contains(&text.chars().count());
    let breaks = |key, rule: &dyn Fn(&Value) -> bool| frontmatter.extra.get(key).is_some_and(|value| !rule(value));
    let breaches = [
        (!frontmatter.name.is_ascii(), "its name has letters outside ASCII"),
        (!fits(&frontmatter.description, 1024), "its description has more than 1,024 characters"),
        (
            breaks("compatibility", &|value| value.as_str().is_some_and(|text| fits(text, 500))),
            "its `compatibility` is not text of 1 to 500 characters",
        ),
        (
            breaks("metadata", &|value| value.as_object().is_some_and(|all| all.values().all(Value::is_string))),
            "its `metadata` has a value that is not text",
        ),
    ];
    breaches.into_iter().find_map(|(is_breached, why)| is_breached.then_some(why))
}

/// A skill that the extension cannot carry is left out, and `skills/get` says why.
pub(crate) fn list_skills(router: &mut Router<'_>, cursor: &str) -> Result<ListSkillsResult, ErrorData> {
    let (skills, next_cursor) = router.page(cursor, SKILLS_A_PAGE).map_err(unlisted)?;
    let entries = skills.iter().filter_map(|card| entry(router, &card.entry.name).ok());
    Ok(ListSkillsResult { next_cursor, ..ListSkillsResult::with_all_items(entries.collect()) })
}

pub(crate) fn get_skill(router: &mut Router<'_>, asked: &str) -> Result<GetSkillResult, ErrorData> {
    let refused = |error| protocol_error(&error, |message| ErrorData::invalid_params(message, None));
    let skill = router.refresh().and_then(|()| entry(router, &parse(asked)?.0)).map_err(refused)?;
    if skill.uri != asked {
        return Err(refused(err!(NotFound, "that is no skill's URI; this skill's is {}", skill.uri)));
    }
    Ok(GetSkillResult::new(skill))
}

pub(crate) fn list(router: &mut Router<'_>, cursor: &str) -> Result<ListResourcesResult, ErrorData> {
    let (skills, next_cursor) = router.offers(cursor, RESOURCES_A_PAGE).map_err(unlisted)?;
    let resource = |IndexedSkill { entry: IndexEntry { name, .. }, description, .. }| {
        Resource::new(uri(&name, SKILL_MD), name.as_str()).with_description(description).with_mime_type("text/markdown")
    };
    Ok(ListResourcesResult {
        next_cursor,
        ..ListResourcesResult::with_all_items(skills.into_iter().map(resource).collect())
    })
}

pub(crate) fn template() -> ResourceTemplate {
    ResourceTemplate::new(format!("{SCHEME}{{name}}/{{+file}}"), "skill-file")
        .with_description("A file of an installed skill")
}

/// The file's exact bytes, so that they have the digest that `skills/get` lists.
pub(crate) fn read(router: &mut Router<'_>, asked: &str) -> Result<ReadResourceResult, ErrorData> {
    let bytes = router.refresh().and_then(|()| parse(asked)).and_then(|(name, file)| router.read(name.as_str(), &file));
    let bytes =
        bytes.map_err(|error| protocol_error(&error, |message| ErrorData::resource_not_found(message, None)))?;
    let extension = asked.rsplit('.').next().unwrap_or_default().to_lowercase();
    let contents = match (str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0')), extension.as_str()) {
        (Some(text), "md") => ResourceContents::text(text, asked).with_mime_type("text/markdown"),
        (Some(text), "json") => ResourceContents::text(text, asked).with_mime_type("application/json"),
        (Some(text), _) => ResourceContents::text(text, asked).with_mime_type("text/plain"),
        (None, _) => {
            ResourceContents::blob(BASE64_STANDARD.encode(&bytes), asked).with_mime_type(match extension.as_str() {
                "png" => "image/png",
                "jpg" | "jpeg" => "image/jpeg",
                "pdf" => "application/pdf",
                _ => "application/octet-stream",
            })
        }
    };
    Ok(ReadResourceResult::new(vec![contents]))
}
