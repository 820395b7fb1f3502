//! Runs the tags that read other files: `include`, `render`, `layout`, `block` and `readfile`.

use std::collections::HashMap;
use std::sync::Arc;

use minijinja::Value;
use visor_host::FileError;

use super::Rendering;
use super::loops::LoopPosition;
use super::scope::LiquidScope;
use crate::error::Result;
use crate::limits::check_size;
use crate::liquid::template::LiquidTemplate;
use crate::liquid::{MarkedText, value};
use crate::{Context, ExprError};

/// The blocks that templates have filled for their layouts.
#[derive(Default)]
pub struct LayoutBlocks {
    is_collecting: bool,
    /// The bodies given for each block name. The body from the innermost template comes first.
    blocks: HashMap<String, Vec<Arc<LiquidTemplate>>>,
    /// What the template wrote outside any block. It fills the layout's unnamed block.
    content: Option<MarkedText>,
}

struct Partial {
    path: String,
    template: Arc<LiquidTemplate>,
    /// False if the file's name came from a value. A shell script then treats all its output as data.
    has_fixed_name: bool,
}

impl Rendering {
    /// Runs `include`, which shares the caller's variables, or `render`, which is isolated from them.
    pub(super) fn partial(
        self: &Arc<Self>,
        file: &Value,
        options: &Value,
        binding: &Value,
        is_isolated: bool,
    ) -> Result<()> {
        let partial = self.load(file)?;
        let mut variables: HashMap<String, Value> = value::members(options).collect();
        let [keyword, bound, alias] = [0, 1, 2].map(|index| value::item(binding, index));
        let alias = alias.as_str().map_or(value::to_text(&value::item(file, 0))?.into_owned(), str::to_owned);
        let items = match keyword.as_str() {
            Some("for") => value::to_enumerable(&bound)?,
            _ => value::list([bound])?,
        };
        for (index, item) in value::items(&items).enumerate() {
            if !keyword.is_undefined() {
                variables.insert(alias.clone(), item);
            }
            if keyword.as_str() == Some("for") {
                let progress =
                    LoopPosition { index, length: value::length(&items), ..LoopPosition::default() };
                variables.insert("forloop".to_owned(), Value::from_object(progress));
            }
            if is_isolated {
                self.render_isolated(&partial, variables.clone())?;
            } else {
                let layout = std::mem::take(&mut self.state.lock().scope.layout);
                self.run_partial(&partial, variables.clone())?;
                self.state.lock().scope.layout = layout;
            }
        }
        Ok(())
    }

    fn render_isolated(self: &Arc<Self>, partial: &Partial, variables: HashMap<String, Value>) -> Result<()> {
        let outer = std::mem::replace(&mut self.state.lock().scope, LiquidScope::new(Context::default()));
        variables.iter().try_for_each(|(name, value)| self.assign(name, value))?;
        self.run_partial(partial, HashMap::new())?;
        let mut state = self.state.lock();
        let inner = std::mem::replace(&mut state.scope, outer);
        state.release(inner.assigned.values().map(value::weight).sum());
        Ok(())
    }

    fn run_partial(self: &Arc<Self>, partial: &Partial, locals: HashMap<String, Value>) -> Result<()> {
        let caller = std::mem::replace(&mut self.state.lock().file, partial.path.clone());
        if !partial.has_fixed_name {
            self.begin_capture()?;
        }
        self.execute_with(&partial.template, locals).map_err(|error| in_file(&partial.path, error))?;
        if !partial.has_fixed_name {
            self.print(&self.end_capture().into())?;
        }
        self.state.lock().file = caller;
        Ok(())
    }

    fn load(self: &Arc<Self>, file: &Value) -> Result<Partial> {
        let templates = &self.job.evaluator.templates;
        let mut path = value::to_text(&value::item(file, 0))?.into_owned();
        let is_quoted = value::item(file, 1).is_true();
        let has_fixed_name = is_quoted && !crate::has_liquid(&path);
        if is_quoted && !has_fixed_name {
            self.begin_capture()?;
            templates.template(&path).and_then(|name| self.execute(&name)).map_err(|error| error.at(None))?;
            path = self.end_capture().into_text();
        }
        let is_relative = path.starts_with("./") || path.starts_with("../");
        if is_relative && let Some((directory, _)) = self.state.lock().file.rsplit_once('/') {
            path = format!("{directory}/{path}");
        }
        let unreadable = |error| ExprError::thrown(format!("cannot read the template `{path}`: {error}"));
        let source = self.job.context.read_file(&path).map_err(unreadable)?;
        let template = templates.template(&source).map_err(|error| in_file(&path, error))?;
        Ok(Partial { path, template, has_fixed_name })
    }

    pub(super) fn begin_layout(&self) -> Result<()> {
        self.state.lock().scope.layout.is_collecting = true;
        self.begin_capture()
    }

    pub(super) fn end_layout(self: &Arc<Self>, file: &Value, options: &Value) -> Result<()> {
        let content = self.end_capture();
        self.state.lock().scope.layout.content.get_or_insert(content);
        self.state.lock().scope.layout.is_collecting = false;
        self.run_partial(&self.load(file)?, value::members(options).collect())
    }

    pub(super) fn block(self: &Arc<Self>, name: &str, body: &Value) -> Result<()> {
        let mut state = self.state.lock();
        let layout = &mut state.scope.layout;
        let mut bodies = layout.blocks.get(name).cloned().unwrap_or_default();
        let wants_content = name.is_empty() && bodies.is_empty() && !layout.is_collecting;
        if wants_content && let Some(content) = layout.content.clone() {
            return state.output.extend(&content);
        }
        bodies.extend(body.downcast_object::<LiquidTemplate>());
        if layout.is_collecting {
            layout.blocks.insert(name.to_owned(), bodies);
            return Ok(());
        }
        drop(state);
        self.render_block(&bodies)
    }

    fn render_block(self: &Arc<Self>, bodies: &[Arc<LiquidTemplate>]) -> Result<()> {
        let Some((body, inherited)) = bodies.split_first() else { return Ok(()) };
        self.begin_capture()?;
        if body.source.contains("block.super") {
            self.render_block(inherited)?;
        }
        let block = value::record(&["super"], [self.end_capture().into()])?;
        self.execute_with(body, [("block".to_owned(), block)])
    }

    /// Prints a file's content. If it cannot be read, this prints an error note, and the step does not fail.
    pub(super) fn readfile(&self, path: &Value, indent: &Value) -> Result<()> {
        let path = value::as_text(path).filter(|path| !path.is_empty());
        let text = match path.map(|path| self.job.context.read_file(path)) {
            None => "[Error: Invalid file path]".to_owned(),
            Some(Err(FileError::Outside { .. })) => "[Error: File path escapes project directory]".to_owned(),
            Some(Err(error)) => format!("[Error reading file: {error}]"),
            Some(Ok(text)) => self.indented(&text, indent)?,
        };
        self.print(&text.into())
    }

    fn indented(&self, text: &str, indent: &Value) -> Result<String> {
        let margin = if indent.is_undefined() {
            let state = self.state.lock();
            let line = state.output.as_str().rsplit('\n').next().unwrap_or_default();
            line[..line.len() - line.trim_start_matches([' ', '\t']).len()].to_owned()
        } else {
            let width = value::to_number(indent) as usize;
            check_size(width, "the indentation")?;
            " ".repeat(width)
        };
        check_size(margin.len().saturating_mul(text.lines().count()), "the indented file")?;
        Ok(text.split_inclusive('\n').collect::<Vec<_>>().join(&margin))
    }
}

/// Moves an included file's name and the error's position in it into the message, so that `position` can then
/// point to the tag that included the file.
fn in_file(path: &str, error: ExprError) -> ExprError {
    const PREFIX: &str = "in the file ";
    let message =
        if error.message.starts_with(PREFIX) { error.message } else { format!("{PREFIX}{path}: {error}") };
    ExprError { kind: error.kind, message, position: None }
}
