//! A suite for each step type, and one for the tools that steps call.

mod a2a;
mod agent_programs;
mod ai;
mod command;
mod git_checkout;
mod http;
mod human_input;
mod linters;
mod mcp;
mod scan;
mod tools;
mod utcp;
