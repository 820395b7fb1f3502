//! A reporter that writes a run's progress to `tracing`, a line for each event.

use async_trait::async_trait;
use tracing::{debug, error, info, warn};
use visor_engine::{LogLevel, Outcome, ReportError, Reporter, RunEvent, RunResult, SkipReason, StepResult};
use visor_findings::count;

/// The `tracing` target of what steps themselves log, as opposed to progress.
pub const STEP_LOG_TARGET: &str = "visor::step";

/// Logs progress.
pub struct LogReporter;

#[async_trait]
impl Reporter for LogReporter {
    async fn event(&mut self, event: &RunEvent) {
        match event {
            RunEvent::Started { steps } => {
                debug!(
                    "planned: {}",
                    steps.iter().map(|step| step.name.as_str()).collect::<Vec<_>>().join(", ")
                );
            }
            RunEvent::StepStarted { step, items: None } => debug!("{step}: started"),
            RunEvent::StepStarted { step, items: Some(items) } => debug!("{step}: started on {items} items"),
            RunEvent::StepFinished(result) => log_result(result),
            RunEvent::Log { step, level, text } => log_message(step.as_deref(), *level, text),
            _ => {}
        }
    }

    async fn finish(&mut self, _result: &RunResult) -> Result<(), ReportError> {
        Ok(())
    }
}

fn log_result(result: &StepResult) {
    let (name, seconds) = (&result.name, result.duration.as_secs_f64());
    match &result.outcome {
        Outcome::Passed => match result.findings.len() {
            0 => info!("{name}: passed in {seconds:.1} s"),
            found => info!("{name}: {} in {seconds:.1} s", count(found, "finding")),
        },
        Outcome::Failed(failure) if result.tolerated => {
            warn!("{name}: failed, which is tolerated: {}", failure.message)
        }
        Outcome::Failed(failure) => error!("{name}: {}", failure.message),
        // These two causes skip every step of a review. The report says so once, so the log need not repeat
        // it.
        Outcome::Skipped(reason)
            if matches!(
                result.outcome.root_cause(),
                Outcome::Skipped(SkipReason::NoModelKey { .. } | SkipReason::NoChange)
            ) =>
        {
            debug!("{name}: skipped: {reason}");
        }
        Outcome::Skipped(reason) => info!("{name}: skipped: {reason}"),
        Outcome::Cancelled(reason) => warn!("{name}: cancelled: {reason}"),
    }
}

fn log_message(step: Option<&str>, level: LogLevel, text: &str) {
    let line = step.map_or_else(|| text.to_owned(), |step| format!("{step}: {text}"));
    match level {
        LogLevel::Debug => debug!(target: STEP_LOG_TARGET, "{line}"),
        LogLevel::Info => info!(target: STEP_LOG_TARGET, "{line}"),
        LogLevel::Warn => warn!(target: STEP_LOG_TARGET, "{line}"),
        LogLevel::Error => error!(target: STEP_LOG_TARGET, "{line}"),
    }
}
