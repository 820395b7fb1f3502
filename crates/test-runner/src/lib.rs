//! Runs the YAML test suites of a configuration.
//!
//! A [`Suite`] is read into cases, each of one or more stages. A stage is one run of the real engine, whose
//! providers are wrapped so that mocks can answer for them, and whose GitHub is a recorder. What happened is
//! then held against the stage's expectations.

mod check;
mod discovery;
mod fixture;
mod github;
mod hooks;
mod mock;
mod record;
mod report;
mod runner;
mod setup;
mod stage;
mod suite;

pub use discovery::{DiscoveryError, Found, find, usual_suite};
pub use mock::TYPES as MOCKABLE_TYPES;
pub use report::{CaseResult, Problem, StageResult, SuiteResult, TestReport};
pub use runner::{Options, Runner, Unmocked};
pub use suite::Suite;
