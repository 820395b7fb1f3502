//! Plans, schedules and records a run.
//!
//! A [`Plan`] says which steps run. The scheduler decides when, without any I/O; the driver carries out
//! its effects through [`Provider`]s, writes the journal and tells the [`Reporter`]s.

mod conclusion;
mod context;
mod driver;
mod earlier;
mod embedded;
mod engine;
mod execution;
mod graph;
mod job;
mod journal;
mod memory;
mod outcome;
mod plan;
mod provider;
mod reporter;
mod result;
mod run;
mod scheduler;
pub mod schema;
mod session;
mod spans;
mod sub_run;
mod subject;
mod sum;
mod trial_merge;
mod trigger;
mod workplace;

pub use context::passes_conditions;
pub use embedded::embedded_json;
pub use engine::Engine;
pub use job::Job;
pub use memory::Memory;
pub use outcome::{CancelReason, Failure, FailureKind, Outcome, SkipReason};
pub use plan::{
    EventFilter, LeftOut, Link, LinkAction, Omission, Outlined, Plan, PlanError, Role, Roots, Selection,
    SelectionAdvice,
};
pub use provider::{Provider, StepError, StepOutput, ToolHost};
pub use reporter::{LogLevel, PlannedStep, ReportError, Reporter, RunEvent};
pub use result::{RunResult, StepResult};
pub use run::{MissingKey, Run};
pub use session::Caller;
pub use subject::{IssueDetails, LazySubject, Subject, SubjectKind};
pub use tokio_util::sync::CancellationToken;
pub use trial_merge::TrialMerge;
pub use trigger::{Author, Comment, Delivery, Trigger};
pub use workplace::{MakeWorkspace, Place, Programs};
