//! A compiled template, and the cache of them.

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Mutex, PoisonError};

use minijinja::value::{Object, ObjectRepr};
use minijinja::{AutoEscape, Environment, ErrorKind, Value};

use super::compile::{self, Program};
use crate::error::Result;
use crate::{ExprError, SourcePosition, jinja};

const PROGRAM_NAME: &str = "liquid";
const MAX_CACHED_BYTES: usize = 4 * crate::limits::MEGABYTE;

/// A program that minijinja has loaded.
#[derive(Debug)]
pub struct Template {
    environment: Environment<'static>,
    constants: Value,
    blocks: Value,
    offsets: Vec<usize>,
    source: Arc<str>,
}

impl Template {
    fn load(program: Program, source: &Arc<str>) -> Result<Self> {
        let mut environment = Environment::empty();
        environment.set_fuel(Some(jinja::FUEL));
        environment.set_debug(false);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.add_template_owned(PROGRAM_NAME, program.code).map_err(|error| {
            ExprError::limit(format!("the template is too complex: {}", error.detail().unwrap_or_default()))
        })?;
        let blocks =
            program.blocks.into_iter().map(|block| Template::load(block, source).map(Value::from_object));
        Ok(Template {
            environment,
            constants: Value::from(program.constants),
            blocks: Value::from(blocks.collect::<Result<Vec<_>>>()?),
            offsets: program.offsets,
            source: source.clone(),
        })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// Executes the program, which writes its output to `run`.
    pub fn execute(&self, run: Value) -> Result<()> {
        let globals =
            Value::from_pairs([("run", run), ("k", self.constants.clone()), ("blocks", self.blocks.clone())]);
        let result = self.environment.get_template(PROGRAM_NAME).and_then(|program| program.render(globals));
        result.map(drop).map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &minijinja::Error) -> ExprError {
        let offset = error.line().and_then(|line| self.offsets.get(line - 1));
        let position = offset.and_then(|offset| SourcePosition::of(&self.source, *offset));
        let error = match error.source().and_then(|source| source.downcast_ref::<ExprError>()) {
            Some(ours) => ours.clone(),
            None if error.kind() == ErrorKind::OutOfFuel => jinja::out_of_fuel(),
            None => ExprError::thrown(error.to_string()),
        };
        let position = error.position.or(position);
        error.at(position)
    }
}

impl Object for Template {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

/// Compiled templates by their source. It starts afresh when it is full.
#[derive(Default)]
pub struct Cache {
    templates: Mutex<Shelf>,
    expressions: Mutex<Shelf>,
}

#[derive(Default)]
struct Shelf {
    by_source: HashMap<Arc<str>, Arc<Template>>,
    bytes: usize,
}

impl Cache {
    pub(super) fn template(&self, source: &str) -> Result<Arc<Template>> {
        cached(&self.templates, source, compile::template)
    }

    /// The program for the argument of a filter such as `find_exp`.
    pub(super) fn expression(&self, source: &str) -> Result<Arc<Template>> {
        cached(&self.expressions, source, compile::expression)
    }
}

fn cached(shelf: &Mutex<Shelf>, source: &str, compile: fn(&str) -> Result<Program>) -> Result<Arc<Template>> {
    let mut shelf = shelf.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(template) = shelf.by_source.get(source) {
        return Ok(template.clone());
    }
    let source = Arc::from(source);
    let template = Arc::new(Template::load(compile(&source)?, &source)?);
    if shelf.bytes > MAX_CACHED_BYTES {
        *shelf = Shelf::default();
    }
    shelf.bytes += source.len() + size_of::<Template>();
    shelf.by_source.insert(source, template.clone());
    Ok(template)
}
