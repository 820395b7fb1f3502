//! The entry point for evaluating snippets and rendering templates.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use crate::error::Result;
use crate::js::{Launcher, Pool};
use crate::limits::Abandoned;
use crate::liquid::{self, Target};
use crate::{Context, ExprError, ExprLimits, jinja, shell};

/// A snippet's value.
#[derive(Debug, Clone, PartialEq)]
pub struct Evaluated {
    /// The value as `JSON.stringify` sees it. `None` is `undefined`.
    pub value: Option<Value>,
    /// Whether JavaScript counts the value as true.
    pub truthy: bool,
}

/// Evaluates JavaScript and renders templates. Clones share their workers and compiled templates.
///
/// The work runs on Tokio's blocking threads, and dropping a future stops it.
#[derive(Clone)]
pub struct Evaluator {
    pub(crate) javascript: Arc<Pool>,
    pub(crate) templates: Arc<liquid::Cache>,
}

/// One call on an `Evaluator`, as the blocking code sees it.
#[derive(Clone)]
pub(crate) struct Job {
    pub evaluator: Evaluator,
    pub context: Context,
    pub abandoned: Abandoned,
}

impl Evaluator {
    /// Runs JavaScript in worker processes, started on first need. With `args`, `program` must call
    /// [`run_worker`](crate::run_worker). On Windows this is [`Evaluator::in_process`].
    pub fn with_worker(program: PathBuf, args: Vec<String>) -> Self {
        let launcher = if cfg!(windows) { Launcher::Thread } else { Launcher::Process { program, args } };
        Self::new(launcher, ExprLimits::default())
    }

    /// Runs JavaScript on threads of this process, for trusted snippets only. Memory is not limited, a
    /// snippet that overruns its time is left running, and a huge allocation aborts the process.
    pub fn in_process() -> Self {
        Self::new(Launcher::Thread, ExprLimits::default())
    }

    /// An evaluator like this one, with other limits and its own workers.
    #[must_use]
    pub fn with_limits(self, limits: ExprLimits) -> Self {
        Self::new(self.javascript.launcher.clone(), limits)
    }

    fn new(launcher: Launcher, limits: ExprLimits) -> Self {
        Evaluator { javascript: Arc::new(Pool::new(launcher, limits)), templates: Arc::default() }
    }

    /// Evaluates a JavaScript snippet.
    pub async fn eval(&self, code: &str, context: &Context) -> Result<Evaluated> {
        self.run(code, context, |code, job| job.evaluate(code, &job.context)).await
    }

    /// Renders a Liquid template.
    pub async fn render(&self, liquid: &str, context: &Context) -> Result<String> {
        if !liquid::has_liquid(liquid) {
            return Ok(liquid.to_owned());
        }
        self.run(liquid, context, |source, job| Ok(liquid::render(source, job, Target::Text)?.into_text()))
            .await
    }

    /// Renders a command into a script for `/bin/sh`, in which every interpolated value is data.
    pub async fn render_shell(&self, exec: &str, context: &Context) -> Result<String> {
        if !liquid::has_liquid(exec) {
            return Ok(exec.to_owned());
        }
        self.run(exec, context, shell::render).await
    }

    /// Renders a minijinja template. Nothing is escaped automatically.
    pub async fn render_jinja(&self, template: &str, context: &Context) -> Result<String> {
        self.run(template, context, |source, job| jinja::render(source, &job.context)).await
    }

    /// Checks a snippet's syntax without running it.
    pub async fn check_js(&self, code: &str) -> Result<()> {
        self.run(code, &Context::default(), |code, job| job.check(code)).await
    }

    /// Checks that a command is Liquid, or else that each `{{ … }}` in it is JavaScript.
    pub async fn check_shell(&self, exec: &str) -> Result<()> {
        if liquid::check(exec).is_ok() {
            return Ok(());
        }
        self.run(exec, &Context::default(), shell::check).await
    }

    async fn run<T: Send + 'static>(
        &self,
        source: &str,
        context: &Context,
        work: fn(&str, &Job) -> Result<T>,
    ) -> Result<T> {
        struct AbandonOnDrop(Abandoned);

        impl Drop for AbandonOnDrop {
            fn drop(&mut self) {
                self.0.set();
            }
        }

        let guard = AbandonOnDrop(Abandoned::default());
        let job = Job { evaluator: self.clone(), context: context.clone(), abandoned: guard.0.clone() };
        let source = source.to_owned();
        let result = tokio::task::spawn_blocking(move || work(&source, &job)).await;
        result.map_err(|cause| ExprError::worker(format!("the evaluation was interrupted: {cause}")))?
    }
}

impl fmt::Debug for Evaluator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Pool { launcher, limits, .. } = &*self.javascript;
        f.debug_struct("Evaluator").field("worker", launcher).field("limits", limits).finish()
    }
}

impl Job {
    pub fn evaluate(&self, code: &str, context: &Context) -> Result<Evaluated> {
        self.evaluator.javascript.evaluate(code, context, &self.abandoned)
    }

    pub fn check(&self, code: &str) -> Result<()> {
        self.evaluator.javascript.check(code, &self.abandoned)
    }
}
