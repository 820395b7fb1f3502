//! `visor serve`: takes webhooks and schedules, stores each as a run, and runs it.

mod http;
mod queue;
mod work;

pub use http::{HttpListener, ListenError};
pub use queue::{
    DatabaseLocation, RunEventKind, RunRecord, RunStatus, RunStore, StoreError, UnknownRunStatus,
};
pub use work::{Pipeline, WorkError, Workers};
