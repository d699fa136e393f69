//! The router as an MCP server over a pair of streams, and the HTTP server with the dashboard.
//!
//! This is the only crate with an async interface. It decides nothing: each request becomes a call on `app`.
//! It is internal: the stable surface is the MCP tools and resources, and the routes of `openapi.json`.

mod http;
mod mcp;
mod metrics;
mod services;
mod worker_pool;

pub use self::http::{Audience, Links, Listen, serve_http};
pub use self::mcp::serve;
