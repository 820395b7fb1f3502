//! The state of one rendering of a template. The compiled program calls its methods through the name `run`.

mod loops;
mod partials;
mod scope;

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use minijinja::value::{Object, ObjectRepr};
use minijinja::{ErrorKind, Value};
use parking_lot::Mutex;

use self::loops::Flow;
use self::scope::LiquidScope;
use super::filters::{self, FilterCall};
use super::template::LiquidTemplate;
use super::{MarkedText, OutputKind, TextPiece, value};
use crate::ExprError;
use crate::error::Result;
use crate::evaluator::EvalJob;
use crate::limits::{CpuMeter, MEGABYTE};

/// How deeply included files, blocks and the expressions in filters may be nested.
const MAX_DEPTH: usize = 16;
/// The most bytes that a template's variables and open `capture` tags may hold in total.
const MAX_BYTES_HELD: usize = 256 * MEGABYTE;

pub fn render(source: &str, job: &EvalJob, target: OutputKind) -> Result<MarkedText> {
    let template = job.evaluator.templates.template(source)?;
    let cpu_time = job.evaluator.javascript.limits.cpu_time;
    let state = RenderState {
        scope: LiquidScope::new(job.context.clone()),
        output: MarkedText::default(),
        suspended_outputs: Vec::new(),
        bytes_held: 0,
        depth: 0,
        last_value: Value::UNDEFINED,
        file: String::new(),
        meter: CpuMeter::new(cpu_time, Some("/proc/thread-self/stat".into())),
    };
    let run =
        Arc::new(Rendering { job: job.clone(), target, started: Instant::now(), state: Mutex::new(state) });
    run.execute(&template)?;
    Ok(std::mem::take(&mut run.state.lock().output))
}

pub struct Rendering {
    pub job: EvalJob,
    pub target: OutputKind,
    started: Instant,
    /// This lock is never held while a filter or another template runs, since those lock it too.
    state: Mutex<RenderState>,
}

struct RenderState {
    scope: LiquidScope,
    output: MarkedText,
    /// For each open `capture`, the output from before it began.
    suspended_outputs: Vec<MarkedText>,
    /// The size of the variables and of `suspended_outputs`, which `MAX_BYTES_HELD` limits.
    bytes_held: usize,
    depth: usize,
    /// The result of the latest expression that `evaluate` ran.
    last_value: Value,
    /// The path of the included file that is being rendered. It is empty for the main template.
    file: String,
    meter: CpuMeter,
}

impl Object for Rendering {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn call_method(
        self: &Arc<Self>,
        _: &mut minijinja::State,
        method: &str,
        args: &[Value],
    ) -> Result<Value, minijinja::Error> {
        let result = self.check_time().and_then(|()| self.compute(method, args));
        result.map_err(|error| minijinja::Error::from(ErrorKind::InvalidOperation).with_source(error))
    }
}

impl fmt::Debug for Rendering {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Run")
    }
}

impl Rendering {
    /// Carries out a call from the compiled program, and returns its result.
    fn compute(self: &Arc<Self>, method: &str, args: &[Value]) -> Result<Value> {
        let follow =
            |base: Value, keys: &[Value]| keys.iter().fold(base, |base, key| value::member(&base, key));
        Ok(match (method, args) {
            ("variable", [name, keys @ ..]) => {
                follow(self.state.lock().scope.get(&value::to_text(name)?), keys)
            }
            ("member", [base, keys @ ..]) => follow(base.clone(), keys),
            ("range", [low, high]) => value::range(low, high)?,
            ("operate", [operator, left, right]) => operate(name(operator), left, right)?.into(),
            ("filter", [filter, input, positional, named]) => {
                let positional = value::items(positional).collect();
                filters::apply(&FilterCall { run: self, name: name(filter), input, positional, named })?
            }
            ("is_truthy", [value]) => value::is_truthy(value).into(),
            ("is_among", [subject, candidates]) => {
                value::items(candidates).any(|candidate| value::equals(subject, &candidate)).into()
            }
            ("is_running", []) => (self.state.lock().scope.flow == Flow::Running).into(),
            ("end_capture", []) => self.end_capture().into(),
            ("begin_loop", [variable, label, collection, options, is_table]) => {
                let scope = &mut self.state.lock().scope;
                scope.begin_loop(name(variable), label, collection, options, is_table.is_true())?
            }
            ("end_item", []) => self.end_item()?.into(),
            ("end_loop", []) => self.end_loop()?.into(),
            _ => self.perform(method, args).map(|()| Value::UNDEFINED)?,
        })
    }

    /// Carries out a call from the compiled program that has no result.
    fn perform(self: &Arc<Self>, method: &str, args: &[Value]) -> Result<()> {
        match (method, args) {
            ("write", [text]) => self.write(name(text))?,
            ("print", [value]) => self.print(value)?,
            ("keep", [value]) => self.state.lock().last_value = value.clone(),
            ("assign", [variable, value]) => self.assign(name(variable), value)?,
            ("begin_capture", []) => self.begin_capture()?,
            ("begin_item", [item]) => self.begin_item(item)?,
            ("break", []) => self.state.lock().scope.flow = Flow::Breaking,
            ("continue", []) => self.state.lock().scope.flow = Flow::Continuing,
            ("increment" | "decrement", [counter]) => {
                let number = self.state.lock().scope.count(name(counter), method == "increment");
                self.print(&number.into())?;
            }
            ("cycle", [group, spelling, candidates]) => {
                let key = (value::to_text(group)?.into_owned(), name(spelling).to_owned());
                let index = self.state.lock().scope.cycle(key, value::length(candidates));
                self.print(&value::item(candidates, index))?;
            }
            ("include" | "render", [file, options, binding]) => {
                self.partial(file, options, binding, method == "render")?
            }
            ("begin_layout", []) => self.begin_layout()?,
            ("end_layout", [file, options]) => self.end_layout(file, options)?,
            ("block", [block, body]) => self.block(name(block), body)?,
            ("readfile", [path, indent]) => self.readfile(path, indent)?,
            _ => {
                return Err(ExprError::thrown(format!(
                    "the compiled template made an unknown call, `{method}`"
                )));
            }
        }
        Ok(())
    }

    /// Evaluates a Liquid expression with `variable` set to `item`.
    pub fn evaluate(self: &Arc<Self>, expression: &str, variable: &str, item: &Value) -> Result<Value> {
        let in_expression = |error: ExprError| ExprError {
            message: format!("in `{expression}`: {}", error.message),
            ..error.at(None)
        };
        let program = self.job.evaluator.templates.expression(expression).map_err(in_expression)?;
        self.execute_with(&program, [(variable.to_owned(), item.clone())]).map_err(|error| error.at(None))?;
        Ok(std::mem::take(&mut self.state.lock().last_value))
    }

    /// Fails if the rendering was cancelled or has used up its time. Filters call this in their long loops,
    /// which minijinja's limit on steps does not count.
    pub fn check_time(&self) -> Result<()> {
        self.job.check_cancelled()?;
        if self.state.lock().meter.is_spent(self.started.elapsed()) {
            let seconds = self.job.evaluator.javascript.limits.cpu_time.as_secs_f64();
            return Err(ExprError::limit(format!(
                "the template ran past its time limit of {seconds} s of CPU"
            )));
        }
        Ok(())
    }

    fn execute(self: &Arc<Self>, template: &LiquidTemplate) -> Result<()> {
        if self.state.lock().depth > MAX_DEPTH {
            return Err(ExprError::limit(format!(
                "templates include each other deeper than the limit of {MAX_DEPTH}"
            )));
        }
        self.state.lock().depth += 1;
        template.execute(Value::from_dyn_object(self.clone()))?;
        self.state.lock().depth -= 1;
        Ok(())
    }

    fn execute_with(
        self: &Arc<Self>,
        template: &LiquidTemplate,
        locals: impl IntoIterator<Item = (String, Value)>,
    ) -> Result<()> {
        self.state.lock().scope.locals.push(locals.into_iter().collect());
        self.execute(template)?;
        self.state.lock().scope.locals.pop();
        Ok(())
    }

    fn write(&self, text: &str) -> Result<()> {
        self.state.lock().output.push(TextPiece::Code(text))
    }

    fn print(&self, value: &Value) -> Result<()> {
        let holds_objects = || value::items(value).any(|item| value::is_map(&item));
        match (self.target, value.downcast_object_ref::<MarkedText>()) {
            (OutputKind::Text, None) if self.job.context.objects_as_json && holds_objects() => {
                self.write(&value::to_json(value)?.to_string())
            }
            (OutputKind::Text, _) => self.write(&value::to_text(value)?),
            (OutputKind::Shell, Some(text)) => self.state.lock().output.print(text),
            (OutputKind::Shell, None) => {
                let text = value::to_text(value)?;
                self.state.lock().output.push(TextPiece::Value(&text))
            }
        }
    }

    fn assign(&self, variable: &str, value: &Value) -> Result<()> {
        let mut state = self.state.lock();
        let replaced = state.scope.assigned.insert(variable.to_owned(), value.clone());
        state.release(replaced.as_ref().map_or(0, value::weight));
        state.hold(value::weight(value))
    }

    fn begin_capture(&self) -> Result<()> {
        let mut state = self.state.lock();
        let output = std::mem::take(&mut state.output);
        state.hold(output.weight())?;
        state.suspended_outputs.push(output);
        Ok(())
    }

    fn end_capture(&self) -> MarkedText {
        let mut state = self.state.lock();
        let output = state.suspended_outputs.pop().unwrap_or_default();
        state.release(output.weight());
        std::mem::replace(&mut state.output, output)
    }
}

impl RenderState {
    fn hold(&mut self, bytes: usize) -> Result<()> {
        self.bytes_held += bytes;
        if self.bytes_held > MAX_BYTES_HELD {
            let limit = MAX_BYTES_HELD / MEGABYTE;
            return Err(ExprError::limit(format!(
                "the template's variables hold more than the limit of {limit} MB"
            )));
        }
        Ok(())
    }

    fn release(&mut self, bytes: usize) {
        self.bytes_held = self.bytes_held.saturating_sub(bytes);
    }
}

/// Returns the text of a string constant that the compiled program passed as an argument.
fn name(constant: &Value) -> &str {
    constant.as_str().unwrap_or_default()
}

fn operate(operator: &str, left: &Value, right: &Value) -> Result<bool> {
    let ordered = |test: fn(Ordering) -> bool| value::compare(left, right).is_some_and(test);
    Ok(match operator {
        "==" => value::equals(left, right),
        "!=" => !value::equals(left, right),
        "<" => ordered(Ordering::is_lt),
        "<=" => ordered(Ordering::is_le),
        ">" => ordered(Ordering::is_gt),
        ">=" => ordered(Ordering::is_ge),
        "contains" => value::contains(left, right)?,
        "and" => value::is_truthy(left) && value::is_truthy(right),
        "or" => value::is_truthy(left) || value::is_truthy(right),
        _ => !value::is_truthy(right),
    })
}
