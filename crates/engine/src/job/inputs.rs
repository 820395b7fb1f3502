//! Gives a job the inputs of its run: the event, the change, earlier reviews and the user's settings.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use visor_change::Change;
use visor_config::{Event, PathFilter};
use visor_findings::{Finding, OpenFinding, PriorReview};
use visor_host::{Environment, FileSource};

use crate::{Job, Link, Run, SkipReason, StepError, Subject, Trigger};

impl Job {
    pub(crate) fn run(&self) -> &Run {
        &self.shared().run
    }

    /// The event that the step sees: the run's own, or the `goto_event` of the jump that led to the step.
    pub fn event(&self) -> Option<Event> {
        self.params.event.or(self.run().plan.event())
    }

    /// What caused the run.
    pub fn trigger(&self) -> &Trigger {
        &self.run().trigger
    }

    /// The pull request, issue or local change that the run is about. The first call loads it.
    pub async fn subject(&self) -> &Subject {
        let subject = self.run().subject.clone();
        // If loading panics, the `get` below panics too, so the task's result can be ignored.
        let _ = tokio::task::spawn_blocking(move || _ = subject.get()).await;
        self.run().subject.get()
    }

    /// Returns the change, for a step that reviews it. If nothing has changed, the error skips the step.
    pub async fn change_to_review(&self) -> Result<Arc<Change>, StepError> {
        let subject = self.subject().await;
        if let Some(problem) = &subject.unreadable {
            return Err(StepError::execution("change/error", problem));
        }
        self.shared().was_change_reviewed.store(true, Ordering::Relaxed);
        match &subject.change.omitted {
            _ if !subject.change.files.is_empty() => Ok(subject.change.clone()),
            Some(why) => {
                Err(StepError::execution("change/error", format!("nothing could be reviewed. {why}")))
            }
            None => Err(SkipReason::NoChange.into()),
        }
    }

    /// Returns the files that the step is for, by its own `paths` and those of the steps that called it.
    pub fn paths(&self) -> PathFilter {
        self.step().path_filter.within(&self.workflow.paths)
    }

    /// What the top workflow's steps found in earlier runs, and which findings people dismissed.
    pub fn prior(&self) -> &PriorReview {
        &self.run().prior
    }

    /// Returns the findings that this step reported in earlier runs and that are still open.
    pub fn earlier_findings(&self) -> Vec<OpenFinding> {
        self.workflow.earlier_findings(self.step())
    }

    /// Returns the findings of the steps in this step's `depends_on`.
    pub fn findings_of_dependencies(&self) -> Vec<Finding> {
        let dependencies = self.workflow.plan.graph.dependencies(self.id.step);
        let records = dependencies.filter_map(|step| self.workflow.journal.latest(step));
        records.flat_map(|record| record.result.findings.clone()).collect()
    }

    /// True if the user asked for this step by its name, or if a hook of the configuration names it.
    pub fn is_named(&self) -> bool {
        let name = &self.step().name;
        let links = self.config().steps.values().flat_map(Link::all_of);
        self.workflow.plan.is_named_by_user(self.step())
            || links.filter_map(|link| link.step()).any(|target| target == name)
    }

    /// True if the step may see the text of the change, and not only its file names.
    pub fn has_code_context(&self) -> bool {
        self.run().code_context
    }

    /// The files under review. Reading them blocks the thread.
    pub fn code(&self) -> &Arc<dyn FileSource> {
        &self.run().code
    }

    /// The files as they were before the change, if that is known. Reading them blocks the thread.
    pub fn base(&self) -> Option<&Arc<dyn FileSource>> {
        self.run().base.as_ref()
    }

    /// The folder in which results are cached for later runs.
    pub fn cache(&self) -> Option<&Path> {
        self.run().options.cache.as_deref()
    }

    /// The run's environment variables, including secrets, plus the configuration's and the step's `env`.
    pub fn env(&self) -> &Environment {
        self.workflow.env_of(self.id.step)
    }

    /// The run's own environment variables, which no `env` key of the configuration has changed.
    pub fn run_env(&self) -> &Environment {
        &self.run().env
    }

    /// True if the step should add a `debug` field to its result.
    pub fn debug(&self) -> bool {
        self.run().options.debug
    }

    /// True if every step that lacks a model's API key is skipped. Otherwise only built-in steps are.
    pub fn run_skips_without_key(&self) -> bool {
        self.run().options.skip_without_key
    }

    /// True if this step is skipped when it lacks a model's API key. Otherwise it fails.
    pub fn may_skip_without_key(&self) -> bool {
        self.run_skips_without_key() || self.workflow.plan.is_optional(self.id.step)
    }
}
