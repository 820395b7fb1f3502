//! The variables and counters that a template shares with its `include`s, but not with a `render`.

use std::collections::HashMap;

use minijinja::Value;

use super::loops::{Flow, Loop};
use super::partials::LayoutBlocks;
use crate::Context;
use crate::liquid::value;
use crate::template_data::template_value;

#[derive(Default)]
pub struct LiquidScope {
    context: Context,
    /// The variables that have been read from the context, and the counters of `increment` and `decrement`.
    globals: HashMap<String, Value>,
    /// The variables set by `assign` and `capture`. They outlive the loop or the file that sets them.
    pub assigned: HashMap<String, Value>,
    /// Loop variables and the arguments of `include`, innermost last.
    pub locals: Vec<HashMap<String, Value>>,
    pub loops: Vec<Loop>,
    /// The index at which each loop stopped, which is where a later `offset: continue` starts.
    pub loop_ends: HashMap<String, usize>,
    pub flow: Flow,
    pub layout: LayoutBlocks,
    cycles: HashMap<(String, String), usize>,
}

impl LiquidScope {
    pub fn new(context: Context) -> Self {
        LiquidScope { context, ..LiquidScope::default() }
    }

    pub fn get(&mut self, name: &str) -> Value {
        let found = self.locals.iter().rev().chain([&self.assigned]).find_map(|frame| frame.get(name));
        found.cloned().unwrap_or_else(|| self.global(name))
    }

    fn global(&mut self, name: &str) -> Value {
        if let Some(value) = self.globals.get(name) {
            return value.clone();
        }
        let Some(value) = self.context.get(name).map(template_value) else { return Value::UNDEFINED };
        self.globals.insert(name.to_owned(), value.clone());
        value
    }

    /// Changes a counter. Returns the number to print: the old for `increment`, the new for `decrement`.
    pub fn count(&mut self, name: &str, is_up: bool) -> f64 {
        let before = value::as_number(&self.global(name)).unwrap_or(0.0);
        let after = if is_up { before + 1.0 } else { before - 1.0 };
        self.globals.insert(name.to_owned(), after.into());
        before.min(after)
    }

    /// Returns the index of the value that a `cycle` tag prints next, and advances the cycle.
    pub fn cycle(&mut self, key: (String, String), length: usize) -> usize {
        let next = self.cycles.entry(key).or_default();
        let index = *next;
        *next = if index + 1 < length { index + 1 } else { 0 };
        index
    }
}
