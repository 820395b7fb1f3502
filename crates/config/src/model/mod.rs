//! The configuration as the rest of Visor sees it, with keys renamed, defaults applied and files read.
//!
//! Fields are named after their YAML keys. A field marked `#[serde(skip)]` is worked out by the loader.
//!
//! The JSON Schema is derived from these types, and the first paragraph of a field's comment is what an
//! editor shows for its key. Schemars reads neither `alias` nor `deserialize_with`, so a field repeats them
//! as `extend("aliases" = […])` and `with`.

mod a2a;
mod ai;
mod ai_defaults;
mod commands;
mod config;
mod event;
mod http;
mod kinds;
mod linter;
mod local;
mod mcp;
mod output;
mod pass;
mod path_set;
mod review;
mod role;
mod routing;
mod scheduler;
mod schema;
mod server;
pub(crate) mod skip;
mod step;
mod tools;
mod value;

pub use a2a::*;
pub use ai::*;
pub use ai_defaults::*;
pub use commands::*;
pub use config::*;
pub use event::*;
pub use http::*;
pub use kinds::*;
pub use linter::LinterFindings;
pub use local::*;
pub use mcp::*;
pub use output::*;
pub use pass::*;
pub use path_set::*;
pub use review::*;
pub use role::*;
pub use routing::*;
pub use scheduler::*;
pub use schema::*;
pub use server::*;
pub use skip::{NotReviewed, PullFacts, ReviewSkip};
pub use step::*;
pub use tools::*;
pub use value::Templated;
pub use visor_findings::Severity;
pub use visor_findings::linter::{LinterFilter, LinterFormat};

/// A JSON object that keeps the order of its keys.
pub type Object = serde_json::Map<String, serde_json::Value>;
