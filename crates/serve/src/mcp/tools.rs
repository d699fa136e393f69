//! The list of tools, and the way to each. A tool answers with an envelope, and with text for a model.

use rmcp::model::{CallToolRequestParams, CallToolResult, ErrorData, JsonObject, MetaObject, Tool, ToolAnnotations};
use serde_json::{Value, json};
use skillhold_evolve::Actor;
use skillhold_model::Result;
use skillhold_model::text::{clipped, some_of};

use super::arguments::Arguments;
use super::results::result;
use super::{Handler, outcomes, risks, scripts, skills};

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
    let text = json!({ "type": "string" });
    let texts = json!({ "type": "array", "items": { "type": "string" } });
    // Each byte here is in each request of a host.
    let advice = "One task in the user's words. Name tools, file types, errors; omit pastes";
    let request = json!({ "type": "string", "description": advice });
    let outcome = json!({ "type": "string", "enum": outcomes::OUTCOMES });
    let find = tool(
        skills::FIND,
        "Searches the user's skills: instructions for particular tasks. Call it before a task that may have \
         its own procedure, tool, format or house rules, then load_skill.",
        &["request"],
        json!({ "request": request, "limit": { "type": "integer", "minimum": 1 } }),
    );
    let load = tool(
        skills::LOAD,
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
        json!({ "correlation_id": text, "outcome": outcome, "name": text, "note": text }),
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
        let services = &*self.services;
        let arguments = Arguments(call.arguments.unwrap_or_default());
        let client = &actor.model_or_agent.clone().unwrap_or_default();
        match &*call.name {
            outcomes::TOOL => result(outcomes::report(services, actor, &arguments).await, outcomes::reported, client),
            skills::FIND => result(skills::find(services, actor, &arguments).await, skills::found, client),
            skills::LOAD => result(skills::load(services, actor, &arguments).await, skills::loaded, client),
            risks::TOOL => {
                let explained = services.loaders.ask(move |router| risks::explain(router.cx, &arguments)).await;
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
