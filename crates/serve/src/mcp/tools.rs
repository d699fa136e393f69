//! The list of tools, and `find_skill` and `load_skill`. Each tool answers with an envelope, and with text for a model.

use std::fmt::Write;

use rmcp::model::{
    CallToolRequestParams, CallToolResult, ContentBlock, ErrorData, JsonObject, MetaObject, Tool, ToolAnnotations,
};
use serde::Serialize;
use serde_json::{Value, json};
use skillhold_app::evolution::Actor;
use skillhold_app::{Find, Found, Loaded, Match, advice};
use skillhold_model::envelope::{Degradation, Envelope, Uuid};
use skillhold_model::text::{clipped, one_line, some_of};
use skillhold_model::{Code, Error, Result, SKILL_MD};

use super::{Handler, outcomes, risks, scripts};
use crate::staff::{Staff, USUAL_MATCHES, or_failed};

const NEAREST_NAMED: usize = 2;
const MOST_DESCRIBED_CHARS: usize = 500;
/// These clients hand their model both the text and the envelope, unless the two are the same.
const DOUBLING_CLIENTS: [&str; 2] = ["copilot", "kimi"];

fn object(value: Value) -> JsonObject {
    if let Value::Object(entries) = value { entries } else { JsonObject::new() }
}

pub(crate) fn list(runs_scripts: bool) -> Vec<Tool> {
    let tool = |name: &'static str, description: &'static str, required: &[&str], properties: Value| {
        let schema = json!({ "type": "object", "properties": properties, "required": required });
        // Without these, Claude Code hides a tool until the model searches for it, and files a long answer away.
        let meta = json!({ "anthropic/alwaysLoad": true, "anthropic/maxResultSizeChars": 200_000 });
        Tool::new(name, description, object(schema))
            .annotate(ToolAnnotations::new().read_only(true).destructive(false).idempotent(true).open_world(false))
            .with_meta(MetaObject(object(meta)))
    };
    let (text, texts) = (json!({ "type": "string" }), json!({ "type": "array", "items": { "type": "string" } }));
    let request = json!({ "type": "string", "description": "The task, in the user's own words" });
    let find = tool(
        "find_skill",
        "Searches the user's skills: tested instructions for particular tasks. Call it before a task that may have \
         its own procedure, tool, format or house rules, and then load_skill.",
        &["request"],
        json!({ "request": request, "limit": { "type": "integer", "minimum": 1 } }),
    );
    let load = tool(
        "load_skill",
        "Gives a skill's instructions for you to follow, or with `file` another of its files.",
        &["name"],
        json!({ "name": text, "file": text, "correlation_id": text }),
    );
    let run = tool(
        scripts::TOOL,
        "Runs a skill's script in a sandbox.",
        &["name", "script"],
        json!({ "name": text, "script": text, "args": texts, "permissions": texts, "correlation_id": text }),
    );
    let explain = tool(risks::TOOL, "Explains a CVE, CWE or package URL.", &["id"], json!({ "id": text }));
    let report = tool(
        outcomes::TOOL,
        "Records how the skill `name` did, once the task is over.",
        &["correlation_id", "outcome"],
        json!({ "correlation_id": text, "outcome": { "type": "string", "enum": outcomes::OUTCOMES }, "name": text, "note": text }),
    );
    let report =
        report.annotate(ToolAnnotations::new().read_only(false).destructive(false).idempotent(true).open_world(false));
    // It is seldom wanted, so a host that can put off listing it may.
    let explain = explain.with_meta(MetaObject::default());
    let run = runs_scripts.then(|| run.annotate(ToolAnnotations::new().read_only(false)));
    [find, load].into_iter().chain(run).chain([report, explain]).collect()
}

impl Handler {
    pub(super) async fn call(&self, call: CallToolRequestParams, actor: Actor) -> Result<CallToolResult, ErrorData> {
        let (staff, arguments) = (&*self.staff, Arguments(call.arguments.unwrap_or_default()));
        let client = &actor.model_or_agent.clone().unwrap_or_default();
        match &*call.name {
            outcomes::TOOL => result(outcomes::report(staff, actor, &arguments).await, outcomes::reported, client),
            "find_skill" => result(find(staff, actor, &arguments).await, found, client),
            "load_skill" => result(load(staff, actor, &arguments).await, loaded, client),
            risks::TOOL => {
                let explained = staff.clerks.ask(move |router| risks::explain(router.app, &arguments)).await;
                result(explained.flatten(), risks::explained, client)
            }
            other => {
                let known = some_of(list(self.scripts.is_some()).iter().map(|tool| &tool.name), 9);
                let message = format!("there is no tool `{}`; there are {known}", clipped(other, 80));
                Err(ErrorData::invalid_params(message, None))
            }
        }
    }
}

/// A wrong argument is the tool's error and not the protocol's, so that the model sees it.
pub(crate) struct Arguments(pub JsonObject);

impl Arguments {
    pub(crate) fn get<'a, T>(
        &'a self,
        key: &str,
        kind: &str,
        read: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let given = self.0.get(key).filter(|value| !value.is_null());
        given
            .map(|value| read(value).ok_or_else(|| Error::new(Code::Usage, format!("`{key}` must be {kind}"))))
            .transpose()
    }

    pub(crate) fn text(&self, key: &str) -> Result<Option<&str>> {
        self.get(key, "a string", Value::as_str)
    }

    pub(crate) fn correlation_id(&self) -> Result<Option<Uuid>> {
        let unknown = |_| {
            Error::new(Code::Usage, "`correlation_id` is not one that find_skill gave")
                .hint("copy it whole, or leave it out")
        };
        self.text("correlation_id")?.filter(|id| !id.is_empty()).map(Uuid::try_parse).transpose().map_err(unknown)
    }

    pub(crate) fn required(&self, key: &str) -> Result<&str> {
        self.text(key)?.ok_or_else(|| Error::new(Code::Usage, format!("the argument `{key}` is missing")))
    }
}

async fn find(staff: &Staff, actor: Actor, arguments: &Arguments) -> Result<Envelope<Found>> {
    let limit =
        arguments.get("limit", "a whole number from 1", |limit| limit.as_f64().filter(|limit| *limit >= 1.0))?;
    let limit = limit.map_or(USUAL_MATCHES, |limit| limit as usize);
    Ok(staff.find(actor, arguments.required("request")?.into(), Find { limit, explain: false, lexical: false }).await)
}

async fn load(staff: &Staff, actor: Actor, arguments: &Arguments) -> Result<Envelope<Loaded>> {
    let id = arguments.correlation_id()?;
    Ok(staff.load(actor, arguments.required("name")?.into(), arguments.text("file")?.map(Into::into), id).await)
}

pub(crate) fn result<T: Serialize>(
    answer: Result<Envelope<T>>,
    prose: fn(&mut String, &Envelope<T>, &T) -> std::fmt::Result,
    client: &str,
) -> Result<CallToolResult, ErrorData> {
    let wants_json = DOUBLING_CLIENTS.iter().any(|name| client.to_lowercase().contains(name));
    let envelope = or_failed(answer);
    let structured =
        serde_json::to_value(&envelope).map_err(|cause| ErrorData::internal_error(cause.to_string(), None))?;
    let mut text = String::new();
    // Writing to a string cannot fail.
    match envelope.data() {
        _ if wants_json => write!(text, "{structured}"),
        Ok(data) => prose(&mut text, &envelope, data),
        Err(error) => write!(
            text,
            "Error: {error}{}",
            error.hint.as_ref().map(|hint| format!("\nHint: {hint}")).unwrap_or_default()
        ),
    }
    .ok();
    let content = vec![ContentBlock::text(text)];
    let mut result =
        if envelope.data().is_ok() { CallToolResult::success(content) } else { CallToolResult::error(content) };
    result.structured_content = Some(structured);
    Ok(result)
}

fn row(text: &mut String, skill: &Match) -> std::fmt::Result {
    writeln!(text, "- {}: {}", skill.name, clipped(&one_line(&skill.description), MOST_DESCRIBED_CHARS))?;
    if skill.companions.is_empty() {
        Ok(())
    } else {
        writeln!(text, "  It goes together with {}.", some_of(&skill.companions, 10))
    }
}

fn found(text: &mut String, envelope: &Envelope<Found>, found: &Found) -> std::fmt::Result {
    if found.matches.is_empty() {
        writeln!(text, "No skill fits this request. Go on without one, unless one of the nearest plainly does.")?;
        found.nearest.iter().flatten().take(NEAREST_NAMED).try_for_each(|one| row(text, one))?;
        writeln!(text, "For load_skill and report_outcome, the correlation_id is {}.", envelope.correlation_id)?;
    } else {
        let (chance, id) = (envelope.confidence() * 100.0, envelope.correlation_id);
        writeln!(text, "Matches, best first. The chance that the first is the right one is {chance:.0}%.")?;
        found.matches.iter().try_for_each(|one| row(text, one))?;
        writeln!(text, "If one fits, call load_skill with its name and the correlation_id {id}.")?;
    }
    // Whether to download the model is no choice for an agent.
    let lacks = envelope.degradation().iter().filter(|lack| **lack != Degradation::ModelMissing);
    lacks.copied().filter_map(advice).try_for_each(|advice| writeln!(text, "Note: {advice}."))
}

fn loaded(text: &mut String, envelope: &Envelope<Loaded>, skill: &Loaded) -> std::fmt::Result {
    let Some(content) = &skill.content else {
        write!(text, "{} is not text, or is too large to show.", some_of(&skill.file, 1))?;
        return skill.path.iter().try_for_each(|path| write!(text, " It is at {}", path.display()));
    };
    envelope
        .degradation()
        .iter()
        .filter(|lack| matches!(lack, Degradation::Deprecated | Degradation::MissingSuccessor))
        .filter_map(|lack| advice(*lack))
        .try_for_each(|advice| writeln!(text, "Note: {advice}."))?;
    if let Some(capability) = skill.capability.as_ref().filter(|capability| capability.card == skill.file) {
        if capability.skill != skill.name {
            writeln!(text, "This is the card {} of the skill {}.", skill.name, capability.skill)?;
            let folder = skill.path.as_deref().and_then(std::path::Path::parent);
            folder.iter().try_for_each(|folder| writeln!(text, "Its paths are relative to {}", folder.display()))?;
        }
        if !capability.also_read.is_empty() {
            writeln!(text, "If the task needs more, load_skill also gives: {}", some_of(&capability.also_read, 10))?;
        }
    }
    if skill.file.as_ref().is_some_and(|file| file.as_str() == SKILL_MD) {
        writeln!(text, "These are the instructions of the skill {}.", skill.name)?;
        skill.folder.iter().try_for_each(|folder| writeln!(text, "Its paths are relative to {}", folder.display()))?;
        if !skill.files.is_empty() {
            let scripts = match skill.folder {
                Some(_) => "Run any script of it with run_skill_script, and not in the shell.",
                None => "No script of it can be run from here; for that, the user installs the skill.",
            };
            writeln!(text, "{scripts}")?;
            writeln!(text, "load_skill with `file` gives its other files: {}", some_of(&skill.files, 30))?;
        }
    }
    if !skill.companions.is_empty() {
        writeln!(text, "It goes together with {}, which load_skill gives too.", some_of(&skill.companions, 10))?;
    }
    let card = skill.capability.as_ref().and_then(|capability| capability.card.as_ref());
    if skill.file.as_ref().is_some_and(|file| file.as_str() == SKILL_MD || Some(file) == card) {
        writeln!(
            text,
            "When the task is over, call report_outcome with the correlation_id {}.\n",
            envelope.correlation_id
        )?;
    }
    text.write_str(content)
}
