//! The `tracing` spans of runs and steps. They record names and outcomes, but never a step's content.

use tracing::Span;
use tracing::field::Empty;
use visor_host::SPAN_TARGET;

use crate::{Job, Outcome, Run, RunResult, StepResult};

pub(crate) fn of_run(run: &Run) -> Span {
    tracing::info_span!(
        target: SPAN_TARGET,
        "visor.run",
        visor.event = run.plan.event().map(|event| event.as_str()),
        visor.repository = run.trigger.repository,
        visor.outcome = Empty,
        otel.status_code = Empty,
    )
}

pub(crate) fn end_run(span: &Span, result: &RunResult) {
    if span.is_disabled() {
        return;
    }
    if result.interrupted {
        span.record("visor.outcome", "cancelled");
    } else if result.passed() {
        span.record("visor.outcome", "passed");
    } else {
        span.record("visor.outcome", "failed").record("otel.status_code", "error");
    }
}

pub(crate) fn of_step(job: &Job) -> Span {
    tracing::info_span!(
        target: SPAN_TARGET,
        "visor.step",
        otel.name = format!("step {}", job.full_name()),
        visor.step.name = job.full_name(),
        "visor.step.type" = job.step().kind.type_name(),
        visor.step.item = job.item().map(|item| item as i64),
        visor.step.attempt = i64::from(job.attempt()),
        visor.step.findings = Empty,
        visor.step.skip_reason = Empty,
        visor.outcome = Empty,
        "error.type" = Empty,
        otel.status_code = Empty,
    )
}

pub(crate) fn end_step(span: &Span, result: &StepResult) {
    span.record("visor.step.findings", result.findings.len() as i64);
    match &result.outcome {
        Outcome::Passed => span.record("visor.outcome", "passed"),
        Outcome::Cancelled(_) => span.record("visor.outcome", "cancelled"),
        Outcome::Skipped(reason) => {
            span.record("visor.outcome", "skipped").record("visor.step.skip_reason", reason.code())
        }
        Outcome::Failed(failure) => span
            .record("visor.outcome", "failed")
            .record("error.type", &failure.rule)
            .record("otel.status_code", "error"),
    };
}
