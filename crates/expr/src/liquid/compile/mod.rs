//! Compiles Liquid into a minijinja program.
//!
//! The program holds none of the user's text. Every string and name is an entry `k[n]` in a table of
//! constants, so nothing that a user writes is ever read as Jinja. Each step of an expression is assigned to
//! a temporary variable, called a register, so the program nests only as deeply as the template's blocks.

mod cursor;
mod expression;
mod lexer;
mod partials;
mod tags;

use std::collections::VecDeque;

use minijinja::Value;

use self::cursor::Cursor;
use self::lexer::{LiquidToken, Tag};
use crate::ExprError;
use crate::error::Result;

const MAX_NESTING: usize = 32;

/// The minijinja source that a Liquid template compiles to, with the tables that it refers to.
#[derive(Default)]
pub struct JinjaProgram {
    pub code: String,
    pub constants: Vec<Value>,
    /// The bodies of `block` tags, which run wherever a layout puts them.
    pub blocks: Vec<JinjaProgram>,
    /// For each line of `code`, its offset in the Liquid source.
    pub offsets: Vec<usize>,
}

pub fn template(source: &str) -> Result<JinjaProgram> {
    let mut compiler = Compiler { tokens: lexer::tokenize(source)?.into(), ..Compiler::default() };
    compiler.statements(&[])?;
    Ok(compiler.program)
}

/// Compiles one expression into a program that stores its value for the caller, by calling `run.keep`.
pub fn expression(source: &str) -> Result<JinjaProgram> {
    let mut compiler = Compiler::default();
    let value = compiler.filtered_value(&mut Cursor::new(source, 0..source.len()))?;
    compiler.call("keep", &[&value]);
    Ok(compiler.program)
}

#[derive(Default)]
struct Compiler<'a> {
    tokens: VecDeque<LiquidToken<'a>>,
    program: JinjaProgram,
    /// The offset in the source of the tag that is being compiled.
    offset: usize,
    depth: usize,
    /// How many registers the current tag has used.
    registers: usize,
    /// How many of the tags so far could run `break` or `continue`.
    interruptions: usize,
}

impl<'a> Compiler<'a> {
    /// Compiles up to the next tag named in `ends`, and returns it, or `None` at the template's end.
    ///
    /// A `break` may be inside a `capture` or an included file, where minijinja's own `break` cannot reach
    /// the loop. So it only sets a flag, and the code after any tag that could set the flag tests it.
    fn statements(&mut self, ends: &[&str]) -> Result<Option<Tag<'a>>> {
        let mut is_guarded = false;
        let end = loop {
            let interruptions = self.interruptions;
            match self.tokens.pop_front() {
                None => break None,
                Some(LiquidToken::Tag(tag)) if ends.contains(&tag.name) => break Some(tag),
                Some(LiquidToken::Tag(tag)) => self.nested(tag.start, |compiler| compiler.tag(tag, ends))?,
                Some(LiquidToken::Text("")) => {}
                Some(LiquidToken::Text(text)) => {
                    let text = self.constant(text);
                    self.call("write", &[&text]);
                }
                Some(LiquidToken::Output(mut inside)) => {
                    self.begin(inside);
                    self.print(&mut inside)?;
                }
            }
            if self.interruptions > interruptions {
                if std::mem::replace(&mut is_guarded, true) {
                    self.emit("endif");
                }
                self.emit("if run.is_running()");
            }
        };
        if is_guarded {
            self.emit("endif");
        }
        if let Some(tag) = end {
            self.begin(tag.start);
        }
        Ok(end)
    }

    /// Compiles the body of the tag `opener` up to a tag named in `ends`. The last name is its closing tag.
    fn body(&mut self, opener: Tag<'a>, ends: &[&str]) -> Result<Tag<'a>> {
        self.statements(ends)?.ok_or_else(|| never_closed(opener))
    }

    /// Compiles code that can never run, only to report its syntax errors.
    fn discard<T>(&mut self, compile: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.separately(compile).map(|(result, _)| result)
    }

    /// Runs `compile` with its output going to a separate program, which is returned.
    fn separately<T>(&mut self, compile: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, JinjaProgram)> {
        let outer = std::mem::take(&mut self.program);
        let result = compile(self)?;
        Ok((result, std::mem::replace(&mut self.program, outer)))
    }

    fn nested<T>(&mut self, at: Cursor<'a>, compile: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_NESTING {
            return Err(ExprError::too_deep("the template", MAX_NESTING).at(at.position()));
        }
        self.depth += 1;
        let result = compile(self);
        self.depth -= 1;
        result
    }

    /// Starts compiling a tag or a `{{ … }}`. Its errors point to `at`, and temporary variables start afresh.
    fn begin(&mut self, mut at: Cursor<'a>) {
        at.skip_blank();
        self.offset = at.offset;
        self.registers = 0;
    }

    fn print(&mut self, cursor: &mut Cursor<'a>) -> Result<()> {
        let value = self.filtered_value(cursor)?;
        self.call("print", &[&value]);
        Ok(())
    }

    fn constant(&mut self, value: impl Into<Value>) -> String {
        self.program.constants.push(value.into());
        format!("k[{}]", self.program.constants.len() - 1)
    }

    /// Emits `run.method(arguments)`, and returns the name of the temporary variable that holds its result.
    fn compute(&mut self, method: &str, arguments: &[&str]) -> String {
        self.registers += 1;
        let register = format!("r{}", self.registers);
        self.emit(&format!("set {register} = run.{method}({})", arguments.join(", ")));
        register
    }

    fn call(&mut self, method: &str, arguments: &[&str]) {
        self.emit(&format!("do run.{method}({})", arguments.join(", ")));
    }

    fn emit(&mut self, statement: &str) {
        self.program.code.extend(["{% ", statement, "\n%}"]);
        self.program.offsets.push(self.offset);
    }
}

fn never_closed(opener: Tag<'_>) -> ExprError {
    opener.start.error(format!("`{0}` is never closed by `end{0}`", opener.name))
}
