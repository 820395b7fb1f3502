//! Runs the `for` and `tablerow` tags.

use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Enumerator, Object};

use super::Rendering;
use super::scope::LiquidScope;
use crate::error::Result;
use crate::liquid::{TextPiece, value};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Running,
    Breaking,
    Continuing,
}

pub struct Loop {
    variable: String,
    progress: LoopPosition,
}

/// The position in a loop, which a template reads as `forloop` or `tablerowloop`.
#[derive(Debug, Clone, Default)]
pub struct LoopPosition {
    pub index: usize,
    pub length: usize,
    pub name: Value,
    pub parent: Value,
    /// The number of columns of a `tablerow` loop, or `None` for a `for` loop.
    pub columns: Option<usize>,
}

impl Object for LoopPosition {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let LoopPosition { index, length, .. } = **self;
        Some(match (key.as_str()?, self.columns) {
            ("index", _) => (index + 1).into(),
            ("index0", _) => index.into(),
            ("rindex", _) => (length - index).into(),
            ("rindex0", _) => (length - index - 1).into(),
            ("first", _) => (index == 0).into(),
            ("last", _) => (index + 1 == length).into(),
            ("length", _) => length.into(),
            ("name", _) => self.name.clone(),
            ("parentloop", _) => self.parent.clone(),
            ("row", Some(columns)) => (index / columns + 1).into(),
            ("col", Some(columns)) => (index % columns + 1).into(),
            ("col0", Some(columns)) => (index % columns).into(),
            ("col_first", Some(columns)) => (index % columns == 0).into(),
            ("col_last", Some(columns)) => (index % columns + 1 == columns).into(),
            _ => return None,
        })
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Str(&["index", "index0", "rindex", "rindex0", "first", "last", "length", "name"])
    }
}

impl LiquidScope {
    /// Starts a loop and returns its items. Each is read from the collection only when its turn comes.
    pub fn begin_loop(
        &mut self,
        variable: &str,
        name: &Value,
        collection: &Value,
        options: &Value,
        is_table: bool,
    ) -> Result<Value> {
        let option = |name| options.get_attr(name).ok().filter(|option| !option.is_undefined());
        let integer = |option: Value| value::to_number(&option) as i64;
        let collection = value::to_enumerable(collection)?;
        let offset = match option("offset") {
            Some(offset) if offset.as_str() == Some("continue") => {
                self.loop_ends.get(super::name(name)).map_or(0, |end| *end as i64)
            }
            offset => offset.map_or(0, integer),
        };
        let clamp = |index: i64| index.clamp(0, value::length(&collection) as i64) as usize;
        let start = clamp(offset);
        let end = option("limit").map_or(i64::MAX, |limit| offset.saturating_add(integer(limit)));
        let end = clamp(end).max(start);
        let length = end - start;

        let mut progress = LoopPosition { length, name: name.clone(), ..LoopPosition::default() };
        if is_table {
            let columns = option("cols").map_or(0, integer);
            progress.columns = Some(if columns > 0 { columns as usize } else { length.max(1) });
        } else {
            let outer = self.loops.iter().rfind(|outer| outer.progress.columns.is_none());
            progress.parent = outer.map(|it| Value::from_object(it.progress.clone())).unwrap_or_default();
            self.loop_ends.insert(super::name(name).to_owned(), end);
        }
        self.loops.push(Loop { variable: variable.to_owned(), progress });
        self.locals.push(Default::default());

        let is_reversed = !is_table && option("reversed").is_some();
        Ok(Value::make_object_iterable(collection, move |collection| {
            Box::new((0..length).map(move |step| {
                value::item(collection, if is_reversed { end - 1 - step } else { start + step })
            }))
        }))
    }
}

impl Rendering {
    pub(super) fn begin_item(&self, item: &Value) -> Result<()> {
        let mut state = self.state.lock();
        let LiquidScope { loops, locals, .. } = &mut state.scope;
        let (Some(Loop { variable, progress }), Some(locals)) = (loops.last(), locals.last_mut()) else {
            return Ok(());
        };
        let LoopPosition { index, columns, .. } = *progress;
        let progress_name = if columns.is_some() { "tablerowloop" } else { "forloop" };
        locals.insert(progress_name.to_owned(), Value::from_object(progress.clone()));
        locals.insert(variable.clone(), item.clone());
        drop(state);

        let Some(columns) = columns else { return Ok(()) };
        if index % columns == 0 {
            let previous_row_end = if index == 0 { "" } else { "</tr>" };
            self.write(&format!("{previous_row_end}<tr class=\"row{}\">", index / columns + 1))?;
        }
        self.write(&format!("<td class=\"col{}\">", index % columns + 1))
    }

    /// Finishes one item of the innermost loop. Returns false if the template has run `break`.
    pub(super) fn end_item(&self) -> Result<bool> {
        let mut state = self.state.lock();
        let flow = std::mem::take(&mut state.scope.flow);
        if let Some(Loop { progress, .. }) = state.scope.loops.last_mut() {
            progress.index += 1;
            if progress.columns.is_some() {
                state.output.push(TextPiece::Code("</td>"))?;
            }
        }
        Ok(flow != Flow::Breaking)
    }

    /// Finishes the innermost loop. Returns how many items it had, which decides whether its `else` runs.
    pub(super) fn end_loop(&self) -> Result<usize> {
        self.state.lock().scope.locals.pop();
        let progress = self.state.lock().scope.loops.pop().map(|ended| ended.progress).unwrap_or_default();
        if progress.columns.is_some() && progress.length > 0 {
            self.write("</tr>")?;
        }
        Ok(progress.length)
    }
}
