//! Compiled Liquid templates, and their cache.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr};
use minijinja::{AutoEscape, Environment, ErrorKind, Value};
use parking_lot::Mutex;

use super::compile::{self, JinjaProgram};
use crate::error::Result;
use crate::{ExprError, SourcePosition, jinja};

const PROGRAM_NAME: &str = "liquid";
const MAX_CACHED_BYTES: usize = 4 * crate::limits::MEGABYTE;

#[derive(Debug)]
pub struct LiquidTemplate {
    environment: Environment<'static>,
    constants: Value,
    blocks: Value,
    offsets: Vec<usize>,
    pub source: Arc<str>,
}

impl LiquidTemplate {
    fn load(program: JinjaProgram, source: &Arc<str>) -> Result<Self> {
        let mut environment = Environment::empty();
        environment.set_fuel(Some(jinja::FUEL));
        environment.set_debug(false);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.add_template_owned(PROGRAM_NAME, program.code).map_err(|error| {
            ExprError::limit(format!("the template is too complex: {}", error.detail().unwrap_or_default()))
        })?;
        let blocks = program
            .blocks
            .into_iter()
            .map(|block| LiquidTemplate::load(block, source).map(Value::from_object));
        Ok(LiquidTemplate {
            environment,
            constants: Value::from(program.constants),
            blocks: Value::from(blocks.collect::<Result<Vec<_>>>()?),
            offsets: program.offsets,
            source: source.clone(),
        })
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

impl Object for LiquidTemplate {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

/// Compiled templates, keyed by their source. The cache is emptied when it is full.
#[derive(Default)]
pub struct TemplateCache {
    templates: Mutex<CacheEntries>,
    expressions: Mutex<CacheEntries>,
}

#[derive(Default)]
struct CacheEntries {
    by_source: HashMap<Arc<str>, Arc<LiquidTemplate>>,
    bytes: usize,
}

impl TemplateCache {
    pub(super) fn template(&self, source: &str) -> Result<Arc<LiquidTemplate>> {
        cached(&self.templates, source, compile::template)
    }

    /// Returns the compiled form of the expression that is passed to a filter such as `find_exp`.
    pub(super) fn expression(&self, source: &str) -> Result<Arc<LiquidTemplate>> {
        cached(&self.expressions, source, compile::expression)
    }
}

fn cached(
    entries: &Mutex<CacheEntries>,
    source: &str,
    compile: fn(&str) -> Result<JinjaProgram>,
) -> Result<Arc<LiquidTemplate>> {
    let mut entries = entries.lock();
    if let Some(template) = entries.by_source.get(source) {
        return Ok(template.clone());
    }
    let source = Arc::from(source);
    let template = Arc::new(LiquidTemplate::load(compile(&source)?, &source)?);
    if entries.bytes > MAX_CACHED_BYTES {
        *entries = CacheEntries::default();
    }
    entries.bytes += source.len() + size_of::<LiquidTemplate>();
    entries.by_source.insert(source, template.clone());
    Ok(template)
}
