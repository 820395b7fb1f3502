//! Helpers that several suites share. The fakes that unit tests also use are in `crates/testkit`.
//!
//! The folder `peers` holds the programs that tests talk to, and pins the versions of the real ones.

pub mod action;
pub mod agent_programs;
pub mod ai;
pub mod files_server;
mod loopback;
pub mod mcp;
mod project;
pub mod server;
pub mod stalling_server;
pub mod web_server;

pub use project::{Project, RunOutput, RunningVisor, VisorCommand, wait_until};

/// Returns a made-up GitHub token that the `scan` step detects. Each `number` gives a different one.
pub fn fake_token(number: u32) -> String {
    format!("ghp_{}{number}", "q8Zr3LmV0pXa".repeat(3))
}
