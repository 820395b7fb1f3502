//! Runs a plan, and has the results published.

use std::sync::Arc;

use visor::{Engine, GithubProvider, LogReporter, Reporter};
use visor_config::Event;
use visor_engine::{LeftOut, Place, Plan, StepResult};
use visor_github::{Reaction, Thread};
use visor_github_reporter::{GithubReporter, Target};
use visor_host::FileSource;

use crate::error::Error;
use crate::occasion::Occasion;
use crate::outputs::Outputs;
use crate::preparation::prepare;
use crate::selection::Selector;
use crate::session::Session;
use crate::target::publisher;
use crate::trust::Trust;
use crate::{conversation, outcome, self_edits};

/// Steps to run, and on what.
pub(crate) struct Assignment {
    pub occasion: Occasion,
    pub plan: Plan,
    /// The trusted files, from which the config came.
    pub config_files: Arc<dyn FileSource>,
    /// What the review will not cover.
    pub caveats: Vec<String>,
}

/// Runs the steps between two reactions. An error fails the job.
pub(crate) async fn carry_out(
    session: &Session<'_>,
    assignment: Assignment,
    outputs: &mut Outputs,
) -> Result<(), Error> {
    let mut at_work = None;
    if let Some(target) = assignment.occasion.reactable() {
        let react = conversation::react(session, target, Reaction::Eyes);
        at_work = session.host.cancel.run_until_cancelled(react).await.flatten().map(|eyes| (target, eyes));
    }
    let result = run(session, assignment, outputs).await;
    if let Some((target, eyes)) = at_work {
        if let Err(error) = session.client.unreact(target, eyes).await {
            tracing::info!("the reaction stays: {error}");
        }
        if matches!(result, Ok(true)) {
            conversation::react(session, target, Reaction::ThumbsUp).await;
        }
    }
    result.map(drop)
}

/// Returns whether every step could do its work, whatever it found.
async fn run(session: &Session<'_>, assignment: Assignment, outputs: &mut Outputs) -> Result<bool, Error> {
    let Assignment { occasion, plan, config_files, mut caveats } = assignment;
    let host = session.host;
    let (run, target) = match host.unless_cancelled(prepare(session, &occasion, plan, config_files)).await {
        Ok(prepared) => prepared,
        Err(Error::Cancelled) => return Err(Error::Cancelled),
        Err(error) => return Err(conversation::apologise(session, &occasion, error).await),
    };
    let (config, code) = (run.plan.config().clone(), run.code.clone());
    let self_edits = self_edits::notice(&occasion, &config, &target.change);
    caveats.extend(target.change.omitted.iter().map(|text| host.masker.mask(text).into_owned()));
    caveats.extend(self_edits.clone());
    caveats.iter().for_each(|caveat| host.console.warning(caveat));

    let left_out = left_out(session, &occasion, &run.plan);
    let runs_programs = !matches!(run.programs.place, Place::Forbidden(_));
    let target = Target { caveats, left_out, runs_programs, ..target };
    let (reporter, publication) =
        GithubReporter::new(publisher(session, target, config), host.cancel.clone());
    let reporters: Vec<Box<dyn Reporter>> = vec![Box::new(LogReporter), Box::new(reporter)];
    let result = engine(session, &occasion).run(run, reporters, host.cancel).await;
    let publication = publication.await.map_err(|_| {
        Error::Verdict(format!("the results could not be published: {}", result.report_errors.join("; ")))
    })?;
    if let Some(notice) = self_edits.filter(|_| !publication.has_review_comment && !result.interrupted) {
        self_edits::announce(session, &occasion, &notice).await;
    }
    outcome::report(session, &occasion, &result, &publication, &*code, outputs)?;
    outcome::judge(session.inputs, occasion.trust, &result, &publication)?;
    let broke =
        |step: &Arc<StepResult>| step.outcome.failure().is_some_and(|failure| !failure.kind.is_verdict());
    Ok(!result.steps.iter().any(broke))
}

/// The steps that lost a dependency, each with a warning, and those of a push that a command does not run.
fn left_out(session: &Session, occasion: &Occasion, plan: &Plan) -> Vec<String> {
    let mut names = Vec::new();
    for (step, reason) in plan.left_out() {
        if let LeftOut::Dependency(lost) = reason {
            let name = &step.name;
            session
                .host
                .console
                .warning(&format!("`{name}` does not run: it needs `{lost}`, which is left out."));
            names.push(name.clone());
        }
    }
    let selector = Selector::new(plan.config().clone(), session.inputs);
    if occasion.comment().is_some()
        && let Ok((on_push, _)) = selector.for_event(Event::PrUpdated, &session.inputs.checks)
    {
        let others = on_push.steps().filter(|step| plan.steps().all(|planned| planned.name != step.name));
        names.extend(others.map(|step| step.name.clone()));
    }
    names
}

fn engine(session: &Session, occasion: &Occasion) -> Engine {
    let mut engine = visor::engine(session.host.evaluator.clone(), session.host.masker.clone());
    if let Some(thread) = occasion.thread() {
        let thread = Thread {
            client: session.client.clone(),
            number: thread.number,
            occasion: occasion.key(),
            labels_enabled: session.inputs.add_labels,
            expect_read_only: occasion.trust == Trust::NoSecrets,
        };
        engine.register("github", GithubProvider::new(Arc::new(thread)));
    }
    engine
}
