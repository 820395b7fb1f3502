//! The entry point for evaluating snippets and rendering templates.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::error::Result;
use crate::js::{Launcher, Pool, SnippetValue, WorkerTask};
use crate::liquid::{self, OutputKind};
use crate::{Context, ExprError, ExprLimits, jinja, shell};

#[derive(Debug, Clone, PartialEq)]
pub struct Evaluated {
    /// The value as `JSON.stringify` sees it. `None` stands for `undefined`.
    pub value: Option<Value>,
    /// True if JavaScript treats the value as true in a condition.
    pub truthy: bool,
}

/// Evaluates JavaScript and renders templates. Clones share their workers and compiled templates.
///
/// The work runs on Tokio's blocking threads, and dropping a future stops it.
#[derive(Clone)]
pub struct Evaluator {
    pub(crate) javascript: Arc<Pool>,
    pub(crate) templates: Arc<liquid::TemplateCache>,
}

/// What the blocking thread needs to carry out one call of an [`Evaluator`].
#[derive(Clone)]
pub(crate) struct EvalJob {
    pub evaluator: Evaluator,
    pub context: Context,
    /// Cancelled when the caller drops its future, and so no longer wants the result.
    cancel: CancellationToken,
}

impl Evaluator {
    /// Returns an evaluator that runs JavaScript in worker processes, which start when first needed. When run
    /// with `args`, `program` must call [`run_worker`](crate::run_worker). On Windows this is the same as
    /// [`Evaluator::in_process`].
    pub fn with_worker(program: PathBuf, args: Vec<String>) -> Self {
        let launcher = if cfg!(windows) { Launcher::Thread } else { Launcher::Process { program, args } };
        Self::new(launcher, ExprLimits::default())
    }

    /// Returns an evaluator that runs JavaScript on threads of this process. Use it only for trusted
    /// snippets: memory is not limited, a snippet that exceeds its time is left running, and a huge
    /// allocation aborts the process.
    pub fn in_process() -> Self {
        Self::new(Launcher::Thread, ExprLimits::default())
    }

    /// Returns an evaluator like this one, with other limits and its own workers.
    #[must_use]
    pub fn with_limits(self, limits: ExprLimits) -> Self {
        Self::new(self.javascript.launcher.clone(), limits)
    }

    fn new(launcher: Launcher, limits: ExprLimits) -> Self {
        Evaluator { javascript: Arc::new(Pool::new(launcher, limits)), templates: Arc::default() }
    }

    /// Evaluates a JavaScript snippet.
    pub async fn eval(&self, code: &str, context: &Context) -> Result<Evaluated> {
        self.run(code, context, |code, job| job.evaluate(code)).await
    }

    /// Renders a Liquid template.
    pub async fn render(&self, liquid: &str, context: &Context) -> Result<String> {
        if !liquid::has_liquid(liquid) {
            return Ok(liquid.to_owned());
        }
        let text =
            self.run(liquid, context, |source, job| liquid::render(source, job, OutputKind::Text)).await?;
        Ok(text.into_text())
    }

    /// Renders a command into a script for `/bin/sh`. The shell never runs an interpolated value as code.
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
        self.run(code, &Context::default(), |code, job| job.check_js(code)).await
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
        work: fn(&str, &EvalJob) -> Result<T>,
    ) -> Result<T> {
        let job =
            EvalJob { evaluator: self.clone(), context: context.clone(), cancel: CancellationToken::new() };
        let _cancel_on_drop = job.cancel.clone().drop_guard();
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

impl EvalJob {
    pub fn evaluate(&self, code: &str) -> Result<Evaluated> {
        let SnippetValue { json, truthy } =
            self.evaluator.javascript.run(&WorkerTask::Evaluate(code.to_owned()), self)?;
        let too_deep =
            |_| ExprError::limit("the snippet's value is nested deeper than the limit of 127 levels");
        let value = json.map(|json| serde_json::from_str(&json)).transpose().map_err(too_deep)?;
        Ok(Evaluated { value, truthy })
    }

    pub fn check_js(&self, code: &str) -> Result<()> {
        self.evaluator.javascript.run(&WorkerTask::Check(code.to_owned()), self).map(drop)
    }

    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancel.is_cancelled() {
            return Err(ExprError::worker("the evaluation was cancelled"));
        }
        Ok(())
    }
}
