//! Lets a job render templates and evaluate JavaScript.

use serde_json::Value;
use visor_config::{Syntax, Template};
use visor_expr::{Context, Data, Evaluator};

use crate::{Failure, Job, context};

impl Job {
    /// Returns the variables of templates and snippets. Their `env` has no credentials.
    pub fn context(&self) -> Context {
        context::for_job(self)
    }

    /// Returns the variables of templates and snippets, with the whole environment as `env`.
    pub fn context_with_secrets(&self) -> Context {
        self.context().with("env", context::environment(self.env()))
    }

    /// Returns an object with each finished step's `issues`, `output` and `content`, by step name.
    pub fn results(&self) -> Data {
        context::whole_results(self)
    }

    /// Returns a `memory` variable whose methods use `namespace` when a call names none.
    pub fn memory_in(&self, namespace: Option<String>) -> Data {
        context::memory_object(self, namespace)
    }

    /// Runs JavaScript and templates, within the configuration's limits.
    pub fn evaluator(&self) -> &Evaluator {
        &self.shared().engine.evaluator
    }

    /// Renders the Liquid of the step's `key`. An error fails the step and names that key.
    pub async fn render(&self, key: &str, liquid: &str, context: &Context) -> Result<String, Failure> {
        self.evaluator().render(liquid, context).await.map_err(|error| self.invalid_key(key, &error))
    }

    /// Renders a prompt or a result template, which may be written in Liquid or in Jinja.
    pub async fn render_template(
        &self,
        key: &str,
        template: &Template,
        context: &Context,
    ) -> Result<String, Failure> {
        let text = template.text.as_ref().map_err(|problem| self.invalid_key(key, problem))?;
        let rendered = match template.syntax {
            Syntax::Liquid => self.evaluator().render(text, context).await,
            Syntax::Jinja => self.evaluator().render_jinja(text, context).await,
        };
        rendered.map_err(|error| self.invalid_key(key, &error))
    }

    /// Evaluates the JavaScript of the step's `key`. An error fails the step and names that key.
    pub async fn eval(&self, key: &str, code: &str, context: &Context) -> Result<Option<Value>, Failure> {
        Ok(self.evaluator().eval(code, context).await.map_err(|error| self.invalid_key(key, &error))?.value)
    }
}
