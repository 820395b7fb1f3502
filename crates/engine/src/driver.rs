//! Carries out the scheduler's effects: tasks, timers and journal entries.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use indexmap::IndexMap;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;
use visor_expr::Data;

use crate::execution::{self, Executed, Start};
use crate::graph::StepId;
use crate::scheduler::{Effect, Ending, Hook, Input, JobId, Options, Routes, Scheduler, Task};
use crate::session::Session;
use crate::{Failure, Job, RunEvent, spans};

/// What a finished piece of work brings back.
enum Done {
    Executed(JobId, Box<Executed>),
    Routed(StepId, Hook, Routes),
    Woke(StepId),
}

struct Driver {
    session: Arc<Session>,
    work: JoinSet<Done>,
    /// The steps that are at work.
    starts: HashMap<StepId, Arc<Start>>,
    inner_outputs: HashMap<StepId, IndexMap<String, Data>>,
    /// Ends hooks that are being evaluated when the run is cancelled.
    cancel: CancellationToken,
}

/// Runs the session's plan to its end. Returns whether `cancel` cut it short.
pub(crate) async fn drive(session: &Arc<Session>, cancel: &CancellationToken) -> bool {
    let mut scheduler = Scheduler::new(session.plan.clone(), options(session));
    let mut driver = Driver {
        session: session.clone(),
        work: JoinSet::new(),
        starts: HashMap::new(),
        inner_outputs: HashMap::new(),
        cancel: cancel.clone(),
    };
    let mut interrupted = cancel.is_cancelled();
    let mut input = if interrupted { Input::Cancel } else { Input::Begin };
    loop {
        for effect in scheduler.advance(input) {
            driver.apply(effect).await;
        }
        if scheduler.is_done() {
            return interrupted;
        }
        input = tokio::select! {
            biased;
            () = cancel.cancelled(), if !interrupted => {
                interrupted = true;
                Input::Cancel
            }
            done = driver.work.join_next() => match done {
                Some(Ok(done)) => driver.take_in(done).await,
                // Tasks catch their own panics, so the runtime itself is shutting down.
                _ => return true,
            },
        };
    }
}

fn options(session: &Session) -> Options {
    let (shared, config) = (&session.shared, session.plan.config());
    let only_waits = |step: &StepId| session.provider(*step).is_some_and(|provider| provider.only_waits());
    Options {
        parallelism: shared.parallelism,
        fail_fast: shared.run.fail_fast || config.fail_fast,
        slotless: (0..config.steps.len()).filter(only_waits).collect(),
    }
}

impl Driver {
    async fn apply(&mut self, effect: Effect) {
        match effect {
            Effect::Start(task) => self.start(task),
            Effect::Conclude { step, ending, items } => self.conclude(step, &ending, items.as_deref()).await,
            Effect::Record { step, outcome } => self.session.record(step, outcome),
            Effect::Amend { step, failure } => self.session.amend(step, failure),
            Effect::Route { job, hook, invocation, jumps } => {
                let job = Job::new(self.session.clone(), job, invocation, self.cancel.child_token());
                self.work.spawn(async move {
                    let routes = AssertUnwindSafe(execution::route(&job, hook, jumps)).catch_unwind().await;
                    let routes =
                        routes.unwrap_or_else(|_| Routes { failure: Some(crash()), ..Routes::default() });
                    Done::Routed(job.id.step, hook, routes)
                });
            }
            Effect::Wake(step, delay) => {
                self.work.spawn(tokio::time::sleep(delay).map(move |()| Done::Woke(step)));
            }
            Effect::Cancel(step, reason) => {
                self.starts.get(&step).into_iter().for_each(|start| start.cancel(&reason))
            }
        }
    }

    fn start(&mut self, task: Task) {
        let start =
            self.starts.entry(task.id.step).or_insert_with(|| Arc::new(Start::new(task.items))).clone();
        let job = Job::new(self.session.clone(), task.id, task.invocation, start.token());
        let span = spans::of_step(&job);
        self.work.spawn(async move {
            let execution = execution::execute(&job, task.obstacle, &start).instrument(span.clone());
            let executed = AssertUnwindSafe(execution).catch_unwind().await;
            let executed = executed.unwrap_or_else(|_| Executed::failed(&job, crash()));
            spans::end_step(&span, &executed.result);
            Done::Executed(job.id, Box::new(executed))
        });
    }

    async fn take_in(&mut self, done: Done) -> Input {
        match done {
            Done::Executed(job, executed) => {
                let Executed { result, ending, inner } = *executed;
                if self.starts.get(&job.step).is_some_and(|start| start.is_mapped()) {
                    self.session.announce(|| RunEvent::ItemFinished { step: result.name.clone() });
                }
                self.session.journal.hold(job.step, job.scope.position(), result);
                self.inner_outputs.insert(job.step, inner);
                Input::Finished(job, ending)
            }
            Done::Routed(step, hook, routes) => {
                self.save_memory(step).await;
                Input::Routed(step, hook, routes)
            }
            Done::Woke(step) => Input::Woke(step),
        }
    }

    async fn conclude(&mut self, step: StepId, ending: &Ending, items: Option<&[Ending]>) {
        self.starts.remove(&step);
        let inner = self.inner_outputs.remove(&step).unwrap_or_default();
        match items {
            Some(items) => self.session.conclude_mapped(step, ending, items),
            None => self.session.conclude_whole(step, inner),
        }
        self.save_memory(step).await;
    }

    /// Saving once a step, not once a change, keeps a long list of items from rewriting the file for each.
    async fn save_memory(&self, step: StepId) {
        if let Err(problem) = self.session.memory.save(&self.cancel).await {
            self.session.amend(step, Failure::execution("memory/error", problem));
        }
    }
}

fn crash() -> Failure {
    Failure::execution("internal/error", "Visor hit an internal error in this step; please report it")
}
