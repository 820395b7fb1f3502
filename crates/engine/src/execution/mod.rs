//! The one path of every execution: `if`, `on_init`, `assume`, the provider, then the verdict.

mod conditions;
mod hooks;
mod invoke;
mod placement;
mod verdict;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use indexmap::IndexMap;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use visor_expr::Data;

pub(crate) use self::hooks::route;
pub(crate) use self::invoke::{Slot, without_slot};
pub(crate) use self::verdict::problem_of;
use crate::scheduler::{Ending, Obstacle};
use crate::{CancelReason, Failure, FailureKind, Job, Outcome, RunEvent, SkipReason, StepError, StepResult};

/// What the executions of one start of a step share.
pub(crate) struct Start {
    items: Option<usize>,
    token: CancellationToken,
    cancelled_for: OnceLock<CancelReason>,
    announced: AtomicBool,
    /// `on_init` runs once, before the first item.
    initial_outputs: OnceCell<Result<Arc<IndexMap<String, Data>>, Failure>>,
}

impl Start {
    pub(crate) fn new(items: Option<usize>) -> Self {
        Self {
            items,
            token: CancellationToken::new(),
            cancelled_for: OnceLock::new(),
            announced: AtomicBool::new(false),
            initial_outputs: OnceCell::new(),
        }
    }

    pub(crate) fn is_mapped(&self) -> bool {
        self.items.is_some()
    }

    /// A token for one execution, which that execution's timeout may also fire.
    pub(crate) fn token(&self) -> CancellationToken {
        self.token.child_token()
    }

    pub(crate) fn cancel(&self, reason: &CancelReason) {
        self.cancelled_for.get_or_init(|| reason.clone());
        self.token.cancel();
    }
}

/// A finished execution.
pub(crate) struct Executed {
    pub(crate) result: StepResult,
    pub(crate) ending: Ending,
    pub(crate) inner: IndexMap<String, Data>,
}

impl Executed {
    fn unrun(job: &Job, outcome: Outcome) -> Self {
        let result = job.session.bare_result(job.id.step, outcome.clone());
        let ending = Ending { completeness: result.completeness.clone(), ..outcome.into() };
        Self { result, ending, inner: IndexMap::new() }
    }

    pub(crate) fn failed(job: &Job, failure: Failure) -> Self {
        verdict::Judgement::of_failure(job, failure).finish()
    }
}

/// Runs `job`, unless `obstacle` or its own conditions stand in the way.
pub(crate) async fn execute(job: &Job, obstacle: Option<Obstacle>, start: &Start) -> Executed {
    let started = Instant::now();
    let finished = invoke::until_cancelled(job, attempt(job, obstacle, start)).await;
    let mut executed = match (finished, start.cancelled_for.get()) {
        (Some(Ok(executed)), None) => executed,
        (Some(Ok(executed)), Some(_)) if executed.result.outcome == Outcome::Passed => executed,
        (Some(Err(StepError::Skipped(reason))), _) => Executed::unrun(job, Outcome::Skipped(reason)),
        (Some(Err(StepError::Failed { failure, .. })), None) => Executed::failed(job, failure),
        (_, reason) => {
            Executed::unrun(job, Outcome::Cancelled(reason.cloned().unwrap_or(CancelReason::Interrupted)))
        }
    };
    executed.result.duration = started.elapsed();
    job.session.shared.engine.observers.iter().for_each(|observer| observer(job, &executed.result));
    executed
}

async fn attempt(job: &Job, obstacle: Option<Obstacle>, start: &Start) -> Result<Executed, StepError> {
    admit(job, obstacle).await?;
    let initial_outputs = start.initial_outputs.get_or_init(|| hooks::on_init(job)).await.clone()?;
    let job = Job { private_outputs: initial_outputs, ..job.clone() };
    conditions::check_assumptions(&job).await?;

    if !start.announced.swap(true, Ordering::Relaxed) {
        job.session.announce(|| RunEvent::StepStarted { step: job.step().name.clone(), items: start.items });
    }
    let (yielded, failure) = match invoke::provider(&job).await {
        Ok(yielded) => (yielded, None),
        Err(StepError::Failed { failure, partial }) => (*partial, Some(failure)),
        Err(skipped) => return Err(skipped),
    };
    Ok(verdict::judge(&job, yielded, failure).await)
}

/// `if` comes first: a step that was not meant to run is not blamed on its dependencies.
async fn admit(job: &Job, obstacle: Option<Obstacle>) -> Result<(), StepError> {
    let condition = conditions::check_if(job).await;
    match (obstacle, condition) {
        (Some(_), unmet @ Err(StepError::Skipped(SkipReason::If { error: None, .. })))
            if job.item().is_none() && !job.step().counts_run_issues =>
        {
            unmet
        }
        (Some(Obstacle::Dependency(reason)), _) => Err(reason.into()),
        (Some(Obstacle::MaxRuns(limit)), Ok(())) => {
            let message =
                format!("the step may run at most {limit} times; raise `max_runs` if that is too few");
            Err(Failure::new(FailureKind::MaxRuns, "limits/max_runs_exceeded", message).into())
        }
        (_, condition) => condition,
    }
}
