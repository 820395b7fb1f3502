//! Renders templates that are written in Jinja, using minijinja as it is.

use std::fmt;
use std::sync::Arc;

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, ErrorKind, Value};

use crate::error::Result;
use crate::limits::CappedBuffer;
use crate::template_data::template_value;
use crate::{Context, ExprError, SourcePosition};

/// The most instructions that one template may execute. minijinja calls this limit fuel.
pub(crate) const FUEL: u64 = 50_000_000;

pub fn check_jinja(source: &str) -> Result<()> {
    environment().template_from_str(source).map(drop).map_err(|error| explain(&error, source))
}

pub(crate) fn render(source: &str, context: &Context) -> Result<String> {
    let environment = environment();
    let template = environment.template_from_str(source).map_err(|error| explain(&error, source))?;
    let mut output = CappedBuffer::default();
    let variables = Value::from_object(JinjaVariables(context.clone()));
    let result = template.render_captured_to(variables, &mut output).map(drop);
    let text = output.into_text("the template's output")?;
    result.map(|()| text).map_err(|error| explain(&error, source))
}

pub(crate) fn out_of_fuel() -> ExprError {
    let advice = "look for a loop that is too long";
    ExprError::limit(format!("the template ran past its limit of {FUEL} steps; {advice}"))
}

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_fuel(Some(FUEL));
    environment.set_debug(true);
    // Each recursive call of a macro uses native stack, and a blocking thread has only 2 MB of it.
    environment.set_recursion_limit(100);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default());
    environment
}

fn explain(error: &minijinja::Error, source: &str) -> ExprError {
    let message = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
    let exact = error.range().and_then(|range| SourcePosition::of(source, range.start));
    let position = exact.or(error.line().map(|line| SourcePosition { line, column: 1 }));
    match error.kind() {
        ErrorKind::SyntaxError => ExprError::syntax(message),
        ErrorKind::OutOfFuel => out_of_fuel(),
        _ => ExprError::thrown(message),
    }
    .at(position)
}

struct JinjaVariables(Context);

impl minijinja::value::Object for JinjaVariables {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.0.get(key.as_str()?).map(template_value).filter(|value| !value.is_undefined())
    }
}

impl fmt::Debug for JinjaVariables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Variables")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn renders_the_context_without_escaping_it() {
        let context = Context::default().with("pr", json!({"title": "<b>", "labels": ["a", "b"]}));
        let text = render("{{ pr.title }} {{ pr.labels | join('+') }} {{ pr.labels[-1] }}\n", &context);
        assert_eq!(text.unwrap(), "<b> a+b b\n");
    }

    #[test]
    fn a_syntax_error_has_a_position() {
        let error = check_jinja("ok\n{% fro x in y %}").unwrap_err();
        assert_eq!(
            (error.kind, error.position),
            (crate::ExprErrorKind::Syntax, Some(SourcePosition { line: 2, column: 4 }))
        );
    }

    #[test]
    fn a_flood_of_output_is_refused() {
        let error = render(
            "{% set s = 'x' * 1000000 %}{% for i in range(99) %}{{ s }}{% endfor %}",
            &Context::default(),
        );
        assert_eq!(error.unwrap_err().message, "the template's output is larger than the limit of 64 MB");
    }
}
