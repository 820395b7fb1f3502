//! The tools that models, scripts and hooks call, and the HTTP client and shell that they run on.
//!
//! [`Tools`] turns the configuration's tools and servers into [`CallableTool`]s, and a [`Toolbox`] holds
//! those of one step. Each kind of tool has a module. This crate knows no step type.

pub mod bash;
mod command;
pub mod edit;
mod host;
mod http;
pub mod json;
pub mod mcp;
mod openapi;
pub mod shell;
mod toolbox;
pub mod utcp;
pub mod web;
mod workflow;

pub use self::host::Tools;
pub use self::toolbox::{Arguments, CallableTool, Toolbox, error_text, tool_error};
