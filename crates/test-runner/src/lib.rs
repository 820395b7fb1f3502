//! Runs the YAML test suites of a configuration.
//!
//! A [`Suite`] is a list of cases, and each case has one or more stages. A stage is one run of the real
//! engine, in which mocks answer in place of the providers and GitHub is a fake that records its calls.
//! Afterwards the recording of the run is compared with the stage's `expect` block.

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

pub use discovery::{DiscoveryError, SuiteFiles};
pub use mock::MOCKABLE_TYPES;
pub use report::{CaseResult, Problem, StageResult, SuiteResult, TestReport};
pub use runner::{Runner, TestOptions};
pub use suite::Suite;
