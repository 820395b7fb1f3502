//! Plans, schedules and records a run.
//!
//! A [`Plan`] says which steps run, and the scheduler decides when, without any I/O. The driver does what the
//! scheduler decides: it runs each [`Job`] through a [`Provider`], writes the result to the journal, and
//! tells the [`Reporter`]s.

mod context;
mod driver;
mod earlier_findings;
mod embedded;
mod engine;
mod execution;
mod graph;
mod job;
mod journal;
mod memory;
mod outcome;
mod path_limit;
mod plan;
mod programs;
mod provider;
mod recording;
mod reporter;
mod result;
mod run;
mod scheduler;
pub mod schema;
mod spans;
mod state;
mod subject;
mod sum;
mod timestamp;
mod trial_merge;
mod trigger;
mod workspace_settings;

pub use embedded::embedded_json;
pub use engine::Engine;
pub use execution::{min_severity_note, passes_conditions};
pub use job::Job;
pub use memory::{Memory, MemoryError};
pub use outcome::{CancelReason, Failure, FailureKind, Outcome, SkipReason};
pub use path_limit::PathLimit;
pub use plan::{
    EventFilter, LeftOut, Link, LinkAction, Omission, Outlined, Participation, Plan, PlanError, Roots,
    Selection, SelectionAdvice,
};
pub use programs::Place;
pub use provider::{Provider, StepError, StepOutput, ToolHost};
pub use reporter::{LogLevel, PlannedStep, ReportError, Reporter, RunEvent};
pub use result::{RunResult, StepResult};
pub use run::{Run, RunOptions};
pub use state::WorkflowCaller;
pub use subject::{IssueDetails, LazySubject, LinkedIssue, Subject, SubjectKind};
pub use timestamp::remove_timestamp;
pub use tokio_util::sync::CancellationToken;
pub use trial_merge::TrialMerge;
pub use trigger::{Author, Comment, Delivery, DiffThread, Trigger};
pub use workspace_settings::WorkspaceSettings;
