//! Runs Visor pipelines from Rust. Start with [`Visor`].
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let dir = tempfile::tempdir()?;
//! use visor::{Environment, Source, Visor, json};
//!
//! let visor = Visor::new(dir.path(), Environment::from_process());
//! let loaded = visor.load(Source::text("steps: {answer: {type: script, content: 6 * 7}}")).await?;
//! let result = visor.run(loaded.config).await?;
//!
//! assert!(result.passed());
//! assert_eq!(result.steps[0].output.as_deref(), Some(&json!(42)));
//! # Ok(()) }
//! ```
//!
//! | To | See |
//! |---|---|
//! | Load a configuration | [`Visor::load`] |
//! | List the steps that would run | [`RunBuilder::resolve`] |
//! | Listen, or publish results | [`RunBuilder::on_event`], [`RunBuilder::reporter`] |
//! | Cancel | [`RunBuilder::cancel_on`] |
//! | Add a step type | [`VisorBuilder::provider`] |
//! | Limit what JavaScript may use | [`VisorBuilder::javascript_worker`] |
//!
//! A front end that takes its files or its change from elsewhere fills in a [`RunRequest`], which is what
//! [`Visor`] does too. [`Project`] does that for a local change, and [`github`] reads a pull request or an
//! issue. This crate is the one place where a [`Run`] is put together and providers are wired into the
//! [`Engine`].

#![warn(missing_docs)]

mod error;
pub mod github;
mod log;
mod narrowing;
mod policy;
mod project;
mod remote;
mod request;
mod run;
mod runtime;
#[cfg(test)]
mod tests;
mod visor;

pub use async_trait::async_trait;
pub use error::{Error, LocalChangeError};
pub use log::{LogReporter, STEP_LOG_TARGET};
pub use policy::{ConfigFiles, Policy, ProgramPlace, Secrets, without_github_token};
pub use project::{LocalChange, Project};
pub use remote::remote_policy;
pub use request::{PreparedRun, RunInput, RunRequest};
pub use run::RunBuilder;
pub use runtime::Runtime;
pub use serde_json::{Map, Value, json};
pub use visor::{Visor, VisorBuilder};
pub use visor_ai::{ModelRecording, RecordingError};
pub use visor_change::{Change, ChangeError, ChangedFile, FileStatus, Hunk, Line, LineKind, Patch};
pub use visor_config::reference::json_schema;
pub use visor_config::{
    Config, Diagnostic, Event, Level, LoadError, Loaded, Loader, NotReviewed, Origin, RunTarget, Source,
    Standalone, Step, StepKind, Strictness, TagFilter, Template,
};
pub use visor_engine::{
    Author, CancelReason, CancellationToken, Comment, Delivery, Engine, EventFilter, Failure, FailureKind,
    Job, Link, LinkAction, LogLevel, Memory, Omission, Outcome, Outlined, Participation, PathLimit, Plan,
    PlanError, PlannedStep, Provider, ReportError, Reporter, Roots, Run, RunEvent, RunOptions, RunResult,
    Selection, SelectionAdvice, SkipReason, StepError, StepOutput, StepResult, Subject, SubjectKind, Trigger,
    WorkspaceSettings,
};
pub use visor_expr::{Context, Data, Evaluator, run_worker};
pub use visor_findings::{
    ChangeSummary, Completeness, Coverage, Dropped, FailLevel, Finding, Format, OpenFinding, RenderOptions,
    Report, Severity, Shortfall, Status, StepReport, UsageTotal, Verdict,
};
pub use visor_host::{Environment, FileError, FileSource, Redactor};
pub use visor_steps::{
    Ai, Command, CostEstimator, Estimate, EstimateError, GithubProvider, HumanInput, Inquiry, LONGEST_ANSWER,
    Respondent, token_price, usage_total, wire_api,
};
use visor_steps::{Log, Noop, Scan, Script, Tools, Workflow};

/// The argument with which the `visor` program calls [`run_worker`].
pub const WORKER_ARGUMENT: &str = "__js-worker";

/// The step types that the provider [`Ai`] runs.
pub const AI_TYPES: [&str; 2] = ["ai", "claude-code"];

/// Makes the examples in `docs/sdk-rust.md` run as doc tests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/sdk-rust.md")]
struct Manual;

/// An engine that runs every built-in step type.
///
/// `github` steps are skipped until you register a [`GithubProvider`] for an issue or pull request.
/// `human-input` steps ask nobody until you register a [`HumanInput`] with a [`Respondent`].
pub fn engine(evaluator: Evaluator, redactor: Redactor) -> Engine {
    let mut engine = Engine::new(evaluator, redactor);
    engine.name_time_limit("--timeout");
    let web = visor_steps::Web::default();
    engine.register("a2a", visor_steps::A2a(web.clone()));
    engine.register_for(&AI_TYPES, Ai::default());
    engine.register("command", Command);
    engine.register("git-checkout", visor_steps::GitCheckout::default());
    engine.register("github", GithubProvider::default());
    engine.register("http", visor_steps::Http(web.clone()));
    engine.register("http_client", visor_steps::HttpClient(web.clone()));
    engine.register("http_input", visor_steps::HttpInput);
    engine.register("human-input", HumanInput::default());
    engine.register("log", Log);
    engine.register("mcp", visor_steps::Mcp);
    engine.register("memory", visor_steps::MemoryProvider);
    engine.register("noop", Noop);
    engine.register("scan", Scan);
    engine.register("script", Script);
    engine.register("utcp", visor_steps::Utcp(web.clone()));
    engine.register("workflow", Workflow);
    engine.register_tools(Tools::new(web));
    engine
}
