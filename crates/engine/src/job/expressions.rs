//! Lets a job render templates and evaluate JavaScript.

use serde_json::Value;
use visor_config::{Syntax, Template};
use visor_expr::{Context, Evaluator};

use crate::{Failure, Job};

impl Job {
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
