//! Which MCP method is answered by what.

mod arguments;
mod consent;
mod outcomes;
mod resources;
mod results;
mod risks;
mod scripts;
mod skills;
mod stdio;
mod tools;
mod transport;

use std::sync::Arc;

use axum::http::header::USER_AGENT;
use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CustomRequest, CustomResult, ErrorCode, ErrorData, GetSkillRequestParams,
    GetSkillResult, Implementation, InitializeRequestParams, InitializeResult, ListResourceTemplatesResult,
    ListResourcesResult, ListSkillsResult, ListToolsResult, PaginatedRequestParams, ReadResourceRequestParams,
    ReadResourceResponse, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler};
use skillhold_app::router::Router;
use skillhold_app::usage::local;
use skillhold_evolve::Actor;
use skillhold_model::text::clipped;

use self::scripts::Scripts;
use crate::services::Services;

pub use self::stdio::serve;

/// Some hosts show the model this and no tool, and others the tools and not this. So both explain the router,
/// and in few words, since every request pays for them.
const INSTRUCTIONS: &str = "The user has too many skills to list. Before a task that may have its own procedure, \
    tool, format or house rules, call find_skill. If a match fits, call load_skill and follow it.";
/// For a server with resources these add tools of their own to every request, which do no more than `load_skill`.
const RESOURCE_TOOL_CLIENTS: [&str; 2] = ["gemini-cli", "opencode"];

/// The methods that take parameters. A request for one reaches `on_custom_request` if they do not parse.
const WITH_PARAMS: [&str; 9] = [
    "initialize",
    "server/discover",
    "tools/list",
    "tools/call",
    "resources/list",
    "resources/templates/list",
    "resources/read",
    "skills/list",
    "skills/get",
];

pub(crate) type McpContext = RequestContext<RoleServer>;
type PageRequest = Option<PaginatedRequestParams>;

#[derive(Debug)]
pub(crate) struct Handler {
    services: Arc<Services>,
    /// A server on HTTP runs none.
    scripts: Option<Scripts>,
}

impl Handler {
    /// Each request must carry its [`Actor`] among its extensions.
    pub(crate) fn over_http(services: Arc<Services>) -> Self {
        Self { services, scripts: None }
    }

    async fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Router<'_>) -> Result<T, ErrorData> + Send + 'static,
    ) -> Result<T, ErrorData> {
        self.services.loaders.ask(job).await.map_err(|error| ErrorData::internal_error(error.message, None))?
    }
}

/// Who is calling, and through which client. Before 2026-07-28 a client gives its name only once, and HTTP keeps no
/// state.
fn caller(context: &McpContext) -> Actor {
    let http = context.extensions.get::<Parts>();
    let client = context.client_info().map(|client| client.name);
    let program = http.and_then(|http| http.headers.get(USER_AGENT)?.to_str().ok());
    let is_named = http.is_none() || context.meta.client_info().is_some();
    let actor = http.and_then(|http| http.extensions.get::<Actor>().cloned()).unwrap_or_else(|| local(None));
    actor.through(if is_named { client.as_deref() } else { program })
}

fn cursor(page: PageRequest) -> String {
    page.and_then(|page| page.cursor).unwrap_or_default()
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_resources().enable_tools().enable_skills().build())
            .with_server_info(Implementation::new("skillhold", env!("CARGO_PKG_VERSION")).with_title("Skillhold"))
            .with_instructions(INSTRUCTIONS)
    }

    async fn initialize(
        &self,
        hello: InitializeRequestParams,
        context: McpContext,
    ) -> Result<InitializeResult, ErrorData> {
        let mut answer = self.negotiate_initialize(&hello)?;
        if RESOURCE_TOOL_CLIENTS.iter().any(|client| hello.client_info.name.starts_with(client)) {
            answer.capabilities = ServerCapabilities::builder().enable_tools().build();
        }
        context.peer.set_peer_info(hello);
        Ok(answer)
    }

    async fn list_tools(&self, _: PageRequest, _: McpContext) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::list(self.scripts.is_some())))
    }

    async fn call_tool(&self, call: CallToolRequestParams, context: McpContext) -> Result<CallToolResponse, ErrorData> {
        let actor = caller(&context);
        if let Some(scripts) = self.scripts.as_ref().filter(|_| call.name == scripts::TOOL) {
            let client = actor.model_or_agent.unwrap_or_default();
            let ran = context.ct.run_until_cancelled(scripts.call(call, &context, &client)).await;
            return ran.unwrap_or_else(|| Err(ErrorData::internal_error("the call was cancelled", None)));
        }
        Ok(self.call(call, actor).await?.into())
    }

    async fn list_skills(&self, page: PageRequest, _: McpContext) -> Result<ListSkillsResult, ErrorData> {
        self.ask(|router| resources::list_skills(router, &cursor(page))).await
    }

    async fn get_skill(&self, skill: GetSkillRequestParams, _: McpContext) -> Result<GetSkillResult, ErrorData> {
        self.ask(move |router| resources::get_skill(router, &skill.uri)).await
    }

    async fn list_resources(&self, page: PageRequest, _: McpContext) -> Result<ListResourcesResult, ErrorData> {
        self.ask(|router| resources::list(router, &cursor(page))).await
    }

    async fn list_resource_templates(
        &self,
        _: PageRequest,
        _: McpContext,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        Ok(ListResourceTemplatesResult::with_all_items(vec![resources::template()]))
    }

    async fn read_resource(
        &self,
        file: ReadResourceRequestParams,
        _: McpContext,
    ) -> Result<ReadResourceResponse, ErrorData> {
        Ok(self.ask(move |router| resources::read(router, &file.uri)).await?.into())
    }

    async fn on_custom_request(
        &self,
        CustomRequest { method, .. }: CustomRequest,
        _: McpContext,
    ) -> Result<CustomResult, ErrorData> {
        if WITH_PARAMS.contains(&method.as_str()) {
            let message = format!("the params of {method} lack a field, or one has the wrong type");
            return Err(ErrorData::invalid_params(message, None));
        }
        let message = format!("there is no method `{}`", clipped(&method, 80));
        Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, message, None))
    }
}
