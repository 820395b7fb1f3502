//! Finds a filter by its name and applies it.

mod date;
mod encoding;
mod general;
mod list;
mod math;
mod search;
mod shell;
mod string;

use std::borrow::Cow;
use std::sync::Arc;

use minijinja::Value;

use super::run::Rendering;
use super::value;
use crate::error::Result;
use crate::limits::check_size;
use crate::{ExprError, Filter};

/// Applies one module's filters. It returns `None` if the module has no filter of that name.
type Family = fn(&FilterCall<'_>) -> Result<Option<Value>>;

const FAMILIES: [Family; 8] = [
    general::apply,
    shell::apply,
    string::apply,
    list::apply,
    search::apply,
    math::apply,
    encoding::apply,
    date::apply,
];

pub struct FilterCall<'a> {
    pub run: &'a Arc<Rendering>,
    pub name: &'a str,
    pub input: &'a Value,
    pub positional: Vec<Value>,
    pub named: &'a Value,
}

/// Applies the filter. As in LiquidJS, an unknown filter returns its input unchanged.
pub fn apply(call: &FilterCall<'_>) -> Result<Value> {
    for family in FAMILIES {
        if let Some(result) = family(call)? {
            check_string_size(value::as_text(&result).map_or(0, str::len))?;
            return Ok(result);
        }
    }
    match call.run.job.context.filter(call.name) {
        Some(filter) => call.delegate(&filter),
        None => Ok(call.input.clone()),
    }
}

fn check_string_size(bytes: usize) -> Result<()> {
    check_size(bytes, "a string in the template")
}

impl FilterCall<'_> {
    fn text(&self) -> Result<Cow<'_, str>> {
        value::to_text(self.input)
    }

    fn argument(&self, index: usize) -> &Value {
        static UNDEFINED: Value = Value::UNDEFINED;
        self.positional.get(index).unwrap_or(&UNDEFINED)
    }

    fn text_argument(&self, index: usize) -> Result<Cow<'_, str>> {
        value::to_text(self.argument(index))
    }

    fn text_argument_or(&self, index: usize, default: &'static str) -> Result<Cow<'_, str>> {
        if self.argument(index).is_undefined() { Ok(default.into()) } else { self.text_argument(index) }
    }

    fn integer_argument_or(&self, index: usize, default: i64) -> i64 {
        let argument = self.argument(index);
        if argument.is_undefined() { default } else { value::to_number(argument) as i64 }
    }

    fn error(&self, problem: impl std::fmt::Display) -> ExprError {
        ExprError::thrown(format!("filter `{}`: {problem}", self.name))
    }

    /// Applies a filter that the context supplies, which takes and returns JSON.
    fn delegate(&self, filter: &Filter) -> Result<Value> {
        let positional = self.positional.iter().map(value::to_json).collect::<Result<Vec<_>>>()?;
        let named = value::members(self.named).map(|(name, value)| Ok((name, value::to_json(&value)?)));
        let result = filter(&value::to_json(self.input)?, &positional, &named.collect::<Result<_>>()?);
        result.map(value::from_json).map_err(|problem| self.error(problem))
    }
}
